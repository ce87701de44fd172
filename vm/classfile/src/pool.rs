//! The constant pool (JVMS 4.4).

use crate::bytes::{slice, u8_at, u16_at, u32_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// Index 0, an index out of range, or the second half of a long or double.
    Invalid = 0,
    Utf8 = 1,
    Integer = 3,
    Float = 4,
    Long = 5,
    Double = 6,
    Class = 7,
    String = 8,
    Fieldref = 9,
    Methodref = 10,
    InterfaceMethodref = 11,
    NameAndType = 12,
    MethodHandle = 15,
    MethodType = 16,
    Dynamic = 17,
    InvokeDynamic = 18,
    Module = 19,
    Package = 20,
}

impl Tag {
    #[inline]
    pub(crate) fn from_byte(byte: u8) -> Self {
        use Tag::*;
        #[rustfmt::skip]
        const TAGS: [Tag; 21] = [
            Invalid, Utf8, Invalid, Integer, Float, Long, Double, Class, String, Fieldref, Methodref,
            InterfaceMethodref, NameAndType, Invalid, Invalid, MethodHandle, MethodType, Dynamic, InvokeDynamic,
            Module, Package,
        ];
        TAGS.get(usize::from(byte)).copied().unwrap_or(Invalid)
    }
}

/// The bytecode behaviour of a method handle (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RefKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl RefKind {
    pub fn from_byte(byte: u8) -> Option<Self> {
        use RefKind::*;
        #[rustfmt::skip]
        const KINDS: [RefKind; 9] = [
            GetField, GetStatic, PutField, PutStatic,
            InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface,
        ];
        KINDS.get(usize::from(byte.wrapping_sub(1))).copied()
    }

    pub fn is_field(self) -> bool {
        self as u8 <= Self::PutStatic as u8
    }
}

/// A `Fieldref`, `Methodref` or `InterfaceMethodref`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub tag: Tag,
    pub class_index: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// A `Dynamic` or `InvokeDynamic` constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// A position in the `BootstrapMethods` attribute.
    pub bootstrap: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

/// A loadable constant: an operand of `ldc`, a bootstrap argument or a field's constant value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a [u8]),
    String(&'a [u8]),
    /// The kind, and the index of the member reference.
    MethodHandle(RefKind, u16),
    MethodType(&'a [u8]),
    Dynamic(DynamicRef<'a>),
}

/// A class file's constants.
///
/// A typed accessor expects an entry of its type, which format checks and the verifier ensure. Given another entry
/// it returns a meaningless value, and does not panic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pool<'a> {
    bytes: &'a [u8],
    offsets: &'a [u32],
}

impl<'a> Pool<'a> {
    /// Rebuilds a pool from a whole class file and [`ClassFile::offsets`](crate::ClassFile::offsets).
    #[inline]
    pub fn new(bytes: &'a [u8], offsets: &'a [u32]) -> Self {
        Self { bytes, offsets: &offsets[..offsets.len().min(u16_at(bytes, 8).into())] }
    }

    /// The whole class file.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn offsets(&self) -> &'a [u32] {
        self.offsets
    }

    /// `constant_pool_count`: one more than the highest index.
    #[inline]
    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    /// Where the entry's tag is. An unusable index gives 0, where the magic number is no valid tag.
    #[inline]
    fn offset(&self, index: u16) -> usize {
        self.offsets.get(usize::from(index)).map_or(0, |&offset| offset as usize)
    }

    #[inline]
    pub fn tag(&self, index: u16) -> Tag {
        Tag::from_byte(u8_at(self.bytes, self.offset(index)))
    }

    /// The first 16-bit item of an entry, such as a `Class`'s name index.
    #[inline]
    pub fn first_item(&self, index: u16) -> u16 {
        u16_at(self.bytes, self.offset(index) + 1)
    }

    /// The second 16-bit item of an entry, such as a member reference's `NameAndType` index.
    #[inline]
    pub fn second_item(&self, index: u16) -> u16 {
        u16_at(self.bytes, self.offset(index) + 3)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> &'a [u8] {
        let at = self.offset(index);
        slice(self.bytes, at + 3, u16_at(self.bytes, at + 1).into())
    }

    #[inline]
    pub fn integer(&self, index: u16) -> i32 {
        u32_at(self.bytes, self.offset(index) + 1) as i32
    }

    pub fn float(&self, index: u16) -> f32 {
        f32::from_bits(self.integer(index) as u32)
    }

    pub fn long(&self, index: u16) -> i64 {
        i64::from(self.integer(index)) << 32 | i64::from(u32_at(self.bytes, self.offset(index) + 5))
    }

    pub fn double(&self, index: u16) -> f64 {
        f64::from_bits(self.long(index) as u64)
    }

    /// The internal name of a `Class` entry, or the descriptor if it is an array class.
    #[inline]
    pub fn class_name(&self, index: u16) -> &'a [u8] {
        self.utf8(self.first_item(index))
    }

    /// The text of a `String` entry.
    #[inline]
    pub fn string(&self, index: u16) -> &'a [u8] {
        self.utf8(self.first_item(index))
    }

    /// The descriptor of a `MethodType` entry.
    pub fn method_type(&self, index: u16) -> &'a [u8] {
        self.utf8(self.first_item(index))
    }

    #[inline]
    pub fn name_and_type(&self, index: u16) -> (&'a [u8], &'a [u8]) {
        (self.utf8(self.first_item(index)), self.utf8(self.second_item(index)))
    }

    #[inline]
    pub fn member(&self, index: u16) -> MemberRef<'a> {
        let (name, descriptor) = self.name_and_type(self.second_item(index));
        MemberRef { tag: self.tag(index), class_index: self.first_item(index), name, descriptor }
    }

    /// The descriptor of a member reference, a dynamic constant or a dynamic call site.
    #[inline]
    pub fn descriptor(&self, index: u16) -> &'a [u8] {
        self.utf8(self.second_item(self.second_item(index)))
    }

    pub fn dynamic(&self, index: u16) -> DynamicRef<'a> {
        let (name, descriptor) = self.name_and_type(self.second_item(index));
        DynamicRef { bootstrap: self.first_item(index), name, descriptor }
    }

    /// A `MethodHandle`'s kind and the index of its member reference, or `None` if the kind is not valid.
    pub fn method_handle(&self, index: u16) -> Option<(RefKind, u16)> {
        let at = self.offset(index);
        Some((RefKind::from_byte(u8_at(self.bytes, at + 1))?, u16_at(self.bytes, at + 2)))
    }

    /// The entry at `index`, if it is loadable.
    pub fn constant(&self, index: u16) -> Option<Constant<'a>> {
        Some(match self.tag(index) {
            Tag::Integer => Constant::Integer(self.integer(index)),
            Tag::Float => Constant::Float(self.float(index)),
            Tag::Long => Constant::Long(self.long(index)),
            Tag::Double => Constant::Double(self.double(index)),
            Tag::Class => Constant::Class(self.class_name(index)),
            Tag::String => Constant::String(self.string(index)),
            Tag::MethodType => Constant::MethodType(self.method_type(index)),
            Tag::Dynamic => Constant::Dynamic(self.dynamic(index)),
            Tag::MethodHandle => {
                let (kind, member) = self.method_handle(index)?;
                Constant::MethodHandle(kind, member)
            }
            _ => return None,
        })
    }

    pub(crate) fn major_version(&self) -> u16 {
        u16_at(self.bytes, 6)
    }
}
