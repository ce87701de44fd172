//! The first touch of the heap's pages.
//!
//! It costs far more than copying a page, in a virtual machine above all, so no pause should make it. As eden nears its
//! end, the room that the next pause will copy into is touched: by the daemon if a processor is idle, and otherwise by
//! the mutators, a little with each buffer that they take. The daemon also keeps ahead of eden.
//!
//! A huge page's fault cannot be spread out like that. It takes milliseconds if a hypervisor has to back the page or the
//! kernel to compact memory for it. Once one has, huge pages are kept for the old generation, which gains most by them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use roya_log::log;

use crate::heap::Heap;
use crate::memory::{self, KB, MB, PAGE};
use crate::space::{Ledger, RegionId};
use crate::system;

/// How far the daemon keeps ahead of eden.
const LEAD: usize = 6 * MB;
/// A heap smaller than this is not worth a thread.
const SMALLEST_HEAP: usize = 12 * MB;
/// The most that is touched at a time.
const PIECE: usize = 512 * KB;
const SLOW_FAULT: Duration = Duration::from_millis(1);
/// Huge pages are turned off for this many bytes at a time.
const ADVICE_BLOCK: usize = 16 * MB;
/// How many calls for the daemon pass between looks for an idle processor.
const LOOK_INTERVAL: usize = 8;
/// The fresh pages of a bigger array cost nothing until the program uses them.
const LARGEST_PRE_TOUCHED: usize = 16 * MB;
/// How many regions' tables for compaction are touched for each region that eden takes.
const COMPACTABLE_PER_REGION: usize = 4;

#[derive(Default)]
pub(crate) struct Warming {
    /// The daemon has been asked to touch memory, or is at it.
    pub wanted: AtomicBool,
    huge_pages_are_slow: AtomicBool,
    calls: AtomicUsize,
}

/// What the next pause needs touched by now: all its room at the end of eden, and less before that.
fn due(ledger: &Ledger) -> usize {
    ledger.limits.warm_reserve.saturating_sub(ledger.bytes_until_collection().min(ledger.assured_bytes()))
}

/// The same for mutators, who leave some of it to the daemon.
fn mutator_target(ledger: &Ledger) -> usize {
    due(ledger).saturating_sub(if ledger.daemon_warms { LEAD / 2 } else { 0 })
}

/// Whether [`Heap::keep_warm`] has anything to do.
pub(crate) fn is_behind(ledger: &Ledger) -> bool {
    ledger.has_piece_to_warm(mutator_target(ledger))
}

fn daemon_target(ledger: &Ledger) -> usize {
    let (limits, rest) = (&ledger.limits, ledger.bytes_until_collection());
    if limits.assured_eden < limits.eden { limits.warm_reserve + rest } else { due(ledger) + rest.min(LEAD) }
}

/// Whether the machine could run `more` threads than it does without any of them waiting.
fn has_processors_for(more: usize) -> bool {
    system::runnable_threads().is_none_or(|runnable| runnable + more <= system::online_processors())
}

impl Heap {
    /// Called by a mutator that has just taken `bytes` of the heap.
    pub(crate) fn keep_warm(&self, bytes: usize) {
        let warm = || self.warm_piece((2 * bytes).next_multiple_of(PAGE), mutator_target);
        // Eden uses up resident memory too, so the first piece only keeps pace, and a second makes up arrears.
        if warm() {
            warm();
        }
    }

    /// Called by a mutator that has just taken regions.
    pub(crate) fn call_for_warming(&self) {
        let (warming, ledger) = (&self.warming, self.space.ledger());
        let wanted =
            ledger.total_bytes() >= SMALLEST_HEAP && ledger.can_warm(daemon_target(&ledger).saturating_sub(LEAD / 2));
        let mut daemon_warms = ledger.daemon_warms;
        drop(ledger);
        if !wanted || self.settings().processors == 1 || warming.wanted.load(Relaxed) {
            return;
        }
        if !daemon_warms && warming.calls.fetch_add(1, Relaxed).is_multiple_of(LOOK_INTERVAL) {
            daemon_warms = has_processors_for(1);
            self.space.ledger().daemon_warms = daemon_warms;
        }
        if daemon_warms {
            warming.wanted.store(true, Relaxed);
            self.wake_daemon();
        }
    }

    /// Touches a piece, on the daemon and with no lock held. Returns whether to come back without being woken.
    pub(crate) fn warm_ahead(&self) -> bool {
        if !self.warming.wanted.load(Relaxed) {
            return false;
        }
        // Taking a mutator's processor would stall it for a whole time slice.
        let is_welcome = has_processors_for(0);
        self.space.ledger().daemon_warms = is_welcome;
        self.warming.wanted.store(is_welcome && self.warm_piece(PIECE, daemon_target), Relaxed);
        true
    }

