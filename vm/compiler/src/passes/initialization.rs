//! Spares the stores to a new object their barriers, and the first ones their zeroing.

use crate::ir::*;

pub fn mark_initializing_stores(graph: &mut Graph, log_reference_size: u8) {
    // For each block, the object that has met no safepoint since its allocation when the block ends.
    let mut young_objects = vec![Value::NONE; graph.blocks.len()];
    for rank in 0..graph.order.len() {
        let block = graph.order[rank];
        // It is unseen while nothing can have looked at its fields.
        let (mut young, mut is_unseen) = (young_on_entry(graph, block, &young_objects), false);
        for position in 0..graph[block].nodes.len() {
            let value = graph[block].nodes[position];
            let node = &mut graph[value];
            match node.op {
                Op::New { .. } | Op::NewArray(_) => (young, is_unseen) = (value, true),
                Op::Store(access) if node.args[1] == young && access.location != Location::Any => {
                    if access.kind == Kind::Ref {
                        node.op = Op::Store(Access { barrier: Barrier::Initializing, ..access });
                    }
                    let (words, first) = ((1u64 << access.kind.log_size(log_reference_size)) / 4, access.offset / 4);
                    is_unseen &= node.args.len() == 2;
                    if let (Op::New { written, .. }, true) = (&mut graph[young].op, is_unseen && first < 32) {
                        *written |= (((1u64 << words) - 1) << first) as u32;
                    }
                }
                Op::Guard(..) => is_unseen = false,
                _ if node.state.is_some() => young = Value::NONE,
                op if node.args.contains(&young) => is_unseen &= op.is_pure() && !matches!(op, Op::Select(_)),
                _ => {}
            }
        }
        young_objects[block.index()] = young;
    }
}

/// A back edge has no young object yet, so a loop's header has none either.
fn young_on_entry(graph: &Graph, block: BlockId, young_objects: &[Value]) -> Value {
    let mut arriving = graph[block].predecessors.iter().map(|from| young_objects[from.index()]);
    let Some(first) = arriving.clone().next().filter(|&first| first != Value::NONE) else { return Value::NONE };
    let joins_them = |phi: &Value| {
        graph[*phi].args.iter().copied().eq(arriving.clone())
            && graph[*phi].args.iter().all(|&arg| graph[arg].op != Op::Phi)
    };
    let phi = graph[block].phis.iter().copied().find(joins_them);
    if arriving.all(|other| other == first) { first } else { phi.unwrap_or(Value::NONE) }
}
