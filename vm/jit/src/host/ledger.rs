//! What one compilation has taken hold of: unloadable classes, objects, assumptions and counters.

use std::sync::Arc;

use hashbrown::HashMap;
use roya_compiler::{ClassId, MethodId, ObjectId, Profile};
use roya_gc::{Obj, Slot, SlotSet};
use roya_runtime::{ClassRef, MethodRef};

use crate::assumptions::Assumption;
use crate::counters::Counters;
use crate::queue::running;

struct Constant {
    slot: Slot,
    /// Whether the slot was allocated for this compilation.
    owned: bool,
    /// Whether the code will need the slot.
    used: bool,
}

/// Its methods are for a running thread, unless they say otherwise.
#[derive(Default)]
pub(crate) struct Ledger {
    held: Vec<SlotSet>,
    constants: Vec<Constant>,
    pub assumptions: Vec<Assumption>,
    /// The methods whose bytecode the code may contain.
    pub parsed: Vec<MethodRef>,
    pub counters: Counters,
    /// Whether it is for tier 2, which may read the profiles of earlier runs.
    pub optimizes: bool,
    pub saved_profiles: HashMap<MethodRef, Option<Arc<Profile>>>,
}

impl Ledger {
    /// Keeps a class loaded until the compilation ends, and ties the code's life to the class's. For any thread state,
    /// provided that something keeps the class until this returns.
    pub fn class(&mut self, class: ClassRef) -> ClassId {
        if let Some(set) = class.space.unloadable_slots() {
            self.hold(set);
        }
        ClassId(class.hub.address())
    }

    pub fn method(&mut self, method: MethodRef) -> MethodId {
        self.class(method.holder());
        MethodId(method.address())
    }

    fn hold(&mut self, set: SlotSet) {
        if !self.held.contains(&set) {
            running(|| set.hold());
            self.held.push(set);
        }
    }

    pub fn slot_sets(&self) -> Vec<u32> {
        self.held.iter().map(|set| set.address()).collect()
    }

    /// An object that a class's metadata holds for good in `slot`, which the code can share.
    pub fn rooted(&mut self, slot: Slot) -> Option<ObjectId> {
        Some(self.intern(slot.get()?, || Constant { slot, owned: false, used: false }))
    }

    /// An object that was read from `holder`. Its slot joins the holder's set, so that it keeps nothing alive for
    /// longer than the holder does.
    pub fn reached(&mut self, object: Obj, holder: ObjectId) -> ObjectId {
        let set = self.slot(holder).slot_set();
        self.intern(object, || Constant { slot: set.allocate(Some(object)), owned: true, used: false })
    }

    fn intern(&mut self, object: Obj, new: impl FnOnce() -> Constant) -> ObjectId {
        let index =
            self.constants.iter().position(|constant| constant.slot.get() == Some(object)).unwrap_or_else(|| {
                self.constants.push(new());
                self.constants.len() - 1
            });
        ObjectId(index as u32)
    }

    fn slot(&self, id: ObjectId) -> Slot {
        self.constants[id.0 as usize].slot
    }

    pub fn object(&self, id: ObjectId) -> Obj {
        self.slot(id).get().expect("a constant's slot stays filled")
    }

    /// The object's slot, which will last as long as the code. For any thread state.
    pub fn keep(&mut self, id: ObjectId) -> Slot {
        self.constants[id.0 as usize].used = true;
        self.slot(id)
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// Hands over the slots that the code has to free.
    pub fn take_slots(&mut self) -> Vec<Slot> {
        self.constants
            .extract_if(.., |constant| constant.owned && constant.used)
            .map(|constant| constant.slot)
            .collect()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        running(|| {
            self.constants.iter().filter(|constant| constant.owned).for_each(|constant| constant.slot.free());
            self.held.iter().for_each(|set| set.release());
        });
    }
}
