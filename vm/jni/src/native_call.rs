//! The one body of every native method that is a C function.

use std::sync::atomic::Ordering;

use roya_abi::NativeEntry;
use roya_classfile::BasicType;
use roya_runtime::{Args, Local, MethodRef, Res, Thread, Value, native};

use crate::x64::{self, Placement, REGISTER_WORDS};
use crate::{JObject, in_native};

/// A method's C function, and how its argument slots become the words of a call.
struct Binding {
    function: usize,
    moves: Box<[Move]>,
    words: usize,
}

struct Move {
    slot: u8,
    is_reference: bool,
    word: u16,
}

pub(crate) fn is_float(basic: BasicType) -> bool {
    matches!(basic, BasicType::Float | BasicType::Double)
}

/// Prepares a method to run a C function, and returns the body that calls it.
pub(crate) fn calling(method: MethodRef, function: usize) -> NativeEntry {
    let (mut placement, mut slot) = (Placement::default(), usize::from(!method.is_static()));
    // The `JNIEnv`, and the receiver or the class.
    _ = [placement.next(false), placement.next(false)];
    let moves = method.parameters().map(|parameter| {
        let basic = parameter.basic();
        let next =
            Move { slot: slot as u8, is_reference: basic.is_reference(), word: placement.next(is_float(basic)) as u16 };
        slot += basic.slots();
        next
    });
    let binding = method.holder().space.keep(Binding { function, moves: moves.collect(), words: placement.words() });
    // Release: pairs with the acquire in `call`, and publishes the binding.
    method.data.store(std::ptr::from_ref(binding) as usize, Ordering::Release);
    if method.is_synchronized() {
        native(|t, args| t.synchronized(subject(args), || call(t, args)))
    } else {
        native(call)
    }
}

#[inline]
fn subject(args: Args) -> Local {
    if args.method.is_static() { args.method.holder().mirror() } else { args.this() }
}

#[inline(always)]
fn call(t: &Thread, args: Args) -> Res<Value> {
    let result = args.method.result;
    // SAFETY: `calling` stored a binding that lives as long as the method.
    let binding = unsafe { &*(args.method.data.load(Ordering::Acquire) as *const Binding) };
    let (mut registers, mut more) = ([0; REGISTER_WORDS], Vec::new());
    let words = if binding.words == REGISTER_WORDS {
        &mut registers[..]
    } else {
        more.resize(binding.words, 0);
        &mut more
    };
    words[0] = t.jni_env.as_ptr() as u64;
    // A handle of its own, as C code may delete it.
    words[1] = t.local(subject(args).raw()).as_ptr() as u64;
    for &Move { slot, is_reference, word } in &binding.moves {
        let bits = args.bits(slot.into());
        words[usize::from(word)] = if is_reference && bits != 0 { args.slot(slot.into()) as u64 } else { bits };
    }
    // SAFETY: whoever provided the function vouches that it matches the method's descriptor.
    let bits = in_native(t, |_| unsafe { x64::call(binding.function, words, is_float(result)) });
    t.check()?;
    Ok(from_c(t, result, bits))
}

/// The value that C code means by these bits.
#[inline]
pub(crate) fn from_c(t: &Thread, basic: BasicType, bits: u64) -> Value {
    match basic {
        BasicType::Reference => JObject(bits as usize).resolve(t).into(),
        _ => Value::from_bits(t, basic, bits),
    }
}
