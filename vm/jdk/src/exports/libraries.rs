//! Loading native libraries, and the small services that they use.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;
use roya_jni::{Env, Library};
use roya_log::log;
use roya_runtime::exceptions::UNSATISFIED_LINK_ERROR;
use roya_runtime::{Res, Thread};

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: u8) -> Library {
    // SAFETY: libjava passes a string.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    let opened = Library::open(path.as_ref()).inspect(|_| log!(Info, [Library], "Loaded library {}", path.display()));
    opened.unwrap_or_else(|error| {
        if let Some(t) = Thread::current().filter(|_| throws != 0) {
            let message = format!("{}: {error}", path.display());
            roya_jni::enter(Env::of(t), |t| -> Res<()> { Err(t.throw(UNSATISFIED_LINK_ERROR, message)) });
        }
        Library::NONE
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: Library) {
    // SAFETY: the JDK unloads a library once its class loader is unreachable.
    unsafe { library.close() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: Library, name: *const c_char) -> usize {
    // SAFETY: the caller passes a string.
    library.symbol(unsafe { CStr::from_ptr(name) }).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    roya_jni::is_supported_version(version)
}

/// For libjimage, when the run-time image is compressed.
#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> Library {
    Library::open(&roya_runtime::vm().java_home.join("lib/libzip.so")).unwrap_or(Library::NONE)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

/// Paths need no conversion on Linux.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Box<RawMutex>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> i32 {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: the caller has entered it.
    unsafe { monitor.unlock() }
}
