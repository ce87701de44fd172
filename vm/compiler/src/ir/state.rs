//! Frame states: what the interpreter needs in order to take over from compiled code.

use super::{Kind, Value};
use crate::host::{ClassId, MethodId};

/// How the interpreter goes on in a frame.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Resume {
    /// By executing the bytecode at `bci`. The result of a runtime call with such a state is dropped.
    Before,
    /// The invoke at `bci` is in progress and its arguments are off the stack: its result is pushed and the next
    /// bytecode runs. Every caller's state is of this kind.
    InCall,
    /// By throwing, at `bci`, the exception that is alone on the stack. Only in `Deoptimize`.
    Throw,
}

/// One Java frame, with those of the methods it is inlined into behind `caller`.
///
/// Its values ([`Graph::state_values`](super::Graph::state_values)) are the locals, then the operand stack from the
/// bottom, then the locked objects from the outermost; a synchronized method's own lock is the first. A dead slot and
/// the second slot of a `long` or `double` hold [`Value::NONE`]. A return address is an `Int` bytecode index.
#[derive(Clone, Copy, Debug)]
pub struct FrameState {
    pub method: MethodId,
    pub bci: u32,
    pub resume: Resume,
    pub caller: Option<super::StateId>,
    pub locals: u16,
    pub stack: u16,
    pub locks: u16,
    /// Bit `n` says that lock `n` was never taken, so that deoptimisation must take it.
    pub elided_locks: u32,
    pub(crate) first_value: u32,
    /// The range of `Graph::virtuals` that describes the virtual objects of the whole chain.
    pub(crate) virtuals: (u32, u32),
}

impl FrameState {
    pub(crate) fn value_range(&self) -> std::ops::Range<usize> {
        let first = self.first_value as usize;
        first..first + self.locals as usize + self.stack as usize + self.locks as usize
    }
}

/// The contents, at one state, of an object that deoptimisation must allocate.
#[derive(Clone, Debug)]
pub struct VirtualObject {
    /// The [`Op::Virtual`](super::Op::Virtual) node that stands for it in slots and in fields.
    pub id: Value,
    pub class: ClassId,
    /// The length, if it is an array.
    pub length: Option<u32>,
    /// Whether it is the result of a `valueOf` method, so that a small value must come from the cache of boxes.
    pub cached_box: bool,
    /// Fields and elements that are not listed are zero.
    pub fields: Vec<VirtualField>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct VirtualField {
    /// Bytes from the start of the object.
    pub offset: u32,
    pub kind: Kind,
    pub value: Value,
}
