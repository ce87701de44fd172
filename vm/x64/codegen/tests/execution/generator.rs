//! Random structured programs over more variables than there are registers.

use fastrand::Rng;
use roya_compiler::MethodId;
use roya_compiler::ir::*;

use crate::evaluator::float_bits;
use crate::{Memory, REGION_BYTES};

const TYPES: [Type; 6] = [Type::Int, Type::Int, Type::Int, Type::Long, Type::Float, Type::Double];

fn random_bits(rng: &mut Rng, ty: Type) -> i64 {
    const EDGES: [i64; 9] = [0xff, 0xffff, 0xffff_ffff, i32::MIN as i64, i32::MAX as i64, i64::MIN, i64::MAX, 128, -1];
    const FLOATS: [f64; 8] = [0.0, -0.0, f64::NAN, f64::INFINITY, -1e19, 3e9, 2.5, -2147483648.0];
    let bits = match (ty.is_float(), rng.u8(..4)) {
        (true, 0) => float_bits(ty, FLOATS[rng.usize(..FLOATS.len())]),
        (true, _) => float_bits(ty, f64::from(rng.i32(-40..40)) / 4.0),
        (false, 0) => EDGES[rng.usize(..EDGES.len())],
        (false, 1) => rng.i64(..),
        (false, _) => rng.i64(-1..10),
    };
    if ty == Type::Int { (bits as i32).into() } else { bits }
}

pub fn random_memory(rng: &mut Rng) -> Memory {
    let mut memory = [0; 3 * REGION_BYTES];
    for (region, ty) in memory.chunks_mut(REGION_BYTES).zip([Type::Long, Type::Float, Type::Double]) {
        for bytes in region.chunks_mut(4 * ty.slots()) {
            bytes.copy_from_slice(&random_bits(rng, ty).to_le_bytes()[..bytes.len()]);
        }
    }
    memory
}

struct Generator<'a> {
    rng: &'a mut Rng,
    modern: bool,
    graph: Graph,
    block: BlockId,
    memory: Value,
    variables: Vec<Value>,
}

