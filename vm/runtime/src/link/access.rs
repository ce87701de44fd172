//! Access control (JVMS 5.4.4).

use roya_classfile::{Access, mutf8};

use super::Linker;
use crate::loader::{LoaderKind, Placed, describe_origins};
use crate::{ClassRef, Res, Thrown, vm};

/// Why a class is not accessible.
#[derive(Clone, Copy, Debug)]
pub enum Denial {
    NotPublic,
    NotRead,
    NotExported,
}

impl Denial {
    pub fn explain(self, from: impl Placed, to: ClassRef) -> String {
        let (own, other) = (from.module(), to.module);
        let reason = match self {
            Denial::NotPublic => {
                return format!("failed to access class {to} from class {from} ({})", describe_origins(to, from));
            }
            Denial::NotRead => format!("{own} does not read {other}"),
            Denial::NotExported => format!("{other} does not export {} to {own}", mutf8::dotted(to.package())),
        };
        format!("class {from} (in {own}) cannot access class {to} (in {other}) because {reason}")
    }
}

/// Reflection's generated accessors stand in for callers that have already been checked.
fn is_exempt(class: impl Placed) -> bool {
    class.loader().kind == LoaderKind::Reflection
}

/// `to` is not an array class.
pub fn to_class(from: ClassRef, to: ClassRef) -> Result<(), Denial> {
    if from == to { Ok(()) } else { to_other_class(from, to) }
}

pub(crate) fn to_other_class(from: impl Placed, to: ClassRef) -> Result<(), Denial> {
    if is_exempt(from) {
        Ok(())
    } else if !to.access.contains(Access::PUBLIC) {
        from.is_beside(to).then_some(()).ok_or(Denial::NotPublic)
    } else if to.is_primitive() || std::ptr::eq(from.module(), to.module) || vm().java_base.object().is_none() {
        Ok(())
    } else if !from.module().reads(to.module) {
        Err(Denial::NotRead)
    } else {
        to.module.exports(to.package(), from.module()).then_some(()).ok_or(Denial::NotExported)
    }
}

impl Linker<'_> {
    /// Whether a member of `holder`, named through `referenced`, is accessible.
    pub fn may_access(self, referenced: ClassRef, holder: ClassRef, access: Access) -> Res<bool> {
        let current = self.current;
        if access.contains(Access::PUBLIC) || current == holder || is_exempt(current) {
            return Ok(true);
        }
        if access.contains(Access::PRIVATE) {
            return match self.thread {
                Some(t) => current.is_nestmate_of(t, holder),
                None => Ok(current.known_nest_host().ok_or(Thrown)? == holder.known_nest_host().ok_or(Thrown)?),
            };
        }
        let is_related = || {
            access.contains(Access::STATIC) || referenced.is_subtype_of(current) || current.is_subtype_of(referenced)
        };
        // An interface is a subtype of `Object`, but not a subclass.
        let is_subclass = || !current.is_interface() && current.is_subtype_of(holder);
        Ok(current.shares_package(holder) || (access.contains(Access::PROTECTED) && is_subclass() && is_related()))
    }
}
