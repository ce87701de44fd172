//! Finding a declared member of a large class, where a scan for each would make resolving them all quadratic.

use hashbrown::HashMap;

use super::{Class, FieldRef, MethodRef};

/// Up to this many fields or methods, a scan is cheaper than building the index.
pub(super) const MAX_SCANNED: usize = 512;

/// By name and descriptor.
pub(super) struct MemberIndex {
    pub fields: HashMap<[&'static [u8]; 2], FieldRef>,
    pub methods: HashMap<[&'static [u8]; 2], MethodRef>,
}

impl Class {
    pub(super) fn member_index(&self) -> &MemberIndex {
        self.state.member_index.get_or_init(|| {
            self.space.keep(MemberIndex {
                fields: self.fields.iter().map(|field| ([field.name(), field.descriptor()], field)).collect(),
                methods: self.methods.iter().map(|method| ([method.name(), method.descriptor()], method)).collect(),
            })
        })
    }
}