pub fn random_graph(rng: &mut Rng, modern: bool) -> Graph {
    let mut graph = Graph::new(MethodId(0));
    graph.leaves.push(crate::leaf as *const () as usize);
    graph.order.push(Graph::ENTRY);
    let memory = graph.append(Graph::ENTRY, Op::Parameter(0), Type::Long, &[], None);
    let mut generator = Generator { rng, modern, graph, block: Graph::ENTRY, memory, variables: Vec::new() };
    for index in 0..generator.rng.usize(6..40) {
        let value = generator.load(TYPES[index % TYPES.len()]);
        generator.variables.push(value);
    }
    generator.statements(3);
    for value in generator.variables.clone() {
        generator.store(value);
    }
    generator.node(Op::Return, Type::Void, &[]);
    generator.graph
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn node(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.append(self.block, op, ty, args, None)
    }

    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.graph.add_node(Op::Const(bits), ty, &[], None)
    }

    fn with_constant(&mut self, op: Binary, value: Value, bits: i64) -> Value {
        let ty = self.graph[value].ty;
        let constant = self.constant(if op == Binary::Shl { Type::Int } else { ty }, bits);
        self.node(Op::Binary(op), ty, &[value, constant])
    }

    fn place(&mut self, ty: Type) -> (Access, Vec<Value>) {
        let (kind, region) = match ty {
            Type::Int => (self.pick(&[Kind::Boolean, Kind::Byte, Kind::Char, Kind::Short, Kind::Int, Kind::Int]), 0),
            Type::Long => (Kind::Long, 0),
            Type::Float => (Kind::Float, 1),
            _ => (Kind::Double, 2),
        };
        let scale = kind.log_size(3);
        let offset = region * REGION_BYTES as i32 + (self.rng.i32(2..12) << scale);
        let mut place = vec![self.memory];
        if self.variables.len() >= TYPES.len() && self.rng.u8(..3) == 0 {
            let ty = self.pick(&[Type::Int, Type::Long]);
            let index = self.expression(ty, 0);
            let mut index = self.with_constant(Binary::And, index, 1);
            let steps: [&[(Binary, i64)]; 4] = [
                &[],
                &[(Binary::Shl, 1), (Binary::Add, 1)],
                &[(Binary::Or, 2), (Binary::Add, -2)],
                &[(Binary::Add, 2)],
            ];
            for &(op, bits) in self.pick(&steps) {
                index = self.with_constant(op, index, bits);
            }
            place.push(index);
        }
        (Access { scale, ..Access::new(kind, Location::Any, offset) }, place)
    }

    fn load(&mut self, ty: Type) -> Value {
        let (access, place) = self.place(ty);
        self.node(Op::Load(access), ty, &place)
    }

    fn store(&mut self, mut value: Value) {
        let ty = self.graph[value].ty;
        let (access, mut place) = self.place(ty);
        if !ty.is_float() && self.rng.bool() {
            let (old, op) =
                (self.node(Op::Load(access), ty, &place), self.pick(&[Binary::Add, Binary::Sub, Binary::Xor]));
            let args = self.pick(&[[old, value], [value, old]]);
            value = self.node(Op::Binary(op), ty, &args);
        }
        place.insert(0, value);
        self.node(Op::Store(access), Type::Void, &place);
    }

    fn comparison(&mut self, depth: u32) -> (Cond, [Value; 2]) {
        use Cond::*;
        let (cond, ty) =
            (self.pick(&[Eq, Eq, Ne, Ne, Lt, Le, Gt, Ge, Below, BelowEq, Above, AboveEq]), self.pick(&TYPES));
        let left = self.expression(ty, depth);
        (cond, [left, if self.rng.u8(..4) == 0 { self.constant(ty, 0) } else { self.expression(ty, depth) }])
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let below = depth.saturating_sub(1);
        match self.rng.u8(..if depth == 0 { 5 } else { 20 }) {
            0 | 1 => {
                let bits = random_bits(self.rng, ty);
                self.constant(ty, bits)
            }
            2..=4 => {
                let alike: Vec<Value> = self.variables.iter().copied().filter(|&v| self.graph[v].ty == ty).collect();
                self.pick(&alike)
            }
            5..=7 => self.load(ty),
            8..=10 => self.unary(ty, below),
            11 if ty == Type::Int => {
                let (op, (_, args)) = (Op::Compare { unordered: self.pick(&[-1, 1]) }, self.comparison(below));
                self.node(op, ty, &args)
            }
            11 if ty == Type::Double && self.modern => {
                let args = [(); 3].map(|()| self.expression(ty, below));
                self.node(Op::FusedMultiplyAdd, ty, &args)
            }
            12 | 13 if !ty.is_float() => {
                let truth = self.rng.i64(0..6);
                let [x, y] = [truth, 1 - truth].map(|bits| match truth {
                    0 | 1 => self.constant(ty, bits),
                    _ => self.expression(ty, below),
                });
                let (cond, [a, b]) = self.comparison(below);
                self.node(Op::Select(cond), ty, &[a, b, x, y])
            }
            14 if ty == Type::Int && self.rng.bool() => {
                let args = [Type::Long, Type::Double, Type::Int].map(|ty| self.expression(ty, below));
                self.node(Op::Leaf { function: 0, effect: LeafEffect::Pure }, ty, &args)
            }
            _ => self.binary(ty, below),
        }
    }

    fn binary(&mut self, ty: Type, depth: u32) -> Value {
        use Binary::*;
        let all =
            [Div, Mul, Sub, Add, Add, Add, Rem, And, And, Or, Xor, Shl, Shl, Shr, Ushr, RotateLeft, Min, Max, MulHigh];
        let floats = [Div, Mul, Sub, Add, Least, Greatest];
        let op = self.pick(if ty.is_float() { &floats } else { &all[..all.len() - usize::from(ty == Type::Int)] });
        let left = self.expression(ty, depth);
        let mut right =
            self.expression(if matches!(op, Shl | Shr | Ushr | RotateLeft) { Type::Int } else { ty }, depth);
        if matches!(op, Div | Rem) && !ty.is_float() {
            right = self.with_constant(Or, right, 1);
        }
        self.node(Op::Binary(op), ty, &[left, right])
    }

    fn unary(&mut self, ty: Type, depth: u32) -> Value {
        use Unary::*;
        let integer = self.pick(&[Type::Int, Type::Long]);
        let mut choices: Vec<(Unary, Type)> = TYPES[2..].iter().filter(|&&t| t != ty).map(|&t| (Convert, t)).collect();
        choices.push((Neg, ty));
        choices.extend(match ty {
            Type::Int => vec![(ToByte, ty), (ToShort, ty), (ToChar, ty), (ReverseBytes, ty)],
            Type::Long => vec![(ZeroExtend, Type::Int), (ReverseBytes, ty)],
            Type::Float => vec![(Abs, ty), (Sqrt, ty), (Reinterpret, Type::Int)],
            _ => vec![(Abs, ty), (Sqrt, ty), (Reinterpret, Type::Long)],
        });
        match ty {
            Type::Int if self.modern => choices.extend([LeadingZeros, TrailingZeros, BitCount].map(|op| (op, integer))),
            Type::Float | Type::Double if self.modern => choices.extend([Floor, Ceil, Rint].map(|op| (op, ty))),
            _ => {}
        }
        let (op, from) = self.pick(&choices);
        let arg = self.expression(from, depth);
        self.node(Op::Unary(op), ty, &[arg])
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..=2 * depth + 2) {
            let index = self.rng.usize(..self.variables.len());
            let ty = self.graph[self.variables[index]].ty;
            match self.rng.u8(..if depth == 0 { 8 } else { 12 }) {
                0..=5 => self.variables[index] = self.expression(ty, 3),
                6 | 7 => {
                    let value = self.expression(ty, 2);
                    self.store(value);
                }
                8 | 9 => {
                    let (cond, args) = self.comparison(1);
                    self.node(Op::If(cond), Type::Void, &args);
                    self.alternatives(2, depth - 1);
                }
                10 => self.switch(depth - 1),
                _ => self.counted_loop(depth - 1),
            }
        }
    }

    /// Starts a block that `from` leads to, in the same loop.
    fn follow(&mut self, from: BlockId, share: f32) {
        self.block = self.graph.add_block(self.graph[from].frequency * share);
        self.graph.add_edge(from, self.block);
        self.graph.order.push(self.block);
        let (header, depth) = (self.graph[from].loop_header, self.graph[from].loop_depth);
        let block = &mut self.graph[self.block];
        (block.dominator, block.loop_header, block.loop_depth) = (from, header, depth);
    }

    fn alternatives(&mut self, count: usize, depth: u32) {
        let (fork, before) = (self.block, self.variables.clone());
        let mut ends = Vec::new();
        for _ in 0..count {
            let share = self.pick(&[0.0001, 0.2, 0.5, 0.9]);
            self.follow(fork, share);
            self.statements(depth);
            self.node(Op::Goto, Type::Void, &[]);
            ends.push((self.block, std::mem::replace(&mut self.variables, before.clone())));
        }
        self.follow(ends[0].0, 1.0);
        ends[1..].iter().for_each(|(end, _)| self.graph.add_edge(*end, self.block));
        (self.graph[self.block].dominator, self.graph[self.block].frequency) = (fork, self.graph[fork].frequency);
        for (index, &old) in before.iter().enumerate() {
            let args: Vec<Value> = ends.iter().map(|(_, variables)| variables[index]).collect();
            if args.iter().any(|&arg| arg != old) {
                self.variables[index] = self.node(Op::Phi, self.graph[old].ty, &args);
            }
        }
    }

    fn switch(&mut self, depth: u32) {
        let count = self.rng.u32(2..6);
        let mut keys: Vec<i32> = (0..self.rng.u8(..16)).map(|_| random_bits(self.rng, Type::Int) as i32).collect();
        keys.sort();
        keys.dedup();
        let cases = keys.into_iter().map(|key| (key, self.rng.u32(..count))).collect();
        let key = self.expression(Type::Int, 1);
        self.graph.switches.push(SwitchTable { cases, default: 0 });
        self.node(Op::Switch(self.graph.switches.len() as u32 - 1), Type::Void, &[key]);
        self.alternatives(count as usize, depth.min(1));
    }

    fn counted_loop(&mut self, depth: u32) {
        let (preheader, [zero, limit]) = (self.block, [0, 3].map(|bits| self.constant(Type::Int, bits)));
        self.node(Op::Goto, Type::Void, &[]);
        self.follow(preheader, 10.0);
        let header = self.block;
        self.graph[header].loop_header = header;
        self.graph[header].loop_depth += 1;
        let counter = self.node(Op::Phi, Type::Int, &[zero]);
        let phis: Vec<Value> =
            self.variables.clone().into_iter().map(|v| self.node(Op::Phi, self.graph[v].ty, &[v])).collect();
        self.variables.clone_from(&phis);
        self.node(Op::If(Cond::Lt), Type::Void, &[counter, limit]);
        self.follow(header, 0.9);
        self.statements(depth);
        let next = self.with_constant(Binary::Add, counter, 1);
        self.node(Op::Goto, Type::Void, &[]);
        self.graph.add_edge(self.block, header);
        self.graph[counter].args.push(next);
        phis.iter().zip(&self.variables).for_each(|(&phi, &value)| self.graph[phi].args.push(value));
        self.follow(header, 0.1);
        self.graph[self.block].loop_header = self.graph[preheader].loop_header;
        self.graph[self.block].loop_depth -= 1;
        self.variables = phis;
    }
}
