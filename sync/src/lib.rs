//! Java's locks, and the primitives that the VM's concurrent protocols are built from.
//!
//! [`word`] draws the lock word and gives the fast paths for generated code; [`enter`], [`exit`],
//! [`wait`], [`notify`] and [`identity_hash`] are the slow paths behind them.
//!
//! This crate does not know threads or objects: [`Locker`] blocks and handshakes, and [`Lockable`]
//! finds the lock word of an object that may move.

mod bias;
mod class_init;
mod contention;
mod deflation;
mod event;
pub mod facade;
mod host;
mod locking;
mod locks;
mod monitor;
mod parker;
mod queue;
mod spin;
pub mod unmounted;
pub mod word;

pub use bias::ClassBias;
pub use class_init::{InitState, InitStatus, InitStep};
pub use contention::{Contention, Tally};
pub use deflation::deflate_idle;
pub use event::Event;
pub use host::{LockWords, Lockable, Locker, OwnerId};
pub use locking::{
    LockError, enter, exit, holds_lock, identity_hash, notify, notify_all, try_enter, try_identity_hash, wait,
};
pub use locks::Locks;
pub use parker::{park, sleep};
pub use spin::{set_processors, spin_until};
pub use unmounted::Proxy;
