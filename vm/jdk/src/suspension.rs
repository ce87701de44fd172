//! `Thread.suspend` and `resume`. A suspended thread stops at its next poll.

use roya_runtime::{Global, Local, Thread};
use roya_threads::{Condvar, Mutex};

use crate::threads;

static SUSPENDED: Mutex<Vec<Global>> = Mutex::new(Vec::new());
static RESUMED: Condvar = Condvar::new();

pub fn suspend(t: &Thread, thread: Local) {
    SUSPENDED.lock().push(Global::new(thread));
    threads::handshake(thread, |target| target.control().request_attention());
    if t.object().is_some_and(|current| current.is(thread)) {
        wait_while_suspended(t);
    }
}

pub fn is_suspended(thread: Local) -> bool {
    SUSPENDED.lock().iter().any(|suspended| suspended.local().is(thread))
}

pub fn resume(thread: Local) {
    SUSPENDED.lock().retain(|suspended| !suspended.local().is(thread));
    RESUMED.notify_all();
}

pub fn wait_while_suspended(t: &Thread) {
    let mut suspended = SUSPENDED.lock();
    while t.object().is_some_and(|current| suspended.iter().any(|thread| thread.local().is(current))) {
        RESUMED.wait(&mut suspended);
    }
}
