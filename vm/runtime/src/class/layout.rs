//! Where fields go in an instance and in a mirror.

use std::cmp::Reverse;

use roya_classfile::BasicType;
use smallvec::SmallVec;

use super::Field;
use crate::metaspace::Arena;
use crate::vm;

const HEADER_SIZE: u32 = 8;
/// Two cache lines, since processors fetch them in pairs.
const CONTENDED_PADDING: u32 = 128;

#[derive(Clone, Copy)]
pub struct Layout {
    /// Where the instance fields end, unaligned.
    end: u32,
    /// Gaps below `end` that a subclass may fill: at most one each of 1, 2 and 4 bytes, or 0.
    holes: [u32; 3],
    /// The offsets of all reference fields of an instance, ascending.
    pub references: &'static [u32],
    /// The mirror's static references come first, from [`statics_start`](super::mirror::statics_start).
    pub static_references: u32,
    /// Where the static fields end in the mirror.
    pub mirror_size: u32,
}

impl Layout {
    pub(super) const EMPTY: Layout =
        Layout { end: HEADER_SIZE, holes: [0; 3], references: &[], static_references: 0, mirror_size: 0 };

    pub fn instance_size(&self) -> u32 {
        self.end.next_multiple_of(8)
    }

    /// Takes a hole if one fits, else goes to the end. What alignment skips becomes holes.
    fn place(&mut self, size: u32) -> u32 {
        let own = size.trailing_zeros() as usize;
        if let Some(larger) = (own..3).find(|&kind| self.holes[kind] != 0) {
            let offset = std::mem::take(&mut self.holes[larger]);
            (own..larger).for_each(|kind| self.holes[kind] = offset + (1 << kind));
            return offset;
        }
        while !self.end.is_multiple_of(size) {
            let kind = self.end.trailing_zeros();
            self.holes[kind as usize] = self.end;
            self.end += 1 << kind;
        }
        self.end += size;
        self.end - size
    }

    fn pad(&mut self) {
        self.holes = [0; 3];
        self.end = (self.end + CONTENDED_PADDING).next_multiple_of(8);
    }

    /// Lays out `fields` after those of the superclass, whose layout this is. Fields of one `@Contended` group
    /// share a number above 0, and are set apart from all others.
    pub(super) fn extend(mut self, fields: &mut [Field], groups: &[u32], is_contended: bool, arena: &Arena) -> Layout {
        let group = |index: usize| groups.get(index).copied().unwrap_or(0);
        let mut order: SmallVec<[usize; 32]> = (0..fields.len()).filter(|&index| !fields[index].is_static()).collect();
        order.sort_by_key(|&index| {
            (group(index), Reverse(size_of_field(fields[index].basic)), !fields[index].basic.is_reference())
        });
        if is_contended {
            self.pad();
        }
        let mut current = 0;
        for index in order {
            if std::mem::replace(&mut current, group(index)) != current {
                self.pad();
            }
            fields[index].offset = self.place(size_of_field(fields[index].basic));
        }
        if is_contended || current != 0 {
            self.pad();
        }
        let own = fields.iter().filter(|field| !field.is_static() && field.basic.is_reference());
        if own.clone().next().is_some() {
            let mut references: Vec<u32> =
                self.references.iter().copied().chain(own.map(|field| field.offset)).collect();
            references.sort_unstable();
            self.references = arena.copy(&references);
        }
        self
    }

    /// Lays out the static fields from `start`.
    pub(super) fn with_statics(self, fields: &mut [Field], start: u32) -> Layout {
        let mut order: SmallVec<[usize; 32]> = (0..fields.len()).filter(|&index| fields[index].is_static()).collect();
        order.sort_by_key(|&index| (!fields[index].basic.is_reference(), Reverse(size_of_field(fields[index].basic))));
        let mut mirror = Layout { end: start, ..Layout::EMPTY };
        for &index in &order {
            fields[index].offset = mirror.place(size_of_field(fields[index].basic));
        }
        let static_references = order.iter().filter(|&&index| fields[index].basic.is_reference()).count() as u32;
        Layout { static_references, mirror_size: mirror.instance_size(), ..self }
    }
}

fn size_of_field(basic: BasicType) -> u32 {
    basic.primitive_size().unwrap_or_else(|| vm().reference_size()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_aligned_apart_and_dense() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let mut layout = Layout::EMPTY;
            let mut used = [false; 512];
            let mut total = HEADER_SIZE;
            for _ in 0..random.usize(..40) {
                let size = 1 << random.u32(..4);
                let offset = layout.place(size);
                assert!(offset >= HEADER_SIZE && offset.is_multiple_of(size));
                for byte in offset..offset + size {
                    assert!(!std::mem::replace(&mut used[byte as usize], true));
                }
                total += size;
            }
            assert!(layout.end < total + 8);
        }
    }
}
