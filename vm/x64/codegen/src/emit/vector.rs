//! AVX2 operations on 256-bit vectors.

use roya_compiler::ir::{Binary, Cond, Kind, Unary};
use roya_masm::Code::{self, *};
use roya_masm::{D, Operand, Q, Reg, Xmm};

use super::Emitter;
use crate::lir::{Address, Arg};
use crate::machine::{Physical, XMM_SCRATCH, XMM_TEMP};
use crate::select::size_of;

fn instruction(op: Binary, lanes: Kind) -> Code {
    use {Binary::*, Kind::*};
    match (op, lanes) {
        (Add, Float) => VEX_Vaddps_ymm_ymm_ymmm256,
        (Sub, Float) => VEX_Vsubps_ymm_ymm_ymmm256,
        (Mul, Float) => VEX_Vmulps_ymm_ymm_ymmm256,
        (Binary::Div, Float) => VEX_Vdivps_ymm_ymm_ymmm256,
        (Add, Double) => VEX_Vaddpd_ymm_ymm_ymmm256,
        (Sub, Double) => VEX_Vsubpd_ymm_ymm_ymmm256,
        (Mul, Double) => VEX_Vmulpd_ymm_ymm_ymmm256,
        (Binary::Div, Double) => VEX_Vdivpd_ymm_ymm_ymmm256,
        (Min, Float) => VEX_Vminps_ymm_ymm_ymmm256,
        (Max, Float) => VEX_Vmaxps_ymm_ymm_ymmm256,
        (Min, Double) => VEX_Vminpd_ymm_ymm_ymmm256,
        (Max, Double) => VEX_Vmaxpd_ymm_ymm_ymmm256,
        (And, _) => VEX_Vpand_ymm_ymm_ymmm256,
        (Or, _) => VEX_Vpor_ymm_ymm_ymmm256,
        (Xor, _) => VEX_Vpxor_ymm_ymm_ymmm256,
        (Add, Byte) => VEX_Vpaddb_ymm_ymm_ymmm256,
        (Add, Short) => VEX_Vpaddw_ymm_ymm_ymmm256,
        (Add, Int) => VEX_Vpaddd_ymm_ymm_ymmm256,
        (Add, Long) => VEX_Vpaddq_ymm_ymm_ymmm256,
        (Sub, Byte) => VEX_Vpsubb_ymm_ymm_ymmm256,
        (Sub, Short) => VEX_Vpsubw_ymm_ymm_ymmm256,
        (Sub, Int) => VEX_Vpsubd_ymm_ymm_ymmm256,
        (Sub, Long) => VEX_Vpsubq_ymm_ymm_ymmm256,
        (Mul, Short) => VEX_Vpmullw_ymm_ymm_ymmm256,
        (Mul, Int) => VEX_Vpmulld_ymm_ymm_ymmm256,
        (Min, Int) => VEX_Vpminsd_ymm_ymm_ymmm256,
        (Max, Int) => VEX_Vpmaxsd_ymm_ymm_ymmm256,
        (Shl, Short) => VEX_Vpsllw_ymm_ymm_imm8,
        (Shl, Int) => VEX_Vpslld_ymm_ymm_imm8,
        (Shl, Long) => VEX_Vpsllq_ymm_ymm_imm8,
        (Ushr, Int) => VEX_Vpsrld_ymm_ymm_imm8,
        (Ushr, Long) => VEX_Vpsrlq_ymm_ymm_imm8,
        (Shr, Int) => VEX_Vpsrad_ymm_ymm_imm8,
        _ => unreachable!("no {op:?} on lanes of {lanes:?}"),
    }
}

/// The immediate of `vcmpps`, in its quiet forms.
fn predicate(cond: Cond) -> i32 {
    match cond {
        Cond::Eq => 0x00,
        Cond::Ne => 0x04,
        Cond::Lt => 0x11,
        Cond::Le => 0x12,
        Cond::AboveEq => 0x15,
        Cond::Above => 0x16,
        Cond::Below => 0x19,
        Cond::BelowEq => 0x1a,
        Cond::Ge => 0x1d,
        Cond::Gt => 0x1e,
        Cond::Subtype | Cond::NotSubtype => unreachable!("not a comparison"),
    }
}

