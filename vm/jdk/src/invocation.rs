//! The functions of a `JavaVM`: attaching, detaching and destroying.

use std::ffi::{CStr, c_char, c_void};

use roya_classfile::mutf8;
use roya_jni::status::{BAD_VERSION, DETACHED, FAILED, OK};
use roya_jni::{Env, JObject};
use roya_runtime::Thread;

use crate::services::services;
use crate::{shutdown, threads};

/// `JavaVMAttachArgs`.
#[repr(C)]
struct AttachArguments {
    version: i32,
    name: *const c_char,
    group: JObject,
}

type Attach = unsafe extern "C" fn(usize, *mut Env, Option<&AttachArguments>) -> i32;

/// `JNIInvokeInterface_`.
#[repr(C)]
struct Functions {
    reserved: [usize; 3],
    destroy: extern "C" fn(usize) -> i32,
    attach: Attach,
    detach: extern "C" fn(usize) -> i32,
    get_env: unsafe extern "C" fn(usize, *mut *mut c_void, i32) -> i32,
    attach_as_daemon: Attach,
}

static JAVA_VM: &Functions = &Functions {
    reserved: [0; 3],
    destroy,
    attach: attach::<false>,
    detach,
    get_env,
    attach_as_daemon: attach::<true>,
};

/// The `JavaVM*`.
pub fn java_vm() -> usize {
    &raw const JAVA_VM as usize
}

/// The calling thread, attached if it was not, in the native state.
pub(crate) fn attached(name: Option<&str>, group: JObject, is_daemon: bool) -> Option<&'static Thread> {
    Thread::current().or_else(|| {
        let t = Thread::attach().ok()?;
        if t.scope(|| threads::adopt(t, group.resolve(t), name, is_daemon)).is_err() {
            t.clear_exception();
            // SAFETY: it has no frame, and nobody gets to see it.
            unsafe { threads::end(t) };
            return None;
        }
        t.open_native_frame();
        t.control().enter_native();
        Some(t)
    })
}

unsafe extern "C" fn attach<const DAEMON: bool>(_: usize, env: *mut Env, arguments: Option<&AttachArguments>) -> i32 {
    let arguments = arguments.filter(|arguments| roya_jni::is_supported_version(arguments.version));
    let name = arguments.map(|arguments| arguments.name).filter(|name| !name.is_null());
    // SAFETY: C passes a string.
    let name = name.map(|name| mutf8::to_string(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let Some(t) = attached(name.as_deref(), arguments.map_or(JObject::NULL, |arguments| arguments.group), DAEMON)
    else {
        return FAILED;
    };
    // SAFETY: C passes a place for the result.
    unsafe { env.write(Env::of(t)) };
    OK
}

pub(crate) extern "C" fn detach(_: usize) -> i32 {
    match Thread::current() {
        Some(t) if t.block.last_fp.get() != 0 => return FAILED,
        Some(t) => {
            t.control().leave_native();
            // SAFETY: it has no Java frame, and C may not use its `JNIEnv` again.
            unsafe { threads::end(t) };
        }
        None => {}
    }
    OK
}

unsafe extern "C" fn get_env(_: usize, env: *mut *mut c_void, version: i32) -> i32 {
    let found = match Thread::current() {
        _ if !roya_jni::is_supported_version(version) => services().environment(version).ok_or(BAD_VERSION),
        Some(t) => Ok(t.jni_env.as_ptr().cast()),
        None => Err(DETACHED),
    };
    // SAFETY: C passes a place for the result.
    unsafe { env.write(found.unwrap_or_default()) };
    found.err().unwrap_or(OK)
}

extern "C" fn destroy(java_vm: usize) -> i32 {
    let Some(t) = attached(Some("DestroyJavaVM"), JObject::NULL, false) else { return FAILED };
    t.control().leave_native();
    shutdown::destroy(t);
    shutdown::finish();
    t.control().enter_native();
    let status = detach(java_vm);
    stop_daemons();
    status
}

/// The process goes on without the VM, so the threads that are left stop for good at a safepoint.
fn stop_daemons() {
    let (stopped, has_stopped) = std::sync::mpsc::channel();
    let hold = move || {
        roya_threads::safepoint("Exit", |_| {
            _ = stopped.send(());
            loop {
                std::thread::park();
            }
        })
    };
    if roya_threads::spawn(0, hold).is_ok() {
        _ = has_stopped.recv();
    }
}
