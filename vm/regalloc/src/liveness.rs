//! Which values are live into each block, and how far each is from its next use in a register.
//!
//! A distance counts instructions along the nearest path, with surcharges for what makes a register
//! less worth keeping: a call, which empties it anyway, a loop exit and an unlikely branch.

use std::ops::Range;

use crate::function::Inst;
use crate::loops::Flow;
use crate::{Constraint, Function, Role, VReg};

/// The distance of a value that is not live.
pub(crate) const DEAD: u32 = u32::MAX;
/// The distance of a value that is live but never again wanted in a register.
pub(crate) const FAR: u32 = 1 << 30;
/// The length of a call. A value nearer than this is likely to be used before the next one.
pub(crate) const CALL: u32 = 2048;
const LOOP_EXIT: u32 = 4 * CALL;
/// Outside loops, a constant farther than this is produced again instead of being kept.
const CONSTANT_REACH: u32 = 24;
/// Later rounds run only while live sets grow: slightly long distances do no harm.
const DISTANCE_ROUNDS: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Live {
    pub vreg: VReg,
    pub distance: u32,
}

#[inline]
pub(crate) fn length(inst: &Inst) -> u32 {
    if inst.is_call() { CALL } else { 1 }
}

#[inline]
pub(crate) fn farther(distance: u32, by: u32) -> u32 {
    (distance + by).min(FAR)
}

pub(crate) struct Liveness {
    live_in: Vec<Range<usize>>,
    entries: Vec<Live>,
    /// For each phi, its distance at the entry of its block.
    phi_distances: Vec<u32>,
    /// The sum of the lengths of each block's instructions.
    pub lengths: Vec<u32>,
}

/// What the blocks themselves read and define, so that iteration need not visit instructions.
struct Summaries {
    exposed: Vec<Live>,
    exposed_starts: Vec<usize>,
    /// The block of the instruction that defines each value.
    defined_in: Vec<u32>,
}

/// A map from values to their least distance, emptied in time proportional to its size.
struct Nearest {
    distances: Vec<u32>,
    keys: Vec<VReg>,
}

impl Nearest {
    #[inline]
    fn offer(&mut self, vreg: VReg, distance: u32) {
        let known = &mut self.distances[vreg.index()];
        if *known == DEAD {
            self.keys.push(vreg);
        }
        *known = distance.min(*known);
    }

    #[inline]
    fn take(&mut self, vreg: VReg) -> u32 {
        std::mem::replace(&mut self.distances[vreg.index()], DEAD)
    }

    #[inline]
    fn drain(&mut self, mut visit: impl FnMut(Live)) {
        for vreg in self.keys.drain(..) {
            let distance = std::mem::replace(&mut self.distances[vreg.index()], DEAD);
            if distance != DEAD {
                visit(Live { vreg, distance });
            }
        }
    }
}

impl Liveness {
    pub fn new(function: &Function, flow: &Flow) -> Liveness {
        let (blocks, vregs) = (function.blocks.len(), function.vreg_count());
        let mut liveness = Liveness {
            live_in: vec![0..0; blocks],
            entries: Vec::with_capacity(blocks * 8),
            phi_distances: vec![DEAD; vregs],
            lengths: Vec::with_capacity(blocks),
        };
        let mut nearest = Nearest { distances: vec![DEAD; vregs], keys: Vec::new() };
        let summaries = liveness.summarise(function, &mut nearest);
        let mut stale = vec![true; blocks];
        for round in 0.. {
            let mut again = false;
            for block in (0..blocks).rev() {
                if !std::mem::take(&mut stale[block]) {
                    continue;
                }
                let (grew, moved) = liveness.update(function, flow, &summaries, block, &mut nearest);
                if grew || moved && round < DISTANCE_ROUNDS {
                    for edge in flow.incoming(block) {
                        let from = function.edges[edge].from;
                        stale[from] = true;
                        again |= from >= block;
                    }
                }
            }
            if !again {
                break;
            }
        }
        debug_assert!(
            liveness.live_in(0).iter().all(|live| function.is_constant(live.vreg)),
            "a value is used where its definition does not dominate"
        );
        liveness
    }

