//! The part of a method that calls go through.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};

use crate::{LowAddress, ThreadBlock, low_address};

/// The body of a native method. `slots` points at argument slot 0, with the others above it;
/// references there are updated by collections. A throw is left in `pending_exception`.
pub type NativeEntry = extern "C" fn(thread: &ThreadBlock, slots: *mut u64, method: &MethodBlock) -> u64;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct MethodFlags: u16 {
        const STATIC = 1;
        const SYNCHRONIZED = 1 << 1;
        const NATIVE = 1 << 2;
        /// Left out of stack traces.
        const HIDDEN = 1 << 3;
        const CALLER_SENSITIVE = 1 << 4;
        const FORCE_INLINE = 1 << 5;
        const DONT_INLINE = 1 << 6;
        /// Compiled from a `LambdaForm`.
        const LAMBDA_FORM = 1 << 7;
        const INTRINSIC_CANDIDATE = 1 << 8;
        /// One of the runtime's per-signature copies of `invokeBasic` or `linkTo*`.
        const HANDLE_INTRINSIC = 1 << 9;
        /// Accesses memory of a scope that another thread may close.
        const SCOPED = 1 << 10;
        /// Mounts or unmounts a virtual thread.
        const CHANGES_CURRENT_THREAD = 1 << 14;
        /// What it calls may go beyond the usual limit of the stack.
        const RESERVED_STACK = 1 << 15;
    }
}

/// A method as generated code sees it. The runtime's description of the method starts with one.
#[repr(C)]
pub struct MethodBlock {
    /// Where a call goes: a stub, the interpreter or compiled code.
    pub entry: AtomicUsize,
    /// A [`NativeEntry`], for a method whose `entry` is the native stub. Abstract methods and failed
    /// selections are such methods too: their body throws. For a method with code it is 0, or the successor that an
    /// agent has given it.
    pub native: AtomicUsize,
    /// The interpreter's private code, or 0 before the first call.
    pub code: AtomicU32,
    /// Calls and back edges left until the interpreter tells the runtime. Updates may be lost.
    pub countdown: AtomicI32,
    /// The declaring class's hub.
    pub holder: LowAddress,
    /// The byte offset in a receiver's hub of this method's vtable entry, or 0 if it has none.
    pub vtable_offset: u32,
    /// For an interface method, its hash in a receiver's cache. A multiple of 8.
    pub cache_hash: u32,
    pub flags: MethodFlags,
    /// The receiver included.
    pub arg_slots: u8,
    /// 0, 1 or 2.
    pub result_slots: u8,
}

impl MethodBlock {
    /// # Safety
    /// `address` must be that of a method whose class is still loaded.
    pub unsafe fn at(address: LowAddress) -> &'static MethodBlock {
        // SAFETY: the caller vouches for the address.
        unsafe { &*(address as usize as *const MethodBlock) }
    }

    pub fn address(&self) -> LowAddress {
        low_address(self)
    }
}
