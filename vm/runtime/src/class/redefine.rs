//! Replacing the code of a loaded class, for agents.
//!
//! A method's first [`Method`] stays its identity, in vtables, resolved constants and reflection. Its entry is turned
//! into a jump to its successor in the newest [`Version`]. Frames keep running the code that they started in, with that
//! code's constant pool. Versions are freed with the class.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use hashbrown::HashMap;
use roya_abi::low_address;
use roya_classfile::{Access, ClassFile, ClassView, ErrorKind, MethodInfo};

use super::define::{make_room, parse_options};
use super::{Class, ClassRef, Definition, Method, MethodRef};
use crate::{Res, Thread, Vm, known, vm};

/// A class file as agents have changed it.
pub struct Transformed {
    pub bytes: Vec<u8>,
    /// What a retransformation starts from, if that is not `bytes`.
    pub base: Option<Vec<u8>>,
}

type Transformer = fn(&Thread, &Definition, &[u8]) -> Res<Option<Transformed>>;

/// Sees each class file that is not a hidden class's, before it is parsed.
pub static TRANSFORMER: OnceLock<Transformer> = OnceLock::new();

/// A class file that has replaced a class's first one.
pub(crate) struct Version {
    pub view: ClassView<'static>,
    pub resolved: AtomicU32,
}

/// Why a class file cannot replace another.
#[derive(Debug)]
pub enum Refusal {
    Format(String),
    Version,
    Verification(String),
    Name,
    Hierarchy,
    ClassModifiers,
    ClassAttribute,
    Fields,
    MethodAdded,
    MethodDeleted,
    MethodModifiers,
    /// There is no room for it.
    Metaspace,
}

impl Class {
    /// The class file that a retransformation starts from.
    pub fn base_class_file(&self) -> &'static [u8] {
        self.space.base_class_files.lock().get(&self.hub.address()).copied().unwrap_or(self.pool().bytes())
    }

    pub(super) fn set_base_class_file(&self, bytes: &[u8]) {
        if bytes != self.base_class_file() {
            self.space.base_class_files.lock().insert(self.hub.address(), self.space.arena.copy(bytes));
        }
    }

    /// Takes nothing from the arena, as an agent may repeat a refused request at will.
    fn check_replacement<'a>(&'static self, t: &Thread, bytes: &'a [u8]) -> Result<Replacement<'a>, Refusal> {
        let failed = |thrown| Refusal::Verification(t.exception_message(t.catch(thrown)).unwrap_or_default());
        let file = ClassFile::parse(bytes, parse_options(true, None)).map_err(|error| match error.kind {
            ErrorKind::UnsupportedVersion => Refusal::Version,
            _ => Refusal::Format(error.message),
        })?;
        let view = file.view();
        check_outline(self.view.expect("a class that came from a class file"), view)?;

        let mut by_name: HashMap<_, MethodInfo> =
            view.methods().map(|info| ((info.name, info.descriptor), info)).collect();
        let mut methods = Vec::new();
        for method in self.methods {
            let info = by_name.remove(&(method.name(), method.descriptor())).ok_or(Refusal::MethodDeleted)?;
            if method.name() != b"<clinit>" && info.access & Access::METHOD_BITS != method.access {
                return Err(Refusal::MethodModifiers);
            }
            methods.extend(method.code().map(|_| (method, info.offset)));
        }
        if !by_name.is_empty() {
            return Err(Refusal::MethodAdded);
        }
        self.link(t).and_then(|()| super::verify::verify_view(t, self, view)).map_err(failed)?;
        Ok(Replacement { class: self, bytes, offsets: file.offsets().to_vec(), methods })
    }
}

/// A class file that may replace a class's own.
struct Replacement<'a> {
    class: ClassRef,
    bytes: &'a [u8],
    offsets: Vec<u32>,
    /// Each method with code, and where the new file describes it.
    methods: Vec<(MethodRef, u32)>,
}

impl Replacement<'_> {
    /// Each method with code, and its successor, which is ready to be called.
    fn successors(&self) -> Vec<(MethodRef, MethodRef)> {
        let arena = &self.class.space.arena;
        let view = ClassView::new(arena.copy(self.bytes), arena.copy(&self.offsets));
        let version = low_address(arena.put(Version { view, resolved: AtomicU32::new(0) }));
        let successor = |method: MethodRef, offset| method.successor(&MethodInfo::at(view.pool(), offset), version);
        self.methods.iter().map(|&(method, offset)| (method, &*arena.put(successor(method, offset)))).collect()
    }
}

