//! The marking engine, for stopped and for concurrent markings.
//!
//! An object is marked when its task is taken, not when it is queued (Garner, Blackburn and Frampton, 2007), so that the
//! object and its mark bit are fetched together, ahead of time.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::references::{self, Discovered, Discovery, Trace};
use crate::encoding::{Width, with_width};
use crate::heap::Heap;
use crate::memory::{prefetch, prefetch_to_write};
use crate::object::Obj;
use crate::shape::{Shape, ShapeKind};
use crate::slots::{SlotSet, Strength};
use crate::space::{Attr, Attrs, Bitmap, RememberedSets};
use crate::vm::Roots;
use crate::work::{Claims, Drain, Queue, Queues, Task};

const INLINE_RUN_BYTES: usize = 512;
/// However soon it is interrupted, a step of concurrent marking does this many tasks: some tens of microseconds.
const LEAST_PROGRESS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The old objects of a snapshot, by their first words. Young objects count as live.
    Snapshot,
    /// Every object, by its first word.
    Starts,
    /// Every word of every small object, and the first word of each large one.
    Words,
}

/// Where a marking has yet to go.
pub(crate) enum Seed {
    Thread(usize),
    /// A set that is marked already.
    Set(SlotSet),
    /// Addresses that held objects once: a large one may have been freed since.
    Logged(Vec<usize>),
    Fields(Vec<usize>),
    Unfinished(Vec<Task>),
}

/// One marking, which may take many steps.
pub(crate) struct Marking {
    scope: Scope,
    discovery: Discovery,
    seeds: Mutex<Vec<Seed>>,
    discovered: Mutex<Discovered>,
}

impl Marking {
    /// Starts in a pause, with the mark bitmap clear. The root slots are among its seeds.
    pub fn new(heap: &Heap, scope: Scope, discovery: Discovery) -> Marking {
        for id in heap.space.regions_with(Attr::OLD | Attr::YOUNG) {
            heap.space.region(id).live.store(0, Relaxed);
        }
        let mut seeds = Vec::new();
        for &set in heap.slots.sets.lock().iter().filter(|set| set.strength() != Strength::Weak) {
            set.unmark();
            if set.is_root() && set.mark() {
                seeds.push(Seed::Set(set));
            }
        }
        Marking { scope, discovery, seeds: Mutex::new(seeds), discovered: Mutex::default() }
    }

    pub fn add(&self, seeds: impl IntoIterator<Item = Seed>) {
        self.seeds.lock().extend(seeds);
    }

    fn covers(&self) -> Attr {
        if self.scope == Scope::Snapshot { Attr::OLD } else { Attr::OLD | Attr::YOUNG }
    }

    /// Marks from the seeds, until done or until `interrupt` is nonzero. Returns whether it is done.
    pub fn advance(&self, heap: &Heap, workers: usize, interrupt: Option<&AtomicUsize>) -> bool {
        self.run(heap, workers, interrupt, Some(self.discovery))
    }

    fn run(&self, heap: &Heap, workers: usize, interrupt: Option<&AtomicUsize>, discovery: Option<Discovery>) -> bool {
        let seeds: Vec<_> = self.seeds.lock().drain(..).map(|seed| Mutex::new(Some(seed))).collect();
        let (queues, claims, never) = (Queues::new(workers), Claims::over(&seeds), AtomicUsize::new(0));
        heap.gang.run(workers, &|worker| {
            let Some(queue) = queues.join(worker) else { return };
            let remembered = &mut heap.workers[worker].lock().remembered;
            with_width!(heap.encoding(), |width| {
                let marker = Marker {
                    heap,
                    width,
                    attrs: heap.space.attrs,
                    marks: heap.space.marks(),
                    scope: self.scope,
                    covers: self.covers(),
                    discovery,
                    interrupt: interrupt.unwrap_or(&never),
                    progress: 0,
                    queue,
                    remembered,
                    live: vec![0; heap.space.region_ids().end],
                    discovered: Discovered::default(),
                };
                marker.work(self, &claims)
            })
        });
        self.add(seeds.into_iter().filter_map(Mutex::into_inner));
        self.seeds.lock().is_empty()
    }

