//! Class loaders: what each has loaded, and which modules it has defined.

mod boot_path;
mod built_in;
mod constraints;
mod guard;
mod image;
mod load;
mod module_set;
mod modules;
mod pending;
mod space;

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use roya_gc::{Heap, Slot};

pub use boot_path::BootPath;
pub(crate) use boot_path::Found;
pub use constraints::agree_on;
pub(crate) use constraints::{Constraints, names_user_class};
pub use image::linked_options;
pub use modules::{Audience, Module, ModuleDetails, ModuleRef, Placed, describe_lineage, describe_origins};
pub use space::Space;
pub(crate) use space::unload;

use crate::class::compare_by_address;
use crate::{ClassRef, Local, Thread, known, strings, vm};

pub type LoaderRef = &'static Loader;

const BOOT_DESCRIPTION: &str = "'bootstrap'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoaderKind {
    Boot,
    Platform,
    Application,
    /// One of those that hold reflection's generated accessors, whose classes skip verification and access checks.
    Reflection,
    User,
}

/// The VM's side of a class loader. It is freed with its space. No safepoint happens under its locks.
pub struct Loader {
    pub kind: LoaderKind,
    pub space: &'static Space,
    /// How error messages name it.
    pub description: String,
    /// How they name its parent, unless it is one of the JDK's own.
    parent_description: Option<String>,
    object: Option<Slot>,
    /// The classes that it has initiated the loading of, arrays and hidden ones apart.
    dictionary: RwLock<HashMap<&'static [u8], ClassRef>>,
    /// The protection domains that a security manager has allowed to use each class.
    cleared_domains: Mutex<HashMap<ClassRef, Vec<Slot>>>,
    known_before_guard: OnceLock<hashbrown::HashSet<ClassRef>>,
    pending: pending::Pending,
    unnamed_module: Module,
    modules: Mutex<Vec<ModuleRef>>,
    packages: RwLock<HashMap<Vec<u8>, Package>>,
}

/// A package that a module has declared, or that a class has been defined in.
pub struct Package {
    pub module: ModuleRef,
    /// Set once the boot loader has defined a class in it: the class path entry, or `None` for the image.
    pub boot_source: OnceLock<Option<PathBuf>>,
    /// A class in it that the platform or application loader has read from the run-time image.
    first_from_image: OnceLock<ClassRef>,
}

compare_by_address!(Loader);

impl Loader {
    fn new(
        kind: LoaderKind,
        description: String,
        parent_description: Option<String>,
        space: &'static Space,
        object: Option<Slot>,
    ) -> LoaderRef {
        space.keep(Loader {
            kind,
            space,
            description,
            parent_description,
            object,
            dictionary: RwLock::default(),
            cleared_domains: Mutex::default(),
            known_before_guard: OnceLock::new(),
            pending: pending::Pending::default(),
            unnamed_module: Module::new(None),
            modules: Mutex::default(),
            packages: RwLock::default(),
        })
    }

    pub(crate) fn new_boot(heap: &'static Heap) -> LoaderRef {
        Loader::new(LoaderKind::Boot, BOOT_DESCRIPTION.into(), None, Space::permanent(heap), None)
    }

    /// The loader behind a `ClassLoader`, or the boot loader for null. It is valid while the object is reachable.
    /// Reaches no safepoint.
    pub fn of(t: &Thread, object: Option<Local>) -> LoaderRef {
        let Some(object) = object else { return vm().boot_loader };
        let existing = || Loader::existing(object);
        existing().unwrap_or_else(|| {
            static REGISTERING: Mutex<()> = Mutex::new(());
            let _registering = REGISTERING.lock();
            existing().unwrap_or_else(|| t.scope(|| Loader::register(t, object)))
        })
    }

