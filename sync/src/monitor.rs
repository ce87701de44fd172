//! An inflated monitor: a barging lock with an entry queue and a wait set.
//!
//! A thread's place at the monitor changes under the queue lock:
//!
//! ```text
//! WAITING --notify--> QUEUED --an exit wakes it--> HEIR --takes the lock--> gone
//!                        ^---------loses to a barger----'
//! ```
//!
//! At most one thread, the heir, is awake on the queue's behalf. `wake` is set exactly when the
//! queue has threads and there is no heir; an exit that sees it wakes the first. An heir that has
//! kept losing for too long is marked starving, and the next exit hands it the lock directly.
//!
//! An exit stores to `owner` and then loads `wake` with no fence, so it can miss a `wake` that is
//! being set. The thread that set it therefore sleeps with a timeout at first, and issues the heavy
//! half of the fence before it sleeps for good.

use crate::facade::{AtomicU32, MODEL, Mutex, Ordering::*, heavy_fence, light_fence, ordered, weakened};
use crate::queue::Queue;
use crate::spin::back_off_until;
use crate::{LockError, Lockable, Locker, Locks, OwnerId};
use std::sync::atomic::{self, AtomicU8};
use std::time::{Duration, Instant};

/// The owner of a monitor that its object no longer uses.
const DEFLATED: u32 = u32::MAX;

const WAITING: u32 = 1;
const QUEUED: u32 = 2;
const HEIR: u32 = 3;

const MISSED_EXIT_TIMEOUT: Duration = Duration::from_millis(10);
const STARVATION: Duration = if MODEL { Duration::ZERO } else { Duration::from_millis(1) };
const MAX_SPINS: u8 = 6;

#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Monitor {
    /// An owner id, 0 or `DEFLATED`.
    pub owner: AtomicU32,
    /// Entries beyond the first. Only the owner touches it.
    pub recursions: atomic::AtomicU32,
    pub wake: AtomicU32,
    /// Set once, under the queue lock.
    pub hash: AtomicU32,
    spins: AtomicU8,
    queues: Mutex<Queues>,
}

#[derive(Default)]
struct Queues {
    entry: Queue,
    waiters: Queue,
    heir: Option<OwnerId>,
    /// Threads that hold on to the monitor across safepoints. They keep it from being deflated.
    users: u32,
}

/// The monitor was deflated first: read the lock word again.
pub(crate) struct Deflated;

impl Monitor {
    /// Readies an unpublished monitor, held `count` times by `owner`.
    pub fn prepare(&self, owner: Option<OwnerId>, count: u32, hash: u32) {
        self.owner.store(owner.map_or(0, OwnerId::get), Relaxed);
        self.recursions.store(count.saturating_sub(1), Relaxed);
        self.hash.store(hash, Relaxed);
        self.spins.store(MAX_SPINS, Relaxed);
    }

    pub fn holder(&self) -> Option<(OwnerId, u32)> {
        OwnerId::new(self.owner.load(Relaxed)).map(|owner| (owner, self.recursions.load(Relaxed) + 1))
    }

    pub fn is_held_by(&self, thread: OwnerId) -> bool {
        self.owner.load(Relaxed) == thread.get()
    }

    /// Also true if an exit has handed the lock to `me`.
    fn try_acquire(&self, me: OwnerId) -> bool {
        // Acquire: pairs with the stores in `release` and `release_and_wake`, for the guarded data.
        match self.owner.load(Acquire) {
            0 => self.owner.compare_exchange(0, me.get(), Acquire, Relaxed).is_ok(),
            owner => owner == me.get(),
        }
    }

    /// Spins for longer while that works on this monitor.
    fn spin(&self, me: OwnerId) -> bool {
        let spins = self.spins.load(Relaxed);
        let acquired = back_off_until(spins.into(), || self.try_acquire(me));
        let next = if acquired { (spins + 1).min(MAX_SPINS) } else { (spins - 1).max(2) };
        if next != spins {
            self.spins.store(next, Relaxed);
        }
        acquired
    }

    pub fn enter(&self, thread: &impl Locker, object: &impl Lockable) -> Result<(), Deflated> {
        let (locks, me) = (thread.locks(), thread.lock_words().id());
        if self.is_held_by(me) {
            self.recursions.store(self.recursions.load(Relaxed) + 1, Relaxed);
        } else if !self.try_acquire(me) && !self.spin(me) {
            let mut queues = self.queues.lock();
            if self.owner.load(Relaxed) == DEFLATED && !weakened("deflation-recheck") {
                return Err(Deflated);
            }
            queues.users += 1;
            let unfenced = self.enqueue(&mut queues, locks, me);
            drop(queues);
            self.block_until_acquired(thread, object, unfenced);
        }
        Ok(())
    }

    /// Returns whether this set `wake`, which an exit in progress may miss.
    fn enqueue(&self, queues: &mut Queues, locks: &Locks, me: OwnerId) -> bool {
        if queues.heir.take_if(|heir| *heir == me).is_some() {
            queues.entry.push_front(locks, me);
        } else {
            queues.entry.push_back(locks, me);
        }
        locks.slot(me).place.store(QUEUED, Relaxed);
        queues.heir.is_none() && self.wake.swap(1, SeqCst) == 0
    }

