//! Makes a counted loop of one that tests its counter plus a constant: `i + 3 < n` becomes `i < n - 3`, and so does
//! `++i < n` at the bottom. Guards in the header, which hoisting then moves out, show that neither side wraps around.

use super::loops::{Counter, Loop, Loops};
use crate::Host;
use crate::build::{Fact, Test};
use crate::ir::*;

const MIN_TRIPS: f32 = 4.0;
const MAX_OFFSET: u64 = 1 << 16;

/// Returns whether it changed anything.
pub fn move_offsets(host: &dyn Host, graph: &mut Graph) -> bool {
    let loops = Loops::find(graph);
    let uncounted = loops.all.iter().filter(|found| found.counter.is_none() && found.trips >= MIN_TRIPS);
    uncounted.filter_map(|found| move_offset(host, graph, &loops, found)).count() > 0
}

fn move_offset(host: &dyn Host, graph: &mut Graph, loops: &Loops, found: &Loop) -> Option<()> {
    let state = graph[found.poll?].state;
    state.filter(|&state| !host.has_trapped(graph[state].method, graph[state].bci, Reason::Wraparound))?;
    let (counter, sum, offset) = loops.tests(graph, found).find_map(|(node, Test(cond, sum, limit))| {
        let (phi, offset) = graph.split_constant(sum);
        let counter = Counter::ordered(graph, found, node, Test(cond, phi, limit))?;
        (offset.unsigned_abs() < MAX_OFFSET && !loops.holds(found, graph[limit].block))
            .then_some((counter, sum, offset))
    })?;
    let (ty, Fact { low, high, .. }) = (graph[counter.phi].ty, Fact::of(graph[counter.phi].ty));
    let (up, down, reach) = (offset.max(0), offset.min(0), counter.reach());
    let first = (graph[counter.phi].args[0], low - down, high - up);
    for (end, least, most) in [first, (counter.limit, low + up - reach.min(0), high + down - reach.max(0))] {
        for (cond, bound) in [(Cond::Ge, least), (Cond::Le, most)] {
            let bound = graph.add_constant(ty, bound);
            let guard = graph.add_node(Op::Guard(cond, Reason::Wraparound), Type::Void, &[end, bound], state);
            graph[guard].block = found.header;
            graph[found.header].nodes.insert(1, guard);
        }
    }
    let (back, before) = (graph.add_constant(ty, -offset), graph[found.header].predecessors[0]);
    let limit = graph.append(before, Op::Binary(Binary::Add), ty, &[counter.limit, back], None);
    graph[counter.test].args.iter_mut().for_each(|arg| *arg = if *arg == sum { counter.phi } else { limit });
    Some(())
}
