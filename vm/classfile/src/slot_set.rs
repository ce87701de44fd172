//! Sets of small numbers: local-variable and operand-stack slots, bcis and blocks.

use smallvec::SmallVec;

/// A bit set of fixed capacity. It allocates nothing for up to 128 slots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlotSet(SmallVec<[u64; 2]>);

impl SlotSet {
    pub fn new(capacity: usize) -> Self {
        Self(SmallVec::from_elem(0, capacity.div_ceil(64)))
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.0.get(slot / 64).is_some_and(|word| word >> (slot % 64) & 1 != 0)
    }

    /// Adds or removes `slot`. It does not panic for a slot beyond the capacity, and may ignore it.
    #[inline]
    pub fn set(&mut self, slot: usize, member: bool) {
        if let Some(word) = self.0.get_mut(slot / 64) {
            *word = *word & !(1 << (slot % 64)) | u64::from(member) << (slot % 64);
        }
    }

    /// The members in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(position, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
                rest &= rest - 1;
                Some(position * 64 + bit)
            })
        })
    }

    /// Replaces each word by `operation` of it and `other`'s word, and returns whether any changed.
    #[inline]
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> bool {
        let mut changed = false;
        for (word, &other) in self.0.iter_mut().zip(&other.0) {
            let old = std::mem::replace(word, operation(*word, other));
            changed |= old != *word;
        }
        changed
    }

    pub fn union_with(&mut self, other: &Self) -> bool {
        self.combine(other, |a, b| a | b)
    }

    pub fn intersect_with(&mut self, other: &Self) -> bool {
        self.combine(other, |a, b| a & b)
    }

    pub fn subtract(&mut self, other: &Self) -> bool {
        self.combine(other, |a, b| a & !b)
    }
}
