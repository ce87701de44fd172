//! Partial escape analysis (after Stadler, Würthinger and Mössenböck, CGO 2014), done while the graph is copied.
//!
//! An allocation becomes a virtual object whose fields are plain values, and whose lock is a count. It is allocated
//! after all on each path where it escapes. An allocation needs a state to deoptimise to, and borrows the last one
//! that no side effect has followed: the *anchor*. If there is none, or an object that was virtual at a loop's header
//! is not so at its end, the copy is made again without that object.

mod candidates;
mod merging;
mod phis;

use std::rc::Rc;

use smallvec::SmallVec;

pub use merging::LoopObjects;

use super::copy::{Copier, Pass, Row};
use super::loops::Loops;
use crate::build::{Fact, Test};
use crate::host::{ClassId, Host};
use crate::ir::*;

const MAX_ATTEMPTS: usize = 4;

/// Returns the graph with objects replaced, if any can be.
pub fn replace_objects(host: &dyn Host, graph: &Graph, loops: &Loops) -> Option<Graph> {
    let mut banned = Vec::new();
    for _ in 0..MAX_ATTEMPTS {
        let escape = candidates::find(host, graph, &banned)?;
        let mut copier = Copier::new(host, graph, loops, Pass::ReplaceObjects);
        copier.escape = escape;
        copier.run();
        if copier.escape.failures.is_empty() {
            return Some(copier.b.graph);
        }
        banned.append(&mut copier.escape.failures);
    }
    None
}

/// What does not change about a virtual object.
#[derive(Clone, Copy)]
struct Allocation {
    /// The node of the original graph.
    source: Value,
    class: ClassId,
    length: Option<(Kind, u32)>,
    is_box: bool,
    /// The place in the block order after which nothing names the object.
    last_use: u32,
}

#[derive(Default)]
pub struct Escape {
    is_candidate: Vec<bool>,
    last_uses: Vec<u32>,
    allocations: hashbrown::HashMap<Value, Allocation>,
    failures: Vec<Value>,
}

#[derive(Clone, PartialEq)]
struct Object {
    /// Its `Op::Virtual` node.
    id: Value,
    /// The allocated object once it has escaped, and `id` before.
    value: Value,
    fields: SmallVec<[(Access, Value); 2]>,
    locks: u32,
}

impl Object {
    fn is_virtual(&self) -> bool {
        self.id == self.value
    }

    fn field(&self, offset: i32) -> Option<Value> {
        self.fields.iter().find(|field| field.0.offset == offset).map(|field| field.1)
    }

    fn set(&mut self, access: Access, value: Value) {
        self.fields.retain(|field| field.0.offset != access.offset);
        self.fields.push((Access { order: Order::Plain, ..access }, value));
    }
}

type Table = Option<Rc<Vec<Object>>>;

/// The objects at one point of the program.
#[derive(Clone, Default)]
pub struct Objects {
    table: Table,
    /// A state of the original graph, and the objects as they were there.
    anchor: Option<(StateId, Table)>,
}

impl Objects {
    fn all(&self) -> &[Object] {
        self.table.as_deref().map_or(&[], Vec::as_slice)
    }

    fn all_mut(&mut self) -> &mut Vec<Object> {
        Rc::make_mut(self.table.get_or_insert_default())
    }

    fn get(&self, id: Value) -> Option<&Object> {
        self.all().iter().find(|object| object.id == id)
    }

    fn get_mut(&mut self, id: Value) -> &mut Object {
        self.all_mut().iter_mut().find(|object| object.id == id).expect("the object is tracked")
    }

    fn as_virtual(&self, id: Value) -> Option<&Object> {
        self.get(id).filter(|object| object.is_virtual())
    }

    /// The allocated object if this one has escaped, and otherwise the value itself.
    pub fn resolve(&self, value: Value) -> Value {
        self.get(value).map_or(value, |object| object.value)
    }
}

