//! Functions that describe classes and methods.

use roya_jni::JObject;
use roya_runtime::{ClassRef, Loader, Local, MethodRef, Thread, known, vm};

use crate::call::{Error, Out, Outcome, Text, class_of, functions, mirror_of, running, running_for_references};

fn list(t: &Thread, count: &Out<i32>, result: &Out<*mut Option<Local>>, wanted: impl Fn(ClassRef) -> bool) -> Outcome {
    let classes = vm().all_classes().into_iter().filter(|&class| !class.is_primitive() && wanted(class));
    result.set_array(count, &classes.map(|class| mirror_of(t, class)).collect::<Vec<_>>())
}

functions! {
    fn loaded_classes(_, count: Out<i32>, result: Out<*mut Option<Local>>) {
        running_for_references(|t| list(t, &count, &result, |_| true))
    }

    fn loader_classes(_, loader: JObject, count: Out<i32>, result: Out<*mut Option<Local>>) {
        running_for_references(|t| {
            let loader = Loader::of(t, loader.resolve(t));
            list(t, &count, &result, |class| loader.find_loaded(class.element().name) == Some(class.element()))
        })
    }

    fn named_module(_, loader: JObject, package: Text, result: Out<Option<Local>>) {
        running_for_references(|t| {
            let loader = loader.resolve(t);
            if loader.is_some_and(|loader| !loader.is_instance_of(known().class_loader)) {
                return Err(Error::IllegalArgument);
            }
            let module = Loader::of(t, loader).module_of(package.bytes()?).filter(|module| module.is_named());
            result.set(module.and_then(|module| module.object()).map(|object| t.local(object.raw())))
        })
    }

    fn class_signature(_, class: JObject, signature: Out<*mut u8>, generic: Out<*mut u8>) {
        running(|t| {
            let class = class_of(t, class)?;
            signature.set_text(Some(&class.descriptor()))?;
            generic.set_text(class.attributes().and_then(|attributes| attributes.signature()))
        })
    }

    fn class_loader(_, class: JObject, result: Out<Option<Local>>) {
        running_for_references(|t| result.set(class_of(t, class)?.loader.object().map(|object| t.local(object.raw()))))
    }

    fn is_interface(_, class: JObject, result: Out<bool>) {
        running(|t| result.set(class_of(t, class)?.is_interface()))
    }

    fn is_array(_, class: JObject, result: Out<bool>) {
        running(|t| result.set(class_of(t, class)?.is_array()))
    }

    fn method_name(_, method: Option<MethodRef>, name: Out<*mut u8>, descriptor: Out<*mut u8>, generic: Out<*mut u8>) {
        let method = method.ok_or(Error::InvalidMethod)?;
        name.set_text(Some(method.name()))?;
        descriptor.set_text(Some(method.descriptor()))?;
        generic.set_text(method.info().and_then(|info| info.attributes.signature()))
    }

    fn method_class(_, method: Option<MethodRef>, result: Out<Option<Local>>) {
        running_for_references(|t| result.set(mirror_of(t, method.ok_or(Error::InvalidMethod)?.holder())))
    }

    fn method_modifiers(_, method: Option<MethodRef>, result: Out<i32>) {
        result.set(method.ok_or(Error::InvalidMethod)?.access.bits().into())
    }
}
