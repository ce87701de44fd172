//! Instruction selection: one walk over the graph that builds the low-level IR and the allocator's input.
//!
//! A node with one use is *deferred* if its user may absorb it, as an address, a memory operand or a
//! bit test. A deferred node that is not absorbed after all is selected when its register is asked
//! for, so instructions nest while they are being built.

mod arithmetic;
mod calls;
mod conditions;
mod fusion;
mod memory;
mod vector;

use roya_compiler::ir::{self, BlockId, Graph, Reason, StateId, Type, Value};
use roya_masm::{Cond, D, Q, Size};
use roya_regalloc::{Constraint, Function, Kind, Operand, Reg, RegSet, Role, VReg};

use crate::Environment;
use crate::lir::{Arg, Block, Id, Inst, Lir, Op, Test};

/// A null check that waits for a memory access to stand in for it.
#[derive(Clone, Copy)]
struct NullCheck {
    object: Value,
    state: StateId,
    reason: Reason,
}

/// What is known of the instruction being built.
#[derive(Clone, Copy, Default)]
struct Draft {
    /// Where its operands start in `Selector::operands`.
    start: usize,
    /// It accesses memory near this object, so that it faults if that is null.
    dereferences: Option<Value>,
    /// It accesses memory at some other distance from this object.
    indexes: Option<Value>,
    state: Option<StateId>,
    clobbers: RegSet,
    safepoint: bool,
}

pub(crate) struct Selector<'a> {
    graph: &'a Graph,
    environment: &'a Environment,
    lir: Lir,
    uses: Vec<u32>,
    deferred: Vec<bool>,
    operands: Vec<Operand>,
    draft: Draft,
    null_check: Option<NullCheck>,
    /// For each value, the last instruction that listed it as part of a state.
    listed_by: Vec<u32>,
}

pub(crate) fn select(graph: &Graph, environment: &Environment) -> Lir {
    let mut block_numbers = vec![u32::MAX; graph.blocks.len()];
    for (number, block) in graph.order.iter().enumerate() {
        block_numbers[block.index()] = number as u32;
    }
    let uses = graph.count_uses();
    let mut selector = Selector {
        graph,
        environment,
        lir: Lir {
            function: Function::with_capacity(graph.nodes.len(), graph.order.len()),
            insts: Vec::with_capacity(graph.nodes.len()),
            blocks: Vec::with_capacity(graph.order.len()),
            block_numbers,
            vregs: vec![None; graph.nodes.len()],
            constants: Vec::new(),
        },
        deferred: fusion::choose_deferred(graph, &uses),
        uses,
        operands: Vec::with_capacity(64),
        draft: Draft::default(),
        null_check: None,
        listed_by: vec![u32::MAX; graph.nodes.len()],
    };
    for &block in &graph.order {
        selector.block(block);
    }
    selector.lir
}

fn kind_of(ty: Type) -> Kind {
    match ty {
        Type::Ref => Kind::Ref,
        Type::Float | Type::Double => Kind::Float,
        Type::Vector => Kind::Vector,
        Type::Int | Type::Long | Type::Void => Kind::Int,
    }
}

