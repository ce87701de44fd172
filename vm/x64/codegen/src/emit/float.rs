//! Scalar floating point, in the VEX encoding where the processor has it and otherwise in SSE2.

use roya_compiler::ir::{Type, Unary};
use std::convert::Into;

use roya_masm::Code::{self, *};
use roya_masm::{Cond, Mem, Operand, Q, Size, Xmm};
use roya_regalloc::Location;

use super::Emitter;
use super::integer::by_size;
use crate::lir::{Arg, FloatOp, Id};
use crate::machine::{Physical, XMM_TEMP};
use crate::select::size_of;

/// An instruction in SSE and in VEX.
type Forms = [Code; 2];

const XOR: Forms = [Xorps_xmm_xmmm128, VEX_Vxorps_xmm_xmm_xmmm128];
const OR: Forms = [Orps_xmm_xmmm128, VEX_Vorps_xmm_xmm_xmmm128];
const AND: Forms = [Andps_xmm_xmmm128, VEX_Vandps_xmm_xmm_xmmm128];

fn by_precision<T>(double: bool, single_form: T, double_form: T) -> T {
    if double { double_form } else { single_form }
}

/// The immediate of a rounding instruction.
pub(super) fn rounding_mode(op: Unary) -> i32 {
    const QUIETLY: i32 = 8;
    QUIETLY + i32::from(op == Unary::Floor) + 2 * i32::from(op == Unary::Ceil)
}

