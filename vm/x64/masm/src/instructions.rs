//! The integer instructions, each in its shortest encoding. Anything else goes through [`Assembler::emit`].

use std::convert::Into;

use iced_x86::Code::{self, *};

use crate::Size::{B, D, Q, W};
use crate::{Assembler, Cond, Mem, Op, Operand, RAX, RBP, RSP, Reg, Size};

/// The two-operand arithmetic group.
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
    Shl,
    Shr,
    Sar,
}

/// One opcode per [`Size`].
type BySize = [Code; 4];

/// Per [`Alu`]: register to memory, memory to register, full immediate, byte immediate.
#[rustfmt::skip]
const ALU: [[BySize; 4]; 8] = [
    [[Add_rm8_r8, Add_rm16_r16, Add_rm32_r32, Add_rm64_r64], [Add_r8_rm8, Add_r16_rm16, Add_r32_rm32, Add_r64_rm64],
     [Add_rm8_imm8, Add_rm16_imm16, Add_rm32_imm32, Add_rm64_imm32], [Add_rm8_imm8, Add_rm16_imm8, Add_rm32_imm8, Add_rm64_imm8]],
    [[Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64], [Or_r8_rm8, Or_r16_rm16, Or_r32_rm32, Or_r64_rm64],
     [Or_rm8_imm8, Or_rm16_imm16, Or_rm32_imm32, Or_rm64_imm32], [Or_rm8_imm8, Or_rm16_imm8, Or_rm32_imm8, Or_rm64_imm8]],
    [[Adc_rm8_r8, Adc_rm16_r16, Adc_rm32_r32, Adc_rm64_r64], [Adc_r8_rm8, Adc_r16_rm16, Adc_r32_rm32, Adc_r64_rm64],
     [Adc_rm8_imm8, Adc_rm16_imm16, Adc_rm32_imm32, Adc_rm64_imm32], [Adc_rm8_imm8, Adc_rm16_imm8, Adc_rm32_imm8, Adc_rm64_imm8]],
    [[Sbb_rm8_r8, Sbb_rm16_r16, Sbb_rm32_r32, Sbb_rm64_r64], [Sbb_r8_rm8, Sbb_r16_rm16, Sbb_r32_rm32, Sbb_r64_rm64],
     [Sbb_rm8_imm8, Sbb_rm16_imm16, Sbb_rm32_imm32, Sbb_rm64_imm32], [Sbb_rm8_imm8, Sbb_rm16_imm8, Sbb_rm32_imm8, Sbb_rm64_imm8]],
    [[And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64], [And_r8_rm8, And_r16_rm16, And_r32_rm32, And_r64_rm64],
     [And_rm8_imm8, And_rm16_imm16, And_rm32_imm32, And_rm64_imm32], [And_rm8_imm8, And_rm16_imm8, And_rm32_imm8, And_rm64_imm8]],
    [[Sub_rm8_r8, Sub_rm16_r16, Sub_rm32_r32, Sub_rm64_r64], [Sub_r8_rm8, Sub_r16_rm16, Sub_r32_rm32, Sub_r64_rm64],
     [Sub_rm8_imm8, Sub_rm16_imm16, Sub_rm32_imm32, Sub_rm64_imm32], [Sub_rm8_imm8, Sub_rm16_imm8, Sub_rm32_imm8, Sub_rm64_imm8]],
    [[Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64], [Xor_r8_rm8, Xor_r16_rm16, Xor_r32_rm32, Xor_r64_rm64],
     [Xor_rm8_imm8, Xor_rm16_imm16, Xor_rm32_imm32, Xor_rm64_imm32], [Xor_rm8_imm8, Xor_rm16_imm8, Xor_rm32_imm8, Xor_rm64_imm8]],
    [[Cmp_rm8_r8, Cmp_rm16_r16, Cmp_rm32_r32, Cmp_rm64_r64], [Cmp_r8_rm8, Cmp_r16_rm16, Cmp_r32_rm32, Cmp_r64_rm64],
     [Cmp_rm8_imm8, Cmp_rm16_imm16, Cmp_rm32_imm32, Cmp_rm64_imm32], [Cmp_rm8_imm8, Cmp_rm16_imm8, Cmp_rm32_imm8, Cmp_rm64_imm8]],
];

