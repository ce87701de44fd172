//! Per-class learning: a class whose instances keep changing hands stops being biased.

use crate::facade::MODEL;
use crate::word::THIN;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};
use std::time::Instant;

const REVOCATION_LIMIT: u16 = if MODEL { 1 } else { 20 };
/// Revocations this many seconds apart cost too little to count together.
const QUIET_SECONDS: u16 = 10;

/// Eight bytes of plain data in each class. All zeros means that instances are biased.
#[derive(Default)]
#[repr(C)]
pub struct ClassBias {
    /// 0 or `THIN`, which the fast path merges into the word of a fresh object. Either value is
    /// correct at any time, so it changes without a safepoint.
    tag: AtomicU32,
    revocations: AtomicU16,
    last_second: AtomicU16,
}

impl ClassBias {
    pub const fn new(biased: bool) -> Self {
        let tag = AtomicU32::new(if biased { 0 } else { THIN });
        Self { tag, revocations: AtomicU16::new(0), last_second: AtomicU16::new(0) }
    }

    pub fn is_biased(&self) -> bool {
        self.tag() == 0
    }

    pub fn disable(&self) {
        self.tag.store(THIN, Relaxed);
    }

    pub(crate) fn tag(&self) -> u32 {
        self.tag.load(Relaxed)
    }

    /// Racing calls may lose a count, which only delays the decision.
    pub(crate) fn record_revocation(&self) {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let second = START.elapsed().as_secs() as u16;
        let quiet = second.wrapping_sub(self.last_second.swap(second, Relaxed)) > QUIET_SECONDS;
        let revocations = if quiet { 1 } else { self.revocations.load(Relaxed).saturating_add(1) };
        self.revocations.store(revocations, Relaxed);
        if revocations >= REVOCATION_LIMIT {
            self.disable();
        }
    }
}
