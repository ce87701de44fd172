//! A call that finds no room for its frame.

use roya_abi::MethodFlags;

use crate::{MethodRef, Res, Thread, vm};

/// How far from the top of the stack a method that may use the reserved stack is looked for.
const SEARCHED_ACTIVATIONS: usize = 64;

impl Thread {
    /// Throws `StackOverflowError`, unless that would leave one of the JDK's locks half changed: under a method with
    /// `@ReservedStackAccess` the call is made with more stack, and its result returned. The arguments are in the
    /// block's `extra_args`, where no collection finds them.
    pub(super) fn overflow(&self, callee: MethodRef) -> Res<u64> {
        let mut callers = self.activations().take(SEARCHED_ACTIVATIONS);
        if callers.any(|caller| caller.method.has(MethodFlags::RESERVED_STACK)) {
            // SAFETY: this is the current thread, it is running, and no safepoint has come since the first attempt.
            if let Some(result) = self.with_overflow_zone(|| unsafe { vm().stubs().call(&self.block, &callee.block) }) {
                return self.check().map(|()| result);
            }
        }
        Err(self.throw_stack_overflow())
    }
}
