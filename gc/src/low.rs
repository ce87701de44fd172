//! Address ranges below 1 GB, for metadata and code that machine code names with 32-bit immediates.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{PAGE, map_at};

const START: usize = 16 << 20;
/// Where low memory ends and the heap begins.
pub const END: usize = 1 << 30;

static HANDED_OUT: AtomicUsize = AtomicUsize::new(START);

/// Reserves zeroed, page-aligned, read-write memory for good. Pages cost nothing until touched.
///
/// # Panics
/// If low memory is used up.
pub fn reserve(bytes: usize) -> usize {
    try_reserve(bytes).unwrap_or_else(|| panic!("no room for {bytes} bytes in the lowest gigabyte of addresses"))
}

/// Whether an address is in the part of low memory that has been handed out.
pub(crate) fn contains(address: usize) -> bool {
    (START..HANDED_OUT.load(Relaxed)).contains(&address)
}

/// As [`reserve`], for sizes that a user chose.
pub fn try_reserve(bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_next_multiple_of(PAGE)?;
    // Of two threads that try the same place, the kernel turns one away.
    let start =
        (HANDED_OUT.load(Relaxed)..=END.checked_sub(bytes)?).step_by(1 << 20).find(|&start| map_at(start, bytes))?;
    HANDED_OUT.fetch_max(start + bytes, Relaxed);
    Some(start)
}
