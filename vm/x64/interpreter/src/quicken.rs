//! Rewrites an instruction once the runtime has resolved its symbolic reference.

use roya_abi::{Hub, LowAddress, MethodBlock, Resolved};

use crate::code::{SharedWord, Word};
use crate::ops::*;
use crate::{Allocator, InterpretedFrame, Interpreter, fusion};

/// A call that needs more than a word holds. A field that does not apply is 0.
#[repr(C)]
pub struct LinkedCall {
    pub method: LowAddress,
    pub appendix: LowAddress,
    pub receiver_check: LowAddress,
}

impl Interpreter {
    /// Gives the frame's current instruction its resolved form, and returns what `Entries::resolve` must return.
    ///
    /// Unless `cacheable`, the form serves this one execution, and the next asks again. Threads that race to resolve an
    /// instruction must agree on its meaning.
    pub fn quicken(
        &self,
        frame: &InterpretedFrame,
        resolved: Resolved,
        cacheable: bool,
        allocate: &mut Allocator,
    ) -> u64 {
        let (code, index) = (frame.code(), frame.word_index());
        let words = &code.words()[..code.header().ordered_len as usize];
        let old = words[index].get();
        let Some(opcode) = u8::try_from(old.handler).ok().filter(|&op| is_unresolved(op)) else {
            return old.handler.into();
        };
        let new = quick_form(opcode, old.small, resolved, &words[index..], allocate);
        if !cacheable {
            words[index].replace(old, Word { handler: old.handler, ..new });
            return new.handler.into();
        }
        words[index].replace(old, new);
        if code.is_warm() {
            fusion::fuse_around(words, index);
        }
        words[index].get().handler.into()
    }
}

fn quick_form(opcode: u8, small: u16, resolved: Resolved, words: &[SharedWord], allocate: &mut Allocator) -> Word {
    match resolved {
        Resolved::Field { offset, kind, volatile, mirror } => {
            let is_load = matches!(opcode, GETFIELD | GETSTATIC);
            let op = if is_load { get_field(kind) } else { put_field(kind, mirror.is_some(), volatile) };
            let Some(mirror) = mirror else { return Word::new(op, 0, offset) };
            words[1].replace(Word::new(opcode, 0, 0), Word::new(op, 0, offset));
            Word::new(ROOT, 0, mirror)
        }
        Resolved::Call { method, dispatch, appendix, receiver_check } => {
            // SAFETY: the caller's class keeps the methods that it has resolved.
            let callee = unsafe { MethodBlock::at(method) };
            let arg_slots = callee.arg_slots.min(Call::MANY_ARGUMENTS);
            let handler = Call { dispatch, arg_slots, result_slots: callee.result_slots }.handler();
            if appendix.is_none() && receiver_check.is_none() {
                return Word { handler, small: 0, operand: method };
            }
            let (appendix, receiver_check) = (appendix.unwrap_or(0), receiver_check.unwrap_or(0));
            Word::new(LINKED_CALL, handler, place(LinkedCall { method, appendix, receiver_check }, allocate))
        }
        Resolved::New { hub, size } => match u16::try_from(size) {
            Ok(size) => Word::new(NEW_INLINE, size, hub),
            _ => Word::new(NEW_IN_RUNTIME, 0, hub),
        },
        Resolved::Class { hub } => {
            // SAFETY: the caller's class keeps the classes that it has resolved.
            let check_offset = unsafe { Hub::at(hub) }.check_offset as u16;
            match (opcode, check_offset) {
                (CHECKCAST, 0) => Word::new(CAST_BY_CACHE, 0, hub),
                (CHECKCAST, _) => Word::new(CAST_BY_DISPLAY, check_offset, hub),
                (INSTANCEOF, 0) => Word::new(TEST_BY_CACHE, 0, hub),
                (INSTANCEOF, _) => Word::new(TEST_BY_DISPLAY, check_offset, hub),
                (MULTIANEWARRAY, _) => Word::new(NEW_MULTI_ARRAY, small, hub),
                _ => Word::new(NEW_ARRAY, small, hub),
            }
        }
        Resolved::Object { slot } => Word::new(ROOT, 0, slot),
        Resolved::Number { bits } if opcode == LDC2_W => Word::new(CONST2, 0, place(bits, allocate)),
        Resolved::Number { bits } => Word::new(CONST, 0, bits as u32),
    }
}

fn place<T>(value: T, allocate: &mut Allocator) -> LowAddress {
    let address = allocate(size_of::<T>());
    // SAFETY: the allocator gave us this much memory, aligned to 8.
    unsafe { (address as usize as *mut T).write(value) };
    address
}
