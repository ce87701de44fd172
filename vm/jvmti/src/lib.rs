//! The JVM Tool Interface, as far as instrumenting and debugging need it: the JDK's libinstrument and libjdwp, and
//! native agents of the same kinds.
//!
//! A capability that is not offered is refused when it is asked for, and a function that is not provided returns
//! `JVMTI_ERROR_NOT_AVAILABLE`. Agents call in from the native state. This crate does not know how a VM boots, or how
//! a tool attaches: it is told.

mod agents;
mod call;
mod capabilities;
mod classes;
mod environment;
mod error_names;
mod events;
mod execution;
mod general;
mod methods;
mod raw_monitors;
mod stacks;
mod table;
mod tags;
mod threads;
mod transformation;

pub use agents::{load_at_start, load_into_running_vm};
pub use environment::create as environment;
pub use events::{thread_ending, thread_started, vm_death, vm_init};
pub use tags::collection_finished;
