//! What each thread has waited for, for `ThreadMXBean` and thread dumps.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How often and for how long a thread was in some state. Only that thread adds to it.
#[derive(Default)]
pub struct Tally {
    count: AtomicU64,
    nanos: AtomicU64,
}

impl Tally {
    pub(crate) fn record<R>(&self, episode: impl FnOnce() -> R) -> R {
        self.count.store(self.count() + 1, Relaxed);
        let start = Instant::now();
        let result = episode();
        self.nanos.store(self.nanos.load(Relaxed) + start.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The length of the episodes that have ended.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }

    pub fn reset_time(&self) {
        self.nanos.store(0, Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.count.store(0, Relaxed);
        self.reset_time();
    }
}

#[derive(Default)]
pub struct Contention {
    /// Queued to enter a monitor.
    pub blocked: Tally,
    /// In `wait`, `park` or `sleep`.
    pub waited: Tally,
    /// The address of the [`InitState`](crate::InitState) that the thread is waiting on, or 0.
    pub awaited_init: AtomicUsize,
}
