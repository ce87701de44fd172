//! The facade under loom. Asymmetric fences become full fences, and timed waits expire at once.

use std::ops::Deref;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::Instant;

pub use loom::hint::spin_loop;
pub use loom::sync::MutexGuard;
pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use loom::thread::yield_now;

pub const MODEL: bool = true;

pub fn weakened(name: &str) -> bool {
    static STEP: LazyLock<String> = LazyLock::new(|| std::env::var("ROYA_WEAKEN").unwrap_or_default());
    *STEP == name
}

pub fn register_membarrier() -> bool {
    false
}

pub fn light_fence() {
    fence(Ordering::SeqCst);
}

pub fn heavy_fence() {
    fence(Ordering::SeqCst);
}

/// loom's mutex with parking_lot's interface.
#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    /// Always fails: loom's own blocks a thread that is about to try, and reports a false deadlock.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        None
    }
}

#[derive(Default)]
pub struct Futex {
    word: AtomicU32,
    bucket: Mutex<()>,
    sleepers: loom::sync::Condvar,
}

impl Futex {
    pub fn wait(&self, expected: u32, deadline: Option<Instant>) -> bool {
        if deadline.is_some() {
            return false;
        }
        let bucket = self.bucket.lock();
        // The kernel compares the newest value, which only a read-modify-write is sure to see.
        if self.word.fetch_add(0, Ordering::Relaxed) == expected {
            drop(self.sleepers.wait(bucket));
        }
        true
    }

    pub fn wake_all(&self) {
        drop(self.bucket.lock());
        self.sleepers.notify_all();
    }
}

impl Deref for Futex {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.word
    }
}

pub struct Table<T>(Box<[T]>);

impl<T: Default> Table<T> {
    const ENTRIES: usize = 5;

    pub fn new(_capacity: usize) -> Self {
        Self((0..Self::ENTRIES).map(|_| T::default()).collect())
    }

    pub fn grow_to(&self, index: usize) {
        assert!(index < Self::ENTRIES);
    }

    pub fn get(&self, index: usize) -> &T {
        &self.0[index]
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }
}
