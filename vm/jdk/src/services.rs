//! How monitoring tools and agents are told what the VM does.

use std::ffi::c_void;
use std::sync::OnceLock;

use roya_abi::NativeEntry;
use roya_runtime::{MethodRef, Res, Thread};

/// The events and questions that go to the layer above. Each has a default for a VM without tools.
pub trait Services: Sync {
    /// The body of a native method of a boot class. It is asked before anything else is.
    fn native(&self, _method: MethodRef) -> Option<NativeEntry> {
        None
    }

    /// The VM exists, and no Java code has run yet. An error stops the boot.
    fn created(&self, _t: &Thread) -> Result<(), String> {
        match roya_options::options().agents.first() {
            Some(agent) => Err(format!("Cannot load the agent {}: roya has no JVMTI", agent.library)),
            None => Ok(()),
        }
    }

    /// The VM has booted, and is about to run the program.
    fn started(&self, _t: &Thread) -> Res<()> {
        Ok(())
    }

    /// SIGQUIT has arrived. Called on the signal thread.
    fn quit_signalled(&self, _t: &Thread) -> Res<()> {
        Ok(())
    }

    /// The heap or metaspace has run out for the first time, and the error is about to be thrown.
    fn out_of_memory(&self, _t: &Thread, _message: &str) {}

    /// The calling thread is at a poll, and was asked for its attention.
    fn attend(&self, _t: &Thread) {}

    /// The calling thread is new, and about to run its code.
    fn thread_started(&self, _t: &Thread) {}

    /// The calling thread is about to leave the VM.
    fn thread_ending(&self, _t: &Thread) {}

    /// The VM is ending. Other threads may still be running.
    fn exiting(&self) {}

    /// `GetEnv` for a version that is not JNI's.
    fn environment(&self, _version: i32) -> Option<*mut c_void> {
        None
    }
}

/// A VM without tools.
pub struct NoServices;

impl Services for NoServices {}

pub(crate) static SERVICES: OnceLock<&dyn Services> = OnceLock::new();

pub(crate) fn services() -> &'static dyn Services {
    SERVICES.get().copied().unwrap_or(&NoServices)
}
