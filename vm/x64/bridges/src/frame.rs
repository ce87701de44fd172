//! The frame of a stub that calls C in the native state. Downwards from its frame pointer:
//!
//! ```text
//! the method, and its argument slots, as in any native frame
//! a return address and a frame pointer, as if the frame had called the VM: stack walks start here
//! the C function's stacked arguments
//! ```

use roya_interpreter::native_slot_offset;
use roya_masm::layout::{LAST_FP, PENDING_EXCEPTION};
use roya_masm::*;
use roya_runtime::vm;

use crate::moves::{java_argument, store};

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub arg_slots: usize,
}

impl Frame {
    pub fn slot(self, index: usize) -> Mem {
        RBP.at(native_slot_offset(self.arg_slots, index))
    }

    /// Builds the frame with `saved` in their slots, which must include every reference, and makes the stack walkable.
    /// The caller's stack check has left room for C code.
    pub fn build(self, a: &mut Assembler, saved: impl Iterator<Item = usize>, stack_bytes: i32) {
        let record = self.slot(0).offset(-16);
        a.enter();
        a.push(METHOD);
        a.lea(Q, RSP, record.offset(-stack_bytes));
        a.and(Q, RSP, -16);
        saved.for_each(|slot| store(a, self.slot(slot), java_argument(slot)));
        a.mov(Q, record, RBP);
        a.mov(Q, record.offset(8), vm().stubs().native_return());
        a.lea(Q, RAX, record);
        a.mov(Q, LAST_FP, RAX);
    }

    /// Returns the exception that C code has left pending, or else what `finish` leaves in `rax`.
    pub fn leave(self, a: &mut MacroAssembler, finish: impl FnOnce(&mut MacroAssembler)) {
        let threw = a.defer(|a| {
            a.mov(Q, RAX, PENDING_EXCEPTION);
            a.mov(Q, PENDING_EXCEPTION, 0);
            a.leave();
            a.stc();
            a.ret();
        });
        a.cmp(Q, PENDING_EXCEPTION, 0);
        a.jcc(Cond::NE, threw);
        // The comparison has cleared the carry flag.
        let before = a.offset();
        finish(a);
        if a.offset() != before {
            a.clc();
        }
        a.leave();
        a.ret();
    }
}
