//! Handshakes: an operation on one stopped thread, while the others run.
//!
//! The requester posts the operation to the target's mailbox and arms its poll word. The target
//! runs it at its next poll; if the target is in a safe state, the requester does. Either way it
//! runs under the mailbox's lock, which the target needs to get past an armed poll, and on a running
//! thread, so that no safepoint overlaps it.

use crate::control::HANDSHAKE;
use crate::registry::Attached;
use crate::{Registry, ThreadControl, ThreadState};
use roya_sync::facade::{Mutex, Ordering::*, fence, heavy_fence, ordered};
use roya_sync::{Event, OwnerId, spin_until};
use std::mem;
use std::time::Duration;

/// A target that is on a processor answers well within this.
const SPIN: Duration = Duration::from_micros(5);

type Operation<'a> = &'a (dyn Fn(Option<&ThreadControl>) + Sync);

/// One for each owner id.
#[derive(Default)]
pub(crate) struct Mailbox {
    inbox: Mutex<Inbox>,
    /// Signalled when operations have run, and when the target has become safe.
    pub progress: Event,
}

#[derive(Default)]
struct Inbox {
    target: Option<Attached>,
    pending: Vec<Operation<'static>>,
    /// How many times `pending` has been emptied.
    round: u64,
}

impl Mailbox {
    pub fn open(&self, target: Attached, prepare: impl FnOnce()) {
        let mut inbox = self.inbox.lock();
        prepare();
        inbox.target = Some(target);
    }

    pub fn close(&self) {
        let mut inbox = self.inbox.lock();
        self.serve(&mut inbox);
        inbox.target = None;
    }

    pub fn visit<R>(&self, visit: impl FnOnce(&ThreadControl) -> R) -> Option<R> {
        self.inbox.lock().target.as_ref().map(|target| visit(target.get()))
    }

    /// Returns the round to wait for, or `None` if there is no target and the operation has run.
    ///
    /// # Safety
    /// The caller completes that round before `operation` goes away.
    unsafe fn post(&self, operation: Operation) -> Option<u64> {
        let mut inbox = self.inbox.lock();
        let Some(target) = inbox.target else {
            operation(None);
            return None;
        };
        // SAFETY: only the lifetime changes, and the caller outwaits the use.
        inbox.pending.push(unsafe { mem::transmute::<Operation, Operation<'static>>(operation) });
        target.get().poll.fetch_or(HANDSHAKE, Relaxed);
        // Pairs with the fence in `become_running`, or the target could seem blocked after it has run past its poll.
        fence(SeqCst);
        Some(inbox.round)
    }

    fn serve(&self, inbox: &mut Inbox) {
        let Some(target) = inbox.target.filter(|_| !inbox.pending.is_empty()) else { return };
        inbox.pending.drain(..).for_each(|operation| operation(Some(target.get())));
        inbox.round += 1;
        // Release: pairs with the target's poll, for what the operations wrote.
        target.get().poll.fetch_and(!HANDSHAKE, ordered("handshake-disarm", Release));
        self.progress.signal();
    }

    /// `fenced` says whether the caller has issued the heavy fence since it posted.
    fn complete(&self, caller: &ThreadControl, round: u64, fenced: &mut bool) {
        loop {
            let ticket = self.progress.ticket();
            let mut inbox = self.inbox.lock();
            let Some(target) = inbox.target.filter(|_| inbox.round == round) else { return };
            let state = target.get().state();
            if std::ptr::eq(target.get(), caller) || state.is_stopped(*fenced) {
                return self.serve(&mut inbox);
            }
            drop(inbox);
            if *fenced {
                caller.blocked(|| self.progress.wait(ticket, None));
            } else if state == ThreadState::Native || !spin_until(SPIN, || self.progress.ticket() != ticket) {
                heavy_fence();
                *fenced = true;
            }
        }
    }
}

impl Registry {
    pub(crate) fn serve_handshakes(&self, thread: &ThreadControl) {
        let mailbox = self.mailbox(thread.id());
        mailbox.serve(&mut mailbox.inbox.lock());
    }
}

impl ThreadControl {
    /// Runs `operation` while the thread with the id `target` is stopped; `self` is the calling thread.
    /// It is given `None` if no thread has that id, and then none takes the id meanwhile.
    ///
    /// The operation may run on the target, on the caller or on another requester. It must not poll
    /// or block, nor take a lock that a thread may hold at a poll. The caller may reach a safepoint.
    pub fn handshake(&self, target: OwnerId, operation: impl Fn(Option<&ThreadControl>) + Sync) {
        self.handshake_each(&[target], &operation);
    }

    /// A handshake with each thread that is attached now, the caller included. They may overlap.
    pub fn handshake_all(&self, operation: impl Fn(&ThreadControl) + Sync) {
        let mut targets = Vec::new();
        self.registry().for_each_thread(Some(self), |thread| targets.push(thread.id()));
        self.handshake_each(&targets, &|target| target.into_iter().for_each(&operation));
    }

    fn handshake_each(&self, targets: &[OwnerId], operation: Operation) {
        let mailboxes = targets.iter().map(|&target| self.registry().mailbox(target));
        // SAFETY: the loop below completes every round.
        let posted: Vec<_> =
            mailboxes.filter_map(|mailbox| Some((mailbox, unsafe { mailbox.post(operation) }?))).collect();
        let mut fenced = false;
        for (mailbox, round) in posted {
            mailbox.complete(self, round, &mut fenced);
        }
    }
}
