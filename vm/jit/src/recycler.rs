//! The process's allocator: the C library's, with a cache of freed blocks on each compiler thread.
//!
//! A compilation makes and drops hundreds of tables that are too large for the C library's own thread cache. Every
//! block still comes from `malloc`, so any thread may free it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// Blocks of class `n` hold at least `1 << n` bytes.
const SMALLEST_CLASS: u32 = 4;
const CLASSES: usize = 18;
const MALLOC_ALIGNMENT: usize = 16;
const CACHE_BYTES: usize = 2 << 20;

struct Cache {
    is_enabled: Cell<bool>,
    bytes: Cell<usize>,
    /// Lists that are linked through each block's first word.
    lists: [Cell<*mut u8>; CLASSES],
}

thread_local! {
    static CACHE: Cache = const {
        Cache { is_enabled: Cell::new(false), bytes: Cell::new(0), lists: [const { Cell::new(null_mut()) }; CLASSES] }
    };
}

pub struct Recycler;

impl Recycler {
    /// Gives the current thread, which never exits, a cache.
    pub(crate) fn enable() {
        CACHE.with(|cache| cache.is_enabled.set(true));
    }
}

/// The class that serves a request, if this thread's cache does.
#[inline]
fn class_for(size: usize, alignment: usize) -> Option<usize> {
    let is_cached = CACHE.with(|cache| cache.is_enabled.get()) && alignment <= MALLOC_ALIGNMENT;
    is_cached.then(|| size.next_power_of_two().ilog2().max(SMALLEST_CLASS) as usize).filter(|&class| class < CLASSES)
}

// SAFETY: on Linux `System` is `malloc`, which needs no layout to free a block and can tell its real size. A cached
// block is aligned as `malloc` aligns, is at least as large as its class says, and is on one list of one thread.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_for(layout.size(), layout.align()) else {
            // SAFETY: the caller's layout is valid.
            return unsafe { System.alloc(layout) };
        };
        CACHE.with(|cache| {
            let block = cache.lists[class].get();
            if block.is_null() {
                // SAFETY: `malloc` has no precondition.
                return unsafe { libc::malloc(1 << class) }.cast();
            }
            // SAFETY: `dealloc` put the link there.
            cache.lists[class].set(unsafe { block.cast::<*mut u8>().read() });
            cache.bytes.set(cache.bytes.get() - (1 << class));
            block
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is valid, and the new block has room for it.
        unsafe {
            if class_for(layout.size(), layout.align()).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let is_kept = class_for(layout.size(), layout.align()).is_some()
            && CACHE.with(|cache| {
                // SAFETY: the block came from `malloc`.
                let class = unsafe { libc::malloc_usable_size(block.cast()) }.ilog2() as usize;
                let bytes = cache.bytes.get() + (1 << class);
                let fits = (SMALLEST_CLASS as usize..CLASSES).contains(&class) && bytes <= CACHE_BYTES;
                if fits {
                    cache.bytes.set(bytes);
                    // SAFETY: the block is ours now, and large enough for a link.
                    unsafe { block.cast::<*mut u8>().write(cache.lists[class].replace(block)) };
                }
                fits
            });
        if !is_kept {
            // SAFETY: the block came from `malloc`.
            unsafe { System.dealloc(block, layout) };
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from `malloc` and holds `layout.size()` bytes, and the caller's new size is valid.
        unsafe {
            // What shrinks is about to be kept, so the excess goes back.
            if size < layout.size() || class_for(size, layout.align()).is_none() {
                return System.realloc(block, layout, size);
            }
            if size <= libc::malloc_usable_size(block.cast()) {
                return block;
            }
            let larger = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !larger.is_null() {
                larger.copy_from_nonoverlapping(block, layout.size());
                self.dealloc(block, layout);
            }
            larger
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_is_used_again_and_growth_keeps_the_contents() {
        Recycler::enable();
        let layout = |size| Layout::from_size_align(size, 8).unwrap();
        // SAFETY: each block is used within its size, and freed once with its layout.
        unsafe {
            let first = Recycler.alloc(layout(3000));
            first.write_bytes(7, 3000);
            let grown = Recycler.realloc(first, layout(3000), 70_000);
            assert_eq!(std::slice::from_raw_parts(grown, 3000), [7; 3000]);
            let zeroed = Recycler.alloc_zeroed(layout(2500));
            assert_eq!((zeroed, std::slice::from_raw_parts(zeroed, 2500)), (first, &[0; 2500][..]));
            Recycler.dealloc(zeroed, layout(2500));
            Recycler.dealloc(grown, layout(70_000));
        }
    }
}
