//! The fields of a few JDK classes, for the leaves that need more of an object than arguments can carry.

use std::sync::OnceLock;

use crate::array::Array;
use crate::{cipher, digest};

const MAX_FIELDS: usize = 4;

/// A class of the boot loader and some of its instance fields. Leaves decline until the VM has described it.
pub(crate) struct Described {
    name: &'static str,
    fields: &'static [&'static str],
    layout: OnceLock<Layout>,
}

struct Layout {
    hub: u32,
    offsets: [usize; MAX_FIELDS],
    narrow_shift: Option<u8>,
}

impl Described {
    pub const fn new(name: &'static str, fields: &'static [&'static str]) -> Self {
        assert!(fields.len() <= MAX_FIELDS);
        Self { name, fields, layout: OnceLock::new() }
    }
}

/// Describes a class of the boot loader. `narrow_shift` is the shift of 32-bit references, and `offset` finds an
/// instance field by name.
pub fn describe_class(name: &[u8], hub: u32, narrow_shift: Option<u8>, offset: impl Fn(&str) -> Option<usize>) {
    let mut classes = cipher::CLASSES.into_iter().chain(&digest::CLASSES);
    let Some(class) = classes.find(|class| class.name.as_bytes() == name) else { return };
    let mut offsets = [0; MAX_FIELDS];
    if class.fields.iter().zip(&mut offsets).all(|(field, slot)| offset(field).map(|at| *slot = at).is_some()) {
        class.layout.get_or_init(|| Layout { hub, offsets, narrow_shift });
    }
}

/// The address of a live object, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Object(usize);

impl Object {
    /// The object's fields, if it is of exactly that class.
    #[inline]
    pub fn cast(self, class: &'static Described) -> Option<Fields> {
        // SAFETY: a live object starts with the address of its hub, whose low bits are the collector's.
        let is_of = |layout: &&Layout| self.0 != 0 && unsafe { *(self.0 as *const u32) } & !63 == layout.hub;
        class.layout.get().filter(is_of).map(|layout| Fields { object: self.0, layout })
    }
}

/// The fields of an object, by their position in its class's description.
pub(crate) struct Fields {
    object: usize,
    layout: &'static Layout,
}

impl Fields {
    /// # Safety
    /// The field is an `int`.
    #[inline]
    pub unsafe fn int(&self, field: usize) -> i32 {
        // SAFETY: the offset is that of a field of the object's class.
        unsafe { *((self.object + self.layout.offsets[field]) as *const i32) }
    }

    /// # Safety
    /// The field is an `int`.
    #[inline]
    pub unsafe fn set_int(&self, field: usize, value: i32) {
        // SAFETY: the offset is that of a field of the object's class.
        unsafe { *((self.object + self.layout.offsets[field]) as *mut i32) = value }
    }

    /// # Safety
    /// The field is a reference.
    #[inline]
    pub unsafe fn object(&self, field: usize) -> Object {
        let address = self.object + self.layout.offsets[field];
        // SAFETY: the offset is that of a field of the object's class.
        Object(unsafe {
            match self.layout.narrow_shift {
                Some(shift) => (*(address as *const u32) as usize) << shift,
                None => *(address as *const usize),
            }
        })
    }

    /// # Safety
    /// The field is an array of `T`.
    #[inline]
    pub unsafe fn array<T: Copy>(&self, field: usize) -> Array<T> {
        // SAFETY: the caller vouches for the type.
        unsafe { Array::at(self.object(field).0) }
    }
}
