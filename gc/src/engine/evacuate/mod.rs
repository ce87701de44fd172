//! The evacuation engine: copies what is live out of the young regions, and out of some old ones in a mixed pause.
//!
//! 1. The collection set's regions get [`Attr::COLLECTED`], and their remembered cards are dirtied.
//! 2. Workers claim threads, dirty root slots and old regions' dirty cards, and copy all that those reach.
//! 3. References and weak slots are processed.
//! 4. Regions are freed, except those in which an object stayed, which become old. So are the tracked large objects that
//!    nothing led to.
//!
//! The header of a copied object becomes the copy's address with `FORWARDED`. An object that cannot be copied gets
//! [`STAYS`] until step 4. In regions that stay by plan, the start bit does the claiming and headers are untouched.

mod copier;
mod survivors;

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use copier::Copier;
use parking_lot::Mutex;
use survivors::SurvivorBuffers;

use super::batches;
use super::references::{self, Discovered, Discovery, Trace};
use crate::encoding::{Width, with_width};
use crate::heap::Heap;
use crate::memory::word_at;
use crate::object::Obj;
use crate::protocols::forwarding::{STAYS, forwardee};
use crate::shape::ShapeKind;
use crate::slots::{Chunk, SlotSet, Strength};
use crate::space::{Attr, CardCounts, CardScanner, RegionId};
use crate::work::{Claims, Drain, Queues};

pub(crate) const AGES: usize = 16;
/// A large object with more references than this is no longer worth their cards.
const MOST_TRACKED_HITS: u32 = 64;

/// What the policy wants of one evacuation.
pub(crate) struct Plan {
    pub workers: usize,
    pub tenuring_threshold: u8,
    pub survivor_bytes: usize,
    /// Eden is expected to survive, so its regions become old where they are.
    pub promote_in_place: bool,
    pub old_regions: Vec<RegionId>,
    /// A marking is under way, or starts here.
    pub marking: bool,
    pub starts_marking: bool,
    pub discovery: Discovery,
}

/// Bytes, unless named otherwise.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub objects: usize,
    /// By the age that they had.
    pub survived: [usize; AGES],
    /// By the age that they have now.
    pub kept_young: [usize; AGES],
    pub old_moved: usize,
    pub in_place: usize,
    pub failed: usize,
    pub steals: usize,
    pub cards: CardCounts,
    pub thread_scanning: Duration,
}

impl Counts {
    fn add(&mut self, other: &Counts) {
        for age in 0..AGES {
            self.survived[age] += other.survived[age];
            self.kept_young[age] += other.kept_young[age];
        }
        self.objects += other.objects;
        self.old_moved += other.old_moved;
        self.in_place += other.in_place;
        self.failed += other.failed;
        self.steals += other.steals;
        self.cards.scanned += other.cards.scanned;
        self.cards.futile += other.cards.futile;
        self.thread_scanning = self.thread_scanning.max(other.thread_scanning);
    }

    pub fn young_survived(&self) -> usize {
        self.survived.iter().sum()
    }

    pub fn young_kept(&self) -> usize {
        self.kept_young.iter().sum()
    }

    pub fn promoted(&self) -> usize {
        self.young_survived() - self.young_kept()
    }
}

/// What one worker has gathered so far in this pause.
#[derive(Default)]
struct Harvest {
    counts: Counts,
    survivors: SurvivorBuffers,
    discovered: Discovered,
    grey: Vec<usize>,
    grey_sets: Vec<SlotSet>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub total: Counts,
    pub by_worker: Vec<Counts>,
    /// The roots of a marking that starts here: old objects, and slot sets that are marked but not yet scanned.
    pub grey: Vec<Vec<usize>>,
    pub grey_sets: Vec<SlotSet>,
    pub large_freed: usize,
    /// Before, during and after the copying.
    pub phases: [Duration; 3],
}

enum Work<'a> {
    Thread(usize),
    Slots(&'a [&'static Chunk]),
    Cards(&'a [RegionId]),
    Fields(&'a [usize]),
}

struct Evacuation<'a> {
    heap: &'a Heap,
    plan: &'a Plan,
    survivor_budget: AtomicIsize,
    harvests: Vec<Mutex<Harvest>>,
}