    /// Touches up to `bytes` more, unless `target` bytes of free memory are resident. Returns whether it did.
    fn warm_piece(&self, bytes: usize, target: impl Fn(&Ledger) -> usize) -> bool {
        let mut ledger = self.space.ledger();
        let target = target(&ledger);
        let Some(piece) = ledger.next_to_warm(&self.space, bytes.min(PIECE), target) else { return false };
        let for_old_objects = 4 * (ledger.old_bytes - ledger.large_bytes) >= ledger.resident_bytes();
        drop(ledger);
        if !for_old_objects {
            self.avoid_slow_faults(self.space.attrs.region(piece.start));
        }
        self.note_growth(piece.len());
        self.touch(piece.clone());
        let marks = self.settings().collector.is_concurrent().then(|| self.space.marks());
        for bitmap in [self.space.starts()].into_iter().chain(marks) {
            self.touch(bitmap.storage(piece.clone()));
        }
        true
    }

    /// Called by a mutator that has just taken a region for eden.
    pub(crate) fn prepare_for_compaction(&self) {
        let next = || self.space.ledger().next_to_make_compactable();
        for id in std::iter::from_fn(next).take(COMPACTABLE_PER_REGION) {
            self.space.compaction_tables(id).into_iter().for_each(|table| self.touch(table));
        }
    }

    /// Called by a mutator that has just taken a region for eden which is not resident.
    pub(crate) fn prepare_cold_eden(&self, id: RegionId) {
        self.note_growth(self.space.region_bytes);
        if !self.avoid_slow_faults(id) {
            let start = self.space.range(id).start;
            self.touch(start..start + PAGE);
        }
    }

    /// Zeroes the pinned regions of a new large object, and touches them unless the program may never use all their
    /// pages. Called by a running mutator, and a safepoint.
    pub(crate) fn prepare_large(&self, object: Range<usize>, zeroed: bool, primitive: bool) {
        self.call_for_warming();
        self.keep_warm(object.len());
        for start in object.clone().step_by(self.space.region_bytes) {
            // A pause need not wait for one region, and has this processor to itself before the next.
            let id = self.space.attrs.region(start);
            self.vm.blocking(&mut || self.prepare_large_part(id, &object, zeroed, primitive));
        }
        self.note_growth(object.len());
    }

    fn prepare_large_part(&self, id: RegionId, object: &Range<usize>, zeroed: bool, primitive: bool) {
        let (region, range) = (self.space.region(id), self.space.range(id));
        let part = range.start..range.end.min(object.end.next_multiple_of(PAGE));
        let (limited, is_sparse) = (self.settings().process_limit.is_some(), region.sparse.load(Relaxed));
        let mut is_dirty = region.touched.load(Relaxed);
        if is_dirty && is_sparse {
            // Zeroing what its last owner never used would be the first touch of it.
            is_dirty = !zeroed || 2 * memory::resident_bytes(part.clone()) > part.len();
            if !is_dirty {
                memory::release(part.clone());
            }
        }
        let stays_untouched = object.len() > LARGEST_PRE_TOUCHED || self.avoid_slow_faults(id) && primitive && zeroed;
        if is_sparse && (is_dirty || limited || !stays_untouched) {
            region.sparse.store(false, Relaxed);
            self.touch(if limited { part.clone() } else { range.clone() });
        }
        if is_dirty && zeroed {
            memory::zero(part.clone());
        }
        if limited && part != range {
            // Only the object's own pages count against the heap's size.
            memory::release(part.end..range.end);
            region.sparse.store(true, Relaxed);
        }
    }

    /// Turns huge pages off around a region if they are slow, and returns whether they are off.
    fn avoid_slow_faults(&self, id: RegionId) -> bool {
        let space = &self.space;
        if !self.warming.huge_pages_are_slow.load(Relaxed) {
            return !self.settings().huge_pages;
        }
        if !space.region(id).small_pages.load(Relaxed) {
            let bytes = ADVICE_BLOCK.max(space.region_bytes);
            let start = space.range(id).start / bytes * bytes;
            let block = start..space.reserved.end.min(start + bytes);
            memory::refuse_huge_pages(block.clone());
            block.step_by(space.region_bytes).for_each(|at| space.region_at(at).small_pages.store(true, Relaxed));
        }
        true
    }

    fn touch(&self, range: Range<usize>) {
        let range = range.start / PAGE * PAGE..range.end;
        let is_slow = &self.warming.huge_pages_are_slow;
        if !self.settings().huge_pages || is_slow.load(Relaxed) {
            return memory::populate(range);
        }
        // By the thread's own clock, which leaves out any wait for a processor.
        let start = system::thread_time();
        memory::populate(range);
        let time = system::thread_time() - start;
        if time > SLOW_FAULT && !is_slow.swap(true, Relaxed) {
            // A pause can be the first to write a bitmap's page.
            for bitmap in [self.space.starts(), self.space.marks()] {
                memory::refuse_huge_pages(bitmap.storage(self.space.reserved.clone()));
            }
            log!(Debug, [Gc, Ergo], "A page fault took {time:.1?}, so only the old generation gets more huge pages");
        }
    }
}
