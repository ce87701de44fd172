//! The entries of interpreted methods.

use std::mem::offset_of;

use roya_abi::{ARGUMENT_REGISTERS, MethodFlags};
use roya_masm::layout::*;
use roya_masm::*;

use super::control::header;
use super::fields::Storage;
use super::{Generator, PC, Symbol};
use crate::code::{FIRST_WORD, Header, OPERAND, WORD_BYTES};
use crate::frame::{CODE, local_offset};
use crate::ops::*;

/// What may follow `aload_0` in a method that gets a getter's entry.
pub const GETTERS: [[u8; 2]; 4] =
    [[GET_INT, RETURN], [GET_REF, RETURN], [GET_LONG, LRETURN], [GET_BYTE, RETURN_BOOLEAN]];

impl Generator<'_> {
    /// The entries that need no frame. Returns those of the getters.
    pub fn frameless_entries(&mut self) -> [Label; GETTERS.len()] {
        self.start("empty method", self.points.empty_entry);
        self.return_normally();
        self.start("constant method", self.points.constant_entry);
        self.load_operand_of_word(0);
        self.return_normally();
        GETTERS.map(|[get, exit]| {
            let start = self.name(Symbol::Named("getter"));
            self.load_operand_of_word(1);
            self.load_from_heap(Storage::of(get), RAX, JAVA_ARGS[0].at(0).indexed(RAX, 1));
            if exit == RETURN_BOOLEAN {
                self.and(D, RAX, 1);
            }
            self.return_normally();
            start
        })
    }

    fn load_operand_of_word(&mut self, index: i32) {
        self.mov(D, RAX, METHOD.at(METHOD_CODE));
        self.mov(D, RAX, RAX.at(FIRST_WORD + index * WORD_BYTES + OPERAND));
    }

    pub fn return_normally(&mut self) {
        self.clc();
        self.ret();
    }

    /// Returns the entries of methods with a small frame and no lock, by their number of argument slots.
    pub fn method_entries(&mut self) -> [Label; ARGUMENT_REGISTERS + 1] {
        let hot_entry = self.label();
        let entries = std::array::from_fn(|arg_slots| {
            let start = self.name(Symbol::Named("method entry"));
            self.check_stack(MacroAssembler::SMALL_FRAME_BYTES);
            self.build_frame(arg_slots);
            self.start_executing(hot_entry);
            start
        });
        self.general_entry(hot_entry);
        self.hot_method(hot_entry);
        entries
    }

    /// Locals other than arguments keep whatever was on the stack: no reference map names them before they are set.
    fn build_frame(&mut self, arg_slots: usize) {
        self.enter();
        self.mov(D, PC, METHOD.at(METHOD_CODE));
        self.mov(D, RAX, LOCK_COUNT);
        [PC, RAX].iter().chain(&JAVA_ARGS[..arg_slots]).for_each(|&reg| self.a.push(reg));
        self.mov(D, RAX, header(PC, offset_of!(Header, fixed_bytes)));
        self.neg(Q, RAX);
        self.lea(Q, RSP, RBP.at(0).indexed(RAX, 1));
        self.add(D, PC, FIRST_WORD);
    }

    fn start_executing(&mut self, hot_entry: Label) {
        if self.config.counts {
            self.count(hot_entry);
        }
        self.poll_and_dispatch();
    }

    fn general_entry(&mut self, hot_entry: Label) {
        let [copied, has_lock_object, locked] = self.labels();
        self.start("general method entry", self.points.general_entry);
        self.mov(D, RAX, METHOD.at(METHOD_CODE));
        self.mov(D, RAX, header(RAX, offset_of!(Header, frame_bytes)));
        self.add(Q, RAX, STACK_LIMIT);
        self.cmp(Q, RSP, RAX);
        let overflow = self.a.stubs.stack_overflow;
        self.jcc_address(Cond::BE, overflow);
        self.build_frame(ARGUMENT_REGISTERS);

        self.movzx(RCX, B, METHOD.at(METHOD_ARG_SLOTS));
        let again = self.here();
        self.dec(Q, RCX);
        self.cmp(Q, RCX, ARGUMENT_REGISTERS);
        self.jcc_short(Cond::L, copied);
        self.mov(Q, RAX, extra_arg(0).indexed(RCX, 8));
        self.imul_imm(Q, RDX, RCX, -8);
        self.mov(Q, RBP.at(local_offset(0)).indexed(RDX, 1), RAX);
        self.jmp(again);
        self.bind(copied);

        let flag = |flag: MethodFlags| i32::from(flag.bits());
        self.test(B, METHOD.at(METHOD_FLAGS), flag(MethodFlags::SYNCHRONIZED));
        self.jcc(Cond::E, locked);
        self.mov(Q, RSI, JAVA_ARGS[0]);
        self.test(B, METHOD.at(METHOD_FLAGS), flag(MethodFlags::STATIC));
        self.jcc_short(Cond::E, has_lock_object);
        self.mov(D, RSI, METHOD.at(METHOD_HOLDER));
        self.load_mirror(RSI);
        self.bind(has_lock_object);
        self.lock_in_frame();
        self.bind(locked);
        self.start_executing(hot_entry);
    }

    /// Replaces a hub by its `Class` object.
    pub fn load_mirror(&mut self, hub: Reg) {
        self.mov(D, hub, hub.at(HUB_MIRROR));
        self.mov(Q, hub, hub.at(0));
    }

    /// Tells the runtime, which may answer with compiled code to replace the frame.
    fn hot_method(&mut self, hot_entry: Label) {
        let [call, replace] = self.labels();
        self.start("hot method", hot_entry);
        self.zero(RSI);
        self.jmp_short(call);
        self.a.bind(self.points.hot_loop);
        self.mov(D, RSI, 1);
        self.bind(call);
        self.spill();
        self.runtime_call(self.config.entries.hot_method)(self);
        self.test(Q, RAX, RAX);
        self.jcc_short(Cond::NE, replace);
        self.flush();
        self.poll_and_dispatch();
        self.bind(replace);
        self.mov(D, METHOD, RBP.at(CODE));
        self.mov(D, METHOD, header(METHOD, offset_of!(Header, method)));
        self.leave();
        self.jmp_indirect(RAX);
    }
}
