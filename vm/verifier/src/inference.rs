//! Verification by type inference (JVMS 4.10.2), for class files without stack maps.
//!
//! Frames that differ in their return addresses are kept apart instead of being merged, so a subroutine is checked
//! once for each chain of calls that reaches it, and needs no rules of its own.

use std::collections::BTreeSet;

use roya_classfile::{BasicType, ControlFlow, Instruction, Liveness, op};

use crate::error::{Verified, refuse, require};
use crate::frame::Frame;
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::types::Type;

struct Inference<'a> {
    flow: ControlFlow,
    liveness: Liveness,
    /// For each block, its frames on entry.
    entries: Vec<Vec<Frame<'a>>>,
    /// The block and position of each frame that has changed since it was last followed.
    pending: BTreeSet<(usize, usize)>,
}

fn return_addresses<'a>(frame: &Frame<'a>) -> impl Iterator<Item = (bool, usize, Type<'a>)> {
    let locals = frame.locals.iter().enumerate().map(|(slot, &value)| (false, slot, value));
    let stack = frame.stack.iter().enumerate().map(|(slot, &value)| (true, slot, value));
    locals.chain(stack).filter(|(_, _, value)| matches!(value, Type::ReturnAddress(_)))
}

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    pub fn infer(&mut self) -> Verified<(), H::Error> {
        let flow = ControlFlow::new(&self.code);
        self.spend(flow.blocks().len() * usize::from(self.code.max_locals / 64))?;
        let liveness = Liveness::new(&self.code, &flow);
        let entries = vec![Vec::new(); flow.blocks().len()];
        let mut state = Inference { flow, liveness, entries, pending: BTreeSet::new() };
        self.arrive(&mut state, 0, self.frame.clone())?;
        while let Some((block, position)) = state.pending.pop_first() {
            self.frame.clone_from(&state.entries[block][position]);
            self.locals_changed = true;
            for instruction in state.flow.instructions(&self.code, block) {
                self.bci = instruction.bci;
                self.spend(1)?;
                if self.locals_changed {
                    self.enter_handlers(&mut state)?;
                }
                self.execute(&instruction)?;
                if self.has_constructed(&instruction) {
                    self.enter_handlers(&mut state)?;
                }
                if instruction.bci == state.flow.blocks()[block].last {
                    self.leave_block(&mut state, &instruction)?;
                }
            }
        }
        self.check_unreached(&state)
    }

    /// Code that nothing reaches has no types, but its operands must still be legal.
    fn check_unreached(&mut self, state: &Inference<'a>) -> Verified<(), H::Error> {
        self.frame = Frame::default();
        for block in (0..state.entries.len()).filter(|&block| state.entries[block].is_empty()) {
            for instruction in state.flow.instructions(&self.code, block) {
                self.bci = instruction.bci;
                self.check_operands(&instruction)?;
            }
        }
        Ok(())
    }

    fn enter_handlers(&mut self, state: &mut Inference<'a>) -> Verified<(), H::Error> {
        let bci = self.bci;
        self.locals_changed = false;
        for handler in self.code.handlers().filter(|handler| handler.covers(bci)) {
            require(self.code.max_stack > 0, "Operand stack overflow")?;
            let frame = Frame { stack: vec![self.caught_type(handler)], ..self.frame.clone() };
            self.arrive(state, handler.handler.into(), frame)?;
        }
        Ok(())
    }

    fn leave_block(&mut self, state: &mut Inference<'a>, last: &Instruction<'_>) -> Verified<(), H::Error> {
        let mut targets = Vec::from_iter(last.falls_through().then_some(last.next));
        last.for_each_target(|target| targets.push(target));
        if last.opcode == op::RET {
            match self.frame.local(self.check_local_index(last.index, BasicType::Int)?) {
                Type::ReturnAddress(bci) => targets.push(bci.into()),
                _ => return refuse(format!("Register {} does not contain return address", last.index)),
            }
        }
        targets.into_iter().try_for_each(|target| self.arrive(state, target, self.frame.clone()))
    }

    /// Merges `frame` into those of the block at `bci`.
    fn arrive(&mut self, state: &mut Inference<'a>, bci: u32, mut frame: Frame<'a>) -> Verified<(), H::Error> {
        require((bci as usize) < self.code.bytecode.len(), "Falling off the end of the code")?;
        let block = state.flow.block_at(bci);
        let (live, entries) = (state.liveness.live_in(block), &mut state.entries[block]);
        self.spend((1 + frame.locals.len() + frame.stack.len()) * (1 + entries.len()))?;
        // A dead local would load classes for a merge that nothing reads, or keep frames apart for nothing.
        for (_, value) in frame.locals.iter_mut().enumerate().filter(|&(slot, _)| !live.contains(slot)) {
            *value = Type::Top;
        }
        mend_halves(&mut frame.locals);
        let position = entries.iter().position(|known| return_addresses(known).eq(return_addresses(&frame)));
        let changed = match position {
            Some(position) => self.merge(&mut entries[position], &frame)?,
            None => {
                entries.push(frame);
                true
            }
        };
        if changed {
            state.pending.insert((block, position.unwrap_or(entries.len() - 1)));
        }
        Ok(())
    }

    /// Returns whether `known` changed.
    fn merge(&mut self, known: &mut Frame<'a>, frame: &Frame<'a>) -> Verified<bool, H::Error> {
        if known.stack.len() != frame.stack.len() {
            return refuse(format!("Inconsistent stack height {} != {}", frame.stack.len(), known.stack.len()));
        }
        let mut changed = frame.this_uninitialized && !known.this_uninitialized;
        known.this_uninitialized |= frame.this_uninitialized;
        for (slot, value) in known.locals.iter_mut().enumerate() {
            let joined = self.classes.join(*value, frame.local(slot))?;
            changed |= std::mem::replace(value, joined) != joined;
        }
        mend_halves(&mut known.locals);
        for (value, &other) in known.stack.iter_mut().zip(&frame.stack) {
            let joined = self.classes.join(*value, other)?;
            require(joined != Type::Top, "Mismatched stack types")?;
            changed |= std::mem::replace(value, joined) != joined;
        }
        Ok(changed)
    }
}

/// Spoils what is left of each long or double that has lost a half.
fn mend_halves(locals: &mut [Type<'_>]) {
    for slot in 1..locals.len() {
        match (locals[slot - 1].is_wide(), locals[slot] == Type::SecondHalf) {
            (true, false) => locals[slot - 1] = Type::Top,
            (false, true) => locals[slot] = Type::Top,
            _ => {}
        }
    }
}
