//! Java's monitors on heap objects, and the stack of those that interpreted frames hold.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use roya_gc::{Obj, Slot};
use roya_sync::{ClassBias, LockError, Lockable};

use crate::exceptions::ILLEGAL_MONITOR_STATE;
use crate::observer::notify;
use crate::{Global, Local, Res, Status, Thread, vm};

impl Lockable for Local {
    #[inline]
    fn word(&self) -> &AtomicU32 {
        self.raw().lock_word()
    }

    fn class_bias(&self) -> &ClassBias {
        &self.class().hub.bias
    }

    fn new_weak() -> usize {
        vm().weak_globals.allocate(None).full_address()
    }

    unsafe fn set_weak(&self, weak: usize) {
        // SAFETY: the caller passes what `new_weak` returned.
        unsafe { Slot::from_full_address(weak) }.inspect(|slot| slot.set(Some(self.raw())));
    }

    unsafe fn take_weak<'a>(weak: usize) -> Option<&'a AtomicU32> {
        // SAFETY: as above.
        let slot = unsafe { Slot::from_full_address(weak) }?;
        let object = slot.get();
        slot.set(None);
        object.map(Obj::lock_word)
    }

    fn blocks(&self, thread: usize) {
        // SAFETY: the context is the owner given at attachment, and the thread cannot exit while it waits.
        if let Some(t) = unsafe { (thread as *const Thread).as_ref() } {
            t.set_status(Status::Blocked);
        }
    }

    fn notified_unmounted(&self, thread: usize) {
        crate::continuations::notified_unmounted(thread);
    }
}

impl Thread {
    pub fn lock(&self, object: Local) {
        self.awaited.set(Some(object));
        roya_sync::enter(self.control(), &object);
        self.awaited.set(None);
        self.set_status(Status::Runnable);
    }

    /// Reaches no safepoint unless it throws.
    pub fn unlock(&self, object: Local) -> Res<()> {
        self.outcome(roya_sync::exit(self.control(), &object))
    }

    /// JNI's `MonitorEnter`, which no frame undoes.
    pub fn lock_from_native(&self, object: Local) {
        self.lock(object);
        self.native_locks.borrow_mut().push((Global::new(object), self.mounted_thread().is_some()));
    }

    pub fn unlock_from_native(&self, object: Local) -> Res<()> {
        self.unlock(object)?;
        let mut held = self.native_locks.borrow_mut();
        held.iter().rposition(|(entry, _)| entry.local().is(object)).inspect(|&position| drop(held.remove(position)));
        Ok(())
    }

    /// For the end of the current thread, virtual or not. Otherwise the next to use its owner id would hold them.
    pub fn release_native_locks(&self) {
        if self.native_locks.borrow().is_empty() {
            return;
        }
        let is_virtual = self.mounted_thread().is_some();
        let (own, carriers): (Vec<_>, _) =
            self.native_locks.take().into_iter().partition(|&(_, by_virtual)| by_virtual || !is_virtual);
        self.native_locks.replace(carriers);
        own.iter().for_each(|(held, _)| _ = roya_sync::exit(self.control(), &held.local()));
    }

    /// Runs `work` in the object's monitor.
    pub fn synchronized<R>(&self, object: Local, work: impl FnOnce() -> Res<R>) -> Res<R> {
        self.lock(object);
        let result = work();
        self.unlock(object).and(result)
    }

    pub fn holds_lock(&self, object: Local) -> bool {
        roya_sync::holds_lock(self.control(), &object)
    }

    pub fn wait(&self, object: Local, timeout: Option<Duration>) -> Res<()> {
        let status = if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting };
        notify(|observer| observer.waiting(self, object, timeout.map_or(0, |timeout| timeout.as_millis() as u64)));
        let start = timeout.filter(|_| crate::OBSERVER.get().is_some()).map(|_| std::time::Instant::now());
        self.awaited.set(Some(object));
        let result =
            self.with_status(status, || roya_sync::wait(self.control(), &object, timeout, || self.is_interrupted()));
        self.awaited.set(None);
        notify(|observer| observer.waited(self, object, start.is_some_and(|start| Some(start.elapsed()) >= timeout)));
        self.outcome(result)
    }

    pub fn notify(&self, object: Local) -> Res<()> {
        self.outcome(roya_sync::notify(self.control(), &object))
    }

    pub fn notify_all(&self, object: Local) -> Res<()> {
        self.outcome(roya_sync::notify_all(self.control(), &object))
    }

    pub fn identity_hash(&self, object: Local) -> i32 {
        roya_sync::identity_hash(self.control(), &object)
    }

    fn outcome(&self, result: Result<(), LockError>) -> Res<()> {
        result.map_err(|error| match error {
            LockError::NotOwner => self.throw(ILLEGAL_MONITOR_STATE, "current thread is not owner"),
            LockError::Interrupted => self.throw_interrupted(None),
        })
    }

    /// The objects that interpreted frames have locked, oldest first. Good until the next push or safepoint.
    pub fn frame_locks(&self) -> &[std::cell::Cell<Option<Obj>>] {
        match self.block.lock_count.get() {
            0 => &[],
            // SAFETY: the first `lock_count` entries are filled, and a `Cell` has its content's layout.
            count => unsafe { std::slice::from_raw_parts(self.block.lock_stack.get().cast(), count as usize) },
        }
    }

    /// Records that an interpreted frame holds the lock of `object`. Reaches no safepoint.
    pub fn push_frame_lock(&self, object: Obj) {
        let count = self.block.lock_count.get() as usize;
        let mut buffer = self.lock_buffer.borrow_mut();
        if count == buffer.len() {
            buffer.resize((count * 2).max(16), None);
            self.block.lock_stack.set(buffer.as_mut_ptr());
            self.block.lock_capacity.set(buffer.len() as u32);
        }
        self.block.lock_count.set(count as u32 + 1);
        self.frame_locks()[count].set(Some(object));
    }

    /// Takes the newest record of `object` at or above `base` off the lock stack, if there is one.
    pub(crate) fn remove_frame_lock(&self, base: usize, object: Obj) -> bool {
        let own = &self.frame_locks()[base..];
        let Some(position) = own.iter().rposition(|entry| entry.get() == Some(object)) else { return false };
        own[position..].windows(2).for_each(|pair| pair[0].set(pair[1].get()));
        self.block.lock_count.set(self.block.lock_count.get() - 1);
        true
    }
}
