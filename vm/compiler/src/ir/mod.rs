//! The intermediate representation: SSA over basic blocks, in flat arrays.
//!
//! A graph that [`compile`](crate::compile) returns has these properties:
//! - `order` lists the reachable blocks, the entry first, each after its dominator and its forward predecessors, and
//!   the blocks of a loop together. Control flow is reducible. The entry has no predecessor.
//! - A block with several successors is the only predecessor of each, so no edge is critical.
//! - Nodes run in the order of their block. Nodes and blocks that `order` does not lead to are garbage.

mod cond;
mod lanes;
mod op;
mod print;
mod reason;
mod state;
mod validate;

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

pub use cond::Cond;
pub use lanes::{Lanes, Width};
pub use op::*;
pub use reason::Reason;
pub use state::*;
pub(crate) use validate::Dominance;

use crate::build::Fact;
use crate::host::{ClassId, MethodId, ObjectId};

macro_rules! entity {
    ($(#[$doc:meta])* $name:ident, $item:ty, $table:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub const NONE: $name = $name(u32::MAX);

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                if *self == Self::NONE { f.write_str("_") } else { write!(f, concat!($prefix, "{}"), self.0) }
            }
        }

        impl Index<$name> for Graph {
            type Output = $item;

            #[inline]
            fn index(&self, id: $name) -> &$item {
                &self.$table[id.index()]
            }
        }

        impl IndexMut<$name> for Graph {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self.$table[id.index()]
            }
        }
    };
}

entity!(
    /// A node, and the value that it defines.
    Value, Node, nodes, "v"
);
entity!(BlockId, Block, blocks, "b");
entity!(StateId, FrameState, states, "s");

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub state: Option<StateId>,
    /// [`BlockId::NONE`] for a floating node.
    pub block: BlockId,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub phis: Vec<Value>,
    /// Everything between the phis and the terminator.
    pub nodes: Vec<Value>,
    pub terminator: Value,
    pub predecessors: SmallVec<[BlockId; 4]>,
    pub successors: SmallVec<[BlockId; 4]>,
    /// Expected executions for each entry to the method. Slow paths and handlers have under a thousandth.
    pub frequency: f32,
    /// The immediate dominator; [`BlockId::NONE`] for the entry.
    pub dominator: BlockId,
    /// The header of the innermost loop that holds this block (a header names itself), or [`BlockId::NONE`].
    pub loop_header: BlockId,
    pub loop_depth: u16,
}

/// The cases of a switch, sorted by key. Targets are indices into the block's successors.
#[derive(Clone, Debug)]
pub struct SwitchTable {
    pub cases: Vec<(i32, u32)>,
    pub default: u32,
}

/// One compilation's code.
#[derive(Clone, Debug)]
pub struct Graph {
    pub method: MethodId,
    /// The bytecode index at which OSR code is entered.
    pub osr_bci: Option<u32>,
    /// Whether this is tier 2's final graph, whose code will last.
    pub is_optimized: bool,
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub order: Vec<BlockId>,
    pub states: Vec<FrameState>,
    pub switches: Vec<SwitchTable>,
    /// The addresses of leaf functions.
    pub leaves: Vec<usize>,
    /// What holds for each value wherever it is used.
    pub(crate) facts: Vec<Fact>,
    /// Constant arrays whose elements, once set, never change.
    pub(crate) stable_arrays: hashbrown::HashSet<ObjectId>,
    /// The phis that are results of `valueOf`, with the box's class, its field and its content.
    pub(crate) boxes: hashbrown::HashMap<Value, (ClassId, Access, Value)>,
    /// The branches that a processor predicts well, however evenly they go.
    pub(crate) predictable: hashbrown::HashSet<Value>,
    pub(crate) state_values: Vec<Value>,
    pub(crate) virtuals: Vec<VirtualObject>,
    pub(crate) object_slots: hashbrown::HashMap<ObjectId, u32>,
}

impl Graph {
    pub const ENTRY: BlockId = BlockId(0);

    /// A graph with an empty entry block.
    pub fn new(method: MethodId) -> Graph {
        let mut graph = Graph {
            method,
            osr_bci: None,
            is_optimized: false,
            nodes: Vec::with_capacity(128),
            blocks: Vec::with_capacity(32),
            order: Vec::new(),
            states: Vec::with_capacity(32),
            switches: Vec::new(),
            leaves: Vec::new(),
            facts: Vec::with_capacity(128),
            stable_arrays: Default::default(),
            boxes: Default::default(),
            predictable: Default::default(),
            state_values: Vec::with_capacity(256),
            virtuals: Vec::new(),
            object_slots: Default::default(),
        };
        graph.add_block(1.0);
        graph
    }

    pub(crate) fn mark_predictable(&mut self, block: BlockId) {
        self.predictable.insert(self[block].terminator);
    }

