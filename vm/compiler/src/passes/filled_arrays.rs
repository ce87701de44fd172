//! Spares a new array the zeroing of the elements that a copy is about to fill.
//!
//! The allocation moves down to the copy, so that nothing can see those elements. The guards that it passes then
//! deoptimise to the state before the allocation. Only an array in a TLAB is left unzeroed, and since that is young, no
//! barrier reads the references that the copy overwrites.

use crate::host::{Helper, Host};
use crate::ir::*;

/// How far ahead the copy is looked for.
const REACH: usize = 32;

/// Returns whether it changed anything.
pub fn skip_zeroing(host: &dyn Host, graph: &mut Graph) -> bool {
    if graph.leaves.is_empty() {
        return false;
    }
    let mut changed = false;
    for block in graph.order.clone() {
        for start in (0..graph[block].nodes.len()).rev() {
            let Some(distance) = distance_to_copy(host, graph, &graph[block].nodes[start..]) else { continue };
            let (array, end) = (graph[block].nodes[start], start + distance);
            graph[block].nodes[start..end].rotate_left(1);
            for position in start..end - 1 {
                let value = graph[block].nodes[position];
                if let Op::Guard(cond, _) = graph[value].op {
                    (graph[value].op, graph[value].state) = (Op::Guard(cond, Reason::Intrinsic), graph[array].state);
                }
            }
            let bytes = graph[graph[block].nodes[end]].args[4];
            graph[array].args.push(bytes);
            changed = true;
        }
    }
    changed
}

/// Where the copy is among `nodes`, if the first of them is a new array that can move there.
fn distance_to_copy(host: &dyn Host, graph: &Graph, nodes: &[Value]) -> Option<usize> {
    let array = nodes[0];
    let Op::NewArray(kind) = graph[array].op else { return None };
    let copy = host.helper(if kind == Kind::Ref { Helper::CopyReferences } else { Helper::CopyPrimitives });
    let state = graph[graph[array].state?];
    let can_be_passed = |node: &Node| {
        let has_no_effect = node.op.is_pure()
            || matches!(node.op, Op::Guard(..) | Op::ThreadBlock | Op::Load(Access { order: Order::Plain, .. }));
        has_no_effect && !node.args.contains(&array)
    };
    let distance = 1 + nodes[1..].iter().take(REACH).position(|&value| !can_be_passed(&graph[value]))?;
    let node = &graph[nodes[distance]];
    let fills_start = matches!(node.op, Op::Leaf { function, .. } if graph.leaves[function as usize] == copy)
        && node.args[0] != array
        && node.args[2] == array
        && graph.constant(node.args[3]) == Some(host.layout().array_elements.into());
    (fills_start && !host.has_trapped(state.method, state.bci, Reason::Intrinsic)).then_some(distance)
}
