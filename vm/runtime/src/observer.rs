//! What the runtime tells agents.

use std::sync::OnceLock;

use crate::frames::InterpretedFrame;
use crate::{ClassRef, Local, Thread};

/// Each call is made by the thread concerned, which is running and may be stopped in it.
pub trait Observer: Sync {
    fn class_loaded(&self, t: &Thread, class: ClassRef);

    fn class_linked(&self, t: &Thread, class: ClassRef);

    /// The top frame has reached an armed probe, and is about to run the instruction after it.
    fn probe(&self, t: &Thread, frame: InterpretedFrame);

    /// An exception has reached the top frame, which has a handler for it at that bci, or ends.
    /// Only a [debuggable](crate::Vm::is_debuggable) VM reports it.
    fn exception(&self, t: &Thread, frame: InterpretedFrame, exception: Local, handler: Option<u32>);

    /// Only a debuggable VM reports it.
    fn virtual_thread_started(&self, t: &Thread);

    fn virtual_thread_ending(&self, t: &Thread);

    fn waiting(&self, t: &Thread, object: Local, millis: u64);

    fn waited(&self, t: &Thread, object: Local, timed_out: bool);
}

/// Set once an agent has been loaded.
pub static OBSERVER: OnceLock<&dyn Observer> = OnceLock::new();

pub(crate) fn notify(event: impl FnOnce(&dyn Observer)) {
    OBSERVER.get().copied().map(event);
}
