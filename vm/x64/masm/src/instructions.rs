//! The integer instructions, each in its shortest encoding. Anything else goes through [`Assembler::emit`].

use crate::Size::{B, D, Q, W};
use crate::assembler::Field;
use crate::{Assembler, Cond, Mem, Op, RAX, RBP, RCX, RSP, Reg, Size};

/// The two-operand arithmetic group, in hardware order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rol,
    Ror,
    Shl = 4,
    Shr,
    Sar = 7,
}

/// The opcode for an operand of this size, given that for a byte.
fn sized(byte_form: u16, size: Size) -> u16 {
    byte_form + u16::from(size != B)
}

/// Whether an operation of this size can take the value as one sign-extended byte.
fn is_short(size: Size, value: i64) -> bool {
    let unused = 64 - 8 * u32::from(size.bytes());
    i8::try_from(value << unused >> unused).is_ok()
}

macro_rules! alu_methods {
    ($($name:ident $op:ident)*) => {$(
        pub fn $name(&mut self, size: Size, dst: impl Into<Op>, src: impl Into<Op>) {
            self.alu(Alu::$op, size, dst.into(), src.into());
        }
    )*};
}

macro_rules! shift_methods {
    ($($name:ident $op:ident)*) => {$(
        /// The count is an immediate or `RCX`.
        pub fn $name(&mut self, size: Size, dst: impl Into<Op>, count: impl Into<Op>) {
            self.shift(Shift::$op, size, dst.into(), count.into());
        }
    )*};
}

macro_rules! unary_methods {
    ($($name:ident $opcode:literal / $digit:literal),*) => {$(
        pub fn $name(&mut self, size: Size, operand: impl Into<Op>) {
            self.group(size, sized($opcode, size), $digit, operand.into());
        }
    )*};
}

macro_rules! exchange_methods {
    ($($name:ident $opcode:literal),*) => {$(
        pub fn $name(&mut self, size: Size, dst: impl Into<Op>, src: Reg) {
            self.binary(size, sized($opcode, size), src, dst.into());
        }
    )*};
}

macro_rules! plain_methods {
    ($($name:ident $bytes:literal),*) => {$(
        pub fn $name(&mut self) {
            self.bytes($bytes);
        }
    )*};
}

impl Assembler {
    alu_methods!(add Add or Or adc Adc sbb Sbb and And sub Sub xor Xor cmp Cmp);
    shift_methods!(rol Rol ror Ror shl Shl shr Shr sar Sar);
    plain_methods!(ret b"\xc3", leave b"\xc9", clc b"\xf8", stc b"\xf9", ud2 b"\x0f\x0b", pause b"\xf3\x90");
    plain_methods!(cdq b"\x99", cqo b"\x48\x99", vzeroupper b"\xc5\xf8\x77");
    unary_methods!(not 0xf6 / 2, neg 0xf6 / 3, div 0xf6 / 6, idiv 0xf6 / 7, inc 0xfe / 0, dec 0xfe / 1);
    exchange_methods!(xchg 0x86, xadd 0x0fc0, cmpxchg 0x0fb0);

    pub fn alu(&mut self, op: Alu, size: Size, dst: Op, src: Op) {
        match src {
            Op::Imm(value) => {
                let is_short = size != B && is_short(size, value);
                self.group(size, if is_short { 0x83 } else { sized(0x80, size) }, op as u8, dst);
                self.immediate(if is_short { B } else { size }, value);
            }
            _ => self.either_way(size, 8 * op as u16, dst, src),
        }
    }

    /// The count is an immediate or `RCX`.
    pub fn shift(&mut self, op: Shift, size: Size, dst: Op, count: Op) {
        if let Op::Imm(count) = count {
            self.group(size, sized(0xc0, size), op as u8, dst);
            self.immediate(B, count);
        } else {
            assert_eq!(count, Op::Reg(RCX), "a variable shift counts by `cl`");
            self.group(size, sized(0xd2, size), op as u8, dst);
        }
    }

    /// A move, load or store. Keeps the flags. A 64-bit move of a register to itself emits nothing.
    pub fn mov(&mut self, size: Size, dst: impl Into<Op>, src: impl Into<Op>) {
        self.mov_op(size, dst.into(), src.into());
    }

    fn mov_op(&mut self, size: Size, dst: Op, src: Op) {
        match (dst, src) {
            _ if size == Q && dst == src => {}
            (Op::Reg(dst), Op::Imm(value)) if size != Q || u32::try_from(value).is_ok() => {
                self.encode_short(size.min(D), if size == B { 0xb0 } else { 0xb8 }, dst);
                self.immediate(size.min(D), value);
            }
            (Op::Reg(dst), Op::Imm(value)) if i32::try_from(value).is_err() => {
                self.encode_short(Q, 0xb8, dst);
                self.bytes(&value.to_le_bytes());
            }
            (_, Op::Imm(value)) => {
                self.group(size, sized(0xc6, size), 0, dst);
                self.immediate(size, value);
            }
            _ => self.either_way(size, 0x88, dst, src),
        }
    }

    /// Clears a register, and changes the flags.
    pub fn zero(&mut self, dst: Reg) {
        self.xor(D, dst, dst);
    }

