//! Loads and stores: reuse of values that memory is known to hold, and folding of constants.

use std::rc::Rc;

use super::{Builder, Fact};
use crate::host::{ClassId, Constant, KnownClass};
use crate::ir::*;

/// How many places a block remembers.
const CAPACITY: usize = 48;

/// A field or an element.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub access: Access,
    pub base: Value,
    pub index: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
struct Known {
    access: Access,
    base: Value,
    index: Option<Value>,
    value: Value,
}

/// The values that some fields and elements hold. Blocks share it until they differ.
#[derive(Clone, Default)]
pub(super) struct Memory(Option<Rc<Vec<Known>>>);

/// What a stretch of code may change, or see another thread change.
#[derive(Clone, Default, Debug)]
pub struct Writes {
    /// Everything but final fields.
    pub everything: bool,
    pub finals: bool,
    pub arrays: bool,
    pub stores: Vec<Access>,
}

impl Writes {
    pub fn add(&mut self, op: Op) {
        match op {
            Op::Store(access) if access.location == Location::Any => (self.everything, self.finals) = (true, true),
            Op::Store(access) if !self.stores.contains(&access) => self.stores.push(access),
            Op::Load(access) => self.everything |= access.order != Order::Plain,
            Op::Leaf { effect: LeafEffect::WritesArrays, .. } => self.arrays = true,
            Op::Leaf { effect: LeafEffect::Writes, .. } | Op::Call(..) | Op::Atomic(..) | Op::Fence(_) => {
                self.everything = true;
            }
            Op::MonitorEnter | Op::SpinWait => self.everything = true,
            _ => {}
        }
    }

    pub fn may_change(&self, access: Access) -> bool {
        access.location != Location::Immutable
            && ((if access.is_final { self.finals } else { self.everything })
                || (self.arrays && access.location != Location::Field)
                || self.stores.iter().any(|&store| may_overlap(store, access)))
    }
}

/// The `holder` of an access to a `byte[]` at some other kind or alignment.
pub const BYTE_VIEW: u32 = 1;

fn array_kind(access: Access) -> Kind {
    if access.holder == BYTE_VIEW { Kind::Byte } else { access.kind }
}

/// Whether two accesses can touch the same memory, whatever their bases and indices are.
pub fn may_overlap(a: Access, b: Access) -> bool {
    match (a.location, b.location) {
        (Location::Field, Location::Field) => a.offset == b.offset && a.holder == b.holder,
        (Location::Element, Location::Element) => array_kind(a) == array_kind(b),
        (x, y) => x == Location::Any || y == Location::Any,
    }
}

impl Memory {
    fn entries(&self) -> &[Known] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn retain(&mut self, keep: impl Fn(&Known) -> bool) {
        if !self.entries().iter().all(&keep) {
            let kept: Vec<Known> = self.entries().iter().copied().filter(keep).collect();
            self.0 = (!kept.is_empty()).then(|| Rc::new(kept));
        }
    }

    fn remember(&mut self, known: Known) {
        let entries = Rc::make_mut(self.0.get_or_insert_with(|| Rc::new(Vec::with_capacity(8))));
        if entries.len() == CAPACITY {
            entries.drain(..CAPACITY / 4);
        }
        entries.push(known);
    }

    pub(super) fn forget(&mut self, writes: &Writes) {
        self.retain(|known| !writes.may_change(known.access));
    }

    /// What all of several blocks know.
    pub(super) fn common<'a>(mut memories: impl Iterator<Item = &'a Memory>) -> Memory {
        let mut common = memories.next().cloned().unwrap_or_default();
        for other in memories {
            if common.entries().as_ptr() != other.entries().as_ptr() {
                common.retain(|known| other.entries().iter().any(|entry| entry.value == known.value && entry == known));
            }
        }
        common
    }
}

