//! Array instructions, and the intrinsics that copy arrays.

use roya_classfile::op::NEWARRAY;
use roya_classfile::{BasicType, Instruction};

use super::{Arguments, Outcomes, Parser, kind_of};
use crate::build::{Fact, Flow, Test, Writes};
use crate::host::{ClassId, Helper, KnownClass, MethodId};
use crate::ir::*;

/// The longest copy that becomes loads and stores.
const MAX_UNROLLED_COPY: i64 = 8;
/// The longest copy that checks its elements inline. The native method runs the barriers once for all of them.
const MAX_CHECKED_COPY: i32 = 48;

/// The trips expected of a loop that stands for one instruction.
const SHORT_LOOP: f32 = 6.0;

impl Parser<'_> {
    /// Pops and checks an array and an index.
    fn pop_element(&mut self) -> Flow<(Value, Value)> {
        let index = self.pop();
        let array = self.pop_non_null()?;
        let length = self.b.array_length(array);
        self.check(Test(Cond::Below, index, length), Runtime::IndexOutOfBoundsException, &[index, length])?;
        self.b.refine(index, Fact::range(0, i64::from(i32::MAX) - 1));
        Ok((array, index))
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Flow<Value> {
        let (array, index) = self.pop_element()?;
        Ok(self.b.load(self.b.element(kind), array, Some(index)))
    }

    pub(super) fn store_element(&mut self, kind: Kind) -> Flow {
        let mut value = self.pop_typed(kind.ty());
        let (array, index) = self.pop_element()?;
        match kind {
            Kind::Ref => self.check_store(array, value)?,
            Kind::Byte if !self.b.fact(value).is_within(Fact::range(0, 1)) => {
                let booleans = self.host.known_class(KnownClass::Array(Kind::Boolean));
                let test = Test(Cond::Eq, self.b.hub_of(array), self.b.hub(booleans));
                let bit = self.b.narrow_to(Kind::Boolean, value);
                value = self.b.select(test, bit, value);
            }
            _ => {}
        }
        self.b.store(self.b.element(kind), value, array, Some(index));
        Ok(())
    }

    fn check_store(&mut self, array: Value, value: Value) -> Flow {
        let source = &self.b.graph[value];
        let came_from_array =
            matches!(source.op, Op::Load(access) if access.location == Location::Element) && source.args[0] == array;
        if came_from_array || self.b.fact(value).high == 0 {
            return Ok(());
        }
        if !self.b.fact(array).is_exact {
            self.profile_type(array, 0);
            self.speculate_on_class(array, 0)?;
        }
        let component = self.b.fact(array).exact_class().and_then(|class| self.host.class(class).component);
        if component.is_some_and(|component| self.b.is_instance(value, component) == Some(true)) {
            return Ok(());
        }
        let is_null = Test(Cond::Eq, value, self.b.null());
        self.unless(is_null, 0.05, |parser| {
            let (hub, array_hub) = (parser.b.hub_of(value), parser.b.hub_of(array));
            let component = parser.b.load_immutable(array_hub, parser.b.layout.hub_component);
            parser.check(Test(Cond::Subtype, hub, component), Runtime::ArrayStoreException, &[hub])
        })
    }

    pub(super) fn new_array_instruction(&mut self, instruction: &Instruction) -> Flow<Value> {
        let (kind, class) = if instruction.opcode == NEWARRAY {
            let kind = self.resolved(BasicType::from_atype(instruction.value as u8).and_then(kind_of))?;
            (kind, self.host.known_class(KnownClass::Array(kind)))
        } else {
            let component = self.class_operand(instruction.index)?;
            (Kind::Ref, self.resolved(self.host.array_class(component))?)
        };
        let (length, hub) = (self.pop(), self.b.hub(class));
        let is_size = Test(Cond::Ge, length, self.b.int(0));
        self.check(is_size, Runtime::NegativeArraySizeException, &[length])?;
        Ok(self.new_array(kind, hub, length))
    }

    pub(super) fn new_array(&mut self, kind: Kind, hub: Value, length: Value) -> Value {
        let state = self.state();
        self.b.emit(Op::NewArray(kind), Type::Ref, &[hub, length], Some(state))
    }

    pub(super) fn new_multi_array(&mut self, index: u16, dimensions: usize) -> Flow<Value> {
        let class = self.class_operand(index)?;
        let reversed: Arguments = (0..dimensions).map(|_| self.pop()).collect();
        if let (&[columns, rows], Some(row_class)) = (&reversed[..], self.host.class(class).component)
            && let Some(kind) = self.host.class(row_class).element
            && !self.has_trapped(Reason::Intrinsic)
        {
            return self.new_matrix([class, row_class], kind, [rows, columns]);
        }
        let (ints, count) =
            (self.b.hub(self.host.known_class(KnownClass::Array(Kind::Int))), self.b.int(dimensions as i32));
        let lengths = self.new_array(Kind::Int, ints, count);
        for (position, &length) in reversed.iter().rev().enumerate() {
            let position = self.b.int(position as i32);
            self.b.store(self.b.element(Kind::Int), length, lengths, Some(position));
        }
        let hub = self.b.hub(class);
        let array = self.call(Target::Runtime(Runtime::NewMultiArray), Type::Ref, &[hub, lengths]);
        self.b.declare(array, Fact::exactly(class));
        Ok(array)
    }

    fn new_matrix(&mut self, classes: [ClassId; 2], kind: Kind, lengths @ [rows, columns]: [Value; 2]) -> Flow<Value> {
        for length in lengths {
            let is_size = Test(Cond::Ge, length, self.b.int(0));
            self.guard(is_size, Reason::Intrinsic)?;
        }
        let [hub, row_hub] = classes.map(|class| self.b.hub(class));
        let matrix = self.new_array(Kind::Ref, hub, rows);
        self.repeat(rows, |parser, position| {
            let row = parser.new_array(kind, row_hub, columns);
            parser.b.store(parser.b.element(Kind::Ref), row, matrix, Some(position));
            Ok(())
        })?;
        Ok(matrix)
    }

    /// The class and the elements of a value that is known to be an array.
    pub(super) fn array_type(&self, value: Value) -> Option<(ClassId, Kind)> {
        let class = self.b.fact(value).class?;
        Some((class, self.host.class(class).element?))
    }

    /// `System.arraycopy`, where the kind of the arrays is known.
    pub(super) fn array_copy(&mut self, method: MethodId, arguments: &[Value]) -> Flow<Option<Value>> {
        let &[from, from_start, to, to_start, count] = arguments else { return Ok(None) };
        let Some((class, kind)) = self.array_type(to).or(self.array_type(from)) else { return Ok(None) };
        if self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        let zero = self.b.int(0);
        self.guard(Test(Cond::Ge, count, zero), Reason::Intrinsic)?;
        for (array, start) in [(from, from_start), (to, to_start)] {
            let non_null = self.b.non_null(array);
            self.guard(non_null, Reason::Intrinsic)?;
            let class = if kind == Kind::Ref { self.host.known_class(KnownClass::Array(Kind::Ref)) } else { class };
            let is_array = self.subtype_test(array, class);
            self.guard(is_array, Reason::Intrinsic)?;
            self.guard(Test(Cond::Ge, start, zero), Reason::Intrinsic)?;
            // The sum of two non-negative numbers does not overflow as an unsigned one.
            let fits = Test(Cond::BelowEq, self.b.binary(Binary::Add, start, count), self.b.array_length(array));
            self.guard(fits, Reason::Intrinsic)?;
        }
        let mut outcomes = Outcomes::new();
        if kind == Kind::Ref {
            let test = Test(Cond::Subtype, self.b.hub_of(from), self.b.hub_of(to));
            let [unchecked, checked] = self.b.branch(test, 0.95);
            if self.go_on_in(checked).is_ok() {
                let copied = if self.is_optimizing() {
                    let is_short = Test(Cond::Le, count, self.b.int(MAX_CHECKED_COPY));
                    self.or_call(is_short, method, arguments, &mut outcomes)
                        .and_then(|()| self.copy_with_checks([from, from_start, to, to_start, count]))
                } else {
                    self.call(Target::Direct(method), Type::Void, arguments);
                    Ok(())
                };
                outcomes.extend(copied.ok().map(|()| (self.b.block(), [Value::NONE])));
            }
            if self.go_on_in(unchecked).is_err() {
                return self.b.merge_values(&outcomes).map(Some);
            }
        }
        self.copy_elements(kind, [from, from_start, to, to_start, count]);
        outcomes.push((self.b.block(), [Value::NONE]));
        self.b.merge_values(&outcomes).map(Some)
    }

    /// Runs `body` for each number below `count`. The interpreter must be able to start the instruction again at any
    /// point of this.
    fn repeat(&mut self, count: Value, body: impl FnOnce(&mut Self, Value) -> Flow) -> Flow {
        let (zero, state) = (self.b.int(0), self.state());
        let header = self.b.begin_loop(SHORT_LOOP, &Writes { arrays: true, ..Writes::default() });
        let index = self.b.append(Op::Phi, Type::Int, &[zero], None);
        self.b.declare(index, Fact::range(0, i32::MAX.into()));
        self.b.append(Op::Poll, Type::Void, &[], Some(state));
        let [more, done] = self.b.branch(Test(Cond::Lt, index, count), 1.0 - 1.0 / SHORT_LOOP);
        if self.go_on_in(more).and_then(|()| body(self, index)).is_ok() {
            let next = self.b.binary_with(Binary::Add, index, 1);
            self.b.graph[index].args.push(next);
            self.b.goto(header);
        }
        self.go_on_in(done)
    }

    /// Copies references between arrays of different classes, which therefore do not overlap.
    fn copy_with_checks(&mut self, [from, from_start, to, to_start, count]: [Value; 5]) -> Flow {
        let (element, hub) = (self.b.element(Kind::Ref), self.b.hub_of(to));
        let component = self.b.load_immutable(hub, self.b.layout.hub_component);
        self.repeat(count, |parser, position| {
            let [source, target] = [from_start, to_start].map(|start| parser.b.binary(Binary::Add, start, position));
            let value = parser.b.load(element, from, Some(source));
            let is_null = Test(Cond::Eq, value, parser.b.null());
            parser.unless(is_null, 0.05, |parser| {
                let fits = Test(Cond::Subtype, parser.b.hub_of(value), component);
                parser.guard(fits, Reason::Intrinsic)
            })?;
            parser.b.store(element, value, to, Some(target));
            Ok(())
        })
    }

    fn copy_elements(&mut self, kind: Kind, [from, from_start, to, to_start, count]: [Value; 5]) {
        let element = self.b.element(if kind == Kind::Boolean { Kind::Byte } else { kind });
        if let Some(count @ 0..=MAX_UNROLLED_COPY) = self.b.graph.constant(count) {
            // The ranges may overlap, so every load comes before the stores.
            let load = |position| {
                let index = self.b.binary_with(Binary::Add, from_start, position);
                self.b.load(element, from, Some(index))
            };
            let values: Arguments = (0..count).map(load).collect();
            for (position, value) in (0..).zip(values) {
                let index = self.b.binary_with(Binary::Add, to_start, position);
                self.b.store(element, value, to, Some(index));
            }
            return;
        }
        let [from_offset, to_offset, bytes] = [(from_start, element.offset), (to_start, element.offset), (count, 0)]
            .map(|(elements, header)| {
                let wide = self.b.unary(Unary::ZeroExtend, Type::Long, elements);
                let bytes = self.b.binary_with(Binary::Shl, wide, element.scale.into());
                self.b.binary_with(Binary::Add, bytes, header.into())
            });
        let helper = self.host.helper(if kind == Kind::Ref { Helper::CopyReferences } else { Helper::CopyPrimitives });
        let mut operands = Arguments::from_slice(&[from, from_offset, to, to_offset, bytes]);
        operands.extend((kind == Kind::Ref).then(|| self.b.emit(Op::ThreadBlock, Type::Long, &[], None)));
        self.b.leaf(helper, LeafEffect::WritesArrays, Type::Void, &operands);
    }

    /// `Object.clone` of an array.
    pub(super) fn clone_array(&mut self, array: Value) -> Option<Value> {
        let (class, kind) = self.array_type(array)?;
        let (hub, length, zero) = (self.b.hub_of(array), self.b.array_length(array), self.b.int(0));
        let copy = self.new_array(kind, hub, length);
        self.b.declare(copy, self.b.instance_of(class));
        self.copy_elements(kind, [array, zero, copy, zero, length]);
        Some(copy)
    }
}