impl Emitter<'_> {
    /// An instruction that has the same two operands in both encodings.
    fn simple(&mut self, forms: Forms, first: impl Into<Operand>, second: impl Into<Operand>) {
        self.asm.op2(forms[usize::from(self.environment.cpu.modern)], first, second);
    }

    /// `dst = left op right`, where in SSE `right` is not `dst` unless `left` is too.
    fn combine(&mut self, [sse, vex]: Forms, dst: Xmm, left: Xmm, right: impl FnOnce(&mut Self) -> Operand) {
        if self.environment.cpu.modern {
            let right = right(self);
            self.asm.op3(vex, dst, left, right);
        } else {
            self.copy_float(dst, left);
            let right = right(self);
            self.asm.op2(sse, dst, right);
        }
    }

    pub(super) fn float_arg(&mut self, arg: Arg) -> Operand {
        match arg {
            Arg::Operand(id) if matches!(self.locations[usize::from(id.0)], Location::Reg(_)) => self.xmm(id).into(),
            _ => self.arg(arg).sized(Q),
        }
    }

    pub(super) fn copy_float(&mut self, dst: Xmm, src: Xmm) {
        if dst != src {
            self.simple([Movaps_xmm_xmmm128, VEX_Vmovaps_xmm_xmmm128], dst, src);
        }
    }

    pub(super) fn zero_float(&mut self, dst: Xmm) {
        self.combine(XOR, dst, dst, |_| dst.into());
    }

    pub(super) fn load_float(&mut self, double: bool, dst: Xmm, place: Mem) {
        let forms =
            by_precision(double, [Movss_xmm_xmmm32, VEX_Vmovss_xmm_m32], [Movsd_xmm_xmmm64, VEX_Vmovsd_xmm_m64]);
        self.simple(forms, dst, place);
    }

    pub(super) fn store_float(&mut self, double: bool, place: Mem, src: Xmm) {
        let forms =
            by_precision(double, [Movss_xmmm32_xmm, VEX_Vmovss_m32_xmm], [Movsd_xmmm64_xmm, VEX_Vmovsd_m64_xmm]);
        self.simple(forms, place, src);
    }

    pub(super) fn store_16_bytes(&mut self, place: Mem, src: Xmm) {
        self.simple([Movups_xmmm128_xmm, VEX_Vmovups_xmmm128_xmm], place, src);
    }

    /// Copies the low `size` bytes between any two registers.
    pub(super) fn transfer(&mut self, size: Size, dst: Physical, src: Physical) {
        match (dst, src) {
            (Physical::General(dst), Physical::General(src)) => self.asm.mov(size, dst, src),
            (Physical::Vector(dst), Physical::Vector(src)) => self.copy_float(dst, src),
            (Physical::Vector(dst), Physical::General(src)) => {
                let forms = by_size(size, [Movd_xmm_rm32, VEX_Vmovd_xmm_rm32], [Movq_xmm_rm64, VEX_Vmovq_xmm_rm64]);
                self.simple(forms, dst, src.sized(size));
            }
            (Physical::General(dst), Physical::Vector(src)) => {
                let forms = by_size(size, [Movd_rm32_xmm, VEX_Vmovd_rm32_xmm], [Movq_rm64_xmm, VEX_Vmovq_rm64_xmm]);
                self.simple(forms, dst.sized(size), src);
            }
        }
    }

    pub(super) fn compare_floats(&mut self, double: bool, left: Xmm, right: Operand) {
        let single = [Ucomiss_xmm_xmmm32, VEX_Vucomiss_xmm_xmmm32];
        self.simple(by_precision(double, single, [Ucomisd_xmm_xmmm64, VEX_Vucomisd_xmm_xmmm64]), left, right);
    }

    pub(super) fn float_binary(&mut self, op: FloatOp, double: bool, dst: Id, left: Id, right: Arg) {
        let forms = match (op, double) {
            (FloatOp::Add, false) => [Addss_xmm_xmmm32, VEX_Vaddss_xmm_xmm_xmmm32],
            (FloatOp::Add, true) => [Addsd_xmm_xmmm64, VEX_Vaddsd_xmm_xmm_xmmm64],
            (FloatOp::Sub, false) => [Subss_xmm_xmmm32, VEX_Vsubss_xmm_xmm_xmmm32],
            (FloatOp::Sub, true) => [Subsd_xmm_xmmm64, VEX_Vsubsd_xmm_xmm_xmmm64],
            (FloatOp::Mul, false) => [Mulss_xmm_xmmm32, VEX_Vmulss_xmm_xmm_xmmm32],
            (FloatOp::Mul, true) => [Mulsd_xmm_xmmm64, VEX_Vmulsd_xmm_xmm_xmmm64],
            (FloatOp::Div, false) => [Divss_xmm_xmmm32, VEX_Vdivss_xmm_xmm_xmmm32],
            (FloatOp::Div, true) => [Divsd_xmm_xmmm64, VEX_Vdivsd_xmm_xmm_xmmm64],
            (FloatOp::Min, false) => [Minss_xmm_xmmm32, VEX_Vminss_xmm_xmm_xmmm32],
            (FloatOp::Min, true) => [Minsd_xmm_xmmm64, VEX_Vminsd_xmm_xmm_xmmm64],
            (FloatOp::Max, false) => [Maxss_xmm_xmmm32, VEX_Vmaxss_xmm_xmm_xmmm32],
            (FloatOp::Max, true) => [Maxsd_xmm_xmmm64, VEX_Vmaxsd_xmm_xmm_xmmm64],
        };
        self.combine(forms, self.xmm(dst), self.xmm(left), |e| e.float_arg(right));
    }

    /// The instructions differ from `Math`'s functions only for two zeros or a NaN, and both compare as equal.
    pub(super) fn float_extreme(&mut self, is_max: bool, double: bool, dst: Id, [left, right]: [Id; 2]) {
        let (op, zeros) = if is_max { (FloatOp::Max, AND) } else { (FloatOp::Min, OR) };
        self.with_slow_path(
            |e, special| {
                e.compare_floats(double, e.xmm(left), e.xmm(right).into());
                e.asm.jcc(Cond::E, special);
                e.float_binary(op, double, dst, left, Arg::Operand(right));
            },
            move |e| {
                let [unordered, done] = e.asm.labels();
                e.asm.jcc_short(Cond::P, unordered);
                e.combine(zeros, e.xmm(dst), e.xmm(left), |e| e.xmm(right).into());
                e.asm.jmp_short(done);
                e.asm.bind(unordered);
                e.float_binary(FloatOp::Add, double, dst, left, Arg::Operand(right));
                e.asm.bind(done);
            },
        );
    }

    pub(super) fn float_unary(&mut self, op: Unary, double: bool, dst: Xmm, src: Xmm) {
        let sign = by_precision(double, 1 << 31, 1 << 63);
        match op {
            Unary::Neg | Unary::Abs => {
                let (forms, mask) = if op == Unary::Neg { (XOR, sign) } else { (AND, sign - 1) };
                let mask = self.constant(&u64::to_le_bytes(mask));
                self.load_float(true, XMM_TEMP, mask);
                self.combine(forms, dst, src, |_| XMM_TEMP.into());
            }
            Unary::Sqrt => {
                let single = [Sqrtss_xmm_xmmm32, VEX_Vsqrtss_xmm_xmm_xmmm32];
                let forms = by_precision(double, single, [Sqrtsd_xmm_xmmm64, VEX_Vsqrtsd_xmm_xmm_xmmm64]);
                self.combine(forms, dst, src, |_| src.into());
            }
            Unary::Rint | Unary::Floor | Unary::Ceil => {
                let code = by_precision(double, VEX_Vroundss_xmm_xmm_xmmm32_imm8, VEX_Vroundsd_xmm_xmm_xmmm64_imm8);
                self.asm.emit(code, &[dst.into(), src.into(), src.into(), rounding_mode(op).into()]);
            }
            _ => unreachable!("{op:?} is not an operation on one float"),
        }
    }

    pub(super) fn fused_multiply_add(&mut self, double: bool, [dst, left, right, addend]: [Xmm; 4]) {
        if dst == left || dst == right {
            let code = by_precision(double, VEX_Vfmadd213ss_xmm_xmm_xmmm32, VEX_Vfmadd213sd_xmm_xmm_xmmm64);
            self.asm.op3(code, dst, if dst == left { right } else { left }, addend);
        } else {
            self.copy_float(dst, addend);
            let code = by_precision(double, VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64);
            self.asm.op3(code, dst, left, right);
        }
    }

    pub(super) fn convert(&mut self, from: Type, to: Type, dst: Id, src: Id) {
        let forms = match (from, to) {
            (Type::Float, Type::Double) => [Cvtss2sd_xmm_xmmm32, VEX_Vcvtss2sd_xmm_xmm_xmmm32],
            (Type::Double, Type::Float) => [Cvtsd2ss_xmm_xmmm64, VEX_Vcvtsd2ss_xmm_xmm_xmmm64],
            (Type::Int, Type::Float) => [Cvtsi2ss_xmm_rm32, VEX_Vcvtsi2ss_xmm_xmm_rm32],
            (Type::Int, Type::Double) => [Cvtsi2sd_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm32],
            (Type::Long, Type::Float) => [Cvtsi2ss_xmm_rm64, VEX_Vcvtsi2ss_xmm_xmm_rm64],
            (Type::Long, Type::Double) => [Cvtsi2sd_xmm_rm64, VEX_Vcvtsi2sd_xmm_xmm_rm64],
            _ => return self.truncate(from == Type::Double, size_of(to), dst, src),
        };
        let dst = self.xmm(dst);
        match self.physical(src) {
            Physical::Vector(src) => self.combine(forms, dst, src, |_| src.into()),
            Physical::General(src) => {
                // The conversion keeps the rest of `dst`, and would wait for whatever wrote that.
                self.zero_float(dst);
                self.combine(forms, dst, dst, |_| src.sized(size_of(from)).into());
            }
        }
    }

    /// The processor gives `MIN` for NaN and for overflow, where Java wants 0 or the nearest bound.
    fn truncate(&mut self, double: bool, size: Size, dst: Id, src: Id) {
        let (dst, src) = (self.reg(dst), self.xmm(src));
        let forms = match (double, size) {
            (false, Q) => [Cvttss2si_r64_xmmm32, VEX_Vcvttss2si_r64_xmmm32],
            (false, _) => [Cvttss2si_r32_xmmm32, VEX_Vcvttss2si_r32_xmmm32],
            (true, Q) => [Cvttsd2si_r64_xmmm64, VEX_Vcvttsd2si_r64_xmmm64],
            (true, _) => [Cvttsd2si_r32_xmmm64, VEX_Vcvttsd2si_r32_xmmm64],
        };
        self.with_slow_path(
            |e, is_minimum| {
                e.simple(forms, dst.sized(size), src);
                e.asm.cmp(size, dst, 1);
                e.asm.jcc(Cond::O, is_minimum);
            },
            move |e| {
                let [ordered, done] = e.asm.labels();
                e.zero_float(XMM_TEMP);
                e.compare_floats(double, src, XMM_TEMP.into());
                e.asm.jcc_short(Cond::NP, ordered);
                e.asm.zero(dst);
                e.asm.jmp_short(done);
                e.asm.bind(ordered);
                e.asm.jcc_short(Cond::B, done);
                e.asm.not(size, dst);
                e.asm.bind(done);
            },
        );
    }
}
