//! The card table, and the scan of its dirty cards.
//!
//! Between pauses a card of an old region is dirty if it may hold a reference to a young object, to a tracked large
//! object, or to a remembering region whose set lacks it. Cards of young regions mean nothing.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::{Attr, CARD_BYTES, RegionId, Space};
use crate::barrier::{CARD_SHIFT, DIRTY_CARD};
use crate::encoding::Width;
use crate::memory::{byte_at, prefetch, word_at, zero};
use crate::object::Obj;
use crate::shape::ShapeKind;

/// How many cards ahead of the scan objects are fetched.
const LOOKAHEAD: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct CardTable {
    /// Where the card of address zero would be.
    pub origin: usize,
}

impl CardTable {
    pub fn over(storage: usize, base: usize) -> CardTable {
        CardTable { origin: storage.wrapping_sub(base >> CARD_SHIFT) }
    }

    #[inline(always)]
    fn location(self, address: usize) -> usize {
        self.origin.wrapping_add(address >> CARD_SHIFT)
    }

    #[inline(always)]
    pub fn dirty(self, address: usize) {
        byte_at(self.location(address)).store(DIRTY_CARD, Relaxed);
    }

    pub fn is_dirty(self, address: usize) -> bool {
        byte_at(self.location(address)).load(Relaxed) != 0
    }

    /// Cleans the cards of regions that no other thread is using.
    pub fn clean(self, range: Range<usize>) {
        zero(self.location(range.start)..self.location(range.end));
    }

    /// Cleans the dirty cards of a region, and reports the address that each starts at.
    #[inline(always)]
    pub fn take_dirty(self, region: Range<usize>, mut found: impl FnMut(usize)) {
        for line in (self.location(region.start)..self.location(region.end)).step_by(64) {
            if (0..8).fold(0, |any, word| any | word_at(line + word * 8).load(Relaxed)) == 0 {
                continue;
            }
            for word in (line..line + 64).step_by(8) {
                let mut dirty = word_at(word).load(Relaxed);
                while dirty != 0 {
                    // One byte at a time, since another worker may be dirtying a neighbour.
                    let card = word + dirty.trailing_zeros() as usize / 8;
                    byte_at(card).store(0, Relaxed);
                    found(card.wrapping_sub(self.origin) << CARD_SHIFT);
                    dirty &= dirty - 1;
                }
            }
        }
    }
}

/// How many cards were scanned, and how many of them held nothing of interest.
#[derive(Clone, Copy, Default)]
pub(crate) struct CardCounts {
    pub scanned: usize,
    pub futile: usize,
}

/// Scans regions' dirty cards. Objects are found by their start bits, so dead ones are never looked at.
#[derive(Default)]
pub(crate) struct CardScanner {
    /// Each dirty card, and the last object that starts before it.
    cards: Vec<(usize, Option<usize>)>,
    pub counts: CardCounts,
}

impl CardScanner {
    /// Cleans an old region's dirty cards and visits their fields. `visit` says whether the field was of interest.
    #[inline(always)]
    pub fn scan<W: Width>(
        &mut self,
        space: &Space,
        table: CardTable,
        id: RegionId,
        mut visit: impl FnMut(usize) -> bool,
    ) {
        let (starts, range) = (space.starts(), space.range(id));
        let large = space.attr(id).has(Attr::LARGE).then(|| space.large_object(id));
        if large.is_some_and(|at| !starts.get(at) || Obj::at(at).shape().kind() == ShapeKind::PrimitiveArray) {
            return;
        }
        self.cards.clear();
        table.take_dirty(range.clone(), |card| {
            starts.prefetch(card);
            self.cards.push((card, large));
        });
        if self.cards.is_empty() {
            return;
        }
        // Otherwise the cleaning could erase the mark of an object that another worker promotes into the card, after
        // this scan has looked for start bits and missed it.
        fence(SeqCst);
        if large.is_none() {
            let (mut searched, mut covering) = (range.start, None);
            for (card, before) in &mut self.cards {
                covering = starts.last(searched..*card).or(covering);
                (searched, *before) = (*card, covering);
            }
        }
        let fetch = |&(card, before): &(usize, Option<usize>)| {
            prefetch(before.unwrap_or(card));
            // Lines in which no object starts are mostly the bodies of primitive arrays, but a large one has no cards.
            let mut bits = if large.is_some() { !0 } else { starts.card_bits(card) | 1 };
            while bits != 0 {
                let line = bits.trailing_zeros() / 8;
                prefetch(card + line as usize * 64);
                bits &= !(0xff << (line * 8));
            }
        };
        self.cards.iter().take(LOOKAHEAD).for_each(fetch);
        for (index, &(card, before)) in self.cards.iter().enumerate() {
            self.cards.get(index + LOOKAHEAD).map(fetch);
            let (mut next, mut bits, mut useful) = (before, starts.card_bits(card), false);
            loop {
                if let Some(obj) = next.map(Obj::at) {
                    obj.shape().for_each_field_in(
                        obj,
                        W::BYTES,
                        card..card + CARD_BYTES,
                        #[inline(always)]
                        |field| useful |= visit(field),
                    );
                }
                if bits == 0 {
                    break;
                }
                next = Some(card + bits.trailing_zeros() as usize * 8);
                bits &= bits - 1;
            }
            self.counts.futile += usize::from(!useful);
        }
        self.counts.scanned += self.cards.len();
    }
}
