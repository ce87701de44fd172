//! Closing a shared arena while other threads may be using its memory.
//!
//! An access is a `@Scoped` method that checks the arena's scope and then touches memory. The scope is marked as closed
//! already, so two kinds of thread are left to deal with: one that is between the check and the touch is waited for,
//! and one whose compiled code has checked once for many accesses is deoptimised. That can only be the newest frame,
//! because compiled code loads the scope's state again after any call.

use std::time::Duration;

use parking_lot::Mutex;
use roya_abi::MethodFlags;
use roya_runtime::frames::Frame;
use roya_runtime::{Args, Local, Method, Res, Thread};
use roya_threads::ThreadControl;

/// An access that outlasts a handshake is a bulk operation, or has lost its processor.
const PAUSE: Duration = Duration::from_micros(50);

/// `ScopedMemoryAccess.closeScope0`. It never fails, though JDK 17 and 21 would let it.
pub(super) fn close(t: &Thread, args: Args) -> Res<bool> {
    let (scope, busy) = (args.non_null(t, 1)?, Mutex::new(Vec::new()));
    let note_if_busy = |control: &ThreadControl| {
        if Thread::of_control(control).is_some_and(|target| is_accessing(target, scope)) {
            busy.lock().push(control.id());
        }
    };
    roya_threads::handshake_all(|control| {
        if let Some(target) = Thread::of_control(control)
            && matches!(target.frames().next(), Some(Frame::Compiled(frame, _)) if frame.method.identity.has_scoped_access)
        {
            target.deoptimize_top_frame();
        }
        note_if_busy(control);
    });
    while let Some(id) = { busy.lock().pop() } {
        t.control().blocked(|| std::thread::sleep(PAUSE));
        roya_threads::handshake(id, |control| control.into_iter().for_each(note_if_busy));
    }
    Ok(true)
}

/// Whether a stopped thread is in an access that has `scope` as an argument. Those keep their scopes live to the end.
fn is_accessing(target: &Thread, scope: Local) -> bool {
    let scope = scope.raw().address() as u64;
    // SAFETY: a frame keeps its methods loaded, and has the slots that its method or its state names.
    target.frames().any(|frame| unsafe {
        match frame {
            Frame::Interpreted(frame) => {
                let method = frame.method();
                method.flags.contains(MethodFlags::SCOPED)
                    && (0..method.arg_slots.into()).any(|slot| frame.local(slot).read() == scope)
            }
            Frame::Compiled(frame, callee) if frame.method.identity.has_scoped_access => {
                let accesses = frame.scopes().filter(|inlined| Method::at(inlined.method).has(MethodFlags::SCOPED));
                let mut locals = accesses.flat_map(|inlined| inlined.decode().locals);
                locals.any(|value| frame.read(value, |register| callee.saved(register)) == Some(scope))
            }
            _ => false,
        }
    })
}
