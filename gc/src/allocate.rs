//! Allocation: from the thread's buffer, from eden, in the old generation, or in regions of the object's own.

use std::sync::atomic::Ordering::Relaxed;

use crate::barrier::Barriers;
use crate::heap::Heap;
use crate::memory::{KB, word_at, zero};
use crate::mutator::Mutator;
use crate::object::{FIELDS_OFFSET, LENGTH_OFFSET, OBJECT_ALIGNMENT, Obj};
use crate::shape::{MirrorFields, Shape, ShapeKind};
use crate::space::Attr;
use crate::usage::Cause;
use crate::warm;

/// A thread's buffer starts small, doubles at each refill, and shrinks at each collection.
const SMALLEST_TLAB: usize = 2 * KB;
const LARGEST_TLAB: usize = 256 * KB;

impl Heap {
    /// A zeroed instance of the class whose hub is at `hub`. May collect, so it is a safepoint. `None` means out of
    /// memory.
    #[inline]
    pub fn allocate_instance(&self, mutator: &Mutator, hub: u32) -> Option<Obj> {
        self.allocate(mutator, hub, Shape::of_hub(hub).instance_size(), true, |_| {})
    }

    /// As [`allocate_instance`](Heap::allocate_instance), for an array of at most `i32::MAX` elements.
    #[inline]
    pub fn allocate_array(&self, mutator: &Mutator, hub: u32, length: usize) -> Option<Obj> {
        self.allocate_elements(mutator, hub, length, true)
    }

    /// As [`allocate_array`](Heap::allocate_array), but primitive elements may hold anything.
    #[inline]
    pub fn allocate_array_to_overwrite(&self, mutator: &Mutator, hub: u32, length: usize) -> Option<Obj> {
        self.allocate_elements(mutator, hub, length, Shape::of_hub(hub).kind() != ShapeKind::PrimitiveArray)
    }

    /// As [`allocate_instance`](Heap::allocate_instance), for a mirror. Writes its hidden fields.
    pub fn allocate_mirror(&self, mutator: &Mutator, hub: u32, fields: MirrorFields) -> Option<Obj> {
        let fields = MirrorFields { size: fields.size.next_multiple_of(OBJECT_ALIGNMENT as u32), ..fields };
        self.allocate(mutator, hub, fields.size as usize, true, |mirror| {
            // SAFETY: the shape places the hidden fields inside the new object.
            unsafe { (mirror.shape().special_field(mirror) as *mut MirrorFields).write(fields) }
        })
    }

    #[inline]
    fn allocate_elements(&self, mutator: &Mutator, hub: u32, length: usize, zeroed: bool) -> Option<Obj> {
        let bytes = Shape::of_hub(hub).array_size(length);
        self.allocate(mutator, hub, bytes, zeroed, |array| array.set(LENGTH_OFFSET, length as u64))
    }

    /// `describe` writes whatever the object's size is read from.
    #[inline(always)]
    fn allocate(&self, mutator: &Mutator, hub: u32, bytes: usize, zeroed: bool, describe: impl Fn(Obj)) -> Option<Obj> {
        let format = |start: usize, zeroed: bool| {
            if zeroed {
                zero(start + FIELDS_OFFSET..start + bytes);
            }
            word_at(start).store(hub.into(), Relaxed);
            describe(Obj::at(start));
            Obj::at(start)
        };
        match mutator.bump(bytes) {
            Some(start) => Some(format(start, zeroed)),
            None => self.allocate_slowly(mutator, Shape::of_hub(hub).kind(), bytes, zeroed, &format),
        }
    }

