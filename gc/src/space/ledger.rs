//! Which regions are free, and what the others count against the heap's size.
//!
//! Generations are budgets, not address ranges. Small regions are taken from the bottom of the reservation and large
//! objects from the top of its first half, so that the two fragment each other little.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Attr, CARD_BYTES, RegionId, Space};
use crate::config::Settings;
use crate::memory::{self, PAGE};

/// What the policy allows before the next collection, in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub eden: usize,
    /// Past this, eden waits for the daemon to touch its memory: a short pause is cheaper than page faults.
    pub assured_eden: usize,
    /// Of all regions together, which is what stops a run of large objects.
    pub total: usize,
    /// The size of the heap as the program is told it, and the memory that is worth keeping.
    pub capacity: usize,
    pub survivor: usize,
    /// The free memory that should be resident when the next pause starts.
    pub warm_reserve: usize,
    /// The size of eden at which refinement starts.
    pub refine_at: Option<usize>,
    /// A compaction is near enough to touch its tables.
    pub compaction_is_near: bool,
}

struct RegionSet {
    words: Vec<u64>,
    len: usize,
}

impl RegionSet {
    fn contains(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 != 0
    }

    fn set(&mut self, index: usize, present: bool) {
        if self.contains(index) != present {
            self.words[index / 64] ^= 1 << (index % 64);
            self.len = if present { self.len + 1 } else { self.len - 1 };
        }
    }
}

/// The positions of the set bits in a run of words.
fn ones(words: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.enumerate().flat_map(|(index, word)| {
        let nonzero = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
            .map(move |bits| index * 64 + bits.trailing_zeros() as usize)
    })
}

pub(crate) struct Ledger {
    ids: Range<usize>,
    region_bytes: usize,
    max_bytes: usize,
    used: RegionSet,
    /// Free regions whose pages are resident.
    warm: RegionSet,
    /// Free regions of which some pages may be.
    stale: RegionSet,
    /// Regions whose parts of the tables that a compaction writes need no touching.
    compactable: RegionSet,
    /// The rest of the region that was last made warm, which has yet to be touched.
    warming: Range<usize>,
    /// Whether the daemon has an idle processor to touch memory on.
    pub daemon_warms: bool,
    /// The heap's maximum, or less if the rest of the process needs the memory.
    pub ceiling: usize,
    pub limits: Limits,
    pub eden_bytes: usize,
    pub survivor_bytes: usize,
    /// Large objects included.
    pub old_bytes: usize,
    pub large_bytes: usize,
    /// The unallocated part of the newest eden region, and the best remainder of an earlier one.
    eden_free: [Range<usize>; 2],
}

impl Ledger {
    pub fn new(ids: Range<usize>, settings: &Settings) -> Ledger {
        let empty = || RegionSet { words: vec![0; ids.len().div_ceil(64)], len: 0 };
        Ledger {
            used: empty(),
            warm: empty(),
            stale: empty(),
            compactable: empty(),
            warming: 0..0,
            daemon_warms: false,
            ceiling: settings.max_heap,
            ids,
            region_bytes: settings.region_bytes,
            max_bytes: settings.max_heap,
            limits: Limits::default(),
            eden_bytes: 0,
            survivor_bytes: 0,
            old_bytes: 0,
            large_bytes: 0,
            eden_free: [0..0, 0..0],
        }
    }

    pub fn total_bytes(&self) -> usize {
        self.eden_bytes + self.survivor_bytes + self.old_bytes
    }

    pub fn free_bytes(&self) -> usize {
        self.ceiling.saturating_sub(self.total_bytes())
    }

    pub fn eden_used(&self) -> usize {
        self.eden_bytes - self.eden_free.iter().map(Range::len).sum::<usize>()
    }

    pub fn resident_bytes(&self) -> usize {
        (self.used.len + self.warm.len + self.stale.len) * self.region_bytes
    }

    pub fn warm_bytes(&self) -> usize {
        self.warm.len * self.region_bytes
    }

    pub fn used(&self) -> impl Iterator<Item = RegionId> {
        ones(self.used.words.iter().copied()).map(|index| self.id(index))
    }

    fn id(&self, index: usize) -> RegionId {
        RegionId(self.ids.start + index)
    }

    fn lowest_warm(&self) -> Option<usize> {
        ones(self.warm.words.iter().copied()).next()
    }

    fn lowest_cold(&self) -> Option<usize> {
        let cold = self.used.words.iter().zip(&self.warm.words).map(|(used, warm)| !(used | warm));
        ones(cold).next().filter(|&index| index < self.ids.len())
    }

    /// What mutators can still take before they have to collect.
    pub fn bytes_until_collection(&self) -> usize {
        self.limits.eden.saturating_sub(self.eden_bytes).min(self.limits.total.saturating_sub(self.total_bytes()))
    }

    /// What eden can still take whether or not it is resident.
    pub fn assured_bytes(&self) -> usize {
        if self.daemon_warms { self.limits.assured_eden.saturating_sub(self.eden_bytes) } else { usize::MAX }
    }

