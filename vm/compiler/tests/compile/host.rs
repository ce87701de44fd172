//! A host over a directory of class files, with no VM behind it. Every class counts as initialised.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use roya_classfile::op::*;
use roya_classfile::{self as file, Access, BasicType, ClassFile, ClassView, FieldType, ParseOptions};
use roya_compiler::host::*;
use roya_compiler::ir::{Kind, Reason, Target};
use roya_compiler::{Compiled, Profile, Request, Tier, compile};

const KINDS: [(u8, Kind); 8] = [
    (b'Z', Kind::Boolean),
    (b'B', Kind::Byte),
    (b'C', Kind::Char),
    (b'S', Kind::Short),
    (b'I', Kind::Int),
    (b'J', Kind::Long),
    (b'F', Kind::Float),
    (b'D', Kind::Double),
];

fn kind_of(basic: BasicType) -> Kind {
    KINDS.iter().find(|kind| kind.0 == basic.letter()).map_or(Kind::Ref, |kind| kind.1)
}

struct Class {
    info: ClassInfo<'static>,
    view: Option<ClassView<'static>>,
    interfaces: Vec<ClassId>,
    fields: Vec<(file::FieldInfo<'static>, u32)>,
    methods: Vec<MethodId>,
}

#[derive(Default)]
pub struct Library {
    directory: PathBuf,
    classes: RefCell<Vec<&'static Class>>,
    by_name: RefCell<HashMap<Vec<u8>, Option<ClassId>>>,
    methods: RefCell<Vec<(ClassId, file::MethodInfo<'static>)>>,
    profiles: RefCell<HashMap<MethodId, Arc<Profile>>>,
    counters: Cell<u32>,
    /// If set, counters and traps are made up from this seed. Otherwise there are none.
    pub seed: Cell<Option<u64>>,
}

impl Library {
    pub fn new(directory: PathBuf) -> Library {
        Library { directory, ..Library::default() }
    }

    fn get(&self, class: ClassId) -> &'static Class {
        self.classes.borrow()[class.0 as usize / 64 - 1]
    }

    pub fn load(&self, name: &[u8]) -> Option<ClassId> {
        if let Some(&known) = self.by_name.borrow().get(name) {
            return known;
        }
        let id = self.define(name.to_vec().leak());
        self.by_name.borrow_mut().insert(name.to_vec(), id);
        id
    }

    fn define(&self, name: &'static [u8]) -> Option<ClassId> {
        let (mut view, mut element, mut component) = (None, None, None);
        if let [b'[', rest @ ..] = name {
            element = Some(kind_of(BasicType::of(rest)));
            component = FieldType(rest).class_name().map(|name| self.load(name).ok_or(())).transpose().ok()?;
        } else {
            let bytes =
                std::fs::read(self.directory.join(format!("{}.class", str::from_utf8(name).ok()?))).ok()?.leak();
            view = Some(Box::leak(Box::new(ClassFile::parse(bytes, ParseOptions::TRUSTED).ok()?)).view());
        }
        let super_name = view.map_or(Some(&b"java/lang/Object"[..]), |view| view.super_name());
        let superclass = super_name.map(|name| self.load(name).ok_or(())).transpose().ok()?;
        let interface_names = view.iter().flat_map(|view| view.interfaces().map(|index| view.pool().class_name(index)));
        let interfaces = interface_names.filter_map(|name| self.load(name)).collect();
        let start = superclass.and_then(|class| self.class(class).instance_size).unwrap_or(8);
        let fields: Vec<_> = view.iter().flat_map(ClassView::fields).zip((start..).step_by(8)).collect();
        let id = ClassId(64 * (self.classes.borrow().len() as u32 + 1));
        let mut all = self.methods.borrow_mut();
        let first = all.len() as u32;
        all.extend(view.iter().flat_map(ClassView::methods).map(|method| (id, method)));
        let info = ClassInfo {
            name,
            flags: view.map_or(Access::FINAL, |view| view.access()).bits(),
            is_boot: true,
            is_initialized: true,
            superclass,
            element,
            component,
            instance_size: Some(start + 8 * fields.len() as u32),
            is_finalizable: false,
            has_hidden_fields: false,
            is_reference: false,
        };
        let methods = (first..all.len() as u32).map(MethodId).collect();
        self.classes.borrow_mut().push(Box::leak(Box::new(Class { info, view, interfaces, fields, methods })));
        Some(id)
    }

