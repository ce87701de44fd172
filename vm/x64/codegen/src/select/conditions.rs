//! Selects comparisons, which never stand alone: each is part of the branch, guard or move that uses it.

use roya_compiler::ir::{self, Binary, Kind, Type, Value};
use roya_masm::{Cond, Q};
use roya_regalloc::{Constraint, Role};

use super::{Selector, size_of};
use crate::lir::{Address, Arg, Op, Test};

fn integer_condition(cond: ir::Cond) -> Cond {
    match cond {
        ir::Cond::Eq => Cond::E,
        ir::Cond::Ne => Cond::NE,
        ir::Cond::Lt => Cond::L,
        ir::Cond::Le => Cond::LE,
        ir::Cond::Gt => Cond::G,
        ir::Cond::Ge => Cond::GE,
        ir::Cond::Below => Cond::B,
        ir::Cond::BelowEq => Cond::BE,
        ir::Cond::Above => Cond::A,
        ir::Cond::AboveEq => Cond::AE,
        ir::Cond::Subtype | ir::Cond::NotSubtype => unreachable!("not a comparison"),
    }
}

impl Selector<'_> {
    pub(super) fn test(&mut self, cond: ir::Cond, a: Value, b: Value) -> Test {
        if matches!(cond, ir::Cond::Subtype | ir::Cond::NotSubtype) {
            let (class, of) = (self.reg(a), self.reg_or_immediate(b, Role::Use));
            return Test::Subtype { holds: cond == ir::Cond::Subtype, class, of, temp: self.temp() };
        }
        if self.graph[a].ty.is_float() {
            self.float_test(cond, a, b)
        } else if self.right_preference(a) > self.right_preference(b) {
            self.integer_test(integer_condition(cond.swapped()), b, a)
        } else {
            self.integer_test(integer_condition(cond), a, b)
        }
    }

    /// NaN sets the flags of "below", so tests that must fail for it are phrased as "above".
    fn float_test(&mut self, cond: ir::Cond, a: Value, b: Value) -> Test {
        use ir::Cond::*;
        let (cond, a, b) =
            if matches!(cond, Lt | Le | Above | AboveEq) { (cond.swapped(), b, a) } else { (cond, a, b) };
        let cond = match cond {
            Gt => Cond::A,
            Ge => Cond::AE,
            _ => integer_condition(cond),
        };
        let double = self.graph[a].ty == Type::Double;
        Test::Float { double, cond, left: self.reg(a), right: self.reg_or_memory(b, Role::Use) }
    }

    fn integer_test(&mut self, cond: Cond, a: Value, b: Value) -> Test {
        let size = size_of(self.graph[a].ty);
        let is_equality = matches!(cond, Cond::E | Cond::NE);
        let Some(constant) = self.immediate(b) else {
            let left = Arg::Operand(self.reg(a));
            if let ir::Op::Object(object) = self.graph[b].op {
                let right = Arg::Memory(Address::absolute(self.graph.object_slot(object)));
                return Test::Compare { size: Q, cond, left, right };
            }
            return Test::Compare { size, cond, left, right: self.reg_or_memory(b, Role::Use) };
        };
        let tells_bits = is_equality || matches!(cond, Cond::L | Cond::GE);
        if let (0, true, Some((x, y))) = (constant, tells_bits, self.deferred_binary(a, Binary::And)) {
            let (left, right) = (self.reg_or_memory(x, Role::Use), self.reg_or_immediate(y, Role::Use));
            return Test::Bits { size, cond, left, right };
        }
        if let Some(access) = self.deferred_load(a) {
            let fits = match access.kind {
                Kind::Boolean => is_equality && u8::try_from(constant).is_ok(),
                Kind::Byte => i8::try_from(constant).is_ok(),
                // A 16-bit immediate stalls the decoder.
                Kind::Char => is_equality && (0..128).contains(&constant),
                Kind::Short => i8::try_from(constant).is_ok(),
                _ => true,
            };
            if fits {
                let left = Arg::Memory(self.load_address(a, Role::Use));
                return Test::Compare { size: self.size_in_memory(access.kind), cond, left, right: Arg::Imm(constant) };
            }
        }
        Test::Compare { size, cond, left: self.operand(a), right: Arg::Imm(constant) }
    }

    pub(super) fn select(&mut self, value: Value, cond: ir::Cond) {
        let node = &self.graph[value];
        let [a, b, x, y] = node.args[..] else { unreachable!("a select has four arguments") };
        let compared = self.graph[a].ty;
        let negated = cond.negated(compared);
        match (self.graph.constant(x), self.graph.constant(y)) {
            (Some(1), Some(0)) => self.build(|s| Op::Set { test: s.test(cond, a, b), dst: s.def(value) }),
            (Some(0), Some(1)) => self.build(|s| Op::Set { test: s.test(negated, a, b), dst: s.def(value) }),
            (constant, _) => self.build(|s| {
                // `yes` is moved conditionally: it cannot be an immediate, and is read twice for a float's `Ne`.
                let twice = compared.is_float() && matches!(cond, ir::Cond::Eq | ir::Cond::Ne);
                let exchange = if twice { cond == ir::Cond::Eq } else { constant.is_some() };
                let (cond, x, y) = if exchange { (negated, y, x) } else { (cond, x, y) };
                let no = s.immediate(y).map_or_else(|| s.operand(y), Arg::Imm);
                let role = if twice || matches!(no, Arg::Imm(_)) { Role::LateUse } else { Role::Use };
                let yes = Arg::Operand(s.input(x, role, Constraint::RegOrSlot));
                Op::Select { size: size_of(node.ty), no, yes, test: s.test(cond, a, b), dst: s.def(value) }
            }),
        }
    }

    pub(super) fn sign(&mut self, value: Value, unordered: i8) {
        let (a, b) = (self.graph[value].args[0], self.graph[value].args[1]);
        let is_float = self.graph[a].ty.is_float();
        let negated = is_float && unordered > 0;
        self.build(|s| {
            let test = match (is_float, negated) {
                (false, _) => s.integer_test(Cond::G, a, b),
                (true, false) => s.float_test(ir::Cond::Gt, a, b),
                (true, true) => s.float_test(ir::Cond::Gt, b, a),
            };
            Op::Sign { test, negated, temp: s.temp(), dst: s.def(value) }
        });
    }
}
