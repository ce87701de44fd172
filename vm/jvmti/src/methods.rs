//! Functions that describe methods and fields.

use roya_classfile::{Access, Attributes, Code};
use roya_jni::JObject;
use roya_runtime::{FieldRef, MethodRef};

use crate::call::{Error, Out, Outcome, allocate_text, functions, mirror_of, reference};
use crate::capabilities as can;

/// The `jmethodID` of a method that may be a redefined class's.
pub fn identity(method: MethodRef) -> MethodRef {
    if method.code().is_some() { &method.holder().methods[method.index()] } else { method }
}

fn valid(method: Option<MethodRef>) -> Outcome<MethodRef> {
    method.ok_or(Error::InvalidMethod)
}

/// `None` for an abstract method.
fn code(method: Option<MethodRef>) -> Outcome<Option<Code<'static>>> {
    Ok(Some(valid(method)?).filter(|method| !method.is_native()).ok_or(Error::NativeMethod)?.latest().code())
}

/// The code, if it has this attribute.
fn code_with(method: Option<MethodRef>, attribute: &[u8]) -> Outcome<Code<'static>> {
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
    fn name(_, method: Option<MethodRef>, name: Out<*mut u8>, descriptor: Out<*mut u8>, generic: Out<*mut u8>) {
        let method = valid(method)?;
        name.set_text(Some(method.name())).and(descriptor.set_text(Some(method.descriptor())))?;
        generic.set_text(method.info().and_then(|info| info.attributes.signature()))
    }

    fn class(_, method: Option<MethodRef>, result: Out<JObject>) {
        result.set(reference(|t| Ok(mirror_of(t, valid(method)?.holder())))?)
    }

    fn modifiers(_, method: Option<MethodRef>, result: Out<i32>) {
        result.set(valid(method)?.access.bits().into())
    }

    fn is_native(_, method: Option<MethodRef>, result: Out<bool>) {
        result.set(valid(method)?.is_native())
    }

    fn is_synthetic_method(env, method: Option<MethodRef>, result: Out<bool>) {
        env.require(can::SYNTHETIC_ATTRIBUTE)?;
        let method = valid(method)?;
        result.set(is_synthetic(method.access, method.info().map(|info| info.attributes)))
    }

    /// An identifier always stands for the newest version.
    fn is_obsolete(_, method: Option<MethodRef>, result: Out<bool>) {
        valid(method).and_then(|_| result.set(false))
    }

    fn max_locals(_, method: Option<MethodRef>, result: Out<i32>) {
        result.set(code(method)?.map_or(0, |code| code.max_locals.into()))
    }

    fn argument_slots(_, method: Option<MethodRef>, result: Out<i32>) {
        result.set(code(method).and(valid(method))?.block.arg_slots.into())
    }

    fn location(_, method: Option<MethodRef>, start: Out<i64>, end: Out<i64>) {
        let length = code(method)?.map_or(0, |code| code.bytecode.len() as i64);
        start.set(length.min(1) - 1).and(end.set(length - 1))
    }

    fn bytecodes(env, method: Option<MethodRef>, count: Out<i32>, result: Out<*mut u8>) {
        env.require(can::BYTECODES)?;
        result.set_array(&count, code(method)?.map_or(&[], |code| code.bytecode))
    }

    fn lines(env, method: Option<MethodRef>, count: Out<i32>, result: Out<*mut Line>) {
        env.require(can::LINE_NUMBERS)?;
        let rows = code_with(method, b"LineNumberTable")?.line_numbers();
        result.set_array(&count, &rows.map(|row| Line(row.start.into(), row.line.into())).collect::<Vec<_>>())
    }

    fn variables(env, method: Option<MethodRef>, count: Out<i32>, result: Out<*mut Variable>) {
        env.require(can::LOCAL_VARIABLES)?;
        let code = code_with(method, b"LocalVariableTable")?;
        let text = |index: Option<u16>| allocate_text(index.map(|index| code.pool.utf8(index)));
        let rows = code.local_variables().map(|row| {
            let generic = code.local_variable_types().find(|typed| (typed.slot, typed.start) == (row.slot, row.start));
            let (name, descriptor) = (text(Some(row.name_index))?, text(Some(row.descriptor_index))?);
            Ok(Variable(row.start.into(), row.length.into(), name, descriptor, text(generic.map(|typed| typed.descriptor_index))?, row.slot.into()))
        });
        result.set_array(&count, &rows.collect::<Outcome<Vec<_>>>()?)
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
