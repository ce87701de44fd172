//! Methods of the class library that become IR, or a call of a leaf function, instead of their own code.
//!
//! Each function here gives `None` to let the method be called after all, and [`Value::NONE`] for a `void` result.

use super::objects::field_access;
use super::{Outcomes, Parser};
use crate::build::{Fact, Flow, Slot, Test};
use crate::host::{Helper, MethodId, MethodInfo};
use crate::ir::*;

impl Parser<'_> {
    /// A predicate adds its answers to `outcomes` unmerged, so that the branch after the call can be threaded.
    pub(super) fn intrinsic(
        &mut self,
        method: MethodId,
        class: &[u8],
        info: &MethodInfo,
        arguments: &[Value],
        outcomes: &mut Outcomes,
    ) -> Flow<Option<Value>> {
        let result = match (class, info.name, arguments) {
            (b"jdk/internal/misc/Unsafe", ..) => self.unsafe_method(info, arguments),
            (b"java/lang/Math", b"pow", &[base, exponent]) => self.power(base, exponent, outcomes)?,
            (b"java/lang/Math", b"multiplyExact", &[a, b]) if info.descriptor == b"(JJ)J" => {
                self.exact_product(a, b, outcomes)?;
                None
            }
            (b"java/lang/Math" | b"java/lang/StrictMath", name, _) => self.math(name, arguments),
            (b"java/lang/Integer" | b"java/lang/Long" | b"java/lang/Character", b"valueOf", &[content]) => {
                self.boxed(method, info, content)?
            }
            (b"java/lang/Integer" | b"java/lang/Long" | b"java/lang/Float" | b"java/lang/Double", name, _) => {
                self.bit_operation(name, arguments)
            }
            (b"java/lang/Class", name, _) => self.class_query(name, arguments, outcomes)?,
            (b"java/lang/Object", b"<init>", &[object]) => Some(self.object_constructor(method, object)?),
            (b"java/lang/Object", b"getClass", &[object]) => {
                let hub = self.b.hub_of(object);
                Some(self.b.mirror_of(hub))
            }
            (b"java/lang/Object", b"hashCode", _) | (b"java/lang/System", b"identityHashCode", _) => {
                Some(self.identity_hash(method, arguments[0])?)
            }
            (b"java/lang/Object", b"clone", &[object]) => match self.clone_array(object) {
                None => self.clone_instance(method, object, outcomes)?,
                copy => copy,
            },
            (b"java/lang/reflect/Array", b"getLength", &[array]) => self.reflect_length(array)?,
            (b"jdk/internal/reflect/Reflection", b"getCallerClass", _) => self.caller_class(),
            (b"java/lang/System", b"arraycopy", _) => self.array_copy(method, arguments)?,
            (b"java/lang/reflect/Array", b"newArray", &[component, length]) => {
                self.reflect_array(method, component, length)?
            }
            (b"jdk/internal/vm/Continuation", b"pin", []) => self.count_pins(1)?,
            (b"jdk/internal/vm/Continuation", b"unpin", []) => self.count_pins(-1)?,
            // A thread's end also releases the monitors that it entered through JNI.
            (b"java/lang/VirtualThread", name, _) if name.starts_with(b"notifyJvmti") && name != b"notifyJvmtiEnd" => {
                (!self.host.is_debuggable()).then_some(Value::NONE)
            }
            // The stack walk reads the argument from the caller's frame, so it must be a real object.
            (b"java/security/AccessController" | b"java/lang/Thread", b"ensureMaterializedForStackWalk", &[object]) => {
                let is_constant = self.b.graph[object].op.is_floating();
                Some(if is_constant { Value::NONE } else { self.call_java(method, Target::Direct(method), arguments) })
            }
            (b"java/lang/Thread", ..) => self.thread_method(info, arguments)?,
            (b"java/lang/ref/Reference", b"reachabilityFence", _) => self.effect(Op::KeepAlive, arguments),
            (b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference", b"refersTo0", &[reference, object]) => {
                let access = Access::new(Kind::Ref, Location::Any, self.b.layout.referent);
                let referent = self.b.load(access, reference, None);
                Some(self.b.flag(Test(Cond::Eq, referent, object)))
            }
            (b"java/lang/StringLatin1", b"equals", &[a, b]) => {
                self.compare_lengths([a, b], outcomes)?;
                None
            }
            (
                b"java/lang/StringLatin1" | b"java/lang/StringUTF16",
                b"compareTo" | b"compareToUTF16" | b"compareToLatin1",
                &[a, b],
            ) => {
                let is_wide = class.ends_with(b"UTF16");
                self.compare_first_characters([(a, is_wide), (b, is_wide == (info.name == b"compareTo"))], outcomes)?;
                None
            }
            (b"java/lang/StringLatin1", b"indexOfChar", &[text, wanted, from, to]) => {
                self.search_short_text(text, wanted, from..to, outcomes)?;
                None
            }
            (b"java/lang/StringLatin1", b"indexOf", &[text, _, needle, count, _]) => {
                self.rule_out_needle(text, needle, count, outcomes)?;
                None
            }
            (b"java/lang/StringUTF16", b"getChar", &[bytes, index]) => {
                Some(self.b.load(self.b.byte_array_view(Kind::Char, 1), bytes, Some(index)))
            }
            (b"java/lang/StringUTF16", b"putChar", &[bytes, index, value]) => {
                self.b.store(self.b.byte_array_view(Kind::Char, 1), value, bytes, Some(index));
                Some(Value::NONE)
            }
            (b"jdk/internal/util/Preconditions", b"checkIndex", &[index, length, _]) => {
                self.check_index(index, length)?
            }
            (b"java/lang/invoke/MethodHandleImpl", b"isCompileConstant", &[value]) => {
                Some(self.b.int(self.b.graph[value].op.is_floating().into()))
            }
            (b"java/lang/invoke/MethodHandleImpl", b"profileBoolean", &[result, _]) => Some(result),
            _ => None,
        };
        if result.is_some() { Ok(result) } else { self.call_leaf(method, info, arguments) }
    }

    pub(super) fn effect(&mut self, op: Op, arguments: &[Value]) -> Option<Value> {
        self.b.emit(op, Type::Void, arguments, None);
        Some(Value::NONE)
    }

    /// Inlines `valueOf`, and notes that the result holds its argument, whether it came from the cache or not.
    fn boxed(&mut self, method: MethodId, info: &MethodInfo, content: Value) -> Flow<Option<Value>> {
        let is_wanted = self.is_optimizing() && self.b.ty(content) != Type::Ref;
        let field = if is_wanted { self.host.field_named(info.holder, b"value") } else { None };
        let Some(field) = field.filter(|_| self.refusal(method, self.b.frequency()).is_none()) else { return Ok(None) };
        let (access, mut outcomes) = (field_access(&field, false), Outcomes::new());
        self.inline(method, &[content], &mut outcomes);
        let result = self.b.merge_values(&outcomes)?;
        let content = self.b.narrow_to(field.kind, content);
        self.b.refine_result(result, Fact::exactly(info.holder));
        self.b.remember(Slot { access, base: result, index: None }, content);
        if outcomes.len() > 1 && self.b.graph[result].op == Op::Phi && self.b.graph[content].block != self.b.block() {
            self.b.graph.boxes.insert(result, (info.holder, access, content));
        }
        Ok(Some(result))
    }

    fn math(&mut self, name: &[u8], arguments: &[Value]) -> Option<Value> {
        let (ty, is_modern) = (self.b.ty(*arguments.first()?), self.b.layout.has_modern_scalar_ops);
        Some(match (name, arguments) {
            (b"sqrt", &[a]) => self.b.unary(Unary::Sqrt, ty, a),
            (b"abs", &[a]) if ty.is_float() => self.b.unary(Unary::Abs, ty, a),
            (b"abs", &[a]) => {
                let is_negative = Test(Cond::Lt, a, self.b.bits(ty, 0));
                let negated = self.b.unary(Unary::Neg, ty, a);
                self.b.select(is_negative, negated, a)
            }
            (b"min", &[a, b]) if !ty.is_float() => self.b.binary(Binary::Min, a, b),
            (b"max", &[a, b]) if !ty.is_float() => self.b.binary(Binary::Max, a, b),
            (b"min" | b"max", &[a, b]) => {
                self.b.clamp(name == b"max", a, b).unwrap_or_else(|| self.float_extreme(name == b"max", a, b))
            }
            (b"signum", &[a]) => self.signum(a),
            (b"multiplyHigh", &[a, b]) => self.b.binary(Binary::MulHigh, a, b),
            (b"floor", &[a]) if is_modern => self.b.unary(Unary::Floor, ty, a),
            (b"ceil", &[a]) if is_modern => self.b.unary(Unary::Ceil, ty, a),
            (b"rint", &[a]) if is_modern => self.b.unary(Unary::Rint, ty, a),
            // Every step is exact, which adding a half would not be.
            (b"round", &[a]) if is_modern => {
                let (twice, half) = (self.b.binary(Binary::Add, a, a), self.b.float_constant(ty, 0.5));
                let halves = self.b.unary(Unary::Floor, ty, twice);
                let lowered = self.b.binary(Binary::Mul, halves, half);
                let rounded = self.b.unary(Unary::Ceil, ty, lowered);
                self.b.convert(if ty == Type::Float { Type::Int } else { Type::Long }, rounded)
            }
            (b"fma", _) if is_modern => self.b.emit(Op::FusedMultiplyAdd, ty, arguments, None),
            _ => return None,
        })
    }

    /// Zeros and NaNs are their own results.
    fn signum(&mut self, a: Value) -> Value {
        let ty = self.b.ty(a);
        let (integer, one) =
            if ty == Type::Float { (Type::Int, 1f32.to_bits().into()) } else { (Type::Long, 1f64.to_bits() as i64) };
        let bits = self.b.unary(Unary::Reinterpret, integer, a);
        let sign = self.b.binary_with(Binary::And, bits, Fact::of(integer).low);
        let unit = self.b.binary_with(Binary::Or, sign, one);
        let has_size = Test(Cond::Gt, self.b.unary(Unary::Abs, ty, a), self.b.bits(ty, 0));
        let chosen = self.b.select(has_size, unit, bits);
        self.b.unary(Unary::Reinterpret, ty, chosen)
    }

    /// Squares and square roots, as the leaf function makes them.
    fn power(&mut self, base: Value, exponent: Value, outcomes: &mut Outcomes) -> Flow<Option<Value>> {
        match self.b.graph.constant(exponent).map(|bits| f64::from_bits(bits as u64)) {
            Some(2.0) => return Ok(Some(self.b.binary(Binary::Mul, base, base))),
            Some(0.5) => {
                let is_positive = Test(Cond::Gt, base, self.b.bits(Type::Double, 0));
                let [positive, other] = self.b.branch(is_positive, 0.99);
                if self.go_on_in(positive).is_ok() {
                    outcomes.push((self.b.block(), [self.b.unary(Unary::Sqrt, Type::Double, base)]));
                }
                self.go_on_in(other)?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// Goes on only where the product overflows, which the method finds out by dividing.
    fn exact_product(&mut self, a: Value, b: Value, outcomes: &mut Outcomes) -> Flow {
        let speculates = self.is_optimizing() && !self.has_trapped(Reason::Intrinsic);
        let low = self.b.binary(Binary::Mul, a, b);
        let scaled = |(factor, scale)| self.b.graph.constant(scale).filter(|&scale| scale > 0).map(|it| (factor, it));
        if speculates && let Some((factor, scale)) = [(a, b), (b, a)].into_iter().find_map(scaled) {
            // Bounds on a counter can leave its loop, which a test of the product cannot.
            for (cond, extreme) in [(Cond::Ge, i64::MIN), (Cond::Le, i64::MAX)] {
                let bound = self.b.long(extreme / scale);
                self.guard(Test(cond, factor, bound), Reason::Intrinsic)?;
            }
            outcomes.push((self.b.block(), [low]));
            return self.go_on_in(None);
        }
        let high = self.b.binary(Binary::MulHigh, a, b);
        let fits = Test(Cond::Eq, high, self.b.binary_with(Binary::Shr, low, 63));
        if speculates {
            self.guard(fits, Reason::Intrinsic)?;
        }
        let [exact, overflown] = self.b.branch(fits, 0.5);
        outcomes.extend(exact.map(|block| (block, [low])));
        self.go_on_in(overflown)
    }

    /// `Math.max` or `Math.min` of floats, which order the two zeros and hand on a NaN.
    fn float_extreme(&mut self, is_max: bool, a: Value, b: Value) -> Value {
        // A running extreme seldom meets its equal, and each round would wait for all steps of the form without a branch.
        let may_be_running = |operand: &Value| match self.b.graph[*operand].op {
            Op::Load(access) => access.location == Location::Field,
            op => op == Op::Phi,
        };
        match [a, b].iter().any(may_be_running) {
            true => self.b.binary(if is_max { Binary::Greatest } else { Binary::Least }, a, b),
            false => self.b.extreme(is_max, a, b),
        }
    }

    fn bit_operation(&mut self, name: &[u8], arguments: &[Value]) -> Option<Value> {
        let (ty, is_modern) = (self.b.ty(*arguments.first()?), self.b.layout.has_modern_scalar_ops);
        Some(match (name, arguments) {
            (b"numberOfLeadingZeros", &[a]) if is_modern => self.b.unary(Unary::LeadingZeros, Type::Int, a),
            (b"numberOfTrailingZeros", &[a]) if is_modern => self.b.unary(Unary::TrailingZeros, Type::Int, a),
            (b"bitCount", &[a]) if is_modern => self.b.unary(Unary::BitCount, Type::Int, a),
            (b"compare", &[a, b]) if !ty.is_float() => self.b.compare(a, b, -1),
            (b"reverseBytes", &[a]) => self.b.unary(Unary::ReverseBytes, ty, a),
            (b"rotateLeft", &[a, count]) => self.b.binary(Binary::RotateLeft, a, count),
            (b"rotateRight", &[a, count]) => {
                let count = self.b.unary(Unary::Neg, Type::Int, count);
                self.b.binary(Binary::RotateLeft, a, count)
            }
            (b"floatToRawIntBits", &[a]) => self.b.unary(Unary::Reinterpret, Type::Int, a),
            (b"intBitsToFloat", &[a]) => self.b.unary(Unary::Reinterpret, Type::Float, a),
            (b"doubleToRawLongBits", &[a]) => self.b.unary(Unary::Reinterpret, Type::Long, a),
            (b"longBitsToDouble", &[a]) => self.b.unary(Unary::Reinterpret, Type::Double, a),
            _ => return None,
        })
    }

    /// Goes on if a test holds, and adds to `outcomes` a call of the method itself where it does not.
    pub(super) fn or_call(
        &mut self,
        test: Test,
        method: MethodId,
        arguments: &[Value],
        outcomes: &mut Outcomes,
    ) -> Flow {
        let [holds, fails] = self.b.branch(test, 0.98);
        if self.go_on_in(fails).is_ok() {
            let result = self.call_java(method, Target::Direct(method), arguments);
            outcomes.push((self.b.block(), [result]));
        }
        self.go_on_in(holds)
    }

    /// Merges the result of a fast path, if it got as far as one, with the calls that it fell back on.
    pub(super) fn join_fast_path(&mut self, result: Flow<Value>, mut outcomes: Outcomes) -> Flow<Value> {
        outcomes.extend(result.ok().map(|result| (self.b.block(), [result])));
        self.b.merge_values(&outcomes)
    }

    /// It does nothing unless the object has a finalizer to register.
    fn object_constructor(&mut self, method: MethodId, object: Value) -> Flow<Value> {
        let fact = self.b.fact(object);
        match fact.class.filter(|_| fact.is_exact) {
            Some(class) if !self.host.class(class).is_finalizable => {}
            None if self.is_optimizing() && !self.has_trapped(Reason::Intrinsic) => {
                let hub = self.b.hub_of(object);
                let is_finalizable = self.has_flag(hub, self.b.layout.finalizable_flag);
                self.guard(self.b.negated(is_finalizable), Reason::Intrinsic)?;
            }
            _ => _ = self.call_java(method, Target::Direct(method), &[object]),
        }
        Ok(Value::NONE)
    }

    fn identity_hash(&mut self, method: MethodId, object: Value) -> Flow<Value> {
        let (layout, mut outcomes) = (self.b.layout, Outcomes::new());
        let non_null = self.b.non_null(object);
        let hash = self.or_call(non_null, method, &[object], &mut outcomes).and_then(|()| {
            let word = self.b.load(Access::new(Kind::Int, Location::Any, layout.lock_word), object, None);
            let tag = self.b.binary_with(Binary::And, word, (layout.hash_mask as i32).into());
            let is_hashed = Test(Cond::Eq, tag, self.b.int(layout.hash_tag as i32));
            let [hashed, other] = self.b.branch(is_hashed, 0.98);
            if self.go_on_in(hashed).is_ok() {
                outcomes.push((self.b.block(), [self.b.binary_with(Binary::Ushr, word, layout.hash_shift.into())]));
            }
            self.go_on_in(other)?;
            let thread = self.b.emit(Op::ThreadBlock, Type::Long, &[], None);
            let hash =
                self.b.leaf(self.host.helper(Helper::IdentityHash), LeafEffect::Reads, Type::Int, &[object, thread]);
            let is_found = Test(Cond::Ne, hash, self.b.int(0));
            self.or_call(is_found, method, &[object], &mut outcomes).map(|()| hash)
        });
        self.join_fast_path(hash, outcomes)
    }

    fn check_index(&mut self, index: Value, length: Value) -> Flow<Option<Value>> {
        if self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        let zero = self.b.bits(self.b.ty(index), 0);
        self.guard(Test(Cond::Ge, length, zero), Reason::Intrinsic)?;
        self.guard(Test(Cond::Below, index, length), Reason::Intrinsic)?;
        Ok(Some(index))
    }
}
