//! Allocation, type tests and monitors.

use std::mem::offset_of;

use roya_abi::Fault;
use roya_masm::layout::{ARRAY_LENGTH, LOCK_CAPACITY, LOCK_COUNT, LOCK_STACK, extra_arg};
use roya_masm::*;

use super::control::header;
use super::{Generator, PC, Value, call_runtime};
use crate::code::Header;
use crate::frame::{CODE, LOCK_BASE, SAVED_PC};
use crate::ops::*;

/// Longer arrays are left to the runtime, which zeroes them faster.
const MAX_INLINE_LENGTH: i32 = 512;

impl Generator<'_> {
    pub fn allocation(&mut self, op: u8) {
        let entries = self.config.entries;
        let entry = match op {
            NEW_ARRAY => entries.new_array,
            NEW_MULTI_ARRAY => entries.new_multi_array,
            _ => entries.new_instance,
        };
        if op == NEW_ARRAY {
            self.take_last(RDX);
        } else {
            self.spill();
            self.advance();
        }
        if op == NEW_MULTI_ARRAY {
            self.pass_lengths();
        }
        self.load_operand(RSI);
        let call = self.runtime_call(entry);
        if matches!(op, NEW_INLINE | NEW_ARRAY) {
            let (slow, done) = self.slow_call(call);
            self.allocate_inline(op == NEW_ARRAY, slow);
            self.bind(done);
        } else {
            call(self);
        }
        self.give(D, Value::Reg(RAX));
    }

    /// The hub is in `rsi`, and an array's length in `edx`.
    fn allocate_inline(&mut self, is_array: bool, slow: Label) {
        if is_array {
            self.cmp(D, RDX, MAX_INLINE_LENGTH);
            self.jcc(Cond::A, slow);
            self.load_small_operand(RCX);
            self.mov(D, RDI, RDX);
            self.shl(D, RDI, RCX);
            self.array_size(RDI);
        } else {
            self.load_small_operand(RDI);
        }
        self.allocate(RAX, RDI, RCX, slow);
        self.zero_object(RAX, RDI, XMM0);
        self.initialize_header(RAX, RSI);
        if is_array {
            self.mov(D, RAX.at(ARRAY_LENGTH), RDX);
        }
    }

    /// Pops the lengths of `multianewarray`, and leaves their number in `rdx`.
    fn pass_lengths(&mut self) {
        self.load_small_operand(RDX);
        self.mov(D, RCX, RDX);
        let again = self.here();
        self.a.pop(extra_arg(0).offset(-8).indexed(RCX, 8));
        self.dec(D, RCX);
        self.jcc(Cond::NE, again);
    }

    pub fn type_test(&mut self, op: u8) {
        let (object, hub, target, done) = (self.take_slot(), self.temp(), self.temp(), self.label());
        let is_cast = matches!(op, CAST_BY_DISPLAY | CAST_BY_CACHE);
        let fail = if is_cast { self.fault(Fault::ClassCast, Some([object.into(), target.into()])) } else { done };
        self.test(Q, object, object);
        self.jcc_short(Cond::E, done);
        self.load_hub(hub, object);
        self.load_operand(target);
        if !is_cast {
            self.zero(object);
        }
        if matches!(op, CAST_BY_DISPLAY | TEST_BY_DISPLAY) {
            self.load_small_operand(RCX);
            self.check_display(hub, target, RCX, fail);
        } else {
            self.check_cached_subtype(hub, target, RCX, fail);
        }
        if !is_cast {
            self.inc(D, object);
        }
        self.bind(done);
        self.give(D, Value::Reg(object));
    }

    pub fn monitor(&mut self, op: u8) {
        if op == RELEASE_LOCKS {
            return self.release_locks();
        }
        self.take_last(RSI);
        self.check_null(RSI);
        if op == MONITORENTER {
            return self.lock_in_frame();
        }
        let (slow, done) = self.slow_call(self.runtime_call(self.config.entries.frame_unlock));
        self.mov(D, RCX, LOCK_COUNT);
        self.cmp(D, RCX, RBP.at(LOCK_BASE));
        self.jcc(Cond::BE, slow);
        self.mov(Q, RDX, LOCK_STACK);
        self.cmp(Q, RSI, RDX.at(-8).indexed(RCX, 8));
        self.jcc(Cond::NE, slow);
        self.unlock_top(slow);
        self.bind(done);
    }

    /// Locks the object in `rsi` and puts it on the lock stack. The operand stack is in memory.
    pub fn lock_in_frame(&mut self) {
        let call = self.runtime_call(self.config.entries.frame_lock);
        let (slow, done) = self.slow_call(move |a| {
            call(a);
            // A virtual thread may have been frozen in the call, and thawed with other registers.
            a.mov(D, PC, RBP.at(SAVED_PC));
            a.mov(D, METHOD, RBP.at(CODE));
            a.mov(D, METHOD, header(METHOD, offset_of!(Header, method)));
        });
        self.mov(D, RCX, LOCK_COUNT);
        self.cmp(D, RCX, LOCK_CAPACITY);
        self.jcc(Cond::AE, slow);
        self.lock_object(RSI, [RDI, RDX], slow);
        self.mov(Q, RDX, LOCK_STACK);
        self.mov(Q, RDX.at(0).indexed(RCX, 8), RSI);
        self.inc(D, RCX);
        self.mov(D, LOCK_COUNT, RCX);
        self.bind(done);
    }

    /// Unlocks the object in `rsi`, which is the last of `rcx` on the lock stack.
    fn unlock_top(&mut self, slow: Label) {
        self.unlock_object(RSI, [RDI, RDX], slow);
        self.dec(D, RCX);
        self.mov(D, LOCK_COUNT, RCX);
    }

    fn release_locks(&mut self) {
        self.spill();
        self.advance();
        let (release, unwind) = (self.config.entries.frame_release, self.points.unwind);
        let (slow, done) = self.slow_call(move |a| {
            call_runtime(a, release);
            a.jcc(Cond::CARRY, unwind);
        });
        self.load_small_operand(RDX);
        self.mov(D, RCX, RBP.at(LOCK_BASE));
        self.add(D, RCX, RDX);
        self.cmp(D, RCX, LOCK_COUNT);
        self.jcc(Cond::NE, slow);
        self.test(D, RDX, RDX);
        self.jcc_short(Cond::E, done);
        self.mov(Q, RDX, LOCK_STACK);
        self.mov(Q, RSI, RDX.at(-8).indexed(RCX, 8));
        self.unlock_top(slow);
        self.bind(done);
    }

    /// The label of an out-of-line call, and the label that it comes back to.
    fn slow_call(&mut self, call: impl FnOnce(&mut MacroAssembler) + 'static) -> (Label, Label) {
        let done = self.label();
        let slow = self.defer(move |a| {
            call(a);
            a.jmp(done);
        });
        (slow, done)
    }
}
