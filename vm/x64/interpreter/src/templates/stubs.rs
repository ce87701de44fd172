//! The ways into a Java method, and the entries of methods that have no bytecode.

use roya_abi::{ARGUMENT_REGISTERS, Dispatch, Fault};
use roya_masm::layout::*;
use roya_masm::*;

use super::{Generator, Symbol};
use crate::frame::ENTRY_LINK;
use crate::ops::DISPATCHES;

/// What a C function must keep, besides the frame pointer.
const CALLEE_SAVED: [Reg; 5] = [RBX, R12, R13, R14, R15];

impl Generator<'_> {
    /// Returns the `linkTo` entries, by `Dispatch`.
    pub fn stubs(&mut self) -> [Label; 4] {
        self.call_java();
        self.prepare();
        self.native();
        self.start("redefined method", self.points.forward);
        self.mov(Q, METHOD, METHOD.at(METHOD_NATIVE));
        self.jmp_indirect(METHOD.at(METHOD_ENTRY));
        self.method_handles()
    }

    fn call_java(&mut self) {
        let (points, returned) = (self.points, self.label());
        self.start("call from the VM", points.call_java);
        self.enter();
        self.a.push(RDI.at(LAST_FP.disp));
        CALLEE_SAVED.into_iter().for_each(|reg| self.a.push(reg));
        self.mov(Q, THREAD, RDI);
        self.mov(Q, METHOD, RSI);
        JAVA_ARGS.into_iter().enumerate().for_each(|(slot, reg)| self.mov(Q, reg, extra_arg(slot)));
        self.call_indirect(METHOD.at(METHOD_ENTRY));
        self.bind(points.entry_return);
        self.jcc_short(Cond::NO_CARRY, returned);
        self.mov(Q, PENDING_EXCEPTION, RAX);
        self.zero(RAX);
        self.bind(returned);
        self.mov(Q, RCX, RBP.at(ENTRY_LINK));
        self.mov(Q, LAST_FP, RCX);
        CALLEE_SAVED.into_iter().rev().for_each(|reg| self.a.pop(reg));
        self.leave();
        self.ret();
    }

    fn prepare(&mut self) {
        self.start("first call", self.points.prepare);
        self.enter();
        self.and(Q, RSP, -16);
        JAVA_ARGS.into_iter().for_each(|reg| self.a.push(reg));
        self.mov(Q, RDI, METHOD);
        self.a.call_far(self.config.entries.prepare as usize);
        JAVA_ARGS.into_iter().rev().for_each(|reg| self.a.pop(reg));
        self.leave();
        self.jmp_indirect(RAX);
    }

    fn native(&mut self) {
        let points = self.points;
        self.start("native method", points.native);
        self.check_stack(MacroAssembler::SMALL_FRAME_BYTES);
        self.enter();
        self.a.push(METHOD);
        self.movzx(RAX, B, METHOD.at(METHOD_ARG_SLOTS));
        let again = self.here();
        let beyond_registers = self.defer(move |a| {
            a.dec(D, RAX);
            a.push(extra_arg(0).indexed(RAX, 8));
            a.jmp(again);
        });
        self.cmp(D, RAX, ARGUMENT_REGISTERS);
        self.jcc(Cond::A, beyond_registers);
        JAVA_ARGS.into_iter().rev().for_each(|reg| self.a.push(reg));
        self.mov(Q, RSI, RSP);
        self.mov(Q, RDX, METHOD);
        self.mov(Q, RAX, METHOD.at(METHOD_NATIVE));
        let call_vm = self.a.stubs.call_vm;
        self.call_address(call_vm);
        self.bind(points.native_return);
        self.leave();
        self.ret();
    }

    /// These build no frame: they choose a method and jump to it.
    fn method_handles(&mut self) -> [Label; 4] {
        let (layout, throw) = (self.config.layout, self.a.stubs.throw);
        let null_receiver = self.defer(move |a| {
            a.mov(D, RSI, Fault::NullPointer as u32);
            a.jmp_address(throw);
        });
        self.start("invokeBasic", self.points.invoke_basic);
        self.load_ref(RAX, JAVA_ARGS[0].at(layout.handle_form as i32));
        self.load_ref(RAX, RAX.at(layout.form_vmentry as i32));
        self.mov(D, METHOD, RAX.at(layout.member_target as i32));
        self.jmp_indirect(METHOD.at(METHOD_ENTRY));

        let by_cache = self.label();
        DISPATCHES.map(|dispatch| {
            let start = self.name(Symbol::Named("linkTo"));
            // The `MemberName` is the last argument, wherever that is.
            JAVA_ARGS.into_iter().enumerate().for_each(|(slot, reg)| self.mov(Q, extra_arg(slot), reg));
            self.movzx(RAX, B, METHOD.at(METHOD_ARG_SLOTS));
            self.mov(Q, RAX, extra_arg(0).offset(-8).indexed(RAX, 8));
            self.mov(D, METHOD, RAX.at(layout.member_target as i32));
            match dispatch {
                Dispatch::Virtual => {
                    // A method that a class inherits from an interface has no vtable entry of its own.
                    self.cmp(D, METHOD.at(METHOD_VTABLE_OFFSET), 0);
                    self.jcc(Cond::E, by_cache);
                }
                Dispatch::Interface => self.bind(by_cache),
                Dispatch::Static | Dispatch::Direct => {}
            }
            self.select(dispatch, null_receiver);
            self.jmp_indirect(METHOD.at(METHOD_ENTRY));
            start
        })
    }
}
