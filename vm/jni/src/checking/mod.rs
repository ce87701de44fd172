//! `-Xcheck:jni`: a function table whose entries check their arguments, and then go on to the real functions.

mod rules;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use roya_classfile::{BasicType, mutf8};
use roya_runtime::{Class, ClassRef, FieldRef, Local, MethodId, Thread, known};

use crate::functions::{RESERVED_SLOTS, Source};
use crate::references::Kind;
use crate::x64::{Intercepted, interceptor};
use crate::{Env, JObject, fatal_error};
use rules::Rule;

/// Each with the real function.
static RULES: OnceLock<Vec<(Rule, usize)>> = OnceLock::new();

thread_local! {
    static CRITICAL_SECTIONS: Cell<u32> = const { Cell::new(0) };
}

/// What is wrong.
type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

pub(crate) fn interpose(table: &mut [usize]) {
    let functions = &mut table[RESERVED_SLOTS..];
    RULES.get_or_init(|| rules::rules().into_iter().zip(functions.iter().copied()).collect());
    functions.iter_mut().enumerate().for_each(|(index, function)| *function = interceptor(index));
}

/// Returns the function that is to run.
pub(crate) extern "C" fn check(call: &Intercepted) -> usize {
    let (rule, function) = &RULES.wait()[call.index()];
    let own = Thread::current().filter(|t| t.jni_env.as_ptr() as u64 == call.integers[0]);
    let t = own.unwrap_or_else(|| fatal_error(format_args!("{}: the JNIEnv is another thread's", rule.name)));
    Env::of(t).running(|t| {
        check_state(t, rule);
        if let Err(problem) = t.scope(|| check_arguments(t, rule, call)) {
            fatal_error(format_args!("{}: {problem}", rule.name));
        }
    });
    *function
}

fn warn(t: &Thread, rule: &Rule, problem: &str) {
    let frames: String = t
        .activations()
        .map(|frame| format!("\n\tat {}.{}", frame.method.holder(), mutf8::to_string(frame.method.name())))
        .collect();
    roya_log::outln!("WARNING in native method: {}: {problem}{frames}", rule.name);
}

fn check_state(t: &Thread, rule: &Rule) {
    if t.has_exception() && !rule.letters.contains('!') {
        warn(t, rule, "an exception is pending");
    }
    let open = CRITICAL_SECTIONS.get();
    match rule.letters.chars().last() {
        Some('+') => CRITICAL_SECTIONS.set(open + 1),
        Some('-') if open == 0 => warn(t, rule, "no critical section is open"),
        Some('-') => CRITICAL_SECTIONS.set(open - 1),
        _ if open > 0 => warn(t, rule, "a critical section is open"),
        _ => {}
    }
}

fn check_arguments(t: &Thread, rule: &Rule, call: &Intercepted) -> Checked {
    // The class of the receiver, or the class that is named.
    let mut subject = known().object;
    for (position, (letter, &bits)) in rule.letters.bytes().zip(&call.integers[1..]).enumerate() {
        let reference = JObject(bits as usize);
        let object = || resolve(t, reference)?.ok_or_else(|| format!("argument {} is null", position + 1));
        let instance = |class: ClassRef| object().and_then(|object| is_a(object.class(), class).map(|()| object));
        match letter {
            b'o' => subject = object()?.class(),
            b'n' => _ = resolve(t, reference)?,
            b'c' if position == 0 => subject = Class::of_mirror(instance(known().class)?),
            b'c' => _ = instance(known().class)?,
            b's' => _ = instance(known().string)?,
            b't' => _ = instance(known().throwable)?,
            b'T' => is_a(Class::of_mirror(instance(known().class)?), known().throwable)?,
            b'a' | b'p' | b'e' => {
                let class = object()?.class();
                let fits = class.component.is_some_and(|component| match letter {
                    b'p' => !component.basic.is_reference(),
                    b'e' => component.basic == rule.basic,
                    _ => true,
                });
                require(fits, || format!("{class} is not the right kind of array"))?;
            }
            b'l' | b'g' | b'w' => {
                let kind = match letter {
                    b'l' => Kind::Local,
                    b'g' => Kind::Global,
                    _ => Kind::Weak,
                };
                require([kind, Kind::Null].contains(&reference.kind()), || "the reference is of another kind".into())?;
                resolve(t, reference)?;
            }
            b'm' | b'M' | b'k' => check_call(t, rule, (subject, letter), call, position + 1)?,
            b'f' | b'F' => {
                // SAFETY: an ID is null or the address of a field.
                let field: FieldRef =
                    unsafe { (bits as *const roya_runtime::Field).as_ref() }.ok_or("the field ID is null")?;
                let is_right = field.is_static() == (letter == b'F') && field.basic == rule.basic;
                require(is_right, || format!("it is the wrong function for the field {field}"))?;
                is_a(subject, field.holder())?;
            }
            b'v' if rule.basic.is_reference() => _ = resolve(t, reference)?,
            b'r' => require((bits as u32) <= 2, || format!("{} is not a mode of release", bits as i32))?,
            b'N' if bits != 0 => {
                // SAFETY: C passes a string.
                let name = unsafe { CStr::from_ptr(bits as *const c_char) }.to_bytes();
                require(mutf8::is_valid(name, true), || "the name is not modified UTF-8".into())?;
                if name.starts_with(b"L") && name.ends_with(b";") {
                    warn(t, rule, "the name is a descriptor");
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_a(class: ClassRef, wanted: ClassRef) -> Checked {
    require(class.is_subtype_of(wanted), || format!("{class} is not a {wanted}"))
}

fn resolve(t: &Thread, reference: JObject) -> Checked<Option<Local>> {
    require(reference.is_valid(t), || "the reference has been deleted, has expired or is another thread's".into())?;
    Ok(reference.resolve(t))
}

/// Checks the method ID at `position` of the integer registers, and the references among the arguments after it.
fn check_call(
    t: &Thread,
    rule: &Rule,
    (subject, letter): (ClassRef, u8),
    call: &Intercepted,
    position: usize,
) -> Checked {
    // SAFETY: C passes null or an ID that it was given, and the thread is running.
    let method = unsafe { MethodId::from_bits(call.integers[position]).method_if_loaded() };
    let method = method.ok_or("the method ID is null, or its class has been unloaded")?;
    let is_right = method.is_static() == (letter == b'M') && (letter != b'k' || method.is_constructor());
    require(is_right, || format!("it is the wrong function for {method}"))?;
    is_a(subject, method.holder())?;
    if letter != b'k' && ![BasicType::Void, method.result].contains(&rule.basic) {
        warn(t, rule, &format!("{method} returns another type"));
    }
    let (mut list, next) = (call.variadic(position + 1), call.integers[position + 1]);
    let mut source = match rule.name.chars().last() {
        Some('A') => Source::Array(next as *const u64),
        Some('V') => {
            // SAFETY: C passes a `va_list`, which is copied so that the function still finds it at its start.
            list = unsafe { (next as *const crate::x64::VaList).read() };
            Source::List(&mut list)
        }
        _ => Source::List(&mut list),
    };
    method.parameters().try_for_each(|parameter| match (parameter.basic(), source.next_bits(parameter.basic())) {
        (BasicType::Reference, bits) => resolve(t, JObject(bits as usize)).map(drop),
        _ => Ok(()),
    })
}
