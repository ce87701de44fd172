//! Resolving an instruction: its constant, and the checks that its opcode adds (JVMS 6.5).

use roya_abi::{Dispatch, Resolved};
use roya_classfile::{BasicType, Constant, Instruction, op};

use super::handles::HANDLES_PACKAGE;
use super::{CallLink, Linker, signature_polymorphic};
use crate::class::text;
use crate::exceptions::*;
use crate::{ClassRef, FieldRef, Local, MethodRef, Res, Thread, Thrown, known};

/// A resolved instruction.
#[derive(Clone, Copy)]
pub struct Site {
    pub resolved: Resolved,
    /// The class that must be initialised before the instruction runs.
    pub initializes: Option<ClassRef>,
}

/// How a virtual or interface call finds its target, given the method that it resolved to.
pub fn dispatch_of(resolved: MethodRef) -> Dispatch {
    if resolved.is_static() {
        Dispatch::Static
    } else if resolved.is_statically_bound() {
        Dispatch::Direct
    } else if resolved.holder().is_interface() {
        Dispatch::Interface
    } else {
        Dispatch::Virtual
    }
}

impl Site {
    fn plain(resolved: Resolved) -> Site {
        Site { resolved, initializes: None }
    }

    fn call(
        method: MethodRef,
        dispatch: Dispatch,
        appendix: Option<roya_gc::Slot>,
        receiver_check: Option<ClassRef>,
    ) -> Site {
        let resolved = Resolved::Call {
            method: method.address(),
            dispatch,
            appendix: appendix.map(|slot| slot.address()),
            receiver_check: receiver_check.map(|class| class.hub.address()),
        };
        Site { resolved, initializes: method.is_static().then(|| method.holder()) }
    }

    fn linked(CallLink { method, appendix }: CallLink) -> Site {
        Site::call(method, dispatch_of(method), appendix, None)
    }
}