    pub fn methods_of(&self, class: ClassId) -> &'static [MethodId] {
        &self.get(class).methods
    }

    /// A class, its superclasses and then its interfaces.
    fn supertypes(&self, class: ClassId) -> Vec<ClassId> {
        let mut all: Vec<ClassId> = std::iter::successors(Some(class), |&class| self.class(class).superclass).collect();
        let mut next = 0;
        while let Some(&class) = all.get(next) {
            all.extend(&self.get(class).interfaces);
            next += 1;
        }
        all
    }

    fn find_method(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> Option<MethodId> {
        let mut methods = self.supertypes(class).into_iter().flat_map(|class| self.methods_of(class)).copied();
        methods.find(|&method| self.method(method).name == name && self.method(method).descriptor == descriptor)
    }

    fn pool(&self, method: MethodId) -> file::Pool<'static> {
        self.get(self.method(method).holder).view.expect("an array has no methods").pool()
    }

    fn random(&self, key: u64) -> Option<fastrand::Rng> {
        self.seed.get().map(|seed| fastrand::Rng::with_seed(seed ^ key.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    pub fn compile(&self, method: MethodId, tier: Tier, osr_bci: Option<u32>) -> Compiled {
        let request = Request { method, tier, osr_bci, recompilations: 0, escape_analysis: true, trace: false };
        let name = String::from_utf8_lossy(self.method(method).name);
        let compiled = compile(self, &request).unwrap_or_else(|bailout| panic!("{name}: {bailout:?}"));
        assert_eq!(compiled.graph.validate(), Ok(()), "{name}");
        self.profiles.borrow_mut().extend(compiled.profile.clone().map(|profile| (method, Arc::new(profile))));
        compiled
    }
}

impl Host for Library {
    fn layout(&self) -> Layout {
        let arrays = Layout { log_reference_size: 2, array_length: 8, array_elements: 16, ..Layout::default() };
        Layout { hub_mirror_slot: 4, hub_component: 12, mirror_hub: 400, has_modern_scalar_ops: true, ..arrays }
    }

    fn method(&self, method: MethodId) -> MethodInfo<'_> {
        let (holder, info) = self.methods.borrow()[method.0 as usize];
        let (code, max_locals, max_stack) =
            info.code().map_or((&[][..], 0, 0), |c| (c.bytecode, c.max_locals, c.max_stack));
        let (name, descriptor, flags) = (info.name, info.descriptor, info.access.bits());
        let inline = if name == b"opaque" { InlineHint::Never } else { InlineHint::Default };
        MethodInfo {
            holder,
            name,
            descriptor,
            flags,
            code,
            max_locals,
            max_stack,
            inline,
            changes_current_thread: false,
        }
    }

    fn handlers(&self, method: MethodId) -> Vec<Handler> {
        let rows = self.methods.borrow()[method.0 as usize].1.code().into_iter().flat_map(|code| code.handlers());
        rows.map(|file::Handler { start, end, handler, catch_type }| Handler { start, end, handler, catch_type })
            .collect()
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        self.get(class).info
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        let name = match class {
            KnownClass::Array(Kind::Ref) => "[Ljava/lang/Object;".into(),
            KnownClass::Array(kind) => format!("[{}", KINDS.iter().find(|known| known.1 == kind).unwrap().0 as char),
            class => format!("java/lang/{class:?}"),
        };
        self.load(name.as_bytes()).unwrap()
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        match self.class(class).component.zip(self.class(of).component) {
            Some((class, of)) => self.is_subtype(class, of),
            None => self.supertypes(class).contains(&of),
        }
    }

    fn array_class(&self, component: ClassId) -> Option<ClassId> {
        let name = self.class(component).name;
        self.load(&if name[0] == b'[' { [b"[", name].concat() } else { [b"[L", name, b";"].concat() })
    }

    fn resolve_constant(&self, method: MethodId, index: u16) -> Option<Constant> {
        Some(match self.pool(method).constant(index)? {
            file::Constant::Integer(value) => Constant::Int(value),
            file::Constant::Long(value) => Constant::Long(value),
            file::Constant::Float(value) => Constant::Float(value),
            file::Constant::Double(value) => Constant::Double(value),
            file::Constant::Class(name) => Constant::Object(self.mirror(self.load(name)?)),
            file::Constant::String(_) => Constant::Object(ObjectId(2 * u32::from(index) + 1)),
            _ => return None,
        })
    }

    fn resolve_class(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.load(self.pool(method).class_name(index))
    }

    fn resolve_field(&self, method: MethodId, index: u16, _: u8) -> Option<FieldInfo> {
        let member = self.pool(method).member(index);
        self.field_named(self.resolve_class(method, member.class_index)?, member.name)
    }

    fn resolve_call(&self, method: MethodId, _: u32, index: u16, opcode: u8) -> Option<CallSite> {
        let member = (opcode != INVOKEDYNAMIC).then(|| self.pool(method).member(index))?;
        let class = self.resolve_class(method, member.class_index)?;
        let method = self.find_method(class, member.name, member.descriptor)?;
        let flags =
            Access::from_bits_retain(self.method(method).flags | (self.class(class).flags & Access::FINAL.bits()));
        let target = match opcode {
            INVOKEVIRTUAL if !flags.is_final() && !flags.is_private() => Target::Virtual { offset: 128 },
            INVOKEINTERFACE => Target::Interface { key: method.0 },
            _ => Target::Direct(method),
        };
        Some(CallSite { method, target, appendix: None, class })
    }

    fn loaded_class(&self, _: MethodId, name: &[u8]) -> Option<ClassId> {
        self.load(name)
    }

    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldInfo> {
        self.supertypes(class).into_iter().find_map(|holder| {
            let &(field, offset) = self.get(holder).fields.iter().find(|field| field.0.name == name)?;
            let (kind, is_volatile) = (kind_of(BasicType::of(field.descriptor)), field.access.is_volatile());
            let class = FieldType(field.descriptor).class_name().and_then(|name| self.load(name));
            Some(FieldInfo { holder, offset, kind, is_volatile, constancy: Constancy::Mutable, class })
        })
    }

    fn field_at(&self, _: ClassId, _: u32) -> Option<FieldInfo> {
        None
    }

    fn select_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        self.find_method(receiver, self.method(method).name, self.method(method).descriptor)
    }

    fn assume_unique_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        self.random(method.0.into())?.bool().then(|| self.select_method(receiver, method)).flatten()
    }

