//! Virtual objects where control flow meets: at merges and around loops.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Allocation, Object, Objects};
use crate::host::ClassId;
use crate::ir::*;
use crate::passes::copy::{Copier, Edge, Row};
use crate::passes::loops::Loop;

/// The objects at a loop's header.
#[derive(Default)]
pub struct LoopObjects {
    pub(super) at_header: Objects,
    /// The objects that stand for phis of the header, each with the phi's place.
    pub(super) adopted: Vec<(usize, Value)>,
    /// The fields that have phis, which follow the header's other phis in this order.
    carried: Vec<(Value, Access)>,
}

/// The fields that any edge has stored to.
fn stored_fields(edges: &[Edge], id: Value) -> SmallVec<[Access; 8]> {
    let mut accesses = SmallVec::<[Access; 8]>::new();
    for &(access, _) in edges.iter().filter_map(|edge| edge.objects.get(id)).flat_map(|object| &object.fields) {
        if accesses.iter().all(|known| known.offset != access.offset) {
            accesses.push(access);
        }
    }
    accesses
}

impl Copier<'_> {
    /// Merges edges, and returns the values of the block's phis.
    pub(in crate::passes) fn merge_objects(&mut self, block: BlockId, edges: &mut [Edge]) -> Row {
        let phis = &self.old[block].phis;
        let mut row: Row = if edges.len() == 1 || edges.iter().all(|edge| edge.objects.all().is_empty()) {
            self.objects = edges[0].objects.clone();
            self.merge_rows(edges)
        } else {
            let mut ids = self.live_objects(block, edges);
            self.unite_objects(block, edges, &mut ids);
            while self.reconcile(edges, &ids) {}
            self.merge_fields(edges, &ids)
        };
        let anchor =
            |edge: &Edge| edge.objects.anchor.as_ref().map(|(state, table)| (*state, table.as_ref().map(Rc::as_ptr)));
        let is_shared = edges.iter().all(|edge| anchor(edge) == anchor(&edges[0]));
        self.objects.anchor = edges[0].objects.anchor.clone().filter(|_| is_shared);
        row.truncate(phis.len());
        if self.old[block].loop_header != block {
            phis.iter().zip(&row).for_each(|(&phi, &value)| self.alias(phi, value));
        }
        row
    }

    pub(in crate::passes) fn merge_rows(&mut self, edges: &[Edge]) -> Row {
        let rows: SmallVec<[(BlockId, &[Value]); 4]> = edges.iter().map(|edge| (edge.block, &edge.row[..])).collect();
        Row::from_slice(&self.b.merge(&rows))
    }

    /// Whether a block, or any that can follow it, may name an object.
    pub(super) fn is_named_from(&self, block: BlockId, id: Value) -> bool {
        let mut around = self.open_loops.iter().filter(|open| self.loops.contains(open.old_header, block));
        self.escape.allocations[&id].last_use >= self.loops.rank(block)
            || around.any(|open| open.objects.at_header.get(id).is_some())
    }

    /// The objects that every edge has, and that the rest of the method can still reach.
    pub(super) fn live_objects(&self, block: BlockId, edges: &[Edge]) -> Vec<Value> {
        let is_everywhere = |id| edges.iter().all(|edge| edge.objects.get(id).is_some());
        let is_named = |id| self.is_named_from(block, id) || edges.iter().any(|edge| edge.row.contains(&id));
        let candidates = edges[0].objects.all().iter().map(|object| object.id);
        let mut live: Vec<Value> = candidates.filter(|&id| is_named(id) && is_everywhere(id)).collect();
        let mut next = 0;
        while let Some(&id) = live.get(next) {
            for &(_, content) in edges[0].objects.get(id).into_iter().flat_map(|object| &object.fields) {
                if self.is_placeholder(content) && !live.contains(&content) && is_everywhere(content) {
                    live.push(content);
                }
            }
            next += 1;
        }
        live
    }

    /// Allocates what cannot stay virtual past the merge. Returns whether there was any such thing.
    fn reconcile(&mut self, edges: &mut [Edge], ids: &[Value]) -> bool {
        let mut changed = false;
        for column in 0..edges[0].row.len() {
            changed |= self.allocate_unless_same(edges, |edge| Some(edge.row[column]));
        }
        for &id in ids {
            let locks = |edge: &Edge| edge.objects.as_virtual(id).map(|object| object.locks);
            if edges.iter().all(|edge| locks(edge).is_some() && locks(edge) == locks(&edges[0])) {
                for access in stored_fields(edges, id) {
                    changed |= self.allocate_unless_same(edges, |edge| edge.objects.get(id)?.field(access.offset));
                }
            } else {
                changed |= self.allocate_each(edges, |_| Some(id));
            }
        }
        changed
    }

    fn allocate_unless_same(&mut self, edges: &mut [Edge], pick: impl Fn(&Edge) -> Option<Value>) -> bool {
        edges.iter().any(|edge| pick(edge) != pick(&edges[0])) && self.allocate_each(edges, pick)
    }

    fn allocate_each(&mut self, edges: &mut [Edge], pick: impl Fn(&Edge) -> Option<Value>) -> bool {
        let mut changed = false;
        for edge in edges {
            if let Some(id) = pick(edge).filter(|&id| edge.objects.as_virtual(id).is_some()) {
                self.b.switch_to(edge.block);
                self.objects = std::mem::take(&mut edge.objects);
                self.real(id);
                (edge.objects, changed) = (std::mem::take(&mut self.objects), true);
            }
        }
        changed
    }

    /// Merges the edges with a further column for each field of a virtual object, and for each allocated object.
    fn merge_fields(&mut self, edges: &mut [Edge], ids: &[Value]) -> Row {
        let phis = edges[0].row.len();
        let mut objects: Vec<Object> = ids.iter().filter_map(|&id| edges[0].objects.get(id).cloned()).collect();
        for object in objects.iter_mut().filter(|object| object.is_virtual()) {
            object.fields = stored_fields(edges, object.id).into_iter().map(|access| (access, Value::NONE)).collect();
            for (access, _) in &object.fields {
                let zero = self.b.bits(access.kind.ty(), 0);
                for edge in edges.iter_mut() {
                    edge.row.push(edge.objects.get(object.id).and_then(|own| own.field(access.offset)).unwrap_or(zero));
                }
            }
        }
        for column in 0..edges[0].row.len() {
            if edges.iter().any(|edge| edge.row[column] != edges[0].row[column]) {
                edges.iter_mut().for_each(|edge| edge.row[column] = edge.objects.resolve(edge.row[column]));
            }
        }
        for object in objects.iter().filter(|object| !object.is_virtual()) {
            edges.iter_mut().for_each(|edge| edge.row.push(edge.objects.resolve(object.id)));
        }
        let row = self.merge_rows(edges);
        let (virtuals, allocated): (Vec<_>, Vec<_>) = objects.iter_mut().partition(|object| object.is_virtual());
        let fields = virtuals.into_iter().flat_map(|object| &mut object.fields).map(|field| &mut field.1);
        let places = fields.chain(allocated.into_iter().map(|object| &mut object.value));
        places.zip(&row[phis..]).for_each(|(place, &value)| *place = value);
        self.objects = Objects { table: Some(objects.into()), anchor: None };
        row
    }

    /// Finds the fields of virtual objects that a loop may change. What they hold cannot be virtual.
    pub(in crate::passes) fn objects_before_loop(&mut self, found: &Loop, row: &mut Row) -> LoopObjects {
        let adopted = self.adopt_objects(found, row);
        // The successors of an adopted object may leave at zero what it has set.
        let set_fields = |&(_, id): &(usize, Value)| {
            self.objects.get(id).into_iter().flat_map(|object| &object.fields).map(move |field| (id, field.0))
        };
        let mut carried: Vec<(Value, Access)> = adopted.iter().flat_map(set_fields).collect();
        for object in self.objects.clone().all().iter().filter(|object| object.is_virtual()) {
            let Allocation { class, length, is_box, .. } = self.escape.allocations[&object.id];
            let stores = found.writes.stores.iter().filter(|_| !is_box);
            if let Some((kind, length)) = length {
                let element = self.b.element(if kind == Kind::Boolean { Kind::Byte } else { kind });
                if { stores }.any(|store| store.location == Location::Element && store.kind == element.kind) {
                    let at =
                        |index: i32| Access { scale: 0, offset: element.offset + (index << element.scale), ..element };
                    carried.extend((0..length as i32).map(|index| (object.id, at(index))));
                }
            } else {
                for &store in stores.filter(|store| store.declaring_class().is_some()) {
                    let is_new = !carried
                        .iter()
                        .any(|&(id, known): &(Value, Access)| id == object.id && known.offset == store.offset);
                    if is_new && self.b.host.is_subtype(class, ClassId(store.holder)) {
                        carried.push((object.id, store));
                    }
                }
            }
        }
        for &(id, access) in &carried {
            if self.objects.as_virtual(id).is_some() {
                let content = self.field_or_zero(id, access);
                self.real(content);
            }
        }
        carried.retain(|&(id, _)| self.objects.as_virtual(id).is_some());
        LoopObjects { at_header: Objects::default(), adopted, carried }
    }

    fn field_or_zero(&mut self, id: Value, access: Access) -> Value {
        let content = self.objects.get(id).and_then(|object| object.field(access.offset));
        content.unwrap_or_else(|| self.b.bits(access.kind.ty(), 0))
    }

    /// Gives the carried fields their phis.
    pub(in crate::passes) fn objects_in_loop(&mut self, header: BlockId, objects: &mut LoopObjects) {
        objects.adopted.iter().for_each(|&(column, id)| self.alias(self.old[header].phis[column], id));
        for &(id, access) in &objects.carried {
            let content = self.field_or_zero(id, access);
            let phi = self.b.append(Op::Phi, access.kind.ty(), &[self.objects.resolve(content)], None);
            self.b.declare(phi, crate::build::Fact::of_kind(access.kind));
            self.objects.get_mut(id).set(access, phi);
        }
        self.objects.anchor = None;
        objects.at_header = self.objects.clone();
    }

    /// Makes the arguments for a header's phis real, and adds the carried fields to them.
    pub(in crate::passes) fn objects_on_back_edge(&mut self, open_loop: usize, row: &mut Row) {
        let successors = self.take_successors(open_loop, row);
        let successor = |id| successors.iter().find(|pair| pair.0 == id).map_or(id, |pair| pair.1);
        for (id, access) in self.open_loops[open_loop].objects.carried.clone() {
            row.push(self.field_or_zero(successor(id), access));
        }
        row.iter_mut().for_each(|value| *value = self.real(*value));
        let at_header = self.open_loops[open_loop].objects.at_header.clone();
        for before in at_header.all().iter().filter(|object| object.is_virtual()) {
            if self.objects.as_virtual(successor(before.id)).is_none_or(|after| after.locks != before.locks) {
                self.fail(before.id);
            }
        }
    }
}
