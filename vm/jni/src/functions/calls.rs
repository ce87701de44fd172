//! Calling Java methods, with arguments that are variadic, in a `va_list` (`_v`) or in an array (`_a`).

use std::ffi::CStr;

use roya_classfile::{BasicType, mutf8};
use roya_gc::Obj;
use roya_runtime::exceptions::NO_SUCH_METHOD_ERROR;
use roya_runtime::{Class, ClassRef, Local, MethodId, MethodRef, Res, Thread, Value};

use super::objects::allocate;
use crate::convert::Returned;
use crate::x64::{VaList, variadic_body};
use crate::{JObject, entries};

/// Where C has put the arguments, which it owes to match the method's descriptor.
pub(crate) enum Source {
    List(*mut VaList),
    Array(*const u64),
}

impl Source {
    #[inline(always)]
    pub(crate) fn next_bits(&mut self, basic: BasicType) -> u64 {
        // SAFETY: there is one more argument, of this type.
        unsafe {
            match self {
                Source::List(list) if basic == BasicType::Float => {
                    (f64::from_bits((**list).next(true)) as f32).to_bits().into()
                }
                Source::List(list) => (**list).next(basic == BasicType::Double),
                Source::Array(next) => std::mem::replace(next, next.add(1)).read(),
            }
        }
    }

    /// The next argument as a slot holds it.
    #[inline(always)]
    fn next(&mut self, basic: BasicType) -> u64 {
        let bits = self.next_bits(basic);
        match basic {
            BasicType::Reference => JObject(bits as usize).object().map_or(0, |object| object.address() as u64),
            primitive => Value::of_primitive(primitive, bits).bits(),
        }
    }

    /// Calls exactly `method`.
    #[inline(always)]
    fn call(mut self, t: &Thread, method: MethodRef, receiver: Option<Obj>) -> Res<Returned> {
        if receiver.is_none() != method.is_static() {
            crate::fatal_error(format_args!("the wrong kind of call for {method}"));
        }
        let (slots, mut slot) = (&t.block.extra_args, usize::from(receiver.is_some()));
        slots[0].set(receiver.map_or(0, |receiver| receiver.address() as u64));
        for parameter in method.parameters() {
            slots[slot].set(self.next(parameter.basic()));
            slot += parameter.basic().slots();
        }
        // SAFETY: every slot has been set since the last safepoint.
        unsafe { t.call_with_slots(method) }.map(|bits| Returned(method, bits))
    }
}

/// Defines the three forms of a function. The variadic one has `$fixed` arguments before the dots.
macro_rules! forms {
    ($fixed:tt, $variadic:ident, $list:ident, $array:ident, ($t:ident, $($argument:ident: $type:ty),+; $source:ident) -> $result:ty $body:block) => {
        #[unsafe(naked)]
        pub(super) unsafe extern "C" fn $variadic() {
            variadic_body!($fixed, $list)
        }

        entries! {
            pub(super) fn $list($t, $($argument: $type,)+ list: *mut VaList) -> $result {
                let $source = Source::List(list);
                $body
            }

            pub(super) fn $array($t, $($argument: $type,)+ array: *const u64) -> $result {
                let $source = Source::Array(array);
                $body
            }
        }
    };
}

forms!(3, call_virtual, call_virtual_v, call_virtual_a, (t, receiver: Obj, method: MethodRef; source) -> Returned {
    source.call(t, t.select(Class::of(receiver), method)?, Some(receiver))
});

forms!(4, call_nonvirtual, call_nonvirtual_v, call_nonvirtual_a, (t, receiver: Obj, _class: JObject, method: MethodRef; source) -> Returned {
    source.call(t, method, Some(receiver))
});

forms!(3, call_static, call_static_v, call_static_a, (t, _class: JObject, method: MethodRef; source) -> Returned {
    method.holder().initialize(t)?;
    source.call(t, method, None)
});

forms!(3, new_object, new_object_v, new_object_a, (t, class: ClassRef, method: MethodRef; source) -> Local {
    let object = allocate(t, class)?;
    source.call(t, method, Some(object.raw())).map(|_| object)
});

fn method_id(t: &Thread, class: ClassRef, name: Option<&CStr>, descriptor: &CStr, is_static: bool) -> Res<MethodId> {
    let (name, descriptor) = (name.unwrap_or(c"<init>").to_bytes(), descriptor.to_bytes());
    class.initialize(t)?;
    let found = if name.starts_with(b"<") {
        class.declared_method(name, descriptor)
    } else {
        class.find_method(name, descriptor)
    };
    found.filter(|method| method.is_static() == is_static).map(MethodId::of).ok_or_else(|| {
        let member = [&class.descriptor(), &b"."[..], name, descriptor].concat();
        t.throw(
            NO_SUCH_METHOD_ERROR,
            format_args!("{}{}", if is_static { "static " } else { "" }, mutf8::to_string(&member)),
        )
    })
}

entries! {
    pub(super) fn get_method_id(t, class: ClassRef, name: Option<&CStr>, descriptor: &CStr) -> MethodId {
        method_id(t, class, name, descriptor, false)
    }

    pub(super) fn get_static_method_id(t, class: ClassRef, name: Option<&CStr>, descriptor: &CStr) -> MethodId {
        method_id(t, class, name, descriptor, true)
    }
}
