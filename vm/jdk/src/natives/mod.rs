//! Native methods that run inside the VM, without JNI: those that no library provides, and those that are called often.

mod array_copy;
mod lang;
mod perf;
mod thread;
mod unsafe_access;
mod unsafe_services;
mod virtual_threads;

use roya_abi::NativeEntry;
use roya_runtime::{MethodRef, native};

pub(crate) use lang::{nano_time, nanos_since_epoch};

/// The VM's body for a native method of a boot class.
pub(crate) fn find(method: MethodRef) -> Option<NativeEntry> {
    roya_reflect::native(method)
        .or_else(|| crate::foreign::find(method))
        .or_else(|| virtual_threads::find(method))
        .or_else(|| own(method))
}

fn own(method: MethodRef) -> Option<NativeEntry> {
    let name = str::from_utf8(method.name()).ok()?;
    let find: fn(&str) -> Option<NativeEntry> = match method.holder().name {
        b"java/lang/Object" => lang::object,
        b"java/lang/System" => lang::system,
        b"java/lang/String" | b"java/lang/Float" | b"java/lang/Double" => lang::values,
        b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference" => lang::reference,
        b"java/lang/Thread" => thread::find,
        b"jdk/internal/misc/Unsafe" => |name| unsafe_access::find(name).or_else(|| unsafe_services::find(name)),
        b"jdk/internal/perf/Perf" => perf::find,
        b"jdk/internal/vm/vector/VectorSupport" => lang::vector_support,
        _ => return None,
    };
    // Methods are bound one by one, at their first call.
    if name == "registerNatives" { Some(native(|_, _| Ok(()))) } else { find(name) }
}
