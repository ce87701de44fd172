//! Makes one access of the loads or stores that move a number to or from a `byte[]` a byte at a time, in either order.

use std::cell::LazyCell;

use hashbrown::HashMap;

use crate::build::{BYTE_VIEW, may_overlap};
use crate::ir::*;

/// How many stores are kept in mind.
const WINDOW: usize = 32;

/// An element of a `byte[]`. Those with the same `anchor` are as far apart as their positions.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    access: Access,
    array: Value,
    index: Option<Value>,
    anchor: (Value, Option<Value>),
    position: i64,
}

impl Place {
    fn of(graph: &Graph, access: Access, operands: &[Value]) -> Option<Place> {
        let plain = Access::new(Kind::Byte, Location::Element, access.offset);
        let (array, index) = (operands[0], operands.get(1).copied());
        let (base, constant) = index.map(|index| graph.split_constant(index)).unzip();
        let position = i64::from(access.offset) + constant.unwrap_or(0);
        (access == plain).then_some(Place { access, array, index, anchor: (array, base), position })
    }

    /// An access to so many bytes from here, and its operands.
    fn widened(self, size: usize) -> (Access, impl Iterator<Item = Value>) {
        let kind = [Kind::Char, Kind::Int, Kind::Long][size / 4];
        (Access { kind, holder: BYTE_VIEW, ..self.access }, std::iter::once(self.array).chain(self.index))
    }
}

fn size_of(ty: Type) -> usize {
    4 * ty.slots()
}

/// Whether a node is no matter to the order of accesses to bytes.
fn is_unrelated(node: &Node) -> bool {
    let bytes = Access::new(Kind::Byte, Location::Element, 0);
    match node.op {
        // It may publish an object whose final field leads to the bytes.
        Op::Store(access) if access.kind == Kind::Ref => false,
        Op::Load(access) | Op::Store(access) => access.order == Order::Plain && !may_overlap(access, bytes),
        op => op.is_pure(),
    }
}

/// The nodes that are to stand in the place of others. An empty list removes a node.
type Edits = HashMap<Value, Vec<Value>>;

/// Returns whether it changed anything.
pub fn merge_accesses(graph: &mut Graph) -> bool {
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    let uses = LazyCell::new(|| graph.count_uses());
    for &block in &graph.order {
        find_loads(graph, block, &|value| uses[value.index()] == 1, &mut loads);
        find_stores(graph, block, &mut stores);
    }
    let mut edits = Edits::new();
    loads.into_iter().for_each(|load| load.apply(graph, &mut edits));
    stores.into_iter().for_each(|store| store.apply(graph, &mut edits));
    for block in graph.order.clone().into_iter().filter(|_| !edits.is_empty()) {
        for value in std::mem::take(&mut graph[block].nodes) {
            edits.get(&value).map_or(&[value][..], Vec::as_slice).iter().for_each(|&value| graph.place(block, value));
        }
    }
    !edits.is_empty()
}

/// New nodes, each of which works on the one before.
struct Chain<'g> {
    graph: &'g mut Graph,
    nodes: Vec<Value>,
    last: Value,
}

impl Chain<'_> {
    fn add(&mut self, op: Op, ty: Type, args: impl IntoIterator<Item = Value>) {
        self.last = self.graph.add_node(op, ty, &args.into_iter().collect::<Args>(), None);
        self.nodes.push(self.last);
    }

    fn unary(&mut self, op: Unary, ty: Type) {
        self.add(Op::Unary(op), ty, [self.last]);
    }

    fn drop_low_bytes(&mut self, count: usize) {
        if count > 0 {
            let bits = self.graph.add_constant(Type::Int, 8 * count as i64);
            self.add(Op::Binary(Binary::Ushr), self.graph[self.last].ty, [self.last, bits]);
        }
    }

    fn reverse_low_bytes(&mut self, count: usize) {
        let ty = self.graph[self.last].ty;
        self.unary(Unary::ReverseBytes, ty);
        self.drop_low_bytes(size_of(ty) - count);
    }
}

/// What one byte of a number is known to be.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Zero,
    Loaded(Place),
    Unknown,
}

struct WideLoad {
    /// The node that joins the bytes.
    root: Value,
    first: Place,
    size: usize,
    is_reversed: bool,
}

