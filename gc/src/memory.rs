//! Raw memory: mappings, lazily backed side tables, and atomic views of addresses.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub(crate) const PAGE: usize = 4096;
pub(crate) const HUGE_PAGE: usize = 2 << 20;
pub(crate) const KB: usize = 1 << 10;
pub(crate) const MB: usize = 1 << 20;
pub(crate) const GB: usize = 1 << 30;

fn map(hint: usize, bytes: usize, flags: libc::c_int) -> Option<usize> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: no caller passes MAP_FIXED, so no existing mapping is replaced.
    let start = unsafe { libc::mmap(hint as _, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start as usize)
}

/// Maps zeroed memory wherever there is room.
pub(crate) fn map_anywhere(bytes: usize) -> Option<usize> {
    map(0, bytes, 0)
}

/// Maps zeroed memory at exactly `start`, unless something is there.
pub(crate) fn map_at(start: usize, bytes: usize) -> bool {
    let Some(actual) = map(start, bytes, libc::MAP_FIXED_NOREPLACE) else { return false };
    if actual != start {
        // SAFETY: an old kernel took the address as a hint; the mapping is ours and unused.
        unsafe { libc::munmap(actual as _, bytes) };
    }
    actual == start
}

fn advise(range: Range<usize>, advice: libc::c_int) -> bool {
    // SAFETY: the range lies in a mapping of this crate, and callers discard only contents that are dead.
    unsafe { libc::madvise(range.start as _, range.len(), advice) == 0 }
}

/// Gives whole pages back to the system. They read as zero afterwards.
pub(crate) fn release(range: Range<usize>) {
    advise(range, libc::MADV_DONTNEED);
}

pub(crate) fn prefer_huge_pages(range: Range<usize>) {
    advise(range, libc::MADV_HUGEPAGE);
}

pub(crate) fn refuse_huge_pages(range: Range<usize>) {
    advise(range, libc::MADV_NOHUGEPAGE);
}

/// How much of some whole pages is resident.
pub(crate) fn resident_bytes(range: Range<usize>) -> usize {
    let mut pages = vec![0; range.len() / PAGE];
    // SAFETY: the kernel writes one byte for each page.
    unsafe { libc::mincore(range.start as _, range.len(), pages.as_mut_ptr()) };
    pages.iter().filter(|&&page| page & 1 != 0).count() * PAGE
}

/// Faults pages in without changing them.
pub(crate) fn populate(range: Range<usize>) {
    if !advise(range.clone(), libc::MADV_POPULATE_WRITE) {
        for page in range.step_by(PAGE) {
            word_at(page).fetch_add(0, std::sync::atomic::Ordering::Relaxed);
        }
    }
}

/// Zeroes memory that no other thread is using.
#[inline]
pub(crate) fn zero(range: Range<usize>) {
    // SAFETY: callers own the range, which lies in a mapping of this crate.
    unsafe { std::ptr::write_bytes(range.start as *mut u8, 0, range.len()) }
}

/// The aligned 64 bits at an address in the heap, a side table or a root slot.
#[inline(always)]
pub(crate) fn word_at<'a>(address: usize) -> &'a AtomicU64 {
    // SAFETY: those mappings are never unmapped, and racing accesses to them are all atomic.
    unsafe { AtomicU64::from_ptr(address as _) }
}

/// As [`word_at`], for 32 bits.
#[inline(always)]
pub(crate) fn half_at<'a>(address: usize) -> &'a AtomicU32 {
    // SAFETY: as for `word_at`.
    unsafe { AtomicU32::from_ptr(address as _) }
}

/// As [`word_at`], for 8 bits.
#[inline(always)]
pub(crate) fn byte_at<'a>(address: usize) -> &'a AtomicU8 {
    // SAFETY: as for `word_at`.
    unsafe { AtomicU8::from_ptr(address as _) }
}

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as _)
    }
}

/// Fetches a line and takes it from other processors' caches, which a plain prefetch leaves to the store.
#[inline(always)]
pub(crate) fn prefetch_to_write(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and processors that lack this one ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    }
}

/// A type for which all-zero bytes are a value.
///
/// # Safety
/// That must be so.
pub(crate) unsafe trait Zeroable: Sync {}

/// A table that costs memory only where it is touched.
pub(crate) struct Table<T> {
    start: usize,
    len: usize,
    entries: PhantomData<T>,
}

impl<T: Zeroable> Table<T> {
    pub fn new(len: usize) -> Option<Self> {
        Some(Table { start: map_anywhere(len * size_of::<T>())?, len, entries: PhantomData })
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `new` mapped this many zeroed entries, and `T` is `Zeroable`.
        unsafe { std::slice::from_raw_parts(self.start as _, self.len) }
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and borrows of it have ended.
        unsafe { libc::munmap(self.start as _, self.len * size_of::<T>()) };
    }
}

// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicU8 {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicU64 {}
