//! Deriving a class from a class file (JVMS 5.3.5).

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::atomic::Ordering;

use roya_classfile::{ClassFile, ClassView, ParseOptions, mutf8};
use roya_log::log;

use super::build::{Blueprint, build};
use super::candidate::Candidate;
use super::verified::{self, VerifiedClasses};
use super::{Class, ClassRef, Lookup, TRANSFORMER, mirror, package_of, text};
use crate::exceptions::*;
use crate::loader::{Found, LoaderKind, LoaderRef, Space};
use crate::{Local, Res, Thread, metaspace, vm};

/// A request to define a class.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub loader: LoaderRef,
    /// The internal name that the class must have; or, for a hidden class, that it is given.
    pub name: Option<&'a [u8]>,
    pub protection_domain: Option<Local>,
    pub class_data: Option<Local>,
    /// For the log.
    pub source: Option<&'a str>,
    pub hidden: Option<Hidden>,
    /// Heed the JDK's annotations even though the loader is not one of the JDK's.
    pub privileged: bool,
}

#[derive(Clone, Copy)]
pub struct Hidden {
    /// The host of the nest that it joins. Otherwise it is its own.
    pub nest_host: Option<ClassRef>,
    /// Unloaded only with its loader.
    pub strong: bool,
}

/// A class file.
#[derive(Clone, Copy)]
struct Input<'a> {
    bytes: &'a [u8],
    /// `bytes`, if they last as long as the class will.
    kept: Option<&'static [u8]>,
    lookup: Option<Lookup>,
}

