//! Puts the allocation of an instance off until its constructor is called.
//!
//! `new` comes before the constructor's arguments, and whatever they call or allocate may start a collection. An object
//! that is allocated after them is still young when its fields are set, which then need neither barriers nor zeroing.
//! Until then it is a virtual object without fields.

use roya_classfile::Instructions;
use roya_classfile::op::*;

use super::Parser;
use crate::build::Fact;
use crate::host::ClassId;
use crate::ir::*;

/// Whether a graph does more with an unconstructed object than keep it, which javac's code never does.
pub(super) fn uses_unallocated_object(graph: &Graph) -> bool {
    graph.nodes.iter().flat_map(|node| &node.args).any(|&arg| graph[arg].op == Op::Virtual)
}

/// Lists the objects in a state that have yet to be allocated.
pub(super) fn describe_unallocated_objects(graph: &mut Graph, state: StateId) {
    let start = graph.virtuals.len();
    let mut described = std::mem::take(&mut graph.virtuals);
    graph.for_each_state_value(state, |id| {
        if graph[id].op == Op::Virtual && described[start..].iter().all(|object| object.id != id) {
            let class = graph.facts[id.index()].class.expect("`new` names a class");
            described.push(VirtualObject { id, class, length: None, cached_box: false, fields: Vec::new() });
        }
    });
    graph[state].virtuals = (start as u32, described.len() as u32);
    graph.virtuals = described;
}

impl Parser<'_> {
    /// The `new` instruction.
    pub(super) fn new_instruction(&mut self, class: ClassId) -> Value {
        let code = self.scope.info.code;
        let mut ahead = Instructions::between(code, self.scope.next_bci, code.len() as u32).map(|next| next.opcode);
        let is_plain = |opcode: &u8| matches!(*opcode, ACONST_NULL..=ALOAD | DUP);
        let is_worthwhile = ahead.next() == Some(DUP) && ahead.find(|opcode| !is_plain(opcode)) != Some(INVOKESPECIAL);
        if !(self.delays_allocation && is_worthwhile && self.host.class(class).instance_size.is_some()) {
            return self.new_instance(class);
        }
        let id = self.b.graph.add_node(Op::Virtual, Type::Ref, &[], None);
        self.b.graph.facts[id.index()] = Fact::exactly(class);
        self.has_delayed_allocation = true;
        self.scope.has_unallocated_objects = true;
        id
    }

    /// Allocates the receiver of a constructor, if that has been put off.
    pub(super) fn allocate_receiver(&mut self, receiver: &mut Value) {
        let (id, node) = (*receiver, &self.b.graph[*receiver]);
        if let (Op::Virtual, Some(class)) = (node.op, self.b.graph.facts[id.index()].class) {
            *receiver = self.new_instance(class);
            self.scope.frame.row.iter_mut().filter(|slot| **slot == id).for_each(|slot| *slot = *receiver);
            self.scope.state = None;
        }
    }
}
