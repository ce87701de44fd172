//! `ObjectMethods`: a record's `equals`, `hashCode` and `toString`, as the plain code that a programmer would write.
//!
//! Each component gets calls of its own, so the compiler profiles it apart from those of other records.

use roya_classfile::{BasicType, Constant, RefKind, op};
use roya_runtime::link::{CallLink, Linker};
use roya_runtime::{FieldRef, strings, wrapper_name};

use crate::writer::{CodeWriter, OBJECT};
use crate::{Attempt, Site, Stop, expect, require};

const BUILDER: &[u8] = b"java/lang/StringBuilder";

pub fn link(site: &Site) -> Attempt<CallLink> {
    let (t, record, pool) = (site.t, site.caller, site.caller.pool());
    let [class, names, getters @ ..] = &site.arguments[..] else { return Err(Stop::Unusual) };
    let (Some(Constant::Class(class)), Some(Constant::String(names))) = (pool.constant(*class), pool.constant(*names))
    else {
        return Err(Stop::Unusual);
    };
    require(class == record.name && getters.len() <= u8::MAX.into())?;
    let component = |&getter: &u16| {
        let (_, index) = expect(pool.method_handle(getter).filter(|&(kind, _)| kind == RefKind::GetField))?;
        expect(
            Some(Linker::new(t, record).field(index)?).filter(|field| field.holder() == record && !field.is_static()),
        )
    };
    let components = getters.iter().map(component).collect::<Attempt<Vec<_>>>()?;
    let rest = site.dynamic.descriptor.strip_prefix(&[b"(L", record.name, b";"].concat()[..]);
    match (site.dynamic.name, expect(rest)?) {
        (b"equals", b"Ljava/lang/Object;)Z") => {
            site.define_method("$$Record", |code| equals(code, record.name, &components))
        }
        (b"hashCode", b")I") => site.define_method("$$Record", |code| hash_code(code, &components)),
        (b"toString", b")Ljava/lang/String;") => {
            let names: Vec<_> = names.split(|&byte| byte == b';').filter(|_| !names.is_empty()).collect();
            require(names.len() == components.len() && names.iter().all(|name| (1..30_000).contains(&name.len())))?;
            let simple = t.invoke("getSimpleName", "()Ljava/lang/String;", &[record.mirror().into()])?;
            let simple = strings::to_mutf8(expect(simple.obj())?);
            site.define_method("$$Record", |code| to_string(code, &simple, &names, &components))
        }
        _ => Err(Stop::Unusual),
    }
}

fn read(code: &mut CodeWriter, slot: usize, field: FieldRef) {
    code.load(BasicType::Reference, slot);
    code.member(op::GETFIELD, field.holder().name, field.name(), field.descriptor());
}

/// Calls a static method of a primitive type's wrapper that takes `count` such values and returns an `int`.
fn call_wrapper(code: &mut CodeWriter, basic: BasicType, name: &[u8], count: usize) -> Attempt<()> {
    let descriptor = [&b"("[..], &[basic.letter()].repeat(count), b")I"].concat();
    code.member(op::INVOKESTATIC, expect(wrapper_name(basic))?.as_bytes(), name, &descriptor);
    Ok(())
}

/// The last component is compared first, as in the JDK.
fn equals(code: &mut CodeWriter, record: &[u8], components: &[FieldRef]) -> Attempt<()> {
    (0..2).for_each(|slot| code.load(BasicType::Reference, slot));
    let same = code.jump(op::IF_ACMPEQ);
    code.load(BasicType::Reference, 1);
    code.with_class(op::INSTANCEOF, record);
    let mut different = vec![code.jump(op::IFEQ)];
    code.load(BasicType::Reference, 1);
    code.with_class(op::CHECKCAST, record);
    let other = code.keep(BasicType::Reference);
    for &field in components.iter().rev() {
        let read_both = |code: &mut CodeWriter| [0, other].into_iter().for_each(|slot| read(code, slot, field));
        read_both(code);
        if field.basic.is_reference() {
            let identical = code.jump(op::IF_ACMPEQ);
            read(code, 0, field);
            different.push(code.jump(op::IFNULL));
            read_both(code);
            code.member(op::INVOKEVIRTUAL, OBJECT, b"equals", b"(Ljava/lang/Object;)Z");
            different.push(code.jump(op::IFEQ));
            code.land(identical);
        } else if field.basic.computational() == BasicType::Int {
            different.push(code.jump(op::IF_ICMPNE));
        } else {
            match field.basic {
                BasicType::Long => code.op(op::LCMP),
                float => call_wrapper(code, float, b"compare", 2)?,
            }
            different.push(code.jump(op::IFNE));
        }
    }
    code.land(same);
    code.answer(1);
    different.into_iter().for_each(|jump| code.land(jump));
    code.answer(0);
    Ok(())
}

fn hash_code(code: &mut CodeWriter, components: &[FieldRef]) -> Attempt<()> {
    code.number(0);
    for &field in components {
        code.number(31);
        code.op(op::IMUL);
        read(code, 0, field);
        if field.basic.is_reference() {
            let null = code.jump(op::IFNULL);
            read(code, 0, field);
            code.member(op::INVOKEVIRTUAL, OBJECT, b"hashCode", b"()I");
            code.op(op::IADD);
            code.land(null);
        } else {
            call_wrapper(code, field.basic, b"hashCode", 1)?;
            code.op(op::IADD);
        }
    }
    code.leave(BasicType::Int);
    Ok(())
}

fn to_string(code: &mut CodeWriter, simple_name: &[u8], names: &[&[u8]], components: &[FieldRef]) -> Attempt<()> {
    require(simple_name.len() < 30_000)?;
    let append = |code: &mut CodeWriter, parameter: &[u8]| {
        code.member(op::INVOKEVIRTUAL, BUILDER, b"append", &[b"(", parameter, b")L", BUILDER, b";"].concat());
    };
    code.with_class(op::NEW, BUILDER);
    code.op(op::DUP);
    code.member(op::INVOKESPECIAL, BUILDER, b"<init>", b"()V");
    let opening = [simple_name, b"["].concat();
    for (position, (name, &field)) in names.iter().zip(components).enumerate() {
        code.string(&[if position == 0 { &opening[..] } else { b", " }, name, b"="].concat());
        append(code, b"Ljava/lang/String;");
        read(code, 0, field);
        match field.basic {
            BasicType::Reference => append(code, b"Ljava/lang/Object;"),
            BasicType::Byte | BasicType::Short => append(code, b"I"),
            _ => append(code, field.descriptor()),
        }
    }
    code.string(&[if components.is_empty() { &opening[..] } else { b"" }, b"]"].concat());
    append(code, b"Ljava/lang/String;");
    code.member(op::INVOKEVIRTUAL, BUILDER, b"toString", b"()Ljava/lang/String;");
    code.leave(BasicType::Reference);
    Ok(())
}
