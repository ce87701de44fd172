//! What the generated accessors have in common: the member, and the way on to the JDK's accessor.

use std::convert::Infallible;

use roya_bootstraps::writer::{ClassWriter, CodeWriter, Jump, slots};
use roya_classfile::BasicType::Reference;
use roya_classfile::{Access, BasicType, MethodDescriptor, op};
use roya_runtime::class::{Definition, Hidden};
use roya_runtime::{ClassRef, Local, Res, Thread, known, wrapper_name};

use crate::binding::offset;

const PACKAGE: &str = "jdk/internal/reflect";

/// An accessor class that is being written.
pub struct Shell {
    pub class: ClassWriter,
    /// `Method`, `Constructor` or `Field`.
    kind: &'static str,
    /// The last argument of the JDK's factory method, if it has one.
    flag: Option<bool>,
}

impl Shell {
    pub fn new(kind: &'static str, flag: Option<bool>) -> Shell {
        let mut class = ClassWriter::new(format!("{PACKAGE}/Exact{kind}Accessor").into());
        class.parent = format!("{PACKAGE}/{kind}AccessorImpl").into();
        class.field(Access::FINAL, b"member", format!("Ljava/lang/reflect/{kind};").as_bytes());
        class.field(Access::VOLATILE, b"general", format!("L{PACKAGE}/{kind}AccessorImpl;").as_bytes());
        Shell { class, kind, flag }
    }

    /// Adds a method that runs `exact`, and goes on to the JDK's accessor from the jumps that it returns.
    pub fn method(
        &mut self,
        name: &str,
        descriptor: &str,
        stack: usize,
        exact: impl FnOnce(&mut CodeWriter) -> Vec<Jump>,
    ) {
        let (own, parent) = (self.class.name.clone(), self.class.parent.clone());
        let (name, descriptor, general) = (name.as_bytes(), descriptor.as_bytes(), self.general_descriptor());
        let Ok(()) = self.class.method::<Infallible>(Access::PUBLIC, name, descriptor, stack, |code| {
            exact(code).into_iter().for_each(|jump| code.land(jump));
            code.load(Reference, 0);
            code.member(op::INVOKEVIRTUAL, &own, b"general", general.as_bytes());
            slots(descriptor, 1).for_each(|(slot, parameter)| code.load(parameter.basic(), slot));
            code.member(op::INVOKEVIRTUAL, &parent, name, descriptor);
            code.leave(MethodDescriptor(descriptor).return_type().basic());
            Ok(())
        });
    }

    fn general_descriptor(&self) -> String {
        format!("()L{PACKAGE}/{}AccessorImpl;", self.kind)
    }

    /// Adds the method that gives the JDK's accessor, and makes it at the first call.
    fn add_general(&mut self) {
        let (kind, flag, own, descriptor) = (self.kind, self.flag, self.class.name.clone(), self.general_descriptor());
        let (member, general) = (format!("Ljava/lang/reflect/{kind};"), &descriptor[2..]);
        let Ok(()) = self.class.method::<Infallible>(Access::PRIVATE, b"general", descriptor.as_bytes(), 3, |code| {
            code.own_field(b"general", general.as_bytes());
            let exists = code.jump(op::IFNONNULL);
            code.load(Reference, 0);
            code.own_field(b"member", member.as_bytes());
            flag.inspect(|&flag| code.number(flag.into()));
            code.member(
                op::INVOKESTATIC,
                format!("{PACKAGE}/MethodHandleAccessorFactory").as_bytes(),
                format!("new{kind}Accessor").as_bytes(),
                format!("({member}{}){general}", flag.map_or("", |_| "Z")).as_bytes(),
            );
            code.member(op::PUTFIELD, &own, b"general", general.as_bytes());
            code.land(exists);
            code.own_field(b"general", general.as_bytes());
            code.leave(Reference);
            Ok(())
        });
    }

    /// Defines a hidden class of the boot loader. It is not verified, so it needs no stack maps.
    pub fn define(mut self, t: &Thread, strong: bool) -> Res<ClassRef> {
        self.add_general();
        let definition = Definition {
            source: Some("reflection"),
            hidden: Some(Hidden { nest_host: None, strong }),
            ..Definition::new(known().object.loader)
        };
        let (class, _) = definition.define(t, &self.class.finish())?;
        class.initialize(t).map(|()| class)
    }
}

pub fn instantiate(t: &Thread, class: ClassRef, member: Local) -> Res<Local> {
    let accessor = t.new_instance(class)?;
    accessor.set_ref(t, offset(t, class, "member")?, Some(member));
    Ok(accessor)
}

/// Jumps unless a local is an instance of the class.
pub fn unless_instance(code: &mut CodeWriter, slot: usize, class: &[u8]) -> Jump {
    code.load(Reference, slot);
    code.with_class(op::INSTANCEOF, class);
    code.jump(op::IFEQ)
}

/// Puts the content of a local's box in a new local. Jumps if it is not a box of exactly that type.
pub fn unbox(code: &mut CodeWriter, slot: usize, basic: BasicType) -> (usize, Jump) {
    let wrapper = wrapper_name(basic).expect("a primitive type").as_bytes();
    let otherwise = unless_instance(code, slot, wrapper);
    code.load(Reference, slot);
    code.with_class(op::CHECKCAST, wrapper);
    code.member(op::INVOKEVIRTUAL, wrapper, format!("{}Value", basic.name()).as_bytes(), &[b'(', b')', basic.letter()]);
    (code.keep(basic), otherwise)
}