    pub fn add_block(&mut self, frequency: f32) -> BlockId {
        self.blocks.push(Block {
            phis: Vec::new(),
            nodes: Vec::new(),
            terminator: Value::NONE,
            predecessors: SmallVec::new(),
            successors: SmallVec::new(),
            frequency,
            dominator: BlockId::NONE,
            loop_header: BlockId::NONE,
            loop_depth: 0,
        });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_edge(&mut self, from: BlockId, to: BlockId) {
        self[from].successors.push(to);
        self[to].predecessors.push(from);
    }

    /// Drops a block that only leads to a merge, and that nothing leads to any more.
    pub(crate) fn remove_block(&mut self, block: BlockId) {
        let join = self[block].successors[0];
        let input = self[join].predecessors.iter().position(|&from| from == block).expect("the edge exists");
        for phi in self[join].phis.clone() {
            self[phi].args.remove(input);
        }
        self[join].predecessors.remove(input);
        self[block].predecessors.clear();
    }

    /// Makes a node that is in no block.
    pub fn add_node(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        self.facts.push(Fact::of(ty));
        self.nodes.push(Node { op, ty, args: Args::from_slice(args), state, block: BlockId::NONE });
        Value(self.nodes.len() as u32 - 1)
    }

    /// Makes a constant, which may equal an earlier one.
    pub(crate) fn add_constant(&mut self, ty: Type, bits: i64) -> Value {
        let constant = self.add_node(Op::Const(bits), ty, &[], None);
        self.facts[constant.index()] = Fact::range(bits, bits);
        constant
    }

    /// Makes a node the last phi, the last node or the terminator of a block, as its operation requires.
    pub fn append(&mut self, block: BlockId, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        let value = self.add_node(op, ty, args, state);
        self.place(block, value);
        value
    }

    pub(crate) fn place(&mut self, block: BlockId, value: Value) {
        self[value].block = block;
        match self[value].op {
            Op::Phi => self[block].phis.push(value),
            op if op.is_terminator() => self[block].terminator = value,
            _ => self[block].nodes.push(value),
        }
    }

    pub fn add_state(
        &mut self,
        (method, bci, resume): (MethodId, u32, Resume),
        caller: Option<StateId>,
        [locals, stack, locks]: [&[Value]; 3],
    ) -> StateId {
        let first_value = self.state_values.len() as u32;
        for part in [locals, stack, locks] {
            self.state_values.extend_from_slice(part);
        }
        let (locals, stack, locks) = (locals.len() as u16, stack.len() as u16, locks.len() as u16);
        let (elided_locks, virtuals) = (0, (0, 0));
        self.states.push(FrameState {
            method,
            bci,
            resume,
            caller,
            locals,
            stack,
            locks,
            elided_locks,
            first_value,
            virtuals,
        });
        StateId(self.states.len() as u32 - 1)
    }

    /// The bits of a value, if it is an [`Op::Const`].
    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// An integer as the sum of a value and a constant.
    pub fn split_constant(&self, value: Value) -> (Value, i64) {
        let node = &self[value];
        let is_sum = node.op == Op::Binary(Binary::Add) && !node.ty.is_float();
        is_sum.then(|| Some((node.args[0], self.constant(node.args[1])?))).flatten().unwrap_or((value, 0))
    }

    pub(crate) fn state_values_mut(&mut self, state: StateId) -> &mut [Value] {
        let range = self[state].value_range();
        &mut self.state_values[range]
    }

    /// Visits every mention of a value, [`Value::NONE`] included.
    pub(crate) fn for_each_use_mut(&mut self, visit: impl FnMut(&mut Value)) {
        let arguments = self.nodes.iter_mut().flat_map(|node| &mut node.args);
        let fields = self.virtuals.iter_mut().flat_map(|object| &mut object.fields).map(|field| &mut field.value);
        let boxed = self.boxes.values_mut().map(|boxed| &mut boxed.2);
        arguments.chain(&mut self.state_values).chain(fields).chain(boxed).for_each(visit);
    }

    /// The address of the root slot that holds a constant object.
    pub fn object_slot(&self, object: ObjectId) -> u32 {
        self.object_slots[&object]
    }

    /// The locals, stack and locks of one frame.
    pub fn state_values(&self, state: StateId) -> &[Value] {
        &self.state_values[self[state].value_range()]
    }

    /// A state and its callers, from the innermost.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&state| self[state].caller)
    }

    /// The virtual objects of a node's state, for all its frames.
    pub fn virtual_objects(&self, state: StateId) -> &[VirtualObject] {
        let (start, end) = self[state].virtuals;
        &self.virtuals[start as usize..end as usize]
    }

    /// Visits each value that a node's state needs, floating nodes included, some more than once.
    pub fn for_each_state_value(&self, state: StateId, mut visit: impl FnMut(Value)) {
        for frame in self.frames(state) {
            self.state_values(frame).iter().filter(|&&value| value != Value::NONE).for_each(|&value| visit(value));
        }
        self.virtual_objects(state).iter().flat_map(|object| &object.fields).for_each(|field| visit(field.value));
    }

    /// How often each value is used. A use by a state counts as many, because it needs a location.
    pub fn count_uses(&self) -> Vec<u32> {
        let mut uses = vec![0u32; self.nodes.len()];
        let mut visited = vec![false; self.states.len()];
        for &block in &self.order {
            for value in self.values(block) {
                let node = &self[value];
                node.args.iter().for_each(|arg| uses[arg.index()] += 1);
                let Some(state) = node.state else { continue };
                let frames =
                    self.frames(state).take_while(|frame| !std::mem::replace(&mut visited[frame.index()], true));
                let slots = frames.flat_map(|frame| self.state_values(frame)).filter(|&&slot| slot != Value::NONE);
                let fields = self.virtual_objects(state).iter().flat_map(|object| &object.fields);
                slots.chain(fields.map(|field| &field.value)).for_each(|used| uses[used.index()] |= 2);
            }
        }
        uses
    }

    /// The phis, nodes and terminator of a block.
    pub fn values(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Value> {
        let block = &self[block];
        block.phis.iter().chain(&block.nodes).copied().chain([block.terminator])
    }
}
