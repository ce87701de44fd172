//! The order of blocks in the code: likely successors fall through, loops test at the bottom, and rare paths go last.

use roya_compiler::ir::{self, BlockId, Graph};
use roya_regalloc::Allocation;

use crate::lir::{Lir, Op, Test};

/// A block is cold if it runs less often than this for each round of its loop, or for each call.
const COLD: f32 = 0.005;
/// A loop that goes around this often for each entry repays the padding and the extra jumps that speed up its rounds.
const MANY_TRIPS: f32 = 8.0;
/// The most instructions in front of the end of a block that is copied.
const MAX_COPIED: usize = 4;

/// Blocks have the numbers of the low-level IR.
pub(crate) struct Layout {
    pub order: Vec<usize>,
    /// For each edge, where it really leads: past blocks that would only jump on, and tests that it decides.
    pub targets: Vec<usize>,
    /// The blocks that frequent backward jumps go to.
    pub aligned: Vec<bool>,
    /// The blocks that mostly lead back to an aligned one, and are cheap enough to copy.
    pub is_short_latch: Vec<bool>,
}

struct Planner<'a> {
    graph: &'a Graph,
    lir: &'a Lir,
    /// For each block, where a jump to it really leads.
    destinations: Vec<usize>,
    targets: Vec<usize>,
    cold: Vec<bool>,
}

pub(crate) fn arrange(graph: &Graph, lir: &Lir, allocation: &Allocation) -> Layout {
    let count = lir.blocks.len();
    let edges = graph.order.iter().flat_map(|&block| &graph[block].successors);
    let targets = edges.map(|next| lir.block_numbers[next.index()] as usize).collect();
    let mut planner = Planner { graph, lir, destinations: (0..count).collect(), targets, cold: vec![false; count] };
    planner.skip_empty_blocks(allocation);
    planner.find_cold_blocks();
    let mut order = planner.chain();
    let aligned = planner.rotate_loops(&mut order);
    let is_short_latch =
        (0..count).map(|block| graph.is_optimized && planner.is_short_latch(block, &aligned)).collect();
    Layout { order, targets: planner.targets, aligned, is_short_latch }
}

