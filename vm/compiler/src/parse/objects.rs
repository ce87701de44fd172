//! Fields, class initialisation, allocation of instances and type tests.

use roya_classfile::op::*;

use super::profiling::RARE;
use super::{Outcomes, Parser};
use crate::build::{Ended, Fact, Flow, Test};
use crate::host::{ClassId, Constancy, FieldInfo};
use crate::ir::*;
use crate::profile::TYPE_CELL_WORDS;

pub(super) fn field_access(field: &FieldInfo, is_static: bool) -> Access {
    Access {
        order: if field.is_volatile { Order::Volatile } else { Order::Plain },
        // A mirror's statics lie at offsets that the class's instance fields may have too.
        holder: field.holder.0 + u32::from(is_static),
        is_final: field.constancy == Constancy::Final && !is_static,
        ..Access::new(field.kind, Location::Field, field.offset as i32)
    }
}

impl Parser<'_> {
    pub(super) fn class_operand(&mut self, index: u16) -> Flow<ClassId> {
        self.resolved(self.host.resolve_class(self.scope.method, index))
    }

    /// Runs `rare` on a side path unless the test holds.
    pub(super) fn unless(&mut self, test: Test, probability: f32, rare: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let [holds, fails] = self.b.branch(test, probability);
        let mut outcomes: Outcomes = holds.map(|block| (block, [Value::NONE])).into_iter().collect();
        if self.go_on_in(fails).and_then(|()| rare(self)).is_ok() {
            outcomes.push((self.b.block(), [Value::NONE]));
        }
        self.b.merge_values(&outcomes).map(drop)
    }

    pub(super) fn ensure_initialized(&mut self, class: ClassId) {
        // Whoever runs a class's static method has seen to its initialisation, or is carrying it out.
        if self.host.class(class).is_initialized || (self.scope.info.holder == class && self.scope.flags().is_static())
        {
            return;
        }
        let hub = self.b.hub(class);
        let access =
            Access { order: Order::Ordered, ..Access::new(Kind::Int, Location::Any, self.b.layout.hub_initialized) };
        let is_ready = Test(Cond::Ne, self.b.load(access, hub, None), self.b.int(0));
        let _ = self.unless(is_ready, 1.0 - RARE, |parser| {
            parser.call(Target::Runtime(Runtime::InitializeClass), Type::Void, &[hub]);
            Ok(())
        });
    }

    pub(super) fn access_field(&mut self, opcode: u8, index: u16) -> Flow<Value> {
        let field = self.resolved(self.host.resolve_field(self.scope.method, index, opcode))?;
        let is_static = matches!(opcode, GETSTATIC | PUTSTATIC);
        let stored = matches!(opcode, PUTSTATIC | PUTFIELD).then(|| self.pop_typed(field.kind.ty()));
        let base = if is_static {
            self.ensure_initialized(field.holder);
            self.b.object(self.host.mirror(field.holder))
        } else {
            self.pop_non_null()?
        };
        let Some(value) = stored else { return Ok(self.load_field(&field, base, is_static)) };
        let value = self.b.narrow_to(field.kind, value);
        self.b.store(field_access(&field, is_static), value, base, None);
        Ok(Value::NONE)
    }

    pub(super) fn load_field(&mut self, field: &FieldInfo, base: Value, is_static: bool) -> Value {
        if let Some(constant) = self.constant_field(field, base, is_static) {
            return constant;
        }
        let mut access = field_access(field, is_static);
        if field.kind == Kind::Ref && access.offset == self.b.layout.referent && !is_static {
            let holder = self.host.class(field.holder);
            if holder.is_reference && holder.name == b"java/lang/ref/Reference" {
                (access.barrier, access.order) = (Barrier::Referent, Order::Ordered);
            }
        }
        let value = self.b.load(access, base, None);
        match field.kind {
            Kind::Ref if field.class.is_some() => self.b.refine_result(value, self.b.declared(field.class)),
            _ => value,
        }
    }

    fn constant_field(&mut self, field: &FieldInfo, base: Value, is_static: bool) -> Option<Value> {
        let object = self.b.as_object(base)?;
        let holder = self.host.class(field.holder);
        if !is_static && self.b.is_instance(base, field.holder) != Some(true) {
            return None;
        }
        if holder.name == b"java/lang/invoke/CallSite" && !is_static {
            self.host.field_named(field.holder, b"target").filter(|target| target.offset == field.offset)?;
            return self.host.assume_call_site_target(object).map(|target| self.b.object(target));
        }
        let read = || self.host.read(object, field.offset, field.kind);
        match field.constancy {
            Constancy::Final if holder.is_initialized => Some(self.b.constant(read())),
            Constancy::Stable if holder.is_initialized => self.b.stable_value(read()),
            _ => None,
        }
    }

    pub(super) fn new_instance(&mut self, class: ClassId) -> Value {
        if let Some(size) = self.host.class(class).instance_size {
            let state = self.state();
            return self.b.emit(Op::New { class, size, written: 0 }, Type::Ref, &[], Some(state));
        }
        let hub = self.b.hub(class);
        let object = self.call(Target::Runtime(Runtime::NewInstance), Type::Ref, &[hub]);
        self.b.declare(object, Fact::exactly(class));
        object
    }

    pub(super) fn subtype_test(&mut self, object: Value, class: ClassId) -> Test {
        let info = self.host.class(class);
        let is_instantiable = info.element.is_none() && info.instance_size.is_some() && info.superclass.is_some();
        let is_leaf = self.b.instance_of(class).is_exact
            || (self.is_optimizing() && is_instantiable && self.host.assume_unique_class(class) == Some(class));
        let cond = if is_leaf { Cond::Eq } else { Cond::Subtype };
        Test(cond, self.b.hub_of(object), self.b.hub(class))
    }

    /// Splits off the case in which the operand of a cast is null, and returns that block and the other.
    fn split_null(&mut self, object: Value, class: ClassId) -> Flow<[Option<BlockId>; 2]> {
        // A test for a class is one comparison already, so only tests for interfaces have a type cell.
        let has_cell = self.b.is_interface(class);
        let words = 1 + if has_cell { TYPE_CELL_WORDS as usize } else { 0 };
        let non_null = self.b.non_null(object);
        if self.has_seen_no_null() {
            self.guard(non_null, Reason::TypeProfile)?;
        }
        self.reserve_counters(words);
        let [present, null] = self.b.branch(non_null, 0.95);
        if self.go_on_in(null).is_ok() {
            self.count(words, 0);
        }
        let present = self.go_on_in(present).and_then(|()| {
            if has_cell {
                self.profile_type(object, 1);
                self.speculate_on_class(object, 1)?;
            }
            Ok(self.b.block())
        });
        Ok([null, present.ok()])
    }

    /// Guards that an object has the only class that the current instruction has seen, if there is one.
    pub(super) fn speculate_on_class(&mut self, object: Value, skipped: u32) -> Flow {
        let Some(class) = self.types(skipped).only() else { return Ok(()) };
        let test = Test(Cond::Eq, self.b.hub_of(object), self.b.hub(class));
        if self.b.decide(test).is_ok() { Ok(()) } else { self.guard(test, Reason::TypeProfile) }
    }

    pub(super) fn check_cast(&mut self, index: u16) -> Flow<Value> {
        let object = self.pop();
        let Some(class) = self.host.resolve_class(self.scope.method, index) else {
            let is_null = Test(Cond::Eq, object, self.b.null());
            return self.guard(is_null, Reason::Unresolved).map(|()| object);
        };
        if self.b.is_instance(object, class) == Some(true) {
            return Ok(object);
        }
        let [null, present] = self.split_null(object, class)?;
        let mut outcomes: Outcomes = null.map(|block| (block, [Value::NONE])).into_iter().collect();
        if self.go_on_in(present).is_ok() {
            let test = self.subtype_test(object, class);
            if self.check(test, Runtime::ClassCastException, &[test.1, test.2]).is_ok() {
                outcomes.push((self.b.block(), [Value::NONE]));
            }
        }
        self.b.merge_values(&outcomes)?;
        self.b.refine(object, self.b.instance_of(class));
        Ok(object)
    }

    pub(super) fn instance_of(&mut self, index: u16) -> Flow {
        let object = self.pop();
        let (no, yes) = (self.b.int(0), self.b.int(1));
        let Some(class) = self.host.resolve_class(self.scope.method, index) else {
            let is_null = Test(Cond::Eq, object, self.b.null());
            self.guard(is_null, Reason::Unresolved)?;
            self.push(no);
            return Ok(());
        };
        let [null, present] = self.split_null(object, class)?;
        let mut blocks = [(null, no), (None, yes), (None, no)];
        if self.go_on_in(present).is_ok() {
            let test = self.subtype_test(object, class);
            [blocks[1].0, blocks[2].0] = self.b.branch(test, self.probability_of_true());
        }
        self.finish(blocks.into_iter().filter_map(|(block, value)| Some((block?, [value]))).collect())
    }

    /// Ends an instruction that has left its result in any number of blocks. They are merged at the next instruction,
    /// which may first test a constant result in each.
    pub(super) fn finish(&mut self, outcomes: Outcomes) -> Flow {
        if let [(block, [value])] = outcomes[..] {
            self.b.switch_to(block);
            self.push(value);
            return Ok(());
        }
        for (block, [value]) in outcomes {
            self.b.switch_to(block);
            self.jump(self.scope.next_bci, self.frame_with(value));
        }
        Err(Ended)
    }
}
