//! The one body of every native method that is a C function.

use std::sync::atomic::Ordering;

use roya_abi::NativeEntry;
use roya_classfile::BasicType;
use roya_runtime::{Args, Local, Res, Thread, Value, native};

use crate::x64::CCall;
use crate::{JObject, in_native};

pub(crate) fn is_float(basic: BasicType) -> bool {
    matches!(basic, BasicType::Float | BasicType::Double)
}

pub(crate) fn body() -> NativeEntry {
    native(|t, args| {
        let method = args.method;
        let subject = if method.is_static() { method.holder().mirror() } else { args.this() };
        if method.is_synchronized() {
            t.synchronized(subject, || call(t, args, subject))
        } else {
            call(t, args, subject)
        }
    })
}

fn call(t: &Thread, args: Args, subject: Local) -> Res<Value> {
    let method = args.method;
    let mut call = CCall::default();
    call.push(t.jni_env.as_ptr() as u64, false);
    // A handle of its own, as C code may delete it.
    call.push(JObject::local(t, Some(subject.raw())).0 as u64, false);
    let mut slot = usize::from(!method.is_static());
    for basic in method.parameters().map(|parameter| parameter.basic()) {
        let bits = match basic {
            BasicType::Reference => args.obj(slot).map_or(0, |object| object.as_ptr() as u64),
            _ => args.bits(slot),
        };
        call.push(bits, is_float(basic));
        slot += basic.slots();
    }
    let function = method.data.load(Ordering::Relaxed);
    // SAFETY: whoever provided the function vouches that it matches the method's descriptor.
    let bits = in_native(t, |_| unsafe { call.invoke(function, is_float(method.result)) });
    t.check()?;
    Ok(from_c(t, method.result, bits))
}

/// The value that C code means by these bits.
pub(crate) fn from_c(t: &Thread, basic: BasicType, bits: u64) -> Value {
    match basic {
        BasicType::Reference => JObject(bits as usize).resolve(t).into(),
        _ => Value::from_bits(t, basic, bits),
    }
}
