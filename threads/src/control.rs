//! One thread's state and poll word.
//!
//! Only the thread changes its state; only others arm its poll word. Each side writes its own word
//! and then reads the other's:
//!
//! ```text
//! thread:   state = Running;  fence;  if poll != 0 { stop }
//! stopper:  poll |= request;  fence;  if state != Running { the thread is stopped }
//! ```
//!
//! Leaving `Blocked` uses a full fence, so a stopper can trust that state at once. The other
//! transitions use the light fence, which is free; a stopper issues the heavy one before it trusts
//! `Native`, and before it sleeps waiting for a thread to leave `Running`.

use crate::{OsThread, Registry};
use roya_sync::facade::{AtomicU32, Ordering::*, fence, light_fence, ordered, weakened};
use roya_sync::{LockWords, Locker, Locks, OwnerId};
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

pub(crate) const SAFEPOINT: u32 = 1;
pub(crate) const HANDSHAKE: u32 = 2;
/// The VM has work for the thread, which polls in this crate ignore.
const ATTENTION: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ThreadState {
    /// Waiting, stopped at a poll, or not attached.
    Blocked = 0,
    /// In Java or VM code, where it may touch the heap.
    Running = 1,
    Native = 2,
}

/// The part of a thread that others use to stop it. All zeros is a valid, unattached value.
#[derive(Default)]
#[repr(C)]
pub struct ThreadControl {
    pub(crate) poll: AtomicU32,
    state: AtomicU32,
    pub(crate) lock_words: LockWords,
    pub(crate) owner: AtomicPtr<()>,
    pub(crate) registry: AtomicPtr<Registry>,
    /// Its place in the registry's list, under that list's lock.
    pub(crate) position: AtomicUsize,
    ran: AtomicBool,
    pub os: OsThread,
}

impl ThreadControl {
    /// Offset of the 32-bit poll word. Generated code calls [`poll`](Self::poll) when it is not 0.
    /// Every request is in its first byte.
    pub const POLL: usize = offset_of!(Self, poll);
    /// Offsets of the 32-bit state and of the byte that [`take_ran`](Self::take_ran) reads.
    pub const STATE: usize = offset_of!(Self, state);
    pub const RAN: usize = offset_of!(Self, ran);
    /// Offsets of the thread's [`LockWords`].
    pub const LOCK_BIAS: usize = offset_of!(Self, lock_words) + LockWords::BIAS;
    pub const LOCK_ID: usize = offset_of!(Self, lock_words) + LockWords::ID;
    pub const LOCK_MONITORS: usize = offset_of!(Self, lock_words) + LockWords::MONITORS;
    pub const LOCK_DISPLACED: usize = offset_of!(Self, lock_words) + LockWords::DISPLACED;

    pub fn new() -> Self {
        Self::default()
    }

    /// The pointer given at attachment. It is null for threads that are not Java threads.
    #[inline]
    pub fn owner(&self) -> *mut () {
        self.owner.load(Relaxed)
    }

    #[inline]
    pub fn id(&self) -> OwnerId {
        self.lock_words.id()
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        // SAFETY: `Registry::attach` stored a registry that outlives its threads.
        unsafe { self.registry.load(Relaxed).as_ref() }.expect("the thread is attached")
    }

    #[inline]
    pub fn state(&self) -> ThreadState {
        // Acquire: pairs with `become_safe`, for the thread's stack and its stores to the heap.
        match self.state.load(Acquire) {
            0 => ThreadState::Blocked,
            1 => ThreadState::Running,
            _ => ThreadState::Native,
        }
    }

    /// Whether the thread has run since the last call. If not, its stack is unchanged. Call it at a safepoint.
    pub fn take_ran(&self) -> bool {
        self.ran.swap(false, Relaxed)
    }

    pub(crate) fn mark_ran(&self) {
        self.ran.store(true, Relaxed);
    }

