//! Best-fit allocation of address ranges, with the bookkeeping kept outside them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Hands out parts of one address range and merges neighbours when they come back.
pub struct RangeAllocator {
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    used: usize,
}

impl RangeAllocator {
    pub fn new(range: Range<usize>) -> Self {
        let mut ranges = Self { by_start: BTreeMap::new(), by_size: BTreeSet::new(), used: 0 };
        ranges.insert(range.start, range.len());
        ranges
    }

    /// The start of `size` free bytes. Results are aligned as well as the range's start and all sizes are.
    pub fn allocate(&mut self, size: usize) -> Option<usize> {
        let &(available, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start, available);
        if available > size {
            self.insert(start + size, available - size);
        }
        self.used += size;
        Some(start)
    }

    /// Takes back what `allocate(size)` returned.
    pub fn free(&mut self, mut start: usize, mut size: usize) {
        self.used -= size;
        if let Some(&after) = self.by_start.get(&(start + size)) {
            self.remove(start + size, after);
            size += after;
        }
        if let Some((&before, &length)) = self.by_start.range(..start).next_back()
            && before + length == start
        {
            self.remove(before, length);
            (start, size) = (before, size + length);
        }
        self.insert(start, size);
    }

    /// The bytes that are handed out.
    pub fn used(&self) -> usize {
        self.used
    }

    fn insert(&mut self, start: usize, size: usize) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    fn remove(&mut self, start: usize, size: usize) {
        self.by_start.remove(&start);
        self.by_size.remove(&(size, start));
    }
}
