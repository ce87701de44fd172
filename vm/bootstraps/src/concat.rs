//! `StringConcatFactory`: a method that measures the parts, allocates the exact array and fills it backwards,
//! with the same helpers in `java.lang` that the JDK's method handles call.

use roya_classfile::{Access, BasicType, Constant, MethodDescriptor, op};
use roya_runtime::class::{Definition, Hidden};
use roya_runtime::link::CallLink;
use roya_runtime::{ClassRef, Release, release, vm};

use crate::writer::{ClassWriter, CodeWriter, slots};
use crate::{Attempt, Site, Stop, expect, require};

const ARGUMENT_TAG: u8 = 1;
const CONSTANT_TAG: u8 = 2;
/// The factory's own limit.
const MAX_SLOTS: usize = 200;
const STRING: &str = "Ljava/lang/String;";

#[derive(Clone)]
enum Part {
    Text(Vec<u8>),
    /// A local, which is a `String` if it is a reference.
    Local(BasicType, usize),
}

/// Writes calls of `StringConcatHelper`.
struct Body<'a, 'c> {
    code: &'a mut CodeWriter<'c>,
    helper: ClassRef,
}

pub fn link(site: &Site) -> Attempt<CallLink> {
    let (t, descriptor) = (site.t, MethodDescriptor(site.dynamic.descriptor));
    require(descriptor.return_type().0 == STRING.as_bytes() && descriptor.parameter_slots() <= MAX_SLOTS)?;
    let texts = texts(site)?;
    require(texts.len() == descriptor.parameters().count() + 1)?;
    let mut erased = b"(".to_vec();
    for parameter in descriptor.parameters() {
        // Resolving the site's type loads these, and fails if one is missing.
        let class = site.caller.loader.load_type(t, parameter)?;
        roya_runtime::link::Linker::new(t, site.caller).check_class_access(class)?;
        erased.extend(if class.is_primitive() { parameter.0 } else { b"Ljava/lang/Object;" });
    }
    erased.extend([b")", STRING.as_bytes()].concat());

    let helper = t.boot_class("java/lang/StringConcatHelper")?;
    let mut class = ClassWriter::new(b"java/lang/String$$Concat".to_vec());
    class.method(Access::STATIC, b"concat", &erased, 8, |code| Body { code, helper }.write(&erased, texts))?;
    let hidden = Hidden { nest_host: Some(helper), strong: site.caller.space.unloadable_slots().is_none() };
    let definition = Definition { hidden: Some(hidden), privileged: true, ..Definition::new(vm().boot_loader) };
    let (class, _) = definition.define(t, &class.finish())?;
    site.caller.space.depend_on(class);
    Ok(CallLink { method: expect(class.methods.first())?, appendix: None })
}

/// The constant text before each argument, and after the last.
fn texts(site: &Site) -> Attempt<Vec<Vec<u8>>> {
    let mut strings = site.arguments.iter().map(|&index| match site.caller.pool().constant(index) {
        Some(Constant::String(text)) => Ok(text),
        _ => Err(Stop::Unusual),
    });
    let mut texts = Vec::new();
    for piece in expect(strings.next())??.split(|&byte| byte == ARGUMENT_TAG) {
        let mut literals = piece.split(|&byte| byte == CONSTANT_TAG);
        let mut text = literals.next().unwrap_or_default().to_vec();
        for literal in literals {
            text.extend([expect(strings.next())??, literal].concat());
        }
        require(text.len() <= u16::MAX.into())?;
        texts.push(text);
    }
    require(strings.next().is_none())?;
    Ok(texts)
}

impl Body<'_, '_> {
    /// Update releases have changed the helpers, so each is looked for.
    fn call(&mut self, name: &str, descriptor: &str) -> Attempt<()> {
        expect(self.helper.declared_method(name.as_bytes(), descriptor.as_bytes()))?;
        self.code.member(op::INVOKESTATIC, self.helper.name, name.as_bytes(), descriptor.as_bytes());
        Ok(())
    }

    /// Pushes a part, and returns the descriptor that the helpers take it by.
    fn push(&mut self, part: &Part) -> &'static str {
        match *part {
            Part::Text(ref text) => self.code.string(text),
            Part::Local(basic, slot) => self.code.load(basic, slot),
        }
        match part {
            Part::Local(BasicType::Boolean, _) => "Z",
            Part::Local(BasicType::Char, _) => "C",
            Part::Local(BasicType::Byte | BasicType::Short | BasicType::Int, _) => "I",
            Part::Local(BasicType::Long, _) => "J",
            _ => STRING,
        }
    }

    /// Turns an argument that the helpers do not take as it is into a string.
    fn stringify(&mut self, basic: BasicType, slot: usize) -> Attempt<Part> {
        if !matches!(basic, BasicType::Reference | BasicType::Float | BasicType::Double) {
            return Ok(Part::Local(basic, slot));
        }
        self.code.load(basic, slot);
        if basic.is_reference() {
            self.call("stringOf", &format!("(Ljava/lang/Object;){STRING}"))?;
        } else {
            let descriptor = format!("({}){STRING}", basic.letter() as char);
            self.code.member(op::INVOKESTATIC, b"java/lang/String", b"valueOf", descriptor.as_bytes());
        }
        Ok(Part::Local(BasicType::Reference, self.code.keep(BasicType::Reference)))
    }

    fn write(&mut self, descriptor: &[u8], texts: Vec<Vec<u8>>) -> Attempt<()> {
        let mut arguments = slots(descriptor, 0);
        let mut parts = Vec::new();
        for text in texts {
            parts.extend((!text.is_empty()).then_some(Part::Text(text)));
            if let Some((slot, parameter)) = arguments.next() {
                parts.push(self.stringify(parameter.basic(), slot)?);
            }
        }
        // The length is in the lower half of one long, and the coder in its upper half.
        self.call("initialCoder", "()J")?;
        for part in &parts {
            let kind = self.push(part);
            self.call("mix", &format!("(J{kind})J"))?;
        }
        self.code.op(op::DUP2);
        self.call("newArray", "(J)[B")?;
        let buffer = self.code.keep(BasicType::Reference);
        while let Some(part) = parts.pop() {
            self.code.load(BasicType::Reference, buffer);
            let kind = self.push(&part);
            // From JDK 25 each value goes with the text before it.
            let prefix = if release() >= Release::Jdk25 {
                self.push(&parts.pop_if(|part| matches!(part, Part::Text(_))).unwrap_or(Part::Text(Vec::new())))
            } else {
                ""
            };
            self.call("prepend", &format!("(J[B{kind}{prefix})J"))?;
        }
        let end = self.code.keep(BasicType::Long);
        self.code.load(BasicType::Reference, buffer);
        self.code.load(BasicType::Long, end);
        self.call("newString", &format!("([BJ){STRING}"))?;
        self.code.leave(BasicType::Reference);
        Ok(())
    }
}
