//! Keeps a lock that would be released and at once taken again.

use crate::ir::*;

pub fn coarsen_locks(graph: &mut Graph) {
    let Graph { blocks, nodes, .. } = graph;
    for block in blocks {
        // The last release, if nothing since has a state that shows the lock as free.
        let mut release = None;
        let mut dropped = Vec::new();
        for &value in &block.nodes {
            let node = &nodes[value.index()];
            match (node.op, release) {
                (Op::MonitorExit, _) => release = Some((value, node.args[0])),
                (Op::MonitorEnter, Some((exit, object))) if object == node.args[0] => {
                    dropped.extend([exit, value]);
                    release = None;
                }
                _ if node.state.is_some() => release = None,
                _ => {}
            }
        }
        if !dropped.is_empty() {
            dropped.sort_unstable();
            block.nodes.retain(|value| dropped.binary_search(value).is_err());
        }
    }
}
