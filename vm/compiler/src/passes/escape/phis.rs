//! Different virtual objects of one class that meet at a phi. If nothing else names them, nobody can tell them from one
//! object whose fields change, which is what they become.

use super::{Allocation, Objects};
use crate::ir::*;
use crate::passes::copy::{Copier, Edge, Row};
use crate::passes::loops::Loop;

/// Whether a phi merges nothing but new instances of one class.
pub fn merges_instances(graph: &Graph, phi: Value) -> bool {
    let mut sources = graph[phi].args.iter().filter(|&&arg| arg != phi).map(|&arg| graph[arg].op);
    sources.next().is_some_and(|first| matches!(first, Op::New { .. }) && sources.all(|other| other == first))
}

/// Whether a value is an unlocked virtual object that only one phi takes, and no other object holds.
fn is_unshared(objects: &Objects, row: &[Value], id: Value) -> bool {
    objects.as_virtual(id).is_some_and(|object| object.locks == 0)
        && row.iter().filter(|&&value| value == id).count() == 1
        && objects.all().iter().flat_map(|object| &object.fields).all(|field| field.1 != id)
}

impl Copier<'_> {
    /// The places among a block's phis of those that are to stay virtual.
    fn virtual_phis(&self, block: BlockId) -> Vec<usize> {
        let phis = &self.old[block].phis;
        let is_wanted =
            |phi: Value| self.escape.is_candidate.get(phi.index()) == Some(&true) && !self.old.boxes.contains_key(&phi);
        (0..phis.len()).filter(|&column| is_wanted(phis[column])).collect()
    }

    /// Gives the objects that each phi of a merge takes one name. `live` are those that have other uses.
    pub(super) fn unite_objects(&mut self, block: BlockId, edges: &mut [Edge], live: &mut Vec<Value>) {
        for column in self.virtual_phis(block) {
            let is_free = |edge: &Edge| {
                !live.contains(&edge.row[column]) && is_unshared(&edge.objects, &edge.row, edge.row[column])
            };
            if edges.iter().all(is_free) {
                let first = edges[0].row[column];
                let united = self.b.graph.add_node(Op::Virtual, Type::Ref, &[], None);
                self.b.graph.facts[united.index()] = self.b.fact(first);
                self.escape.allocations.insert(united, Allocation { last_use: 0, ..self.escape.allocations[&first] });
                for edge in edges.iter_mut() {
                    let object = edge.objects.get_mut(std::mem::replace(&mut edge.row[column], united));
                    (object.id, object.value) = (united, united);
                }
                *live = self.live_objects(block, edges);
            }
        }
    }

    /// Lets the object that a loop's phi starts with stand for the phi. Returns these objects by the phi's place, at
    /// which `row` is left with a null. Whatever else is in `row` is allocated.
    pub(super) fn adopt_objects(&mut self, found: &Loop, row: &mut Row) -> Vec<(usize, Value)> {
        let mut adopted: Vec<_> =
            self.virtual_phis(found.header).into_iter().map(|column| (column, row[column])).collect();
        adopted.retain(|&(_, id)| is_unshared(&self.objects, row, id) && !self.is_named_from(found.header, id));
        adopted.iter().for_each(|&(column, _)| row[column] = self.b.null());
        row.iter_mut().for_each(|value| *value = self.real(*value));
        adopted
    }

    /// On a back edge: takes out of `row` the objects that succeed the adopted ones, and pairs them with these.
    pub(super) fn take_successors(&mut self, open_loop: usize, row: &mut Row) -> Vec<(Value, Value)> {
        let mut successors = Vec::new();
        let whole = row.clone();
        for (column, id) in self.open_loops[open_loop].objects.adopted.clone() {
            let next = std::mem::replace(&mut row[column], self.b.null());
            let is_younger = next == id || self.open_loops[open_loop].objects.at_header.get(next).is_none();
            if is_younger && is_unshared(&self.objects, &whole, next) {
                successors.push((id, next));
            } else {
                self.fail(id);
            }
        }
        successors
    }
}
