//! Counting in tier 1, and reading the counts in tier 2.
//!
//! A branch or a switch has a counter for each target. A cast has a count of nulls and then a type cell; a virtual call
//! and a store to an array have a type cell. Some branches have a history too.

use std::sync::Arc;

use roya_classfile::Instruction;
use smallvec::SmallVec;

use super::Parser;
use super::analysis::Extent;
use super::branches::counted_targets;
use crate::build::Test;
use crate::host::{ClassId, Host, MethodId};
use crate::ir::*;
use crate::profile::{
    Context, HISTORY_WORDS, History, LONG_TRIPS, Profile, SAMPLED_OUTCOME, TYPE_CELL_WORDS, TYPE_ROWS,
};

/// The probability of a path that is not expected to run.
pub const RARE: f32 = 1e-4;
pub const DEFAULT_TRIPS: f32 = 10.0;

/// How often a site must have run for what it has not seen to count as impossible.
const MATURITY: u32 = 40;

/// After this many recompilations the compiled method's own branches are all kept, and after twice as many those of
/// inlined methods too. So a method with many branches that warm up one by one settles quickly.
const PRUNING_ATTEMPTS: u32 = 3;

/// The mean length of the runs in which a branch is predicted well enough.
const LEAST_RUN: u32 = 10;
/// About the most outcomes that a processor learns by heart.
const LONGEST_PERIOD: u32 = 16_000;

type Counts = SmallVec<[u32; 2]>;

pub(super) fn is_mature(counts: &[u32]) -> bool {
    counts.iter().any(|&count| count >= MATURITY)
}

/// What a scope does with a profile.
#[derive(Clone)]
pub(super) enum Source {
    None,
    Writing(Context),
    Reading(Arc<Profile>, Context),
}

impl Source {
    pub fn of(host: &dyn Host, method: MethodId) -> Source {
        host.profile(method).map_or(Source::None, |profile| Source::Reading(profile, Context::ROOT))
    }
}

/// The classes that a site has seen, the most frequent first, with their shares.
#[derive(Default)]
pub(super) struct Types {
    pub classes: SmallVec<[(ClassId, f32); TYPE_ROWS as usize]>,
    /// Whether it is safe to bet that no other class will come.
    pub is_complete: bool,
}

impl Types {
    pub fn only(&self) -> Option<ClassId> {
        (self.is_complete && self.classes.len() == 1).then(|| self.classes[0].0)
    }
}

