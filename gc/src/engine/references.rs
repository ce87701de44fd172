//! Soft, weak, final and phantom references, and weak root slots, for both tracing engines.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use roya_log::log;

use super::batches;
use crate::heap::Heap;
use crate::object::Obj;
use crate::shape::ReferenceKind;
use crate::slots::Chunk;

/// Which references a trace leaves for later, rather than following their referents.
#[derive(Clone, Copy)]
pub(crate) struct Discovery {
    /// A soft reference that was last used before this time is as weak as a weak one.
    pub soft_cutoff: i64,
}

impl Discovery {
    pub fn wants(self, heap: &Heap, reference: Obj, kind: ReferenceKind) -> bool {
        match kind {
            ReferenceKind::Soft => reference.get::<i64>(heap.reference_layout().timestamp) < self.soft_cutoff,
            ReferenceKind::Final => heap.load(reference, heap.reference_layout().next).is_none(),
            ReferenceKind::Weak | ReferenceKind::Phantom => true,
        }
    }
}

/// References whose referents were not followed, by kind.
#[derive(Default)]
pub(crate) struct Discovered([Vec<Obj>; 4]);

impl Discovered {
    pub fn add(&mut self, reference: Obj, kind: ReferenceKind) {
        self.0[kind as usize].push(reference);
    }

    pub fn absorb(&mut self, other: Discovered) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| own.extend(other));
    }
}

/// A trace that has reached everything strongly reachable.
pub(crate) trait Trace: Sync {
    /// Where the object is now, if it was reached.
    fn survivor(&self, target: usize) -> Option<usize>;

    /// Traces on from these fields, as strong ones, and discovers nothing more.
    fn retain(&self, fields: &[usize]);
}

/// Clears and queues the references whose referents the trace has not reached.
pub(crate) fn process(heap: &Heap, trace: &impl Trace, discovered: Discovered) {
    let [soft, weak, finals, phantom] = discovered.0;
    let found = [soft.len(), weak.len(), finals.len(), phantom.len()];
    let (mut pending, mut retained) = (Vec::new(), Vec::new());
    let mut sort = |references: Vec<Obj>, keep_referent: bool, retained: &mut Vec<usize>| {
        for reference in references {
            let field = reference.shape().special_field(reference);
            let referent = heap.read(field);
            let dead = referent != 0 && trace.survivor(referent).is_none();
            if dead {
                pending.push(reference);
            }
            if dead && keep_referent {
                // This makes it inactive, so that its referent is finalized only once.
                heap.write(reference.address() + heap.reference_layout().next, reference.address());
            }
            if dead && !keep_referent {
                heap.write(field, 0);
            } else {
                retained.push(field);
            }
        }
    };
    sort(soft, false, &mut retained);
    sort(weak, false, &mut retained);
    sort(finals, true, &mut retained);
    trace.retain(&std::mem::take(&mut retained));
    sort(phantom, false, &mut retained);
    trace.retain(&retained);

    let [soft, weak, finals, phantom] = found;
    let cleared = pending.len();
    log!(
        Debug,
        [Gc, Ref],
        "Discovered Soft: {soft} Weak: {weak} Final: {finals} Phantom: {phantom}; cleared {cleared}"
    );
    heap.add_pending_references(&pending);
}

/// Updates or clears the slots of weak chunks, and passes each survivor's chunk and address to `note`.
pub(crate) fn process_weak_slots(
    heap: &Heap,
    trace: &impl Trace,
    workers: usize,
    chunks: &mut [&'static Chunk],
    note: impl Fn(&'static Chunk, usize) + Sync,
) {
    chunks.sort_by_key(|chunk| chunk.set().address());
    for of_one_set in chunks.chunk_by(|a, b| a.set() == b.set()) {
        let cleared = AtomicUsize::new(0);
        heap.gang.for_each(workers, &batches(of_one_set).collect::<Vec<_>>(), |batch| {
            let mut dead = 0;
            for &chunk in *batch {
                chunk.update(|target| {
                    let survivor = trace.survivor(target).inspect(|&survivor| note(chunk, survivor));
                    dead += usize::from(survivor.is_none());
                    survivor.unwrap_or(0)
                });
            }
            cleared.fetch_add(dead, Relaxed);
        });
        if cleared.load(Relaxed) > 0 {
            heap.vm.weak_slots_cleared(of_one_set[0].set(), cleared.into_inner());
        }
    }
}

impl Heap {
    fn reference_layout(&self) -> &crate::vm::ReferenceLayout {
        self.reference_layout.get_or_init(|| self.vm.reference_layout())
    }

    fn add_pending_references(&self, references: &[Obj]) {
        let Some(&last) = references.last() else { return };
        let (head, link) = (self.pending_references(), self.reference_layout().discovered);
        let mut rest = Obj::address_or_zero(head.get());
        for reference in references {
            self.write(reference.address() + link, rest);
            self.space.cards().dirty(reference.address() + link);
            rest = reference.address();
        }
        head.set(Some(last));
    }

    pub fn has_pending_references(&self) -> bool {
        self.pending_references().get().is_some()
    }

    /// Takes the references that collections have cleared, chained through `discovered`. Called by a running mutator.
    pub fn take_pending_references(&self) -> Option<Obj> {
        let head = self.pending_references();
        head.get().filter(|&first| head.compare_exchange(Some(first), None) == Some(first))
    }
}
