//! Classes, reflection objects, and registering natives.

use std::ffi::{CStr, c_char};

use roya_classfile::mutf8;
use roya_log::log;
use roya_reflect::{field_of, method_of, reflect_field, reflect_method};
use roya_runtime::class::Definition;
use roya_runtime::exceptions::{NO_CLASS_DEF_FOUND_ERROR, NO_SUCH_METHOD_ERROR};
use roya_runtime::{Class, ClassRef, FieldRef, Loader, LoaderRef, Local, MethodId, MethodRef, Res, Thread, known};

use crate::convert::Done;
use crate::{JObject, entries, linking, native_call};

/// `JNINativeMethod`.
#[repr(C)]
pub(super) struct Registration {
    name: *const c_char,
    descriptor: *const c_char,
    function: usize,
}

/// The loader that `FindClass` uses: that of the calling native method, or of the class whose library is being
/// loaded, or else the system loader.
fn calling_loader(t: &Thread) -> Res<LoaderRef> {
    let Some(caller) = t.activations().next().map(|frame| frame.method.holder()) else {
        let loader = t.invoke_static(known().class_loader, "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
        return Ok(Loader::of(t, loader.obj()));
    };
    if caller.name != b"jdk/internal/loader/NativeLibraries" {
        return Ok(caller.loader);
    }
    let class = t.invoke_static(caller, "getFromClass", "()Ljava/lang/Class;", &[])?.obj();
    Ok(class.map_or(caller, Class::of_mirror).loader)
}

fn register(t: &Thread, class: ClassRef, name: &[u8], descriptor: &[u8], function: usize) -> Res<()> {
    let refuse = |problem| {
        let signature = mutf8::to_string(&[name, descriptor].concat()).into_owned();
        t.throw(NO_SUCH_METHOD_ERROR, format_args!("Method '{class}.{signature}' {problem}"))
    };
    let method = class.find_method(name, descriptor).ok_or_else(|| refuse("name or signature does not match"))?;
    if !method.is_native() {
        return Err(refuse("is not declared as native"));
    }
    log!(Debug, [Jni, Resolve], "[Registering JNI native method {class}.{}]", mutf8::to_string(name));
    if function == 0 || linking::builtin(method).is_some() {
        method.unbind();
    } else {
        method.bind(native_call::calling(method, function));
    }
    Ok(())
}

entries! {
    pub(super) fn define_class(t, name: Option<&CStr>, loader: Option<Local>, bytes: *const u8, length: i32) -> ClassRef {
        // SAFETY: C passes that many bytes.
        let bytes = if length > 0 { unsafe { std::slice::from_raw_parts(bytes, length as usize) } } else { &[] };
        Definition { name: name.map(CStr::to_bytes), ..Definition::new(Loader::admit(t, loader)?) }.define(t, bytes).map(|(class, _)| class)
    }

    pub(super) fn find_class(t, name: Option<&CStr>) -> ClassRef {
        let name = name.ok_or_else(|| t.throw(NO_CLASS_DEF_FOUND_ERROR, "No class name given"))?.to_bytes();
        let name = name.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";")).unwrap_or(name);
        let class = calling_loader(t)?.load(t, name)?;
        class.initialize(t).map(|()| class)
    }

    pub(super) fn get_superclass(_, class: ClassRef) -> Option<ClassRef> {
        Ok(class.superclass.filter(|_| !class.is_interface()))
    }

    pub(super) fn is_assignable_from(_, class: ClassRef, target: ClassRef) -> bool {
        Ok(class.is_subtype_of(target))
    }

    pub(super) fn get_module(t, class: ClassRef) -> Option<Local> {
        Ok(class.mirror().get_ref(t, known().fields.class_module))
    }

    pub(super) fn from_reflected_method(t, method: Local) -> MethodId {
        let method = method_of(t, method)?;
        method.holder().initialize(t).map(|()| MethodId::of(method))
    }

    pub(super) fn from_reflected_field(t, field: Local) -> Option<FieldRef> {
        let field = field_of(t, field)?;
        field.holder().initialize(t).map(|()| Some(field))
    }

    pub(super) fn to_reflected_method(t, _class: JObject, method: MethodRef) -> Local {
        reflect_method(t, method)
    }

    pub(super) fn to_reflected_field(t, _class: JObject, field: FieldRef) -> Local {
        reflect_field(t, field)
    }

    pub(super) fn register_natives(t, class: ClassRef, methods: *const Registration, count: i32) -> Done {
        for index in 0..count.max(0) as usize {
            // SAFETY: C passes that many entries, each with two strings.
            let (name, descriptor, function) = unsafe {
                let method = &*methods.add(index);
                (CStr::from_ptr(method.name), CStr::from_ptr(method.descriptor), method.function)
            };
            register(t, class, name.to_bytes(), descriptor.to_bytes(), function)?;
        }
        Ok(Done)
    }

    pub(super) fn unregister_natives(_, class: ClassRef) -> Done {
        class.methods.iter().filter(|method| method.is_native()).for_each(|method| method.unbind());
        Ok(Done)
    }
}
