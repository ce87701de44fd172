//! Selects integer and floating-point arithmetic.
//!
//! The emitter copies the left operand to the result when they differ, so a right operand is used late unless the
//! operation commutes or has a three-operand form.

use roya_compiler::ir::{self, Binary, Type, Unary, Value};
use roya_masm::{Alu, B, Cond, D, RAX, RCX, RDX, Shift, Size, W};
use roya_regalloc::{Constraint, RegSet, Role};

use super::{Selector, size_of};
use crate::lir::{Address, Arg, FloatOp, Op, Test};
use crate::machine::general;

pub(super) fn alu_op(op: Binary) -> Option<Alu> {
    match op {
        Binary::Add => Some(Alu::Add),
        Binary::Sub => Some(Alu::Sub),
        Binary::And => Some(Alu::And),
        Binary::Or => Some(Alu::Or),
        Binary::Xor => Some(Alu::Xor),
        _ => None,
    }
}

impl Selector<'_> {
    pub(super) fn binary(&mut self, value: Value, op: Binary) {
        let node = &self.graph[value];
        let (mut a, mut b, size) = (node.args[0], node.args[1], size_of(node.ty));
        let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor);
        if commutes && self.right_preference(a) > self.right_preference(b) {
            (a, b) = (b, a);
        }
        if node.ty.is_float() {
            return self.float_binary(value, op, a, b);
        }
        let constant = self.graph.constant(b);
        match op {
            Binary::Add if self.add_by_lea(value, a, b) => {}
            Binary::Xor if constant == Some(-1) => {
                self.build(|s| Op::Not { size, src: s.operand(a), dst: s.def(value) })
            }
            Binary::And if constant == Some(0xff) => self.extend(value, a, B, false),
            Binary::And if constant == Some(0xffff) => self.extend(value, a, W, false),
            Binary::And if constant == Some(0xffff_ffff) => self.extend(value, a, D, false),
            Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor => self.build(|s| {
                let (left, right) = s.two_address(a, b, commutes);
                Op::Alu { op: alu_op(op).expect("an ALU operation"), size, left, right, dst: s.def(value) }
            }),
            Binary::Mul if matches!(constant, Some(3 | 5 | 9)) => self.build(|s| {
                let (base, log_scale) = (Some(s.reg(a)), constant.map_or(0, |factor| factor.ilog2() as u8));
                Op::Lea { size, address: Address { base, index: base, log_scale, disp: 0 }, dst: s.def(value) }
            }),
            Binary::Mul => self.build(|s| {
                let (left, right) = s.two_address(a, b, true);
                Op::Multiply { size, left, right, dst: s.def(value) }
            }),
            Binary::MulHigh => self.build(|s| {
                let (in_rax, other) = if constant.is_some() { (b, a) } else { (a, b) };
                s.fixed(in_rax, general(RAX));
                let right = s.operand(other);
                s.fixed_def(value, general(RDX));
                s.draft.clobbers |= general(RAX);
                Op::MultiplyWide { right }
            }),
            Binary::Div | Binary::Rem => self.build(|s| {
                s.fixed(a, general(RAX));
                let divisor = s.reg(b);
                s.fixed_def(value, general(if op == Binary::Div { RAX } else { RDX }));
                s.draft.clobbers = RegSet::of(general(RAX)) | RegSet::of(general(RDX));
                Op::Divide { size, divisor, may_be_minus_one: constant.is_none_or(|divisor| divisor == -1) }
            }),
            Binary::Shl => self.shift(value, Shift::Shl, a, b),
            Binary::Shr => self.shift(value, Shift::Sar, a, b),
            Binary::Ushr => self.shift(value, Shift::Shr, a, b),
            Binary::RotateLeft => self.shift(value, Shift::Rol, a, b),
            Binary::Least | Binary::Greatest => unreachable!("{op:?} takes floats"),
            Binary::Min | Binary::Max => self.build(|s| {
                let (left, right) = (Arg::Operand(s.reg(a)), s.operand(b));
                let test = Test::Compare { size, cond: if op == Binary::Min { Cond::L } else { Cond::G }, left, right };
                Op::Select { size, test, yes: left, no: right, dst: s.def(value) }
            }),
        }
    }

    /// Constants and absorbable loads belong on the right.
    pub(super) fn right_preference(&self, value: Value) -> u8 {
        if self.graph[value].op.is_floating() { 2 } else { u8::from(self.is_absorbable_load(value)) }
    }

    fn two_address(&mut self, a: Value, b: Value, commutes: bool) -> (Arg, Arg) {
        let left = self.any_form(a, Role::Use);
        let exchangeable = commutes && !self.is_absorbable_load(b) && !matches!(left, Arg::Imm(_));
        (left, self.any_form(b, if exchangeable { Role::Use } else { Role::LateUse }))
    }

    /// Selects `x + (y << k)` and `x + y + c` as one `lea`.
    fn add_by_lea(&mut self, value: Value, a: Value, b: Value) -> bool {
        let (mut terms, mut disp) = ((a, b), 0);
        if let Some(constant) = self.immediate(b) {
            let Some(inner) = self.deferred_binary(a, Binary::Add) else { return false };
            (terms, disp) = (inner, constant);
        }
        let (base, (index, log_scale)) = match (self.scaled(terms.0), self.scaled(terms.1)) {
            (_, Some(index)) => (terms.0, index),
            (Some(index), None) => (terms.1, index),
            (None, None) if disp != 0 && self.right_preference(terms.0) + self.right_preference(terms.1) == 0 => {
                (terms.0, (terms.1, 0))
            }
            (None, None) => return false,
        };
        self.build(|s| {
            let address = Address { base: Some(s.reg(base)), index: Some(s.reg(index)), log_scale, disp };
            Op::Lea { size: size_of(s.graph[value].ty), address, dst: s.def(value) }
        });
        true
    }

    /// A deferred shift that an addressing mode can do.
    pub(super) fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let (shifted, count) = self.deferred_binary(value, Binary::Shl)?;
        self.immediate(count).filter(|count| (0..=3).contains(count)).map(|count| (shifted, count as u8))
    }

    fn shift(&mut self, value: Value, op: Shift, a: Value, b: Value) {
        let size = size_of(self.graph[value].ty);
        self.build(|s| {
            let src = s.reg_or_memory(a, Role::Use);
            let count = match s.immediate(b) {
                Some(count) => Arg::Imm(count & (8 * i32::from(size.bytes()) - 1)),
                None if s.environment.cpu.modern && op != Shift::Rol => Arg::Operand(s.reg(b)),
                None => Arg::Operand(s.input(b, Role::LateUse, Constraint::Fixed(general(RCX)))),
            };
            Op::Shift { op, size, src, count, dst: s.def(value) }
        });
    }

    fn float_binary(&mut self, value: Value, op: Binary, a: Value, b: Value) {
        let role = if self.environment.cpu.modern { Role::Use } else { Role::LateUse };
        let double = self.graph[value].ty == Type::Double;
        let op = match op {
            Binary::Least | Binary::Greatest => {
                return self.build(|s| Op::FloatExtreme {
                    is_max: op == Binary::Greatest,
                    double,
                    operands: [s.reg(a), s.input(b, role, Constraint::Reg)],
                    dst: s.def(value),
                });
            }
            Binary::Add => FloatOp::Add,
            Binary::Sub => FloatOp::Sub,
            Binary::Mul => FloatOp::Mul,
            Binary::Div => FloatOp::Div,
            Binary::Min => FloatOp::Min,
            Binary::Max => FloatOp::Max,
            _ => unreachable!("{op:?} takes integers"),
        };
        self.build(|s| Op::FloatBinary {
            op,
            double,
            left: s.reg(a),
            right: s.reg_or_memory(b, role),
            dst: s.def(value),
        });
    }

    pub(super) fn fused_multiply_add(&mut self, value: Value) {
        let node = &self.graph[value];
        self.build(|s| Op::FusedMultiplyAdd {
            double: node.ty == Type::Double,
            addend: s.reg(node.args[2]),
            left: s.reg(node.args[0]),
            right: s.reg(node.args[1]),
            dst: s.def(value),
        });
    }

    pub(super) fn unary(&mut self, value: Value, op: Unary) {
        let (arg, to) = (self.graph[value].args[0], self.graph[value].ty);
        let from = self.graph[arg].ty;
        match op {
            Unary::Convert if from.is_float() || to.is_float() => {
                self.build(|s| Op::Convert { from, to, src: s.reg(arg), dst: s.def(value) });
            }
            Unary::Convert => self.extend(value, arg, D, to == Type::Long),
            Unary::ZeroExtend => self.extend(value, arg, D, false),
            Unary::ToByte => self.extend(value, arg, B, true),
            Unary::ToShort => self.extend(value, arg, W, true),
            Unary::ToChar => self.extend(value, arg, W, false),
            Unary::Reinterpret => {
                self.build(|s| Op::Transfer { size: size_of(to), src: s.reg(arg), dst: s.def(value) })
            }
            _ if from.is_float() => {
                self.build(|s| Op::FloatUnary { op, double: from == Type::Double, src: s.reg(arg), dst: s.def(value) });
            }
            _ => self.build(|s| Op::Unary {
                op,
                size: size_of(from),
                src: s.reg_or_memory(arg, Role::Use),
                dst: s.def(value),
            }),
        }
    }

    /// `value` is the low `from` bytes of `arg`, extended.
    fn extend(&mut self, value: Value, arg: Value, from: Size, signed: bool) {
        self.build(|s| {
            let src = match s.deferred_load(arg) {
                Some(access) if access.kind != ir::Kind::Ref && s.size_in_memory(access.kind) >= from => {
                    Arg::Memory(s.load_address(arg, Role::Use))
                }
                _ => s.operand(arg),
            };
            Op::Extend { src, from, to: size_of(s.graph[value].ty), signed, dst: s.def(value) }
        });
    }
}
