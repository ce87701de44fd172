//! What locking needs from threads and from objects.

use crate::facade::AtomicU32;
use crate::queue::Waiter;
use crate::{ClassBias, Locks, word};
use std::mem::offset_of;
use std::num::NonZeroU32;
use std::sync::atomic::{self, AtomicUsize, Ordering::Relaxed};

/// The small number that stands for a thread in lock words. It is reused once the thread has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct OwnerId(NonZeroU32);

impl OwnerId {
    /// Ids are below this.
    pub const LIMIT: u32 = 1 << word::OWNER_BITS;

    #[inline]
    pub fn new(id: u32) -> Option<Self> {
        NonZeroU32::new(id).filter(|id| id.get() < Self::LIMIT).map(Self)
    }

    #[inline]
    pub fn get(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub fn index(self) -> usize {
        self.get() as usize
    }
}

impl From<OwnerId> for Waiter {
    fn from(thread: OwnerId) -> Waiter {
        Waiter(thread.0)
    }
}

/// The per-thread words that the fast paths read. [`Locks::adopt`] fills them in, and only a
/// handshake with the thread changes them afterwards.
#[derive(Default)]
#[repr(C)]
pub struct LockWords {
    pub(crate) bias: atomic::AtomicU32,
    pub(crate) id: atomic::AtomicU32,
    pub(crate) monitors: AtomicUsize,
    pub(crate) displaced: AtomicUsize,
}

impl LockWords {
    /// 32 bits: the word of an unlocked object that is biased to this thread.
    pub const BIAS: usize = offset_of!(Self, bias);
    /// 32 bits: the thread's [`OwnerId`].
    pub const ID: usize = offset_of!(Self, id);
    /// 64 bits: adding an inflated word to this gives the monitor's address.
    pub const MONITORS: usize = offset_of!(Self, monitors);
    /// 64 bits: the address of the hashed word that the thread's lock has displaced, or of 0.
    pub const DISPLACED: usize = offset_of!(Self, displaced);

    #[inline]
    pub fn id(&self) -> OwnerId {
        OwnerId::new(self.id.load(Relaxed)).expect("the thread is attached")
    }
}

/// The current thread, while it is running. Every method but the first two may reach a safepoint.
pub trait Locker {
    fn locks(&self) -> &Locks;

    fn lock_words(&self) -> &LockWords;

    /// Runs `wait`, which touches no object, without holding up safepoints and handshakes.
    fn blocked<R>(&self, wait: impl FnOnce() -> R) -> R;

    /// Runs `operation`, on any running thread, while `owner` is stopped. It is given that thread's
    /// words, or `None` if no thread has the id, in which case none takes it meanwhile.
    fn stop_owner(&self, owner: OwnerId, operation: &(dyn Fn(Option<&LockWords>) + Sync));

    /// Returns once every thread has polled or been seen in a safe state.
    fn rendezvous(&self);
}

/// A handle to an object, which stays valid when the object moves. No method may reach a safepoint.
pub trait Lockable: Sync {
    /// The lock word where the object is now. It is fetched again after each possible safepoint, and
    /// during a handshake by another thread, while the handle's own thread waits.
    fn word(&self) -> &AtomicU32;

    fn class_bias(&self) -> &ClassBias;

    /// Makes an empty weak handle, which a monitor keeps for good. It should be as weak as a phantom reference.
    fn new_weak() -> usize;

    /// # Safety
    /// `weak` came from `new_weak`.
    unsafe fn set_weak(&self, weak: usize);

    /// Empties a weak handle. Returns the object's lock word, good until the next safepoint, unless
    /// the object has died.
    ///
    /// # Safety
    /// `weak` came from `new_weak`.
    unsafe fn take_weak<'a>(weak: usize) -> Option<&'a AtomicU32>;

    /// Reports that a thread now waits to enter this object's monitor (`Thread.State.BLOCKED`).
    /// `thread` is the context given to [`Locks::adopt`]: the caller's, or that of a thread it has notified.
    fn blocks(&self, _thread: usize) {}

    /// The same for a virtual thread that has been notified. `thread` is the context of its [`Proxy`](crate::Proxy).
    fn notified_unmounted(&self, _thread: usize) {}
}
