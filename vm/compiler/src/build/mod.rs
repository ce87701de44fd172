//! Appends nodes to a graph, simplifying each as it comes.
//!
//! The parser and the passes that copy a graph all write through a [`Builder`], so folding, value numbering and the
//! removal of redundant checks and loads are written once. Blocks are filled after their forward predecessors, which
//! lets dominators be found on the way. Whatever is learnt is filed under the block that learnt it, and holds wherever
//! that block is on the path of dominators to the current one.

mod arithmetic;
mod conditions;
mod division;
mod facts;
mod floats;
mod memory;

use hashbrown::HashMap;
use smallvec::SmallVec;

pub use facts::Fact;
pub use memory::{BYTE_VIEW, Slot, Writes, may_overlap};

use crate::host::{Constant, Host, Layout, ObjectId};
use crate::ir::*;
use memory::Memory;

/// The current block has been terminated, so building cannot go on in it.
#[derive(Debug)]
pub struct Ended;

pub type Flow<T = ()> = Result<T, Ended>;

/// `a cond b`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Test(pub Cond, pub Value, pub Value);

const END: u32 = u32::MAX;

/// How far along a list of things learnt a look-up goes. It keeps look-ups in constant time.
const MAX_PROBES: usize = 12;

/// Linked lists, newest first, of things that hold under a block.
struct Scoped<T>(Vec<(BlockId, u32, T)>);

impl<T: Copy> Scoped<T> {
    fn push(&mut self, head: &mut u32, block: BlockId, item: T) {
        self.0.push((block, *head, item));
        *head = self.0.len() as u32 - 1;
    }

    #[inline]
    fn find(&self, mut head: u32, on_path: &[bool]) -> Option<T> {
        for _ in 0..MAX_PROBES {
            let &(block, next, item) = self.0.get(head as usize)?;
            if on_path[block.index()] {
                return Some(item);
            }
            head = next;
        }
        None
    }
}

pub struct Builder<'h> {
    pub graph: Graph,
    pub host: &'h dyn Host,
    pub layout: Layout,
    block: BlockId,
    /// The dominators of the current block, from the entry to itself.
    path: Vec<BlockId>,
    on_path: Vec<bool>,
    depths: Vec<u32>,
    /// What each block knows of memory at its present end.
    memories: Vec<Memory>,
    /// The newest refinement of each value's fact.
    refined: Vec<u32>,
    refinements: Scoped<Fact>,
    numbered: HashMap<(Op, Type, [Value; 4]), u32>,
    numbers: Scoped<Value>,
    related: HashMap<(Value, Value), u32>,
    relations: Scoped<u8>,
    constants: HashMap<(Type, i64), Value>,
    objects: HashMap<ObjectId, Value>,
}

impl<'h> Builder<'h> {
    /// Starts in the entry block of an empty graph.
    pub fn new(host: &'h dyn Host, graph: Graph) -> Self {
        Builder {
            graph,
            host,
            layout: host.layout(),
            block: Graph::ENTRY,
            path: vec![Graph::ENTRY],
            on_path: vec![true],
            depths: vec![0],
            memories: vec![Memory::default()],
            refined: Vec::with_capacity(128),
            refinements: Scoped(Vec::with_capacity(32)),
            numbered: HashMap::with_capacity(28),
            numbers: Scoped(Vec::with_capacity(32)),
            related: HashMap::with_capacity(28),
            relations: Scoped(Vec::with_capacity(32)),
            constants: HashMap::with_capacity(28),
            objects: HashMap::new(),
        }
    }

    pub fn block(&self) -> BlockId {
        self.block
    }

    pub fn frequency(&self) -> f32 {
        self.graph[self.block].frequency
    }

    pub fn ty(&self, value: Value) -> Type {
        self.graph[value].ty
    }

    /// Goes on at the end of a block.
    pub fn switch_to(&mut self, block: BlockId) {
        self.block = block;
        let mut shared = block;
        while !self.on_path[shared.index()] {
            shared = self.graph[shared].dominator;
        }
        let kept = self.depths[shared.index()] as usize + 1;
        self.path.drain(kept..).for_each(|left| self.on_path[left.index()] = false);
        self.path.resize(self.depths[block.index()] as usize + 1, block);
        let mut at = block;
        for place in self.path[kept..].iter_mut().rev() {
            *place = at;
            self.on_path[at.index()] = true;
            at = self.graph[at].dominator;
        }
    }

    fn new_block(&mut self, dominator: BlockId, frequency: f32, memory: Memory) -> BlockId {
        let block = self.graph.add_block(frequency);
        self.graph[block].dominator = dominator;
        self.on_path.push(false);
        self.depths.push(self.depths[dominator.index()] + 1);
        self.memories.push(memory);
        block
    }

    /// Adds a successor that only the current block leads to.
    pub fn successor(&mut self, probability: f32) -> BlockId {
        let memory = self.memories[self.block.index()].clone();
        let successor = self.new_block(self.block, self.frequency() * probability, memory);
        self.graph.add_edge(self.block, successor);
        successor
    }

