//! The words that tier-1 code counts in. They have pages of their own, so that counting dirties no line that other
//! threads only read.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;
use roya_code::RangeAllocator;

const RESERVED: usize = 64 << 20;
const CHUNK: usize = 2 << 10;
/// The first bytes serve compilations that find no room. Their code is never installed.
const SCRAP: usize = 1 << 20;

struct Pool {
    scrap: usize,
    ranges: Mutex<RangeAllocator>,
}

static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let start = roya_gc::low::reserve(RESERVED);
    Pool { scrap: start, ranges: Mutex::new(RangeAllocator::new(start + SCRAP..start + RESERVED)) }
});

/// One counter. Updates race with generated code, and may be lost.
#[derive(Clone, Copy)]
pub(crate) struct Counter(pub u32);

impl Counter {
    fn word(self) -> &'static AtomicI32 {
        // SAFETY: counters lie in the pool, which stays mapped.
        unsafe { AtomicI32::from_ptr(self.0 as usize as *mut i32) }
    }

    pub fn get(self) -> i32 {
        self.word().load(Ordering::Relaxed)
    }

    pub fn set(self, value: i32) {
        self.word().store(value, Ordering::Relaxed);
    }
}

/// Counters with one owner, freed together.
#[derive(Default)]
pub(crate) struct Counters {
    /// The parts in use.
    ranges: Vec<Range<usize>>,
    /// The end of the chunk that the last range lies in.
    limit: usize,
    pub exhausted: bool,
}

impl Counters {
    /// The address of `words` zeroed counters.
    pub fn allocate(&mut self, words: u32) -> u32 {
        let size = words as usize * size_of::<u32>();
        if self.ranges.last().is_none_or(|last| last.end + size > self.limit) {
            self.trim();
            let Some(start) = POOL.ranges.lock().allocate(size.max(CHUNK)) else {
                self.exhausted = true;
                return POOL.scrap as u32;
            };
            self.ranges.push(start..start);
            self.limit = start + size.max(CHUNK);
        }
        let last = self.ranges.last_mut().expect("a chunk has been taken");
        last.end += size;
        (last.end - size) as u32
    }

    pub fn absorb(&mut self, mut other: Counters) {
        other.trim();
        self.trim();
        self.ranges.append(&mut other.ranges);
    }

    /// Gives back the rest of the last chunk.
    fn trim(&mut self) {
        if let Some(last) = self.ranges.last().filter(|last| last.end < self.limit) {
            POOL.ranges.lock().free(last.end, self.limit - last.end);
        }
        self.limit = 0;
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        self.trim();
        for range in self.ranges.iter().filter(|range| !range.is_empty()) {
            // SAFETY: the range is ours, and the code that counted in it is gone.
            unsafe { std::ptr::write_bytes(range.start as *mut u8, 0, range.len()) };
            POOL.ranges.lock().free(range.start, range.len());
        }
    }
}
