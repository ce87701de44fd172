//! Describes each place where compiled code may stop: its references, and its frames as the interpreter sees them.

use roya_code::{self as code, MetadataBuilder, Register, ScopeId, ScopeState, Speculation, State, Width};
use roya_compiler::ir::{self, Graph, Reason, StateId, Value};
use roya_regalloc::{Allocation, Constraint, Kind, Location, Reg};

use crate::lir::Lir;
use crate::machine::slot_offset;

#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// A call or a slow path, after which the code goes on.
    Safepoint,
    /// The code gives up, and only what the state names is live.
    Trap(Reason),
    /// The code gives up to have the interpreter throw the exception in a register.
    Throw { exception: Reg, reason: Option<Reason> },
}

pub(crate) struct Recorder<'a> {
    graph: &'a Graph,
    lir: &'a Lir,
    allocation: &'a Allocation,
    pub builder: MetadataBuilder,
    /// For each virtual register of the current instruction's state, where it is.
    places: Vec<code::Value>,
    /// For each frame state, its latest scope with the caller and the values that it had.
    recent: Vec<Option<Recent>>,
    recent_values: Vec<code::Value>,
    values: Vec<code::Value>,
    frames: Vec<StateId>,
    scope: ScopeState,
    registers: Vec<Register>,
    slots: Vec<i32>,
}

