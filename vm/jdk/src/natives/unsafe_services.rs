//! The natives of `Unsafe` that ask the VM for something: layout, classes, native memory and parking.

use std::time::Duration;

use roya_abi::NativeEntry;
use roya_gc::ELEMENTS_OFFSET;
use roya_runtime::class::Definition;
use roya_runtime::exceptions::{ARRAY_INDEX, ILLEGAL_ARGUMENT, INTERNAL_ERROR};
use roya_runtime::{
    Args, Class, ClassRef, FieldRef, Loader, Local, Res, Status, Thread, native, obj_from_bits, strings, vm,
};

use super::lang::nanos_since_epoch;
use crate::threads;

fn class(t: &Thread, args: Args) -> Res<ClassRef> {
    args.non_null(t, 1).map(Class::of_mirror)
}

fn field(t: &Thread, args: Args, is_static: bool) -> Res<FieldRef> {
    let field = roya_reflect::field_of(t, args.non_null(t, 1)?)?;
    if field.is_static() == is_static { Ok(field) } else { Err(t.throw_bare(ILLEGAL_ARGUMENT)) }
}

fn element_size(t: &Thread, args: Args) -> Res<i32> {
    let component = class(t, args)?.component.ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "not an array class"))?;
    Ok(component.basic.primitive_size().unwrap_or_else(|| vm().reference_size()) as i32)
}

pub(super) fn find(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "objectFieldOffset0" => native(|t, args| Ok(i64::from(field(t, args, false)?.offset))),
        "objectFieldOffset1" => native(|t, args| {
            let name = strings::to_mutf8(args.non_null(t, 2)?);
            let field = class(t, args)?.fields.iter().find(|field| field.name() == name);
            field.map(|field| i64::from(field.offset)).ok_or_else(|| t.throw_bare(INTERNAL_ERROR))
        }),
        "staticFieldOffset0" => native(|t, args| Ok(i64::from(field(t, args, true)?.offset))),
        "staticFieldBase0" => native(|t, args| Ok(field(t, args, true)?.holder().mirror())),
        "arrayBaseOffset0" => native(|t, args| element_size(t, args).map(|_| ELEMENTS_OFFSET as i32)),
        "arrayIndexScale0" => native(element_size),

        "shouldBeInitialized0" => native(|t, args| Ok(!class(t, args)?.is_initialized())),
        "ensureClassInitialized0" => native(|t, args| class(t, args)?.initialize(t)),
        "allocateInstance" => native(|t, args| roya_jni::allocate(t, class(t, args)?)),
        "defineClass0" => native(define_class),
        "getUncompressedObject" => native(|t, args| {
            // SAFETY: Java code vouches that this is the address of a root.
            Ok(obj_from_bits(unsafe { (args.long(1) as *const u64).read() }).map(|object| t.local(object)))
        }),
        "throwException" => native(|t, args| -> Res<()> { Err(t.throw_object(args.non_null(t, 1)?)) }),

        "allocateMemory0" => native(|_, args| Ok(reallocate(0, args.long(1)))),
        "reallocateMemory0" => native(|_, args| Ok(reallocate(args.long(1), args.long(3)))),
        "freeMemory0" => native(|_, args| {
            // SAFETY: Java code vouches that the block came from `allocateMemory0`.
            unsafe { libc::free(args.long(1) as _) };
            Ok(())
        }),
        "getLoadAverage0" => native(|t, args| {
            let (array, mut averages) = (args.non_null(t, 1)?, [0.0; 3]);
            // SAFETY: there is room for three.
            let count = unsafe { libc::getloadavg(averages.as_mut_ptr(), args.int(2).clamp(0, 3)) };
            (0..array.length().min(count.max(0) as usize))
                .for_each(|index| array.raw().set_element(index, averages[index]));
            Ok(count)
        }),

        "park" => native(|t, args| {
            park(t, args.bool(1), args.long(2));
            Ok(())
        }),
        "unpark" => native(|_, args| {
            args.obj(1).and_then(threads::id_for_waking).into_iter().for_each(|id| roya_threads::locks().unpark(id));
            Ok(())
        }),
        _ => return None,
    })
}

/// Zero, which the library turns into an `OutOfMemoryError`, if the process has no room for the block.
fn reallocate(block: i64, bytes: i64) -> i64 {
    // SAFETY: Java code vouches that the block is null or came from here.
    if vm().heap.admit(bytes as usize) { unsafe { libc::realloc(block as _, bytes as usize) as i64 } } else { 0 }
}

fn define_class(t: &Thread, args: Args) -> Res<Local> {
    let name = args.obj(1).map(|name| {
        strings::to_mutf8(name).iter().map(|&byte| if byte == b'.' { b'/' } else { byte }).collect::<Vec<_>>()
    });
    let array = args.non_null(t, 2)?.to_vec::<u8>();
    let bytes = array.get(args.int(3) as usize..).and_then(|rest| rest.get(..args.int(4) as usize));
    let definition = Definition {
        name: name.as_deref(),
        protection_domain: args.obj(6),
        ..Definition::new(Loader::admit(t, args.obj(5))?)
    };
    Ok(definition.define(t, bytes.ok_or_else(|| t.throw_bare(ARRAY_INDEX))?)?.1)
}

/// An absolute time is in milliseconds since the epoch. A relative one is in nanoseconds, and zero is for ever.
fn park(t: &Thread, is_absolute: bool, time: i64) {
    let count = time.max(0) as u64;
    let timeout = match is_absolute {
        true => Some(Duration::from_millis(count).saturating_sub(Duration::from_nanos(nanos_since_epoch() as u64))),
        false => (time != 0).then(|| Duration::from_nanos(count)),
    };
    let status = if timeout.is_some() { Status::TimedParked } else { Status::Parked };
    t.with_status(status, || roya_sync::park(t.control(), timeout, || t.is_interrupted()));
}
