//! The linker of JDK 17's `jdk.incubator.foreign`, which passes every call's registers through a buffer.

use std::sync::OnceLock;

use roya_abi::NativeEntry;
use roya_bridges::{BufferLayout, Place};
use roya_runtime::{Args, Global, Local, MethodRef, Res, Thread, native};

use super::signature::{INTEGER, VECTOR, register};
use super::{elements, field, hand_over, upcalls};

/// `ProgrammableUpcallHandler.invoke`, which takes a method handle and a buffer.
static INVOKE: OnceLock<MethodRef> = OnceLock::new();

pub(super) fn find(class: &[u8], name: &[u8]) -> Option<NativeEntry> {
    Some(match (class, name) {
        (b"foreign/abi/ProgrammableInvoker", b"generateAdapter") => {
            native(|t, args| hand_over(t, layout(t, args.non_null(t, 0)?, args.non_null(t, 1)?).downcall(), None))
        }
        (b"foreign/abi/ProgrammableInvoker", b"invokeNative") => native(|t, args| {
            // SAFETY: that is the stub that `generateAdapter` returned.
            let adapter: extern "C" fn(i64) = unsafe { std::mem::transmute(args.long(0)) };
            roya_jni::in_native(t, |_| adapter(args.long(2)));
            Ok(())
        }),
        (b"foreign/abi/ProgrammableUpcallHandler", b"supportsOptimizedUpcalls") => native(|_, _| Ok(false)),
        (b"foreign/abi/ProgrammableUpcallHandler", b"allocateUpcallStub") => native(make_upcall),
        // The numbers are for a compiler that makes the call itself. Ours calls the handle that uses a buffer.
        (b"invoke/NativeEntryPoint", b"vmStorageToVMReg") => native(|_, args| Ok(i64::from(args.int(1)))),
        _ => return None,
    })
}

fn layout(t: &Thread, abi: Local, layout: Local) -> BufferLayout {
    let registers = |storages: &str, offsets: &str| -> Vec<(Place, i32)> {
        let offsets = field(t, layout, offsets).obj().map_or(Vec::new(), Local::to_vec::<i64>);
        let by_type = elements(t, field(t, abi, storages).obj()).zip(offsets).zip([(INTEGER, 8), (VECTOR, 16)]);
        let all = by_type.flat_map(|((storages, first), (kind, size))| {
            elements(t, storages)
                .zip((first as i32..).step_by(size))
                .map(move |(storage, offset)| Some((register(kind, field(t, storage?, "index").int())?, offset)))
        });
        all.collect::<Option<_>>().expect("the registers of the System V convention")
    };
    let [size, function, stack_bytes, stack] =
        ["size", "arguments_next_pc", "stack_args_bytes", "stack_args"].map(|name| field(t, layout, name).int());
    let arguments = registers("inputStorage", "input_type_offsets");
    BufferLayout {
        size,
        function,
        stack_bytes,
        stack,
        arguments,
        results: registers("outputStorage", "output_type_offsets"),
    }
}

fn make_upcall(t: &Thread, args: Args) -> Res<i64> {
    unsafe extern "C" fn invoke(handle: Local, slots: *const u64, _: usize) -> u64 {
        // SAFETY: the stub passes one `long`.
        let buffer = unsafe { slots.read() } as i64;
        upcalls::run(|t| t.call(INVOKE.wait(), &[handle.into(), buffer.into()]).map(|_| 0))
    }
    let method = t.method(args.method.holder(), "invoke", "(Ljava/lang/invoke/MethodHandle;J)V")?;
    INVOKE.get_or_init(|| method);
    let (layout, handle) = (layout(t, args.non_null(t, 1)?, args.non_null(t, 2)?), Global::new(args.non_null(t, 0)?));
    hand_over(t, layout.upcall(handle.local(), invoke), Some(handle))
}
