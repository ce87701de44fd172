//! What an instruction's symbolic reference resolves to.

use crate::LowAddress;

/// How a field is stored. Floats and doubles move as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Float,
    Long,
    Double,
    Reference,
}

/// How a call finds its target from the resolved method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// The method itself, with no receiver.
    Static,
    /// The method itself, on a receiver that must not be null.
    Direct,
    /// The receiver's vtable entry at the method's `vtable_offset`.
    Virtual,
    /// The receiver's cache entry for the method.
    Interface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolved {
    /// A field instruction. A static field is at `offset` in the object that the root slot `mirror` holds.
    Field { offset: u32, kind: FieldKind, volatile: bool, mirror: Option<LowAddress> },
    /// Any invocation, whatever its opcode.
    Call {
        method: LowAddress,
        dispatch: Dispatch,
        /// A root slot whose object is passed as one more, last argument, which `arg_slots` counts.
        appendix: Option<LowAddress>,
        /// An interface that the receiver must implement, where dispatch alone does not show it.
        /// If it does not, the call raises [`Fault::ReceiverCheck`](crate::Fault::ReceiverCheck).
        receiver_check: Option<LowAddress>,
    },
    /// `new`, of instances of `size` bytes.
    New { hub: LowAddress, size: u32 },
    /// `checkcast` and `instanceof`; for `newarray`, `anewarray` and `multianewarray`, the array's class.
    Class { hub: LowAddress },
    /// `ldc` of an object, which may be null: the root slot that holds it.
    Object { slot: LowAddress },
    /// `ldc` of a number: its bits.
    Number { bits: u64 },
}
