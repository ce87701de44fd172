//! Safepoints: the requester stops every attached thread and runs the operation itself.

use crate::control::SAFEPOINT;
use crate::registry::{Attached, Members};
use crate::{Registry, ThreadControl, ThreadState};
use roya_sync::facade::{Ordering::*, fence, heavy_fence, ordered};
use roya_sync::{Event, OwnerId, spin_until};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

/// Threads that are on a processor arrive well within this; the others need ours.
const SPIN: Duration = Duration::from_micros(10);

/// Hooks for logging. They run on the requester, and must not block.
pub trait SafepointObserver: Send + Sync {
    /// How long to wait before calling [`timed_out`](Self::timed_out).
    fn timeout(&self) -> Option<Duration>;

    /// The threads that are still running. The wait goes on.
    fn timed_out(&self, name: &'static str, missing: &[&ThreadControl]);

    /// The operation has run, and the threads are still stopped.
    fn finished(&self, stopped: &Stopped<'_>, operation_time: Duration);
}

/// Totals since start-up.
#[derive(Default)]
pub struct SafepointTotals {
    pub count: AtomicU64,
    pub reaching_nanos: AtomicU64,
    pub total_nanos: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Safepoints {
    pub arrivals: Event,
    resumption: Event,
    observer: OnceLock<Box<dyn SafepointObserver>>,
    totals: SafepointTotals,
}

/// Proof that the world is stopped.
pub struct Stopped<'a> {
    registry: &'a Registry,
    members: &'a Members,
    pub name: &'static str,
    /// When the threads were asked to stop.
    pub requested_at: Instant,
    pub time_to_safepoint: Duration,
    /// The thread that was waited for last, if any was.
    pub last_to_arrive: Option<&'a ThreadControl>,
}

impl<'a> Stopped<'a> {
    /// Every attached thread, the requester included.
    pub fn threads(&self) -> impl ExactSizeIterator<Item = &'a ThreadControl> + Clone + use<'a> {
        self.members.threads.iter().map(Attached::get)
    }

    /// The thread that has an id, unless it is detaching.
    pub fn thread(&self, id: OwnerId) -> Option<&'a ThreadControl> {
        let position = |thread: &ThreadControl| thread.position.load(Relaxed);
        let position = (id.get() <= self.members.last_id).then(|| self.registry.with_thread(id, position))??;
        Some(self.members.threads[position].get())
    }
}

impl ThreadState {
    /// Whether an armed thread seen in this state stays out of the heap. `fenced` says whether the
    /// heavy fence came between arming and looking.
    pub(crate) fn is_stopped(self, fenced: bool) -> bool {
        self == Self::Blocked || self == Self::Native && fenced
    }
}

impl Registry {
    /// Only the first observer is kept.
    pub fn observe_safepoints(&self, observer: Box<dyn SafepointObserver>) {
        let _ = self.safepoints.observer.set(observer);
    }

    pub fn safepoint_totals(&self) -> &SafepointTotals {
        &self.safepoints.totals
    }

    /// Runs `operation` with every other attached thread stopped, if `needed` still holds once
    /// earlier safepoints are over. `caller` is the calling thread if it is attached and running.
    ///
    /// The operation must not ask for a safepoint or a handshake, attach or detach a thread, or
    /// wait for anything that a stopped thread may hold.
    pub fn safepoint_if<R>(
        &self,
        caller: Option<&ThreadControl>,
        name: &'static str,
        needed: impl FnOnce() -> bool,
        operation: impl FnOnce(&Stopped<'_>) -> R,
    ) -> Option<R> {
        let members = self.members(caller);
        if !needed() {
            return None;
        }
        let stopped = self.stop(caller, name, &members);
        let result = operation(&stopped);
        self.resume(caller, &stopped);
        Some(result)
    }

    fn stop<'a>(&'a self, caller: Option<&ThreadControl>, name: &'static str, members: &'a Members) -> Stopped<'a> {
        let requested_at = Instant::now();
        let mut missing: Vec<_> = others(&members.threads, caller).collect();
        for thread in &missing {
            thread.poll.fetch_or(SAFEPOINT, Relaxed);
        }
        // Pairs with the fence in `become_running`, or we could see a thread as blocked after it has run past its poll.
        fence(SeqCst);

        let Safepoints { arrivals, observer, .. } = &self.safepoints;
        let mut deadline = observer.get().and_then(|observer| requested_at.checked_add(observer.timeout()?));
        let (mut fenced, mut last_to_arrive) = (false, None);
        loop {
            let ticket = arrivals.ticket();
            missing.retain(|thread| !thread.state().is_stopped(fenced));
            if missing.is_empty() {
                break;
            }
            let running = missing.iter().find(|thread| thread.state() == ThreadState::Running);
            last_to_arrive = running.copied().or(last_to_arrive);
            if !fenced {
                if running.is_none() || !spin_until(SPIN, || arrivals.ticket() != ticket) {
                    heavy_fence();
                    fenced = true;
                }
            } else if deadline.take_if(|deadline| Instant::now() >= *deadline).is_some() {
                observer.get().inspect(|observer| observer.timed_out(name, &missing));
            } else {
                arrivals.wait(ticket, deadline);
            }
        }
        caller.inspect(|caller| caller.mark_ran());
        Stopped {
            registry: self,
            members,
            name,
            requested_at,
            time_to_safepoint: requested_at.elapsed(),
            last_to_arrive,
        }
    }

    fn resume(&self, caller: Option<&ThreadControl>, stopped: &Stopped<'_>) {
        let Safepoints { resumption, observer, totals, .. } = &self.safepoints;
        let total = stopped.requested_at.elapsed();
        totals.count.fetch_add(1, Relaxed);
        totals.reaching_nanos.fetch_add(stopped.time_to_safepoint.as_nanos() as u64, Relaxed);
        totals.total_nanos.fetch_add(total.as_nanos() as u64, Relaxed);
        observer.get().inspect(|observer| observer.finished(stopped, total - stopped.time_to_safepoint));
        caller.inspect(|caller| caller.mark_ran());
        for thread in others(&stopped.members.threads, caller) {
            // Release: pairs with the thread's poll, for what the operation wrote.
            thread.poll.fetch_and(!SAFEPOINT, ordered("safepoint-disarm", Release));
        }
        resumption.signal();
    }

    /// Sleeps until the safepoint that armed `thread` ends. By then another may have begun.
    pub(crate) fn await_resumption(&self, thread: &ThreadControl) {
        loop {
            let ticket = self.safepoints.resumption.ticket();
            if thread.poll.load(Relaxed) & SAFEPOINT == 0 {
                return;
            }
            self.safepoints.resumption.wait(ticket, None);
        }
    }
}

fn others<'a>(threads: &'a [Attached], caller: Option<&ThreadControl>) -> impl Iterator<Item = &'a ThreadControl> {
    let caller = caller.map_or(ptr::null(), ptr::from_ref);
    threads.iter().map(Attached::get).filter(move |thread| !ptr::eq(*thread, caller))
}
