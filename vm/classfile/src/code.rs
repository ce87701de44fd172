//! The `Code` attribute (JVMS 4.7.3).

use crate::bytes::{rows, slice, tail, u16_at, u32_at};
use crate::{Attributes, Instructions, Pool};

/// An exception-table row. It covers `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// The caught class's pool index, or 0 for any exception.
    pub catch_type: u16,
}

impl Handler {
    #[inline]
    pub fn covers(&self, bci: u32) -> bool {
        (self.start.into()..self.end.into()).contains(&bci)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineNumber {
    pub start: u16,
    pub line: u16,
}

/// A row of `LocalVariableTable`, or of `LocalVariableTypeTable`, where the descriptor is a generic signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub slot: u16,
}

impl LocalVariable {
    pub(crate) fn read(row: &[u8]) -> Self {
        let [start, length, name_index, descriptor_index, slot] = [0, 2, 4, 6, 8].map(|at| u16_at(row, at));
        Self { start, length, name_index, descriptor_index, slot }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    /// Where the attribute's body starts in the class file, for [`Code::at`].
    pub offset: u32,
    pub pool: Pool<'a>,
}

impl<'a> Code<'a> {
    #[inline]
    pub fn at(pool: Pool<'a>, offset: u32) -> Self {
        let body = tail(pool.bytes(), offset as usize);
        let bytecode = slice(body, 8, u32_at(body, 4) as usize);
        Self { max_stack: u16_at(body, 0), max_locals: u16_at(body, 2), bytecode, offset, pool }
    }

    #[inline]
    pub(crate) fn handlers_offset(&self) -> usize {
        self.offset as usize + 8 + self.bytecode.len()
    }

    /// The exception table, in the order in which it is searched.
    #[inline]
    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + DoubleEndedIterator + Clone + use<'a> {
        rows(tail(self.pool.bytes(), self.handlers_offset()), 8).map(|row| {
            let [start, end, handler, catch_type] = [0, 2, 4, 6].map(|at| u16_at(row, at));
            Handler { start, end, handler, catch_type }
        })
    }

    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::at(self.pool, (self.handlers_offset() + 2 + 8 * self.handlers().len()) as u32)
    }

    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(self.bytecode)
    }

    pub fn line_numbers(&self) -> impl Iterator<Item = LineNumber> + use<'a> {
        self.rows_of(b"LineNumberTable", 4).map(|row| LineNumber { start: u16_at(row, 0), line: u16_at(row, 2) })
    }

    /// The source line of the instruction at `bci`.
    pub fn line_number(&self, bci: u32) -> Option<u16> {
        let mut best: Option<LineNumber> = None;
        for row in self.line_numbers().filter(|row| u32::from(row.start) <= bci) {
            if u32::from(row.start) == bci {
                return Some(row.line);
            }
            if best.is_none_or(|best| best.start <= row.start) {
                best = Some(row);
            }
        }
        best.map(|row| row.line)
    }

    pub fn local_variables(&self) -> impl Iterator<Item = LocalVariable> + use<'a> {
        self.rows_of(b"LocalVariableTable", 10).map(LocalVariable::read)
    }

    pub fn local_variable_types(&self) -> impl Iterator<Item = LocalVariable> + use<'a> {
        self.rows_of(b"LocalVariableTypeTable", 10).map(LocalVariable::read)
    }

    /// The rows of every attribute called `name`: debug tables may be split.
    fn rows_of(&self, name: &'static [u8], row_size: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.attributes().iter().filter(move |a| a.name == name).flat_map(move |a| rows(a.data, row_size))
    }
}
