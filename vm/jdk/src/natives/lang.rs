//! `Object`, `System`, `String`, the boxes and references.

use std::time::Duration;

use roya_abi::NativeEntry;
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{Class, Local, Res, Thread, heap, known, native, strings, vm};

use super::array_copy;

pub(crate) fn nano_time() -> i64 {
    clock(libc::CLOCK_MONOTONIC)
}

pub(crate) fn nanos_since_epoch() -> i64 {
    clock(libc::CLOCK_REALTIME)
}

#[inline]
fn clock(id: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place to write.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

pub(super) fn milliseconds(t: &Thread, count: i64) -> Res<Duration> {
    u64::try_from(count).map(Duration::from_millis).map_err(|_| t.throw(ILLEGAL_ARGUMENT, "timeout value is negative"))
}

pub(super) fn object(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "getClass" => native(|_, args| Ok(args.this().class().mirror())),
        "hashCode" => native(|t, args| Ok(t.identity_hash(args.this()))),
        "clone" => native(|t, args| t.clone_object(args.this())),
        "notify" => native(|t, args| t.notify(args.this())),
        "notifyAll" => native(|t, args| t.notify_all(args.this())),
        "wait" | "wait0" => native(|t, args| {
            t.wait_or_unmount(args.this(), Some(milliseconds(t, args.long(1))?).filter(|time| !time.is_zero()))
        }),
        _ => return None,
    })
}

pub(super) fn system(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "currentTimeMillis" => native(|_, _| Ok(nanos_since_epoch() / 1_000_000)),
        "nanoTime" => native(|_, _| Ok(nano_time())),
        "identityHashCode" => native(|t, args| Ok(args.obj(0).map_or(0, |object| t.identity_hash(object)))),
        "arraycopy" => native(|t, args| {
            array_copy::copy(t, args.non_null(t, 0)?, args.int(1), args.non_null(t, 2)?, args.int(3), args.int(4))
        }),
        _ => return None,
    })
}

pub(super) fn values(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "intern" => native(|t, args| strings::intern(t, args.this())),
        // Arguments and results travel as raw bits already.
        "floatToRawIntBits" | "intBitsToFloat" => native(|_, args| Ok(args.int(0))),
        "doubleToRawLongBits" | "longBitsToDouble" => native(|_, args| Ok(args.long(0))),
        _ => return None,
    })
}

pub(super) fn reference(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "refersTo0" => native(|_, args| {
            Ok(vm().heap.load(args.this().raw(), known().fields.reference_referent as usize)
                == args.obj(1).map(Local::raw))
        }),
        "get0" => native(|t, args| {
            let offset = known().fields.reference_referent as usize;
            Ok(vm().heap.load_weak(&t.block.mutator, args.this().raw(), offset).map(|referent| t.local(referent)))
        }),
        "clear0" => native(|_, args| {
            vm().heap.clear_referent(args.this().raw());
            Ok(())
        }),
        "hasReferencePendingList" => native(|_, _| Ok(vm().heap.has_pending_references())),
        "getAndClearReferencePendingList" => {
            native(|t, _| Ok(vm().heap.take_pending_references().map(|list| t.local(list))))
        }
        "waitForReferencePendingList" => native(|_, _| {
            heap::wait_for_pending_references();
            Ok(())
        }),
        _ => return None,
    })
}

/// The Vector API runs its Java fallbacks, with the narrowest vectors of x86-64 as the preferred ones.
pub(super) fn vector_support(name: &str) -> Option<NativeEntry> {
    const VECTOR_BYTES: usize = 16;
    Some(match name {
        "getMaxLaneCount" => native(|t, args| {
            let size = Class::of_mirror(args.non_null(t, 0)?).basic.primitive_size();
            Ok(size.map_or(-1, |size| (VECTOR_BYTES / size) as i32))
        }),
        // JDK 25 would look for a library of vector mathematics if the VM said it could use one.
        "getCPUFeatures" => native(|t, _| strings::new(t, "")),
        _ => return None,
    })
}
