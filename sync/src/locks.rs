//! The state that all locks share: a slot for each owner id, and the table of monitors.

use crate::deflation::Pool;
use crate::facade::{AtomicU32, Mutex, Ordering::*, Table, weakened};
use crate::monitor::Monitor;
use crate::parker::Parker;
use crate::queue::{Seat, Waiter};
use crate::unmounted::Proxies;
use crate::word::{self, State};
use crate::{Contention, LockWords, OwnerId};
use std::sync::OnceLock;
use std::sync::atomic;

const MAX_MONITORS: usize = 1 << 24;

/// What belongs to an owner id. It outlives threads, so waking one that has just exited is harmless.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Slot {
    /// For `LockSupport`.
    pub permit: Parker,
    /// For monitors and sleep.
    pub wakeup: Parker,
    /// Biases of any other generation are retired. It only grows, and only in a handshake.
    pub generation: AtomicU32,
    /// The hashed word in whose place its lock stands, or 0. It is written like a word that names this owner.
    pub displaced: AtomicU32,
    pub seat: Seat,
    pub hash_state: atomic::AtomicU32,
    pub contention: Contention,
}

pub struct Locks {
    slots: Table<Slot>,
    pub(crate) monitors: Table<Monitor>,
    pub(crate) max_monitors: usize,
    pub(crate) pool: Mutex<Pool>,
    proxies: OnceLock<Proxies>,
}

impl Default for Locks {
    fn default() -> Self {
        Self::with_max_monitors(MAX_MONITORS)
    }
}

impl Locks {
    /// For tests, which can fill a small table.
    pub fn with_max_monitors(max_monitors: usize) -> Self {
        Self {
            slots: Table::new(OwnerId::LIMIT as usize),
            monitors: Table::new(max_monitors),
            max_monitors,
            pool: Mutex::default(),
            proxies: OnceLock::new(),
        }
    }

    /// Gives `id`, and any biases that its last thread left, to the thread that has `words`.
    /// No handshake with `id` may run meanwhile. `context` is for [`Lockable::blocks`](crate::Lockable::blocks).
    pub fn adopt(&self, id: OwnerId, words: &LockWords, context: usize) {
        self.slots.grow_to(id.index());
        let slot = self.slot(id);
        slot.permit.reset();
        slot.contention.blocked.reset();
        slot.contention.waited.reset();
        slot.seat.context.store(context, Relaxed);
        words.id.store(id.get(), Relaxed);
        words.bias.store(word::biased(id, slot.generation.load(Relaxed)), Relaxed);
        words.monitors.store(self.monitors.address() - word::INFLATED as usize, Relaxed);
        words.displaced.store((&raw const slot.displaced).expose_provenance(), Relaxed);
    }

    /// `LockSupport.unpark`. The thread may have exited: the id's next one then wakes spuriously at worst.
    pub fn unpark(&self, thread: OwnerId) {
        self.slot(thread).permit.unpark();
    }

    /// Wakes a thread from park, sleep or wait, after its interrupt status has been set.
    pub fn interrupt(&self, thread: OwnerId) {
        if !weakened("interrupt-wakes") {
            self.slot(thread).wakeup.unpark();
        }
        self.unpark(thread);
    }

    /// Who holds the lock with this word, and how many times. The answer is stable for the
    /// caller's own locks and at a safepoint. There must be no safepoint since `word` was read.
    pub fn owner(&self, word: u32) -> Option<(OwnerId, u32)> {
        match word::decode(word) {
            State::Owned { owner, count, .. } if count > 0 => Some((owner, count)),
            State::Inflated(index) => self.monitor(index).holder(),
            _ => None,
        }
    }

    pub fn contention(&self, thread: OwnerId) -> &Contention {
        &self.slot(thread).contention
    }

    /// The bytes that inflated monitors have occupied at most.
    pub fn monitor_bytes(&self) -> usize {
        self.pool.lock().created as usize * size_of::<Monitor>()
    }

    #[inline]
    pub(crate) fn slot(&self, id: OwnerId) -> &Slot {
        self.slots.get(id.index())
    }

    #[inline]
    pub(crate) fn seat(&self, waiter: Waiter) -> &Seat {
        waiter.thread().map_or_else(|| self.proxies().seat(waiter), |thread| &self.slot(thread).seat)
    }

    pub(crate) fn proxies(&self) -> &Proxies {
        self.proxies.get_or_init(Proxies::default)
    }

    #[inline]
    pub(crate) fn monitor(&self, index: u32) -> &Monitor {
        self.monitors.get(index as usize)
    }

    /// Ends the displacement of a hash by `owner`, which is the caller or is stopped. Returns the hashed word.
    pub(crate) fn take_displaced(&self, owner: OwnerId) -> u32 {
        let displaced = &self.slot(owner).displaced;
        let word = displaced.load(Relaxed);
        displaced.store(0, Relaxed);
        word
    }

    /// A non-zero 31-bit hash from the thread's own generator: a Weyl sequence through MurmurHash3's finaliser.
    pub(crate) fn next_hash(&self, id: OwnerId) -> u32 {
        let state = &self.slot(id).hash_state;
        let step = state.load(Relaxed).wrapping_add(0x9e37_79b9);
        state.store(step, Relaxed);
        let mut hash = step ^ id.get().wrapping_mul(0x7feb_352d);
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        ((hash ^ hash >> 16) >> 1).max(1)
    }
}
