//! The unit of class unloading: a loader's classes, or one weakly held hidden class.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashSet;
use parking_lot::Mutex;
use roya_gc::{Heap, Slot, SlotSet, Strength};
use roya_log::log;

use crate::class::ArchivedClasses;
use crate::link::Links;
use crate::metaspace::Arena;
use crate::{ClassRef, Local, vm};

/// Metadata and root slots that are freed together, once marking finds no use of them.
pub struct Space {
    /// Rises through the VM's list of spaces.
    serial: u64,
    pub arena: Arena,
    pub slots: SlotSet,
    classes: Mutex<Vec<ClassRef>>,
    /// The slot sets of other spaces that this one keeps alive.
    dependencies: Mutex<HashSet<u32>>,
    /// What is not plain data, and so cannot be in the arena.
    kept: Mutex<Vec<Box<dyn Any + Send + Sync>>>,
    pub(crate) links: Links,
    /// By hub, for the classes that agents have changed.
    pub(crate) base_class_files: Mutex<hashbrown::HashMap<u32, &'static [u8]>>,
    /// Every method that a redefinition has made, which no class lists.
    pub successors: Mutex<Vec<crate::MethodRef>>,
}

impl Space {
    fn new(heap: &'static Heap, strength: Strength) -> &'static Space {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let space: &Space = Box::leak(Box::new(Space {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            arena: Arena::default(),
            slots: heap.new_slot_set(strength, 0),
            classes: Mutex::default(),
            dependencies: Mutex::default(),
            kept: Mutex::default(),
            links: Links::default(),
            base_class_files: Mutex::default(),
            successors: Mutex::default(),
        }));
        space.slots.set_owner(std::ptr::from_ref(space) as usize);
        space
    }

    pub(super) fn permanent(heap: &'static Heap) -> &'static Space {
        Space::new(heap, Strength::Strong)
    }

    /// Something must keep an unloadable space before the next safepoint.
    pub(crate) fn register(unloadable: bool) -> &'static Space {
        let unloadable = unloadable && vm().options.runtime.class_unloading;
        // Made under the lock, so that the list stays in the order of the serial numbers.
        let mut spaces = vm().spaces.write();
        let space = Space::new(vm().heap, if unloadable { Strength::Loader } else { Strength::Strong });
        spaces.push(space);
        space
    }

    /// Tells the space from the four billion that come after it.
    pub(crate) fn tag(&self) -> u32 {
        self.serial as u32
    }

    /// Whether a space with this tag has not been unloaded.
    pub(crate) fn is_loaded(tag: u32) -> bool {
        let spaces = vm().spaces.read();
        let mut serials = (u64::from(tag)..=spaces.last().map_or(0, |newest| newest.serial)).step_by(1 << 32);
        serials.any(|serial| spaces.binary_search_by_key(&serial, |space| space.serial).is_ok())
    }

    /// The metadata that unloading could free.
    pub(crate) fn unloadable_bytes() -> usize {
        vm().spaces
            .read()
            .iter()
            .filter(|space| space.unloadable_slots().is_some())
            .map(|space| space.arena.size())
            .sum()
    }

    /// `None` if the space is never unloaded.
    #[inline]
    pub fn unloadable_slots(&self) -> Option<SlotSet> {
        (self.slots.strength() == Strength::Loader).then_some(self.slots)
    }

    /// A new root slot, which lasts as long as the space.
    pub fn hold(&self, object: Option<Local>) -> Slot {
        self.slots.allocate(object.map(Local::raw))
    }

    /// Moves a value to where it lasts as long as the space.
    pub fn keep<T: Any + Send + Sync>(&self, value: T) -> &'static T {
        let boxed = Box::new(value);
        let address = std::ptr::from_ref::<T>(&boxed);
        self.kept.lock().push(boxed);
        // SAFETY: the box is dropped only with the space, like everything in its arena.
        unsafe { &*address }
    }

    /// Keeps `class` loaded for as long as this space is. Reaches no safepoint.
    pub fn depend_on(&self, class: ClassRef) {
        if let Some(set) = class.space.unloadable_slots().filter(|_| !std::ptr::eq(class.space, self))
            && self.dependencies.lock().insert(set.address())
        {
            self.hold(Some(class.mirror()));
        }
    }

    pub(crate) fn adopt(&self, classes: &[ClassRef]) {
        self.classes.lock().extend(classes);
    }

    pub fn classes(&self) -> Vec<ClassRef> {
        self.classes.lock().clone()
    }
}

/// Frees the spaces that own `dead`. Only in a pause.
pub(crate) fn unload(dead: &[SlotSet]) {
    let vm = vm();
    let addresses: HashSet<usize> = dead.iter().map(|set| set.owner()).collect();
    let is_dead = |space: &Space| addresses.contains(&(std::ptr::from_ref(space) as usize));
    let spaces: Vec<&Space> = vm.spaces.write().extract_if(.., |space| is_dead(space)).collect();
    let classes: Vec<ClassRef> = spaces.iter().flat_map(|space| space.classes()).collect();
    if let Some(compiler) = vm.compiler() {
        compiler.classes_unloading(&classes);
    }
    for class in classes.iter().filter(|class| class.view.is_some()) {
        log!(Info, [Class, Unload], "unloading class {class}");
        vm.classes_unloaded.fetch_add(1, Ordering::Relaxed);
    }
    ArchivedClasses::get().inspect(|archived| archived.forget(|class| is_dead(class.space)));
    vm.constraints.lock().forget(|loader| is_dead(loader.space));
    for survivor in vm.all_classes() {
        survivor.forget_relatives(|class| is_dead(class.space));
        survivor.clear_cache();
    }
    crate::continuations::forget_shapes();
    for space in spaces {
        // SAFETY: `new` leaked the box, and nothing that survives points into the space any more.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(space).cast_mut()) });
    }
}
