//! The order in which a method's bytecode is parsed: merges, loops and subroutines.

use roya_classfile::Instruction;
use roya_classfile::op::*;
use smallvec::SmallVec;

use super::Parser;
use super::analysis::Extent;
use super::frame::Frame;
use crate::Tier;
use crate::build::{Ended, Flow, Writes};
use crate::ir::*;

const MAX_NODES: usize = 60_000;
const MAX_STATE_VALUES: usize = 2_000_000;
const MAX_SUBROUTINE_DEPTH: usize = 32;

type Edges = Vec<(BlockId, Frame)>;

struct OpenLoop {
    extent: Extent,
    header: BlockId,
    entry_frequency: f32,
    /// The frame at the header.
    frame: Frame,
}

#[derive(Default)]
pub(super) struct Sweep {
    /// Open blocks by the bytecode that they lead to, in its order.
    waiting: Vec<(u32, Edges)>,
    /// Bytecodes before this one have been passed.
    position: u32,
    loops: Vec<OpenLoop>,
    /// The header of the loop whose first iteration has just been peeled.
    pub peeled: Option<u32>,
    /// In a subroutine: the `ret`s, by their return address.
    exits: Vec<(u32, BlockId, Frame)>,
}

impl Sweep {
    fn find(&self, bci: u32) -> Result<usize, usize> {
        self.waiting.binary_search_by_key(&bci, |entry| entry.0)
    }

    pub fn is_in_loop(&self) -> bool {
        !self.loops.is_empty()
    }

    /// Whether a jump leaves the innermost loop.
    pub fn leaves_loop(&self, target: u32) -> bool {
        self.loops.last().is_some_and(|open| !(open.extent.header..=open.extent.last).contains(&target))
    }
}

