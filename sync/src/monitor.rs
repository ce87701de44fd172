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
//! Threads and the [proxies](crate::unmounted) of unmounted virtual threads queue in two lines, each with its own heir.
//! A proxy that is woken may wait long for a carrier, even for that of a thread which is blocked on this monitor.
//!
//! An exit stores to `owner` and then loads `wake` with no fence, so it can miss a `wake` that is
//! being set. The thread that set it therefore sleeps with a timeout at first, and issues the heavy
//! half of the fence before it sleeps for good.

use crate::facade::{AtomicU32, MODEL, Mutex, Ordering::*, heavy_fence, light_fence, ordered, weakened};
use crate::queue::{Queue, Waiter};
use crate::spin::back_off_until;
use crate::unmounted::UNMOUNTED;
use crate::{LockError, Lockable, Locker, Locks, OwnerId};
use std::sync::atomic::{self, AtomicU8};
use std::time::{Duration, Instant};

/// The owner of a monitor that its object no longer uses.
const DEFLATED: u32 = u32::MAX;

const WAITING: u32 = 1;
const QUEUED: u32 = 2;
const HEIR: u32 = 3;

pub(crate) const MISSED_EXIT_TIMEOUT: Duration = if MODEL { Duration::ZERO } else { Duration::from_millis(10) };
const STARVATION: Duration = if MODEL { Duration::ZERO } else { Duration::from_millis(1) };
const MAX_SPINS: u8 = 6;

#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Monitor {
    /// An owner id, 0, `UNMOUNTED` or `DEFLATED`.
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
struct Line {
    entry: Queue,
    heir: Option<Waiter>,
}

#[derive(Default)]
struct Queues {
    threads: Line,
    proxies: Line,
    waiters: Queue,
    /// Threads that hold on to the monitor across safepoints. They keep it from being deflated.
    users: u32,
}

impl Line {
    fn needs_wake(&self) -> bool {
        self.heir.is_none() && !self.entry.is_empty()
    }

    fn choose_heir(&mut self, locks: &Locks) -> Option<Waiter> {
        self.heir.is_none().then_some(())?;
        self.heir = self.entry.pop_front(locks);
        self.heir.inspect(|&heir| locks.seat(heir).place.store(HEIR, Relaxed))
    }
}

impl Queues {
    fn line(&mut self, waiter: Waiter) -> &mut Line {
        if waiter.thread().is_some() { &mut self.threads } else { &mut self.proxies }
    }
}

/// The monitor was deflated first: read the lock word again.
pub(crate) struct Deflated;

impl Monitor {
    /// Readies an unpublished monitor, held `count` times by `owner`.
    pub fn prepare(&self, owner: Option<OwnerId>, count: u32, hash: u32) {
        self.recursions.store(count.saturating_sub(1), Relaxed);
        self.hash.store(hash, Relaxed);
        self.spins.store(MAX_SPINS, Relaxed);
        // Release: pairs with `try_deflate`, for the weak handle of a monitor that has been abandoned.
        self.owner.store(owner.map_or(0, OwnerId::get), Release);
    }