impl Emitter<'_> {
    pub(super) fn vector_constant(&mut self, dst: Xmm, base: Option<i32>) {
        let lanes = (0..8).map(|lane| base.map_or(lane as i32, |base| base.wrapping_pow(7 - lane)));
        let place = self.constant(&lanes.flat_map(i32::to_le_bytes).collect::<Vec<u8>>());
        self.asm.op2(VEX_Vmovups_ymm_ymmm256, dst.y(), place);
    }

    pub(super) fn load_vector(&mut self, element: Kind, lanes: Kind, dst: Xmm, address: Address) {
        use Kind::*;
        let code = match (element, lanes) {
            (Boolean, Short) => VEX_Vpmovzxbw_ymm_xmmm128,
            (Boolean, Int) => VEX_Vpmovzxbd_ymm_xmmm64,
            (Boolean, Long) => VEX_Vpmovzxbq_ymm_xmmm32,
            (Byte, Short) => VEX_Vpmovsxbw_ymm_xmmm128,
            (Byte, Int) => VEX_Vpmovsxbd_ymm_xmmm64,
            (Byte, Long) => VEX_Vpmovsxbq_ymm_xmmm32,
            (Char, Int) => VEX_Vpmovzxwd_ymm_xmmm128,
            (Char, Long) => VEX_Vpmovzxwq_ymm_xmmm64,
            (Short, Int) => VEX_Vpmovsxwd_ymm_xmmm128,
            (Short, Long) => VEX_Vpmovsxwq_ymm_xmmm64,
            (Int, Long) => VEX_Vpmovsxdq_ymm_xmmm128,
            _ => VEX_Vmovups_ymm_ymmm256,
        };
        let place = self.mem(address);
        self.asm.op2(code, dst.y(), place);
    }

    pub(super) fn vector_unary(&mut self, op: Unary, lanes: Kind, dst: Xmm, src: Xmm) {
        let code = match (op, lanes) {
            (Unary::Neg, Kind::Int | Kind::Long) => {
                self.zero_float(XMM_TEMP);
                return self.asm.op3(instruction(Binary::Sub, lanes), dst.y(), XMM_TEMP.y(), src.y());
            }
            (Unary::Neg | Unary::Abs, _) => {
                let signs: u64 = if lanes == Kind::Float { 1 << 63 | 1 << 31 } else { 1 << 63 };
                let (op, mask) = if op == Unary::Neg { (Binary::Xor, signs) } else { (Binary::And, !signs) };
                let mask = self.constant(&mask.to_le_bytes().repeat(4));
                return self.asm.op3(instruction(op, lanes), dst.y(), src.y(), mask);
            }
            (Unary::Sqrt, Kind::Float) => VEX_Vsqrtps_ymm_ymmm256,
            (Unary::Sqrt, Kind::Double) => VEX_Vsqrtpd_ymm_ymmm256,
            (Unary::Convert, Kind::Float) => VEX_Vcvtdq2ps_ymm_ymmm256,
            _ => unreachable!("no {op:?} on lanes of {lanes:?}"),
        };
        self.asm.op2(code, dst.y(), src.y());
    }

    pub(super) fn vector_compare(&mut self, cond: Cond, lanes: Kind, dst: Xmm, [a, b]: [Xmm; 2]) {
        if lanes.ty().is_float() {
            let code =
                if lanes == Kind::Float { VEX_Vcmpps_ymm_ymm_ymmm256_imm8 } else { VEX_Vcmppd_ymm_ymm_ymmm256_imm8 };
            return self.asm.emit(code, &[dst.y().into(), a.y().into(), b.y().into(), predicate(cond).into()]);
        }
        let codes = match cond {
            Cond::Eq => [
                VEX_Vpcmpeqb_ymm_ymm_ymmm256,
                VEX_Vpcmpeqw_ymm_ymm_ymmm256,
                VEX_Vpcmpeqd_ymm_ymm_ymmm256,
                VEX_Vpcmpeqq_ymm_ymm_ymmm256,
            ],
            _ => [
                VEX_Vpcmpgtb_ymm_ymm_ymmm256,
                VEX_Vpcmpgtw_ymm_ymm_ymmm256,
                VEX_Vpcmpgtd_ymm_ymm_ymmm256,
                VEX_Vpcmpgtq_ymm_ymm_ymmm256,
            ],
        };
        self.asm.op3(codes[usize::from(lanes.log_size(3))], dst.y(), a.y(), b.y());
    }

    pub(super) fn blend(&mut self, dst: Xmm, [mask, x, y]: [Xmm; 3]) {
        self.asm.emit(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, &[dst, y, x, mask].map(|xmm| xmm.y().into()));
    }

    pub(super) fn signs(&mut self, dst: Reg, mask: Xmm) {
        self.asm.op2(VEX_Vpmovmskb_r32_ymm, dst.sized(D), mask.y());
    }

    pub(super) fn store_vector(&mut self, element: Kind, lanes: Kind, address: Address, value: Xmm) {
        let (place, [narrow, wide]) = (self.mem(address), [element, lanes].map(|kind| 1u8 << kind.log_size(3)));
        if narrow == wide {
            return self.asm.op2(VEX_Vmovups_ymmm256_ymm, place, value.y());
        }
        // Bytes move only within a half, so each half gathers its own where they will lie, and zeroes the rest.
        const ZERO: u8 = 0x80;
        let from_each = 16 / wide * narrow;
        let source = |byte: u8| {
            let own = (byte % 16).checked_sub(byte / 16 * from_each).filter(|&own| own < from_each);
            own.map_or(ZERO, |own| own / narrow * wide + own % narrow)
        };
        let order = self.constant(&(0..32).map(source).collect::<Vec<u8>>());
        self.asm.op3(VEX_Vpshufb_ymm_ymm_ymmm256, XMM_TEMP.y(), value.y(), order);
        self.asm.op3(VEX_Vextracti128_xmmm128_ymm_imm8, XMM_SCRATCH, XMM_TEMP.y(), 1);
        self.asm.op3(VEX_Vpor_xmm_xmm_xmmm128, XMM_TEMP, XMM_TEMP, XMM_SCRATCH);
        if from_each == 8 { self.store_16_bytes(place, XMM_TEMP) } else { self.store_float(true, place, XMM_TEMP) }
    }

    pub(super) fn broadcast(&mut self, lanes: Kind, dst: Xmm, src: Physical) {
        let code = [
            VEX_Vpbroadcastb_ymm_xmmm8,
            VEX_Vpbroadcastw_ymm_xmmm16,
            VEX_Vpbroadcastd_ymm_xmmm32,
            VEX_Vpbroadcastq_ymm_xmmm64,
        ];
        self.transfer(Q, Physical::Vector(dst), src);
        self.asm.op2(code[usize::from(lanes.log_size(3))], dst.y(), dst);
    }

    pub(super) fn vector_binary(&mut self, op: Binary, lanes: Kind, dst: Xmm, left: Xmm, right: Arg) {
        if let (Binary::Shr, Kind::Long, Arg::Imm(count)) = (op, lanes, right) {
            // There is no such instruction. Flipping and subtracting the shifted sign extends it.
            let sign = self.constant(&(1u64 << (63 - count)).to_le_bytes().repeat(4));
            self.asm.op3(instruction(Binary::Ushr, lanes), dst.y(), left.y(), count);
            for op in [Binary::Xor, Binary::Sub] {
                self.asm.op3(instruction(op, lanes), dst.y(), dst.y(), sign);
            }
            return;
        }
        let right: Operand = match right {
            Arg::Operand(id) => self.xmm(id).y().into(),
            _ => self.arg(right).sized(Q),
        };
        if (op, lanes) == (Binary::Mul, Kind::Long) {
            return self.multiply_longs(dst, left, right);
        }
        self.asm.op3(instruction(op, lanes), dst.y(), left.y(), right);
    }

    /// The product of the low halves, plus the two cross products in the high half.
    fn multiply_longs(&mut self, dst: Xmm, left: Xmm, right: Operand) {
        const SWAP_HALVES: i32 = 0b10_11_00_01;
        let (cross, other) = (XMM_TEMP.y(), XMM_SCRATCH.y());
        self.asm.op3(VEX_Vpshufd_ymm_ymmm256_imm8, cross, right, SWAP_HALVES);
        self.asm.op3(instruction(Binary::Mul, Kind::Int), cross, cross, left.y());
        self.asm.op3(instruction(Binary::Ushr, Kind::Long), other, cross, 32);
        self.asm.op3(instruction(Binary::Add, Kind::Int), cross, cross, other);
        self.asm.op3(instruction(Binary::Shl, Kind::Long), cross, cross, 32);
        self.asm.op3(VEX_Vpmuludq_ymm_ymm_ymmm256, dst.y(), left.y(), right);
        self.asm.op3(instruction(Binary::Add, Kind::Long), dst.y(), dst.y(), cross);
    }

    /// Combines the upper half with the lower until one lane is left.
    pub(super) fn reduce(&mut self, op: Binary, lanes: Kind, dst: Reg, src: Xmm) {
        let (total, upper, code) = (XMM_TEMP, XMM_SCRATCH, instruction(op, lanes));
        self.asm.op3(VEX_Vextracti128_xmmm128_ymm_imm8, upper, src.y(), 1);
        self.asm.op3(code, total.y(), src.y(), upper.y());
        for bytes in [8, 4].into_iter().filter(|&bytes| bytes >= 1 << lanes.log_size(3)) {
            self.asm.op3(VEX_Vpsrldq_xmm_xmm_imm8, upper, total, bytes);
            self.asm.op3(code, total.y(), total.y(), upper.y());
        }
        self.transfer(size_of(lanes.ty()), Physical::General(dst), Physical::Vector(total));
    }

    /// Before other code runs: upper halves left in use would slow its SSE instructions down.
    pub(super) fn end_vectors(&mut self) {
        if self.uses_vectors {
            self.asm.vzeroupper();
        }
    }
}
