//! The ways in which the VM ends.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use roya_runtime::{Thread, vm};

use crate::services::services;
use crate::threads;

/// `DestroyJavaVM`: waits until the calling thread is the last that is not a daemon, and runs the shutdown hooks.
pub fn destroy(t: &Thread) {
    threads::await_non_daemons(t);
    t.clear_exception();
    // An exception from the hooks has nowhere to go.
    _ = t.scope(|| t.invoke_static(t.boot_class("java/lang/Shutdown")?, "shutdown", "()V", &[]).map(drop));
    t.clear_exception();
}

/// Tells the services and drains the log. Only the first caller does; any other waits here for the end.
pub(crate) fn finish() {
    static FINISHING: AtomicBool = AtomicBool::new(false);
    roya_threads::blocked(|| {
        while FINISHING.swap(true, Ordering::Relaxed) {
            std::thread::park();
        }
    });
    services().exiting();
    roya_threads::blocked(roya_cache::save);
    roya_threads::blocked(roya_log::flush);
}

/// Ends the process without running any more Java code on this thread.
pub fn halt(status: i32) -> ! {
    finish();
    // Exit handlers of native libraries may call JNI.
    roya_threads::blocked(|| std::process::exit(status))
}

/// Acts on the flags that say what to do at the first `OutOfMemoryError`.
pub(crate) fn out_of_memory(t: &Thread, message: &str) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if REPORTED.swap(true, Ordering::Relaxed) {
        return;
    }
    services().out_of_memory(t, message);
    let flags = &vm().options.runtime;
    for command in &flags.on_out_of_memory_error {
        let command = roya_log::expand_file_name(command);
        roya_log::outln!("#\n# java.lang.OutOfMemoryError: {message}\n#   Executing /bin/sh -c \"{command}\"...");
        if let Err(error) = roya_threads::blocked(|| Command::new("/bin/sh").args(["-c", &command]).status()) {
            roya_log::outln!("#   That failed: {error}");
        }
    }
    if flags.crash_on_out_of_memory_error {
        roya_log::outln!("Aborting due to java.lang.OutOfMemoryError: {message}");
        crate::crash::report(&format!("OutOfMemory encountered: {message}"), None);
    }
    if flags.exit_on_out_of_memory_error {
        roya_log::outln!("Terminating due to java.lang.OutOfMemoryError: {message}");
        halt(3);
    }
}
