//! The runtime's answers to one compilation.

mod facts;
mod ledger;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use roya_abi::{Dispatch, HubFlags, Resolved};
use roya_classfile::{BasicType, FieldType, LocalVariable, ReferenceMaps, op};
use roya_code::Speculation;
use roya_compiler::Profile;
use roya_compiler::host::*;
use roya_compiler::ir::{Kind, Reason, Target};
use roya_gc::Slot;
use roya_runtime::class::select;
use roya_runtime::link::{Linker, dispatch_of};
use roya_runtime::{Class, ClassRef, FieldRef, MethodRef, known, vm};

pub(crate) use facts::{layout, load_known_classes};
pub(crate) use ledger::Ledger;

use crate::assumptions::{Assumption, unique_class, unique_method};
use crate::counters::Counter;
use crate::queue::running;
use crate::registry::registry;
use crate::{class_at, method_at};

/// Larger instances are left to the VM, which zeroes them in a loop.
const LARGEST_INLINE_INSTANCE: u32 = 1024;

#[derive(Default)]
pub(crate) struct RuntimeHost(pub RefCell<Ledger>);

impl RuntimeHost {
    /// Looks at the heap or at classes that nothing holds yet, while no pause can happen.
    fn look<R>(&self, look: impl FnOnce(&mut Ledger) -> R) -> R {
        running(|| look(&mut self.0.borrow_mut()))
    }
}

fn linker(method: MethodId) -> Linker<'static> {
    Linker::of(None, method_at(method.0))
}

fn root(address: u32) -> Slot {
    // SAFETY: the address is one that linking gave for a class that the compilation holds.
    unsafe { Slot::from_address(address) }.expect("a linked slot")
}

fn scope(variable: &LocalVariable) -> Range<u32> {
    variable.start.into()..u32::from(variable.start) + u32::from(variable.length)
}

fn field_info(ledger: &mut Ledger, field: FieldRef) -> FieldInfo {
    let class = FieldType(field.descriptor()).class_name().and_then(|name| field.holder().loader.peek(name));
    FieldInfo {
        holder: ledger.class(field.holder()),
        offset: field.offset,
        kind: facts::kind(field.basic),
        is_volatile: field.is_volatile(),
        constancy: facts::constancy(field),
        class: class.map(|class| ledger.class(class)),
    }
}

fn call_site(ledger: &mut Ledger, method: MethodRef, dispatch: Dispatch, class: ClassRef) -> CallSite {
    let is_direct = matches!(dispatch, Dispatch::Static | Dispatch::Direct);
    let id = ledger.method(if is_direct { method.latest() } else { method });
    let target = match dispatch {
        Dispatch::Static | Dispatch::Direct => Target::Direct(id),
        Dispatch::Virtual => Target::Virtual { offset: method.block.vtable_offset },
        Dispatch::Interface => Target::Interface { key: id.0 },
    };
    CallSite { method: id, target, appendix: None, class: ledger.class(class) }
}

/// The method of a resolved `MemberName`, which keeps it loaded.
fn member_method(member: roya_gc::Obj) -> Option<MethodRef> {
    let address = (Class::of(member) == known().member_name).then(|| member.get(known().fields.member_target as usize));
    address.filter(|&address| address != 0).map(method_at)
}

impl Host for RuntimeHost {
    fn layout(&self) -> Layout {
        facts::layout()
    }

