//! The check that a security manager makes when code first names a class of a restricted package.

use std::sync::OnceLock;

use hashbrown::HashSet;
use roya_gc::Slot;

use super::Loader;
use crate::{ClassRef, Res, Thread, known, vm};

fn has_security_manager() -> bool {
    static FIELD: OnceLock<Option<(ClassRef, u32)>> = OnceLock::new();
    let field = FIELD.get_or_init(|| {
        let system = vm().boot_loader.find_loaded(b"java/lang/System")?;
        Some((system, system.field_named("security")?.offset))
    });
    field.is_some_and(|(system, offset)| vm().heap.load(system.mirror().raw(), offset as usize).is_some())
}

impl Loader {
    /// Whether [`check_package_access`](Loader::check_package_access) may run Java code. Reaches no safepoint.
    pub(crate) fn is_guarded(&self) -> bool {
        !self.is_boot() && has_security_manager()
    }

    /// Once there is a security manager, the classes that this loader knew before that. They need no check.
    pub(super) fn known_before_guard(&self) -> Option<&HashSet<ClassRef>> {
        let known = || self.dictionary.read().values().copied().collect();
        self.is_guarded().then(|| self.known_before_guard.get_or_init(known))
    }

    /// Throws `SecurityException` if `user` may not use the package of `class`, which this loader gave it.
    /// A protection domain that has passed once passes ever after.
    pub fn check_package_access(&self, t: &Thread, class: ClassRef, user: ClassRef) -> Res<()> {
        let class = class.element();
        if self.known_before_guard().is_none_or(|known| known.contains(&class)) || class.is_primitive() {
            return Ok(());
        }
        t.scope(|| {
            let Some(domain) = user.mirror().get_ref(t, known().fields.class_protection_domain) else { return Ok(()) };
            if class.mirror().get_ref(t, known().fields.class_protection_domain).is_some_and(|own| own.is(domain)) {
                return Ok(());
            }
            let is_domain = |slot: &Slot| slot.get() == Some(domain.raw());
            if self.cleared_domains.lock().get(&class).is_some_and(|domains| domains.iter().any(is_domain)) {
                return Ok(());
            }
            let descriptor = "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V";
            let check = t.method(known().class_loader, "checkPackageAccess", descriptor)?;
            t.call(check, &[self.object().into(), class.mirror().into(), domain.into()])?;
            // Remembering another loader's domain would keep that loader alive.
            if user.loader == self {
                self.cleared_domains.lock().entry(class).or_default().push(self.space.hold(Some(domain)));
            }
            Ok(())
        })
    }
}
