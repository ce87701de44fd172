//! One worker's part in an evacuation.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{AGES, Evacuation, Harvest};
use crate::encoding::Width;
use crate::engine::WorkerState;
use crate::engine::references::Discovery;
use crate::memory::{prefetch, prefetch_to_write, word_at};
use crate::object::Obj;
use crate::protocols::forwarding::{FORWARDED, STAYS, forwardee, settle};
use crate::shape::{Shape, ShapeKind};
use crate::slots::{Chunk, SlotSet};
use crate::space::{Attr, Attrs, Bitmap, CardTable, Space};
use crate::vm::Roots;
use crate::work::{Drain, Queue};

/// Longer runs of references are split into tasks.
const INLINE_RUN_BYTES: usize = 512;
/// How much of an object is fetched before its turn.
const READ_AHEAD: usize = 2048;
/// How far ahead of the copy its destination is fetched.
const WRITE_AHEAD: usize = 1024;

/// Its tasks are the addresses of fields that refer into the collection set.
pub(super) struct Copier<'a, W> {
    job: &'a Evacuation<'a>,
    space: &'a Space,
    width: W,
    attrs: Attrs,
    cards: CardTable,
    starts: Bitmap,
    /// Present during a marking, which whatever enters the old generation survives.
    marks: Option<Bitmap>,
    alone: bool,
    tenuring_threshold: usize,
    /// The targets outside the collection set that a copied object's references are noted for.
    noted: Attr,
    discovery: Option<Discovery>,
    old_exhausted: bool,
    pub queue: Queue<'a>,
    pub state: WorkerState,
    pub harvest: Harvest,
}

#[inline(always)]
fn copy_object(from: usize, to: usize, bytes: usize) {
    #[inline(always)]
    fn ends<const N: usize>(from: usize, to: usize, bytes: usize) {
        for offset in [0, bytes - N] {
            // SAFETY: as below; the two pieces overlap each other and cover the object.
            unsafe { std::ptr::copy_nonoverlapping((from + offset) as *const u8, (to + offset) as *mut u8, N) }
        }
    }
    match bytes {
        ..=16 => ends::<8>(from, to, bytes),
        17..=32 => ends::<16>(from, to, bytes),
        33..=64 => ends::<32>(from, to, bytes),
        65..=128 => ends::<64>(from, to, bytes),
        _ => {
            // The next compare-and-swap waits for these stores, so the lines after them should be on their way.
            let next = to + bytes.max(WRITE_AHEAD);
            (next..to + bytes + WRITE_AHEAD).step_by(64).for_each(prefetch_to_write);
            // SAFETY: the worker that forwarded an object alone reads its body, and owns the place that it goes to.
            unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) }
        }
    }
}

impl<'a, W: Width> Copier<'a, W> {
    pub fn new(job: &'a Evacuation<'a>, width: W, queue: Queue<'a>, worker: usize, discover: bool) -> Self {
        let (space, plan) = (&job.heap.space, job.plan);
        let noted = Attr::WATCHED | Attr::REMEMBERING;
        Copier {
            job,
            space,
            width,
            attrs: space.attrs,
            cards: space.cards(),
            starts: space.starts(),
            marks: plan.marking.then(|| space.marks()),
            alone: plan.workers == 1,
            tenuring_threshold: plan.tenuring_threshold.into(),
            noted: if plan.starts_marking { noted | Attr::OLD } else { noted },
            discovery: discover.then_some(plan.discovery),
            old_exhausted: false,
            queue,
            state: std::mem::take(&mut job.heap.workers[worker].lock()),
            harvest: std::mem::take(&mut job.harvests[worker].lock()),
        }
    }

    /// Visits a field of an old object on a dirty card. Returns whether the card had to be dirty.
    #[inline(always)]
    pub fn visit_card_field(&mut self, field: usize) -> bool {
        let target = self.width.load(field);
        let attr = self.attrs.of(target);
        self.queue.push_if(attr.has(Attr::COLLECTED), field);
        if attr.has(Attr::WATCHED | Attr::REMEMBERING) {
            self.note_edge(field, target, attr);
        }
        attr.has(Attr::COLLECTED | Attr::WATCHED)
    }

    /// Visits a field of an object that has survived.
    #[inline(always)]
    pub fn visit_field(&mut self, field: usize) {
        let target = self.width.load(field);
        let attr = self.attrs.of(target);
        if attr.has(Attr::COLLECTED) {
            self.queue.push(field);
        } else if attr.has(self.noted) {
            self.note_survivor_edge(field, target, attr);
        }
    }

    #[inline(never)]
    fn note_survivor_edge(&mut self, field: usize, target: usize, attr: Attr) {
        self.shade(target, attr);
        self.note_edge(field, target, attr);
    }

