//! The attached threads, and their owner ids.

use crate::handshake::Mailbox;
use crate::safepoint::Safepoints;
use crate::{ThreadControl, ThreadState, control};
use roya_sync::facade::{Mutex, MutexGuard, Ordering::Relaxed, Table};
use roya_sync::{Locks, OwnerId};
use std::ptr::{self, NonNull};

/// Every owner id is in use.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyThreads;

/// A thread that stays attached while the lock that guards this value is held.
#[derive(Clone, Copy)]
pub(crate) struct Attached(NonNull<ThreadControl>);

// SAFETY: `ThreadControl` is `Sync`.
unsafe impl Send for Attached {}
// SAFETY: as above.
unsafe impl Sync for Attached {}

impl Attached {
    pub fn get(&self) -> &ThreadControl {
        // SAFETY: `detach` removes every copy, under its lock, before the thread may be freed.
        unsafe { self.0.as_ref() }
    }
}

#[derive(Default)]
pub(crate) struct Members {
    pub threads: Vec<Attached>,
    free_ids: Vec<OwnerId>,
    pub last_id: u32,
}

pub struct Registry {
    /// Held throughout a safepoint, so a running thread blocks to take it.
    members: Mutex<Members>,
    pub(crate) mailboxes: Table<Mailbox>,
    pub(crate) safepoints: Safepoints,
    pub locks: Locks,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            members: Mutex::default(),
            mailboxes: Table::new(OwnerId::LIMIT as usize),
            safepoints: Safepoints::default(),
            locks: Locks::default(),
        }
    }
}

impl Registry {
    /// Attaches the calling thread and leaves it running, after any safepoint in progress.
    ///
    /// # Safety
    /// Neither `thread` nor the registry moves or is freed until `detach`.
    pub unsafe fn attach(&self, thread: &ThreadControl, owner: *mut ()) -> Result<(), TooManyThreads> {
        let mut members = self.members.lock();
        let id = match members.free_ids.pop() {
            Some(id) => id,
            None => {
                let id = OwnerId::new(members.last_id + 1).ok_or(TooManyThreads)?;
                members.last_id = id.get();
                self.mailboxes.grow_to(id.index());
                id
            }
        };
        thread.owner.store(owner, Relaxed);
        thread.registry.store(ptr::from_ref(self).cast_mut(), Relaxed);
        thread.position.store(members.threads.len(), Relaxed);
        thread.mark_ran();
        let attached = Attached(NonNull::from(thread));
        members.threads.push(attached);
        self.mailbox(id).open(attached, || self.locks.adopt(id, &thread.lock_words, owner as usize));
        drop(members);
        thread.leave_blocked();
        Ok(())
    }

    /// Detaches the calling thread, which is running and holds no monitor. Safepoints may still
    /// visit it until this returns.
    pub fn detach(&self, thread: &ThreadControl) {
        self.mailbox(thread.id()).close();
        thread.become_safe(ThreadState::Blocked);
        let mut members = self.members.lock();
        let position = thread.position.load(Relaxed);
        members.threads.swap_remove(position);
        if let Some(moved) = members.threads.get(position) {
            moved.get().position.store(position, Relaxed);
        }
        members.free_ids.push(thread.id());
    }

    /// `caller` is the calling thread if it is attached and running.
    pub(crate) fn members(&self, caller: Option<&ThreadControl>) -> MutexGuard<'_, Members> {
        match caller {
            Some(caller) => self.members.try_lock().unwrap_or_else(|| caller.blocked(|| self.members.lock())),
            None => self.members.lock(),
        }
    }

    /// Visits the threads while they run. None attaches or detaches and no safepoint begins
    /// meanwhile, so `visit` must not block.
    pub fn for_each_thread(&self, caller: Option<&ThreadControl>, visit: impl FnMut(&ThreadControl)) {
        self.members(caller).threads.iter().map(Attached::get).for_each(visit);
    }

    /// Visits the thread that has an id now, while it runs. It cannot detach meanwhile, so `visit` must not block.
    pub fn with_thread<R>(&self, id: OwnerId, visit: impl FnOnce(&ThreadControl) -> R) -> Option<R> {
        self.mailbox(id).visit(visit)
    }

    pub(crate) fn mailbox(&self, id: OwnerId) -> &Mailbox {
        self.mailboxes.get(id.index())
    }

    /// Tells those who asked `thread` to stop that it has.
    #[cold]
    pub(crate) fn announce_safe(&self, thread: &ThreadControl, requests: u32) {
        if requests & control::SAFEPOINT != 0 {
            self.safepoints.arrivals.signal();
        }
        if requests & control::HANDSHAKE != 0 {
            self.mailbox(thread.id()).progress.signal();
        }
    }
}
