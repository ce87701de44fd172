//! Finds the nodes that their only user may absorb.

use roya_compiler::ir::{Binary, Graph, Lanes, Op, Order, Type, Value};

/// A node is deferred only to a user in the same *stretch*: a run of nodes that neither write memory nor leave
/// the block, so that a load reads the same value there.
pub(super) fn choose_deferred(graph: &Graph, uses: &[u32]) -> Vec<bool> {
    let mut deferred = vec![false; graph.nodes.len()];
    let mut stretches = vec![0u32; graph.nodes.len()];
    let mut stretch = 0;
    for &block in &graph.order {
        stretch += 1;
        for &value in graph[block].nodes.iter().chain([&graph[block].terminator]) {
            let node = &graph[value];
            for &arg in &node.args {
                if uses[arg.index()] == 1 && stretches[arg.index()] == stretch && may_absorb(graph, value, arg) {
                    deferred[arg.index()] = true;
                }
            }
            stretches[value.index()] = stretch;
            if !is_plain_load(&node.op) && (!node.op.is_pure() || matches!(node.op, Op::Leaf { .. })) {
                stretch += 1;
            }
        }
    }
    deferred
}

fn is_plain_load(op: &Op) -> bool {
    matches!(op, Op::HubOf | Op::Vector(Lanes::Load { .. }, ..))
        || matches!(op, Op::Load(access) if access.order == Order::Plain)
}

fn may_absorb(graph: &Graph, user: Value, arg: Value) -> bool {
    let (user, node) = (&graph[user], &graph[arg]);
    let is_test = matches!(user.op, Op::If(_) | Op::Guard(..) | Op::Select(_));
    let with_constant = || graph.constant(node.args[1]).is_some();
    match (node.op, user.op) {
        // A null check finds a better stand-in among the accesses that follow it.
        (Op::Load(_), Op::Guard(..)) if node.ty == Type::Ref => false,
        (Op::Load(_) | Op::HubOf, _) => {
            is_plain_load(&node.op) && (is_test || matches!(user.op, Op::Binary(_) | Op::Unary(_)))
        }
        (Op::Vector(Lanes::Load { element, .. }, lanes, _), Op::Vector(Lanes::Binary(_), ..)) => {
            element.log_size(0) == lanes.log_size(0)
        }
        (Op::Binary(Binary::And), _) if is_test => true,
        (Op::Binary(Binary::Add | Binary::Shl), Op::Binary(Binary::Add) | Op::Load(_)) => !node.ty.is_float(),
        (Op::Binary(Binary::Add | Binary::Shl), Op::Store(_)) if user.args[0] != arg => with_constant(),
        (Op::Binary(Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor), Op::Store(_)) => {
            !node.ty.is_float() && node.args.iter().any(|&input| matches!(graph[input].op, Op::Load(_)))
        }
        _ => false,
    }
}
