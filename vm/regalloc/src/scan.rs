//! The forward walk that gives registers to the operands of each instruction.
//!
//! Until `finish` has chosen stack slots, `Location::Slot(n)` means the slot of `VReg(n)`.

use crate::allocation::Safepoint;
use crate::hints::Hints;
use crate::liveness::{CALL, DEAD, FAR, Liveness, farther, length};
use crate::loops::Flow;
use crate::moves::sequence;
use crate::registers::RegisterFile;
use crate::{Constraint, Function, Kind, Location, Machine, Move, Operand, Reg, RegSet, Role, VReg};

/// A reference that is live across a safepoint.
#[derive(Clone, Copy)]
pub(crate) struct LiveReference {
    pub vreg: VReg,
    /// Whether it was stored to its slot on every path here.
    pub stored: bool,
}

/// What the walk decides.
pub(crate) struct Plan {
    pub locations: Vec<Location>,
    /// For each operand, the position of its value's next use after this instruction.
    pub next_uses: Vec<u32>,
    pub moves: Vec<Move>,
    /// Where each instruction's moves start, and where the last ones end.
    pub move_starts: Vec<u32>,
    pub entries: Vec<RegisterFile>,
    pub exits: Vec<RegisterFile>,
    /// For each value, the summed frequency of the places that store it when it is evicted.
    pub store_costs: Vec<f32>,
    /// Their `slots` index `references`.
    pub safepoints: Vec<Safepoint>,
    pub references: Vec<LiveReference>,
}

pub(crate) struct Scan<'a> {
    pub function: &'a Function,
    pub machine: &'a Machine,
    pub flow: &'a Flow,
    pub liveness: &'a Liveness,
    pub hints: Hints,
    pub plan: Plan,
    /// For each value, the position of its next use, counted from the start of the block.
    pub next_use: Vec<u32>,
    /// For each block, the registers that the enclosing loop's back edge must refill.
    pub loop_registers: Vec<RegSet>,
    registers: RegisterFile,
    homes: Vec<Option<Reg>>,
    /// For each value, the last instruction seen that uses it late, and that uses it unfixed.
    late_at: Vec<u32>,
    unfixed_at: Vec<u32>,
    /// The references that are live, and some that have died since the last safepoint.
    references: Vec<VReg>,
    parallel: Vec<Move>,
    block: usize,
    inst: u32,
    position: u32,
}

/// Where a live value is when it has no register.
#[inline]
pub(crate) fn backing(function: &Function, vreg: VReg) -> Location {
    if function.is_constant(vreg) { Location::Constant(vreg) } else { Location::Slot(vreg.0) }
}

