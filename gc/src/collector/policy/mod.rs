//! Sizing and scheduling: how big eden is, when objects are promoted, and when the old generation is collected.
//!
//! The policy sees only numbers. Eden is the largest that the pause goal, the free memory and the flags allow, except
//! that it grows only while collections take too much of the time.

mod old;

use std::time::{Duration, Instant};

use roya_log::log;

use super::mixed::Candidates;
use super::pause::Pause;
use super::prediction::Series;
use crate::config::{Collector, Settings};
use crate::engine::evacuate::{AGES, Counts, Outcome};
use crate::memory::{KB, MB};
use crate::space::Limits;

/// The share of the pause goal that a pause is planned to take, so that it can lose half its workers' time.
const GOAL_SHARE: f64 = 0.5;
/// A pause that starts a marking, or runs during one, costs about this many times more for each byte.
const MARKING_PENALTY: f64 = 1.4;
/// Mixed collections reclaim this many bytes for each that is promoted meanwhile.
const MIXED_PACE: f64 = 2.0;
/// The seconds that a pause is planned to take when a longer one would save no work.
const SHORT_PAUSE: f64 = 8e-3;
const FIRST_EDEN: usize = 16 * MB;
/// By default eden grows past this only as far as the old generation has, or to a quarter of the initial heap.
const AMPLE_EDEN: usize = 256 * MB;
/// The same under CMS, whose users expect the smaller young generation that HotSpot gave it.
const AMPLE_EDEN_PER_CMS_WORKER: usize = 64 * MB;
/// Until measured, the seconds that marking takes for each byte of the old generation.
const MARKING_COST: f64 = 5e-10;
/// Scanning a card takes about this many seconds.
const CARD_COST: f64 = 50e-9;

/// Bytes. All but `warm` together make up the heap's maximum.
#[derive(Clone, Copy, Default)]
pub(super) struct Occupancy {
    pub eden: usize,
    pub survivor: usize,
    pub old: usize,
    /// Parts of old regions that promotion can use.
    pub reusable: usize,
    pub free: usize,
    /// The part of `free` that is resident.
    pub warm: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Tenuring {
    pub threshold: u8,
    pub survivor_bytes: usize,
    pub in_place: bool,
}

pub(super) struct Policy {
    settings: Settings,
    /// The share of eden that survives.
    survival: Series,
    /// Bytes of eden, in a pause.
    survived: Series,
    promoted: Series,
    /// Bytes a second.
    promotion_rate: Series,
    /// Seconds: the part of a pause that does not depend on eden, then the cost of a young byte and of old work.
    fixed_cost: Series,
    young_cost: Series,
    old_cost: Series,
    marking_time: Series,
    /// The share of recent time that went to young pauses.
    overhead: Series,
    futile_cards: Series,
    refined_cards: usize,

    /// The eden that `GCTimeRatio` asks for.
    efficient_eden: usize,
    trusted_eden: usize,
    last_eden: usize,
    peak_eden: usize,
    eden_limit: usize,
    /// The old generation is collected when it passes this, even if the heap could grow.
    old_limit: usize,
    old_live: usize,
    after: Occupancy,
    last_end: Instant,
    idle: bool,

