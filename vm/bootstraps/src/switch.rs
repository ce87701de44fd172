//! `SwitchBootstraps.typeSwitch`: the number of the first label, from a given one on, that a value matches.

use roya_classfile::{BasicType, Constant, MethodDescriptor, op};
use roya_runtime::link::{CallLink, Linker};

use crate::{Attempt, Site, Stop, require};

const MAX_LABELS: usize = 1000;

pub fn link(site: &Site) -> Attempt<CallLink> {
    let (t, caller, descriptor) = (site.t, site.caller, MethodDescriptor(site.dynamic.descriptor));
    let [selector, restart] = descriptor.parameters().collect::<Vec<_>>()[..] else { return Err(Stop::Unusual) };
    require(selector.basic().is_reference() && restart.0 == b"I" && descriptor.return_type().0 == b"I")?;
    require(site.arguments.len() <= MAX_LABELS)?;
    let linker = Linker::new(t, caller);
    linker.check_class_access(caller.loader.load_type(t, selector)?)?;
    site.define_method("$$TypeSwitch", |code| {
        let count = site.arguments.len() as i16;
        code.load(BasicType::Int, 1);
        code.number(count + 1);
        code.member(op::INVOKESTATIC, b"java/util/Objects", b"checkIndex", b"(II)I");
        code.op(op::POP);
        code.load(BasicType::Reference, 0);
        let present = code.jump(op::IFNONNULL);
        code.answer(-1);
        code.land(present);
        for (number, &label) in (0..).zip(&site.arguments) {
            code.load(BasicType::Int, 1);
            code.number(number);
            let passed = code.jump(op::IF_ICMPGT);
            match caller.pool().constant(label) {
                Some(Constant::Class(_)) => {
                    code.load(BasicType::Reference, 0);
                    code.with_class(op::INSTANCEOF, linker.class(label)?.name);
                }
                Some(Constant::String(text)) => {
                    code.string(text);
                    code.load(BasicType::Reference, 0);
                    code.member(op::INVOKEVIRTUAL, b"java/lang/String", b"equals", b"(Ljava/lang/Object;)Z");
                }
                _ => return Err(Stop::Unusual),
            }
            let missed = code.jump(op::IFEQ);
            code.answer(number);
            code.land(passed);
            code.land(missed);
        }
        code.answer(count);
        Ok(())
    })
}