    fn method(&self, method: MethodId) -> MethodInfo<'_> {
        let method = method_at(method.0);
        let code = method.code().filter(|_| !method.is_native());
        MethodInfo {
            holder: ClassId(method.block.holder),
            name: method.name(),
            descriptor: method.descriptor(),
            flags: method.access.bits(),
            code: code.map_or(&[], |code| code.bytecode),
            max_locals: code.map_or(0, |code| code.max_locals),
            max_stack: code.map_or(0, |code| code.max_stack),
            inline: facts::inline_hint(method),
            changes_current_thread: method.has(roya_abi::MethodFlags::CHANGES_CURRENT_THREAD),
        }
    }

    fn handlers(&self, method: MethodId) -> Vec<Handler> {
        // The compiler asks this of exactly the methods whose code it may use.
        self.0.borrow_mut().parsed.push(method_at(method.0));
        let rows = method_at(method.0).code().into_iter().flat_map(|code| code.handlers());
        rows.map(|row| Handler { start: row.start, end: row.end, handler: row.handler, catch_type: row.catch_type })
            .collect()
    }

    fn is_debuggable(&self) -> bool {
        vm().is_debuggable()
    }

    fn watched_locals(&self, method: MethodId) -> Vec<(Range<u32>, u16)> {
        let method = method_at(method.0);
        let Some(code) = method.code().filter(|_| vm().is_debuggable()) else { return Vec::new() };
        let receiver = (!method.is_static()).then_some((0..u32::MAX, 0));
        code.local_variables().map(|variable| (scope(&variable), variable.slot)).chain(receiver).collect()
    }

    fn watched_kind(&self, method: MethodId, bci: u32, local: usize) -> Option<Kind> {
        let info = method_at(method.0).info().filter(|_| vm().is_debuggable())?;
        // Nothing verifies the table of variables, so only the bytecode may say that a slot is a reference.
        if ReferenceMaps::new(&info)?.at(bci, |_| 0)?.local_refs().contains(local) {
            return Some(Kind::Ref);
        }
        let code = info.code()?;
        let variable = code.local_variables().find(|it| usize::from(it.slot) == local && scope(it).contains(&bci))?;
        Some(facts::kind(BasicType::of(code.pool.utf8(variable.descriptor_index)))).filter(|&kind| kind != Kind::Ref)
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        let class = class_at(class.0);
        // A class keeps its parents and its component loaded.
        let id = |class: ClassRef| ClassId(class.hub.address());
        let plain = !class.is_abstract() && class.view.is_some() && class != known().class;
        ClassInfo {
            name: class.name,
            flags: class.access.bits(),
            is_boot: class.loader.is_boot(),
            is_initialized: class.is_initialized(),
            superclass: class.superclass.map(id),
            element: class.component.map(|component| facts::kind(component.basic)),
            component: class.component.filter(|component| !component.is_primitive()).map(id),
            instance_size: Some(class.layout.instance_size()).filter(|&size| plain && size <= LARGEST_INLINE_INSTANCE),
            is_finalizable: class.hub.flags.contains(HubFlags::FINALIZABLE),
            has_hidden_fields: class.ancestry().any(|ancestor| !ancestor.hidden_fields.is_empty()),
            is_reference: class.ancestry().any(|ancestor| ancestor == known().reference),
        }
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        ClassId(facts::known_class(class).hub.address())
    }

    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool {
        running(|| class_at(class.0).is_subtype_of(class_at(of.0)))
    }

    fn array_class(&self, component: ClassId) -> Option<ClassId> {
        class_at(component.0).existing_array_class().map(|array| ClassId(array.hub.address()))
    }

    fn resolve_constant(&self, method: MethodId, index: u16) -> Option<Constant> {
        use roya_classfile::Constant as Entry;
        let basic = match method_at(method.0).pool().constant(index)? {
            Entry::Integer(value) => return Some(Constant::Int(value)),
            Entry::Float(value) => return Some(Constant::Float(value)),
            Entry::Long(value) => return Some(Constant::Long(value)),
            Entry::Double(value) => return Some(Constant::Double(value)),
            Entry::Dynamic(dynamic) => BasicType::of(dynamic.descriptor),
            _ => BasicType::Reference,
        };
        Some(match self.look(|ledger| linker(method).constant(index).map(|slot| ledger.rooted(slot))).ok()? {
            None => Constant::Null,
            Some(object) if basic.is_reference() => Constant::Object(object),
            Some(boxed) => {
                self.read(boxed, self.field_named(self.class_of(boxed), b"value")?.offset, facts::kind(basic))
            }
        })
    }

    fn resolve_class(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.look(|ledger| Some(ledger.class(linker(method).class(index).ok()?)))
    }

    fn resolve_field(&self, method: MethodId, index: u16, opcode: u8) -> Option<FieldInfo> {
        self.look(|ledger| {
            Some(field_info(ledger, linker(method).accessed_field(method_at(method.0), opcode, index).ok()?))
        })
    }

    fn resolve_call(&self, method: MethodId, bci: u32, index: u16, opcode: u8) -> Option<CallSite> {
        self.look(|ledger| {
            let caller = method_at(method.0);
            let Resolved::Call { method: callee, dispatch, appendix, .. } =
                linker(method).site(caller, bci).ok()?.resolved
            else {
                return None;
            };
            let class = match opcode {
                op::INVOKEDYNAMIC => method_at(callee).holder(),
                _ => linker(method).class(caller.pool().first_item(index)).ok()?,
            };
            let site = call_site(ledger, method_at(callee), dispatch, class);
            Some(CallSite { appendix: appendix.and_then(|slot| ledger.rooted(root(slot))), ..site })
        })
    }

    fn loaded_class(&self, method: MethodId, name: &[u8]) -> Option<ClassId> {
        self.look(|ledger| Some(ledger.class(method_at(method.0).holder().loader.peek(name)?)))
    }

    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldInfo> {
        let field = class_at(class.0).ancestry().flat_map(|class| class.fields).find(|field| field.name() == name)?;
        Some(self.look(|ledger| field_info(ledger, field)))
    }

    fn field_at(&self, class: ClassId, offset: u32) -> Option<FieldInfo> {
        let mut fields = class_at(class.0).ancestry().flat_map(|class| class.fields);
        let field = fields.find(|field| field.offset == offset && !field.is_static())?;
        Some(self.look(|ledger| field_info(ledger, field)))
    }

    fn select_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let (receiver, method) = (class_at(receiver.0), method_at(method.0));
        self.look(|ledger| {
            let target = receiver.is_subtype_of(method.holder()).then(|| select(receiver, method).ok())??;
            (!target.is_abstract()).then(|| ledger.method(target.latest()))
        })
    }

    fn assume_unique_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        let (receiver, method) = (class_at(receiver.0), method_at(method.0));
        self.look(|ledger| {
            let receiver = if receiver.is_subtype_of(method.holder()) { receiver } else { method.holder() };
            let target = unique_method(receiver, method)?;
            ledger.assume(Assumption::UniqueMethod { receiver, method, target });
            Some(ledger.method(target.latest()))
        })
    }

    fn assume_unique_class(&self, class: ClassId) -> Option<ClassId> {
        let class = class_at(class.0);
        self.look(|ledger| {
            let only = unique_class(class)?;
            if !class.is_final() {
                ledger.assume(Assumption::UniqueClass { class, only });
            }
            Some(ledger.class(only))
        })
    }

    fn assume_call_site_target(&self, call_site: ObjectId) -> Option<ObjectId> {
        self.look(|ledger| {
            let site = ledger.object(call_site);
            let base = Class::of(site).ancestry().find(|class| class.name == b"java/lang/invoke/CallSite")?;
            let offset = base.field_named("target")?.offset;
            let target = ledger.reached(vm().heap.load_volatile(site, offset as usize)?, call_site);
            let assumption =
                Assumption::CallSiteTarget { site: ledger.keep(call_site), offset, target: ledger.keep(target) };
            ledger.assume(assumption);
            Some(target)
        })
    }

    fn method_handle_entry(&self, handle: ObjectId) -> Option<MethodId> {
        self.look(|ledger| {
            let (heap, fields) = (vm().heap, &known().fields);
            let handle =
                Some(ledger.object(handle)).filter(|&it| Class::of(it).is_subtype_of(known().method_handle))?;
            let form = heap.load(handle, fields.handle_form as usize)?;
            Some(ledger.method(member_method(heap.load(form, fields.form_vmentry as usize)?)?.latest()))
        })
    }

    fn member_target(&self, member: ObjectId, dispatched: bool) -> Option<CallSite> {
        self.look(|ledger| {
            let method = member_method(ledger.object(member))?;
            Some(call_site(
                ledger,
                method,
                if dispatched { dispatch_of(method) } else { Dispatch::Direct },
                method.holder(),
            ))
        })
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.look(|ledger| ledger.rooted(class_at(class.0).mirror_slot())).expect("a loaded class has a mirror")
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        self.look(|ledger| {
            let mirror = Some(ledger.object(object)).filter(|&mirror| Class::of(mirror) == known().class)?;
            let class = class_at(mirror.get(known().fields.class_hub as usize));
            (!class.is_primitive()).then(|| ledger.class(class))
        })
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.look(|ledger| ledger.class(Class::of(ledger.object(object))))
    }

    fn read(&self, object: ObjectId, offset: u32, kind: Kind) -> Constant {
        self.look(|ledger| {
            let (holder, offset) = (ledger.object(object), offset as usize);
            match kind {
                Kind::Boolean => Constant::Int(holder.get::<u8>(offset).into()),
                Kind::Byte => Constant::Int(holder.get::<i8>(offset).into()),
                Kind::Char => Constant::Int(holder.get::<u16>(offset).into()),
                Kind::Short => Constant::Int(holder.get::<i16>(offset).into()),
                Kind::Int => Constant::Int(holder.get(offset)),
                Kind::Long => Constant::Long(holder.get(offset)),
                Kind::Float => Constant::Float(holder.get(offset)),
                Kind::Double => Constant::Double(holder.get(offset)),
                Kind::Ref => (vm().heap.load_volatile(holder, offset))
                    .map_or(Constant::Null, |value| Constant::Object(ledger.reached(value, object))),
            }
        })
    }

    fn object_slot(&self, object: ObjectId) -> u32 {
        self.0.borrow_mut().keep(object).address()
    }

    fn helper(&self, helper: Helper) -> usize {
        facts::helper(helper)
    }

    fn has_trapped(&self, method: MethodId, bci: u32, reason: Reason) -> bool {
        registry().failed.contains_key(&Speculation { method: method.0, bci, reason: reason as u8 })
    }

    fn allocate_counters(&self, words: u32) -> u32 {
        self.0.borrow_mut().counters.allocate(words)
    }

    fn read_counter(&self, address: u32) -> u32 {
        Counter(address).get() as u32
    }

    fn profiled_class(&self, hub: u32) -> Option<ClassId> {
        self.look(|ledger| (hub != 0 && !registry().unloaded_hubs.contains(&hub)).then(|| ledger.class(class_at(hub))))
    }

    fn profile(&self, method: MethodId) -> Option<Arc<Profile>> {
        let method = method_at(method.0);
        let (live, is_mature) = (registry().methods.get(&method))
            .map_or((None, false), |record| (record.profile.clone(), record.has_mature_profile()));
        if is_mature || !self.0.borrow().optimizes {
            return live;
        }
        let known = self.0.borrow().saved_profiles.get(&method).cloned();
        let saved = known.unwrap_or_else(|| {
            let saved = self.look(|ledger| crate::saved::profile(method, ledger)).map(Arc::new);
            self.0.borrow_mut().saved_profiles.entry(method).or_insert(saved).clone()
        });
        saved.or(live)
    }

    fn optimized_size(&self, method: MethodId) -> u32 {
        let registry = registry();
        registry
            .methods
            .get(&method_at(method.0))
            .and_then(|record| record.optimized)
            .map_or(0, |code| code.size() as u32)
    }
}
