//! Nests (JVMS 5.4.4), whose classes share their private members, and nested classes (JVMS 4.7.6).

use std::sync::atomic::Ordering;

use roya_classfile::{Access, InnerClass, mutf8};

use super::{Class, ClassRef};
use crate::exceptions::INCOMPATIBLE_CLASS_CHANGE_ERROR;
use crate::link::Linker;
use crate::{Res, Thread};

impl Class {
    /// The nest host, if it is known without loading anything.
    pub fn known_nest_host(&'static self) -> Option<ClassRef> {
        let names_host = || self.attributes().and_then(|attributes| attributes.nest_host()).is_some();
        Class::linked_class(&self.state.nest_host).or_else(|| (!names_host()).then_some(self))
    }

    /// A class whose claim to a nest fails is its own host. Only a `VirtualMachineError` is thrown.
    pub fn nest_host(&'static self, t: &Thread) -> Res<ClassRef> {
        if let Some(host) = self.known_nest_host() {
            return Ok(host);
        }
        let index = self.attributes().and_then(|attributes| attributes.nest_host()).unwrap_or_default();
        let claim = match Linker::new(t, self).class(index) {
            Ok(host) => self.check_membership(host).map(|()| host),
            Err(thrown) if t.exception_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(thrown) => {
                let (error, host) = (t.catch(thrown), mutf8::dotted(self.pool().class_name(index)));
                let message = t.exception_message(error).unwrap_or_default();
                Err(format!("Nest host resolution of {self} with host {host} failed: {}: {message}", error.class()))
            }
        };
        let host = claim.unwrap_or_else(|reason| {
            self.space.links.set_nest_error(self, reason);
            self
        });
        Class::set_link(&self.state.nest_host, Some(host));
        Ok(host)
    }

    fn check_membership(&'static self, host: ClassRef) -> Result<(), String> {
        let reason = match host.attributes() {
            None => "host is not an instance class",
            Some(_) if !host.shares_package(self) => "types are in different packages",
            Some(attributes) if attributes.nest_members().any(|index| host.names(index, self)) => return Ok(()),
            Some(_) => "current type is not listed as a nest member",
        };
        let (own, other) = (self.loader, host.loader);
        Err(format!("Type {self} (loader: {own}) is not a nest member of type {host} (loader: {other}): {reason}"))
    }

    pub fn is_nestmate_of(&'static self, t: &Thread, other: ClassRef) -> Res<bool> {
        Ok(self == other || self.nest_host(t)? == other.nest_host(t)?)
    }
}

impl Class {
    fn inner_classes(&self) -> impl Iterator<Item = InnerClass> + use<> {
        self.attributes().into_iter().flat_map(|attributes| attributes.inner_classes())
    }

    /// Whether this class's constant at `index` has the name of `class`.
    fn names(&self, index: u16, class: &Class) -> bool {
        index != 0 && self.pool().class_name(index) == class.name
    }

    /// The row of `InnerClasses` in which a nested class describes itself.
    pub fn nesting(&self) -> Option<InnerClass> {
        let is_own = |index| self.view.is_some_and(|view| index == view.this_class()) || self.names(index, self);
        *self.state.nesting.get_or_init(|| self.inner_classes().find(|row| is_own(row.inner_class)))
    }

    /// The modifiers in the source, which for a nested class are not its access flags.
    pub fn modifiers(&'static self) -> Access {
        let element = self.element();
        let declared = element.nesting().map_or(element.access, |row| row.access) - Access::SUPER;
        if self.view.is_some() {
            declared
        } else {
            declared & (Access::PUBLIC | Access::PRIVATE | Access::PROTECTED) | Access::ABSTRACT | Access::FINAL
        }
    }

    /// The classes that are declared as members of this one.
    pub fn member_classes(&'static self, t: &Thread) -> Res<Vec<ClassRef>> {
        let members = self.inner_classes().filter(|row| self.names(row.outer_class, self));
        members.map(|row| Linker::new(t, self).class(row.inner_class)).collect()
    }

    /// The class of which this one is a member. The class around a local or anonymous one is only checked.
    pub fn declaring_class(&'static self, t: &Thread) -> Res<Option<ClassRef>> {
        let Some(row) = self.nesting() else { return Ok(None) };
        let is_member = row.outer_class != 0;
        let enclosing = || Some(self.attributes()?.enclosing_method()?.class);
        let Some(index) = is_member.then_some(row.outer_class).or_else(enclosing) else { return Ok(None) };
        let outer = Linker::new(t, self).class(index)?;
        if !self.state.nesting_checked.load(Ordering::Relaxed) {
            outer.check_lists(t, self, is_member)?;
            self.state.nesting_checked.store(true, Ordering::Relaxed);
        }
        Ok(is_member.then_some(outer))
    }

    fn check_lists(&'static self, t: &Thread, inner: ClassRef, is_member: bool) -> Res<()> {
        for row in self.inner_classes().filter(|row| self.names(row.inner_class, inner)) {
            let agrees = !is_member || self.names(row.outer_class, self);
            if agrees && Linker::new(t, self).class(row.inner_class)? == inner {
                return Ok(());
            }
        }
        Err(t.throw(
            INCOMPATIBLE_CLASS_CHANGE_ERROR,
            format_args!("{self} and {inner} disagree on InnerClasses attribute"),
        ))
    }
}
