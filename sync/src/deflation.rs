//! The life of a monitor: allocation, concurrent deflation and reuse.
//!
//! The thread that needs a monitor when too many are in use deflates the idle ones, while the others
//! run on. A running thread may still hold the index of a deflated monitor, so it is reused only
//! after a rendezvous.

use crate::facade::{Ordering::*, weakened, yield_now};
use crate::{Lockable, Locker, Locks, OwnerId, word};
use std::mem;

const MIN_THRESHOLD: usize = 1024;
/// Monitors examined between chances for a safepoint.
const BATCH: usize = 1024;

#[derive(Default)]
pub(crate) struct Pool {
    pub created: u32,
    /// Each monitor's index, and the weak handle that it keeps for life.
    free: Vec<(u32, usize)>,
    in_use: Vec<(u32, usize)>,
    /// How many were busy at the last deflation.
    survivors: usize,
}

/// A monitor that no object names yet. It counts as in use already, so that inflating takes the pool's lock once.
/// It stays closed until it has an owner, and so cannot be deflated.
pub(crate) struct Spare {
    index: u32,
    weak: usize,
}

impl Spare {
    /// May reach a safepoint.
    pub fn new<O: Lockable>(thread: &impl Locker, object: &O) -> Self {
        let locks = thread.locks();
        let mut pool = locks.pool.lock();
        if pool.in_use.len() >= MIN_THRESHOLD.max(2 * pool.survivors) {
            drop(pool);
            deflate_idle::<O>(thread);
            pool = locks.pool.lock();
        }
        // The table may fill with idle monitors before the next deflation is due, or while another thread has them.
        while pool.free.is_empty() && pool.created as usize == locks.max_monitors {
            assert!(pool.survivors < locks.max_monitors, "all {} monitors are held or waited on", locks.max_monitors);
            drop(pool);
            if deflate_idle::<O>(thread) == 0 {
                thread.blocked(yield_now);
            }
            pool = locks.pool.lock();
        }
        let (index, weak) = pool.free.pop().unwrap_or_else(|| {
            locks.monitors.grow_to(pool.created as usize);
            locks.monitor(pool.created).close();
            pool.created += 1;
            (pool.created - 1, O::new_weak())
        });
        pool.in_use.push((index, weak));
        drop(pool);
        // SAFETY: the handle came from `new_weak`.
        unsafe { object.set_weak(weak) };
        Self { index, weak }
    }

    /// Replaces `expected` in the object's header by this monitor, which `owner` holds `count` times.
    pub fn install(&self, locks: &Locks, object: &impl Lockable, expected: u32, owner: OwnerId, count: u32) -> bool {
        let hash = match word::decode(expected) {
            word::State::Hashed(hash) => hash,
            // Nobody else writes this word, so the exchange below cannot fail.
            word::State::Owned { generation: word::DISPLACED, .. } if !weakened("inflation-keeps-hash") => {
                word::hash_of(locks.take_displaced(owner))
            }
            _ => 0,
        };
        locks.monitor(self.index).prepare(Some(owner), count, hash);
        // Acquires the last unlock, and releases it and the monitor to those who load the word.
        object.word().compare_exchange(expected, word::inflated(self.index), AcqRel, Relaxed).is_ok()
    }

    /// Leaves a monitor that was not installed to the next deflation.
    pub fn abandon<O: Lockable>(self, locks: &Locks) {
        // SAFETY: the handle came from `new_weak`.
        unsafe { O::take_weak(self.weak) };
        locks.monitor(self.index).prepare(None, 0, 0);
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
            // SAFETY: the handle came from `new_weak`.
            if let Some(header) = unsafe { O::take_weak(weak) } {
                // Release: passes the guarded data on to the next thread that locks the word.
                header.store(if hash == 0 { word::NEUTRAL } else { word::hashed(hash) }, Release);
            }
            deflated.push((index, weak));
        }
        thread.blocked(|| ());
    }
    if !deflated.is_empty() && !weakened("deflation-rendezvous") {
        thread.rendezvous();
    }
    let mut pool = locks.pool.lock();
    pool.survivors = busy.len();
    pool.in_use.append(&mut busy);
    pool.free.extend(&deflated);
    deflated.len()
}
