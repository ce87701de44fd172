//! Shares stack slots between values that are never live together.
//!
//! In SSA form, colouring each definition in dominance order needs no interference graph. Values
//! joined by phis form a web and prefer one slot, which removes the moves between them.

use crate::liveness::{DEAD, Liveness};
use crate::{Function, Kind, Role, VReg};

pub(crate) const NO_SLOT: u32 = u32::MAX;

struct Slot {
    offset: u32,
    is_vector: bool,
    /// The last block in which it was taken, or `usize::MAX` once freed there.
    taken_in: usize,
    /// How many values of the web that claimed it have yet to be defined.
    claims: u32,
}

struct Colouring<'a> {
    function: &'a Function,
    slots: Vec<Slot>,
    size: u32,
    /// For each value, its index in `slots`.
    chosen: Vec<u32>,
    webs: Vec<u32>,
    /// For each web's root, its preferred slot and how many of its values still need one.
    web_slots: Vec<u32>,
    web_sizes: Vec<u32>,
    /// No slot before this one is available in the current block.
    first_available: usize,
}

/// Returns the first slot of each value that is `spilled`, and the number of slots.
pub(crate) fn assign(function: &Function, liveness: &Liveness, next_uses: &[u32], spilled: &[bool]) -> (Vec<u32>, u32) {
    let count = function.vreg_count();
    let mut chosen = vec![NO_SLOT; count];
    if !spilled.contains(&true) {
        return (chosen, 0);
    }
    let mut colouring = Colouring {
        function,
        slots: Vec::new(),
        size: 0,
        web_slots: chosen.clone(),
        chosen,
        webs: (0..count as u32).collect(),
        web_sizes: spilled.iter().map(|&spilled| u32::from(spilled)).collect(),
        first_available: 0,
    };
    for edge in 0..function.edges.len() {
        for (phi, argument) in function.bindings(edge).filter(|&(_, argument)| !function.is_constant(argument)) {
            colouring.join(phi, argument);
        }
    }
    for block in 0..function.blocks.len() {
        colouring.first_available = 0;
        for live in liveness.live_in(block).iter().filter(|live| spilled[live.vreg.index()]) {
            colouring.slots[colouring.chosen[live.vreg.index()] as usize].taken_in = block;
        }
        for &phi in function.phis(block).iter().filter(|phi| spilled[phi.index()]) {
            colouring.define(phi, block);
        }
        for inst in &function.insts[function.blocks[block].insts()] {
            let operands = &function.operands[inst.operands()];
            for (operand, &next) in operands.iter().zip(&next_uses[inst.operands()]) {
                if next == DEAD && operand.is_use() && spilled[operand.vreg.index()] {
                    colouring.free(operand.vreg);
                }
            }
            for operand in operands.iter().filter(|o| o.role == Role::Def && spilled[o.vreg.index()]) {
                colouring.define(operand.vreg, block);
            }
        }
    }
    chosen = colouring.chosen;
    for slot in chosen.iter_mut().filter(|slot| **slot != NO_SLOT) {
        *slot = colouring.slots[*slot as usize].offset;
    }
    (chosen, colouring.size)
}

impl Colouring<'_> {
    fn web(&mut self, vreg: VReg) -> usize {
        let mut member = vreg.index();
        while self.webs[member] as usize != member {
            self.webs[member] = self.webs[self.webs[member] as usize];
            member = self.webs[member] as usize;
        }
        member
    }

    fn join(&mut self, a: VReg, b: VReg) {
        let (a, b) = (self.web(a), self.web(b));
        if a != b {
            self.webs[b] = a as u32;
            self.web_sizes[a] += self.web_sizes[b];
        }
    }

    fn define(&mut self, vreg: VReg, block: usize) {
        let web = self.web(vreg);
        self.web_sizes[web] -= 1;
        let preferred = self.web_slots[web];
        let index = match self.slots.get(preferred as usize) {
            Some(slot) if slot.taken_in != block => preferred as usize,
            _ => self.find(self.function.kind(vreg), block),
        };
        if preferred == NO_SLOT {
            self.web_slots[web] = index as u32;
        }
        self.slots[self.web_slots[web] as usize].claims = self.web_sizes[web];
        self.slots[index].taken_in = block;
        self.chosen[vreg.index()] = index as u32;
    }

    fn find(&mut self, kind: Kind, block: usize) -> usize {
        let available = |slot: &Slot| slot.taken_in != block && slot.claims == 0;
        while self.slots.get(self.first_available).is_some_and(|slot| !available(slot)) {
            self.first_available += 1;
        }
        let is_vector = kind == Kind::Vector;
        let fits = |&index: &usize| available(&self.slots[index]) && self.slots[index].is_vector == is_vector;
        (self.first_available..self.slots.len()).find(fits).unwrap_or_else(|| {
            self.slots.push(Slot { offset: self.size, is_vector, taken_in: block, claims: 0 });
            self.size += kind.slots();
            self.slots.len() - 1
        })
    }

    fn free(&mut self, vreg: VReg) {
        let index = self.chosen[vreg.index()] as usize;
        self.slots[index].taken_in = usize::MAX;
        self.first_available = self.first_available.min(index);
    }
}
