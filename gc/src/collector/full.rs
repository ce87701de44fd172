//! Full collections: a stopped marking of everything, then a compaction, or under CMS's flags a sweep.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use roya_log::log;

use super::State;
use super::pause::{Generation, millis};
use crate::config::Collector;
use crate::engine::mark::{Marking, Scope, Seed};
use crate::engine::references::Discovery;
use crate::engine::{compact, sweep};
use crate::heap::Heap;
use crate::space::{Attr, RegionId};
use crate::usage::Cause;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    Ordinary,
    /// Clears soft references and leaves no dead space.
    Utmost,
    /// As `Utmost`, and moves large objects too.
    Defragment,
}

impl Heap {
    pub(super) fn collect_fully(&self, state: &mut State, cause: Cause, effort: Effort) {
        let (settings, space) = (self.settings(), &self.space);
        state.record_cause(settings, cause);
        let pause = self.begin_pause(state.take_id(), format!("Full ({})", cause.name(settings.collector)));
        let (id, workers) = (pause.id, self.usable_workers(settings.full_workers));
        if state.cycle.is_some() && cause == Cause::Ergonomics && settings.collector == Collector::Cms {
            log!(Info, [Gc], "GC({id}) Concurrent mode failure");
        }
        log!(Info, [Gc, Task], "GC({id}) Using {workers} workers of {} for full compaction", settings.full_workers);
        self.close_eden();
        self.abandon_cycle(state, workers);
        self.finish_refinement(state);
        state.candidates.discard(self);
        self.retire_old_allocators();

        let sweeps = effort == Effort::Ordinary && state.sweeps_since_compaction < settings.sweeps_before_compaction;
        state.sweeps_since_compaction = if sweeps { state.sweeps_since_compaction + 1 } else { 0 };
        let discovery =
            if effort == Effort::Ordinary { self.discovery(state) } else { Discovery { soft_cutoff: i64::MAX } };
        let marking = Marking::new(self, if sweeps { Scope::Starts } else { Scope::Words }, discovery);
        marking.add((0..self.vm.thread_count()).map(Seed::Thread));
        marking.advance(self, workers, None);
        marking.conclude(self, workers);
        log!(Info, [Gc, Phases], "GC({id}) Phase 1: Mark live objects {:.3}ms", millis(pause.start.elapsed()));

        let (marked, small) = (Instant::now(), space.small_regions(Attr::OLD | Attr::YOUNG));
        let dead = if sweeps {
            self.sweep_everything(&small, workers);
            0
        } else {
            let live = small.iter().map(|&id| space.region(id).live.load(Relaxed)).sum::<usize>();
            let roomy = live + space.ledger().large_bytes < settings.max_heap / 5 * 3;
            let dense_percent = match effort {
                Effort::Ordinary if roomy => 88,
                Effort::Ordinary => 96,
                _ => 100,
            };
            compact::compact(self, compact::Plan { workers, dense_percent, defragment: effort == Effort::Defragment })
        };
        let verb = if sweeps { "Sweep" } else { "Compact" };
        log!(Info, [Gc, Phases], "GC({id}) Phase 2: {verb} heap {:.3}ms", millis(marked.elapsed()));
        self.dead_bytes.store(dead, Relaxed);
        self.survivor_used.store(0, Relaxed);
        state.policy.record_full(&self.occupancy(), pause.start, cause == Cause::Ergonomics);
        self.end_pause(state, pause, Some((Generation::Old, cause)));
    }

    /// Makes every region old where it is, and sweeps it.
    fn sweep_everything(&self, small: &[RegionId], workers: usize) {
        let space = &self.space;
        space.swap_bitmaps();
        self.clear_marks(&space.regions_with(Attr::OLD), workers);
        // Young objects have no cards to show that they refer to a large one.
        space.large_objects().for_each(|id| space.remove_attr(id, Attr::TRACKED));
        self.gang.for_each(workers, small, |&id| {
            space.clean_cards(space.range(id));
            space.ledger().assign(space, id, Attr::OLD, space.region(id).bytes.load(Relaxed));
            sweep::sweep_region(space, id);
        });
    }

    pub(super) fn clear_marks(&self, regions: &[RegionId], workers: usize) {
        self.gang.for_each(workers, &regions.chunks(64).collect::<Vec<_>>(), |regions| {
            regions.iter().for_each(|&id| self.space.marks().clear(self.space.range(id)));
        });
    }
}
