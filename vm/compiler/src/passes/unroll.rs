//! Puts a faster loop, unrolled or vectorised, in front of a small counted one, which is left to do the remainder.
//!
//! The fast loop runs in strips and polls between them:
//!
//! ```text
//! while (i < end) { stop = min(i + STRIP, end); do { body; body; .. } while (i < stop); if (i < end) poll; }
//! ```
//!
//! A loop of a few known iterations is unrolled completely instead.

use super::copy::{Copier, Row};
use super::iteration::{Arrival, copy_cost};
use super::loops::{Counter, Loop, Loops};
use super::vectorize::Plan;
use crate::build::{Ended, Fact, Flow, Test};
use crate::ir::*;
use crate::profile::LONG_TRIPS;

/// Iterations of the fast loop between polls.
const STRIP: i64 = 1024;
const MIN_TRIPS: f32 = 12.0;
/// Loops that run less often than this, for each entry to the method, are not worth the code.
const MIN_FREQUENCY: f32 = 4.0;
const MAX_COST: usize = 34;
/// A loop without branches may be this large, for the sake of vectors.
const MAX_STRAIGHT_COST: usize = 100;
/// The most nodes that a loop may grow to if nothing of it is left.
const MAX_COMPLETE_COST: usize = 80;
const MAX_COMPLETE_TRIPS: i64 = 8;
/// A round of this many narrow vectors or more is followed by a loop of single ones.
const TAIL_RATIO: i64 = 2;

/// A counted loop that is small and hot enough.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub counter: Counter,
    poll: Value,
    cost: usize,
    /// The number of its iterations, if all are to be copied.
    complete: Option<i64>,
}

pub(super) fn candidate(graph: &Graph, loops: &Loops, found: &Loop) -> Option<Candidate> {
    let (counter, poll) = (found.counter?, found.poll?);
    if counter.step.abs() > 64 || loops.holds(found, graph[counter.limit].block) {
        return None;
    }
    let cost = copy_cost(graph, loops, found, counter.test)?;
    let frequency = graph[found.header].frequency;
    let is_known = [graph[counter.phi].args[0], counter.limit].iter().all(|&end| graph.constant(end).is_some());
    let is_tiny = |&trips: &i64| trips <= MAX_COMPLETE_TRIPS && trips as usize * cost <= MAX_COMPLETE_COST;
    let complete =
        most_trips(graph, counter).filter(is_tiny).filter(|_| is_known && found.exits == 1 && frequency >= 1.0);
    let affordable = if found.ranks.len() <= 2 { MAX_STRAIGHT_COST } else { MAX_COST };
    let is_worthwhile = found.trips >= MIN_TRIPS && frequency >= MIN_FREQUENCY && cost <= affordable;
    (complete.is_some() || is_worthwhile).then_some(Candidate { counter, poll, cost, complete })
}

/// The most times that a counter can pass its test.
fn most_trips(graph: &Graph, counter: Counter) -> Option<i64> {
    let [first, limit] = [graph[counter.phi].args[0], counter.limit].map(|value| graph.facts[value.index()]);
    let span = if counter.step > 0 { limit.high.checked_sub(first.low) } else { first.high.checked_sub(limit.low) };
    let span = span?.checked_add(i64::from(matches!(counter.cond, Cond::Le | Cond::Ge)))?;
    let trips = span.max(0).unsigned_abs().div_ceil(counter.step.unsigned_abs()) as i64;
    counter.never_overflows(graph[counter.phi].ty, limit).then_some(trips)
}

/// An inner loop that is no longer than a strip needs no poll of its own. Returns whether there was one.
pub(super) fn remove_polls_of_short_loops(graph: &mut Graph) -> bool {
    let is_short = |found: &&Loop| {
        let trips = found.counter.and_then(|counter| most_trips(graph, counter));
        found.is_innermost && found.poll.is_some() && !found.has_calls && trips.is_some_and(|trips| trips <= STRIP)
    };
    let headers: Vec<BlockId> = Loops::find(graph).all.iter().filter(is_short).map(|found| found.header).collect();
    for &header in &headers {
        graph[header].nodes.remove(0);
    }
    !headers.is_empty()
}

/// One round of a fast loop: `copies` of the body, each of which does one iteration or, with a plan, one in each lane.
#[derive(Clone, Copy)]
struct Round<'p> {
    copies: i64,
    plan: Option<&'p Plan>,
}

impl Round<'_> {
    fn iterations(self) -> i64 {
        self.copies * self.plan.map_or(1, Plan::iterations)
    }
}

