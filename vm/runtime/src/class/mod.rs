//! Loaded classes and their members: plain data in their loader's arena.

mod archived;
mod arrays;
mod build;
mod candidate;
mod define;
mod field;
mod hierarchy;
mod initialize;
mod layout;
mod member_index;
mod method;
mod method_id;
pub(crate) mod mirror;
mod nest;
mod prepare;
mod redefine;
mod selection;
mod subtype;
mod verified;
mod verify;
mod vtable;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use roya_abi::{Hub, HubFlags, LowAddress, low_address};
use roya_classfile::{Access, Attributes, BasicType, ClassView, Pool, mutf8};
use roya_gc::Obj;

pub(crate) use archived::Lookup;
pub use archived::{ArchivedClasses, Shelf, Wanted};
pub(crate) use arrays::primitive_class;
pub use define::{Definition, Hidden};
pub use field::{Field, FieldRef};
pub use hierarchy::Implementors;
pub use method::{Method, MethodRef};
pub use method_id::MethodId;
pub(crate) use redefine::Version;
pub use redefine::{Refusal, TRANSFORMER, Transformed};
pub use roya_classfile::mutf8::to_string as text;
pub use roya_classfile::names::package_of;
pub(crate) use selection::not_implementing;
pub use selection::select;
pub use verified::{VerifiedClasses, digest};

use crate::loader::{LoaderRef, ModuleRef, Space};

pub type ClassRef = &'static Class;

/// Identity for metadata, which is never copied.
macro_rules! compare_by_address {
    ($type:ty) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }
        impl Eq for $type {}
        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
pub(crate) use compare_by_address;

/// A class, an interface, an array class or a primitive type. It prints as `Class.getName` would.
pub struct Class {
    pub hub: &'static Hub,
    /// In internal form. A hidden class has `+0x…` appended, and a primitive type has its keyword.
    pub name: &'static [u8],
    /// `None` for arrays and primitive types.
    pub view: Option<ClassView<'static>>,
    pub access: Access,
    /// `Object` for an interface.
    pub superclass: Option<ClassRef>,
    pub interfaces: &'static [ClassRef],
    /// Every superinterface: first, depth first, those reached through `interfaces`.
    pub all_interfaces: &'static [ClassRef],
    own_interface_count: u32,
    pub component: Option<ClassRef>,
    /// `Reference` unless this is a primitive type.
    pub basic: BasicType,
    /// The defining loader.
    pub loader: LoaderRef,
    /// What is unloaded together with this class.
    pub space: &'static Space,
    pub module: ModuleRef,
    /// In class-file order, as `methods` are.
    pub fields: &'static [Field],
    pub hidden_fields: &'static [Field],
    pub methods: &'static [Method],
    method_hashes: &'static [u32],
    pub layout: layout::Layout,
    vtable_length: u32,
    /// How many classes are above this one.
    depth: u32,
    /// Whether the VM heeds the annotations that the JDK addresses to it.
    pub privileged: bool,
    /// Whether it had format checks, and is verified when it is linked.
    untrusted: bool,
    state: State,
}

/// What changes after a class is defined.
#[derive(Default)]
struct State {
    linked: AtomicBool,
    initialization: roya_sync::InitState,
    /// The table of resolved constants, made on first use.
    resolved: AtomicU32,
    nest_host: AtomicU32,
    nesting: std::sync::OnceLock<Option<roya_classfile::InnerClass>>,
    /// Whether the class that this one is nested in has been seen to agree.
    nesting_checked: AtomicBool,
    first_subclass: AtomicU32,
    next_sibling: AtomicU32,
    implementor: AtomicU32,
    cache_count: AtomicU32,
    cache_misses: AtomicU32,
    file_digest: std::sync::OnceLock<verified::Digest>,
    member_index: std::sync::OnceLock<&'static member_index::MemberIndex>,
}

// SAFETY: a class is immutable once published, apart from its atomics.
unsafe impl Sync for Class {}

compare_by_address!(Class);

impl Class {
    /// # Safety
    /// `hub` must be the address of the hub of a class that is still loaded.
    #[inline]
    pub unsafe fn at_hub(hub: LowAddress) -> ClassRef {
        // SAFETY: the caller vouches for the hub, which points back at its class.
        unsafe { &*(Hub::at(hub).class as usize as *const Class) }
    }

    #[inline]
    pub fn of(object: Obj) -> ClassRef {
        // SAFETY: an object keeps its class loaded.
        unsafe { Class::at_hub(object.hub()) }
    }

