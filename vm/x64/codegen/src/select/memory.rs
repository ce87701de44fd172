//! Selects addressing modes, loads, stores, atomic updates and their barriers.

use roya_compiler::ir::{self, Access, Atomic, Barrier, Binary, Kind, Location, Order, ThreadField, Type, Value};
use roya_masm::layout::{COLD_ARRIVALS, CURRENT_THREAD, JAVA_THREAD, OBJECT_HUB, PINS, SCOPED_VALUE_CACHE};
use roya_masm::{Alu, B, D, Q, RAX, Shift, Size, W};
use roya_regalloc::{Constraint, Role, VReg};

use super::arithmetic::alu_op;
use super::{Selector, size_of};
use crate::lir::{Address, Arg, Id, Op};
use crate::machine::general;

/// An access this near to null is sure to fault.
const NULL_PAGE: i32 = 4096;

impl Selector<'_> {
    pub(super) fn size_in_memory(&self, kind: Kind) -> Size {
        [B, W, D, Q][usize::from(kind.log_size(self.environment.target.barriers.encoding.log2_bytes()))]
    }

    fn reference_shift(&self) -> i32 {
        self.environment.target.barriers.encoding.shift().into()
    }

    /// Any node that reads memory, described as a load.
    fn access_of(&self, value: Value) -> Option<Access> {
        match self.graph[value].op {
            ir::Op::Load(access) => Some(access),
            ir::Op::HubOf => Some(Access::new(Kind::Int, Location::Immutable, OBJECT_HUB)),
            ir::Op::LoadRoot => Some(Access::new(Kind::Long, Location::Immutable, 0)),
            _ => None,
        }
    }

    /// The access of a deferred load that needs no barrier.
    pub(super) fn deferred_load(&self, value: Value) -> Option<Access> {
        self.deferred[value.index()]
            .then(|| self.access_of(value))?
            .filter(|access| access.barrier != Barrier::Referent)
    }

    /// Whether the value is a deferred load whose bits are used as they are.
    pub(super) fn is_absorbable_load(&self, value: Value) -> bool {
        self.deferred_load(value)
            .is_some_and(|access| self.size_in_memory(access.kind) == size_of(self.graph[value].ty))
    }

    pub(super) fn absorb_load(&mut self, value: Value, role: Role) -> Option<Address> {
        // An instruction has at most one access that may fault.
        let is_first = self.draft.dereferences.is_none() && self.draft.indexes.is_none();
        (is_first && self.is_absorbable_load(value)).then(|| self.load_address(value, role))
    }

    pub(super) fn load_address(&mut self, load: Value, role: Role) -> Address {
        let access = self.access_of(load).expect("the node is a load");
        self.address(&access, &self.graph[load].args, role)
    }

    /// `place` is the base, or the base and the index.
    pub(super) fn address(&mut self, access: &Access, place: &[Value], role: Role) -> Address {
        let (base, mut index) = (place[0], place.get(1).copied());
        let (mut disp, mut log_scale) = (access.offset, access.scale);
        let displaced = |disp: i32, by: i64, log_scale: u8| {
            by.checked_mul(1 << log_scale)?.checked_add(disp.into()).and_then(|sum| i32::try_from(sum).ok())
        };
        while let Some(term) = index {
            let is_long = self.graph[term].ty == Type::Long;
            if let Some(sum) = self.graph.constant(term).and_then(|by| displaced(disp, by, log_scale)) {
                (index, disp) = (None, sum);
            } else if let Some((rest, by)) = self.deferred_binary(term, Binary::Add)
                // The sum of an `Int` and a negative constant is exact when it is not negative.
                && let Some(by) = self.graph.constant(by).filter(|&by| is_long || by < 0)
                && let Some(sum) = displaced(disp, by, log_scale)
            {
                (index, disp) = (Some(rest), sum);
                if !is_long {
                    break;
                }
            } else if let Some((rest, by)) = self.scaled(term).filter(|&(_, by)| is_long && log_scale + by <= 3) {
                (index, log_scale) = (Some(rest), log_scale + by);
            } else {
                break;
            }
        }
        if index.is_none() && (0..NULL_PAGE).contains(&disp) && self.graph.constant(base).is_none() {
            self.draft.dereferences = Some(base);
        } else {
            self.draft.indexes = Some(base);
        }
        let base = match self.graph.constant(base).and_then(|by| displaced(disp, by, 0)).filter(|&sum| sum >= 0) {
            Some(sum) => {
                disp = sum;
                None
            }
            None => Some(self.input(base, role, Constraint::Reg)),
        };
        let index = index.map(|index| self.input(index, role, Constraint::Reg));
        Address { base, index, log_scale: if index.is_some() { log_scale } else { 0 }, disp }
    }

    pub(super) fn load(&mut self, value: Value) {
        let access = self.access_of(value).expect("the node is a load");
        let (ty, from) = (self.graph[value].ty, self.size_in_memory(access.kind));
        if ty.is_float() {
            let double = ty == Type::Double;
            return self.build(|s| Op::FloatLoad {
                double,
                address: s.load_address(value, Role::Use),
                dst: s.def(value),
            });
        }
        let signed = matches!(access.kind, Kind::Byte | Kind::Short);
        self.decoded(value, access.kind, |s, raw| {
            let src = Arg::Memory(s.load_address(value, Role::Use));
            Op::Extend { src, from, to: size_of(ty), signed, dst: s.add(raw, Role::Def, Constraint::Reg) }
        });
        if access.barrier == Barrier::Referent {
            self.log_reference(value);
        }
    }

    /// Builds an instruction that defines `value` in its form in memory, and then decodes that.
    fn decoded(&mut self, value: Value, kind: Kind, describe: impl FnOnce(&mut Self, VReg) -> Op) {
        let shift = if kind == Kind::Ref { self.reference_shift() } else { 0 };
        let raw = if shift == 0 { self.vreg(value) } else { self.fresh() };
        self.build(|s| describe(s, raw));
        if shift != 0 {
            self.build(|s| {
                let src = Arg::Operand(s.add(raw, Role::Use, Constraint::Reg));
                Op::Shift { op: Shift::Shl, size: Q, src, count: Arg::Imm(shift), dst: s.def(value) }
            });
        }
    }

    /// The value in its form in memory.
    fn encoded(&mut self, value: Value) -> VReg {
        let shift = self.reference_shift();
        if self.graph[value].ty != Type::Ref || shift == 0 || self.graph.constant(value).is_some() {
            return self.vreg(value);
        }
        let raw = self.fresh();
        self.build(|s| {
            let (src, count) = (s.operand(value), Arg::Imm(shift));
            Op::Shift { op: Shift::Shr, size: Q, src, count, dst: s.add(raw, Role::Def, Constraint::Reg) }
        });
        raw
    }

    pub(super) fn store(&mut self, access: &Access, args: &[Value]) {
        let (value, place) = (args[0], &args[1..]);
        let (ty, size) = (self.graph[value].ty, self.size_in_memory(access.kind));
        let is_reference = access.kind == Kind::Ref;
        if is_reference && access.barrier != Barrier::Initializing && self.environment.target.barriers.satb {
            self.build(|s| {
                let old = Arg::Memory(s.address(access, place, Role::Use));
                // The barrier reads the field only while marking, so it cannot stand in for a null check.
                s.draft.dereferences = None;
                Op::PreBarrier(old)
            });
        }
        let immediate = self.immediate(value);
        if let Some((op, operand)) = self.update_in_place(access, value, place) {
            self.build(|s| {
                let value = s.reg_or_immediate(operand, Role::Use);
                Op::Update { op, size, value, address: s.address(access, place, Role::Use) }
            });
        } else if ty.is_float() && immediate.is_none() {
            let double = ty == Type::Double;
            self.build(|s| Op::FloatStore {
                double,
                value: s.reg(value),
                address: s.address(access, place, Role::Use),
            });
        } else {
            self.build(|s| {
                let value = immediate.map(Arg::Imm).unwrap_or_else(|| {
                    let raw = s.encoded(value);
                    Arg::Operand(s.add(raw, Role::Use, Constraint::Reg))
                });
                Op::Store { size, value, address: s.address(access, place, Role::Use) }
            });
        }
        if is_reference && immediate.is_none() && !self.is_fresh(access, place[0]) {
            self.mark_card(access, place);
        }
        if access.order == Order::Volatile {
            self.build(|_| Op::StoreLoadFence);
        }
    }

    /// Whether the store initialises an object that is known to be young.
    fn is_fresh(&self, access: &Access, base: Value) -> bool {
        let node = &self.graph[base];
        let bytes = match node.op {
            ir::Op::Phi if access.barrier == Barrier::Initializing => {
                return node.args.iter().all(|&arg| self.is_fresh(access, arg));
            }
            ir::Op::New { size, .. } => Some(size.into()),
            ir::Op::NewArray(_) => self.graph.constant(node.args[1]).map(|length| 8 * (length + 2)),
            _ => None,
        };
        access.barrier == Barrier::Initializing
            && bytes.is_some_and(|bytes| bytes <= roya_gc::Barriers::FRESH_LIMIT as i64)
    }

    /// Recognises `place = place op operand`.
    fn update_in_place(&self, access: &Access, value: Value, place: &[Value]) -> Option<(Alu, Value)> {
        let ir::Op::Binary(op) = self.graph[value].op else { return None };
        let (a, b) = self.deferred_binary(value, op)?;
        let reads_place = |load: Value| {
            self.deferred_load(load).is_some_and(|read| {
                (read.kind, read.offset, read.scale) == (access.kind, access.offset, access.scale)
                    && self.graph[load].args[..] == *place
            })
        };
        let operand = if reads_place(a) { b } else { (op != Binary::Sub && reads_place(b)).then_some(a)? };
        alu_op(op).filter(|_| access.order == Order::Plain).map(|op| (op, operand))
    }

    fn mark_card(&mut self, access: &Access, place: &[Value]) {
        self.build(|s| Op::PostBarrier { address: s.address(access, place, Role::Use), temp: s.temp() });
    }

    /// Tells a concurrent marker of a reference that the heap may no longer hold.
    fn log_reference(&mut self, value: Value) {
        if self.environment.target.barriers.satb && self.graph.constant(value).is_none() {
            self.build(|s| Op::PreBarrier(Arg::Operand(s.reg(value))));
        }
    }

    pub(super) fn atomic(&mut self, value: Value, op: Atomic, kind: Kind) {
        let args = &self.graph[value].args;
        let (access, place, size) = (Access::new(kind, Location::Any, 0), &args[..2], self.size_in_memory(kind));
        let new = self.encoded(args[args.len() - 1]);
        let compare_exchange = |s: &mut Self| {
            let expected = s.encoded(args[2]);
            s.add(expected, Role::Use, Constraint::Fixed(general(RAX)));
            (s.address(&access, place, Role::Use), s.add(new, Role::Use, Constraint::Reg))
        };
        match op {
            Atomic::CompareAndSet => self.build(|s| {
                let (address, new) = compare_exchange(s);
                s.fixed_def(value, general(RAX));
                Op::CompareExchange { size, address, new, gives_success: true }
            }),
            Atomic::CompareAndExchange => self.decoded(value, kind, |s, raw| {
                let (address, new) = compare_exchange(s);
                s.add(raw, Role::Def, Constraint::Fixed(general(RAX)));
                Op::CompareExchange { size, address, new, gives_success: false }
            }),
            Atomic::Exchange | Atomic::Add => self.decoded(value, kind, |s, raw| {
                let value = Arg::Operand(s.add(new, Role::Use, Constraint::RegOrSlot));
                let (address, add) = (s.address(&access, place, Role::LateUse), op == Atomic::Add);
                Op::Exchange { size, add, value, address, dst: s.add(raw, Role::Def, Constraint::Reg) }
            }),
        }
        if kind == Kind::Ref {
            self.log_reference(if op == Atomic::Exchange { value } else { args[2] });
            self.mark_card(&access, place);
        }
    }

    pub(super) fn count(&mut self, counter: u32) {
        self.build(|_| Op::Update { op: Alu::Add, size: D, address: Address::absolute(counter), value: Arg::Imm(1) });
    }

    pub(super) fn load_thread(&mut self, value: Value, field: ThreadField) {
        let (field, size) = (Some(thread_field(field)), super::size_of(self.graph[value].ty));
        self.build(|s| Op::LoadThread { dst: s.def(value), field, size });
    }

    pub(super) fn store_thread(&mut self, value: Value, field: ThreadField) {
        self.build(|s| Op::StoreThread { field: thread_field(field), value: s.reg_or_immediate(value, Role::Use) });
    }

    pub(super) fn new_array(&mut self, value: Value, kind: Kind) {
        let args = &self.graph[value].args;
        self.stop(value, |s| Op::NewArray {
            hub: s.reg_or_immediate(args[0], Role::LateUse),
            length: s.reg_or_immediate(args[1], Role::LateUse),
            filled: args.get(2).filter(|_| s.environment.cpu.modern).map(|&bytes| s.late_reg(bytes)),
            log_element_size: s.size_in_memory(kind) as u8,
            temps: [s.temp(), s.temp()],
            dst: s.def(value),
        });
    }

    pub(super) fn lock_operands(&mut self, object: Value) -> (Id, [Id; 2]) {
        self.draft.clobbers |= general(RAX);
        (self.late_reg(object), [self.temp(), self.temp()])
    }
}

/// Each has a word to itself, since a store writes 64 bits.
fn thread_field(field: ThreadField) -> roya_masm::Mem {
    match field {
        ThreadField::Current => CURRENT_THREAD,
        ThreadField::Carrier => JAVA_THREAD,
        ThreadField::ScopedValueCache => SCOPED_VALUE_CACHE,
        ThreadField::Pins => PINS,
        ThreadField::ColdArrivals => COLD_ARRIVALS,
    }
}
