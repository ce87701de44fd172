//! Functions that describe classes and modules.

use roya_classfile::Access;
use roya_jni::JObject;
use roya_runtime::{ClassRef, FieldRef, Loader, Local, MethodId, Thread, known, vm};
use roya_sync::InitStatus;

use crate::call::{Error, Out, Outcome, Text, class_of, functions, mirror_of, reference, references, running};
use crate::capabilities as can;

/// The bits of a class's status. Verification and preparation are one step here.
const LINKED: i32 = 3;
const INITIALIZED: i32 = 4;
const FAILED: i32 = 8;
const ARRAY: i32 = 16;
const PRIMITIVE: i32 = 32;

fn linked(t: &Thread, class: JObject) -> Outcome<ClassRef> {
    Some(class_of(t, class)?).filter(|class| class.is_linked()).ok_or(Error::ClassNotPrepared)
}

fn mirrors(t: &Thread, wanted: impl Fn(ClassRef) -> bool) -> Vec<Local> {
    let classes = vm().all_classes().into_iter().filter(|&class| !class.is_primitive() && wanted(class));
    classes.filter_map(|class| mirror_of(t, class)).collect()
}

functions! {
    fn loaded_classes(_, count: Out<i32>, result: Out<*mut JObject>) {
        result.set_array(&count, &references(|t| Ok(mirrors(t, |_| true)))?)
    }

    fn loader_classes(_, loader: JObject, count: Out<i32>, result: Out<*mut JObject>) {
        let classes = references(|t| {
            let loader = Loader::admit(t, loader.resolve(t))?;
            Ok(mirrors(t, |class| loader.find_loaded(class.element().name) == Some(class.element())))
        });
        result.set_array(&count, &classes?)
    }

    fn named_module(_, loader: JObject, package: Text, result: Out<JObject>) {
        result.set(reference(|t| {
            let loader = loader.resolve(t);
            if loader.is_some_and(|loader| !loader.is_instance_of(known().class_loader)) {
                return Err(Error::IllegalArgument);
            }
            let module = Loader::admit(t, loader)?.module_of(package.bytes()?).filter(|module| module.is_named());
            Ok(module.and_then(|module| module.object()))
        })?)
    }

    fn class_signature(_, class: JObject, signature: Out<*mut u8>, generic: Out<*mut u8>) {
        running(|t| {
            let class = class_of(t, class)?;
            let mut descriptor = class.descriptor();
            // The specification joins a hidden class's suffix with a dot.
            if let Some(joint) = descriptor.iter().rposition(|&byte| byte == b'+').filter(|_| class.element().is_hidden()) {
                descriptor[joint] = b'.';
            }
            signature.set_text(Some(&descriptor))?;
            generic.set_text(class.attributes().and_then(|attributes| attributes.signature()))
        })
    }

    fn class_loader(_, class: JObject, result: Out<JObject>) {
        result.set(reference(|t| Ok(class_of(t, class)?.loader.object()))?)
    }

    fn is_interface(_, class: JObject, result: Out<bool>) {
        running(|t| result.set(class_of(t, class)?.is_interface()))
    }

    fn is_array(_, class: JObject, result: Out<bool>) {
        running(|t| result.set(class_of(t, class)?.is_array()))
    }

    fn status(_, class: JObject, result: Out<i32>) {
        let class = running(|t| class_of(t, class))?;
        result.set(match class.initialization_status() {
            _ if class.is_primitive() => PRIMITIVE,
            _ if class.is_array() => ARRAY,
            InitStatus::Initialized => LINKED | INITIALIZED,
            InitStatus::Failed => LINKED | FAILED,
            _ => i32::from(class.is_linked()) * LINKED,
        })
    }

    fn modifiers(_, class: JObject, result: Out<i32>) {
        running(|t| class_of(t, class).and_then(|class| result.set((class.modifiers() | (class.access & Access::SUPER)).bits().into())))
    }

    fn source_file(env, class: JObject, result: Out<*mut u8>) {
        env.require(can::SOURCE_FILE_NAME)?;
        let name = running(|t| class_of(t, class))?.attributes().and_then(|attributes| attributes.source_file());
        result.set_text(Some(name.ok_or(Error::AbsentInformation)?))
    }

    fn debug_extension(env, class: JObject, result: Out<*mut u8>) {
        env.require(can::SOURCE_DEBUG_EXTENSION)?;
        let text = running(|t| class_of(t, class))?.attributes().and_then(|attributes| attributes.find(b"SourceDebugExtension"));
        result.set_text(Some(text.ok_or(Error::AbsentInformation)?))
    }

    fn version(_, class: JObject, minor: Out<i32>, major: Out<i32>) {
        let version = running(|t| class_of(t, class))?.view.ok_or(Error::AbsentInformation)?.version();
        minor.set(version.minor.into()).and(major.set(version.major.into()))
    }

    fn methods(_, class: JObject, count: Out<i32>, result: Out<*mut MethodId>) {
        result.set_array(&count, &running(|t| linked(t, class))?.methods.iter().map(MethodId::of).collect::<Vec<_>>())
    }

    fn fields(_, class: JObject, count: Out<i32>, result: Out<*mut FieldRef>) {
        result.set_array(&count, &running(|t| linked(t, class))?.fields.iter().collect::<Vec<_>>())
    }

    fn interfaces(_, class: JObject, count: Out<i32>, result: Out<*mut JObject>) {
        let interfaces = references(|t| {
            let class = linked(t, class)?;
            Ok(class.interfaces.iter().filter(|_| !class.is_array()).map(|interface| interface.mirror()).collect())
        });
        result.set_array(&count, &interfaces?)
    }

    fn modules(_, count: Out<i32>, result: Out<*mut JObject>) {
        let modules = references(|_| {
            // Taking a class's mirror keeps its loader, and so the loader's modules, through a marking that is under way.
            let kept = vm().all_classes().into_iter().filter(|class| class.mirror_slot().get_weak().is_some());
            let mut loaders: Vec<_> = kept.map(|class| class.loader).collect();
            loaders.sort_unstable_by_key(|&loader| std::ptr::from_ref(loader));
            loaders.dedup();
            let modules = loaders.into_iter().flat_map(|loader| loader.named_modules().into_iter().chain([loader.unnamed_module()]));
            Ok(modules.filter_map(|module| module.object()).collect())
        });
        result.set_array(&count, &modules?)
    }
}
