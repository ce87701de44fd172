//! G1's remembered sets: for each region that may be evacuated, the cards of other old regions that refer into it.
//!
//! They exist from the start of a marking to the last mixed collection. Marking visits every live field anyway and
//! fills them as it goes, so there is no phase that rebuilds them. Pauses and refinement add the fields written since.

use super::{Attr, RegionId, Space};
use crate::barrier::CARD_SHIFT;

/// A region with more than one entry for this many of its bytes is too popular to move, and stops remembering.
const BYTES_PER_ENTRY: usize = 32;

/// One worker's share of every region's set. Entries may repeat and may be stale.
#[derive(Default)]
pub(crate) struct RememberedSets {
    cards: Vec<Vec<u32>>,
}

impl RememberedSets {
    /// Notes that an old `field` refers to `target`, whose region is remembering.
    #[inline]
    pub fn record(&mut self, space: &Space, field: usize, target: usize) {
        if field ^ target < space.region_bytes {
            return;
        }
        let id = space.attrs.region(target);
        if id.0 >= self.cards.len() {
            self.cards.resize_with(id.0 + 1, Vec::new);
        }
        let (cards, card) = (&mut self.cards[id.0], ((field - space.reserved.start) >> CARD_SHIFT) as u32);
        if cards.last() != Some(&card) {
            cards.push(card);
            if cards.len() > space.region_bytes / BYTES_PER_ENTRY {
                space.remove_attr(id, Attr::REMEMBERING);
                self.forget(id);
            }
        }
    }

    /// The addresses at which a region's remembered cards start.
    pub fn of(&self, space: &Space, id: RegionId) -> impl ExactSizeIterator<Item = usize> {
        let cards = self.cards.get(id.0).map_or(&[][..], Vec::as_slice);
        cards.iter().map(|&card| space.reserved.start + ((card as usize) << CARD_SHIFT))
    }

    pub fn forget(&mut self, id: RegionId) {
        self.cards.get_mut(id.0).map(std::mem::take);
    }
}
