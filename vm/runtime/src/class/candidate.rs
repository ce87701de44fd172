//! A class that is being defined, and the rules that can refuse it once its parents are loaded (JVMS 5.3.5).
//!
//! An arena never shrinks, and a program may repeat a failing definition at will. So nothing here takes from one.

use std::borrow::Cow;
use std::fmt;

use roya_classfile::{Access, ClassView, MethodInfo, mutf8};

use super::archived::Parsed;
use super::vtable::Plan;
use super::{ClassRef, kind_name, member_hash, package_of};
use crate::exceptions::{ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, Problem};
use crate::link::access;
use crate::loader::{LoaderRef, ModuleRef, Placed, describe_lineage, describe_origins};

pub(super) struct Candidate<'a> {
    /// A hidden class's has no suffix yet.
    pub name: &'a [u8],
    pub view: ClassView<'a>,
    pub loader: LoaderRef,
    pub module: ModuleRef,
    pub superclass: Option<ClassRef>,
    pub interfaces: &'a [ClassRef],
    pub hidden: bool,
}

/// What checking has found out about the methods, which building needs again.
pub(super) struct Methods {
    /// Only an archived class file stays where it was read.
    pub infos: Option<Vec<MethodInfo<'static>>>,
    pub hashes: Cow<'static, [u32]>,
    pub plan: Plan,
}

impl Candidate<'_> {
    pub fn check(&self, parsed: Option<Parsed>, checks_access: bool) -> Result<Methods, Problem> {
        self.check_kinds()?;
        if checks_access {
            self.superclass.iter().chain(self.interfaces).try_for_each(|parent| self.check_access(parent))?;
        }
        let methods = self.plan_methods(parsed)?;
        if !self.hidden {
            self.loader.check_constraint(self.name, kind_name(self.view.access()))?;
        }
        Ok(methods)
    }

    fn plan_methods(&self, parsed: Option<Parsed>) -> Result<Methods, Problem> {
        if let Some(Parsed { view, method_hashes, .. }) = parsed {
            let infos: Vec<_> = view.methods().collect();
            let plan = Plan::new(self, &infos, method_hashes)?;
            return Ok(Methods { infos: Some(infos), hashes: method_hashes.into(), plan });
        }
        let infos: Vec<_> = self.view.methods().collect();
        let hashes: Vec<_> = infos.iter().map(|info| member_hash(info.name, info.descriptor)).collect();
        Ok(Methods { infos: None, plan: Plan::new(self, &infos, &hashes)?, hashes: hashes.into() })
    }

    fn check_kinds(&self) -> Result<(), Problem> {
        let message = match (self.superclass, self.interfaces.iter().find(|interface| !interface.is_interface())) {
            (Some(parent), _) if parent.is_interface() => format!("class {self} has interface {parent} as super class"),
            (Some(parent), _) if parent.is_final() => format!("class {self} cannot inherit from final class {parent}"),
            (_, Some(other)) => {
                let origin = describe_lineage(&[other]);
                format!("class {self} can not implement {other}, because it is not an interface ({origin})")
            }
            _ => return Ok(()),
        };
        Err(Problem::new(INCOMPATIBLE_CLASS_CHANGE_ERROR, message))
    }

    fn check_access(&self, parent: ClassRef) -> Result<(), Problem> {
        let (verb, relation) = match (parent.is_interface(), self.view.access().contains(Access::INTERFACE)) {
            (false, _) => ("inherit from sealed class", "superclass"),
            (true, false) => ("implement sealed interface", "superinterface"),
            (true, true) => ("extend sealed interface", "superinterface"),
        };
        if !self.is_permitted_by(parent) {
            let message = format_args!("class {self} cannot {verb} {parent}");
            return Err(Problem::new(INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
        }
        let message = match access::to_other_class(self, parent) {
            Ok(()) => return Ok(()),
            Err(access::Denial::NotPublic) => {
                let modifier = if parent.is_abstract() && !parent.is_interface() { "abstract " } else { "" };
                let origins = describe_origins(self, parent);
                format!("class {self} cannot access its {modifier}{relation} {parent} ({origins})")
            }
            Err(modular) => {
                let check = if parent.is_interface() { "check" } else { "access check" };
                format!("{relation} {check} failed: {}", modular.explain(self, parent))
            }
        };
        Err(Problem::new(ILLEGAL_ACCESS_ERROR, message))
    }

    fn is_permitted_by(&self, parent: ClassRef) -> bool {
        parent.attributes().and_then(|attributes| attributes.permitted_subclasses()).is_none_or(|mut permitted| {
            !self.hidden
                && std::ptr::eq(parent.module, self.module)
                && (self.view.access().contains(Access::PUBLIC) || self.is_beside(parent))
                && permitted.any(|index| parent.pool().class_name(index) == self.name)
        })
    }
}

impl Placed for &Candidate<'_> {
    fn loader(&self) -> LoaderRef {
        self.loader
    }

    fn module(&self) -> ModuleRef {
        self.module
    }

    fn is_beside(&self, other: ClassRef) -> bool {
        self.loader == other.loader && package_of(self.name) == other.package()
    }
}

impl fmt::Display for Candidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&mutf8::dotted(self.name))
    }
}
