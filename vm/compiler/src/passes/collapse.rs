//! Replaces a loop that does nothing but count by the values that its variables end with.

use super::copy::{Copier, Row};
use super::loops::{Counter, Loop, Loops, step_of};
use crate::ir::*;

/// The counter of a loop that only counts, and is sure to end.
pub(super) fn idle_counter(graph: &Graph, loops: &Loops, found: &Loop) -> Option<Counter> {
    let (counter, header) = (found.counter?, &graph[found.header]);
    let is_idle = |value: &Value| graph[*value].op.is_pure();
    (counter.test == header.terminator
        && graph[counter.phi].ty == Type::Int
        && found.is_innermost
        && found.exits == 1
        && header.nodes[..] == [found.poll?]
        && !loops.holds(found, graph[counter.limit].block)
        && counter.never_overflows(Type::Int, graph.facts[counter.limit.index()])
        && header.phis.iter().all(|&phi| step_of(graph, found, phi).is_some())
        && graph.order[found.ranks.clone()][1..].iter().all(|&block| graph[block].nodes.iter().all(is_idle)))
    .then_some(counter)
}

impl Copier<'_> {
    /// Binds the phis of an idle loop to their last values, and returns the block that it leaves for.
    pub(super) fn collapse(&mut self, found: &Loop, row: &Row) -> Option<BlockId> {
        let (old, counter) = (self.old, idle_counter(self.old, self.loops, found)?);
        let trips = self.trips(counter);
        let mut last = row.clone();
        for (value, &phi) in last.iter_mut().zip(&old[found.header].phis) {
            let growth = self.b.binary_with(Binary::Mul, trips, step_of(old, found, phi).expect("the loop is idle"));
            let growth = if old[phi].ty == Type::Int { self.b.convert(Type::Int, growth) } else { growth };
            *value = self.b.binary(Binary::Add, *value, growth);
        }
        self.bind_phis(found.header, &last);
        old[found.header].successors.iter().copied().find(|&to| !self.loops.holds(found, to))
    }
}