    /// The survivors by age, unless a full collection has promoted them.
    ages: Option<[usize; AGES]>,
    /// Objects of this age have mostly gone on to survive again.
    stable_age: Option<usize>,
    /// Nearly all that survives once survives again, so a bigger eden would copy as much for each byte.
    survivors_last: bool,
    /// The last collection was a young one, in which nearly all of eden survived.
    eden_survives: bool,
    futile_full_collections: u32,
}

impl Policy {
    pub fn new(settings: &Settings) -> Policy {
        let mut policy = Policy {
            settings: settings.clone(),
            survival: Series::guessing(0.3),
            survived: Series::guessing(f64::MAX),
            promoted: Series::guessing(0.0),
            promotion_rate: Series::guessing(0.0),
            fixed_cost: Series::guessing(0.0),
            young_cost: Series::guessing(1.5e-9),
            old_cost: Series::guessing(0.6e-9),
            marking_time: Series::guessing(0.0),
            overhead: Series::guessing(0.0),
            futile_cards: Series::guessing(0.0),
            refined_cards: 0,
            efficient_eden: Policy::least_eden(settings),
            trusted_eden: 0,
            last_eden: 1,
            peak_eden: 0,
            eden_limit: 0,
            old_limit: 0,
            old_live: 0,
            after: Occupancy::default(),
            last_end: Instant::now(),
            idle: false,
            ages: None,
            survivors_last: false,
            eden_survives: false,
            stable_age: None,
            futile_full_collections: 0,
        };
        policy.record_old_live(0);
        policy
    }

    /// What eden starts at, and shrinks to while collections cost next to nothing.
    fn least_eden(settings: &Settings) -> usize {
        FIRST_EDEN.max(settings.initial_heap / if settings.prefer_short_pauses { 8 } else { 4 })
    }

    pub fn set_pause_goal(&mut self, goal: Duration) {
        (self.settings.pause_goal, self.settings.prefer_short_pauses) = (Some(goal), false);
    }

    /// Plans for a heap of `ceiling` bytes, whose generations keep the proportions that they have in `full_size`.
    pub fn set_ceiling(&mut self, full_size: &Settings, ceiling: usize) {
        let scale = |bytes: usize| (bytes as u128 * ceiling as u128 / full_size.max_heap as u128) as usize;
        let settings = &mut self.settings;
        (settings.max_heap, settings.initial_heap) = (ceiling, full_size.initial_heap.min(ceiling));
        (settings.min_young, settings.max_young) = (scale(full_size.min_young), scale(full_size.max_young));
    }

    pub fn used_after_collection(&self) -> usize {
        self.after.old + self.after.survivor
    }

    /// Whether eden is only as big as `GCTimeRatio` asks, and not simply as big as it may be.
    fn is_sized_for_throughput(&self) -> bool {
        let settings = &self.settings;
        settings.adaptive && (self.is_flexible() || settings.initial_heap < settings.max_heap)
    }

    /// Whether the generations trade space with each other.
    fn is_flexible(&self) -> bool {
        self.settings.adapts_generations() && !self.settings.explicit_young
    }

    /// The seconds that a pause may spend on copying and cards.
    fn variable_budget(&self) -> Option<f64> {
        let goal = self.settings.pause_goal.filter(|_| self.settings.adapts_generations())?.as_secs_f64() * GOAL_SHARE;
        let goal = if self.settings.prefer_short_pauses && self.survivors_last {
            SHORT_PAUSE + self.fixed_cost.high()
        } else {
            goal
        };
        // When the fixed part alone misses the goal, a tiny eden would only multiply it.
        Some((goal - self.fixed_cost.high()).max(self.fixed_cost.mean() / 2.0))
    }

    fn expected_survival(&self) -> f64 {
        if self.settings.handle_promotion_failure { (self.survival.high() * 1.1 + 0.02).min(1.0) } else { 1.0 }
    }

