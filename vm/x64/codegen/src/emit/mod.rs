//! Encodes the low-level IR once it has registers.
//!
//! The code is the blocks in their layout, then slow paths, then deoptimisation exits, then constants and tables.
//! An exit is one call, whose return address names its state.

mod control;
mod float;
mod heap;
mod integer;
mod moves;
mod profiling;
mod shuffles;
mod vector;
mod vector_math;

use std::collections::BTreeMap;

use roya_code::{Assembly, Relocation};
use roya_compiler::ir::{Graph, Reason, StateId};
use roya_masm::{self as masm, Assembler, Label, MacroAssembler, Mem, Q, RAX, RBP, RDX, RSP, Reg, Xmm};
use roya_regalloc::{Allocation, Location};

use crate::Environment;
use crate::layout::Layout;
use crate::lir::{Address, Arg, Id, Lir, Op};
use crate::machine::{Physical, slot_offset};
use crate::metadata::{Recorder, Stop};

const LOOP_ALIGNMENT: u32 = 32;

/// A call that the metadata must describe. `label` is its return address or, until an exit is emitted, its start.
struct Site {
    label: Label,
    inst: usize,
    state: StateId,
    stop: Stop,
}

type SlowPath<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

struct Emitter<'a> {
    graph: &'a Graph,
    environment: &'a Environment,
    lir: &'a Lir,
    allocation: &'a Allocation,
    layout: &'a Layout,
    asm: MacroAssembler,
    has_frame: bool,
    widest_vector: Option<roya_compiler::ir::Width>,
    block_labels: Vec<Label>,
    block: usize,
    next_block: Option<usize>,
    inst: usize,
    locations: &'a [Location],
    /// The offset at which the latest memory operand was used.
    accessed_at: u32,
    slow_paths: Vec<(Label, usize, SlowPath<'a>)>,
    exits: Vec<Site>,
    sites: Vec<Site>,
    /// Each instruction that may fault, and its exit.
    null_checks: Vec<(Label, Label)>,
    /// Where each instruction with a state starts, if a profiler wants to know.
    positions: Option<Vec<(Label, StateId)>>,
    constants: BTreeMap<Vec<u8>, Label>,
    tables: Vec<(Label, Vec<Label>)>,
    /// Routines that the method's code shares, emitted if they are used.
    unwind: Option<Label>,
    tick: Option<Label>,
    log_reference: Option<Label>,
    profile_type: Option<Label>,
}

pub(crate) fn emit(
    graph: &Graph,
    environment: &Environment,
    lir: &Lir,
    allocation: &Allocation,
    layout: &Layout,
) -> Assembly {
    let assembler = Assembler::with_capacity(20 * lir.insts.len() + 64);
    let mut asm = MacroAssembler::new(assembler, environment.target, environment.stubs);
    let block_labels = lir.blocks.iter().map(|_| asm.label()).collect();
    // Exits build a frame of their own in a method that needs none otherwise.
    let needs_frame = |inst: &crate::lir::Inst| match inst.op {
        Op::Guard { .. } | Op::Deoptimize(_) => false,
        Op::Leaf { .. } | Op::Unlock { .. } => true,
        _ => inst.state.is_some(),
    };
    let width = |inst: &crate::lir::Inst| if let Op::Vector { width, .. } = inst.op { Some(width) } else { None };
    let mut emitter = Emitter {
        graph,
        environment,
        lir,
        allocation,
        layout,
        asm,
        has_frame: allocation.slot_count > 0 || lir.insts.iter().any(needs_frame),
        widest_vector: lir.insts.iter().filter_map(width).max(),
        block_labels,
        block: 0,
        next_block: None,
        inst: 0,
        locations: &[],
        accessed_at: 0,
        slow_paths: Vec::with_capacity(lir.insts.len() / 8),
        exits: Vec::with_capacity(lir.insts.len() / 4),
        sites: Vec::with_capacity(lir.insts.len() / 2),
        null_checks: Vec::new(),
        positions: roya_code::RECORDS_POSITIONS.load(std::sync::atomic::Ordering::Relaxed).then(Vec::new),
        constants: BTreeMap::new(),
        tables: Vec::new(),
        unwind: None,
        tick: None,
        log_reference: None,
        profile_type: None,
    };
    emitter.prologue();
    for (position, &block) in layout.order.iter().enumerate() {
        emitter.next_block = layout.order.get(position + 1).copied();
        emitter.block(block);
    }
    emitter.out_of_line();
    let data = emitter.asm.here();
    emitter.data();
    emitter.finish(data)
}

