//! The allocator's input: blocks of instructions that are nothing but operands.

use std::ops::Range;

use crate::{Reg, RegSet};

/// A virtual register: one SSA value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct VReg(pub u32);

impl VReg {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a value is, as far as its storage goes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Int,
    /// A pointer that the collector must see and may change.
    Ref,
    Float,
    /// Takes several stack slots, enough for the widest register.
    Vector,
}

impl Kind {
    #[inline]
    pub fn is_general(self) -> bool {
        matches!(self, Kind::Int | Kind::Ref)
    }

    /// How many consecutive 8-byte stack slots a value takes.
    pub fn slots(self) -> u32 {
        if self == Kind::Vector { 8 } else { 1 }
    }
}

/// When an instruction touches an operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// Read before any result is written, so a result may take its register.
    Use,
    /// Intact until the instruction ends, and in its stack map.
    LateUse,
    /// A register of the instruction's own, shared with no other operand.
    Temp,
    /// A result. It prefers the register of the first [`Role::Use`] that dies here.
    Def,
}

/// Where an operand may be.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Constraint {
    Reg,
    Fixed(Reg),
    /// A register or a stack slot. For uses only.
    RegOrSlot,
    /// Wherever it happens to be, without drawing it towards a register: for deoptimisation states.
    Any,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    pub constraint: Constraint,
}

impl Operand {
    #[inline]
    pub(crate) fn is_use(&self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse)
    }
}

pub(crate) struct Inst {
    operands: Range<u32>,
    pub clobbers: RegSet,
    pub safepoint: bool,
}

impl Inst {
    #[inline]
    pub fn operands(&self) -> Range<usize> {
        widen(&self.operands)
    }

    #[inline]
    pub fn is_call(&self) -> bool {
        self.clobbers == RegSet::ALL
    }
}

pub(crate) struct Block {
    insts: Range<u32>,
    phis: Range<u32>,
    edges: Range<u32>,
    pub frequency: f32,
}

impl Block {
    #[inline]
    pub fn insts(&self) -> Range<usize> {
        widen(&self.insts)
    }

    #[inline]
    pub fn edges(&self) -> Range<usize> {
        widen(&self.edges)
    }
}

pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
    arguments: Range<u32>,
}

#[inline]
pub(crate) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// A program in SSA form, built front to back. Blocks, instructions and edges are numbered in the
/// order they are added. Blocks come in reverse postorder, each with at least one instruction, and
/// the first has no predecessor. Critical edges need no splitting.
#[derive(Default)]
pub struct Function {
    kinds: Vec<Kind>,
    constants: Vec<bool>,
    lists: Vec<VReg>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) edges: Vec<Edge>,
}

impl Function {
    /// An empty function with room for about so many instructions and blocks.
    pub fn with_capacity(insts: usize, blocks: usize) -> Function {
        Function {
            kinds: Vec::with_capacity(insts),
            constants: Vec::with_capacity(insts),
            lists: Vec::with_capacity(2 * blocks),
            operands: Vec::with_capacity(4 * insts),
            insts: Vec::with_capacity(insts),
            blocks: Vec::with_capacity(blocks),
            edges: Vec::with_capacity(2 * blocks),
        }
    }

    /// A value that one instruction or phi defines, or a temp.
    pub fn vreg(&mut self, kind: Kind) -> VReg {
        self.kinds.push(kind);
        self.constants.push(false);
        VReg(self.kinds.len() as u32 - 1)
    }

    /// A value with no definition, which the client can produce anywhere. It is never spilled.
    pub fn constant(&mut self, kind: Kind) -> VReg {
        let vreg = self.vreg(kind);
        self.constants[vreg.index()] = true;
        vreg
    }

    /// Starts the next block. `frequency` is its expected number of executions, on any scale.
    pub fn begin_block(&mut self, frequency: f32, phis: &[VReg]) {
        let (inst, edge) = (self.insts.len() as u32, self.edges.len() as u32);
        let phis = self.list(phis);
        self.blocks.push(Block { insts: inst..inst, phis, edges: edge..edge, frequency: frequency.max(1e-9) });
    }

    /// Appends an instruction and returns its number. One that clobbers [`RegSet::ALL`] is a call:
    /// its operands are fixed or [`Constraint::Any`]. No late use may be fixed to a register that
    /// the instruction writes.
    pub fn inst(&mut self, operands: &[Operand], clobbers: RegSet, safepoint: bool) -> usize {
        let start = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        self.insts.push(Inst { operands: start..self.operands.len() as u32, clobbers, safepoint });
        self.current().insts.end += 1;
        self.insts.len() - 1
    }

    /// Adds an edge from the current block, with a value for each phi of the target, and returns
    /// its number.
    pub fn edge(&mut self, target: usize, arguments: &[VReg]) -> usize {
        let arguments = self.list(arguments);
        self.edges.push(Edge { from: self.blocks.len() - 1, to: target, arguments });
        self.current().edges.end += 1;
        self.edges.len() - 1
    }

    #[inline]
    pub fn kind(&self, vreg: VReg) -> Kind {
        self.kinds[vreg.index()]
    }

    #[inline]
    pub fn is_constant(&self, vreg: VReg) -> bool {
        self.constants[vreg.index()]
    }

    /// The numbers of an instruction's operands, which index [`crate::Allocation::locations`].
    #[inline]
    pub fn operand_range(&self, inst: usize) -> Range<usize> {
        self.insts[inst].operands()
    }

    #[inline]
    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[self.operand_range(inst)]
    }

    pub fn vreg_count(&self) -> usize {
        self.kinds.len()
    }

    #[inline]
    pub(crate) fn phis(&self, block: usize) -> &[VReg] {
        &self.lists[widen(&self.blocks[block].phis)]
    }

    #[inline]
    pub(crate) fn arguments(&self, edge: usize) -> &[VReg] {
        &self.lists[widen(&self.edges[edge].arguments)]
    }

    /// Each phi of the edge's target with the value that the edge gives it.
    pub(crate) fn bindings(&self, edge: usize) -> impl Iterator<Item = (VReg, VReg)> {
        self.phis(self.edges[edge].to).iter().copied().zip(self.arguments(edge).iter().copied())
    }

    /// An upper bound, which is exact unless the edge is critical.
    pub(crate) fn edge_frequency(&self, edge: usize) -> f32 {
        let edge = &self.edges[edge];
        self.blocks[edge.from].frequency.min(self.blocks[edge.to].frequency)
    }

    fn list(&mut self, values: &[VReg]) -> Range<u32> {
        let start = self.lists.len() as u32;
        self.lists.extend_from_slice(values);
        start..self.lists.len() as u32
    }

    fn current(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("a block has begun")
    }
}
