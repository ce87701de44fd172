//! The accessor of a method or a constructor: a class for each, which calls it as bytecode would.

use roya_bootstraps::wrap;
use roya_bootstraps::writer::{CodeWriter, Jump, OBJECT};
use roya_classfile::BasicType::{self, Reference};
use roya_classfile::{MethodDescriptor, Tag, op};
use roya_runtime::link::Linker;
use roya_runtime::{Class, ClassRef, Local, MethodRef, Res, Thread};

use super::shell::{Shell, instantiate, unbox, unless_instance};
use crate::members::{ConstructorObject, MethodObject};

const WRAPPER: &[u8] = b"java/lang/reflect/InvocationTargetException";
const RECEIVER_SLOT: usize = 1;

pub fn accessor(t: &Thread, member: Local, method: MethodRef) -> Res<Local> {
    // An error in the initialiser is not to be wrapped.
    method.holder().initialize(t)?;
    let (mut shell, name, descriptor, types) = if method.is_constructor() {
        let descriptor = "([Ljava/lang/Object;)Ljava/lang/Object;";
        (Shell::new("Constructor", None), "newInstance", descriptor, ConstructorObject::get(t)?.parameters)
    } else {
        let descriptor = "(Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;";
        (Shell::new("Method", Some(false)), "invoke", descriptor, MethodObject::get(t)?.parameters)
    };
    let types = t.non_null(member.get_ref(t, types))?;
    let mut classes: Vec<ClassRef> = types.elements(t).flatten().map(Class::of_mirror).collect();
    let array_slot = MethodDescriptor(descriptor.as_bytes()).parameter_slots();
    shell.method(name, descriptor, MethodDescriptor(method.descriptor()).parameter_slots() + 4, |code| {
        let (arguments, mut misfits) = unpack(code, array_slot, &classes);
        if !method.is_static() && !method.is_constructor() {
            misfits.push(unless_instance(code, RECEIVER_SLOT, method.holder().name));
        }
        call(code, method, &arguments);
        misfits
    });
    let class = shell.define(t, false)?;
    classes.push(method.holder());
    Linker::new(t, class).grant(&classes, method);
    instantiate(t, class, member)
}

/// Moves the array's elements to locals. Gives those, and the jumps that are taken if the elements do not fit.
fn unpack(code: &mut CodeWriter, array_slot: usize, parameters: &[ClassRef]) -> (Vec<(BasicType, usize)>, Vec<Jump>) {
    let (mut arguments, mut misfits) = (Vec::new(), Vec::new());
    code.load(Reference, array_slot);
    let no_array = code.jump(op::IFNULL);
    code.load(Reference, array_slot);
    code.op(op::ARRAYLENGTH);
    code.number(parameters.len() as i16);
    misfits.push(code.jump(op::IF_ICMPNE));
    if parameters.is_empty() {
        code.land(no_array);
    } else {
        misfits.push(no_array);
    }
    for (index, parameter) in parameters.iter().enumerate() {
        code.load(Reference, array_slot);
        code.number(index as i16);
        code.op(op::AALOAD);
        let mut slot = code.keep(Reference);
        if parameter.is_primitive() {
            let (content, misfit) = unbox(code, slot, parameter.basic);
            misfits.push(misfit);
            slot = content;
        } else if parameter.name != OBJECT {
            code.load(Reference, slot);
            let is_null = code.jump(op::IFNULL);
            misfits.push(unless_instance(code, slot, parameter.name));
            code.land(is_null);
        }
        arguments.push((parameter.basic, slot));
    }
    (arguments, misfits)
}

/// Returns the boxed result, or throws an `InvocationTargetException`.
fn call(code: &mut CodeWriter, method: MethodRef, arguments: &[(BasicType, usize)]) {
    let (holder, start) = (method.holder(), code.position());
    let opcode = if method.is_static() {
        op::INVOKESTATIC
    } else if method.is_constructor() {
        code.with_class(op::NEW, holder.name);
        code.op(op::DUP);
        op::INVOKESPECIAL
    } else {
        code.load(Reference, RECEIVER_SLOT);
        if holder.is_interface() { op::INVOKEINTERFACE } else { op::INVOKEVIRTUAL }
    };
    arguments.iter().for_each(|&(basic, slot)| code.load(basic, slot));
    let tag = if holder.is_interface() { Tag::InterfaceMethodref } else { Tag::Methodref };
    code.tagged_member(opcode, tag, holder.name, method.name(), method.descriptor());
    let end = code.position();
    match method.result {
        BasicType::Void if !method.is_constructor() => code.op(op::ACONST_NULL),
        basic => wrap(code, basic),
    }
    code.leave(Reference);

    code.catch_all(start..end);
    let cause = code.keep(Reference);
    code.with_class(op::NEW, WRAPPER);
    code.op(op::DUP);
    code.load(Reference, cause);
    code.member(op::INVOKESPECIAL, WRAPPER, b"<init>", b"(Ljava/lang/Throwable;)V");
    code.op(op::ATHROW);
}
