//! Predecessors and loops. Loops only guide heuristics, so an irreducible one may be approximate.

use std::ops::Range;

use crate::Function;

pub(crate) struct Flow {
    incoming_starts: Vec<u32>,
    incoming: Vec<u32>,
    /// How many loops contain each block.
    pub depth: Vec<u32>,
    /// For a loop header, its part of `members`; empty for other blocks.
    bodies: Vec<Range<usize>>,
    members: Vec<u32>,
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        let count = function.blocks.len();
        let mut incoming_starts = vec![0u32; count + 1];
        for edge in &function.edges {
            incoming_starts[edge.to] += 1;
        }
        for block in 0..count {
            incoming_starts[block + 1] += incoming_starts[block];
        }
        let mut incoming = vec![0; function.edges.len()];
        for (index, edge) in function.edges.iter().enumerate().rev() {
            incoming_starts[edge.to] -= 1;
            incoming[incoming_starts[edge.to] as usize] = index as u32;
        }
        let mut flow =
            Flow { incoming_starts, incoming, depth: vec![0; count], bodies: vec![0..0; count], members: Vec::new() };
        flow.find_loops(function);
        flow
    }

    /// The edges that enter a block, by ascending source.
    pub fn incoming(&self, block: usize) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + Clone {
        let range = self.incoming_starts[block] as usize..self.incoming_starts[block + 1] as usize;
        self.incoming[range].iter().map(|&edge| edge as usize)
    }

    /// The blocks of the loop that `header` heads, or none.
    pub fn body(&self, header: usize) -> &[u32] {
        &self.members[self.bodies[header].clone()]
    }

    fn find_loops(&mut self, function: &Function) {
        let mut found_by = vec![usize::MAX; function.blocks.len()];
        let mut pending = Vec::new();
        for header in 0..function.blocks.len() {
            let sources = |flow: &Flow, block, pending: &mut Vec<usize>| {
                pending.extend(flow.incoming(block).map(|e| function.edges[e].from).filter(|&from| from >= header));
            };
            sources(self, header, &mut pending);
            if pending.is_empty() {
                continue;
            }
            let start = self.members.len();
            pending.push(header);
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut found_by[block], header) != header {
                    self.members.push(block as u32);
                    self.depth[block] += 1;
                    sources(self, block, &mut pending);
                }
            }
            self.bodies[header] = start..self.members.len();
        }
    }
}
