//! Address ranges below 1 GB, for metadata and code that machine code names with 32-bit immediates.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{PAGE, map_at};

const START: usize = 16 << 20;
/// Where low memory ends and the heap begins.
pub const END: usize = 1 << 30;

/// What class metadata, the code cache and the profile counters leave at their largest. Some of those are reserved
/// late, so the free addresses do not tell.
const SPARE: usize = 170 << 20;

static SPARE_TAKEN: AtomicUsize = AtomicUsize::new(0);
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

/// As [`reserve`], for what has no share of its own: root slots, stubs and the card table.
pub fn take_spare(bytes: usize) -> Option<usize> {
    try_reserve(bytes).inspect(|_| _ = SPARE_TAKEN.fetch_add(bytes, Relaxed))
}

/// How much more [`take_spare`] can give without taking from those that have a share.
pub(crate) fn spare() -> usize {
    SPARE.saturating_sub(SPARE_TAKEN.load(Relaxed))
}

fn try_reserve(bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_next_multiple_of(PAGE)?;
    // Of two threads that try the same place, the kernel turns one away.
    let start =
        (HANDED_OUT.load(Relaxed)..=END.checked_sub(bytes)?).step_by(1 << 20).find(|&start| map_at(start, bytes))?;
    HANDED_OUT.fetch_max(start + bytes, Relaxed);
    Some(start)
}
