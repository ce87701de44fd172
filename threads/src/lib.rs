//! OS threads and their stacks, thread states, safepoints and handshakes.
//!
//! A thread that touches the heap owns a [`ThreadControl`] and attaches it to the [`Registry`].
//! The VM has one registry, which the functions at the top of this crate use on behalf of the
//! calling thread, attached or not.
//!
//! This crate does not know the heap or classes.

mod control;
mod futex_table;
mod global;
mod handshake;
mod mutex;
mod os;
mod pool;
mod registry;
mod safepoint;

pub use control::{ThreadControl, ThreadState};
pub use global::{
    attach, blocked, current, detach, for_each_thread, handshake, handshake_all, is_awaited, locks, poll, registry,
    run_attached, safepoint, safepoint_if,
};
pub use mutex::{Condvar, Mutex, MutexGuard};
pub use os::{OsThread, StackBounds, set_os_name};
pub use pool::spawn;
pub use registry::{Registry, TooManyThreads};
pub use roya_sync::OwnerId;
pub use roya_sync::facade::register_membarrier;
pub use safepoint::{SafepointObserver, SafepointTotals, Stopped};
