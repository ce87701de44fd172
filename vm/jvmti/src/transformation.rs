//! Letting agents change class files: as they are loaded, and afterwards.

use std::borrow::Cow;
use std::ffi::{CString, c_char};

use roya_classfile::mutf8;
use roya_jni::{Env, JObject, in_native};
use roya_runtime::class::{Definition, Refusal, Transformed, package_of};
use roya_runtime::{ClassRef, Loader, Local, Res, Thread, known, vm};

use crate::call::{Error, Items, Out, Outcome, class_of, functions, mirror_of, running};
use crate::capabilities as can;
use crate::environment::{self, Environment, listeners};
use crate::events::{Event, is_posted, require_live};
use crate::{execution, threads};

type Handle = Option<Local>;
type Hook =
    extern "C" fn(&Environment, Env, Handle, Handle, *const c_char, Handle, i32, *const u8, Out<i32>, Out<*mut u8>);

/// Passes a class file through the agents that can retransform, or through those that cannot.
fn pass<'a>(
    t: &Thread,
    definition: &Definition,
    redefined: Option<ClassRef>,
    retransforming: bool,
    mut bytes: Cow<'a, [u8]>,
) -> Cow<'a, [u8]> {
    if !is_posted(Event::ClassFileLoadHook) {
        return bytes;
    }
    let name = definition.name.and_then(|name| CString::new(name).ok());
    for (environment, hook) in listeners(Event::ClassFileLoadHook, threads::current_of(t).map(threads::id)) {
        if environment.has(can::RETRANSFORM) != retransforming {
            continue;
        }
        // SAFETY: the agent gave this function for the event.
        let hook: Hook = unsafe { std::mem::transmute(hook) };
        let (mut length, mut changed) = (0, std::ptr::null_mut());
        t.scope(|| {
            let own = |object: Handle| object.map(|object| t.local(object.raw()));
            let (class, loader) = (redefined.and_then(|class| mirror_of(t, class)), own(definition.loader.object()));
            let (name, domain) =
                (name.as_deref().map_or(std::ptr::null(), |name| name.as_ptr()), own(definition.protection_domain));
            let (size, results) = (bytes.len() as i32, (Out::of(&mut length), Out::of(&mut changed)));
            in_native(t, |env| {
                hook(environment, env, class, loader, name, domain, size, bytes.as_ptr(), results.0, results.1)
            });
        });
        t.clear_exception();
        if !changed.is_null() {
            // SAFETY: the agent got that many bytes from `Allocate`, and has handed them over.
            unsafe {
                bytes = Cow::Owned(std::slice::from_raw_parts(changed, length.max(0) as usize).to_vec());
                libc::free(changed.cast());
            }
        }
    }
    bytes
}

/// What an agent adds to a class of a named module may call the agent's own classes, which are in unnamed ones.
fn let_module_read_agents(t: &Thread, definition: &Definition) -> Res<()> {
    let module = definition.name.and_then(|name| definition.loader.module_of(package_of(name)));
    let Some((module, object)) = module.filter(|it| it.is_named()).and_then(|it| Some((it, it.object()?))) else {
        return Ok(());
    };
    let loaders = t.boot_class("jdk/internal/loader/ClassLoaders")?;
    let application = t.invoke_static(loaders, "appClassLoader", "()Ljava/lang/ClassLoader;", &[])?.obj();
    let unnamed = [vm().boot_loader, Loader::of(t, application)].map(|loader| loader.unnamed_module());
    if unnamed.iter().all(|other| module.reads(other)) {
        return Ok(());
    }
    // The VM's edges come first: telling the JDK loads classes, which agents may change in turn.
    unnamed.into_iter().for_each(|other| module.add_reads(Some(other)));
    let modules = t.boot_class("jdk/internal/module/Modules")?;
    t.invoke_static(modules, "transformedByAgent", "(Ljava/lang/Module;)V", &[object.into()]).map(drop)
}