    /// Makes a new monitor like one that has been deflated.
    pub fn close(&self) {
        self.owner.store(DEFLATED, Relaxed);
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

    /// Takes a lock that `me` does not hold, unless that needs more than spinning.
    pub fn acquire_promptly(&self, me: OwnerId) -> bool {
        self.try_acquire(me) || self.spin(me)
    }

    pub fn try_enter(&self, me: OwnerId) -> bool {
        let is_nested = self.is_held_by(me);
        if is_nested {
            self.recursions.store(self.recursions.load(Relaxed) + 1, Relaxed);
        }
        is_nested || self.acquire_promptly(me)
    }

    pub fn block_to_enter(&self, thread: &impl Locker, object: &impl Lockable) -> Result<(), Deflated> {
        let unfenced = self.join(thread.locks(), thread.lock_words().id().into())?;
        self.block_until_acquired(thread, object, unfenced);
        Ok(())
    }

    /// Queues a new user. The result is that of `enqueue`.
    pub fn join(&self, locks: &Locks, me: Waiter) -> Result<bool, Deflated> {
        let mut queues = self.queues.lock();
        if self.owner.load(Relaxed) == DEFLATED && !weakened("deflation-recheck") {
            return Err(Deflated);
        }
        queues.users += 1;
        Ok(self.enqueue(&mut queues, locks, me))
    }

    /// Returns whether this set `wake`, which an exit in progress may miss.
    fn enqueue(&self, queues: &mut Queues, locks: &Locks, me: Waiter) -> bool {
        let line = queues.line(me);
        if line.heir.take_if(|heir| *heir == me).is_some() {
            line.entry.push_front(locks, me);
        } else {
            line.entry.push_back(locks, me);
        }
        locks.seat(me).place.store(QUEUED, Relaxed);
        // Pairs with the second look at `wake` in `release`.
        line.heir.is_none() && self.wake.swap(1, SeqCst) == 0
    }

    /// Queues `me` again if it is the heir. The result is that of `enqueue`.
    pub fn requeue_heir(&self, locks: &Locks, me: Waiter) -> bool {
        let mut queues = self.queues.lock();
        locks.seat(me).place.load(Relaxed) == HEIR && self.enqueue(&mut queues, locks, me)
    }

    /// Takes the lock for a user that is queued or the heir, and ends its use.
    fn block_until_acquired(&self, thread: &impl Locker, object: &impl Lockable, mut unfenced: bool) {
        let (locks, me) = (thread.locks(), thread.lock_words().id());
        let slot = locks.slot(me);
        object.blocks(slot.seat.context.load(Relaxed));
        let acquire = || {
            let mut first_loss = None;
            while !self.try_acquire(me) {
                if slot.seat.place.load(Relaxed) == HEIR {
                    if self.spin(me) {
                        break;
                    }
                    let mut queues = self.queues.lock();
                    let is_starving = first_loss.get_or_insert_with(Instant::now).elapsed() >= STARVATION;
                    slot.seat.starving.store(is_starving, Relaxed);
                    unfenced = self.enqueue(&mut queues, locks, me.into());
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
            self.leave_queue(locks, me.into());
        };
        slot.contention.blocked.record(|| thread.blocked(acquire));
    }

    /// Ends the use of one that was queued or the heir, and has taken the lock.
    pub fn leave_queue(&self, locks: &Locks, me: Waiter) {
        let mut queues = self.queues.lock();
        let line = queues.line(me);
        if line.heir.take_if(|heir| *heir == me).is_none() {
            line.entry.remove(locks, me);
        }
        locks.seat(me).starving.store(false, Relaxed);
        queues.users -= 1;
        self.update_wake(&queues);
    }

    /// For the owner, whose own exit is the next to read `wake`.
    fn update_wake(&self, queues: &Queues) {
        self.wake.store(u32::from(queues.threads.needs_wake() || queues.proxies.needs_wake()), Relaxed);
    }

    pub fn exit(&self, locks: &Locks, me: OwnerId) {
        match self.recursions.load(Relaxed) {
            0 => self.release(locks, me),
            recursions => self.recursions.store(recursions - 1, Relaxed),
        }
    }

    fn release(&self, locks: &Locks, me: OwnerId) {
        if self.wake.load(Relaxed) == 0 {
            // Release: pairs with `try_acquire`.
            self.owner.store(0, ordered("monitor-release", Release));
            light_fence();
            // If another thread has the lock by now, its exit does the waking.
            if self.wake.load(Relaxed) == 0 || !self.try_acquire(me) {
                return;
            }
        }
        self.release_and_wake(locks);
    }

    /// Does the waking that the last exit has left undone, if any.
    pub fn wake_if_free(&self, locks: &Locks) {
        // Acquire: takes over from the last exit, so that ours can pass the guarded data on.
        if self.wake.load(Relaxed) != 0 && self.owner.compare_exchange(0, UNMOUNTED, Acquire, Relaxed).is_ok() {
            self.release_and_wake(locks);
        }
    }

    fn release_and_wake(&self, locks: &Locks) {
        let mut queues = self.queues.lock();
        let thread = queues.threads.choose_heir(locks).and_then(Waiter::thread);
        let proxy = queues.proxies.choose_heir(locks);
        let next_owner = thread.filter(|&heir| locks.slot(heir).seat.starving.load(Relaxed));
        self.update_wake(&queues);
        // Release: pairs with `try_acquire`.
        self.owner.store(next_owner.map_or(0, OwnerId::get), Release);
        drop(queues);
        thread.inspect(|&heir| locks.slot(heir).wakeup.unpark());
        proxy.inspect(|&heir| locks.proxies().wake(heir));
    }

    /// Puts `waiter` in the wait set and releases the lock of `me`. Returns the entries beyond the first.
    pub fn release_to_wait(&self, locks: &Locks, me: OwnerId, waiter: Waiter) -> u32 {
        let mut queues = self.queues.lock();
        queues.users += 1;
        queues.waiters.push_back(locks, waiter);
        locks.seat(waiter).place.store(WAITING, Relaxed);
        drop(queues);
        let recursions = self.recursions.swap(0, Relaxed);
        self.release(locks, me);
        recursions
    }

    /// Moves `me` to the entry queue, unless `notify` has. Returns whether it did, and the result of `enqueue`.
    pub fn stop_waiting(&self, locks: &Locks, me: Waiter) -> (bool, bool) {
        let mut queues = self.queues.lock();
        let gave_up = locks.seat(me).place.load(Relaxed) == WAITING;
        let unfenced = gave_up && {
            queues.waiters.remove(locks, me);
            self.enqueue(&mut queues, locks, me)
        };
        (gave_up, unfenced)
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
        let recursions = self.release_to_wait(locks, me, me.into());

        let waiting = || slot.seat.place.load(Relaxed) == WAITING;
        let sleep = || while waiting() && !interrupted() && thread.blocked(|| slot.wakeup.park(deadline)) {};
        slot.contention.waited.record(sleep);

        let (gave_up, unfenced) = self.stop_waiting(locks, me.into());
        self.block_until_acquired(thread, object, unfenced);
        self.recursions.store(recursions, Relaxed);
        if gave_up && interrupted() { Err(LockError::Interrupted) } else { Ok(()) }
    }

    /// Moves up to `limit` waiters to the entry queue, where they sleep on until an exit.
    pub fn notify(&self, locks: &Locks, object: &impl Lockable, limit: usize) {
        let mut queues = self.queues.lock();
        for _ in 0..limit {
            let Some(waiter) = queues.waiters.pop_front(locks) else { break };
            queues.line(waiter).entry.push_back(locks, waiter);
            let seat = locks.seat(waiter);
            seat.place.store(QUEUED, Relaxed);
            match waiter.thread() {
                Some(_) => object.blocks(seat.context.load(Relaxed)),
                None => object.notified_unmounted(seat.context.load(Relaxed)),
            }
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
