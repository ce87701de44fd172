//! Machine registers, sets of them, and which value each one holds.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use crate::{Kind, VReg};

const REGISTER_LIMIT: usize = 32;

/// A machine register, numbered below 32 by the client.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Reg(pub u8);

impl Reg {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize % REGISTER_LIMIT
    }
}

/// A set of registers, one bit each. It iterates from the lowest number up.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegSet(pub u32);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const ALL: RegSet = RegSet(u32::MAX);

    #[inline]
    pub const fn of(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn size(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    #[inline]
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    #[inline]
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    #[inline]
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

impl BitOrAssign<Reg> for RegSet {
    #[inline]
    fn bitor_assign(&mut self, reg: Reg) {
        *self = *self | RegSet::of(reg);
    }
}

impl SubAssign<Reg> for RegSet {
    #[inline]
    fn sub_assign(&mut self, reg: Reg) {
        *self = *self - RegSet::of(reg);
    }
}

/// The registers that the allocator may hand out.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// For [`Kind::Int`] and [`Kind::Ref`].
    pub general: RegSet,
    /// For [`Kind::Float`] and [`Kind::Vector`].
    pub float: RegSet,
}

impl Machine {
    #[inline]
    pub(crate) fn bank(&self, kind: Kind) -> RegSet {
        if kind.is_general() { self.general } else { self.float }
    }
}

/// The registers' contents at one point. A value is in at most one register, and a live value that
/// is in none is in its stack slot, or is a constant.
#[derive(Clone, Copy)]
pub(crate) struct RegisterFile {
    values: [VReg; REGISTER_LIMIT],
    pub occupied: RegSet,
    /// The occupied registers whose value has no other copy.
    pub dirty: RegSet,
}

impl RegisterFile {
    pub const EMPTY: RegisterFile =
        RegisterFile { values: [VReg(0); REGISTER_LIMIT], occupied: RegSet::EMPTY, dirty: RegSet::EMPTY };

    /// The value of an occupied register.
    #[inline]
    pub fn value(&self, reg: Reg) -> VReg {
        debug_assert!(self.occupied.contains(reg));
        self.values[reg.index()]
    }

    pub fn find(&self, value: VReg) -> Option<Reg> {
        self.occupied.iter().find(|reg| self.values[reg.index()] == value)
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, value: VReg, dirty: bool) {
        debug_assert!(!self.occupied.contains(reg));
        self.values[reg.index()] = value;
        self.occupied |= reg;
        if dirty {
            self.dirty |= reg;
        }
    }

    #[inline]
    pub fn clear(&mut self, reg: Reg) {
        self.occupied -= reg;
        self.dirty -= reg;
    }
}