/// `None` if no agent changes the class file.
fn transform(
    t: &Thread,
    definition: &Definition,
    redefined: Option<ClassRef>,
    bytes: &[u8],
) -> Res<Option<Transformed>> {
    let base = pass(t, definition, redefined, false, Cow::Borrowed(bytes));
    let transformed = match (pass(t, definition, redefined, true, Cow::Borrowed(&base)), &base) {
        (Cow::Owned(bytes), _) => Transformed { bytes, base: Some(base.to_vec()) },
        (_, Cow::Owned(bytes)) => Transformed { bytes: bytes.clone(), base: None },
        _ => return Ok(None),
    };
    let_module_read_agents(t, definition)?;
    Ok(Some(transformed))
}

pub fn watch_definitions() {
    roya_runtime::class::TRANSFORMER.get_or_init(|| |t, definition, bytes| transform(t, definition, None, bytes));
}

fn is_modifiable(class: ClassRef) -> bool {
    class.view.is_some() && !class.is_hidden()
}

/// Replaces the code of each class by what `make` returns for it.
fn replace<T>(
    t: &Thread,
    requests: &[T],
    class: impl Fn(&T) -> JObject,
    make: impl Fn(&T, ClassRef, &Definition) -> Outcome<Transformed>,
) -> Outcome {
    let changes = requests.iter().map(|request| {
        let class =
            Some(class_of(t, class(request))?).filter(|&class| is_modifiable(class)).ok_or(Error::UnmodifiableClass)?;
        let protection_domain = class.mirror().get_ref(t, known().fields.class_protection_domain);
        let definition = Definition { name: Some(class.name), protection_domain, ..Definition::new(class.loader) };
        let transformed = make(request, class, &definition)?;
        let_module_read_agents(t, &definition)?;
        Ok((class, transformed))
    });
    let changes = changes.collect::<Outcome<Vec<_>>>()?;
    vm().redefine(t, &changes).map_err(|(class, refusal)| {
        roya_log::log!(Info, [Redefine, Class], "{} was not redefined: {refusal:?}", mutf8::dotted(class.name));
        match refusal {
            Refusal::Format(_) => Error::InvalidClassFormat,
            Refusal::Version => Error::UnsupportedVersion,
            Refusal::Verification(_) => Error::FailsVerification,
            Refusal::Name => Error::NamesDiffer,
            Refusal::Hierarchy => Error::HierarchyChanged,
            Refusal::ClassModifiers => Error::ClassModifiersChanged,
            Refusal::ClassAttribute => Error::ClassAttributeChanged,
            Refusal::Fields => Error::SchemaChanged,
            Refusal::MethodAdded => Error::MethodAdded,
            Refusal::MethodDeleted => Error::MethodDeleted,
            Refusal::MethodModifiers => Error::MethodModifiersChanged,
            Refusal::Metaspace => Error::OutOfMemory,
        }
    })?;
    // A position in the old code means nothing in the new.
    let is_replaced = |class| changes.iter().any(|&(replaced, _)| replaced == class);
    if environment::all().iter().filter(|env| env.clear_breakpoints(is_replaced)).count() > 0 {
        execution::requests_changed(t);
    }
    Ok(())
}

/// A `jvmtiClassDefinition`.
#[repr(C)]
pub struct Replacement {
    class: JObject,
    length: i32,
    bytes: Items<u8>,
}

functions! {
    fn is_modifiable_class(_, class: JObject, result: Out<bool>) {
        running(|t| result.set(is_modifiable(class_of(t, class)?)))
    }

    fn redefine(env, count: i32, replacements: Items<Replacement>) {
        require_live().and(env.require(can::REDEFINE))?;
        running(|t| {
            replace(t, replacements.get(count)?, |replacement| replacement.class, |replacement, class, definition| {
                let bytes = replacement.bytes.get(replacement.length)?;
                Ok(transform(t, definition, Some(class), bytes)?.unwrap_or_else(|| Transformed { bytes: bytes.to_vec(), base: None }))
            })
        })
    }

    fn retransform(env, count: i32, classes: Items<JObject>) {
        require_live().and(env.require(can::RETRANSFORM))?;
        running(|t| {
            replace(t, classes.get(count)?, |&class| class, |_, class, definition| {
                let base = class.base_class_file();
                Ok(Transformed { bytes: pass(t, definition, Some(class), true, Cow::Borrowed(base)).into_owned(), base: Some(base.to_vec()) })
            })
        })
    }
}
