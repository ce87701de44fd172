//! The natives of `Thread` that came with virtual threads and scoped values.

use std::sync::atomic::AtomicI64;

use roya_abi::NativeEntry;
use roya_runtime::{Local, known, native};

/// Java code takes thread ids from here. It gives the first thread one of the lower numbers itself.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

fn cache_offset() -> u32 {
    known().fields.thread_scoped_value_cache.expect("a release with scoped values")
}

pub(super) fn thread(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "getNextThreadIdOffset" => native(|_, _| Ok(NEXT_THREAD_ID.as_ptr() as i64)),
        "currentCarrierThread" => native(|t, _| Ok(t.object())),
        "scopedValueCache" => native(|t, _| Ok(t.object().and_then(|thread| thread.get_ref(t, cache_offset())))),
        "setScopedValueCache" => native(|t, args| {
            t.object().inspect(|thread| thread.set_ref(t, cache_offset(), args.obj(0)));
            Ok(())
        }),
        "findScopedValueBindings" => native(|_, _| Ok(None::<Local>)),
        "ensureMaterializedForStackWalk" => native(|_, _| Ok(())),
        _ => return None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContinuationsSupported() -> bool {
    false
}
