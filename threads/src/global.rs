//! The VM's one registry, used on behalf of the calling thread.

use crate::{Registry, Stopped, ThreadControl, ThreadState, TooManyThreads};
use roya_sync::{Locks, OwnerId};
use std::cell::Cell;
use std::ptr;
use std::sync::LazyLock;

thread_local! {
    static CURRENT: Cell<*const ThreadControl> = const { Cell::new(ptr::null()) };
}

#[inline]
pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::default);
    &REGISTRY
}

/// For `unpark`, `interrupt` and owner queries.
#[inline]
pub fn locks() -> &'static Locks {
    &registry().locks
}

/// Attaches the calling thread and leaves it running. `owner` is what [`ThreadControl::owner`] returns.
///
/// # Safety
/// `thread` neither moves nor is freed until [`detach`], after which no reference from [`current`] is used.
pub unsafe fn attach(thread: &ThreadControl, owner: *mut ()) -> Result<(), TooManyThreads> {
    assert!(current().is_none(), "the thread is already attached");
    thread.os.bind_to_current();
    // SAFETY: the caller keeps `thread` in place, and the registry is static.
    unsafe { registry().attach(thread, owner) }?;
    CURRENT.set(thread);
    Ok(())
}

/// Detaches the calling thread, which is running and holds no monitor.
pub fn detach() {
    registry().detach(current().expect("the thread is attached"));
    CURRENT.set(ptr::null());
}

/// The calling thread, if it is attached.
#[inline]
pub fn current() -> Option<&'static ThreadControl> {
    // SAFETY: the contract of `attach`.
    unsafe { CURRENT.get().as_ref() }
}

#[inline]
fn running() -> Option<&'static ThreadControl> {
    current().filter(|thread| thread.state() == ThreadState::Running)
}

/// Runs `work` as a running thread, which safepoints wait for. A thread that is not attached, such
/// as the collector's daemon, is attached meanwhile with a null owner.
pub fn run_attached<R>(work: impl FnOnce(&ThreadControl) -> R) -> R {
    let Some(thread) = current() else {
        let thread = ThreadControl::new();
        // SAFETY: `thread` stays on this frame until the `detach` below.
        unsafe { attach(&thread, ptr::null_mut()) }.expect("an owner id is free");
        let result = work(&thread);
        detach();
        return result;
    };
    let state = thread.state();
    match state {
        ThreadState::Running => return work(thread),
        ThreadState::Native => thread.leave_native(),
        ThreadState::Blocked => thread.leave_blocked(),
    }
    let result = work(thread);
    thread.become_safe(state);
    result
}

/// [`ThreadControl::poll`], if the calling thread is attached and running.
#[inline]
pub fn poll() {
    running().inspect(|thread| thread.poll());
}

/// Whether a safepoint or a handshake waits for the calling thread. Long work that cannot poll gives up when one does.
#[inline]
pub fn is_awaited() -> bool {
    running().is_some_and(ThreadControl::should_poll)
}

/// [`ThreadControl::blocked`] for any thread in any state.
pub fn blocked<R>(wait: impl FnOnce() -> R) -> R {
    match running() {
        Some(thread) => thread.blocked(wait),
        None => wait(),
    }
}

/// Runs `operation` with every other attached thread stopped: see [`Registry::safepoint_if`].
pub fn safepoint<R>(name: &'static str, operation: impl FnOnce(&Stopped<'_>) -> R) -> R {
    safepoint_if(name, || true, operation).expect("the safepoint is unconditional")
}

/// [`safepoint`], unless `needed` is false once earlier safepoints are over.
pub fn safepoint_if<R>(
    name: &'static str,
    needed: impl FnOnce() -> bool,
    operation: impl FnOnce(&Stopped<'_>) -> R,
) -> Option<R> {
    registry().safepoint_if(running(), name, needed, operation)
}

/// [`ThreadControl::handshake`] from any thread.
pub fn handshake(target: OwnerId, operation: impl Fn(Option<&ThreadControl>) + Sync) {
    run_attached(|caller| caller.handshake(target, operation));
}

/// [`ThreadControl::handshake_all`] from any thread.
pub fn handshake_all(operation: impl Fn(&ThreadControl) + Sync) {
    run_attached(|caller| caller.handshake_all(operation));
}

/// [`Registry::for_each_thread`] from any thread.
pub fn for_each_thread(visit: impl FnMut(&ThreadControl)) {
    registry().for_each_thread(running(), visit);
}
