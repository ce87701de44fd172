//! Puts a faster loop, unrolled or vectorised, in front of a small counted one, which is left to do the remainder.
//!
//! The fast loop runs in strips and polls between them:
//!
//! ```text
//! while (i < end) { stop = min(i + STRIP, end); do { body; body; .. } while (i < stop); if (i < end) poll; }
//! ```

use super::copy::{Copier, Row};
use super::loops::{Counter, Loop, Loops};
use super::vectorize::Plan;
use crate::build::{Ended, Flow, Test};
use crate::ir::*;

/// Iterations of the fast loop between polls.
const STRIP: i64 = 1024;
const MIN_TRIPS: f32 = 12.0;
/// Loops that run less often than this, for each entry to the method, are not worth the code.
const MIN_FREQUENCY: f32 = 4.0;
const MAX_BODY: usize = 32;

/// A loop of two blocks: a header that only polls and tests, and a body without calls.
#[derive(Clone, Copy)]
pub(super) struct Simple {
    pub counter: Counter,
    pub body: BlockId,
    pub poll: Value,
}

pub(super) fn simple(graph: &Graph, loops: &Loops, found: &Loop) -> Option<Simple> {
    let (counter, poll, header) = (found.counter?, found.poll?, &graph[found.header]);
    let &[_, body] = &graph.order[found.ranks.clone()] else { return None };
    let is_plain = |&value: &Value| graph[value].state.is_none() || matches!(graph[value].op, Op::Guard(..));
    (counter.test == header.terminator
        && graph[counter.phi].ty == Type::Int
        && counter.step.abs() <= 64
        && !loops.holds(found, graph[counter.limit].block)
        && header.nodes.len() == 1
        && !found.has_calls
        && found.trips >= MIN_TRIPS
        && header.frequency >= MIN_FREQUENCY
        && graph[body].nodes.len() <= MAX_BODY
        && graph[body].nodes.iter().all(is_plain))
    .then_some(Simple { counter, body, poll })
}

/// One round of a fast loop: `copies` of the body, each of which does one iteration or, with a plan, one in each lane.
#[derive(Clone, Copy)]
struct Round<'p> {
    copies: i64,
    plan: Option<&'p Plan>,
}

impl Round<'_> {
    fn iterations(self) -> i64 {
        self.copies * self.plan.map_or(1, Plan::lanes)
    }
}

