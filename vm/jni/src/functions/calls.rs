//! Calling Java methods, with arguments that are variadic, in a `va_list` (`_v`) or in an array (`_a`).

use std::ffi::CStr;

use roya_classfile::{BasicType, mutf8};
use roya_runtime::exceptions::NO_SUCH_METHOD_ERROR;
use roya_runtime::{ClassRef, Local, MethodRef, Res, Thread, Value};
use smallvec::SmallVec;

use super::objects::allocate;
use crate::native_call::{from_c, is_float};
use crate::x64::{VaList, variadic_body};
use crate::{JObject, entries};

/// Where C has put the arguments, which it owes to match the method's descriptor.
enum Source {
    List(*mut VaList),
    Array(*const u64),
}

impl Source {
    fn next(&mut self, basic: BasicType) -> u64 {
        // SAFETY: there is one more argument, of this type.
        unsafe {
            match self {
                Source::List(list) if basic == BasicType::Float => {
                    (f64::from_bits((**list).next(true)) as f32).to_bits().into()
                }
                Source::List(list) => (**list).next(is_float(basic)),
                Source::Array(next) => std::mem::replace(next, next.add(1)).read(),
            }
        }
    }

    fn arguments(mut self, t: &Thread, method: MethodRef, receiver: Option<Local>) -> SmallVec<[Value; 8]> {
        let parameters =
            method.parameters().map(|parameter| from_c(t, parameter.basic(), self.next(parameter.basic())));
        receiver.map(Value::from).into_iter().chain(parameters).collect()
    }
}

fn construct(t: &Thread, class: ClassRef, constructor: MethodRef, source: Source) -> Res<Local> {
    let object = allocate(t, class)?;
    t.call(constructor, &source.arguments(t, constructor, Some(object))).map(|_| object)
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

forms!(3, call_virtual, call_virtual_v, call_virtual_a, (t, receiver: Local, method: MethodRef; source) -> Value {
    t.call_virtual(method, &source.arguments(t, method, Some(receiver)))
});

forms!(4, call_nonvirtual, call_nonvirtual_v, call_nonvirtual_a, (t, receiver: Local, _class: JObject, method: MethodRef; source) -> Value {
    t.call(method, &source.arguments(t, method, Some(receiver)))
});

forms!(3, call_static, call_static_v, call_static_a, (t, _class: JObject, method: MethodRef; source) -> Value {
    method.holder().initialize(t)?;
    t.call(method, &source.arguments(t, method, None))
});

forms!(3, new_object, new_object_v, new_object_a, (t, class: ClassRef, method: MethodRef; source) -> Local {
    construct(t, class, method, source)
});

fn method_id(
    t: &Thread,
    class: ClassRef,
    name: Option<&CStr>,
    descriptor: &CStr,
    is_static: bool,
) -> Res<Option<MethodRef>> {
    let (name, descriptor) = (name.unwrap_or(c"<init>").to_bytes(), descriptor.to_bytes());
    class.initialize(t)?;
    let found = if name.starts_with(b"<") {
        class.declared_method(name, descriptor)
    } else {
        class.find_method(name, descriptor)
    };
    found.filter(|method| method.is_static() == is_static).map(Some).ok_or_else(|| {
        let member = [&class.descriptor(), &b"."[..], name, descriptor].concat();
        t.throw(
            NO_SUCH_METHOD_ERROR,
            format_args!("{}{}", if is_static { "static " } else { "" }, mutf8::to_string(&member)),
        )
    })
}

entries! {
    pub(super) fn get_method_id(t, class: ClassRef, name: Option<&CStr>, descriptor: &CStr) -> Option<MethodRef> {
        method_id(t, class, name, descriptor, false)
    }

    pub(super) fn get_static_method_id(t, class: ClassRef, name: Option<&CStr>, descriptor: &CStr) -> Option<MethodRef> {
        method_id(t, class, name, descriptor, true)
    }
}
