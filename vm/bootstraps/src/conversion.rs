//! The conversions between a functional interface's types and those of the method behind a lambda. Widening of
//! primitives is rare there, and is left to the JDK.

use roya_classfile::{BasicType, op};
use roya_runtime::{ClassRef, Thread, known, wrapper_name};

use crate::writer::CodeWriter;
use crate::{Attempt, require};

fn wraps(class: ClassRef, basic: BasicType) -> bool {
    wrapper_name(basic).is_some_and(|name| name.as_bytes() == class.name)
}

/// Checks that a value of `from` may be passed as a `to`. Unless `strict`, a cast may decide that at run time.
pub fn check_adaptable(t: &Thread, from: ClassRef, to: ClassRef, strict: bool) -> Attempt<()> {
    require(match (wrapper_name(from.basic), to.is_primitive()) {
        _ if from == to => true,
        _ if from.basic == BasicType::Void || to.basic == BasicType::Void => false,
        (Some(_), true) => false,
        (Some(wrapper), false) => t.boot_class(wrapper)?.is_subtype_of(to),
        (None, true) => wraps(from, to.basic) || (!strict && from == known().object),
        (None, false) => !strict || from.is_subtype_of(to),
    })
}

pub fn cast(code: &mut CodeWriter, from: ClassRef, to: ClassRef) {
    if !from.is_subtype_of(to) {
        code.with_class(op::CHECKCAST, to.name);
    }
}

pub fn wrap(code: &mut CodeWriter, basic: BasicType) {
    if let Some(wrapper) = wrapper_name(basic) {
        let descriptor = format!("({})L{wrapper};", basic.letter() as char);
        code.member(op::INVOKESTATIC, wrapper.as_bytes(), b"valueOf", descriptor.as_bytes());
    }
}

/// Converts the value on top of the stack.
pub fn convert(t: &Thread, code: &mut CodeWriter, from: ClassRef, to: ClassRef) -> Attempt<()> {
    check_adaptable(t, from, to, false)?;
    match (from.is_primitive(), wrapper_name(to.basic)) {
        _ if from == to => {}
        (true, _) => wrap(code, from.basic),
        (false, None) => cast(code, from, to),
        (false, Some(wrapper)) => {
            let is_any_number = !wraps(from, to.basic) && !matches!(to.basic, BasicType::Boolean | BasicType::Char);
            let holder = t.boot_class(if is_any_number { "java/lang/Number" } else { wrapper })?;
            cast(code, from, holder);
            let getter = format!("{}Value", to.basic.name());
            code.member(op::INVOKEVIRTUAL, holder.name, getter.as_bytes(), &[b'(', b')', to.basic.letter()]);
        }
    }
    Ok(())
}
