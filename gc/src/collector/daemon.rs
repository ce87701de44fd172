//! The collector's own thread: concurrent cycles, refinement, touching memory and giving it back. It starts when first
//! needed, and sleeps without a timer once an idle heap has shrunk.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::State;
use crate::config::Settings;
use crate::heap::Heap;
use crate::usage::Cause;

/// A heap that has had no collection for this long counts as idle.
const IDLE_AFTER: Duration = Duration::from_secs(5);

enum Next {
    Continue,
    Sleep(Option<Instant>),
}

impl State {
    pub(super) fn record_cause(&mut self, settings: &Settings, cause: Cause) {
        if cause != Cause::Periodic {
            self.policy.record_activity();
            self.idle_check = (settings.initial_heap < settings.max_heap).then(|| Instant::now() + IDLE_AFTER);
        }
    }
}

impl Heap {
    fn daemon(&self) -> Option<&Thread> {
        let start = || {
            let heap = *self.control.heap.get()?;
            let handle = thread::Builder::new().name("GC Daemon".into()).spawn(move || heap.serve());
            handle.ok().map(|handle| handle.thread().clone())
        };
        self.control.daemon.get_or_init(start).as_ref()
    }

    pub(super) fn has_daemon(&self) -> bool {
        self.daemon().is_some()
    }

    pub(crate) fn wake_daemon(&self) {
        self.daemon().map(Thread::unpark);
    }

    fn serve(&self) -> ! {
        let control = &self.control;
        loop {
            let mut state = control.state.lock();
            // Only once, or a steady queue of mutators would keep a cycle from ever ending.
            if control.waiting.load(Relaxed) > 0 {
                control.changed.wait(&mut state);
            }
            let next = self.step(&mut state);
            drop(state);
            control.changed.notify_all();
            if let Next::Sleep(until) = next
                && !self.warm_ahead()
            {
                match until {
                    Some(until) => thread::park_timeout(until.saturating_duration_since(Instant::now())),
                    None => thread::park(),
                }
            }
        }
    }

    fn step(&self, state: &mut State) -> Next {
        if !state.unrefined && self.control.refinement_wanted.swap(false, Relaxed) {
            self.refine(state);
        } else if let Some(cycle) = &state.cycle {
            if Some(cycle.point) == state.halt_at {
                return Next::Sleep(None);
            }
            self.advance_cycle(state, &self.control.waiting);
        } else if state.idle_check.take_if(|due| Instant::now() >= *due).is_some() {
            self.shrink_idle_heap(state);
        } else if state.policy.is_idle() && !state.candidates.is_empty() {
            self.stop_the_world(state, |state| self.collect_young(state, Cause::Periodic, false));
        } else {
            if state.candidates.is_empty() {
                self.forget_remembered_sets();
            }
            let keep = state.policy.bytes_worth_keeping(&self.space.ledger().limits);
            // Releasing while regions are being touched would undo that work for ever.
            if self.warming.wanted.load(Relaxed) || !self.space.ledger().release_some(&self.space, keep) {
                return Next::Sleep(state.idle_check);
            }
        }
        Next::Continue
    }

    fn shrink_idle_heap(&self, state: &mut State) {
        let Some(old_too) = state.policy.record_idleness(&self.occupancy()) else { return };
        let concurrent = self.settings().collector.is_concurrent();
        self.stop_the_world(state, |state| match (old_too, concurrent) {
            (true, true) => self.tenure_and_mark(state, Cause::Periodic),
            (true, false) => self.collect_fully(state, Cause::Periodic, super::Effort::Ordinary),
            (false, _) => self.collect_young(state, Cause::Periodic, false),
        });
    }
}