/// Only nodes with one use are looked through, as a byte that was read twice might be seen to change.
fn find_loads(graph: &Graph, block: BlockId, has_one_use: &dyn Fn(Value) -> bool, found: &mut Vec<WideLoad>) {
    let mut known: HashMap<Value, [Part; 8]> = HashMap::new();
    for &value in &graph[block].nodes {
        let node = &graph[value];
        let parts_of = |position: usize| known.get(&node.args[position]).filter(|_| has_one_use(node.args[position]));
        let parts = match node.op {
            Op::Load(access) if access.order == Order::Plain => Place::of(graph, access, &node.args)
                .map(|place| std::array::from_fn(|at| if at == 0 { Part::Loaded(place) } else { Part::Unknown })),
            _ if known.is_empty() => None,
            Op::Binary(op) => combine(op, parts_of(0), parts_of(1), graph.constant(node.args[1])),
            Op::Unary(op @ (Unary::Convert | Unary::ZeroExtend)) if node.ty == Type::Long => parts_of(0).map(|parts| {
                let high = if op == Unary::ZeroExtend || parts[3] == Part::Zero { Part::Zero } else { Part::Unknown };
                std::array::from_fn(|at| if at < 4 { parts[at] } else { high })
            }),
            Op::Guard(..) => None,
            _ if is_unrelated(node) => None,
            _ => {
                known = HashMap::new();
                None
            }
        };
        let Some(mut parts) = parts else { continue };
        parts[size_of(node.ty)..].fill(Part::Zero);
        known.insert(value, parts);
        if matches!(node.op, Op::Binary(Binary::Or | Binary::Xor | Binary::Add)) {
            found.extend(WideLoad::of(value, &parts));
        }
    }
}

fn combine(op: Binary, a: Option<&[Part; 8]>, b: Option<&[Part; 8]>, constant: Option<i64>) -> Option<[Part; 8]> {
    let mut parts = *a?;
    for (at, part) in parts.iter_mut().enumerate() {
        *part = match (op, constant) {
            (Binary::And, Some(mask)) => match mask.to_le_bytes()[at] {
                0 => Part::Zero,
                0xff => *part,
                _ => Part::Unknown,
            },
            (Binary::Shl, Some(bits)) if bits % 8 == 0 => {
                at.checked_sub(bits as usize / 8).map_or(Some(Part::Zero), |from| a.map(|parts| parts[from]))?
            }
            (Binary::Or | Binary::Xor | Binary::Add, _) => match (*part, b?[at]) {
                (only, Part::Zero) | (Part::Zero, only) => only,
                _ => return None,
            },
            _ => return None,
        };
    }
    Some(parts)
}

impl WideLoad {
    fn of(root: Value, parts: &[Part; 8]) -> Option<WideLoad> {
        let size = 8 - parts.iter().rev().take_while(|&&part| part == Part::Zero).count();
        let place = |part: &Part| if let Part::Loaded(place) = *part { Some(place) } else { None };
        let places: Vec<Place> = parts[..size].iter().map(place).collect::<Option<_>>()?;
        let is_one_array = matches!(size, 2 | 4 | 8) && places.iter().all(|place| place.anchor == places[0].anchor);
        let is_reversed = is_one_array.then(|| is_descending(places.iter().map(|place| place.position)))??;
        Some(WideLoad { root, first: places[if is_reversed { size - 1 } else { 0 }], size, is_reversed })
    }

    /// The root keeps its number, and so its uses.
    fn apply(self, graph: &mut Graph, edits: &mut Edits) {
        let (ty, (access, operands)) = (graph[self.root].ty, self.first.widened(self.size));
        let mut chain = Chain { graph, nodes: Vec::new(), last: Value::NONE };
        chain.add(Op::Load(access), access.kind.ty(), operands);
        if self.is_reversed {
            chain.reverse_low_bytes(self.size);
        }
        if ty != access.kind.ty() {
            chain.unary(Unary::ZeroExtend, ty);
        }
        let Chain { mut nodes, last, .. } = chain;
        graph[self.root] = graph[last].clone();
        *nodes.last_mut().expect("there is a load") = self.root;
        edits.insert(self.root, nodes);
    }
}

/// Whether numbers count down, rather than up; `None` if they do neither.
fn is_descending(numbers: impl Iterator<Item = i64> + Clone) -> Option<bool> {
    let steps = numbers.clone().zip(numbers.skip(1)).map(|(number, next)| next - number);
    [false, true].into_iter().find(|&descends| steps.clone().all(|step| step == if descends { -1 } else { 1 }))
}

/// A store of one byte of a number.
#[derive(Clone, Copy)]
struct ByteStore {
    store: Value,
    place: Place,
    number: Value,
    byte: usize,
}