    /// Ends the block with a test. Returns the blocks in which it holds and fails; if the outcome is known, one is
    /// `None` and the other is the current block, still open.
    pub fn branch(&mut self, test: Test, probability: f32) -> [Option<BlockId>; 2] {
        let test = match self.decide(test) {
            Ok(true) => return [Some(self.block), None],
            Ok(false) => return [None, Some(self.block)],
            Err(test) => test,
        };
        self.append(Op::If(test.0), Type::Void, &[test.1, test.2], None);
        let (yes, no) = (self.successor(probability), self.successor(1.0 - probability));
        for (block, test) in [(no, self.negated(test)), (yes, test)] {
            self.switch_to(block);
            self.assume(test);
        }
        [Some(yes), Some(no)]
    }

    /// Deoptimises unless the test holds.
    pub fn guard(&mut self, test: Test, reason: Reason, state: impl FnOnce(&mut Graph) -> StateId) -> Flow {
        let test = match self.decide(test) {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let state = state(&mut self.graph);
                return Err(self.deoptimize(reason, state));
            }
            Err(test) => test,
        };
        let state = state(&mut self.graph);
        self.append(Op::Guard(test.0, reason), Type::Void, &[test.1, test.2], Some(state));
        self.assume(test);
        Ok(())
    }

    pub fn deoptimize(&mut self, reason: Reason, state: StateId) -> Ended {
        self.append(Op::Deoptimize(reason), Type::Void, &[], Some(state));
        self.graph[self.block].frequency *= 1e-4;
        Ended
    }

    pub fn goto(&mut self, target: BlockId) {
        self.append(Op::Goto, Type::Void, &[], None);
        self.graph.add_edge(self.block, target);
    }

    fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if self.depths[a.index()] < self.depths[b.index()] {
                std::mem::swap(&mut a, &mut b);
            }
            a = self.graph[a].dominator;
        }
        a
    }

    /// Joins open blocks, each bringing a row of values, and goes on after the join. A column gives [`Value::NONE`]
    /// unless all its values have one type.
    pub fn merge<R: AsRef<[Value]>>(&mut self, edges: &[(BlockId, R)]) -> SmallVec<[Value; 16]> {
        let mut merged = SmallVec::<[Value; 16]>::from_slice(edges[0].1.as_ref());
        if let [(block, _)] = edges {
            self.switch_to(*block);
            return merged;
        }
        let mut phis = SmallVec::<[(usize, Option<Fact>); 8]>::new();
        for (column, first) in merged.iter_mut().enumerate() {
            let mut others = edges[1..].iter().map(|(_, row)| row.as_ref()[column]);
            if *first == Value::NONE || others.clone().all(|value| value == *first) {
                continue;
            }
            if others.all(|value| value != Value::NONE && self.ty(value) == self.ty(*first)) {
                phis.push((column, None));
            } else {
                *first = Value::NONE;
            }
        }
        let blocks = edges.iter().map(|edge| edge.0);
        let dominator = blocks.clone().reduce(|a, b| self.common_dominator(a, b)).expect("a merge has edges");
        let frequency = blocks.clone().map(|block| self.graph[block].frequency).sum();
        let memory = Memory::common(blocks.map(|block| &self.memories[block.index()]));
        let join = self.new_block(dominator, frequency, memory);
        // Both arms of a null test may know something of the object, as they do after a cast.
        let fork = &self.graph[self.graph[dominator].terminator];
        let tested = (matches!(fork.op, Op::If(_)) && self.ty(fork.args[0]) == Type::Ref).then(|| fork.args[0]);
        let mut tested_fact = None;
        for (block, row) in edges {
            self.switch_to(*block);
            for (column, fact) in &mut phis {
                *fact = Some(self.join_fact(*fact, row.as_ref()[*column]));
            }
            tested_fact = tested.map(|object| self.join_fact(tested_fact, object));
            self.goto(join);
        }
        self.switch_to(join);
        if let Some((object, fact)) = tested.zip(tested_fact) {
            self.refine(object, fact);
        }
        for (column, fact) in phis {
            let args: SmallVec<[Value; 8]> = edges.iter().map(|(_, row)| row.as_ref()[column]).collect();
            merged[column] = self.append(Op::Phi, self.ty(args[0]), &args, None);
            self.declare(merged[column], fact.expect("a merge has edges"));
        }
        merged
    }

    /// Joins open blocks that each bring one value, or [`Value::NONE`].
    pub fn merge_values(&mut self, edges: &[(BlockId, [Value; 1])]) -> Flow<Value> {
        if edges.is_empty() { Err(Ended) } else { Ok(self.merge(edges)[0]) }
    }

    /// Enters the header of a loop that makes these writes. Its phis are to be appended next.
    pub fn begin_loop(&mut self, trips: f32, writes: &Writes) -> BlockId {
        let mut memory = self.memories[self.block.index()].clone();
        memory.forget(writes);
        let header = self.new_block(self.block, self.frequency() * trips, memory);
        self.goto(header);
        self.switch_to(header);
        header
    }

    /// Adds a node as it is.
    pub fn append(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        self.graph.append(self.block, op, ty, args, state)
    }

    /// Adds a node that is neither a guard nor a terminator, or finds a value that will do instead.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        match op {
            Op::Const(bits) => self.intern(ty, bits),
            Op::Object(object) => self.object(object),
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::Unary(op) => self.unary(op, ty, args[0]),
            Op::Compare { unordered } => self.compare(args[0], args[1], unordered),
            Op::Select(cond) => self.select(Test(cond, args[0], args[1]), args[2], args[3]),
            Op::Load(access) => self.load(access, args[0], args.get(1).copied()),
            Op::Store(access) => self.store(access, args[0], args[1], args.get(2).copied()),
            Op::HubOf => self.hub_of(args[0]),
            _ if op.is_pure() => self.numbered(op, ty, args),
            _ => {
                self.forget_writes_of(op);
                let value = self.append(op, ty, args, state);
                match op {
                    Op::New { class, .. } => self.declare(value, Fact::exactly(class)),
                    Op::NewArray(_) => {
                        let class = self.graph.constant(args[0]).map(|hub| crate::ClassId(hub as u32));
                        self.declare(value, class.map_or(Fact::NON_NULL, Fact::exactly));
                    }
                    _ => {}
                }
                value
            }
        }
    }

    /// A pure node: an equal one that dominates this point, or else a new one.
    fn numbered(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let mut key = [Value::NONE; 4];
        let Some(place) = key.get_mut(..args.len()) else { return self.append(op, ty, args, None) };
        place.copy_from_slice(args);
        let head = self.numbered.entry((op, ty, key)).or_insert(END);
        if let Some(value) = self.numbers.find(*head, &self.on_path) {
            return value;
        }
        let value = self.graph.append(self.block, op, ty, args, None);
        self.numbers.push(head, self.block, value);
        value
    }

    /// A pure node of two operands that has been computed on the way here.
    fn find_numbered(&mut self, op: Op, ty: Type, &[a, b]: &[Value; 2]) -> Option<Value> {
        let head = self.numbered.get(&(op, ty, [a, b, Value::NONE, Value::NONE]))?;
        self.numbers.find(*head, &self.on_path)
    }

    /// The constant with these bits. An `Int` is cut to 32.
    pub fn bits(&mut self, ty: Type, bits: i64) -> Value {
        let bits = match ty {
            Type::Int => i64::from(bits as i32),
            Type::Float => i64::from(bits as u32),
            _ => bits,
        };
        if bits.unsigned_abs() >= crate::host::LARGE_NUMBER {
            self.host.note_number(bits);
        }
        self.intern(ty, bits)
    }

    fn intern(&mut self, ty: Type, bits: i64) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            let value = self.graph.add_node(Op::Const(bits), ty, &[], None);
            self.graph.facts[value.index()] = match ty {
                Type::Int | Type::Long => Fact::range(bits, bits),
                Type::Ref => Fact::NULL,
                _ => Fact::of(ty),
            };
            value
        })
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.bits(Type::Int, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.bits(Type::Long, value)
    }

    pub fn null(&mut self) -> Value {
        self.bits(Type::Ref, 0)
    }

    pub fn hub(&mut self, class: crate::ClassId) -> Value {
        self.intern(Type::Int, class.0.into())
    }

    pub fn method(&mut self, method: crate::MethodId) -> Value {
        self.intern(Type::Int, method.0.into())
    }

    pub fn object(&mut self, object: ObjectId) -> Value {
        *self.objects.entry(object).or_insert_with(|| {
            let value = self.graph.add_node(Op::Object(object), Type::Ref, &[], None);
            self.graph.facts[value.index()] = Fact::exactly(self.host.class_of(object));
            value
        })
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        match constant {
            Constant::Int(value) => self.int(value),
            Constant::Long(value) => self.long(value),
            Constant::Float(value) => self.bits(Type::Float, value.to_bits().into()),
            Constant::Double(value) => self.bits(Type::Double, value.to_bits() as i64),
            Constant::Null => self.null(),
            Constant::Object(object) => self.object(object),
        }
    }

    pub fn as_object(&self, value: Value) -> Option<ObjectId> {
        match self.graph[value].op {
            Op::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn leaf(&mut self, address: usize, effect: LeafEffect, ty: Type, args: &[Value]) -> Value {
        let leaves = &mut self.graph.leaves;
        let function = leaves.iter().position(|&known| known == address).unwrap_or_else(|| {
            leaves.push(address);
            leaves.len() - 1
        }) as u32;
        self.emit(Op::Leaf { function, effect }, ty, args, None)
    }
}
