//! The collectors: which engine runs when.
//!
//! All collection happens under one lock. A mutator that wants a collection waits for it in a blocked state, and then
//! stops the world itself. The daemon holds it through each step of concurrent work and gives way as soon as a mutator is
//! waiting, so concurrent work never overlaps a pause and needs no other protection from one.

mod concurrent;
mod daemon;
mod full;
mod mixed;
mod pause;
mod policy;
mod prediction;
mod refine;
mod young;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

use concurrent::Cycle;
pub use concurrent::CyclePoint;
use full::Effort;
use mixed::Candidates;
use parking_lot::{Condvar, Mutex, MutexGuard};
use policy::{Occupancy, Policy};

use crate::config::Settings;
use crate::engine::references::Discovery;
use crate::heap::Heap;
use crate::memory::MB;
use crate::mutator::Mutator;
use crate::usage::Cause;

pub(crate) struct Control {
    state: Mutex<State>,
    /// Signalled whenever the lock's holder has changed something that others may wait for.
    changed: Condvar,
    /// How many mutators want the lock.
    waiting: AtomicUsize,
    refinement_wanted: AtomicBool,
    new_pause_goal: Mutex<Option<Duration>>,
    worker_limit: AtomicUsize,
    heap: OnceLock<&'static Heap>,
    /// `None` if the system refused a thread.
    daemon: OnceLock<Option<Thread>>,
    created: Instant,
}

struct State {
    policy: Policy,
    cycle: Option<Cycle>,
    /// Where a test wants the next concurrent cycle to wait.
    halt_at: Option<CyclePoint>,
    candidates: Candidates,
    /// Whether the idle card table may have dirty cards.
    unrefined: bool,
    next_id: u32,
    forced_collections: u64,
    sweeps_since_compaction: u64,
    soft_clock: i64,
    /// When the daemon next looks at whether the program has gone idle.
    idle_check: Option<Instant>,
}

impl Control {
    pub fn new(settings: &Settings) -> Control {
        Control {
            state: Mutex::new(State {
                policy: Policy::new(settings),
                cycle: None,
                halt_at: None,
                candidates: Candidates::default(),
                unrefined: false,
                next_id: 0,
                forced_collections: 0,
                sweeps_since_compaction: 0,
                soft_clock: 0,
                idle_check: None,
            }),
            changed: Condvar::new(),
            waiting: AtomicUsize::new(0),
            refinement_wanted: AtomicBool::new(false),
            new_pause_goal: Mutex::new(None),
            worker_limit: AtomicUsize::new(usize::MAX),
            heap: OnceLock::new(),
            daemon: OnceLock::new(),
            created: Instant::now(),
        }
    }
}

impl State {
    /// The number that the log knows a collection by.
    fn take_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }
}

impl Heap {
    pub(crate) fn start_control(&'static self) {
        self.control.heap.get_or_init(|| self);
        self.replan(&mut self.control.state.lock());
    }

    /// Runs `act` on a mutator, with the lock, once `ready` holds.
    fn with_state<T>(&self, ready: impl Fn(&State) -> bool, act: impl FnOnce(&mut State) -> T) -> T {
        let (control, mut guard) = (&self.control, None::<MutexGuard<State>>);
        self.vm.blocking(&mut || {
            control.waiting.fetch_add(1, Relaxed);
            let state = guard.insert(control.state.lock());
            control.waiting.fetch_sub(1, Relaxed);
            while !ready(state) {
                control.changed.notify_all();
                control.changed.wait(state);
            }
        });
        let result = act(&mut guard.expect("`blocking` runs its closure"));
        control.changed.notify_all();
        result
    }

    /// Runs one or more pauses, and then does what need not hold up the mutators.
    fn stop_the_world(&self, state: &mut State, mut pauses: impl FnMut(&mut State)) {
        roya_log::deferring(|| self.vm.stop_the_world(&mut || pauses(state)));
        if self.has_pending_references() {
            self.vm.references_pending();
        }
        self.vm.collection_finished();
        self.wake_daemon();
    }

    /// Collects, with rising effort, until there is room for an object.
    pub(crate) fn collect_and_place(&self, mutator: &Mutator, bytes: usize) -> Option<usize> {
        self.overhead_limit_exceeded.store(false, Relaxed);
        if bytes > self.settings().max_heap {
            return None;
        }
        let large = bytes >= self.space.large_threshold();
        let cause = if large { Cause::LargeAllocation } else { Cause::AllocationFailure };
        self.with_state(
            |_| true,
            |state| {
                // Another thread may have collected meanwhile.
                let mut start = self.place(mutator, bytes, false);
                if start.is_none() {
                    self.assist_cycle(state);
                    self.stop_the_world(state, |state| start = self.make_room(state, mutator, bytes, cause));
                }
                start
            },
        )
    }