    /// Reads a link to another class, which that class's unloading undoes first.
    fn linked_class(link: &AtomicU32) -> Option<ClassRef> {
        // Acquire: pairs with the release in `set_link`, which publishes the class.
        let hub = link.load(Ordering::Acquire);
        // SAFETY: links hold 0 or a loaded class's hub.
        (hub != 0).then(|| unsafe { Class::at_hub(hub) })
    }

    fn set_link(link: &AtomicU32, class: Option<ClassRef>) {
        // Release: pairs with the acquire in `linked_class`.
        link.store(class.map_or(0, |class| class.hub.address()), Ordering::Release);
    }

    pub fn is_interface(&self) -> bool {
        self.hub.flags.contains(HubFlags::INTERFACE)
    }

    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    pub fn is_primitive(&self) -> bool {
        self.basic != BasicType::Reference
    }

    pub fn is_hidden(&self) -> bool {
        self.hub.flags.contains(HubFlags::HIDDEN)
    }

    pub fn is_abstract(&self) -> bool {
        self.access.intersects(Access::ABSTRACT | Access::INTERFACE)
    }

    pub fn is_final(&self) -> bool {
        self.access.contains(Access::FINAL)
    }

    pub fn is_record(&self) -> bool {
        self.is_final()
            && self.superclass.is_some_and(|parent| parent.name == b"java/lang/Record")
            && self.attributes().is_some_and(|attributes| attributes.record_components().is_some())
    }

    pub fn is_initialized(&self) -> bool {
        self.hub.is_initialized()
    }

    /// # Panics
    /// For an array class or a primitive type.
    pub fn pool(&self) -> Pool<'static> {
        self.view.as_ref().expect("a class that came from a class file").pool()
    }

    pub fn attributes(&self) -> Option<Attributes<'static>> {
        self.view.map(|view| view.attributes())
    }

    /// The class itself, or an array class's innermost component.
    pub fn element(&'static self) -> ClassRef {
        std::iter::successors(Some(self), |class| class.component).last().unwrap_or(self)
    }

    /// In internal form; empty for the unnamed package.
    pub fn package(&'static self) -> &'static [u8] {
        package_of(self.element().name)
    }

    /// Whether both are in one run-time package.
    pub fn shares_package(&'static self, other: ClassRef) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// The field descriptor that names this type.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.basic {
            BasicType::Reference if self.is_array() => self.name.to_vec(),
            BasicType::Reference => [b"L", self.name, b";"].concat(),
            primitive => vec![primitive.letter()],
        }
    }

    /// What `Class.getName` returns, in modified UTF-8.
    pub fn java_name(&self) -> Vec<u8> {
        let mut name: Vec<u8> = self.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let hidden = std::iter::successors(Some(self), |class| class.component).any(Class::is_hidden);
        if let Some(suffix) = memchr::memrchr(b'+', &name).filter(|_| hidden) {
            name[suffix] = b'/';
        }
        name
    }

    /// "interface", "abstract class" or "class".
    pub fn kind_name(&self) -> &'static str {
        kind_name(self.access)
    }

    fn own_interfaces(&self) -> &'static [ClassRef] {
        &self.all_interfaces[..self.own_interface_count as usize]
    }

    /// One word for each constant of the class's first class file, or of a later one: 0, or what `link` resolved it to.
    pub(crate) fn resolved_constants(&self, version: Option<&Version>) -> &'static [AtomicU32] {
        let (link, count) = match version {
            Some(version) => (&version.resolved, version.view.pool().count()),
            None => (&self.state.resolved, self.pool().count()),
        };
        // Acquire and release: the exchange publishes the zeroed table to these loads.
        let mut table = link.load(Ordering::Acquire);
        if table == 0 {
            let fresh = low_address(&self.space.arena.slice_with(count, |_| AtomicU32::new(0))[0]);
            table = link.compare_exchange(0, fresh, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(fresh);
        }
        // SAFETY: the table was made above, with this length, in the class's arena.
        unsafe { std::slice::from_raw_parts(table as usize as *const AtomicU32, count) }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&mutf8::to_string(&self.java_name()))
    }
}

fn kind_name(access: Access) -> &'static str {
    match (access.contains(Access::INTERFACE), access.contains(Access::ABSTRACT)) {
        (true, _) => "interface",
        (false, true) => "abstract class",
        (false, false) => "class",
    }
}

fn member_hash(name: &[u8], descriptor: &[u8]) -> u32 {
    foldhash::fast::FixedState::default().hash_one((name, descriptor)) as u32
}
