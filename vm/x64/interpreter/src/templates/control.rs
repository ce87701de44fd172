//! Branches, returns and exceptions.

use std::mem::offset_of;

use roya_abi::{Fault, LowAddress};
use roya_masm::layout::{METHOD_COUNTDOWN, extra_arg};
use roya_masm::*;

use super::{Generator, PC, Symbol, Value, advance, call_runtime, dispatch};
use crate::code::{Header, MethodCode};
use crate::frame::{CODE, SAVED_PC};
use crate::ops::*;

/// In the order of the opcodes from `ifeq`, and again from `if_icmpeq` and from `if_acmpeq`.
const CONDITIONS: [Cond; 6] = [Cond::E, Cond::NE, Cond::L, Cond::GE, Cond::G, Cond::LE];

// The fields of a switch's table.
const DEFAULT: i32 = 0;
const CASE_COUNT: i32 = 4;
const CASES: i32 = 8;

extern "C" fn pc_at(code: LowAddress, bci: u32) -> LowAddress {
    // SAFETY: the interpreter passes the code of its frame.
    unsafe { MethodCode::at(code) }.pc_at(bci)
}

extern "C" fn count_use(code: LowAddress) {
    // SAFETY: the interpreter passes the code of its frame.
    crate::fusion::count_use(unsafe { MethodCode::at(code) });
}

/// A field of the header at `code`.
pub fn header(code: Reg, offset: usize) -> Mem {
    code.at(offset as i32)
}

/// The side of a conditional branch that leaves the handler.
pub struct Exit {
    label: Label,
    target: Mem,
    stack: Vec<Value>,
}

