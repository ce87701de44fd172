//! The conversions that reflection applies to values: unboxing and widening (JLS 5.1.2).

use roya_classfile::BasicType::{self, *};
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{ClassRef, Local, Res, Thread, Thrown, Value};

pub(crate) fn mismatch(t: &Thread) -> Thrown {
    t.throw(ILLEGAL_ARGUMENT, "argument type mismatch")
}

pub(crate) fn widen(t: &Thread, value: Value, from: BasicType, to: BasicType) -> Res<Value> {
    Ok(match (from, to, value) {
        _ if from == to => value,
        (Byte, Short, _) | (Byte | Short | Char, Int, _) => value,
        (Boolean, ..) => return Err(mismatch(t)),
        (_, Long, Value::Int(value)) => i64::from(value).into(),
        (_, Float, Value::Int(value)) => (value as f32).into(),
        (_, Float, Value::Long(value)) => (value as f32).into(),
        (_, Double, Value::Int(value)) => f64::from(value).into(),
        (_, Double, Value::Long(value)) => (value as f64).into(),
        (_, Double, Value::Float(value)) => f64::from(value).into(),
        _ => return Err(mismatch(t)),
    })
}

/// Converts an argument to a parameter or an element of type `to`.
pub(crate) fn convert(t: &Thread, object: Option<Local>, to: ClassRef) -> Res<Value> {
    if !to.is_primitive() {
        return if object.is_none_or(|object| object.is_instance_of(to)) {
            Ok(object.into())
        } else {
            Err(mismatch(t))
        };
    }
    let object = object.ok_or_else(|| t.throw_bare(ILLEGAL_ARGUMENT))?;
    let (from, value) = t.unboxed(object).ok_or_else(|| mismatch(t))?;
    widen(t, value, from, to.basic)
}