    fn assume_unique_class(&self, class: ClassId) -> Option<ClassId> {
        self.random(class.0.into())?.bool().then_some(class)
    }

    fn assume_call_site_target(&self, _: ObjectId) -> Option<ObjectId> {
        None
    }

    fn method_handle_entry(&self, _: ObjectId) -> Option<MethodId> {
        None
    }

    fn member_target(&self, _: ObjectId, _: bool) -> Option<CallSite> {
        None
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        ObjectId(class.0)
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        object.0.is_multiple_of(2).then_some(ClassId(object.0))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.known_class(self.mirrored_class(object).map_or(KnownClass::String, |_| KnownClass::Class))
    }

    /// Only a mirror's hub is ever read.
    fn read(&self, object: ObjectId, _: u32, _: Kind) -> Constant {
        Constant::Int(object.0 as i32)
    }

    fn object_slot(&self, object: ObjectId) -> u32 {
        object.0
    }

    fn helper(&self, helper: Helper) -> usize {
        helper as usize
    }

    fn has_trapped(&self, method: MethodId, bci: u32, reason: Reason) -> bool {
        let key = u64::from(method.0) << 24 | u64::from(bci) << 8 | reason as u64;
        let has_failed_hoisting = reason == Reason::Hoisted && self.method(method).name.ends_with(b"AfterATrap");
        has_failed_hoisting || self.random(key).is_some_and(|mut rng| rng.u8(..4) == 0)
    }

    fn allocate_counters(&self, words: u32) -> u32 {
        self.counters.replace(self.counters.get() + 4 * words)
    }

    fn read_counter(&self, address: u32) -> u32 {
        self.random(address.into()).map_or(0, |mut rng| [0, 3, 500, 500, 9000][rng.usize(..5)])
    }

    fn profiled_class(&self, hub: u32) -> Option<ClassId> {
        self.load([&b"java/util/ArrayList"[..], b"java/lang/String", b"java/util/HashMap"][hub as usize % 7 % 3])
    }

    fn profile(&self, method: MethodId) -> Option<Arc<Profile>> {
        self.profiles.borrow().get(&method).cloned()
    }

    fn optimized_size(&self, _: MethodId) -> u32 {
        0
    }
}
