//! Checks the properties that passes and the back end rely on.

use super::*;

impl Graph {
    /// Describes the first thing that is wrong with the graph.
    pub fn validate(&self) -> Result<(), String> {
        let mut positions = vec![usize::MAX; self.nodes.len()];
        let mut ranks = vec![usize::MAX; self.blocks.len()];
        for (rank, &block) in self.order.iter().enumerate() {
            ranks[block.index()] = rank;
            if self[block].terminator == Value::NONE {
                return Err(format!("{block:?} has no terminator"));
            }
            self.values(block).enumerate().for_each(|(position, value)| positions[value.index()] = position);
        }
        let dominance = Dominance::new(self);
        for &block in &self.order {
            self.validate_edges(block, &ranks, &dominance).map_err(|problem| format!("{block:?} {problem}"))?;
            for value in self.values(block) {
                let is_available = |used: Value, at: BlockId, position: usize| {
                    used != Value::NONE
                        && self[used].ty != Type::Void
                        && (self[used].op.is_floating()
                            || (positions[used.index()] != usize::MAX
                                && dominance.dominates(self[used].block, at)
                                && (self[used].block != at || positions[used.index()] < position)))
                };
                let node = &self[value];
                let mut missing = node.args.iter().enumerate().find_map(|(n, &arg)| {
                    let is_sound = match (node.op, self[block].predecessors.get(n)) {
                        (Op::Phi, Some(&from)) => is_available(arg, from, usize::MAX),
                        _ => is_available(arg, block, positions[value.index()]),
                    };
                    (!is_sound || self[arg].op == Op::Virtual).then_some(arg)
                });
                if let Some(state) = node.state {
                    self.for_each_state_value(state, |used| {
                        let is_described = || self.virtual_objects(state).iter().any(|object| object.id == used);
                        if !is_available(used, block, positions[value.index()])
                            || (self[used].op == Op::Virtual && !is_described())
                        {
                            missing = Some(used);
                        }
                    });
                }
                if let Some(missing) = missing {
                    return Err(format!("{value:?} uses {missing:?}, which is not defined there"));
                }
                if node.block != block || !self.is_well_typed(node) {
                    return Err(format!("{value:?} is misplaced or has the wrong operands"));
                }
            }
        }
        Ok(())
    }

    fn validate_edges(&self, id: BlockId, ranks: &[usize], dominance: &Dominance) -> Result<(), &'static str> {
        let block = &self[id];
        let expected = match self[block.terminator].op {
            Op::Goto => 1..=1,
            Op::If(_) | Op::Catch => 2..=2,
            Op::Switch(_) => 2..=usize::MAX,
            _ => 0..=0,
        };
        let catches = |value: &Value| matches!(self[*value].op, Op::Call(_, OnThrow::Catch));
        match () {
            _ if !expected.contains(&block.successors.len()) => Err("has the wrong number of successors"),
            _ if block
                .successors
                .iter()
                .any(|&to| ranks[to.index()] == usize::MAX || !self[to].predecessors.contains(&id)) =>
            {
                Err("has a successor that does not know it")
            }
            _ if block.predecessors.iter().any(|&from| ranks[from.index()] == usize::MAX) => {
                Err("has an unreachable predecessor")
            }
            _ if block.successors.len() > 1 && block.successors.iter().any(|&to| self[to].predecessors.len() > 1) => {
                Err("starts a critical edge")
            }
            _ if block
                .successors
                .iter()
                .any(|&to| ranks[to.index()] <= ranks[id.index()] && !dominance.dominates(to, id)) =>
            {
                Err("jumps back to a block that does not dominate it")
            }
            _ if block.predecessors.iter().any(|&from| !dominance.dominates(block.dominator, from)) => {
                Err("can be reached around its dominator")
            }
            _ if block.nodes.last().is_some_and(catches) != (self[block.terminator].op == Op::Catch) => {
                Err("does not pair a call with its catch")
            }
            _ => Ok(()),
        }
    }

    fn is_well_typed(&self, node: &Node) -> bool {
        let types: SmallVec<[Type; 4]> = node.args.iter().map(|&arg| self[arg].ty).collect();
        let needs_state =
            matches!(node.op, Op::New { .. } | Op::NewArray(_) | Op::MonitorEnter | Op::Guard(..) | Op::Poll)
                || matches!(node.op, Op::Call(..) | Op::Tick(..) | Op::Deoptimize(_));
        needs_state == node.state.is_some()
            && match (node.op, &types[..]) {
                (Op::Phi, _) => {
                    types.len() == self[node.block].predecessors.len() && types.iter().all(|&ty| ty == node.ty)
                }
                (Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft), _) => {
                    types[..] == [node.ty, Type::Int]
                }
                (Op::Binary(_), _) => types[..] == [node.ty, node.ty],
                (Op::If(_) | Op::Guard(..) | Op::Compare { .. }, [a, b]) => a == b,
                (Op::Select(_), &[a, b, x, y]) => a == b && x == node.ty && y == node.ty && !x.is_float(),
                (Op::Store(access), [value, ..]) => *value == access.kind.ty(),
                (Op::Load(access), _) => node.ty == access.kind.ty(),
                (Op::HubOf | Op::MonitorEnter | Op::MonitorExit | Op::Unwind, _) => types[..] == [Type::Ref],
                (Op::If(_) | Op::Guard(..) | Op::Compare { .. } | Op::Select(_) | Op::Store(_), _) => false,
                _ => true,
            }
    }
}

/// Answers in constant time whether one block dominates another.
pub(crate) struct Dominance {
    /// Each block's number in a preorder of the dominator tree, and the size of its subtree.
    spans: Vec<(u32, u32)>,
}

impl Dominance {
    pub fn new(graph: &Graph) -> Dominance {
        let mut spans = vec![(0, 1); graph.blocks.len()];
        for &block in graph.order[1..].iter().rev() {
            spans[graph[block].dominator.index()].1 += spans[block.index()].1;
        }
        let mut next = vec![1; graph.blocks.len()];
        for &block in &graph.order[1..] {
            let parent = graph[block].dominator.index();
            spans[block.index()].0 = next[parent];
            next[block.index()] = next[parent] + 1;
            next[parent] += spans[block.index()].1;
        }
        Dominance { spans }
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let (first, size) = self.spans[a.index()];
        self.spans[b.index()].0.wrapping_sub(first) < size
    }
}