    /// As [`Loader::of`], for a loader that may be new to the VM and so needs root slots. May reach a safepoint.
    pub fn admit(t: &Thread, object: Option<Local>) -> crate::Res<LoaderRef> {
        if object.is_some_and(|object| Loader::existing(object).is_none()) {
            t.admit_slots()?;
        }
        Ok(Loader::of(t, object))
    }

    fn existing(object: Local) -> Option<LoaderRef> {
        let field = known().fields.loader_data as usize;
        // SAFETY: only `register` writes the field, and the object keeps its loader's space alive.
        unsafe { (object.raw().get_volatile::<i64>(field) as *const Loader).as_ref() }
    }

    fn register(t: &Thread, object: Local) -> LoaderRef {
        let (class, fields) = (object.class(), &known().fields);
        let kind = match class.name {
            _ if !class.loader.is_boot() => LoaderKind::User,
            b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderKind::Platform,
            b"jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderKind::Application,
            b"jdk/internal/reflect/DelegatingClassLoader" => LoaderKind::Reflection,
            _ => LoaderKind::User,
        };
        let space = Space::register(matches!(kind, LoaderKind::User | LoaderKind::Reflection));
        let describe = |loader: Local| {
            loader.get_ref(t, fields.loader_name_and_id).map_or_else(|| loader.class().to_string(), strings::to_rust)
        };
        let parent = || object.get_ref(t, fields.loader_parent).map_or_else(|| BOOT_DESCRIPTION.into(), describe);
        let parent = (kind == LoaderKind::User).then(parent);
        let loader = Loader::new(kind, describe(object), parent, space, Some(space.hold(Some(object))));
        if let Some(module) = object.get_ref(t, fields.loader_unnamed_module) {
            loader.unnamed_module().attach(t, loader, module);
        }
        object.set(fields.loader_slots, space.unloadable_slots().map_or(0, |set| set.address() as i32));
        object.raw().set_volatile(fields.loader_data as usize, std::ptr::from_ref(loader) as i64);
        loader
    }

    pub fn is_boot(&self) -> bool {
        self.kind == LoaderKind::Boot
    }

    /// The `ClassLoader`, or `None` for the boot loader.
    pub fn object(&self) -> Option<Local> {
        self.object.and_then(Local::of_root)
    }

    /// The class or interface that this loader has already been recorded as loading under `name`.
    pub fn find_loaded(&self, name: &[u8]) -> Option<ClassRef> {
        self.dictionary.read().get(name).copied()
    }

    pub fn unnamed_module(&'static self) -> ModuleRef {
        &self.unnamed_module
    }

    pub fn module_named(&'static self, name: &str) -> Option<ModuleRef> {
        self.named_modules().into_iter().find(|module| module.name.as_deref() == Some(name))
    }

    pub fn named_modules(&'static self) -> Vec<ModuleRef> {
        self.modules.lock().clone()
    }

    /// A module with no packages yet. `java.base` exists from the start.
    pub fn new_module(&'static self, name: &str) -> ModuleRef {
        let module = self.space.keep(Module::new(Some(name.into())));
        self.modules.lock().push(module);
        module
    }

    /// Puts a package, in internal form, into `module` unless it already is in one. Returns the module that it is in.
    pub fn claim_package(&self, package: &[u8], module: ModuleRef) -> ModuleRef {
        self.module_of(package).unwrap_or_else(|| {
            self.packages
                .write()
                .entry_ref(package)
                .or_insert_with(|| Package { module, boot_source: OnceLock::new(), first_from_image: OnceLock::new() })
                .module
        })
    }

    pub fn module_of(&self, package: &[u8]) -> Option<ModuleRef> {
        self.packages.read().get(package).map(|package| package.module)
    }

    /// Looks at the packages, by name in internal form. `look` must not reach a safepoint.
    pub fn with_packages<R>(&self, look: impl FnOnce(&HashMap<Vec<u8>, Package>) -> R) -> R {
        look(&self.packages.read())
    }
}

impl fmt::Display for Loader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}
