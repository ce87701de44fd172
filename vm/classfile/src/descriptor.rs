//! Field and method descriptors (JVMS 4.3). Format checks have validated them; nothing here panics on a bad one.

use crate::bytes::{tail, u8_at};
use crate::mutf8;

/// A type as bytecode sees it. The primitives have the numbers that `newarray` gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum BasicType {
    Boolean = 4,
    Char = 5,
    Float = 6,
    Double = 7,
    Byte = 8,
    Short = 9,
    Int = 10,
    Long = 11,
    /// An object or an array.
    Reference = 12,
    Void = 14,
}

impl BasicType {
    /// In the order of their numbers.
    pub const PRIMITIVES: [Self; 8] =
        [Self::Boolean, Self::Char, Self::Float, Self::Double, Self::Byte, Self::Short, Self::Int, Self::Long];

    /// The type whose descriptor starts with `letter`.
    #[inline]
    pub const fn from_letter(letter: u8) -> Self {
        match letter {
            b'Z' => Self::Boolean,
            b'C' => Self::Char,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'B' => Self::Byte,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'V' => Self::Void,
            _ => Self::Reference,
        }
    }

    /// The type of a field descriptor.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Self {
        Self::from_letter(u8_at(descriptor, 0))
    }

    /// The element type that an operand of `newarray` names.
    pub fn from_atype(atype: u8) -> Option<Self> {
        Self::PRIMITIVES.get(usize::from(atype.wrapping_sub(4))).copied()
    }

    pub const fn letter(self) -> u8 {
        b"ZCFDBSIJLLV"[self as usize - 4]
    }

    /// The Java keyword, or `object`.
    pub const fn name(self) -> &'static str {
        ["boolean", "char", "float", "double", "byte", "short", "int", "long", "object", "object", "void"]
            [self as usize - 4]
    }

    /// How many local-variable or operand-stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Self::Void => 0,
            Self::Long | Self::Double => 2,
            _ => 1,
        }
    }

    /// The size of a primitive in bytes. That of a reference is the heap's business.
    #[inline]
    pub const fn primitive_size(self) -> Option<usize> {
        match self {
            Self::Reference | Self::Void => None,
            _ => Some(1 << (self as usize & 3)),
        }
    }

    #[inline]
    pub const fn is_reference(self) -> bool {
        matches!(self, Self::Reference)
    }

    /// The type on the operand stack, where everything narrower than `int` is an `int`.
    #[inline]
    pub const fn computational(self) -> Self {
        match self {
            Self::Boolean | Self::Char | Self::Byte | Self::Short => Self::Int,
            other => other,
        }
    }
}

/// A field descriptor, or `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(pub &'a [u8]);

impl<'a> FieldType<'a> {
    #[inline]
    pub fn basic(self) -> BasicType {
        BasicType::of(self.0)
    }

    /// The name by which a reference type is loaded: `java/lang/String` or `[I`.
    pub fn class_name(self) -> Option<&'a [u8]> {
        match self.0 {
            [b'L', name @ .., b';'] => Some(name),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    #[inline]
    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&byte| byte == b'[').count()
    }

    /// The type without any of its array dimensions.
    pub fn element(self) -> Self {
        Self(&self.0[self.dimensions()..])
    }

    /// The type as Java source spells it, such as `java.lang.String[]`.
    pub fn java_name(self) -> String {
        let element = self.element();
        let base = element.class_name().map_or_else(|| element.basic().name().into(), mutf8::dotted);
        base + &"[]".repeat(self.dimensions())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(pub &'a [u8]);

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters(tail(self.0, 1))
    }

    /// The slots that the parameters take, without a receiver.
    #[inline]
    pub fn parameter_slots(self) -> usize {
        self.shape().0
    }

    #[inline]
    pub fn return_type(self) -> FieldType<'a> {
        self.shape().1
    }

    /// [`Self::parameter_slots`] and [`Self::return_type`], in one pass.
    #[inline]
    pub fn shape(self) -> (usize, FieldType<'a>) {
        let mut parameters = self.parameters();
        let slots = parameters.by_ref().map(|parameter| parameter.basic().slots()).sum();
        (slots, FieldType(tail(parameters.0, 1)))
    }

    /// The parameter types as Java source spells them, separated by commas.
    pub fn java_parameters(self) -> String {
        self.parameters().map(FieldType::java_name).collect::<Vec<_>>().join(", ")
    }

    /// A method as error messages show it, such as `int java.lang.String.indexOf(int, int)`.
    pub fn java_signature(self, class: &[u8], name: &[u8]) -> String {
        let (result, class, name) = (self.return_type().java_name(), mutf8::dotted(class), mutf8::to_string(name));
        format!("{result} {class}.{name}({})", self.java_parameters())
    }
}

#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let dimensions = FieldType(self.0).dimensions();
        let length = match *self.0.get(dimensions)? {
            b')' => return None,
            b'L' => self.0.iter().position(|&byte| byte == b';')?,
            _ => dimensions,
        } + 1;
        let (parameter, rest) = self.0.split_at(length);
        self.0 = rest;
        Some(FieldType(parameter))
    }
}
