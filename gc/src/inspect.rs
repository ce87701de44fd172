//! Visiting the heap's objects, for histograms, dumps and agents.
//!
//! Old objects are read in address order from their start bits, which is several times faster than tracing them. Young
//! ones have no start bits, and are traced from the roots and from the old ones.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::encoding::{Width, with_width};
use crate::engine::batches;
use crate::heap::Heap;
use crate::memory::prefetch;
use crate::object::Obj;
use crate::slots::{Chunk, SlotSet, Strength};
use crate::space::{Attr, Attrs, Bitmap, RegionId, ScratchBitmap};
use crate::vm::Roots;
use crate::work::{Claims, Drain, Queue, Queues};

enum Work<'a> {
    Thread(usize),
    Slots(&'a [&'static Chunk]),
    Old(RegionId),
}

struct Inspection<'a> {
    heap: &'a Heap,
    work: Claims<'a, Work<'a>>,
    queues: Queues,
    seen: Bitmap,
}

impl Heap {
    /// Visits once each object that is reachable, weakly too, and each old one that no collection has found dead. Called
    /// at a safepoint of the runtime's own. An object that is kept beyond it must be passed to
    /// [`keep_alive`](Heap::keep_alive).
    pub fn for_each_object(&self, visit: &mut dyn FnMut(Obj)) {
        self.inspect(1, |inspection| inspection.work(0, visit));
    }

    /// As [`for_each_object`](Heap::for_each_object), on the collector's workers, which the runtime does not know as
    /// threads. Each worker that takes part folds its share of the objects into a value of its own from `start`.
    pub fn fold_objects<T: Send>(&self, start: impl Fn() -> T + Sync, visit: impl Fn(&mut T, Obj) + Sync) -> Vec<T> {
        let workers = self.usable_workers(self.settings().young_workers.max(self.settings().full_workers));
        let shares = Mutex::new(Vec::new());
        self.inspect(workers, |inspection| {
            self.gang.run(workers, &|worker| {
                let mut share = start();
                inspection.work(worker, |obj| visit(&mut share, obj));
                shares.lock().push(share);
            })
        });
        shares.into_inner()
    }

    fn inspect(&self, workers: usize, run: impl FnOnce(&Inspection)) {
        let (chunks, seen) = (self.slots.chunks(|_| true), ScratchBitmap::covering(&self.space.reserved));
        let work: Vec<_> = (0..self.vm.thread_count())
            .map(Work::Thread)
            .chain(batches(&chunks).map(Work::Slots))
            .chain(self.space.regions_with(Attr::OLD).into_iter().map(Work::Old))
            .collect();
        run(&Inspection { heap: self, work: Claims::over(&work), queues: Queues::new(workers), seen: seen.bits });
    }

    /// Tells a concurrent marking that an object which may not have been strongly reachable is in use again.
    pub fn keep_alive(&self, obj: Obj) {
        self.satb.log(obj.address());
    }

    /// Visits the objects in strong and loader slots, for a heap dump's roots. Called at a safepoint.
    pub fn for_each_slot_root(&self, visit: &mut dyn FnMut(SlotSet, Obj)) {
        let sets = self.slots.sets.lock().clone();
        for set in sets.into_iter().filter(|set| set.strength() != Strength::Weak) {
            set.for_each_object(|target| visit(set, Obj::at(target)));
        }
    }
}

impl Inspection<'_> {
    fn work(&self, worker: usize, visit: impl FnMut(Obj)) {
        let Some(queue) = self.queues.join(worker) else { return };
        let attrs = self.heap.space.attrs;
        with_width!(self.heap.encoding(), |width| Inspector { width, attrs, seen: self.seen, queue, visit }.run(self))
    }
}

/// One worker. Its tasks are the addresses of young objects.
struct Inspector<'a, W, F> {
    width: W,
    attrs: Attrs,
    seen: Bitmap,
    queue: Queue<'a>,
    visit: F,
}

impl<W: Width, F: FnMut(Obj)> Inspector<'_, W, F> {
    fn run(mut self, inspection: &Inspection) {
        let heap = inspection.heap;
        for work in inspection.work.iter() {
            match *work {
                Work::Thread(index) => heap.vm.scan_thread(index, &mut self),
                Work::Slots(chunks) => chunks
                    .iter()
                    .flat_map(|chunk| &chunk.slots)
                    .for_each(|slot| self.reach(slot.load(Relaxed) as usize)),
                Work::Old(id) => heap.space.starts().iter(heap.space.range(id)).for_each(|start| {
                    prefetch(start + 1024);
                    self.process(start);
                }),
            }
            self.drain();
        }
        self.finish();
    }

    #[inline(always)]
    fn reach(&mut self, target: usize) {
        if self.attrs.of(target).has(Attr::YOUNG) && !self.seen.get(target) && self.seen.claim(target) {
            self.queue.push(target);
        }
    }
}

impl<'a, W: Width, F: FnMut(Obj)> Drain<'a> for Inspector<'a, W, F> {
    const TASKS_ARE_OBJECTS: bool = true;

    fn queue(&mut self) -> &mut Queue<'a> {
        &mut self.queue
    }

    fn prefetch(&self, target: usize) {
        prefetch(target);
    }

    fn prefetch_more(&self, _target: usize) {}

    #[inline(always)]
    fn process(&mut self, target: usize) {
        let obj = Obj::at(target);
        (self.visit)(obj);
        obj.shape().for_each_field(obj, W::BYTES, |field| self.reach(self.width.load(field)));
    }

    fn process_run(&mut self, fields: Range<usize>) {
        fields.step_by(W::BYTES).for_each(|field| self.reach(self.width.load(field)));
    }
}

impl<W: Width, F: FnMut(Obj)> Roots for Inspector<'_, W, F> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        let target = Obj::address_or_zero(*root);
        self.reach(target);
        self.attrs.of(target).has(Attr::WATCHED)
    }

    fn keep(&mut self, _set: SlotSet) {}

    fn young_only(&self) -> bool {
        false
    }
}
