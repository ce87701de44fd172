//! Soft, weak, final and phantom references, and weak root slots, for both tracing engines.

use parking_lot::Mutex;
use roya_log::log;

use super::batches;
use crate::heap::Heap;
use crate::memory::prefetch;
use crate::object::Obj;
use crate::shape::ReferenceKind;
use crate::slots::Chunk;

/// How many references a worker claims at a time, and how far ahead it fetches them.
const BATCH: usize = 2048;
const LOOKAHEAD: usize = 8;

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

    /// Whether a field that holds `target` needs nothing more from the trace.
    fn is_settled(&self, target: usize) -> bool {
        target == 0
    }

    /// Traces on from these fields, as strong ones, and discovers nothing more.
    fn retain(&self, fields: &[usize]);
}

/// Clears and queues the references whose referents the trace has not reached.
pub(crate) fn process(heap: &Heap, trace: &impl Trace, workers: usize, discovered: Discovered) {
    let [soft, weak, finals, phantom] = &discovered.0;
    // The fields whose referents have yet to be traced, and how many references were queued.
    let outcome = Mutex::new((Vec::new(), 0));
    let sort = |kinds: &[&Vec<Obj>]| {
        let batches: Vec<_> = kinds.iter().flat_map(|references| references.chunks(BATCH)).collect();
        let count = batches.iter().map(|batch| batch.len()).sum::<usize>();
        heap.gang.for_each(workers.min(count.div_ceil(BATCH)), &batches, |batch| {
            let (pending, retained) = sort_batch(heap, trace, batch);
            heap.chain_references(&pending);
            let mut outcome = outcome.lock();
            heap.add_pending_references(&pending);
            outcome.0.extend(retained);
            outcome.1 += pending.len();
        });
        trace.retain(&std::mem::take(&mut outcome.lock().0));
    };
    sort(&[soft, weak, finals]);
    sort(&[phantom]);

    let ([soft, weak, finals, phantom], cleared) = (discovered.0.each_ref().map(Vec::len), outcome.lock().1);
    log!(
        Debug,
        [Gc, Ref],
        "Discovered Soft: {soft} Weak: {weak} Final: {finals} Phantom: {phantom}; cleared {cleared}"
    );
}

/// Returns the references whose referents are dead, and the fields whose referents stay.
fn sort_batch(heap: &Heap, trace: &impl Trace, references: &[Obj]) -> (Vec<Obj>, Vec<usize>) {
    let (mut pending, mut retained) = (Vec::new(), Vec::new());
    for (index, &reference) in references.iter().enumerate() {
        references.get(index + LOOKAHEAD).inspect(|later| prefetch(later.address()));
        let (field, is_final) = (
            reference.shape().special_field(reference),
            reference.shape().reference_kind() == Some(ReferenceKind::Final),
        );
        let referent = heap.read(field);
        let dead = referent != 0 && trace.survivor(referent).is_none();
        if dead {
            pending.push(reference);
        }
        if dead && is_final {
            // This makes it inactive, so that its referent is finalized only once.
            heap.write(reference.address() + heap.reference_layout().next, reference.address());
        }
        if dead && !is_final {
            heap.write(field, 0);
        } else if !trace.is_settled(referent) {
            retained.push(field);
        }
    }
    (pending, retained)
}

/// Updates or clears the slots of weak chunks, and passes each survivor's chunk and address to `note`.
pub(crate) fn process_weak_slots(
    heap: &Heap,
    trace: &impl Trace,
    workers: usize,
    chunks: &[&'static Chunk],
    note: impl Fn(&'static Chunk, usize) + Sync,
) {
    heap.gang.for_each(workers, &batches(chunks).collect::<Vec<_>>(), |batch| {
        for &chunk in *batch {
            chunk.update(|target| trace.survivor(target).inspect(|&survivor| note(chunk, survivor)).unwrap_or(0));
        }
    });
}

impl Heap {
    fn reference_layout(&self) -> &crate::vm::ReferenceLayout {
        self.reference_layout.get_or_init(|| self.vm.reference_layout())
    }

    fn link_reference(&self, reference: Obj, next: Option<Obj>) {
        let link = reference.address() + self.reference_layout().discovered;
        self.write(link, Obj::address_or_zero(next));
        self.space.cards().dirty(link);
    }

    fn chain_references(&self, references: &[Obj]) {
        references.windows(2).for_each(|pair| self.link_reference(pair[1], Some(pair[0])));
    }

    /// Takes a chain. One worker at a time may call it.
    fn add_pending_references(&self, references: &[Obj]) {
        let (head, Some(&first)) = (self.pending_references(), references.first()) else { return };
        self.link_reference(first, head.get());
        head.set(references.last().copied());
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
