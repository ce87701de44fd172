//! The types in a method's locals and on its operand stack at one instruction.

use std::fmt;

use crate::types::Type;

#[derive(Clone, Debug, Default)]
pub(crate) struct Frame<'a> {
    /// Slots past the end are `Top`.
    pub locals: Vec<Type<'a>>,
    pub stack: Vec<Type<'a>>,
    /// Whether a constructor has yet to call another.
    pub this_uninitialized: bool,
}

/// Adds a value to a list of slots, in which a long or a double takes two.
#[inline(always)]
pub(crate) fn push_value<'a>(slots: &mut Vec<Type<'a>>, value: Type<'a>) {
    slots.push(value);
    if value.is_wide() {
        slots.push(Type::SecondHalf);
    }
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn local(&self, slot: usize) -> Type<'a> {
        self.locals.get(slot).copied().unwrap_or(Type::Top)
    }

    /// Stores a value, and spoils a long or a double of which it overwrites half.
    #[inline(always)]
    pub fn set_local(&mut self, slot: usize, value: Type<'a>) {
        let end = slot + 1 + usize::from(value.is_wide());
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if matches!(self.locals[slot], Type::SecondHalf) {
            self.locals[slot - 1] = Type::Top;
        }
        if matches!(self.local(end), Type::SecondHalf) {
            self.locals[end] = Type::Top;
        }
        self.locals[end - 1] = Type::SecondHalf;
        self.locals[slot] = value;
    }

    pub fn substitute(&mut self, old: Type<'a>, new: Type<'a>) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| **slot == old).for_each(|slot| *slot = new);
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |slots: &[Type<'_>]| slots.iter().map(|slot| format!(" {slot}")).collect::<Vec<_>>().join(",");
        let flags = if self.this_uninitialized { " flagThisUninit" } else { "" };
        write!(
            f,
            "    flags: {{{flags} }}\n    locals: {{{} }}\n    stack: {{{} }}",
            list(&self.locals),
            list(&self.stack)
        )
    }
}
