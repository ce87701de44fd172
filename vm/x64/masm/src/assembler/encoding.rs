//! Prefixes, ModRM bytes and immediates. The integer instructions are most of all code, and encoding them here takes a
//! fraction of the time that the general encoder needs.

use super::{Assembler, Fixup};
use crate::{Mem, Op, Reg, Size};

const REX: u8 = 0x40;
/// In place of a base register, these mean "a SIB byte follows" and "no base".
const SIB: u8 = 4;
const NO_BASE: u8 = 5;
const NO_INDEX: u8 = 4;

/// What the `reg` field of a ModRM byte holds.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Reg(Reg),
    /// More bits of the opcode.
    Digit(u8),
}

/// Whether the register's low byte can be named only under a REX prefix.
fn needs_rex(reg: Reg, size: Size) -> bool {
    size == Size::B && reg.0 >= 4
}

impl Assembler {
    /// An instruction with a ModRM byte. `opcode` is one byte, or `0x0f` and another. `rm_size` differs from `size`
    /// only in extending moves.
    #[inline]
    pub(crate) fn encode(&mut self, size: Size, opcode: u16, field: Field, rm: Op, rm_size: Size) {
        let (reg, forced) = match field {
            Field::Reg(reg) => (reg.0, needs_rex(reg, size)),
            Field::Digit(digit) => (digit, false),
        };
        match rm {
            Op::Reg(rm) => {
                self.opcode(size, reg >> 3 << 2 | rm.0 >> 3, forced || needs_rex(rm, rm_size), opcode);
                self.code.push(0xc0 | (reg & 7) << 3 | rm.0 & 7);
            }
            Op::Mem(mem) => {
                let high = |reg: Option<Reg>| reg.map_or(0, |reg| reg.0 >> 3);
                self.opcode(size, reg >> 3 << 2 | high(mem.index) << 1 | high(mem.base), forced, opcode);
                self.address((reg & 7) << 3, mem);
            }
            Op::Imm(value) => panic!("opcode {opcode:#x} needs a register or memory, not {value:#x}"),
        }
    }

    /// An instruction whose register is in the low bits of its opcode.
    #[inline]
    pub(crate) fn encode_short(&mut self, size: Size, opcode: u16, reg: Reg) {
        self.opcode(size, reg.0 >> 3, needs_rex(reg, size), opcode | u16::from(reg.0 & 7));
    }

    /// An immediate for an operation of this size: its low bytes or, for `Q`, four that are sign-extended.
    #[inline]
    pub(crate) fn immediate(&mut self, size: Size, value: i64) {
        assert!(size != Size::Q || i32::try_from(value).is_ok(), "{value:#x} is not a 32-bit immediate");
        match size {
            Size::B => self.code.push(value as u8),
            Size::W => self.bytes(&(value as u16).to_le_bytes()),
            Size::D | Size::Q => self.bytes(&(value as u32).to_le_bytes()),
        }
    }

    #[inline]
    fn opcode(&mut self, size: Size, extensions: u8, needs_rex: bool, opcode: u16) {
        if size == Size::W {
            self.code.push(0x66);
        }
        let rex = REX | u8::from(size == Size::Q) << 3 | extensions;
        if rex != REX || needs_rex {
            self.code.push(rex);
        }
        if opcode > 0xff {
            self.code.push((opcode >> 8) as u8);
        }
        self.code.push(opcode as u8);
    }

    fn address(&mut self, reg_bits: u8, mem: Mem) {
        let base = mem.base.map_or(NO_BASE, |base| base.0 & 7);
        let (mode, displacement) = match (mem.base, mem.label, mem.disp) {
            (None, ..) => (0x00, Some(Size::D)),
            (_, None, 0) if base != NO_BASE => (0x00, None),
            (_, None, -128..=127) => (0x40, Some(Size::B)),
            _ => (0x80, Some(Size::D)),
        };
        if mem.index.is_none() && mem.base.is_some() && base != SIB {
            self.code.push(mode | reg_bits | base);
        } else {
            assert!(mem.index != Some(Reg(NO_INDEX)) && mem.scale.is_power_of_two(), "{mem:?} cannot be encoded");
            let index = mem.index.map_or(NO_INDEX, |index| index.0 & 7);
            self.bytes(&[mode | reg_bits | SIB, (mem.scale.trailing_zeros() as u8) << 6 | index << 3 | base]);
        }
        if let Some(label) = mem.label {
            self.fixups.push((self.offset(), Fixup::Absolute32(label)));
        }
        if let Some(size) = displacement {
            self.immediate(size, mem.disp.into());
        }
    }
}
