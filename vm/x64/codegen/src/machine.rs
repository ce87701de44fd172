//! The processor: its features, and its registers as the allocator numbers them.

use roya_masm::{RBP, RSP, Reg, THREAD, Xmm};
use roya_regalloc::{self as regalloc, Machine, RegSet};

/// The optional instructions that generated code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    /// The x86-64-v3 level: AVX2, FMA, BMI1, BMI2, `lzcnt`, `popcnt` and SSE4. Without it, code keeps to SSE2, and
    /// the graph must have no fused multiply-add, rounding, bit count or vector.
    pub modern: bool,
}

impl Cpu {
    pub fn detect() -> Cpu {
        use std::arch::is_x86_feature_detected as has;
        Cpu { modern: has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") }
    }
}

const FIRST_XMM: u8 = roya_code::Register::FIRST_VECTOR;

/// Free for use within one instruction of the low-level IR, or one move.
pub(crate) const XMM_TEMP: Xmm = Xmm(14);
/// The allocator's scratch location.
pub(crate) const XMM_SCRATCH: Xmm = Xmm(15);

pub(crate) const MACHINE: Machine = Machine {
    general: RegSet(0xffff & !(1 << RSP.0 | 1 << RBP.0 | 1 << THREAD.0)),
    float: RegSet(((1 << XMM_TEMP.0) - 1) << FIRST_XMM),
};

/// What a C function may change: all but `rbx`, `rbp`, `rsp` and `r12` to `r15`.
pub(crate) const C_CLOBBERS: RegSet = RegSet(0xffff_0fc7);

pub(crate) fn general(reg: Reg) -> regalloc::Reg {
    regalloc::Reg(reg.0)
}

pub(crate) fn vector(xmm: Xmm) -> regalloc::Reg {
    regalloc::Reg(FIRST_XMM + xmm.0)
}

/// A register of either bank.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Physical {
    General(Reg),
    Vector(Xmm),
}

impl From<regalloc::Reg> for Physical {
    #[inline]
    fn from(reg: regalloc::Reg) -> Physical {
        match reg.0.checked_sub(FIRST_XMM) {
            Some(number) => Physical::Vector(Xmm(number)),
            None => Physical::General(Reg(reg.0)),
        }
    }
}

/// The offset from `rbp` of a stack slot. Slots descend from below the word that holds a redirected return address.
pub(crate) fn slot_offset(slot: u32) -> i32 {
    roya_code::ORIGINAL_PC_OFFSET - 8 * (slot as i32 + 1)
}
