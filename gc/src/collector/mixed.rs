//! The old regions that G1's mixed pauses have yet to evacuate.

use std::sync::atomic::Ordering::Relaxed;

use crate::heap::Heap;
use crate::space::{Attr, RegionId, Space};

/// Scanning a remembered card costs about as much as copying this many bytes.
const CARD_WORK: usize = 256;
/// A region with at most this share live is always worth evacuating, and one with more than the second never is.
const CHEAP_PERCENT: usize = 35;
const DENSE_PERCENT: usize = 85;

struct Candidate {
    id: RegionId,
    live: usize,
    garbage: usize,
    /// Copying and card scanning, in bytes.
    work: usize,
}

/// What one mixed pause may spend, and what is enough for it to gain.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub work: usize,
    pub live: usize,
    pub garbage: usize,
    /// What it has to gain however long that takes, because the heap is about to run out.
    pub urgent_garbage: usize,
}

#[derive(Default)]
pub(super) struct Candidates {
    /// The best is last.
    regions: Vec<Candidate>,
    /// Of all the regions that the marking chose.
    chosen_garbage: usize,
}

impl Candidates {
    pub fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }

    pub fn live_bytes(&self) -> usize {
        self.regions.iter().map(|candidate| candidate.live).sum()
    }

    /// The work that each byte of garbage costs in the regions that are next.
    pub fn work_per_garbage(&self) -> f64 {
        let next = self.regions.iter().rev().take(32);
        let (work, garbage) =
            next.fold((0, 1), |(work, garbage), region| (work + region.work, garbage + region.garbage));
        work as f64 / garbage as f64
    }

    /// Keeps the most rewarding of the marked regions, until they hold `wanted` bytes of garbage.
    pub fn choose(&mut self, heap: &Heap, marked: Vec<RegionId>, wanted: usize) {
        let space = &heap.space;
        let workers: Vec<_> = heap.workers.iter().map(|worker| worker.lock()).collect();
        let describe = |id: RegionId| {
            let (live, bytes) = (space.region(id).live.load(Relaxed), space.region(id).bytes.load(Relaxed));
            let cards: usize = workers.iter().map(|worker| worker.remembered.of(space, id).len()).sum();
            Candidate { id, live, garbage: bytes - live, work: live + cards * CARD_WORK }
        };
        let mut all: Vec<_> =
            marked.into_iter().filter(|&id| space.attr(id).has(Attr::REMEMBERING)).map(describe).collect();
        drop(workers);
        all.sort_by_cached_key(|candidate| candidate.work * 1024 / (candidate.garbage + 1));
        self.chosen_garbage = 0;
        for candidate in all {
            let percent = candidate.live * 100 / (candidate.live + candidate.garbage);
            if percent <= CHEAP_PERCENT || percent <= DENSE_PERCENT && self.chosen_garbage < wanted {
                self.chosen_garbage += candidate.garbage;
                self.regions.push(candidate);
            } else {
                space.remove_attr(candidate.id, Attr::REMEMBERING);
            }
        }
        self.regions.reverse();
    }

    /// The regions for one pause, and the work that they will be. There is at least one, so that the list does end.
    pub fn take(&mut self, space: &Space, allowance: Allowance) -> (Vec<RegionId>, usize) {
        let enough = allowance.garbage.max(self.chosen_garbage / 6);
        let (mut taken, mut work, mut live, mut garbage) = (Vec::new(), 0, 0, 0);
        while let Some(next) = self.regions.pop_if(|next| {
            let wanted = garbage < allowance.urgent_garbage || garbage < enough && work + next.work <= allowance.work;
            taken.is_empty() || wanted && live + next.live <= allowance.live
        }) {
            if space.attr(next.id).has(Attr::REMEMBERING) && !space.is_pinned(next.id) {
                taken.push(next.id);
                (work, live, garbage) = (work + next.work, live + next.live, garbage + next.garbage);
            } else {
                space.remove_attr(next.id, Attr::REMEMBERING);
            }
        }
        (taken, work)
    }

    /// Gives up the candidates, and all remembering.
    pub fn discard(&mut self, heap: &Heap) {
        self.regions.clear();
        for id in heap.space.regions_with(Attr::REMEMBERING) {
            heap.space.remove_attr(id, Attr::REMEMBERING);
        }
        heap.forget_remembered_sets();
    }
}

impl Heap {
    pub(super) fn forget_remembered_sets(&self) {
        self.workers.iter().for_each(|worker| worker.lock().remembered = Default::default());
    }
}
