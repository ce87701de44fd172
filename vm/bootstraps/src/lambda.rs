//! `LambdaMetafactory`: a hidden nestmate that implements the functional interface by calling the lambda's method.

use std::sync::atomic::{AtomicU32, Ordering};

use roya_abi::MethodFlags;
use roya_classfile::{Access, BasicType, Constant, FieldType, MethodDescriptor, RefKind, Tag, op};
use roya_runtime::link::{CallLink, Linker};
use roya_runtime::{ClassRef, MethodRef, Release, known, release};

use crate::conversion::{cast, check_adaptable, convert, wrap};
use crate::writer::{ClassWriter, CodeWriter, OBJECT, slots};
use crate::{Attempt, Site, Stop, expect, require};

const FLAG_SERIALIZABLE: i32 = 1;
const FLAG_MARKERS: i32 = 2;
const FLAG_BRIDGES: i32 = 4;
const FACTORY: &[u8] = b"get$Lambda";

/// A method descriptor with its classes loaded.
struct Signature {
    descriptor: &'static [u8],
    parameters: Vec<ClassRef>,
    result: ClassRef,
}

/// The method that does the lambda's work.
struct Implementation {
    kind: RefKind,
    /// The class through which it is named.
    class: ClassRef,
    method: MethodRef,
    /// With the receiver first, and for a constructor the new object as the result.
    signature: Signature,
}

struct Lambda<'a> {
    site: &'a Site<'a>,
    /// Takes what is captured, and returns the functional interface.
    factory: Signature,
    /// The interface's method, then its bridges.
    methods: Vec<Signature>,
    implementation: Implementation,
    /// The interface's method with its type variables filled in.
    instantiated: Signature,
    interfaces: Vec<ClassRef>,
    serializable: bool,
}

pub fn link(site: &Site, has_flags: bool) -> Attempt<CallLink> {
    let lambda = Lambda::read(site, has_flags)?;
    lambda.validate()?;
    let (t, class) = (site.t, site.define_nestmate(&lambda.write()?)?);
    if !lambda.factory.parameters.is_empty() {
        return Ok(CallLink {
            method: expect(class.declared_method(FACTORY, site.dynamic.descriptor))?,
            appendix: None,
        });
    }
    // Nothing is captured, so one instance serves: the site passes it to a method that returns its argument.
    let identity =
        t.method(t.boot_class("java/util/Objects")?, "requireNonNull", "(Ljava/lang/Object;)Ljava/lang/Object;")?;
    Ok(CallLink { method: identity, appendix: Some(site.caller.space.hold(Some(t.new_instance(class)?))) })
}

impl Site<'_> {
    fn signature(&self, descriptor: &'static [u8]) -> Attempt<Signature> {
        let load = |part: FieldType| {
            Linker::new(self.t, self.caller).check_class_access(self.caller.loader.load_type(self.t, part)?)
        };
        let parameters = MethodDescriptor(descriptor).parameters().map(load).collect::<Result<_, _>>()?;
        Ok(Signature { descriptor, parameters, result: load(MethodDescriptor(descriptor).return_type())? })
    }

    fn method_type(&self, index: Option<u16>) -> Attempt<Signature> {
        let Some(Constant::MethodType(descriptor)) = self.caller.pool().constant(expect(index)?) else {
            return Err(Stop::Unusual);
        };
        self.signature(descriptor)
    }

    fn integer(&self, index: Option<u16>) -> Attempt<i32> {
        let Some(Constant::Integer(value)) = self.caller.pool().constant(expect(index)?) else {
            return Err(Stop::Unusual);
        };
        Ok(value)
    }

    fn implementation(&self, index: Option<u16>) -> Attempt<Implementation> {
        let (caller, linker) = (self.caller, Linker::new(self.t, self.caller));
        let (kind, index) = expect(caller.pool().method_handle(expect(index)?))?;
        let member = caller.pool().member(index);
        let class = linker.class(member.class_index)?;
        require(!kind.is_field() && !class.is_array() && !class.name.starts_with(b"java/lang/invoke/"))?;
        let method = linker.method(index)?;
        require(method.is_static() == (kind == RefKind::InvokeStatic) && !method.has(MethodFlags::CALLER_SENSITIVE))?;
        require(!method.access.contains(Access::PROTECTED) || caller.shares_package(method.holder()))?;
        let mut signature = self.signature(member.descriptor)?;
        match kind {
            RefKind::InvokeStatic => {}
            RefKind::NewInvokeSpecial => signature.result = class,
            _ => signature.parameters.insert(0, class),
        }
        require(kind != RefKind::InvokeSpecial || (method.is_private() && class == caller))?;
        require(kind != RefKind::NewInvokeSpecial || !class.is_abstract())?;
        Ok(Implementation { kind, class, method, signature })
    }
}

