//! Calls of the leaf functions that stand in for methods of the class library.

use roya_intrinsics::{Arg, DECLINED, Effect, Output};

use super::{Arguments, Outcomes, Parser, kind_of, return_type, type_of};
use crate::build::{Ended, Fact, Flow, Test};
use crate::host::{MethodId, MethodInfo};
use crate::ir::*;

/// A leaf that has been called.
struct Attempt {
    /// What holds unless it has declined.
    has_accepted: Option<Test>,
    result: Value,
}

impl Parser<'_> {
    /// Gives `None` if the method has no leaf.
    pub(super) fn call_leaf(
        &mut self,
        method: MethodId,
        info: &MethodInfo,
        arguments: &[Value],
    ) -> Flow<Option<Value>> {
        let Some(Attempt { has_accepted, result }) = self.attempt_leaf(info, arguments) else { return Ok(None) };
        let mut outcomes = Outcomes::new();
        let accepted = match has_accepted {
            Some(test) if self.has_trapped(Reason::Intrinsic) => self.or_call(test, method, arguments, &mut outcomes),
            Some(test) => self.guard(test, Reason::Intrinsic),
            None => Ok(()),
        };
        let result = accepted.map(|()| self.leaf_result(info, result));
        self.join_fast_path(result, outcomes).map(Some)
    }

    /// Starts the compiled method with its own leaf, for virtual calls and interpreted callers. Goes on where the
    /// bytecode is needed after all.
    pub(super) fn try_own_leaf(&mut self, arguments: &[Value]) -> Flow {
        let info = self.scope.info;
        let Some(Attempt { has_accepted, result }) = self.attempt_leaf(&info, arguments) else { return Ok(()) };
        let [accepted, declined] = match has_accepted {
            Some(test) if self.has_trapped(Reason::Intrinsic) => self.b.branch(test, 0.5),
            Some(test) => self.guard(test, Reason::Intrinsic).map(|()| [Some(self.b.block()), None])?,
            None => [Some(self.b.block()), None],
        };
        if self.go_on_in(accepted).is_ok() {
            let result = self.leaf_result(&info, result);
            let Ended = self.leave_method(result);
        }
        self.go_on_in(declined)
    }

    fn attempt_leaf(&mut self, info: &MethodInfo, arguments: &[Value]) -> Option<Attempt> {
        let holder = Some(self.host.class(info.holder)).filter(|holder| holder.is_boot)?;
        let leaf = roya_intrinsics::find(holder.name, info.name, info.descriptor)?;
        let mut operands = Arguments::new();
        for &argument in leaf.args {
            operands.push(match argument {
                Arg::Param(position) => arguments[usize::from(position)],
                Arg::NewInts(first, second) => {
                    let sum = self.b.binary(Binary::Add, arguments[usize::from(first)], arguments[usize::from(second)]);
                    let length = self.b.binary_with(Binary::Max, sum, 0);
                    let hub = self.b.hub(self.host.known_class(crate::host::KnownClass::Array(Kind::Int)));
                    self.new_array(Kind::Int, hub, length)
                }
                Arg::Field(position, name, _) => {
                    let object = arguments[usize::from(position)];
                    let field = self.host.field_named(info.holder, name.as_bytes());
                    let field = field.filter(|_| self.b.fact(object).low > 0)?;
                    self.load_field(&field, object, false)
                }
            });
        }
        let effect = match leaf.effect {
            Effect::Pure => LeafEffect::Pure,
            Effect::ReadsArrays => LeafEffect::Reads,
            Effect::WritesArrays => LeafEffect::WritesArrays,
            Effect::WritesFields => LeafEffect::Writes,
        };
        let ty = type_of(return_type(info));
        let raw = self.b.leaf(leaf.address(), effect, if ty.is_float() { ty } else { Type::Long }, &operands);
        let has_accepted = leaf.may_decline.then(|| Test(Cond::Ne, raw, self.b.long(DECLINED)));
        let result = if let Output::Arg(position) = leaf.result { operands[usize::from(position)] } else { raw };
        Some(Attempt { has_accepted, result })
    }

    fn leaf_result(&mut self, info: &MethodInfo, raw: Value) -> Value {
        match kind_of(return_type(info).basic()) {
            None => Value::NONE,
            Some(kind) if kind.ty() == Type::Int => {
                let value = self.b.convert(Type::Int, raw);
                self.b.refine_result(value, if kind == Kind::Boolean { Fact::range(0, 1) } else { Fact::of_kind(kind) })
            }
            Some(_) => raw,
        }
    }
}
