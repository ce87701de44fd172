//! Keeps the kernel's table of this process's futex waiters in proportion to its threads.
//!
//! From Linux 6.17 the table is sized by the number of processors, with as few as 16 slots, and each wake-up walks one
//! slot's share of all sleeping threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{c_int, c_ulong};

const PR_FUTEX_HASH: c_int = 78;
const SET_SLOTS: c_ulong = 1;
const GET_SLOTS: c_ulong = 2;

/// The table gets this many slots for each thread, and grows again when it has one for each.
const GROWTH: usize = 4;

static THREADS: AtomicUsize = AtomicUsize::new(0);
/// A power of two: the number of threads at which the table next grows.
static LIMIT: AtomicUsize = AtomicUsize::new(256);

/// Counts an OS thread while it lives.
pub(crate) struct Sleeper;

impl Sleeper {
    pub fn count() -> Sleeper {
        let threads = THREADS.fetch_add(1, Relaxed) + 1;
        let slots = GROWTH * threads;
        if LIMIT.compare_exchange(threads, slots, Relaxed, Relaxed).is_ok() && is_smaller_than(slots) {
            // The call waits for tens of milliseconds. If it cannot be made, wake-ups are only slower.
            // SAFETY: it takes no pointers.
            let grow = move || _ = unsafe { libc::prctl(PR_FUTEX_HASH, SET_SLOTS, slots as c_ulong, 0 as c_ulong) };
            _ = crate::os::create_thread(0, grow);
        }
        Sleeper
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        THREADS.fetch_sub(1, Relaxed);
    }
}

/// It is not if the process has no table of its own, as on earlier kernels.
fn is_smaller_than(slots: usize) -> bool {
    // SAFETY: it takes no pointers.
    let present = unsafe { libc::prctl(PR_FUTEX_HASH, GET_SLOTS, 0 as c_ulong, 0 as c_ulong) };
    present > 0 && (present as usize) < slots
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_table_grows_with_the_threads() {
        let _sleepers: Vec<Sleeper> = (0..300).map(|_| Sleeper::count()).collect();
        let mut waits = std::iter::repeat_with(|| std::thread::sleep(Duration::from_millis(10))).take(3000);
        assert!(waits.any(|()| !is_smaller_than(1024)));
    }
}
