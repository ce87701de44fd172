//! Conversions and the other functions of numbers in vectors.

use roya_compiler::ir::{Binary, Cond, Kind, Type, Unary, Width};
use roya_masm::Code::*;
use roya_masm::Xmm;

use super::Emitter;
use super::float::rounding_mode;
use super::vector::{Forms, Shape};
use crate::machine::{XMM_SCRATCH, XMM_TEMP};

const LOW_HALF: u64 = u32::MAX as u64;

impl Emitter<'_> {
    pub(super) fn vector_unary(&mut self, op: Unary, shape: Shape, dst: Xmm, src: Xmm) {
        let signs: u64 = if shape.lanes == Kind::Float { 1 << 63 | 1 << 31 } else { 1 << 63 };
        let (forms, is_rounding) = match (op, shape.lanes) {
            (Unary::Neg, Kind::Byte | Kind::Short | Kind::Int | Kind::Long) => {
                self.zero_float(XMM_TEMP);
                let [dst, zero, src] = [dst, XMM_TEMP, src].map(|xmm| shape.register(xmm));
                return self.asm.op3(shape.code(Binary::Sub), dst, zero, src);
            }
            (Unary::Neg, _) => return self.with_constant(Binary::Xor, shape, dst, src, signs),
            (Unary::Abs, Kind::Byte) => ([VEX_Vpabsb_ymm_ymmm256, EVEX_Vpabsb_zmm_k1z_zmmm512], false),
            (Unary::Abs, Kind::Short) => ([VEX_Vpabsw_ymm_ymmm256, EVEX_Vpabsw_zmm_k1z_zmmm512], false),
            (Unary::Abs, Kind::Int) => ([VEX_Vpabsd_ymm_ymmm256, EVEX_Vpabsd_zmm_k1z_zmmm512b32], false),
            (Unary::Abs, Kind::Long) => ([INVALID, EVEX_Vpabsq_zmm_k1z_zmmm512b64], false),
            (Unary::Abs, _) => return self.with_constant(Binary::And, shape, dst, src, !signs),
            (Unary::ZeroExtend, _) => return self.with_constant(Binary::And, shape, dst, src, LOW_HALF),
            (Unary::ReverseBytes, _) => return self.flip_bytes((1 << shape.log_lane_size()) - 1, shape, dst, src),
            (Unary::LeadingZeros, Kind::Int) => {
                ([EVEX_Vplzcntd_ymm_k1z_ymmm256b32, EVEX_Vplzcntd_zmm_k1z_zmmm512b32], false)
            }
            (Unary::LeadingZeros, _) => ([EVEX_Vplzcntq_ymm_k1z_ymmm256b64, EVEX_Vplzcntq_zmm_k1z_zmmm512b64], false),
            (Unary::Sqrt, Kind::Float) => ([VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er], false),
            (Unary::Sqrt, _) => ([VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er], false),
            (Unary::BitCount, Kind::Int) => {
                ([EVEX_Vpopcntd_ymm_k1z_ymmm256b32, EVEX_Vpopcntd_zmm_k1z_zmmm512b32], false)
            }
            (Unary::BitCount, _) => ([EVEX_Vpopcntq_ymm_k1z_ymmm256b64, EVEX_Vpopcntq_zmm_k1z_zmmm512b64], false),
            (Unary::Floor | Unary::Ceil | Unary::Rint, Kind::Float) => {
                ([VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae], true)
            }
            (Unary::Floor | Unary::Ceil | Unary::Rint, _) => {
                ([VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae], true)
            }
            (_, lanes) => unreachable!("no {op:?} on lanes of {lanes:?}"),
        };
        match is_rounding {
            true => self.asm.op3(shape.form(forms), shape.register(dst), shape.register(src), rounding_mode(op)),
            false => self.apply(forms, shape, dst, src),
        }
    }

    pub(super) fn vector_multiply_add(&mut self, shape: Shape, dst: Xmm, [a, b, addend]: [Xmm; 3]) {
        let forms = match shape.lanes {
            Kind::Float => [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
            _ => [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        };
        shape.load(&mut self.asm, XMM_TEMP, shape.register(addend).into());
        self.asm.op3(shape.form(forms), shape.register(XMM_TEMP), shape.register(a), shape.register(b));
        shape.load(&mut self.asm, dst, shape.register(XMM_TEMP).into());
    }

    pub(super) fn vector_convert(&mut self, types: (Type, Type), shape: Shape, dst: Xmm, src: Xmm) {
        match types {
            (Type::Int, Type::Float) => {
                self.apply([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], shape, dst, src)
            }
            (Type::Long, Type::Double) => {
                self.apply([EVEX_Vcvtqq2pd_ymm_k1z_ymmm256b64, EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er], shape, dst, src)
            }
            (Type::Int, Type::Long) => {
                let code = shape.form([VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64]);
                let ones = self.repeated_constant(shape, 1);
                self.asm.op3(code, shape.register(dst), shape.register(src), ones);
            }
            (Type::Int, Type::Double) => {
                // The low half of a double of this size counts in ones.
                let bias = ((1u64 << 52 | 1 << 31) as f64).to_bits();
                self.with_constant(Binary::And, shape, dst, src, LOW_HALF);
                self.with_constant(Binary::Xor, shape, dst, dst, bias);
                self.with_constant(Binary::Sub, shape, dst, dst, bias);
            }
            (Type::Float, Type::Int) => {
                let limit = u64::from(((1u64 << 31) as f32).to_bits());
                let forms = [VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae];
                self.saturate(forms, Shape { lanes: Kind::Float, ..shape }, limit << 32 | limit, dst, src);
            }
            (Type::Double, Type::Long) => {
                let forms = [EVEX_Vcvttpd2qq_ymm_k1z_ymmm256b64, EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae];
                self.saturate(forms, Shape { lanes: Kind::Double, ..shape }, ((1u64 << 63) as f64).to_bits(), dst, src);
            }
            (Type::Double, Type::Int) => self.doubles_to_ints(Shape { lanes: Kind::Double, ..shape }, dst, src),
            (Type::Float, Type::Double) => self.floats_to_doubles(shape, dst, src),
            (Type::Double, Type::Float) => {
                self.fill_low_halves([VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er], shape, dst, src)
            }
            _ => unreachable!("no conversion of {types:?}"),
        }
    }

    /// The processor gives `MIN` for NaN and from `limit` up, where Java wants 0 and `MAX`.
    fn saturate(&mut self, truncate: Forms, floats: Shape, limit: u64, dst: Xmm, src: Xmm) {
        let (is_too_large, is_number, limit) = (XMM_TEMP, XMM_SCRATCH, self.repeated_constant(floats, limit));
        floats.load(&mut self.asm, XMM_TEMP, limit.into());
        self.vector_compare(Cond::Ge, floats, is_too_large, [src, XMM_TEMP]);
        self.vector_compare(Cond::Eq, floats, is_number, [src, src]);
        self.apply(truncate, floats, dst, src);
        for (op, mask) in [(Binary::Xor, is_too_large), (Binary::And, is_number)] {
            self.asm.op3(floats.code(op), floats.register(dst), floats.register(dst), floats.register(mask));
        }
    }

    /// Here `MAX` is exact, so NaN and overflow can be dealt with first.
    fn doubles_to_ints(&mut self, doubles: Shape, dst: Xmm, src: Xmm) {
        self.vector_compare(Cond::Eq, doubles, XMM_TEMP, [src, src]);
        let [whole, src, is_number] = [dst, src, XMM_TEMP].map(|xmm| doubles.register(xmm));
        self.asm.op3(doubles.code(Binary::And), whole, src, is_number);
        self.with_constant(Binary::Min, doubles, dst, dst, f64::from(i32::MAX).to_bits());
        self.fill_low_halves([VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae], doubles, dst, dst);
    }

    /// Runs a conversion whose results fill half a vector, and spreads them out.
    fn fill_low_halves(&mut self, convert: Forms, shape: Shape, dst: Xmm, src: Xmm) {
        self.asm.op2(shape.form(convert), shape.half_register(dst), shape.register(src));
        let spread = shape.form([VEX_Vpmovzxdq_ymm_xmmm128, EVEX_Vpmovzxdq_zmm_k1z_ymmm256]);
        self.asm.op2(spread, shape.register(dst), shape.half_register(dst));
    }

    fn floats_to_doubles(&mut self, shape: Shape, dst: Xmm, src: Xmm) {
        const EVEN_FIRST: i32 = 0b11_01_10_00;
        if shape.width == Width::Wide {
            self.asm.op2(EVEX_Vpmovqd_ymmm256_k1z_zmm, dst.y(), src.z());
        } else {
            self.asm.op3(VEX_Vpshufd_ymm_ymmm256_imm8, dst.y(), src.y(), EVEN_FIRST);
            self.asm.op3(VEX_Vpermq_ymm_ymmm256_imm8, dst.y(), dst.y(), EVEN_FIRST);
        }
        let widen = shape.form([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae]);
        self.asm.op2(widen, shape.register(dst), shape.half_register(dst));
    }

    fn apply(&mut self, forms: Forms, shape: Shape, dst: Xmm, src: Xmm) {
        self.asm.op2(shape.form(forms), shape.register(dst), shape.register(src));
    }

    fn with_constant(&mut self, op: Binary, shape: Shape, dst: Xmm, src: Xmm, bits: u64) {
        let constant = self.repeated_constant(shape, bits);
        self.asm.op3(shape.code(op), shape.register(dst), shape.register(src), constant);
    }
}
