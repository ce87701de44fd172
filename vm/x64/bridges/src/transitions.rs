//! A thread's changes between the running and the native state, as `ThreadControl` makes them.
//!
//! Both keep the registers that hold C's arguments, and `rax`. The stack must be aligned and walkable.

use std::arch::naked_asm;

use roya_masm::layout::{CONTROL, RAN, STATE};
use roya_masm::*;
use roya_threads::{ThreadControl, ThreadState};

pub(crate) fn enter_native(a: &mut MacroAssembler) {
    extern "C" fn announce(control: &ThreadControl) {
        control.announce_safe();
    }
    change_state(a, ThreadState::Native, announce);
}

/// May stop for a safepoint.
pub(crate) fn leave_native(a: &mut MacroAssembler) {
    extern "C" fn poll(control: &ThreadControl) {
        control.poll();
    }
    change_state(a, ThreadState::Running, poll);
    a.mov(B, RAN, 1);
}

fn change_state(a: &mut MacroAssembler, state: ThreadState, when_polled: extern "C" fn(&ThreadControl)) {
    let done = a.label();
    let polled = a.defer(move |a| {
        a.mov(Q, R11, when_polled as usize);
        a.mov(Q, R10, call_with_control as *const () as usize);
        a.call_indirect(R10);
        a.jmp(done);
    });
    a.mov(D, STATE, state as u32);
    // The light fence, which pairs with a stopper's heavy one.
    if !roya_sync::facade::light_fence_is_free() {
        a.store_load_fence();
    }
    a.poll(polled);
    a.bind(done);
}

/// Calls the function in `r11` with the thread's control.
#[unsafe(naked)]
unsafe extern "C" fn call_with_control() {
    naked_asm!(
        ".irp r,rax,rdi,rsi,rdx,rcx,r8,r9; push \\r; .endr",
        "sub rsp, 64",
        ".irp n,0,1,2,3,4,5,6,7; movsd [rsp+8*\\n], xmm\\n; .endr",
        "lea rdi, [r15+{control}]; call r11",
        ".irp n,0,1,2,3,4,5,6,7; movsd xmm\\n, [rsp+8*\\n]; .endr",
        "add rsp, 64",
        ".irp r,r9,r8,rcx,rdx,rsi,rdi,rax; pop \\r; .endr",
        "ret",
        control = const CONTROL.disp,
    )
}
