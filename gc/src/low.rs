//! Address ranges below 1 GB, for metadata and code that machine code names with 32-bit immediates.

use parking_lot::Mutex;

use crate::memory::{PAGE, map_at};

const START: usize = 16 << 20;
/// Where low memory ends and the heap begins.
pub const END: usize = 1 << 30;

static NEXT: Mutex<usize> = Mutex::new(START);

/// Reserves zeroed, page-aligned, read-write memory for good. Pages cost nothing until touched.
///
/// # Panics
/// If low memory is used up.
pub fn reserve(bytes: usize) -> usize {
    try_reserve(bytes).unwrap_or_else(|| panic!("no room for {bytes} bytes in the lowest gigabyte of addresses"))
}

/// As [`reserve`], for sizes that a user chose.
pub fn try_reserve(bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_next_multiple_of(PAGE)?;
    let mut next = NEXT.lock();
    let start = (*next..=END.checked_sub(bytes)?).step_by(1 << 20).find(|&start| map_at(start, bytes))?;
    *next = start + bytes;
    Some(start)
}