#[derive(Clone, Copy)]
struct Recent {
    scope: ScopeId,
    caller: Option<ScopeId>,
    first_value: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(graph: &'a Graph, lir: &'a Lir, allocation: &'a Allocation) -> Recorder<'a> {
        Recorder {
            graph,
            lir,
            allocation,
            builder: MetadataBuilder::default(),
            places: vec![code::Value::Dead; lir.function.vreg_count()],
            recent: vec![None; graph.states.len()],
            recent_values: Vec::new(),
            values: Vec::new(),
            frames: Vec::new(),
            scope: ScopeState::default(),
            registers: Vec::new(),
            slots: Vec::new(),
        }
    }

    /// Records the call that returns to `pc`, made by instruction `inst` at `state`.
    pub fn record(&mut self, pc: u32, inst: usize, state: StateId, stop: Stop) {
        self.locate(inst, stop);
        let innermost = self.graph[state];
        let mut caller = None;
        self.frames.extend(self.graph.frames(state).skip(1));
        while let Some(frame) = self.frames.pop() {
            caller = Some(self.frame_scope(frame, state, caller));
        }
        let resume = match innermost.resume {
            ir::Resume::Before => code::Resume::Execute,
            ir::Resume::InCall => code::Resume::AfterCall,
            ir::Resume::Throw => code::Resume::Throw,
        };
        let (scope, resume, reason) = match stop {
            Stop::Safepoint => (self.frame_scope(state, state, caller), resume, None),
            Stop::Trap(reason) => (self.frame_scope(state, state, caller), resume, Some(reason)),
            Stop::Throw { exception, reason } => {
                self.read_frame(state, state);
                self.fill_scope(state);
                self.scope.stack.clear();
                self.scope.stack.push(code::Value::Register(Register(exception.0)));
                self.registers.push(Register(exception.0));
                (self.builder.scope(caller, &self.scope), code::Resume::Throw, reason)
            }
        };
        let speculation =
            reason.map(|reason| Speculation { method: innermost.method.0, bci: innermost.bci, reason: reason as u8 });
        let objects = self.graph.virtual_objects(state).iter().map(|object| self.object(object, state)).collect();
        self.builder.safepoint(pc, &self.registers, &self.slots, scope, &State { resume, speculation, objects });
    }

    /// Records that the code from `pc` on comes from the methods of `state`.
    pub fn position(&mut self, pc: u32, state: StateId) {
        let frames: Vec<StateId> = self.graph.frames(state).collect();
        let innermost = frames.into_iter().rev().fold(None, |caller, frame| {
            let scope =
                ScopeState { method: self.graph[frame].method.0, bci: self.graph[frame].bci, ..ScopeState::default() };
            Some(self.builder.scope(caller, &scope))
        });
        innermost.into_iter().for_each(|scope| self.builder.position(pc, scope));
    }

    /// Finds the state's values and the references.
    fn locate(&mut self, inst: usize, stop: Stop) {
        let function = &self.lir.function;
        let goes_on = matches!(stop, Stop::Safepoint);
        self.registers.clear();
        self.slots.clear();
        let locations = &self.allocation.locations[function.operand_range(inst)];
        for (operand, &location) in function.operands(inst).iter().zip(locations) {
            if operand.constraint != Constraint::Any {
                continue;
            }
            let is_root = !goes_on && function.kind(operand.vreg) == Kind::Ref;
            self.places[operand.vreg.index()] = match location {
                Location::Reg(reg) => {
                    self.registers.extend(is_root.then_some(Register(reg.0)));
                    code::Value::Register(Register(reg.0))
                }
                Location::Slot(slot) => {
                    self.slots.extend(is_root.then_some(slot_offset(slot)));
                    code::Value::Slot(slot_offset(slot))
                }
                Location::Constant(_) | Location::Scratch => unreachable!("a state's constants are not operands"),
            };
        }
        if goes_on {
            let map = self.allocation.stack_map(inst);
            self.registers.extend(map.registers.iter().map(|reg| Register(reg.0)));
            self.slots.extend(map.slots.iter().map(|&slot| slot_offset(slot)));
        }
    }

    /// Outer frames seldom change from one safepoint to the next, and then are not encoded again.
    fn frame_scope(&mut self, frame: StateId, innermost: StateId, caller: Option<ScopeId>) -> ScopeId {
        self.read_frame(frame, innermost);
        let first_value = match self.recent[frame.index()] {
            Some(recent) => {
                let known = &mut self.recent_values[recent.first_value..][..self.values.len()];
                if recent.caller == caller && *known == self.values {
                    return recent.scope;
                }
                known.copy_from_slice(&self.values);
                recent.first_value
            }
            None => {
                self.recent_values.extend_from_slice(&self.values);
                self.recent_values.len() - self.values.len()
            }
        };
        self.fill_scope(frame);
        let scope = self.builder.scope(caller, &self.scope);
        self.recent[frame.index()] = Some(Recent { scope, caller, first_value });
        scope
    }

    fn read_frame(&mut self, frame: StateId, innermost: StateId) {
        let mut values = std::mem::take(&mut self.values);
        values.clear();
        values.extend(self.graph.state_values(frame).iter().map(|&value| self.place(value, innermost)));
        self.values = values;
    }

    fn fill_scope(&mut self, frame: StateId) {
        let frame = &self.graph[frame];
        let (locals, rest) = self.values.split_at(frame.locals.into());
        let (stack, locks) = rest.split_at(frame.stack.into());
        let scope = &mut self.scope;
        (scope.method, scope.bci) = (frame.method.0, frame.bci);
        locals.clone_into(&mut scope.locals);
        stack.clone_into(&mut scope.stack);
        scope.locks.clear();
        let is_elided = |index: u32| frame.elided_locks.unbounded_shr(index) & 1 != 0;
        scope.locks.extend((0..).zip(locks).map(|(index, &object)| code::Lock { object, elided: is_elided(index) }));
    }

    #[inline]
    fn place(&self, value: Value, innermost: StateId) -> code::Value {
        if value == Value::NONE {
            return code::Value::Dead;
        }
        match self.graph[value].op {
            ir::Op::Const(bits) => code::Value::Constant(bits),
            ir::Op::Object(object) => code::Value::Root(self.graph.object_slot(object)),
            ir::Op::Virtual => {
                let index = self.graph.virtual_objects(innermost).iter().position(|object| object.id == value);
                code::Value::Virtual(index.expect("a state describes its virtual objects") as u32)
            }
            _ => self.places[self.lir.vregs[value.index()].expect("a state's values are operands").index()],
        }
    }

    fn object(&self, object: &ir::VirtualObject, innermost: StateId) -> code::VirtualObject {
        let field = |field: &ir::VirtualField| code::Field {
            offset: field.offset,
            width: match field.kind {
                ir::Kind::Boolean | ir::Kind::Byte => Width::Bits8,
                ir::Kind::Char | ir::Kind::Short => Width::Bits16,
                ir::Kind::Int | ir::Kind::Float => Width::Bits32,
                ir::Kind::Long | ir::Kind::Double => Width::Bits64,
                ir::Kind::Ref => Width::Reference,
            },
            value: self.place(field.value, innermost),
        };
        code::VirtualObject {
            hub: object.class.0,
            length: object.length,
            cached_box: object.cached_box,
            fields: object.fields.iter().map(field).collect(),
        }
    }
}
