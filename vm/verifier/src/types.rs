//! Verification types (JVMS 4.10.1.2).

use std::fmt;
use std::mem::discriminant;

use roya_classfile::{BasicType, FieldType, mutf8};

pub(crate) const OBJECT: &[u8] = b"java/lang/Object";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type<'a> {
    /// Unusable.
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The slot after a `Long` or a `Double`.
    SecondHalf,
    Null,
    UninitializedThis,
    /// Made by the `new` at this bci.
    Uninitialized(u16),
    /// Leads back to this bci.
    ReturnAddress(u16),
    /// A class or interface, or an array of it with this many dimensions.
    Class(u16, &'a [u8]),
    /// An array of primitives with this many dimensions.
    PrimitiveArray(u16, BasicType),
}

impl<'a> Type<'a> {
    pub const OBJECT: Self = Self::Class(0, OBJECT);
    pub const THROWABLE: Self = Self::Class(0, b"java/lang/Throwable");

    /// The type of a primitive on the operand stack. Any reference gives `Object`, and `void` gives `Top`.
    #[inline]
    pub fn of_basic(basic: BasicType) -> Self {
        match basic {
            BasicType::Float => Self::Float,
            BasicType::Long => Self::Long,
            BasicType::Double => Self::Double,
            BasicType::Reference => Self::OBJECT,
            BasicType::Void => Self::Top,
            _ => Self::Int,
        }
    }

    #[inline]
    pub fn of_descriptor(descriptor: FieldType<'a>) -> Self {
        let dimensions = descriptor.dimensions();
        match &descriptor.0[dimensions..] {
            [b'L', name @ .., b';'] => Self::Class(dimensions as u16, name),
            element if dimensions > 0 => Self::PrimitiveArray(dimensions as u16, BasicType::of(element)),
            element => Self::of_basic(BasicType::of(element)),
        }
    }

    /// The type that a `Class` constant names.
    pub fn of_class_name(name: &'a [u8]) -> Self {
        if name.starts_with(b"[") { Self::of_descriptor(FieldType(name)) } else { Self::Class(0, name) }
    }

    /// A quick test that implies equality, and holds for most equal pairs.
    #[inline(always)]
    pub fn is_plainly(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Class(a, first), Self::Class(b, second)) => a == b && std::ptr::eq(*first, *second),
            (Self::Top | Self::Int | Self::Float | Self::Long | Self::Double | Self::SecondHalf, _) => {
                discriminant(self) == discriminant(other)
            }
            _ => false,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// Whether this is any kind of reference, initialised or not.
    #[inline]
    pub fn is_reference(self) -> bool {
        matches!(
            self,
            Self::Null | Self::UninitializedThis | Self::Uninitialized(_) | Self::Class(..) | Self::PrimitiveArray(..)
        )
    }

    pub fn dimensions(self) -> u16 {
        match self {
            Self::Class(dimensions, _) | Self::PrimitiveArray(dimensions, _) => dimensions,
            _ => 0,
        }
    }

    /// How many times the type can be indexed to give a reference.
    pub fn reference_dimensions(self) -> u16 {
        self.dimensions() - u16::from(matches!(self, Self::PrimitiveArray(..)))
    }

    /// The same element type with another number of dimensions.
    pub fn with_dimensions(self, dimensions: u16) -> Self {
        match self {
            Self::Class(_, name) => Self::Class(dimensions, name),
            Self::PrimitiveArray(_, element) => Self::PrimitiveArray(dimensions, element),
            other => other,
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brackets = "[".repeat(self.dimensions().into());
        match *self {
            Self::Top => f.write_str("top"),
            Self::Int => f.write_str("integer"),
            Self::Float => f.write_str("float"),
            Self::Long => f.write_str("long"),
            Self::Double => f.write_str("double"),
            Self::SecondHalf => f.write_str("2nd_half"),
            Self::Null => f.write_str("null"),
            Self::UninitializedThis => f.write_str("uninitializedThis"),
            Self::Uninitialized(bci) => write!(f, "uninitialized {bci}"),
            Self::ReturnAddress(bci) => write!(f, "returnAddress {bci}"),
            Self::Class(0, name) => write!(f, "'{}'", mutf8::to_string(name)),
            Self::Class(_, name) => write!(f, "'{brackets}L{};'", mutf8::to_string(name)),
            Self::PrimitiveArray(_, element) => write!(f, "'{brackets}{}'", char::from(element.letter())),
        }
    }
}
