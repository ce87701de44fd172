//! Spares the first stores to a new object their zeroing and the barrier on the old value.

use smallvec::SmallVec;

use crate::build::BYTE_VIEW;
use crate::ir::*;

pub fn mark_initializing_stores(graph: &mut Graph, log_reference_size: u8) {
    for block in 0..graph.blocks.len() {
        // The newest object, the offsets stored to, and whether nothing can have looked at it yet.
        let (mut object, mut stored, mut is_unseen) = (Value::NONE, SmallVec::<[i32; 8]>::new(), false);
        for position in 0..graph.blocks[block].nodes.len() {
            let value = graph.blocks[block].nodes[position];
            let node = &mut graph[value];
            match node.op {
                Op::New { .. } | Op::NewArray(_) => {
                    (object, is_unseen) = (value, true);
                    stored.clear();
                }
                Op::Store(access)
                    if node.args[1..] == [object] && access.location != Location::Any && access.holder != BYTE_VIEW =>
                {
                    if stored.contains(&access.offset) {
                        continue;
                    }
                    stored.push(access.offset);
                    if access.kind == Kind::Ref {
                        node.op = Op::Store(Access { barrier: Barrier::Initializing, ..access });
                    }
                    let (words, first) = ((1u64 << access.kind.log_size(log_reference_size)) / 4, access.offset / 4);
                    if let (Op::New { written, .. }, true) = (&mut graph[object].op, is_unseen && first < 32) {
                        *written |= (((1u64 << words) - 1) << first) as u32;
                    }
                }
                Op::Guard(..) => is_unseen = false,
                // Once it is published, another thread may read it or store to it.
                _ if node.state.is_some() || (!node.op.is_pure() && node.args.contains(&object)) => {
                    object = Value::NONE
                }
                Op::Select(_) if node.args.contains(&object) => object = Value::NONE,
                _ => {}
            }
        }
    }
}