    pub fn limits(&mut self, now: &Occupancy, candidates: &Candidates) -> Limits {
        let settings = &self.settings;
        let (max, region, survival) = (settings.max_heap, settings.region_bytes, self.expected_survival());
        let eden_of = |young: usize| young / (settings.survivor_ratio + 2) * settings.survivor_ratio;
        let with_copies = |room: usize| (room as f64 / (1.0 + survival)) as usize;
        let old_copies = candidates.live_bytes().min(max / 16);
        let settled = now.old + now.reusable + now.survivor;

        let mut eden = if self.is_sized_for_throughput() { self.efficient_eden } else { max };
        let mut reason = "throughput";
        let mut bound = |eden: &mut usize, limit: usize, why| {
            if limit < *eden {
                (*eden, reason) = (limit, why);
            }
        };
        if let Some(budget) = self.variable_budget() {
            let mixed_cost = MIXED_PACE * self.survival.mean() * candidates.work_per_garbage() * self.old_cost.high();
            let marks = settings.collector.is_concurrent() && candidates.is_empty() && self.is_marking_due();
            let young_cost = self.young_cost.high() * if marks { MARKING_PENALTY } else { 1.0 };
            let affordable = ((budget / (young_cost + mixed_cost)) as usize).saturating_sub(now.survivor);
            bound(&mut eden, affordable.max((2 * MB).min(max / 16)), "pause goal");
        }
        if self.is_flexible() || self.variable_budget().is_some() {
            // One cheap pause says little about a much bigger one.
            let trusted = if self.young_cost.is_measured() { self.trusted_eden } else { FIRST_EDEN };
            bound(&mut eden, trusted, "last pause's size");
        }
        let spare = self.most_spare(now.old);
        if settings.initial_heap < max {
            bound(&mut eden, spare.max(Policy::least_eden(settings)), "free ratio");
        }
        bound(&mut eden, eden_of(settings.max_young), "young generation's maximum");
        let room = (now.free + now.eden).saturating_sub(now.survivor + old_copies + 2 * region);
        let copies_fit = with_copies(room + now.reusable / 4 * 3).min(room - room / 16);
        eden = eden.max(eden_of(settings.min_young));
        // The others keep their eden, and fall back on the promotion guarantee.
        let yields = settings.collector.is_concurrent() || self.is_flexible();
        bound(&mut eden, if yields { copies_fit } else { room }, "free memory");
        self.eden_limit = (eden / region).max(1) * region;
        log!(Debug, [Gc, Ergo], "Eden target {}K, set by the {reason}", self.eden_limit / KB);

        let copies = (self.eden_limit as f64 * survival) as usize + now.survivor;
        let wanted = settled + self.eden_limit + self.tenuring().survivor_bytes;
        let capacity = wanted.max(self.least_capacity(self.old_live)).max(settings.initial_heap).min(max);
        let fixed_total = max.saturating_sub(copies.saturating_sub(now.reusable / 2) + old_copies + 4 * region);
        let growing_total = settings.initial_heap.max(wanted + self.eden_limit.max((now.old / 2).min(spare)));
        let futile_time = self.futile_cards.mean() * CARD_COST;
        let refines = settings.collector == Collector::G1
            && futile_time > self.variable_budget().map_or(f64::MAX, |budget| (budget / 8.0).min(1e-3));
        let grows_gently = self.is_sized_for_throughput() && settings.processors > 1 && !settings.explicit_young;
        let known_eden = self.peak_eden.max(Policy::least_eden(settings));
        // Each worker starts regions of its own, and under a short goal even one of them must not be cold.
        let has_set_goal = settings.pause_goal.is_some() && !settings.prefer_short_pauses;
        let buffers = if has_set_goal { 2 * region * settings.usable_workers(settings.young_workers) } else { 0 };
        // The share that survives lags behind a growing eden, whose survivors often stay as they were.
        let growth = (self.eden_limit as f64 / self.last_eden as f64).max(1.0);
        let likely_copies = copies.min(((self.survived.high() * growth * 1.15) as usize).saturating_add(now.survivor));
        Limits {
            eden: self.eden_limit,
            assured_eden: if grows_gently { self.eden_limit.min(known_eden) } else { self.eden_limit },
            total: fixed_total.min(growing_total).max(settled + self.eden_limit).min(max),
            capacity,
            survivor: self.tenuring().survivor_bytes,
            warm_reserve: if self.eden_survives {
                now.survivor
            } else {
                likely_copies.saturating_sub(now.reusable / 2) + old_copies + buffers
            },
            refine_at: refines.then_some(self.eden_limit / 4 * 3),
            compaction_is_near: !settings.collector.is_concurrent() && now.old > self.old_limit / 2,
        }
    }

