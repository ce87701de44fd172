//! AVX2 operations on 256-bit vectors.

use roya_compiler::ir::{Binary, Cond, Kind, Unary};
use roya_masm::Code::{self, *};
use roya_masm::{Operand, Q, Reg, Xmm};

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

    /// The processor compares for "equal" and "greater" only.
    pub(super) fn vector_select(&mut self, cond: Cond, lanes: Kind, dst: Xmm, [a, b, x, y]: [Xmm; 4]) {
        let (a, b) = if matches!(cond, Cond::Lt | Cond::Ge) { (b, a) } else { (a, b) };
        let (x, y) = if matches!(cond, Cond::Ne | Cond::Le | Cond::Ge) { (y, x) } else { (x, y) };
        let code = match (cond, lanes) {
            (Cond::Eq | Cond::Ne, Kind::Int) => VEX_Vpcmpeqd_ymm_ymm_ymmm256,
            (Cond::Eq | Cond::Ne, _) => VEX_Vpcmpeqq_ymm_ymm_ymmm256,
            (_, Kind::Int) => VEX_Vpcmpgtd_ymm_ymm_ymmm256,
            _ => VEX_Vpcmpgtq_ymm_ymm_ymmm256,
        };
        self.asm.op3(code, XMM_TEMP.y(), a.y(), b.y());
        self.asm.emit(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, &[dst, y, x, XMM_TEMP].map(|xmm| xmm.y().into()));
    }

    pub(super) fn store_vector(&mut self, address: Address, value: Xmm) {
        let place = self.mem(address);
        self.asm.op2(VEX_Vmovups_ymmm256_ymm, place, value.y());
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
        let right: Operand = match right {
            Arg::Operand(id) => self.xmm(id).y().into(),
            _ => self.arg(right).sized(Q),
        };
        self.asm.op3(instruction(op, lanes), dst.y(), left.y(), right);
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
