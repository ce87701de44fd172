//! Allocation in the thread's TLAB.

use roya_gc::OBJECT_ALIGNMENT;

use crate::layout::{ARRAY_ELEMENTS, OBJECT_FIELDS, OBJECT_HUB, TLAB_END, TLAB_TOP};
use crate::{Code, Cond, Label, MacroAssembler, Op, Q, Reg, Xmm};

/// How far beyond the TLAB's top memory is fetched ahead of its use.
const PREFETCH_DISTANCE: i32 = 256;

impl MacroAssembler {
    /// Takes `size` bytes of uninitialised memory: an immediate or a 64-bit register, a multiple of 8. `end` is left
    /// pointing after them, and may be the size's register.
    pub fn allocate(&mut self, object: Reg, size: impl Into<Op>, end: Reg, slow: Label) {
        self.mov(Q, object, TLAB_TOP);
        let limit = match size.into() {
            Op::Imm(bytes) => object.at(bytes as i32),
            Op::Reg(bytes) => object.at(0).indexed(bytes, 1),
            Op::Mem(_) => panic!("an allocation's size is an immediate or a register"),
        };
        self.lea(Q, end, limit);
        self.cmp(Q, end, TLAB_END);
        self.jcc(Cond::A, slow);
        self.mov(Q, TLAB_TOP, end);
        self.op1(Code::Prefetcht0_m8, end.at(PREFETCH_DISTANCE));
    }

    /// Writes the hub, an immediate or a zero-extended register, and a fresh lock word.
    pub fn initialize_header(&mut self, object: Reg, hub: impl Into<Op>) {
        self.mov(Q, object.at(OBJECT_HUB), hub);
    }

    /// Turns the bytes that an array's elements take into the array's size.
    pub fn array_size(&mut self, bytes: Reg) {
        self.add(Q, bytes, ARRAY_ELEMENTS + OBJECT_ALIGNMENT as i32 - 1);
        self.and(Q, bytes, -(OBJECT_ALIGNMENT as i32));
    }

    /// Zeroes all that follows the header, and perhaps the header too, so it comes first. Clobbers `size`.
    pub fn zero_object(&mut self, object: Reg, size: Reg, temp: Xmm) {
        let [again, done] = self.labels();
        let avx = self.target.avx;
        if avx {
            self.op3(Code::VEX_Vxorps_xmm_xmm_xmmm128, temp, temp, temp);
        } else {
            self.op2(Code::Xorps_xmm_xmmm128, temp, temp);
        }
        self.cmp(Q, size, OBJECT_FIELDS);
        self.jcc_short(Cond::BE, done);
        self.bind(again);
        let store = if avx { Code::VEX_Vmovups_xmmm128_xmm } else { Code::Movups_xmmm128_xmm };
        self.op2(store, object.at(-16).indexed(size, 1), temp);
        self.sub(Q, size, 16);
        self.cmp(Q, size, OBJECT_FIELDS);
        self.jcc(Cond::A, again);
        self.bind(done);
    }
}
