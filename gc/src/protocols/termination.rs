//! Noticing that a phase of work stealing is over.
//!
//! A worker goes idle only when it has no task, and counts as active again before it steals. So once no worker is
//! active no task exists, and nobody may join any more.

use roya_sync::facade::{AtomicUsize, Ordering::*, weakened};

pub(crate) struct Termination {
    active: AtomicUsize,
    idle: AtomicUsize,
}

impl Termination {
    /// The thread that runs the phase is active from the start.
    pub fn new() -> Termination {
        Termination { active: AtomicUsize::new(1), idle: AtomicUsize::new(0) }
    }

    /// False if the phase is over.
    pub fn join(&self) -> bool {
        // Acquire: pairs with `leave`, for what the workers that have left wrote.
        self.active.fetch_update(AcqRel, Acquire, |active| (active > 0).then_some(active + 1)).is_ok()
    }

    pub fn leave(&self) {
        // Release: pairs with `join` and `seek`, and publishes the worker's results.
        self.active.fetch_sub(1, AcqRel);
    }

    #[inline]
    pub fn has_idle_workers(&self) -> bool {
        self.idle.load(Relaxed) > 0
    }

    /// For an active worker with no task: waits until `steal` gets some from a victim that `find` has seen, and
    /// returns true, or until the phase is over.
    pub fn seek<V>(
        &self,
        find: impl Fn() -> Option<V>,
        mut steal: impl FnMut(V) -> bool,
        mut wait: impl FnMut(),
    ) -> bool {
        self.idle.fetch_add(1, Relaxed);
        self.leave();
        // Acquire: pairs with `leave`.
        while self.active.load(Acquire) > 0 {
            if let Some(victim) = find()
                && (weakened("termination-rejoin") || self.join())
            {
                if steal(victim) {
                    self.idle.fetch_sub(1, Relaxed);
                    return true;
                }
                self.leave();
            }
            wait();
        }
        false
    }
}
