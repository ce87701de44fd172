//! Moves invariant computations, loads and guards in front of a loop, and replaces its range checks by tests of the
//! first and the last index.
//!
//! A moved guard can fail where the loop itself would not have, since the loop may end sooner or not run at all. It
//! then deoptimises to the start of the loop, and the next compilation leaves that loop's guards alone.

use hashbrown::HashSet;

use super::copy::Copier;
use super::loops::{Counter, Loop};
use crate::build::{Fact, Flow, Test};
use crate::ir::*;

/// For each iteration: how often a block must run for its computations to move, and for its guards.
const COMPUTATION_SHARE: f32 = 0.2;
const GUARD_SHARE: f32 = 0.9;

const MIN_TRIPS: f32 = 1.5;
const MIN_TRIPS_FOR_RANGES: f32 = 4.0;

/// How deep an index's expression may be.
const MAX_TERMS: u32 = 4;

impl Copier<'_> {
    pub(super) fn hoist(&mut self, found: &Loop) -> Flow {
        let old = self.old;
        let Some(start) = found.poll.and_then(|poll| old[poll].state).filter(|_| found.trips >= MIN_TRIPS) else {
            return Ok(());
        };
        let may_speculate = !self.b.host.has_trapped(old[start].method, old[start].bci, Reason::Hoisted);
        let state = self.entry_state(found).filter(|_| may_speculate);
        // Objects whose class or nullness the loop itself tests. A load from one may rely on that test.
        let mut tested = HashSet::new();
        let mut checks = Vec::new();
        for &block in &old.order[found.ranks.clone()] {
            let always_runs = self.loops.always_runs(old, found, block);
            let share = if always_runs { 1.0 } else { old[block].frequency / old[found.header].frequency };
            for value in old[block].nodes.iter().copied().chain([old[block].terminator]) {
                let node = &old[value];
                if self.is_moved[value.index()] {
                    continue;
                }
                let is_invariant = node.args.iter().all(|&arg| self.is_invariant(found, arg));
                match (node.op, state) {
                    (Op::Guard(cond, _), Some(state)) if is_invariant && share >= GUARD_SHARE => {
                        let test = self.test(cond, node);
                        if self.b.decide(test) == Ok(false) {
                            tested.extend(self.subject(node));
                        } else {
                            self.b.guard(test, Reason::Hoisted, |_| state)?;
                            self.is_moved[value.index()] = true;
                        }
                    }
                    (Op::Guard(..) | Op::If(_), _) => {
                        tested.extend(self.subject(node));
                        checks.extend((share >= GUARD_SHARE && node.state.is_some()).then_some(value));
                    }
                    _ if is_invariant && share >= COMPUTATION_SHARE && self.can_move(found, node, &tested) => {
                        self.copy_node(value)?;
                        self.is_moved[value.index()] = true;
                    }
                    _ => {}
                }
            }
        }
        let counter =
            found.counter.filter(|counter| old[counter.phi].ty == Type::Int && self.is_invariant(found, counter.limit));
        match counter.zip(state) {
            Some((counter, state)) => self.hoist_range_checks(found, counter, checks, state),
            None => Ok(()),
        }
    }

    /// The object that a test tells the class or the nullness of.
    fn subject(&self, test: &Node) -> Option<Value> {
        let first = &self.old[test.args[0]];
        match first.op {
            Op::HubOf => Some(first.args[0]),
            _ => (first.ty == Type::Ref && self.old.constant(test.args[1]).is_some()).then_some(test.args[0]),
        }
    }

    /// Whether a node with invariant arguments gives the same result in front of the loop, and cannot fault there.
    fn can_move(&mut self, found: &Loop, node: &Node, tested: &HashSet<Value>) -> bool {
        let is_present = |copier: &mut Self| {
            let base = copier.value(node.args[0]);
            copier.b.fact(base).low > 0
        };
        match node.op {
            Op::Binary(Binary::Div | Binary::Rem) if !node.ty.is_float() => {
                let test = Test(Cond::Ne, self.value(node.args[1]), self.b.bits(node.ty, 0));
                self.b.holds(test)
            }
            Op::HubOf => is_present(self),
            Op::Load(access) if access.order != Order::Plain || access.location == Location::Any => false,
            Op::Load(_) if self.old[node.args[0]].ty != Type::Ref => self.old[node.args[0]].op == Op::HubOf,
            Op::Load(access) => {
                !found.writes.may_change(access)
                    && !tested.contains(&node.args[0])
                    && is_present(self)
                    && (access.location != Location::Element || self.is_in_bounds(access, node))
            }
            op => op.is_pure(),
        }
    }

    fn is_in_bounds(&mut self, access: Access, load: &Node) -> bool {
        let element = self.b.element(access.kind);
        let extra = i64::from((access.offset - element.offset) >> element.scale);
        let index = load.args.get(1).map(|&index| self.value(index));
        if access.holder != element.holder
            || index.is_some_and(|index| self.b.ty(index) != Type::Int || self.b.fact(index).low < 0)
        {
            return false;
        }
        let (array, index) = (self.value(load.args[0]), index.unwrap_or_else(|| self.b.int(0)));
        let test = Test(Cond::Below, self.b.binary_with(Binary::Add, index, extra), self.b.array_length(array));
        self.b.holds(test)
    }

    fn hoist_range_checks(&mut self, found: &Loop, counter: Counter, mut checks: Vec<Value>, state: StateId) -> Flow {
        let old = self.old;
        let (first, limit) = (self.value(counter.phi), self.value(counter.limit));
        if !counter.never_overflows(Type::Int, self.b.fact(limit)) {
            let (cond, end) = if counter.step > 0 { (Cond::Le, i32::MAX) } else { (Cond::Ge, i32::MIN) };
            let test = Test(cond, limit, self.b.int(end - counter.step as i32));
            if self.b.decide(test) == Ok(false) {
                return Ok(());
            }
            self.b.guard(test, Reason::Hoisted, |_| state)?;
        }
        checks.retain(|&check| self.is_range_check(found, counter, check));
        // An index that is the counter is best known not to be negative, whether or not the loop is entered.
        let is_counter = |check: &Value| {
            old[*check].args[0] == counter.phi && old[*check].op == Op::Guard(Cond::Below, Reason::BoundsCheck)
        };
        if counter.step > 0 && checks.iter().any(is_counter) {
            let test = Test(Cond::Ge, first, self.b.int(0));
            if self.b.decide(test).is_err() {
                self.b.guard(test, Reason::Hoisted, |_| state)?;
            }
            // The builder sees for itself that those follow from the loop's test.
            if counter.cond == Cond::Lt {
                checks.retain(|check| !is_counter(check) || self.value(old[*check].args[1]) != limit);
            }
        }
        if checks.is_empty() || found.trips < MIN_TRIPS_FOR_RANGES {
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
        checks.iter().for_each(|check| self.is_moved[check.index()] = true);
        self.b.merge_values(&edges).map(drop)
    }

    /// Whether a guard compares a linear function of the counter with an invariant, once the loop's test has passed.
    fn is_range_check(&self, found: &Loop, counter: Counter, check: Value) -> bool {
        let (node, test) = (&self.old[check], &self.old[counter.test]);
        let is_after_test = match node.block == test.block {
            true => self.old.values(node.block).find(|value| [check, counter.test].contains(value)) != Some(check),
            false => self.loops.dominates(test.block, node.block),
        };
        let is_linear = match node.op {
            Op::Guard(Cond::Below, _) => self.is_linear(found, counter, node.args[0], MAX_TERMS),
            Op::Guard(Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge, _) => node.args[0] == counter.phi,
            _ => false,
        };
        is_after_test && is_linear && self.is_invariant(found, node.args[1])
    }

    fn is_linear(&self, found: &Loop, counter: Counter, value: Value, depth: u32) -> bool {
        let node = &self.old[value];
        let is_linear = |position: usize| depth > 0 && self.is_linear(found, counter, node.args[position], depth - 1);
        let is_small = |bound: i64| self.old.constant(node.args[1]).is_some_and(|factor| factor.abs() <= bound);
        match node.op {
            _ if value == counter.phi || self.is_invariant(found, value) => node.ty == Type::Int,
            Op::Binary(Binary::Add | Binary::Sub) => is_linear(0) && is_linear(1),
            Op::Binary(Binary::Mul) => is_small(64) && is_linear(0),
            Op::Binary(Binary::Shl) => is_small(6) && is_linear(0),
            _ => false,
        }
    }

    /// A linear function at a `Long` value of the counter, computed without overflow.
    fn evaluate(&mut self, found: &Loop, counter: Counter, value: Value, at: Value) -> Value {
        let node = &self.old[value];
        match node.op {
            _ if value == counter.phi => at,
            Op::Binary(op) if !self.is_invariant(found, value) => {
                let a = self.evaluate(found, counter, node.args[0], at);
                let b = if op == Binary::Shl {
                    self.value(node.args[1])
                } else {
                    self.evaluate(found, counter, node.args[1], at)
                };
                self.b.binary(op, a, b)
            }
            _ => {
                let invariant = self.value(value);
                self.b.convert(Type::Long, invariant)
            }
        }
    }

    fn test_extremes(&mut self, found: &Loop, counter: Counter, checks: &[Value], state: StateId) -> Flow {
        let [first, limit] = [counter.phi, counter.limit].map(|old| {
            let value = self.value(old);
            self.b.convert(Type::Long, value)
        });
        let inward = if matches!(counter.cond, Cond::Lt | Cond::Gt) { -counter.step.signum() } else { 0 };
        let mut last = self.b.binary_with(Binary::Add, limit, inward);
        if counter.step.abs() > 1 {
            let distance = self.b.binary(Binary::Sub, last, first);
            let excess = self.b.binary_with(Binary::Rem, distance, counter.step);
            last = self.b.binary(Binary::Sub, last, excess);
        }
        for &check in checks {
            let node = &self.old[check];
            let Op::Guard(cond, _) = node.op else { continue };
            let bound = self.value(node.args[1]);
            let bound = self.b.convert(Type::Long, bound);
            if cond == Cond::Below {
                let is_length = Test(Cond::Ge, bound, self.b.long(0));
                self.b.guard(is_length, Reason::Hoisted, |_| state)?;
            }
            for at in [first, last] {
                let test = Test(cond, self.evaluate(found, counter, node.args[0], at), bound);
                self.b.guard(test, Reason::Hoisted, |_| state)?;
            }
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
            if node.op == Op::Guard(Cond::Below, Reason::BoundsCheck) {
                self.b.refine(test.1, Fact::range(0, i32::MAX.into()));
            }
        }
    }
}