impl Linker<'_> {
    /// Resolves the instruction at `bci` in `method`, which is one of this linker's class. It initialises nothing.
    pub fn site(self, method: MethodRef, bci: u32) -> Res<Site> {
        let instruction = method.code().and_then(|code| Instruction::at(code.bytecode, bci)).expect("an instruction");
        let (opcode, index) = (instruction.opcode, instruction.index);
        let class_site = |class: ClassRef| Ok(Site::plain(Resolved::Class { hub: class.hub.address() }));
        match opcode {
            op::GETSTATIC | op::PUTSTATIC | op::GETFIELD | op::PUTFIELD => {
                let field = self.accessed_field(method, opcode, index)?;
                let holder = field.is_static().then(|| field.holder());
                let mirror = holder.map(|holder| holder.hub.mirror);
                let resolved =
                    Resolved::Field { offset: field.offset, kind: field.kind(), volatile: field.is_volatile(), mirror };
                Ok(Site { resolved, initializes: holder })
            }
            op::INVOKEDYNAMIC => self.dynamic_call(method, bci, index).map(Site::linked),
            op::INVOKEVIRTUAL | op::INVOKESPECIAL | op::INVOKESTATIC | op::INVOKEINTERFACE => self.call(opcode, index),
            op::NEW => {
                let class = self.class(index)?;
                if class.is_abstract() || class == known().class {
                    return Err(
                        self.fail(if class.is_abstract() { INSTANTIATION_ERROR } else { ILLEGAL_ACCESS_ERROR }, class)
                    );
                }
                let size = class.layout.instance_size();
                Ok(Site { resolved: Resolved::New { hub: class.hub.address(), size }, initializes: Some(class) })
            }
            op::NEWARRAY => {
                let basic = method.code().and_then(|code| BasicType::from_atype(code.bytecode[bci as usize + 1]));
                class_site(self.array_of(known().primitive(basic.expect("a verified type")))?)
            }
            op::ANEWARRAY => class_site(self.array_of(self.class(index)?)?),
            op::CHECKCAST | op::INSTANCEOF | op::MULTIANEWARRAY => class_site(self.class(index)?),
            op::LDC | op::LDC_W | op::LDC2_W => self.loaded(index).map(Site::plain),
            _ => unreachable!("opcode {opcode} in {method} has nothing to resolve"),
        }
    }

    fn array_of(self, component: ClassRef) -> Res<ClassRef> {
        component.existing_array_class().map_or_else(|| component.array_class(self.thread()?), Ok)
    }

    fn loaded(self, index: u16) -> Res<Resolved> {
        let bits = match self.view().pool().constant(index).ok_or(Thrown)? {
            Constant::Integer(value) => (value as u32).into(),
            Constant::Float(value) => value.to_bits().into(),
            Constant::Long(value) => value as u64,
            Constant::Double(value) => value.to_bits(),
            Constant::Dynamic(dynamic) if !BasicType::of(dynamic.descriptor).is_reference() => {
                let boxed = Local::of_root(self.constant(index)?).expect("the JDK converts a primitive constant");
                boxed.class().field_named("value").expect("a wrapper").primitive_in(boxed.raw()).bits()
            }
            _ => return Ok(Resolved::Object { slot: self.constant(index)?.address() }),
        };
        Ok(Resolved::Number { bits })
    }

    /// The field of a field instruction in `method`.
    pub fn accessed_field(self, method: MethodRef, opcode: u8, index: u16) -> Res<FieldRef> {
        let (field, current) = (self.field(index)?, self.current);
        let wants_static = matches!(opcode, op::GETSTATIC | op::PUTSTATIC);
        let kind = if wants_static { "static" } else { "non-static" };
        if field.is_static() != wants_static {
            return Err(self.fail(INCOMPATIBLE_CLASS_CHANGE_ERROR, format_args!("Expected {kind} field {field}")));
        }
        if field.is_final() && matches!(opcode, op::PUTSTATIC | op::PUTFIELD) {
            let initializer = if wants_static { "<clinit>" } else { "<init>" };
            let culprit = if field.holder() != current {
                format!("class ({current}) than the field's declaring class")
            } else if method.name() != initializer.as_bytes() && self.view().version().major >= 53 {
                format!("method ({}) than the initializer method {initializer} ", text(method.name()))
            } else {
                return Ok(field);
            };
            return Err(self.fail(
                ILLEGAL_ACCESS_ERROR,
                format_args!("Update to {kind} final field {field} attempted from a different {culprit}"),
            ));
        }
        Ok(field)
    }

    fn call(self, opcode: u8, index: u16) -> Res<Site> {
        let pool = self.view().pool();
        let referenced = self.class(pool.first_item(index))?;
        // Most instructions name a constant that has been resolved, and its names are not worth the cache misses.
        let member = referenced.name.starts_with(HANDLES_PACKAGE).then(|| pool.member(index));
        let polymorphic = member.and_then(|member| signature_polymorphic(referenced, member.name, member.descriptor));
        let method = polymorphic.map_or_else(|| self.method(index), Ok)?;
        if method.is_static() != (opcode == op::INVOKESTATIC) {
            let expectation = match opcode {
                op::INVOKESTATIC => "Expected static",
                op::INVOKEVIRTUAL => "Expecting non-static",
                _ => "Expected instance not static",
            };
            return Err(self.fail(
                INCOMPATIBLE_CLASS_CHANGE_ERROR,
                format_args!("{expectation} method '{}'", method.signature_in(referenced)),
            ));
        }
        if polymorphic.is_some() {
            return self.polymorphic_call(index, referenced, method).map(Site::linked);
        }
        if opcode == op::INVOKESPECIAL {
            // The verifier takes any object for an interface, so a default method's receiver is checked here.
            let check = Some(self.current).filter(|current| current.is_interface() && !method.is_constructor());
            return Ok(Site::call(self.special_target(referenced, method)?, Dispatch::Direct, None, check));
        }
        let dispatch =
            if referenced.is_array() && !method.is_static() { Dispatch::Direct } else { dispatch_of(method) };
        let check = Some(referenced).filter(|_| opcode == op::INVOKEINTERFACE && dispatch != Dispatch::Interface);
        Ok(Site::call(method, dispatch, None, check))
    }
}

/// Throws for a call, in the top frame, whose receiver failed the site's `receiver_check`.
pub(crate) fn wrong_receiver(t: &Thread, receiver: ClassRef, interface: ClassRef) -> Thrown {
    let opcode = t.activations().next().and_then(|top| top.method.code()?.bytecode.get(top.bci as usize));
    if opcode != Some(&op::INVOKESPECIAL) {
        return crate::class::not_implementing(receiver, interface).throw(t);
    }
    let message =
        format_args!("Receiver class {receiver} must be the current class or a subtype of interface {interface}");
    t.throw(ILLEGAL_ACCESS_ERROR, message)
}

/// The method that the caller of the top frame resolved to, for an error about `selected`, which is in that frame.
pub(crate) fn resolved_by_caller(t: &Thread, selected: MethodRef) -> MethodRef {
    let resolved = t.activations().nth(1).and_then(|caller| {
        let call =
            Instruction::at(caller.method.code()?.bytecode, caller.bci).filter(|it| it.opcode == op::INVOKEVIRTUAL)?;
        let member = caller.method.pool().member(call.index);
        let is_same = member.name == selected.name() && member.descriptor == selected.descriptor();
        is_same.then(|| Linker::of(None, caller.method).method(call.index).ok())?
    });
    resolved.filter(|resolved| selected.holder().is_subtype_of(resolved.holder())).unwrap_or(selected)
}