    /// Whether less than `target` of the free memory is resident, and more is allowed.
    pub fn can_warm(&self, target: usize) -> bool {
        self.warm_bytes() < target && self.total_bytes() + self.warm_bytes() < self.ceiling
    }

    /// Whether [`next_to_warm`](Ledger::next_to_warm) may find something.
    pub fn has_piece_to_warm(&self, target: usize) -> bool {
        !self.warming.is_empty() || self.can_warm(target)
    }

    /// Up to `bytes` of free memory for the caller to touch, unless `target` bytes are resident.
    pub fn next_to_warm(&mut self, space: &Space, bytes: usize, target: usize) -> Option<Range<usize>> {
        if self.warming.is_empty() {
            let index = self.can_warm(target).then(|| self.lowest_cold())??;
            self.warm.set(index, true);
            self.stale.set(index, false);
            self.warming = space.range(self.id(index));
        }
        let piece = self.warming.start..self.warming.end.min(self.warming.start + bytes);
        self.warming.start = piece.end;
        Some(piece)
    }

    /// A region in use whose tables for compaction the caller is to touch, if one is near.
    pub fn next_to_make_compactable(&mut self) -> Option<RegionId> {
        let rest = self.used.words.iter().zip(&self.compactable.words).map(|(used, done)| used & !done);
        let index = self.limits.compaction_is_near.then(|| ones(rest).next())??;
        self.compactable.set(index, true);
        Some(self.id(index))
    }

    fn account(&mut self, attr: Attr) -> &mut usize {
        if attr.has(Attr::OLD) {
            &mut self.old_bytes
        } else if attr.has(Attr::SURVIVOR) {
            &mut self.survivor_bytes
        } else {
            &mut self.eden_bytes
        }
    }

    /// Gives a region a new role, whatever its last one. Bitmaps and cards are the caller's business.
    pub fn assign(&mut self, space: &Space, id: RegionId, attr: Attr, bytes: usize) {
        let (index, before) = (id.0 - self.ids.start, space.attr(id));
        let charged = space.region(id).bytes.swap(bytes, Relaxed);
        *self.account(before) -= charged;
        *self.account(attr) += bytes;
        self.large_bytes -= if before.has(Attr::LARGE) { charged } else { 0 };
        self.large_bytes += if attr.has(Attr::LARGE) { bytes } else { 0 };
        self.used.set(index, attr != Attr::NONE);
        if before.has(Attr::LARGE) != attr.has(Attr::LARGE) {
            // A large object has only one bit in them.
            self.compactable.set(index, attr.has(Attr::LARGE));
        }
        let sparse = space.region(id).sparse.swap(attr.has(Attr::LARGE) && !self.warm.contains(index), Relaxed);
        self.warm.set(index, attr == Attr::NONE && !sparse);
        self.stale.set(index, attr == Attr::NONE && sparse);
        space.set_attr(id, attr);
        if attr == Attr::NONE {
            space.region(id).touched.store(true, Relaxed);
        }
    }

    /// Frees a region that holds no large object and has no bits set in either bitmap.
    pub fn free(&mut self, space: &Space, id: RegionId) {
        self.assign(space, id, Attr::NONE, 0);
    }

    /// Takes a free region, if the heap's maximum allows.
    pub fn claim(&mut self, space: &Space, attr: Attr) -> Option<RegionId> {
        if self.free_bytes() < self.region_bytes {
            return None;
        }
        let id = self.id(self.lowest_warm().or_else(|| self.lowest_cold())?);
        if attr.has(Attr::OLD) {
            space.clean_cards(space.range(id));
        }
        self.assign(space, id, attr, self.region_bytes);
        Some(id)
    }

    /// Takes between `least` and `most` bytes of eden. With `beyond_limits`, only the heap's maximum stops it.
    pub fn claim_eden(
        &mut self,
        space: &Space,
        least: usize,
        most: usize,
        beyond_limits: bool,
    ) -> Option<Range<usize>> {
        let part = match self.eden_free.iter().rposition(|free| free.len() >= least) {
            Some(part) => part,
            None => {
                let spare_warm = self.warm_bytes() > self.limits.warm_reserve;
                let allowed = self.bytes_until_collection() > 0
                    && (self.assured_bytes() > 0 || spare_warm || !self.can_warm(usize::MAX));
                let id = (allowed || beyond_limits).then(|| self.claim(space, Attr::YOUNG))??;
                let rest = std::mem::replace(&mut self.eden_free[0], space.range(id));
                if rest.len() > self.eden_free[1].len() {
                    self.eden_free[1] = rest;
                }
                0
            }
        };
        let free = &mut self.eden_free[part];
        let taken = free.start..free.end.min(free.start + most);
        free.start = taken.end;
        Some(taken)
    }

    pub fn close_eden(&mut self) {
        self.eden_free = [0..0, 0..0];
    }

