//! The loads that are under way in one loader, on all threads.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;

use super::Loader;
use crate::class::text;
use crate::exceptions::CLASS_CIRCULARITY_ERROR;
use crate::{ClassRef, Local, Res, Thread};

#[derive(Default)]
pub(super) struct Pending {
    parents: Mutex<Vec<AwaitedParent>>,
    /// The calls that hold the lock of a loader that is not parallel capable, or that have let go of it by waiting.
    serial_loads: AtomicU32,
}

/// A thread is defining `class`, and is loading `parent` for it.
#[derive(Clone, PartialEq)]
struct AwaitedParent {
    thread: usize,
    class: Vec<u8>,
    parent: Vec<u8>,
}

impl AwaitedParent {
    /// Following other threads' waits finds a cycle before the threads deadlock on its classes' locks.
    fn closes_cycle(&self, others: &[AwaitedParent]) -> bool {
        let above = |class: &&Vec<u8>| others.iter().find(|other| other.class == **class).map(|other| &other.parent);
        std::iter::successors(Some(&self.parent), above).take(others.len() + 1).any(|above| *above == self.class)
            || others.iter().any(|other| other.thread == self.thread && other.class == self.class)
    }
}

impl Loader {
    /// Loads the superclass or a superinterface of a class that this loader is defining.
    pub(crate) fn load_parent(&'static self, t: &Thread, class: &[u8], parent: &[u8]) -> Res<ClassRef> {
        if let Some(loaded) = self.find_loaded(parent).filter(|_| parent != class) {
            return Ok(loaded);
        }
        t.check_stack()?;
        let own = AwaitedParent { thread: std::ptr::from_ref(t) as usize, class: class.into(), parent: parent.into() };
        let mut awaited = self.pending.parents.lock();
        if own.closes_cycle(&awaited) {
            drop(awaited);
            return Err(t.throw(CLASS_CIRCULARITY_ERROR, text(class)));
        }
        awaited.push(own.clone());
        drop(awaited);
        let result = self.load(t, parent);
        self.pending.parents.lock().retain(|other| *other != own);
        result
    }

    /// Runs a load under the lock of a loader that is not parallel capable. Some such loaders wait on that lock to let
    /// other threads in, and count on the VM to wake them when one comes.
    pub(super) fn serially<R>(&self, t: &Thread, object: Local, load: impl FnOnce() -> Res<R>) -> Res<R> {
        let is_nested = t.holds_lock(object);
        // The lock orders the counter's accesses.
        t.synchronized(object, || {
            let has_waiters = self.pending.serial_loads.fetch_add(1, Ordering::Relaxed) > 0 && !is_nested;
            let result = if has_waiters { t.notify_all(object).and_then(|()| load()) } else { load() };
            self.pending.serial_loads.fetch_sub(1, Ordering::Relaxed);
            result
        })
    }
}
