//! Rebuilds a graph through the builder, which simplifies it afresh. A pass is what it does differently on the way.

use smallvec::SmallVec;

use super::escape::{Escape, LoopObjects, Objects};
use super::loops::{Counter, Loop, Loops};
use crate::Host;
use crate::build::{Builder, Flow, Slot, Test};
use crate::ir::*;

pub(super) type Row = SmallVec<[Value; 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    ReplaceObjects,
    Collapse,
    Hoist,
    /// Hoists, and gives phis to the fields and elements that a loop keeps changing.
    HoistAndPromote,
    Unswitch,
    Unroll,
}

/// An open block of the copy that leads to a block of the original.
pub(super) struct Edge {
    pub block: BlockId,
    /// The arguments for the target's phis.
    pub row: Row,
    pub objects: Objects,
}

pub(super) struct OpenLoop {
    pub old_header: BlockId,
    header: BlockId,
    pub objects: LoopObjects,
    /// What the last phis of the header stand for.
    pub promoted: Vec<Slot>,
}

pub(super) struct Copier<'a> {
    pub old: &'a Graph,
    pub loops: &'a Loops,
    pub b: Builder<'a>,
    pass: Pass,
    /// The copy of each value.
    pub map: Vec<Value>,
    /// Nodes that have been dealt with in front of their loop.
    pub is_moved: Vec<bool>,
    /// The copies of states, each valid while `epoch` is the number beside it.
    states: Vec<(u32, StateId)>,
    epoch: u32,
    incoming: Vec<Vec<Edge>>,
    /// The `!=` counter of the loop being entered, if it has been shown to start before its limit.
    pub established: Option<Counter>,
    pub open_loops: Vec<OpenLoop>,
    pub objects: Objects,
    pub escape: Escape,
    pub has_promoted: bool,
}

impl<'a> Copier<'a> {
    pub fn new(host: &'a dyn Host, old: &'a Graph, loops: &'a Loops, pass: Pass) -> Self {
        let mut graph = Graph::new(old.method);
        (graph.osr_bci, graph.leaves, graph.switches) = (old.osr_bci, old.leaves.clone(), old.switches.clone());
        graph.stable_arrays = old.stable_arrays.clone();
        graph.nodes.reserve(old.nodes.len());
        Copier {
            old,
            loops,
            b: Builder::new(host, graph),
            pass,
            map: vec![Value::NONE; old.nodes.len()],
            is_moved: vec![false; old.nodes.len()],
            states: vec![(0, StateId::NONE); old.states.len()],
            epoch: 1,
            incoming: old.blocks.iter().map(|_| Vec::new()).collect(),
            established: None,
            open_loops: Vec::new(),
            objects: Objects::default(),
            escape: Escape::default(),
            has_promoted: false,
        }
    }

    pub fn run(&mut self) {
        for &block in &self.old.order {
            let _ = self.enter(block).and_then(|()| self.copy_block(block));
        }
    }

    /// The copy of a value, which may stand for a virtual object.
    pub fn value(&mut self, old: Value) -> Value {
        if old == Value::NONE {
            return old;
        }
        if self.map[old.index()] == Value::NONE {
            let node = &self.old[old];
            debug_assert!(node.op.is_floating(), "{old:?} is used before it is copied:\n{}", self.old);
            self.map[old.index()] = match node.op {
                Op::Virtual => self.b.graph.add_node(Op::Virtual, Type::Ref, &[], None),
                op => self.b.emit(op, node.ty, &[], None),
            };
        }
        self.map[old.index()]
    }

    /// Gives the phis of a block new values, as for another iteration.
    pub fn bind_phis(&mut self, block: BlockId, row: &[Value]) {
        self.old[block].phis.iter().zip(row).for_each(|(phi, &value)| self.map[phi.index()] = value);
        self.epoch += u32::from(self.old[block].loop_header == block);
    }

    /// The arguments that the phis of `to` take from `from`.
    pub fn phi_arguments(&mut self, from: BlockId, to: BlockId) -> Row {
        let (old, position) = (self.old, self.old[to].predecessors.iter().position(|&block| block == from));
        old[to].phis.iter().map(|&phi| self.value(old[phi].args[position.expect("the edge exists")])).collect()
    }

