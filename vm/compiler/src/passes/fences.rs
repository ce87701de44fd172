//! Drops the fence after a volatile store where nothing can tell.

use crate::ir::*;

/// What is left is a release store, which costs as little as a plain one.
fn weaken(node: &mut Node) {
    if let Op::Store(access) = &mut node.op {
        access.order = Order::Ordered;
    }
}

fn is_volatile_store(node: &Node) -> bool {
    matches!(node.op, Op::Store(access) if access.order == Order::Volatile)
}

pub fn remove_fences(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    for block in blocks {
        // An object that no other thread can know of yet, and a store whose fence no load has needed yet.
        let (mut unshared, mut pending) = (None, None::<Value>);
        for &value in &block.nodes {
            let node = &nodes[value.index()];
            let is_own =
                |base: usize| Some(node.args[base]) == unshared && Some(node.args[0]) != unshared.filter(|_| base > 0);
            let (is_harmless, is_volatile) = match node.op {
                Op::Load(_) => (is_own(0), false),
                Op::Store(_) => (is_own(1), is_volatile_store(node)),
                op => (op.is_pure() && node.ty != Type::Ref || matches!(op, Op::Guard(..)), false),
            };
            if !is_harmless && unshared.is_some_and(|object| node.args.contains(&object)) {
                unshared = None;
            }
            match node.op {
                Op::New { .. } => (unshared, pending) = (Some(value), None),
                _ if is_volatile && is_harmless => weaken(&mut nodes[value.index()]),
                // A later fence does as well.
                _ if is_volatile || matches!(node.op, Op::Atomic(..)) => {
                    let earlier = std::mem::replace(&mut pending, is_volatile.then_some(value));
                    earlier.inspect(|earlier| weaken(&mut nodes[earlier.index()]));
                }
                Op::Load(Access { order: Order::Plain, location: Location::Field | Location::Element, .. }) => {}
                Op::Store(_) => {}
                op if op.is_pure() => {}
                _ => pending = None,
            }
        }
    }
}