impl<'a> Scan<'a> {
    pub fn new(function: &'a Function, machine: &'a Machine, flow: &'a Flow, liveness: &'a Liveness) -> Scan<'a> {
        let (vregs, blocks, operands) = (function.vreg_count(), function.blocks.len(), function.operands.len());
        let plan = Plan {
            locations: vec![Location::Scratch; operands],
            next_uses: vec![DEAD; operands],
            moves: Vec::with_capacity(function.insts.len()),
            move_starts: Vec::with_capacity(function.insts.len() + 1),
            entries: Vec::with_capacity(blocks),
            exits: Vec::with_capacity(blocks),
            store_costs: vec![0.0; vregs],
            safepoints: Vec::new(),
            references: Vec::new(),
        };
        Scan {
            function,
            machine,
            flow,
            liveness,
            hints: Hints::new(function),
            plan,
            next_use: vec![DEAD; vregs],
            loop_registers: vec![RegSet::EMPTY; blocks],
            registers: RegisterFile::EMPTY,
            homes: vec![None; vregs],
            late_at: vec![u32::MAX; vregs],
            unfixed_at: vec![u32::MAX; vregs],
            references: Vec::new(),
            parallel: Vec::new(),
            block: 0,
            inst: 0,
            position: 0,
        }
    }

    pub fn run(mut self) -> Plan {
        let (function, liveness) = (self.function, self.liveness);
        let mut live_out = Vec::new();
        for block in 0..function.blocks.len() {
            self.block = block;
            self.find_next_uses(&mut live_out);
            self.registers = self.choose_entry(block);
            self.plan.entries.push(self.registers);
            for reg in self.registers.occupied.iter() {
                self.homes[self.registers.value(reg).index()] = Some(reg);
            }
            self.references.clear();
            let values = liveness.live_in(block).iter().map(|live| &live.vreg).chain(function.phis(block));
            self.references.extend(values.filter(|&&v| function.kind(v) == Kind::Ref && !function.is_constant(v)));
            self.position = 0;
            for inst in function.blocks[block].insts() {
                self.inst = inst as u32;
                self.plan.move_starts.push(self.plan.moves.len() as u32);
                self.instruction(inst);
                self.position = farther(self.position, length(&function.insts[inst]));
            }
            self.plan.exits.push(self.registers);
            for reg in self.registers.occupied.iter() {
                self.release(reg);
            }
            for vreg in live_out.drain(..) {
                self.next_use[vreg.index()] = DEAD;
            }
        }
        self.plan.move_starts.push(self.plan.moves.len() as u32);
        self.plan
    }

    /// Walks the block backwards, leaving in `next_use` the state at its entry.
    fn find_next_uses(&mut self, live_out: &mut Vec<VReg>) {
        let function = self.function;
        self.liveness.for_live_out(function, self.flow, self.block, |vreg, distance| {
            let next = &mut self.next_use[vreg.index()];
            if *next == DEAD {
                live_out.push(vreg);
            }
            *next = distance.min(*next);
        });
        let mut position = self.liveness.lengths[self.block];
        for inst in function.insts[function.blocks[self.block].insts()].iter().rev() {
            position = position.saturating_sub(length(inst));
            let operands = &function.operands[inst.operands()];
            for (operand, next) in operands.iter().zip(&mut self.plan.next_uses[inst.operands()]) {
                *next = self.next_use[operand.vreg.index()];
            }
            for operand in operands {
                let next = &mut self.next_use[operand.vreg.index()];
                *next = match (operand.is_use(), operand.constraint) {
                    (false, _) => DEAD,
                    (true, Constraint::Any) => FAR.min(*next),
                    (true, _) => position,
                };
            }
        }
    }

    fn instruction(&mut self, index: usize) {
        let inst = &self.function.insts[index];
        let base = inst.operands().start;
        let operands = &self.function.operands[inst.operands()];
        let (mut fixed_uses, mut written) = (RegSet::EMPTY, inst.clobbers);
        // Operands that may be anywhere usually come last and in bulk; the loops below skip them.
        let mut demanding = 0;
        for (offset, operand) in operands.iter().enumerate() {
            let vreg = operand.vreg.index();
            if operand.is_use() {
                self.next_use[vreg] = self.plan.next_uses[base + offset];
            }
            if operand.role == Role::LateUse {
                self.late_at[vreg] = self.inst;
            }
            match operand.constraint {
                Constraint::Fixed(reg) if operand.is_use() => fixed_uses |= reg,
                Constraint::Fixed(reg) => written |= reg,
                _ => self.unfixed_at[vreg] = self.inst,
            }
            if operand.constraint != Constraint::Any {
                demanding = offset + 1;
            }
        }
        let demanding = &operands[..demanding];
        let mut reserved = fixed_uses | written;
        if !reserved.is_empty() {
            self.place_fixed(demanding, base, reserved, written);
        }
        let inputs = self.place_inputs(demanding, base, &mut reserved);
        self.place_results(demanding, base, reserved, inputs);
        for (offset, operand) in operands.iter().enumerate() {
            if operand.constraint == Constraint::Any {
                self.plan.locations[base + offset] = self.location(operand.vreg);
            }
        }
        if inst.safepoint {
            self.record_safepoint(demanding);
        }
        for operand in operands {
            if operand.is_use()
                && self.next_use[operand.vreg.index()] == DEAD
                && let Some(reg) = self.homes[operand.vreg.index()]
            {
                self.release(reg);
            }
        }
        for (offset, operand) in demanding.iter().enumerate() {
            if let (Role::Def, Location::Reg(reg)) = (operand.role, self.plan.locations[base + offset]) {
                self.define(operand.vreg, reg, self.plan.next_uses[base + offset]);
            }
        }
    }

    /// Copies fixed inputs to their registers, and moves whatever else is needed out of the way.
    fn place_fixed(&mut self, operands: &[Operand], base: usize, reserved: RegSet, written: RegSet) {
        let mut in_place = RegSet::EMPTY;
        for (offset, operand) in operands.iter().enumerate() {
            let Constraint::Fixed(reg) = operand.constraint else { continue };
            self.plan.locations[base + offset] = Location::Reg(reg);
            if operand.is_use() {
                let from = self.location(operand.vreg);
                if from == Location::Reg(reg) {
                    in_place |= reg;
                } else {
                    self.parallel.push(Move::new(from, Location::Reg(reg), self.function.kind(operand.vreg)));
                }
            }
        }
        for reg in ((self.registers.occupied & reserved) - (in_place - written)).iter() {
            let vreg = self.registers.value(reg);
            if self.function.is_constant(vreg) || !(self.survives(vreg) || self.unfixed_at[vreg.index()] == self.inst) {
                self.release(reg);
                continue;
            }
            let kind = self.function.kind(vreg);
            let free = self.machine.bank(kind) - self.registers.occupied - reserved;
            if free.is_empty() {
                self.evict(reg);
                continue;
            }
            let (target, dirty) = (self.pick(vreg, free), self.registers.dirty.contains(reg));
            self.parallel.push(Move::new(Location::Reg(reg), Location::Reg(target), kind));
            self.release(reg);
            self.occupy(target, vreg, dirty);
        }
        sequence(&mut self.parallel, &mut self.plan.moves);
    }

    /// Loads the inputs that need registers and finds the temps, which it adds to `reserved`.
    /// Returns the inputs' registers.
    fn place_inputs(&mut self, operands: &[Operand], base: usize, reserved: &mut RegSet) -> RegSet {
        let is_input = |o: &Operand| o.is_use() && matches!(o.constraint, Constraint::Reg | Constraint::RegOrSlot);
        let mut inputs = RegSet::EMPTY;
        for operand in operands.iter().filter(|operand| is_input(operand)) {
            if let Some(reg) = self.homes[operand.vreg.index()] {
                inputs |= reg;
            }
        }
        for (offset, operand) in operands.iter().enumerate() {
            let vreg = operand.vreg;
            if is_input(operand) {
                if self.homes[vreg.index()].is_none() && self.should_load(operand, *reserved) {
                    let reg = self.obtain(vreg, *reserved | inputs);
                    let load = Move::new(backing(self.function, vreg), Location::Reg(reg), self.function.kind(vreg));
                    self.plan.moves.push(load);
                    self.occupy(reg, vreg, false);
                    inputs |= reg;
                }
                self.plan.locations[base + offset] = self.location(vreg);
            } else if operand.role == Role::Temp && operand.constraint == Constraint::Reg {
                let reg = self.obtain(vreg, *reserved | inputs);
                *reserved |= reg;
                self.plan.locations[base + offset] = Location::Reg(reg);
            }
        }
        inputs
    }

    /// An input that may stay in memory is loaded only into a spare register, for a second use.
    fn should_load(&self, operand: &Operand, reserved: RegSet) -> bool {
        let free = self.machine.bank(self.function.kind(operand.vreg)) - self.registers.occupied - reserved;
        operand.constraint == Constraint::Reg
            || self.function.is_constant(operand.vreg)
            || free.size() > 2 && self.distance(operand.vreg) < CALL
    }

    fn place_results(&mut self, operands: &[Operand], base: usize, mut reserved: RegSet, inputs: RegSet) {
        for (offset, operand) in operands.iter().enumerate() {
            if operand.role != Role::Def || operand.constraint != Constraint::Reg {
                continue;
            }
            let bank = self.machine.bank(self.function.kind(operand.vreg)) - reserved;
            let mut available = bank - self.registers.occupied;
            let mut first_dying = None;
            for input in operands.iter().filter(|input| input.role == Role::Use && !self.survives(input.vreg)) {
                if let Some(reg) = self.homes[input.vreg.index()].filter(|&reg| bank.contains(reg)) {
                    available |= reg;
                    first_dying.get_or_insert(reg);
                }
            }
            let reg = match self.hints.of_phi(operand.vreg, available).or(first_dying) {
                Some(reg) => reg,
                None => self.obtain(operand.vreg, reserved | inputs),
            };
            reserved |= reg;
            self.plan.locations[base + offset] = Location::Reg(reg);
        }
    }

    fn record_safepoint(&mut self, operands: &[Operand]) {
        let mut references = RegSet::EMPTY;
        let held = self.registers.occupied.iter().map(|reg| (reg, self.registers.value(reg)));
        let copies = operands.iter().filter_map(|operand| match (operand.role, operand.constraint) {
            (Role::LateUse, Constraint::Fixed(reg)) => Some((reg, operand.vreg)),
            _ => None,
        });
        for (reg, vreg) in held.chain(copies) {
            if self.function.kind(vreg) == Kind::Ref && self.survives(vreg) {
                references |= reg;
            }
        }
        let start = self.plan.references.len() as u32;
        let mut candidates = std::mem::take(&mut self.references);
        candidates.retain(|&vreg| self.survives(vreg));
        for &vreg in &candidates {
            let stored = self.homes[vreg.index()].is_none_or(|reg| !self.registers.dirty.contains(reg));
            self.plan.references.push(LiveReference { vreg, stored });
        }
        self.references = candidates;
        let slots = start..self.plan.references.len() as u32;
        self.plan.safepoints.push(Safepoint { inst: self.inst, references, slots });
    }

    fn define(&mut self, vreg: VReg, reg: Reg, next_use: u32) {
        self.next_use[vreg.index()] = next_use;
        if next_use != DEAD {
            self.occupy(reg, vreg, true);
            if self.function.kind(vreg) == Kind::Ref {
                self.references.push(vreg);
            }
        }
    }

    /// Finds an empty register outside `excluded`, evicting the value needed last if there is none.
    fn obtain(&mut self, vreg: VReg, excluded: RegSet) -> Reg {
        let bank = self.machine.bank(self.function.kind(vreg)) - excluded;
        let free = bank - self.registers.occupied;
        if !free.is_empty() {
            return self.pick(vreg, free);
        }
        // A value that is already in memory costs only a load, so it counts as twice as far.
        let remoteness = |&reg: &Reg| {
            u64::from(self.distance(self.registers.value(reg))) << u32::from(!self.registers.dirty.contains(reg))
        };
        let victim = bank.iter().max_by_key(remoteness).expect("the instruction's operands fit in the registers");
        self.evict(victim);
        victim
    }

    /// The best of the non-empty set `free` for a value.
    pub fn pick(&self, vreg: VReg, free: RegSet) -> Reg {
        let unclaimed = free - self.loop_registers[self.block];
        (self.hints.home(vreg, free))
            .or_else(|| self.hints.of_phi(vreg, free))
            .or_else(|| self.hints.fixed(vreg, free))
            .or(unclaimed.first())
            .or(free.first())
            .expect("a register is free")
    }

    fn evict(&mut self, reg: Reg) {
        if self.registers.dirty.contains(reg) {
            let vreg = self.registers.value(reg);
            self.plan.moves.push(Move::new(Location::Reg(reg), Location::Slot(vreg.0), self.function.kind(vreg)));
            self.plan.store_costs[vreg.index()] += self.function.blocks[self.block].frequency;
        }
        self.release(reg);
    }

    #[inline]
    fn occupy(&mut self, reg: Reg, vreg: VReg, dirty: bool) {
        self.registers.set(reg, vreg, dirty);
        self.homes[vreg.index()] = Some(reg);
        self.hints.placed(vreg, reg);
    }

    #[inline]
    fn release(&mut self, reg: Reg) {
        self.homes[self.registers.value(reg).index()] = None;
        self.registers.clear(reg);
    }

    #[inline]
    fn location(&self, vreg: VReg) -> Location {
        self.homes[vreg.index()].map_or_else(|| backing(self.function, vreg), Location::Reg)
    }

    /// Whether the value must outlast the current instruction.
    #[inline]
    fn survives(&self, vreg: VReg) -> bool {
        self.next_use[vreg.index()] != DEAD || self.late_at[vreg.index()] == self.inst
    }

    #[inline]
    fn distance(&self, vreg: VReg) -> u32 {
        self.next_use[vreg.index()].saturating_sub(self.position)
    }
}
