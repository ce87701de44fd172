//! Selects both sides of the calling conventions: parameters, calls and returns.

use roya_abi::ARGUMENT_REGISTERS;
use roya_compiler::ir::{self, BlockId, Graph, OnThrow, Target, Type, Value};
use roya_masm::layout::{OBJECT_HUB, TRANSFER, extra_arg};
use roya_masm::{D, JAVA_ARGS, METHOD, Q, RAX, RDX, Size, XMM0, Xmm};
use roya_regalloc::{Constraint, RegSet, Role, VReg};

use super::{Selector, size_of};
use crate::lir::{Address, Arg, Callee, Op};
use crate::machine::{C_CLOBBERS, general, vector};

fn is_in_rax(ty: Type) -> bool {
    matches!(ty, Type::Int | Type::Long | Type::Ref)
}

impl Selector<'_> {
    pub(super) fn parameters(&mut self) {
        let graph = self.graph;
        self.build(|s| {
            for &value in &graph[Graph::ENTRY].nodes {
                if let ir::Op::Parameter(slot) = graph[value].op
                    && let Some(&reg) = JAVA_ARGS.get(usize::from(slot))
                    && s.uses[value.index()] > 0
                {
                    s.fixed_def(value, if graph[value].ty.is_float() { vector(Xmm(slot as u8)) } else { general(reg) });
                }
            }
            Op::Entry
        });
    }

    pub(super) fn parameter(&mut self, value: Value, slot: u16) {
        if usize::from(slot) >= ARGUMENT_REGISTERS && self.uses[value.index()] > 0 {
            let (field, size) = (Some(extra_arg(slot.into())), size_of(self.graph[value].ty));
            self.build(|s| Op::LoadThread { dst: s.def(value), field, size });
        }
    }

    pub(super) fn osr_value(&mut self, value: Value, index: u32) {
        let (buffer, ty) = (self.fresh(), self.graph[value].ty);
        self.build(|s| Op::LoadThread {
            dst: s.add(buffer, Role::Def, Constraint::Reg),
            field: Some(TRANSFER),
            size: Q,
        });
        let target = self.vreg(value);
        if ty.is_float() {
            self.build(|s| {
                let address = s.word_at(buffer, 8 * index as i32);
                Op::FloatLoad { double: ty == Type::Double, address, dst: s.def(value) }
            });
        } else {
            self.load_word(target, buffer, 8 * index as i32, size_of(ty));
        }
    }

    fn word_at(&mut self, base: VReg, disp: i32) -> Address {
        Address { base: Some(self.add(base, Role::Use, Constraint::Reg)), index: None, log_scale: 0, disp }
    }

    fn load_word(&mut self, target: VReg, base: VReg, disp: i32, size: Size) {
        self.build(|s| {
            let src = Arg::Memory(s.word_at(base, disp));
            Op::Extend { src, from: size, to: size, signed: false, dst: s.add(target, Role::Def, Constraint::Reg) }
        });
    }

    pub(super) fn call(&mut self, value: Value, target: Target, on_throw: OnThrow) {
        let graph = self.graph;
        let node = &graph[value];
        let (callee, method) = match target {
            Target::Direct(method) => (Callee::Method(method.0), None),
            Target::Runtime(function) => (Callee::Vm((self.environment.runtime)(function) as usize), None),
            Target::Virtual { .. } | Target::Interface { .. } => {
                (Callee::Selected, Some(self.dispatch(node.args[0], target)))
            }
        };
        // A function of the runtime takes the thread first, and one register for each argument.
        let is_java = !matches!(callee, Callee::Vm(_));
        let slots = || {
            node.args.iter().scan(usize::from(!is_java), |next, &arg| {
                let slot = *next;
                *next += if is_java { graph[arg].ty.slots() } else { 1 };
                Some((slot, arg))
            })
        };
        for (slot, arg) in slots().filter(|&(slot, _)| slot >= ARGUMENT_REGISTERS) {
            self.build(|s| Op::StoreThread { field: extra_arg(slot), value: s.reg_or_immediate(arg, Role::Use) });
        }
        self.stop(value, |s| {
            for (slot, arg) in slots().take_while(|&(slot, _)| slot < ARGUMENT_REGISTERS) {
                s.fixed(arg, general(JAVA_ARGS[slot]));
            }
            if let Some(method) = method {
                s.add(method, Role::Use, Constraint::Fixed(general(METHOD)));
            }
            let result = s.result(value);
            if on_throw == OnThrow::Catch {
                let handler = &graph[graph[node.block].successors[1]];
                if let Some(&exception) = handler.nodes.iter().find(|&&node| graph[node].op == ir::Op::Exception) {
                    s.fixed_def(exception, general(if is_in_rax(node.ty) { RDX } else { RAX }));
                }
            }
            s.draft.clobbers = RegSet::ALL;
            Op::Call { callee, result, on_throw }
        });
    }

    /// Whether the block ends in a call whose result leaves no room for an exception in `rax`.
    pub(super) fn catches_in_rdx(&self, block: BlockId) -> bool {
        let (graph, block) = (self.graph, &self.graph[block]);
        graph[block.terminator].op == ir::Op::Catch && block.nodes.last().is_some_and(|&call| is_in_rax(graph[call].ty))
    }

    /// Defines a call's result, and returns its type, or `Void` if nothing uses it.
    fn result(&mut self, call: Value) -> Type {
        let ty = self.graph[call].ty;
        if ty == Type::Void || self.uses[call.index()] == 0 {
            return Type::Void;
        }
        self.fixed_def(call, if ty.is_float() { vector(XMM0) } else { general(RAX) });
        ty
    }

    /// Finds the receiver's method.
    fn dispatch(&mut self, receiver: Value, target: Target) -> VReg {
        let (hub, method, object) = (self.fresh(), self.fresh(), self.vreg(receiver));
        self.build(|s| {
            s.draft.dereferences = Some(receiver);
            let src = Arg::Memory(s.word_at(object, OBJECT_HUB));
            Op::Extend { src, from: D, to: D, signed: false, dst: s.add(hub, Role::Def, Constraint::Reg) }
        });
        match target {
            Target::Virtual { offset } => self.build(|s| {
                let src = Arg::Memory(s.word_at(hub, offset as i32));
                let dst = s.add(method, Role::Def, Constraint::Fixed(general(METHOD)));
                Op::Extend { src, from: D, to: D, signed: false, dst }
            }),
            Target::Interface { key } => self.build(|s| Op::SelectInterfaceMethod {
                key,
                hub: s.add(hub, Role::LateUse, Constraint::Reg),
                dst: s.add(method, Role::Def, Constraint::Fixed(general(METHOD))),
            }),
            Target::Direct(_) | Target::Runtime(_) => unreachable!("the call is not dispatched"),
        }
        method
    }

    pub(super) fn leaf(&mut self, value: Value, function: usize) {
        let graph = self.graph;
        self.build(|s| {
            let (mut generals, mut vectors) =
                (JAVA_ARGS[..6].iter().copied().map(general), (0..8).map(Xmm).map(vector));
            for &arg in &graph[value].args {
                let reg = if graph[arg].ty.is_float() { vectors.next() } else { generals.next() };
                s.fixed(arg, reg.expect("a leaf's arguments fit in registers"));
            }
            s.draft.clobbers = C_CLOBBERS;
            Op::Leaf { function, result: s.result(value) }
        });
    }

    pub(super) fn exit(&mut self, value: Option<Value>, throws: bool) {
        self.build(|s| {
            if let Some(value) = value {
                s.fixed(value, general(RAX));
            }
            if throws { Op::Unwind } else { Op::Return }
        });
    }
}