    fn enter(&mut self, block: BlockId) -> Flow {
        if block == Graph::ENTRY {
            return Ok(());
        }
        let mut edges = std::mem::take(&mut self.incoming[block.index()]);
        if edges.is_empty() {
            return Err(crate::build::Ended);
        }
        let promoted = if edges.len() > 1 { self.promoted_around(block) } else { Vec::new() };
        let row = if promoted.is_empty() {
            self.merge_objects(block, &mut edges)
        } else {
            self.merge_promoted(&promoted, &mut edges)
        };
        self.bind_phis(block, &row);
        match self.loops.at(block) {
            Some(found) => self.enter_loop(found, row)?,
            None => {
                let current = self.b.block();
                // A loop that copies have relieved of most of its trips is still left as often as before.
                let Block { frequency, loop_depth, dominator, .. } = self.old[block];
                let is_kept =
                    matches!(self.pass, Pass::Unswitch | Pass::Unroll) && loop_depth < self.old[dominator].loop_depth;
                self.b.graph[current].frequency = if is_kept { frequency } else { self.b.frequency().min(frequency) };
                for (&phi, &value) in self.old[block].phis.iter().zip(&row) {
                    self.b.refine(value, self.old.facts[phi.index()]);
                }
                self.replace_boxes(block);
            }
        }
        Ok(())
    }

    fn enter_loop(&mut self, found: &'a Loop, mut row: Row) -> Flow {
        let old_header = found.header;
        let (mut trips, mut promoted) = (found.trips, Vec::new());
        self.established = None;
        match self.pass {
            Pass::Collapse => {
                if let Some(exit) = self.collapse(found, &row) {
                    let edge = Edge { block: self.b.block(), row: Row::new(), objects: Objects::default() };
                    self.incoming[exit.index()].push(edge);
                    return Err(crate::build::Ended);
                }
            }
            Pass::Hoist => self.hoist(found)?,
            Pass::HoistAndPromote => {
                self.hoist(found)?;
                self.expect_short(found)?;
                promoted = self.promote(found);
            }
            Pass::Unswitch => trips = self.unswitch(found, &mut row)?,
            Pass::Unroll => trips = self.unroll(found, &mut row)?,
            Pass::ReplaceObjects => {}
        }
        let mut objects = self.objects_before_loop(found, &mut row);
        let contents = self.contents(&promoted);
        let header = self.b.begin_loop(trips, &found.writes);
        let phis: Row = row.iter().map(|&value| self.b.append(Op::Phi, self.b.ty(value), &[value], None)).collect();
        self.bind_phis(old_header, &phis);
        self.describe_phis(found, &row);
        self.objects_in_loop(old_header, &mut objects);
        self.open_promoted(&promoted, &contents);
        self.open_loops.retain(|open| self.loops.contains(open.old_header, old_header));
        self.open_loops.push(OpenLoop { old_header, header, objects, promoted });
        Ok(())
    }

    fn copy_block(&mut self, block: BlockId) -> Flow {
        let old = self.old;
        for &value in &old[block].nodes {
            if self.is_moved[value.index()] { self.pass_moved_node(&old[value]) } else { self.copy_node(value)? }
        }
        let (node, successors) = (&old[old[block].terminator], &old[block].successors);
        let total: f32 = successors.iter().map(|&to| old[to].frequency).sum();
        let share = |to: BlockId| if total > 0.0 { old[to].frequency / total } else { 0.5 };
        let blocks: SmallVec<[Option<BlockId>; 2]> = match node.op {
            Op::Goto => [Some(self.b.block())][..].into(),
            Op::If(cond) => {
                let (test, head) = (self.test(cond, node), self.b.block());
                let ways = self.b.branch(test, share(successors[0]));
                if old.predictable.contains(&old[block].terminator) {
                    self.b.graph.mark_predictable(head);
                }
                ways.into()
            }
            Op::Switch(table) if self.constant_of(node.args[0]).is_some() => {
                let (key, table) = (self.constant_of(node.args[0]), &old.switches[table as usize]);
                let way =
                    table.cases.iter().find(|case| Some(case.0.into()) == key).map_or(table.default, |case| case.1);
                (0..successors.len() as u32).map(|candidate| (candidate == way).then_some(self.b.block())).collect()
            }
            op => {
                let (args, state) = (self.real_arguments(node), node.state.map(|state| self.state(state)));
                self.b.append(op, Type::Void, &args, state);
                successors.iter().map(|&to| Some(self.b.successor(share(to)))).collect()
            }
        };
        let objects = std::mem::take(&mut self.objects);
        for (&to, from) in successors.iter().zip(blocks) {
            if let Some(from) = from {
                let edge = Edge { block: from, row: self.phi_arguments(block, to), objects: objects.clone() };
                if to <= block { self.close_loop(to, edge) } else { self.incoming[to.index()].push(edge) }
            }
        }
        Ok(())
    }

