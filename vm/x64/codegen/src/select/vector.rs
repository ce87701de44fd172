//! Selects operations on vectors.

use roya_compiler::ir::{self, Access, Binary, Kind, Lanes, Location, Value, Width};
use roya_regalloc::Role;

use super::Selector;
use crate::lir::{Address, Arg, Op, VectorOp};

impl Selector<'_> {
    pub(super) fn vector(&mut self, value: Value, op: Lanes, lanes: Kind, width: Width) {
        let args = &self.graph[value].args[..];
        let select = |s: &mut Self| match op {
            Lanes::Load { offset, scale, element } => {
                VectorOp::Load { element, address: s.elements(element, scale, offset, args), dst: s.def(value) }
            }
            Lanes::Indices => VectorOp::Constant { base: None, dst: s.def(value) },
            Lanes::Powers(base) => VectorOp::Constant { base: Some(base), dst: s.def(value) },
            Lanes::Unary(op) => VectorOp::Unary { op, src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Convert { from, to } => VectorOp::Convert { from, to, src: s.reg(args[0]), dst: s.def(value) },
            Lanes::FusedMultiplyAdd => {
                VectorOp::FusedMultiplyAdd { operands: [0, 1, 2].map(|index| s.reg(args[index])), dst: s.def(value) }
            }
            Lanes::Compare(cond) => {
                VectorOp::Compare { cond, operands: [0, 1].map(|index| s.reg(args[index])), dst: s.def(value) }
            }
            Lanes::Select(cond) => {
                VectorOp::Select { cond, operands: [0, 1, 2, 3].map(|index| s.reg(args[index])), dst: s.def(value) }
            }
            Lanes::Signs => VectorOp::Signs { src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Reverse => VectorOp::Reverse { src: s.reg(args[0]), dst: s.def(value) },
            Lanes::At(byte) => VectorOp::At { byte, src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Store { offset, scale, element } => VectorOp::Store {
                element,
                value: s.reg(args[0]),
                address: s.elements(element, scale, offset, &args[1..]),
            },
            Lanes::Broadcast => VectorOp::Broadcast { src: s.reg(args[0]), dst: s.def(value) },
            Lanes::Binary(op) => {
                let is_choice = matches!(op, Binary::Min | Binary::Max) && lanes.ty().is_float();
                let exchange = s.deferred[args[0].index()]
                    && !is_choice
                    && !matches!(op, Binary::Sub | Binary::Div | Binary::Shl | Binary::Shr | Binary::Ushr);
                let (left, right) = if exchange { (args[1], args[0]) } else { (args[0], args[1]) };
                VectorOp::Binary { op, left: s.reg(left), right: s.vector_operand(right), dst: s.def(value) }
            }
            Lanes::Shift(op, count) => {
                VectorOp::Binary { op, left: s.reg(args[0]), right: Arg::Imm(count.into()), dst: s.def(value) }
            }
            Lanes::Reduce(op) => VectorOp::Reduce { op, src: s.reg(args[0]), dst: s.def(value) },
        };
        self.build(|s| Op::Vector { op: select(s), lanes, width });
    }

    fn vector_operand(&mut self, value: Value) -> Arg {
        let node = &self.graph[value];
        match node.op {
            ir::Op::Vector(Lanes::Load { offset, scale, .. }, lanes, _) if self.deferred[value.index()] => {
                Arg::Memory(self.elements(lanes, scale, offset, &node.args))
            }
            _ => Arg::Operand(self.reg(value)),
        }
    }

    fn elements(&mut self, lanes: Kind, scale: u8, offset: i32, place: &[Value]) -> Address {
        let access = Access { scale, ..Access::new(lanes, Location::Element, offset) };
        self.address(&access, place, Role::Use)
    }
}
