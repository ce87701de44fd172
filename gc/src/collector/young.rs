//! Young and mixed pauses.

use std::sync::atomic::Ordering::Relaxed;

use roya_log::{enabled, log};

use super::State;
use super::pause::{Generation, millis};
use crate::config::Collector;
use crate::engine::evacuate::{self, Outcome, Plan};
use crate::heap::Heap;
use crate::memory::KB;
use crate::usage::{Cause, SurvivorTarget};

impl Heap {
    /// In a pause: starts a cycle that was asked for, and so should find all garbage.
    pub(super) fn tenure_and_mark(&self, state: &mut State, cause: Cause) {
        // What a pause promotes can die only in a marking that starts after it.
        self.collect_young(state, cause, false);
        if self.settings().collector.is_concurrent() {
            self.collect_young(state, cause, true);
        }
    }

    /// With `mark`, a concurrent collector starts a cycle, unless one is under way.
    pub(super) fn collect_young(&self, state: &mut State, cause: Cause, mark: bool) {
        state.record_cause(self.settings(), cause);
        let (collector, before) = (self.settings().collector, self.occupancy());
        let is_routine = matches!(cause, Cause::AllocationFailure | Cause::LargeAllocation | Cause::Forced);
        let due = mark || is_routine && state.candidates.is_empty() && state.policy.should_start_marking();
        let starts_marking = due && collector.is_concurrent() && state.cycle.is_none() && self.has_daemon();
        let name = cause.name(collector);
        let title = match collector {
            Collector::G1 if starts_marking => format!("Young (Concurrent Start) ({name})"),
            Collector::G1 if state.candidates.is_empty() => format!("Young (Normal) ({name})"),
            Collector::G1 => format!("Young (Mixed) ({name})"),
            _ if starts_marking => format!("Initial Mark ({name})"),
            _ => format!("Young ({name})"),
        };
        let pause = self.begin_pause(state.take_id(), title);
        self.close_eden();
        self.finish_refinement(state);
        if starts_marking {
            self.begin_cycle(state);
        }
        let (old_regions, old_work) = state.candidates.take(&self.space, state.policy.mixed_allowance(&before));
        let tenuring = state.policy.tenuring();
        let plan = Plan {
            workers: self.usable_workers(state.policy.young_workers(&before, old_work, self.vm.thread_count())),
            // A young object would count as live in the cycle that follows.
            tenuring_threshold: if is_routine { tenuring.threshold } else { 0 },
            survivor_bytes: tenuring.survivor_bytes,
            promote_in_place: tenuring.in_place,
            old_regions,
            marking: self.satb.active.load(Relaxed),
            starts_marking,
            discovery: self.discovery(state),
        };
        let mut outcome = evacuate::evacuate(self, &plan);
        if let Some(cycle) = state.cycle.as_ref().filter(|_| starts_marking) {
            cycle.add_roots(&mut outcome);
        }
        self.survivor_used.store(outcome.total.young_kept(), Relaxed);
        self.count_buffered_bytes();
        state.policy.record_young(&before, &self.occupancy(), &outcome, old_work, &pause);
        self.log_young(pause.id, state, &plan, &outcome);
        self.end_pause(state, pause, Some((Generation::Young, cause)));
    }

    fn log_young(&self, id: u32, state: &State, plan: &Plan, outcome: &Outcome) {
        let (settings, total) = (self.settings(), &outcome.total);
        if total.failed > 0 {
            let what = if settings.collector == Collector::G1 { "To-space exhausted" } else { "Promotion failed" };
            log!(Info, [Gc], "GC({id}) {what}");
        }
        log!(Info, [Gc, Task], "GC({id}) Using {} workers of {} for evacuation", plan.workers, settings.young_workers);
        for (name, time) in ["Pre Evacuate", "Evacuate", "Post Evacuate"].into_iter().zip(outcome.phases) {
            log!(Info, [Gc, Phases], "GC({id})   {name} Collection Set: {:.1}ms", millis(time));
        }
        for (worker, counts) in outcome.by_worker.iter().enumerate() {
            log!(
                Info,
                [Gc, Task, Stats],
                "GC({id})   Worker {worker}: {} objects, {}K, {} cards, {} steals, {:.1}ms in threads",
                counts.objects,
                (counts.young_survived() + counts.old_moved) / KB,
                counts.cards.scanned,
                counts.steals,
                millis(counts.thread_scanning)
            );
        }
        log!(
            Info,
            [Gc, Promotion],
            "GC({id}) Promoted {}K, {}K of it in place; moved {}K from {} old regions; freed {}K of large objects",
            total.promoted() / KB,
            total.in_place / KB,
            total.old_moved / KB,
            plan.old_regions.len(),
            outcome.large_freed / KB
        );
        let (next, most) = (state.policy.tenuring(), settings.max_tenuring_threshold);
        let (desired, threshold) = (next.survivor_bytes / 100 * settings.target_survivor_percent, next.threshold);
        *self.survivor_target.lock() = SurvivorTarget { threshold, desired_bytes: desired };
        log!(
            Debug,
            [Gc, Age],
            "GC({id}) Desired survivor size {desired} bytes, new threshold {threshold} (max threshold {most})"
        );
        if enabled!(Trace, [Gc, Age]) {
            log!(Trace, [Gc, Age], "GC({id}) Age table with threshold {threshold} (max threshold {most})");
            let mut sum = 0;
            for (age, &bytes) in total.kept_young.iter().enumerate().filter(|&(_, &bytes)| bytes > 0) {
                sum += bytes;
                log!(Trace, [Gc, Age], "GC({id}) - age {age:3}: {bytes:10} bytes, {sum:10} total");
            }
        }
    }
}
