//! How monitoring tools and agents are told what the VM does.

use std::ffi::c_void;
use std::sync::OnceLock;

use roya_runtime::{Res, Thread};

/// The events and questions that go to the layer above.
pub trait Services: Sync {
    /// The VM exists, and no Java code has run yet. An error stops the boot.
    fn created(&self, t: &Thread) -> Result<(), String>;

    /// The VM has booted, and is about to run the program.
    fn started(&self, t: &Thread) -> Res<()>;

    /// SIGQUIT has arrived. Called on the signal thread.
    fn quit_signalled(&self, t: &Thread) -> Res<()>;

    /// The heap or metaspace has run out for the first time, and the error is about to be thrown.
    fn out_of_memory(&self, t: &Thread, message: &str);

    /// The calling thread is at a poll, and was asked for its attention.
    fn attend(&self, t: &Thread);

    /// The calling thread is new, and about to run its code.
    fn thread_started(&self, t: &Thread);

    /// The calling thread is about to leave the VM.
    fn thread_ending(&self, t: &Thread);

    /// The VM is ending. Other threads may still be running.
    fn exiting(&self);

    /// `GetEnv` for a version that is not JNI's.
    fn environment(&self, version: i32) -> Option<*mut c_void>;
}

pub(crate) static SERVICES: OnceLock<&dyn Services> = OnceLock::new();

pub(crate) fn services() -> &'static dyn Services {
    *SERVICES.get().expect("booting sets them first")
}
