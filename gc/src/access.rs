//! The front door for references in the heap: every load and store from Rust, with its barriers.
//!
//! Nothing here reaches a safepoint. Offsets are in bytes from the start of the object.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use crate::barrier::{CARD_SHIFT, DIRTY_CARD};
use crate::encoding::{RefEncoding, Width, with_width};
use crate::heap::Heap;
use crate::memory::byte_at;
use crate::mutator::Mutator;
use crate::object::{ELEMENTS_OFFSET, FIELDS_OFFSET, Obj};
use crate::shape::ShapeKind;

impl Mutator {
    #[inline(always)]
    fn dirty_card(&self, field: usize) {
        // Only pauses clean the mutators' table, and refinement reads it after a handshake, so no order matters here.
        let card = byte_at(self.card_base.load(Relaxed).wrapping_add(field >> CARD_SHIFT));
        if card.load(Relaxed) != DIRTY_CARD {
            card.store(DIRTY_CARD, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn dirty_cards(&self, fields: Range<usize>) {
        for card in fields.start >> CARD_SHIFT..fields.end.div_ceil(1 << CARD_SHIFT) {
            self.dirty_card(card << CARD_SHIFT);
        }
    }
}

impl Heap {
    #[inline(always)]
    pub(crate) fn read(&self, field: usize) -> usize {
        with_width!(self.encoding(), |width| width.load(field))
    }

    #[inline(always)]
    pub(crate) fn write(&self, field: usize, target: usize) {
        with_width!(self.encoding(), |width| width.store(field, target))
    }

    /// The offset of element `index` of a reference array.
    #[inline(always)]
    pub fn element_offset(&self, index: usize) -> usize {
        ELEMENTS_OFFSET + (index << self.encoding().log2_bytes())
    }

    /// Loads a reference. On a referent this is `refersTo`'s peek: the result may be compared but not kept.
    #[inline(always)]
    pub fn load(&self, obj: Obj, offset: usize) -> Option<Obj> {
        Obj::nullable(self.read(obj.address() + offset))
    }

    #[inline(always)]
    pub fn load_volatile(&self, obj: Obj, offset: usize) -> Option<Obj> {
        Obj::nullable(match self.encoding() {
            RefEncoding::Narrow { shift } => (obj.get_volatile::<u32>(offset) as usize) << shift,
            RefEncoding::Wide => obj.get_volatile(offset),
        })
    }

    /// Loads a field that is, or may be, a referent, and keeps the result alive.
    #[inline]
    pub fn load_weak(&self, mutator: &Mutator, obj: Obj, offset: usize) -> Option<Obj> {
        let target = self.load_volatile(obj, offset);
        mutator.log_for_marking(Obj::address_or_zero(target));
        target
    }

    #[inline(always)]
    pub fn load_element(&self, array: Obj, index: usize) -> Option<Obj> {
        debug_assert!(index < array.length());
        self.load(array, self.element_offset(index))
    }

    #[inline]
    pub fn store(&self, mutator: &Mutator, obj: Obj, offset: usize, value: Option<Obj>) {
        let field = obj.address() + offset;
        if mutator.is_marking() {
            mutator.log_for_marking(self.read(field));
        }
        self.write(field, Obj::address_or_zero(value));
        mutator.dirty_card(field);
    }

    #[inline]
    pub fn store_volatile(&self, mutator: &Mutator, obj: Obj, offset: usize, value: Option<Obj>) {
        self.store(mutator, obj, offset, value);
        // A later volatile load must not pass the store.
        fence(SeqCst);
    }

    /// Stores without a type check.
    #[inline]
    pub fn store_element(&self, mutator: &Mutator, array: Obj, index: usize, value: Option<Obj>) {
        debug_assert!(index < array.length());
        self.store(mutator, array, self.element_offset(index), value);
    }

    /// Loads an element and leaves null in its place.
    #[inline(always)]
    pub fn take_element(&self, mutator: &Mutator, array: Obj, index: usize) -> Option<Obj> {
        let target = self.load_element(array, index);
        mutator.log_for_marking(Obj::address_or_zero(target));
        self.write(array.address() + self.element_offset(index), 0);
        target
    }

    /// Stores to elements that are null, from `start` on, with no bounds or type check.
    #[inline]
    pub fn fill_elements(
        &self,
        mutator: &Mutator,
        array: Obj,
        start: usize,
        values: impl Iterator<Item = Option<Obj>>,
    ) {
        let first = array.address() + self.element_offset(start);
        let mut field = first;
        with_width!(self.encoding(), |width| values.for_each(|value| {
            debug_assert_eq!(width.load(field), 0);
            width.store(field, Obj::address_or_zero(value));
            field += self.encoding().bytes();
        }));
        mutator.dirty_cards(first..field);
    }

    /// `Reference.clear`: nulls a referent without keeping it alive.
    pub fn clear_referent(&self, reference: Obj) {
        self.write(reference.shape().special_field(reference), 0);
    }

    /// Returns the reference that was found; the swap happened if that is `expected`.
    #[inline]
    pub fn compare_exchange(
        &self,
        mutator: &Mutator,
        obj: Obj,
        offset: usize,
        expected: Option<Obj>,
        value: Option<Obj>,
    ) -> Option<Obj> {
        let [expected, value] = [expected, value].map(Obj::address_or_zero);
        let found = match self.encoding() {
            RefEncoding::Narrow { shift } => {
                (obj.compare_exchange(offset, (expected >> shift) as u32, (value >> shift) as u32) as usize) << shift
            }
            RefEncoding::Wide => obj.compare_exchange(offset, expected, value),
        };
        mutator.log_for_marking(found);
        mutator.dirty_card(obj.address() + offset);
        Obj::nullable(found)
    }

    /// Copies between reference arrays, which may be the same, with no bounds or type check.
    #[inline]
    pub fn copy_elements(&self, mutator: &Mutator, from: Obj, from_index: usize, to: Obj, to_index: usize, len: usize) {
        let [from_offset, to_offset] = [from_index, to_index].map(|index| self.element_offset(index));
        self.copy_element_bytes(mutator, (from, from_offset), (to, to_offset), len << self.encoding().log2_bytes());
    }

    /// The same, by offsets and a size in bytes.
    #[inline]
    pub fn copy_element_bytes(&self, mutator: &Mutator, from: (Obj, usize), to: (Obj, usize), size: usize) {
        debug_assert!([from, to].iter().all(|&(array, offset)| offset + size <= self.element_offset(array.length())));
        self.copy_fields(mutator, from.0.address() + from.1, to.0.address() + to.1, size);
    }

    /// Copies between two reference arrays, up to the first element whose class is not accepted. Returns whether all were.
    #[inline]
    pub fn copy_accepted_elements(
        &self,
        mutator: &Mutator,
        (from, from_index): (Obj, usize),
        (to, to_index): (Obj, usize),
        len: usize,
        accepts: impl Fn(Obj) -> bool,
    ) -> bool {
        debug_assert!(from != to && from_index + len <= from.length() && to_index + len <= to.length());
        let (from, to) =
            (from.address() + self.element_offset(from_index), to.address() + self.element_offset(to_index));
        self.overwrite_fields(mutator, to..to + (len << self.encoding().log2_bytes()), || {
            with_width!(self.encoding(), |width| copy_accepted(width, from, to, len, accepts))
        })
    }

    #[inline]
    pub(crate) fn copy_fields(&self, mutator: &Mutator, from: usize, to: usize, size: usize) {
        // SAFETY: the caller names fields of live arrays.
        self.overwrite_fields(mutator, to..to + size, || unsafe { roya_memory::copy(from, to, size) });
    }

    /// Puts the barriers for a run of fields around `write`.
    #[inline(always)]
    fn overwrite_fields<R>(&self, mutator: &Mutator, fields: Range<usize>, write: impl FnOnce() -> R) -> R {
        if mutator.is_marking() {
            self.log_fields(mutator, fields.clone());
        }
        let result = write();
        mutator.dirty_cards(fields);
        result
    }

    #[cold]
    #[inline(never)]
    fn log_fields(&self, mutator: &Mutator, fields: Range<usize>) {
        if !self.is_young(fields.start) {
            fields.step_by(self.encoding().bytes()).for_each(|field| mutator.log_for_marking(self.read(field)));
        }
    }

    /// The body of `Object.clone`: fills `copy`, freshly allocated with the same class and length, from `original`.
    pub fn clone_into(&self, mutator: &Mutator, original: Obj, copy: Obj) {
        let size = original.size();
        // SAFETY: both objects are live, and have this size.
        unsafe {
            roya_memory::copy(original.address() + FIELDS_OFFSET, copy.address() + FIELDS_OFFSET, size - FIELDS_OFFSET)
        };
        if original.shape().kind() != ShapeKind::PrimitiveArray {
            mutator.dirty_cards(copy.address()..copy.address() + size);
        }
    }
}

#[inline(always)]
fn copy_accepted<W: Width>(width: W, from: usize, to: usize, len: usize, accepts: impl Fn(Obj) -> bool) -> bool {
    /// Elements for each test of the loop's end.
    const GROUP: usize = 4;
    let mut accepted = 0;
    let mut copy = |index: usize| {
        width.copy_if(from + index * W::BYTES, to + index * W::BYTES, |target| {
            let Some(element) = Obj::nullable(target).filter(|element| element.hub() != accepted) else { return true };
            std::hint::cold_path();
            accepted = element.hub();
            accepts(element)
        })
    };
    (0..len / GROUP).all(|group| (0..GROUP).all(|index| copy(group * GROUP + index)))
        && (len - len % GROUP..len).all(copy)
}
