//! The memory behind root slots.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::low;
use crate::memory::{KB, map_anywhere, zero};

pub(crate) const PIECE_BYTES: usize = 256;
const BLOCK_BYTES: usize = 256 * KB;

/// Where the slots of a set lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// In low memory, which is scarce.
    Near,
    Far,
}

/// Zeroed, aligned pieces, each for a chunk or a set's state.
#[derive(Default)]
pub(crate) struct Pool {
    blocks: BTreeSet<usize>,
    fresh: Range<usize>,
    returned: Vec<usize>,
}

impl Pool {
    /// `reach` is always the same for one pool.
    pub fn take(&mut self, reach: Reach) -> Option<usize> {
        self.returned.pop().or_else(|| {
            if self.fresh.is_empty() {
                let start = match reach {
                    Reach::Near => low::take_spare(BLOCK_BYTES),
                    Reach::Far => map_anywhere(BLOCK_BYTES),
                }?;
                self.blocks.insert(start);
                self.fresh = start..start + BLOCK_BYTES;
            }
            self.fresh.start += PIECE_BYTES;
            Some(self.fresh.start - PIECE_BYTES)
        })
    }

    pub fn give(&mut self, piece: usize) {
        zero(piece..piece + PIECE_BYTES);
        self.returned.push(piece);
    }

    pub fn free_bytes(&self) -> usize {
        self.fresh.len() + self.returned.len() * PIECE_BYTES
    }

    pub fn pieces_in_use(&self) -> usize {
        (self.blocks.len() * BLOCK_BYTES - self.free_bytes()) / PIECE_BYTES
    }

    pub fn contains(&self, address: usize) -> bool {
        self.blocks.range(..=address).next_back().is_some_and(|start| address - start < BLOCK_BYTES)
    }
}