    /// In a pause, once all that is strongly reachable is marked: deals with references, weak slots and classes.
    pub fn conclude(&self, heap: &Heap, workers: usize) {
        let trace = Concluding { marking: self, heap, workers };
        let discovered = std::mem::take(&mut *self.discovered.lock());
        references::process(heap, &trace, workers, discovered);
        let weak = heap.slots.chunks(|set| set.strength() == Strength::Weak);
        references::process_weak_slots(heap, &trace, workers, &weak, |_, _| {});
        heap.unload_unmarked_sets();
        for id in heap.space.large_objects() {
            // A pinned object that is not marked is still being zeroed.
            if !heap.space.marks().get(heap.space.range(id).start) && !heap.space.is_pinned(id) {
                heap.space.ledger().free_large(&heap.space, id);
            }
        }
    }
}

struct Concluding<'a> {
    marking: &'a Marking,
    heap: &'a Heap,
    workers: usize,
}

impl Trace for Concluding<'_> {
    fn survivor(&self, target: usize) -> Option<usize> {
        let space = &self.heap.space;
        (!space.attrs.of(target).has(self.marking.covers()) || space.marks().get(target)).then_some(target)
    }

    fn is_settled(&self, target: usize) -> bool {
        self.survivor(target).is_some()
    }

    fn retain(&self, fields: &[usize]) {
        if !fields.is_empty() {
            self.marking.add(fields.chunks(256).map(|fields| Seed::Fields(fields.to_vec())));
            self.marking.run(self.heap, self.workers, None, None);
        }
    }
}

/// One worker. Its tasks are the addresses of objects.
struct Marker<'a, W> {
    heap: &'a Heap,
    width: W,
    attrs: Attrs,
    marks: Bitmap,
    scope: Scope,
    covers: Attr,
    discovery: Option<Discovery>,
    interrupt: &'a AtomicUsize,
    progress: usize,
    queue: Queue<'a>,
    remembered: &'a mut RememberedSets,
    /// The bytes of small objects that this worker marked, by region.
    live: Vec<u32>,
    discovered: Discovered,
}

impl<W: Width> Marker<'_, W> {
    fn work(mut self, marking: &Marking, claims: &Claims<Mutex<Option<Seed>>>) {
        let space = &self.heap.space;
        for seed in claims.iter().filter_map(|seed| seed.lock().take()) {
            match seed {
                Seed::Thread(index) => self.heap.vm.scan_thread(index, &mut self),
                Seed::Set(set) => self.scan_set(set),
                Seed::Logged(targets) => {
                    let exists = |&target: &usize| space.attrs.of(target).has(Attr::OLD) && space.starts().get(target);
                    targets.into_iter().filter(exists).for_each(|target| self.reach(target, self.attrs.of(target)));
                }
                Seed::Fields(fields) => fields.into_iter().for_each(|field| self.visit_field(field)),
                Seed::Unfinished(tasks) => self.queue.adopt(tasks),
            }
            if !self.drain() || self.interrupted() {
                break;
            }
        }
        let unfinished = self.finish();
        marking.add((!unfinished.is_empty()).then_some(Seed::Unfinished(unfinished)));
        marking.discovered.lock().absorb(self.discovered);
        for id in space.region_ids().filter(|&id| self.live[id] > 0) {
            space.region(crate::space::RegionId(id)).live.fetch_add(self.live[id] as usize, Relaxed);
        }
    }

    #[inline(always)]
    fn reach(&mut self, target: usize, attr: Attr) {
        if attr.has(Attr::LARGE) {
            self.mark_large(target);
        } else if attr.has(self.covers) {
            self.queue.push(target);
        }
    }

    /// At once, so that no queue holds an array that a young pause may free.
    #[inline(never)]
    fn mark_large(&mut self, target: usize) {
        if !self.marks.get(target) && self.marks.claim(target) {
            let obj = Obj::at(target);
            obj.shape().for_each_instance_field(obj, |field| self.queue.push_run(field..field + W::BYTES));
            self.queue.push_run(obj.shape().reference_run(obj, W::BYTES));
            obj.shape().for_each_kept_set(obj, |set| self.keep(set));
            if obj.shape().reference_kind().is_some() {
                self.visit_field(obj.shape().special_field(obj));
            }
        }
    }

    #[inline(always)]
    fn load_and_remember(&mut self, field: usize) -> (usize, Attr) {
        let target = self.width.load(field);
        let attr = self.attrs.of(target);
        if attr.has(Attr::REMEMBERING) {
            self.remembered.record(&self.heap.space, field, target);
        }
        (target, attr)
    }

    #[inline(always)]
    fn visit_field(&mut self, field: usize) {
        let (target, attr) = self.load_and_remember(field);
        self.reach(target, attr);
    }

    #[inline(never)]
    fn scan_set(&mut self, set: SlotSet) {
        set.for_each_object(|target| self.reach(target, self.attrs.of(target)));
    }

    #[inline(never)]
    fn scan_rest(&mut self, obj: Obj, shape: &Shape) {
        if let Some(kind) = shape.reference_kind() {
            let (referent, attr) = self.load_and_remember(shape.special_field(obj));
            let in_doubt = attr.has(self.covers) && !self.marks.get(referent);
            match self.discovery {
                Some(discovery) if in_doubt && discovery.wants(self.heap, obj, kind) => self.discovered.add(obj, kind),
                _ => self.reach(referent, attr),
            }
        }
        let run = shape.reference_run(obj, W::BYTES);
        if run.len() <= INLINE_RUN_BYTES { self.process_run(run) } else { self.queue.push_run(run) }
    }
}

