//! The compaction engine, after the Compressor (Kermany and Petrank, 2006).
//!
//! A marking has set a bit for every live word. An object's new address follows from how many bits precede it in its
//! region, so headers are untouched, and one pass both updates an object's fields and moves it. The regions that move are
//! split into chains, and one worker slides each chain down into its own first regions. Dense and pinned regions stay.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::batches;
use crate::barrier::CARD_SHIFT;
use crate::encoding::{Width, with_width};
use crate::heap::Heap;
use crate::memory::{PAGE, prefetch};
use crate::object::Obj;
use crate::slots::{Chunk, SlotSet};
use crate::space::{Attr, Bitmap, CARD_BYTES, RegionId, Space};
use crate::vm::Roots;

/// How many fields wait for their prefetches before they are updated.
const UPDATE_BATCH: usize = 128;

/// How thorough a compaction is.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub workers: usize,
    /// A region whose live share is above this stays where it is.
    pub dense_percent: usize,
    /// Packs everything, large objects too, at the bottom of the reservation, to make room for a large object.
    pub defragment: bool,
}

/// Where a region's objects go: the first `split` live bytes to `first`, and the rest to `second`.
#[derive(Clone, Copy, Default)]
struct Move {
    /// Zero if the region stays.
    first: usize,
    second: usize,
    split: usize,
}

struct Chain {
    /// Where the objects may go, in order. No object goes to a later region than its own.
    regions: Vec<RegionId>,
    /// The bytes that each of the first regions ends up with.
    filled: Vec<usize>,
}

impl Chain {
    fn destinations(&self) -> impl Iterator<Item = &RegionId> {
        self.regions.iter().take(self.filled.len())
    }
}

enum Work<'a> {
    Slide(&'a Chain),
    Thread(usize),
    Slots(&'a [&'static Chunk]),
    Staying(RegionId),
    LargePart(RegionId),
}

fn live_bytes(space: &Space, id: RegionId) -> usize {
    if space.attr(id) == Attr::NONE { 0 } else { space.region(id).live.load(Relaxed) }
}

/// Compacts the marked heap into old regions, and clears the marks. Returns the dead bytes that it left in place.
pub(crate) fn compact(heap: &Heap, plan: Plan) -> usize {
    let space = &heap.space;
    let small = space.small_regions(Attr::OLD | Attr::YOUNG);
    let is_dense = |id| live_bytes(space, id) * 100 > space.region(id).bytes.load(Relaxed) * plan.dense_percent;
    let (staying, moving): (Vec<_>, Vec<_>) = small.iter().partition(|&&id| space.is_pinned(id) || is_dense(id));

    let planned = Mutex::new((vec![Move::default(); space.region_ids().end], Vec::new()));
    heap.gang.for_each(plan.workers, &split_into_chains(space, moving, plan), |regions| {
        let (chain, moves) = plan_chain(space, regions.clone());
        let mut planned = planned.lock();
        moves.into_iter().for_each(|(id, to)| planned.0[id.0] = to);
        planned.1.push(chain);
    });
    let (mut moves, chains) = planned.into_inner();
    claim_destinations(space, &chains);
    let large_moves = if plan.defragment { plan_large_moves(space, &chains, &mut moves) } else { Vec::new() };

    let chunks = heap.slots.chunks(|_| true);
    let work: Vec<_> = (chains.iter().map(Work::Slide))
        .chain((0..heap.vm.thread_count()).map(Work::Thread))
        .chain(batches(&chunks).map(Work::Slots))
        .chain(space.regions_with(Attr::LARGE).into_iter().map(Work::LargePart))
        .chain(staying.iter().copied().map(Work::Staying))
        .collect();
    heap.gang.for_each(plan.workers, &work, |work| {
        with_width!(heap.encoding(), |width| Mover {
            space,
            width,
            live: space.marks(),
            moves: &moves,
            updates: Vec::new()
        }
        .run(heap, work))
    });
    heap.gang.for_each(plan.workers, &small.chunks(32).collect::<Vec<_>>(), |regions| {
        regions.iter().filter(|&&id| live_bytes(space, id) > 0).for_each(|&id| space.marks().clear(space.range(id)));
    });
    for start in space.large_objects().map(|id| space.range(id).start) {
        space.marks().clear(start..start + CARD_BYTES);
    }
    settle(space, &chains, &large_moves);
    let mut ledger = space.ledger();
    let settle_staying = |&id: &RegionId| {
        let bytes = space.region(id).bytes.load(Relaxed);
        ledger.assign(space, id, Attr::OLD, bytes);
        bytes - live_bytes(space, id)
    };
    staying.iter().map(settle_staying).sum()
}