impl Definition<'_> {
    pub fn new(loader: LoaderRef) -> Self {
        Definition {
            loader,
            name: None,
            protection_domain: None,
            class_data: None,
            source: None,
            hidden: None,
            privileged: false,
        }
    }

    /// `bytes` must not be in the Java heap, nor change meanwhile. The handle is to the class's mirror: an unloadable
    /// hidden class lasts only while something holds that.
    pub fn define(&self, t: &Thread, bytes: &[u8]) -> Res<(ClassRef, Local)> {
        if !make_room(bytes.len()) {
            return Err(t.throw_out_of_memory("Metaspace"));
        }
        t.admit_slots()?;
        self.loader.space.slots.hold();
        let own_space = OnceCell::new();
        let space = || match self.hidden {
            Some(Hidden { strong: false, .. }) => *own_space.get_or_init(|| {
                let space = Space::register(true);
                space.slots.hold();
                space.hold(self.loader.object());
                space
            }),
            _ => self.loader.space,
        };
        let checked = self.loader.must_verify() && !self.privileged;
        let lookup = self.is_worth_archiving().then(|| Lookup::by_content(bytes, checked)).flatten();
        let result = t.scope(|| self.derive(t, space, Input { bytes, kept: None, lookup }, checked));
        let result = match result {
            Ok((class, true)) => Ok((class, t.local(class.mirror().raw()))),
            Ok((first, false)) => Err(duplicate(t, self.loader, first)),
            Err(thrown) => Err(thrown),
        };
        own_space.get().inspect(|space| space.slots.release());
        self.loader.space.slots.release();
        result
    }

    /// Whether the class comes from a file of the application's, which a later run is likely to load again.
    fn is_worth_archiving(&self) -> bool {
        let is_from_file = self.source.is_some_and(|source| source.starts_with("file:") || source.starts_with("jar:"));
        is_from_file && self.hidden.is_none() && self.is_applications()
    }

    fn is_applications(&self) -> bool {
        !self.privileged && matches!(self.loader.kind, LoaderKind::Application | LoaderKind::User)
    }

    /// Threads may race to load a boot class; all get the one that was defined first.
    pub(crate) fn define_from_boot_path(&self, t: &Thread, found: &Found) -> Res<ClassRef> {
        let flags = &vm().options.runtime;
        let checked = flags.bytecode_verification_local || (found.path.is_some() && flags.bytecode_verification_remote);
        let kept = if let Cow::Borrowed(bytes) = found.bytes { Some(bytes) } else { None };
        let input = Input { bytes: &found.bytes, kept, lookup: found.lookup };
        Ok(self.derive(t, || self.loader.space, input, checked)?.0)
    }

    /// Returns the class that now has the name, and whether that is the new one.
    fn derive(
        &self,
        t: &Thread,
        space: impl FnOnce() -> &'static Space,
        input: Input,
        checked: bool,
    ) -> Res<(ClassRef, bool)> {
        let vm = vm();
        let transformer = TRANSFORMER.get().filter(|_| self.hidden.is_none());
        let transformed = transformer.map(|transform| transform(t, self, input.bytes)).transpose()?.flatten();
        let Input { bytes, kept, lookup } =
            transformed.as_ref().map_or(input, |it| Input { bytes: &it.bytes, kept: None, lookup: None });
        let checked = checked || (transformed.is_some() && vm.options.runtime.bytecode_verification_remote);
        let (parsed, verified) = (lookup.and_then(|lookup| lookup.parsed), VerifiedClasses::get().filter(|_| checked));
        let digest = parsed.and_then(|parsed| parsed.digest).or_else(|| verified.map(|_| verified::digest(bytes)));
        let is_well_formed =
            || verified.zip(digest).is_some_and(|(record, digest)| record.has_passed_format_checks(&digest));
        let options = parse_options(
            checked && parsed.is_none() && !is_well_formed(),
            self.name.filter(|_| self.hidden.is_none()),
        );
        let file;
        let (view, offsets) = match parsed {
            Some(parsed) => (parsed.view, &[][..]),
            None => {
                file = ClassFile::parse(bytes, options)
                    .map_err(|error| t.throw(error.kind.class_name(), error.message))?;
                (file.view(), file.offsets())
            }
        };
        if let Some(expected) = options.name.filter(|&expected| expected != view.name()) {
            let message = format_args!("{} (wrong name: {})", text(expected), text(view.name()));
            return Err(t.throw(NO_CLASS_DEF_FOUND_ERROR, message));
        }
        let name = self.name.unwrap_or(view.name());
        let is_jdk = matches!(self.loader.kind, LoaderKind::Boot | LoaderKind::Platform);
        if !is_jdk && name.starts_with(b"java/") {
            return Err(t.throw(SECURITY, format_args!("Prohibited package name: {}", mutf8::dotted(package_of(name)))));
        }
        let (superclass, interfaces) = self.load_parents(t, view)?;
        if let Some(first) = self.loader.find_loaded(name).filter(|_| self.hidden.is_none()) {
            return Ok((first, false));
        }

        let is_early = self.loader.is_boot() && vm.java_base.object().is_none();
        let module = self
            .loader
            .claim_package(package_of(name), if is_early { vm.java_base } else { self.loader.unnamed_module() });
        let (loader, hidden) = (self.loader, self.hidden.is_some());
        let candidate = Candidate { name, view, loader, module, superclass, interfaces: &interfaces, hidden };
        // These rules are no part of verification, so an application's classes are held to them without it too.
        let checks_access = checked || (self.is_applications() && input.kept.is_none());
        let methods = candidate.check(parsed, checks_access).map_err(|problem| problem.throw(t))?;

        // The arena never shrinks, so it gets nothing before the failures that a program may repeat at will.
        let space = space();
        let keep = || ClassView::new(kept.unwrap_or_else(|| space.arena.copy(bytes)), space.arena.copy(offsets));
        let view = parsed.map_or_else(keep, |parsed| parsed.view);
        let name = match self.hidden {
            Some(_) => {
                let suffix = format!("+{:#018x}", view.pool().bytes().as_ptr() as usize);
                space.arena.copy(&[name, suffix.as_bytes()].concat())
            }
            None => view.name(),
        };
        let blueprint = Blueprint {
            name,
            view,
            parsed,
            loader,
            space,
            module,
            superclass,
            interfaces: space.arena.copy(&interfaces),
            hidden,
            privileged: is_jdk || self.privileged,
            untrusted: checked,
        };
        let (class, overridden) = build(&blueprint, methods);
        digest.inspect(|&digest| _ = class.state.file_digest.set(digest));
        if let Some(base) = transformed.and_then(|transformed| transformed.base) {
            class.set_base_class_file(&base);
        }
        if let Some(hidden) = self.hidden {
            hidden.nest_host.inspect(|&host| space.depend_on(host));
            Class::set_link(&class.state.nest_host, Some(hidden.nest_host.unwrap_or(class)));
        }
        if vm.known.get().is_some() {
            mirror::create(t, class, self.protection_domain, self.class_data)?;
        }
        let winner = self.publish(class, &overridden).map_err(|problem| problem.throw(t))?;
        if winner == class {
            class.catch_up_with_module(t);
            lookup.inspect(|lookup| lookup.note(class));
            self.announce(t, class)?;
        }
        Ok((winner, winner == class))
    }

    fn load_parents(&self, t: &Thread, view: ClassView) -> Res<(Option<ClassRef>, Vec<ClassRef>)> {
        // Nothing can name a hidden class, so it is in no cycle.
        let load = |parent| match self.hidden {
            Some(_) => self.loader.load(t, parent),
            None => self.loader.load_parent(t, view.name(), parent),
        };
        let interfaces = view.interfaces().map(|index| load(view.pool().class_name(index))).collect::<Res<_>>()?;
        Ok((view.super_name().map(load).transpose()?, interfaces))
    }

    fn publish(&self, class: ClassRef, overridden: &[super::MethodRef]) -> Result<ClassRef, Problem> {
        let _hierarchy = vm().hierarchy.lock();
        if let Some(first) = self.loader.find_loaded(class.name) {
            return Ok(first);
        }
        class.space.adopt(&[class]);
        class.join_hierarchy(overridden);
        if let Some(compiler) = vm().compiler() {
            compiler.class_added(class);
        }
        if class.is_hidden() { Ok(class) } else { self.loader.record(class) }
    }

    fn announce(&self, t: &Thread, class: ClassRef) -> Res<()> {
        vm().classes_loaded.fetch_add(1, Ordering::Relaxed);
        match (self.source, &class.module.name) {
            (None, Some(module)) => log!(Info, [Class, Load], "{class} source: jrt:/{module}"),
            (source, _) => log!(Info, [Class, Load], "{class} source: {}", source.unwrap_or("__JVM_DefineClass__")),
        }
        crate::observer::notify(|observer| observer.class_loaded(t, class));
        // Some programs read the list that this adds to.
        if let Some(loader) = self.loader.object().filter(|_| !class.is_hidden()) {
            let add = t.method(crate::known().class_loader, "addClass", "(Ljava/lang/Class;)V")?;
            t.call(add, &[loader.into(), class.mirror().into()])?;
        }
        Ok(())
    }
}