pub(crate) fn evacuate(heap: &Heap, plan: &Plan) -> Outcome {
    let start = Instant::now();
    let job = Evacuation {
        heap,
        plan,
        survivor_budget: AtomicIsize::new(plan.survivor_bytes as isize),
        harvests: (0..plan.workers).map(|_| Mutex::default()).collect(),
    };
    let collected = job.choose_collection_set();
    let mut carded = heap.space.regions_with(Attr::OLD);
    carded.retain(|&id| !heap.space.attr(id).has(Attr::COLLECTED));
    // One large array can lead to most of what survives, so its parts are claimed early and one by one.
    let (large, small): (Vec<_>, Vec<_>) = carded.into_iter().partition(|&id| heap.space.attr(id).has(Attr::LARGE));
    let (weak, strong): (Vec<_>, Vec<_>) =
        job.take_slot_chunks().into_iter().partition(|chunk| chunk.set().strength() == Strength::Weak);
    let work: Vec<_> = (0..heap.vm.thread_count())
        .map(Work::Thread)
        .chain(batches(&strong).map(Work::Slots))
        .chain(large.chunks(1).chain(small.chunks(4)).map(Work::Cards))
        .collect();

    let prepared = Instant::now();
    job.run(&work, true);
    let copied = Instant::now();

    let mut discovered = Discovered::default();
    job.harvests.iter().for_each(|harvest| discovered.absorb(std::mem::take(&mut harvest.lock().discovered)));
    references::process(heap, &job, plan.workers, discovered);
    references::process_weak_slots(heap, &job, plan.workers, &weak, |chunk, target| {
        if heap.space.attrs.of(target).has(Attr::WATCHED) {
            job.hit(target);
            chunk.make_dirty();
        }
    });

    let mut outcome = Outcome { large_freed: job.free_unreferenced_large_objects(), ..Outcome::default() };
    job.free_collection_set(&collected);
    for harvest in job.harvests.into_iter().map(Mutex::into_inner) {
        outcome.total.add(&harvest.counts);
        outcome.by_worker.push(harvest.counts);
        outcome.grey.push(harvest.grey);
        outcome.grey_sets.extend(harvest.grey_sets);
    }
    outcome.phases = [prepared - start, copied - prepared, copied.elapsed()];
    outcome
}

