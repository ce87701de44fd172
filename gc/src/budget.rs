//! Keeping the whole process under a memory limit.
//!
//! What lies outside the heap is measured, not added up, so it includes stacks and whatever native code allocates. The
//! heap gets the rest, up to its maximum. A program that needs more gets an `OutOfMemoryError`, and not the kernel's kill.

use std::sync::atomic::Ordering::Relaxed;

use roya_log::log;

use crate::heap::Heap;
use crate::memory::{KB, MB};
use crate::system;
use crate::usage::Cause;

/// The process is measured whenever it may have grown by this much.
const STEP: usize = 2 * MB;
/// What the heap is left with when a big request fails.
const HEADROOM: usize = 4 * MB;

/// For growth between measurements, a full collection's tables, and the kernel's own memory.
fn margin(limit: usize) -> usize {
    limit / 16 + 2 * STEP
}

impl Heap {
    /// Whether the process may take about `bytes` more outside the heap, which shrinks to make room. Called as
    /// [`collect`](Heap::collect) is.
    pub fn admit(&self, bytes: usize) -> bool {
        // Small requests go on succeeding after a big one has failed, since dealing with the error makes some.
        let fits = || self.fit_to_limit(bytes.saturating_add(bytes.saturating_mul(16).min(HEADROOM)));
        if self.admit_unmeasured(bytes) || fits() {
            return true;
        }
        self.collect(Cause::MemoryLimit);
        fits() || {
            self.fit_to_limit(0);
            // The next request is measured too, however small.
            self.unmeasured_bytes.store(STEP, Relaxed);
            false
        }
    }

    /// The part of [`admit`](Heap::admit) that reaches no safepoint. If this says no, that has to decide.
    #[inline]
    pub fn admit_unmeasured(&self, bytes: usize) -> bool {
        !self.is_measurement_due(bytes)
    }

    /// Says that the heap has made about `bytes` more resident.
    pub(crate) fn note_growth(&self, bytes: usize) {
        if self.is_measurement_due(bytes) {
            self.fit_to_limit(0);
        }
    }

    fn is_measurement_due(&self, bytes: usize) -> bool {
        self.settings().process_limit.is_some_and(|limit| {
            let bytes = bytes.min(limit);
            self.unmeasured_bytes.fetch_add(bytes, Relaxed) + bytes >= STEP
        })
    }

    /// Gives the heap what the process leaves of its limit once it has taken `more`, and returns whether the regions
    /// in use fit in that.
    pub(crate) fn fit_to_limit(&self, more: usize) -> bool {
        let settings = self.settings();
        let Some(limit) = settings.process_limit else { return true };
        let mut ledger = self.space.ledger();
        let counted = ledger.total_bytes() + ledger.warm_bytes();
        let measure = || system::anonymous_bytes().map(|resident| resident.saturating_sub(counted));
        let room_beside = |outside: usize| limit.saturating_sub(margin(limit) + outside).saturating_sub(more);
        let Some(mut outside) = measure() else { return true };
        self.unmeasured_bytes.store(0, Relaxed);
        // The pages that dead large objects have left in partly resident regions look like memory outside the heap.
        if room_beside(outside) < settings.max_heap && ledger.release_stale(&self.space) {
            outside = measure().unwrap_or(outside);
        }
        let room = room_beside(outside);
        let ceiling = room.max(HEADROOM).min(settings.max_heap);
        if ceiling.abs_diff(ledger.ceiling) >= STEP {
            log!(Debug, [Gc, Ergo], "{}K lie outside the heap, which may have {}K", outside / KB, ceiling / KB);
        }
        ledger.ceiling = ceiling;
        let fits = ledger.total_bytes() <= room;
        drop(ledger);
        if ceiling < settings.max_heap {
            self.release_beyond(ceiling);
        }
        fits
    }

    /// Gives free regions back to the system while more than `bytes` of the heap are resident. Any thread may call it,
    /// also during a pause.
    pub fn release_beyond(&self, bytes: usize) {
        while self.space.ledger().release_some(&self.space, bytes) {}
    }
}