    /// Takes the lock for a user that is queued or the heir, and ends its use.
    fn block_until_acquired(&self, thread: &impl Locker, object: &impl Lockable, mut unfenced: bool) {
        let (locks, me) = (thread.locks(), thread.lock_words().id());
        let slot = locks.slot(me);
        object.blocks(slot.context.load(Relaxed));
        let acquire = || {
            let mut first_loss = None;
            while !self.try_acquire(me) {
                if slot.place.load(Relaxed) == HEIR {
                    if self.spin(me) {
                        break;
                    }
                    let mut queues = self.queues.lock();
                    slot.starving.store(first_loss.get_or_insert_with(Instant::now).elapsed() >= STARVATION, Relaxed);
                    unfenced = self.enqueue(&mut queues, locks, me);
                } else if !unfenced {
                    slot.wakeup.park(None);
                } else if !slot.wakeup.park(Some(Instant::now() + MISSED_EXIT_TIMEOUT)) {
                    // Without it an exit could miss `wake` while we miss the exit, and we would sleep for ever.
                    if !weakened("monitor-exit-fence") {
                        heavy_fence();
                    }
                    unfenced = false;
                }
            }
            let mut queues = self.queues.lock();
            if queues.heir.take_if(|heir| *heir == me).is_none() {
                queues.entry.remove(locks, me);
            }
            slot.starving.store(false, Relaxed);
            queues.users -= 1;
            self.update_wake(&queues);
        };
        slot.contention.blocked.record(|| thread.blocked(acquire));
    }

    /// For the owner, whose own exit is the next to read `wake`.
    fn update_wake(&self, queues: &Queues) {
        self.wake.store(u32::from(queues.heir.is_none() && !queues.entry.is_empty()), Relaxed);
    }

    pub fn exit(&self, locks: &Locks, me: OwnerId) {
        match self.recursions.load(Relaxed) {
            0 => self.release(locks, me),
            recursions => self.recursions.store(recursions - 1, Relaxed),
        }
    }

    fn release(&self, locks: &Locks, me: OwnerId) {
        if self.wake.load(Relaxed) == 0 {
            self.owner.store(0, ordered("monitor-release", Release));
            light_fence();
            // If another thread has the lock by now, its exit does the waking.
            if self.wake.load(Relaxed) == 0 || !self.try_acquire(me) {
                return;
            }
        }
        self.release_and_wake(locks);
    }

    fn release_and_wake(&self, locks: &Locks) {
        let mut queues = self.queues.lock();
        let woken = if queues.heir.is_none() { queues.entry.pop_front(locks) } else { None };
        let mut next_owner = 0;
        if let Some(heir) = woken {
            queues.heir = woken;
            locks.slot(heir).place.store(HEIR, Relaxed);
            if locks.slot(heir).starving.load(Relaxed) {
                next_owner = heir.get();
            }
        }
        self.update_wake(&queues);
        self.owner.store(next_owner, Release);
        drop(queues);
        if let Some(heir) = woken {
            locks.slot(heir).wakeup.unpark();
        }
    }

    /// A thread that is both notified and interrupted returns normally, so no notification is lost.
    pub fn wait(
        &self,
        thread: &impl Locker,
        object: &impl Lockable,
        deadline: Option<Instant>,
        interrupted: impl Fn() -> bool,
    ) -> Result<(), LockError> {
        let (locks, me) = (thread.locks(), thread.lock_words().id());
        let slot = locks.slot(me);
        let mut queues = self.queues.lock();
        queues.users += 1;
        queues.waiters.push_back(locks, me);
        slot.place.store(WAITING, Relaxed);
        drop(queues);
        let recursions = self.recursions.swap(0, Relaxed);
        self.release(locks, me);

        let waiting = || slot.place.load(Relaxed) == WAITING;
        let sleep = || while waiting() && !interrupted() && thread.blocked(|| slot.wakeup.park(deadline)) {};
        slot.contention.waited.record(sleep);

        let mut queues = self.queues.lock();
        let gave_up = waiting();
        let unfenced = gave_up && {
            queues.waiters.remove(locks, me);
            self.enqueue(&mut queues, locks, me)
        };
        drop(queues);
        self.block_until_acquired(thread, object, unfenced);
        self.recursions.store(recursions, Relaxed);
        if gave_up && interrupted() { Err(LockError::Interrupted) } else { Ok(()) }
    }

    /// Moves up to `limit` waiters to the entry queue, where they sleep on until an exit.
    pub fn notify(&self, locks: &Locks, object: &impl Lockable, limit: usize) {
        let mut queues = self.queues.lock();
        for _ in 0..limit {
            let Some(waiter) = queues.waiters.pop_front(locks) else { break };
            queues.entry.push_back(locks, waiter);
            locks.slot(waiter).place.store(QUEUED, Relaxed);
            object.blocks(locks.slot(waiter).context.load(Relaxed));
        }
        if !weakened("notify-arms-exit") {
            self.update_wake(&queues);
        }
    }

    pub fn hash_or_insert(&self, new_hash: impl FnOnce() -> u32) -> Result<u32, Deflated> {
        if self.hash.load(Relaxed) == 0 {
            let _queues = self.queues.lock();
            if self.owner.load(Relaxed) == DEFLATED && !weakened("hash-recheck") {
                return Err(Deflated);
            }
            if self.hash.load(Relaxed) == 0 {
                self.hash.store(new_hash(), Relaxed);
            }
        }
        Ok(self.hash.load(Relaxed))
    }

    /// Closes an idle monitor for good, and returns its hash or 0.
    pub fn try_deflate(&self) -> Option<u32> {
        let queues = self.queues.lock();
        // Acquire: takes over from the last exit, so that the restored word can publish the guarded data.
        let idle = queues.users == 0 && self.owner.compare_exchange(0, DEFLATED, Acquire, Relaxed).is_ok();
        idle.then(|| self.hash.load(Relaxed))
    }
}