/// Follows the low byte of a value back through shifts and narrowings.
fn origin(graph: &Graph, mut number: Value) -> (Value, usize) {
    let mut byte = 0;
    loop {
        let node = &graph[number];
        let (source, constant) = (node.args.first().copied(), node.args.get(1).and_then(|&arg| graph.constant(arg)));
        let earlier = match (node.op, constant) {
            (Op::Unary(Unary::ToByte), _) if byte == 0 => byte,
            (Op::Unary(Unary::ToShort | Unary::ToChar), _) if byte < 2 => byte,
            (Op::Unary(Unary::Convert), _) if node.ty == Type::Int && graph[node.args[0]].ty == Type::Long => byte,
            (Op::Binary(Binary::And), Some(mask)) if mask.to_le_bytes()[byte] == 0xff => byte,
            (Op::Binary(Binary::Shr | Binary::Ushr), Some(bits)) if bits % 8 == 0 => byte + bits as usize / 8,
            _ => return (number, byte),
        };
        match source.filter(|_| earlier < size_of(node.ty)) {
            Some(source) => (number, byte) = (source, earlier),
            None => return (number, byte),
        }
    }
}

struct WideStore {
    /// In the order of their positions.
    parts: Vec<ByteStore>,
    /// The last of them to run, whose place the new store takes.
    last: Value,
    content: Content,
}

enum Content {
    Constant(i64),
    Number { is_reversed: bool },
}

fn find_stores(graph: &Graph, block: BlockId, found: &mut Vec<WideStore>) {
    let mut run: Vec<ByteStore> = Vec::new();
    for value in graph.values(block).filter(|&value| graph[value].op != Op::Phi && !is_unrelated(&graph[value])) {
        let node = &graph[value];
        let place = if let Op::Store(access) = node.op { Place::of(graph, access, &node.args[1..]) } else { None };
        let is_beside = |place: Place, other: Place| place.anchor == other.anchor && place.position != other.position;
        if run.len() == WINDOW || !place.is_some_and(|place| run.iter().all(|other| is_beside(place, other.place))) {
            group(graph, &std::mem::take(&mut run), found);
        }
        run.extend(place.map(|place| {
            let (number, byte) = origin(graph, node.args[0]);
            ByteStore { store: value, place, number, byte }
        }));
    }
}

/// Cuts stores that may run in any order into the widest groups that it finds.
fn group(graph: &Graph, run: &[ByteStore], found: &mut Vec<WideStore>) {
    let mut sorted = run.to_vec();
    sorted.sort_by_key(|part| part.place.position);
    let mut rest = &sorted[..];
    while !rest.is_empty() {
        let wide = [8, 4, 2].into_iter().find_map(|size| {
            let parts = rest.get(..size)?;
            is_descending(parts.iter().map(|part| part.place.position))?;
            let join =
                |bits, part: &ByteStore| Some(bits << 8 | graph.constant(part.number)? >> (8 * part.byte) & 0xff);
            let content = parts.iter().rev().try_fold(0, join).map(Content::Constant).or_else(|| {
                let is_reversed = is_descending(parts.iter().map(|part| part.byte as i64))?;
                parts.iter().all(|part| part.number == parts[0].number).then_some(Content::Number { is_reversed })
            })?;
            let last = run.iter().rfind(|later| parts.iter().any(|part| part.store == later.store))?.store;
            Some(WideStore { parts: parts.to_vec(), last, content })
        });
        rest = &rest[wide.as_ref().map_or(1, |wide| wide.parts.len())..];
        found.extend(wide);
    }
}

impl WideStore {
    fn apply(self, graph: &mut Graph, edits: &mut Edits) {
        let (first, size) = (self.parts[0], self.parts.len());
        let (access, operands) = first.place.widened(size);
        let (ty, mut chain) = (access.kind.ty(), Chain { graph, nodes: Vec::new(), last: first.number });
        match self.content {
            Content::Constant(bits) => {
                chain.last = chain.graph.add_constant(ty, if ty == Type::Int { (bits as i32).into() } else { bits })
            }
            Content::Number { is_reversed } => {
                chain.drop_low_bytes(first.byte.min(self.parts[size - 1].byte));
                if chain.graph[chain.last].ty != ty {
                    chain.unary(Unary::Convert, ty);
                }
                if is_reversed {
                    chain.reverse_low_bytes(size);
                }
            }
        }
        chain.add(Op::Store(access), Type::Void, std::iter::once(chain.last).chain(operands));
        edits.extend(self.parts.iter().map(|part| (part.store, Vec::new())));
        edits.insert(self.last, chain.nodes);
    }
}
