//! The operand stack as one handler sees it, and the operations that only move values.
//!
//! Pushes are put off until the handler ends, and loads until they are used, so that a value which a superinstruction
//! both makes and consumes never reaches memory.

use roya_masm::*;

use super::{Generator, PC};
use crate::code::{OPERAND, SMALL_OPERAND, WORD_BYTES};
use crate::ops::*;

/// `rcx` and `rdx` are left out: any template may use them at any time.
const TEMPORARIES: [Reg; 9] = [RAX, RSI, RDI, RBX, R8, R9, R10, R11, R13];

/// Where an operand stack slot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Reg(Reg),
    Xmm(Xmm),
    /// In the local variable whose offset is this operand.
    Local(Mem),
    /// This operand itself.
    Constant(Mem),
    /// At the address that is this operand.
    Indirect(Mem),
    /// The second slot of a long or a double.
    Unused,
}

impl Generator<'_> {
    /// The current operation's operand.
    pub fn operand(&self) -> Mem {
        PC.at(self.position * WORD_BYTES + OPERAND)
    }

    pub fn small_operand(&self) -> Mem {
        PC.at(self.position * WORD_BYTES + SMALL_OPERAND)
    }

    /// Loads the current operation's operand.
    pub fn load_operand(&mut self, dst: Reg) {
        let operand = self.operand();
        self.mov(D, dst, operand);
    }

    pub fn load_small_operand(&mut self, dst: Reg) {
        let operand = self.small_operand();
        self.movzx(dst, W, operand);
    }

    /// Frees the registers that hold no slot. Called between operations.
    pub fn release_registers(&mut self) {
        self.registers_in_use = self.stack.iter().fold(0, |bits, value| match value {
            Value::Reg(reg) => bits | 1 << reg.0,
            Value::Xmm(xmm) => bits | 1 << (16 + xmm.0),
            _ => bits,
        });
    }

    /// A register that is free until the operation ends.
    pub fn temp(&mut self) -> Reg {
        let reg = TEMPORARIES.into_iter().find(|reg| self.registers_in_use & 1 << reg.0 == 0).expect("a free register");
        self.registers_in_use |= 1 << reg.0;
        reg
    }

    pub fn vector_temp(&mut self) -> Xmm {
        let number = (self.registers_in_use >> 16).trailing_ones() as u8;
        self.registers_in_use |= 1 << (16 + number);
        Xmm(number)
    }

    /// Pushes one slot, or two if `size` is `Q`. A reference counts as `D` here.
    pub fn give(&mut self, size: Size, value: Value) {
        self.stack.push(value);
        if size == Q {
            self.stack.push(Value::Unused);
        }
    }

    /// The inverse of [`Self::give`].
    pub fn take(&mut self, size: Size) -> Value {
        if size == Q {
            self.drop_slot();
        }
        self.stack.pop().unwrap_or_else(|| {
            let reg = self.temp();
            self.a.pop(reg);
            Value::Reg(reg)
        })
    }

    pub fn drop_slot(&mut self) {
        if self.stack.pop().is_none() {
            self.a.pop(RCX);
        }
    }

    /// Pops a number into a register that the operation may change.
    pub fn take_number(&mut self, size: Size) -> Reg {
        let value = self.take(size);
        self.register(value)
    }

    /// Pops a reference, or any other single slot.
    pub fn take_slot(&mut self) -> Reg {
        self.take_number(D)
    }

    pub fn register(&mut self, value: Value) -> Reg {
        let Value::Reg(reg) = value else {
            let reg = self.temp();
            self.load(reg, value);
            return reg;
        };
        reg
    }

    /// A register or memory operand with the low 32 bits of a value, or all of one that is not a `Constant`.
    pub fn source(&mut self, value: Value) -> Op {
        match value {
            Value::Constant(operand) => operand.into(),
            Value::Local(_) | Value::Indirect(_) => {
                let reg = self.temp();
                self.address(value, reg).into()
            }
            _ => self.register(value).into(),
        }
    }

    /// A vector register that the operation may change.
    pub fn vector(&mut self, value: Value) -> Xmm {
        if let Value::Xmm(xmm) = value {
            return xmm;
        }
        let xmm = self.vector_temp();
        match value {
            Value::Constant(operand) => self.op2(Code::Movd_xmm_rm32, xmm, operand),
            _ => {
                let source = self.source(value);
                self.op2(Code::Movq_xmm_rm64, xmm, source.sized(Q));
            }
        }
        xmm
    }

    fn address(&mut self, value: Value, temp: Reg) -> Mem {
        match value {
            Value::Local(operand) => {
                self.movsx(Q, temp, D, operand);
                RBP.at(0).indexed(temp, 1)
            }
            Value::Indirect(operand) => {
                self.mov(D, temp, operand);
                temp.at(0)
            }
            _ => unreachable!("{value:?} has no address"),
        }
    }

    /// Keeps the flags, as do `spill` and `flush`.
    pub fn load(&mut self, dst: Reg, value: Value) {
        match value {
            Value::Reg(reg) => self.mov(Q, dst, reg),
            Value::Xmm(xmm) => self.op2(Code::Movq_rm64_xmm, dst.q(), xmm),
            Value::Constant(operand) => self.mov(D, dst, operand),
            Value::Local(_) | Value::Indirect(_) => {
                let address = self.address(value, dst);
                self.mov(Q, dst, address);
            }
            Value::Unused => {}
        }
    }

    /// Puts the whole operand stack in memory. Clobbers `rcx`.
    pub fn spill(&mut self) {
        for index in 0..self.stack.len() {
            match self.stack[index] {
                Value::Reg(reg) => self.a.push(reg),
                value => {
                    self.load(RCX, value);
                    self.a.push(RCX);
                }
            }
        }
        self.stack.clear();
    }

    /// Restores the state that holds between handlers. Clobbers `rcx`.
    pub fn flush(&mut self) {
        match self.stack.pop() {
            Some(top) => {
                self.spill();
                self.load(RAX, top);
            }
            None => self.a.pop(RAX),
        }
        self.stack.push(Value::Reg(RAX));
    }

    /// Pops a slot into `dst`, puts the rest in memory, and makes `PC` point at the current operation.
    pub fn take_last(&mut self, dst: Reg) {
        let value = self.take(D);
        self.spill();
        self.load(dst, value);
        self.advance();
    }

    pub fn movement(&mut self, op: u8) {
        let operand = self.operand();
        match op {
            CONST => self.give(D, Value::Constant(operand)),
            CONST2 => self.give(Q, Value::Indirect(operand)),
            ILOAD => self.give(D, Value::Local(operand)),
            LLOAD => self.give(Q, Value::Local(operand)),
            ROOT => self.give(D, Value::Indirect(operand)),
            ISTORE | LSTORE => {
                let value = self.take_number(if op == LSTORE { Q } else { D });
                let local = self.local_to_write();
                self.mov(Q, local, value);
            }
            IINC => {
                let (local, increment) = (self.local_to_write(), self.small_operand());
                self.movsx(Q, RDX, W, increment);
                // All 64 bits, because a wider load could not be forwarded from a narrower store.
                self.add(Q, local, RDX);
            }
            POP => self.drop_slot(),
            POP2 => (0..2).for_each(|_| self.drop_slot()),
            DUP => self.shuffle(1, &[0, 0]),
            DUP_X1 => self.shuffle(2, &[1, 0, 1]),
            DUP_X2 => self.shuffle(3, &[2, 0, 1, 2]),
            DUP2 => self.shuffle(2, &[0, 1, 0, 1]),
            DUP2_X1 => self.shuffle(3, &[1, 2, 0, 1, 2]),
            DUP2_X2 => self.shuffle(4, &[2, 3, 0, 1, 2, 3]),
            _ => self.shuffle(2, &[1, 0]),
        }
    }

    /// The operation's local. Loads that were put off happen first, since they may name the same one.
    fn local_to_write(&mut self) -> Mem {
        for index in 0..self.stack.len() {
            if let value @ Value::Local(_) = self.stack[index] {
                self.stack[index] = Value::Reg(self.register(value));
            }
        }
        self.address(Value::Local(self.operand()), RCX)
    }

    /// Replaces the top `count` slots, numbered from the lowest. No two slots share a register.
    fn shuffle(&mut self, count: usize, order: &[usize]) {
        let mut slots = [Value::Unused; 4];
        slots[..count].iter_mut().rev().for_each(|slot| *slot = self.take(D));
        for (position, &index) in order.iter().enumerate() {
            let mut value = slots[index];
            if value != Value::Unused && order[position + 1..].contains(&index) {
                let (original, copy) = (self.register(value), self.temp());
                self.mov(Q, copy, original);
                (slots[index], value) = (Value::Reg(original), Value::Reg(copy));
            }
            self.stack.push(value);
        }
    }
}
