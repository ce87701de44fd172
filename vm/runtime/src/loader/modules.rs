//! Run-time modules: which packages they hold, and whom they read and export to (JVMS 5.3.6).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;
use parking_lot::RwLock;
use roya_gc::Slot;

use super::LoaderRef;
use super::module_set::{Identity, ModuleSet};
use crate::{ClassRef, Local, Thread, known, vm};

pub type ModuleRef = &'static Module;

/// Lives as long as its loader. Modules name each other by id, so that neither keeps the other loaded.
pub struct Module {
    id: Identity,
    /// `None` for a loader's unnamed module.
    pub name: Option<String>,
    pub details: OnceLock<ModuleDetails>,
    object: OnceLock<Slot>,
    version_string: OnceLock<Slot>,
    reads_all_unnamed: AtomicBool,
    reads: RwLock<ModuleSet>,
    /// By package, in internal form.
    exports: RwLock<HashMap<Vec<u8>, Export>>,
}

#[derive(Default)]
pub struct ModuleDetails {
    pub version: Option<String>,
    pub location: Option<String>,
    pub is_open: bool,
}

#[derive(Default)]
struct Export {
    to_all: bool,
    to_all_unnamed: bool,
    to: ModuleSet,
}

/// Whom a package is exported to.
#[derive(Clone, Copy)]
pub enum Audience {
    All,
    AllUnnamed,
    Module(ModuleRef),
}

impl Module {
    pub(super) fn new(name: Option<String>) -> Module {
        Module {
            id: Identity::default(),
            name,
            details: OnceLock::new(),
            object: OnceLock::new(),
            version_string: OnceLock::new(),
            reads_all_unnamed: AtomicBool::new(false),
            reads: RwLock::default(),
            exports: RwLock::default(),
        }
    }

    /// The module behind a `java.lang.Module`, or `None` if it is named and has not been defined.
    pub fn of(t: &Thread, object: Local) -> Option<ModuleRef> {
        let fields = &known().fields;
        if object.get_ref(t, fields.module_name).is_none() {
            return Some(super::Loader::of(t, object.get_ref(t, fields.module_loader)).unnamed_module());
        }
        // SAFETY: only `attach` writes the field, and the object keeps the module's loader alive.
        unsafe { (object.get::<i64>(fields.module_data) as *const Module).as_ref() }
    }

    /// The `java.lang.Module`, once Java code has made it.
    pub fn object(&self) -> Option<Local> {
        self.object.get().and_then(|&slot| Local::of_root(slot))
    }

    /// Ties the module to its Java object, and tells the classes that were loaded into it before.
    pub fn attach(&'static self, t: &Thread, loader: LoaderRef, object: Local) {
        object.set(known().fields.module_data, std::ptr::from_ref(self) as i64);
        self.object.get_or_init(|| loader.space.hold(Some(object)));
        if loader.is_boot() {
            for class in vm().all_classes().into_iter().filter(|class| std::ptr::eq(class.module, self)) {
                class.mirror().set_ref(t, known().fields.class_module, Some(object));
            }
        }
    }

    /// The version as a Java string, which `loader`, the module's own, keeps for the next time.
    pub fn version_string(&self, t: &Thread, loader: LoaderRef) -> crate::Res<Option<Local>> {
        if let Some(version) = self.details.get().and_then(|details| details.version.as_ref())
            && self.version_string.get().is_none()
        {
            let string = crate::strings::new(t, version)?;
            self.version_string.get_or_init(|| loader.space.hold(Some(string)));
        }
        Ok(self.version_string.get().and_then(|&slot| Local::of_root(slot)))
    }

    pub fn is_named(&self) -> bool {
        self.name.is_some()
    }

    /// `None` stands for all unnamed modules.
    pub fn add_reads(&self, other: Option<ModuleRef>) {
        match other {
            Some(other) => self.reads.write().insert(&other.id),
            None => self.reads_all_unnamed.store(true, Ordering::Relaxed),
        }
    }

    pub fn add_export(&self, package: &[u8], audience: Audience) {
        let mut exports = self.exports.write();
        let export = exports.entry_ref(package).or_default();
        match audience {
            Audience::All => export.to_all = true,
            Audience::AllUnnamed => export.to_all_unnamed = true,
            Audience::Module(module) => export.to.insert(&module.id),
        }
    }

    pub fn reads(&self, other: &Module) -> bool {
        !self.is_named()
            || std::ptr::eq(other, self)
            || std::ptr::eq(other, vm().java_base)
            || (!other.is_named() && self.reads_all_unnamed.load(Ordering::Relaxed))
            || self.reads.read().contains(&other.id)
    }

    /// The positions among `modules` of those that a package is exported to by name.
    pub fn friends(&self, package: &[u8], modules: &[ModuleRef]) -> Vec<u32> {
        let exports = self.exports.read();
        let Some(export) = exports.get(package) else { return Vec::new() };
        (0..).zip(modules).filter(|(_, module)| export.to.contains(&module.id)).map(|(position, _)| position).collect()
    }

    pub fn exports(&self, package: &[u8], to: &Module) -> bool {
        !self.is_named()
            || std::ptr::eq(self, to)
            || self.details.get().is_none_or(|details| details.is_open)
            || self.exports.read().get(package).is_some_and(|export| {
                export.to_all || (export.to_all_unnamed && !to.is_named()) || export.to.contains(&to.id)
            })
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "module {name}"),
            None => f.write_str("unnamed module"),
        }
    }
}

/// A class that is loaded, or is being defined. It prints as its name.
pub trait Placed: std::fmt::Display + Copy {
    fn loader(&self) -> LoaderRef;
    fn module(&self) -> ModuleRef;
    /// Whether it is in the run-time package of `other`.
    fn is_beside(&self, other: ClassRef) -> bool;
}

impl Placed for ClassRef {
    fn loader(&self) -> LoaderRef {
        self.loader
    }

    fn module(&self) -> ModuleRef {
        self.module
    }

    fn is_beside(&self, other: ClassRef) -> bool {
        self.shares_package(other)
    }
}

/// Where one class is, or two are, in the words that error messages use.
pub fn describe_origins(first: impl Placed, second: impl Placed) -> String {
    fn origin(class: impl Placed) -> String {
        format!("{} of loader {}", class.module(), class.loader())
    }
    if std::ptr::eq(first.module(), second.module()) {
        format!("{first} and {second} are in {}", origin(first))
    } else {
        format!("{first} is in {}; {second} is in {}", origin(first), origin(second))
    }
}

/// Where each class is, with its loader's parent: what an error about loaders that disagree needs.
pub fn describe_lineage(classes: &[ClassRef]) -> String {
    let describe = |class: &ClassRef| {
        let parent = class.loader.parent_description.as_ref().map(|parent| format!(", parent loader {parent}"));
        format!("{class} is in {} of loader {}{}", class.module, class.loader, parent.unwrap_or_default())
    };
    classes.iter().map(describe).collect::<Vec<_>>().join("; ")
}