impl Builder<'_> {
    pub(super) fn forget_writes_of(&mut self, op: Op) {
        let mut writes = Writes::default();
        writes.add(op);
        if writes.everything || writes.arrays {
            self.memories[self.block.index()].forget(&writes);
        }
    }

    /// Whether two different values surely are different objects.
    pub(super) fn are_distinct_objects(&self, a: Value, b: Value) -> bool {
        let is_fresh = |op| matches!(op, Op::New { .. } | Op::NewArray(_));
        let is_older = |op| matches!(op, Op::Object(_) | Op::Parameter(_) | Op::OsrValue(_));
        let (x, y) = (self.graph[a].op, self.graph[b].op);
        a != b
            && ((is_fresh(x) && (is_fresh(y) || is_older(y)))
                || (is_fresh(y) && is_older(x))
                || matches!((x, y), (Op::Object(_), Op::Object(_))))
    }

    pub fn element(&self, kind: Kind) -> Access {
        let scale = kind.log_size(self.layout.log_reference_size);
        Access { scale, ..Access::new(kind, Location::Element, self.layout.array_elements) }
    }

    /// An access to values of any kind that are packed into a `byte[]`.
    pub fn byte_array_view(&self, kind: Kind, scale: u8) -> Access {
        Access { kind, scale, holder: BYTE_VIEW, ..self.element(Kind::Byte) }
    }

    /// Moves as much of an index as it can into the offset.
    pub fn fold_index(&self, mut access: Access, index: Option<Value>) -> (Access, Option<Value>) {
        let Some(whole) = index else { return (access, None) };
        let (rest, constant) = match (self.graph.constant(whole), self.graph.split_constant(whole)) {
            (Some(constant), _) => (None, constant),
            // The sum is not negative, so it has not wrapped around unless its first term is negative.
            (_, (rest, constant)) if self.ty(rest) == Type::Long || self.fact(rest).low >= 0 => (Some(rest), constant),
            _ => return (access, index),
        };
        if !(-1 << 24..1 << 24).contains(&constant) || access.offset.unsigned_abs() > 1 << 28 {
            return (access, index);
        }
        access.offset += (constant as i32) << access.scale;
        access.scale = if rest.is_some() { access.scale } else { 0 };
        (access, rest)
    }

    pub fn load(&mut self, access: Access, base: Value, index: Option<Value>) -> Value {
        let (access, index) = self.fold_index(access, index);
        let (op, ty) = (Op::Load(access), access.kind.ty());
        if let Some(folded) = index.is_none().then(|| self.fold_load(access, base)).flatten() {
            return folded;
        }
        let args = [base, index.unwrap_or(base)];
        let args = &args[..1 + usize::from(index.is_some())];
        if access.location == Location::Immutable {
            return self.numbered(op, ty, args);
        }
        let is_reusable = access.order == Order::Plain && access.location != Location::Any;
        let mut entries = self.memories[self.block.index()].entries().iter();
        if let Some(known) = entries.rfind(|k| k.base == base && k.index == index && k.access == access && is_reusable)
        {
            return known.value;
        }
        let value = self.append(op, ty, args, None);
        let array = self.fact(base).class.filter(|_| access.location == Location::Element && ty == Type::Ref);
        let component = array.and_then(|array| self.host.class(array).component);
        self.declare(value, component.map_or(Fact::of_kind(access.kind), |class| self.instance_of(class)));
        if is_reusable && access.barrier != Barrier::Referent {
            self.memories[self.block.index()].remember(Known { access, base, index, value });
        } else {
            self.forget_writes_of(op);
        }
        value
    }

    fn fold_load(&mut self, access: Access, base: Value) -> Option<Value> {
        if access.location == Location::Immutable {
            return self.fold_immutable(access.offset, base);
        }
        let object = self.as_object(base)?;
        let class = self.host.class_of(object);
        if access.is_final && self.host.is_subtype(class, ClassId(access.holder)) {
            return Some(self.constant(self.host.read(object, access.offset as u32, access.kind)));
        }
        if access.location != Location::Element || !self.graph.stable_arrays.contains(&object) {
            return None;
        }
        let element = self.host.class(class).element.filter(|&kind| kind == access.kind)?;
        let length = self.array_length(base);
        let size = self.graph.constant(length)? << self.element(element).scale;
        let is_inside = (0..size).contains(&(access.offset - self.layout.array_elements).into());
        is_inside.then(|| self.stable_value(self.host.read(object, access.offset as u32, access.kind))).flatten()
    }

    /// The constant in a `@Stable` field or element, unless it has yet to be set.
    pub fn stable_value(&mut self, constant: Constant) -> Option<Value> {
        if let Constant::Object(object) = constant {
            self.graph.stable_arrays.insert(object);
        }
        let value = self.constant(constant);
        (self.graph.constant(value) != Some(0)).then_some(value)
    }

    fn fold_immutable(&mut self, offset: i32, base: Value) -> Option<Value> {
        let node = &self.graph[base];
        match node.op {
            Op::NewArray(_) if offset == self.layout.array_length => Some(node.args[1]),
            Op::Object(object) => {
                let class = self.host.class_of(object);
                let is_mirror = offset == self.layout.mirror_hub && class == self.host.known_class(KnownClass::Class);
                if let Some(mirrored) = is_mirror.then(|| self.host.mirrored_class(object)).flatten() {
                    return Some(self.hub(mirrored));
                }
                let is_array = offset == self.layout.array_length && self.host.class(class).element.is_some();
                (is_mirror || is_array).then(|| self.constant(self.host.read(object, offset as u32, Kind::Int)))
            }
            Op::LoadRoot if offset == self.layout.mirror_hub => self.hub_of_mirror(base),
            Op::Const(hub) if node.ty == Type::Int && hub != 0 && offset == self.layout.hub_component => {
                self.host.class(ClassId(hub as u32)).component.map(|component| self.hub(component))
            }
            _ => None,
        }
    }

    pub fn store(&mut self, access: Access, value: Value, base: Value, index: Option<Value>) -> Value {
        let (access, index) = self.fold_index(access, index);
        let stored = Known { access, base, index, value };
        let mut memory = std::mem::take(&mut self.memories[self.block.index()]);
        let size = |access: Access| 1 << access.kind.log_size(self.layout.log_reference_size);
        memory.retain(|known| {
            let is_other_element = access.location == Location::Element
                && (known.index, known.access.scale) == (index, access.scale)
                && (known.access.offset - access.offset >= size(access)
                    || access.offset - known.access.offset >= size(known.access));
            !may_overlap(access, known.access) || is_other_element || self.are_distinct_objects(base, known.base)
        });
        let is_whole = self.fact(value).is_within(Fact::of_kind(access.kind));
        if access.order == Order::Plain && access.location != Location::Any && is_whole {
            memory.remember(stored);
        }
        self.memories[self.block.index()] = memory;
        // The store cuts the value down by itself.
        let value = match (self.graph[value].op, access.kind) {
            (Op::Unary(Unary::ToByte), Kind::Byte)
            | (Op::Unary(Unary::ToChar | Unary::ToShort), Kind::Char | Kind::Short) => self.graph[value].args[0],
            _ => value,
        };
        let args = [value, base, index.unwrap_or(base)];
        self.append(Op::Store(access), Type::Void, &args[..2 + usize::from(index.is_some())], None)
    }

    /// Learns what a field or an element holds.
    pub fn remember(&mut self, Slot { access, base, index }: Slot, value: Value) {
        let (access, index) = self.fold_index(access, index);
        self.memories[self.block.index()].remember(Known { access, base, index, value });
    }

    pub fn load_immutable(&mut self, base: Value, offset: i32) -> Value {
        self.load(Access::new(Kind::Int, Location::Immutable, offset), base, None)
    }

    pub fn array_length(&mut self, array: Value) -> Value {
        let length = self.load_immutable(array, self.layout.array_length);
        self.refine_result(length, Fact::range(0, i32::MAX.into()))
    }

    pub fn hub_of(&mut self, object: Value) -> Value {
        match self.fact(object).exact_class() {
            Some(class) => self.hub(class),
            None if matches!(self.graph[object].op, Op::NewArray(_)) => self.graph[object].args[0],
            None => self.numbered(Op::HubOf, Type::Int, &[object]),
        }
    }

    /// The `Class` object of the hub of an object.
    pub fn mirror_of(&mut self, hub: Value) -> Value {
        if let Some(class) = self.graph.constant(hub) {
            return self.object(self.host.mirror(ClassId(class as u32)));
        }
        let slot = self.load_immutable(hub, self.layout.hub_mirror_slot);
        let mirror = self.numbered(Op::LoadRoot, Type::Ref, &[slot]);
        self.declare(mirror, Fact::exactly(self.host.known_class(KnownClass::Class)));
        mirror
    }

    /// The hub that [`Self::mirror_of`] was given.
    pub(super) fn hub_of_mirror(&self, mirror: Value) -> Option<Value> {
        let slot = &self.graph[*self.graph[mirror].args.first().filter(|_| self.graph[mirror].op == Op::LoadRoot)?];
        matches!(slot.op, Op::Load(access) if access.offset == self.layout.hub_mirror_slot).then(|| slot.args[0])
    }
}
