//! Removes a store that a later one in its block overwrites before anything can see it.

use smallvec::SmallVec;

use crate::build::may_overlap;
use crate::ir::*;

/// How many later stores are kept in mind.
const WINDOW: usize = 16;

pub fn remove_dead_stores(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    let mut later = SmallVec::<[(Access, &[Value]); WINDOW]>::new();
    for block in blocks.iter_mut().filter(|block| block.nodes.len() > 1) {
        later.clear();
        block.nodes.reverse();
        block.nodes.retain(|value| {
            let node = &nodes[value.index()];
            match node.op {
                Op::Store(access) if access.order == Order::Plain && access.location != Location::Any => {
                    let place = (access, &node.args[1..]);
                    if later.contains(&place) {
                        return false;
                    }
                    // It may publish an object whose final fields lead to what has been stored so far.
                    if access.kind == Kind::Ref && !nodes[node.args[0].index()].op.is_floating() {
                        later.clear();
                    }
                    later.truncate(WINDOW - 1);
                    later.insert(0, place);
                }
                Op::Load(access) if access.order == Order::Plain => later.retain(|store| !may_overlap(store.0, access)),
                op if op.is_pure() => {}
                _ => later.clear(),
            }
            true
        });
        block.nodes.reverse();
    }
}
