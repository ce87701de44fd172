//! What the parser must know of a method before it starts: its loops and the liveness of its locals.
//!
//! A loop here is only a range of bytecode that a backward edge spans, widened so that the ranges nest. That is enough
//! to place phis; the true loops are found later in the graph.

use roya_classfile::op::*;
use roya_classfile::{Instruction, Instructions};

use crate::host::{Handler, Host, MethodId};
use crate::ir::Type;

/// The types of the `iload`..`aload` family, in the order of the opcodes.
pub const LOCAL_TYPES: [Type; 5] = [Type::Int, Type::Long, Type::Float, Type::Double, Type::Ref];

/// A bound on the cost of one pass over a method.
const MAX_WORK: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Extent {
    pub header: u32,
    /// The last bytecode inside.
    pub last: u32,
}

pub struct Analysis<'h> {
    code: &'h [u8],
    pub handlers: Vec<Handler>,
    /// Sorted by header.
    pub loops: Vec<Extent>,
    /// The bytecodes that follow a `jsr`.
    return_sites: Vec<u32>,
    /// For each bytecode index, `words` words with a bit for each local that is live before it.
    live: Vec<u64>,
    words: usize,
}

fn can_throw(opcode: u8) -> bool {
    matches!(opcode, LDC..=LDC2_W | IALOAD..=SALOAD | IASTORE..=SASTORE | IDIV | LDIV | IREM | LREM)
        || matches!(opcode, GETSTATIC..=MONITORENTER | MULTIANEWARRAY)
}

/// The locals that an instruction overwrites.
fn stored_locals(instruction: &Instruction) -> std::ops::Range<usize> {
    let first = usize::from(instruction.index);
    match instruction.opcode {
        opcode @ ISTORE..=ASTORE => first..first + LOCAL_TYPES[usize::from(opcode - ISTORE)].slots(),
        _ => 0..0,
    }
}

/// The type at which an instruction reads its local.
fn loaded_type(instruction: &Instruction) -> Option<Type> {
    match instruction.opcode {
        opcode @ ILOAD..=ALOAD => Some(LOCAL_TYPES[usize::from(opcode - ILOAD)]),
        IINC | RET => Some(Type::Int),
        _ => None,
    }
}

impl<'h> Analysis<'h> {
    /// Gives up on a method that would take too long to analyse.
    pub fn new(host: &'h dyn Host, method: MethodId) -> Option<Self> {
        let (handlers, watched, method) = (host.handlers(method), &host.watched_locals(method), host.method(method));
        let (code, words) = (method.code, usize::from(method.max_locals).div_ceil(64).max(1));
        let work = code.len().max(1) * (words + handlers.len() / 16);
        if work > MAX_WORK {
            return None;
        }
        let live = vec![0; code.len() * words];
        let mut analysis = Analysis { code, handlers, loops: Vec::new(), return_sites: Vec::new(), live, words };
        let mut instructions = Vec::with_capacity(code.len());
        instructions.extend(Instructions::new(code));
        analysis.find_loops(&instructions);
        let is_one_pass = analysis.loops.is_empty() && !analysis.has_subroutines();
        for _ in 0..16 * MAX_WORK / work {
            if !analysis.propagate_liveness(&instructions, watched) || is_one_pass {
                return Some(analysis);
            }
        }
        None
    }

    pub fn has_subroutines(&self) -> bool {
        !self.return_sites.is_empty()
    }

    pub fn handlers_at(&self, bci: u32) -> impl Iterator<Item = &Handler> {
        self.handlers.iter().filter(move |handler| (handler.start.into()..handler.end.into()).contains(&bci))
    }

    /// Visits where an instruction may go, and says whether it gets there by throwing.
    #[inline]
    fn for_each_successor(&self, instruction: &Instruction, mut visit: impl FnMut(u32, bool)) {
        if instruction.falls_through() {
            visit(instruction.next, false);
        }
        instruction.for_each_target(|target| visit(target, false));
        if instruction.opcode == RET {
            self.return_sites.iter().for_each(|&site| visit(site, false));
        }
        if !self.handlers.is_empty() {
            self.handlers_at(instruction.bci).for_each(|handler| visit(handler.handler.into(), true));
        }
    }

