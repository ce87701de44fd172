//! Operations that move values between the lanes of a vector.

use roya_compiler::ir::Kind;
use roya_masm::Code::*;
use roya_masm::{Mem, Operand, Register, Xmm};

use super::Emitter;
use super::vector::Shape;
use crate::machine::{XMM_SCRATCH, XMM_TEMP};

impl Emitter<'_> {
    /// Reverses the order of the bytes whose numbers differ only in the `flipped` bits, of the lowest four.
    pub(super) fn flip_bytes(&mut self, flipped: u8, shape: Shape, dst: Xmm, src: Xmm) {
        let order = self.constant(&(0..shape.width.bytes() as u8).map(|at| at ^ flipped).collect::<Vec<_>>());
        let code = shape.form([VEX_Vpshufb_ymm_ymm_ymmm256, EVEX_Vpshufb_zmm_k1z_zmm_zmmm512]);
        self.asm.op3(code, shape.register(dst), shape.register(src), order);
    }

    pub(super) fn reverse_lanes(&mut self, shape: Shape, dst: Xmm, src: Xmm) {
        self.flip_bytes(16 - (1 << shape.log_lane_size()), shape, dst, src);
        if shape.is_wide() {
            let all = dst.z().into();
            self.asm.emit(EVEX_Vshufi64x2_zmm_k1z_zmm_zmmm512b64_imm8, &[all, all, all, 0b00_01_10_11.into()]);
        } else {
            self.asm.op3(VEX_Vpermq_ymm_ymmm256_imm8, dst.y(), dst.y(), 0b01_00_11_10);
        }
    }

    pub(super) fn take_lane(&mut self, byte: u8, shape: Shape, dst: Xmm, mut src: Xmm) {
        if byte >= 16 {
            let code = shape.form([VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8]);
            self.asm.op3(code, dst, shape.register(src), i32::from(byte / 16));
            src = dst;
        }
        match byte % 16 {
            0 => self.copy_float(dst, src),
            rest => self.asm.op3(VEX_Vpsrldq_xmm_xmm_imm8, dst, src, i32::from(rest)),
        }
    }

    /// The processor multiplies only the even `Int` lanes in full.
    pub(super) fn multiply_high(&mut self, shape: Shape, dst: Register, left: Register, right: Operand) {
        const ODD_TO_EVEN: i32 = 0b11_11_01_01;
        const ODD_OF_EACH: i32 = 0b11_01_11_01;
        const INTERLEAVE: i32 = 0b11_01_10_00;
        let shuffle = shape.form([VEX_Vpshufd_ymm_ymmm256_imm8, EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8]);
        let multiply = shape.form([VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64]);
        let pick = shape.form([VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8]);
        let [even, odd] = [XMM_SCRATCH, XMM_TEMP].map(|xmm| shape.register(xmm));
        self.asm.op3(shuffle, odd, left, ODD_TO_EVEN);
        self.asm.op3(shuffle, even, right, ODD_TO_EVEN);
        self.asm.op3(multiply, odd, odd, even);
        self.asm.op3(multiply, even, left, right);
        self.asm.emit(pick, &[dst.into(), even.into(), odd.into(), ODD_OF_EACH.into()]);
        self.asm.op3(shuffle, dst, dst, INTERLEAVE);
    }

    pub(super) fn store_vector(&mut self, element: Kind, shape: Shape, place: Mem, value: Xmm) {
        let [narrow, wide] = [element, shape.lanes].map(|kind| 1u8 << kind.log_size(3));
        if narrow == wide {
            return shape.store(&mut self.asm, place, value);
        }
        if shape.is_wide() {
            let code = match (wide, narrow) {
                (2, _) => EVEX_Vpmovwb_ymmm256_k1z_zmm,
                (4, 1) => EVEX_Vpmovdb_xmmm128_k1z_zmm,
                (4, _) => EVEX_Vpmovdw_ymmm256_k1z_zmm,
                (_, 1) => EVEX_Vpmovqb_xmmm64_k1z_zmm,
                (_, 2) => EVEX_Vpmovqw_xmmm128_k1z_zmm,
                _ => EVEX_Vpmovqd_ymmm256_k1z_zmm,
            };
            return self.asm.op2(code, place, value.z());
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
        if from_each == 8 {
            self.store_16_bytes(place, XMM_TEMP)
        } else {
            self.store_float(from_each == 4, place, XMM_TEMP)
        }
    }
}
