//! The classes that come from no class file: arrays (JVMS 5.3.3) and primitive types.

use std::sync::atomic::Ordering;

use roya_abi::{Hub, HubFlags};
use roya_classfile::{Access, BasicType};
use roya_gc::Shape;

use super::build::Site;
use super::layout::Layout;
use super::{Class, ClassRef, State, mirror};
use crate::exceptions::ILLEGAL_ARGUMENT;
use crate::{Res, Thread, known, vm};

/// A primitive type with no members, which needs neither linking nor initialisation.
fn bare(hub: &'static Hub, name: &'static [u8], basic: BasicType) -> Class {
    let state = State::default();
    state.linked.store(true, Ordering::Relaxed);
    state.initialization.finish(true);
    hub.initialized.store(1, Ordering::Relaxed);
    Class {
        hub,
        name,
        view: None,
        access: Access::PUBLIC | Access::FINAL | Access::ABSTRACT,
        superclass: None,
        interfaces: &[],
        all_interfaces: &[],
        own_interface_count: 0,
        component: None,
        basic,
        loader: vm().boot_loader,
        space: vm().boot_loader.space,
        module: vm().java_base,
        fields: &[],
        hidden_fields: &[],
        methods: &[],
        method_hashes: &[],
        layout: Layout::EMPTY.with_statics(&mut [], mirror::statics_start()),
        vtable_length: 0,
        depth: 0,
        privileged: false,
        untrusted: false,
        state,
    }
}

pub(crate) fn primitive_class(basic: BasicType) -> ClassRef {
    let space = vm().boot_loader.space;
    let name = basic.name().as_bytes();
    Site::new(space, None, 0)
        .finish(space, Shape::instance(8, &[]), HubFlags::PRIMITIVE, None, None, |hub| bare(hub, name, basic))
}

impl Class {
    pub fn existing_array_class(&self) -> Option<ClassRef> {
        Class::linked_class(&self.hub.array)
    }

    /// The class of arrays of this type.
    #[inline]
    pub fn array_class(&'static self, t: &Thread) -> Res<ClassRef> {
        self.existing_array_class().map_or_else(|| t.scope(|| self.make_array_class(t)), Ok)
    }

    fn make_array_class(&'static self, t: &Thread) -> Res<ClassRef> {
        if self.basic == BasicType::Void || self.name.iter().take_while(|&&byte| byte == b'[').count() == 255 {
            return Err(t.throw_bare(ILLEGAL_ARGUMENT));
        }
        let (space, object) = (self.space, known().object);
        let shape = match self.basic.primitive_size() {
            Some(size) => Shape::primitive_array(size.trailing_zeros() as u8),
            None => Shape::reference_array(vm().heap.encoding()),
        };
        let name = space.arena.copy(&[&b"["[..], &self.descriptor()].concat());
        let interfaces = space.arena.copy(&[known().cloneable, known().serializable]);
        let site = Site::new(space, Some(object), object.vtable_length);
        let class =
            site.finish(space, shape, HubFlags::ARRAY | HubFlags::CLONEABLE, Some(object), Some(self), |hub| Class {
                access: (self.access & Access::PUBLIC) | Access::FINAL | Access::ABSTRACT,
                superclass: Some(object),
                interfaces,
                all_interfaces: interfaces,
                own_interface_count: 2,
                component: Some(self),
                loader: self.loader,
                space,
                module: self.module,
                vtable_length: object.vtable_length,
                depth: 1,
                ..bare(hub, name, BasicType::Reference)
            });
        mirror::create(t, class, self.mirror().get_ref(t, known().fields.class_protection_domain), None)?;
        // Release: pairs with the acquire in `linked_class`. The loser of a race stays unseen.
        if self.hub.array.compare_exchange(0, class.hub.address(), Ordering::Release, Ordering::Relaxed).is_ok() {
            space.adopt(&[class]);
            class.catch_up_with_module(t);
        }
        Ok(self.existing_array_class().unwrap_or(class))
    }
}