impl<'a> Emitter<'a> {
    fn prologue(&mut self) {
        if self.has_frame {
            let bytes = (8 * (self.allocation.slot_count + 1)).next_multiple_of(16);
            // OSR code replaces a frame that passed the check, and may hold locks that a throw would not release.
            if self.graph.osr_bci.is_none() {
                self.asm.check_stack(bytes);
            }
            self.asm.enter();
            self.asm.sub(Q, RSP, bytes);
        }
    }

    fn block(&mut self, index: usize) {
        let block = &self.lir.blocks[index];
        if self.layout.aligned[index] {
            self.asm.align_when_relaxed(LOOP_ALIGNMENT);
        }
        self.asm.bind(self.block_labels[index]);
        if block.exception_in_rdx {
            self.asm.mov(Q, RDX, RAX);
        }
        if let Some(edge) = block.entry_edge {
            self.moves(self.allocation.edge_moves(edge));
        }
        self.instructions(index);
    }

    fn instructions(&mut self, block: usize) {
        self.block = block;
        for inst in self.lir.blocks[block].insts.clone() {
            self.moves(self.allocation.moves_before(inst));
            self.focus(inst);
            if let Some(positions) = &mut self.positions {
                let state = self.lir.insts[inst].state.or(self.lir.insts[inst].null_check.map(|(state, _)| state));
                positions.extend(state.map(|state| (self.asm.here(), state)));
            }
            self.instruction(self.lir.insts[inst].op);
            if let Some((state, reason)) = self.lir.insts[inst].null_check {
                let check = (self.asm.label_at(self.accessed_at), self.exit_at(state, Stop::Trap(reason)));
                self.null_checks.push(check);
            }
        }
    }

    fn focus(&mut self, inst: usize) {
        self.inst = inst;
        self.locations = &self.allocation.locations[self.lir.function.operand_range(inst)];
    }

