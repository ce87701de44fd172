//! The collector's state in each thread that touches the heap.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::heap::Heap;

/// Embedded in the runtime's thread block, where generated code reaches it. All-zero bytes are a detached mutator.
/// It must not move between [`Heap::attach`] and [`Heap::detach`].
#[derive(Default)]
#[repr(C)]
pub struct Mutator {
    pub(crate) tlab_top: AtomicUsize,
    pub(crate) tlab_end: AtomicUsize,
    pub(crate) card_base: AtomicUsize,
    pub(crate) marking: AtomicBool,
    pub(crate) satb_top: Cell<usize>,
    pub(crate) satb_end: Cell<usize>,
    pub(crate) heap: Cell<Option<&'static Heap>>,
    /// Bytes handed to this thread, the unused part of its TLAB included.
    pub(crate) allocated: AtomicUsize,
    pub(crate) next_tlab_bytes: Cell<usize>,
}

// SAFETY: the cells are used by the owning thread while it runs, and by the collector only while it is stopped.
unsafe impl Sync for Mutator {}

impl Mutator {
    pub const TLAB_TOP_OFFSET: usize = offset_of!(Mutator, tlab_top);
    pub const TLAB_END_OFFSET: usize = offset_of!(Mutator, tlab_end);
    pub const CARD_BASE_OFFSET: usize = offset_of!(Mutator, card_base);
    pub const MARKING_OFFSET: usize = offset_of!(Mutator, marking);
    pub const SATB_TOP_OFFSET: usize = offset_of!(Mutator, satb_top);
    pub const SATB_END_OFFSET: usize = offset_of!(Mutator, satb_end);

    pub fn new() -> Mutator {
        Mutator::default()
    }

    /// How many bytes this thread has allocated. Any thread may ask.
    pub fn allocated_bytes(&self) -> usize {
        self.allocated.load(Relaxed).saturating_sub(self.tlab_free())
    }

    pub(crate) fn heap(&self) -> &'static Heap {
        self.heap.get().expect("the mutator is attached")
    }

    pub(crate) fn tlab_free(&self) -> usize {
        self.tlab_end.load(Relaxed).saturating_sub(self.tlab_top.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn bump(&self, bytes: usize) -> Option<usize> {
        let top = self.tlab_top.load(Relaxed);
        (top + bytes <= self.tlab_end.load(Relaxed)).then(|| {
            self.tlab_top.store(top + bytes, Relaxed);
            top
        })
    }

    /// Drops what is left of the TLAB. Nothing walks eden, so the gap needs no filler.
    pub(crate) fn retire_tlab(&self) {
        self.allocated.store(self.allocated_bytes(), Relaxed);
        self.tlab_end.store(0, Relaxed);
        self.tlab_top.store(0, Relaxed);
    }
}
