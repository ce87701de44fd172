//! Deciding tests from what is known, and learning from their outcomes.
//!
//! Two integers or references stand in one of five relations: they are equal, or each of the signed and the unsigned
//! order goes one way or the other. A condition is a set of these, and so is what is known of a pair of values.

use super::{Builder, END, Fact, Test};
use crate::host::ClassId;
use crate::ir::*;

const EQUAL: u8 = 1;
const LESS_BELOW: u8 = 2;
const LESS_ABOVE: u8 = 4;
const GREATER_ABOVE: u8 = 8;
const GREATER_BELOW: u8 = 16;
const LESS: u8 = LESS_BELOW | LESS_ABOVE;
const GREATER: u8 = GREATER_ABOVE | GREATER_BELOW;
const BELOW: u8 = LESS_BELOW | GREATER_BELOW;
const ABOVE: u8 = LESS_ABOVE | GREATER_ABOVE;
const ORDERS: u8 = 31;
/// For hubs, one of these two holds as well.
const SUBTYPE: u8 = 32;
const NOT_SUBTYPE: u8 = 64;
const SUBTYPINGS: u8 = SUBTYPE | NOT_SUBTYPE;

fn relations(cond: Cond) -> u8 {
    match cond {
        Cond::Eq => EQUAL,
        Cond::Ne => LESS | GREATER,
        Cond::Lt => LESS,
        Cond::Le => LESS | EQUAL,
        Cond::Gt => GREATER,
        Cond::Ge => GREATER | EQUAL,
        Cond::Below => BELOW,
        Cond::BelowEq => BELOW | EQUAL,
        Cond::Above => ABOVE,
        Cond::AboveEq => ABOVE | EQUAL,
        Cond::Subtype => SUBTYPE,
        Cond::NotSubtype => NOT_SUBTYPE,
    }
}

fn is_subtyping(cond: Cond) -> bool {
    matches!(cond, Cond::Subtype | Cond::NotSubtype)
}

/// The relations that values from two ranges can stand in.
fn possible(a: Fact, b: Fact) -> u8 {
    let when = |condition, relation| if condition { relation } else { 0 };
    let is_less_with_one_sign =
        |a: Fact, b: Fact| (a.high >= 0 && a.low.max(0) < b.high) || (b.low < 0 && a.low < b.high.min(-1));
    when(a.low <= b.high && b.low <= a.high, EQUAL)
        | when(is_less_with_one_sign(a, b), LESS_BELOW)
        | when(is_less_with_one_sign(b, a), GREATER_ABOVE)
        | when(a.low < 0 && b.high >= 0, LESS_ABOVE)
        | when(b.low < 0 && a.high >= 0, GREATER_BELOW)
}

fn holds_for_floats(cond: Cond, a: f64, b: f64) -> bool {
    match a.partial_cmp(&b) {
        None => matches!(cond, Cond::Ne | Cond::Below | Cond::BelowEq | Cond::Above | Cond::AboveEq),
        Some(order) => cond.holds(order),
    }
}

