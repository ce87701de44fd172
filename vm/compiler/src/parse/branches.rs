//! Conditional branches, switches and returns.

use roya_classfile::op::*;
use roya_classfile::{Instruction, Instructions};

use super::analysis::Extent;
use super::profiling::{DEFAULT_TRIPS, RARE, is_mature};
use super::{Arguments, Parser, kind_of, return_type};
use crate::build::{Ended, Fact, Test};
use crate::ir::*;

/// A power of two.
const ARRIVALS_PER_TRAP: i64 = 1 << 13;

/// The condition on which a conditional branch is taken.
pub(super) fn condition_of(opcode: u8) -> Cond {
    let first = if opcode >= IFNULL { IFNULL } else { IFEQ };
    [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Gt, Cond::Le][usize::from(opcode - first) % 6]
}

fn share(count: u32, other: u32) -> f32 {
    ((count as f32 + 0.1) / (count as f32 + other as f32 + 0.2)).clamp(RARE, 1.0 - RARE)
}

/// Where an instruction may jump to, in the order of its counters.
pub(super) fn counted_targets(instruction: &Instruction) -> Vec<u32> {
    let Some(switch) = instruction.switch() else {
        return if instruction.is_branch() { vec![instruction.target(), instruction.next] } else { Vec::new() };
    };
    let mut targets: Vec<u32> = switch.cases().map(|case| case.1).chain([switch.default_target()]).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}