    /// In a pause that starts a marking, makes an old object one of its roots.
    #[inline(always)]
    fn shade(&mut self, target: usize, attr: Attr) {
        if self.job.plan.starts_marking && attr.has(Attr::OLD) && self.harvest.grey.last() != Some(&target) {
            self.harvest.grey.push(target);
        }
    }

    /// Records a field's final value wherever later pauses will look for it.
    #[inline(always)]
    fn note_edge(&mut self, field: usize, target: usize, attr: Attr) {
        if attr.has(Attr::TRACKED) {
            self.job.hit(target);
        }
        if self.attrs.of(field).has(Attr::YOUNG) {
        } else if attr.has(Attr::WATCHED) {
            self.cards.dirty(field);
        } else if attr.has(Attr::REMEMBERING) {
            self.state.remembered.record(self.space, field, target);
        }
    }

    /// Returns a root's new value, and whether young pauses must keep visiting it.
    #[inline]
    fn visit_root(&mut self, target: usize) -> (usize, bool) {
        let attr = self.attrs.of(target);
        if attr.has(Attr::COLLECTED) {
            let moved = self.evacuate_root(target, attr);
            return (moved, self.attrs.of(moved).has(Attr::YOUNG));
        }
        if attr.has(Attr::TRACKED) {
            self.job.hit(target);
        }
        (target, attr.has(Attr::WATCHED))
    }

    #[inline(never)]
    fn evacuate_root(&mut self, target: usize, attr: Attr) -> usize {
        self.evacuate(target, attr)
    }

    pub fn visit_chunk(&mut self, chunk: &'static Chunk) {
        chunk.update(|target| {
            let (moved, watched) = self.visit_root(target);
            if watched {
                chunk.make_dirty();
            }
            moved
        });
    }

    /// Returns the new address of an object in the collection set, copying it if nobody has.
    #[inline(always)]
    fn evacuate(&mut self, target: usize, attr: Attr) -> usize {
        let header = word_at(target).load(Relaxed);
        if let Some(moved) = forwardee(target, header) {
            return moved;
        }
        let shape = Shape::of_hub(header as u32);
        let bytes = shape.size_of(Obj::at(target));
        let age = if attr.has(Attr::SURVIVOR) { self.space.age_at(target).into() } else { 0 };
        if attr.has(Attr::IN_PLACE) {
            return self.retain_in_place(target, shape, bytes, age);
        }
        let next_age = (age + 1).min(AGES - 1);
        let survivor = if age < self.tenuring_threshold && !attr.has(Attr::OLD) {
            self.harvest.survivors.bump(next_age, bytes).or_else(|| self.refill_survivors(next_age, bytes))
        } else {
            None
        };
        let Some(copy) = survivor.or_else(|| self.state.old.bump(bytes)).or_else(|| self.refill_old(bytes)) else {
            return self.fail(target, header, bytes, age);
        };
        if self.alone {
            word_at(target).store(copy as u64 | FORWARDED, Relaxed);
        } else if let Err(winner) = settle(word_at(target), target, header, copy as u64 | FORWARDED) {
            match survivor {
                Some(_) => self.harvest.survivors.undo(next_age, copy),
                None => self.state.old.undo(copy),
            }
            return winner;
        }
        prefetch_to_write(copy + bytes + WRITE_AHEAD);
        copy_object(target, copy, bytes);
        word_at(copy).store(header, Relaxed);

        let counts = &mut self.harvest.counts;
        counts.objects += 1;
        if attr.has(Attr::OLD) {
            counts.old_moved += bytes;
        } else {
            counts.survived[age % AGES] += bytes;
        }
        if survivor.is_some() {
            counts.kept_young[next_age] += bytes;
        } else {
            self.starts.set_owned(copy);
            if let Some(marks) = self.marks {
                marks.set_owned(copy);
            }
        }
        self.scan(Obj::at(copy), shape);
        copy
    }

    #[inline(always)]
    fn refill_survivors(&mut self, age: usize, bytes: usize) -> Option<usize> {
        if self.harvest.survivors.exhausted {
            return None;
        }
        self.harvest.survivors.exhausted = self.job.forces_failure();
        self.old_exhausted |= self.harvest.survivors.exhausted;
        self.harvest.survivors.refill(self.space, &self.job.survivor_budget, age, bytes).filter(|_| !self.old_exhausted)
    }

    #[inline(never)]
    fn refill_old(&mut self, bytes: usize) -> Option<usize> {
        let may_try = !self.old_exhausted && !self.job.forces_failure();
        let copy = may_try.then(|| self.state.old.refill(self.space, bytes, true)).flatten();
        self.old_exhausted = copy.is_none();
        copy
    }

