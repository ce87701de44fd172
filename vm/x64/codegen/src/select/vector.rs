//! Selects operations on 256-bit vectors.

use roya_compiler::ir::{self, Access, Binary, Kind, Lanes, Location, Value};
use roya_regalloc::Role;

use super::Selector;
use crate::lir::{Address, Arg, Op};

impl Selector<'_> {
    pub(super) fn vector(&mut self, value: Value, op: Lanes, lanes: Kind) {
        let args = &self.graph[value].args[..];
        self.build(|s| match op {
            Lanes::Load { offset, element } => {
                Op::VectorLoad { element, lanes, address: s.elements(element, offset, args), dst: s.def(value) }
            }
            Lanes::Indices => Op::VectorConstant { base: None, dst: s.def(value) },
            Lanes::Powers(base) => Op::VectorConstant { base: Some(base), dst: s.def(value) },
            Lanes::Unary(op) => Op::VectorUnary { op, lanes, src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Compare(cond) => {
                Op::VectorCompare { cond, lanes, operands: [0, 1].map(|index| s.reg(args[index])), dst: s.def(value) }
            }
            Lanes::Blend => Op::VectorBlend { operands: [0, 1, 2].map(|index| s.reg(args[index])), dst: s.def(value) },
            Lanes::Signs => Op::VectorSigns { src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Store { offset, element } => Op::VectorStore {
                element,
                lanes,
                value: s.reg(args[0]),
                address: s.elements(element, offset, &args[1..]),
            },
            Lanes::Broadcast => Op::Broadcast { lanes, src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Binary(op) => {
                let is_choice = matches!(op, Binary::Min | Binary::Max) && lanes.ty().is_float();
                let exchange = s.deferred[args[0].index()] && !is_choice && !matches!(op, Binary::Sub | Binary::Div);
                let (left, right) = if exchange { (args[1], args[0]) } else { (args[0], args[1]) };
                Op::VectorBinary { op, lanes, left: s.reg(left), right: s.vector_operand(right), dst: s.def(value) }
            }
            Lanes::Shift(op, count) => {
                Op::VectorBinary { op, lanes, left: s.reg(args[0]), right: Arg::Imm(count.into()), dst: s.def(value) }
            }
            Lanes::Reduce(op) => Op::Reduce { op, lanes, src: s.reg(args[0]), dst: s.def(value) },
        });
    }

    fn vector_operand(&mut self, value: Value) -> Arg {
        let node = &self.graph[value];
        match node.op {
            ir::Op::Vector(Lanes::Load { offset, .. }, lanes) if self.deferred[value.index()] => {
                Arg::Memory(self.elements(lanes, offset, &node.args))
            }
            _ => Arg::Operand(self.reg(value)),
        }
    }

    fn elements(&mut self, lanes: Kind, offset: i32, place: &[Value]) -> Address {
        let access =
            Access { scale: self.size_in_memory(lanes) as u8, ..Access::new(lanes, Location::Element, offset) };
        self.address(&access, place, Role::Use)
    }
}
