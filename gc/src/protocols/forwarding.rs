//! Settling where an object goes when several workers reach it at once.

use roya_sync::facade::{AtomicU64, Ordering::Relaxed, weakened};

/// The rest of the header is the address of the copy.
pub(crate) const FORWARDED: u64 = 1;
/// The object could not be copied.
pub(crate) const STAYS: u64 = 2;

/// Where the object at `target` is to be found, if its header says that this is settled.
#[inline(always)]
pub(crate) fn forwardee(target: usize, header: u64) -> Option<usize> {
    let settled = header & (FORWARDED | STAYS) != 0;
    settled.then_some(if header & FORWARDED != 0 { (header ^ FORWARDED) as usize } else { target })
}

/// Replaces the unsettled `header` of the object at `target`, or returns the address that another worker chose.
/// A loser needs that address but not the copy's contents, so nothing has to be ordered.
#[inline(always)]
pub(crate) fn settle(word: &AtomicU64, target: usize, header: u64, outcome: u64) -> Result<(), usize> {
    if weakened("forwarding-exchange") {
        word.store(outcome, Relaxed);
        return Ok(());
    }
    let exchange = word.compare_exchange(header, outcome, Relaxed, Relaxed);
    exchange.map(drop).map_err(|winner| forwardee(target, winner).unwrap_or(target))
}
