//! Arenas for class metadata, in low memory.
//!
//! Only plain data goes here: nothing in an arena is dropped, and unloading frees it whole. References
//! into an arena are `'static` for convenience, and valid for as long as its classes stay loaded.

use std::alloc::Layout;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use roya_code::RangeAllocator;

const RESERVED: usize = 512 << 20;
const HUGE_PAGE: usize = 2 << 20;
const FIRST_CHUNK: usize = 2 << 10;
const LARGEST_CHUNK: usize = 256 << 10;
const CHUNK_ALIGNMENT: usize = 64;
/// Room kept for what must not fail once a class is defined: its code, sites and caches.
const HEADROOM: usize = 64 << 20;

static CHUNKS: Mutex<Chunks> = Mutex::new(Chunks { top: 0, end: 0, free: None });
static COMMITTED: AtomicUsize = AtomicUsize::new(0);
static SET_ASIDE: AtomicUsize = AtomicUsize::new(0);

/// The bytes that all arenas hold.
pub fn committed() -> usize {
    COMMITTED.load(Ordering::Relaxed)
}

/// The most that [`committed`] may ever be when a class is defined.
pub const CAPACITY: usize = RESERVED - HEADROOM;

/// [`CAPACITY`], less what has been set aside.
pub(crate) fn capacity() -> usize {
    CAPACITY - SET_ASIDE.load(Ordering::Relaxed)
}

/// Untouched pages from the end of the range, for metadata that is in no arena and is never freed.
pub fn set_aside(bytes: usize) -> Option<&'static mut [u8]> {
    let (mut chunks, size) = (CHUNKS.lock(), bytes.next_multiple_of(HUGE_PAGE));
    chunks.reserve();
    chunks.end = chunks.end.checked_sub(size).filter(|&end| end >= chunks.top + HEADROOM)?;
    SET_ASIDE.fetch_add(size, Ordering::Relaxed);
    // SAFETY: the range is mapped, and is no longer any arena's to take.
    Some(unsafe { std::slice::from_raw_parts_mut(chunks.end as *mut u8, bytes) })
}

/// The reserved range: never used above `top`, and below it free where `free` says so.
struct Chunks {
    top: usize,
    end: usize,
    free: Option<RangeAllocator>,
}

impl Chunks {
    fn reserve(&mut self) {
        if self.end == 0 {
            self.top = roya_gc::low::reserve(RESERVED + HUGE_PAGE).next_multiple_of(HUGE_PAGE);
            self.end = self.top + RESERVED;
            // It gets only what comes back, which must be zeroed.
            self.free.insert(RangeAllocator::new(self.top..self.end)).allocate(RESERVED);
        }
    }

    /// Even the smallest program fills a huge page, and page faults are much of the cost of loading a class. But it ends
    /// just beyond what booting takes, and would leave most of one there unused.
    fn ask_for_huge_pages(&self) {
        // Booting takes less when its class files lie in an archive.
        let boot = if SET_ASIDE.load(Ordering::Relaxed) == 0 { 2 * HUGE_PAGE } else { HUGE_PAGE };
        for range in [self.top..self.top + boot, self.top + boot + HUGE_PAGE..self.end] {
            // SAFETY: the range is ours, and the advice changes no contents.
            unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_HUGEPAGE) };
        }
    }

    /// Returns zeroed memory.
    fn take(&mut self, size: usize) -> usize {
        COMMITTED.fetch_add(size, Ordering::Relaxed);
        if let Some(start) = self.free.as_mut().and_then(|free| free.allocate(size)) {
            // SAFETY: the range was free, and is now ours alone.
            unsafe { std::ptr::write_bytes(start as *mut u8, 0, size) };
            return start;
        }
        self.reserve();
        static ADVICE: Once = Once::new();
        if roya_options::options().gc.use_transparent_huge_pages != Some(false) {
            ADVICE.call_once(|| self.ask_for_huge_pages());
        }
        assert!(self.end - self.top >= size, "the address range for class metadata is exhausted");
        self.top += size;
        self.top - size
    }

    fn give_back(&mut self, start: usize, size: usize) {
        COMMITTED.fetch_sub(size, Ordering::Relaxed);
        self.free.as_mut().expect("the chunk was taken").free(start, size);
    }
}

#[derive(Default)]
pub struct Arena(Mutex<Bump>);

#[derive(Default)]
struct Bump {
    top: usize,
    end: usize,
    chunks: Vec<(usize, usize)>,
}

impl Arena {
    /// Zeroed memory, aligned to at most 64 bytes.
    pub fn allocate(&self, layout: Layout) -> *mut u8 {
        let mut bump = self.0.lock();
        let start = bump.top.next_multiple_of(layout.align());
        if bump.end != 0 && start + layout.size() <= bump.end {
            bump.top = start + layout.size();
            return start as *mut u8;
        }
        let usual = (FIRST_CHUNK << (bump.chunks.len() / 2).min(16)).min(LARGEST_CHUNK);
        let size = layout.size().next_multiple_of(CHUNK_ALIGNMENT).max(usual);
        let chunk = CHUNKS.lock().take(size);
        bump.chunks.push((chunk, size));
        if size - layout.size() >= bump.end - bump.top {
            (bump.top, bump.end) = (chunk + layout.size(), chunk + size);
        }
        chunk as *mut u8
    }

    pub fn size(&self) -> usize {
        self.0.lock().chunks.iter().map(|&(_, size)| size).sum()
    }

    pub fn put<T>(&self, value: T) -> &'static mut T {
        const { assert!(!std::mem::needs_drop::<T>()) };
        let place = self.allocate(Layout::new::<T>()).cast::<T>();
        // SAFETY: the memory is fresh, and has the layout of a `T`.
        unsafe {
            place.write(value);
            &mut *place
        }
    }

    /// `len` values, made in order from their indices.
    pub fn slice_with<T>(&self, len: usize, mut make: impl FnMut(usize) -> T) -> &'static mut [T] {
        const { assert!(!std::mem::needs_drop::<T>()) };
        if len == 0 {
            return &mut [];
        }
        let place = self.allocate(Layout::array::<T>(len).expect("metadata is small")).cast::<T>();
        // SAFETY: the memory is fresh and has room for `len` values, which are all written first.
        unsafe {
            (0..len).for_each(|index| place.add(index).write(make(index)));
            std::slice::from_raw_parts_mut(place, len)
        }
    }

    pub fn copy<T: Copy>(&self, values: &[T]) -> &'static [T] {
        self.slice_with(values.len(), |index| values[index])
    }

    /// The address of that many zero bytes, aligned to 8.
    pub fn words(&self, bytes: usize) -> roya_abi::LowAddress {
        self.allocate(Layout::from_size_align(bytes, 8).expect("a size")) as roya_abi::LowAddress
    }

    /// `len` zero bytes.
    pub fn bytes(&self, len: usize) -> &'static mut [u8] {
        // SAFETY: the memory is fresh and zeroed.
        unsafe { std::slice::from_raw_parts_mut(self.allocate(Layout::array::<u8>(len).expect("a size")), len) }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let mut chunks = CHUNKS.lock();
        for &(start, size) in &self.0.get_mut().chunks {
            chunks.give_back(start, size);
        }
    }
}
