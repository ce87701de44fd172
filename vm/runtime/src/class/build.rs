//! Making a class's metadata: its members, layout, hub and vtable. Nothing here reaches a safepoint.

use std::alloc::Layout as MemoryLayout;
use std::borrow::Cow;
use std::sync::atomic::AtomicU32;

use hashbrown::HashSet;
use roya_abi::{DISPLAY_DEPTH, Hub, HubFlags, LowAddress, MethodFlags, low_address};
use roya_classfile::{Access, Attributes, BasicType, ClassView, MethodInfo, op};
use roya_gc::{ReferenceKind, Shape, ShapeKind};
use roya_sync::ClassBias;

use super::archived::Parsed;
use super::candidate::Methods;
use super::field::Name;
use super::layout::Layout;
use super::{Class, ClassRef, Field, Method, MethodRef, State, mirror, subtype};
use crate::loader::{LoaderRef, ModuleRef, Space};
use crate::{known, vm};

const CONTENDED: &[u8] = b"Ljdk/internal/vm/annotation/Contended;";

/// A parsed class that has passed its checks.
pub(super) struct Blueprint {
    pub name: &'static [u8],
    pub view: ClassView<'static>,
    /// What an earlier run has found in the class file.
    pub parsed: Option<Parsed>,
    pub loader: LoaderRef,
    pub space: &'static Space,
    pub module: ModuleRef,
    pub superclass: Option<ClassRef>,
    pub interfaces: &'static [ClassRef],
    pub hidden: bool,
    pub privileged: bool,
    pub untrusted: bool,
}

/// Room for a hub and its class, whose addresses their members need before either is complete.
pub(super) struct Site {
    hub: *mut Hub,
    class: *mut Class,
    pub vtable: &'static mut [LowAddress],
}

impl Site {
    /// The vtable starts as a copy of the parent's.
    pub fn new(space: &Space, parent: Option<ClassRef>, vtable_length: u32) -> Site {
        let size = size_of::<Hub>().max(Hub::VTABLE_OFFSET as usize + vtable_length as usize * 4);
        let hub = space.arena.allocate(MemoryLayout::from_size_align(size, align_of::<Hub>()).expect("a small size"));
        // SAFETY: the entries are within the zeroed memory just allocated.
        let vtable = unsafe {
            std::slice::from_raw_parts_mut(hub.add(Hub::VTABLE_OFFSET as usize).cast(), vtable_length as usize)
        };
        if let Some(parent) = parent {
            vtable[..parent.vtable().len()].copy_from_slice(parent.vtable());
        }
        Site { hub: hub.cast(), class: space.arena.allocate(MemoryLayout::new::<Class>()).cast(), vtable }
    }

    fn hub_address(&self) -> LowAddress {
        self.hub as LowAddress
    }

