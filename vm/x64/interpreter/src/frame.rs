//! The layout of the frames that the interpreter and the stubs build, as stack walkers see them.
//!
//! An interpreted frame, downwards from its frame pointer:
//!
//! ```text
//!  -4  the current word, saved before every call    -8  the method's code
//! -16  the lock stack's height on entry
//! -24  local 0, then the other locals
//!      one unused slot, where an empty stack spills the top-of-stack register
//!      operand stack slot 0, then the others
//! ```
//!
//! A long or a double is in the first of its two slots.

use roya_abi::{ARGUMENT_REGISTERS, LowAddress, MethodBlock};

use crate::code::MethodCode;

pub const SAVED_PC: i32 = -4;
pub const CODE: i32 = -8;
pub const LOCK_BASE: i32 = -16;
pub const FRAME_HEADER_BYTES: i32 = 16;

/// A native frame holds its method, and below that its argument slots, ascending.
pub const NATIVE_METHOD: i32 = -8;
/// An entry frame holds the thread's previous `last_fp`.
pub const ENTRY_LINK: i32 = -8;

pub const fn local_offset(index: u32) -> i32 {
    -FRAME_HEADER_BYTES - 8 * (index as i32 + 1)
}

/// Where a native frame has one of its `arg_slots`.
#[inline]
pub fn native_slot_offset(arg_slots: usize, index: usize) -> i32 {
    NATIVE_METHOD - 8 * (arg_slots.max(ARGUMENT_REGISTERS) - index) as i32
}

/// What built the frame that a return address leads back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Interpreted,
    Native,
    /// Rust called Java here. See [`entry_frame_link`].
    Entry,
}

/// # Safety
/// A `T` is at that place in a stopped frame.
unsafe fn read<T>(fp: usize, offset: i32) -> T {
    // SAFETY: the caller vouches for the place.
    unsafe { (fp.wrapping_add_signed(offset as isize) as *const T).read() }
}

/// The `last_fp` at which the walk goes on below an entry frame, or 0 if that was the first.
///
/// # Safety
/// `fp` is an entry frame of a stopped thread.
pub unsafe fn entry_frame_link(fp: usize) -> usize {
    // SAFETY: the entry stub saved it there.
    unsafe { read(fp, ENTRY_LINK) }
}

/// # Safety
/// `fp` is a complete interpreted frame.
pub(crate) unsafe fn method_of(fp: usize) -> &'static MethodBlock {
    InterpretedFrame { fp, sp: fp }.method()
}

/// A stopped interpreted frame.
#[derive(Clone, Copy)]
pub struct InterpretedFrame {
    fp: usize,
    sp: usize,
}

impl InterpretedFrame {
    /// The frame that called the one at `callee_fp`.
    ///
    /// # Safety
    /// The callee's return address is [`FrameKind::Interpreted`], and the frame stays stopped while the result is used.
    #[inline]
    pub unsafe fn calling(callee_fp: usize) -> InterpretedFrame {
        // SAFETY: every frame starts with its caller's frame pointer.
        InterpretedFrame { fp: unsafe { read(callee_fp, 0) }, sp: callee_fp + 16 }
    }

    #[inline]
    pub fn fp(&self) -> usize {
        self.fp
    }

    #[inline]
    pub fn method(&self) -> &'static MethodBlock {
        self.code().method()
    }

    #[inline]
    pub fn bci(&self) -> u32 {
        self.code().bcis()[self.word_index()].into()
    }

    /// How many of the thread's lock stack entries belong to older frames.
    #[inline]
    pub fn lock_base(&self) -> u32 {
        // SAFETY: the frame is stopped.
        unsafe { read(self.fp, LOCK_BASE) }
    }

    pub fn set_lock_base(&self, base: u32) {
        // SAFETY: the frame is stopped.
        unsafe { (self.fp.wrapping_add_signed(LOCK_BASE as isize) as *mut u32).write(base) }
    }

    /// The address of the word at which the frame has stopped.
    #[inline]
    pub fn position(&self) -> LowAddress {
        // SAFETY: the frame is stopped in a call, before which it saved its position.
        unsafe { read(self.fp, SAVED_PC) }
    }

    #[inline]
    pub fn local(&self, index: usize) -> *mut u64 {
        self.fp.wrapping_add_signed(local_offset(index as u32) as isize) as *mut u64
    }

    /// Slot 0 is the bottom of the operand stack.
    #[inline]
    pub fn stack(&self, index: usize) -> *mut u64 {
        (self.stack_base() - 8 * (index + 1)) as *mut u64
    }

    /// How many operand stack slots exist. It is less than before the instruction once that has taken its operands: a
    /// call's arguments belong to the callee, and a frame that is throwing has no operand stack.
    #[inline]
    pub fn stack_depth(&self) -> usize {
        self.stack_base().saturating_sub(self.sp) / 8
    }

    #[inline]
    fn stack_base(&self) -> usize {
        self.fp - self.code().header().fixed_bytes as usize - 8
    }

    #[inline]
    pub(crate) fn code(&self) -> MethodCode {
        // SAFETY: the frame is stopped, and keeps its class loaded.
        unsafe { MethodCode::at(read(self.fp, CODE)) }
    }

    #[inline]
    pub(crate) fn word_index(&self) -> usize {
        self.code().index(self.position())
    }
}

/// A stopped frame of a native method.
#[derive(Clone, Copy)]
pub struct NativeFrame {
    fp: usize,
}

impl NativeFrame {
    /// # Safety
    /// The return address into the frame is [`FrameKind::Native`], and it stays stopped while the result is used.
    #[inline]
    pub unsafe fn at(fp: usize) -> NativeFrame {
        NativeFrame { fp }
    }

    #[inline]
    pub fn method(&self) -> &'static MethodBlock {
        // SAFETY: the native stub saved the method, and the frame keeps its class loaded.
        unsafe { MethodBlock::at(read(self.fp, NATIVE_METHOD)) }
    }

    /// The address of an argument slot.
    #[inline]
    pub fn slot(&self, index: usize) -> *mut u64 {
        self.fp.wrapping_add_signed(native_slot_offset(self.method().arg_slots.into(), index) as isize) as *mut u64
    }
}
