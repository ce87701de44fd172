//! Suspending threads, for `Thread.suspend` and for agents. A suspended thread stops at its next poll.
//!
//! In a debuggable VM a virtual thread and its carrier are suspended apart: the OS thread stops while the one whose
//! frames are on top is suspended, and so looks again at each mount and unmount. Otherwise only the carrier counts.

use std::collections::BTreeSet;

use roya_runtime::continuations::VirtualThread;
use roya_runtime::{Local, Thread, vm};
use roya_threads::{Condvar, Mutex};

use crate::threads::{self, ThreadId};

struct Suspensions {
    platform: BTreeSet<ThreadId>,
    /// Whether virtual threads are suspended, those that start later too.
    all_virtual: bool,
    /// The virtual threads of which the opposite holds.
    exceptions: BTreeSet<ThreadId>,
}

static SUSPENSIONS: Mutex<Suspensions> =
    Mutex::new(Suspensions { platform: BTreeSet::new(), all_virtual: false, exceptions: BTreeSet::new() });
static RESUMED: Condvar = Condvar::new();

impl Suspensions {
    fn get(&self, thread: Local) -> bool {
        match VirtualThread::of(thread) {
            Some(_) => self.all_virtual != self.exceptions.contains(&threads::id(thread)),
            None => self.platform.contains(&threads::id(thread)),
        }
    }

    fn set(&mut self, thread: Local, is_suspended: bool) {
        let (list, is_listed) = match VirtualThread::of(thread) {
            Some(_) => (&mut self.exceptions, is_suspended != self.all_virtual),
            None => (&mut self.platform, is_suspended),
        };
        if is_listed {
            list.insert(threads::id(thread))
        } else {
            list.remove(&threads::id(thread))
        };
    }
}

/// The thread whose suspension stops this one.
fn subject(t: &Thread) -> Option<Local> {
    if vm().is_debuggable() { t.acting_thread() } else { t.object() }
}

/// Makes a platform thread see whether it must stop.
fn alert(thread: Local) {
    threads::handshake(thread, |target| target.control().request_attention());
}

pub fn suspend(t: &Thread, thread: Local) {
    SUSPENSIONS.lock().set(thread, true);
    // A virtual thread that is mounted after this will see for itself.
    VirtualThread::of(thread).map_or(Some(thread), |thread| thread.carrier(t)).into_iter().for_each(alert);
    if subject(t).is_some_and(|current| current.is(thread)) {
        wait_while_suspended(t);
    }
}

pub fn resume(thread: Local) {
    SUSPENSIONS.lock().set(thread, false);
    RESUMED.notify_all();
}

/// Suspends or resumes every virtual thread but these, which stay as they are.
pub fn set_all_virtual(t: &Thread, is_suspended: bool, except: &[Local]) {
    let mut suspensions = SUSPENSIONS.lock();
    let differing = except.iter().filter(|&&thread| suspensions.get(thread) != is_suspended);
    suspensions.exceptions = differing.map(|&thread| threads::id(thread)).collect();
    suspensions.all_virtual = is_suspended;
    drop(suspensions);
    if !is_suspended {
        RESUMED.notify_all();
        return;
    }
    threads::all(t).into_iter().for_each(alert);
    if t.mounted_thread().is_some() {
        wait_while_suspended(t);
    }
}

pub fn is_suspended(thread: Local) -> bool {
    SUSPENSIONS.lock().get(thread)
}

pub fn must_stop(t: &Thread) -> bool {
    subject(t).is_some_and(is_suspended)
}

pub fn wait_while_suspended(t: &Thread) {
    let mut suspensions = SUSPENSIONS.lock();
    while subject(t).is_some_and(|thread| suspensions.get(thread)) {
        RESUMED.wait(&mut suspensions);
    }
}