    /// Makes the polls of generated code fire until the thread calls [`take_attention`](Self::take_attention).
    pub fn request_attention(&self) {
        // Release: pairs with `take_attention`.
        self.poll.fetch_or(ATTENTION, Release);
    }

    #[inline]
    pub fn take_attention(&self) -> bool {
        // Acquire: pairs with `request_attention`, for the work.
        self.poll.load(Relaxed) & ATTENTION != 0 && self.poll.fetch_and(!ATTENTION, Acquire) & ATTENTION != 0
    }

    /// Whether a safepoint or a handshake is waiting for this thread.
    #[inline]
    pub fn should_poll(&self) -> bool {
        // Acquire: pairs with the disarming, for what the operation wrote.
        self.poll.load(Acquire) & (SAFEPOINT | HANDSHAKE) != 0
    }

    /// Stops for a safepoint and serves handshakes. This and the transitions are for the thread itself.
    #[inline]
    pub fn poll(&self) {
        if self.should_poll() {
            self.answer_requests();
            self.mark_ran();
        }
    }

    #[cold]
    fn answer_requests(&self) {
        let registry = self.registry();
        loop {
            // Acquire: as in `should_poll`.
            let requests = self.poll.load(Acquire);
            if requests & SAFEPOINT != 0 {
                self.become_safe(ThreadState::Blocked);
                registry.await_resumption(self);
                self.state.store(ThreadState::Running as u32, Relaxed);
                // As in `become_running`: either the next stopper sees us running, or we see its request.
                fence(SeqCst);
            } else if requests & HANDSHAKE != 0 {
                registry.serve_handshakes(self);
            } else {
                return;
            }
        }
    }

    #[inline]
    pub(crate) fn become_safe(&self, state: ThreadState) {
        debug_assert_eq!(self.state(), ThreadState::Running);
        // Release: pairs with `state`.
        self.state.store(state as u32, ordered("safe-state-publish", Release));
        // Without it a stopper could go to sleep on our old state while we miss its request.
        light_fence();
        self.announce_safe();
    }

    /// Wakes whoever waits for the thread, which has just left the running state.
    #[inline]
    pub fn announce_safe(&self) {
        let requests = self.poll.load(Relaxed);
        if requests & (SAFEPOINT | HANDSHAKE) != 0 {
            self.registry().announce_safe(self, requests);
        }
    }

    #[inline]
    fn become_running(&self, from: ThreadState, fence: impl FnOnce()) {
        debug_assert_eq!(self.state(), from);
        self.state.store(ThreadState::Running as u32, Relaxed);
        // Without it we could run on while a stopper still sees us as safe.
        if !weakened("transition-fence") {
            fence();
        }
        self.poll();
        self.mark_ran();
    }

    #[inline]
    pub fn enter_native(&self) {
        self.become_safe(ThreadState::Native);
    }

    #[inline]
    pub fn leave_native(&self) {
        self.become_running(ThreadState::Native, light_fence);
    }

    pub(crate) fn leave_blocked(&self) {
        self.become_running(ThreadState::Blocked, || fence(SeqCst));
    }

    /// Runs `wait`, which must not touch the heap, without holding up safepoints and handshakes.
    #[inline]
    pub fn blocked<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.become_safe(ThreadState::Blocked);
        let result = wait();
        self.leave_blocked();
        result
    }
}

impl Locker for ThreadControl {
    #[inline]
    fn locks(&self) -> &Locks {
        &self.registry().locks
    }

    #[inline]
    fn lock_words(&self) -> &LockWords {
        &self.lock_words
    }

    fn blocked<R>(&self, wait: impl FnOnce() -> R) -> R {
        ThreadControl::blocked(self, wait)
    }

    fn stop_owner(&self, owner: OwnerId, operation: &(dyn Fn(Option<&LockWords>) + Sync)) {
        self.handshake(owner, |target| operation(target.map(|target| &target.lock_words)));
    }

    fn rendezvous(&self) {
        self.handshake_all(|_| ());
    }
}