impl<'a> Lambda<'a> {
    fn read(site: &'a Site, has_flags: bool) -> Attempt<Lambda<'a>> {
        let mut arguments = site.arguments.iter().copied();
        let mut methods = vec![site.method_type(arguments.next())?];
        let implementation = site.implementation(arguments.next())?;
        let instantiated = site.method_type(arguments.next())?;
        let factory = site.signature(site.dynamic.descriptor)?;
        let mut interfaces = vec![factory.result];
        let flags = if has_flags { site.integer(arguments.next())? } else { 0 };
        for _ in 0..if flags & FLAG_MARKERS != 0 { site.integer(arguments.next())? } else { 0 } {
            let index = expect(arguments.next().filter(|&index| site.caller.pool().tag(index) == Tag::Class))?;
            interfaces.push(Linker::new(site.t, site.caller).class(index)?);
        }
        for _ in 0..if flags & FLAG_BRIDGES != 0 { site.integer(arguments.next())? } else { 0 } {
            methods.push(site.method_type(arguments.next())?);
        }
        require(arguments.next().is_none() && flags & !(FLAG_SERIALIZABLE | FLAG_MARKERS | FLAG_BRIDGES) == 0)?;

        let serializable = flags & FLAG_SERIALIZABLE != 0;
        if !interfaces.iter().any(|interface| interface.is_subtype_of(known().serializable)) {
            interfaces.extend(serializable.then_some(known().serializable));
        } else {
            // The JDK gives such a lambda methods that refuse serialization.
            require(serializable)?;
        }
        Ok(Lambda { site, factory, methods, implementation, instantiated, interfaces, serializable })
    }

    /// The rules that `LambdaMetafactory` documents, or stricter ones.
    fn validate(&self) -> Attempt<()> {
        let (t, Implementation { kind, class, method, signature: target }) = (self.site.t, &self.implementation);
        let (captured, given) = (&self.factory.parameters, &self.instantiated.parameters);
        require(
            self.interfaces
                .iter()
                .enumerate()
                .all(|(at, class)| class.is_interface() && !self.interfaces[..at].contains(class)),
        )?;
        require(target.parameters.len() == captured.len() + given.len() && !self.site.dynamic.name.starts_with(b"<"))?;
        require(MethodDescriptor(self.factory.descriptor).parameter_slots() < 250)?;
        // What a serialized lambda says of other methods depends on how the JDK cracks their handles.
        require(!self.serializable || (*kind == RefKind::InvokeStatic && method.holder() == *class))?;
        let has_receiver = !method.is_static() && !method.is_constructor();
        for (position, (&from, &to)) in captured.iter().chain(given).zip(&target.parameters).enumerate() {
            match position {
                0 if has_receiver => require(from.is_subtype_of(to))?,
                _ if position < captured.len() => require(from == to)?,
                _ => check_adaptable(t, from, to, true)?,
            }
        }
        if self.instantiated.result.basic != BasicType::Void {
            check_adaptable(t, target.result, self.instantiated.result, false)?;
        }
        for (at, erased) in self.methods.iter().enumerate() {
            require(self.methods[..at].iter().all(|earlier| earlier.descriptor != erased.descriptor))?;
            require(
                erased.parameters.len() == given.len()
                    && given.iter().zip(&erased.parameters).all(|(from, to)| from.is_subtype_of(to)),
            )?;
            check_adaptable(t, self.instantiated.result, erased.result, true)?;
        }
        Ok(())
    }

    /// The names and types of the fields that hold what is captured.
    fn fields(&self) -> impl Iterator<Item = (Vec<u8>, FieldType<'static>)> {
        let types = MethodDescriptor(self.factory.descriptor).parameters();
        types.enumerate().map(|(position, field)| (format!("arg${}", position + 1).into_bytes(), field))
    }

    fn write(&self) -> Attempt<Vec<u8>> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = (release() < Release::Jdk21).then(|| format!("${}", COUNT.fetch_add(1, Ordering::Relaxed) + 1));
        let name = self.site.class_name(&format!("$$Lambda{}", number.unwrap_or_default()))?;
        let mut class = ClassWriter::new(name.clone());
        self.interfaces.iter().for_each(|interface| class.implement(interface.name));
        self.fields().for_each(|(name, field)| class.field(Access::PRIVATE | Access::FINAL, &name, field.0));
        self.write_construction(&mut class)?;
        // Room for the new object twice, the arguments, and a conversion that widens the last.
        let stack = MethodDescriptor(self.implementation.method.descriptor()).parameter_slots() + 4;
        for (position, method) in self.methods.iter().enumerate() {
            let access = if position == 0 { Access::PUBLIC } else { Access::PUBLIC | Access::BRIDGE };
            class.method(access, self.site.dynamic.name, method.descriptor, stack, |code| {
                self.forward(code, &name, method)
            })?;
        }
        if self.serializable {
            class.method(Access::PRIVATE | Access::FINAL, b"writeReplace", b"()Ljava/lang/Object;", 17, |code| {
                self.describe(code, &name)
            })?;
        }
        Ok(class.finish())
    }