impl Builder<'_> {
    pub fn negated(&self, Test(cond, a, b): Test) -> Test {
        Test(cond.negated(self.ty(a)), a, b)
    }

    pub fn non_null(&mut self, object: Value) -> Test {
        Test(Cond::Ne, object, self.null())
    }

    pub fn holds(&mut self, test: Test) -> bool {
        self.decide(test) == Ok(true)
    }

    /// The outcome of a test if it is known, and otherwise the test in its simplest form.
    pub fn decide(&mut self, test: Test) -> Result<bool, Test> {
        if is_subtyping(test.0) {
            return self.is_subtype(test.1, test.2).map(|answer| answer == (test.0 == Cond::Subtype)).ok_or(test);
        }
        let mut test = self.oriented(test);
        if let Some(simpler) = self.simpler(test) {
            test = self.oriented(simpler);
        }
        let Test(cond, a, b) = test;
        let ty = self.ty(a);
        if ty.is_float() {
            return self.float(a).zip(self.float(b)).map(|(a, b)| holds_for_floats(cond, a, b)).ok_or(test);
        }
        let known = match ty {
            _ if a == b => EQUAL,
            Type::Ref => self.reference_relations(a, b),
            _ if self.is_other_hub(a, b) => LESS | GREATER,
            _ => possible(self.fact(a), self.fact(b)),
        };
        let verdict = |known: u8| match known & relations(cond) {
            0 => Ok(false),
            shared if shared == known & ORDERS => Ok(true),
            _ => Err(test),
        };
        verdict(known).or_else(|_| {
            let related = self.relation(a, b);
            // Where only one order is possible, say so: loops are recognised by such tests.
            let ordered = match (cond, related & LESS == 0, related & GREATER == 0) {
                (Cond::Ne, true, _) => Cond::Gt,
                (Cond::Ne, _, true) => Cond::Lt,
                (Cond::Eq, true, _) => Cond::Le,
                (Cond::Eq, _, true) => Cond::Ge,
                _ => cond,
            };
            verdict(known & related).map_err(|_| {
                if self.graph[a].op == Op::Phi || self.graph[b].op == Op::Phi { Test(ordered, a, b) } else { test }
            })
        })
    }

    /// Puts a constant, or else the newer value, on the right.
    fn oriented(&self, Test(cond, a, b): Test) -> Test {
        let rank = |value: Value| (matches!(self.graph[value].op, Op::Const(_)), self.graph[value].op.is_floating());
        if rank(a) > rank(b) { Test(cond.swapped(), b, a) } else { Test(cond, a, b) }
    }

    /// Whether a select's test can be made here. What `refersTo` loads has had no barrier, so it must not be kept
    /// beyond its comparison.
    fn can_repeat_test(&self, select: Value) -> bool {
        let is_referent =
            |&arg: &Value| self.graph[arg].op == Op::Load(Access::new(Kind::Ref, Location::Any, self.layout.referent));
        self.graph[self.block].nodes.last() == Some(&select) || !self.graph[select].args.iter().any(is_referent)
    }

    /// Looks through a value that only stands for the outcome of another test.
    fn simpler(&mut self, Test(cond, a, b): Test) -> Option<Test> {
        let node = &self.graph[a];
        let constant = self.graph.constant(b).filter(|_| matches!(node.ty, Type::Int | Type::Long));
        match node.op {
            Op::Compare { unordered } if constant == Some(0) => {
                let (x, y) = (node.args[0], node.args[1]);
                let cond = match (cond, self.ty(x).is_float() && unordered < 0, self.ty(x).is_float() && unordered > 0)
                {
                    (Cond::Lt, true, _) => Cond::Below,
                    (Cond::Le, true, _) => Cond::BelowEq,
                    (Cond::Gt, _, true) => Cond::Above,
                    (Cond::Ge, _, true) => Cond::AboveEq,
                    _ if cond.is_signed() => cond,
                    _ => return None,
                };
                Some(Test(cond, x, y))
            }
            Op::Select(inner) if constant.is_some() && self.can_repeat_test(a) => {
                let inner = Test(inner, node.args[0], node.args[1]);
                let outcome = |arm| {
                    self.graph.constant(arm).map(|_| possible(self.fact(arm), self.fact(b)) & relations(cond) != 0)
                };
                match (outcome(node.args[2])?, outcome(node.args[3])?) {
                    (true, false) => Some(inner),
                    (false, true) => Some(self.negated(inner)),
                    _ => None,
                }
            }
            Op::Binary(Binary::Sub) if constant == Some(0) && matches!(cond, Cond::Eq | Cond::Ne) => {
                let (dividend, mask) = self.as_masked_remainder(a)?;
                Some(Test(cond, self.binary_with(Binary::And, dividend, mask), b))
            }
            // A hash masked by `length - 1` is in bounds unless the length is zero.
            Op::Binary(Binary::And) if cond == Cond::Below && node.ty == Type::Int => {
                let is_mask = node.args.iter().any(|&mask| self.graph.split_constant(mask) == (b, -1));
                is_mask.then(|| Test(Cond::Ne, b, self.int(0)))
            }
            Op::Unary(Unary::Convert) if node.ty == Type::Long && self.ty(node.args[0]) == Type::Int => {
                let x = node.args[0];
                let y = match constant {
                    Some(constant) => self.int(i32::try_from(constant).ok()?),
                    None => self.widened_from(b)?,
                };
                Some(Test(cond, x, y))
            }
            // Mirrors are equal exactly if their hubs are.
            Op::LoadRoot => {
                let hub = self.hub_of_mirror(a)?;
                let other = match self.as_object(b) {
                    Some(mirror) => self.hub(self.host.mirrored_class(mirror)?),
                    None => self.hub_of_mirror(b)?,
                };
                Some(Test(cond, hub, other))
            }
            _ => None,
        }
    }

    fn reference_relations(&self, a: Value, b: Value) -> u8 {
        let (x, y) = (self.fact(a), self.fact(b));
        let are_distinct = x.low > y.high
            || y.low > x.high
            || self.are_distinct_objects(a, b)
            || (x.low + y.low > 0 && x.is_exact && y.is_exact && x.class != y.class);
        match () {
            _ if x.high + y.high == 0 => EQUAL,
            _ if are_distinct => LESS | GREATER,
            _ => ORDERS,
        }
    }

    /// The object whose hub a value is, and the class that another value is the constant hub of.
    fn class_test(&self, hub: Value, class: Value) -> Option<(Value, ClassId)> {
        let node = &self.graph[hub];
        let class = self.graph.constant(class).filter(|_| node.op == Op::HubOf)?;
        Some((node.args[0], ClassId(class as u32)))
    }

    fn is_other_hub(&self, a: Value, b: Value) -> bool {
        self.class_test(a, b).is_some_and(|(object, class)| {
            self.fact(object).class.is_some_and(|known| !self.host.is_subtype(class, known))
        })
    }

    fn is_subtype(&self, a: Value, b: Value) -> Option<bool> {
        if let (Some(a), Some(b)) = (self.graph.constant(a), self.graph.constant(b)) {
            return Some(self.host.is_subtype(ClassId(a as u32), ClassId(b as u32)));
        }
        let by_fact = self.class_test(a, b).and_then(|(object, class)| self.is_instance(object, class));
        by_fact.or(match self.relation(a, b) & SUBTYPINGS {
            _ if a == b => Some(true),
            SUBTYPE => Some(true),
            NOT_SUBTYPE => Some(false),
            _ => None,
        })
    }

    fn relation(&self, a: Value, b: Value) -> u8 {
        let head = self.related.get(&(a, b)).copied().unwrap_or(END);
        self.relations.find(head, &self.on_path).unwrap_or(ORDERS | SUBTYPINGS)
    }

    fn relate(&mut self, cond: Cond, a: Value, b: Value) {
        let allowed = relations(cond) | if is_subtyping(cond) { ORDERS } else { SUBTYPINGS };
        let head = self.related.entry((a, b)).or_insert(END);
        let known = self.relations.find(*head, &self.on_path).unwrap_or(ORDERS | SUBTYPINGS);
        self.relations.push(head, self.block, known & allowed);
    }

    /// Learns that a test holds from here on.
    pub fn assume(&mut self, Test(cond, a, b): Test) {
        let ty = self.ty(a);
        if ty.is_float() {
            return;
        }
        if ty == Type::Ref && self.graph.constant(b).is_some() {
            return self.refine(a, if cond == Cond::Eq { Fact::NULL } else { Fact::NON_NULL });
        }
        self.relate(cond, a, b);
        if let Some((object, class)) = self.class_test(a, b) {
            match cond {
                Cond::Subtype => self.refine(object, self.instance_of(class)),
                Cond::Eq => self.refine(object, Fact::exactly(class)),
                _ => {}
            }
        } else if !is_subtyping(cond) {
            if !self.graph[b].op.is_floating() {
                self.relate(cond.swapped(), b, a);
            }
            if ty != Type::Ref {
                self.narrow(cond, a, self.fact(b));
                self.narrow(cond.swapped(), b, self.fact(a));
            }
        }
    }

    /// Narrows the range of `value`, given that `value cond other`.
    fn narrow(&mut self, cond: Cond, value: Value, other: Fact) {
        let Fact { low, high, .. } = self.fact(value);
        let (low, high) = match cond {
            Cond::Eq => (other.low, other.high),
            Cond::Ne if other.low == other.high && low < high => {
                (low + i64::from(low == other.low), high - i64::from(high == other.low))
            }
            Cond::Lt => (low, other.high.saturating_sub(1)),
            Cond::Le => (low, other.high),
            Cond::Gt => (other.low.saturating_add(1), high),
            Cond::Ge => (other.low, high),
            Cond::Below if other.low >= 0 => (0, other.high - 1),
            Cond::BelowEq if other.low >= 0 => (0, other.high),
            Cond::Above if low >= 0 => (other.low.max(0).saturating_add(1), high),
            Cond::AboveEq if low >= 0 => (other.low, high),
            _ => return,
        };
        self.refine(value, Fact::range(low, high));
    }

    /// `x` if the test holds, and otherwise `y`.
    pub fn select(&mut self, test: Test, x: Value, y: Value) -> Value {
        let Test(cond, a, b) = match self.decide(test) {
            _ if x == y => return x,
            Ok(holds) => return if holds { x } else { y },
            Err(test) => test,
        };
        if matches!(self.ty(a), Type::Int | Type::Long) && ((a, b) == (x, y) || (a, b) == (y, x)) {
            match (cond, a == x) {
                (Cond::Lt | Cond::Le, true) | (Cond::Gt | Cond::Ge, false) => return self.binary(Binary::Min, a, b),
                (Cond::Lt | Cond::Le, false) | (Cond::Gt | Cond::Ge, true) => return self.binary(Binary::Max, a, b),
                _ => {}
            }
        }
        let value = self.numbered(Op::Select(cond), self.ty(x), &[a, b, x, y]);
        self.refine_result(value, self.join_fact(Some(self.fact(x)), y))
    }

    /// 1 if the test holds, and otherwise 0.
    pub fn flag(&mut self, test: Test) -> Value {
        let (one, zero) = (self.int(1), self.int(0));
        self.select(test, one, zero)
    }

    pub fn compare(&mut self, a: Value, b: Value, unordered: i8) -> Value {
        let order = match (self.graph.constant(a), self.graph.constant(b)) {
            (Some(x), Some(y)) if !self.ty(a).is_float() => x.cmp(&y) as i8,
            (Some(_), Some(_)) => self.float(a).partial_cmp(&self.float(b)).map_or(unordered, |order| order as i8),
            _ => {
                let value = self.numbered(Op::Compare { unordered }, Type::Int, &[a, b]);
                return self.refine_result(value, Fact::range(-1, 1));
            }
        };
        self.int(order.into())
    }
}
