//! The loops of a graph: what each writes, and how it counts.

use std::ops::Range;

use super::copy::Copier;
use crate::build::{Fact, Test, Writes};
use crate::ir::*;

/// A loop that goes on only while `phi cond limit`, and adds `step` to the phi each time around.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Value,
    pub step: i64,
    /// `Lt` or `Le` if the step is positive, and otherwise `Gt` or `Ge`.
    pub cond: Cond,
    pub limit: Value,
    /// The branch or guard that makes the test.
    pub test: Value,
}

impl Counter {
    pub fn ordered(graph: &Graph, found: &Loop, test: Value, Test(cond, phi, limit): Test) -> Option<Counter> {
        let step = step_of(graph, found, phi)?;
        let approaches = cond != Cond::Ne && (step > 0) == matches!(cond, Cond::Lt | Cond::Le);
        approaches.then_some(Counter { phi, step, cond, limit, test })
    }

    fn unequal(graph: &Graph, found: &Loop, test: Value, Test(cond, phi, limit): Test) -> Option<Counter> {
        let step = step_of(graph, found, phi)
            .filter(|step| step.abs() == 1 && cond == Cond::Ne && graph[test].state.is_none())?;
        Some(Counter { phi, step, cond: if step > 0 { Cond::Lt } else { Cond::Gt }, limit, test })
    }

    /// The condition of the counter not being beyond the limit.
    pub fn not_past(&self) -> Cond {
        if self.step > 0 { Cond::Le } else { Cond::Ge }
    }

    /// How far beyond the limit a step can go.
    pub fn reach(&self) -> i64 {
        self.step - if matches!(self.cond, Cond::Lt | Cond::Gt) { self.step.signum() } else { 0 }
    }

    /// Whether passing the test is enough to keep the next step from overflowing.
    pub fn never_overflows(&self, ty: Type, limit: Fact) -> bool {
        let furthest = if self.step > 0 { limit.high } else { limit.low };
        furthest.checked_add(self.reach()).is_some_and(|next| !Fact::of(ty).excludes(next))
    }
}

pub struct Loop {
    pub header: BlockId,
    /// Its blocks' places in the block order.
    pub ranks: Range<usize>,
    pub trips: f32,
    pub writes: Writes,
    pub has_calls: bool,
    pub is_innermost: bool,
    /// The poll that opens the header. Its state is that at the start of an iteration.
    pub poll: Option<Value>,
    pub counter: Option<Counter>,
    /// A counter that is tested with `!=`. It is one only if it does not start past its limit.
    pub unequal_counter: Option<Counter>,
    /// How many edges leave the loop.
    pub exits: usize,
}

pub struct Loops {
    pub all: Vec<Loop>,
    ranks: Vec<u32>,
    pub dominance: Option<Dominance>,
}

impl Loops {
    pub fn find(graph: &Graph) -> Loops {
        let mut loops = Loops { all: Vec::new(), ranks: vec![u32::MAX; graph.blocks.len()], dominance: None };
        let mut open: Vec<usize> = Vec::new();
        for (rank, &block) in graph.order.iter().enumerate() {
            loops.ranks[block.index()] = rank as u32;
            let is_header = graph[block].loop_header == block;
            open.truncate(usize::from(graph[block].loop_depth) - usize::from(is_header));
            if is_header {
                open.iter().for_each(|&outer| loops.all[outer].is_innermost = false);
                open.push(loops.all.len());
                let entry = graph[graph[block].predecessors[0]].frequency;
                loops.all.push(Loop {
                    header: block,
                    ranks: rank..rank,
                    trips: if entry > 0.0 { (graph[block].frequency / entry).max(1.0) } else { 1.0 },
                    writes: Writes::default(),
                    has_calls: false,
                    is_innermost: true,
                    poll: graph[block].nodes.first().copied().filter(|&first| graph[first].op == Op::Poll),
                    counter: None,
                    unequal_counter: None,
                    exits: 0,
                });
            }
            for &found in &open {
                let found = &mut loops.all[found];
                found.ranks.end = rank + 1;
                for &value in &graph[block].nodes {
                    found.writes.add(graph[value].op);
                    found.has_calls |= matches!(graph[value].op, Op::Call(..) | Op::Leaf { .. });
                }
            }
        }
        loops.dominance = (!loops.all.is_empty()).then(|| Dominance::new(graph));
        for index in 0..loops.all.len() {
            let found = &loops.all[index];
            let edges = graph.order[found.ranks.clone()].iter().flat_map(|&block| &graph[block].successors);
            let exits = edges.filter(|&&to| !loops.holds(found, to)).count();
            let [counter, unequal] = [Counter::ordered, Counter::unequal]
                .map(|kind| loops.tests(graph, found).find_map(|(node, test)| kind(graph, found, node, test)));
            let found = &mut loops.all[index];
            (found.counter, found.unequal_counter, found.exits) = (counter, unequal, exits);
        }
        loops
    }

