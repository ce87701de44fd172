//! `java.lang.Class` objects, which also hold their classes' static fields.

use roya_gc::{MirrorFields, Slot};

use super::{Class, ClassRef};
use crate::{Local, Res, Thread, known, vm};

/// Where static fields start in a mirror. Classes are laid out before `java.lang.Class` itself is, so this is
/// a bound on its size, which is checked when it is loaded.
pub(super) fn statics_start() -> u32 {
    (32 + 18 * vm().reference_size()) as u32
}

pub(crate) fn create(
    t: &Thread,
    class: ClassRef,
    protection_domain: Option<Local>,
    class_data: Option<Local>,
) -> Res<()> {
    let fields = &known().fields;
    let extent = MirrorFields {
        size: class.layout.mirror_size,
        static_refs_offset: statics_start(),
        static_refs: class.layout.static_references,
        keeps: class.space.unloadable_slots(),
    };
    let mirror = t.allocated(vm().heap.allocate_mirror(&t.block.mutator, known().class.hub.address(), extent))?;
    mirror.set(fields.class_hub, class.hub.address() as i32);
    mirror.set_ref(t, fields.class_loader, class.loader.object());
    mirror.set_ref(t, fields.class_module, class.module.object());
    mirror.set_ref(t, fields.class_component_type, class.component.map(Class::mirror));
    mirror.set_ref(t, fields.class_protection_domain, protection_domain);
    mirror.set_ref(t, fields.class_data, class_data);
    if let Some((modifiers, is_primitive)) = fields.class_modifiers.zip(fields.class_is_primitive) {
        mirror.set(modifiers, class.modifiers().bits() as i16);
        mirror.set(is_primitive, i8::from(class.is_primitive()));
    }
    class.mirror_slot().set(Some(mirror.raw()));
    Ok(())
}

impl Class {
    /// Gives a class that has just been listed the module that its mirror was made too early for. The boot loader's
    /// modules get their objects while other threads load classes, and tell only the classes that are listed by then.
    pub(super) fn catch_up_with_module(&self, t: &Thread) {
        if let Some(module) = self.module.object().filter(|_| self.loader.is_boot()) {
            self.mirror().set_ref(t, known().fields.class_module, Some(module));
        }
    }

    pub fn mirror_slot(&self) -> Slot {
        // SAFETY: the slot was allocated with the hub, in the same space.
        unsafe { Slot::from_address(self.hub.mirror) }.expect("every hub has a slot")
    }

    /// The `java.lang.Class`, as a view of its root slot. That does not keep the class loaded, as a handle made
    /// with [`Thread::local`] would.
    #[inline]
    pub fn mirror(&self) -> Local {
        Local::of_root(self.mirror_slot()).expect("a class has its mirror before it is published")
    }

    /// The class that a `java.lang.Class` stands for.
    #[inline]
    pub fn of_mirror(mirror: Local) -> ClassRef {
        debug_assert_eq!(mirror.class(), known().class);
        // SAFETY: `create` wrote the field, and a mirror keeps its class loaded.
        unsafe { Class::at_hub(mirror.get::<i32>(known().fields.class_hub) as u32) }
    }
}
