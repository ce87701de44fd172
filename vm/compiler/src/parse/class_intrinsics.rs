//! Intrinsics that ask about classes, or that need to know one.

use roya_classfile::op::INVOKESPECIAL;

use super::objects::field_access;
use super::{Outcomes, Parser};
use crate::build::{Ended, Flow, Test};
use crate::host::{ClassId, FieldInfo, Helper, KnownClass, MethodId};
use crate::ir::*;

/// The largest instance that is cloned field by field.
const MAX_CLONE_SIZE: u32 = 128;

impl Parser<'_> {
    pub(super) fn constant_class(&self, mirror: Value) -> Option<ClassId> {
        self.host.mirrored_class(self.b.as_object(mirror)?)
    }

    fn hub_in_mirror(&mut self, mirror: Value) -> Value {
        self.b.load_immutable(mirror, self.b.layout.mirror_hub)
    }

    pub(super) fn class_query(
        &mut self,
        name: &[u8],
        arguments: &[Value],
        outcomes: &mut Outcomes,
    ) -> Flow<Option<Value>> {
        let Some(&mirror) = arguments.first() else { return Ok(None) };
        let (layout, class) = (self.b.layout, || self.constant_class(mirror));
        Ok(Some(match (name, arguments) {
            (b"isInterface" | b"isArray" | b"isPrimitive", [_]) => {
                let info = class().map(|class| (self.b.is_interface(class), self.host.class(class).element.is_some()));
                let (known, flag) = match name {
                    b"isInterface" => (info.map(|info| info.0), layout.interface_flag),
                    b"isArray" => (info.map(|info| info.1), layout.array_flag),
                    _ => (info.map(|_| false), layout.primitive_flag),
                };
                match known {
                    Some(answer) => self.b.int(answer.into()),
                    None => {
                        let hub = self.hub_in_mirror(mirror);
                        let test = self.has_flag(hub, flag);
                        self.b.flag(test)
                    }
                }
            }
            (b"getModifiers", [_]) => self.class_modifiers(mirror)?,
            (b"getSuperclass", [_]) => {
                let hub = self.hub_in_mirror(mirror);
                let hub = self.b.load_immutable(hub, layout.hub_superclass);
                let exists = Test(Cond::Ne, hub, self.b.int(0));
                let [some, none] = self.b.branch(exists, 0.8);
                let mut outcomes: Outcomes = none.map(|block| (block, [self.b.null()])).into_iter().collect();
                if self.go_on_in(some).is_ok() {
                    outcomes.push((self.b.block(), [self.b.mirror_of(hub)]));
                }
                self.b.merge_values(&outcomes)?
            }
            (b"isHidden", [_]) => {
                let hub = self.hub_in_mirror(mirror);
                let test = self.has_flag(hub, layout.hidden_flag);
                self.b.flag(test)
            }
            (b"isInstance", &[_, object]) => {
                let (non_null, class) = (self.b.non_null(object), self.constant_class(mirror));
                let [present, null] = self.b.branch(non_null, 0.99);
                outcomes.extend(null.map(|block| (block, [self.b.int(0)])));
                self.go_on_in(present)?;
                let test = match class {
                    Some(class) => self.subtype_test(object, class),
                    None => Test(Cond::Subtype, self.b.hub_of(object), self.hub_in_mirror(mirror)),
                };
                return Err(self.answer(test, outcomes));
            }
            (b"isAssignableFrom", &[_, other]) if !self.has_trapped(Reason::Intrinsic) => {
                let non_null = self.b.non_null(other);
                self.guard(non_null, Reason::Intrinsic)?;
                let test = Test(Cond::Subtype, self.hub_in_mirror(other), self.hub_in_mirror(mirror));
                return Err(self.answer(test, outcomes));
            }
            (b"cast", &[_, object]) if !self.has_trapped(Reason::Intrinsic) => {
                let Some(class) = self.constant_class(mirror) else { return Ok(None) };
                if self.b.is_instance(object, class) != Some(true) {
                    let is_null = Test(Cond::Eq, object, self.b.null());
                    self.unless(is_null, 0.05, |parser| {
                        let test = parser.subtype_test(object, class);
                        parser.guard(test, Reason::Intrinsic)
                    })?;
                    self.b.refine(object, self.b.instance_of(class));
                }
                object
            }
            _ => return Ok(None),
        }))
    }

    fn class_modifiers(&mut self, mirror: Value) -> Flow<Value> {
        let (hub, mut outcomes) = (self.hub_in_mirror(mirror), Outcomes::new());
        // A zero that is out of date costs only the call.
        let copy = self.b.load_immutable(hub, self.b.layout.hub_modifiers);
        let is_known = Test(Cond::Ne, copy, self.b.int(0));
        let [known, unknown] = self.b.branch(is_known, 0.9999);
        if self.go_on_in(known).is_ok() {
            outcomes.push((self.b.block(), [self.b.binary_with(Binary::Add, copy, -1)]));
        }
        if self.go_on_in(unknown).is_ok() {
            let modifiers = self.b.leaf(self.host.helper(Helper::ClassModifiers), LeafEffect::Pure, Type::Int, &[hub]);
            outcomes.push((self.b.block(), [modifiers]));
        }
        self.b.merge_values(&outcomes)
    }

    pub(super) fn has_flag(&mut self, hub: Value, flag: u32) -> Test {
        let flags = self.b.load_immutable(hub, self.b.layout.hub_flags);
        Test(Cond::Ne, self.b.binary_with(Binary::And, flags, flag.into()), self.b.int(0))
    }

    /// Branches on a test, with 1 in the block where it holds and 0 in the other.
    fn answer(&mut self, test: Test, outcomes: &mut Outcomes) -> Ended {
        for (block, answer) in self.b.branch(test, self.probability_of_true()).into_iter().zip([1, 0]) {
            outcomes.extend(block.map(|block| (block, [self.b.int(answer)])));
        }
        Ended
    }

    /// `Array.newArray`, for arrays of references whose class exists.
    pub(super) fn reflect_array(&mut self, method: MethodId, component: Value, length: Value) -> Flow<Option<Value>> {
        if self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        for test in [self.b.non_null(component), Test(Cond::Ge, length, self.b.int(0))] {
            self.guard(test, Reason::Intrinsic)?;
        }
        if let Some(class) = self.constant_class(component).and_then(|component| self.host.array_class(component)) {
            let hub = self.b.hub(class);
            return Ok(Some(self.new_array(Kind::Ref, hub, length)));
        }
        let (component_hub, zero, mut outcomes) = (self.hub_in_mirror(component), self.b.int(0), Outcomes::new());
        let access = Access { order: Order::Ordered, ..Access::new(Kind::Int, Location::Any, self.b.layout.hub_array) };
        let hub = self.b.load(access, component_hub, None);
        let is_primitive = self.has_flag(component_hub, self.b.layout.primitive_flag);
        let hub = self.b.select(is_primitive, zero, hub);
        let array = self.or_call(Test(Cond::Ne, hub, zero), method, &[component, length], &mut outcomes).map(|()| {
            let array = self.new_array(Kind::Ref, hub, length);
            self.b.declare(array, self.b.instance_of(self.host.known_class(KnownClass::Array(Kind::Ref))));
            array
        });
        self.join_fast_path(array, outcomes).map(Some)
    }

    /// `Array.getLength`.
    pub(super) fn reflect_length(&mut self, array: Value) -> Flow<Option<Value>> {
        if self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        let non_null = self.b.non_null(array);
        self.guard(non_null, Reason::Intrinsic)?;
        if self.array_type(array).is_none() {
            let hub = self.b.hub_of(array);
            let is_array = self.has_flag(hub, self.b.layout.array_flag);
            self.guard(is_array, Reason::Intrinsic)?;
        }
        Ok(Some(self.b.array_length(array)))
    }

    /// `Reflection.getCallerClass`, where the asking method is inlined into one that the stack walk would not skip.
    pub(super) fn caller_class(&mut self) -> Option<Value> {
        let caller = self.callers.last()?.info;
        let class = self.host.class(caller.holder).name;
        let may_be_skipped = [&b"java/lang/invoke/"[..], b"java/lang/reflect/", b"jdk/internal/reflect/"]
            .iter()
            .any(|package| class.starts_with(package));
        let is_plain = !may_be_skipped && self.host.class(self.scope.info.holder).is_boot;
        is_plain.then(|| self.b.object(self.host.mirror(caller.holder)))
    }

    /// `Object.clone` of a small instance whose class is known, or is in the profile. Adds the copies of the profile's
    /// classes to `outcomes`, and goes on in the block where it is none of them.
    pub(super) fn clone_instance(
        &mut self,
        method: MethodId,
        object: Value,
        outcomes: &mut Outcomes,
    ) -> Flow<Option<Value>> {
        let fact = self.b.fact(object);
        if let Some(class) = fact.class.filter(|&class| self.is_cloned_by_fields(method, class))
            && (fact.is_exact || self.host.assume_unique_class(class) == Some(class))
        {
            return Ok(Some(self.copy_fields(object, class)));
        }
        // A virtual call has the same cell, and has filled it already.
        if self.scope.info.code[self.scope.bci as usize] != INVOKESPECIAL {
            return Ok(None);
        }
        self.profile_type(object, 0);
        let mut remaining = 1.0f32;
        for (class, share) in self.types(0).classes {
            if self.is_cloned_by_fields(method, class) {
                let test = Test(Cond::Eq, self.b.hub_of(object), self.b.hub(class));
                let [same, other] = self.b.branch(test, (share / remaining).min(0.999));
                remaining = (remaining - share).max(1e-3);
                if self.go_on_in(same).is_ok() {
                    let copy = self.copy_fields(object, class);
                    outcomes.push((self.b.block(), [copy]));
                }
                self.go_on_in(other)?;
            }
        }
        Ok(None)
    }

    fn is_cloned_by_fields(&self, clone: MethodId, class: ClassId) -> bool {
        let (info, cloneable) = (self.host.class(class), self.host.loaded_class(clone, b"java/lang/Cloneable"));
        info.instance_size.is_some_and(|size| size <= MAX_CLONE_SIZE)
            && !(info.is_finalizable || info.has_hidden_fields || info.is_reference)
            && cloneable.is_some_and(|cloneable| self.host.is_subtype(class, cloneable))
    }

    fn copy_fields(&mut self, object: Value, class: ClassId) -> Value {
        let size = self.host.class(class).instance_size.unwrap_or(0);
        let fields: Vec<FieldInfo> = (0..size).filter_map(|offset| self.host.field_at(class, offset)).collect();
        let copy = self.new_instance(class);
        for field in fields {
            let access = Access { order: Order::Plain, ..field_access(&field, false) };
            let value = self.b.load(access, object, None);
            self.b.store(access, value, copy, None);
        }
        copy
    }
}