impl Copier<'_> {
    /// Emits the fast loop if there is to be one, and advances `row` past it. Returns the trips that remain.
    pub(super) fn unroll(&mut self, found: &Loop, row: &mut Row) -> Flow<f32> {
        let Some(candidate) = candidate(self.old, self.loops, found) else { return Ok(found.trips) };
        let Candidate { counter, poll, cost, complete } = candidate;
        if let Some(trips) = complete {
            // The loop's one exit is its test, or one that the original takes after the copies retreat.
            let mut arrivals = Vec::new();
            let copied =
                (0..trips).try_fold(row.clone(), |row, _| self.iteration(found, counter.test, &row, &mut arrivals));
            arrivals.extend(copied.map(|row| (self.b.block(), row)));
            *row = self.join(&arrivals)?;
            self.bind_phis(found.header, row);
            self.is_moved[poll.index()] = true;
            return Ok(1.0);
        }
        let plan = self.plan_vectors(found, counter);
        let most = if plan.as_ref().is_some_and(Plan::is_serial) {
            1
        } else if cost <= MAX_COST / 2 {
            4
        } else if cost <= MAX_COST {
            2
        } else {
            1
        };
        if most == 1 && plan.is_none() {
            return Ok(found.trips);
        }
        // The remainder, which runs one iteration at a time, should stay a small part of the whole.
        let copies = plan
            .as_ref()
            .map_or(most, |plan| 1 << (found.trips as i64 / (6 * plan.iterations())).clamp(1, most).ilog2());
        let round = Round { copies, plan: plan.as_ref() };
        let narrow = round.plan.map(Plan::narrowed);
        let tail = narrow.as_ref().map(|plan| Round { copies: 1, plan: Some(plan) });
        let tail = tail.filter(|tail| round.iterations() >= TAIL_RATIO * tail.iterations());
        let mut retreats = Vec::new();
        let ends = [Some(round), tail].map(|each| {
            let end = self.fast_end(counter, each?.iterations());
            // One test for both, so that the tail never has more than a round to do and needs no poll.
            Some(round.plan.map_or(end, |plan| self.unless_overlapping(plan, end)))
        });
        let mut arrivals = Vec::new();
        if let Some((start, end)) = round.plan.and_then(|plan| self.aligned_start(found, counter, plan)).zip(ends[0]) {
            let (stop, single) = (self.b.binary(Binary::Min, start, end), Round { copies: 1, plan: None });
            if self.enter_before(found, counter, row, stop, &mut arrivals) {
                let last = self.strip(found, (counter, single, MIN_TRIPS), stop, row.clone(), &mut retreats);
                arrivals.extend(last.map(|row| (self.b.block(), row)));
            }
            *row = self.join(&std::mem::take(&mut arrivals))?;
        }
        if let Some(end) = ends[0].filter(|&end| self.enter_before(found, counter, row, end, &mut arrivals)) {
            arrivals.extend(self.strips(found, (candidate, round), end, row.clone(), &mut retreats));
        }
        if let Some((tail, end)) = tail.zip(ends[1]) {
            *row = self.join(&std::mem::take(&mut arrivals))?;
            if self.enter_before(found, counter, row, end, &mut arrivals) {
                let trips = round.iterations() as f32 / tail.iterations() as f32 / 2.0;
                let last = self.strip(found, (counter, tail, trips), end, row.clone(), &mut retreats);
                arrivals.extend(last.map(|row| (self.b.block(), row)));
            }
        }
        // Less than a round is left, unless the counter is about to overflow, arrays overlap or a copy retreated.
        let limit = self.value(counter.limit);
        let is_short = retreats.is_empty() && !round.plan.is_some_and(Plan::is_conditional);
        arrivals.append(&mut retreats);
        *row = self.join(&arrivals)?;
        self.bind_phis(found.header, row);
        self.is_moved[poll.index()] = is_short && counter.never_overflows(self.b.ty(limit), self.b.fact(limit));
        Ok(tail.unwrap_or(round).iterations() as f32 / 2.0 + 1.0)
    }

    /// Gives up code that leaves a simple loop as it is, for being short, if the loop turns out long.
    pub(super) fn expect_short(&mut self, found: &Loop) -> Flow {
        // With another exit, a distant limit says nothing.
        let is_simple = !found.has_calls && found.ranks.len() <= 2 && found.exits == 1;
        let Some(counter) = found.counter.filter(|_| is_simple && found.trips < MIN_TRIPS) else { return Ok(()) };
        let Some(state) = self.entry_state(found).filter(|_| self.is_invariant(found, counter.limit)) else {
            return Ok(());
        };
        let FrameState { method, bci, .. } = self.b.graph[state];
        if self.b.host.has_trapped(method, bci, Reason::LongLoop) {
            return Ok(());
        }
        let [first, limit] = [counter.phi, counter.limit].map(|end| self.value(end));
        let (low, high) = if counter.step > 0 { (first, limit) } else { (limit, first) };
        let span = self.b.binary(Binary::Sub, high, low);
        let is_short = Test(Cond::Lt, span, self.b.bits(self.b.ty(span), 2 * LONG_TRIPS as i64 * counter.step.abs()));
        self.guard_if_possible(is_short, Reason::LongLoop, state).map(drop)
    }

    /// Goes on where the counter is before `end`, if it can be, and adds the other case to `arrivals`.
    fn enter_before(
        &mut self,
        found: &Loop,
        counter: Counter,
        row: &Row,
        end: Value,
        arrivals: &mut Vec<Arrival>,
    ) -> bool {
        let [entered, skipped] = self.b.branch(self.is_before(found, counter, row, end), 0.9);
        arrivals.extend(skipped.map(|block| (block, row.clone())));
        entered.map(|block| self.b.switch_to(block)).is_some()
    }

    /// While the counter is before this value, so many iterations pass the loop's test and do not overflow.
    fn fast_end(&mut self, counter: Counter, iterations: i64) -> Value {
        let (step, sign) = (counter.step, counter.step.signum());
        let slack = if matches!(counter.cond, Cond::Lt | Cond::Gt) { 0 } else { sign };
        let reach = (iterations - 1) * step - slack;
        let Fact { low, high, .. } = Fact::of(self.old[counter.phi].ty);
        let (far, near) = if step > 0 { (high, low) } else { (low, high) };
        let (nearer, further) = if step > 0 { (Binary::Min, Binary::Max) } else { (Binary::Max, Binary::Min) };
        let limit = self.value(counter.limit);
        let limit = self.b.binary_with(nearer, limit, far - step + sign - slack);
        let limit = self.b.binary_with(further, limit, near + reach);
        self.b.binary_with(Binary::Add, limit, -reach)
    }

    fn counter_in(&self, found: &Loop, counter: Counter, row: &Row) -> Value {
        row[self.old[found.header].phis.iter().position(|&phi| phi == counter.phi).expect("it is the header's")]
    }

    fn is_before(&self, found: &Loop, counter: Counter, row: &Row, end: Value) -> Test {
        Test(if counter.step > 0 { Cond::Lt } else { Cond::Gt }, self.counter_in(found, counter, row), end)
    }

    /// The outer loop, entered with the counter before `end`. Returns its exit.
    fn strips(
        &mut self,
        found: &Loop,
        (candidate, round): (Candidate, Round),
        end: Value,
        mut row: Row,
        retreats: &mut Vec<Arrival>,
    ) -> Flow<Arrival> {
        let counter = candidate.counter;
        let rounds = found.trips / round.iterations() as f32;
        if most_trips(self.old, counter).is_some_and(|trips| trips <= STRIP * round.iterations()) {
            return self.strip(found, (counter, round, rounds), end, row, retreats).map(|row| (self.b.block(), row));
        }
        let strips = 1.001 + rounds / STRIP as f32;
        let header = self.fast_header(found, counter, strips, &mut row);
        let (start, length) = (self.counter_in(found, counter, &row), STRIP * round.iterations() * counter.step);
        let (low, high) = if counter.step > 0 { (start, end) } else { (end, start) };
        let is_last =
            Test(Cond::BelowEq, self.b.binary(Binary::Sub, high, low), self.b.bits(self.b.ty(end), length.abs()));
        let whole_strip = self.b.binary_with(Binary::Add, start, length);
        let stop = self.b.select(is_last, end, whole_strip);
        let row = self.strip(found, (counter, round, rounds / strips), stop, row, retreats)?;
        let [again, out] = self.b.branch(self.is_before(found, counter, &row, end), 1.0 - 1.0 / strips);
        if let Some(again) = again {
            self.b.switch_to(again);
            self.bind_phis(found.header, &row);
            self.copy_node(candidate.poll)?;
            self.back_edge(header, &row);
        }
        Ok((out.ok_or(Ended)?, row))
    }

    /// The inner loop. Returns the values of the phis after it.
    fn strip(
        &mut self,
        found: &Loop,
        (counter, round, trips): (Counter, Round, f32),
        stop: Value,
        mut row: Row,
        retreats: &mut Vec<Arrival>,
    ) -> Flow<Row> {
        let first = row.clone();
        if let Some(plan) = round.plan {
            row = self.open_lanes(plan, &first);
        }
        let header = self.fast_header(found, counter, trips.max(2.0), &mut row);
        for _ in 0..round.copies {
            if let Some(plan) = round.plan {
                self.bind_phis(found.header, &row);
                let mut exits = Vec::new();
                let (next, here) = (self.vector_round(plan, &mut exits), self.b.block());
                for exit in exits {
                    self.b.switch_to(exit);
                    retreats.push((exit, self.close_lanes(plan, &first, &row)));
                }
                self.b.switch_to(here);
                row = next?;
            } else {
                let passes = Test(counter.cond, self.counter_in(found, counter, &row), self.value(counter.limit));
                self.b.assume(passes);
                row = self.iteration(found, counter.test, &row, retreats)?;
            }
        }
        let [again, out] = self.b.branch(self.is_before(found, counter, &row, stop), 1.0 - 1.0 / trips.max(2.0));
        if let Some(again) = again {
            self.b.switch_to(again);
            self.back_edge(header, &row);
        }
        self.b.switch_to(out.ok_or(Ended)?);
        Ok(round.plan.map_or_else(|| row.clone(), |plan| self.close_lanes(plan, &first, &row)))
    }

    /// The counter of a fast loop only moves away from its first value.
    fn fast_header(&mut self, found: &Loop, counter: Counter, trips: f32, row: &mut Row) -> BlockId {
        let first = self.counter_in(found, counter, row);
        let header = self.open_loop(found, trips, row);
        self.b.assume(Test(counter.not_past().swapped(), self.counter_in(found, counter, row), first));
        header
    }
}