pub(super) fn parse_options(checked: bool, name: Option<&[u8]>) -> ParseOptions<'_> {
    ParseOptions {
        checked,
        max_major: vm().release.class_version(),
        enable_preview: vm().options.runtime.enable_preview,
        name,
    }
}

impl crate::Loader {
    /// Whether its classes get format checks and verification.
    pub(crate) fn must_verify(&self) -> bool {
        let flags = &vm().options.runtime;
        match self.kind {
            LoaderKind::Boot => flags.bytecode_verification_local,
            LoaderKind::Reflection => false,
            _ => flags.bytecode_verification_remote || flags.bytecode_verification_local,
        }
    }
}

/// Whether class files of this size fit within the limit on metadata. Collects if they do not, or when metadata has
/// grown enough for unloading to be worth a look.
pub(super) fn make_room(class_bytes: usize) -> bool {
    static THRESHOLD: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let flags = &vm().options.runtime;
    let limit = flags.max_metaspace_size.min(metaspace::capacity());
    let needed = || metaspace::committed() + 2 * class_bytes;
    if needed() > limit {
        crate::heap::collect_for_metadata(true);
        return needed() <= limit;
    }
    if !vm().heap.admit(2 * class_bytes) {
        return false;
    }
    // It follows the use down, since a concurrent cycle unloads long after it was asked for.
    if needed() > THRESHOLD.fetch_min(needed() * 3 / 2, Ordering::Relaxed).max(flags.metaspace_size) {
        // Permanent metadata alone is no reason to pause.
        if Space::unloadable_bytes() * 4 > needed() {
            crate::heap::collect_for_metadata(false);
        }
        THRESHOLD.store(needed() * 3 / 2, Ordering::Relaxed);
    }
    true
}

/// `loader` may only have initiated the loading of `class`.
fn duplicate(t: &Thread, loader: LoaderRef, class: ClassRef) -> Thrown {
    let (kind, origin) = (class.kind_name(), crate::loader::describe_lineage(&[class]));
    t.throw(
        LINKAGE_ERROR,
        format_args!("loader {loader} attempted duplicate {kind} definition for {class}. ({origin})"),
    )
}