    #[inline(never)]
    fn allocate_slowly(
        &self,
        mutator: &Mutator,
        kind: ShapeKind,
        bytes: usize,
        zeroed: bool,
        format: &dyn Fn(usize, bool) -> Obj,
    ) -> Option<Obj> {
        let interval = self.settings().collect_every;
        if interval != 0 && (self.slow_allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(interval) {
            self.collect(Cause::Forced);
        }
        let start = self.place(mutator, bytes, false).or_else(|| self.collect_and_place(mutator, bytes))?;
        let attr = self.space.attrs.of(start);
        if !attr.has(Attr::OLD) {
            return Some(format(start, zeroed));
        }
        let large = attr.has(Attr::LARGE);
        if large {
            self.prepare_large(start..start + bytes, zeroed, kind == ShapeKind::PrimitiveArray);
        }
        let obj = format(start, zeroed && !large);
        if self.satb.active.load(Relaxed) {
            self.space.marks().claim(start);
        }
        self.space.starts().claim(start);
        if large {
            self.space.add_attr(self.space.attrs.region(start), Attr::TRACKED);
            self.unpin(obj);
        } else if bytes <= Barriers::FRESH_LIMIT {
            mutator.dirty_cards(start..start + bytes);
        }
        Some(obj)
    }

    /// Finds room without collecting. A large object's regions come pinned.
    pub(crate) fn place(&self, mutator: &Mutator, bytes: usize, beyond_limits: bool) -> Option<usize> {
        let space = &self.space;
        let start = if bytes >= space.large_threshold() {
            let first = space.ledger().claim_large(space, bytes, beyond_limits)?;
            space.region(first).pins.fetch_add(1, Relaxed);
            space.range(first).start
        } else if bytes >= self.settings().pretenure_bytes {
            self.place_old(bytes, beyond_limits)?
        } else {
            // What is left in the old generation is the last room that a full heap has.
            let young = self.place_young(mutator, bytes, beyond_limits);
            young.or_else(|| beyond_limits.then(|| self.place_old(bytes, true)).flatten())?
        };
        mutator.allocated.fetch_add(bytes, Relaxed);
        Some(start)
    }

    fn place_old(&self, bytes: usize, beyond_limits: bool) -> Option<usize> {
        let allocator = &mut self.workers.last()?.lock().old;
        allocator.bump(bytes).or_else(|| {
            let within_limits = {
                let ledger = self.space.ledger();
                ledger.total_bytes() < ledger.limits.total
            };
            allocator.refill(&self.space, bytes, beyond_limits || within_limits)
        })
    }

    fn place_young(&self, mutator: &Mutator, bytes: usize, beyond_limits: bool) -> Option<usize> {
        let (settings, mut ledger) = (self.settings(), self.space.ledger());
        let largest = match settings.collect_every {
            0 => LARGEST_TLAB.min(settings.region_bytes / 4).min(ledger.limits.eden / 64).max(SMALLEST_TLAB),
            _ => SMALLEST_TLAB,
        };
        let tlab_bytes = mutator.next_tlab_bytes.get().clamp(SMALLEST_TLAB, largest) & !(OBJECT_ALIGNMENT - 1);
        // A buffer with much left in it is worth more than this one trip.
        let refill = settings.use_tlab && bytes < largest && mutator.tlab_free() <= tlab_bytes / 32;
        let most = if refill { bytes + tlab_bytes } else { bytes };
        let (eden_before, warm_before) = (ledger.eden_bytes, ledger.warm_bytes());
        let taken = ledger.claim_eden(&self.space, bytes, most, beyond_limits)?;
        let (eden_bytes, is_cold) = (ledger.eden_bytes, ledger.warm_bytes() == warm_before);
        let refine = ledger.limits.refine_at.take_if(|threshold| eden_bytes >= *threshold).is_some();
        let (is_behind, compaction_is_near) = (warm::is_behind(&ledger), ledger.limits.compaction_is_near);
        drop(ledger);
        if refine {
            self.request_refinement();
        }
        if !beyond_limits {
            if eden_bytes > eden_before {
                self.call_for_warming();
                if compaction_is_near {
                    self.prepare_for_compaction();
                }
                if is_cold {
                    self.prepare_cold_eden(self.space.attrs.region(taken.start));
                }
            }
            if is_behind {
                self.keep_warm(taken.len());
            }
        }
        if refill {
            mutator.retire_tlab();
            mutator.tlab_top.store(taken.start + bytes, Relaxed);
            mutator.tlab_end.store(taken.end, Relaxed);
            mutator.allocated.fetch_add(taken.len() - bytes, Relaxed);
            mutator.next_tlab_bytes.set(tlab_bytes * 2);
        }
        Some(taken.start)
    }
}
