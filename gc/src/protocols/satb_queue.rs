//! Overwritten references on their way from mutators to the marker.

use roya_sync::facade::{AtomicBool, Mutex, Ordering::Relaxed, weakened};

/// What mutators have logged and the marker has yet to take.
#[derive(Default)]
pub(crate) struct SatbQueue {
    /// Changes only in pauses.
    pub active: AtomicBool,
    entries: Mutex<Vec<usize>>,
}

impl SatbQueue {
    /// Logs a reference on behalf of a thread with no buffer at hand.
    #[inline]
    pub fn log(&self, old: usize) {
        if old != 0 && self.active.load(Relaxed) {
            self.hand_over([old]);
        }
    }

    /// Takes over the entries of a thread's buffer.
    pub fn hand_over(&self, logged: impl IntoIterator<Item = usize>) {
        let mut entries = self.entries.lock();
        if weakened("satb-append") {
            entries.clear();
        }
        entries.extend(logged);
    }

    pub fn take(&self) -> Vec<usize> {
        std::mem::take(&mut self.entries.lock())
    }
}
