//! Bounded spinning, which stops when it does not pay.

use crate::facade::{MODEL, spin_loop};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

static UNIPROCESSOR: AtomicBool = AtomicBool::new(false);

/// Tells the locks how many processors there are. With one, nothing spins.
pub fn set_processors(count: usize) {
    UNIPROCESSOR.store(count <= 1, Relaxed);
}

pub(crate) fn may_spin() -> bool {
    !MODEL && !UNIPROCESSOR.load(Relaxed)
}

/// The processor that this thread is on, or was a moment ago.
pub(crate) fn processor() -> u16 {
    // SAFETY: it takes nothing, and only reads what the kernel keeps for the thread.
    if MODEL { 0 } else { unsafe { libc::sched_getcpu() as u16 } }
}

/// Tries `done` for about `limit`, and returns whether it came true.
pub fn spin_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    if !may_spin() {
        return false;
    }
    let start = Instant::now();
    loop {
        for _ in 0..8 {
            if done() {
                return true;
            }
            spin_loop();
        }
        if start.elapsed() >= limit {
            return false;
        }
    }
}

/// As [`spin_until`], but offers the processor between tries, since the thread that would make
/// `done` true may be waiting for it. False if that took longer than `limit`.
pub(crate) fn yield_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !MODEL && start.elapsed() < limit {
        if done() {
            return true;
        }
        std::thread::yield_now();
    }
    false
}

/// Tries `done` up to `tries` times, with pauses that double, so that the owner of a lock keeps its cache line.
pub(crate) fn back_off_until(tries: u32, mut done: impl FnMut() -> bool) -> bool {
    may_spin()
        && (0..tries).any(|attempt| {
            (0..4u32 << attempt).for_each(|_| spin_loop());
            done()
        })
}