    fn instruction(&mut self, op: Op) {
        match op {
            Op::Entry => self.entry(),
            Op::Nothing => {}
            Op::Extend { dst, src, from, to, signed } => self.extend(self.reg(dst), src, from, to, signed),
            Op::Lea { size, dst, address } => {
                let (dst, address) = (self.reg(dst), self.mem(address));
                self.asm.lea(size, dst, address);
            }
            Op::Alu { op, size, dst, left, right } => self.alu(op, size, self.reg(dst), left, right),
            Op::Update { op, size, address, value } => {
                let (place, value) = (self.mem(address), self.arg(value));
                self.asm.alu(op, size, place.into(), value);
            }
            Op::Multiply { size, dst, left, right } => self.multiply(size, self.reg(dst), left, right),
            Op::MultiplyWide { right } => self.multiply_wide(right),
            Op::Divide { size, divisor, may_be_minus_one } => self.divide(size, self.reg(divisor), may_be_minus_one),
            Op::Shift { op, size, dst, src, count } => self.shift(op, size, self.reg(dst), src, count),
            Op::Unary { op, size, dst, src } => self.unary(op, size, self.reg(dst), src),
            Op::Not { size, dst, src } => {
                let dst = self.reg(dst);
                self.copy(size, dst, src);
                self.asm.not(size, dst);
            }
            Op::Set { dst, test } => self.set(self.reg(dst), test),
            Op::Select { size, dst, test, yes, no } => self.select(size, self.reg(dst), test, yes, no),
            Op::Sign { dst, test, negated, temp } => self.sign(self.reg(dst), test, negated, self.reg(temp)),

            Op::FloatLoad { double, dst, address } => {
                let place = self.mem(address);
                self.load_float(double, self.xmm(dst), place);
            }
            Op::FloatStore { double, address, value } => {
                let place = self.mem(address);
                self.store_float(double, place, self.xmm(value));
            }
            Op::FloatExtreme { is_max, double, dst, operands } => self.float_extreme(is_max, double, dst, operands),
            Op::FloatBinary { op, double, dst, left, right } => self.float_binary(op, double, dst, left, right),
            Op::FloatUnary { op, double, dst, src } => self.float_unary(op, double, self.xmm(dst), self.xmm(src)),
            Op::FusedMultiplyAdd { double, dst, left, right, addend } => {
                self.fused_multiply_add(double, [dst, left, right, addend].map(|id| self.xmm(id)));
            }
            Op::Convert { from, to, dst, src } => self.convert(from, to, dst, src),
            Op::Transfer { size, dst, src } => self.transfer(size, self.physical(dst), self.physical(src)),

            Op::Vector { op, lanes, width } => self.vector(op, vector::Shape { lanes, width }),

            Op::Store { size, address, value } => {
                let (place, value) = (self.mem(address), self.arg(value));
                self.asm.mov(size, place, value);
            }
            Op::StoreLoadFence => self.asm.store_load_fence(),
            Op::CompareExchange { size, address, new, gives_success } => {
                self.compare_exchange(size, address, self.reg(new), gives_success);
            }
            Op::Exchange { size, add, dst, address, value } => self.exchange(size, add, self.reg(dst), address, value),
            Op::PreBarrier(old) => self.pre_barrier(old),
            Op::PostBarrier { address, temp } => {
                let (field, temp) = (self.mem(address), self.reg(temp));
                self.asm.post_write_barrier(field, temp);
            }
            Op::LoadThread { dst, field, size } => self.load_thread(self.physical(dst), field, size),
            Op::StoreThread { field, value } => self.store_thread(field, value),
            Op::Pause => self.asm.pause(),

            Op::New { dst, temp, hub, size, written } => {
                self.new_instance(self.reg(dst), self.reg(temp), hub, size, written)
            }
            Op::NewArray { dst, temps, hub, length, filled, log_element_size } => {
                let filled = filled.map(|id| self.reg(id));
                self.new_array(self.reg(dst), self.regs(temps), [hub, length], filled, log_element_size);
            }
            Op::Lock { object, temps } => self.lock(self.reg(object), self.regs(temps)),
            Op::Unlock { object, temps } => self.unlock(self.reg(object), self.regs(temps)),
            Op::SelectInterfaceMethod { dst, hub, key } => {
                self.select_interface_method(self.reg(dst), self.reg(hub), key)
            }
            Op::Poll => self.poll(),
            Op::Tick { counter, kind } => self.tick(counter, kind),
            Op::ProfileOutcome { history, outcome, temp } => {
                self.profile_outcome(history, self.reg(outcome), self.reg(temp))
            }
            Op::ProfileType { cell, hub } => self.profile_type(cell, self.reg(hub)),

            Op::Guard { test, reason } => self.guard(test, reason),
            Op::Deoptimize(reason) => self.deoptimize(self.inst, self.state(), Stop::Trap(reason)),
            Op::Call { callee, result, on_throw } => self.call(callee, result, on_throw),
            Op::Leaf { function, result } => self.leaf(function, result),
            Op::Goto => {
                self.moves(self.allocation.edge_moves(self.lir.blocks[self.block].first_edge));
                self.go_to(self.successor(0));
            }
            Op::Branch(test) => self.branch(test),
            Op::Switch { key, temp, table } => self.switch(self.reg(key), self.reg(temp), table),
            Op::Return => self.leave(false),
            Op::Unwind => self.leave(true),
        }
    }

    fn out_of_line(&mut self) {
        for (label, inst, emit) in std::mem::take(&mut self.slow_paths) {
            self.focus(inst);
            self.asm.bind(label);
            emit(self);
        }
        self.shared_routines();
        self.asm.emit_deferred();
        for Site { label, inst, state, stop } in std::mem::take(&mut self.exits) {
            self.asm.bind(label);
            self.deoptimize(inst, state, stop);
        }
        // The last call's return address must lie within the code.
        self.asm.ud2();
    }

    fn deoptimize(&mut self, inst: usize, state: StateId, stop: Stop) {
        if !self.has_frame {
            self.asm.enter();
            self.asm.push(RAX);
        }
        self.asm.call_address(self.environment.stubs.deopt_trap);
        self.sites.push(Site { label: self.asm.here(), inst, state, stop });
    }

    fn data(&mut self) {
        if !self.constants.is_empty() || !self.tables.is_empty() {
            self.asm.align_when_relaxed(8);
        }
        for (bytes, &label) in &self.constants {
            self.asm.bind(label);
            self.asm.bytes(bytes);
        }
        for (label, targets) in &self.tables {
            self.asm.bind(*label);
            targets.iter().for_each(|&target| self.asm.label_address(target));
        }
    }

