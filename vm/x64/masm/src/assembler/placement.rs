//! What happens to finished code: shortening its branches, and filling in addresses.

use super::{Assembler, Fixup, UNBOUND, nops};

/// A stretch of code that relaxation may shorten.
struct Cut {
    /// Its index among the fixups.
    fixup: usize,
    start: u32,
    end: u32,
    is_shortened: bool,
    /// The bytes saved up to its end.
    saved: u32,
}

const SHORT_BRANCH_BYTES: u32 = 2;

/// Where an offset goes once the cuts before it are made.
fn shifted(cuts: &[Cut], offset: u32) -> u32 {
    let passed = cuts.partition_point(|cut| cut.end <= offset);
    offset - passed.checked_sub(1).map_or(0, |last| cuts[last].saved)
}

impl Assembler {
    /// Returns the machine code as it must be when placed at `origin`, which is below 2 GB.
    /// [`Assembler::label_offset`] keeps working afterwards.
    pub fn finish(&mut self, origin: usize) -> Vec<u8> {
        let mut code = std::mem::take(&mut self.code);
        let target = |label| i64::from(self.label_offset(label).expect("every label in use is bound"));
        for &(at, fixup) in &self.fixups {
            let (field, at) = (&mut code[at as usize..], i64::from(at));
            let value = match fixup {
                Fixup::Padding { .. } => continue,
                Fixup::Relative8(label) => {
                    field[0] = i8::try_from(target(label) - at - 1).expect("a short branch reaches its label") as u8;
                    continue;
                }
                Fixup::Branch { label, .. } | Fixup::Call(label) => target(label) - at - 4,
                Fixup::Absolute32(label) => {
                    origin as i64 + target(label) + i64::from(i32::from_le_bytes([0, 1, 2, 3].map(|i| field[i])))
                }
                Fixup::External32(address) => address as i64 - origin as i64 - at - 4,
            };
            field[..4].copy_from_slice(&i32::try_from(value).expect("code lies below 2 GB").to_le_bytes());
        }
        code
    }

    /// The offsets of the 32-bit fields that depend on the origin: each holds the address of a label or, where an
    /// address is given, the distance to that.
    pub fn relocations(&self) -> impl Iterator<Item = (u32, Option<usize>)> {
        self.fixups.iter().filter_map(|&(at, fixup)| match fixup {
            Fixup::Absolute32(_) => Some((at, None)),
            Fixup::External32(address) => Some((at, Some(address))),
            _ => None,
        })
    }

    /// Shortens the branches whose labels are near, and trims padding. Labels, all bound by now, move with the code.
    ///
    /// Padding starts at its longest, so no distance grows and no choice has to be undone.
    pub fn relax(&mut self) {
        let mut cuts = self.find_cuts();
        // The second round gains from what the first saved.
        for _ in 0..2 {
            for index in 0..cuts.len() {
                if let (false, Fixup::Branch { label, .. }) =
                    (cuts[index].is_shortened, self.fixups[cuts[index].fixup].1)
                {
                    let target = shifted(&cuts, self.labels[label.0 as usize]);
                    cuts[index].is_shortened = target.abs_diff(shifted(&cuts, cuts[index].end)) <= i8::MAX as u32;
                }
            }
            let mut saved = 0;
            for cut in &mut cuts {
                saved += if cut.is_shortened { cut.end - cut.start - SHORT_BRANCH_BYTES } else { 0 };
                cut.saved = saved;
            }
        }
        self.compact(&mut cuts);
        for offset in self.labels.iter_mut().filter(|offset| **offset != UNBOUND) {
            *offset = shifted(&cuts, *offset);
        }
    }

    fn find_cuts(&self) -> Vec<Cut> {
        let extents = self.fixups.iter().enumerate().filter_map(|(index, &(at, fixup))| match fixup {
            // A branch three times too long cannot be brought into reach.
            Fixup::Branch { label, conditional } if self.labels[label.0 as usize].abs_diff(at) < 3 * 128 => {
                Some((index, at - 1 - u32::from(conditional), at + 4))
            }
            Fixup::Padding { alignment, slack, .. } => Some((index, at, at + alignment - 1 - slack)),
            _ => None,
        });
        extents.map(|(fixup, start, end)| Cut { fixup, start, end, is_shortened: false, saved: 0 }).collect()
    }

    /// Copies the code with its cuts made, and moves the fixups.
    fn compact(&mut self, cuts: &mut [Cut]) {
        let old = std::mem::take(&mut self.code);
        let mut new = Vec::with_capacity(old.len());
        let (mut copied, mut moved, mut saved) = (0, 0, 0);
        for cut in cuts {
            new.extend_from_slice(&old[copied..cut.start as usize]);
            copied = cut.end as usize;
            self.fixups[moved..=cut.fixup].iter_mut().for_each(|(at, _)| *at -= saved);
            moved = cut.fixup + 1;
            let length = new.len() as u32;
            match self.fixups[cut.fixup].1 {
                Fixup::Padding { alignment, phase, slack } => {
                    let past = (length + alignment - phase) % alignment;
                    nops(if past <= slack { 0 } else { alignment - past }).for_each(|nop| new.extend_from_slice(nop));
                }
                Fixup::Branch { label, conditional } if cut.is_shortened => {
                    new.extend([if conditional { old[cut.start as usize + 1] - 0x10 } else { 0xeb }, 0]);
                    self.fixups[cut.fixup] = (length + 1, Fixup::Relative8(label));
                }
                _ => copied = cut.start as usize,
            }
            saved = (copied - new.len()) as u32;
            cut.saved = saved;
        }
        new.extend_from_slice(&old[copied..]);
        self.fixups[moved..].iter_mut().for_each(|(at, _)| *at -= saved);
        self.code = new;
    }
}
