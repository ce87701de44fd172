//! Operations on vectors.

use super::{Binary, Cond, Kind, Unary};

/// An operation on the lanes of a 256-bit vector. A lane is a `Byte`, `Short`, `Int`, `Long`, `Float` or `Double`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Lanes {
    /// `[array, index]`: consecutive elements from `array + (index << log_size(element)) + offset`, at any alignment,
    /// each extended to a lane. The index is a non-negative `Int`, and the array may be a `Long` address.
    Load { offset: i32, element: Kind },
    /// `[vector, array, index]`, to elements of the lanes' size.
    Store { offset: i32 },
    /// `[scalar]`
    Broadcast,
    /// `[]`: each `Int` lane's number.
    Indices,
    /// `[]`: the powers of this number in `Int` lanes, descending to 1 in the last.
    Powers(i32),
    /// `[a, b]`, where [`Lanes::has_binary`] allows it.
    Binary(Binary),
    /// `[a]`, by a constant count, where [`Lanes::has_binary`] allows it.
    Shift(Binary, u8),
    /// `[a]`: `Neg`; `Sqrt` and `Abs` of floats; or `Convert` from `Int` to `Float`.
    Unary(Unary),
    /// `[a, b, x, y]`, on `Int` or `Long` lanes, with a signed condition.
    Select(Cond),
    /// `[a]`: the scalar that an associative `Binary` makes of `Int` or `Long` lanes.
    Reduce(Binary),
}

impl Lanes {
    /// Whether the back end has an operation on lanes of a kind.
    pub fn has_binary(op: Binary, lanes: Kind) -> bool {
        match op {
            Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => true,
            Binary::Mul => !matches!(lanes, Kind::Byte | Kind::Long),
            Binary::Div => lanes.ty().is_float(),
            Binary::Min | Binary::Max | Binary::Shr => lanes == Kind::Int,
            Binary::Shl => lanes != Kind::Byte,
            Binary::Ushr => matches!(lanes, Kind::Int | Kind::Long),
            _ => false,
        }
    }
}
