//! Basic blocks and the edges between them.

use std::ops::Range;

use crate::{Code, Handler, Instruction, Instructions, SlotSet, op};

/// The instructions in `start..end`, all covered by the same exception handlers.
#[derive(Clone, Debug)]
pub struct Block {
    pub start: u32,
    pub end: u32,
    /// The bci of the last instruction.
    pub last: u32,
    successors: Range<u32>,
    handlers: Range<u32>,
}

/// The control-flow graph of valid code. Blocks are numbered in bytecode order, and block 0 is the entry.
///
/// A `jsr` leads to its subroutine, and a `ret` to the instruction after each `jsr` whose address its local may hold.
#[derive(Debug)]
pub struct ControlFlow {
    blocks: Vec<Block>,
    /// Lists of successors and of handlers, which blocks may share.
    edges: Vec<u16>,
    has_subroutines: bool,
}

/// The instruction after a `jsr`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReturnPoint {
    /// The local that takes the address, if storing it is the first thing that the subroutine does.
    local: Option<u16>,
    bci: u32,
}

impl ReturnPoint {
    fn after(jsr: &Instruction<'_>, code: &Code<'_>) -> Self {
        let store = Instruction::at(code.bytecode, jsr.target()).filter(|first| first.opcode == op::ASTORE);
        Self { local: store.map(|store| store.index), bci: jsr.next }
    }

    /// The positions of those among the sorted `points` to which `ret local` may lead.
    ///
    /// Nothing loads a return address, so it stays in its local. Were every `ret` to lead everywhere, the address of
    /// each subroutine that calls another would seem live throughout the method, and multiply the states of each block.
    fn through(local: u16, points: &[Self]) -> Range<usize> {
        if points.first().is_some_and(|point| point.local.is_none()) {
            return 0..points.len();
        }
        let local = Some(local);
        points.partition_point(|point| point.local < local)..points.partition_point(|point| point.local <= local)
    }
}

impl ControlFlow {
    pub fn new(code: &Code<'_>) -> Self {
        let mut leaders = SlotSet::new(code.bytecode.len() + 1);
        let mut return_points = Vec::new();
        for instruction in code.instructions() {
            instruction.for_each_target(|target| leaders.set(target as usize, true));
            if instruction.is_branch() || !instruction.falls_through() {
                leaders.set(instruction.next as usize, true);
            }
            if instruction.opcode == op::JSR {
                return_points.push(ReturnPoint::after(&instruction, code));
            }
        }
        let mut try_bounds = SlotSet::new(code.bytecode.len());
        for Handler { start, end, handler, .. } in code.handlers() {
            [start, end].into_iter().for_each(|bci| try_bounds.set(bci.into(), true));
            [start, end, handler].into_iter().for_each(|bci| leaders.set(bci.into(), true));
        }
        leaders.set(code.bytecode.len(), true);

        let (mut blocks, mut terminators, mut start) = (Vec::new(), Vec::new(), 0);
        for last in code.instructions().filter(|instruction| leaders.contains(instruction.next as usize)) {
            blocks.push(Block { start, end: last.next, last: last.bci, successors: 0..0, handlers: 0..0 });
            terminators.push(last);
            start = last.next;
        }

        let mut flow = Self { blocks, edges: Vec::new(), has_subroutines: !return_points.is_empty() };
        return_points.retain(|point| point.bci < start);
        return_points.sort_unstable();
        // These edges come first, so each has the position of its return point.
        flow.add_edges(return_points.iter().map(|point| point.bci));
        let (mut targets, mut handlers) = (Vec::new(), 0..0);
        for (block, last) in terminators.iter().enumerate() {
            if last.falls_through() && last.next < start {
                targets.push(last.next);
            }
            last.for_each_target(|target| targets.push(target));
            flow.blocks[block].successors = if last.opcode == op::RET {
                let returns = ReturnPoint::through(last.index, &return_points);
                returns.start as u32..returns.end as u32
            } else {
                flow.add_edges(targets.drain(..))
            };
            if try_bounds.contains(flow.blocks[block].start as usize) {
                let covering = code.handlers().filter(|handler| handler.covers(last.bci));
                handlers = flow.add_edges(covering.map(|handler| handler.handler.into()));
            }
            flow.blocks[block].handlers = handlers.clone();
        }
        flow
    }

    fn add_edges(&mut self, targets: impl Iterator<Item = u32>) -> Range<u32> {
        let first = self.edges.len() as u32;
        for target in targets {
            self.edges.push(self.block_at(target) as u16);
        }
        first..self.edges.len() as u32
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn has_subroutines(&self) -> bool {
        self.has_subroutines
    }

    /// The number of the block that holds `bci`.
    pub fn block_at(&self, bci: u32) -> usize {
        self.blocks.partition_point(|block| block.start <= bci).saturating_sub(1)
    }

    pub fn instructions<'a>(&self, code: &Code<'a>, block: usize) -> Instructions<'a> {
        Instructions::between(code.bytecode, self.blocks[block].start, self.blocks[block].end)
    }

    fn edges(&self, range: &Range<u32>) -> impl ExactSizeIterator<Item = usize> + Clone + use<'_> {
        self.edges[range.start as usize..range.end as usize].iter().map(|&block| block.into())
    }

    /// Where control goes without an exception: the next block first if it can fall through, then the branch's
    /// target, or a switch's default and cases. A block may appear more than once.
    pub fn successors(&self, block: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.edges(&self.blocks[block].successors)
    }

    /// The handler block of each exception-table row that covers `block`, in the table's order.
    pub fn handlers(&self, block: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.edges(&self.blocks[block].handlers)
    }

    /// The reachable blocks, each after those that it leads to, back edges apart.
    pub fn postorder(&self) -> Vec<usize> {
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut seen = SlotSet::new(self.blocks.len());
        let visit = |block| (block, self.successors(block).chain(self.handlers(block)));
        let mut path = Vec::from_iter((!self.blocks.is_empty()).then(|| visit(0)));
        seen.set(0, true);
        while let Some((block, edges)) = path.last_mut() {
            if let Some(next) = edges.find(|&next| !seen.contains(next)) {
                seen.set(next, true);
                path.push(visit(next));
            } else {
                order.push(*block);
                path.pop();
            }
        }
        order
    }
}
