//! Integer arithmetic, and the values of comparisons.

use roya_compiler::ir::Unary;
use roya_masm::{Alu, B, Code, Cond, D, Mem, Q, RAX, RCX, RDX, Reg, Shift, Size};

use super::Emitter;
use crate::lir::{Arg, Test};

/// The 32-bit or the 64-bit form.
pub(super) fn by_size<T>(size: Size, narrow: T, wide: T) -> T {
    if size == Q { wide } else { narrow }
}

impl Emitter<'_> {
    /// Keeps the flags.
    pub(super) fn copy(&mut self, size: Size, dst: Reg, src: Arg) {
        if self.reg_of(src) != Some(dst) {
            let src = self.arg(src);
            self.asm.mov(size, dst, src);
        }
    }

    pub(super) fn extend(&mut self, dst: Reg, src: Arg, from: Size, to: Size, signed: bool) {
        let src = self.arg(src);
        if signed { self.asm.movsx(to, dst, from, src) } else { self.asm.movzx(dst, from, src) }
    }

    /// Puts one operand in `dst` and returns the other. They are exchanged only if the right one is there already.
    fn accumulate(&mut self, size: Size, dst: Reg, left: Arg, right: Arg) -> roya_masm::Op {
        let (left, right) = if self.reg_of(right) == Some(dst) { (right, left) } else { (left, right) };
        self.copy(size, dst, left);
        self.arg(right)
    }

    pub(super) fn alu(&mut self, op: Alu, size: Size, dst: Reg, left: Arg, right: Arg) {
        let sum = self.reg_of(left).filter(|&base| base != dst).and_then(|base| match (op, right) {
            (Alu::Add, Arg::Imm(value)) => Some(base.at(value)),
            (Alu::Sub, Arg::Imm(value)) => Some(base.at(value.checked_neg()?)),
            (Alu::Add, _) => self.reg_of(right).filter(|&index| index != dst).map(|index| base.at(0).indexed(index, 1)),
            _ => None,
        });
        match sum {
            Some(sum) => self.asm.lea(size, dst, sum),
            None => {
                let other = self.accumulate(size, dst, left, right);
                self.asm.alu(op, size, dst.into(), other);
            }
        }
    }

    pub(super) fn multiply(&mut self, size: Size, dst: Reg, left: Arg, right: Arg) {
        if let (Arg::Operand(_) | Arg::Memory(_), Arg::Imm(factor)) = (left, right) {
            let left = self.arg(left);
            return self.asm.imul_imm(size, dst, left, factor);
        }
        let other = self.accumulate(size, dst, left, right);
        self.asm.imul(size, dst, other);
    }

    pub(super) fn multiply_wide(&mut self, right: Arg) {
        let right = self.arg(right);
        self.asm.op1(Code::Imul_rm64, right.sized(Q));
    }

    pub(super) fn divide(&mut self, size: Size, divisor: Reg, may_be_minus_one: bool) {
        let divide = move |e: &mut Self| {
            if size == Q {
                e.asm.cqo()
            } else {
                e.asm.cdq()
            }
            e.asm.idiv(size, divisor);
        };
        if !may_be_minus_one {
            return divide(self);
        }
        // The processor faults on `MIN / -1`, where Java wraps.
        self.with_slow_path(
            |e, negate| {
                e.asm.cmp(size, divisor, -1);
                e.asm.jcc(Cond::E, negate);
                divide(e);
            },
            move |e| {
                e.asm.neg(size, RAX);
                e.asm.zero(RDX);
            },
        );
    }

    pub(super) fn shift(&mut self, op: Shift, size: Size, dst: Reg, src: Arg, count: Arg) {
        let modern = self.environment.cpu.modern;
        match (op, count, self.reg_of(src)) {
            (Shift::Shl, Arg::Imm(1), Some(src)) if src != dst => self.asm.lea(size, dst, src.at(0).indexed(src, 1)),
            (Shift::Shl, Arg::Imm(count @ (2 | 3)), Some(src)) if src != dst => {
                self.asm.lea(size, dst, Mem::absolute(0).indexed(src, 1 << count));
            }
            (Shift::Rol, Arg::Imm(count), _) if modern => {
                let code = by_size(size, Code::VEX_Rorx_r32_rm32_imm8, Code::VEX_Rorx_r64_rm64_imm8);
                let src = self.arg(src).sized(size);
                self.asm.op3(code, dst.sized(size), src, -count & by_size(size, 31, 63));
            }
            (Shift::Shl | Shift::Shr | Shift::Sar, Arg::Operand(count), _) if modern => {
                let code = match op {
                    Shift::Shl => by_size(size, Code::VEX_Shlx_r32_rm32_r32, Code::VEX_Shlx_r64_rm64_r64),
                    Shift::Shr => by_size(size, Code::VEX_Shrx_r32_rm32_r32, Code::VEX_Shrx_r64_rm64_r64),
                    _ => by_size(size, Code::VEX_Sarx_r32_rm32_r32, Code::VEX_Sarx_r64_rm64_r64),
                };
                let (src, count) = (self.arg(src).sized(size), self.reg(count).sized(size));
                self.asm.op3(code, dst.sized(size), src, count);
            }
            _ => {
                self.copy(size, dst, src);
                let count = if let Arg::Imm(count) = count { count.into() } else { RCX.into() };
                self.asm.shift(op, size, dst.into(), count);
            }
        }
    }

    pub(super) fn unary(&mut self, op: Unary, size: Size, dst: Reg, src: Arg) {
        let code = match op {
            Unary::LeadingZeros => by_size(size, Code::Lzcnt_r32_rm32, Code::Lzcnt_r64_rm64),
            Unary::TrailingZeros => by_size(size, Code::Tzcnt_r32_rm32, Code::Tzcnt_r64_rm64),
            Unary::BitCount => by_size(size, Code::Popcnt_r32_rm32, Code::Popcnt_r64_rm64),
            Unary::Neg => {
                self.copy(size, dst, src);
                return self.asm.neg(size, dst);
            }
            Unary::ReverseBytes => {
                self.copy(size, dst, src);
                return self.asm.bswap(size, dst);
            }
            _ => unreachable!("{op:?} is not an operation on one integer"),
        };
        let src = self.arg(src).sized(size);
        self.asm.op2(code, dst.sized(size), src);
    }

    /// Sets the flags. Returns the condition that means true, and what the parity flag means if it overrides that.
    pub(super) fn compare(&mut self, test: Test) -> (Cond, Option<bool>) {
        match test {
            Test::Compare { size, cond, left, right } => {
                if let (Some(left), Arg::Imm(0)) = (self.reg_of(left), right) {
                    self.asm.test(size, left, left);
                } else {
                    let (left, right) = (self.arg(left), self.arg(right));
                    self.asm.cmp(size, left, right);
                }
                (cond, None)
            }
            Test::Bits { size, cond, left, right } => {
                let size = if matches!(right, Arg::Imm(0..=0xff)) { B } else { size };
                let (left, right) = (self.arg(left), self.arg(right));
                self.asm.test(size, left, right);
                (cond, None)
            }
            Test::Float { double, cond, left, right } => {
                let right = self.float_arg(right);
                self.compare_floats(double, self.xmm(left), right);
                (cond, matches!(cond, Cond::E | Cond::NE).then_some(cond == Cond::NE))
            }
            Test::Subtype { .. } => unreachable!("a subtype test only branches"),
        }
    }

    pub(super) fn set(&mut self, dst: Reg, test: Test) {
        let (cond, if_unordered) = self.compare(test);
        let done = self.asm.label();
        if let Some(result) = if_unordered {
            self.asm.mov(D, dst, i32::from(result));
            self.asm.jcc_short(Cond::P, done);
        }
        self.asm.setcc(cond, dst);
        self.asm.movzx(dst, B, dst);
        self.asm.bind(done);
    }

    pub(super) fn select(&mut self, size: Size, dst: Reg, test: Test, yes: Arg, no: Arg) {
        let (cond, if_unordered) = self.compare(test);
        let cond = if self.reg_of(yes) == Some(dst) { cond.negate() } else { cond };
        let other = self.accumulate(size, dst, no, yes);
        self.asm.cmov(cond, size, dst, other);
        if if_unordered == Some(true) {
            self.asm.cmov(Cond::P, size, dst, other);
        }
    }

    pub(super) fn sign(&mut self, dst: Reg, test: Test, negated: bool, temp: Reg) {
        let (greater, _) = self.compare(test);
        self.asm.setcc(greater, dst);
        self.asm.setcc(greater.commute(), temp);
        self.asm.sub(B, dst, temp);
        if negated {
            self.asm.neg(B, dst);
        }
        self.asm.movsx(D, dst, B, dst);
    }
}