    /// Writes the hub, then the class that `make` returns for it.
    pub fn finish(
        self,
        space: &Space,
        shape: Shape,
        flags: HubFlags,
        parent: Option<ClassRef>,
        component: Option<ClassRef>,
        make: impl FnOnce(&'static Hub) -> Class,
    ) -> ClassRef {
        let mut display = parent.map_or([0; DISPLAY_DEPTH], |parent| parent.hub.display);
        let depth = parent.map_or(0, |parent| parent.depth as usize + 1);
        let is_displayed = depth < DISPLAY_DEPTH && !flags.intersects(HubFlags::INTERFACE | HubFlags::ARRAY);
        if is_displayed {
            display[depth] = self.hub_address();
        }
        let vtable = self.vtable.to_vec();
        let hub = Hub {
            shape: shape.keeping(space.unloadable_slots()),
            cache: AtomicU32::new(subtype::empty_cache()),
            cache_mask: AtomicU32::new(0),
            check_offset: if is_displayed { Hub::DISPLAY_OFFSET + depth as u32 * 4 } else { 0 },
            cache_hash: subtype::cache_hash(self.hub_address()),
            component: component.map_or(0, |component| component.hub.address()),
            mirror: space.hold(None).address(),
            bias: ClassBias::new(vm().options.threads.use_biased_locking),
            display,
            flags,
            array: AtomicU32::new(0),
            class: self.class as LowAddress,
            initialized: AtomicU32::new(0),
            superclass: parent
                .filter(|_| !flags.contains(HubFlags::INTERFACE))
                .map_or(0, |parent| parent.hub.address()),
            modifiers: AtomicU32::new(0),
            vtable: [],
        };
        // SAFETY: `new` allocated both places. The vtable starts in the hub's padding, so it is written after it.
        unsafe {
            self.hub.write(hub);
            (&raw mut (*self.hub).vtable).cast::<LowAddress>().copy_from_nonoverlapping(vtable.as_ptr(), vtable.len());
            self.class.write(make(&*self.hub));
            debug_assert_eq!(low_address(&*self.class), (*self.hub).class);
            &*self.class
        }
    }
}

/// Returns the class, and the inherited methods that it overrides.
pub(super) fn build(blueprint: &Blueprint, Methods { infos, hashes, plan }: Methods) -> (ClassRef, Vec<MethodRef>) {
    let &Blueprint { name, view, loader, space, module, superclass, interfaces, privileged, .. } = blueprint;
    let access = view.access() & Access::CLASS_BITS;
    let infos = infos.unwrap_or_else(|| view.methods().collect());
    let method_hashes = match hashes {
        Cow::Borrowed(archived) => archived,
        Cow::Owned(hashes) => space.arena.copy(&hashes),
    };
    let site = Site::new(space, superclass, plan.length);

    let methods = space.arena.slice_with(infos.len(), |index| match &blueprint.parsed {
        Some(parsed) => Method::summarized(site.hub_address(), &infos[index], parsed.summaries[index]),
        None => Method::declared(site.hub_address(), &infos[index], blueprint.method_flags(&infos[index])),
    });
    methods.iter_mut().for_each(Method::settle);
    plan.apply(methods, site.vtable);
    let (fields, layout) = blueprint.lay_out_fields(site.hub_address());
    let (fields, hidden_fields) = fields.split_at(view.fields().len());
    let (all_interfaces, own_interface_count) = blueprint.all_interfaces();

    let flags = blueprint.hub_flags(methods, all_interfaces);
    let shape = blueprint.shape(&layout, fields, hidden_fields);
    let class = site.finish(space, shape, flags, superclass, None, |hub| Class {
        hub,
        name,
        view: Some(view),
        access,
        superclass,
        interfaces,
        all_interfaces,
        own_interface_count,
        component: None,
        basic: BasicType::Reference,
        loader,
        space,
        module,
        fields,
        hidden_fields,
        methods,
        method_hashes,
        layout,
        vtable_length: plan.length,
        depth: superclass.map_or(0, |parent| parent.depth + 1),
        privileged,
        untrusted: blueprint.untrusted,
        state: State::default(),
    });
    (class, plan.overridden)
}

impl Blueprint {
    fn is_boot_class(&self, name: &[u8]) -> bool {
        self.loader.is_boot() && self.name == name
    }

    fn annotations(
        &self,
        attributes: Attributes<'static>,
    ) -> impl Iterator<Item = roya_classfile::Annotation<'static>> + use<> {
        let heeds_contended = self.privileged || !vm().options.runtime.restrict_contended;
        let privileged = self.privileged;
        let all = heeds_contended.then(|| attributes.annotations()).into_iter().flatten();
        all.filter(move |annotation| privileged || annotation.descriptor == CONTENDED)
    }

    fn method_flags(&self, info: &MethodInfo<'static>) -> MethodFlags {
        let flags = self.annotations(info.attributes).map(|annotation| match annotation.descriptor {
            b"Ljdk/internal/vm/annotation/Hidden;" => MethodFlags::HIDDEN,
            b"Ljdk/internal/vm/annotation/ForceInline;" => MethodFlags::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => MethodFlags::DONT_INLINE,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => MethodFlags::INTRINSIC_CANDIDATE,
            b"Ljdk/internal/reflect/CallerSensitive;" => MethodFlags::CALLER_SENSITIVE,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => MethodFlags::LAMBDA_FORM,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => MethodFlags::SCOPED,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => MethodFlags::RESERVED_STACK,
            b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => MethodFlags::CHANGES_CURRENT_THREAD,
            _ => MethodFlags::empty(),
        });
        flags.chain(self.hidden.then_some(MethodFlags::HIDDEN)).collect()
    }

