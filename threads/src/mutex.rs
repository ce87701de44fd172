//! A mutex and a condition variable whose waiters do not hold up safepoints.
//!
//! Use them for data that is locked across a possible safepoint or a long wait. Locking is itself
//! a possible safepoint, and a stopped thread may hold the lock, so safepoint and handshake
//! operations must not take it. Data that is locked only briefly wants a plain mutex.

use crate::blocked;
pub use parking_lot::MutexGuard;

#[derive(Default)]
pub struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| blocked(|| self.0.lock()))
    }
}

#[derive(Default)]
pub struct Condvar(parking_lot::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(parking_lot::Condvar::new())
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        blocked(|| self.0.wait(guard));
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
