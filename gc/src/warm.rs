//! Touching free regions before they are needed.
//!
//! The first touch of a page costs far more than copying it, in a virtual machine above all. So the daemon keeps a little
//! ahead of the first eden, eden grows only into what the daemon has touched, and as eden nears its end the room that
//! the next pause will copy into is touched too.

use std::sync::atomic::Ordering::Relaxed;

use crate::heap::Heap;
use crate::memory::{self, MB, PAGE};
use crate::space::Ledger;

/// How far the daemon keeps ahead of eden.
const LEAD: usize = 6 * MB;
/// A heap smaller than this is not worth a thread.
const SMALLEST_HEAP: usize = 12 * MB;

/// What the next pause needs touched by now: all its room at the end of eden, and less before that.
fn due(ledger: &Ledger) -> usize {
    let assured = ledger.limits.assured_eden.saturating_sub(ledger.eden_bytes);
    ledger.limits.warm_reserve.saturating_sub(ledger.bytes_until_collection().min(assured))
}

impl Heap {
    /// Called by a mutator that has just taken regions.
    pub(crate) fn keep_warm(&self) {
        // If the daemon is busy or has no processor, a mutator is a better victim than a pause.
        for _ in 0..2 {
            self.warm_one(|ledger| due(ledger).saturating_sub(LEAD / 2));
        }
        let ledger = self.space.ledger();
        let wanted = ledger.total_bytes() >= SMALLEST_HEAP
            && ledger.can_warm(Heap::warm_target(&ledger).saturating_sub(LEAD / 2));
        drop(ledger);
        if wanted && self.settings().processors > 1 && !self.warming_wanted.swap(true, Relaxed) {
            self.wake_daemon();
        }
    }

    fn warm_target(ledger: &Ledger) -> usize {
        let (limits, rest) = (&ledger.limits, ledger.bytes_until_collection());
        if limits.assured_eden < limits.eden { limits.warm_reserve + rest } else { due(ledger) + rest.min(LEAD) }
    }

    /// Touches one region, on the daemon and with no lock held. Returns whether to come back without being woken.
    pub(crate) fn warm_ahead(&self) -> bool {
        let wanted = self.warming_wanted.swap(false, Relaxed);
        if wanted && self.warm_one(Heap::warm_target) {
            self.warming_wanted.store(true, Relaxed);
        }
        wanted
    }

    fn warm_one(&self, target: impl Fn(&Ledger) -> usize) -> bool {
        let mut ledger = self.space.ledger();
        let region = ledger.can_warm(target(&ledger)).then(|| ledger.make_warm()).flatten();
        drop(ledger);
        let Some(range) = region.map(|id| self.space.range(id)) else { return false };
        let marks = self.settings().collector.is_concurrent().then(|| self.space.marks());
        for bitmap in [self.space.starts()].into_iter().chain(marks) {
            let storage = bitmap.storage(range.clone());
            memory::populate(storage.start / PAGE * PAGE..storage.end);
        }
        memory::populate(range);
        true
    }
}