impl Generator<'_> {
    pub fn branch(&mut self, op: u8) {
        match op {
            IFEQ..=IFLE | IFNULL | IFNONNULL => {
                let (size, condition) = if op >= IFNULL { (Q, op - IFNULL) } else { (D, op - IFEQ) };
                let value = self.take_slot();
                self.test(size, value, value);
                self.branch_if(CONDITIONS[usize::from(condition)]);
            }
            IF_ICMPEQ..=IF_ICMPLE => {
                let (left, right) = self.take_pair(D);
                self.cmp(D, left, right);
                self.branch_if(CONDITIONS[usize::from(op - IF_ICMPEQ)]);
            }
            IF_ACMPEQ | IF_ACMPNE => {
                let (right, left) = (self.take_slot(), self.take_slot());
                self.cmp(Q, left, right);
                self.branch_if(CONDITIONS[usize::from(op - IF_ACMPEQ)]);
            }
            GOTO | BACK_EDGE => {
                self.flush();
                self.load_operand(PC);
                if op == BACK_EDGE {
                    self.back_edge();
                }
                self.dispatch_ahead(0);
            }
            COLD_BACK_EDGE => {
                self.spill();
                self.mov(D, RDI, RBP.at(CODE));
                self.call_leaf(count_use as *const ());
                self.branch(BACK_EDGE);
            }
            RET => {
                self.spill();
                self.load(RSI, Value::Local(self.operand()));
                self.go_to_bci();
                self.flush();
                self.poll_and_dispatch();
            }
            _ => self.switch(op == TABLESWITCH),
        }
    }

    fn branch_if(&mut self, condition: Cond) {
        let (label, is_last) = (self.label(), self.position + 1 == self.length);
        if is_last {
            self.jcc_short(condition, label)
        } else {
            self.jcc(condition, label)
        }
        self.exits.push(Exit { label, target: self.operand(), stack: self.stack.clone() });
    }

    /// Each outcome of a branch gets its own dispatch, for the branch predictor's sake.
    pub fn taken_branches(&mut self) {
        while let Some(exit) = self.exits.pop() {
            self.bind(exit.label);
            self.stack = exit.stack;
            self.flush();
            self.mov(D, PC, exit.target);
            self.dispatch_ahead(0);
        }
    }

    fn back_edge(&mut self) {
        if self.config.counts {
            self.mov(D, METHOD, RBP.at(CODE));
            self.mov(D, METHOD, header(METHOD, offset_of!(Header, method)));
            self.count(self.points.hot_loop);
        }
        self.a.poll(self.points.poll);
    }

    pub fn count(&mut self, hot: Label) {
        self.dec(D, METHOD.at(METHOD_COUNTDOWN));
        self.jcc(Cond::S, hot);
    }

    pub fn poll_and_dispatch(&mut self) {
        self.a.poll(self.points.poll);
        self.dispatch_ahead(0);
    }

    /// Sets `PC` from the bci in `esi`.
    fn go_to_bci(&mut self) {
        self.mov(D, RDI, RBP.at(CODE));
        self.call_leaf(pc_at as *const ());
        self.mov(D, PC, RAX);
    }

    fn switch(&mut self, is_dense: bool) {
        let (key, table, missing) = (RDX, RSI, self.label());
        self.take_last(key);
        self.flush();
        self.load_operand(table);
        if is_dense {
            self.sub(D, key, table.at(CASES));
            self.cmp(D, key, table.at(CASE_COUNT));
            self.jcc_short(Cond::AE, missing);
            self.mov(D, PC, table.at(CASES + 4).indexed(key, 4));
        } else {
            self.search_cases(key, table, missing);
        }
        self.dispatch_ahead(0);
        self.bind(missing);
        self.mov(D, PC, table.at(DEFAULT));
        self.dispatch_ahead(0);
    }

    /// A binary search for the last case whose key is not greater.
    fn search_cases(&mut self, key: Reg, table: Reg, missing: Label) {
        let (case, count, half, middle) = (RDI, RCX, R8, R9);
        self.mov(D, count, table.at(CASE_COUNT));
        self.test(D, count, count);
        self.jcc_short(Cond::E, missing);
        self.lea(D, case, table.at(CASES));
        let again = self.here();
        self.mov(D, half, count);
        self.shr(D, half, 1);
        self.lea(D, middle, case.at(0).indexed(half, 8));
        self.cmp(D, key, middle.at(0));
        self.cmov(Cond::GE, D, case, middle);
        self.sub(D, count, half);
        self.cmp(D, count, 1);
        self.jcc(Cond::A, again);
        self.cmp(D, key, case.at(0));
        self.jcc_short(Cond::NE, missing);
        self.mov(D, PC, case.at(4));
    }

    pub fn exit(&mut self, op: u8) {
        self.ended = true;
        if op == ATHROW {
            let exception = self.take_object();
            self.mov(Q, RAX, exception);
            self.advance();
            return self.a.jmp(self.points.throw);
        }
        let result = self.take(if op == LRETURN { Q } else { D });
        self.load(RAX, result);
        if op == RETURN_BOOLEAN {
            self.and(D, RAX, 1);
        }
        self.leave();
        self.clc();
        self.ret();
    }

    /// The label of code that raises a fault at the current operation. An operand in memory has 32 bits.
    pub fn fault(&mut self, fault: Fault, operands: Option<[Op; 2]>) -> Label {
        let (position, raise) = (self.position, self.points.raise);
        self.defer(move |a| {
            for (dst, operand) in [RDX, RCX].into_iter().zip(operands.into_iter().flatten()) {
                a.mov(if matches!(operand, Op::Mem(_)) { D } else { Q }, dst, operand);
            }
            advance(a, position);
            a.mov(D, RSI, fault as u32);
            a.jmp(raise);
        })
    }

    pub fn exception_paths(&mut self) {
        let points = self.points;
        self.name(Symbol::Named("exceptions"));
        for position in (0..self.null_pointer.len()).rev() {
            self.a.bind(self.null_pointer[position]);
            advance(self, i32::from(position != 0));
        }
        self.mov(D, RSI, Fault::NullPointer as u32);
        self.bind(points.raise);
        self.empty_operand_stack();
        let raise = self.config.entries.raise;
        call_runtime(self, raise);

        self.bind(points.resume_throwing);
        self.mov(D, PC, RBP.at(SAVED_PC));
        self.bind(points.throw);
        self.mov(D, RBX, RBP.at(CODE));
        self.cmp(D, PC, header(RBX, offset_of!(Header, guarded_end)));
        self.jcc_short(Cond::AE, points.unwind);
        self.cmp(D, PC, header(RBX, offset_of!(Header, guarded_start)));
        let guarded = self.label();
        self.jcc_short(Cond::AE, guarded);
        self.bind(points.unwind);
        self.leave();
        self.stc();
        self.ret();

        self.bind(guarded);
        self.mov(Q, RSI, RAX);
        self.empty_operand_stack();
        let find_handler = self.config.entries.find_handler;
        call_runtime(self, find_handler);
        self.jcc(Cond::CARRY, points.unwind);
        self.mov(D, RSI, RAX);
        self.go_to_bci();
        self.mov(Q, RAX, extra_arg(0));
        // A handler may lie before the code that throws, and so close a loop.
        self.poll_and_dispatch();

        self.start("poll", points.poll);
        self.a.push(RAX);
        self.runtime_call(self.config.entries.poll)(self);
        self.bind(points.resume);
        self.mov(D, PC, RBP.at(SAVED_PC));
        self.a.pop(RAX);
        dispatch(&mut self.a, self.table, 0);
    }

    /// Leaves only the slot that an empty stack spills. Clobbers `rax` and `rdi`.
    fn empty_operand_stack(&mut self) {
        self.mov(D, RAX, RBP.at(CODE));
        self.lea(Q, RDI, RBP.at(-8));
        self.mov(D, RAX, header(RAX, offset_of!(Header, fixed_bytes)));
        self.sub(Q, RDI, RAX);
        self.mov(Q, RSP, RDI);
    }
}