impl Parser<'_> {
    pub(super) fn conditional(&mut self, instruction: &Instruction, is_threaded: bool) -> Ended {
        let b = match instruction.opcode {
            IFEQ..=IFLE => self.b.int(0),
            IFNULL | IFNONNULL => self.b.null(),
            _ => self.pop(),
        };
        let cond = condition_of(instruction.opcode);
        let test = Test(cond, self.pop(), b);
        let targets = [instruction.target(), instruction.next];
        let test = match self.b.decide(test) {
            Ok(holds) => {
                let way = usize::from(!holds);
                return self.take_known_way(targets[way], (2, way), is_threaded);
            }
            Err(test) => test,
        };
        let counts = self.counts(2);
        if let Some(counts) = counts.as_ref().filter(|counts| counts.contains(&0) && self.may_prune(counts)) {
            let way = usize::from(counts[0] == 0);
            self.settle_operands(instruction.opcode, [cond.negated(Type::Int), cond][way]);
            return match self.guard([test, self.b.negated(test)][way], Reason::Untaken) {
                Ok(()) => self.jump(targets[way], self.frame_with(Value::NONE)),
                Err(ended) => ended,
            };
        }
        let probability = match &counts {
            Some(counts) => share(counts[0], counts[1]),
            None => self.guess(targets),
        };
        self.profile_outcome(test);
        let head = self.b.block();
        let blocks = self.b.branch(test, probability);
        if self.is_predictable() {
            self.b.graph.mark_predictable(head);
        }
        for way in [0, 1] {
            if let Some(block) = blocks[way] {
                self.b.switch_to(block);
                self.count(2, way);
                if counts.as_ref().is_some_and(|counts| counts[way] == 0 && is_mature(counts)) {
                    self.sample_arrivals(targets[way]);
                }
                self.jump(targets[way], self.frame_with(Value::NONE));
            }
        }
        Ended
    }

    /// Whether code starts with a branch or a call that has no profile.
    fn needs_profile(&self, start: u32) -> bool {
        let is_call = |next: Instruction| (INVOKEVIRTUAL..=INVOKEDYNAMIC).contains(&next.opcode);
        match self.end_of_run(start) {
            Some(last) if !counted_targets(&last).is_empty() && !matches!(last.opcode, GOTO | JSR) => {
                !self.has_run(last)
            }
            Some(last) => {
                Instructions::between(self.scope.info.code, start, last.bci).any(is_call) && !self.soon_throws(start)
            }
            None => true,
        }
    }

    /// Code that has never run is made by guessing, and would stay however hot it became. So one in many arrivals
    /// deoptimises, and enough of those have it profiled.
    fn sample_arrivals(&mut self, target: u32) {
        if !self.needs_profile(target) || !self.may_prune_from(target) {
            return;
        }
        let before = self.b.emit(Op::LoadThread(ThreadField::ColdArrivals), Type::Int, &[], None);
        let arrivals = self.b.binary_with(Binary::Add, before, 1);
        self.effect(Op::StoreThread(ThreadField::ColdArrivals), &[arrivals]);
        let is_spared = Test(Cond::Ne, self.b.binary_with(Binary::And, arrivals, ARRIVALS_PER_TRAP - 1), self.b.int(0));
        let state = self.scope.state_at(&mut self.b.graph, target, Resume::Before, self.scope.stack());
        self.b.guard(is_spared, Reason::Untaken, |_| state).expect("nothing is known of the count");
    }

    /// Follows a branch whose outcome is known. Where other edges reach it too, it has a profile like any other.
    fn take_known_way(&mut self, target: u32, (ways, way): (usize, usize), is_threaded: bool) -> Ended {
        if is_threaded {
            self.count(ways, way);
            if self.counts(ways).is_some_and(|counts| counts[way] == 0 && self.may_prune(&counts)) {
                return self.deoptimize(Reason::Untaken);
            }
        }
        self.jump(target, self.frame_with(Value::NONE))
    }

    /// Gives the branch a state in which its operands are constants that make `cond` hold. It is only resumed when
    /// that is so, and the operands then need not be kept, or computed at all as with `lcmp`.
    fn settle_operands(&mut self, opcode: u8, cond: Cond) {
        let sign = match cond {
            Cond::Lt => -1,
            Cond::Gt | Cond::Ne => 1,
            _ => 0,
        };
        let operands = match opcode {
            IFEQ..=IF_ICMPLE => [self.b.int(sign), self.b.int(0)],
            _ if cond == Cond::Eq => [self.b.null(); 2],
            _ => return,
        };
        let count = if (IF_ICMPEQ..=IF_ACMPNE).contains(&opcode) { 2 } else { 1 };
        let stack: Arguments = self.scope.stack().iter().chain(&operands[..count]).copied().collect();
        self.scope.state = Some(self.scope.state_at(&mut self.b.graph, self.scope.bci, Resume::Before, &stack));
    }

    /// The probability of the first target, with no profile: loops go on, and exceptions are rare.
    fn guess(&self, targets: [u32; 2]) -> f32 {
        let weight = |target: u32| match () {
            _ if self.soon_throws(target) => RARE,
            _ if self.scope.sweep.leaves_loop(target) => 1.0 / DEFAULT_TRIPS,
            _ => 1.0,
        };
        let [taken, not_taken] = targets.map(weight);
        taken / (taken + not_taken)
    }

    /// The instruction that ends a short straight run of code.
    fn end_of_run(&self, start: u32) -> Option<Instruction<'_>> {
        let code = self.scope.info.code;
        let mut ahead = Instructions::between(code, start, code.len() as u32).take(24);
        ahead.find(|next| next.is_branch() || !next.falls_through())
    }

    fn soon_throws(&self, target: u32) -> bool {
        self.scope.info.code.get(target as usize) == Some(&NEW)
            && self.end_of_run(target).is_some_and(|last| last.opcode == ATHROW)
    }

    /// A `break` is a `goto` that lies within its loop.
    pub(super) fn soon_leaves(&self, extent: Extent, target: u32) -> bool {
        let is_outside = |bci| !(extent.header..=extent.last).contains(&bci);
        let leaves = |last: Instruction| match last.opcode {
            GOTO => is_outside(last.target()),
            opcode => matches!(opcode, IRETURN..=RETURN | ATHROW),
        };
        is_outside(target) || self.end_of_run(target).is_some_and(leaves)
    }

    /// How likely the current instruction is to give `true`, by the branch that follows it.
    pub(super) fn probability_of_true(&self) -> f32 {
        let opcode =
            self.scope.info.code.get(self.scope.next_bci as usize).filter(|opcode| matches!(**opcode, IFEQ | IFNE));
        match opcode.zip(self.counts_at(self.scope.next_bci, 2)) {
            Some((&IFNE, counts)) => share(counts[0], counts[1]),
            Some((_, counts)) => share(counts[1], counts[0]),
            None => 0.5,
        }
    }

    pub(super) fn switch(&mut self, instruction: &Instruction, is_threaded: bool) -> Ended {
        let key = self.pop();
        let switch = instruction.switch().expect("the opcode is a switch's");
        let default = switch.default_target();
        let targets = counted_targets(instruction);
        let position = |target| targets.binary_search(&target).expect("every target is listed");
        let fact = self.b.fact(key);
        let cases: Vec<(i32, u32)> =
            switch.cases().filter(|&(key, to)| to != default && !fact.excludes(key.into())).collect();
        if fact.low == fact.high || cases.is_empty() {
            let target = cases.first().map_or(default, |case| case.1);
            return self.take_known_way(target, (targets.len(), position(target)), is_threaded);
        }
        let counts = self.counts(targets.len());
        let prunes = counts.as_ref().is_some_and(|counts| self.may_prune(counts));
        let count_of = |target| counts.as_ref().map_or(1, |counts| counts[position(target)]);
        let total: f32 = targets.iter().map(|&target| count_of(target) as f32).sum();
        // One successor for each target that is taken, and one for all those that never are.
        let mut ways: Vec<Option<u32>> = Vec::new();
        let mut way_of_target = vec![None; targets.len() + 1];
        let mut way_to = |target| {
            let kept = (!prunes || count_of(target) > 0).then_some(target);
            *way_of_target[kept.map_or(targets.len(), position)].get_or_insert_with(|| {
                ways.push(kept);
                ways.len() as u32 - 1
            })
        };
        let default = way_to(default);
        let cases: Vec<_> = cases.iter().map(|&(key, to)| (key, way_to(to))).filter(|case| case.1 != default).collect();
        let mut ranges = vec![None; ways.len()];
        for &(key, way) in &cases {
            ranges[way as usize].get_or_insert(Fact::range(key.into(), 0)).high = key.into();
        }
        let mut blocks = vec![self.b.block()];
        if !cases.is_empty() {
            self.b.graph.switches.push(SwitchTable { cases, default });
            self.b.append(Op::Switch(self.b.graph.switches.len() as u32 - 1), Type::Void, &[key], None);
            let share = |way: &Option<u32>| way.map_or(0.0, |target| count_of(target) as f32 / total).max(RARE);
            blocks = ways.iter().map(|way| self.b.successor(share(way))).collect();
        }
        for ((block, way), range) in blocks.into_iter().zip(ways).zip(ranges) {
            self.b.switch_to(block);
            self.b.refine(key, range.unwrap_or(fact));
            match way {
                // Once one new case has come, each of the others is a speculation of its own.
                Some(target)
                    if count_of(target) == 0
                        && counts.as_deref().is_some_and(is_mature)
                        && self.may_prune_from(target) =>
                {
                    let state = self.scope.state_at(&mut self.b.graph, target, Resume::Before, self.scope.stack());
                    self.b.deoptimize(Reason::Untaken, state)
                }
                Some(target) => {
                    self.count(targets.len(), position(target));
                    self.jump(target, self.frame_with(Value::NONE))
                }
                None => self.deoptimize(Reason::Untaken),
            };
        }
        Ended
    }

    /// Releases a synchronized method's lock, unless the frame holds others too.
    pub(super) fn release_own_lock(&mut self) -> bool {
        match (self.scope.frame.lock_values(), self.scope.flags().is_synchronized()) {
            ([], false) => true,
            (&[object], true) => {
                self.b.emit(Op::MonitorExit, Type::Void, &[object], None);
                true
            }
            _ => false,
        }
    }

    pub(super) fn leave_method(&mut self, mut value: Value) -> Ended {
        if !self.release_own_lock() {
            return self.deoptimize(Reason::Unresolved);
        }
        if value != Value::NONE && self.b.ty(value) == Type::Int {
            value = self.b.narrow_to(kind_of(return_type(&self.scope.info).basic()).unwrap_or(Kind::Int), value);
        }
        let block = self.b.block();
        self.b.graph[block].frequency = self.b.frequency().min(self.scope.entry_frequency);
        if self.callers.is_empty() {
            self.b.append(Op::Return, Type::Void, &[value][..usize::from(value != Value::NONE)], None);
        } else {
            self.scope.returns.push((block, [value]));
        }
        Ended
    }
}
