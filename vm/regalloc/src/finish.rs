//! Turns the scan's plan into an [`Allocation`].
//!
//! The scan stores a value each time it is evicted. If those stores together run at least as often
//! as the definition, one store after the definition replaces them all. So a value that only a cold
//! call evicts is stored only on that cold path.

use std::ops::Range;

use crate::function::widen;
use crate::liveness::{DEAD, Liveness};
use crate::loops::Flow;
use crate::moves::sequence;
use crate::scan::{Plan, backing};
use crate::{Allocation, Function, Location, Move, Reg, RegSet, Role, VReg, slots};

struct Finish<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    plan: Plan,
    /// For each edge, the registers whose values its target expects to find in their slots.
    edge_stores: Vec<RegSet>,
    store_at_definition: Vec<bool>,
    slots: Vec<u32>,
    moves: Vec<Move>,
    move_starts: Vec<u32>,
}

pub(crate) fn finish(function: &Function, flow: &Flow, liveness: &Liveness, plan: Plan) -> Allocation {
    let mut finish = Finish {
        function,
        liveness,
        edge_stores: vec![RegSet::EMPTY; function.edges.len()],
        store_at_definition: vec![false; function.vreg_count()],
        slots: Vec::new(),
        moves: Vec::with_capacity(plan.moves.len() + function.edges.len()),
        move_starts: Vec::with_capacity(function.insts.len() + function.edges.len() + 1),
        plan,
    };
    finish.find_edge_stores(flow);
    let spilled = finish.place_stores();
    let (slots, slot_count) = slots::assign(function, liveness, &finish.plan.next_uses, &spilled);
    finish.slots = slots;
    for block in 0..function.blocks.len() {
        finish.block_moves(block);
    }
    let mut parallel = Vec::new();
    for edge in 0..function.edges.len() {
        finish.edge_moves(edge, &mut parallel);
    }
    finish.move_starts.push(finish.moves.len() as u32);
    let mut locations = std::mem::take(&mut finish.plan.locations);
    for location in &mut locations {
        *location = finish.resolve(*location);
    }
    let map_slots = finish.stack_maps();
    Allocation {
        locations,
        slot_count,
        moves: finish.moves,
        move_starts: finish.move_starts,
        inst_count: function.insts.len(),
        safepoints: finish.plan.safepoints,
        map_slots,
    }
}

