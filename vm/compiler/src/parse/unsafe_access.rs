//! The memory operations of `jdk.internal.misc.Unsafe`, whose names spell out what they do.

use super::Parser;
use super::objects::field_access;
use crate::build::{Fact, Test};
use crate::host::MethodInfo;
use crate::ir::*;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Get,
    Put,
    Update(Atomic),
}

const VERBS: [(&str, Verb); 7] = [
    ("getAndAdd", Verb::Update(Atomic::Add)),
    ("getAndSet", Verb::Update(Atomic::Exchange)),
    ("compareAndSet", Verb::Update(Atomic::CompareAndSet)),
    ("weakCompareAndSet", Verb::Update(Atomic::CompareAndSet)),
    ("compareAndExchange", Verb::Update(Atomic::CompareAndExchange)),
    ("get", Verb::Get),
    ("put", Verb::Put),
];

const KINDS: [(&str, Kind); 9] = [
    ("Reference", Kind::Ref),
    ("Int", Kind::Int),
    ("Long", Kind::Long),
    ("Boolean", Kind::Boolean),
    ("Byte", Kind::Byte),
    ("Char", Kind::Char),
    ("Short", Kind::Short),
    ("Float", Kind::Float),
    ("Double", Kind::Double),
];

/// Takes the first of some words off the front of a name.
fn take<T: Copy>(name: &mut &[u8], words: &[(&str, T)]) -> Option<T> {
    let (rest, meaning) =
        words.iter().find_map(|&(word, meaning)| Some((name.strip_prefix(word.as_bytes())?, meaning)))?;
    *name = rest;
    Some(meaning)
}

impl Parser<'_> {
    pub(super) fn unsafe_method(&mut self, info: &MethodInfo, arguments: &[Value]) -> Option<Value> {
        match info.name {
            b"loadFence" | b"storeFence" => return self.effect(Op::Fence(Order::Ordered), &[]),
            b"fullFence" => return self.effect(Op::Fence(Order::Volatile), &[]),
            b"allocateInstance" => {
                let class = self.constant_class(arguments[1])?;
                let info = self.host.class(class);
                let is_plain = info.is_initialized && info.element.is_none() && info.instance_size.is_some();
                return (is_plain && info.name != b"java/lang/Class").then(|| self.new_instance(class));
            }
            _ => {}
        }
        let mut name = info.name;
        let (verb, kind) = (take(&mut name, &VERBS)?, take(&mut name, &KINDS)?);
        let order = match name {
            b"" | b"Plain" | b"Unaligned" => Order::Plain,
            b"Acquire" | b"Release" | b"Opaque" => Order::Ordered,
            b"Volatile" => Order::Volatile,
            _ => return None,
        };
        let [_, base, offset, operands @ ..] = arguments else { return None };
        if !info.descriptor.starts_with(b"(Ljava/lang/Object;J") {
            return None;
        }
        match (verb, operands) {
            (Verb::Get, []) => {
                let (access, index) = self.classify(kind, order, *base, *offset);
                let value = self.b.load(access, *base, index);
                if kind == Kind::Boolean {
                    let is_set = Test(Cond::Ne, value, self.b.int(0));
                    return Some(self.b.flag(is_set));
                }
                Some(value)
            }
            (Verb::Put, &[value]) => {
                let (access, index) = self.classify(kind, order, *base, *offset);
                self.b.store(access, value, *base, index);
                Some(Value::NONE)
            }
            (Verb::Update(atomic), _) if matches!(kind, Kind::Int | Kind::Long | Kind::Ref) => {
                let (ty, fact) = match atomic {
                    Atomic::CompareAndSet => (Type::Int, Fact::range(0, 1)),
                    _ => (kind.ty(), Fact::of_kind(kind)),
                };
                let result = self.b.emit(Op::Atomic(atomic, kind), ty, &arguments[1..], None);
                Some(self.b.refine_result(result, fact))
            }
            _ => None,
        }
    }

    /// The access and its index. Where the base's class shows that it is a field or an
    /// element, it disturbs no more than the plain bytecode would.
    fn classify(&self, kind: Kind, order: Order, base: Value, offset: Value) -> (Access, Option<Value>) {
        let fact = self.b.fact(base);
        let class = fact.class.filter(|_| fact.low > 0);
        let constant = self.b.graph.constant(offset).and_then(|offset| u32::try_from(offset).ok());
        let field = class.zip(constant).and_then(|(class, offset)| self.host.field_at(class, offset));
        let is_referent = |class| self.host.class(class).is_reference;
        if let Some(field) = field.filter(|field| field.kind == kind && !is_referent(field.holder)) {
            return (Access { order, ..field_access(&field, false) }, None);
        }
        // Memory outside the heap counts as one more `byte[]`, so that a store there leaves fields alone.
        let element = if fact.high == 0 { Some(Kind::Byte) } else { self.array_type(base).map(|(_, element)| element) };
        let access = match element {
            Some(Kind::Byte) if kind != Kind::Ref => Access { offset: 0, ..self.b.byte_array_view(kind, 0) },
            _ if element == Some(kind) && kind != Kind::Boolean && fact.low > 0 => {
                Access::new(kind, Location::Element, 0)
            }
            _ => Access::new(kind, Location::Any, 0),
        };
        (Access { order, ..access }, Some(offset))
    }
}
