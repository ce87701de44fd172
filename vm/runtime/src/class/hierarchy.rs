//! The downward links between loaded classes, for class-hierarchy analysis. They change only under
//! [`Vm::hierarchy`](crate::Vm::hierarchy), or at a safepoint that unloads classes.

use std::sync::atomic::Ordering;

use super::{Class, ClassRef, MethodRef};

/// Which loaded classes implement an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implementors {
    None,
    /// This class and its subclasses alone.
    One(ClassRef),
    Many,
}

impl Class {
    /// The loaded classes that extend this one directly. Interfaces and arrays are not among `Object`'s.
    pub fn subclasses(&self) -> impl Iterator<Item = ClassRef> + use<> {
        std::iter::successors(Class::linked_class(&self.state.first_subclass), |class| {
            Class::linked_class(&class.state.next_sibling)
        })
    }

    pub fn implementors(&self) -> Implementors {
        match Class::linked_class(&self.state.implementor) {
            None => Implementors::None,
            Some(class) if class == self => Implementors::Many,
            Some(class) => Implementors::One(class),
        }
    }

    pub(super) fn join_hierarchy(&'static self, overridden: &[MethodRef]) {
        overridden.iter().for_each(|method| method.overridden.store(true, Ordering::Relaxed));
        let Some(parent) = self.superclass.filter(|_| !self.is_interface()) else { return };
        Class::set_link(&self.state.next_sibling, parent.subclasses().next());
        Class::set_link(&parent.state.first_subclass, Some(self));
        for &interface in self.own_interfaces() {
            match interface.implementors() {
                Implementors::None => Class::set_link(&interface.state.implementor, Some(self)),
                Implementors::One(only) if self.is_subtype_of(only) => {}
                _ => Class::set_link(&interface.state.implementor, Some(interface)),
            }
        }
    }

    /// Drops this surviving class's links to classes that are being unloaded.
    pub(crate) fn forget_relatives(&self, is_dead: impl Fn(ClassRef) -> bool) {
        let mut link = &self.state.first_subclass;
        for subclass in self.subclasses().filter(|&subclass| !is_dead(subclass)).collect::<Vec<_>>() {
            Class::set_link(link, Some(subclass));
            link = &subclass.state.next_sibling;
        }
        Class::set_link(link, None);
        if matches!(self.implementors(), Implementors::One(only) if is_dead(only)) {
            Class::set_link(&self.state.implementor, None);
        }
    }
}