    fn find_loops(&mut self, instructions: &[Instruction]) {
        let mut loops = Vec::new();
        for instruction in instructions.iter().filter(|instruction| !matches!(instruction.opcode, JSR | RET)) {
            self.for_each_successor(instruction, |header, by_throwing| {
                if header <= instruction.bci && (!by_throwing || can_throw(instruction.opcode)) {
                    loops.push(Extent { header, last: instruction.bci });
                }
            });
        }
        loops.sort_unstable_by_key(|extent| (extent.header, !extent.last));
        loops.dedup_by_key(|extent| extent.header);
        let mut later: Vec<Extent> = Vec::new();
        for extent in loops.iter_mut().rev() {
            while let Some(inner) = later.pop_if(|inner| inner.header <= extent.last) {
                extent.last = extent.last.max(inner.last);
            }
            later.push(*extent);
        }
        self.loops = loops;
        let calls = instructions.iter().filter(|instruction| instruction.opcode == JSR);
        self.return_sites = calls.map(|call| call.next).filter(|&site| (site as usize) < self.code.len()).collect();
    }

    /// One backward pass. Returns whether it changed anything.
    fn propagate_liveness(&mut self, instructions: &[Instruction], watched: &[(std::ops::Range<u32>, u16)]) -> bool {
        let mut changed = false;
        for word in 0..self.words {
            let bit = |local: usize| u64::from(local / 64 == word) << (local % 64);
            for instruction in instructions.iter().rev() {
                let mut live = [0, 0];
                self.for_each_successor(instruction, |next, by_throwing| {
                    live[usize::from(by_throwing)] |= self.live.get(next as usize * self.words + word).unwrap_or(&0);
                });
                let written: u64 = stored_locals(instruction).map(bit).sum();
                let read = if loaded_type(instruction).is_some() { bit(instruction.index.into()) } else { 0 };
                let in_scope = watched.iter().filter(|(scope, _)| scope.contains(&instruction.bci));
                let read = in_scope.fold(read, |read, &(_, local)| read | bit(local.into()));
                let live = (live[0] & !written) | live[1] | read;
                changed |=
                    std::mem::replace(&mut self.live[instruction.bci as usize * self.words + word], live) != live;
            }
        }
        changed
    }

    #[inline]
    pub fn is_live(&self, bci: u32, local: usize) -> bool {
        self.live[bci as usize * self.words + local / 64] >> (local % 64) & 1 != 0
    }

    pub fn loop_at(&self, header: u32) -> Option<Extent> {
        self.loops.binary_search_by_key(&header, |extent| extent.header).ok().map(|at| self.loops[at])
    }

    pub fn instructions(&self, extent: Extent) -> impl Iterator<Item = Instruction<'h>> + use<'h> {
        Instructions::between(self.code, extent.header, self.code.len() as u32)
            .take_while(move |instruction| instruction.bci <= extent.last)
    }

    /// Which locals a loop may assign.
    pub fn assigned_in(&self, extent: Extent) -> Vec<bool> {
        let mut assigned = vec![false; self.words * 64 + 1];
        for instruction in self.instructions(extent) {
            match instruction.opcode {
                JSR => assigned.fill(true),
                IINC => assigned[usize::from(instruction.index)] = true,
                _ => assigned[stored_locals(&instruction)].fill(true),
            }
        }
        assigned
    }

    /// Walks the code that `start` leads to, each instruction once. `step` gives the state after an instruction, or
    /// `None` to go on only to its handlers.
    fn explore<S: Copy>(&self, start: u32, state: S, mut step: impl FnMut(&Instruction, S) -> Option<S>) {
        let mut seen = vec![false; self.code.len()];
        let mut work = vec![(start, state)];
        while let Some((bci, before)) = work.pop() {
            let Some(instruction) = Instruction::at(self.code, bci) else { continue };
            if !std::mem::replace(&mut seen[bci as usize], true) {
                let after = step(&instruction, before);
                self.for_each_successor(&instruction, |next, by_throwing| {
                    work.extend(if by_throwing { Some(before) } else { after }.map(|state| (next, state)));
                });
            }
        }
    }

    /// The type of a live local, which the first instruction to read it shows.
    pub fn type_of_local(&self, bci: u32, local: usize) -> Option<Type> {
        let mut found = None;
        self.explore(bci, (), |instruction, ()| {
            found = found.or(loaded_type(instruction).filter(|_| usize::from(instruction.index) == local));
            (found.is_none() && !stored_locals(instruction).contains(&local)).then_some(())
        });
        found
    }

    /// How many monitors the method's own code holds at a bytecode.
    pub fn lock_depth(&self, bci: u32) -> Option<usize> {
        let mut found = None;
        self.explore(0, 0usize, |instruction, depth| {
            found = found.or((instruction.bci == bci).then_some(depth));
            match instruction.opcode {
                MONITORENTER => Some(depth + 1),
                MONITOREXIT => depth.checked_sub(1),
                _ => Some(depth),
            }
        });
        found
    }
}