    fn close_loop(&mut self, old_header: BlockId, edge: Edge) {
        let position =
            self.open_loops.iter().rposition(|open| open.old_header == old_header).expect("the loop is open");
        self.b.switch_to(edge.block);
        self.objects = edge.objects;
        let mut row = edge.row;
        self.objects_on_back_edge(position, &mut row);
        row.extend(self.contents(&self.open_loops[position].promoted.clone()));
        self.back_edge(self.open_loops[position].header, &row);
    }

    /// Ends the current block with a jump to a header of the copy.
    pub fn back_edge(&mut self, header: BlockId, row: &[Value]) {
        for (position, &value) in row.iter().enumerate() {
            let phi = self.b.graph[header].phis[position];
            self.b.graph[phi].args.push(value);
        }
        self.b.goto(header);
    }

    pub fn constant_of(&mut self, old: Value) -> Option<i64> {
        let value = self.value(old);
        self.b.graph.constant(value)
    }

    pub fn real_arguments(&mut self, node: &Node) -> Row {
        let copy = |&arg| {
            let value = self.value(arg);
            self.real(value)
        };
        node.args.iter().map(copy).collect()
    }

    /// The test that a node makes on its first two arguments.
    pub fn test(&mut self, cond: Cond, node: &Node) -> Test {
        let [a, b] = [0, 1].map(|position| self.value(node.args[position]));
        self.compare_objects(Test(cond, a, b))
    }

    pub fn copy_node(&mut self, old: Value) -> Flow {
        let node = &self.old[old];
        if self.pass == Pass::ReplaceObjects && self.replace_use(old) {
            return Ok(());
        }
        let copy = match node.op {
            Op::Guard(cond, reason) => {
                let test = self.test(cond, node);
                if !self.b.holds(test) {
                    let state = self.state(node.state.expect("a guard has a state"));
                    self.b.guard(test, reason, |_| state)?;
                }
                return Ok(());
            }
            Op::Select(cond) => {
                let test = self.test(cond, node);
                let [x, y] = [2, 3].map(|position| {
                    let value = self.value(node.args[position]);
                    self.real(value)
                });
                self.b.select(test, x, y)
            }
            op => {
                let (args, state) = (self.real_arguments(node), node.state.map(|state| self.state(state)));
                self.b.emit(op, node.ty, &args, state)
            }
        };
        self.note_effect(node);
        // The range of a computed value is derived again, because it may rest on a test that the copy comes before.
        let is_computed = matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::Select(_));
        self.map[old.index()] =
            if is_computed { copy } else { self.b.refine_result(copy, self.old.facts[old.index()]) };
        Ok(())
    }

    /// The copy of a node's state.
    pub fn state(&mut self, old: StateId) -> StateId {
        let objects = self.objects.clone();
        self.state_with(old, &objects)
    }

    pub fn state_with(&mut self, old: StateId, objects: &Objects) -> StateId {
        let is_cached = |frame: &StateId| self.states[frame.index()].0 == self.epoch;
        let missing: SmallVec<[StateId; 8]> = self.old.frames(old).take_while(|frame| !is_cached(frame)).collect();
        let mut copy = self.old.frames(old).nth(missing.len()).map(|frame| self.states[frame.index()].1);
        let mut virtuals = Row::new();
        let mut is_reusable = true;
        for &frame in missing.iter().rev() {
            let mut state = FrameState {
                caller: copy,
                first_value: self.b.graph.state_values.len() as u32,
                virtuals: (0, 0),
                ..self.old[frame]
            };
            let first_lock = usize::from(state.locals) + usize::from(state.stack);
            for (slot, &value) in self.old.state_values(frame).iter().enumerate() {
                let mut value = self.value(value);
                if value != Value::NONE && self.b.graph[value].op == Op::Virtual {
                    is_reusable = false;
                    value = objects.resolve(value);
                    if self.b.graph[value].op == Op::Virtual {
                        virtuals.push(value);
                        state.elided_locks |= slot.checked_sub(first_lock).map_or(0, |lock| 1 << lock);
                    }
                }
                self.b.graph.state_values.push(value);
            }
            self.b.graph.states.push(state);
            let id = StateId(self.b.graph.states.len() as u32 - 1);
            if is_reusable {
                self.states[frame.index()] = (self.epoch, id);
            }
            copy = Some(id);
        }
        let copy = copy.expect("a state has a frame");
        if !virtuals.is_empty() {
            let start = self.b.graph.virtuals.len() as u32;
            for object in self.old.virtual_objects(old) {
                let mut object = VirtualObject { id: self.value(object.id), ..object.clone() };
                object.fields.iter_mut().for_each(|field| field.value = self.value(field.value));
                self.b.graph.virtuals.push(object);
            }
            self.describe_objects(virtuals, objects);
            self.b.graph[copy].virtuals = (start, self.b.graph.virtuals.len() as u32);
        }
        copy
    }
}
