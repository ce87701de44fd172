//! Linking a class (JVMS 5.4): verification, and the loader constraints that overriding imposes.

use std::sync::atomic::Ordering;

use roya_classfile::mutf8;

use super::{Class, MethodRef, vtable};
use crate::exceptions::LINKAGE_ERROR;
use crate::loader::{agree_on, describe_lineage};
use crate::{Problem, Res, Thread};

impl Class {
    pub fn is_linked(&self) -> bool {
        // Acquire: pairs with the release in `link`, which publishes the methods' entries.
        self.state.linked.load(Ordering::Acquire)
    }

    /// Makes the methods of this class and its parents callable. Threads that race here do the same work twice.
    pub fn link(&'static self, t: &Thread) -> Res<()> {
        if self.is_linked() {
            return Ok(());
        }
        t.check_stack()?;
        self.superclass.iter().chain(self.interfaces).try_for_each(|parent| parent.link(t))?;
        t.scope(|| super::verify::verify(t, self))?;
        if !self.loader.is_boot() {
            self.check_overriding().map_err(|problem| problem.throw(t))?;
        }
        self.methods.iter().for_each(|method| method.open());
        // Release: pairs with `is_linked`.
        if !self.state.linked.swap(true, Ordering::Release) {
            crate::observer::notify(|observer| observer.class_linked(t, self));
        }
        Ok(())
    }

    fn check_overriding(&'static self) -> Result<(), Problem> {
        self.overrides().try_for_each(|(own, inherited)| self.check_agreement(own, inherited))?;
        if self.is_interface() {
            return Ok(());
        }
        for method in self.all_interfaces.iter().flat_map(|interface| interface.methods) {
            if vtable::is_virtual(method.access, method.name())
                && crate::loader::names_user_class(method.descriptor())
                && let Ok(selected) = super::selection::select_for_interface(self, method)
            {
                let is_inherited = self.superclass.is_some_and(|parent| parent.is_subtype_of(method.holder()));
                if is_inherited && !method.is_abstract() {
                    self.check_agreement(selected, method)?;
                } else {
                    self.check_interface_agreement(selected, method)?;
                }
            }
        }
        Ok(())
    }

    fn check_interface_agreement(&self, selected: MethodRef, declared: MethodRef) -> Result<(), Problem> {
        let (own, interface) = (selected.holder(), declared.holder());
        agree_on(selected.descriptor(), own.loader, interface.loader).map_err(|name| {
            let message = format_args!(
                "loader constraint violation in interface itable initialization for class {self}: when selecting \
                 method '{declared}' the class loader {} for super interface {interface}, and the class loader {} of \
                 the selected method's {}, {own} have different Class objects for the type {} used in the signature \
                 ({})",
                interface.loader,
                own.loader,
                own.kind_name(),
                mutf8::dotted(name),
                describe_lineage(&[interface, own]),
            );
            Problem::new(LINKAGE_ERROR, message)
        })
    }

    fn check_agreement(&self, selected: MethodRef, overridden: MethodRef) -> Result<(), Problem> {
        let (own, other) = (selected.holder(), overridden.holder());
        agree_on(selected.descriptor(), own.loader, other.loader).map_err(|name| {
            let message = format_args!(
                "loader constraint violation for class {self}: when selecting overriding method '{selected}' the \
                 class loader {} of the selected method's type {own}, and the class loader {} for its super type \
                 {other} have different Class objects for the type {} used in the signature ({})",
                own.loader,
                other.loader,
                mutf8::dotted(name),
                describe_lineage(&[own, other]),
            );
            Problem::new(LINKAGE_ERROR, message)
        })
    }
}
