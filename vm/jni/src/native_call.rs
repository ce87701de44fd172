//! Making a native method run a C function.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex};

use roya_abi::NativeEntry;
use roya_bridges::{JniSignature, Stub};
use roya_runtime::MethodRef;

/// Sends a method's calls to a C function, and returns the body for those that are under way.
pub(crate) fn calling(method: MethodRef, function: usize) -> NativeEntry {
    static STUBS: LazyLock<Mutex<HashMap<JniSignature, Stub>>> = LazyLock::new(Mutex::default);
    let mut stubs = STUBS.lock().expect("a panic ends the process");
    let stub = stubs.entry(JniSignature::of(method)).or_insert_with_key(JniSignature::generate);
    // Relaxed: the release in `enter_by` publishes it.
    method.data.store(function, Ordering::Relaxed);
    method.enter_by(stub.address())
}
