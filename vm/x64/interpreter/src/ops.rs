//! The interpreter's instruction set, and the numbering of its handlers.
//!
//! An operation is a JVM opcode or one of the quick operations below. Opcodes that differ only in type share one
//! operation: `ILOAD` moves any one slot and `LLOAD` any two. An opcode with a symbolic reference means "unresolved".

use roya_abi::{Dispatch, FieldKind};
pub use roya_classfile::op::*;

macro_rules! quick_operations {
    (@after $previous:expr;) => {};
    (@after $previous:expr; $(#[$doc:meta])* $name:ident $($rest:tt)*) => {
        $(#[$doc])* pub const $name: u8 = $previous + 1;
        quick_operations!(@after $name; $($rest)*);
    };
    ($names:ident after $previous:expr; $($(#[$doc:meta])* $name:ident)*) => {
        quick_operations!(@after $previous; $($(#[$doc])* $name)*);
        const $names: &[&str] = &[$(stringify!($name)),*];
    };
}

quick_operations! { DATA_NAMES after JSR_W;
    /// Pushes the operand.
    CONST
    /// Pushes the 64 bits at the operand.
    CONST2
    /// Pushes the object in the root slot at the operand. A static field's access starts with one, for its mirror.
    ROOT
    /// The operand of a field access is its offset.
    GET_BYTE GET_CHAR GET_SHORT GET_INT GET_LONG GET_REF
    /// The first of four groups of stores: see [`put_field`].
    PUT_BOOLEAN PUT_BYTE PUT_SHORT PUT_INT PUT_LONG PUT_REF
}

quick_operations! { OTHER_NAMES after LAST_PUT;
    /// The operand is the hub, and the small operand the size.
    NEW_INLINE
    NEW_IN_RUNTIME
    /// The operand is the array's hub, and the small operand the logarithm of an element's size.
    NEW_ARRAY
    /// The small operand is the number of dimensions.
    NEW_MULTI_ARRAY
    /// The operand of a type test is the hub. The small one is its `check_offset`.
    CAST_BY_DISPLAY CAST_BY_CACHE TEST_BY_DISPLAY TEST_BY_CACHE
    /// A `goto` that counts and polls. Every backward branch passes through one.
    BACK_EDGE
    /// What that is until the code has been fused.
    COLD_BACK_EDGE
    /// Precedes each return of a method that takes locks. The small operand is 1 if it is synchronized.
    RELEASE_LOCKS
    RETURN_BOOLEAN
    /// The operand is a [`LinkedCall`](crate::quicken::LinkedCall), and the small one the handler that completes the call.
    LINKED_CALL
}

const PUT_KINDS: u8 = PUT_REF - PUT_BOOLEAN + 1;

pub fn get_field(kind: FieldKind) -> u8 {
    match kind {
        FieldKind::Boolean | FieldKind::Byte => GET_BYTE,
        FieldKind::Char => GET_CHAR,
        FieldKind::Short => GET_SHORT,
        FieldKind::Int | FieldKind::Float => GET_INT,
        FieldKind::Long | FieldKind::Double => GET_LONG,
        FieldKind::Reference => GET_REF,
    }
}

/// A static store finds its object above the value, where `ROOT` left it.
pub fn put_field(kind: FieldKind, is_static: bool, volatile: bool) -> u8 {
    let plain = match kind {
        FieldKind::Boolean => PUT_BOOLEAN,
        FieldKind::Byte => PUT_BYTE,
        FieldKind::Char | FieldKind::Short => PUT_SHORT,
        FieldKind::Int | FieldKind::Float => PUT_INT,
        FieldKind::Long | FieldKind::Double => PUT_LONG,
        FieldKind::Reference => PUT_REF,
    };
    plain + PUT_KINDS * (u8::from(is_static) + 2 * u8::from(volatile))
}

/// The inverse of [`put_field`]: the plain operation, whether it is static, and whether it is volatile.
pub fn put_field_parts(op: u8) -> (u8, bool, bool) {
    let (group, kind) = ((op - PUT_BOOLEAN) / PUT_KINDS, (op - PUT_BOOLEAN) % PUT_KINDS);
    (PUT_BOOLEAN + kind, group & 1 != 0, group & 2 != 0)
}

pub const LAST_PUT: u8 = PUT_BOOLEAN + 4 * PUT_KINDS - 1;

/// An instruction's name, for profiles.
pub fn describe(handler: Handler) -> String {
    let Ok(op) = u8::try_from(handler) else {
        let Call { dispatch, arg_slots, result_slots } = Call::of(handler);
        return format!("call_{dispatch:?}_{arg_slots}_{result_slots}").to_lowercase();
    };
    match op {
        ..=JSR_W => name(op),
        CONST..=PUT_REF => DATA_NAMES[usize::from(op - CONST)].to_lowercase(),
        NEW_INLINE.. => OTHER_NAMES[usize::from(op - NEW_INLINE)].to_lowercase(),
        _ => {
            let (plain, is_static, volatile) = put_field_parts(op);
            describe(plain.into()) + if is_static { "_static" } else { "" } + if volatile { "_volatile" } else { "" }
        }
    }
}

pub fn is_unresolved(op: u8) -> bool {
    matches!(op, LDC | LDC2_W | GETSTATIC..=ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY)
}

/// Every operation that has a template of its own.
pub fn operations() -> impl Iterator<Item = u8> {
    let folded = |op| {
        matches!(op, ACONST_NULL..=LDC2_W | FLOAD..=ALOAD_3 | FALOAD | DALOAD | FSTORE..=ASTORE_3 | FASTORE | DASTORE)
            || matches!(op, SASTORE | JSR | IRETURN | FRETURN..=ARETURN | WIDE | GOTO_W | JSR_W)
    };
    (NOP..=LINKED_CALL).filter(move |&op| !folded(op) && !is_unresolved(op))
}

/// An index into the dispatch table: first the operations, then the calls, then the superinstructions.
pub type Handler = u16;

pub const FIRST_CALL: Handler = 256;
pub const FIRST_FUSED: Handler = FIRST_CALL + 4 * (Call::MANY_ARGUMENTS as Handler + 1) * 3;

pub const DISPATCHES: [Dispatch; 4] = [Dispatch::Static, Dispatch::Direct, Dispatch::Virtual, Dispatch::Interface];

/// The shape of a resolved call, whose operand is the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub dispatch: Dispatch,
    /// At most [`Call::MANY_ARGUMENTS`].
    pub arg_slots: u8,
    pub result_slots: u8,
}

impl Call {
    /// Calls with this many argument slots or more share handlers, which read the number from the method.
    pub const MANY_ARGUMENTS: u8 = 6;

    pub fn all() -> impl Iterator<Item = Call> {
        DISPATCHES.into_iter().flat_map(|dispatch| {
            (u8::from(dispatch != Dispatch::Static)..=Self::MANY_ARGUMENTS)
                .flat_map(move |arg_slots| (0..3).map(move |result_slots| Call { dispatch, arg_slots, result_slots }))
        })
    }

    /// The inverse of [`Call::handler`].
    pub fn of(handler: Handler) -> Call {
        let (shape, result_slots) = ((handler - FIRST_CALL) as u8 / 3, (handler - FIRST_CALL) as u8 % 3);
        let dispatch = DISPATCHES[usize::from(shape / (Self::MANY_ARGUMENTS + 1))];
        Call { dispatch, arg_slots: shape % (Self::MANY_ARGUMENTS + 1), result_slots }
    }

    pub fn handler(self) -> Handler {
        let shape = self.dispatch as u8 * (Self::MANY_ARGUMENTS + 1) + self.arg_slots;
        FIRST_CALL + Handler::from(shape * 3 + self.result_slots)
    }
}