/// All that instances, vtables and access checks depend on must stay as it is.
fn check_outline(old: ClassView, new: ClassView) -> Result<(), Refusal> {
    fn parents(view: ClassView<'_>) -> Vec<&[u8]> {
        view.super_name().into_iter().chain(view.interfaces().map(|index| view.pool().class_name(index))).collect()
    }
    fn fields(view: ClassView<'_>) -> Vec<(&[u8], &[u8], Access)> {
        view.fields().map(|field| (field.name, field.descriptor, field.access & Access::FIELD_BITS)).collect()
    }
    fn relatives(view: ClassView<'_>) -> [Vec<&[u8]>; 3] {
        let attributes = view.attributes();
        let permitted = attributes.permitted_subclasses().into_iter().flatten().collect();
        [attributes.nest_host().into_iter().collect(), attributes.nest_members().collect(), permitted].map(
            |indices: Vec<u16>| {
                let mut names: Vec<_> = indices.into_iter().map(|index| view.pool().class_name(index)).collect();
                names.sort_unstable();
                names
            },
        )
    }
    let modifiers = |view: ClassView| (view.access() & Access::CLASS_BITS) - Access::SUPER;
    let checks = [
        (old.name() == new.name(), Refusal::Name),
        (parents(old) == parents(new), Refusal::Hierarchy),
        (modifiers(old) == modifiers(new), Refusal::ClassModifiers),
        (relatives(old) == relatives(new), Refusal::ClassAttribute),
        (fields(old) == fields(new), Refusal::Fields),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, refusal)| Err(refusal))
}

impl Method {
    /// The method that a call to this one runs: itself, unless its class has been redefined.
    /// That changes only under [`Vm::hierarchy`].
    pub fn latest(&'static self) -> MethodRef {
        // Acquire: pairs with the release in `redefine`, which publishes the successor.
        match self.block.native.load(Ordering::Acquire) {
            0 => self,
            _ if self.code().is_none() => self,
            // SAFETY: no other method with code keeps anything else there, and its successors are freed with it.
            successor => unsafe { Method::at(successor as u32) },
        }
    }
}

impl Vm {
    /// Replaces the code of all these classes, or of none. Each came from a class file.
    pub fn redefine(&self, t: &Thread, changes: &[(ClassRef, Transformed)]) -> Result<(), (ClassRef, Refusal)> {
        let (mut replacements, mut size) = (Vec::new(), 0);
        for &(class, Transformed { ref bytes, ref base }) in changes {
            replacements.push(class.check_replacement(t, bytes).map_err(|refusal| (class, refusal))?);
            size += bytes.len() + base.as_ref().map_or(0, Vec::len);
        }
        if let Some(&(class, _)) = changes.first().filter(|_| !make_room(size)) {
            return Err((class, Refusal::Metaspace));
        }
        let mut pairs: Vec<_> = replacements.iter().flat_map(Replacement::successors).collect();
        // No bytecode can do the work of `Object`'s constructor, which registers finalizers.
        pairs.retain(|(method, _)| !(method.is_constructor() && method.holder() == known().object));
        let _hierarchy = self.hierarchy.lock();
        for (class, Transformed { bytes, base }) in changes {
            class.set_base_class_file(base.as_ref().unwrap_or(bytes));
        }
        pairs.iter().for_each(|&(method, successor)| method.holder().space.successors.lock().push(successor));
        let replaced: Vec<MethodRef> = pairs.iter().map(|(method, _)| method.latest()).collect();
        roya_threads::safepoint("RedefineClasses", |_| {
            for (method, successor) in &pairs {
                for obsolete in [method.latest(), method] {
                    // Release: these pair with the acquire in `latest`, and with a caller's load of the entry.
                    obsolete.block.native.store(successor.address() as usize, Ordering::Release);
                    obsolete.block.entry.store(vm().stubs().forward_stub, Ordering::Release);
                }
            }
        });
        if let Some(compiler) = self.compiler() {
            compiler.methods_replaced(t, &replaced);
        }
        Ok(())
    }
}
