//! The concurrent cycle of G1 and CMS.
//!
//! 1. A young pause takes the snapshot. What it copies gives the roots, and from here on whatever enters the old
//!    generation is marked as it arrives, and mutators log the references that they overwrite.
//! 2. The daemon marks, between pauses, from the roots and the log.
//! 3. The remark pause drains the log, processes references, unloads classes and frees dead large objects. It then swaps
//!    the two bitmaps, which removes every dead object at once. G1 frees empty regions and picks those to evacuate.
//! 4. CMS sweeps.
//! 5. The old start bitmap is cleared, to serve the next marking.
//!
//! A full collection abandons the cycle at any point.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use roya_log::log;

use super::State;
use super::pause::{Generation, millis};
use crate::config::Collector;
use crate::engine::evacuate::Outcome;
use crate::engine::mark::{Marking, Scope, Seed};
use crate::engine::sweep;
use crate::heap::Heap;
use crate::space::{Attr, RegionId};
use crate::usage::Cause;

/// The remark pause starts once the log is this short, or has failed this often to become so.
const REMARK_BACKLOG: usize = 1024;
const MOST_MARKING_ROUNDS: u32 = 16;
/// How many regions a step sweeps or clears.
const STEP_REGIONS: usize = 2;

/// What a concurrent cycle does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CyclePoint {
    Mark,
    Remark,
    /// Under G1 there is nothing to sweep, but the point is passed.
    Sweep,
    Reset,
}

pub(super) struct Cycle {
    pub id: u32,
    pub point: CyclePoint,
    start: Instant,
    point_start: Option<Instant>,
    marking: Marking,
    rounds: u32,
    /// G1's old regions at the start, into which nothing is promoted afterwards.
    snapshot: Vec<RegionId>,
    to_sweep: Vec<RegionId>,
    to_clear: Vec<RegionId>,
}

impl Cycle {
    pub fn add_roots(&self, outcome: &mut Outcome) {
        self.marking.add(outcome.grey.drain(..).map(Seed::Logged).chain(outcome.grey_sets.drain(..).map(Seed::Set)));
    }

    fn name(&self, collector: Collector) -> Option<&'static str> {
        match (self.point, collector) {
            (CyclePoint::Remark, _) | (CyclePoint::Sweep, Collector::G1) => None,
            (CyclePoint::Mark, _) => Some("Mark"),
            (CyclePoint::Sweep, _) => Some("Sweep"),
            (CyclePoint::Reset, Collector::G1) => Some("Cleanup for Next Mark"),
            (CyclePoint::Reset, _) => Some("Reset"),
        }
    }

    /// CMS logs its phases under `gc`, and G1 only the whole cycle.
    fn log(&self, collector: Collector, suffix: std::fmt::Arguments) {
        match self.name(collector) {
            Some(name) if collector == Collector::G1 => {
                log!(Info, [Gc, Marking], "GC({}) Concurrent {name}{suffix}", self.id)
            }
            Some(name) => log!(Info, [Gc], "GC({}) Concurrent {name}{suffix}", self.id),
            None => {}
        }
    }

    fn pass_to(&mut self, collector: Collector, point: CyclePoint) {
        let time = self.point_start.take().map_or(0.0, |start| millis(start.elapsed()));
        self.log(collector, format_args!(" {time:.3}ms"));
        self.point = point;
    }
}

impl Heap {
    /// Starts a concurrent cycle once the last has ended, and does not wait for it. Without a concurrent collector this
    /// is a young collection. Called as [`collect`](Heap::collect) is.
    pub fn start_cycle(&self, cause: Cause) {
        let start = |state: &mut State| self.stop_the_world(state, |state| self.tenure_and_mark(state, cause));
        self.with_state(|state| state.cycle.is_none(), start);
    }

    /// For tests: lets a concurrent cycle run to `point` and no further, and waits until it is there or has ended.
    /// `None` lets cycles run freely again. Called as [`collect`](Heap::collect) is.
    pub fn run_cycle_to(&self, point: Option<CyclePoint>) {
        self.with_state(|_| true, |state| state.halt_at = point);
        self.wake_daemon();
        self.with_state(|state| state.cycle.as_ref().is_none_or(|cycle| Some(cycle.point) == point), |_| {});
    }

    fn set_marking(&self, active: bool) {
        self.satb.active.store(active, Relaxed);
        self.for_each_mutator(|mutator| self.arm(mutator));
    }

    /// In a young pause, before its evacuation.
    pub(super) fn begin_cycle(&self, state: &mut State) {
        state.candidates.discard(self);
        let mut snapshot = Vec::new();
        if self.settings().collector == Collector::G1 {
            self.retire_old_allocators();
            snapshot = self.space.small_regions(Attr::OLD);
            snapshot.iter().for_each(|&id| self.space.add_attr(id, Attr::REMEMBERING));
        }
        state.cycle = Some(Cycle {
            id: state.take_id(),
            point: CyclePoint::Mark,
            start: Instant::now(),
            point_start: None,
            marking: Marking::new(self, Scope::Snapshot, self.discovery(state)),
            rounds: 0,
            snapshot,
            to_sweep: Vec::new(),
            to_clear: Vec::new(),
        });
        self.set_marking(true);
    }