    /// How much memory stays resident rather than going back to the system.
    pub fn bytes_worth_keeping(&self, limits: &Limits) -> usize {
        let busy = (limits.total.max(self.old_limit + limits.eden) + limits.warm_reserve).min(self.settings.max_heap);
        if self.idle { self.settings.initial_heap } else { busy + busy / 8 }
    }

    pub fn tenuring(&self) -> Tenuring {
        let settings = &self.settings;
        let ratio = if self.is_flexible() && settings.early_tenuring { 3 } else { settings.survivor_ratio };
        let mut survivor_bytes = self.eden_limit / ratio;
        let target = survivor_bytes / 100 * settings.target_survivor_percent;
        let mut total = 0;
        let crowded = (1..AGES).find(|&age| {
            total += self.ages.map_or(0, |ages| ages[age]);
            total > target
        });
        let mut threshold = crowded.unwrap_or(AGES).min(settings.max_tenuring_threshold.into());
        if let Some(age) = self.stable_age.filter(|_| settings.early_tenuring) {
            threshold = threshold.min(age);
            if age == 1 {
                // Survivors go on surviving, so copying them twice is a waste. A sample shows when that changes.
                survivor_bytes = survivor_bytes.min((self.eden_limit / 128).max(512 * KB));
            }
        }
        // An idle heap is about to be marked, and copying would only touch more memory.
        let in_place =
            settings.early_tenuring && (self.eden_survives || self.idle && settings.collector.is_concurrent());
        Tenuring { threshold: threshold as u8, survivor_bytes, in_place }
    }

    pub fn young_workers(&self, now: &Occupancy, old_work: usize, threads: usize) -> usize {
        const WORK_PER_WORKER: f64 = 150e-6;
        let settings = &self.settings;
        let seconds = self.fixed_cost.mean()
            + self.young_cost.high() * (now.eden + now.survivor) as f64
            + self.old_cost.mean() * old_work as f64;
        let useful = ((seconds / WORK_PER_WORKER) as usize).max(threads / 16).max(1);
        settings.young_workers.min(if settings.dynamic_workers { useful } else { usize::MAX })
    }

    /// The promotion guarantee: the old generation can take all young objects, or at least the usual share of them.
    pub fn can_collect_young(&self, now: &Occupancy, candidates: &Candidates) -> bool {
        let settings = &self.settings;
        let room = if settings.collector.is_concurrent() {
            if !candidates.is_empty() && now.free > 0 {
                return true;
            } else if now.free + now.eden + now.survivor < settings.max_heap / 64 {
                return false;
            }
            now.free + now.reusable
        } else if now.old > self.old_limit && self.after.old > self.old_limit {
            return false;
        } else {
            let young = if self.is_flexible() { settings.max_heap / 12 } else { settings.max_young };
            (settings.max_heap - young).saturating_sub(self.after.old).min(now.free + now.reusable)
        };
        let young = now.eden + now.survivor;
        let usual = self.promoted.mean().min(young as f64 * self.survival.mean() + now.survivor as f64);
        room >= young || settings.handle_promotion_failure && room as f64 >= usual
    }