    fn make_room(&self, state: &mut State, mutator: &Mutator, bytes: usize, cause: Cause) -> Option<usize> {
        if state.policy.can_collect_young(&self.occupancy(), &state.candidates) {
            self.collect_young(state, cause, false);
            if let Some(start) = self.place(mutator, bytes, true) {
                return Some(start);
            }
        }
        self.collect_fully(state, Cause::Ergonomics, Effort::Ordinary);
        if state.policy.take_overhead_verdict() {
            self.overhead_limit_exceeded.store(true, Relaxed);
            self.collect_fully(state, Cause::Ergonomics, Effort::Utmost);
            return (self.occupancy().free > self.settings().max_heap / 50)
                .then(|| self.place(mutator, bytes, true))?;
        }
        self.place(mutator, bytes, true).or_else(|| {
            let effort = if cause == Cause::LargeAllocation { Effort::Defragment } else { Effort::Utmost };
            self.collect_fully(state, Cause::Ergonomics, effort);
            self.place(mutator, bytes, true)
        })
    }

    /// Collects as the cause and the flags say. Called by a running mutator outside any safepoint operation.
    pub fn collect(&self, cause: Cause) {
        let settings = self.settings();
        let explicit = matches!(cause, Cause::SystemGc | Cause::DirectMemory);
        match cause {
            Cause::SystemGc if settings.disable_explicit_gc => return,
            _ if explicit && settings.explicit_gc_is_concurrent && self.has_daemon() => {
                self.start_cycle(cause);
                let started = self.with_state(|_| true, |state| state.cycle.as_ref().map(|cycle| cycle.id));
                self.with_state(|state| state.cycle.as_ref().is_none_or(|cycle| Some(cycle.id) != started), |_| {});
            }
            _ => self.with_state(|_| true, |state| self.collect_now(state, cause)),
        }
        if explicit {
            self.vm.blocking(&mut roya_log::flush);
        }
    }

    fn collect_now(&self, state: &mut State, cause: Cause) {
        let settings = self.settings();
        if cause == Cause::MetadataThreshold && settings.collector.is_concurrent() {
            if state.cycle.is_none() {
                self.stop_the_world(state, |state| self.tenure_and_mark(state, cause));
            }
            return;
        }
        self.stop_the_world(state, |state| match cause {
            Cause::Forced => {
                state.forced_collections += 1;
                let (count, interval) = (state.forced_collections, settings.full_collect_every);
                let may_be_young = state.policy.can_collect_young(&self.occupancy(), &state.candidates);
                if may_be_young && !count.is_multiple_of(interval) {
                    self.collect_young(state, cause, count.is_multiple_of(8) && state.candidates.is_empty());
                } else {
                    self.collect_fully(state, cause, Effort::Ordinary);
                }
            }
            Cause::MetadataExhausted | Cause::MemoryLimit => self.collect_fully(state, cause, Effort::Utmost),
            _ => self.collect_fully(state, cause, Effort::Ordinary),
        });
    }

    /// For tests: runs a young collection, or a mixed one if that is due. Called as [`collect`](Heap::collect) is.
    pub fn collect_young_generation(&self, cause: Cause) {
        self.with_state(|_| true, |state| self.stop_the_world(state, |state| self.collect_young(state, cause, false)));
    }

    /// Changes `MaxGCPauseMillis` from the next collection on. Any thread may call it.
    pub fn set_pause_goal(&self, goal: Duration) {
        self.control.new_pause_goal.lock().replace(goal);
    }

    /// Uses at most `limit` workers from the next phase on. Any thread may call it.
    pub fn set_worker_limit(&self, limit: usize) {
        self.control.worker_limit.store(limit.max(1), Relaxed);
    }

    pub(crate) fn usable_workers(&self, wanted: usize) -> usize {
        self.settings().usable_workers(wanted).min(self.control.worker_limit.load(Relaxed))
    }

    fn occupancy(&self) -> Occupancy {
        let (ledger, reusable) = (self.space.ledger(), self.reusable_bytes());
        Occupancy {
            eden: ledger.eden_bytes,
            survivor: ledger.survivor_bytes,
            old: ledger.old_bytes.saturating_sub(reusable),
            reusable,
            free: ledger.free_bytes(),
            warm: ledger.warm_bytes(),
        }
    }

    /// Sets the limits that trigger the next collection.
    fn replan(&self, state: &mut State) {
        if let Some(goal) = self.control.new_pause_goal.lock().take() {
            state.policy.set_pause_goal(goal);
        }
        self.fit_to_limit(0);
        state.policy.set_ceiling(self.settings(), self.space.ledger().ceiling);
        let limits = state.policy.limits(&self.occupancy(), &state.candidates);
        self.space.ledger().limits = limits;
    }

    /// Soft references survive for a time that grows with the free memory.
    fn discovery(&self, state: &State) -> Discovery {
        let free_megabytes = self.settings().max_heap.saturating_sub(state.policy.used_after_collection()) / MB;
        let lifetime = (free_megabytes as u64).saturating_mul(self.settings().soft_ref_ms_per_mb);
        Discovery { soft_cutoff: state.soft_clock.saturating_sub_unsigned(lifetime) }
    }

    /// Makes the old generation's allocators let go of their regions, and forgets the holes.
    fn retire_old_allocators(&self) {
        self.workers.iter().for_each(|worker| worker.lock().old = Default::default());
        self.space.holes.forget();
        self.buffered_bytes.store(0, Relaxed);
    }
}
