//! Turns a branch whose arms only compute a few values into conditional moves, if it is hard to predict.

use crate::ir::*;

const MAX_NODES: usize = 4;
const MAX_SELECTS: usize = 2;
/// A branch that goes one way more often than this is predicted well enough.
const MAX_BIAS: f32 = 0.82;

fn is_cheap(node: &Node) -> bool {
    let is_arithmetic = matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::Select(_));
    is_arithmetic
        && matches!(node.ty, Type::Int | Type::Long)
        && !matches!(node.op, Op::Binary(Binary::Div | Binary::Rem))
}

/// Returns whether it changed anything.
pub fn convert_branches(graph: &mut Graph) -> bool {
    (0..graph.order.len()).rev().filter_map(|rank| convert(graph, graph.order[rank])).count() > 0
}

fn convert(graph: &mut Graph, head: BlockId) -> Option<()> {
    let test = graph[head].terminator;
    let (Op::If(cond), &[yes, no]) = (graph[test].op, &graph[head].successors[..]) else { return None };
    let (&[join], &[other]) = (&graph[yes].successors[..], &graph[no].successors[..]) else { return None };
    let mut computed = graph[yes].nodes.iter().chain(&graph[no].nodes);
    if join != other || computed.clone().count() > MAX_NODES || !computed.clone().all(|&value| is_cheap(&graph[value]))
    {
        return None;
    }
    let [kept, dropped] = [yes, no].map(|arm| graph[join].predecessors.iter().position(|&from| from == arm));
    let (kept, dropped) = (kept?, dropped?);
    let differing: Vec<Value> =
        graph[join].phis.iter().copied().filter(|&phi| graph[phi].args[kept] != graph[phi].args[dropped]).collect();
    let bias = graph[yes].frequency.max(graph[no].frequency) / (graph[yes].frequency + graph[no].frequency);
    let is_flag = computed.next().is_none()
        && differing.iter().all(|&phi| [kept, dropped].iter().all(|&at| graph.constant(graph[phi].args[at]).is_some()));
    let is_selectable = !matches!(cond, Cond::Subtype | Cond::NotSubtype) && (bias <= MAX_BIAS || is_flag);
    let is_plain = |&phi: &Value| !graph[phi].ty.is_float();
    let pays = is_selectable && differing.len() <= MAX_SELECTS && differing.iter().all(is_plain);
    if !(pays || differing.is_empty()) {
        return None;
    }
    for arm in [yes, no] {
        for value in std::mem::take(&mut graph[arm].nodes) {
            graph.facts[value.index()] = crate::build::Fact::of(graph[value].ty);
            graph.place(head, value);
        }
    }
    for phi in differing {
        let args = [graph[test].args[0], graph[test].args[1], graph[phi].args[kept], graph[phi].args[dropped]];
        graph[phi].args[kept] = graph.append(head, Op::Select(cond), graph[phi].ty, &args, None);
    }
    for phi in graph[join].phis.clone() {
        graph[phi].args.remove(dropped);
    }
    graph[join].predecessors[kept] = head;
    graph[join].predecessors.remove(dropped);
    graph[head].successors = [join][..].into();
    graph.append(head, Op::Goto, Type::Void, &[], None);
    for arm in [yes, no] {
        graph[arm].predecessors.clear();
    }
    Some(())
}
