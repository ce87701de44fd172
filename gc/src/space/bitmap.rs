//! One bit for each heap word, so that one 64-bit word of the map covers exactly one card.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::CARD_BYTES;
use crate::barrier::CARD_SHIFT;
use crate::memory::{Table, prefetch, word_at, zero};

#[derive(Clone, Copy)]
pub(crate) struct Bitmap {
    /// Where the word for address zero would be.
    origin: usize,
}

/// A clear bitmap of the whole heap, for as long as this lasts.
pub(crate) struct ScratchBitmap {
    pub bits: Bitmap,
    _storage: Table<AtomicU64>,
}

impl ScratchBitmap {
    pub fn covering(heap: &Range<usize>) -> ScratchBitmap {
        let storage = Table::new(heap.len() >> CARD_SHIFT).expect("there are addresses for one more bitmap");
        ScratchBitmap { bits: Bitmap::over(storage.as_ptr() as usize, heap.start), _storage: storage }
    }
}

#[inline(always)]
fn position(address: usize) -> u32 {
    (address / 8 % 64) as u32
}

impl Bitmap {
    /// The bytes of heap for each byte of map.
    pub const RATIO: usize = 64;

    /// A map over `storage` whose first bit stands for `base`.
    pub fn over(storage: usize, base: usize) -> Bitmap {
        Bitmap { origin: storage.wrapping_sub(base / Bitmap::RATIO) }
    }

    /// The address of the word that holds an address's bit.
    #[inline(always)]
    pub fn location(self, address: usize) -> usize {
        self.origin.wrapping_add((address >> CARD_SHIFT) * 8)
    }

    /// The storage for a card-aligned range.
    pub fn storage(self, range: Range<usize>) -> Range<usize> {
        self.location(range.start)..self.location(range.end)
    }

    #[inline(always)]
    fn word<'a>(self, address: usize) -> &'a AtomicU64 {
        word_at(self.location(address))
    }

    /// The bits of the card that holds `address`.
    #[inline(always)]
    pub fn card_bits(self, address: usize) -> u64 {
        // Acquire pairs with the setters: an object is complete before its start bit shows.
        self.word(address).load(Acquire)
    }

    #[inline(always)]
    pub fn prefetch(self, address: usize) {
        prefetch(self.location(address));
    }

    #[inline(always)]
    pub fn get(self, address: usize) -> bool {
        self.card_bits(address) >> position(address) & 1 != 0
    }

    /// Sets a bit in a card that no other thread is writing.
    #[inline(always)]
    pub fn set_owned(self, address: usize) {
        let word = self.word(address);
        // Release pairs with `card_bits`.
        word.store(word.load(Relaxed) | 1 << position(address), Release);
    }

    /// Sets a bit, and returns whether it was clear.
    #[inline(always)]
    pub fn claim(self, address: usize) -> bool {
        let bit = 1 << position(address);
        // Release pairs with `card_bits`.
        self.word(address).fetch_or(bit, Release) & bit == 0
    }

    /// Sets the bit of every word of an object, and returns whether the first was clear.
    #[inline(always)]
    pub fn claim_words(self, start: usize, bytes: usize) -> bool {
        let last = start + bytes - 8;
        let (head, tail) = (!0 << position(start), !0 >> (63 - position(last)));
        let one_card = (start ^ last) < CARD_BYTES;
        if !self.claim_bits(start, if one_card { head & tail } else { head }) {
            return false;
        }
        if !one_card {
            for card in (start >> CARD_SHIFT) + 1..last >> CARD_SHIFT {
                self.word(card << CARD_SHIFT).store(!0, Relaxed);
            }
            self.word(last).fetch_or(tail, Relaxed);
        }
        true
    }

    #[inline(always)]
    fn claim_bits(self, address: usize, bits: u64) -> bool {
        self.word(address).fetch_update(Relaxed, Relaxed, |old| (old & bits == 0).then_some(old | bits)).is_ok()
    }

    /// How many bits are set before `address` in its card.
    #[inline(always)]
    pub fn rank_in_card(self, address: usize) -> usize {
        (self.card_bits(address) & !(!0 << position(address))).count_ones() as usize
    }

    /// Clears a card-aligned range that no other thread is using.
    pub fn clear(self, range: Range<usize>) {
        zero(self.storage(range));
    }

    /// The first set bit at or after `from` and before the card-aligned `limit`.
    #[inline(always)]
    pub fn next(self, from: usize, limit: usize) -> Option<usize> {
        let (mut card, mut mask) = (from & !(CARD_BYTES - 1), !0 << position(from));
        while card < limit {
            let bits = self.card_bits(card) & mask;
            if bits != 0 {
                return Some(card + bits.trailing_zeros() as usize * 8);
            }
            (card, mask) = (card + CARD_BYTES, !0);
        }
        None
    }

    /// The last set bit in a card-aligned range.
    #[inline(always)]
    pub fn last(self, range: Range<usize>) -> Option<usize> {
        (range.start >> CARD_SHIFT..range.end >> CARD_SHIFT).rev().find_map(|card| {
            let bit = self.card_bits(card << CARD_SHIFT).checked_ilog2()?;
            Some((card << CARD_SHIFT) + bit as usize * 8)
        })
    }

    /// The set bits of a card-aligned range, in order.
    pub fn iter(self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(self.next(range.start, range.end), move |&bit| self.next(bit + 8, range.end))
    }
}
