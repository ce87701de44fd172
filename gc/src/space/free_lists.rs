//! Allocation in the old generation: bumping through fresh regions, and through the holes that a sweep found.
//!
//! An allocator owns whole regions, so the start bits of what it places need no atomic update.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Attr, Space};

/// Smaller gaps are left until a later sweep merges them.
pub(crate) const SMALLEST_HOLE: usize = 32;
/// Four size classes to each doubling, up to the largest region.
const CLASSES: usize = 128;
/// How many swept regions one request may go through before it takes a fresh one.
const PATIENCE: usize = 2;

/// The holes of swept regions that no allocator has taken yet.
#[derive(Default)]
pub(crate) struct Holes {
    regions: Mutex<Vec<Vec<Range<usize>>>>,
    bytes: AtomicUsize,
}

impl Holes {
    pub fn add_region(&self, holes: Vec<Range<usize>>) {
        if !holes.is_empty() {
            self.bytes.fetch_add(holes.iter().map(Range::len).sum(), Relaxed);
            self.regions.lock().push(holes);
        }
    }

    fn take_region(&self) -> Option<Vec<Range<usize>>> {
        let holes = self.regions.lock().pop()?;
        self.bytes.fetch_sub(holes.iter().map(Range::len).sum(), Relaxed);
        Some(holes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn forget(&self) {
        self.regions.lock().clear();
        self.bytes.store(0, Relaxed);
    }
}

/// The class whose holes are at most `bytes` at their smallest.
fn class_of(bytes: usize) -> usize {
    let bytes = bytes.max(SMALLEST_HOLE);
    let power = bytes.ilog2() as usize;
    power * 4 + (bytes >> (power - 2) & 3)
}

/// A bump pointer in front of segregated free lists.
#[derive(Default)]
pub(crate) struct OldAllocator {
    current: Range<usize>,
    lists: Vec<Vec<Range<usize>>>,
    /// Which lists are not empty.
    occupied: u128,
    listed_bytes: usize,
}

impl OldAllocator {
    #[inline(always)]
    pub fn bump(&mut self, bytes: usize) -> Option<usize> {
        let start = self.current.start;
        (start + bytes <= self.current.end).then(|| {
            self.current.start += bytes;
            start
        })
    }

    /// Takes back the latest allocation.
    #[inline(always)]
    pub fn undo(&mut self, start: usize) {
        self.current.start = start;
    }

    /// Allocates from another hole, or from a fresh region if `may_grow`.
    pub fn refill(&mut self, space: &Space, bytes: usize, may_grow: bool) -> Option<usize> {
        let rest = std::mem::take(&mut self.current);
        self.list(rest);
        let mut searched = 0;
        self.current = loop {
            if let Some(hole) = self.take_fitting(bytes) {
                break hole;
            }
            let holes = if searched == PATIENCE { None } else { space.holes.take_region() };
            match holes {
                Some(holes) => holes.into_iter().rev().for_each(|hole| self.list(hole)),
                None => match may_grow.then(|| space.ledger().claim(space, Attr::OLD)).flatten() {
                    Some(id) => break space.range(id),
                    None if searched == PATIENCE => {}
                    None => return None,
                },
            }
            searched += 1;
        };
        self.bump(bytes)
    }

    #[inline]
    fn list(&mut self, hole: Range<usize>) {
        if hole.len() >= SMALLEST_HOLE {
            self.lists.resize_with(CLASSES, Vec::new);
            let class = class_of(hole.len());
            self.listed_bytes += hole.len();
            self.occupied |= 1 << class;
            self.lists[class].push(hole);
        }
    }

    /// A hole from the smallest class that has one big enough at hand.
    #[inline]
    fn take_fitting(&mut self, bytes: usize) -> Option<Range<usize>> {
        let own = class_of(bytes);
        let own_fits = self.lists.get(own)?.last().is_some_and(|hole| hole.len() >= bytes);
        let class = if own_fits { own } else { (self.occupied & !1 << own).trailing_zeros() as usize };
        let list = self.lists.get_mut(class)?;
        let hole = list.pop()?;
        self.occupied &= !(u128::from(list.is_empty()) << class);
        self.listed_bytes -= hole.len();
        Some(hole)
    }

    pub fn free_bytes(&self) -> usize {
        self.current.len() + self.listed_bytes
    }
}
