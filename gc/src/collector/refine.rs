//! G1's concurrent refinement, with two card tables (after JEP 522).
//!
//! When pauses spend much of their time on cards that lead to nothing young, the daemon gives mutators the other table
//! shortly before eden is full, and sweeps the first. A card that matters to the next pause is dirtied in the mutators'
//! table, references into remembering regions are recorded, and the rest is dropped. Mutators need no fence for this: a
//! handshake separates their last mark in a table from the sweep of it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use roya_log::log;

use super::State;
use super::pause::millis;
use crate::encoding::{Width, with_width};
use crate::heap::Heap;
use crate::space::{Attr, CardScanner};

impl Heap {
    pub(crate) fn request_refinement(&self) {
        self.control.refinement_wanted.store(true, Relaxed);
        self.wake_daemon();
    }

    /// On the daemon. Stops early if a mutator wants the lock.
    pub(super) fn refine(&self, state: &mut State) {
        let (start, mut scanner) = (Instant::now(), CardScanner::default());
        self.space.swap_card_tables();
        self.for_each_mutator(|mutator| self.arm(mutator));
        self.vm.handshake_all();
        state.unrefined = !with_width!(self.encoding(), |width| self.sweep_idle_cards(width, &mut scanner));
        let counts = scanner.counts;
        state.policy.record_refinement(counts.futile);
        let time = millis(start.elapsed());
        log!(Debug, [Gc, Refine], "Refined {} cards and dropped {} in {time:.3}ms", counts.scanned, counts.futile);
    }

    fn sweep_idle_cards<W: Width>(&self, width: W, scanner: &mut CardScanner) -> bool {
        let (space, remembered) = (&self.space, &mut self.workers[0].lock().remembered);
        space.regions_with(Attr::OLD).into_iter().all(|id| {
            scanner.scan::<W>(space, space.idle_cards(), id, |field| {
                let target = width.load(field);
                let attr = space.attrs.of(target);
                if attr.has(Attr::WATCHED) {
                    space.cards().dirty(field);
                } else if attr.has(Attr::REMEMBERING) {
                    remembered.record(space, field, target);
                }
                attr.has(Attr::WATCHED)
            });
            self.control.waiting.load(Relaxed) == 0
        })
    }

    /// In a pause: moves the cards that refinement did not get to into the mutators' table.
    pub(super) fn finish_refinement(&self, state: &mut State) {
        self.control.refinement_wanted.store(false, Relaxed);
        if std::mem::take(&mut state.unrefined) {
            for id in self.space.regions_with(Attr::OLD) {
                self.space.idle_cards().take_dirty(self.space.range(id), |card| self.space.cards().dirty(card));
            }
        }
    }
}