    /// The first region of the first run of `count` regions, among those that `indices` yields, that all pass `usable`.
    fn find_run(indices: impl Iterator<Item = usize>, count: usize, usable: impl Fn(usize) -> bool) -> Option<usize> {
        let mut run: Option<(usize, usize)> = None;
        for index in indices {
            run = usable(index).then(|| run.map_or((index, 1), |(first, length)| (first.min(index), length + 1)));
            if let Some((first, length)) = run
                && length == count
            {
                return Some(first);
            }
        }
        None
    }

    /// Takes whole regions for a large object, of which only the pages count.
    pub fn claim_large(&mut self, space: &Space, bytes: usize, beyond_limits: bool) -> Option<RegionId> {
        let limit = if beyond_limits { self.ceiling } else { self.limits.total.min(self.ceiling) };
        if self.total_bytes() + bytes.next_multiple_of(PAGE) > limit {
            return None;
        }
        let (count, first_half) = (bytes.div_ceil(self.region_bytes), 0..self.max_bytes / self.region_bytes);
        let is_free = |index| !self.used.contains(index);
        // Memory that eden or the next pause is about to need would only have to be touched anew.
        let needed = self.limits.warm_reserve + self.limits.eden.saturating_sub(self.eden_bytes);
        let index = (self.warm_bytes() >= bytes + needed.min(self.free_bytes().saturating_sub(bytes) / 2))
            .then(|| Ledger::find_run(first_half.clone().rev(), count, |index| self.warm.contains(index)))
            .flatten()
            .or_else(|| Ledger::find_run(first_half.rev(), count, is_free))
            .or_else(|| Ledger::find_run(0..self.ids.len(), count, is_free))?;
        self.assign_large(space, self.id(index), bytes);
        Some(self.id(index))
    }

    pub fn assign_large(&mut self, space: &Space, first: RegionId, bytes: usize) {
        for id in (first.0..first.0 + bytes.div_ceil(self.region_bytes)).map(RegionId) {
            space.region(id).large_object.store(space.range(first).start, Relaxed);
            space.clean_cards(space.range(id));
            self.assign(space, id, Attr::OLD | Attr::LARGE, if id == first { bytes.next_multiple_of(PAGE) } else { 0 });
        }
    }

    pub fn free_large(&mut self, space: &Space, first: RegionId) {
        let start = space.range(first).start;
        // Clearing a clear bit could be the first touch of its page.
        for bitmap in [space.starts(), space.marks()].into_iter().filter(|bitmap| bitmap.get(start)) {
            bitmap.clear(start..start + CARD_BYTES);
        }
        let count = space.region(first).bytes.load(Relaxed).div_ceil(self.region_bytes);
        (first.0..first.0 + count).for_each(|id| self.free(space, RegionId(id)));
    }

    /// Gives the highest free regions back to the system, a few at a time, while more than `keep` bytes are resident.
    /// Returns whether it gave any.
    pub fn release_some(&mut self, space: &Space, keep: usize) -> bool {
        const MOST_AT_ONCE: usize = 16;
        let excess = self.resident_bytes().saturating_sub(keep) / self.region_bytes;
        let resident = |word: usize| self.warm.words[word] | self.stale.words[word];
        let Some(word) = (0..self.warm.words.len()).rfind(|&word| resident(word) != 0).filter(|_| excess > 0) else {
            return false;
        };
        let end = word * 64 + resident(word).ilog2() as usize + 1;
        let is_resident = |&index: &usize| self.warm.contains(index) || self.stale.contains(index);
        let count = (0..end).rev().take(excess.min(MOST_AT_ONCE)).take_while(is_resident).count();
        self.release(space, end - count..end);
        true
    }

    /// Gives back every free region that is only partly resident. Returns whether there was any.
    pub fn release_stale(&mut self, space: &Space) -> bool {
        let stale: Vec<_> = ones(self.stale.words.iter().copied()).collect();
        stale.iter().for_each(|&index| self.release(space, index..index + 1));
        !stale.is_empty()
    }

    fn release(&mut self, space: &Space, indices: Range<usize>) {
        for index in indices.clone() {
            self.warm.set(index, false);
            self.stale.set(index, false);
            self.compactable.set(index, false);
            space.region(self.id(index)).touched.store(false, Relaxed);
        }
        let range = space.range(self.id(indices.start)).start..space.range(self.id(indices.end)).start;
        if range.contains(&self.warming.start) {
            self.warming = 0..0;
        }
        for bitmap in [space.starts(), space.marks()] {
            let storage = bitmap.storage(range.clone());
            let pages = storage.start.next_multiple_of(PAGE)..storage.end / PAGE * PAGE;
            if !pages.is_empty() {
                memory::release(pages);
            }
        }
        memory::release(range);
    }

    pub fn pre_touch(&mut self, space: &Space, bytes: usize) {
        memory::populate(space.reserved.start..space.reserved.start + bytes);
        (0..bytes / self.region_bytes).for_each(|index| self.warm.set(index, true));
    }
}
