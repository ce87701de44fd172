//! Emits a planned loop in vectors.

use hashbrown::HashMap;

use super::{Plan, Role, Stage, place_of};
use crate::build::{Ended, Flow, Test};
use crate::ir::*;
use crate::passes::copy::{Copier, Row};

/// How often a round is expected to meet an exit.
const EXIT_PROBABILITY: f32 = 0.02;

impl Copier<'_> {
    /// The first lane of a position or an address, or an invariant.
    pub(super) fn position(&mut self, plan: &Plan, old: Value) -> Value {
        self.evaluate(old, &|_, value| plan.roles.contains_key(&value))
    }

    pub(super) fn vector(&mut self, plan: &Plan, op: Lanes, kind: Kind, args: &[Value]) -> Value {
        self.b.emit(Op::Vector(op, kind, plan.width), Type::Vector, args, None)
    }

    fn broadcast(&mut self, plan: &Plan, scalar: Value) -> Value {
        self.vector(plan, Lanes::Broadcast, plan.kind(self.b.ty(scalar)), &[scalar])
    }

    /// In front of the vector loop: broadcasts the invariants, which value numbering then finds again, and returns the
    /// row with vectors for its totals.
    pub(in crate::passes) fn open_lanes(&mut self, plan: &Plan, row: &Row) -> Row {
        let old = self.old;
        for &load in &plan.fixed_loads {
            let args = self.real_arguments(&old[load]);
            self.map[load.index()] = self.b.emit(old[load].op, old[load].ty, &args, None);
        }
        for &value in &plan.body.nodes {
            if plan.roles[&value] == Role::Product(Stage::Multiplied) {
                self.multiplier(plan, value);
            }
            let operands = match old[value].op {
                _ if !matches!(plan.roles[&value], Role::Lanes | Role::Exit(_)) => &[][..],
                Op::Load(_) | Op::KeepAlive => &[],
                Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr) if old.constant(old[value].args[1]).is_none() => {
                    self.fixed_count(plan, value);
                    &old[value].args[..1]
                }
                Op::Store(_) | Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft) => {
                    &old[value].args[..1]
                }
                _ => &old[value].args,
            };
            if !operands.is_empty() && self.sign_bits(plan, value).is_some() && !plan.roles.contains_key(&operands[1]) {
                self.compared_lanes(plan, value, 1);
            }
            for &operand in operands {
                match plan.roles.get(&operand) {
                    None => drop(self.invariant_lanes(plan, value, operand)),
                    Some(Role::Position) => drop(self.vector(plan, Lanes::Indices, Kind::Int, &[])),
                    Some(_) => {}
                }
            }
        }
        let open = |(phi, &first): (&Value, &Value)| match plan.roles[phi] {
            Role::Total(op @ (Binary::Add | Binary::Xor | Binary::Mul)) => {
                let neutral = self.b.bits(self.b.ty(first), (op == Binary::Mul).into());
                self.broadcast(plan, neutral)
            }
            Role::Total(_) => self.broadcast(plan, first),
            // The last lane has the weight of what came before the loop.
            Role::Polynomial(_) => {
                let [last, first, zero] = [self.b.int(plan.lanes() as i32 - 1), first, self.b.int(0)]
                    .map(|scalar| self.broadcast(plan, scalar));
                let indices = self.vector(plan, Lanes::Indices, Kind::Int, &[]);
                self.vector(plan, Lanes::Select(Cond::Eq), Kind::Int, &[indices, last, first, zero])
            }
            _ => first,
        };
        old[plan.header].phis.iter().zip(row).map(open).collect()
    }

    fn invariant_lanes(&mut self, plan: &Plan, user: Value, operand: Value) -> Value {
        let scalar = match plan.products.iter().find(|&&(product, _)| product == user) {
            Some(&(_, factor)) => self.b.int(factor.wrapping_pow(plan.lanes() as u32)),
            None => self.value(operand),
        };
        self.broadcast(plan, scalar)
    }

    pub(super) fn lanes(&mut self, plan: &Plan, user: Value, operand: usize) -> Value {
        let operand = self.old[user].args[operand];
        match plan.roles.get(&operand) {
            None => self.invariant_lanes(plan, user, operand),
            Some(Role::Position) => {
                let first = self.position(plan, operand);
                let args = [self.broadcast(plan, first), self.vector(plan, Lanes::Indices, Kind::Int, &[])];
                self.vector(plan, Lanes::Binary(Binary::Add), Kind::Int, &args)
            }
            Some(_) => self.value(operand),
        }
    }

    /// If a node makes an unsigned test, the sign bits. With those flipped, its operands have that order as signed numbers.
    fn sign_bits(&mut self, plan: &Plan, value: Value) -> Option<Value> {
        let node = &self.old[value];
        let (Op::If(cond) | Op::Guard(cond, _) | Op::Select(cond)) = node.op else { return None };
        let ty = Some(self.old[node.args[0]].ty).filter(|ty| !ty.is_float() && !cond.is_signed())?;
        let sign = self.b.bits(ty, -1 << ((8 << plan.log_lane_size) - 1));
        Some(self.broadcast(plan, sign))
    }

    fn compared_lanes(&mut self, plan: &Plan, test: Value, operand: usize) -> Value {
        let lanes = self.lanes(plan, test, operand);
        let Some(signs) = self.sign_bits(plan, test) else { return lanes };
        self.vector(plan, Lanes::Binary(Binary::Xor), plan.kind(Type::Int), &[lanes, signs])
    }

    /// A node's test as lanes can make it, their kind, and whether it then holds where the node's fails.
    fn lane_test(&mut self, plan: &Plan, value: Value, cond: Cond) -> (Test, Kind, bool) {
        let [a, b] = [0, 1].map(|operand| self.compared_lanes(plan, value, operand));
        let ty = self.old[self.old[value].args[0]].ty;
        let cond = if ty.is_float() { cond } else { cond.signed() };
        let is_negated = !ty.is_float() && matches!(cond, Cond::Ne | Cond::Le | Cond::Ge);
        let test = match if is_negated { cond.negated(ty) } else { cond } {
            Cond::Lt => Test(Cond::Gt, b, a),
            cond => Test(cond, a, b),
        };
        (test, plan.kind(ty), is_negated)
    }

    /// Goes on if all lanes pass a test, and adds to `exits` the block in which one does not.
    fn pass_exit(&mut self, plan: &Plan, value: Value, cond: Cond, exits: &mut Vec<BlockId>) -> Flow {
        let (Test(cond, a, b), kind, is_negated) = self.lane_test(plan, value, cond);
        let mask = self.vector(plan, Lanes::Compare(cond), kind, &[a, b]);
        let ty = if plan.width == Width::Wide { Type::Long } else { Type::Int };
        let bits = self.b.emit(Op::Vector(Lanes::Signs, Kind::Byte, plan.width), ty, &[mask], None);
        let all_pass = Test(Cond::Eq, bits, self.b.bits(ty, if is_negated { 0 } else { -1 }));
        let [on, out] = self.b.branch(all_pass, 1.0 - EXIT_PROBABILITY);
        exits.extend(out);
        self.b.switch_to(on.ok_or(Ended)?);
        Ok(())
    }

    /// What does not change of a shift's count: the count itself, within the width, or else the mask for it.
    fn fixed_count(&mut self, plan: &Plan, shift: Value) -> Value {
        let (ty, count) = (self.old[shift].ty, self.old[shift].args[1]);
        let count = if plan.roles.contains_key(&count) { self.b.int(-1) } else { self.value(count) };
        let count = self.b.binary_with(Binary::And, count, 32 * ty.slots() as i64 - 1);
        let count = if ty == Type::Long { self.b.convert(ty, count) } else { count };
        self.broadcast(plan, count)
    }

    fn shift(&mut self, plan: &Plan, op: Binary, value: Value) -> Value {
        let node = &self.old[value];
        let (kind, bits, shifted) = (plan.kind(node.ty), 32 * node.ty.slots() as u8, self.lanes(plan, value, 0));
        let Some(count) = self.old.constant(node.args[1]) else {
            let mut counts = self.fixed_count(plan, value);
            if plan.roles.contains_key(&node.args[1]) {
                let operands = [self.lanes(plan, value, 1), counts];
                counts = self.vector(plan, Lanes::Binary(Binary::And), kind, &operands);
            }
            return self.vector(plan, Lanes::Binary(op), kind, &[shifted, counts]);
        };
        let is_unsigned = self.old.facts[node.args[0].index()].low >= 0;
        let mut by = |op, count: i64| self.vector(plan, Lanes::Shift(op, count as u8 & (bits - 1)), kind, &[shifted]);
        match op {
            Binary::RotateLeft => {}
            // A `char` fills a short lane without being negative.
            Binary::Shr if kind == Kind::Short && is_unsigned => return by(Binary::Ushr, count),
            _ => return by(op, count),
        }
        let halves = [by(Binary::Shl, count), by(Binary::Ushr, -count)];
        self.vector(plan, Lanes::Binary(Binary::Or), kind, &halves)
    }

    /// The low half of the constant in a product, which makes it 2^32 too small if it looks negative.
    fn multiplier(&mut self, plan: &Plan, product: Value) -> (Value, bool) {
        let constant = self.old.constant(self.old[product].args[1]).expect("the plan checked") as i32;
        let scalar = self.b.int(constant);
        (self.broadcast(plan, scalar), constant < 0)
    }

    fn shifted_product(&mut self, plan: &Plan, shift: &Node) -> Value {
        let (Op::Binary(op), Some(count)) = (shift.op, self.old.constant(shift.args[1])) else {
            unreachable!("the plan checked")
        };
        let factor = self.lanes(plan, self.old[shift.args[0]].args[0], 0);
        let (multiplier, is_too_small) = self.multiplier(plan, shift.args[0]);
        let mut high = self.vector(plan, Lanes::Binary(Binary::MulHigh), Kind::Int, &[factor, multiplier]);
        if is_too_small {
            high = self.vector(plan, Lanes::Binary(Binary::Add), Kind::Int, &[high, factor]);
        }
        self.vector(plan, Lanes::Shift(op, count as u8 - 32), Kind::Int, &[high])
    }

    /// Whether a select by `<` is `a < 0 ? -a : a`.
    fn is_magnitude(&self, select: &Node) -> bool {
        let &[a, zero, x, y] = &select.args[..] else { return false };
        self.old.constant(zero) == Some(0)
            && y == a
            && self.old[x].op == Op::Unary(Unary::Neg)
            && self.old[x].args[0] == a
    }

    fn compute(&mut self, plan: &Plan, value: Value) -> Value {
        let node = &self.old[value];
        let kind = plan.kind(node.ty);
        if let Some(place) = place_of(self.old, node) {
            return self.vector_access(plan, value, place);
        }
        match node.op {
            Op::KeepAlive => {
                let object = self.value(node.args[0]);
                self.b.emit(Op::KeepAlive, Type::Void, &[object], None)
            }
            Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft)) => {
                self.shift(plan, op, value)
            }
            Op::Binary(op @ (Binary::Least | Binary::Greatest)) => {
                let [a, b] = [0, 1].map(|operand| self.lanes(plan, value, operand));
                let (choice, zeros) =
                    if op == Binary::Least { (Binary::Min, Binary::Or) } else { (Binary::Max, Binary::And) };
                let mut binary = |op, operands: [Value; 2]| self.vector(plan, Lanes::Binary(op), kind, &operands);
                // As in `Builder::extreme`.
                let choices = [binary(choice, [a, b]), binary(choice, [b, a])];
                let (either, result, nan) =
                    (binary(Binary::Or, choices), binary(zeros, choices), binary(Binary::Add, [a, b]));
                self.vector(plan, Lanes::Select(Cond::Ne), kind, &[either, either, nan, result])
            }
            Op::Binary(op) => {
                let operands = [0, 1].map(|operand| self.lanes(plan, value, operand));
                self.vector(plan, Lanes::Binary(op), kind, &operands)
            }
            Op::Unary(_) if plan.roles.get(&node.args[0]) == Some(&Role::Product(Stage::Shifted)) => {
                self.shifted_product(plan, &self.old[node.args[0]])
            }
            Op::Unary(op) => {
                let operand = self.lanes(plan, value, 0);
                let source = &self.old[node.args[0]];
                let lanes = match (op, source.ty, node.ty) {
                    (Unary::ToByte | Unary::ToShort | Unary::ToChar, ..) if plan.log_lane_size >= 2 => {
                        let count = if op == Unary::ToByte { 24 } else { 16 };
                        let high = self.vector(plan, Lanes::Shift(Binary::Shl, count), Kind::Int, &[operand]);
                        let back = if op == Unary::ToChar { Binary::Ushr } else { Binary::Shr };
                        return self.vector(plan, Lanes::Shift(back, count), Kind::Int, &[high]);
                    }
                    (Unary::ToByte | Unary::ToShort | Unary::ToChar | Unary::Reinterpret, ..)
                    | (Unary::Convert, Type::Long, Type::Int) => return operand,
                    // These fill their lanes.
                    (Unary::Convert, Type::Int, Type::Long)
                        if plan.roles.contains_key(&node.args[0])
                            && matches!(source.op, Op::Load(_) | Op::Unary(Unary::BitCount)) =>
                    {
                        return operand;
                    }
                    (Unary::TrailingZeros, ..) => {
                        // A number or its negative has each bit from its lowest one up.
                        let negative = self.vector(plan, Lanes::Unary(Unary::Neg), kind, &[operand]);
                        let from_lowest = self.vector(plan, Lanes::Binary(Binary::Or), kind, &[operand, negative]);
                        let ones = self.vector(plan, Lanes::Unary(Unary::BitCount), kind, &[from_lowest]);
                        let width = self.b.bits(source.ty, 8 << plan.log_lane_size);
                        let width = self.broadcast(plan, width);
                        return self.vector(plan, Lanes::Binary(Binary::Sub), kind, &[width, ones]);
                    }
                    (Unary::Convert, from, to) => Lanes::Convert { from, to },
                    _ => Lanes::Unary(op),
                };
                self.vector(plan, lanes, kind, &[operand])
            }
            Op::FusedMultiplyAdd => {
                let operands = [0, 1, 2].map(|operand| self.lanes(plan, value, operand));
                self.vector(plan, Lanes::FusedMultiplyAdd, kind, &operands)
            }
            Op::Select(Cond::Lt) if self.is_magnitude(node) && (kind != Kind::Long || plan.width == Width::Wide) => {
                let operand = self.lanes(plan, value, 0);
                self.vector(plan, Lanes::Unary(Unary::Abs), kind, &[operand])
            }
            Op::Select(cond) => {
                let (Test(cond, a, b), compared, is_negated) = self.lane_test(plan, value, cond);
                let [x, y] = if is_negated { [3, 2] } else { [2, 3] }.map(|operand| self.lanes(plan, value, operand));
                self.vector(plan, Lanes::Select(cond), compared, &[a, b, x, y])
            }
            _ => unreachable!("the plan checked"),
        }
    }

    /// Emits as many rounds as there are lanes, from the phis as they are bound. Returns their next values, and adds to
    /// `exits` the blocks in which the rounds have been given up with nothing done.
    pub(in crate::passes) fn vector_round(&mut self, plan: &Plan, exits: &mut Vec<BlockId>) -> Flow<Row> {
        let (old, mut spans) = (self.old, HashMap::new());
        for &value in &plan.body.nodes {
            match plan.roles[&value] {
                Role::Lanes if plan.strides.contains_key(&value) => {
                    self.map[value.index()] = self.strided_load(plan, value, &mut spans)
                }
                Role::Lanes => self.map[value.index()] = self.compute(plan, value),
                Role::Exit(cond) => self.pass_exit(plan, value, cond, exits)?,
                _ => {}
            }
        }
        if plan.is_serial() {
            self.run_serially(plan);
        }
        let next = |(&phi, &next): (&Value, &Value)| match plan.roles[&phi] {
            Role::Serial => self.value(phi),
            Role::Position | Role::Address => {
                let (_, step) = old.split_constant(next);
                self.b.binary_with(Binary::Add, self.map[phi.index()], step * plan.iterations())
            }
            _ => self.value(next),
        };
        Ok(old[plan.header].phis.iter().zip(&plan.body.next).map(next).collect())
    }

    fn float_in(&mut self, plan: &Plan, vector: Value, lane: i64, ty: Type) -> Value {
        let at = Lanes::At((lane << plan.log_lane_size) as u8);
        self.b.emit(Op::Vector(at, plan.kind(ty), plan.width), ty, &[vector], None)
    }

    /// Takes the serial phis through the rounds.
    fn run_serially(&mut self, plan: &Plan) {
        let (old, is_serial) = (self.old, |value: &&Value| plan.roles[*value] == Role::Serial);
        for round in 0..plan.lanes() {
            let lane = if plan.step > 0 { round } else { plan.lanes() - 1 - round };
            let scalar = |copier: &mut Self, value: Value| {
                let (copy, ty) = (copier.value(value), old[value].ty);
                match plan.roles.get(&value) {
                    Some(Role::Lanes) => copier.float_in(plan, copy, lane, ty),
                    _ => copy,
                }
            };
            for &value in plan.body.nodes.iter().filter(is_serial) {
                let args: Row = old[value].args.iter().map(|&arg| scalar(self, arg)).collect();
                self.map[value.index()] = self.b.emit(old[value].op, old[value].ty, &args, None);
            }
            let steps = old[plan.header].phis.iter().zip(&plan.body.next).filter(|(phi, _)| is_serial(phi));
            let steps: Vec<_> = steps.map(|(&phi, &next)| (phi, scalar(self, next))).collect();
            steps.into_iter().for_each(|(phi, next)| self.map[phi.index()] = next);
        }
    }

    /// Behind the vector loop: turns the vectors in `last` back into totals. `first` is the row before it.
    pub(in crate::passes) fn close_lanes(&mut self, plan: &Plan, first: &Row, last: &Row) -> Row {
        let phis = &self.old[plan.header].phis;
        let close = |(phi, (&first, &last)): (&Value, (&Value, &Value))| {
            let ty = self.b.ty(first);
            let reduce = |op| Op::Vector(Lanes::Reduce(op), plan.kind(ty), plan.width);
            match plan.roles[phi] {
                Role::Total(op) if ty.is_float() => (0..plan.lanes()).fold(first, |total, lane| {
                    let next = self.float_in(plan, last, lane, ty);
                    self.b.binary(op, total, next)
                }),
                Role::Total(op) => {
                    let whole = self.b.append(reduce(op), plan.kind(ty).ty(), &[last], None);
                    let total = if plan.is_exact(ty) { whole } else { self.b.convert(ty, whole) };
                    self.b.binary(op, first, total)
                }
                Role::Polynomial(factor) => {
                    let weights = self.vector(plan, Lanes::Powers(factor), Kind::Int, &[]);
                    let terms = self.vector(plan, Lanes::Binary(Binary::Mul), Kind::Int, &[last, weights]);
                    self.b.append(reduce(Binary::Add), ty, &[terms], None)
                }
                _ => last,
            }
        };
        phis.iter().zip(first.iter().zip(last)).map(close).collect()
    }
}
