//! A compiled frame that is stopped at a safepoint, as stack walkers and the deoptimiser see it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{CompiledMethod, Register, Safepoint, Scopes, Value};

/// Where, from the frame pointer, every compiled frame has room for a return address that was redirected.
pub const ORIGINAL_PC_OFFSET: i32 = -8;

static REDIRECT_TARGET: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Names the stub that invalidated frames return to. Called before any code is installed.
pub fn set_redirect_target(stub: usize) {
    REDIRECT_TARGET.store(stub, Ordering::Relaxed);
}

/// The return address of every invalidated frame.
#[inline]
pub fn redirect_target() -> usize {
    REDIRECT_TARGET.load(Ordering::Relaxed)
}

/// Where in its code the frame at `fp` has stopped, if its callee returns to `pc`.
///
/// # Safety
/// They come from a stack that is stopped.
#[inline(always)]
pub unsafe fn original_pc(fp: usize, pc: usize) -> usize {
    // SAFETY: only compiled frames are redirected, and `redirect` filled the slot.
    if pc == redirect_target() { unsafe { *slot(fp, ORIGINAL_PC_OFFSET) as usize } } else { pc }
}

/// A view of one stopped frame. Methods that take `saved` ask it where the callee stub put a register.
#[derive(Clone, Copy)]
pub struct CompiledFrame {
    pub method: &'static CompiledMethod,
    pub safepoint: Safepoint<'static>,
    /// The frame will be deoptimised when its callee returns.
    pub redirected: bool,
    fp: usize,
}

impl CompiledFrame {
    /// The frame at `fp`, to which its callee returns at `pc`; `None` unless that is compiled code.
    ///
    /// # Safety
    /// `fp` and `pc` come from a walkable stack, which stays stopped for as long as the result is used.
    #[inline(always)]
    pub unsafe fn at(fp: usize, pc: usize) -> Option<CompiledFrame> {
        let redirected = pc == redirect_target();
        // SAFETY: the caller vouches for the frame.
        let pc = unsafe { original_pc(fp, pc) };
        let (method, skipped) = crate::cache::locate(pc)?;
        let Some(safepoint) = method.metadata.safepoint_from(skipped, (pc - method.start) as u32) else {
            panic!("no safepoint at offset {:#x} of {:?}", pc - method.start, method.identity)
        };
        Some(CompiledFrame { method, safepoint, redirected, fp })
    }

    pub fn fp(&self) -> usize {
        self.fp
    }

    /// The Java frames within this one, innermost first.
    #[inline]
    pub fn scopes(&self) -> Scopes<'static> {
        self.safepoint.scopes()
    }

    /// Visits the address of each word that holds a full-width reference or null.
    #[inline]
    pub fn references(&self, saved: impl Fn(Register) -> *mut u64, mut visit: impl FnMut(*mut u64)) {
        self.safepoint.references(|place| match place {
            Value::Register(register) => visit(saved(register)),
            Value::Slot(offset) => visit(slot(self.fp, offset)),
            _ => unreachable!("stack maps name only registers and slots"),
        });
    }

    /// The current bits of a value of this frame's state; `None` for a virtual object.
    ///
    /// # Safety
    /// `value` comes from this frame's safepoint, and `saved` answers with readable addresses.
    pub unsafe fn read(&self, value: Value, saved: impl Fn(Register) -> *mut u64) -> Option<u64> {
        let address = match value {
            Value::Dead => return Some(0),
            Value::Constant(bits) => return Some(bits as u64),
            Value::Virtual(_) => return None,
            Value::Root(root) => root as usize as *mut u64,
            Value::Register(register) => saved(register),
            Value::Slot(offset) => slot(self.fp, offset),
        };
        // SAFETY: the frame is stopped, and root slots outlive the code that names them.
        Some(unsafe { *address })
    }

    /// Makes the frame deoptimise as soon as its callee returns.
    ///
    /// # Safety
    /// `return_address` is where the callee keeps its return address into this frame.
    pub unsafe fn redirect(&self, return_address: *mut usize) {
        if !self.redirected {
            // SAFETY: the stack is stopped, and the slot is reserved for this.
            unsafe { *slot(self.fp, ORIGINAL_PC_OFFSET) = return_address.replace(redirect_target()) as u64 };
        }
    }
}

#[inline]
fn slot(fp: usize, offset: i32) -> *mut u64 {
    fp.wrapping_add_signed(offset as isize) as *mut u64
}
