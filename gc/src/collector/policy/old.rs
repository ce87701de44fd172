//! When the old generation is collected, and how much of it at a time.

use std::time::{Duration, Instant};

use roya_log::log;

use super::{MARKING_COST, MIXED_PACE, Occupancy, Policy};
use crate::collector::mixed::Allowance;
use crate::collector::prediction::Series;
use crate::config::{Collector, Settings};
use crate::memory::{KB, MB};

const LONGEST_ASSIST: Duration = Duration::from_millis(5);

/// The old generation may grow by this much between its collections, whatever `MaxHeapFreeRatio` says.
const LEAST_GROWTH: usize = 8 * MB;

fn capacity_for(used: usize, free_percent: usize) -> usize {
    (used * 100).checked_div(100 - free_percent).unwrap_or(usize::MAX)
}

impl Policy {
    /// The size of the old generation at which a marking has to start in order to end in time.
    fn marking_threshold(&self) -> usize {
        let settings = &self.settings;
        let max = settings.max_heap;
        let young = if settings.explicit_young { self.eden_limit * 5 / 4 } else { max / 7 };
        let seconds = if self.marking_time.is_measured() {
            self.marking_time.high()
        } else {
            self.after.old as f64 * MARKING_COST
        };
        let growth = self.promotion_rate.high() * seconds * 1.25 + self.promoted.high();
        let predicted = max.saturating_sub(young).saturating_sub(growth as usize).min(self.old_limit);
        let old_capacity =
            if settings.collector == Collector::Cms { max - settings.max_young.min(max / 3) } else { max };
        match settings.initiating_percent.map(|percent| old_capacity / 100 * percent) {
            Some(fixed) if settings.initiating_percent_only => fixed,
            Some(fixed) => fixed.min(predicted),
            None => predicted,
        }
    }

    pub(super) fn is_marking_due(&self) -> bool {
        self.after.old + self.promoted.mean() as usize >= self.marking_threshold()
    }

    pub fn should_start_marking(&self) -> bool {
        let threshold = self.marking_threshold();
        log!(Debug, [Gc, Ihop], "Old generation {}K, marking starts at {}K", self.after.old / KB, threshold / KB);
        self.is_marking_due()
    }

    /// How long a mutator should work on a cycle before it collects, if the heap may run out before the cycle ends.
    pub fn assist_time(&self, now: &Occupancy) -> Option<Duration> {
        let room = now.free + now.eden + now.reusable;
        let goal = self.settings.pause_goal.filter(|_| room < self.settings.max_heap / 6)?;
        Some((goal / 2).min(LONGEST_ASSIST))
    }

    /// How much garbage the mixed collections after a marking should remove, beyond what is cheap.
    pub fn garbage_to_reclaim(&self, now: &Occupancy) -> usize {
        let threshold = self.marking_threshold();
        now.old.saturating_sub(self.old_live + threshold.saturating_sub(self.old_live) / 3)
    }

    pub fn mixed_allowance(&self, now: &Occupancy) -> Allowance {
        let young_time = self.young_cost.high() * (now.eden + now.survivor) as f64;
        let budget = self.variable_budget().unwrap_or(f64::MAX);
        let young_copies = (now.eden as f64 * self.survival.high()) as usize + now.survivor;
        let garbage = (self.promoted.mean() * MIXED_PACE) as usize;
        let is_urgent = now.free + now.eden < self.settings.max_heap / 6;
        let room = now.free.saturating_sub(young_copies + 4 * self.settings.region_bytes);
        let warm_room = now.warm.saturating_sub((now.eden as f64 * self.survival.mean()) as usize);
        Allowance {
            work: ((budget - young_time).max(budget / 4.0) / self.old_cost.high()) as usize,
            live: if is_urgent || self.idle { room } else { room.min(warm_room) },
            garbage,
            urgent_garbage: if is_urgent { garbage } else { 0 },
        }
    }

    /// The heap of which `MinHeapFreeRatio` is free beside `used` bytes.
    pub(super) fn least_capacity(&self, used: usize) -> usize {
        capacity_for(used, self.settings.min_free_percent).min(self.settings.max_heap)
    }

    /// What `MaxHeapFreeRatio` leaves beside `used` bytes for eden, and again for the old generation's growth.
    pub(super) fn most_spare(&self, used: usize) -> usize {
        (capacity_for(used, self.settings.max_free_percent) - used) / 2
    }

    pub(super) fn record_old_live(&mut self, live: usize) {
        let Settings { initial_heap, max_heap, .. } = self.settings;
        let growth = (live + 32 * MB).min(self.most_spare(live).max(LEAST_GROWTH));
        let sized_to_need = (live + growth).max(self.least_capacity(live)).max(initial_heap / 3 * 2);
        self.old_limit = if initial_heap == max_heap { max_heap } else { sized_to_need };
        self.old_live = live;
    }

    pub fn record_full(&mut self, after: &Occupancy, start: Instant, ran_out: bool) {
        let end = Instant::now();
        let share = (end - start).as_secs_f64() / (end - self.last_end).as_secs_f64();
        let futile = share > 0.98 && after.free + after.reusable < self.settings.max_heap / 50;
        self.futile_full_collections = if futile { self.futile_full_collections + 1 } else { 0 };
        if ran_out {
            // Marking started too late. The bound keeps a run of such collections from compounding without end.
            let estimate = after.old as f64 * MARKING_COST;
            let bound = (100.0 * estimate).max(self.marking_time.mean());
            self.marking_time.add((self.marking_time.high().max(estimate) * 1.5).min(bound));
        } else {
            // A program asks for a collection between phases of its work.
            (self.promotion_rate, self.promoted) = (Series::guessing(0.0), Series::guessing(0.0));
        }
        self.record_old_live(after.old);
        (self.after, self.last_end, self.ages) = (*after, end, None);
        self.eden_survives = false;
    }

    /// Whether the program should get an `OutOfMemoryError` rather than more collections that gain nothing.
    pub fn take_overhead_verdict(&mut self) -> bool {
        let exceeded = self.settings.overhead_limit && self.futile_full_collections >= 5;
        if exceeded {
            self.futile_full_collections = 0;
        }
        exceeded
    }

    pub fn record_marking(&mut self, live: usize, time: Duration) {
        self.marking_time.add(time.as_secs_f64());
        self.record_old_live(live);
    }

    pub fn record_cycle_end(&mut self, now: &Occupancy) {
        self.after.old = self.after.old.min(now.old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Machine;

    #[test]
    fn a_run_of_full_collections_leaves_the_marking_time_bounded() {
        let machine = Machine { memory: 8 << 30, memory_limit: None, processors: 2 };
        let mut policy = Policy::new(&Settings::new(&Default::default(), machine).unwrap());
        let after = Occupancy { old: 50 * MB, ..Occupancy::default() };
        for _ in 0..5000 {
            policy.record_full(&after, Instant::now(), true);
        }
        assert!(policy.marking_time.high() < 10.0, "{} s", policy.marking_time.high());
    }
}
