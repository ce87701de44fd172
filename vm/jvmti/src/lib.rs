//! The JVM Tool Interface, as far as agents that instrument classes need it: `-javaagent` through the JDK's
//! libinstrument, and native agents of the same kind.
//!
//! A capability that is not offered is refused when it is asked for, and a function that is not provided returns
//! `JVMTI_ERROR_NOT_AVAILABLE`. Agents call in from the native state. This crate does not know how a VM boots, or how
//! a tool attaches: it is told.

mod agents;
mod call;
mod classes;
mod environment;
mod events;
mod general;
mod table;
mod transformation;

pub use agents::{load_at_start, load_into_running_vm};
pub use environment::create as environment;
pub use events::{vm_death, vm_init};
