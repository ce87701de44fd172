//! A thread's permit: `LockSupport.park` and `Thread.sleep`.
//!
//! ```text
//! EMPTY --park--> ASLEEP --unpark--> PERMIT --park returns--> EMPTY
//! ```

use crate::facade::{Futex, Ordering::*, ordered};
use crate::spin::{processor, yield_until};
use crate::{LockError, Locker};
use std::sync::atomic::{AtomicU8, AtomicU16};
use std::time::{Duration, Instant};

const EMPTY: u32 = 0;
const PERMIT: u32 = 1;
const ASLEEP: u32 = u32::MAX;

/// About what it costs to sleep and be woken.
const SPIN: Duration = Duration::from_micros(20);
const MAX_DOUBT: u8 = 7;

/// Only its own thread parks on it.
#[derive(Default)]
pub(crate) struct Parker {
    state: Futex,
    /// Rises with each spin that fails, and falls more slowly with each that does not.
    doubt: AtomicU8,
    /// Parks left before the next spin.
    skips: AtomicU8,
    /// Where the last permit was given. Only a hint, so it needs no order.
    waker_processor: AtomicU16,
}

impl Parker {
    /// Consumes the permit, waiting for it if need be. Returns false if the deadline came first.
    pub(crate) fn park(&self, deadline: Option<Instant>) -> bool {
        self.spin(deadline);
        self.park_at_once(deadline)
    }

    fn park_at_once(&self, deadline: Option<Instant>) -> bool {
        // Acquire, here and below: pairs with `unpark`, for what the waker wrote.
        if self.state.fetch_sub(1, Acquire) == PERMIT {
            return true;
        }
        while self.state.wait(ASLEEP, deadline) {
            if self.state.compare_exchange(PERMIT, EMPTY, Acquire, Relaxed).is_ok() {
                return true;
            }
        }
        self.state.swap(EMPTY, Acquire) == PERMIT
    }

    /// Spins and yields while that catches permits, and exponentially less often while it does not.
    fn spin(&self, deadline: Option<Instant>) {
        let skips = self.skips.load(Relaxed);
        if skips > 0 {
            return self.skips.store(skips - 1, Relaxed);
        }
        let limit = deadline.map_or(SPIN, |deadline| deadline.saturating_duration_since(Instant::now()).min(SPIN));
        let has_permit = || self.state.load(Relaxed) == PERMIT;
        // A long yield to the waker itself has paid too. From sleep we would have preempted it for each piece of work.
        let caught =
            yield_until(limit, has_permit) || has_permit() && self.waker_processor.load(Relaxed) == processor();
        let doubt = self.doubt.load(Relaxed);
        let doubt = if caught { doubt.saturating_sub(1) } else { (doubt + 2).min(MAX_DOUBT) };
        self.doubt.store(doubt, Relaxed);
        self.skips.store(if caught { 0 } else { (1 << doubt) - 1 }, Relaxed);
    }

    fn take_permit(&self) -> bool {
        self.state.compare_exchange(PERMIT, EMPTY, Acquire, Relaxed).is_ok()
    }

    pub(crate) fn unpark(&self) {
        self.waker_processor.store(processor(), Relaxed);
        // Release: pairs with every taking of the permit.
        if self.state.swap(PERMIT, ordered("parker-publish", Release)) == ASLEEP {
            self.state.wake_all();
        }
    }

    /// Drops a permit that was meant for the id's last thread.
    pub(crate) fn reset(&self) {
        self.state.swap(EMPTY, Relaxed);
    }
}

/// A timeout too long for the clock never expires.
pub(crate) fn deadline_after(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

/// `LockSupport.park`. `interrupted` reads the thread's interrupt status, and is called while it runs.
pub fn park(thread: &impl Locker, timeout: Option<Duration>, interrupted: impl Fn() -> bool) {
    let slot = thread.locks().slot(thread.lock_words().id());
    if !slot.permit.take_permit() && !interrupted() {
        let deadline = deadline_after(timeout);
        slot.contention.waited.record(|| thread.blocked(|| slot.permit.park(deadline)));
    }
}

/// `Thread.sleep`. It leaves the permit alone, and the caller clears the interrupt status.
pub fn sleep(thread: &impl Locker, duration: Duration, interrupted: impl Fn() -> bool) -> Result<(), LockError> {
    let slot = thread.locks().slot(thread.lock_words().id());
    let deadline = deadline_after(Some(duration));
    slot.contention.waited.record(|| {
        while !interrupted() {
            if !thread.blocked(|| slot.wakeup.park_at_once(deadline)) {
                return Ok(());
            }
        }
        Err(LockError::Interrupted)
    })
}
