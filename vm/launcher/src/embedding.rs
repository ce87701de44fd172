//! The functions through which a C program, such as the JDK's own launcher, gets a VM.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use roya_jni::Env;
use roya_jni::status::{BAD_VERSION, EXISTS, FAILED, OK};

use crate::create::{create, prepare};

const VERSION_1_1: i32 = 0x1_0001;
const VERSION_1_2: i32 = 0x1_0002;

/// Whether a VM has been asked for in this process, which can have only one.
pub static CLAIMED: AtomicBool = AtomicBool::new(false);

#[repr(C)]
struct JavaVmOption {
    text: *const c_char,
    hook: *mut c_void,
}

#[repr(C)]
struct InitArguments {
    version: i32,
    count: i32,
    options: *const JavaVmOption,
    ignore_unrecognized: u8,
}

/// The start of JNI 1.1's arguments, through which the stock launcher asks for the default stack size.
#[repr(C)]
struct OldInitArguments {
    version: i32,
    properties: *const c_void,
    check_source: i32,
    native_stack_size: i32,
    java_stack_size: i32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: *mut OldInitArguments) -> i32 {
    // SAFETY: both structures start with the version, which tells them apart.
    unsafe {
        match (*arguments).version {
            VERSION_1_1 => {
                (*arguments).version = VERSION_1_2;
                (*arguments).java_stack_size = roya_runtime::Thread::os_stack_size(1 << 20) as i32;
                FAILED
            }
            version if roya_jni::is_supported_version(version) => OK,
            _ => FAILED,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(java_vm: *mut usize, env: *mut Env, arguments: &InitArguments) -> i32 {
    if arguments.version == VERSION_1_1 || !roya_jni::is_supported_version(arguments.version) {
        return BAD_VERSION;
    }
    if CLAIMED.swap(true, Ordering::Relaxed) {
        return EXISTS;
    }
    // SAFETY: C passes that many options, each with a string.
    let text = |index| unsafe { CStr::from_ptr((*arguments.options.add(index)).text) }.to_string_lossy().into_owned();
    let mut options: Vec<String> = (0..arguments.count.max(0) as usize).map(text).collect();
    // The standard hooks are accepted, but never called.
    options.retain(|option| !["vfprintf", "exit", "abort"].contains(&option.as_str()));
    match prepare(&options, arguments.ignore_unrecognized != 0).and_then(|home| create(&home)) {
        Ok(t) => {
            // SAFETY: C passes places for the results.
            unsafe {
                java_vm.write(roya_jdk::java_vm());
                env.write(Env::of(t));
            }
            t.open_native_frame();
            t.control().enter_native();
            OK
        }
        Err(message) => {
            roya_log::errln!("{message}");
            CLAIMED.store(false, Ordering::Relaxed);
            FAILED
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetCreatedJavaVMs(buffer: *mut usize, capacity: i32, count: Option<&mut i32>) -> i32 {
    let exists = CLAIMED.load(Ordering::Relaxed);
    if exists && capacity > 0 {
        // SAFETY: C passes room for `capacity` of them.
        unsafe { buffer.write(roya_jdk::java_vm()) };
    }
    count.into_iter().for_each(|count| *count = exists.into());
    OK
}