impl Copier<'_> {
    /// Emits the fast loop if there is to be one, and advances `row` past it. Returns the trips that remain.
    pub(super) fn unroll(&mut self, found: &Loop, row: &mut Row) -> Flow<f32> {
        let Some(simple) = simple(self.old, self.loops, found) else { return Ok(found.trips) };
        let plan = self.plan_vectors(found, simple);
        let most = if self.old[simple.body].nodes.len() <= MAX_BODY / 2 { 4 } else { 2 };
        // The remainder, which runs one iteration at a time, should stay a small part of the whole.
        let copies =
            plan.as_ref().map_or(most, |plan| 1 << (found.trips as i64 / (6 * plan.lanes())).clamp(1, most).ilog2());
        let round = Round { copies, plan: plan.as_ref() };
        self.fast_loop(found, simple, round, row)?;
        Ok(round.iterations() as f32 / 2.0 + 1.0)
    }

    fn fast_loop(&mut self, found: &Loop, simple: Simple, round: Round, row: &mut Row) -> Flow {
        let Simple { counter, poll, .. } = simple;
        let mut end = self.fast_end(counter, round.iterations());
        if let Some(plan) = round.plan {
            end = self.unless_overlapping(plan, end);
        }
        let [entered, skipped] = self.b.branch(self.is_before(found, counter, row, end), 0.9);
        let mut exits: Vec<_> = skipped.map(|block| (block, row.clone())).into_iter().collect();
        if let Some(entered) = entered {
            self.b.switch_to(entered);
            exits.extend(self.strips(found, simple, round, end, row.clone()));
        }
        if exits.is_empty() {
            return Err(Ended);
        }
        *row = Row::from_slice(&self.b.merge(&exits));
        self.bind_phis(found.header, row);
        // Fewer iterations than one round are left, unless the counter is about to overflow or arrays overlap.
        let limit = self.value(counter.limit);
        self.is_moved[poll.index()] =
            counter.never_overflows(Type::Int, self.b.fact(limit)) && !round.plan.is_some_and(Plan::is_conditional);
        Ok(())
    }

    /// While the counter is before this value, so many iterations pass the loop's test and do not overflow.
    fn fast_end(&mut self, counter: Counter, iterations: i64) -> Value {
        let (step, sign) = (counter.step, counter.step.signum());
        let slack = if matches!(counter.cond, Cond::Lt | Cond::Gt) { 0 } else { sign };
        let reach = (iterations - 1) * step - slack;
        let (far, near) = if step > 0 { (i32::MAX, i32::MIN) } else { (i32::MIN, i32::MAX) };
        let (nearer, further) = if step > 0 { (Binary::Min, Binary::Max) } else { (Binary::Max, Binary::Min) };
        let limit = self.value(counter.limit);
        let limit = self.b.binary_with(nearer, limit, i64::from(far) - step + sign - slack);
        let limit = self.b.binary_with(further, limit, i64::from(near) + reach);
        self.b.binary_with(Binary::Add, limit, -reach)
    }

    fn counter_in(&self, found: &Loop, counter: Counter, row: &Row) -> Value {
        row[self.old[found.header].phis.iter().position(|&phi| phi == counter.phi).expect("it is the header's")]
    }

    fn is_before(&self, found: &Loop, counter: Counter, row: &Row, end: Value) -> Test {
        Test(if counter.step > 0 { Cond::Lt } else { Cond::Gt }, self.counter_in(found, counter, row), end)
    }

    /// The outer loop, entered with the counter before `end`. Returns its exit, and the values of the phis there.
    fn strips(&mut self, found: &Loop, simple: Simple, round: Round, end: Value, mut row: Row) -> Flow<(BlockId, Row)> {
        let counter = simple.counter;
        let rounds = found.trips / round.iterations() as f32;
        let strips = 1.001 + rounds / STRIP as f32;
        let header = self.loop_header(found, counter, strips, &mut row);
        let (start, length) = (self.counter_in(found, counter, &row), STRIP * round.iterations() * counter.step);
        let (low, high) = if counter.step > 0 { (start, end) } else { (end, start) };
        let is_last = Test(Cond::BelowEq, self.b.binary(Binary::Sub, high, low), self.b.int(length.abs() as i32));
        let whole_strip = self.b.binary_with(Binary::Add, start, length);
        let stop = self.b.select(is_last, end, whole_strip);
        let row = self.strip(found, simple, (round, rounds / strips), stop, row)?;
        let [again, out] = self.b.branch(self.is_before(found, counter, &row, end), 1.0 - 1.0 / strips);
        if let Some(again) = again {
            self.b.switch_to(again);
            self.bind_phis(found.header, &row);
            self.copy_node(simple.poll)?;
            self.back_edge(header, &row);
        }
        Ok((out.ok_or(Ended)?, row))
    }

    /// The inner loop. Returns the values of the phis after it.
    fn strip(
        &mut self,
        found: &Loop,
        simple: Simple,
        (round, trips): (Round, f32),
        stop: Value,
        mut row: Row,
    ) -> Flow<Row> {
        let first = row.clone();
        if let Some(plan) = round.plan {
            row = self.open_lanes(plan, &first);
        }
        let header = self.loop_header(found, simple.counter, trips.max(2.0), &mut row);
        for _ in 0..round.copies {
            self.bind_phis(found.header, &row);
            if let Some(plan) = round.plan {
                row = self.vector_round(plan);
                continue;
            }
            let limit = self.value(simple.counter.limit);
            self.b.assume(Test(simple.counter.cond, self.counter_in(found, simple.counter, &row), limit));
            self.old[simple.body].nodes.iter().try_for_each(|&value| self.copy_node(value))?;
            row = self.phi_arguments(simple.body, found.header);
        }
        let [again, out] = self.b.branch(self.is_before(found, simple.counter, &row, stop), 1.0 - 1.0 / trips.max(2.0));
        if let Some(again) = again {
            self.b.switch_to(again);
            self.back_edge(header, &row);
        }
        self.b.switch_to(out.ok_or(Ended)?);
        Ok(round.plan.map_or_else(|| row.clone(), |plan| self.close_lanes(plan, &first, &row)))
    }

    /// Opens a loop, and replaces the values of `row` by its phis.
    fn loop_header(&mut self, found: &Loop, counter: Counter, trips: f32, row: &mut Row) -> BlockId {
        let first = self.counter_in(found, counter, row);
        let header = self.b.begin_loop(trips, &found.writes);
        row.iter_mut().for_each(|value| *value = self.b.append(Op::Phi, self.b.ty(*value), &[*value], None));
        // The counter of a fast loop only moves away from its first value.
        let cond = if counter.step > 0 { Cond::Ge } else { Cond::Le };
        self.b.assume(Test(cond, self.counter_in(found, counter, row), first));
        header
    }
}