impl Parser<'_> {
    /// Leaves the current block waiting at a bytecode.
    pub(super) fn queue(&mut self, bci: u32, frame: Frame) {
        let (sweep, edge) = (&mut self.scope.sweep, (self.b.block(), frame));
        // However long a loop was guessed to run, it is left no more often than it is entered.
        if let Some(left) = sweep.loops.iter().find(|open| open.extent.last < bci) {
            let frequency = &mut self.b.graph[edge.0].frequency;
            *frequency = frequency.min(left.entry_frequency);
        }
        match sweep.find(bci) {
            Ok(at) => sweep.waiting[at].1.push(edge),
            Err(at) => sweep.waiting.insert(at, (bci, vec![edge])),
        }
    }

    /// Sends the current block to a bytecode.
    pub(super) fn jump(&mut self, bci: u32, frame: Frame) -> Ended {
        let Some(open) = self.scope.sweep.loops.iter().rfind(|open| open.extent.header == bci) else {
            self.queue(bci, frame);
            return Ended;
        };
        for (&phi, &value) in open.frame.row.iter().zip(&frame.row) {
            if phi != Value::NONE && self.b.graph[phi].op == Op::Phi && self.b.graph[phi].block == open.header {
                // Around subroutines a local can seem live when it is not, and then holds anything.
                let is_sound = value != Value::NONE && self.b.ty(value) == self.b.ty(phi);
                self.b.graph[phi].args.push(if is_sound { value } else { phi });
            }
        }
        self.b.goto(open.header);
        if open.frame.lock_values() != frame.lock_values() {
            self.give_up("its locking is not structured");
        }
        Ended
    }

    /// Parses until no edge is waiting.
    pub(super) fn run(&mut self) {
        while let Some((bci, mut edges)) = self.next_target() {
            if edges.iter().any(|(_, frame)| frame.locks != edges[0].1.locks || frame.row.len() != edges[0].1.row.len())
            {
                self.give_up("its locking is not structured");
            }
            if self.b.graph.nodes.len() > MAX_NODES || self.b.graph.state_values.len() > MAX_STATE_VALUES {
                self.give_up("its graph is too large");
            }
            if self.bailout.is_some() {
                return;
            }
            let extent = self.scope.analysis.loop_at(bci);
            if extent.is_none() && edges.len() > 1 {
                self.thread_jumps(bci, &mut edges);
            }
            if !edges.is_empty() {
                self.merge(bci, edges);
                let _ = extent.map_or(Ok(()), |extent| self.reach_loop(extent)).and_then(|()| self.straight_line(bci));
            }
        }
    }

    fn reach_loop(&mut self, extent: Extent) -> Flow {
        if self.may_prune_loop(extent) {
            let header = self.scope.analysis.clone().instructions(extent).next().expect("a loop has a header");
            self.begin_instruction(&header);
            return Err(self.deoptimize(Reason::Untaken));
        }
        if !self.peels(extent) {
            self.open_loop(extent);
        }
        Ok(())
    }

    fn next_target(&mut self) -> Option<(u32, Edges)> {
        let (sweep, analysis) = (&mut self.scope.sweep, &self.scope.analysis);
        let last_of = |header: u32| analysis.loop_at(header).map_or(header, |extent| extent.last);
        let at = loop {
            let ahead = sweep.find(sweep.position).unwrap_or_else(|at| at);
            let bci_at = |at: usize| sweep.waiting.get(at).map_or(u32::MAX, |entry| entry.0);
            // A header that was passed over is taken up once nothing waits inside its loop.
            if ahead > 0 && bci_at(ahead) > last_of(bci_at(ahead - 1)) {
                break ahead - 1;
            }
            let bci = sweep.waiting.get(ahead)?.0;
            if bci_at(ahead + 1) > last_of(bci) {
                break ahead;
            }
            sweep.position = bci + 1;
        };
        let (bci, edges) = sweep.waiting.remove(at);
        sweep.position = bci + 1;
        sweep.loops.retain(|open| open.extent.header < bci && bci <= open.extent.last);
        Some((bci, edges))
    }

    /// Parses a test or a return once for each edge where that spares a phi, as after an inlined predicate.
    fn thread_jumps(&mut self, bci: u32, edges: &mut Edges) {
        let Some(instruction) = Instruction::at(self.scope.info.code, bci) else { return };
        // A flag in a local, or the case number that a string switch has found, is loaded and then tested.
        let is_straight = |next| self.scope.sweep.find(next).is_err() && self.scope.analysis.loop_at(next).is_none();
        let load = Some(instruction).filter(|load| matches!(load.opcode, ILOAD | ALOAD) && is_straight(load.next));
        let Some(last) = load.map_or(Some(instruction), |load| Instruction::at(self.scope.info.code, load.next)) else {
            return;
        };
        for (block, frame) in std::mem::take(edges) {
            let top = load.map_or(frame.row.last(), |load| frame.row.get(usize::from(load.index))).copied();
            let is_worthwhile = match last.opcode {
                IFEQ..=IFLE | IFNULL | IFNONNULL | TABLESWITCH | LOOKUPSWITCH => {
                    top.is_some_and(|top| top != Value::NONE && self.b.graph.constant(top).is_some())
                }
                IRETURN | ARETURN => !self.callers.is_empty() && frame.locks == 0,
                GOTO => load.is_none() && last.target() > bci,
                _ => false,
            };
            if is_worthwhile {
                self.b.switch_to(block);
                self.scope.frame = frame;
                let _ = load.iter().chain([&last]).try_for_each(|instruction| {
                    self.begin_instruction(instruction);
                    self.instruction(instruction, true)
                });
            } else {
                edges.push((block, frame));
            }
        }
    }

    fn merge(&mut self, bci: u32, mut edges: Edges) {
        let analysis = &self.scope.analysis;
        let first = &mut edges[0].1;
        for local in (0..first.locals()).filter(|&local| !analysis.is_live(bci, local)) {
            first.row[local] = Value::NONE;
        }
        let row = self.b.merge(&edges);
        self.scope.frame = edges.swap_remove(0).1;
        self.scope.frame.row = row;
    }

    fn open_loop(&mut self, extent: Extent) {
        let entry_frequency = self.b.frequency();
        let writes = Writes { everything: true, finals: self.scope.info.name == b"<init>", ..Writes::default() };
        let header = self.b.begin_loop(self.trip_count(extent), &writes);
        let assigned = self.scope.analysis.assigned_in(extent);
        let (locals, stack_base) = (self.scope.frame.locals(), self.scope.frame.stack_base());
        for (slot, value) in self.scope.frame.row.iter_mut().enumerate() {
            if *value != Value::NONE && (slot >= stack_base || (slot < locals && assigned[slot])) {
                *value = self.b.append(Op::Phi, self.b.ty(*value), &[*value], None);
            }
        }
        let frame = self.scope.frame.clone();
        let state =
            Some(self.scope.state_at(&mut self.b.graph, extent.header, Resume::Before, &frame.row[stack_base..]));
        self.b.append(Op::Poll, Type::Void, &[], state);
        if let (Tier::Profiling { loop_counter, .. }, true) = (self.request.tier, self.callers.is_empty())
            && frame.row.len() == stack_base
        {
            self.b.append(Op::Tick(loop_counter, TickKind::Loop), Type::Void, &[], state);
        }
        self.scope.sweep.loops.push(OpenLoop { extent, header, entry_frequency, frame });
    }

    fn begin_instruction(&mut self, instruction: &Instruction) {
        let scope = &mut self.scope;
        (scope.bci, scope.next_bci, scope.top) = (instruction.bci, instruction.next, scope.frame.row.len());
        scope.state = None;
        scope.sweep.position = instruction.bci + 1;
    }

    /// Parses from `bci` until control branches or meets other edges.
    fn straight_line(&mut self, mut bci: u32) -> Flow {
        loop {
            let Some(instruction) = Instruction::at(self.scope.info.code, bci) else {
                self.give_up("its bytecode is malformed");
                return Err(Ended);
            };
            self.begin_instruction(&instruction);
            self.instruction(&instruction, false)?;
            self.scope.frame.row.truncate(self.scope.top);
            bci = instruction.next;
            let is_too_large = self.b.graph.state_values.len() > MAX_STATE_VALUES;
            if self.scope.sweep.find(bci).is_ok() || self.scope.analysis.loop_at(bci).is_some() || is_too_large {
                return Err(self.jump(bci, self.scope.frame.clone()));
            }
        }
    }

    /// `jsr`: parses a copy of the subroutine in a sweep of its own.
    pub(super) fn call_subroutine(&mut self, target: u32) -> Ended {
        let address = self.scope.next_bci;
        if self.scope.subroutines.contains(&address) || self.scope.subroutines.len() == MAX_SUBROUTINE_DEPTH {
            return self.deoptimize(Reason::Unresolved);
        }
        let value = self.b.int(address as i32);
        let outer = std::mem::take(&mut self.scope.sweep);
        self.scope.subroutines.push(address);
        self.queue(target, self.frame_with(value));
        self.run();
        self.scope.subroutines.pop();
        for (exit, block, frame) in std::mem::replace(&mut self.scope.sweep, outer).exits {
            if exit == address {
                self.b.switch_to(block);
                self.jump(exit, frame);
            } else {
                self.scope.sweep.exits.push((exit, block, frame));
            }
        }
        Ended
    }

    /// `ret`.
    pub(super) fn leave_subroutine(&mut self, address: Value) -> Ended {
        let candidates: SmallVec<[u32; 4]> = self.scope.subroutines.iter().rev().copied().collect();
        for candidate in candidates {
            let test = crate::build::Test(Cond::Eq, address, self.b.int(candidate as i32));
            let [same, other] = self.b.branch(test, 0.9);
            self.scope.sweep.exits.extend(same.map(|block| (candidate, block, self.scope.frame.clone())));
            let Some(other) = other else { return Ended };
            self.b.switch_to(other);
        }
        self.deoptimize(Reason::Unresolved)
    }
}
