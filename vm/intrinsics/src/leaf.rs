//! The description of a leaf, and the macro that turns a Rust function into one.

use crate::{
    base64, bignum, bits, chacha, checksum, cipher, digest, ghash, math, memory, montgomery, p256, poly1305, sort,
    string, transcode,
};

/// What a leaf that [may decline](Leaf::may_decline) returns when it has done nothing.
pub const DECLINED: i64 = i64::MIN;

/// Where one argument of a leaf comes from. Objects are passed as full addresses, and may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A parameter of the Java method, counting the receiver as 0 and each long or double once.
    Param(u8),
    /// A field, by name and descriptor, that the method's class declares or inherits, of the given parameter.
    Field(u8, &'static str, &'static str),
    /// A new `int[]`, whose length is the sum of these two parameters.
    NewInts(u8, u8),
}

/// What the Java method returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The leaf's result, if the method has one.
    Value,
    /// One of the leaf's arguments, by position.
    Arg(u8),
}

/// The memory that a leaf touches. Memory outside the heap counts as arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    ReadsArrays,
    WritesArrays,
    /// Primitive fields as well.
    WritesFields,
}

/// A System V function that does the work of a JDK method.
#[derive(Debug)]
pub struct Leaf {
    pub class: &'static str,
    pub name: &'static str,
    pub descriptor: &'static str,
    /// At most six integers, or only doubles.
    pub args: &'static [Arg],
    pub result: Output,
    pub effect: Effect,
    /// The 64-bit result may be [`DECLINED`].
    pub may_decline: bool,
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Unary(extern "C" fn(f64) -> f64),
    Binary(extern "C" fn(f64, f64) -> f64),
    /// Gives the function's address if this processor can run it.
    Integer(fn() -> Option<usize>),
}

impl Leaf {
    pub fn address(&self) -> usize {
        self.address_if_supported().expect("`find` returns only leaves that this processor supports")
    }

    fn address_if_supported(&self) -> Option<usize> {
        match self.body {
            Body::Unary(function) => Some(function as usize),
            Body::Binary(function) => Some(function as usize),
            Body::Integer(address) => address(),
        }
    }
}

pub(crate) const TABLES: &[&[Leaf]] = &[
    math::MATH,
    string::LEAVES,
    transcode::LEAVES,
    memory::LEAVES,
    checksum::LEAVES,
    digest::LEAVES,
    cipher::LEAVES,
    ghash::LEAVES,
    bignum::LEAVES,
    montgomery::LEAVES,
    p256::LEAVES,
    base64::LEAVES,
    chacha::LEAVES,
    poly1305::LEAVES,
    bits::LEAVES,
    sort::LEAVES,
];

/// The leaf for a method of the boot loader, if there is one and this processor can run it.
pub fn find(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<&'static Leaf> {
    let matches = |leaf: &&Leaf| {
        leaf.name.as_bytes() == name && leaf.class.as_bytes() == class && leaf.descriptor.as_bytes() == descriptor
    };
    TABLES.iter().copied().flatten().find(matches).filter(|leaf| leaf.address_if_supported().is_some())
}

/// The first `count` parameters, in order.
pub(crate) const fn params(count: usize) -> &'static [Arg] {
    use Arg::Param;
    const ALL: &[Arg] = &[Param(0), Param(1), Param(2), Param(3), Param(4), Param(5)];
    ALL.split_at(count).0
}

/// A Java result in the form in which it is returned.
pub(crate) trait Outcome {
    fn bits(self) -> i64;
}

impl Outcome for () {
    fn bits(self) -> i64 {
        0
    }
}

impl Outcome for bool {
    fn bits(self) -> i64 {
        self.into()
    }
}

impl Outcome for i64 {
    fn bits(self) -> i64 {
        self
    }
}

impl Outcome for i32 {
    fn bits(self) -> i64 {
        self.into()
    }
}

/// Describes one leaf: the method, its effect, the processor features it needs, optionally its arguments and
/// result, and a closure-like body whose `None` declines.
macro_rules! leaf {
    ($class:expr, $name:literal, $descriptor:literal, $effect:ident, [$($feature:tt),*],
     |$($arg:ident: $type:ty),*| $body:expr) => {
        $crate::leaf::leaf!($class, $name, $descriptor, $effect, [$($feature),*],
            $crate::leaf::params([$(stringify!($arg)),*].len()) => $crate::Output::Value, |$($arg: $type),*| $body)
    };
    ($class:expr, $name:literal, $descriptor:literal, $effect:ident, [$($feature:tt),*],
     $args:expr => $result:expr, |$($arg:ident: $type:ty),*| $body:expr) => {{
        #[inline]
        $(#[target_feature(enable = $feature)])*
        fn attempt($($arg: $type),*) -> Option<impl $crate::leaf::Outcome + use<>> {
            $body
        }
        $(#[target_feature(enable = $feature)])*
        extern "C" fn entry($($arg: $type),*) -> i64 {
            attempt($($arg),*).map_or($crate::DECLINED, $crate::leaf::Outcome::bits)
        }
        fn address() -> Option<usize> {
            (true $(&& std::arch::is_x86_feature_detected!($feature))*).then_some(entry as *const () as usize)
        }
        $crate::Leaf {
            class: $class,
            name: $name,
            descriptor: $descriptor,
            args: $args,
            result: $result,
            effect: $crate::Effect::$effect,
            may_decline: true,
            body: $crate::leaf::Body::Integer(address),
        }
    }};
}
pub(crate) use leaf;
