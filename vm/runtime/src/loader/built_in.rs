//! Short cuts through the JDK's platform and application loaders, where what they would do is certain.

use super::{Loader, LoaderKind};
use crate::class::{Definition, package_of};
use crate::{ClassRef, Local, Res, Thread, known, vm};

impl Loader {
    fn is_built_in(&self) -> bool {
        matches!(self.kind, LoaderKind::Platform | LoaderKind::Application)
    }

    /// These loaders hand every package of the boot loader's modules straight to it.
    pub(super) fn leaves_to_boot(&self, name: &[u8]) -> bool {
        self.is_built_in() && vm().boot_loader.module_of(package_of(name)).is_some_and(|module| module.is_named())
    }

    /// Notes a class that Java code has loaded. If it is from the run-time image, the loader has now set its package up.
    pub(super) fn note_package_of(class: ClassRef) {
        let location = || class.module.details.get()?.location.as_deref();
        if class.loader.is_built_in()
            && location().is_some_and(|location| location.starts_with("jrt:/"))
            && let Some(package) = class.loader.packages.read().get(class.package())
        {
            package.first_from_image.get_or_init(|| class);
        }
    }

    /// Defines a class of the run-time image as the loader defined the first of its package. It is trusted, as the
    /// boot loader's are.
    pub(super) fn load_from_image(&'static self, t: &Thread, name: &[u8], dotted: Local) -> Res<Option<ClassRef>> {
        let first = self.packages.read().get(package_of(name)).and_then(|it| it.first_from_image.get().copied());
        let Some((first, module)) = first.and_then(|first| Some((first, first.module.name.as_deref()?))) else {
            return Ok(None);
        };
        if vm().boot_path.is_patched(module) {
            return Ok(None);
        }
        // The lock keeps Java code from defining the same class meanwhile.
        let method = t.method(known().class_loader, "getClassLoadingLock", "(Ljava/lang/String;)Ljava/lang/Object;")?;
        let loader = self.object().expect("only the boot loader has no object");
        let lock = t.non_null(t.call(method, &[loader.into(), dotted.into()])?.obj())?;
        t.synchronized(lock, || {
            if let Some(class) = self.find_loaded(name) {
                return Ok(Some(class));
            }
            let found = vm().boot_path.find_in_module(module, name, &self.space.arena);
            let protection_domain = first.mirror().get_ref(t, known().fields.class_protection_domain);
            let definition = Definition { name: Some(name), protection_domain, ..Definition::new(self) };
            found.map(|found| definition.define_from_boot_path(t, &found)).transpose()
        })
    }
}