impl Copier<'_> {
    fn is_placeholder(&self, value: Value) -> bool {
        self.b.graph[value].op == Op::Virtual
    }

    fn fail(&mut self, id: Value) {
        self.escape.failures.push(self.escape.allocations[&id].source);
    }

    fn virtualize(&mut self, source: Value, class: ClassId, length: Option<(Kind, u32)>, is_box: bool) -> Value {
        let id = self.b.graph.add_node(Op::Virtual, Type::Ref, &[], None);
        self.b.graph.facts[id.index()] = Fact::exactly(class);
        self.escape.allocations.insert(id, Allocation { source, class, length, is_box, last_use: 0 });
        self.objects.all_mut().push(Object { id, value: id, fields: SmallVec::new(), locks: 0 });
        self.alias(source, id);
        id
    }

    /// Makes `value` the copy of `old`, which keeps it alive if it is a virtual object.
    fn alias(&mut self, old: Value, value: Value) {
        self.map[old.index()] = value;
        if let Some(allocation) = self.escape.allocations.get_mut(&value) {
            allocation.last_use = allocation.last_use.max(self.escape.last_uses[old.index()]);
        }
    }

    /// Makes virtual objects of the results of `valueOf` that a block merges.
    pub(in crate::passes) fn replace_boxes(&mut self, block: BlockId) {
        for &phi in &self.old[block].phis {
            if self.escape.is_candidate.get(phi.index()) == Some(&true)
                && let Some(&(class, access, content)) = self.old.boxes.get(&phi)
            {
                let (content, id) = (self.value(content), self.virtualize(phi, class, None, true));
                self.objects.get_mut(id).set(access, content);
            }
        }
    }

    /// Deals with a node that makes or uses a virtual object, unless the node has to be copied.
    pub(in crate::passes) fn replace_use(&mut self, old: Value) -> bool {
        let node = &self.old[old];
        // A lock's state is that after the locking, and a pruned branch's assumes that the guard has failed.
        let is_resumable = !matches!(node.op, Op::MonitorEnter | Op::Guard(_, Reason::Untaken));
        if let Some(state) = node.state.filter(|&state| self.old[state].resume == Resume::Before && is_resumable) {
            self.objects.anchor = Some((state, self.objects.table.clone()));
        }
        let base = match node.op {
            Op::New { class, .. } if self.escape.is_candidate[old.index()] => {
                self.virtualize(old, class, None, false);
                return true;
            }
            Op::NewArray(kind) if self.escape.is_candidate[old.index()] => {
                let [hub, length] = [0, 1].map(|position| self.old.constant(node.args[position]).unwrap_or(0) as u32);
                self.virtualize(old, ClassId(hub), Some((kind, length)), false);
                return true;
            }
            Op::Store(_) => self.value(node.args[1]),
            Op::Load(_) | Op::HubOf | Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive => self.value(node.args[0]),
            _ => return false,
        };
        if self.objects.as_virtual(base).is_none() {
            return false;
        }
        let Allocation { class, length, is_box, .. } = self.escape.allocations[&base];
        let result = match (node.op, length) {
            (Op::HubOf, _) => self.b.hub(class),
            (Op::Load(access), Some((_, length))) if access.location == Location::Immutable => {
                self.b.int(length as i32)
            }
            (Op::Load(access), _) => {
                let Some(access) = self.slot(base, access, node.args.get(1)) else { return false };
                let known = self.objects.get(base).and_then(|object| object.field(access.offset));
                known.unwrap_or_else(|| self.b.bits(node.ty, 0))
            }
            _ if is_box => return false,
            (Op::Store(access), _) => {
                let Some(access) = self.slot(base, access, node.args.get(2)) else { return false };
                let value = self.value(node.args[0]);
                let value = self.b.narrow_to(access.kind, value);
                self.objects.get_mut(base).set(access, value);
                return true;
            }
            (Op::MonitorEnter, _) if node.state.is_some_and(|state| self.old[state].locks > 32) => return false,
            (Op::MonitorEnter | Op::MonitorExit, _) => {
                let locks = &mut self.objects.get_mut(base).locks;
                *locks = if node.op == Op::MonitorEnter { *locks + 1 } else { locks.saturating_sub(1) };
                return true;
            }
            _ => return true,
        };
        self.alias(old, result);
        true
    }

    /// An access to a virtual object without its index, if it is known to hit exactly one field or element.
    fn slot(&mut self, id: Value, access: Access, index: Option<&Value>) -> Option<Access> {
        let Allocation { class, length, .. } = self.escape.allocations[&id];
        let Some((kind, length)) = length else {
            return self.b.host.is_subtype(class, access.declaring_class()?).then_some(access);
        };
        let index =
            index.map_or(Some(0), |&index| self.constant_of(index).filter(|index| index.unsigned_abs() < 1 << 20))?;
        let element = self.b.element(if kind == Kind::Boolean { Kind::Byte } else { kind });
        let offset = i64::from(access.offset) + (index << access.scale);
        let bytes = offset - i64::from(element.offset);
        let is_element =
            Access { scale: element.scale, offset: element.offset, order: Order::Plain, ..access } == element;
        (is_element && (0..i64::from(length) << element.scale).contains(&bytes) && bytes % (1 << element.scale) == 0)
            .then_some(Access { scale: 0, offset: offset as i32, ..element })
    }

    pub(in crate::passes) fn note_effect(&mut self, node: &Node) {
        let is_harmless = match node.op {
            Op::Load(_) | Op::New { .. } | Op::NewArray(_) | Op::Poll | Op::KeepAlive => true,
            Op::Leaf { effect, .. } => matches!(effect, LeafEffect::Pure | LeafEffect::Reads),
            op => op.is_pure(),
        };
        if !is_harmless {
            self.objects.anchor = None;
        }
    }

    /// Settles a comparison with a virtual object, which is equal to nothing else.
    pub(in crate::passes) fn compare_objects(&mut self, Test(cond, a, b): Test) -> Test {
        if !self.is_placeholder(a) && !self.is_placeholder(b) {
            return Test(cond, a, b);
        }
        let is_box = |value| self.escape.allocations.get(&value).is_some_and(|allocation| allocation.is_box);
        if (is_box(a) || is_box(b)) && a != b && self.b.graph.constant(a).or(self.b.graph.constant(b)).is_none() {
            return Test(cond, self.real(a), self.real(b));
        }
        let (a, b) = (self.objects.resolve(a), self.objects.resolve(b));
        if self.is_placeholder(a) || self.is_placeholder(b) {
            return Test(cond, self.b.int(0), self.b.int((a != b).into()));
        }
        Test(cond, a, b)
    }

    /// The value itself, allocating it and all that it refers to if it is virtual.
    pub(in crate::passes) fn real(&mut self, value: Value) -> Value {
        if !self.is_placeholder(value) {
            return value;
        }
        // Contents come before their holders, so that each object is still young when its fields are set. Only a store
        // that closes a cycle has to wait.
        let (mut waiting, mut seen) = (Vec::new(), Row::new());
        let mut work = vec![(value, false)];
        while let Some((id, is_ready)) = work.pop() {
            let Some(object) = self.objects.as_virtual(id) else { continue };
            if is_ready {
                let allocated = self.allocate(id);
                let object = self.objects.get_mut(id);
                object.value = allocated;
                for (access, content) in std::mem::take(&mut object.fields) {
                    if self.objects.as_virtual(content).is_some() {
                        waiting.push((access, content, allocated));
                    } else if self.b.graph.constant(content) != Some(0) {
                        self.b.store(access, self.objects.resolve(content), allocated, None);
                    }
                }
            } else if !seen.contains(&id) {
                seen.push(id);
                work.push((id, true));
                work.extend(object.fields.iter().map(|field| (field.1, false)));
            }
        }
        for (access, content, object) in waiting {
            self.b.store(access, self.objects.resolve(content), object, None);
        }
        self.objects.resolve(value)
    }

    fn allocate(&mut self, id: Value) -> Value {
        let Allocation { source, is_box, .. } = self.escape.allocations[&id];
        let is_unlocked = self.objects.get(id).is_some_and(|object| object.locks == 0);
        let Some((state, table)) = self.objects.anchor.clone().filter(|_| is_unlocked && !is_box) else {
            self.fail(id);
            // This copy will be thrown away.
            return self.b.append(Op::Exception, Type::Ref, &[], None);
        };
        let node = &self.old[source];
        let (args, state) = (self.real_arguments(node), self.state_with(state, &Objects { table, anchor: None }));
        self.b.emit(node.op, Type::Ref, &args, Some(state))
    }

    /// Lists, for deoptimisation, some virtual objects and those that they refer to.
    pub(in crate::passes) fn describe_objects(&mut self, mut work: Row, objects: &Objects) {
        let start = self.b.graph.virtuals.len();
        while let Some(id) = work.pop() {
            let Some(object) = objects.as_virtual(id) else { continue };
            if self.b.graph.virtuals[start..].iter().all(|described| described.id != id) {
                let describe = |&(access, value): &(Access, Value)| VirtualField {
                    offset: access.offset as u32,
                    kind: access.kind,
                    value: objects.resolve(value),
                };
                let fields: Vec<VirtualField> = object.fields.iter().map(describe).collect();
                work.extend(fields.iter().map(|field| field.value));
                let Allocation { class, length, is_box: cached_box, .. } = self.escape.allocations[&id];
                self.b.graph.virtuals.push(VirtualObject {
                    id,
                    class,
                    length: length.map(|array| array.1),
                    cached_box,
                    fields,
                });
            }
        }
    }
}
