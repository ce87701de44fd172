//! Which values are in which registers when a block is entered. The edges then make it so.

use crate::liveness::{CALL, DEAD};
use crate::registers::RegisterFile;
use crate::scan::Scan;
use crate::{Reg, RegSet, VReg};

/// A path or block is rare when it runs less than this share of the time.
const RARE: f32 = 0.125;
/// The registers left empty at a loop header, for the values that the body computes.
const WORKING_REGISTERS: usize = 2;
/// In a loop that usually calls, only a value used this soon is worth reloading on the back edge.
const CALLING_LOOP_REACH: u32 = 12;

/// A value that is used within so many instructions is all but sure to be.
const SOON: u32 = 48;

/// A value that would like a register at a block's entry.
struct Candidate {
    vreg: VReg,
    /// Its register, or its argument's, on the most frequent edge.
    arrives_in: Option<Reg>,
    dirty: bool,
    is_phi: bool,
}

impl Scan<'_> {
    pub(crate) fn choose_entry(&mut self, block: usize) -> RegisterFile {
        let function = self.function;
        let forward = self.flow.incoming(block).filter(|&edge| function.edges[edge].from < block);
        let main = forward.max_by(|&a, &b| function.edge_frequency(a).total_cmp(&function.edge_frequency(b)));
        let Some(main) = main else { return RegisterFile::EMPTY };
        let from = function.edges[main].from;
        if self.flow.depth[block] > 0 {
            self.loop_registers[block] = self.loop_registers[from];
        }
        if !self.flow.body(block).is_empty() {
            return self.enter_loop(block, main);
        }
        let mut entry = self.plan.exits[from];
        for reg in entry.occupied.iter() {
            if self.next_use[entry.value(reg).index()] == DEAD {
                entry.clear(reg);
            }
        }
        if self.flow.incoming(block).len() > 1 {
            self.reconcile(block, &mut entry);
        }
        if !function.phis(block).is_empty() {
            let mut phis = self.phi_candidates(main);
            phis.retain(|phi| {
                let distance = self.next_use[phi.vreg.index()];
                distance < CALL || phi.arrives_in.is_some() && self.usually_in_register(block, phi.vreg)
            });
            phis.sort_by_key(|phi| self.next_use[phi.vreg.index()]);
            self.seat(&phis, &mut entry);
        }
        if self.flow.incoming(block).len() > 1 {
            self.adopt(block, main, &mut entry);
        }
        entry
    }

    /// Keeps in a register what the block soon needs and other frequent predecessors have in one. The main predecessor,
    /// which has probably made a call, would have to reload it anyway.
    fn adopt(&self, block: usize, main: usize, entry: &mut RegisterFile) {
        let function = self.function;
        let exits = || self.flow.incoming(block).map(|edge| &self.plan.exits[function.edges[edge].from]);
        let is_frequent =
            |&edge: &usize| edge != main && function.edge_frequency(edge) >= function.blocks[block].frequency * RARE;
        for edge in self.flow.incoming(block).filter(is_frequent) {
            let exit = &self.plan.exits[function.edges[edge].from];
            for reg in exit.occupied.iter() {
                let vreg = exit.value(reg);
                let is_wanted =
                    self.next_use[vreg.index()] < SOON && !function.is_constant(vreg) && entry.find(vreg).is_none();
                let free = self.machine.bank(function.kind(vreg)) - entry.occupied;
                if is_wanted && free.size() > WORKING_REGISTERS {
                    let is_dirty = exits().any(|exit| exit.find(vreg).is_some_and(|there| exit.dirty.contains(there)));
                    entry.set(if free.contains(reg) { reg } else { self.pick(vreg, free) }, vreg, is_dirty);
                }
            }
        }
    }

    /// Gives up the registers that other predecessors would too often have to reload in vain.
    fn reconcile(&self, block: usize, entry: &mut RegisterFile) {
        let function = self.function;
        for reg in entry.occupied.iter() {
            let vreg = entry.value(reg);
            let (mut total, mut missing) = (0.0, 0.0);
            for edge in self.flow.incoming(block) {
                let exit = &self.plan.exits[function.edges[edge].from];
                let same = exit.occupied.contains(reg) && exit.value(reg) == vreg;
                total += function.edge_frequency(edge);
                match if same { Some(reg) } else { exit.find(vreg) } {
                    Some(there) if exit.dirty.contains(there) => entry.dirty |= reg,
                    Some(_) => {}
                    None => missing += function.edge_frequency(edge),
                }
            }
            if missing > total * RARE && self.next_use[vreg.index()] >= CALL {
                entry.clear(reg);
            }
        }
    }

    /// Whether the phi's argument rarely has to be loaded from the stack.
    fn usually_in_register(&self, block: usize, phi: VReg) -> bool {
        let function = self.function;
        let index = function.phis(block).iter().position(|&other| other == phi).expect("the block's phi");
        let in_slot = |&edge: &usize| {
            let argument = function.arguments(edge)[index];
            !function.is_constant(argument) && self.plan.exits[function.edges[edge].from].find(argument).is_none()
        };
        let missing: f32 = self.flow.incoming(block).filter(in_slot).map(|edge| function.edge_frequency(edge)).sum();
        missing <= function.blocks[block].frequency * RARE
    }

    fn phi_candidates(&self, edge: usize) -> Vec<Candidate> {
        let exit = &self.plan.exits[self.function.edges[edge].from];
        (self.function.bindings(edge))
            .filter(|(phi, _)| self.next_use[phi.index()] != DEAD)
            .map(|(vreg, argument)| Candidate { vreg, arrives_in: exit.find(argument), dirty: true, is_phi: true })
            .collect()
    }

    /// Loads what the loop uses before it starts, and stores what would only be in its way.
    fn enter_loop(&mut self, header: usize, edge: usize) -> RegisterFile {
        let function = self.function;
        let exit = &self.plan.exits[function.edges[edge].from];
        let mut candidates = self.phi_candidates(edge);
        for live in self.liveness.live_in(header) {
            let arrives_in = exit.find(live.vreg);
            if arrives_in.is_some() || live.distance < CALL {
                let dirty = arrives_in.is_some_and(|reg| exit.dirty.contains(reg));
                candidates.push(Candidate { vreg: live.vreg, arrives_in, dirty, is_phi: false });
            }
        }
        // A phi in memory costs a store as well as a load, and a constant costs less than either.
        candidates.sort_by_key(|candidate| {
            let distance = self.next_use[candidate.vreg.index()];
            let rank = if candidate.is_phi { 1 } else { 4 + 12 * u64::from(function.is_constant(candidate.vreg)) };
            (distance >= CALL, (u64::from(distance) + 8) * rank)
        });
        let calls = self.usually_calls(header);
        let reach = if calls { CALLING_LOOP_REACH } else { CALL };
        let mut entry = RegisterFile::EMPTY;
        let mut chosen = Vec::new();
        let (general, float) = candidates.into_iter().partition(|c| function.kind(c.vreg).is_general());
        for (is_general, candidates) in [(true, general), (false, float)] {
            let candidates: Vec<Candidate> = candidates;
            if candidates.is_empty() {
                continue;
            }
            let bank = if is_general { self.machine.general } else { self.machine.float };
            let room = bank.size().saturating_sub(WORKING_REGISTERS);
            let room_for_idle = if calls { 0 } else { room.saturating_sub(self.body_pressure(header, is_general)) };
            let mut taken = 0;
            for candidate in candidates {
                let distance = self.next_use[candidate.vreg.index()];
                let used = distance < if candidate.is_phi { CALL } else { reach } || candidate.is_phi && !calls;
                if taken < if used { room } else { room_for_idle } && (used || candidate.arrives_in.is_some()) {
                    chosen.push(candidate);
                    taken += 1;
                }
            }
        }
        self.seat(&chosen, &mut entry);
        for reg in entry.occupied.iter() {
            self.hints.pin(entry.value(reg), reg);
        }
        self.loop_registers[header] = entry.occupied;
        entry
    }

    fn usually_calls(&self, header: usize) -> bool {
        let calling = self.flow.body(header).iter().filter(|&&block| self.liveness.lengths[block as usize] >= CALL);
        let frequency: f32 = calling.map(|&block| self.function.blocks[block as usize].frequency).sum();
        frequency >= self.function.blocks[header].frequency * 0.5
    }

    /// Estimates how many registers of a bank the loop's frequent blocks need for their own values.
    fn body_pressure(&self, header: usize, is_general: bool) -> usize {
        let function = self.function;
        let values = |block: usize| {
            let live_in = self.liveness.live_in(block).iter().map(|live| &live.vreg).chain(function.phis(block));
            live_in.filter(|&&vreg| function.kind(vreg).is_general() == is_general).count()
        };
        let frequent = |&block: &usize| function.blocks[block].frequency >= function.blocks[header].frequency * RARE;
        let at_header = values(header);
        (self.flow.body(header).iter().map(|&block| block as usize).filter(frequent))
            .map(|block| values(block).saturating_sub(at_header) + function.blocks[block].insts().len() / 6)
            .max()
            .unwrap_or(0)
    }

    /// Gives registers to as many candidates as fit, moving as few as it can.
    fn seat(&mut self, candidates: &[Candidate], entry: &mut RegisterFile) {
        let mut waiting = Vec::new();
        // Other values go first: a phi whose argument stays live needs a copy anyway.
        let in_order = candidates.iter().filter(|c| !c.is_phi).chain(candidates.iter().filter(|c| c.is_phi));
        for candidate in in_order {
            match candidate.arrives_in.filter(|&reg| !entry.occupied.contains(reg)) {
                Some(reg) => self.take_seat(candidate, reg, entry),
                None => waiting.push(candidate),
            }
        }
        for candidate in waiting {
            let free: RegSet = self.machine.bank(self.function.kind(candidate.vreg)) - entry.occupied;
            if !free.is_empty() {
                self.take_seat(candidate, self.pick(candidate.vreg, free), entry);
            }
        }
    }

    fn take_seat(&mut self, candidate: &Candidate, reg: Reg, entry: &mut RegisterFile) {
        entry.set(reg, candidate.vreg, candidate.dirty);
        self.hints.placed(candidate.vreg, reg);
    }
}
