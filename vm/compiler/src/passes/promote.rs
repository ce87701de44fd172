//! Carries a field or an element that a loop both reads and writes in a phi, so that the loop no longer loads it.
//!
//! The stores stay. Where a rare call or a store that may alias has made the value unknown, it is loaded again before
//! the next merge, which is safe because it could be loaded in front of the loop.

use smallvec::SmallVec;

use super::copy::{Copier, Edge, Row};
use super::loops::Loop;
use crate::build::{Fact, Slot, Writes};
use crate::ir::*;

const MAX_PROMOTED: usize = 4;
const MIN_TRIPS: f32 = 4.0;
/// For each iteration: how often the slot must be loaded and stored, and how often all of memory may be forgotten.
const MIN_SHARE: f32 = 0.4;
const MAX_CLOBBERS: f32 = 0.1;

impl Copier<'_> {
    /// The slots to carry around a loop whose invariants have been hoisted.
    pub(super) fn promote(&mut self, found: &Loop) -> Vec<Slot> {
        if found.trips < MIN_TRIPS || found.writes.stores.is_empty() {
            return Vec::new();
        }
        let (old, mut clobbers) = (self.old, 0.0);
        let mut accesses: [SmallVec<[(Access, &Node); 8]>; 2] = Default::default();
        for &block in &old.order[found.ranks.clone()] {
            let share = old[block].frequency / old[found.header].frequency;
            for node in old[block].nodes.iter().map(|&value| &old[value]) {
                let is_fixed =
                    |place: &[Value]| share >= MIN_SHARE && place.iter().all(|&arg| self.is_invariant(found, arg));
                match node.op {
                    Op::Load(access) if is_plain(access) => {
                        accesses[0].extend(is_fixed(&node.args).then_some((access, node)))
                    }
                    Op::Store(access) if is_plain(access) => {
                        accesses[1].extend(is_fixed(&node.args[1..]).then_some((access, node)))
                    }
                    op => {
                        let mut writes = Writes::default();
                        writes.add(op);
                        clobbers += if writes.everything { share } else { 0.0 };
                    }
                }
            }
        }
        let ([loads, stores], mut slots) = (accesses, Vec::new());
        for (access, store) in stores.into_iter().filter(|_| clobbers <= MAX_CLOBBERS).take(4 * MAX_PROMOTED) {
            let Some(&(_, load)) = loads.iter().find(|load| load.0 == access && load.1.args[..] == store.args[1..])
            else {
                continue;
            };
            let slot = Slot {
                access,
                base: self.value(load.args[0]),
                index: load.args.get(1).map(|&index| self.value(index)),
            };
            let is_safe = self.b.fact(slot.base).low > 0
                && self.has_slot(access, load)
                && (access.location == Location::Field || self.is_in_bounds(access, load));
            if is_safe && slots.len() < MAX_PROMOTED && !slots.contains(&slot) {
                slots.push(slot);
            }
        }
        self.has_promoted |= !slots.is_empty();
        slots
    }

    /// What some slots hold at this point.
    pub(super) fn contents(&mut self, slots: &[Slot]) -> Row {
        slots.iter().map(|slot| self.b.load(slot.access, slot.base, slot.index)).collect()
    }

    /// Adds the phis to the header that has just been entered.
    pub(super) fn open_promoted(&mut self, slots: &[Slot], contents: &[Value]) {
        for (&slot, &first) in slots.iter().zip(contents) {
            let phi = self.b.append(Op::Phi, self.b.ty(first), &[first], None);
            self.b.declare(phi, Fact::of_kind(slot.access.kind));
            self.b.remember(slot, phi);
        }
    }

    /// The slots that the loops around a block carry.
    pub(super) fn promoted_around(&self, block: BlockId) -> Vec<Slot> {
        let around = self
            .open_loops
            .iter()
            .filter(|open| !open.promoted.is_empty() && self.loops.contains(open.old_header, block));
        around.flat_map(|open| &open.promoted).copied().collect()
    }

    /// Merges edges with a further column for each slot, and returns the values of the block's own phis.
    pub(super) fn merge_promoted(&mut self, slots: &[Slot], edges: &mut [Edge]) -> Row {
        let phis = edges[0].row.len();
        for edge in edges.iter_mut() {
            self.b.switch_to(edge.block);
            edge.row.extend(self.contents(slots));
        }
        let row = self.merge_rows(edges);
        slots.iter().zip(&row[phis..]).for_each(|(&slot, &value)| self.b.remember(slot, value));
        Row::from_slice(&row[..phis])
    }
}

fn is_plain(access: Access) -> bool {
    access.order == Order::Plain && matches!(access.location, Location::Field | Location::Element)
}
