//! Fields and methods (JVMS 4.5 and 4.6), which share one layout.

use crate::bytes::u16_at;
use crate::{Access, Attributes, Code, Pool};

pub type FieldInfo<'a> = MemberInfo<'a>;
pub type MethodInfo<'a> = MemberInfo<'a>;

#[derive(Clone, Copy, Debug)]
pub struct MemberInfo<'a> {
    /// The flags as written, unassigned bits included.
    pub access: Access,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub name_index: u16,
    pub descriptor_index: u16,
    /// Where the member starts in the class file, for [`MemberInfo::at`].
    pub offset: u32,
    pub attributes: Attributes<'a>,
}

impl<'a> MemberInfo<'a> {
    #[inline]
    pub fn at(pool: Pool<'a>, offset: u32) -> Self {
        let item = |at: usize| u16_at(pool.bytes(), offset as usize + at);
        let (name_index, descriptor_index) = (item(2), item(4));
        Self {
            access: Access::from_bits_retain(item(0)),
            name: pool.utf8(name_index),
            descriptor: pool.utf8(descriptor_index),
            name_index,
            descriptor_index,
            offset,
            attributes: Attributes::at(pool, offset + 6),
        }
    }

    #[inline]
    pub fn pool(&self) -> Pool<'a> {
        self.attributes.pool()
    }

    /// A method's code, unless it is native or abstract.
    #[inline]
    pub fn code(&self) -> Option<Code<'a>> {
        self.attributes.iter().find(|a| a.name == b"Code").map(|a| Code::at(self.pool(), a.offset))
    }

    /// Whether a method has no receiver. Before Java 7 a class initialiser need not say that it is static.
    pub fn is_static(&self) -> bool {
        self.access.is_static() || self.name == b"<clinit>"
    }
}