fn split_into_chains(space: &Space, moving: Vec<RegionId>, plan: Plan) -> Vec<Vec<RegionId>> {
    if plan.defragment {
        let last = moving.last().map_or(0, |id| id.0);
        let usable = |id: &RegionId| space.attr(*id) == Attr::NONE || moving.binary_search(id).is_ok();
        return vec![(space.region_ids().start..=last).map(RegionId).filter(usable).collect()];
    }
    // Each chain ends in a partly filled region, so a small heap gets few.
    let live: usize = moving.iter().map(|&id| live_bytes(space, id)).sum();
    let share = live.div_ceil(if plan.workers == 1 { 1 } else { plan.workers * 8 }).max(4 * space.region_bytes);
    let (mut chains, mut so_far) = (Vec::<Vec<_>>::new(), 0);
    for id in moving {
        match chains.last_mut() {
            Some(chain) if so_far < share => chain.push(id),
            _ => {
                chains.push(vec![id]);
                so_far = 0;
            }
        }
        so_far += live_bytes(space, id);
    }
    chains
}

fn plan_chain(space: &Space, regions: Vec<RegionId>) -> (Chain, Vec<(RegionId, Move)>) {
    let (mut filled, mut moves) = (vec![0], Vec::new());
    for &id in regions.iter().filter(|&&id| live_bytes(space, id) > 0) {
        let mut live = 0;
        for card in space.range(id).step_by(CARD_BYTES) {
            space.live_before[card >> CARD_SHIFT].store(live as u32, Relaxed);
            live += space.marks().card_bits(card).count_ones() as usize * 8;
        }
        let target = filled.len() - 1;
        let room = space.region_bytes - filled[target];
        let split = if live <= room { live } else { bytes_that_fit(space, id, room) };
        let mut to = Move { first: space.range(regions[target]).start + filled[target], second: 0, split };
        filled[target] += split;
        if split < live {
            to.second = space.range(regions[target + 1]).start;
            filled.push(live - split);
        }
        moves.push((id, to));
    }
    (Chain { regions, filled }, moves)
}

/// A free region may be given back to the system at any time, so those that are about to be filled stop being free.
fn claim_destinations(space: &Space, chains: &[Chain]) {
    let mut ledger = space.ledger();
    let destinations = chains.iter().flat_map(Chain::destinations);
    for &id in destinations.filter(|&&id| space.attr(id) == Attr::NONE) {
        space.region(id).live.store(0, Relaxed);
        ledger.assign(space, id, Attr::OLD, 0);
    }
}

#[inline(always)]
fn live_bytes_before(space: &Space, live: Bitmap, address: usize) -> usize {
    space.live_before[address >> CARD_SHIFT].load(Relaxed) as usize + live.rank_in_card(address) * 8
}

/// The size of the longest prefix of a region's live objects that is at most `room`.
fn bytes_that_fit(space: &Space, id: RegionId, room: usize) -> usize {
    let (live, range) = (space.marks(), space.range(id));
    let cards = &space.live_before[range.start >> CARD_SHIFT..range.end >> CARD_SHIFT];
    let near = range.start + (cards.partition_point(|before| before.load(Relaxed) as usize <= room) - 1) * CARD_BYTES;
    // The bits show no boundary between neighbours, so the walk begins at a dead word.
    let mut next = (range.start..near).step_by(8).rev().find(|&word| !live.get(word)).unwrap_or(range.start);
    let mut fits = live_bytes_before(space, live, next);
    while let Some(object) = live.next(next, range.end) {
        let bytes = Obj::at(object).size();
        if fits + bytes > room {
            break;
        }
        (fits, next) = (fits + bytes, object + bytes);
    }
    fits
}

/// Slides the large objects down behind the small ones. Returns each one's first region before and after.
fn plan_large_moves(space: &Space, chains: &[Chain], moves: &mut [Move]) -> Vec<(RegionId, RegionId)> {
    let used = chains.iter().flat_map(Chain::destinations);
    let mut free = used.map(|id| id.0 + 1).max().unwrap_or(space.region_ids().start);
    let mut large_moves = Vec::new();
    for id in space.regions_with(Attr::OLD | Attr::YOUNG) {
        let count = space.region(id).bytes.load(Relaxed).div_ceil(space.region_bytes);
        // Cards do not move with an array, and tracking depends on them.
        space.remove_attr(id, Attr::TRACKED);
        if space.is_pinned(id) || space.attr(id).has(Attr::LARGE) && id.0 <= free && count > 0 {
            free = free.max(id.0 + count);
        } else if space.attr(id).has(Attr::LARGE) && count > 0 {
            moves[id.0] = Move { first: space.range(RegionId(free)).start, second: 0, split: usize::MAX };
            space.live_before[space.range(id).start >> CARD_SHIFT].store(0, Relaxed);
            large_moves.push((id, RegionId(free)));
            free += count;
        }
    }
    large_moves
}

/// Brings the ledger up to date, and moves the large objects, whose fields are updated already.
fn settle(space: &Space, chains: &[Chain], large_moves: &[(RegionId, RegionId)]) {
    let mut ledger = space.ledger();
    for chain in chains {
        for (index, &id) in chain.regions.iter().enumerate() {
            match chain.filled.get(index) {
                Some(&bytes) if bytes > 0 => ledger.assign(space, id, Attr::OLD, bytes.next_multiple_of(PAGE)),
                _ if space.attr(id) != Attr::NONE => ledger.free(space, id),
                _ => {}
            }
        }
    }
    for &(from, to) in large_moves {
        let (source, target) = (space.range(from).start, space.range(to).start);
        let bytes = Obj::at(source).size();
        ledger.free_large(space, from);
        ledger.assign_large(space, to, bytes);
        slide(source..source + bytes, target);
        space.starts().claim(target);
    }
}

