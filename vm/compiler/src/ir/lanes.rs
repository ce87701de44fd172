//! Operations on vectors.

use super::{Binary, Cond, Kind, Type, Unary};

/// The size of a vector.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Width {
    /// 256 bits.
    Narrow,
    /// 512 bits.
    Wide,
}

impl Width {
    pub fn bytes(self) -> u32 {
        32 << self as u32
    }
}

/// An operation on the lanes of a vector. A lane is a `Byte`, `Short`, `Int`, `Long`, `Float` or `Double`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Lanes {
    /// `[array, index]`: consecutive elements from `array + (index << scale) + offset`, at any alignment,
    /// each extended to a lane. The index is a non-negative `Int` or a `Long`, and the array may be null.
    Load { offset: i32, scale: u8, element: Kind },
    /// `[vector, array, index]`, each lane cut to an element.
    Store { offset: i32, scale: u8, element: Kind },
    /// `[scalar]`
    Broadcast,
    /// `[]`: each `Int` lane's number.
    Indices,
    /// `[]`: the powers of this number in `Int` lanes, descending to 1 in the last.
    Powers(i32),
    /// `[a, b]`, where [`Lanes::has_binary`] allows it. A shift takes lanes of `Int` or `Long`, and counts below their
    /// width. On `Long`s, `Min`, `Max` and `Shr` need a back end with wide vectors. `MulHigh` takes `Int`s.
    Binary(Binary),
    /// `[a]`, by a constant count, where [`Lanes::has_binary`] allows it.
    Shift(Binary, u8),
    /// `[a]`: `Neg`, `Abs` (of `Long`s only if wide), `ZeroExtend`, `ReverseBytes`; `Sqrt` and rounding of floats;
    /// or `BitCount` and `LeadingZeros`, if the back end has wide vectors.
    Unary(Unary),
    /// `[a]`, as [`Unary::Convert`] does it. In lanes of eight bytes an `Int` or a `Float` is the low half.
    /// Between `Long` and `Double` the back end must have wide vectors.
    Convert { from: Type, to: Type },
    /// `[a]`, from the last lane to the first.
    Reverse,
    /// `[a]`: the `Float` or `Double` that starts at this byte.
    At(u8),
    /// `[a, b, c]`
    FusedMultiplyAdd,
    /// `[a, b]`: a mask, with all bits set in the lanes where the condition holds. Integers take only `Eq` and `Gt`.
    Compare(Cond),
    /// `[a, b, x, y]`: `x` where [`Lanes::Compare`] would set the mask, and elsewhere `y`. The lanes are the compared ones.
    Select(Cond),
    /// `[mask]`: the sign of each byte, in an `Int` or, if the vector is wide, a `Long`.
    Signs,
    /// `[a]`: the scalar that an associative `Binary` makes of `Int` or `Long` lanes. A product of `Long`s needs a
    /// back end with wide vectors.
    Reduce(Binary),
}

impl Lanes {
    /// Whether the back end has an operation on lanes of a kind.
    pub fn has_binary(op: Binary, lanes: Kind) -> bool {
        match op {
            Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => true,
            Binary::Mul | Binary::Shl => lanes != Kind::Byte,
            Binary::Div => lanes.ty().is_float(),
            Binary::Min | Binary::Max => matches!(lanes, Kind::Int | Kind::Long | Kind::Float | Kind::Double),
            Binary::Shr | Binary::Ushr => matches!(lanes, Kind::Short | Kind::Int | Kind::Long),
            _ => false,
        }
    }
}
