//! The allocator's output.

use std::ops::Range;

use crate::function::widen;
use crate::{Kind, Reg, RegSet, VReg};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Location {
    Reg(Reg),
    /// The first of the value's 8-byte stack slots.
    Slot(u32),
    /// Nowhere: the client produces this constant.
    Constant(VReg),
    /// A place outside the allocator's control that holds one value of any kind while a cycle of
    /// moves is broken. Moves between other locations must leave it alone.
    Scratch,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub kind: Kind,
    /// The two locations, both general registers, trade contents.
    pub swap: bool,
}

impl Move {
    pub(crate) fn new(from: Location, to: Location, kind: Kind) -> Move {
        Move { from, to, kind, swap: false }
    }
}

/// Every copy of a reference that will be read after a safepoint.
#[derive(Clone, Copy, Debug)]
pub struct StackMap<'a> {
    pub registers: RegSet,
    pub slots: &'a [u32],
}

pub(crate) struct Safepoint {
    pub inst: u32,
    /// The registers that hold references.
    pub references: RegSet,
    pub slots: Range<u32>,
}

#[derive(Default)]
pub struct Allocation {
    /// One for each operand, in the order they were added.
    pub locations: Vec<Location>,
    /// How many stack slots the frame needs.
    pub slot_count: u32,
    pub(crate) moves: Vec<Move>,
    /// Where the moves of each instruction, and then of each edge, start; and where they all end.
    pub(crate) move_starts: Vec<u32>,
    pub(crate) inst_count: usize,
    pub(crate) safepoints: Vec<Safepoint>,
    pub(crate) map_slots: Vec<u32>,
}

impl Allocation {
    /// The moves to make, in order, just before an instruction.
    #[inline]
    pub fn moves_before(&self, inst: usize) -> &[Move] {
        &self.moves[self.move_starts[inst] as usize..self.move_starts[inst + 1] as usize]
    }

    /// The moves to make, in order, when control takes an edge.
    #[inline]
    pub fn edge_moves(&self, edge: usize) -> &[Move] {
        self.moves_before(self.inst_count + edge)
    }

    /// The stack map of an instruction that was added as a safepoint.
    pub fn stack_map(&self, inst: usize) -> StackMap<'_> {
        let index = self.safepoints.binary_search_by_key(&(inst as u32), |safepoint| safepoint.inst);
        let safepoint = &self.safepoints[index.expect("the instruction is a safepoint")];
        StackMap { registers: safepoint.references, slots: &self.map_slots[widen(&safepoint.slots)] }
    }
}
