//! The functions that only compiled code calls.

use roya_abi::{Fault, ThreadBlock, VmEntry};
use roya_code::Assembly;
use roya_compiler::ir::Runtime;
use roya_masm::layout::{METHOD_ENTRY, TRANSFER};
use roya_masm::{Assembler, JAVA_ARGS, METHOD, Q, RAX};
use roya_runtime::frames::Frame;
use roya_runtime::{Local, Res, Thread, Thrown, obj_from_bits, raise};

use crate::{class_at, forced, method_at, policy};

/// Makes a [`VmEntry`] of a body that returns an object or nothing.
macro_rules! entry {
    (|$t:ident, $a:pat_param, $b:pat_param| $body:expr) => {{
        extern "C" fn entry(thread: &ThreadBlock, $a: u64, $b: u64, _: u64) -> u64 {
            let $t = Thread::of(thread);
            forced::chance($t);
            $t.scope(|| {
                let result: Res<Option<Local>> = $body;
                result.ok().flatten().map_or(0, |object| object.raw().address() as u64)
            })
        }
        entry as VmEntry
    }};
}

/// The exception that was about to be thrown, as a result.
fn made(t: &Thread, thrown: Thrown) -> Res<Option<Local>> {
    Ok(Some(t.catch(thrown)))
}

pub(crate) fn runtime(function: Runtime) -> VmEntry {
    match function {
        Runtime::InitializeClass => entry!(|t, hub, _| class_at(hub as u32).initialize(t).map(|()| None)),
        Runtime::NewInstance => entry!(|t, hub, _| t.new_instance(class_at(hub as u32)).map(Some)),
        Runtime::NewMultiArray => entry!(|t, hub, lengths| {
            let lengths = t.local(obj_from_bits(lengths).expect("compiled code made the array")).to_vec();
            t.new_multi_array(class_at(hub as u32), &lengths).map(Some)
        }),
        Runtime::NullPointerException => entry!(|t, _, _| made(t, raise(t, Fault::NullPointer, 0, 0))),
        Runtime::IndexOutOfBoundsException => {
            entry!(|t, index, length| made(t, raise(t, Fault::ArrayIndex, index, length)))
        }
        Runtime::ArithmeticException => entry!(|t, _, _| made(t, raise(t, Fault::DivideByZero, 0, 0))),
        Runtime::ClassCastException => {
            entry!(|t, from, to| made(t, t.throw_class_cast(class_at(from as u32), class_at(to as u32))))
        }
        Runtime::ArrayStoreException => {
            entry!(|t, hub, _| made(t, t.throw(roya_runtime::exceptions::ARRAY_STORE, class_at(hub as u32))))
        }
        Runtime::NegativeArraySizeException => {
            entry!(|t, length, _| made(t, raise(t, Fault::NegativeArraySize, length, 0)))
        }
    }
}

/// The code of [`crate::compilation::call_again`]. Slots that do not travel in registers are in place already.
pub(crate) fn call_again() -> Assembly {
    let mut a = Assembler::new();
    a.mov(Q, RAX, TRANSFER);
    [METHOD].into_iter().chain(JAVA_ARGS).zip(0..).for_each(|(register, word)| a.mov(Q, register, RAX.at(8 * word)));
    a.jmp_indirect(METHOD.at(METHOD_ENTRY));
    Assembly { code: a.finish(0), ..Assembly::default() }
}

/// A countdown of tier-1 code has run out.
pub(crate) const TICK: VmEntry = entry!(|t, is_loop, _| {
    let Some(Frame::Compiled(frame, _)) = t.frames().next() else { unreachable!("compiled code ticks") };
    let method = method_at(frame.method.identity.method);
    if is_loop as u32 == 0 {
        policy::called(t, method);
    } else if frame.scopes().next().is_some_and(|scope| policy::looped(t, method, scope.bci)) {
        t.deoptimize_top_frame();
    }
    Ok(None)
});