    fn finish(mut self, data: Label) -> Assembly {
        self.asm.relax();
        let code = self.asm.finish(0);
        let relocation = |(at, target): (u32, Option<usize>)| match target {
            Some(target) => Relocation::Relative { at, target: target as u32 },
            None => Relocation::Internal { at },
        };
        let offset = |label| self.asm.label_offset(label).expect("the label is bound");
        let mut recorder = Recorder::new(self.graph, self.lir, self.allocation);
        for site in &self.sites {
            recorder.record(offset(site.label), site.inst, site.state, site.stop);
        }
        self.positions.iter().flatten().for_each(|&(start, state)| recorder.position(offset(start), state));
        for &(access, exit) in &self.null_checks {
            recorder.builder.null_check(offset(access), offset(exit));
        }
        Assembly {
            code,
            data_start: offset(data),
            relocations: self.asm.relocations().map(relocation).collect(),
            metadata: recorder.builder.finish(),
        }
    }

    fn state(&self) -> StateId {
        self.lir.insts[self.inst].state.expect("the instruction has a state")
    }

    fn exit_at(&mut self, state: StateId, stop: Stop) -> Label {
        let label = self.asm.label();
        self.exits.push(Site { label, inst: self.inst, state, stop });
        label
    }

    fn trap(&mut self, reason: Reason) -> Label {
        self.exit_at(self.state(), Stop::Trap(reason))
    }

    /// Marks the call just emitted as the instruction's safepoint.
    fn safepoint(&mut self) {
        let label = self.asm.here();
        self.sites.push(Site { label, inst: self.inst, state: self.state(), stop: Stop::Safepoint });
    }

    /// Emits `fast`, which may jump to the label it is given. There `slow` runs, out of line, and then goes on
    /// behind `fast`.
    fn with_slow_path(&mut self, fast: impl FnOnce(&mut Self, Label), slow: impl FnOnce(&mut Self) + 'a) {
        let [entry, done] = self.asm.labels();
        fast(self, entry);
        self.asm.bind(done);
        let emit = move |emitter: &mut Self| {
            slow(emitter);
            emitter.asm.jmp(done);
        };
        self.slow_paths.push((entry, self.inst, Box::new(emit)));
    }

    /// Constant bytes behind the code, a multiple of eight.
    fn constant(&mut self, bytes: &[u8]) -> Mem {
        Mem::label(*self.constants.entry(bytes.to_vec()).or_insert_with(|| self.asm.label()))
    }

    #[inline]
    fn physical(&self, id: Id) -> Physical {
        match self.locations[usize::from(id.0)] {
            Location::Reg(reg) => reg.into(),
            other => unreachable!("an operand that needs a register is in {other:?}"),
        }
    }

    #[inline]
    fn reg(&self, id: Id) -> Reg {
        let Physical::General(reg) = self.physical(id) else { unreachable!("an integer is in a vector register") };
        reg
    }

    fn regs(&self, ids: [Id; 2]) -> [Reg; 2] {
        ids.map(|id| self.reg(id))
    }

    #[inline]
    fn xmm(&self, id: Id) -> Xmm {
        let Physical::Vector(xmm) = self.physical(id) else { unreachable!("a float is in a general register") };
        xmm
    }

    /// The general register that an argument is in, if any.
    #[inline]
    fn reg_of(&self, arg: Arg) -> Option<Reg> {
        let Arg::Operand(id) = arg else { return None };
        matches!(self.locations[usize::from(id.0)], Location::Reg(_)).then(|| self.reg(id))
    }

    /// The operand for the very next instruction, which is the one that a null check expects to fault.
    #[inline]
    fn mem(&mut self, address: Address) -> Mem {
        self.accessed_at = self.asm.offset();
        let (base, index) = (address.base.map(|id| self.reg(id)), address.index.map(|id| self.reg(id)));
        // An index alone takes four bytes of displacement, and on some processors a cycle.
        let (base, index) = if base.is_none() && address.log_scale == 0 { (index, None) } else { (base, index) };
        Mem { base, index, scale: 1 << address.log_scale, disp: address.disp, label: None }
    }

    /// As `mem`, for any integer argument.
    #[inline]
    fn arg(&mut self, arg: Arg) -> masm::Op {
        match arg {
            Arg::Imm(value) => value.into(),
            Arg::Memory(address) => self.mem(address).into(),
            Arg::Operand(id) => match self.locations[usize::from(id.0)] {
                Location::Slot(slot) => RBP.at(slot_offset(slot)).into(),
                _ => self.reg(id).into(),
            },
        }
    }
}
