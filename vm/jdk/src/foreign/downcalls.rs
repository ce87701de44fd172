//! Calls from Java to C. A `NativeEntryPoint` owns a stub, and `linkToNative` jumps to that of its last argument.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use roya_abi::NativeEntry;
use roya_bridges::Stub;
use roya_runtime::{Args, MethodRef, Release, Res, Thread, release, vm};

use super::{hand_over, signature};

pub(super) fn make(t: &Thread, args: Args) -> Res<i64> {
    let signature = signature::read(t, args.non_null(t, 0)?, args.obj(2), args.obj(3))?;
    let needs_transition = args.bool(6);
    hand_over(t, signature.downcall(!needs_transition), None)
}

/// Gives a copy of `linkToNative` its entry, at its first call.
pub(super) fn link(method: MethodRef) -> NativeEntry {
    // JDK 17 passes a method handle first, which makes the same call through a buffer.
    if release() == Release::Jdk17 {
        return method.enter_by(vm().stubs().invoke_basic);
    }
    static ENTRIES: Mutex<BTreeMap<u8, Stub>> = Mutex::new(BTreeMap::new());
    let owner = vm().boot_loader.find_loaded(b"jdk/internal/foreign/abi/NativeEntryPoint");
    let stub = owner.and_then(|class| class.field_named("downcallStubAddress")).expect("the call has passed one");
    let slots = method.block.arg_slots;
    let generate = || roya_bridges::link_to_native(slots.into(), stub.offset);
    method.enter_by(ENTRIES.lock().entry(slots).or_insert_with(generate).address())
}
