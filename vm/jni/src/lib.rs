//! The Java Native Interface: calls from Java to C, and the functions through which C calls back.
//!
//! C code runs in the native state, where safepoints do not wait for it, and names objects only by `jobject`.
//! A function that it calls moves to the running state to touch one, mostly through [`enter`]. A `jmethodID` or
//! `jfieldID` is the address of the method or field. This crate does not know how a VM is created or how a thread
//! attaches.

mod checking;
mod convert;
mod entry;
mod functions;
mod jio;
mod library;
mod linking;
mod native_call;
mod references;
pub mod status;
mod x64;

use std::sync::OnceLock;

pub use convert::{FromC, IntoC};
pub use entry::{Env, enter, fatal_error, in_native};
pub use functions::{allocate, direct_buffer_extent, new_direct_buffer};
pub use library::Library;
pub use linking::{add_agent_library, bind_native};
pub use references::JObject;
use roya_abi::NativeEntry;
use roya_runtime::MethodRef;
pub use roya_runtime::Res;

/// `JNI_VERSION_10`, `JNI_VERSION_21` and `JNI_VERSION_24`: the newest that each release names. One table serves all.
const NEWEST_VERSIONS: [i32; 3] = [0xa_0000, 0x15_0000, 0x18_0000];

pub fn is_supported_version(version: i32) -> bool {
    matches!(version, 0x1_0001 | 0x1_0002 | 0x1_0004 | 0x1_0006 | 0x1_0008 | 0x9_0000 | 0x13_0000 | 0x14_0000)
        || NEWEST_VERSIONS.contains(&version)
}

/// What this crate needs from the one that creates the VM.
pub struct Host {
    /// Finds the body of a native method of a boot class, if the VM has one.
    pub builtins: fn(MethodRef) -> Option<NativeEntry>,
    /// The JDK's libjava, which has the other natives of boot classes.
    pub java_library: Library,
    /// The `JavaVM*`.
    pub java_vm: usize,
}

static HOST: OnceLock<Host> = OnceLock::new();

/// Readies JNI and returns the address of its function table.
pub fn initialize(host: Host) -> usize {
    HOST.get_or_init(|| host);
    let table = functions::table().leak();
    if roya_options::options().runtime.check_jni_calls {
        checking::interpose(table);
    }
    table.as_ptr() as usize
}

fn host() -> &'static Host {
    HOST.get().expect("JNI is initialised before the VM is created")
}

/// The `JavaVM*`.
pub fn java_vm() -> usize {
    host().java_vm
}
