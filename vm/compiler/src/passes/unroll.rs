//! Puts a faster loop, unrolled or vectorised, in front of a small counted one, which is left to do the remainder.
//!
//! The fast loop runs in strips and polls between them:
//!
//! ```text
//! while (i < end) { poll; stop = min(i + STRIP, end); do { body; body; .. } while (i < stop); }
//! ```

use super::copy::{Copier, Row};
use super::loops::{Counter, Loop, Loops};
use super::vectorize::Plan;
use crate::build::{Flow, Test};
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
        let factor = round.iterations();
        let Simple { counter, poll, .. } = simple;
        let column =
            self.old[found.header].phis.iter().position(|&phi| phi == counter.phi).expect("it is the header's");
        let (before, further) = if counter.step > 0 { (Cond::Lt, Binary::Max) } else { (Cond::Gt, Binary::Min) };
        let nearer = if counter.step > 0 { Binary::Min } else { Binary::Max };
        // While the counter is before `end`, a whole round passes the loop's test and does not overflow.
        let limit = self.value(counter.limit);
        let limit = self.b.convert(Type::Long, limit);
        let slack = if counter.cond == before { 0 } else { counter.step.signum() };
        let end = self.b.binary_with(Binary::Add, limit, slack - (factor - 1) * counter.step);
        let (far, near) = if counter.step > 0 { (i32::MAX, i32::MIN) } else { (i32::MIN, i32::MAX) };
        let end = self.b.binary_with(nearer, end, i64::from(far) - factor * counter.step);
        let end = self.b.binary_with(further, end, near.into());
        let mut narrow_end = self.b.convert(Type::Int, end);
        if let Some(plan) = round.plan {
            narrow_end = self.unless_overlapping(plan, narrow_end);
        }

        let rounds = found.trips / factor as f32;
        let strips = 1.0 + rounds / STRIP as f32;
        let entry = row.clone();
        let outer = self.loop_header(found, strips + 1.0, row);
        self.describe_counter(counter, row[column], entry[column]);
        let [go, done] = self.b.branch(Test(before, row[column], narrow_end), strips / (strips + 1.0));
        if let Some(go) = go {
            self.b.switch_to(go);
            self.bind_phis(found.header, row);
            self.copy_node(poll)?;
            let start = self.b.convert(Type::Long, row[column]);
            let stop = self.b.binary_with(Binary::Add, start, STRIP * factor * counter.step);
            let stop = self.b.binary(nearer, stop, end);
            let stop = self.b.convert(Type::Int, stop);
            if let Ok(next) =
                self.strip(found, simple, (round, rounds / strips), Test(before, Value::NONE, stop), row.clone())
            {
                self.back_edge(outer, &next);
            }
        }
        self.b.switch_to(done.ok_or(crate::build::Ended)?);
        self.bind_phis(found.header, row);
        // Fewer iterations than one round are left, unless the counter is about to overflow or arrays overlap.
        let limit = self.value(counter.limit);
        self.is_moved[poll.index()] =
            counter.never_overflows(Type::Int, self.b.fact(limit)) && !round.plan.is_some_and(Plan::is_conditional);
        Ok(())
    }

    /// The inner loop. `more` is its test, without the counter. Returns the values of the phis after it.
    fn strip(
        &mut self,
        found: &Loop,
        simple: Simple,
        (round, trips): (Round, f32),
        more: Test,
        mut row: Row,
    ) -> Flow<Row> {
        let column =
            self.old[found.header].phis.iter().position(|&phi| phi == simple.counter.phi).expect("it is the header's");
        let first = row.clone();
        if let Some(plan) = round.plan {
            row = self.open_lanes(plan, &first);
        }
        let header = self.loop_header(found, trips.max(2.0), &mut row);
        self.describe_counter(simple.counter, row[column], first[column]);
        for _ in 0..round.copies {
            self.bind_phis(found.header, &row);
            if let Some(plan) = round.plan {
                row = self.vector_round(plan);
                continue;
            }
            let limit = self.value(simple.counter.limit);
            self.b.assume(Test(simple.counter.cond, row[column], limit));
            self.old[simple.body].nodes.iter().try_for_each(|&value| self.copy_node(value))?;
            row = self.phi_arguments(simple.body, found.header);
        }
        let [again, out] = self.b.branch(Test(more.0, row[column], more.2), 1.0 - 1.0 / trips.max(2.0));
        if let Some(again) = again {
            self.b.switch_to(again);
            self.back_edge(header, &row);
        }
        self.b.switch_to(out.ok_or(crate::build::Ended)?);
        Ok(round.plan.map_or_else(|| row.clone(), |plan| self.close_lanes(plan, &first, &row)))
    }

    /// Opens a loop, and replaces the values of `row` by its phis.
    fn loop_header(&mut self, found: &Loop, trips: f32, row: &mut Row) -> BlockId {
        let header = self.b.begin_loop(trips, &found.writes);
        row.iter_mut().for_each(|value| *value = self.b.append(Op::Phi, self.b.ty(*value), &[*value], None));
        header
    }

    /// The counter of a fast loop only moves away from its first value.
    fn describe_counter(&mut self, counter: Counter, phi: Value, first: Value) {
        self.b.assume(Test(if counter.step > 0 { Cond::Ge } else { Cond::Le }, phi, first));
    }
}
