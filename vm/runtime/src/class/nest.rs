//! Nests (JVMS 5.4.4): the classes that share their private members.

use super::{Class, ClassRef};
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
        let host = match Linker::new(t, self).class(index) {
            Ok(host) if host.shares_package(self) && host.lists_as_member(self) => host,
            Ok(_) => self,
            Err(thrown) if t.exception_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => {
                t.clear_exception();
                self
            }
        };
        Class::set_link(&self.state.nest_host, Some(host));
        Ok(host)
    }

    fn lists_as_member(&self, member: &Class) -> bool {
        self.attributes().is_some_and(|attributes| {
            attributes.nest_members().any(|index| self.pool().class_name(index) == member.name)
        })
    }

    pub fn is_nestmate_of(&'static self, t: &Thread, other: ClassRef) -> Res<bool> {
        Ok(self == other || self.nest_host(t)? == other.nest_host(t)?)
    }
}
