//! Calls, and the resolution of symbolic references.

use std::mem::offset_of;

use roya_abi::{ARGUMENT_REGISTERS, Dispatch, Fault};
use roya_masm::layout::{METHOD_ARG_SLOTS, METHOD_ENTRY, extra_arg};
use roya_masm::*;

use super::{Generator, PC, Symbol, Value};
use crate::frame::SAVED_PC;
use crate::ops::Call;
use crate::quicken::LinkedCall;

/// The size of the instruction with which the handler of a call alone loads its method.
const METHOD_LOAD_BYTES: i32 = 4;

impl Generator<'_> {
    /// The handler of every instruction that is not resolved yet.
    pub fn resolve(&mut self) -> Label {
        let start = self.name(Symbol::Named("resolve"));
        self.spill();
        self.runtime_call(self.config.entries.resolve)(self);
        self.mov(D, RDX, RAX);
        self.flush();
        self.a.jmp_indirect(self.table.indexed(RDX, 8));
        start
    }

    pub fn call(&mut self, call: Call) {
        let is_alone = self.position == 0;
        if is_alone {
            self.load_operand(METHOD);
        }
        match call.arg_slots {
            Call::MANY_ARGUMENTS => self.pass_many_arguments(),
            count => self.pass_arguments(&JAVA_ARGS[..count.into()]),
        }
        if !is_alone {
            self.advance();
            self.load_operand(METHOD);
        }
        self.mov(D, RBP.at(SAVED_PC), PC);
        self.select(call.dispatch, self.null_pointer[0]);
        self.call_indirect(METHOD.at(METHOD_ENTRY));
        if is_alone && (call.dispatch, call.arg_slots) == (Dispatch::Static, 0) {
            self.a.bind(self.call_returns[usize::from(call.result_slots)]);
        }
        self.mov(D, PC, RBP.at(SAVED_PC));
        self.a.jcc(Cond::CARRY, self.points.throw);
        match call.result_slots {
            0 => self.a.pop(RAX),
            1 => {}
            _ => self.a.push(RAX),
        }
        self.dispatch_ahead(1);
    }

    /// Pops the top slots into these registers, and puts the others in memory.
    fn pass_arguments(&mut self, registers: &[Reg]) {
        let pending = self.stack.split_off(self.stack.len().saturating_sub(registers.len()));
        self.spill();
        let (from_memory, from_pending) = registers.split_at(registers.len() - pending.len());
        let mut moves: Vec<_> = from_pending.iter().copied().zip(pending).collect();
        while !moves.is_empty() {
            let is_read = |reg| moves.iter().any(|&(dst, value)| value == Value::Reg(reg) && dst != reg);
            let next = moves.iter().position(|&(dst, _)| !is_read(dst)).expect("no run permutes argument registers");
            let (dst, value) = moves.swap_remove(next);
            self.load(dst, value);
        }
        from_memory.iter().rev().for_each(|&reg| self.a.pop(reg));
    }

    /// Replaces the resolved method by the one to call. Clobbers `rax` and `r13`.
    pub fn select(&mut self, dispatch: Dispatch, null_receiver: Label) {
        let receiver = JAVA_ARGS[0];
        if dispatch != Dispatch::Static {
            self.test(Q, receiver, receiver);
            self.jcc(Cond::E, null_receiver);
        }
        match dispatch {
            Dispatch::Static | Dispatch::Direct => {}
            Dispatch::Virtual => {
                self.load_hub(RAX, receiver);
                self.select_dynamic_virtual(METHOD, RAX);
            }
            Dispatch::Interface => {
                self.load_hub(RAX, receiver);
                self.select_dynamic_interface(METHOD, RAX, R13);
            }
        }
    }

    fn pass_many_arguments(&mut self) {
        let in_registers = self.label();
        let beyond_registers = self.defer(move |a| {
            let again = a.here();
            a.pop(extra_arg(0).offset(-8).indexed(RCX, 8));
            a.dec(D, RCX);
            a.cmp(D, RCX, ARGUMENT_REGISTERS);
            a.jcc(Cond::A, again);
            a.jmp(in_registers);
        });
        self.spill();
        self.movzx(RCX, B, METHOD.at(METHOD_ARG_SLOTS));
        self.cmp(D, RCX, ARGUMENT_REGISTERS);
        self.jcc(Cond::A, beyond_registers);
        self.bind(in_registers);
        self.lea(Q, RAX, RSP.at(0).indexed(RCX, 8));
        for (slot, reg) in (1..).zip(JAVA_ARGS) {
            self.mov(Q, reg, RAX.at(-8 * slot));
        }
        self.mov(Q, RSP, RAX);
    }

    /// Pushes the appendix and checks the receiver, then joins a call's handler after it has loaded its method.
    pub fn linked_call(&mut self) {
        let (link, interface, receiver, hub) = (R8, RSI, RDI, R9);
        let field = |offset: usize| link.at(offset as i32);
        let [no_appendix, checked] = self.labels();
        self.load_operand(link);
        self.mov(D, METHOD, field(offset_of!(LinkedCall, method)));
        self.mov(D, RCX, field(offset_of!(LinkedCall, appendix)));
        self.test(D, RCX, RCX);
        self.jcc_short(Cond::E, no_appendix);
        self.a.push(RAX);
        self.mov(Q, RAX, RCX.at(0));
        self.bind(no_appendix);

        self.mov(D, interface, field(offset_of!(LinkedCall, receiver_check)));
        self.test(D, interface, interface);
        self.jcc_short(Cond::E, checked);
        self.a.push(RAX);
        self.movzx(RCX, B, METHOD.at(METHOD_ARG_SLOTS));
        self.mov(Q, receiver, RSP.at(-8).indexed(RCX, 8));
        self.a.pop(RAX);
        self.check_null(receiver);
        self.load_hub(hub, receiver);
        let refused = self.fault(Fault::ReceiverCheck, Some([receiver.into(), interface.into()]));
        self.check_dynamic_subtype(hub, interface, RCX, refused);
        self.bind(checked);

        self.load_small_operand(RCX);
        self.a.mov(Q, RCX, self.table.indexed(RCX, 8));
        self.add(Q, RCX, METHOD_LOAD_BYTES);
        self.jmp_indirect(RCX);
        self.ended = true;
    }
}
