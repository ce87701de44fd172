//! Drops the poll on entry from a method that cannot keep a safepoint waiting.
//!
//! Recursion runs long without a loop only by branching. Where every path makes at most one call or passes another poll,
//! the work between two polls is bounded by the depth of the stack.

use crate::ir::*;

/// The parser's blocks are numbered after their forward predecessors.
pub fn remove_entry_poll(graph: &mut Graph) {
    let entry = &graph[Graph::ENTRY];
    let Some(position) = entry.nodes.iter().position(|&value| graph[value].op == Op::Poll) else { return };
    let poll = entry.nodes[position];
    // The most calls that a path makes up to the end of each block, unless all paths there have polled.
    let mut calls: Vec<Option<u32>> = vec![None; graph.blocks.len()];
    for block in (0..graph.blocks.len() as u32).map(BlockId) {
        let mut count = if block == Graph::ENTRY {
            Some(0)
        } else {
            graph[block].predecessors.iter().filter_map(|from| calls[from.index()]).max()
        };
        for &value in graph[block].nodes.iter().filter(|&&value| value != poll) {
            match graph[value].op {
                Op::Poll => count = None,
                Op::Call(target, _) if !matches!(target, Target::Runtime(_)) => count = count.map(|count| count + 1),
                _ => {}
            }
            if count > Some(1) {
                return;
            }
        }
        calls[block.index()] = count;
    }
    graph[Graph::ENTRY].nodes.remove(position);
}
