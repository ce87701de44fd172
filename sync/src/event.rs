//! An event count: sleep until something that was checked earlier may have changed.

use crate::facade::{Futex, Ordering::*};

const SLEEPERS: u32 = 1;
const TICK: u32 = 2;

/// A waiter calls [`ticket`](Self::ticket), checks its condition, then waits with that ticket.
#[derive(Default)]
pub struct Event(Futex);

impl Event {
    pub fn ticket(&self) -> u32 {
        // Acquire: pairs with `signal`, for the condition.
        self.0.load(Acquire) & !SLEEPERS
    }

    /// Sleeps unless there has been a signal since `ticket`. It may return early.
    pub fn wait(&self, ticket: u32, deadline: Option<std::time::Instant>) {
        // Acquire: as in `ticket`.
        if self.0.fetch_or(SLEEPERS, Acquire) & !SLEEPERS == ticket {
            self.0.wait(ticket | SLEEPERS, deadline);
        }
    }

    /// Wakes every waiter. It makes no system call if none sleeps.
    pub fn signal(&self) {
        // Release: pairs with `ticket` and `wait`.
        if self.0.fetch_add(TICK, Release) & SLEEPERS != 0 {
            self.0.fetch_and(!SLEEPERS, Relaxed);
            self.0.wake_all();
        }
    }
}