    /// The values live into a block, without its phis.
    #[inline]
    pub fn live_in(&self, block: usize) -> &[Live] {
        &self.entries[self.live_in[block].clone()]
    }

    #[inline]
    pub fn phi_distance(&self, phi: VReg) -> u32 {
        self.phi_distances[phi.index()]
    }

    /// Visits the values live out of a block, once for each edge that needs them, with their
    /// distance from the block's start.
    #[inline]
    pub fn for_live_out(&self, function: &Function, flow: &Flow, block: usize, mut visit: impl FnMut(VReg, u32)) {
        for edge in function.blocks[block].edges() {
            let target = function.edges[edge].to;
            let odds = function.blocks[block].frequency / function.edge_frequency(edge) - 1.0;
            let exit = if flow.depth[target] < flow.depth[block] { LOOP_EXIT } else { 0 };
            let offset = farther(self.lengths[block], ((odds * 16.0) as u32).min(2 * CALL) + exit);
            for live in self.live_in(target) {
                visit(live.vreg, farther(live.distance, offset));
            }
            for (phi, argument) in function.bindings(edge) {
                let distance = self.phi_distance(phi);
                if distance != DEAD && !function.is_constant(argument) {
                    visit(argument, farther(distance, offset));
                }
            }
        }
    }

    fn summarise(&mut self, function: &Function, nearest: &mut Nearest) -> Summaries {
        let mut summaries = Summaries {
            exposed: Vec::new(),
            exposed_starts: vec![0],
            defined_in: vec![u32::MAX; function.vreg_count()],
        };
        for (index, block) in function.blocks.iter().enumerate() {
            let mut position = 0;
            for inst in &function.insts[block.insts()] {
                for operand in &function.operands[inst.operands()] {
                    let defined_in = &mut summaries.defined_in[operand.vreg.index()];
                    if operand.role == Role::Def {
                        *defined_in = index as u32;
                    } else if operand.is_use() && *defined_in != index as u32 {
                        nearest.offer(operand.vreg, if operand.constraint == Constraint::Any { FAR } else { position });
                    }
                }
                position = farther(position, length(inst));
            }
            nearest.drain(|live| summaries.exposed.push(live));
            summaries.exposed_starts.push(summaries.exposed.len());
            self.lengths.push(position);
        }
        summaries
    }

    /// Recomputes one block. Returns whether more is live into it, and whether a distance changed.
    fn update(
        &mut self,
        function: &Function,
        flow: &Flow,
        summaries: &Summaries,
        block: usize,
        nearest: &mut Nearest,
    ) -> (bool, bool) {
        for live in &summaries.exposed[summaries.exposed_starts[block]..summaries.exposed_starts[block + 1]] {
            nearest.offer(live.vreg, live.distance);
        }
        self.for_live_out(function, flow, block, |vreg, distance| {
            if summaries.defined_in[vreg.index()] != block as u32 {
                nearest.offer(vreg, distance);
            }
        });
        let (mut grew, mut moved) = (false, false);
        for &phi in function.phis(block) {
            let distance = nearest.take(phi);
            let old = std::mem::replace(&mut self.phi_distances[phi.index()], distance);
            grew |= old == DEAD && distance != DEAD;
            moved |= old != distance;
        }
        let reach = if flow.depth[block] > 0 { CALL } else { CONSTANT_REACH };
        let start = self.entries.len();
        nearest.drain(|live| {
            if live.distance < reach || !function.is_constant(live.vreg) {
                self.entries.push(live);
            }
        });
        let old = self.live_in[block].clone();
        if self.entries.len() - start != old.len() {
            self.live_in[block] = start..self.entries.len();
            return (true, true);
        }
        let total = |entries: &[Live]| entries.iter().map(|live| u64::from(live.distance)).sum::<u64>();
        moved |= total(&self.entries[start..]) != total(&self.entries[old.clone()]);
        self.entries.copy_within(start.., old.start);
        self.entries.truncate(start);
        (grew, moved)
    }
}
