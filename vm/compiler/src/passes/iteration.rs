//! Copies whole iterations of a loop in front of it, for unrolling and unswitching.
//!
//! A copy never joins the loop's exits, whose code uses the original's values. Where a copied iteration would leave the
//! loop, it has changed nothing yet, so it *retreats*: the original loop runs that iteration again and leaves.

use super::copy::{Copier, Row};
use super::loops::{Loop, Loops};
use crate::build::{Ended, Flow};
use crate::ir::*;

/// An open block, with values for the phis of the block that it leads to.
pub(super) type Arrival = (BlockId, Row);

fn is_dead_end(graph: &Graph, block: BlockId) -> bool {
    graph[block].nodes.is_empty() && matches!(graph[graph[block].terminator].op, Op::Deoptimize(_))
}

/// The size of an iteration in nodes, if it can be copied. The test `passed` is known not to leave the loop.
pub(super) fn copy_cost(graph: &Graph, loops: &Loops, found: &Loop, passed: Value) -> Option<usize> {
    let blocks = graph.order.get(found.ranks.clone()).filter(|_| found.is_innermost && !found.has_calls)?;
    let mut has_effects = vec![false; blocks.len()];
    for (position, &block) in blocks.iter().enumerate() {
        for &value in graph[block].nodes.iter().filter(|&&value| Some(value) != found.poll) {
            match graph[value].op {
                Op::Guard(..) | Op::Load(Access { order: Order::Plain, .. }) => {}
                _ if graph[value].state.is_some() => return None,
                op => has_effects[position] |= !op.is_pure(),
            }
        }
        let terminator = graph[block].terminator;
        for &to in graph[block].successors.iter().filter(|&&to| to != found.header) {
            if loops.holds(found, to) {
                has_effects[loops.rank(to) as usize - found.ranks.start] |= has_effects[position];
            } else if has_effects[position] && terminator != passed && !is_dead_end(graph, to) {
                return None;
            }
        }
        if !matches!(graph[terminator].op, Op::Goto | Op::If(_)) {
            return None;
        }
    }
    Some(blocks.iter().map(|&block| graph[block].nodes.len() + graph[block].successors.len() - 1).sum())
}

impl Copier<'_> {
    /// Emits one iteration, without its poll, from these values of the phis. Returns their next values.
    pub(super) fn iteration(
        &mut self,
        found: &Loop,
        passed: Value,
        row: &Row,
        retreats: &mut Vec<Arrival>,
    ) -> Flow<Row> {
        let old = self.old;
        let mut arrivals: Vec<Vec<Arrival>> = vec![Vec::new(); found.ranks.len()];
        arrivals[0].push((self.b.block(), row.clone()));
        for (position, &block) in old.order[found.ranks.clone()].iter().enumerate() {
            let Ok(phis) = self.join(&std::mem::take(&mut arrivals[position])) else { continue };
            self.bind_phis(block, &phis);
            let mut nodes = old[block].nodes.iter().filter(|&&value| Some(value) != found.poll && value != passed);
            if nodes.try_for_each(|&value| self.copy_node(value)).is_err() {
                continue;
            }
            for (&to, from) in old[block].successors.iter().zip(self.ways_out(found, block, passed)) {
                let Some(from) = from else { continue };
                if self.loops.holds(found, to) {
                    let arrival = (from, self.phi_arguments(block, to));
                    arrivals[self.loops.rank(to) as usize - found.ranks.start].push(arrival);
                } else if is_dead_end(old, to) {
                    let exit = &old[old[to].terminator];
                    self.b.switch_to(from);
                    let state = exit.state.map(|state| self.state(state));
                    self.b.append(exit.op, Type::Void, &[], state);
                } else {
                    retreats.push((from, row.clone()));
                }
            }
        }
        self.join(&arrivals[0])
    }

    /// Copies a block's terminator. Returns the open block for each successor that can be reached.
    pub(super) fn ways_out(&mut self, found: &Loop, block: BlockId, passed: Value) -> [Option<BlockId>; 2] {
        let (old, here) = (self.old, self.b.block());
        let Block { terminator, ref successors, .. } = old[block];
        match old[terminator].op {
            Op::If(_) if terminator == passed => {
                [0, 1].map(|way| self.loops.holds(found, successors[way]).then_some(here))
            }
            Op::If(cond) => {
                let [yes, no] = [0, 1].map(|way| old[successors[way]].frequency.max(f32::MIN_POSITIVE));
                let test = self.test(cond, &old[terminator]);
                self.b.branch(test, yes / (yes + no))
            }
            _ => [Some(here), None],
        }
    }

    pub(super) fn join(&mut self, arrivals: &[Arrival]) -> Flow<Row> {
        if arrivals.is_empty() { Err(Ended) } else { Ok(Row::from_slice(&self.b.merge(arrivals))) }
    }

    /// Opens a loop like `found`, and replaces the values of `row` by its phis.
    pub(super) fn open_loop(&mut self, found: &Loop, trips: f32, row: &mut Row) -> BlockId {
        let (first, header) = (row.clone(), self.b.begin_loop(trips, &found.writes));
        row.iter_mut().for_each(|value| *value = self.b.append(Op::Phi, self.b.ty(*value), &[*value], None));
        self.bind_phis(found.header, row);
        self.describe_phis(found, &first);
        header
    }
}
