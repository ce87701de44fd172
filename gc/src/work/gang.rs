//! The collector's worker threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::system;

/// Workers that help the calling thread through a phase. They start when first needed.
///
/// A helper that the system is slow to schedule delays nothing: the caller waits only for those that have joined. So
/// every phase hands its work out by claims or stealing, never by worker number.
pub(crate) struct Gang {
    helpers: usize,
    pool: OnceLock<Option<ThreadPool>>,
    placement: Arc<Mutex<Placement>>,
}

/// With no processor idle, the kernel tends to wake a helper on the caller's, where it waits until the phase is over.
#[derive(Default)]
struct Placement {
    helpers: Vec<libc::pid_t>,
    /// The processor that they are kept off.
    avoided: Option<usize>,
}

/// Counts the helpers inside a phase, and turns later ones away once it is closed.
struct Door(AtomicUsize);

const CLOSED: usize = 1 << (usize::BITS - 1);
/// In a bigger gang one late helper matters less than the time that it takes to place them all.
const MOST_PLACED: usize = 7;

impl Gang {
    pub fn new(workers: usize) -> Gang {
        Gang { helpers: workers - 1, pool: OnceLock::new(), placement: Arc::default() }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let build = || {
            let placement = Arc::clone(&self.placement);
            let enlist = move |_| {
                let mut placement = placement.lock();
                placement.helpers.push(system::thread_id());
                placement.avoided = None;
            };
            let builder = ThreadPoolBuilder::new().num_threads(self.helpers).thread_name(|n| format!("GC Thread#{n}"));
            builder.start_handler(enlist).build()
        };
        // If the system refuses more threads, the caller works alone.
        self.pool.get_or_init(|| build().ok()).as_ref()
    }

    fn place_helpers(&self) {
        let mut placement = self.placement.lock();
        let Some(processor) = system::current_processor().filter(|_| self.helpers <= MOST_PLACED) else { return };
        if placement.avoided.replace(processor) != Some(processor) {
            system::keep_off_processor(&placement.helpers, processor);
        }
    }

    /// Runs `work(0)` on this thread and `work(n)` on up to `workers - 1` others.
    pub fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = (workers > 1).then(|| self.pool()).flatten() else { return work(0) };
        self.place_helpers();
        let door = Arc::new(Door(AtomicUsize::new(0)));
        // SAFETY: a helper uses the closure only inside the door, and this function outlasts everyone inside.
        let shared =
            Lent(unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), *const (dyn Fn(usize) + Sync)>(work) });
        for worker in 1..workers {
            let door = Arc::clone(&door);
            pool.spawn(move || {
                if door.0.fetch_update(Relaxed, Relaxed, |inside| (inside < CLOSED).then_some(inside + 1)).is_ok() {
                    // SAFETY: this helper is inside the door.
                    unsafe { shared.call(worker) };
                    // Release hands the helper's writes to the caller's wait below.
                    door.0.fetch_sub(1, Release);
                }
            });
        }
        work(0);
        door.0.fetch_or(CLOSED, Relaxed);
        let backoff = Backoff::among(workers);
        // Acquire pairs with each helper's leaving.
        while door.0.load(Acquire) != CLOSED {
            backoff.wait();
        }
    }

    /// Calls `work` once for each item.
    pub fn for_each<T: Sync>(&self, workers: usize, items: &[T], work: impl Fn(&T) + Sync) {
        let claims = Claims::over(items);
        self.run(workers.min(items.len()), &|_| claims.iter().for_each(&work));
    }
}

#[derive(Clone, Copy)]
struct Lent(*const (dyn Fn(usize) + Sync));

// SAFETY: the closure is `Sync`.
unsafe impl Send for Lent {}

impl Lent {
    /// # Safety
    /// The closure still exists.
    unsafe fn call(self, worker: usize) {
        // SAFETY: the caller says so.
        unsafe { (*self.0)(worker) }
    }
}

/// Hands out each item of a list once.
pub(crate) struct Claims<'a, T> {
    items: &'a [T],
    next: AtomicUsize,
}

impl<'a, T> Claims<'a, T> {
    pub fn over(items: &'a [T]) -> Self {
        Claims { items, next: AtomicUsize::new(0) }
    }

    /// Claims items for as long as it is advanced.
    pub fn iter(&self) -> impl Iterator<Item = &'a T> {
        std::iter::from_fn(|| self.items.get(self.next.fetch_add(1, Relaxed)))
    }
}

/// Spins, then sleeps, since the thread being waited for may need this processor. It never yields, which on a busy
/// machine would give a whole time slice to another process. So may a sleep, which workers with a processor each put off.
pub(super) struct Backoff {
    spin_until: Instant,
}

impl Backoff {
    pub fn among(workers: usize) -> Backoff {
        let micros = if workers <= system::online_processors() { 1000 } else { 50 };
        Backoff { spin_until: Instant::now() + Duration::from_micros(micros) }
    }

    pub fn wait(&self) {
        if Instant::now() < self.spin_until {
            (0..8).for_each(|_| std::hint::spin_loop());
        } else {
            std::thread::sleep(Duration::from_micros(20));
        }
    }
}