    pub fn rank(&self, block: BlockId) -> u32 {
        self.ranks[block.index()]
    }

    pub fn at(&self, header: BlockId) -> Option<&Loop> {
        let found = self.all.binary_search_by_key(&(self.rank(header) as usize), |found| found.ranks.start);
        found.ok().map(|index| &self.all[index])
    }

    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        self.at(header).is_some_and(|found| self.holds(found, block))
    }

    pub fn holds(&self, found: &Loop, block: BlockId) -> bool {
        block != BlockId::NONE && found.ranks.contains(&(self.rank(block) as usize))
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.dominance.as_ref().is_some_and(|dominance| dominance.dominates(a, b))
    }

    /// Whether every complete iteration passes through a block.
    pub fn always_runs(&self, graph: &Graph, found: &Loop, block: BlockId) -> bool {
        graph[found.header].predecessors[1..].iter().all(|&latch| self.dominates(block, latch))
    }

    /// The tests that every complete iteration passes, each with its operands both ways round.
    pub fn tests(&self, graph: &Graph, found: &Loop) -> impl Iterator<Item = (Value, Test)> {
        let blocks = graph.order[found.ranks.clone()]
            .iter()
            .filter(|&&block| graph[block].loop_header == found.header && self.always_runs(graph, found, block));
        let passed = |test: Value| {
            let node = &graph[test];
            let stays = |way: usize| self.holds(found, graph[node.block].successors[way]);
            let cond = match node.op {
                Op::Guard(cond, Reason::Untaken) => cond,
                Op::If(cond) if stays(0) && !stays(1) => cond,
                Op::If(cond) if !stays(0) && stays(1) => cond.negated(Type::Int),
                _ => return None,
            };
            let (a, b) = (node.args[0], node.args[1]);
            matches!(cond, Cond::Ne | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge)
                .then(|| [(test, Test(cond, a, b)), (test, Test(cond.swapped(), b, a))])
        };
        blocks.flat_map(|&block| graph.values(block)).filter_map(passed).flatten()
    }
}

/// The small constant that every iteration adds to a value.
pub fn step_of(graph: &Graph, found: &Loop, phi: Value) -> Option<i64> {
    let node = &graph[phi];
    let next = node.args.get(1).filter(|_| node.op == Op::Phi && node.block == found.header)?;
    let (base, step) = graph.split_constant(*next);
    let is_uniform = node.args[1..].iter().all(|&arg| graph.split_constant(arg) == (base, step));
    (base == phi && is_uniform && (1..1 << 16).contains(&step.unsigned_abs())).then_some(step)
}

impl Copier<'_> {
    /// Whether a value is the same in every iteration, and already has its copy in front of the loop.
    pub(super) fn is_invariant(&self, found: &Loop, old: Value) -> bool {
        !self.loops.holds(found, self.old[old].block) || self.is_moved[old.index()]
    }

    /// The state in front of a loop. The header's phis must be bound to their first values.
    pub(super) fn entry_state(&mut self, found: &Loop) -> Option<StateId> {
        Some(self.state(self.old[found.poll?].state?))
    }

    /// Tells the builder what holds for the new phis of a loop, whose first values are `entry`.
    pub(super) fn describe_phis(&mut self, found: &Loop, entry: &[Value]) {
        let (old, established) = (self.old, self.established.take());
        if let Some(counter) = established {
            let test = Test(counter.not_past(), self.value(counter.phi), self.value(counter.limit));
            self.b.assume(test);
        }
        for (&phi, &first) in old[found.header].phis.iter().zip(entry) {
            let copy = self.map[phi.index()];
            if old[phi].ty == Type::Ref {
                let later = old[phi].args[1..].iter().filter(|&&arg| arg != phi).map(|arg| old.facts[arg.index()]);
                let fact = later.fold(self.b.fact(first), |so_far, fact| self.b.either(so_far, fact));
                self.b.declare(copy, fact);
            }
            let Some(counter) = established.or(found.counter).filter(|counter| counter.phi == phi) else { continue };
            let (ty, start) = (old[phi].ty, self.b.fact(first));
            let limit = if self.is_invariant(found, counter.limit) { self.value(counter.limit) } else { Value::NONE };
            if counter.never_overflows(ty, if limit == Value::NONE { Fact::of(ty) } else { self.b.fact(limit) }) {
                let (range, cond) = match counter.step > 0 {
                    true => (Fact::range(start.low, i64::MAX), Cond::Ge),
                    false => (Fact::range(i64::MIN, start.high), Cond::Le),
                };
                self.b.declare(copy, range);
                self.b.assume(Test(cond, copy, first));
            }
            self.b.declare(copy, old.facts[phi.index()]);
        }
    }
}