impl Parser<'_> {
    /// The profile of a callee that is inlined here: its own, unless tier 1 inlined it here too.
    pub(super) fn callee_source(&mut self, callee: MethodId) -> Source {
        let bci = self.scope.bci;
        match &self.scope.source {
            Source::Writing(context) => Source::Writing(self.profile.add_callee(*context, bci, callee)),
            Source::Reading(profile, context) => match profile.callee(*context, bci, callee) {
                Some(context) => Source::Reading(profile.clone(), context),
                None => Source::of(self.host, callee),
            },
            Source::None if self.is_optimizing() => Source::of(self.host, callee),
            Source::None => Source::None,
        }
    }

    pub(super) fn is_profiling(&self) -> bool {
        matches!(self.scope.source, Source::Writing(_))
    }

    fn site_to_write(&mut self, words: u32) -> Option<u32> {
        let Source::Writing(context) = self.scope.source else { return None };
        Some(self.profile.add_site(context, self.scope.bci, words, || self.host.allocate_counters(words)))
    }

    fn site_to_read(&self, bci: u32) -> Option<u32> {
        let Source::Reading(profile, context) = &self.scope.source else { return None };
        profile.site(*context, bci)
    }

    /// Counts in one of the `words` counters of the current instruction.
    pub(super) fn count(&mut self, words: usize, word: usize) {
        if let Some(site) = self.site_to_write(words as u32) {
            self.b.append(Op::Count(site + 4 * word as u32), Type::Void, &[], None);
        }
    }

    pub(super) fn counts_at(&self, bci: u32, words: usize) -> Option<Counts> {
        let site = self.site_to_read(bci)?;
        Some((0..words as u32).map(|word| self.host.read_counter(site + 4 * word)).collect())
    }

    /// The counters of the current instruction, unless it has never run with them.
    pub(super) fn counts(&self, words: usize) -> Option<Counts> {
        self.counts_at(self.scope.bci, words).filter(|counts| counts.iter().any(|&count| count > 0))
    }

    /// Keeps a history for a test of array elements in a loop, which is where conditional moves win or lose the most.
    /// It is filed under the branch's second byte.
    pub(super) fn profile_outcome(&mut self, test: Test) {
        let Source::Writing(context) = self.scope.source else { return };
        let graph = &self.b.graph;
        let is_element = |&value: &Value| matches!(graph[value].op, Op::Load(it) if it.location == Location::Element);
        let is_data = |value: &Value| {
            is_element(value) || matches!(graph[*value].op, Op::Binary(_)) && graph[*value].args.iter().any(is_element)
        };
        let is_of_numbers = graph[test.1].ty != Type::Ref && !matches!(test.0, Cond::Eq | Cond::Ne);
        if is_of_numbers && self.scope.sweep.is_in_loop() && [test.1, test.2].iter().any(is_data) {
            let allocate = || self.host.allocate_counters(HISTORY_WORDS);
            let history = self.profile.add_site(context, self.scope.bci + 1, HISTORY_WORDS, allocate);
            let outcome = self.b.flag(test);
            self.b.append(Op::ProfileOutcome(history), Type::Void, &[outcome], None);
        }
    }

    /// Whether the current branch goes its ways in long runs, or in a sequence that repeats.
    pub(super) fn is_predictable(&self) -> bool {
        let Some(words) = self.counts_at(self.scope.bci + 1, HISTORY_WORDS as usize) else { return false };
        let [outcomes, changes, sample, recurrences] =
            [History::Outcomes, History::Changes, History::Sample, History::Recurrences].map(|it| words[it as usize]);
        // A sample with few changes of its own recurs by chance.
        let is_periodic = (sample ^ sample >> 1).count_ones() >= 6 && recurrences >= 2;
        outcomes > SAMPLED_OUTCOME
            && (outcomes / LEAST_RUN > changes || is_periodic && outcomes / recurrences <= LONGEST_PERIOD)
    }

    /// Whether the targets that have no count may be left out.
    pub(super) fn may_prune(&self, counts: &[u32]) -> bool {
        let attempts = if self.callers.is_empty() { PRUNING_ATTEMPTS } else { 2 * PRUNING_ATTEMPTS };
        self.request.recompilations < attempts
            && is_mature(counts)
            && counts.contains(&0)
            && !self.has_trapped(Reason::Untaken)
    }

    /// Whether a loop or a case at `bci` that has never run may be left out, though the way to it is kept. Code made for
    /// it by guessing would stay, however hot it became.
    pub(super) fn may_prune_from(&self, bci: u32) -> bool {
        self.request.recompilations < 3 * PRUNING_ATTEMPTS
            && !self.host.has_trapped(self.scope.method, bci, Reason::Untaken)
    }

    pub(super) fn has_run(&self, branch: Instruction) -> bool {
        let counts = self.counts_at(branch.bci, counted_targets(&branch).len());
        counts.is_some_and(|counts| counts.iter().any(|&count| count > 0))
    }

    pub(super) fn may_prune_loop(&self, extent: Extent) -> bool {
        matches!(self.scope.source, Source::Reading(..))
            && !self.scope.analysis.instructions(extent).any(|branch| self.has_run(branch))
            && self.may_prune_from(extent.header)
    }

    /// Gives the current instruction counters, so that a count of zero will mean something.
    pub(super) fn reserve_counters(&mut self, words: usize) {
        self.site_to_write(words as u32);
    }

    /// Whether the first counter of the current instruction, which counts nulls, is zero.
    pub(super) fn has_seen_no_null(&self) -> bool {
        self.counts_at(self.scope.bci, 1).is_some_and(|nulls| nulls[0] == 0) && self.may_trust_types()
    }

    fn may_trust_types(&self) -> bool {
        self.request.recompilations < 3 * PRUNING_ATTEMPTS && !self.has_trapped(Reason::TypeProfile)
    }

    /// Records the class of an object in the type cell that follows `skipped` other counters.
    pub(super) fn profile_type(&mut self, object: Value, skipped: u32) {
        if let Some(site) = self.site_to_write(skipped + TYPE_CELL_WORDS) {
            let hub = self.b.hub_of(object);
            self.b.append(Op::ProfileType(site + 4 * skipped), Type::Void, &[hub], None);
        }
    }

    pub(super) fn types(&self, skipped: u32) -> Types {
        let Some(words) = self.counts_at(self.scope.bci, (skipped + TYPE_CELL_WORDS) as usize) else {
            return Types::default();
        };
        let (rows, others) = words[skipped as usize..].as_chunks::<2>();
        let total = rows.iter().map(|row| row[1] as f32).sum::<f32>() + others[0] as f32;
        let class_of = |&[hub, count]: &[u32; 2]| {
            let class = if hub != 0 && count > 0 { self.host.profiled_class(hub) } else { None };
            class.map(|class| (class, count as f32 / total))
        };
        let mut classes: SmallVec<_> = rows.iter().filter_map(class_of).collect();
        classes.sort_by(|a: &(ClassId, f32), b| b.1.total_cmp(&a.1));
        Types { classes, is_complete: others[0] == 0 && total >= (MATURITY / 2) as f32 && self.may_trust_types() }
    }

    /// How often a loop's header runs for each entry: its busiest branch over the branches that leave it.
    pub(super) fn trip_count(&self, extent: Extent) -> f32 {
        if !matches!(self.scope.source, Source::Reading(..)) {
            return DEFAULT_TRIPS;
        }
        let analysis = &self.scope.analysis;
        let (mut busiest, mut exits) = (0.0f32, 0.0);
        for branch in analysis.instructions(extent) {
            let targets = counted_targets(&branch);
            let counts = (!targets.is_empty()).then(|| self.counts_at(branch.bci, targets.len()));
            let Some(counts) = counts.flatten() else { continue };
            let is_nested =
                |inner: &Extent| inner.header > extent.header && (inner.header..=inner.last).contains(&branch.bci);
            if !analysis.loops.iter().any(is_nested) {
                busiest = busiest.max(counts.iter().map(|&count| count as f32).sum());
            }
            for (target, count) in targets.into_iter().zip(counts) {
                if count > 0 && self.soon_leaves(extent, target) {
                    exits += count as f32;
                }
            }
        }
        let trips = if busiest == 0.0 { DEFAULT_TRIPS } else { (busiest / exits.max(1.0)).clamp(1.0, 10_000.0) };
        // The counts from its short runs stay, and would hide the long ones.
        let has_grown = trips < LONG_TRIPS && self.host.has_trapped(self.scope.method, extent.header, Reason::LongLoop);
        if has_grown { LONG_TRIPS } else { trips }
    }
}