    pub fn record_young(
        &mut self,
        before: &Occupancy,
        after: &Occupancy,
        outcome: &Outcome,
        old_work: usize,
        timing: &Pause,
    ) {
        let (counts, end) = (&outcome.total, Instant::now());
        let explained = timing.explained_share();
        let (pause, period) = ((end - timing.start).as_secs_f64() * explained, (end - self.last_end).as_secs_f64());
        let variable = outcome.phases[1].saturating_sub(counts.thread_scanning).as_secs_f64() * explained;
        let young = (before.eden + before.survivor) as f64;
        self.fixed_cost.add(pause - variable);
        // A pause that came early, for a large object say, is mostly fixed cost and tells little about eden.
        let representative = before.eden >= self.eden_limit / 4 && before.eden > 0;
        // The two kinds of work cannot be timed apart, so they share the error of the prediction.
        let (young_cost, old_cost) = (self.young_cost.mean(), self.old_cost.mean());
        let error = variable / (young_cost * young + old_cost * old_work as f64);
        if old_work >= self.settings.region_bytes {
            self.old_cost.add(old_cost * error);
        }
        if representative {
            self.young_cost.add(young_cost * error);
            self.survived.add(counts.survived[0] as f64);
            self.last_eden = before.eden;
            self.survival.add(counts.survived[0] as f64 / before.eden as f64);
        }
        self.eden_survives = representative && self.survival.last() > 0.85;
        self.promoted.add(counts.promoted() as f64);
        // Large objects that outlive a pause fill the old generation too.
        self.promotion_rate.add(counts.promoted().max(after.old.saturating_sub(self.after.old)) as f64 / period);
        self.futile_cards.add((counts.cards.futile + std::mem::take(&mut self.refined_cards)) as f64);
        self.overhead.add(pause / period);
        self.resize_for_throughput(after);
        self.record_ages(counts);
        self.peak_eden = self.peak_eden.max(before.eden);
        self.trusted_eden = (2 * self.eden_limit.max(before.eden)).max(4 * MB);
        (self.after, self.last_end) = (*after, end);
        self.futile_full_collections = 0;
    }

    fn resize_for_throughput(&mut self, now: &Occupancy) {
        let settings = &self.settings;
        let mut goal = 1.0 / (1.0 + settings.gc_time_ratio as f64);
        if settings.frugal {
            // The more eden outweighs the program's data, the more time it has to save to earn its memory.
            goal *= (self.efficient_eden as f64 / now.old.max(settings.initial_heap) as f64).max(1.0);
        }
        let ample = match settings.collector {
            Collector::Cms => AMPLE_EDEN_PER_CMS_WORKER * settings.young_workers,
            _ => AMPLE_EDEN.max(settings.initial_heap / 4),
        };
        let most = if settings.frugal { now.old.max(ample) } else { usize::MAX };
        if self.overhead.mean() > goal && self.overhead.last() > goal {
            self.efficient_eden =
                self.efficient_eden.max(self.eden_limit + self.eden_limit / 2).min(settings.max_young).min(most);
        } else if self.overhead.mean() < goal / 4.0 {
            self.efficient_eden = (self.efficient_eden / 5 * 4).max(Policy::least_eden(settings));
        }
    }

    fn record_ages(&mut self, counts: &Counts) {
        let Some(ages) = self.ages.replace(counts.kept_young) else { return };
        let survives = |age: usize, percent| ages[age] >= 256 * KB && counts.survived[age] * 100 > ages[age] * percent;
        self.stable_age = (1..AGES).find(|&age| survives(age, if age == 1 { 60 } else { 85 }));
        self.survivors_last = survives(1, if self.survivors_last { 75 } else { 80 });
    }

    pub fn record_refinement(&mut self, dropped_cards: usize) {
        self.refined_cards += dropped_cards;
    }

    pub fn is_idle(&self) -> bool {
        self.idle
    }

    /// A collection that the program caused ends idleness.
    pub fn record_activity(&mut self) {
        self.idle = false;
    }

    /// Says whether an idle heap is worth a collection, and if so whether of the old generation too.
    pub fn record_idleness(&mut self, now: &Occupancy) -> Option<bool> {
        let settings = &self.settings;
        (self.idle, self.efficient_eden) = (true, Policy::least_eden(settings));
        // Nobody asked for this collection, so a stopped one has to be short.
        let limit = settings.pause_goal.unwrap_or(Duration::from_millis(200)).as_secs_f64();
        let affordable = settings.collector.is_concurrent() || (self.old_live as f64 * MARKING_COST) < limit;
        let old_too = affordable && now.old + now.survivor > FIRST_EDEN;
        let oversized = now.eden + now.survivor + now.old + now.reusable > settings.initial_heap;
        (oversized && (old_too || now.eden > FIRST_EDEN)).then_some(old_too)
    }
}
