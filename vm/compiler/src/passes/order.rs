//! Finds the loops, and orders the blocks so that those of each loop are together.

use crate::ir::*;

/// Blocks are numbered as they were built: after their dominator and, but for back edges, their predecessors.
pub fn order_blocks(graph: &mut Graph) {
    let count = graph.blocks.len();
    let is_alive = |graph: &Graph, block: BlockId| block == Graph::ENTRY || !graph[block].predecessors.is_empty();
    let blocks: Vec<BlockId> = (0..count as u32).map(BlockId).filter(|&block| is_alive(graph, block)).collect();
    blocks.iter().for_each(|&block| graph[block].loop_header = BlockId::NONE);

    // Inner loops have later headers, so they are found first. `outer` then links a header to the next one out.
    let mut outer = vec![BlockId::NONE; count];
    let mut work: Vec<BlockId> = Vec::new();
    let mut has_loops = false;
    for &header in blocks.iter().rev() {
        work.extend(graph[header].predecessors.iter().filter(|&&from| from >= header));
        if work.is_empty() {
            continue;
        }
        (graph[header].loop_header, has_loops) = (header, true);
        while let Some(mut block) = work.pop() {
            if graph[block].loop_header == BlockId::NONE {
                graph[block].loop_header = header;
            } else {
                block = graph[block].loop_header;
                while outer[block.index()] != BlockId::NONE {
                    block = outer[block.index()];
                }
                if block == header {
                    continue;
                }
                outer[block.index()] = header;
            }
            work.extend(graph[block].predecessors.iter().filter(|&&from| from < block));
        }
    }
    for &block in &blocks {
        let header = graph[block].loop_header;
        let around = if header == block { outer[block.index()] } else { header };
        graph[block].loop_depth =
            u16::from(header == block) + if around == BlockId::NONE { 0 } else { graph[around].loop_depth };
    }
    graph.order = if has_loops { nest(graph, &blocks, &outer) } else { blocks };
}

/// Lists each loop's members, in their order, where its header stands.
fn nest(graph: &Graph, blocks: &[BlockId], outer: &[BlockId]) -> Vec<BlockId> {
    let top = graph.blocks.len();
    let mut members = vec![Vec::new(); top + 1];
    for &block in blocks.iter().rev() {
        let header = graph[block].loop_header;
        let around = if header == block { outer[block.index()] } else { header };
        members[around.index().min(top)].push(block);
    }
    let mut order = Vec::with_capacity(blocks.len());
    let mut work = std::mem::take(&mut members[top]);
    while let Some(block) = work.pop() {
        order.push(block);
        work.append(&mut members[block.index()]);
    }
    order
}
