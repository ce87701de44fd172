//! A field of a loaded class.

use std::fmt;

use roya_abi::{FieldKind, LowAddress};
use roya_classfile::{Access, BasicType, FieldInfo};

use super::{Class, ClassRef, compare_by_address, text};
use crate::Value;

pub type FieldRef = &'static Field;

/// Bytes in an arena, in less room than a slice takes.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Name {
    address: LowAddress,
    length: u16,
}

impl Name {
    /// `bytes` must be in the metaspace, and last as long as the class that will hold the name.
    pub fn new(bytes: &'static [u8]) -> Name {
        debug_assert!((bytes.as_ptr() as usize) < 1 << 31);
        Name { address: bytes.as_ptr() as LowAddress, length: bytes.len() as u16 }
    }

    pub fn get(self) -> &'static [u8] {
        // SAFETY: these are the parts of the slice that `new` was given.
        unsafe { std::slice::from_raw_parts(self.address as usize as *const u8, self.length.into()) }
    }
}

pub struct Field {
    pub(super) name: Name,
    pub(super) descriptor: Name,
    pub(super) holder: LowAddress,
    /// Where the field is described in the class file; 0 for one that the VM adds.
    pub(super) info_offset: u32,
    /// In an instance, or for a static field in its class's mirror.
    pub offset: u32,
    pub access: Access,
    pub basic: BasicType,
    /// Annotated `@Stable`.
    pub stable: bool,
}

compare_by_address!(Field);

impl Field {
    pub fn name(&self) -> &'static [u8] {
        self.name.get()
    }

    pub fn descriptor(&self) -> &'static [u8] {
        self.descriptor.get()
    }

    pub fn holder(&self) -> ClassRef {
        // SAFETY: a field is freed with its holder.
        unsafe { Class::at_hub(self.holder) }
    }

    pub fn info(&self) -> FieldInfo<'static> {
        FieldInfo::at(self.holder().pool(), self.info_offset)
    }

    /// The position in its holder's `fields`.
    pub fn index(&self) -> usize {
        (std::ptr::from_ref(self) as usize - self.holder().fields.as_ptr() as usize) / size_of::<Field>()
    }

    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    pub fn is_final(&self) -> bool {
        self.access.contains(Access::FINAL)
    }

    pub fn is_volatile(&self) -> bool {
        self.access.contains(Access::VOLATILE)
    }

    /// Whether not even reflection may change it.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final() && (self.is_static() || self.holder().is_hidden() || self.holder().is_record())
    }

    /// The value of a primitive field in `object`.
    pub fn primitive_in(&self, object: roya_gc::Obj) -> Value {
        let offset = self.offset as usize;
        match self.basic {
            BasicType::Boolean | BasicType::Byte => object.get::<i8>(offset).into(),
            BasicType::Char => (object.get::<i16>(offset) as u16).into(),
            BasicType::Short => object.get::<i16>(offset).into(),
            BasicType::Int => object.get::<i32>(offset).into(),
            BasicType::Float => object.get::<f32>(offset).into(),
            BasicType::Long => object.get::<i64>(offset).into(),
            BasicType::Double => object.get::<f64>(offset).into(),
            BasicType::Reference | BasicType::Void => unreachable!("{self} is not primitive"),
        }
    }

    pub fn kind(&self) -> FieldKind {
        match self.basic {
            BasicType::Boolean => FieldKind::Boolean,
            BasicType::Byte => FieldKind::Byte,
            BasicType::Char => FieldKind::Char,
            BasicType::Short => FieldKind::Short,
            BasicType::Int => FieldKind::Int,
            BasicType::Float => FieldKind::Float,
            BasicType::Long => FieldKind::Long,
            BasicType::Double => FieldKind::Double,
            BasicType::Reference | BasicType::Void => FieldKind::Reference,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.holder(), text(self.name()))
    }
}