impl Evacuation<'_> {
    fn is_young_only(&self) -> bool {
        self.plan.old_regions.is_empty() && !self.plan.starts_marking
    }

    fn choose_collection_set(&self) -> Vec<RegionId> {
        let (space, plan) = (&self.heap.space, self.plan);
        let mut collected = space.regions_with(Attr::YOUNG);
        for &id in &collected {
            let aged = space.attr(id).has(Attr::SURVIVOR);
            let mut attr = if aged { Attr::COLLECTED | Attr::SURVIVOR } else { Attr::COLLECTED };
            if space.is_pinned(id) || plan.promote_in_place && !aged {
                attr = attr | Attr::IN_PLACE;
                space.clean_cards(space.range(id));
            }
            space.set_attr(id, attr);
        }
        for &id in &plan.old_regions {
            space.set_attr(id, Attr::COLLECTED | Attr::OLD);
            space.starts().clear(space.range(id));
        }
        for worker in self.heap.workers.iter().filter(|_| !plan.old_regions.is_empty()) {
            let remembered = &mut worker.lock().remembered;
            for &id in &plan.old_regions {
                remembered.of(space, id).for_each(|card| space.cards().dirty(card));
                remembered.forget(id);
            }
        }
        collected.extend(&plan.old_regions);
        for id in collected.iter().copied().chain(space.regions_with(Attr::TRACKED)) {
            space.region(id).hits.store(0, Relaxed);
        }
        collected
    }

    /// The chunks of root slots that can refer into the collection set, all of them made clean.
    fn take_slot_chunks(&self) -> Vec<&'static Chunk> {
        let dirty = std::mem::take(&mut *self.heap.slots.dirty.lock());
        dirty.iter().for_each(|chunk| chunk.make_clean());
        if self.plan.old_regions.is_empty() { dirty } else { self.heap.slots.chunks(|_| true) }
    }

    fn run(&self, work: &[Work], discover: bool) {
        let workers = if discover { self.plan.workers } else { self.plan.workers.min(work.len()) };
        let (queues, claims) = (Queues::new(workers), Claims::over(work));
        self.heap.gang.run(workers, &|worker| {
            with_width!(self.heap.encoding(), |width| self.work(width, &queues, &claims, worker, discover))
        });
    }

    fn work<W: Width>(&self, width: W, queues: &Queues, claims: &Claims<Work>, worker: usize, discover: bool) {
        let Some(queue) = queues.join(worker) else { return };
        let (space, mut scanner) = (&self.heap.space, CardScanner::default());
        let mut copier = Copier::new(self, width, queue, worker, discover);
        for work in claims.iter() {
            match *work {
                Work::Thread(index) => {
                    let start = Instant::now();
                    self.heap.vm.scan_thread(index, &mut copier);
                    copier.harvest.counts.thread_scanning += start.elapsed();
                }
                Work::Slots(chunks) => chunks.iter().for_each(|chunk| copier.visit_chunk(chunk)),
                Work::Cards(regions) => {
                    for &id in regions {
                        scanner.scan::<W>(
                            space,
                            space.cards(),
                            id,
                            #[inline(always)]
                            |field| copier.visit_card_field(field),
                        );
                        copier.drain();
                    }
                }
                Work::Fields(fields) => fields.iter().for_each(|&field| copier.visit_field(field)),
            }
            copier.drain();
        }
        copier.finish();
        let Copier { queue, state, mut harvest, .. } = copier;
        harvest.counts.add(&Counts { steals: queue.steals, cards: scanner.counts, ..Counts::default() });
        *self.heap.workers[worker].lock() = state;
        *self.harvests[worker].lock() = harvest;
    }

    /// Counts a reference to a tracked object, or an object that stays. Lost updates do no harm.
    #[inline]
    fn hit(&self, target: usize) {
        let hits = &self.heap.space.region_at(target).hits;
        let count = hits.load(Relaxed);
        if count <= MOST_TRACKED_HITS {
            hits.store(count + 1, Relaxed);
        }
    }

    fn forces_failure(&self) -> bool {
        let interval = self.heap.settings().evacuation_failure_every;
        interval != 0 && (self.heap.buffer_refills.fetch_add(1, Relaxed) + 1).is_multiple_of(interval)
    }

    fn free_unreferenced_large_objects(&self) -> usize {
        let (space, mut freed) = (&self.heap.space, 0);
        for id in space.regions_with(Attr::TRACKED) {
            // A marking's snapshot may still need the references in an array that has died since.
            let needed =
                || self.plan.marking && Obj::at(space.range(id).start).shape().kind() != ShapeKind::PrimitiveArray;
            match space.region(id).hits.load(Relaxed) {
                0 if !space.is_pinned(id) && !needed() => {
                    freed += space.region(id).bytes.load(Relaxed);
                    space.ledger().free_large(space, id);
                }
                hits if hits > MOST_TRACKED_HITS => space.remove_attr(id, Attr::TRACKED),
                _ => {}
            }
        }
        freed
    }

    fn free_collection_set(&self, collected: &[RegionId]) {
        let space = &self.heap.space;
        let stays = |id: RegionId| space.region(id).hits.load(Relaxed) > 0;
        let failed: Vec<_> = collected.iter().filter(|&&id| stays(id) && !space.attr(id).has(Attr::IN_PLACE)).collect();
        self.heap.gang.for_each(self.plan.workers, &failed, |&&id| {
            for header in space.starts().iter(space.range(id)).map(word_at) {
                header.store(header.load(Relaxed) & !STAYS, Relaxed);
            }
        });
        let mut ledger = space.ledger();
        for &id in collected {
            if stays(id) {
                ledger.assign(space, id, Attr::OLD, space.region(id).bytes.load(Relaxed));
            } else {
                ledger.free(space, id);
            }
        }
    }
}

impl Trace for Evacuation<'_> {
    fn survivor(&self, target: usize) -> Option<usize> {
        let space = &self.heap.space;
        match space.attrs.of(target) {
            attr if !attr.has(Attr::COLLECTED) => Some(target),
            attr if attr.has(Attr::IN_PLACE) => space.starts().get(target).then_some(target),
            _ => forwardee(target, word_at(target).load(Relaxed)),
        }
    }

    fn retain(&self, fields: &[usize]) {
        if !fields.is_empty() {
            self.run(&fields.chunks(256).map(Work::Fields).collect::<Vec<_>>(), false);
        }
    }
}
