//! Gives a small loop with an invariant branch one version for each outcome, in front of the original.

use super::copy::{Copier, Row};
use super::iteration::copy_cost;
use super::loops::{Loop, Loops};
use crate::build::Flow;
use crate::ir::*;

const MAX_COST: usize = 48;
const MIN_TRIPS: f32 = 8.0;
/// For each iteration, how often the branch must run.
const MIN_SHARE: f32 = 0.5;
/// The original loop is left with a part of one iteration.
const TRIPS_LEFT: f32 = 1.0;

/// The branch to take out of a loop.
pub(super) fn invariant_branch(graph: &Graph, loops: &Loops, found: &Loop) -> Option<Value> {
    let is_hot = found.trips >= MIN_TRIPS && graph[found.header].frequency >= MIN_TRIPS && found.poll.is_some();
    let blocks = graph.order.get(found.ranks.clone()).filter(|blocks| is_hot && blocks.len() <= MAX_COST)?;
    let is_invariant = |block: &&BlockId| {
        let Block { terminator, ref successors, frequency, .. } = graph[**block];
        matches!(graph[terminator].op, Op::If(cond) if !matches!(cond, Cond::Subtype | Cond::NotSubtype))
            && frequency >= graph[found.header].frequency * MIN_SHARE
            && successors.iter().all(|&to| loops.holds(found, to))
            && graph[terminator].args.iter().all(|&arg| !loops.holds(found, graph[arg].block))
    };
    let branch = graph[*blocks.iter().find(is_invariant)?].terminator;
    (copy_cost(graph, loops, found, Value::NONE)? <= MAX_COST).then_some(branch)
}

impl Copier<'_> {
    /// Emits the versions if there are to be any, and advances `row` past them. Returns the trips that remain.
    pub(super) fn unswitch(&mut self, found: &Loop, row: &mut Row) -> Flow<f32> {
        let old = self.old;
        let Some((branch, poll)) = invariant_branch(old, self.loops, found).zip(found.poll) else {
            return Ok(found.trips);
        };
        let mut retreats = Vec::new();
        for version in self.ways_out(found, old[branch].block, Value::NONE).into_iter().flatten() {
            self.b.switch_to(version);
            let mut phis = row.clone();
            let header = self.open_loop(found, found.trips, &mut phis);
            self.copy_node(poll)?;
            if let Ok(next) = self.iteration(found, Value::NONE, &phis, &mut retreats) {
                self.back_edge(header, &next);
            }
        }
        *row = self.join(&retreats)?;
        self.bind_phis(found.header, row);
        Ok(TRIPS_LEFT)
    }
}
