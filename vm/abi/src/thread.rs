//! The per-thread block that generated code reaches through its thread register.

use std::cell::Cell;

use roya_gc::{Mutator, Obj};
use roya_threads::ThreadControl;

/// How many argument slots travel in registers.
pub const ARGUMENT_REGISTERS: usize = 8;
/// 255 by JVMS 4.3.3, and one for an appendix.
pub const MAX_ARGUMENT_SLOTS: usize = 256;

/// Only its own thread writes the cells, except a collector while that thread is stopped.
#[repr(C)]
pub struct ThreadBlock {
    /// A frame may be built only while the stack pointer stays above this.
    pub stack_limit: Cell<usize>,
    /// The frame pointer of the stub through which the thread last left Java code, or 0 if it has no
    /// Java frame. Stale while Java code runs.
    pub last_fp: Cell<usize>,
    /// Set by Rust code that throws, and taken by the stub that called it. The entry stub leaves an
    /// exception here for its Rust caller.
    pub pending_exception: Cell<Option<Obj>>,
    pub control: ThreadControl,
    pub mutator: Mutator,
    /// The `java.lang.Thread`, which is a platform thread.
    pub java_thread: Cell<Option<Obj>>,
    /// The virtual thread that is mounted, or else the same.
    pub current_thread: Cell<Option<Obj>>,
    /// The lock stack holds the objects that interpreted frames have locked, oldest first: `lock_count`
    /// of them, in room for `lock_capacity`. It moves when it grows, so frames remember counts.
    pub lock_stack: Cell<*mut Option<Obj>>,
    pub lock_count: Cell<u32>,
    pub lock_capacity: Cell<u32>,
    /// What on-stack replacement and deoptimisation hand from one frame to the next. No safepoint lies
    /// between writing and reading it.
    pub transfer: Cell<*mut u64>,
    /// The frame pointer of the innermost continuation's entry frame, or 0.
    pub continuation: Cell<usize>,
    /// How many critical sections keep that continuation from yielding.
    pub pins: Cell<u32>,
    /// How often the thread has entered optimised code that no profile had seen run. It wraps around.
    pub cold_arrivals: Cell<u32>,
    /// An `Object[]` that the library swaps as it mounts continuations.
    pub scoped_value_cache: Cell<Option<Obj>>,
    /// Argument slot `n >= ARGUMENT_REGISTERS` of the call being made is at index `n`. The lower
    /// indices are scratch space for stubs.
    pub extra_args: [Cell<u64>; MAX_ARGUMENT_SLOTS],
}