    /// Zero-extends a value of any size to 64 bits.
    pub fn movzx(&mut self, dst: Reg, from: Size, src: impl Into<Op>) {
        match from {
            B | W => self.encode(D, sized(0x0fb6, from), Field::Reg(dst), src.into(), from),
            D | Q => self.mov(from, dst, src),
        }
    }

    /// Sign-extends a value of size `from` to `to`, which is `D` or `Q`.
    pub fn movsx(&mut self, to: Size, dst: Reg, from: Size, src: impl Into<Op>) {
        match (to, from) {
            (D | Q, B | W) => self.encode(to, sized(0x0fbe, from), Field::Reg(dst), src.into(), from),
            (Q, D) => self.binary(Q, 0x63, dst, src.into()),
            _ => self.mov(to, dst, src),
        }
    }

    pub fn lea(&mut self, size: Size, dst: Reg, src: Mem) {
        self.binary(size, 0x8d, dst, src.into());
    }

    pub fn test(&mut self, size: Size, left: impl Into<Op>, right: impl Into<Op>) {
        match (left.into(), right.into()) {
            (left, Op::Imm(value)) => {
                self.group(size, sized(0xf6, size), 0, left);
                self.immediate(size, value);
            }
            (other, Op::Reg(reg)) | (Op::Reg(reg), other) => self.binary(size, sized(0x84, size), reg, other),
            operands => panic!("`test` takes no {operands:?}"),
        }
    }

    pub fn imul(&mut self, size: Size, dst: Reg, src: impl Into<Op>) {
        match src.into() {
            Op::Imm(factor) => self.imul_imm(size, dst, dst, factor as i32),
            src => self.binary(size, 0x0faf, dst, src),
        }
    }

    pub fn imul_imm(&mut self, size: Size, dst: Reg, src: impl Into<Op>, factor: i32) {
        let is_short = is_short(size, factor.into());
        self.binary(size, if is_short { 0x6b } else { 0x69 }, dst, src.into());
        self.immediate(if is_short { B } else { size }, factor.into());
    }

    pub fn bswap(&mut self, size: Size, reg: Reg) {
        self.encode_short(size, 0x0fc8, reg);
    }

    pub fn cmov(&mut self, cond: Cond, size: Size, dst: Reg, src: impl Into<Op>) {
        self.binary(size, 0x0f40 | cond as u16, dst, src.into());
    }

    /// Sets the low byte only.
    pub fn setcc(&mut self, cond: Cond, dst: impl Into<Op>) {
        self.group(B, 0x0f90 | cond as u16, 0, dst.into());
    }

    // Pushes, pops and indirect jumps take 64 bits without a prefix, so they are encoded as if they took 32.

    pub fn push(&mut self, src: impl Into<Op>) {
        match src.into() {
            Op::Reg(src) => self.encode_short(D, 0x50, src),
            Op::Imm(value) => {
                self.bytes(&[if is_short(Q, value) { 0x6a } else { 0x68 }]);
                self.immediate(if is_short(Q, value) { B } else { Q }, value);
            }
            src => self.group(D, 0xff, 6, src),
        }
    }

    pub fn pop(&mut self, dst: impl Into<Op>) {
        match dst.into() {
            Op::Reg(dst) => self.encode_short(D, 0x58, dst),
            dst => self.group(D, 0x8f, 0, dst),
        }
    }

    /// Calls the address in a register or in a 64-bit memory word.
    pub fn call_indirect(&mut self, target: impl Into<Op>) {
        self.group(D, 0xff, 2, target.into());
    }

    pub fn jmp_indirect(&mut self, target: impl Into<Op>) {
        self.group(D, 0xff, 4, target.into());
    }

    /// Calls a function anywhere in the address space. Clobbers `rax`.
    pub fn call_far(&mut self, address: usize) {
        self.mov(Q, RAX, address);
        self.call_indirect(RAX);
    }

    /// Makes the next instruction atomic: `a.lock().cmpxchg(..)`.
    pub fn lock(&mut self) -> &mut Self {
        self.bytes(&[0xf0]);
        self
    }

    /// Orders earlier stores before later loads, more cheaply than `mfence`. Changes the flags.
    pub fn store_load_fence(&mut self) {
        self.lock().add(D, RSP.at(-64), 0);
    }

    /// `push rbp; mov rbp, rsp`
    pub fn enter(&mut self) {
        self.push(RBP);
        self.mov(Q, RBP, RSP);
    }

    fn binary(&mut self, size: Size, opcode: u16, reg: Reg, other: Op) {
        self.encode(size, opcode, Field::Reg(reg), other, size);
    }

    fn group(&mut self, size: Size, opcode: u16, digit: u8, operand: Op) {
        self.encode(size, opcode, Field::Digit(digit), operand, size);
    }

    /// An instruction that can write or read memory, given its opcode for writing a byte.
    fn either_way(&mut self, size: Size, opcode: u16, dst: Op, src: Op) {
        match (dst, src) {
            (_, Op::Reg(src)) => self.binary(size, sized(opcode, size), src, dst),
            (Op::Reg(dst), _) => self.binary(size, sized(opcode + 2, size), dst, src),
            _ => panic!("opcode {opcode:#x} takes no {dst:?} and {src:?}"),
        }
    }
}
