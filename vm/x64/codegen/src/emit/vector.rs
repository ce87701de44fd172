//! Operations on vectors: AVX2 for 256 bits, and AVX-512 for 512.

use roya_compiler::ir::{Binary, Cond, Kind, Width};
use roya_masm::Code::{self, *};
use roya_masm::{Assembler, D, Mem, Operand, Q, Reg, Register, Xmm};

use super::Emitter;
use crate::lir::{Arg, VectorOp};
use crate::machine::{Physical, XMM_SCRATCH, XMM_TEMP};
use crate::select::size_of;

/// An instruction for each [`Width`].
pub(super) type Forms = [Code; 2];

const LOAD: Forms = [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512];
const STORE: Forms = [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm];
/// AVX-512 compares into a mask register. No value stays in it beyond one operation of the IR.
const MASK: Register = Register::K1;

/// The narrow forms of a `Long` `Mul` and `Shr` are not instructions, and those of its `Min` and `Max` need AVX-512.
fn binary_forms(op: Binary, lanes: Kind) -> Forms {
    use {Binary::*, Kind::*};
    match (op, lanes) {
        (Add, Float) => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        (Sub, Float) => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        (Mul, Float) => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        (Binary::Div, Float) => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        (Add, Double) => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        (Sub, Double) => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        (Mul, Double) => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Div, Double) => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        (Min, Float) => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
        (Max, Float) => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
        (Min, Double) => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Max, Double) => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        (And, _) => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        (Or, _) => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        (Xor, _) => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        (Add, Byte) => [VEX_Vpaddb_ymm_ymm_ymmm256, EVEX_Vpaddb_zmm_k1z_zmm_zmmm512],
        (Add, Short) => [VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512],
        (Add, Int) => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        (Add, Long) => [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64],
        (Sub, Byte) => [VEX_Vpsubb_ymm_ymm_ymmm256, EVEX_Vpsubb_zmm_k1z_zmm_zmmm512],
        (Sub, Short) => [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
        (Sub, Int) => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        (Sub, Long) => [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
        (Mul, Short) => [VEX_Vpmullw_ymm_ymm_ymmm256, EVEX_Vpmullw_zmm_k1z_zmm_zmmm512],
        (Mul, Int) => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        (Mul, Long) => [INVALID, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64],
        (Min, Int) => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        (Max, Int) => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        (Min, Long) => [EVEX_Vpminsq_ymm_k1z_ymm_ymmm256b64, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64],
        (Max, Long) => [EVEX_Vpmaxsq_ymm_k1z_ymm_ymmm256b64, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64],
        (Shl, Short) => [VEX_Vpsllw_ymm_ymm_imm8, EVEX_Vpsllw_zmm_k1z_zmmm512_imm8],
        (Shl, Int) => [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
        (Shl, Long) => [VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8],
        (Ushr, Short) => [VEX_Vpsrlw_ymm_ymm_imm8, EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8],
        (Shr, Short) => [VEX_Vpsraw_ymm_ymm_imm8, EVEX_Vpsraw_zmm_k1z_zmmm512_imm8],
        (Ushr, Int) => [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
        (Ushr, Long) => [VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8],
        (Shr, Int) => [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
        (Shr, Long) => [INVALID, EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8],
        _ => unreachable!("no {op:?} on lanes of {lanes:?}"),
    }
}

/// The shifts that take a count from each lane.
fn varying_shift_forms(op: Binary, lanes: Kind) -> Option<Forms> {
    use {Binary::*, Kind::*};
    Some(match (op, lanes) {
        (Shl, Int) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        (Shl, Long) => [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
        (Ushr, Int) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        (Ushr, Long) => [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
        (Shr, Int) => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        (Shr, Long) => [EVEX_Vpsravq_ymm_k1z_ymm_ymmm256b64, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64],
        _ => return None,
    })
}

fn load_forms(element: Kind, lanes: Kind) -> Forms {
    use Kind::*;
    match (element, lanes) {
        (Boolean, Short) => [VEX_Vpmovzxbw_ymm_xmmm128, EVEX_Vpmovzxbw_zmm_k1z_ymmm256],
        (Boolean, Int) => [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128],
        (Boolean, Long) => [VEX_Vpmovzxbq_ymm_xmmm32, EVEX_Vpmovzxbq_zmm_k1z_xmmm64],
        (Byte, Short) => [VEX_Vpmovsxbw_ymm_xmmm128, EVEX_Vpmovsxbw_zmm_k1z_ymmm256],
        (Byte, Int) => [VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128],
        (Byte, Long) => [VEX_Vpmovsxbq_ymm_xmmm32, EVEX_Vpmovsxbq_zmm_k1z_xmmm64],
        (Char, Int) => [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
        (Char, Long) => [VEX_Vpmovzxwq_ymm_xmmm64, EVEX_Vpmovzxwq_zmm_k1z_xmmm128],
        (Short, Int) => [VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256],
        (Short, Long) => [VEX_Vpmovsxwq_ymm_xmmm64, EVEX_Vpmovsxwq_zmm_k1z_xmmm128],
        (Int, Long) => [VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256],
        _ => LOAD,
    }
}

/// By the logarithm of a lane's size, as are the next four.
const BROADCAST: [Forms; 4] = [
    [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
    [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
    [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
    [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
];
const EQUAL: [Forms; 4] = [
    [VEX_Vpcmpeqb_ymm_ymm_ymmm256, EVEX_Vpcmpeqb_kr_k1_zmm_zmmm512],
    [VEX_Vpcmpeqw_ymm_ymm_ymmm256, EVEX_Vpcmpeqw_kr_k1_zmm_zmmm512],
    [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32],
    [VEX_Vpcmpeqq_ymm_ymm_ymmm256, EVEX_Vpcmpeqq_kr_k1_zmm_zmmm512b64],
];
const GREATER: [Forms; 4] = [
    [VEX_Vpcmpgtb_ymm_ymm_ymmm256, EVEX_Vpcmpgtb_kr_k1_zmm_zmmm512],
    [VEX_Vpcmpgtw_ymm_ymm_ymmm256, EVEX_Vpcmpgtw_kr_k1_zmm_zmmm512],
    [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32],
    [VEX_Vpcmpgtq_ymm_ymm_ymmm256, EVEX_Vpcmpgtq_kr_k1_zmm_zmmm512b64],
];
const BLEND: [Code; 4] = [
    EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512,
    EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512,
    EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32,
    EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64,
];
const SPREAD_MASK: [Code; 4] = [EVEX_Vpmovm2b_zmm_kr, EVEX_Vpmovm2w_zmm_kr, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr];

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

/// The lanes and the width of one operation.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub lanes: Kind,
    pub width: Width,
}

impl Shape {
    pub(super) fn is_wide(self) -> bool {
        self.width == Width::Wide
    }

    pub(super) fn log_lane_size(self) -> usize {
        self.lanes.log_size(3).into()
    }

    fn lacks_extremum(self, op: Binary) -> bool {
        matches!((op, self.lanes, self.width), (Binary::Min | Binary::Max, Kind::Long, Width::Narrow))
    }

    pub(super) fn form(self, forms: Forms) -> Code {
        forms[usize::from(self.is_wide())]
    }

    pub(super) fn code(self, op: Binary) -> Code {
        self.form(binary_forms(op, self.lanes))
    }

    pub fn register(self, xmm: Xmm) -> Register {
        if self.is_wide() { xmm.z() } else { xmm.y() }
    }

    pub(super) fn half_register(self, xmm: Xmm) -> Operand {
        if self.is_wide() { xmm.y().into() } else { xmm.into() }
    }

    pub fn load(self, asm: &mut Assembler, dst: Xmm, src: Operand) {
        asm.op2(self.form(LOAD), self.register(dst), src);
    }

    pub fn store(self, asm: &mut Assembler, place: Mem, src: Xmm) {
        asm.op2(self.form(STORE), place, self.register(src));
    }
}

impl Emitter<'_> {
    pub(super) fn vector(&mut self, op: VectorOp, shape: Shape) {
        match op {
            VectorOp::Constant { dst, base } => {
                let count = shape.width.bytes() / 4;
                let lanes = (0..count).map(|lane| base.map_or(lane as i32, |base| base.wrapping_pow(count - 1 - lane)));
                let (dst, place) =
                    (self.xmm(dst), self.constant(&lanes.flat_map(i32::to_le_bytes).collect::<Vec<_>>()));
                shape.load(&mut self.asm, dst, place.into());
            }
            VectorOp::Load { element, dst, address } => {
                let (dst, place) = (shape.register(self.xmm(dst)), self.mem(address));
                self.asm.op2(shape.form(load_forms(element, shape.lanes)), dst, place);
            }
            VectorOp::Store { element, address, value } => {
                let place = self.mem(address);
                self.store_vector(element, shape, place, self.xmm(value));
            }
            VectorOp::Broadcast { dst, src } => {
                let dst = self.xmm(dst);
                self.transfer(Q, Physical::Vector(dst), self.physical(src));
                self.asm.op2(shape.form(BROADCAST[shape.log_lane_size()]), shape.register(dst), dst);
            }
            VectorOp::Binary { op, dst, left, right } => {
                self.vector_binary(op, shape, self.xmm(dst), self.xmm(left), right)
            }
            VectorOp::Unary { op, dst, src } => self.vector_unary(op, shape, self.xmm(dst), self.xmm(src)),
            VectorOp::Convert { from, to, dst, src } => {
                self.vector_convert((from, to), shape, self.xmm(dst), self.xmm(src))
            }
            VectorOp::FusedMultiplyAdd { dst, operands } => {
                self.vector_multiply_add(shape, self.xmm(dst), operands.map(|id| self.xmm(id)))
            }
            VectorOp::Compare { cond, dst, operands } => {
                self.vector_compare(cond, shape, self.xmm(dst), operands.map(|id| self.xmm(id)))
            }
            VectorOp::Select { cond, dst, operands } => {
                self.vector_select(cond, shape, self.xmm(dst), operands.map(|id| self.xmm(id)))
            }
            VectorOp::Reverse { dst, src } => self.reverse_lanes(shape, self.xmm(dst), self.xmm(src)),
            VectorOp::At { byte, dst, src } => self.take_lane(byte, shape, self.xmm(dst), self.xmm(src)),
            VectorOp::Signs { dst, src } => self.signs(shape, self.reg(dst), self.xmm(src)),
            VectorOp::Reduce { op, dst, src } => self.reduce(op, shape, self.reg(dst), self.xmm(src)),
        }
    }

    pub(super) fn repeated_constant(&mut self, shape: Shape, bits: u64) -> Mem {
        self.constant(&bits.to_le_bytes().repeat(shape.width.bytes() as usize / 8))
    }

    pub(super) fn vector_compare(&mut self, cond: Cond, shape: Shape, dst: Xmm, operands: [Xmm; 2]) {
        self.compare_lanes(cond, shape, dst, operands);
        if shape.is_wide() {
            self.asm.op2(SPREAD_MASK[shape.log_lane_size()], dst.z(), MASK);
        }
    }

    /// The result is in `dst`, or for wide vectors in [`MASK`].
    fn compare_lanes(&mut self, cond: Cond, shape: Shape, dst: Xmm, operands: [Xmm; 2]) {
        let ([a, b], size) = (operands.map(|xmm| shape.register(xmm)), shape.log_lane_size());
        let result = if shape.is_wide() { MASK } else { dst.y() };
        if shape.lanes.ty().is_float() {
            let forms = match shape.lanes {
                Kind::Float => [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
                _ => [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
            };
            self.asm.emit(shape.form(forms), &[result.into(), a.into(), b.into(), predicate(cond).into()]);
        } else {
            self.asm.op3(shape.form(if cond == Cond::Eq { EQUAL } else { GREATER }[size]), result, a, b);
        }
    }

    fn vector_select(&mut self, cond: Cond, shape: Shape, dst: Xmm, [a, b, x, y]: [Xmm; 4]) {
        self.compare_lanes(cond, shape, XMM_TEMP, [a, b]);
        if shape.is_wide() {
            self.asm.emit_masked(BLEND[shape.log_lane_size()], MASK, &[dst, y, x].map(|xmm| xmm.z().into()));
        } else {
            self.asm.emit(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, &[dst, y, x, XMM_TEMP].map(|xmm| xmm.y().into()));
        }
    }

    fn signs(&mut self, shape: Shape, dst: Reg, mask: Xmm) {
        if shape.is_wide() {
            self.asm.op2(EVEX_Vpmovb2m_kr_zmm, MASK, mask.z());
            self.asm.op2(VEX_Kmovq_r64_kr, dst.sized(Q), MASK);
        } else {
            self.asm.op2(VEX_Vpmovmskb_r32_ymm, dst.sized(D), mask.y());
        }
    }

    fn vector_binary(&mut self, op: Binary, shape: Shape, dst: Xmm, left: Xmm, right: Arg) {
        let operand: Operand = match right {
            Arg::Operand(id) => shape.register(self.xmm(id)).into(),
            _ => self.arg(right).sized(Q),
        };
        if shape.lacks_extremum(op) {
            shape.load(&mut self.asm, XMM_SCRATCH, operand);
            return self.select_extremum(op, shape, dst, [left, XMM_SCRATCH]);
        }
        let [dst, left] = [dst, left].map(|xmm| shape.register(xmm));
        if op == Binary::MulHigh {
            return self.multiply_high(shape, dst, left, operand);
        }
        let varying = varying_shift_forms(op, shape.lanes).filter(|_| !matches!(right, Arg::Imm(_)));
        match (varying.map_or_else(|| shape.code(op), |forms| shape.form(forms)), right) {
            (INVALID, Arg::Imm(count)) => {
                // Flipping and subtracting the shifted sign extends it.
                let sign = self.repeated_constant(shape, 1 << (63 - count));
                self.asm.op3(shape.code(Binary::Ushr), dst, left, count);
                [Binary::Xor, Binary::Sub].into_iter().for_each(|op| self.asm.op3(shape.code(op), dst, dst, sign));
            }
            (INVALID, _) => self.multiply_longs(shape, dst, left, operand),
            (code, _) => self.asm.op3(code, dst, left, operand),
        }
    }

    fn select_extremum(&mut self, op: Binary, longs: Shape, dst: Xmm, [a, b]: [Xmm; 2]) {
        self.vector_select(Cond::Gt, longs, dst, if op == Binary::Max { [a, b, a, b] } else { [a, b, b, a] });
    }

    /// Leaves the `Min` or `Max` of four lanes in the first of [`XMM_TEMP`].
    fn reduce_extremum(&mut self, op: Binary, longs: Shape, src: Xmm) {
        let (pair, other) = (XMM_TEMP, XMM_SCRATCH);
        self.asm.op3(VEX_Vextracti128_xmmm128_ymm_imm8, other, src.y(), 1);
        self.select_extremum(op, longs, pair, [src, other]);
        self.asm.op3(VEX_Vpsrldq_xmm_xmm_imm8, other, pair, 8);
        // No register is left for a blend, but a mask of ones picks the second lane too.
        self.compare_lanes(Cond::Gt, longs, other, if op == Binary::Max { [other, pair] } else { [pair, other] });
        self.asm.op3(VEX_Vpermilpd_xmm_xmm_xmmm128, pair, pair, other);
    }

    /// The product of the low halves, plus the two cross products in the high half.
    fn multiply_longs(&mut self, longs: Shape, dst: Register, left: Register, right: Operand) {
        const SWAP_HALVES: i32 = 0b10_11_00_01;
        let (cross, other, ints) = (XMM_TEMP.y(), XMM_SCRATCH.y(), Shape { lanes: Kind::Int, ..longs });
        self.asm.op3(VEX_Vpshufd_ymm_ymmm256_imm8, cross, right, SWAP_HALVES);
        self.asm.op3(ints.code(Binary::Mul), cross, cross, left);
        self.asm.op3(longs.code(Binary::Ushr), other, cross, 32);
        self.asm.op3(ints.code(Binary::Add), cross, cross, other);
        self.asm.op3(longs.code(Binary::Shl), cross, cross, 32);
        self.asm.op3(VEX_Vpmuludq_ymm_ymm_ymmm256, dst, left, right);
        self.asm.op3(longs.code(Binary::Add), dst, dst, cross);
    }

    /// Combines the upper half with the lower until one lane is left.
    fn reduce(&mut self, op: Binary, shape: Shape, dst: Reg, mut src: Xmm) {
        let (total, upper) = (XMM_TEMP, XMM_SCRATCH);
        if shape.lacks_extremum(op) {
            self.reduce_extremum(op, shape, src);
            return self.transfer(Q, Physical::General(dst), Physical::Vector(total));
        }
        let code = match (op, shape.lanes) {
            (Binary::Mul, Kind::Long) => EVEX_Vpmullq_ymm_k1z_ymm_ymmm256b64,
            _ => Shape { width: Width::Narrow, ..shape }.code(op),
        };
        if shape.is_wide() {
            self.asm.op3(EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, upper.y(), src.z(), 1);
            self.asm.op3(code, total.y(), src.y(), upper.y());
            src = total;
        }
        self.asm.op3(VEX_Vextracti128_xmmm128_ymm_imm8, upper, src.y(), 1);
        self.asm.op3(code, total.y(), src.y(), upper.y());
        for bytes in [8, 4].into_iter().filter(|&bytes| bytes >= 1 << shape.log_lane_size()) {
            self.asm.op3(VEX_Vpsrldq_xmm_xmm_imm8, upper, total, bytes);
            self.asm.op3(code, total.y(), total.y(), upper.y());
        }
        self.transfer(size_of(shape.lanes.ty()), Physical::General(dst), Physical::Vector(total));
    }

    /// Before other code runs: upper halves left in use would slow its SSE instructions down.
    pub(super) fn end_vectors(&mut self) {
        if self.widest_vector.is_some() {
            self.asm.vzeroupper();
        }
    }
}
