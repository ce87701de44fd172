//! Loading a class by name (JVMS 5.3).

use roya_classfile::{BasicType, FieldType, mutf8};

use super::{Loader, LoaderRef};
use crate::class::{Definition, package_of, text};
use crate::exceptions::{CLASS_NOT_FOUND, LINKAGE_ERROR, NO_CLASS_DEF_FOUND_ERROR};
use crate::{Class, ClassRef, Problem, Res, Thread, known, strings, vm};

const MAX_DIMENSIONS: usize = 255;

/// Splits an array class's name into its dimensions and its element type.
fn array_parts(name: &[u8]) -> Option<(usize, FieldType<'_>)> {
    let dimensions = name.iter().take_while(|&&byte| byte == b'[').count();
    let element = &name[dimensions..];
    let is_valid = match element {
        [b'L', inner @ .., b';'] => !inner.is_empty() && inner[0] != b'[' && !inner.contains(&b';'),
        [letter] => b"ZBCSIJFD".contains(letter),
        _ => false,
    };
    (is_valid && dimensions <= MAX_DIMENSIONS).then_some((dimensions, FieldType(element)))
}

impl Loader {
    /// Loads a class or an array class by its internal name. `None` if there is no such class, except that
    /// a `ClassLoader` says so by its own `ClassNotFoundException`.
    pub fn try_load(&'static self, t: &Thread, name: &[u8]) -> Res<Option<ClassRef>> {
        if name.first() == Some(&b'[') {
            let Some((dimensions, element)) = array_parts(name) else { return Ok(None) };
            let element = match element.class_name() {
                Some(name) => self.try_load(t, name)?,
                None => Some(known().primitive(element.basic())),
            };
            return element
                .map(|element| (0..dimensions).try_fold(element, |class, _| class.array_class(t)))
                .transpose();
        }
        match self.find_loaded(name) {
            Some(class) => Ok(Some(class)),
            None if self.is_boot() => t.scope(|| self.load_from_boot_path(t, name)),
            None => t.scope(|| self.ask_java(t, name)),
        }
    }

    /// Loads a class as resolution does: failing to find it is a `NoClassDefFoundError`.
    pub fn load(&'static self, t: &Thread, name: &[u8]) -> Res<ClassRef> {
        match self.try_load(t, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => Err(t.throw(NO_CLASS_DEF_FOUND_ERROR, text(name))),
            Err(thrown) if t.exception_is(CLASS_NOT_FOUND) => {
                Err(t.throw_named(NO_CLASS_DEF_FOUND_ERROR, Some(&text(name)), Some(t.catch(thrown))))
            }
            Err(thrown) => Err(thrown),
        }
    }

    /// The class that a field descriptor, or `V`, names.
    pub fn load_type(&'static self, t: &Thread, descriptor: FieldType) -> Res<ClassRef> {
        match descriptor.class_name() {
            Some(name) if descriptor.basic() == BasicType::Reference => self.load(t, name),
            _ => Ok(known().primitive(descriptor.basic())),
        }
    }

    /// What [`load`](Loader::load) would return, if that is certain without loading anything. Reaches no safepoint.
    pub fn peek(&self, name: &[u8]) -> Option<ClassRef> {
        if name.first() == Some(&b'[') {
            let (dimensions, element) = array_parts(name)?;
            let element = element
                .class_name()
                .map_or_else(|| Some(known().primitive(element.basic())), |name| self.peek(name))?;
            return (0..dimensions).try_fold(element, |class, _| class.existing_array_class());
        }
        self.find_loaded(name).or_else(|| vm().boot_loader.find_loaded(name).filter(|_| self.leaves_to_boot(name)))
    }

    fn load_from_boot_path(&'static self, t: &Thread, name: &[u8]) -> Res<Option<ClassRef>> {
        let (vm, package) = (vm(), package_of(name));
        // Until the module system has defined it, `java.base` is all that there is.
        let module = self.module_of(package).or_else(|| vm.java_base.object().is_none().then_some(vm.java_base));
        let found = match module.and_then(|module| module.name.as_deref()) {
            Some(module) => vm.boot_path.find_in_module(module, name, &self.space.arena),
            None => vm.boot_path.find_appended(name),
        };
        let Some(found) = found else { return Ok(None) };
        let source = found.path.as_ref().map(|path| path.to_string_lossy());
        let definition = Definition { name: Some(name), source: source.as_deref(), ..Definition::new(self) };
        let class = definition.define_from_boot_path(t, &found)?;
        if let Some(package) = self.packages.read().get(package) {
            package.boot_source.get_or_init(|| found.path.clone());
        }
        Ok(Some(class))
    }

    fn ask_java(&'static self, t: &Thread, name: &[u8]) -> Res<Option<ClassRef>> {
        let object = self.object().expect("only the boot loader has no object");
        let ask = || {
            if let Some(class) = self.find_loaded(name) {
                return Ok(Some(class));
            }
            if self.leaves_to_boot(name)
                && let Some(class) = vm().boot_loader.try_load(t, name)?
            {
                return Ok(Some(class));
            }
            let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
            let dotted = strings::from_mutf8(t, &dotted)?;
            if let Some(class) = self.load_from_image(t, name, dotted)? {
                return Ok(Some(class));
            }
            let method = t.method(known().class_loader, "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;")?;
            let mirror = t.call_virtual(method, &[object.into(), dotted.into()])?.obj();
            let class = mirror.map(Class::of_mirror).filter(|class| class.name == name && !class.is_primitive());
            Ok(class.inspect(|class| Loader::note_package_of(class)))
        };
        let is_parallel = object.get_ref(t, known().fields.loader_parallel_lock_map).is_some();
        let Some(class) = (if is_parallel { ask() } else { self.serially(t, object, ask) })? else { return Ok(None) };
        self.space.depend_on(class);
        self.record(class).map(Some).map_err(|problem| problem.throw(t))
    }

    /// Records this loader as an initiating loader of `class`. Returns the class that the name now stands for,
    /// which is another one if that came first.
    pub(crate) fn record(&'static self, class: ClassRef) -> Result<ClassRef, Problem> {
        // That set must be fixed before a class joins the dictionary under a security manager.
        self.known_before_guard();
        let mut constraints = vm().constraints.lock();
        if let Some(first) = self.find_loaded(class.name) {
            return Ok(first);
        }
        constraints.record(self, class).map_err(|other| violation(self, class.name, class.kind_name(), other))?;
        self.dictionary.write().insert(class.name, class);
        Ok(class)
    }

    /// Fails as [`record`](Loader::record) would for a new class, before that is made.
    pub(crate) fn check_constraint(&'static self, name: &[u8], kind: &str) -> Result<(), Problem> {
        let agreed = vm().constraints.lock().agreed(self, name);
        // One of the loader's own has won a race to be defined, which breaks no constraint.
        agreed.filter(|other| other.loader != self).map_or(Ok(()), |other| Err(violation(self, name, kind, other)))
    }
}

fn violation(loader: LoaderRef, name: &[u8], kind: &str, other: ClassRef) -> Problem {
    let message = format_args!(
        "loader constraint violation: loader {loader} wants to load {kind} {}. A different {} with the same name was \
         previously loaded by {}. ({})",
        mutf8::dotted(name),
        other.kind_name(),
        other.loader,
        super::describe_lineage(&[other])
    );
    Problem::new(LINKAGE_ERROR, message)
}

impl Thread {
    /// Loads a class of the boot loader, without initialising it.
    pub fn boot_class(&self, name: &str) -> Res<ClassRef> {
        vm().boot_loader.load(self, name.as_bytes())
    }
}