impl Finish<'_> {
    fn find_edge_stores(&mut self, flow: &Flow) {
        let function = self.function;
        // A block with one predecessor takes over its registers, and needs nothing stored.
        let joins = (0..function.blocks.len()).filter(|&block| flow.incoming(block).len() > 1);
        let mut expected_in_slot = vec![u32::MAX; function.vreg_count()];
        for block in joins {
            for live in self.liveness.live_in(block) {
                expected_in_slot[live.vreg.index()] = block as u32;
            }
            let entry = &self.plan.entries[block];
            for reg in entry.dirty.iter() {
                expected_in_slot[entry.value(reg).index()] = u32::MAX;
            }
            for edge in flow.incoming(block) {
                let exit = &self.plan.exits[function.edges[edge].from];
                for reg in exit.dirty.iter().filter(|&reg| expected_in_slot[exit.value(reg).index()] == block as u32) {
                    self.edge_stores[edge] |= reg;
                    self.plan.store_costs[exit.value(reg).index()] += function.edge_frequency(edge);
                }
            }
        }
    }

    /// Decides which values are stored where they are defined. Returns which need a slot.
    fn place_stores(&mut self) -> Vec<bool> {
        let function = self.function;
        let costs = &self.plan.store_costs;
        let mut spilled: Vec<bool> = costs.iter().map(|&cost| cost > 0.0).collect();
        for (index, block) in function.blocks.iter().enumerate() {
            let worthwhile = |vreg: VReg| costs[vreg.index()] >= block.frequency * 0.99;
            for &phi in function.phis(index).iter().filter(|&&phi| self.liveness.phi_distance(phi) != DEAD) {
                if self.plan.entries[index].find(phi).is_some() {
                    self.store_at_definition[phi.index()] = worthwhile(phi);
                } else {
                    spilled[phi.index()] = true;
                }
            }
            for operand in &function.operands[self.operands_of(block.insts())] {
                if operand.role == Role::Def {
                    self.store_at_definition[operand.vreg.index()] = worthwhile(operand.vreg);
                }
            }
        }
        spilled
    }

    fn operands_of(&self, insts: Range<usize>) -> Range<usize> {
        self.function.operand_range(insts.start).start..self.function.operand_range(insts.end - 1).end
    }

    fn block_moves(&mut self, block: usize) {
        let function = self.function;
        let insts = function.blocks[block].insts();
        for inst in insts.clone() {
            self.move_starts.push(self.moves.len() as u32);
            if inst > insts.start {
                self.store_results(inst - 1, |_| true);
            } else {
                for &phi in function.phis(block) {
                    if self.store_at_definition[phi.index()]
                        && let Some(reg) = self.plan.entries[block].find(phi)
                    {
                        self.store(reg, phi);
                    }
                }
            }
            for index in self.plan.move_starts[inst]..self.plan.move_starts[inst + 1] {
                let step = self.plan.moves[index as usize];
                if !matches!(step.to, Location::Slot(vreg) if self.store_at_definition[vreg as usize]) {
                    self.moves.push(Move { from: self.resolve(step.from), to: self.resolve(step.to), ..step });
                }
            }
        }
    }

    fn store_results(&mut self, inst: usize, wanted: impl Fn(VReg) -> bool) {
        for index in self.function.operand_range(inst) {
            let operand = self.function.operands[index];
            if operand.role == Role::Def
                && self.store_at_definition[operand.vreg.index()]
                && wanted(operand.vreg)
                && let Location::Reg(reg) = self.plan.locations[index]
            {
                self.store(reg, operand.vreg);
            }
        }
    }

    fn edge_moves(&mut self, edge: usize, parallel: &mut Vec<Move>) {
        let (function, liveness) = (self.function, self.liveness);
        let (from, to) = (function.edges[edge].from, function.edges[edge].to);
        self.move_starts.push(self.moves.len() as u32);
        // What a block's last instruction defines can be stored only on the way out.
        let last = function.blocks[from].insts().end - 1;
        self.store_results(last, |vreg| liveness.live_in(to).iter().any(|live| live.vreg == vreg));
        for reg in self.edge_stores[edge].iter() {
            let vreg = self.plan.exits[from].value(reg);
            if !self.store_at_definition[vreg.index()] {
                self.store(reg, vreg);
            }
        }
        let (exit, entry) = (&self.plan.exits[from], &self.plan.entries[to]);
        let source = |vreg| exit.find(vreg).map_or_else(|| self.resolve(backing(function, vreg)), Location::Reg);
        let mut others = entry.occupied;
        for (phi, argument) in function.bindings(edge).filter(|&(phi, _)| liveness.phi_distance(phi) != DEAD) {
            let slot = self.slots[phi.index()];
            let target = entry.find(phi).inspect(|&reg| others -= reg).map_or(Location::Slot(slot), Location::Reg);
            let already_there = target == Location::Slot(slot)
                && self.slots[argument.index()] == slot
                && exit.find(argument).is_none_or(|reg| !exit.dirty.contains(reg));
            if !already_there {
                parallel.push(Move::new(source(argument), target, function.kind(phi)));
            }
        }
        for reg in others.iter() {
            let vreg = entry.value(reg);
            if !(exit.occupied.contains(reg) && exit.value(reg) == vreg) {
                parallel.push(Move::new(source(vreg), Location::Reg(reg), function.kind(vreg)));
            }
        }
        sequence(parallel, &mut self.moves);
    }

    /// A slot is reported wherever a later load may rely on what it holds now.
    fn stack_maps(&mut self) -> Vec<u32> {
        let mut map_slots = Vec::with_capacity(self.plan.references.len());
        for safepoint in &mut self.plan.safepoints {
            let start = map_slots.len() as u32;
            for reference in &self.plan.references[widen(&safepoint.slots)] {
                if reference.stored || self.store_at_definition[reference.vreg.index()] {
                    map_slots.push(self.slots[reference.vreg.index()]);
                }
            }
            safepoint.slots = start..map_slots.len() as u32;
        }
        map_slots
    }

    fn store(&mut self, reg: Reg, vreg: VReg) {
        let slot = Location::Slot(self.slots[vreg.index()]);
        self.moves.push(Move::new(Location::Reg(reg), slot, self.function.kind(vreg)));
    }

    #[inline]
    fn resolve(&self, location: Location) -> Location {
        match location {
            Location::Slot(vreg) => Location::Slot(self.slots[vreg as usize]),
            other => other,
        }
    }
}