impl Planner<'_> {
    fn number(&self, block: BlockId) -> usize {
        self.lir.block_numbers[block.index()] as usize
    }

    fn source(&self, block: usize) -> &ir::Block {
        &self.graph[self.lir.blocks[block].source]
    }

    /// Each successor's destination, with the frequency of the edge to it.
    fn successors(&self, block: usize) -> impl Iterator<Item = (usize, f32)> {
        let source = self.source(block);
        (source.successors.iter().zip(&self.targets[self.lir.blocks[block].first_edge..]))
            .map(|(&next, &target)| (target, self.graph[next].frequency.min(source.frequency)))
    }

    fn skip_empty_blocks(&mut self, allocation: &Allocation) {
        for (index, block) in self.lir.blocks.iter().enumerate().rev() {
            for edge in block.first_edge..block.first_edge + self.source(index).successors.len() {
                let next = self.targets[edge];
                let decided = self.decided_successor(index, next, allocation);
                self.targets[edge] =
                    decided.map_or(self.destinations[next], |way| self.targets[self.lir.blocks[next].first_edge + way]);
            }
            let is_empty = matches!(self.lir.insts[block.insts.start].op, Op::Goto)
                && !block.exception_in_rdx
                && allocation.moves_before(block.insts.start).is_empty()
                && block
                    .entry_edge
                    .iter()
                    .chain([&block.first_edge])
                    .all(|&edge| allocation.edge_moves(edge).is_empty());
            // A loop header stays, so that following destinations always ends.
            if is_empty && self.source(index).loop_header != block.source {
                self.destinations[index] = self.targets[block.first_edge];
            }
        }
    }

    /// Which way a block goes that only compares one of its phis with a constant, if `from` makes the phi a constant.
    fn decided_successor(&self, from: usize, block: usize, allocation: &Allocation) -> Option<usize> {
        let (graph, source, first) = (self.graph, self.source(block), self.lir.blocks[block].insts.start);
        let test = &graph[source.terminator];
        let ir::Op::If(cond) = test.op else { return None };
        let phi = &graph[test.args[0]];
        let is_only_test = matches!(self.lir.insts[first].op, Op::Branch(Test::Compare { .. }))
            && source.phis.contains(&test.args[0])
            && source.predecessors.len() > 1
            && source.loop_header != phi.block
            && allocation.moves_before(first).is_empty();
        let input = is_only_test
            .then(|| source.predecessors.iter().position(|&other| other == self.lir.blocks[from].source))??;
        let (a, b) = (graph.constant(phi.args[input])?, graph.constant(test.args[1])?);
        cond.is_signed().then(|| usize::from(!cond.holds(a.cmp(&b))))
    }

    fn find_cold_blocks(&mut self) {
        for index in 1..self.cold.len() {
            let block = self.source(index);
            let (context, is_header) = match block.loop_header {
                BlockId::NONE => (Graph::ENTRY, false),
                header if header == self.lir.blocks[index].source => (block.dominator, true),
                header => (header, false),
            };
            let is_rare = !is_header && block.frequency < self.graph[context].frequency * COLD;
            self.cold[index] = is_rare || self.cold[self.number(context)];
        }
    }

    /// Follows likely edges, and otherwise the graph's own order, which keeps loops together.
    fn chain(&self) -> Vec<usize> {
        let count = self.cold.len();
        // A block that no edge leads to any more is left out.
        let mut placed = vec![true; count];
        self.targets.iter().chain(&[0]).for_each(|&target| placed[target] = false);
        // For each block, the frequency of the forward edges from blocks that are not placed yet.
        let mut awaited = vec![0f32; count];
        for block in (0..count).filter(|&block| !placed[block]) {
            self.successors(block).filter(|&(next, _)| next > block).for_each(|(next, weight)| awaited[next] += weight);
        }
        let mut order = Vec::with_capacity(count);
        for cold in [false, true] {
            for start in (0..count).filter(|&block| self.cold[block] == cold) {
                let mut current = Some(start).filter(|&block| !placed[block]);
                while let Some(block) = current {
                    placed[block] = true;
                    order.push(block);
                    self.successors(block).for_each(|(next, weight)| awaited[next] -= weight);
                    let depth = self.source(block).loop_depth;
                    let follows = |&(next, weight): &(usize, f32)| {
                        !placed[next]
                            && self.cold[next] == cold
                            && self.source(next).loop_depth >= depth
                            && awaited[next] <= weight * 0.5
                    };
                    let best = self.successors(block).filter(follows).reduce(|a, b| if b.1 > a.1 { b } else { a });
                    current = best.map(|(next, _)| next);
                }
            }
        }
        order
    }

    /// A rotated loop ends in two blocks: its increment, and the test that used to open it.
    fn is_short_latch(&self, block: usize, aligned: &[bool]) -> bool {
        let short_end = |block: usize| {
            let (last, rest) = self.lir.insts[self.lir.blocks[block].insts.clone()].split_last()?;
            let is_cheap = |op: Op| matches!(op, Op::Alu { .. } | Op::Lea { .. } | Op::Nothing | Op::Poll);
            let is_plain = self.lir.blocks[block].entry_edge.is_none() && !self.lir.blocks[block].exception_in_rdx;
            (is_plain && rest.len() <= MAX_COPIED && rest.iter().all(|inst| is_cheap(inst.op))).then_some(last.op)
        };
        let branches_back = |block: usize| {
            matches!(short_end(block), Some(Op::Branch(Test::Compare { .. })))
                && self
                    .successors(block)
                    .any(|(next, weight)| aligned[next] && weight > self.source(block).frequency / 2.0)
        };
        match short_end(block) {
            Some(Op::Goto) => branches_back(self.targets[self.lir.blocks[block].first_edge]),
            _ => branches_back(block),
        }
    }

    /// Moves the test that opens a loop behind the jump that closes it. Returns the blocks to align.
    fn rotate_loops(&self, order: &mut [usize]) -> Vec<bool> {
        let mut aligned = vec![false; self.cold.len()];
        let mut positions = vec![usize::MAX; self.cold.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        for end in 0..order.len() {
            let latch = order[end];
            let is_backward = |&(next, weight): &(usize, f32)| {
                next <= latch
                    && positions[next] <= end
                    && self.source(next).loop_header == self.lir.blocks[next].source
                    && weight >= 0.25 * self.source(next).frequency
            };
            let Some((header, _)) = self.successors(latch).find(is_backward).filter(|_| !self.cold[latch]) else {
                continue;
            };
            let start = positions[header];
            let is_inside = |block: usize| (start..=end).contains(&positions[block]);
            let is_branch =
                |block: usize| matches!(self.lir.insts[self.lir.blocks[block].insts.end - 1].op, Op::Branch(_));
            let entries = self.graph[self.source(header).predecessors[0]].frequency;
            let is_long = self.source(header).frequency >= MANY_TRIPS * entries;
            // An opening block that leaves the loop, best for the block behind it.
            let mut test = None;
            if self.source(latch).successors.len() == 1 {
                test = (start..end).take(4).find(|&position| {
                    let mut targets = self.successors(order[position]).map(|(next, _)| next);
                    is_branch(order[position])
                        && self.source(order[position]).frequency >= 0.9 * self.source(header).frequency
                        && targets.any(|next| !is_inside(next) && (is_long || positions[next] == end + 1))
                });
            }
            if let Some(test) = test {
                order[start..=end].rotate_left(test + 1 - start);
                (start..=end).for_each(|position| positions[order[position]] = position);
            }
            aligned[order[start]] = is_long && self.source(header).frequency >= self.graph[Graph::ENTRY].frequency;
        }
        aligned
    }
}