    /// The declared fields, then the VM's own.
    fn lay_out_fields(&self, holder: LowAddress) -> (&'static [Field], Layout) {
        let arena = &self.space.arena;
        let hidden = if self.loader.is_boot() { known::hidden_fields(self.name) } else { &[] };
        let declared = self.view.fields().len();
        let mut groups = Vec::new();
        let mut group_names = Vec::new();
        let fields = arena.slice_with(declared + hidden.len(), |index| {
            let field = |name, descriptor, access, info_offset, stable| Field {
                name: Name::new(name),
                descriptor: Name::new(descriptor),
                holder,
                info_offset,
                offset: 0,
                access,
                basic: BasicType::of(descriptor),
                stable,
            };
            if let Some((name, descriptor)) = index.checked_sub(declared).map(|position| hidden[position]) {
                return field(
                    arena.copy(name.as_bytes()),
                    arena.copy(descriptor.as_bytes()),
                    Access::PRIVATE,
                    0,
                    false,
                );
            }
            let info = self.view.field(index);
            let mut stable = false;
            for annotation in self.annotations(info.attributes) {
                stable |= annotation.descriptor == b"Ljdk/internal/vm/annotation/Stable;";
                if annotation.descriptor == CONTENDED {
                    // A field with no group name is a group by itself.
                    let name = annotation.string_value.filter(|name| !name.is_empty());
                    group_names.push(name);
                    groups.resize(index, 0);
                    groups.push(
                        group_names
                            .iter()
                            .position(|&other| name.is_some() && other == name)
                            .unwrap_or(group_names.len() - 1) as u32
                            + 1,
                    );
                }
            }
            field(info.name, info.descriptor, info.access & Access::FIELD_BITS, info.offset, stable)
        });
        let is_contended =
            self.annotations(self.view.attributes()).any(|annotation| annotation.descriptor == CONTENDED);
        let layout =
            self.superclass.map_or(Layout::EMPTY, |parent| parent.layout).extend(fields, &groups, is_contended, arena);
        if self.is_boot_class(b"java/lang/Class") {
            assert!(layout.instance_size() <= mirror::statics_start(), "java.lang.Class has more fields than expected");
        }
        let layout = layout.with_statics(fields, mirror::statics_start());
        (fields, layout)
    }

    /// Every superinterface, and how many of them are reached without going through the superclass.
    fn all_interfaces(&self) -> (&'static [ClassRef], u32) {
        let inherited = self.superclass.map_or(&[][..], |parent| parent.all_interfaces);
        if self.interfaces.is_empty() {
            return (inherited, 0);
        }
        let mut seen = HashSet::new();
        let own =
            self.interfaces.iter().flat_map(|interface| std::iter::once(interface).chain(interface.all_interfaces));
        let mut all: Vec<ClassRef> = own.copied().filter(|&interface| seen.insert(interface)).collect();
        let own_count = all.len() as u32;
        all.extend(inherited.iter().filter(|interface| !seen.contains(*interface)));
        (self.space.arena.copy(&all), own_count)
    }

    fn hub_flags(&self, methods: &[Method], all_interfaces: &[ClassRef]) -> HubFlags {
        let mut flags = self.superclass.map_or(HubFlags::empty(), |parent| parent.hub.flags & HubFlags::FINALIZABLE);
        if let Some(finalize) = methods
            .iter()
            .find(|method| method.name() == b"finalize" && method.descriptor() == b"()V" && !method.is_static())
        {
            flags.set(
                HubFlags::FINALIZABLE,
                finalize.code_in(self.view.pool()).is_none_or(|code| code.bytecode != [op::RETURN]),
            );
        }
        flags.set(HubFlags::INTERFACE, self.view.access().contains(Access::INTERFACE));
        flags.set(HubFlags::HIDDEN, self.hidden);
        flags.set(HubFlags::CLONEABLE, all_interfaces.iter().any(|interface| interface.name == b"java/lang/Cloneable"));
        flags
    }

    fn shape(&self, layout: &Layout, fields: &[Field], hidden_fields: &[Field]) -> Shape {
        let (size, references) = (layout.instance_size(), layout.references);
        let offset = |name: &str| {
            let own = fields.iter().chain(hidden_fields);
            let inherited =
                self.superclass.into_iter().flat_map(Class::ancestry).filter(|class| class.loader.is_boot());
            let declared = own.filter(|_| self.loader.is_boot()).find(|field| field.name() == name.as_bytes());
            inherited
                .filter_map(|class| class.field_named(name))
                .last()
                .or(declared)
                .expect("a field that the VM knows")
                .offset
        };
        let parent_shape = self.superclass.map(|parent| &parent.hub.shape);
        let reference_kind = match if self.loader.is_boot() { self.name } else { b"" } {
            b"java/lang/Class" => return Shape::mirror(size, references, offset("vmExtent") as u16),
            b"java/lang/ref/SoftReference" => Some(ReferenceKind::Soft),
            b"java/lang/ref/WeakReference" => Some(ReferenceKind::Weak),
            b"java/lang/ref/FinalReference" => Some(ReferenceKind::Final),
            b"java/lang/ref/PhantomReference" => Some(ReferenceKind::Phantom),
            _ => parent_shape.and_then(Shape::reference_kind),
        };
        if let Some(kind) = reference_kind {
            Shape::reference(kind, size, references, offset("referent"))
        } else if self.is_boot_class(b"java/lang/ClassLoader")
            || parent_shape.is_some_and(|shape| shape.kind() == ShapeKind::Loader)
        {
            Shape::loader(size, references, offset("vmSlots") as u16)
        } else {
            Shape::instance(size, references)
        }
    }
}
