//! A worker's allocation in survivor regions. Each age has its own buffer, so that an age is a property of a card.

use std::ops::Range;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use super::AGES;
use crate::memory::KB;
use crate::space::{Attr, CARD_BYTES, Space};

#[derive(Default)]
pub(super) struct SurvivorBuffers {
    by_age: [Range<usize>; AGES],
    /// The rest of the region that buffers are cut from.
    region: Range<usize>,
    pub exhausted: bool,
}

impl SurvivorBuffers {
    #[inline(always)]
    pub fn bump(&mut self, age: usize, bytes: usize) -> Option<usize> {
        let buffer = &mut self.by_age[age % AGES];
        let start = buffer.start;
        (start + bytes <= buffer.end).then(|| {
            buffer.start += bytes;
            start
        })
    }

    /// Takes back the latest allocation of an age.
    pub fn undo(&mut self, age: usize, start: usize) {
        self.by_age[age].start = start;
    }

    /// `budget` is what all workers together may still take.
    pub fn refill(&mut self, space: &Space, budget: &AtomicIsize, age: usize, bytes: usize) -> Option<usize> {
        let needed = bytes.next_multiple_of(CARD_BYTES);
        let wanted = needed.max((space.region_bytes / 32).min(16 * KB));
        self.exhausted = budget.fetch_sub(wanted as isize, Relaxed) <= 0;
        if !self.exhausted && self.region.len() < needed {
            let region = space.ledger().claim(space, Attr::YOUNG | Attr::SURVIVOR);
            self.exhausted = region.is_none();
            self.region = region.map_or(0..0, |id| space.range(id));
        }
        if self.exhausted {
            return None;
        }
        let cut = self.region.start..self.region.end.min(self.region.start + wanted);
        self.region.start = cut.end;
        space.set_age(cut.clone(), age as u8);
        let buffer = &mut self.by_age[age];
        let adjoins = buffer.end == cut.start && cut.start & (space.region_bytes - 1) != 0;
        *buffer = if adjoins { buffer.start..cut.end } else { cut };
        self.bump(age, bytes)
    }
}
