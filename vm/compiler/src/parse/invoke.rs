//! Finding what a call runs: by linkage, by the receiver's class, by the class hierarchy or by the profile.

use roya_classfile::op::*;
use roya_classfile::{BasicType, MethodDescriptor};
use smallvec::SmallVec;

use super::{Arguments, Outcomes, Parser, is_static, kind_of, return_type, type_of};
use crate::build::{Fact, Flow, Test};
use crate::host::{CallSite, ClassId, KnownClass, MethodId, MethodInfo};
use crate::ir::*;

/// The share of a site's calls that a class needs to be tested for, when not all classes can be.
const DOMINANT_SHARE: f32 = 0.25;
/// A call that passes a new or a constant object counts as so many.
const REVEALING_BENEFIT: f32 = 3.0;

/// A method that a site has been seen to call.
struct Profiled {
    method: MethodId,
    /// It holds only if the receiver selects the method.
    test: Test,
    share: f32,
    /// Whether the test is for more than one class.
    is_shared: bool,
}

impl Parser<'_> {
    pub(super) fn invoke(&mut self, opcode: u8, index: u16) -> Flow {
        let site = self.resolved(self.host.resolve_call(self.scope.method, self.scope.bci, index, opcode))?;
        let info = self.host.method(site.method);
        let receiver = (!is_static(&info)).then_some(Type::Ref);
        let mut types: SmallVec<[Type; 8]> =
            receiver.into_iter().chain(MethodDescriptor(info.descriptor).parameters().map(type_of)).collect();
        types.truncate(types.len() - usize::from(site.appendix.is_some()));
        let mut arguments: Arguments = types.iter().rev().map(|&ty| self.pop_typed(ty)).collect();
        arguments.reverse();
        arguments.extend(site.appendix.map(|appendix| self.b.object(appendix)));
        match opcode {
            INVOKESTATIC => self.ensure_initialized(info.holder),
            INVOKEDYNAMIC => {}
            INVOKESPECIAL if info.name == b"<init>" => {
                self.allocate_receiver(&mut arguments[0]);
                self.null_check(arguments[0])?;
            }
            _ => self.null_check(arguments[0])?,
        }
        let mut outcomes = Outcomes::new();
        let _ = self.dispatch(site, opcode == INVOKEINTERFACE, &arguments, &mut outcomes);
        self.finish(outcomes)
    }

    fn dispatch(
        &mut self,
        site: CallSite,
        checks_receiver: bool,
        arguments: &[Value],
        outcomes: &mut Outcomes,
    ) -> Flow {
        let info = self.host.method(site.method);
        if let Target::Direct(method) = site.target {
            if checks_receiver {
                self.check_receiver(arguments[0], site.class)?;
            }
            return self.call_method(method, arguments, outcomes);
        }
        let receiver = arguments[0];
        if let Some(method) = self.unique_target(&site, &info, receiver)? {
            return self.call_method(method, arguments, outcomes);
        }
        self.profile_type(receiver, 0);
        self.call_profiled_targets(&site, arguments, outcomes)?;
        // Looking the method up checks the receiver against the method's own interface.
        if checks_receiver && (site.class != info.holder || !matches!(site.target, Target::Interface { .. })) {
            self.check_receiver(receiver, site.class)?;
        }
        let result = self.call_java(site.method, site.target, arguments);
        outcomes.push((self.b.block(), [result]));
        Ok(())
    }

    fn check_receiver(&mut self, receiver: Value, interface: ClassId) -> Flow {
        let test = self.subtype_test(receiver, interface);
        self.guard(test, Reason::TypeCheck)
    }

    fn select(&self, site: &CallSite, receiver: ClassId) -> Option<MethodId> {
        self.host.is_subtype(receiver, site.class).then(|| self.host.select_method(receiver, site.method)).flatten()
    }

    /// The only method that a virtual call can run, as far as types and loaded classes show.
    fn unique_target(&mut self, site: &CallSite, info: &MethodInfo, receiver: Value) -> Flow<Option<MethodId>> {
        let fact = self.b.fact(receiver);
        if let Some(class) = fact.exact_class() {
            return Ok(self.select(site, class));
        }
        let known = fact.class.filter(|&class| self.host.is_subtype(class, site.class));
        let class = known.unwrap_or(site.class);
        let is_proven = known.is_some() || !self.b.is_interface(class);
        if self.host.class(class).element.is_some() {
            return Ok(None);
        }
        // An exact class from the profile says more than the hierarchy does, and costs no more to test.
        if !is_proven && (self.has_trapped(Reason::TypeCheck) || self.types(0).only().is_some()) {
            return Ok(None);
        }
        // The methods of `Object` are overridden by ever more classes.
        if self.b.is_interface(class) && !self.b.is_interface(info.holder) {
            return Ok(None);
        }
        let Some(method) = self.host.assume_unique_method(class, site.method) else { return Ok(None) };
        let holder = self.host.method(method).holder;
        if !is_proven {
            self.check_receiver(receiver, if self.host.is_subtype(holder, class) { holder } else { class })?;
        }
        self.b.refine(receiver, self.b.instance_of(holder));
        Ok(Some(method))
    }

    /// The methods that the profile's classes select, the most frequent first, and whether no other is expected.
    fn profiled_targets(&mut self, site: &CallSite, receiver: Value) -> (SmallVec<[Profiled; 3]>, bool) {
        let types = self.types(0);
        let (mut targets, mut is_complete) = (SmallVec::<[Profiled; 3]>::new(), types.is_complete);
        let seen: f32 = types.classes.iter().map(|row| row.1).sum();
        for (class, share) in types.classes {
            let test = Test(Cond::Eq, self.b.hub_of(receiver), self.b.hub(class));
            let Some(method) = self.select(site, class).filter(|_| self.b.decide(test) != Ok(false)) else {
                is_complete = false;
                continue;
            };
            let twin = targets.iter_mut().find(|target| target.method == method);
            match twin.and_then(|twin| Some((twin, self.test_for_method(site, receiver, method)?))) {
                Some((twin, test)) => (twin.test, twin.share, twin.is_shared) = (test, twin.share + share, true),
                None => targets.push(Profiled { method, test, share, is_shared: false }),
            }
        }
        // Where the classes that were recorded share a method, many of those that were not will have it too.
        for target in targets.iter_mut().filter(|target| target.is_shared) {
            target.share += 0.5 * (1.0 - seen) * target.share / seen;
        }
        targets.sort_by(|a, b| b.share.total_cmp(&a.share));
        (targets, is_complete)
    }

    /// One test that covers several classes which inherit a method.
    fn test_for_method(&mut self, site: &CallSite, receiver: Value, method: MethodId) -> Option<Test> {
        let hub = self.b.hub_of(receiver);
        if let Target::Virtual { offset } = site.target {
            return Some(Test(Cond::Eq, self.b.load_immutable(hub, offset as i32), self.b.method(method)));
        }
        let holder = self.host.method(method).holder;
        let is_inherited_by_all = !self.b.is_interface(holder)
            && self.host.is_subtype(holder, site.class)
            && self.host.assume_unique_method(holder, site.method) == Some(method);
        is_inherited_by_all.then(|| Test(Cond::Subtype, hub, self.b.hub(holder)))
    }

    /// Calls the methods in the profile directly. Goes on in the block where it is none of them.
    fn call_profiled_targets(&mut self, site: &CallSite, arguments: &[Value], outcomes: &mut Outcomes) -> Flow {
        let (targets, mut is_complete) = self.profiled_targets(site, arguments[0]);
        let mut remaining = 1.0f32;
        for (position, &Profiled { method, test, share, .. }) in targets.iter().enumerate() {
            let probability = (share / remaining).min(0.999);
            let pays = match (is_complete, targets.len()) {
                (true, 1) => true,
                (false, _) if share < DOMINANT_SHARE => false,
                _ => self.refusal(method, self.b.frequency() * probability * self.benefit(arguments)).is_none(),
            };
            if !pays {
                is_complete = false;
                continue;
            }
            let [same, other] = if is_complete && position + 1 == targets.len() {
                self.guard(test, Reason::TypeProfile)?;
                [Some(self.b.block()), None]
            } else {
                self.b.branch(test, probability)
            };
            remaining = (remaining - share).max(1e-3);
            let _ = self.go_on_in(same).and_then(|()| self.call_method(method, arguments, outcomes));
            self.go_on_in(other)?;
        }
        Ok(())
    }

    /// Runs a known method: as an intrinsic, inlined or by a call. Adds the blocks in which it has returned.
    fn call_method(&mut self, method: MethodId, arguments: &[Value], outcomes: &mut Outcomes) -> Flow {
        let info = self.host.method(method);
        let holder = self.host.class(info.holder);
        if holder.is_boot {
            if holder.name == b"java/lang/invoke/MethodHandle"
                && let Some((site, arguments)) = self.see_through_handle(info.name, arguments)
            {
                if !is_static(&self.host.method(site.method)) {
                    self.null_check(arguments[0])?;
                }
                return self.dispatch(site, false, arguments, outcomes);
            }
            if let Some(result) = self.intrinsic(method, holder.name, &info, arguments, outcomes)? {
                outcomes.push((self.b.block(), [result]));
                return Ok(());
            }
        }
        let refusal = self.refusal(method, self.b.frequency() * self.benefit(arguments));
        self.log_call(&info, refusal);
        if refusal.is_none() {
            self.inline(method, arguments, outcomes);
        } else {
            let result = self.call_java(method, Target::Direct(method), arguments);
            outcomes.push((self.b.block(), [result]));
        }
        Ok(())
    }

    /// How much more inlining is worth than the call that it saves. A new object may then need no allocation, and a
    /// lambda or a comparator no dispatch.
    fn benefit(&self, arguments: &[Value]) -> f32 {
        let is_revealing = |&argument: &Value| match self.b.graph[argument].op {
            Op::New { .. } | Op::NewArray(_) => true,
            Op::Object(object) => {
                argument != arguments[0] && self.host.class_of(object) != self.host.known_class(KnownClass::String)
            }
            _ => false,
        };
        if self.is_optimizing() && arguments.iter().any(is_revealing) { REVEALING_BENEFIT } else { 1.0 }
    }

    /// The call that `invokeBasic` or `linkTo*` makes, if its handle or member is constant.
    fn see_through_handle<'a>(&self, name: &[u8], arguments: &'a [Value]) -> Option<(CallSite, &'a [Value])> {
        let is_dispatched = match name {
            b"invokeBasic" => {
                let method = self.host.method_handle_entry(self.b.as_object(arguments[0])?)?;
                let class = self.host.method(method).holder;
                let site = CallSite { method, target: Target::Direct(method), appendix: None, class };
                return self.accepts(method, arguments).then_some((site, arguments));
            }
            b"linkToStatic" | b"linkToSpecial" => false,
            b"linkToVirtual" | b"linkToInterface" => true,
            _ => return None,
        };
        let (&member, arguments) = arguments.split_last()?;
        let site = self.host.member_target(self.b.as_object(member)?, is_dispatched)?;
        self.accepts(site.method, arguments).then_some((site, arguments))
    }

    /// A handle can meet the wrong arguments on a path that its type check keeps from running.
    fn accepts(&self, method: MethodId, arguments: &[Value]) -> bool {
        let info = self.host.method(method);
        let receiver = (!is_static(&info)).then_some(Type::Ref);
        let types = receiver.into_iter().chain(MethodDescriptor(info.descriptor).parameters().map(type_of));
        types.eq(arguments.iter().map(|&argument| self.b.ty(argument)))
    }

    pub(super) fn call_java(&mut self, method: MethodId, target: Target, arguments: &[Value]) -> Value {
        let returned = return_type(&self.host.method(method));
        let result = self.call(target, type_of(returned), arguments);
        match returned.basic() {
            BasicType::Void => {}
            BasicType::Reference => self.b.declare(result, self.declared_fact(method, returned)),
            BasicType::Boolean => self.b.declare(result, Fact::range(0, 1)),
            basic => self.b.declare(result, Fact::of_kind(kind_of(basic).unwrap_or(Kind::Int))),
        }
        result
    }
}
