//! A method's private code, as it lies in low memory.
//!
//! ```text
//! Header | one Word per instruction | a BACK_EDGE word per conditional back edge | a u16 bci per word | tables
//! ```
//!
//! Words have one size, so that a superinstruction needs no encoding of its own: it replaces the handler of its first
//! word and reads its operands from the words that follow, which stay intact for whoever jumps between them.

use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};

use roya_abi::{LowAddress, MethodBlock};

use crate::ops::Handler;

pub const WORD_BYTES: i32 = 8;
pub const SMALL_OPERAND: i32 = 2;
pub const OPERAND: i32 = 4;

/// One instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub handler: Handler,
    pub small: u16,
    pub operand: u32,
}

impl Word {
    pub fn new(op: u8, small: u16, operand: u32) -> Word {
        Word { handler: op.into(), small, operand }
    }

    pub fn bits(self) -> u64 {
        u64::from(self.handler) | u64::from(self.small) << 16 | u64::from(self.operand) << 32
    }

    fn from_bits(bits: u64) -> Word {
        Word { handler: bits as u16, small: (bits >> 16) as u16, operand: (bits >> 32) as u32 }
    }
}

/// A word that other threads may be executing. It only ever changes to an equivalent, quicker form.
#[repr(transparent)]
pub struct SharedWord(AtomicU64);

impl SharedWord {
    pub fn get(&self) -> Word {
        // Acquire: pairs with `replace`, and publishes what the operand points at.
        Word::from_bits(self.0.load(Ordering::Acquire))
    }

    /// Does nothing if another thread has changed the word since it was `old`.
    pub fn replace(&self, old: Word, new: Word) {
        // Release: pairs with `get` and with the dispatch in generated code.
        let _ = self.0.compare_exchange(old.bits(), new.bits(), Ordering::Release, Ordering::Relaxed);
    }
}

#[repr(C, align(8))]
pub struct Header {
    pub method: LowAddress,
    /// The distance from the frame pointer to the end of the locals.
    pub fixed_bytes: u32,
    /// The same, with a full operand stack.
    pub frame_bytes: u32,
    /// An exception at a word outside these addresses leaves the frame without a look at the exception table.
    pub guarded_start: LowAddress,
    pub guarded_end: LowAddress,
    /// The number of words.
    pub len: u32,
    /// The number of words that are in bytecode order.
    pub ordered_len: u32,
    /// Calls and back edges left until the code is worth fusing; negative from then on.
    pub cold_uses: AtomicI32,
}

pub const FIRST_WORD: i32 = size_of::<Header>() as i32;

/// A reference to a method's code. It is valid while the method's class is loaded.
#[derive(Clone, Copy)]
pub struct MethodCode(LowAddress);

impl MethodCode {
    /// # Safety
    /// `address` is that of a translated method's header.
    pub unsafe fn at(address: LowAddress) -> MethodCode {
        MethodCode(address)
    }

    pub fn of(method: &MethodBlock) -> Option<MethodCode> {
        // Acquire: pairs with the exchange in `Interpreter::prepare`, and publishes the code.
        Some(method.code.load(Ordering::Acquire)).filter(|&address| address != 0).map(MethodCode)
    }

    pub fn address(self) -> LowAddress {
        self.0
    }

    pub fn header(self) -> &'static Header {
        // SAFETY: the code starts with its header.
        unsafe { &*(self.0 as usize as *const Header) }
    }

    pub fn method(self) -> &'static MethodBlock {
        // SAFETY: a method outlives its code.
        unsafe { MethodBlock::at(self.header().method) }
    }

    pub fn is_warm(self) -> bool {
        self.header().cold_uses.load(Ordering::Relaxed) < 0
    }

    pub fn words(self) -> &'static [SharedWord] {
        // SAFETY: `len` words follow the header.
        unsafe { std::slice::from_raw_parts(self.pc(0) as usize as *const SharedWord, self.header().len as usize) }
    }

    pub fn bcis(self) -> &'static [u16] {
        let len = self.header().len as usize;
        // SAFETY: `len` bcis follow the words, and never change.
        unsafe { std::slice::from_raw_parts(self.pc(len) as usize as *const u16, len) }
    }

    pub fn pc(self, index: usize) -> LowAddress {
        self.0 + FIRST_WORD as u32 + index as u32 * WORD_BYTES as u32
    }

    pub fn index(self, pc: LowAddress) -> usize {
        ((pc - self.pc(0)) / WORD_BYTES as u32) as usize
    }

    /// The first word of the instruction at `bci`.
    pub fn pc_at(self, bci: u32) -> LowAddress {
        self.pc(first_word_at(&self.bcis()[..self.header().ordered_len as usize], bci))
    }
}

pub fn first_word_at(ordered_bcis: &[u16], bci: u32) -> usize {
    ordered_bcis.partition_point(|&start| u32::from(start) < bci)
}
