//! Makes one unsigned test of `low <= x && x <= high`, which is predicted better than its halves and may become a select.

use crate::build::Fact;
use crate::ir::*;

/// Returns whether it changed anything.
pub fn merge_range_tests(graph: &mut Graph) -> bool {
    let heads = graph.order.clone();
    heads
        .into_iter()
        .filter(|&head| {
            [0, 1].into_iter().any(|way| merge(graph, head, way).or_else(|| lift_guard(graph, head, way)).is_some())
        })
        .count()
        > 0
}

/// The value that a node compares with a constant, and its range where the test comes out as `holds`.
fn bounded(graph: &Graph, test: Value, holds: bool) -> Option<(Value, Fact)> {
    let (Op::If(cond) | Op::Guard(cond, _), &[value, bound]) = (graph[test].op, &graph[test].args[..]) else {
        return None;
    };
    let bound = graph.constant(bound).filter(|_| graph[value].ty == Type::Int)?;
    let range = match if holds { cond } else { cond.negated(Type::Int) } {
        Cond::Lt => Fact::range(i32::MIN.into(), bound - 1),
        Cond::Le => Fact::range(i32::MIN.into(), bound),
        Cond::Gt => Fact::range(bound + 1, i32::MAX.into()),
        Cond::Ge => Fact::range(bound, i32::MAX.into()),
        _ => return None,
    };
    Some((value, range))
}

/// The block that two others only jump to, with the same values.
fn common_target(graph: &Graph, edges: [BlockId; 2]) -> Option<BlockId> {
    let &[join] = &graph[edges[0]].successors[..] else { return None };
    let [a, b] = edges.map(|edge| graph[join].predecessors.iter().position(|&from| from == edge));
    let (a, b) = a.zip(b).filter(|_| graph[join].loop_header != join)?;
    graph[join].phis.iter().all(|&phi| graph[phi].args[a] == graph[phi].args[b]).then_some(join)
}

/// Where the profile has left a guard of one end of the range, it goes in front, so that the rest can be a select.
fn lift_guard(graph: &mut Graph, head: BlockId, way: usize) -> Option<()> {
    let (value, entering) = bounded(graph, graph[head].terminator, way == 0)?;
    let [arm, other] = [way, 1 - way].map(|way| graph[head].successors[way]);
    let guard = *graph[arm].nodes.first()?;
    let (tested, failing) = bounded(graph, guard, false)?;
    let is_diamond = graph[arm].successors.len() == 1 && graph[arm].successors == graph[other].successors;
    (is_diamond && tested == value && failing.is_within(entering)).then(|| {
        graph[arm].nodes.remove(0);
        graph.place(head, guard);
    })
}

/// `way` is the one on which `head` goes on to the second test.
fn merge(graph: &mut Graph, head: BlockId, way: usize) -> Option<()> {
    let (value, near) = bounded(graph, graph[head].terminator, way == 0)?;
    let [inner, early] = [way, 1 - way].map(|way| graph[head].successors[way]);
    // A loop's test of its counter must stay as it is.
    let is_carried = graph[value].op == Op::Phi && graph[graph[value].block].loop_header == graph[value].block;
    if is_carried || !graph[early].nodes.is_empty() {
        return None;
    }
    let leaves_too = |late: BlockId| common_target(graph, [early, late]).map(|join| (late, join));
    let (second, holds_within, (late, join)) = match (&graph[inner].nodes[..], &graph[inner].successors[..]) {
        (&[guard], [_]) => (guard, false, leaves_too(inner)?),
        ([], &[yes, no]) => [(true, no), (false, yes)].into_iter().find_map(|(holds_within, late)| {
            Some((graph[inner].terminator, holds_within, leaves_too(late).filter(|_| graph[late].nodes.is_empty())?))
        })?,
        _ => return None,
    };
    let (_, far) = bounded(graph, second, holds_within).filter(|&(other, _)| other == value)?;
    let (low, high) = (near.low.max(far.low), near.high.min(far.high));
    if !(0..=i32::MAX.into()).contains(&(high - low)) {
        return None;
    }
    let [start, width] = [-low, high - low].map(|bits| graph.add_constant(Type::Int, (bits as i32).into()));
    let offset = graph.append(head, Op::Binary(Binary::Add), Type::Int, &[value, start], None);
    let known = graph.facts[value.index()];
    let moved = Fact::range(known.low - low, known.high - low);
    if moved.is_within(Fact::of(Type::Int)) {
        graph.facts[offset.index()] = moved;
    }
    let cond = if holds_within { Cond::BelowEq } else { Cond::Above };
    graph[second].op = if let Op::Guard(_, reason) = graph[second].op { Op::Guard(cond, reason) } else { Op::If(cond) };
    graph[second].args = [offset, width][..].into();
    graph.append(head, Op::Goto, Type::Void, &[], None);
    graph[head].successors = [inner][..].into();
    graph[late].frequency += graph[early].frequency;
    graph[inner].frequency = graph[head].frequency;
    graph.remove_block(early);
    if graph[join].predecessors.len() == 1 {
        graph[join].dominator = inner;
        if late != inner {
            // What is left of the join is an arm of the test.
            graph[inner].successors[usize::from(holds_within)] = join;
            graph[join].predecessors[0] = inner;
            graph[late].predecessors.clear();
        }
    }
    Some(())
}
