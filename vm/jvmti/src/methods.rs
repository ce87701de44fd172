//! Functions that describe methods and fields.

use roya_classfile::{Access, Attributes, Code};
use roya_jni::JObject;
use roya_runtime::{FieldRef, MethodId, MethodRef, Thread};

use crate::call::{Error, Out, Outcome, allocate_text, functions, mirror_of, reference, running};
use crate::capabilities as can;

/// The version of a method that its `jmethodID` stands for: the first.
pub fn identity(method: MethodRef) -> MethodRef {
    if method.code().is_some() { &method.holder().methods[method.index()] } else { method }
}

/// The method, which lasts until the running thread's next safepoint.
pub fn valid(_running: &Thread, id: MethodId) -> Outcome<MethodRef> {
    // SAFETY: an agent passes null or an ID that it was given, and the thread is running.
    unsafe { id.method_if_loaded() }.ok_or(Error::InvalidMethod)
}

/// Runs `describe` while the method cannot be unloaded.
fn with(id: MethodId, describe: impl FnOnce(MethodRef) -> Outcome) -> Outcome {
    running(|t| describe(valid(t, id)?))
}

/// `None` for an abstract method.
fn code(method: MethodRef) -> Outcome<Option<Code<'static>>> {
    if method.is_native() { Err(Error::NativeMethod) } else { Ok(method.latest().code()) }
}

/// The code, if it has this attribute.
fn code_with(method: MethodRef, attribute: &[u8]) -> Outcome<Code<'static>> {
    code(method)?.filter(|code| code.attributes().find(attribute).is_some()).ok_or(Error::AbsentInformation)
}

fn is_synthetic(access: Access, attributes: Option<Attributes>) -> bool {
    access.contains(Access::SYNTHETIC) || attributes.is_some_and(|attributes| attributes.find(b"Synthetic").is_some())
}

/// A `jvmtiLineNumberEntry`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line(i64, i32);

/// A `jvmtiLocalVariableEntry`: the start, length, name, descriptor, generic signature and slot.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Variable(i64, i32, *mut u8, *mut u8, *mut u8, i32);

functions! {
    fn name(_, id: MethodId, name: Out<*mut u8>, descriptor: Out<*mut u8>, generic: Out<*mut u8>) {
        with(id, |method| {
            name.set_text(Some(method.name())).and(descriptor.set_text(Some(method.descriptor())))?;
            generic.set_text(method.info().and_then(|info| info.attributes.signature()))
        })
    }

    fn class(_, id: MethodId, result: Out<JObject>) {
        result.set(reference(|t| Ok(mirror_of(t, valid(t, id)?.holder())))?)
    }

    fn modifiers(_, id: MethodId, result: Out<i32>) {
        with(id, |method| result.set(method.access.bits().into()))
    }

    fn is_native(_, id: MethodId, result: Out<bool>) {
        with(id, |method| result.set(method.is_native()))
    }

    fn is_synthetic_method(env, id: MethodId, result: Out<bool>) {
        env.require(can::SYNTHETIC_ATTRIBUTE)?;
        with(id, |method| result.set(is_synthetic(method.access, method.info().map(|info| info.attributes))))
    }

    /// An identifier always stands for the newest version.
    fn is_obsolete(_, id: MethodId, result: Out<bool>) {
        with(id, |_| result.set(false))
    }

    fn max_locals(_, id: MethodId, result: Out<i32>) {
        with(id, |method| result.set(code(method)?.map_or(0, |code| code.max_locals.into())))
    }

    fn argument_slots(_, id: MethodId, result: Out<i32>) {
        with(id, |method| code(method).and_then(|_| result.set(method.block.arg_slots.into())))
    }

    fn location(_, id: MethodId, start: Out<i64>, end: Out<i64>) {
        with(id, |method| {
            let length = code(method)?.map_or(0, |code| code.bytecode.len() as i64);
            start.set(length.min(1) - 1).and(end.set(length - 1))
        })
    }

    fn bytecodes(env, id: MethodId, count: Out<i32>, result: Out<*mut u8>) {
        env.require(can::BYTECODES)?;
        with(id, |method| result.set_array(&count, code(method)?.map_or(&[], |code| code.bytecode)))
    }

    fn lines(env, id: MethodId, count: Out<i32>, result: Out<*mut Line>) {
        env.require(can::LINE_NUMBERS)?;
        with(id, |method| {
            let rows = code_with(method, b"LineNumberTable")?.line_numbers();
            result.set_array(&count, &rows.map(|row| Line(row.start.into(), row.line.into())).collect::<Vec<_>>())
        })
    }

    fn variables(env, id: MethodId, count: Out<i32>, result: Out<*mut Variable>) {
        env.require(can::LOCAL_VARIABLES)?;
        with(id, |method| {
            let code = code_with(method, b"LocalVariableTable")?;
            let text = |index: Option<u16>| allocate_text(index.map(|index| code.pool.utf8(index)));
            let rows = code.local_variables().map(|row| {
                let generic = code.local_variable_types().find(|typed| (typed.slot, typed.start) == (row.slot, row.start));
                let (name, descriptor) = (text(Some(row.name_index))?, text(Some(row.descriptor_index))?);
                Ok(Variable(row.start.into(), row.length.into(), name, descriptor, text(generic.map(|typed| typed.descriptor_index))?, row.slot.into()))
            });
            result.set_array(&count, &rows.collect::<Outcome<Vec<_>>>()?)
        })
    }

    fn field_name(_, _class: JObject, field: Option<FieldRef>, name: Out<*mut u8>, descriptor: Out<*mut u8>, generic: Out<*mut u8>) {
        let field = field.ok_or(Error::InvalidField)?;
        name.set_text(Some(field.name())).and(descriptor.set_text(Some(field.descriptor())))?;
        generic.set_text(field.info().attributes.signature())
    }

    fn field_class(_, _class: JObject, field: Option<FieldRef>, result: Out<JObject>) {
        result.set(reference(|t| Ok(mirror_of(t, field.ok_or(Error::InvalidField)?.holder())))?)
    }

    fn field_modifiers(_, _class: JObject, field: Option<FieldRef>, result: Out<i32>) {
        result.set(field.ok_or(Error::InvalidField)?.access.bits().into())
    }

    fn is_synthetic_field(env, _class: JObject, field: Option<FieldRef>, result: Out<bool>) {
        env.require(can::SYNTHETIC_ATTRIBUTE)?;
        let field = field.ok_or(Error::InvalidField)?;
        result.set(is_synthetic(field.access, Some(field.info().attributes)))
    }
}
