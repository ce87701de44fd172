//! The stubs that enter, leave and resume continuations.
//!
//! ```text
//! the carrier's frames | entry frame | room for frames that are still frozen | thawed frames, newest last
//! ```

use std::cell::Cell;
use std::mem::offset_of;

use roya_abi::{LowAddress, ThreadBlock, VmEntry};
use roya_gc::Obj;

use crate::layout::*;
use crate::stubs::{restore_registers, take_exception};
use crate::*;

pub const CODE_BYTES: usize = 4096;
pub use crate::stubs::SAVED_REGISTER_BYTES;

/// How far thawed frames may reach beyond the stack limit. They may have been frozen just within that of a thread
/// whose own frames were smaller.
const SLACK: i32 = 8 << 10;

/// What lies below the frame pointer of `enterSpecial`. Walkers take it for a native frame with eight slots.
#[repr(C)]
pub struct EntryFrame {
    pub continuation: Cell<Option<Obj>>,
    _is_resumed: u64,
    /// In the low half, as are the counts.
    pub is_virtual_thread: u64,
    /// The frame pointer of the enclosing entry frame, or 0.
    pub parent: usize,
    pub parent_pins: u64,
    /// The lock stack's height.
    pub lock_base: u64,
    _unused: [u64; 2],
    _method: u64,
}

/// Where to go on after a thaw.
#[repr(C)]
pub struct Resumption {
    pub fp: usize,
    pub pc: usize,
}

pub struct Config {
    /// The method that a new continuation starts in. It takes the first two arguments of `enterSpecial`.
    pub enter: LowAddress,
    /// The offset of a continuation's chunk.
    pub tail: i32,
    /// The offsets of two numbers in a chunk, which differ by the words of stack that its frames need.
    pub frozen_words: [i32; 2],
    pub freeze: VmEntry,
    pub thaw: extern "C" fn(&ThreadBlock) -> Resumption,
    /// Writes the next frames above the one that has just returned. A leaf.
    pub thaw_more: extern "C" fn(&ThreadBlock),
}

#[derive(Clone, Copy)]
pub struct ContinuationStubs {
    /// The entry of `enterSpecial`.
    pub enter: usize,
    /// The entry of `doYield`.
    pub freeze: usize,
    /// The return address of a continuation's first frame. It leaves the entry frame.
    pub exit: usize,
    /// The return address of the oldest thawed frame, while older ones are frozen.
    pub barrier: usize,
    /// These finish the call in which the frames were frozen: `doYield`, `call_vm` or a register-preserving stub.
    pub resume_yield: usize,
    pub resume_call: usize,
    pub resume_preserving: usize,
}

fn entry_field(offset: usize) -> Mem {
    RBP.at(offset as i32 - size_of::<EntryFrame>() as i32)
}

impl ContinuationStubs {
    /// Generates the stubs into [`CODE_BYTES`] of fresh, page-aligned low memory, and makes that executable.
    pub fn generate(origin: usize, target: Target, stubs: Stubs, config: &Config) -> ContinuationStubs {
        let a = &mut MacroAssembler::new(Assembler::with_capacity(CODE_BYTES), target, stubs);
        let labels @ [enter, freeze, exit, barrier, resume_yield, resume_call, resume_preserving] = a.labels();
        a.bind(enter);
        enter_special(a, config, exit);

        a.bind(freeze);
        a.mov(Q, RAX, config.freeze as usize);
        a.jmp_address(stubs.call_vm);

        a.bind(barrier);
        a.setcc(Cond::CARRY, R12);
        a.mov(Q, R13, RAX);
        a.lea(Q, R14, RSP.at(-16));
        a.mov(Q, RSP, R14);
        call_rust(a, config.thaw_more as usize);
        a.mov(Q, RSP, R14);
        a.mov(Q, RAX, R13);
        a.shr(D, R12, 1);
        return_by_jump(a);

        a.bind(resume_yield);
        a.mov(Q, RSP, RBP);
        return_by_jump(a);

        a.bind(resume_call);
        a.leave();
        take_exception(a, true);

        a.bind(resume_preserving);
        restore_registers(a, &target);
        a.leave();
        take_exception(a, false);

        install(origin, CODE_BYTES, &[(origin, &a.finish(origin))]);
        let [enter, freeze, exit, barrier, resume_yield, resume_call, resume_preserving] =
            labels.map(|label| origin + a.label_offset(label).expect("every stub is bound") as usize);
        ContinuationStubs { enter, freeze, exit, barrier, resume_yield, resume_call, resume_preserving }
    }
}

fn enter_special(a: &mut MacroAssembler, config: &Config, exit: Label) {
    let [continuation, is_resumed, ..] = JAVA_ARGS;
    let resume = a.label();
    a.test(D, is_resumed, is_resumed);
    a.jcc(Cond::NE, resume);
    a.check_stack(MacroAssembler::SMALL_FRAME_BYTES);
    build_entry_frame(a);
    a.mov(D, METHOD, config.enter);
    a.call_indirect(METHOD.at(METHOD_ENTRY));

    // This keeps the flags and an exception.
    a.bind(exit);
    a.mov(Q, RCX, entry_field(offset_of!(EntryFrame, parent)));
    a.mov(Q, CONTINUATION, RCX);
    a.mov(D, RCX, entry_field(offset_of!(EntryFrame, parent_pins)));
    a.mov(D, PINS, RCX);
    a.leave();
    a.ret();

    a.bind(resume);
    let (chunk, words, lowest) = (R8, R9, R10);
    a.load_ref(chunk, continuation.at(config.tail));
    a.mov(D, words, chunk.at(config.frozen_words[0]));
    a.sub(D, words, chunk.at(config.frozen_words[1]));
    a.neg(Q, words);
    a.lea(Q, lowest, RSP.at(SLACK).indexed(words, 8));
    a.cmp(Q, lowest, STACK_LIMIT);
    let overflow = a.stubs.stack_overflow;
    a.jcc_address(Cond::BE, overflow);
    build_entry_frame(a);
    a.lea(Q, RSP, RSP.at(-16).indexed(words, 8));
    call_rust(a, config.thaw as usize);
    a.mov(Q, RBP, RAX);
    a.zero(RAX);
    a.jmp_indirect(RDX);
}

fn build_entry_frame(a: &mut MacroAssembler) {
    a.enter();
    a.push(METHOD);
    a.sub(Q, RSP, 16);
    for count in [LOCK_COUNT, PINS] {
        a.mov(D, RAX, count);
        a.push(RAX);
    }
    a.push(CONTINUATION);
    JAVA_ARGS[..3].iter().rev().for_each(|&reg| a.push(reg));
    a.mov(Q, CONTINUATION, RBP);
    a.mov(D, PINS, 0);
}

fn call_rust(a: &mut MacroAssembler, function: usize) {
    a.and(Q, RSP, -16);
    a.mov(Q, RDI, THREAD);
    a.call_far(function);
}

/// No call matches this return, so the processor predicts it better as a jump.
fn return_by_jump(a: &mut MacroAssembler) {
    a.pop(RBP);
    a.pop(RCX);
    a.jmp_indirect(RCX);
}
