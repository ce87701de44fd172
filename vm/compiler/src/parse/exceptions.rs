//! Checks that may throw, calls, and the search for a handler.
//!
//! Until an exception has been seen at a site, its path is a deoptimisation and its handlers are not parsed at all.

use super::Parser;
use super::profiling::RARE;
use crate::build::{Ended, Fact, Flow, Test};
use crate::host::KnownClass;
use crate::ir::*;

/// The probability of a check failing, once it has been seen to.
const FAILING: f32 = 0.01;

/// After this many recompilations every call gets its handlers.
const HANDLER_ATTEMPTS: u32 = 4;

fn describe(exception: Runtime) -> (Reason, KnownClass) {
    match exception {
        Runtime::NullPointerException => (Reason::NullCheck, KnownClass::NullPointerException),
        Runtime::IndexOutOfBoundsException => (Reason::BoundsCheck, KnownClass::ArrayIndexOutOfBoundsException),
        Runtime::NegativeArraySizeException => (Reason::BoundsCheck, KnownClass::NegativeArraySizeException),
        Runtime::ArithmeticException => (Reason::DivisionByZero, KnownClass::ArithmeticException),
        Runtime::ClassCastException => (Reason::TypeCheck, KnownClass::ClassCastException),
        Runtime::ArrayStoreException => (Reason::TypeCheck, KnownClass::ArrayStoreException),
        Runtime::InitializeClass | Runtime::NewInstance | Runtime::NewMultiArray => unreachable!("not an exception"),
    }
}

impl Parser<'_> {
    /// Goes on if the test holds, and otherwise throws the exception that the VM makes from `operands`.
    pub(super) fn check(&mut self, test: Test, exception: Runtime, operands: &[Value]) -> Flow {
        let (reason, class) = describe(exception);
        if self.b.holds(test) {
            return Ok(());
        }
        if !self.has_trapped(reason) {
            return self.guard(test, reason);
        }
        let [passes, fails] = self.b.branch(test, 1.0 - FAILING);
        if let Some(fails) = fails {
            self.b.switch_to(fails);
            let (call, state) = (Op::Call(Target::Runtime(exception), OnThrow::Deoptimize), self.state());
            let exception = self.b.emit(call, Type::Ref, operands, Some(state));
            self.b.declare(exception, Fact::exactly(self.host.known_class(class)));
            self.throw(exception);
        }
        self.go_on_in(passes)
    }

    pub(super) fn go_on_in(&mut self, block: Option<BlockId>) -> Flow {
        self.b.switch_to(block.ok_or(Ended)?);
        Ok(())
    }

    pub(super) fn null_check(&mut self, object: Value) -> Flow {
        if self.b.fact(object).low > 0 {
            return Ok(());
        }
        let test = self.b.non_null(object);
        self.check(test, Runtime::NullPointerException, &[])
    }

    pub(super) fn pop_non_null(&mut self) -> Flow<Value> {
        let object = self.pop();
        self.null_check(object).map(|()| object)
    }

    fn on_throw(&self) -> OnThrow {
        let scopes = || self.callers.iter().chain([&self.scope]);
        if scopes().all(|scope| scope.frame.locks == 0 && scope.analysis.handlers_at(scope.bci).next().is_none()) {
            OnThrow::Unwind
        } else if self.request.recompilations >= HANDLER_ATTEMPTS
            || scopes().any(|scope| self.host.has_trapped(scope.method, scope.bci, Reason::Exception))
        {
            OnThrow::Catch
        } else {
            OnThrow::Deoptimize
        }
    }

    /// Makes a call and goes on after its return. The result of a `Void` call is [`Value::NONE`].
    pub(super) fn call(&mut self, target: Target, ty: Type, arguments: &[Value]) -> Value {
        let state = if matches!(target, Target::Runtime(_)) { self.state() } else { self.call_state() };
        let on_throw = self.on_throw();
        let result = self.b.emit(Op::Call(target, on_throw), ty, arguments, Some(state));
        if on_throw == OnThrow::Catch {
            self.b.append(Op::Catch, Type::Void, &[], None);
            let (returned, threw) = (self.b.successor(1.0), self.b.successor(5.0 * RARE));
            self.b.switch_to(threw);
            let exception = self.b.append(Op::Exception, Type::Ref, &[], None);
            let throwable = self.b.instance_of(self.host.known_class(KnownClass::Throwable));
            self.b.declare(exception, Fact { low: 1, ..throwable });
            self.throw(exception);
            self.b.switch_to(returned);
        }
        if ty == Type::Void { Value::NONE } else { result }
    }

    /// Sends an exception from the current instruction to its handlers, or out of the scope.
    pub(super) fn throw(&mut self, exception: Value) -> Ended {
        let analysis = self.scope.analysis.clone();
        for handler in analysis.handlers_at(self.scope.bci) {
            let [caught, missed] = if handler.catch_type == 0 {
                [Some(self.b.block()), None]
            } else if let Some(class) = self.host.resolve_class(self.scope.method, handler.catch_type) {
                let test = Test(Cond::Subtype, self.b.hub_of(exception), self.b.hub(class));
                self.b.branch(test, 0.7)
            } else {
                return self.throw_in_interpreter(exception);
            };
            if self.go_on_in(caught).is_ok() {
                let mut frame = self.scope.frame.clone();
                frame.row.truncate(frame.stack_base());
                frame.row.push(exception);
                self.jump(handler.handler.into(), frame);
            }
            if self.go_on_in(missed).is_err() {
                return Ended;
            }
        }
        if !self.release_own_lock() {
            return self.throw_in_interpreter(exception);
        }
        if self.callers.is_empty() {
            self.b.append(Op::Unwind, Type::Void, &[exception], None);
        } else {
            self.scope.throws.push((self.b.block(), [exception]));
        }
        Ended
    }

    fn throw_in_interpreter(&mut self, exception: Value) -> Ended {
        let state = self.scope.state_at(&mut self.b.graph, self.scope.bci, Resume::Throw, &[exception]);
        self.b.deoptimize(Reason::Unresolved, state)
    }
}