pub(crate) fn size_of(ty: Type) -> Size {
    if matches!(ty, Type::Int | Type::Float) { D } else { Q }
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) {
        let graph = self.graph;
        let block = &graph[id];
        let mut values: Vec<VReg> = block.phis.iter().map(|&phi| self.vreg(phi)).collect();
        self.lir.function.begin_block(block.frequency, &values);
        let first = self.lir.insts.len();
        let mut numbered =
            Block { source: id, insts: first..first, first_edge: 0, entry_edge: None, exception_in_rdx: false };
        if id == Graph::ENTRY {
            self.parameters();
        }
        if let [predecessor] = block.predecessors[..]
            && graph[predecessor].successors.len() > 1
        {
            let position = graph[predecessor].successors.iter().position(|&successor| successor == id);
            let first_edge = self.lir.blocks[self.lir.block_numbers[predecessor.index()] as usize].first_edge;
            numbered.entry_edge = position.map(|position| first_edge + position);
            numbered.exception_in_rdx = position == Some(1) && self.catches_in_rdx(predecessor);
        }
        for &value in block.nodes.iter().chain([&block.terminator]) {
            if !self.deferred[value.index()] && (self.uses[value.index()] > 0 || !graph[value].op.is_pure()) {
                self.node(value);
            }
        }
        numbered.insts.end = self.lir.insts.len();
        for (position, &successor) in block.successors.iter().enumerate() {
            values.clear();
            if let Some(input) = graph[successor].predecessors.iter().position(|&predecessor| predecessor == id) {
                values.extend(graph[successor].phis.iter().map(|&phi| self.vreg(graph[phi].args[input])));
            }
            let edge = self.lir.function.edge(self.lir.block_numbers[successor.index()] as usize, &values);
            numbered.first_edge = edge - position;
        }
        self.lir.blocks.push(numbered);
    }

    fn node(&mut self, value: Value) {
        let node = &self.graph[value];
        let args = &node.args[..];
        match node.op {
            ir::Op::Const(_) | ir::Op::Object(_) | ir::Op::Virtual | ir::Op::Phi => {
                unreachable!("not in a block's body")
            }
            // The instruction before has defined these.
            ir::Op::Exception | ir::Op::Catch => {}
            ir::Op::Parameter(slot) => self.parameter(value, slot),
            ir::Op::OsrValue(index) => self.osr_value(value, index),
            ir::Op::Binary(op) => self.binary(value, op),
            ir::Op::Unary(op) => self.unary(value, op),
            ir::Op::FusedMultiplyAdd => self.fused_multiply_add(value),
            ir::Op::Compare { unordered } => self.sign(value, unordered),
            ir::Op::Select(cond) => self.select(value, cond),
            ir::Op::Vector(op, lanes, width) => self.vector(value, op, lanes, width),
            ir::Op::Load(_) | ir::Op::HubOf | ir::Op::LoadRoot => self.load(value),
            ir::Op::Store(access) => self.store(&access, args),
            ir::Op::Atomic(op, kind) => self.atomic(value, op, kind),
            ir::Op::Fence(ir::Order::Volatile) => self.build(|_| Op::StoreLoadFence),
            ir::Op::Fence(_) => {}
            ir::Op::ThreadBlock => self.build(|s| Op::LoadThread { dst: s.def(value), field: None, size: Q }),
            ir::Op::CurrentThread => self.load_thread(value, ir::ThreadField::Current),
            ir::Op::LoadThread(field) => self.load_thread(value, field),
            ir::Op::StoreThread(field) => self.store_thread(args[0], field),
            ir::Op::KeepAlive => self.build(|s| {
                s.input(args[0], Role::Use, Constraint::Any);
                Op::Nothing
            }),
            ir::Op::SpinWait => self.build(|_| Op::Pause),
            ir::Op::New { class, size, written } => self.stop(value, |s| {
                let temp = s.temp();
                Op::New { dst: s.def(value), temp, hub: class.0, size, written }
            }),
            ir::Op::NewArray(kind) => self.new_array(value, kind),
            ir::Op::MonitorEnter => self.stop(value, |s| {
                let (object, temps) = s.lock_operands(args[0]);
                Op::Lock { object, temps }
            }),
            ir::Op::MonitorExit => self.build(|s| {
                let (object, temps) = s.lock_operands(args[0]);
                Op::Unlock { object, temps }
            }),
            ir::Op::Guard(cond, reason) => self.guard(value, cond, reason),
            ir::Op::Poll => self.stop(value, |_| Op::Poll),
            ir::Op::Call(target, on_throw) => self.call(value, target, on_throw),
            ir::Op::Leaf { function, .. } => self.leaf(value, self.graph.leaves[function as usize]),
            ir::Op::Count(counter) => self.count(counter),
            ir::Op::ProfileOutcome(history) => {
                self.build(|s| Op::ProfileOutcome { history, outcome: s.reg(args[0]), temp: s.temp() })
            }
            ir::Op::ProfileType(cell) => self.build(|s| Op::ProfileType { cell, hub: s.reg(args[0]) }),
            ir::Op::Tick(counter, kind) => self.stop(value, |_| Op::Tick { counter, kind }),
            ir::Op::Goto => self.build(|_| Op::Goto),
            ir::Op::If(cond) => self.build(|s| Op::Branch(s.test(cond, args[0], args[1]))),
            ir::Op::Switch(table) => self.build(|s| Op::Switch { key: s.reg(args[0]), temp: s.temp(), table }),
            ir::Op::Return => self.exit(args.first().copied(), false),
            ir::Op::Unwind => self.exit(Some(args[0]), true),
            ir::Op::Deoptimize(reason) => self.build(|s| {
                s.draft.state = node.state;
                Op::Deoptimize(reason)
            }),
        }
    }

    fn guard(&mut self, value: Value, cond: ir::Cond, reason: Reason) {
        let node = &self.graph[value];
        let (left, right) = (node.args[0], node.args[1]);
        let state = node.state.expect("a guard has a state");
        let is_null_check =
            cond == ir::Cond::Ne && self.graph[left].ty == Type::Ref && self.immediate(right) == Some(0);
        if is_null_check && self.environment.implicit_null_checks && !self.deferred[left.index()] {
            self.flush_null_check();
            self.null_check = Some(NullCheck { object: left, state, reason });
            return;
        }
        self.build(|s| {
            s.draft.state = Some(state);
            Op::Guard { test: s.test(cond, left, right), reason }
        });
    }

    fn flush_null_check(&mut self) {
        if let Some(NullCheck { object, state, reason }) = self.null_check.take() {
            self.build(|s| {
                s.draft.state = Some(state);
                let test = Test::Compare { size: Q, cond: Cond::NE, left: s.operand(object), right: Arg::Imm(0) };
                Op::Guard { test, reason }
            });
        }
    }

    /// Appends the instruction that `describe` returns, with the operands that it asked for.
    #[inline]
    fn build(&mut self, describe: impl FnOnce(&mut Self) -> Op) {
        let outer = std::mem::replace(&mut self.draft, Draft { start: self.operands.len(), ..Draft::default() });
        let op = describe(self);
        self.append(op);
        self.draft = outer;
    }

    /// As `build`, for an instruction that may stop at the node's state.
    fn stop(&mut self, value: Value, describe: impl FnOnce(&mut Self) -> Op) {
        self.build(|s| {
            (s.draft.state, s.draft.safepoint) = (s.graph[value].state, true);
            describe(s)
        });
    }

    fn append(&mut self, op: Op) {
        let Draft { start, dereferences, indexes, state, clobbers, safepoint } = self.draft;
        let mut null_check = None;
        if let Some(check) = self.null_check {
            if dereferences == Some(check.object) {
                null_check = self.null_check.take().map(|check| (check.state, check.reason));
            } else if indexes == Some(check.object) || !is_unobservable(&op) {
                self.flush_null_check();
            }
        }
        // A plain load faults before it writes, so its result may take the register of a value in the state.
        let role = if matches!(op, Op::Extend { .. }) { Role::Use } else { Role::LateUse };
        for state in [state, null_check.map(|(state, _)| state)].into_iter().flatten() {
            self.list_state(state, role);
        }
        self.lir.function.inst(&self.operands[start..], clobbers, safepoint);
        self.operands.truncate(start);
        self.lir.insts.push(Inst { op, state, null_check });
    }

    fn list_state(&mut self, state: StateId, role: Role) {
        let (graph, inst) = (self.graph, self.lir.insts.len() as u32);
        graph.for_each_state_value(state, |value| {
            if std::mem::replace(&mut self.listed_by[value.index()], inst) != inst && !graph[value].op.is_floating() {
                let vreg = self.vreg(value);
                self.operands.push(Operand { vreg, role, constraint: Constraint::Any });
            }
        });
    }

    /// The virtual register of a value, which is selected now if it was deferred.
    #[inline]
    fn vreg(&mut self, value: Value) -> VReg {
        self.lir.vregs[value.index()].unwrap_or_else(|| self.new_vreg(value))
    }

    fn new_vreg(&mut self, value: Value) -> VReg {
        let node = &self.graph[value];
        let vreg = if node.op.is_floating() {
            let vreg = self.lir.function.constant(kind_of(node.ty));
            self.lir.constants.push((vreg, value));
            vreg
        } else {
            self.lir.function.vreg(kind_of(node.ty))
        };
        self.lir.vregs[value.index()] = Some(vreg);
        if std::mem::take(&mut self.deferred[value.index()]) {
            self.node(value);
        }
        vreg
    }

    /// A virtual register for an intermediate result.
    fn fresh(&mut self) -> VReg {
        self.lir.function.vreg(Kind::Int)
    }

    #[inline]
    fn add(&mut self, vreg: VReg, role: Role, constraint: Constraint) -> Id {
        self.operands.push(Operand { vreg, role, constraint });
        Id((self.operands.len() - 1 - self.draft.start) as u8)
    }

    #[inline]
    fn input(&mut self, value: Value, role: Role, constraint: Constraint) -> Id {
        let vreg = self.vreg(value);
        self.add(vreg, role, constraint)
    }

    fn reg(&mut self, value: Value) -> Id {
        self.input(value, Role::Use, Constraint::Reg)
    }

    fn late_reg(&mut self, value: Value) -> Id {
        self.input(value, Role::LateUse, Constraint::Reg)
    }

    fn fixed(&mut self, value: Value, reg: Reg) -> Id {
        self.input(value, Role::Use, Constraint::Fixed(reg))
    }

    /// A register or a stack slot.
    fn operand(&mut self, value: Value) -> Arg {
        Arg::Operand(self.input(value, Role::Use, Constraint::RegOrSlot))
    }

    fn reg_or_immediate(&mut self, value: Value, role: Role) -> Arg {
        self.immediate(value).map_or_else(|| Arg::Operand(self.input(value, role, Constraint::Reg)), Arg::Imm)
    }

    /// A register, a stack slot or an absorbed load.
    fn reg_or_memory(&mut self, value: Value, role: Role) -> Arg {
        match self.absorb_load(value, role) {
            Some(address) => Arg::Memory(address),
            None => Arg::Operand(self.input(value, role, Constraint::RegOrSlot)),
        }
    }

    /// The cheapest form of an integer operand.
    fn any_form(&mut self, value: Value, role: Role) -> Arg {
        self.immediate(value).map_or_else(|| self.reg_or_memory(value, role), Arg::Imm)
    }

    fn def(&mut self, value: Value) -> Id {
        self.input(value, Role::Def, Constraint::Reg)
    }

    fn fixed_def(&mut self, value: Value, reg: Reg) -> Id {
        self.input(value, Role::Def, Constraint::Fixed(reg))
    }

    fn temp(&mut self) -> Id {
        let vreg = self.fresh();
        self.add(vreg, Role::Temp, Constraint::Reg)
    }

    /// The constant's bits as an immediate operand at its own width, if they fit.
    fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.graph.constant(value)?;
        if size_of(self.graph[value].ty) == D { Some(bits as i32) } else { i32::try_from(bits).ok() }
    }

    /// The arguments of a value, if it is deferred and computes `op`.
    fn deferred_binary(&self, value: Value, op: ir::Binary) -> Option<(Value, Value)> {
        let node = &self.graph[value];
        (self.deferred[value.index()] && node.op == ir::Op::Binary(op)).then(|| (node.args[0], node.args[1]))
    }
}

/// Whether running the instruction before a null check that precedes it makes no difference.
fn is_unobservable(op: &Op) -> bool {
    matches!(
        op,
        Op::Extend { .. }
            | Op::Lea { .. }
            | Op::Alu { .. }
            | Op::Multiply { .. }
            | Op::Shift { .. }
            | Op::Unary { .. }
            | Op::FloatLoad { .. }
            | Op::FloatBinary { .. }
    )
}