/// Per [`Shift`]: by an immediate, by `cl`.
#[rustfmt::skip]
const SHIFT: [[BySize; 2]; 5] = [
    [[Rol_rm8_imm8, Rol_rm16_imm8, Rol_rm32_imm8, Rol_rm64_imm8], [Rol_rm8_CL, Rol_rm16_CL, Rol_rm32_CL, Rol_rm64_CL]],
    [[Ror_rm8_imm8, Ror_rm16_imm8, Ror_rm32_imm8, Ror_rm64_imm8], [Ror_rm8_CL, Ror_rm16_CL, Ror_rm32_CL, Ror_rm64_CL]],
    [[Shl_rm8_imm8, Shl_rm16_imm8, Shl_rm32_imm8, Shl_rm64_imm8], [Shl_rm8_CL, Shl_rm16_CL, Shl_rm32_CL, Shl_rm64_CL]],
    [[Shr_rm8_imm8, Shr_rm16_imm8, Shr_rm32_imm8, Shr_rm64_imm8], [Shr_rm8_CL, Shr_rm16_CL, Shr_rm32_CL, Shr_rm64_CL]],
    [[Sar_rm8_imm8, Sar_rm16_imm8, Sar_rm32_imm8, Sar_rm64_imm8], [Sar_rm8_CL, Sar_rm16_CL, Sar_rm32_CL, Sar_rm64_CL]],
];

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
    ($($name:ident $codes:expr;)*) => {$(
        pub fn $name(&mut self, size: Size, operand: impl Into<Op>) {
            self.op1($codes[size as usize], operand.into().sized(size));
        }
    )*};
}

macro_rules! exchange_methods {
    ($($name:ident $codes:expr;)*) => {$(
        pub fn $name(&mut self, size: Size, dst: impl Into<Op>, src: Reg) {
            self.binary($codes, size, dst.into(), src.into());
        }
    )*};
}

macro_rules! plain_methods {
    ($($name:ident $code:ident)*) => {$(
        pub fn $name(&mut self) {
            self.op0($code);
        }
    )*};
}

impl Assembler {
    alu_methods!(add Add or Or adc Adc sbb Sbb and And sub Sub xor Xor cmp Cmp);
    shift_methods!(rol Rol ror Ror shl Shl shr Shr sar Sar);
    plain_methods!(ret Retnq leave Leaveq clc Clc stc Stc ud2 Ud2 pause Pause cdq Cdq cqo Cqo vzeroupper VEX_Vzeroupper);
    unary_methods! {
        neg [Neg_rm8, Neg_rm16, Neg_rm32, Neg_rm64];
        not [Not_rm8, Not_rm16, Not_rm32, Not_rm64];
        inc [Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64];
        dec [Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64];
        div [Div_rm8, Div_rm16, Div_rm32, Div_rm64];
        idiv [Idiv_rm8, Idiv_rm16, Idiv_rm32, Idiv_rm64];
    }
    exchange_methods! {
        xchg [Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64];
        xadd [Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64];
        cmpxchg [Cmpxchg_rm8_r8, Cmpxchg_rm16_r16, Cmpxchg_rm32_r32, Cmpxchg_rm64_r64];
    }

    pub fn alu(&mut self, op: Alu, size: Size, dst: Op, src: Op) {
        let form = match src.sized(size) {
            Operand::Reg(_) => 0,
            Operand::Mem(_) => 1,
            Operand::Imm(value) => 2 + usize::from(i8::try_from(value).is_ok()),
        };
        self.binary(ALU[op as usize][form], size, dst, src);
    }

    /// The count is an immediate or `RCX`.
    pub fn shift(&mut self, op: Shift, size: Size, dst: Op, count: Op) {
        let form = usize::from(!matches!(count, Op::Imm(_)));
        self.op2(SHIFT[op as usize][form][size as usize], dst.sized(size), count.sized(B));
    }

    /// A move, load or store. Keeps the flags. A 64-bit move of a register to itself emits nothing.
    pub fn mov(&mut self, size: Size, dst: impl Into<Op>, src: impl Into<Op>) {
        self.mov_op(size, dst.into(), src.into());
    }

    fn mov_op(&mut self, size: Size, dst: Op, src: Op) {
        let codes = match (dst, src) {
            _ if size == Q && dst == src => return,
            (Op::Reg(_), Op::Imm(value)) if size == Q && u32::try_from(value).is_ok() => {
                return self.mov_op(D, dst, src);
            }
            (Op::Reg(_), Op::Imm(value)) if size != Q || i32::try_from(value).is_err() => {
                [Mov_r8_imm8, Mov_r16_imm16, Mov_r32_imm32, Mov_r64_imm64]
            }
            (_, Op::Imm(_)) => [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32],
            (_, Op::Reg(_)) => [Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64],
            (_, Op::Mem(_)) => [Mov_r8_rm8, Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64],
        };
        self.binary(codes, size, dst, src);
    }

    /// Clears a register, and changes the flags.
    pub fn zero(&mut self, dst: Reg) {
        self.xor(D, dst, dst);
    }