impl<'a, W: Width> Drain<'a> for Marker<'a, W> {
    const TASKS_ARE_OBJECTS: bool = true;

    #[inline(always)]
    fn queue(&mut self) -> &mut Queue<'a> {
        &mut self.queue
    }

    #[inline(always)]
    fn prefetch(&self, target: usize) {
        self.marks.prefetch(target);
    }

    #[inline(always)]
    fn prefetch_more(&self, target: usize) {
        // An object that is marked already would only waste bandwidth, and a branch on that is a coin toss.
        let (marked, nothing) = (self.marks.get(target), self.live.as_ptr() as usize);
        prefetch_to_write(select_unpredictable(marked, nothing, self.marks.location(target)));
        let wanted = select_unpredictable(marked, nothing, target);
        prefetch(wanted);
        prefetch(wanted + 24);
    }

    #[inline(always)]
    fn process(&mut self, target: usize) {
        self.progress += 1;
        if self.marks.get(target) {
            return;
        }
        let obj = Obj::at(target);
        let shape = obj.shape();
        let bytes = shape.size_of(obj);
        if !(if self.scope == Scope::Words { self.marks.claim_words(target, bytes) } else { self.marks.claim(target) })
        {
            return;
        }
        self.live[self.attrs.region(target).0] += bytes as u32;
        if shape.kind() != ShapeKind::PrimitiveArray {
            shape.for_each_kept_set(obj, |set| self.keep(set));
            shape.for_each_instance_field(
                obj,
                #[inline(always)]
                |field| self.visit_field(field),
            );
            if shape.kind() != ShapeKind::Instance {
                self.scan_rest(obj, shape);
            }
        }
    }

    fn process_run(&mut self, fields: Range<usize>) {
        self.progress += fields.len() / 32;
        for index in (0..fields.len() / W::BYTES).rev() {
            let (target, attr) = self.load_and_remember(fields.start + index * W::BYTES);
            // The lookups of a run overlap by themselves, and an array may hold the same objects many times over.
            if attr.has(self.covers) && !self.marks.get(target) {
                self.reach(target, attr);
            }
        }
    }

    #[inline(always)]
    fn interrupted(&self) -> bool {
        self.progress >= LEAST_PROGRESS && self.interrupt.load(Relaxed) != 0
    }
}

impl<W: Width> Roots for Marker<'_, W> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        let target = Obj::address_or_zero(*root);
        let attr = self.attrs.of(target);
        self.reach(target, attr);
        attr.has(Attr::WATCHED)
    }

    #[inline(always)]
    fn keep(&mut self, set: SlotSet) {
        if set.mark() {
            self.scan_set(set);
        }
    }

    fn young_only(&self) -> bool {
        false
    }
}
