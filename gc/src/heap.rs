//! The heap and its public operations.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::barrier::{Barriers, CARD_SHIFT};
use crate::config::{ConfigError, Settings};
use crate::encoding::RefEncoding;
use crate::memory::{GB, MB, map_anywhere, map_at, word_at, zero};
use crate::mutator::Mutator;
use crate::object::{LENGTH_OFFSET, Obj};
use crate::satb::SatbQueue;
use crate::shape::{MirrorFields, Shape};
use crate::slots::SlotTable;
use crate::usage::{Cause, CollectorStats, PoolUsage, Usage};
use crate::vm::Vm;

pub struct Heap {
    pub(crate) vm: &'static dyn Vm,
    pub(crate) satb: SatbQueue,
    pub(crate) slots: SlotTable,
    settings: Settings,
    encoding: RefEncoding,
    top: AtomicUsize,
    cards: usize,
}

impl Heap {
    /// Reserves the heap. `vm` is not called before the first collection.
    pub fn new(settings: Settings, vm: &'static dyn Vm) -> Result<&'static Heap, ConfigError> {
        let refused = || ConfigError("Could not reserve enough space for object heap".into());
        map_at(GB, settings.max_heap).then_some(()).ok_or_else(refused)?;
        let cards = map_anywhere((GB + settings.max_heap) >> CARD_SHIFT).ok_or_else(refused)?;
        let encoding = if settings.compressed_refs { RefEncoding::Narrow { shift: 3 } } else { RefEncoding::Wide };
        let (satb, slots) = Default::default();
        Ok(Box::leak(Box::new(Heap { vm, satb, slots, settings, encoding, top: GB.into(), cards })))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline(always)]
    pub fn encoding(&self) -> RefEncoding {
        self.encoding
    }

    pub fn barriers(&self) -> Barriers {
        Barriers { encoding: self.encoding, satb: self.settings.collector.is_concurrent(), card_base: None }
    }

    /// Whether an address lies in the heap's reservation.
    pub fn contains(&self, address: usize) -> bool {
        (GB..GB + self.settings.max_heap).contains(&address)
    }

    /// Called once before a thread first touches the heap, in any thread state.
    pub fn attach(&'static self, mutator: &Mutator) {
        mutator.heap.set(Some(self));
        mutator.card_base.store(self.cards, Relaxed);
    }

    /// Called after a thread last touches the heap, in any thread state, and before its mutator is freed.
    pub fn detach(&self, mutator: &Mutator) {
        mutator.retire_tlab();
        mutator.free_satb();
    }

    fn allocate(&self, mutator: &Mutator, hub: u32, bytes: usize) -> Option<Obj> {
        let start = mutator.bump(bytes).or_else(|| {
            let start = self.top.fetch_add(bytes + MB / 16, Relaxed);
            self.contains(start + bytes + MB / 16).then_some(())?;
            mutator.tlab_top.store(start + bytes, Relaxed);
            mutator.tlab_end.store(start + bytes + MB / 16, Relaxed);
            Some(start)
        })?;
        zero(start..start + bytes);
        word_at(start).store(hub.into(), Relaxed);
        Some(Obj::at(start))
    }

    /// A zeroed instance of the class whose hub is at `hub`. May collect, so it is a safepoint. `None` means out of
    /// memory.
    pub fn allocate_instance(&self, mutator: &Mutator, hub: u32) -> Option<Obj> {
        self.allocate(mutator, hub, Shape::of_hub(hub).instance_size())
    }

    /// As [`allocate_instance`](Heap::allocate_instance), for an array of at most `i32::MAX` elements.
    pub fn allocate_array(&self, mutator: &Mutator, hub: u32, length: usize) -> Option<Obj> {
        let array = self.allocate(mutator, hub, Shape::of_hub(hub).array_size(length))?;
        array.set(LENGTH_OFFSET, length as u32);
        Some(array)
    }

    /// As [`allocate_array`](Heap::allocate_array), but primitive elements may hold anything.
    pub fn allocate_array_to_overwrite(&self, mutator: &Mutator, hub: u32, length: usize) -> Option<Obj> {
        self.allocate_array(mutator, hub, length)
    }

    /// As [`allocate_instance`](Heap::allocate_instance), for a mirror. Writes its hidden fields.
    pub fn allocate_mirror(&self, mutator: &Mutator, hub: u32, fields: MirrorFields) -> Option<Obj> {
        let fields = MirrorFields { size: fields.size.next_multiple_of(8), ..fields };
        let mirror = self.allocate(mutator, hub, fields.size as usize)?;
        // SAFETY: the shape places the hidden fields inside the new object.
        unsafe { (mirror.shape().special_field(mirror) as *mut MirrorFields).write(fields) };
        Some(mirror)
    }

    /// Whether the last failed allocation gave up because of `UseGCOverheadLimit`, which has its own message.
    pub fn overhead_limit_exceeded(&self) -> bool {
        false
    }

    /// Keeps `obj` where it is until the matching [`unpin`](Heap::unpin). It must also be kept alive by a root.
    pub fn pin(&self, _obj: Obj) {}

    /// May be called in any thread state.
    pub fn unpin(&self, _obj: Obj) {}

    /// Collects as the cause and the flags say. Called by a running mutator outside any safepoint operation.
    pub fn collect(&self, _cause: Cause) {}

    pub fn has_pending_references(&self) -> bool {
        false
    }

    /// Takes the references that collections have cleared, chained through `discovered`.
    pub fn take_pending_references(&self) -> Option<Obj> {
        None
    }

    pub fn usage(&self) -> Usage {
        let max = self.settings.max_heap;
        let total = PoolUsage { initial: 0, used: self.top.load(Relaxed) - GB, committed: max, max };
        Usage { eden: total, total, ..Usage::default() }
    }

    /// The young collector's figures, then the old one's.
    pub fn collector_stats(&self) -> [CollectorStats; 2] {
        Default::default()
    }

    /// Visits every object that is reachable, weakly too. Called at a safepoint of the runtime's own.
    pub fn for_each_object(&self, _visit: &mut dyn FnMut(Obj)) {}

    /// Visits the objects in strong and loader slots, for a heap dump's roots. Called at a safepoint.
    pub fn for_each_slot_root(&self, _visit: &mut dyn FnMut(crate::SlotSet, Obj)) {}

    pub(crate) fn needs_marking(&self, _address: usize) -> bool {
        false
    }

    pub(crate) fn is_young(&self, _address: usize) -> bool {
        true
    }
}