    /// Zero-extends a value of any size to 64 bits.
    pub fn movzx(&mut self, dst: Reg, from: Size, src: impl Into<Op>) {
        match from {
            B => self.op2(Movzx_r32_rm8, dst.d(), src.into().sized(B)),
            W => self.op2(Movzx_r32_rm16, dst.d(), src.into().sized(W)),
            D | Q => self.mov(from, dst, src),
        }
    }

    /// Sign-extends a value of size `from` to `to`, which is `D` or `Q`.
    pub fn movsx(&mut self, to: Size, dst: Reg, from: Size, src: impl Into<Op>) {
        let code = match (to, from) {
            (D, B) => Movsx_r32_rm8,
            (D, W) => Movsx_r32_rm16,
            (Q, B) => Movsx_r64_rm8,
            (Q, W) => Movsx_r64_rm16,
            (Q, D) => Movsxd_r64_rm32,
            _ => return self.mov(to, dst, src),
        };
        self.op2(code, dst.sized(to), src.into().sized(from));
    }

    pub fn lea(&mut self, size: Size, dst: Reg, src: Mem) {
        self.binary([INVALID, Lea_r16_m, Lea_r32_m, Lea_r64_m], size, dst.into(), src.into());
    }

    pub fn test(&mut self, size: Size, left: impl Into<Op>, right: impl Into<Op>) {
        let right = right.into();
        let codes = match right {
            Op::Imm(_) => [Test_rm8_imm8, Test_rm16_imm16, Test_rm32_imm32, Test_rm64_imm32],
            _ => [Test_rm8_r8, Test_rm16_r16, Test_rm32_r32, Test_rm64_r64],
        };
        self.binary(codes, size, left.into(), right);
    }

    pub fn imul(&mut self, size: Size, dst: Reg, src: impl Into<Op>) {
        match src.into() {
            Op::Imm(factor) => self.imul_imm(size, dst, dst, factor as i32),
            src => self.binary([INVALID, Imul_r16_rm16, Imul_r32_rm32, Imul_r64_rm64], size, dst.into(), src),
        }
    }

    pub fn imul_imm(&mut self, size: Size, dst: Reg, src: impl Into<Op>, factor: i32) {
        let codes = if i8::try_from(factor).is_ok() {
            [INVALID, Imul_r16_rm16_imm8, Imul_r32_rm32_imm8, Imul_r64_rm64_imm8]
        } else {
            [INVALID, Imul_r16_rm16_imm16, Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]
        };
        self.op3(codes[size as usize], dst.sized(size), src.into().sized(size), factor);
    }

    pub fn bswap(&mut self, size: Size, reg: Reg) {
        self.op1(if size == Q { Bswap_r64 } else { Bswap_r32 }, reg.sized(size));
    }

    pub fn cmov(&mut self, cond: Cond, size: Size, dst: Reg, src: impl Into<Op>) {
        // iced lists the three widths of each condition together, in hardware order.
        let code = nth(Cmovo_r16_rm16, 3 * cond as usize + size as usize - W as usize);
        self.op2(code, dst.sized(size), src.into().sized(size));
    }

    /// Sets the low byte only.
    pub fn setcc(&mut self, cond: Cond, dst: impl Into<Op>) {
        self.op1(nth(Seto_rm8, cond as usize), dst.into().sized(B));
    }

    pub fn push(&mut self, src: impl Into<Op>) {
        let src = src.into();
        let code = match src {
            Op::Reg(_) => Push_r64,
            Op::Mem(_) => Push_rm64,
            Op::Imm(value) if i8::try_from(value).is_ok() => Pushq_imm8,
            Op::Imm(_) => Pushq_imm32,
        };
        self.op1(code, src.sized(Q));
    }

    pub fn pop(&mut self, dst: impl Into<Op>) {
        let dst = dst.into();
        self.op1(if matches!(dst, Op::Reg(_)) { Pop_r64 } else { Pop_rm64 }, dst.sized(Q));
    }

    /// Calls the address in a register or in a 64-bit memory word.
    pub fn call_indirect(&mut self, target: impl Into<Op>) {
        self.op1(Call_rm64, target.into().sized(Q));
    }

    pub fn jmp_indirect(&mut self, target: impl Into<Op>) {
        self.op1(Jmp_rm64, target.into().sized(Q));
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

    fn binary(&mut self, codes: BySize, size: Size, dst: Op, src: Op) {
        self.op2(codes[size as usize], dst.sized(size), src.sized(size));
    }
}

fn nth(first: Code, n: usize) -> Code {
    Code::try_from(first as usize + n).expect("the conditional forms are consecutive")
}
