//! Replaces a loop's checks on a linear function of its counter by tests of the first and the last iteration.

use super::copy::{Copier, Row};
use super::loops::{Counter, Loop, step_of};
use crate::build::{Fact, Flow, Test};
use crate::ir::*;

const MIN_TRIPS: f32 = 4.0;

/// How deep an index's expression may be.
const MAX_DEPTH: u32 = 6;
/// Together these keep an index's growth over a whole loop within a `Long`.
const MAX_SLOPE: i64 = 1 << 20;
const MAX_SPAN: i64 = 1 << 42;

/// What a guard asks of a linear function of the counter.
#[derive(Clone, Copy)]
enum Demand {
    /// That it stands so to an invariant.
    Compares(Cond, Value),
    /// That it has none of these low bits, which no iteration changes.
    Aligned(i64),
}

/// A guard inside the loop, and the reason for which its replacement would deoptimise.
pub(super) type Check = (Value, Reason);

impl Copier<'_> {
    /// Proves what it can of a loop's counter, and then replaces those of `checks` that it can.
    pub(super) fn hoist_range_checks(&mut self, found: &Loop, mut checks: Vec<Check>, state: StateId) -> Flow {
        let old = self.old;
        let Some(counter) = self.establish_counter(found, state)? else { return Ok(()) };
        let (first, limit) = (self.value(counter.phi), self.value(counter.limit));
        checks.retain(|&(check, _)| check != counter.test && self.demand(found, &old[check]).is_some());
        let early: Vec<Check> = checks.extract_if(.., |check| !self.is_after_test(counter, check.0)).collect();
        self.hoist_early_checks(found, counter, &early, state)?;
        let is_counter = |check: Value| {
            old[check].args[0] == counter.phi && old[check].op == Op::Guard(Cond::Below, Reason::BoundsCheck)
        };
        if let Some(&(_, reason)) = checks.iter().find(|check| counter.step > 0 && is_counter(check.0)) {
            // Addressing gains from knowing this in the loop, which it would not if the test were skipped with the loop.
            let test = Test(Cond::Ge, first, self.b.bits(old[counter.phi].ty, 0));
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
            if self.test_iterations(found, counter, &checks, state).is_ok() {
                edges.push((self.b.block(), [Value::NONE]));
            }
        }
        checks.iter().for_each(|check| self.is_moved[check.0.index()] = true);
        self.b.merge_values(&edges).map(drop)
    }

    /// Checks in front of the loop's test also see the value that fails it. Another exit may be there to prevent that.
    fn hoist_early_checks(&mut self, found: &Loop, counter: Counter, checks: &[Check], state: StateId) -> Flow {
        let FrameState { method, bci, .. } = self.b.graph[state];
        let is_wanted = !checks.is_empty() && found.trips >= MIN_TRIPS && self.old[counter.phi].ty == Type::Int;
        if !is_wanted || self.b.host.has_trapped(method, bci, Reason::HoistedEagerly) {
            return Ok(());
        }
        let steps = self.trips(counter);
        self.b.refine(steps, Fact::range(0, u32::MAX.into()));
        for &(check, _) in checks {
            self.test_extremes(found, (counter, steps), (check, Reason::HoistedEagerly), state)?;
            self.is_moved[check.index()] = true;
        }
        Ok(())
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
        let is_usable = |counter: &Counter| self.is_invariant(found, counter.limit);
        let (unequal, ordered) = (found.unequal_counter.filter(is_usable), found.counter.filter(is_usable));
        if let Some(counter) = unequal {
            let test = Test(counter.not_past(), self.value(counter.phi), self.value(counter.limit));
            if self.guard_if_possible(test, Reason::Hoisted, state)? {
                self.established = Some(counter);
                return Ok(Some(counter));
            }
        }
        let Some(counter) = ordered else { return Ok(None) };
        let (ty, limit) = (self.old[counter.phi].ty, self.value(counter.limit));
        let (cond, end) = if counter.step > 0 { (Cond::Le, Fact::of(ty).high) } else { (Cond::Ge, Fact::of(ty).low) };
        let has_room = Test(cond, limit, self.b.bits(ty, end - counter.step));
        let is_safe = counter.never_overflows(ty, self.b.fact(limit))
            || self.guard_if_possible(has_room, Reason::Hoisted, state)?;
        Ok(is_safe.then_some(counter))
    }

    fn is_after_test(&self, counter: Counter, check: Value) -> bool {
        let (node, test) = (&self.old[check], &self.old[counter.test]);
        match node.block == test.block {
            true => self.old.values(node.block).find(|value| [check, counter.test].contains(value)) != Some(check),
            false => self.loops.dominates(test.block, node.block),
        }
    }

    /// The linear function that a guard tests, and how.
    fn demand(&self, found: &Loop, guard: &Node) -> Option<(Value, Demand)> {
        let (old, Op::Guard(cond, _), &[tested, other]) = (self.old, guard.op, &guard.args[..]) else { return None };
        let (index, demand) = match cond {
            Cond::Below | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge if self.is_invariant(found, other) => {
                (tested, Demand::Compares(cond, other))
            }
            Cond::Eq if old.constant(other) == Some(0) && old[tested].op == Op::Binary(Binary::And) => {
                (old[tested].args[0], Demand::Aligned(old.constant(old[tested].args[1])?))
            }
            _ => return None,
        };
        let slope = self.slope(found, index).filter(|&slope| slope != 0)?;
        let changes_bits =
            matches!(demand, Demand::Aligned(mask) if mask & mask.wrapping_add(1) != 0 || slope & mask != 0);
        (!changes_bits).then_some((index, demand))
    }

    /// How much an integer grows with each iteration, if that is constant. It may wrap around, and is right only while
    /// the `Int`s that are widened within it do not.
    pub(super) fn slope(&self, found: &Loop, value: Value) -> Option<i64> {
        self.slope_within(found, value, MAX_DEPTH)
    }

    fn slope_within(&self, found: &Loop, value: Value, depth: u32) -> Option<i64> {
        let node = &self.old[value];
        let slope = |position: usize| self.slope_within(found, node.args[position], depth.checked_sub(1)?);
        let constant = || self.old.constant(node.args[1]);
        let result = match node.op {
            _ if !matches!(node.ty, Type::Int | Type::Long) => return None,
            _ if self.is_invariant(found, value) => 0,
            Op::Phi => step_of(self.old, found, value)?,
            Op::Unary(Unary::Convert) => slope(0)?,
            Op::Binary(Binary::Add) => slope(0)? + slope(1)?,
            Op::Binary(Binary::Sub) => slope(0)? - slope(1)?,
            Op::Binary(Binary::Mul) => constant()?.checked_mul(slope(0)?)?,
            Op::Binary(Binary::Shl) => (1 << constant().filter(|count| (0..31).contains(count))?) * slope(0)?,
            _ => return None,
        };
        (-MAX_SLOPE..=MAX_SLOPE).contains(&result).then_some(result)
    }

    /// A linear function of the header's phis as they are bound. `varies` tells its nodes from the invariants.
    pub(super) fn evaluate(&mut self, value: Value, varies: &impl Fn(&Self, Value) -> bool) -> Value {
        let node = &self.old[value];
        if node.op == Op::Phi || !varies(self, value) {
            return self.value(value);
        }
        let args: Row = node.args.iter().map(|&arg| self.evaluate(arg, varies)).collect();
        self.b.emit(node.op, node.ty, &args, None)
    }

    fn first_value(&mut self, found: &Loop, value: Value) -> Value {
        self.evaluate(value, &|copier, value| !copier.is_invariant(found, value))
    }

    fn as_long(&mut self, value: Value) -> Value {
        if self.b.ty(value) == Type::Long { value } else { self.b.convert(Type::Long, value) }
    }

    /// How far the counter's last value can be from its first, as an unsigned `Long`, if there is any iteration.
    fn span(&mut self, counter: Counter) -> Value {
        let [first, limit] = [counter.phi, counter.limit].map(|end| self.value(end));
        let [first, limit] = [first, limit].map(|end| self.as_long(end));
        let (low, high) = if counter.step > 0 { (first, limit) } else { (limit, first) };
        let span = self.b.binary(Binary::Sub, high, low);
        self.b.binary_with(Binary::Add, span, -i64::from(matches!(counter.cond, Cond::Lt | Cond::Gt)))
    }

    /// How often an `Int` counter passes its test, as a `Long`.
    pub(super) fn trips(&mut self, counter: Counter) -> Value {
        let (span, entered) =
            (self.span(counter), Test(counter.cond, self.value(counter.phi), self.value(counter.limit)));
        let steps = self.b.binary_with(Binary::Div, span, counter.step.abs());
        let (trips, none) = (self.b.binary_with(Binary::Add, steps, 1), self.b.long(0));
        self.b.select(entered, trips, none)
    }

    /// Replaces the checks of a loop that is entered.
    fn test_iterations(&mut self, found: &Loop, counter: Counter, checks: &[Check], state: StateId) -> Flow {
        let span = self.span(counter);
        if self.old[counter.phi].ty == Type::Long {
            let is_short = Test(Cond::Below, span, self.b.long(MAX_SPAN));
            let is_eager = checks.iter().any(|check| check.1 == Reason::HoistedEagerly);
            self.b.guard(is_short, if is_eager { Reason::HoistedEagerly } else { Reason::Hoisted }, |_| state)?;
        } else {
            self.b.refine(span, Fact::range(0, u32::MAX.into()));
        }
        let steps = self.b.binary_with(Binary::Div, span, counter.step.abs());
        checks.iter().try_for_each(|&check| self.test_extremes(found, (counter, steps), check, state))
    }

    /// Replaces a check that is made on the counter's first value, and after each of so many steps.
    fn test_extremes(&mut self, found: &Loop, run: (Counter, Value), (check, reason): Check, state: StateId) -> Flow {
        let Some((index, demand)) = self.demand(found, &self.old[check]) else { return Ok(()) };
        let mut tests = Vec::new();
        let (lowest, highest) = self.extremes(found, run, index, &mut tests);
        let zero = self.b.long(0);
        let mut bound = |old| {
            let bound = self.value(old);
            self.as_long(bound)
        };
        match demand {
            Demand::Compares(Cond::Below, limit) => {
                tests.extend([Test(Cond::Ge, lowest, zero), Test(Cond::Lt, highest, bound(limit))]);
            }
            Demand::Compares(cond @ (Cond::Lt | Cond::Le), limit) => tests.push(Test(cond, highest, bound(limit))),
            Demand::Compares(cond, limit) => tests.push(Test(cond, lowest, bound(limit))),
            Demand::Aligned(mask) => tests.push(Test(Cond::Eq, self.b.binary_with(Binary::And, lowest, mask), zero)),
        }
        // The check itself often shows that nothing wraps around.
        tests.into_iter().rev().try_for_each(|test| self.b.guard(test, reason, |_| state))
    }

    /// The least and the greatest value of a linear function as `Long`s, provided that the `tests` it adds hold.
    fn extremes(&mut self, found: &Loop, run: (Counter, Value), index: Value, tests: &mut Vec<Test>) -> (Value, Value) {
        let (counter, steps) = run;
        self.keep_widenings_exact(found, run, index, tests);
        let (first, slope) = (self.first_value(found, index), self.slope(found, index).expect("it is linear"));
        let (start, growth) = (self.as_long(first), self.b.binary_with(Binary::Mul, steps, slope));
        let end = self.b.binary(Binary::Add, start, growth);
        let (lowest, highest) = if slope > 0 { (start, end) } else { (end, start) };
        // None of these may wrap around on its way.
        match self.old[index].ty {
            _ if index == counter.phi => {}
            Type::Int if slope > 0 => tests.push(Test(Cond::Le, highest, self.b.long(i32::MAX.into()))),
            Type::Int => tests.push(Test(Cond::Ge, lowest, self.b.long(i32::MIN.into()))),
            _ => tests.push(Test(Cond::Le, lowest, highest)),
        }
        (lowest, highest)
    }

    fn keep_widenings_exact(&mut self, found: &Loop, run: (Counter, Value), value: Value, tests: &mut Vec<Test>) {
        let node = &self.old[value];
        match node.op {
            _ if node.op == Op::Phi || self.is_invariant(found, value) => {}
            Op::Unary(Unary::Convert) if node.ty == Type::Long => _ = self.extremes(found, run, node.args[0], tests),
            _ => node.args.iter().for_each(|&arg| self.keep_widenings_exact(found, run, arg, tests)),
        }
    }

    /// Keeps what a guard that has been moved would have taught about its index.
    pub(super) fn pass_moved_node(&mut self, node: &Node) {
        if let Op::Guard(cond, _) = node.op
            && matches!(self.old[node.args[0]].ty, Type::Int | Type::Long)
            && !matches!(cond, Cond::Subtype | Cond::NotSubtype)
        {
            let test = self.test(cond, node);
            self.b.assume(test);
        }
    }
}
