//! The accessor of a field: a class for each kind of field, which reaches it by offset.

use std::sync::Mutex;

use roya_bootstraps::wrap;
use roya_bootstraps::writer::{CodeWriter, Jump};
use roya_classfile::BasicType::{self, *};
use roya_classfile::{Access, op};
use roya_runtime::{ClassRef, FieldRef, Local, Res, Thread};

use super::shell::{Shell, instantiate, unbox};
use crate::binding::offset;
use crate::members::FieldObject;

const CLASS: &[u8] = b"Ljava/lang/Class;";
const UNSAFE: &[u8] = b"jdk/internal/misc/Unsafe";
const RECEIVER_SLOT: usize = 1;
const VALUE_SLOT: usize = 2;
const MAX_STACK: usize = 6;

#[derive(Clone, Copy, PartialEq)]
struct Kind {
    basic: BasicType,
    is_static: bool,
    is_volatile: bool,
    is_read_only: bool,
}

pub fn accessor(t: &Thread, member: Local, field: FieldRef, is_read_only: bool) -> Res<Local> {
    let kind =
        Kind { basic: field.basic, is_static: field.is_static(), is_volatile: field.is_volatile(), is_read_only };
    let class = kind.class(t)?;
    let accessor = instantiate(t, class, member)?;
    accessor.set_ref(t, offset(t, class, "holder")?, Some(field.holder().mirror()));
    accessor.set_ref(t, offset(t, class, "type")?, member.get_ref(t, FieldObject::get(t)?.kind));
    accessor.set(offset(t, class, "offset")?, i64::from(field.offset));
    Ok(accessor)
}

/// A type as the names and the descriptors of methods spell it.
fn spelling(basic: BasicType) -> (String, String) {
    if basic == Reference {
        return ("Reference".into(), "Ljava/lang/Object;".into());
    }
    let (initial, rest) = basic.name().split_at(1);
    (initial.to_uppercase() + rest, char::from(basic.letter()).into())
}

impl Kind {
    /// Threads that race define a class each.
    fn class(self, t: &Thread) -> Res<ClassRef> {
        static CLASSES: Mutex<Vec<(Kind, ClassRef)>> = Mutex::new(Vec::new());
        let classes = || CLASSES.lock().expect("a panic ends the process");
        if let Some(&(_, class)) = classes().iter().find(|(kind, _)| *kind == self) {
            return Ok(class);
        }
        let class = self.write().define(t, true)?;
        classes().push((self, class));
        Ok(class)
    }

    fn write(self) -> Shell {
        let mut shell = Shell::new("Field", Some(self.is_read_only));
        for (name, descriptor) in [(&b"holder"[..], CLASS), (b"type", CLASS), (b"offset", b"J")] {
            shell.class.field(Access::FINAL, name, descriptor);
        }
        for passed in [Reference, Boolean, Byte, Char, Short, Int, Long, Float, Double] {
            let (name, descriptor) = spelling(passed);
            let (suffix, fits) = if passed == Reference { ("", true) } else { (&name[..], passed == self.basic) };
            shell.method(&format!("get{suffix}"), &format!("(Ljava/lang/Object;){descriptor}"), MAX_STACK, |code| {
                if fits { self.get(code, passed) } else { Vec::new() }
            });
            shell.method(&format!("set{suffix}"), &format!("(Ljava/lang/Object;{descriptor})V"), MAX_STACK, |code| {
                if fits && !self.is_read_only { self.set(code, passed) } else { Vec::new() }
            });
        }
        shell
    }

    fn get(self, code: &mut CodeWriter, passed: BasicType) -> Vec<Jump> {
        let misfits = self.check_receiver(code);
        self.access(code, None);
        if passed == Reference {
            wrap(code, self.basic);
        }
        code.leave(passed);
        misfits
    }

    fn set(self, code: &mut CodeWriter, passed: BasicType) -> Vec<Jump> {
        let (mut misfits, mut slot) = (self.check_receiver(code), VALUE_SLOT);
        if self.basic == Reference {
            code.load(Reference, slot);
            let is_null = code.jump(op::IFNULL);
            misfits.push(unless_instance_of(code, b"type", slot));
            code.land(is_null);
        } else if passed == Reference {
            let (content, misfit) = unbox(code, slot, self.basic);
            misfits.push(misfit);
            slot = content;
        }
        self.access(code, Some(slot));
        code.leave(Void);
        misfits
    }

    fn check_receiver(self, code: &mut CodeWriter) -> Vec<Jump> {
        if self.is_static { Vec::new() } else { vec![unless_instance_of(code, b"holder", RECEIVER_SLOT)] }
    }

    /// Stores a local in the field, or else pushes the field's value.
    fn access(self, code: &mut CodeWriter, stored: Option<usize>) {
        code.member(op::INVOKESTATIC, UNSAFE, b"getUnsafe", b"()Ljdk/internal/misc/Unsafe;");
        if self.is_static {
            code.own_field(b"holder", CLASS);
        } else {
            code.load(Reference, RECEIVER_SLOT);
        }
        code.own_field(b"offset", b"J");
        stored.inspect(|&slot| code.load(self.basic, slot));
        let ((name, letter), order) = (spelling(self.basic), if self.is_volatile { "Volatile" } else { "" });
        let (name, descriptor) = match stored {
            Some(_) => (format!("put{name}{order}"), format!("(Ljava/lang/Object;J{letter})V")),
            None => (format!("get{name}{order}"), format!("(Ljava/lang/Object;J){letter}")),
        };
        code.member(op::INVOKEVIRTUAL, UNSAFE, name.as_bytes(), descriptor.as_bytes());
    }
}

/// Jumps unless a local is an instance of the class in one of the accessor's fields.
fn unless_instance_of(code: &mut CodeWriter, field: &[u8], slot: usize) -> Jump {
    code.own_field(field, CLASS);
    code.load(Reference, slot);
    code.member(op::INVOKEVIRTUAL, b"java/lang/Class", b"isInstance", b"(Ljava/lang/Object;)Z");
    code.jump(op::IFEQ)
}