#[inline]
fn slide(from: Range<usize>, to: usize) {
    if from.start != to {
        // SAFETY: the destination is this worker's own, and holds nothing that has yet to move except `from` itself.
        unsafe { std::ptr::copy(from.start as *const u8, to as *mut u8, from.len()) }
    }
}

struct Mover<'a, W> {
    space: &'a Space,
    width: W,
    live: Bitmap,
    moves: &'a [Move],
    /// Fields by their new addresses, and the old addresses of their targets.
    updates: Vec<(usize, usize)>,
}

impl<W: Width> Mover<'_, W> {
    fn run(&mut self, heap: &Heap, work: &Work) {
        let space = self.space;
        let reset = |id: RegionId| {
            space.starts().clear(space.range(id));
            space.clean_cards(space.range(id));
        };
        match *work {
            Work::Thread(index) => heap.vm.scan_thread(index, self),
            Work::Slots(chunks) => chunks.iter().for_each(|chunk| chunk.update(|target| self.new_address(target))),
            Work::Slide(chain) => {
                let occupied = chain.regions.iter().enumerate();
                let affected = occupied.filter(|&(n, &id)| n < chain.filled.len() || space.attr(id).has(Attr::OLD));
                affected.for_each(|(_, &id)| reset(id));
                chain.regions.iter().filter(|&&id| live_bytes(space, id) > 0).for_each(|&id| self.move_region(id));
            }
            Work::Staying(id) => {
                reset(id);
                self.move_region(id);
            }
            Work::LargePart(id) => {
                let obj = Obj::at(space.large_object(id));
                if self.live.get(obj.address()) {
                    space.clean_cards(space.range(id));
                    obj.shape().for_each_field_in(obj, W::BYTES, space.range(id), |field| {
                        self.update(field, 0);
                        if self.updates.len() == UPDATE_BATCH {
                            self.apply_updates();
                        }
                    });
                    self.apply_updates();
                }
            }
        }
    }

    #[inline(always)]
    fn new_address(&self, target: usize) -> usize {
        let to = &self.moves[self.space.attrs.region(target).0];
        if to.first == 0 {
            return target;
        }
        let before = live_bytes_before(self.space, self.live, target);
        if before < to.split { to.first + before } else { to.second + (before - to.split) }
    }

    /// Notes a field of an object that is about to move down by `distance`, and fetches what its update will need.
    #[inline(always)]
    fn update(&mut self, field: usize, distance: usize) {
        let target = self.width.load(field);
        if self.moves[self.space.attrs.region(target).0].first != 0 {
            self.live.prefetch(target);
            prefetch(self.space.live_before.as_ptr() as usize + (target >> CARD_SHIFT) * size_of::<u32>());
            self.updates.push((field - distance, target));
        } else if self.space.attrs.of(target).has(Attr::TRACKED) {
            self.space.cards().dirty(field - distance);
        }
    }

    /// Writes the noted fields, whose objects have moved by now.
    fn apply_updates(&mut self) {
        self.updates.iter().for_each(|&(field, target)| self.width.store(field, self.new_address(target)));
        self.updates.clear();
    }

    fn move_region(&mut self, id: RegionId) {
        let (range, to, starts) = (self.space.range(id), self.moves[id.0], self.space.starts());
        // Neighbours that stay neighbours are moved together.
        let (mut run, mut run_distance, mut before) = (range.start..range.start, 0, 0);
        while let Some(object) = self.live.next(run.end, range.end) {
            prefetch(object + 1024);
            let destination = match to.first {
                0 => object,
                first if before < to.split => first + before,
                _ => to.second + (before - to.split),
            };
            let distance = object - destination;
            let batch_is_full = self.updates.len() >= UPDATE_BATCH;
            if object != run.end || distance != run_distance || batch_is_full {
                slide(run.clone(), run.start - run_distance);
                if batch_is_full {
                    self.apply_updates();
                }
                (run.start, run_distance) = (object, distance);
            }
            let obj = Obj::at(object);
            let bytes = obj.size();
            obj.shape().for_each_field(
                obj,
                W::BYTES,
                #[inline(always)]
                |field| self.update(field, distance),
            );
            starts.set_owned(destination);
            (run.end, before) = (object + bytes, before + bytes);
        }
        slide(run.clone(), run.start - run_distance);
        self.apply_updates();
    }
}

impl<W: Width> Roots for Mover<'_, W> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        let target = Obj::address_or_zero(*root);
        *root = Obj::nullable(self.new_address(target));
        self.space.attrs.of(target).has(Attr::TRACKED)
    }

    fn keep(&mut self, _set: SlotSet) {}

    fn young_only(&self) -> bool {
        false
    }
}
