//! Probes for a debugger: a word before each instruction, which calls the runtime while it is armed.

use std::sync::atomic::Ordering::Relaxed;

use roya_abi::MethodBlock;

use crate::code::{MethodCode, Word};
use crate::ops::{NOP, WIDE};
use crate::{InterpretedFrame, Interpreter};

/// It has no template, so it goes to `Entries::resolve` like an unresolved instruction.
pub const ARMED: u8 = WIDE;

impl Interpreter {
    /// Gives probes, armed at first, to all methods. Only before any has been prepared.
    pub fn enable_probes(&self) {
        self.has_probes.store(true, Relaxed);
    }

    pub fn has_probes(&self) -> bool {
        self.has_probes.load(Relaxed)
    }

    /// If the frame has called the runtime from a probe, what `Entries::resolve` must return.
    pub fn probe_continuation(&self, frame: &InterpretedFrame) -> Option<u64> {
        let code = frame.code();
        (self.has_probes() && code.pc(frame.word_index()) == code.pc_at(frame.bci())).then_some(NOP.into())
    }

    pub fn disarm_probe(&self, frame: &InterpretedFrame) {
        frame.code().words()[frame.word_index()].replace(Word::new(ARMED, 0, 0), Word::new(NOP, 0, 0));
    }

    pub fn arm_probes(&self, method: &MethodBlock) {
        let Some(code) = MethodCode::of(method) else { return };
        let bcis = &code.bcis()[..code.header().ordered_len as usize];
        for index in (0..bcis.len()).filter(|&index| index == 0 || bcis[index - 1] != bcis[index]) {
            code.words()[index].replace(Word::new(NOP, 0, 0), Word::new(ARMED, 0, 0));
        }
    }
}
