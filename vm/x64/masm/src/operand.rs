//! Registers, memory operands, operand sizes and condition codes.

use iced_x86::Register;

use crate::Label;

/// A general-purpose register by hardware number, without a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R12: Reg = Reg(12);
pub const R13: Reg = Reg(13);
pub const R14: Reg = Reg(14);
pub const R15: Reg = Reg(15);

/// Holds the current thread's block in all generated code.
pub const THREAD: Reg = R15;
/// Holds the callee's method block at a Java call.
pub const METHOD: Reg = RBX;
/// The registers of Java argument slots 0 to 7. The first six are also those of a C call.
pub const JAVA_ARGS: [Reg; 8] = [RDI, RSI, RDX, RCX, R8, R9, R10, R11];

impl Reg {
    pub fn sized(self, size: Size) -> Register {
        let number = u32::from(self.0);
        match size {
            // The four legacy high-byte registers lie between BL and SPL.
            Size::B => Register::AL + if number < 4 { number } else { number + 4 },
            Size::W => Register::AX + number,
            Size::D => Register::EAX + number,
            Size::Q => Register::RAX + number,
        }
    }

    pub fn d(self) -> Register {
        self.sized(Size::D)
    }

    pub fn q(self) -> Register {
        self.sized(Size::Q)
    }

    /// `[self + disp]`
    pub const fn at(self, disp: i32) -> Mem {
        Mem { base: Some(self), index: None, scale: 1, disp, label: None }
    }
}

/// A vector register by hardware number. As an operand it is 128 bits wide; [`Xmm::y`] gives 256 and [`Xmm::z`] 512.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Xmm(pub u8);

pub const XMM0: Xmm = Xmm(0);
pub const XMM1: Xmm = Xmm(1);
pub const XMM2: Xmm = Xmm(2);

impl Xmm {
    pub fn x(self) -> Register {
        Register::XMM0 + u32::from(self.0)
    }

    pub fn y(self) -> Register {
        Register::YMM0 + u32::from(self.0)
    }

    pub fn z(self) -> Register {
        Register::ZMM0 + u32::from(self.0)
    }
}

/// The width of an integer operation: byte, word, doubleword or quadword.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    B,
    W,
    D,
    Q,
}

impl Size {
    pub const fn bytes(self) -> u8 {
        1 << self as u8
    }
}

/// `[base + index * scale + disp + address of label]`. Code lives below 2 GB, so a label is an absolute displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub scale: u8,
    pub disp: i32,
    pub label: Option<Label>,
}

impl Mem {
    /// An address below 2 GB.
    pub fn absolute(address: usize) -> Mem {
        let disp = i32::try_from(address).expect("an absolute operand lies below 2 GB");
        Mem { base: None, index: None, scale: 1, disp, label: None }
    }

    pub fn label(label: Label) -> Mem {
        Mem { label: Some(label), ..Mem::absolute(0) }
    }

    pub const fn indexed(self, index: Reg, scale: u8) -> Mem {
        Mem { index: Some(index), scale, ..self }
    }

    pub const fn offset(self, bytes: i32) -> Mem {
        Mem { disp: self.disp + bytes, ..self }
    }
}

/// An operand of the integer instructions, whose width is given apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Reg(Reg),
    Mem(Mem),
    Imm(i64),
}

impl Op {
    pub fn sized(self, size: Size) -> Operand {
        match self {
            Op::Reg(reg) => Operand::Reg(reg.sized(size)),
            Op::Mem(mem) => Operand::Mem(mem),
            Op::Imm(value) => Operand::Imm(match size {
                Size::B => i64::from(value as i8),
                Size::W => i64::from(value as i16),
                Size::D => i64::from(value as i32),
                Size::Q => value,
            }),
        }
    }
}

/// An operand of any instruction: its register has a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Register),
    Mem(Mem),
    Imm(i64),
}

macro_rules! conversions {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        impl From<$from> for $to {
            fn from(value: $from) -> $to {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    Reg => Op: Op::Reg;
    Mem => Op: Op::Mem;
    i64 => Op: Op::Imm;
    i32 => Op: |value| Op::Imm(i64::from(value));
    u32 => Op: |value| Op::Imm(i64::from(value));
    usize => Op: |value| Op::Imm(value as i64);
    Register => Operand: Operand::Reg;
    Xmm => Operand: |xmm: Xmm| Operand::Reg(xmm.x());
    Mem => Operand: Operand::Mem;
    i64 => Operand: Operand::Imm;
    i32 => Operand: |value| Operand::Imm(i64::from(value));
}

/// A condition code, in hardware order. `B` is also "carry" and `E` also "zero".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    O,
    NO,
    B,
    AE,
    E,
    NE,
    BE,
    A,
    S,
    NS,
    P,
    NP,
    L,
    GE,
    LE,
    G,
}

impl Cond {
    pub const CARRY: Cond = Cond::B;
    pub const NO_CARRY: Cond = Cond::AE;

    pub fn negate(self) -> Cond {
        use Cond::*;
        [NO, O, AE, B, NE, E, A, BE, NS, S, NP, P, GE, L, G, LE][self as usize]
    }

    /// The condition that holds when the operands of the comparison change places.
    pub fn commute(self) -> Cond {
        use Cond::*;
        [O, NO, A, BE, E, NE, AE, B, S, NS, P, NP, G, LE, GE, L][self as usize]
    }
}
