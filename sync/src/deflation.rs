//! The life of a monitor: allocation, concurrent deflation and reuse.
//!
//! The thread that needs a monitor when too many are in use deflates the idle ones, while the others
//! run on. A running thread may still hold the index of a deflated monitor, so it is reused only
//! after a rendezvous.

use crate::facade::{Ordering::*, weakened};
use crate::{Lockable, Locker, Locks, OwnerId, word};
use std::mem;

const MIN_THRESHOLD: usize = 1024;
/// Monitors examined between chances for a safepoint.
const BATCH: usize = 1024;

#[derive(Default)]
pub(crate) struct Pool {
    pub created: u32,
    free: Vec<u32>,
    /// Each published monitor's index, and the weak handle to its object.
    in_use: Vec<(u32, usize)>,
    /// How many were busy at the last deflation.
    survivors: usize,
}

/// A monitor that no object names yet.
pub(crate) struct Spare(u32);

impl Spare {
    /// May reach a safepoint.
    pub fn new<O: Lockable>(thread: &impl Locker) -> Self {
        let locks = thread.locks();
        let mut pool = locks.pool.lock();
        if pool.in_use.len() >= MIN_THRESHOLD.max(2 * pool.survivors) {
            drop(pool);
            deflate_idle::<O>(thread);
            pool = locks.pool.lock();
        }
        Self(pool.free.pop().unwrap_or_else(|| {
            locks.monitors.grow_to(pool.created as usize);
            pool.created += 1;
            pool.created - 1
        }))
    }

    /// Replaces `expected` in the object's header by this monitor, in the same state.
    pub fn install(&self, locks: &Locks, object: &impl Lockable, expected: u32) -> bool {
        let (owner, count, hash): (Option<OwnerId>, _, _) = match word::decode(expected) {
            word::State::Owned { owner, count, .. } if count > 0 => (Some(owner), count, 0),
            word::State::Hashed(hash) if !weakened("inflation-keeps-hash") => (None, 0, hash),
            _ => (None, 0, 0),
        };
        locks.monitor(self.0).prepare(owner, count, hash);
        // Acquires the last unlock, and releases it and the monitor to those who load the word.
        object.word().compare_exchange(expected, word::inflated(self.0), AcqRel, Relaxed).is_ok()
    }

    /// Records the monitor as the object's if it was installed, and else gives it back.
    pub fn settle(self, locks: &Locks, object: &impl Lockable, installed: bool) {
        if installed {
            let weak = object.new_weak();
            locks.pool.lock().in_use.push((self.0, weak));
            locks.stats.inflations.fetch_add(1, Relaxed);
        } else {
            locks.pool.lock().free.push(self.0);
        }
    }
}

/// Turns idle monitors back into plain lock words, and returns how many. May reach a safepoint.
/// `O` is the one kind of handle that the VM locks through.
pub fn deflate_idle<O: Lockable>(thread: &impl Locker) -> usize {
    let locks = thread.locks();
    let candidates = mem::take(&mut locks.pool.lock().in_use);
    let (mut busy, mut deflated) = (Vec::new(), Vec::new());
    for batch in candidates.chunks(BATCH) {
        for &(index, weak) in batch {
            let Some(hash) = locks.monitor(index).try_deflate() else {
                busy.push((index, weak));
                continue;
            };
            // SAFETY: `settle` made the handle, and this was its only copy.
            if let Some(header) = unsafe { O::take_weak(weak) } {
                // Release: passes the guarded data on to the next thread that locks the word.
                header.store(if hash == 0 { word::NEUTRAL } else { word::hashed(hash) }, Release);
            }
            deflated.push(index);
        }
        thread.blocked(|| ());
    }
    if !deflated.is_empty() && !weakened("deflation-rendezvous") {
        thread.rendezvous();
    }
    locks.stats.deflations.fetch_add(deflated.len() as u64, Relaxed);
    let mut pool = locks.pool.lock();
    pool.survivors = busy.len();
    pool.in_use.append(&mut busy);
    pool.free.extend(&deflated);
    deflated.len()
}