    /// With nowhere to go, an object stays, and its region becomes old.
    #[cold]
    fn fail(&mut self, target: usize, header: u64, bytes: usize, age: usize) -> usize {
        match settle(word_at(target), target, header, header | STAYS) {
            Ok(_) => {
                self.harvest.counts.failed += bytes;
                self.retain_in_place(target, Shape::of_hub(header as u32), bytes, age)
            }
            Err(winner) => winner,
        }
    }

    #[inline(never)]
    fn retain_in_place(&mut self, target: usize, shape: &Shape, bytes: usize, age: usize) -> usize {
        if !self.starts.get(target) && self.starts.claim(target) {
            self.job.hit(target);
            self.marks.map(|marks| marks.claim(target));
            self.harvest.counts.objects += 1;
            self.harvest.counts.survived[age] += bytes;
            self.harvest.counts.in_place += bytes;
            self.scan(Obj::at(target), shape);
        }
        target
    }

    #[inline(always)]
    fn scan(&mut self, obj: Obj, shape: &Shape) {
        if shape.kind() == ShapeKind::PrimitiveArray {
            return;
        }
        shape.for_each_instance_field(obj, |field| self.visit_field(field));
        if shape.kind() != ShapeKind::Instance || self.job.plan.starts_marking {
            self.scan_rest(obj, shape);
        }
    }

    #[inline(never)]
    fn scan_rest(&mut self, obj: Obj, shape: &Shape) {
        shape.for_each_kept_set(obj, |set| self.keep(set));
        if let Some(kind) = shape.reference_kind() {
            let referent = shape.special_field(obj);
            // A reference that stays in place for want of room has no usable header until the pause ends.
            let discoverable = self.attrs.of(self.width.load(referent)).has(Attr::COLLECTED)
                && word_at(obj.address()).load(Relaxed) & STAYS == 0;
            match self.discovery {
                Some(discovery) if discoverable && discovery.wants(self.job.heap, obj, kind) => {
                    self.harvest.discovered.add(obj, kind)
                }
                _ => self.visit_field(referent),
            }
        }
        let run = shape.reference_run(obj, W::BYTES);
        if run.len() <= INLINE_RUN_BYTES { self.process_run(run) } else { self.queue.push_run(run) }
    }
}

impl<'a, W: Width> Drain<'a> for Copier<'a, W> {
    const TASKS_ARE_OBJECTS: bool = false;

    #[inline(always)]
    fn queue(&mut self) -> &mut Queue<'a> {
        &mut self.queue
    }

    #[inline(always)]
    fn prefetch(&self, field: usize) {
        let target = self.width.load(field);
        prefetch_to_write(target);
        prefetch(target + 56);
    }

    #[inline(always)]
    fn prefetch_more(&self, field: usize) {
        let target = self.width.load(field);
        let header = word_at(target).load(Relaxed);
        if self.attrs.of(target).has(Attr::COLLECTED) && forwardee(target, header).is_none() {
            let bytes = Shape::of_hub(header as u32).size_of(Obj::at(target)).min(READ_AHEAD);
            (2..=bytes / 64).for_each(|line| prefetch(target + line * 64));
        }
    }

    #[inline(always)]
    fn process(&mut self, field: usize) {
        let target = self.width.load(field);
        let attr = self.attrs.of(target);
        // A field of a promoted object can be queued twice, since a dirty card may cover it too.
        if attr.has(Attr::COLLECTED) {
            let moved = self.evacuate(target, attr);
            self.width.store(field, moved);
            if self.attrs.of(moved).has(Attr::YOUNG) && !self.attrs.of(field).has(Attr::YOUNG) {
                self.cards.dirty(field);
            }
        } else if attr.has(Attr::YOUNG) {
            self.cards.dirty(field);
        }
    }

    fn process_run(&mut self, fields: Range<usize>) {
        // Backwards, so that the stack gives them back in order.
        (0..fields.len() / W::BYTES).rev().for_each(|index| self.visit_field(fields.start + index * W::BYTES));
    }
}

impl<W: Width> Roots for Copier<'_, W> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        let target = Obj::address_or_zero(*root);
        let (moved, watched) = self.visit_root(target);
        if moved == target {
            self.shade(target, self.attrs.of(target));
        } else {
            *root = Obj::nullable(moved);
        }
        watched
    }

    #[inline]
    fn keep(&mut self, set: SlotSet) {
        if self.job.plan.starts_marking && set.mark() {
            self.harvest.grey_sets.push(set);
        }
    }

    fn young_only(&self) -> bool {
        self.job.is_young_only()
    }
}