    fn write_construction(&self, class: &mut ClassWriter) -> Attempt<()> {
        let (name, factory) = (class.name.clone(), self.factory.descriptor);
        let parameters = &factory[..factory.len() - MethodDescriptor(factory).return_type().0.len()];
        let constructor = [parameters, b"V"].concat();
        class.method(Access::PRIVATE, b"<init>", &constructor, 3, |code| {
            code.load(BasicType::Reference, 0);
            code.member(op::INVOKESPECIAL, OBJECT, b"<init>", b"()V");
            for ((field_name, field), (slot, _)) in self.fields().zip(slots(factory, 1)) {
                code.load(BasicType::Reference, 0);
                code.load(field.basic(), slot);
                code.member(op::PUTFIELD, &name, &field_name, field.0);
            }
            code.leave(BasicType::Void);
            Attempt::Ok(())
        })?;
        if self.factory.parameters.is_empty() {
            return Ok(());
        }
        let stack = MethodDescriptor(factory).parameter_slots() + 2;
        class.method(Access::PRIVATE | Access::STATIC | Access::SYNTHETIC, FACTORY, factory, stack, |code| {
            code.with_class(op::NEW, &name);
            code.op(op::DUP);
            slots(factory, 0).for_each(|(slot, field)| code.load(field.basic(), slot));
            code.member(op::INVOKESPECIAL, &name, b"<init>", &constructor);
            code.leave(BasicType::Reference);
            Ok(())
        })
    }

    fn forward(&self, code: &mut CodeWriter, this: &[u8], erased: &Signature) -> Attempt<()> {
        let (t, Implementation { kind, class, method, signature: target }) = (self.site.t, &self.implementation);
        if method.is_constructor() {
            code.with_class(op::NEW, class.name);
            code.op(op::DUP);
        }
        for (name, field) in self.fields() {
            code.load(BasicType::Reference, 0);
            code.member(op::GETFIELD, this, &name, field.0);
        }
        for (position, (slot, parameter)) in slots(erased.descriptor, 1).enumerate() {
            let instantiated = self.instantiated.parameters[position];
            code.load(parameter.basic(), slot);
            cast(code, erased.parameters[position], instantiated);
            convert(t, code, instantiated, target.parameters[self.factory.parameters.len() + position])?;
        }
        let opcode = match kind {
            RefKind::InvokeStatic => op::INVOKESTATIC,
            RefKind::NewInvokeSpecial => op::INVOKESPECIAL,
            _ if class.is_interface() => op::INVOKEINTERFACE,
            _ => op::INVOKEVIRTUAL,
        };
        let tag = if class.is_interface() { Tag::InterfaceMethodref } else { Tag::Methodref };
        code.tagged_member(opcode, tag, class.name, method.name(), method.descriptor());
        if erased.result.basic != BasicType::Void {
            convert(t, code, target.result, erased.result)?;
        }
        code.leave(erased.result.basic);
        Ok(())
    }

    /// The body of `writeReplace`.
    fn describe(&self, code: &mut CodeWriter, this: &[u8]) -> Attempt<()> {
        const SERIALIZED: &[u8] = b"java/lang/invoke/SerializedLambda";
        let Implementation { kind, class, method, .. } = self.implementation;
        code.with_class(op::NEW, SERIALIZED);
        code.op(op::DUP);
        code.with_class(op::LDC_W, self.site.caller.name);
        [self.factory.result.name, self.site.dynamic.name, self.methods[0].descriptor]
            .iter()
            .for_each(|text| code.string(text));
        code.number(kind as i16);
        [class.name, method.name(), method.descriptor(), self.instantiated.descriptor]
            .iter()
            .for_each(|text| code.string(text));
        code.number(self.factory.parameters.len() as i16);
        code.with_class(op::ANEWARRAY, OBJECT);
        for (position, (name, field)) in self.fields().enumerate() {
            code.op(op::DUP);
            code.number(position as i16);
            code.load(BasicType::Reference, 0);
            code.member(op::GETFIELD, this, &name, field.0);
            wrap(code, field.basic());
            code.op(op::AASTORE);
        }
        let text = "Ljava/lang/String;";
        let constructor = format!("(Ljava/lang/Class;{}I{}[Ljava/lang/Object;)V", text.repeat(3), text.repeat(4));
        code.member(op::INVOKESPECIAL, SERIALIZED, b"<init>", constructor.as_bytes());
        code.leave(BasicType::Reference);
        Ok(())
    }
}
