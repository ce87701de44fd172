//! The abstract frame: which value each local, lock and stack slot holds.

use smallvec::SmallVec;

use super::{Parser, Scope};
use crate::build::{Ended, Flow, Test};
use crate::ir::*;

/// The locals, the locked objects and the operand stack, in one row.
pub(super) struct Frame {
    pub row: SmallVec<[Value; 16]>,
    locals: u16,
    pub locks: u16,
}

impl Clone for Frame {
    fn clone(&self) -> Frame {
        Frame { row: SmallVec::from_slice(&self.row), ..*self }
    }
}

impl AsRef<[Value]> for Frame {
    fn as_ref(&self) -> &[Value] {
        &self.row
    }
}

impl Frame {
    pub fn new(locals: usize) -> Frame {
        Frame { row: smallvec::smallvec![Value::NONE; locals], locals: locals as u16, locks: 0 }
    }

    pub fn locals(&self) -> usize {
        self.locals.into()
    }

    pub fn stack_base(&self) -> usize {
        self.locals() + usize::from(self.locks)
    }

    pub fn lock_values(&self) -> &[Value] {
        &self.row[self.locals()..self.stack_base()]
    }

    pub fn push_lock(&mut self, object: Value) {
        self.row.insert(self.stack_base(), object);
        self.locks += 1;
    }

    pub fn pop_lock(&mut self) -> Value {
        self.locks -= 1;
        self.row.remove(self.stack_base())
    }
}

impl Scope<'_> {
    /// A state with the frame's live locals, its locks and the given stack.
    pub fn state_at(&self, graph: &mut Graph, bci: u32, resume: Resume, stack: &[Value]) -> StateId {
        let parts = [&self.frame.row[..self.frame.locals()], stack, self.frame.lock_values()];
        let state = graph.add_state((self.method, bci, resume), self.caller, parts);
        for (local, value) in graph.state_values_mut(state)[..self.frame.locals()].iter_mut().enumerate() {
            if !self.analysis.is_live(bci, local) {
                *value = Value::NONE;
            }
        }
        if self.has_unallocated_objects {
            super::allocation::describe_unallocated_objects(graph, state);
        }
        state
    }

    /// The state from which the interpreter would run the current instruction.
    pub fn state(&mut self, graph: &mut Graph) -> StateId {
        let stack = &self.frame.row[self.frame.stack_base()..];
        let state = self.state.unwrap_or_else(|| self.state_at(graph, self.bci, Resume::Before, stack));
        self.state = Some(state);
        state
    }

    /// What the instruction has left on the stack so far.
    pub fn stack(&self) -> &[Value] {
        &self.frame.row[self.frame.stack_base()..self.top]
    }
}

impl Parser<'_> {
    pub(super) fn state(&mut self) -> StateId {
        self.scope.state(&mut self.b.graph)
    }

    /// The state during the call that the current instruction makes, whose arguments have been popped.
    pub(super) fn call_state(&mut self) -> StateId {
        self.scope.state_at(&mut self.b.graph, self.scope.bci, Resume::InCall, self.scope.stack())
    }

    pub(super) fn guard(&mut self, test: Test, reason: Reason) -> Flow {
        self.b.guard(test, reason, |graph| self.scope.state(graph))
    }

    /// Leaves the current instruction to the interpreter.
    pub(super) fn deoptimize(&mut self, reason: Reason) -> Ended {
        let state = self.state();
        self.b.deoptimize(reason, state)
    }

    pub(super) fn resolved<T>(&mut self, answer: Option<T>) -> Flow<T> {
        answer.ok_or_else(|| self.deoptimize(Reason::Unresolved))
    }

    pub(super) fn has_trapped(&self, reason: Reason) -> bool {
        self.host.has_trapped(self.scope.method, self.scope.bci, reason)
    }

    pub(super) fn pop(&mut self) -> Value {
        self.pop_typed(Type::Int)
    }

    pub(super) fn pop_typed(&mut self, ty: Type) -> Value {
        self.scope.top -= ty.slots();
        self.scope.frame.row[self.scope.top]
    }

    /// Pushes a value; for [`Value::NONE`], nothing.
    pub(super) fn push(&mut self, value: Value) {
        let row = &mut self.scope.frame.row;
        row.truncate(self.scope.top);
        if value != Value::NONE {
            row.push(value);
            if self.b.ty(value).slots() == 2 {
                row.push(Value::NONE);
            }
        }
        self.scope.top = row.len();
    }

    /// A copy of the frame as the instruction has left it, with one more value pushed.
    pub(super) fn frame_with(&self, value: Value) -> Frame {
        let mut frame = self.scope.frame.clone();
        frame.row.truncate(self.scope.top);
        let slots = if value == Value::NONE { 0 } else { self.b.ty(value).slots() };
        frame.row.extend_from_slice(&[value, Value::NONE][..slots]);
        frame
    }

    /// Locks an object. If the frame is deoptimised meanwhile, it resumes at `next_bci`.
    pub(super) fn lock(&mut self, object: Value, next_bci: u32) {
        self.scope.frame.push_lock(object);
        self.scope.top += 1;
        let state = self.scope.state_at(&mut self.b.graph, next_bci, Resume::Before, self.scope.stack());
        self.b.emit(Op::MonitorEnter, Type::Void, &[object], Some(state));
    }
}
