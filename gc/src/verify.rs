//! The heap verifier: a plain walk of everything reachable, which shares nothing with the engines.

use std::collections::{HashSet, VecDeque};
use std::fmt::Arguments;
use std::sync::atomic::Ordering::Relaxed;

use crate::barrier::CARD_SHIFT;
use crate::heap::Heap;
use crate::low;
use crate::memory::prefetch;
use crate::object::{OBJECT_ALIGNMENT, Obj};
use crate::shape::ShapeKind;
use crate::slots::SlotSet;
use crate::space::{Attr, Bitmap, ScratchBitmap};
use crate::vm::Roots;

/// How many objects ahead of the walk are fetched.
const LOOKAHEAD: usize = 16;

/// Where a reference was found.
#[derive(Clone, Copy)]
enum Source {
    Thread(usize),
    Slot { address: usize, dirty: bool },
    Field { holder: Obj, field: usize },
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Source::Thread(index) => write!(f, "a root of thread {index}"),
            Source::Slot { address, .. } => write!(f, "root slot {address:#x}"),
            Source::Field { holder, field } => {
                write!(f, "offset {} of {holder:?} (hub {:#x})", field - holder.address(), holder.hub())
            }
        }
    }
}

struct Walk<'a> {
    heap: &'a Heap,
    seen: Bitmap,
    pending: Vec<Obj>,
    thread: usize,
    /// Sees each non-null reference before it is followed.
    check: &'a dyn Fn(Source, usize),
}

impl Walk<'_> {
    fn reach(&mut self, source: Source, target: usize) {
        if target != 0 {
            (self.check)(source, target);
            if !self.seen.get(target) {
                self.seen.set_owned(target);
                self.pending.push(Obj::at(target));
            }
        }
    }
}

impl Roots for Walk<'_> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        let target = Obj::address_or_zero(*root);
        self.reach(Source::Thread(self.thread), target);
        self.heap.space.attrs.of(target).has(Attr::WATCHED)
    }

    fn keep(&mut self, _set: SlotSet) {}

    fn young_only(&self) -> bool {
        false
    }
}

impl Heap {
    fn walk(&self, check: &dyn Fn(Source, usize)) {
        let seen = ScratchBitmap::covering(&self.space.reserved);
        let mut walk = Walk { heap: self, seen: seen.bits, pending: Vec::new(), thread: 0, check };
        for thread in 0..self.vm.thread_count() {
            walk.thread = thread;
            self.vm.scan_thread(thread, &mut walk);
        }
        for chunk in self.slots.chunks(|_| true) {
            for slot in &chunk.slots {
                let source = Source::Slot { address: slot.as_ptr() as usize, dirty: chunk.is_dirty() };
                walk.reach(source, slot.load(Relaxed) as usize);
            }
        }
        let mut fetched = VecDeque::with_capacity(LOOKAHEAD);
        loop {
            while fetched.len() < LOOKAHEAD
                && let Some(next) = walk.pending.pop()
            {
                prefetch(next.address());
                fetched.push_back(next);
            }
            let Some(holder) = fetched.pop_front() else { return };
            holder.shape().for_each_field(holder, self.encoding().bytes(), |field| {
                walk.reach(Source::Field { holder, field }, self.read(field));
            });
        }
    }

    /// Checks every reachable reference and what the collector has recorded about it. In a pause.
    ///
    /// # Panics
    /// At the first fault.
    pub(crate) fn verify(&self, when: Arguments) {
        // While a marking is still filling the remembered sets, they are incomplete.
        let remembered = (!self.satb.active.load(Relaxed)).then(|| {
            let mut cards = HashSet::new();
            for id in self.space.regions_with(Attr::REMEMBERING) {
                for worker in &self.workers {
                    cards.extend(worker.lock().remembered.of(&self.space, id).map(|card| (id.0, card >> CARD_SHIFT)));
                }
            }
            cards
        });
        let is_remembered = |field: usize, target: usize| {
            let key = (self.space.attrs.region(target).0, field >> CARD_SHIFT);
            field ^ target < self.space.region_bytes || remembered.as_ref().is_none_or(|cards| cards.contains(&key))
        };
        let check = |source: Source, target: usize| {
            if let Some(fault) =
                self.fault_in_object(target).or_else(|| self.fault_in_edge(source, target, is_remembered))
            {
                panic!("heap verification failed {when}: {source} holds {target:#x}, which {fault}");
            }
        };
        self.walk(&check);
    }

    fn fault_in_object(&self, target: usize) -> Option<&'static str> {
        let space = &self.space;
        if !self.contains(target) || !target.is_multiple_of(OBJECT_ALIGNMENT) {
            return Some("is no address of an object");
        }
        let (id, obj) = (space.attrs.region(target), Obj::at(target));
        let attr = space.attr(id);
        let hub = obj.hub() as usize;
        if !attr.has(Attr::OLD | Attr::YOUNG) {
            Some("is in a free region")
        } else if attr.has(Attr::OLD) != space.starts().get(target) {
            Some("disagrees with the bitmap of object starts")
        } else if !hub.is_multiple_of(64) || !low::contains(hub) || !ShapeKind::is_at(hub) {
            Some("has no valid class word")
        } else if target + obj.size() > space.range(id).start + space.region(id).bytes.load(Relaxed) {
            Some("runs past the end of its region")
        } else {
            None
        }
    }

    fn fault_in_edge(
        &self,
        source: Source,
        target: usize,
        is_remembered: impl Fn(usize, usize) -> bool,
    ) -> Option<&'static str> {
        let (space, attr) = (&self.space, self.space.attrs.of(target));
        match source {
            Source::Slot { dirty: false, .. } if attr.has(Attr::WATCHED) => Some("is young, though the slot is clean"),
            Source::Field { field, .. } if !self.is_young(field) => {
                if space.cards().is_dirty(field) || space.idle_cards().is_dirty(field) {
                    None
                } else if attr.has(Attr::WATCHED) {
                    Some("is young, though the card is clean")
                } else {
                    (attr.has(Attr::REMEMBERING) && !is_remembered(field, target)).then_some("has not remembered it")
                }
            }
            _ => None,
        }
    }
}
