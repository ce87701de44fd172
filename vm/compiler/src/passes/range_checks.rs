//! Replaces a loop's checks on a linear function of its counter by tests of the first and the last iteration.

use super::copy::Copier;
use super::loops::{Counter, Loop, step_of};
use crate::build::{Fact, Flow, Test};
use crate::ir::*;

const MIN_TRIPS: f32 = 4.0;

/// How deep an index's expression may be, and the largest factor in it. Together they keep it within a `Long`.
const MAX_DEPTH: u32 = 4;
const MAX_FACTOR: i64 = 64;

/// A guard inside the loop, and the reason for which its replacement would deoptimise.
pub(super) type Check = (Value, Reason);

impl Copier<'_> {
    /// Proves what it can of a loop's counter, and then replaces those of `checks` that it can.
    pub(super) fn hoist_range_checks(&mut self, found: &Loop, mut checks: Vec<Check>, state: StateId) -> Flow {
        let old = self.old;
        let Some(counter) = self.establish_counter(found, state)? else { return Ok(()) };
        let (first, limit) = (self.value(counter.phi), self.value(counter.limit));
        checks.retain(|&(check, _)| self.is_range_check(found, counter, check));
        let is_counter = |check: Value| {
            old[check].args[0] == counter.phi && old[check].op == Op::Guard(Cond::Below, Reason::BoundsCheck)
        };
        if let Some(&(_, reason)) = checks.iter().find(|check| counter.step > 0 && is_counter(check.0)) {
            // Addressing gains from knowing this in the loop, which it would not if the test were skipped with the loop.
            let test = Test(Cond::Ge, first, self.b.int(0));
            self.guard_if_possible(test, reason, state)?;
            // The builder then sees for itself which checks follow from the loop's test.
            if counter.cond == Cond::Lt {
                checks.retain(|&(check, _)| !is_counter(check) || self.value(old[check].args[1]) != limit);
            }
        }
        checks.retain(|&(check, _)| {
            let repeats_test = old[check].args[0] == counter.phi && self.value(old[check].args[1]) == limit;
            !(repeats_test && matches!(old[check].op, Op::Guard(cond, _) if cond == counter.cond))
        });
        if checks.is_empty() || found.trips < MIN_TRIPS {
            return Ok(());
        }
        let [entered, skipped] = self.b.branch(Test(counter.cond, first, limit), 0.95);
        let mut edges: Vec<_> = skipped.map(|block| (block, [Value::NONE])).into_iter().collect();
        if let Some(entered) = entered {
            self.b.switch_to(entered);
            if self.test_extremes(found, counter, &checks, state).is_ok() {
                edges.push((self.b.block(), [Value::NONE]));
            }
        }
        checks.iter().for_each(|check| self.is_moved[check.0.index()] = true);
        self.b.merge_values(&edges).map(drop)
    }

    /// Returns whether the test holds from here on.
    pub(super) fn guard_if_possible(&mut self, test: Test, reason: Reason, state: StateId) -> Flow<bool> {
        if self.b.decide(test) == Ok(false) {
            return Ok(false);
        }
        self.b.guard(test, reason, |_| state).map(|()| true)
    }

    /// Makes sure that the counter runs from its first value to an invariant limit without overflowing.
    fn establish_counter(&mut self, found: &Loop, state: StateId) -> Flow<Option<Counter>> {
        let is_usable =
            |counter: &Counter| self.old[counter.phi].ty == Type::Int && self.is_invariant(found, counter.limit);
        let (unequal, ordered) = (found.unequal_counter.filter(is_usable), found.counter.filter(is_usable));
        if let Some(counter) = unequal {
            let test = Test(counter.not_past(), self.value(counter.phi), self.value(counter.limit));
            if self.guard_if_possible(test, Reason::Hoisted, state)? {
                self.established = Some(counter);
                return Ok(Some(counter));
            }
        }
        let Some(counter) = ordered else { return Ok(None) };
        let limit = self.value(counter.limit);
        let (cond, end) = if counter.step > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
        let has_room = Test(cond, limit, self.b.int(end - counter.step as i32));
        let is_safe = counter.never_overflows(Type::Int, self.b.fact(limit))
            || self.guard_if_possible(has_room, Reason::Hoisted, state)?;
        Ok(is_safe.then_some(counter))
    }

    /// Whether a guard compares a linear function of the counter with an invariant, once the loop's test has passed.
    fn is_range_check(&self, found: &Loop, counter: Counter, check: Value) -> bool {
        let (node, test) = (&self.old[check], &self.old[counter.test]);
        let is_after_test = match node.block == test.block {
            true => self.old.values(node.block).find(|value| [check, counter.test].contains(value)) != Some(check),
            false => self.loops.dominates(test.block, node.block),
        };
        matches!(node.op, Op::Guard(Cond::Below | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge, _))
            && is_after_test
            && self.is_invariant(found, node.args[1])
            && self.slope(found, node.args[0]).is_some_and(|slope| slope != 0)
    }

    /// How much an `Int` grows with each iteration, if that is constant.
    pub(super) fn slope(&self, found: &Loop, value: Value) -> Option<i64> {
        self.slope_within(found, value, MAX_DEPTH)
    }

    fn slope_within(&self, found: &Loop, value: Value, depth: u32) -> Option<i64> {
        let node = &self.old[value];
        let slope = |position: usize| self.slope_within(found, node.args[position], depth.checked_sub(1)?);
        let constant = || self.old.constant(node.args[1]);
        let factor = match node.op {
            _ if node.ty != Type::Int => return None,
            _ if self.is_invariant(found, value) => return Some(0),
            Op::Phi => return step_of(self.old, found, value).filter(|step| step.abs() <= MAX_FACTOR),
            Op::Binary(Binary::Add) => return Some(slope(0)? + slope(1)?),
            Op::Binary(Binary::Sub) => return Some(slope(0)? - slope(1)?),
            Op::Binary(Binary::Mul) => constant()?,
            Op::Binary(Binary::Shl) => 1 << (constant()? & 31),
            _ => return None,
        };
        (factor.abs() <= MAX_FACTOR).then(|| Some(slope(0)? * factor))?
    }

    /// A linear function in the first iteration, as a `Long` that has not overflowed.
    fn first_value(&mut self, found: &Loop, value: Value) -> Value {
        let node = &self.old[value];
        match node.op {
            Op::Binary(op) if !self.is_invariant(found, value) => {
                let a = self.first_value(found, node.args[0]);
                let b =
                    if op == Binary::Shl { self.value(node.args[1]) } else { self.first_value(found, node.args[1]) };
                self.b.binary(op, a, b)
            }
            _ => self.widened(value),
        }
    }

    fn widened(&mut self, old: Value) -> Value {
        let value = self.value(old);
        self.b.convert(Type::Long, value)
    }

    /// How many steps the counter takes from the first iteration to the last, as a `Long`, if there is any iteration.
    pub(super) fn steps_to_last_iteration(&mut self, counter: Counter) -> Value {
        let (first, limit) = (self.widened(counter.phi), self.widened(counter.limit));
        let (low, high) = if counter.step > 0 { (first, limit) } else { (limit, first) };
        let span = self.b.binary(Binary::Sub, high, low);
        let span = self.b.binary_with(Binary::Add, span, -i64::from(matches!(counter.cond, Cond::Lt | Cond::Gt)));
        self.b.binary_with(Binary::Div, span, counter.step.abs())
    }

    fn test_extremes(&mut self, found: &Loop, counter: Counter, checks: &[Check], state: StateId) -> Flow {
        let steps = self.steps_to_last_iteration(counter);
        self.b.refine(steps, Fact::range(0, u32::MAX.into()));
        for &(check, reason) in checks {
            let node = &self.old[check];
            let (Op::Guard(cond, _), Some(slope)) = (node.op, self.slope(found, node.args[0])) else { continue };
            let (start, growth) =
                (self.first_value(found, node.args[0]), self.b.binary_with(Binary::Mul, steps, slope));
            let end = self.b.binary(Binary::Add, start, growth);
            let (lowest, highest) = if slope > 0 { (start, end) } else { (end, start) };
            let bound = self.widened(node.args[1]);
            let [min, zero, max] = [i32::MIN, 0, i32::MAX].map(|constant| self.b.long(constant.into()));
            let tests = match cond {
                Cond::Below => [Test(Cond::Ge, lowest, zero), Test(Cond::Lt, highest, bound)],
                Cond::Lt | Cond::Le => [Test(Cond::Ge, lowest, min), Test(cond, highest, bound)],
                _ => [Test(cond, lowest, bound), Test(Cond::Le, highest, max)],
            };
            tests.into_iter().try_for_each(|test| self.b.guard(test, reason, |_| state))?;
        }
        Ok(())
    }

    /// Keeps what a guard that has been moved would have taught about its index.
    pub(super) fn pass_moved_node(&mut self, node: &Node) {
        if let Op::Guard(cond, _) = node.op
            && self.old[node.args[0]].ty == Type::Int
            && !matches!(cond, Cond::Subtype | Cond::NotSubtype)
        {
            let test = self.test(cond, node);
            self.b.assume(test);
        }
    }
}
