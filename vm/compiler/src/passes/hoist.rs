//! Moves invariant computations, loads and guards in front of a loop.
//!
//! A moved guard can fail where the loop itself would not have, since the loop may skip it, end sooner or not run at
//! all. It then deoptimises to the start of the loop. The next compilation moves only the guards that every iteration
//! makes, or none if it was one of those.

use hashbrown::HashSet;

use super::copy::Copier;
use super::loops::Loop;
use crate::build::{Flow, Test};
use crate::ir::*;

/// How often, for each iteration, a block must run for anything to be moved out of it.
const MIN_SHARE: f32 = 0.2;
const MIN_TRIPS: f32 = 1.5;

impl Copier<'_> {
    pub(super) fn hoist(&mut self, found: &Loop) -> Flow {
        let old = self.old;
        let Some(start) = found.poll.and_then(|poll| old[poll].state).filter(|_| found.trips >= MIN_TRIPS) else {
            return Ok(());
        };
        let is_allowed = |reason| !self.b.host.has_trapped(old[start].method, old[start].bci, reason);
        let (may_hoist, may_be_eager) = (is_allowed(Reason::Hoisted), is_allowed(Reason::HoistedEagerly));
        let state = self.entry_state(found).filter(|_| may_hoist);
        // Objects whose class or nullness the loop itself tests. A load from one may rely on that test.
        let mut tested = HashSet::new();
        // Whether it has tested some class. That can tell the class of other objects, such as an array's elements.
        let mut tests_classes = false;
        let mut checks = Vec::new();
        // Whether the loop branches on its counter, which is how a program keeps an index within its array.
        let mut tests_counter = false;
        for &block in &old.order[found.ranks.clone()] {
            let always_runs = self.loops.always_runs(old, found, block);
            let share = if always_runs { 1.0 } else { old[block].frequency / old[found.header].frequency };
            let eagerly = (may_be_eager && share >= MIN_SHARE).then_some(Reason::HoistedEagerly);
            let reason = if always_runs { Some(Reason::Hoisted) } else { eagerly };
            for value in old[block].nodes.iter().copied().chain([old[block].terminator]) {
                let node = &old[value];
                let is_invariant = node.args.iter().all(|&arg| self.is_invariant(found, arg));
                if self.is_moved[value.index()] {
                    // What an outer loop has checked for all its iterations holds in front of this one too.
                    if is_invariant {
                        self.pass_moved_node(node);
                    }
                    continue;
                }
                match node.op {
                    // Its trap must be recorded at the inner loop.
                    Op::Guard(_, Reason::LongLoop) => {}
                    Op::Guard(cond, own) if is_invariant => {
                        let reason = if own == Reason::Wraparound { Some(own) } else { reason };
                        // An invariant branch before it is there to keep the loop from making this check.
                        let is_shielded =
                            !always_runs && self.subject(node).is_some_and(|object| tested.contains(&object));
                        if let Some((reason, state)) = reason.zip(state).filter(|_| !is_shielded) {
                            let test = self.test(cond, node);
                            self.is_moved[value.index()] = self.guard_if_possible(test, reason, state)?;
                        }
                    }
                    Op::Guard(..) if always_runs && found.exits <= 1 => checks.push((value, Reason::Hoisted)),
                    Op::Guard(..) if always_runs || !tests_counter => {
                        checks.extend(eagerly.map(|reason| (value, reason)))
                    }
                    Op::If(_) if old[block].successors.iter().all(|&to| self.loops.holds(found, to)) => {
                        tests_counter |=
                            node.args.iter().any(|&arg| self.slope(found, arg).is_some_and(|slope| slope != 0));
                    }
                    _ if is_invariant && share >= MIN_SHARE && self.can_move(found, node, &tested, tests_classes) => {
                        self.copy_node(value)?;
                        self.is_moved[value.index()] = true;
                    }
                    _ => {}
                }
                if matches!(node.op, Op::Guard(..) | Op::If(_)) && !self.is_moved[value.index()] {
                    tested.extend(self.subject(node));
                    tests_classes |= self.may_tell_class(node);
                }
            }
        }
        state.map_or(Ok(()), |state| self.hoist_range_checks(found, checks, state))
    }

    /// The object that a test tells the class or the nullness of.
    fn subject(&self, test: &Node) -> Option<Value> {
        let mut first = &self.old[test.args[0]];
        if matches!(first.op, Op::Load(access) if access.location == Location::Immutable)
            && self.old[first.args[0]].op == Op::HubOf
        {
            first = &self.old[first.args[0]];
        }
        match first.op {
            Op::HubOf => Some(first.args[0]),
            _ => (first.ty == Type::Ref && self.old.constant(test.args[1]).is_some()).then_some(test.args[0]),
        }
    }

    /// Whether a test is of a hub, or of two objects' identity.
    fn may_tell_class(&self, test: &Node) -> bool {
        match self.old[test.args[0]].ty {
            Type::Ref => test.args.iter().all(|&arg| self.old.constant(arg) != Some(0)),
            _ => self.subject(test).is_some() || matches!(test.op, Op::Guard(Cond::Subtype, _) | Op::If(Cond::Subtype)),
        }
    }

    /// Whether the base of a load is known, in front of the loop, to have what is loaded.
    pub(super) fn has_slot(&mut self, access: Access, load: &Node) -> bool {
        let base = self.value(load.args[0]);
        if let Some(class) = access.declaring_class() {
            return self.b.is_instance(base, class) == Some(true);
        }
        let element = self.b.fact(base).class.and_then(|class| self.b.host.class(class).element);
        match access.location {
            Location::Element => element == Some(access.kind),
            _ => {
                self.b.graph[base].op.is_floating()
                    || (element.is_some() && access.offset == self.b.layout.array_length)
            }
        }
    }

    /// Whether a node with invariant arguments gives the same result in front of the loop, and cannot fault there.
    fn can_move(&mut self, found: &Loop, node: &Node, tested: &HashSet<Value>, tests_classes: bool) -> bool {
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
                    && (!tests_classes || self.has_slot(access, node))
                    && (access.location != Location::Element || self.is_in_bounds(access, node))
            }
            op => op.is_pure(),
        }
    }

    pub(super) fn is_in_bounds(&mut self, access: Access, load: &Node) -> bool {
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
}