    /// Lets a mutator that is outrunning the cycle work on it for a while, with the other threads running.
    pub(super) fn assist_cycle(&self, state: &mut State) {
        let Some(time) = state.policy.assist_time(&self.occupancy()) else { return };
        let (start, at_once) = (Instant::now(), AtomicUsize::new(1));
        while let Some(cycle) = &state.cycle
            && cycle.point != CyclePoint::Reset
            && state.halt_at.is_none()
        {
            let id = cycle.id;
            self.advance_cycle(state, &at_once);
            if start.elapsed() >= time {
                return log!(Info, [Gc, Marking], "GC({id}) A mutator assisted for {:.3}ms", millis(start.elapsed()));
            }
        }
    }

    /// Does a piece of the cycle. Marking goes on until `interrupt` is nonzero.
    pub(super) fn advance_cycle(&self, state: &mut State, interrupt: &AtomicUsize) {
        let (settings, Some(cycle)) = (self.settings(), &mut state.cycle) else { return };
        let (collector, workers) = (settings.collector, self.usable_workers(settings.concurrent_workers));
        if cycle.point_start.is_none() {
            if cycle.point == CyclePoint::Mark && collector == Collector::G1 {
                log!(Info, [Gc], "GC({}) Concurrent Mark Cycle", cycle.id);
            }
            cycle.log(collector, format_args!(""));
            cycle.point_start = Some(Instant::now());
        }
        let step = |regions: &mut Vec<RegionId>, count: usize| regions.split_off(regions.len().saturating_sub(count));
        match cycle.point {
            CyclePoint::Mark => {
                let logged = self.satb.take();
                let nearly_done = logged.len() < REMARK_BACKLOG || cycle.rounds >= MOST_MARKING_ROUNDS;
                cycle.marking.add([Seed::Logged(logged)]);
                if cycle.marking.advance(self, workers, Some(interrupt)) {
                    cycle.rounds += 1;
                    if nearly_done && cycle.rounds > 1 {
                        cycle.pass_to(collector, CyclePoint::Remark);
                    }
                }
            }
            CyclePoint::Remark => self.stop_the_world(state, |state| self.remark(state)),
            CyclePoint::Sweep => {
                let regions = step(&mut cycle.to_sweep, STEP_REGIONS * workers);
                self.gang.for_each(workers, &regions, |&id| sweep::sweep_region(&self.space, id));
                if cycle.to_sweep.is_empty() {
                    cycle.pass_to(collector, CyclePoint::Reset);
                }
                if !regions.is_empty() && cycle.to_sweep.len() % 64 < regions.len() {
                    self.replan(state);
                }
            }
            CyclePoint::Reset => {
                self.clear_marks(&step(&mut cycle.to_clear, 32 * STEP_REGIONS), 1);
                if cycle.to_clear.is_empty() {
                    cycle.pass_to(collector, CyclePoint::Reset);
                    if collector == Collector::G1 {
                        log!(
                            Info,
                            [Gc],
                            "GC({}) Concurrent Mark Cycle {:.3}ms",
                            cycle.id,
                            millis(cycle.start.elapsed())
                        );
                    }
                    state.policy.record_cycle_end(&self.occupancy());
                    state.cycle = None;
                }
            }
        }
    }

    fn remark(&self, state: &mut State) {
        let (settings, space, Some(cycle)) = (self.settings(), &self.space, &mut state.cycle) else { return };
        let pause = self.begin_pause(cycle.id, "Remark".into());
        let workers = self.usable_workers(settings.full_workers);
        self.for_each_mutator(|mutator| mutator.flush_satb());
        cycle.marking.add([Seed::Logged(self.satb.take())]);
        cycle.marking.advance(self, workers, None);
        self.set_marking(false);
        cycle.to_clear = space.regions_with(Attr::OLD);
        cycle.marking.conclude(self, workers);
        space.swap_bitmaps();
        self.dead_bytes.store(0, Relaxed);
        cycle.pass_to(settings.collector, CyclePoint::Sweep);

        let marked = |id: &RegionId| space.region(*id).live.load(Relaxed);
        let is_cms = settings.collector == Collector::Cms;
        if is_cms {
            self.retire_old_allocators();
            cycle.to_sweep = space.small_regions(Attr::OLD);
        }
        let small = if is_cms { &cycle.to_sweep } else { &cycle.snapshot };
        let live = small.iter().map(marked).sum::<usize>() + space.ledger().large_bytes;
        state.policy.record_marking(live, cycle.start.elapsed());
        if !is_cms {
            let (empty, partial): (Vec<_>, _) = cycle.snapshot.drain(..).partition(|id| marked(id) == 0);
            empty.iter().for_each(|&id| space.ledger().free(space, id));
            let wanted = state.policy.garbage_to_reclaim(&self.occupancy());
            state.candidates.choose(self, partial, wanted);
        }
        self.end_pause(state, pause, is_cms.then_some((Generation::Old, Cause::Ergonomics)));
    }

    /// In a full collection's pause. Leaves the mark bitmap clear.
    pub(super) fn abandon_cycle(&self, state: &mut State, workers: usize) {
        let Some(cycle) = state.cycle.take() else { return };
        log!(Info, [Gc, Marking], "GC({}) Concurrent Mark Abort", cycle.id);
        self.set_marking(false);
        self.for_each_mutator(|mutator| mutator.flush_satb());
        self.satb.take();
        let marking = matches!(cycle.point, CyclePoint::Mark | CyclePoint::Remark);
        self.clear_marks(&if marking { self.space.regions_with(Attr::OLD) } else { cycle.to_clear }, workers);
    }
}
