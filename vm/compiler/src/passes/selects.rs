//! Turns a branch whose arms only compute a few values into conditional moves, if it is hard to predict.

use std::cmp::Ordering;

use hashbrown::HashMap;

use crate::build::Fact;
use crate::host::Host;
use crate::ir::*;

/// A branch that goes one way more often than this is predicted well enough.
const MAX_BIAS: f32 = 0.82;
/// A branch that is more even than this repays more work.
const EVEN_BIAS: f32 = 0.7;
/// The most nodes and selects, for a branch that is not even and for one that is.
const LIMITS: [(usize, usize); 2] = [(4, 2), (6, 3)];
/// Where the same operands are tested more often than this, the first test predicts the others.
const MAX_REPEATS: u32 = 3;
/// How many dominators are searched for an access that shows a load to be safe.
const MAX_DOMINATORS: usize = 4;

/// Two arms that meet again at once.
#[derive(Clone, Copy)]
struct Diamond {
    head: BlockId,
    yes: BlockId,
    no: BlockId,
    join: BlockId,
}

/// Returns whether it changed anything.
pub fn convert_branches(host: &dyn Host, graph: &mut Graph) -> bool {
    let mut repeats: HashMap<[Value; 2], u32> = HashMap::new();
    let operands = |graph: &Graph, block: BlockId| match &graph[graph[block].terminator] {
        Node { op: Op::If(_), args, .. } => Some([args[0], args[1]]),
        _ => None,
    };
    graph
        .order
        .iter()
        .filter_map(|&block| operands(graph, block))
        .for_each(|pair| *repeats.entry(pair).or_default() += 1);
    let mut changed = false;
    for head in graph.order.clone().into_iter().rev() {
        if let Some(pair) = operands(graph, head) {
            let is_predicted = repeats[&pair] > MAX_REPEATS;
            changed |= two_ways(host, graph, head, is_predicted).or_else(|| three_ways(host, graph, head)).is_some();
        }
    }
    changed
}

fn two_ways(host: &dyn Host, graph: &mut Graph, head: BlockId, is_predicted: bool) -> Option<()> {
    let diamond = Diamond::of(graph, head, graph[head].successors[0], graph[head].successors[1])?;
    let test = graph[head].terminator;
    let is_selectable = !matches!(graph[test].op, Op::If(Cond::Subtype | Cond::NotSubtype));
    let pays = diamond.is_idle(graph)
        || is_selectable
            && (diamond.is_flag(graph)
                || diamond.is_clamp(graph)
                || diamond.suits_vectors(graph)
                || !is_predicted && diamond.pays(host, graph));
    pays.then(|| diamond.convert(graph, test))
}

/// `if (a < b) .. else if (a > b) .. else`, as in a search. The third way is tested first, which leaves a diamond.
fn three_ways(host: &dyn Host, graph: &mut Graph, head: BlockId) -> Option<()> {
    let test = graph[head].terminator;
    let Op::If(cond) = graph[test].op else { return None };
    let operands = graph[test].args.clone();
    let (way, inner) = graph[head].successors.iter().copied().enumerate().find(|&(_, inner)| {
        let first = graph[inner].nodes.first().copied().unwrap_or(graph[inner].terminator);
        matches!(graph[first].op, Op::If(_) | Op::Guard(_, Reason::Untaken)) && graph[first].args == operands
    })?;
    let arm = graph[head].successors[1 - way];
    let second = graph[inner].nodes.first().copied().unwrap_or(graph[inner].terminator);
    let (Op::If(then) | Op::Guard(then, _)) = graph[second].op else { return None };
    if !cond.is_signed() || !then.is_signed() || !matches!(graph[operands[0]].ty, Type::Int | Type::Long) {
        return None;
    }
    let is_guard = graph[second].state.is_some();
    let other_way = if is_guard {
        0
    } else {
        graph[inner].successors.iter().position(|&to| graph[to].successors == graph[arm].successors)?
    };
    let other = if is_guard { inner } else { graph[inner].successors[other_way] };
    let takes_an_arm = |order| cond.holds(order) == (way == 1) || then.holds(order) == (other_way == 0);
    let either = [Cond::Ne, Cond::Le, Cond::Ge].into_iter().find(|either| {
        [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .into_iter()
            .all(|order| either.holds(order) == takes_an_arm(order))
    })?;
    let [yes, no] = if way == 1 { [arm, other] } else { [other, arm] };
    let mut diamond = Diamond::of(graph, head, yes, no)?;
    if is_guard {
        graph[inner].nodes.remove(0);
    }
    if !(diamond.pays(host, graph) && is_quick(graph, head, &operands)) {
        graph[inner].nodes.splice(..0, is_guard.then_some(second));
        return None;
    }
    if is_guard {
        graph[second].op = Op::Guard(either, Reason::Untaken);
        graph.place(head, second);
    } else {
        let third = graph[inner].successors[1 - other_way];
        graph.append(head, Op::If(either), Type::Void, &operands, None);
        graph[head].successors = [inner, third][..].into();
        (graph[third].predecessors[0], graph[third].dominator) = (head, head);
        graph[inner].frequency = graph[yes].frequency + graph[no].frequency;
        diamond.head = inner;
    }
    diamond.convert(graph, test);
    Some(())
}

/// Whether a test waits for one load at most in each iteration. A search that waits longer is better off guessing.
fn is_quick(graph: &Graph, block: BlockId, operands: &[Value]) -> bool {
    fn loads(graph: &Graph, header: BlockId, value: Value, depth: u32) -> u32 {
        let node = &graph[value];
        let is_outside = node.block == BlockId::NONE || graph[node.block].loop_header != header;
        match node.op {
            _ if is_outside || node.op == Op::Phi && node.block == header => 0,
            Op::Load(_) | Op::Binary(_) | Op::Unary(_) if depth > 0 => {
                let before = node.args.iter().map(|&arg| loads(graph, header, arg, depth - 1)).max();
                before.unwrap_or(0) + u32::from(matches!(node.op, Op::Load(_)))
            }
            _ => 2,
        }
    }
    let header = graph[block].loop_header;
    header == BlockId::NONE || operands.iter().all(|&operand| loads(graph, header, operand, 5) <= 1)
}

/// The minimum or maximum of floats that a branch amounts to, if it chooses `x` or else `y`.
fn as_min_or_max(graph: &Graph, branch: &Node, [x, y]: [Value; 2]) -> Option<(Binary, [Value; 2])> {
    let (Op::If(cond), &[a, b], ty) = (branch.op, &branch.args[..], graph[x].ty) else { return None };
    if !ty.is_float() || [a, b] != [x, y] && [a, b] != [y, x] {
        return None;
    }
    let cond = if a == x { cond } else { cond.swapped() };
    [(cond, [x, y]), (cond.negated(ty).swapped(), [y, x])].into_iter().find_map(|(cond, operands)| match cond {
        Cond::Lt => Some((Binary::Min, operands)),
        Cond::Gt => Some((Binary::Max, operands)),
        _ => None,
    })
}

impl Diamond {
    fn of(graph: &Graph, head: BlockId, yes: BlockId, no: BlockId) -> Option<Diamond> {
        let (&[join], &[other]) = (&graph[yes].successors[..], &graph[no].successors[..]) else { return None };
        (join == other).then_some(Diamond { head, yes, no, join })
    }

    fn nodes(self, graph: &Graph) -> impl Iterator<Item = &Node> + Clone {
        graph[self.yes].nodes.iter().chain(&graph[self.no].nodes).map(|&value| &graph[value])
    }

    /// The places of the arms among the join's predecessors.
    fn inputs(self, graph: &Graph) -> [usize; 2] {
        [self.yes, self.no]
            .map(|arm| graph[self.join].predecessors.iter().position(|&from| from == arm).expect("the arm leads there"))
    }

    /// The phis that take different values from the two arms, with those values.
    fn choices(self, graph: &Graph) -> impl Iterator<Item = (Value, [Value; 2])> {
        let inputs = self.inputs(graph);
        let all = graph[self.join].phis.iter().map(move |&phi| (phi, inputs.map(|input| graph[phi].args[input])));
        all.filter(|(_, [x, y])| x != y)
    }

    fn is_idle(self, graph: &Graph) -> bool {
        self.nodes(graph).next().is_none() && self.choices(graph).next().is_none()
    }

    fn is_flag(self, graph: &Graph) -> bool {
        let is_constant = |&value: &Value| graph.constant(value).is_some() && !graph[value].ty.is_float();
        self.nodes(graph).next().is_none()
            && self.choices(graph).count() <= LIMITS[0].1
            && self.choices(graph).all(|(_, values)| values.iter().all(is_constant))
    }

    /// The values of the one phi that the arms differ in, if they have at most so many simple nodes.
    fn only_choice(self, graph: &Graph, most_nodes: usize) -> Option<[Value; 2]> {
        use {Binary::*, Unary::*};
        let is_simple = |node: &Node| {
            matches!(node.op, Op::Binary(Add | Sub | And | Or | Xor) | Op::Unary(ToByte | ToChar | ToShort))
        };
        let is_small = self.nodes(graph).count() <= most_nodes && self.nodes(graph).all(is_simple);
        let mut choices = self.choices(graph);
        choices.next().filter(|_| is_small && choices.next().is_none()).map(|(_, values)| values)
    }

    /// Whether it bounds a float by a constant, which is one instruction.
    fn is_clamp(self, graph: &Graph) -> bool {
        let test = &graph[graph[self.head].terminator];
        let is_bounded = |values: &[Value; 2]| values.iter().any(|&value| graph.constant(value).is_some());
        self.only_choice(graph, 0).filter(is_bounded).is_some_and(|values| as_min_or_max(graph, test, values).is_some())
    }

    /// Whether it counts, sums, replaces or keeps the extreme of consecutive elements. However well that is predicted,
    /// vectors are faster.
    fn suits_vectors(self, graph: &Graph) -> bool {
        let (header, test) = (graph[self.head].loop_header, &graph[graph[self.head].terminator]);
        let is_carried = |value: Value| graph[value].op == Op::Phi && graph[value].block == header;
        let is_element = |value: Value| {
            let node = &graph[value];
            matches!(node.op, Op::Load(access) if access.location == Location::Element)
                && node.ty == Type::Int
                && node.args.get(1).is_some_and(|&index| is_carried(index))
        };
        // As in `(bytes[i] & 255) - '0'`.
        let source = |value: Value| {
            let first = |&value: &Value| match (graph[value].op, &graph[value].args[..]) {
                (Op::Binary(Binary::Add | Binary::And), &[first, other]) => graph.constant(other).map(|_| first),
                _ => None,
            };
            std::iter::successors(Some(value), first).take(3).last().unwrap_or(value)
        };
        let is_outside =
            |&value: &Value| graph[value].block == BlockId::NONE || graph[graph[value].block].loop_header != header;
        let is_fixed =
            |value: Value| is_outside(&value) || graph[value].op.is_pure() && graph[value].args.iter().all(is_outside);
        let Some(values) = self.only_choice(graph, 1).filter(|_| header != BlockId::NONE) else { return false };
        let is_extreme = values.iter().all(|value| test.args.contains(value));
        values.iter().any(|&value| is_element(value) || is_carried(value) && graph[value].ty == Type::Int)
            && [(0, 1), (1, 0)]
                .into_iter()
                .any(|(a, b)| is_element(source(test.args[a])) && (is_extreme || is_fixed(test.args[b])))
    }

    fn pays(self, host: &dyn Host, graph: &Graph) -> bool {
        let [yes, no] = [self.yes, self.no].map(|arm| graph[arm].frequency);
        let bias = yes.max(no) / (yes + no);
        let is_even = bias <= EVEN_BIAS;
        let (most_nodes, most_selects) = LIMITS[usize::from(is_even)];
        let is_cheap = |node: &Node| match node.op {
            Op::Binary(Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt) => false,
            Op::Binary(_) | Op::Unary(_) | Op::Select(_) => is_even || !node.ty.is_float(),
            Op::Load(access) => {
                is_even
                    && self.can_load(host, graph, access, node)
                    && is_quick(graph, self.head, &graph[graph[self.head].terminator].args)
            }
            _ => false,
        };
        bias <= MAX_BIAS
            && !graph.predictable.contains(&graph[self.head].terminator)
            && self.nodes(graph).count() <= most_nodes
            && self.nodes(graph).all(is_cheap)
            && self.choices(graph).count() <= most_selects
            && self.choices(graph).all(|(phi, _)| is_even || !graph[phi].ty.is_float())
    }

    /// Whether a field can be loaded before the test: its object is known to have it wherever it is used, or has just
    /// had another field of the same class accessed.
    fn can_load(self, host: &dyn Host, graph: &Graph, access: Access, load: &Node) -> bool {
        let (base, fact) = (load.args[0], graph.facts[load.args[0].index()]);
        let is_sibling = |&value: &Value| match (graph[value].op, &graph[value].args[..]) {
            (Op::Load(other), &[object]) | (Op::Store(other), &[_, object]) => {
                object == base && (other.location, other.holder) == (Location::Field, access.holder)
            }
            _ => false,
        };
        let is_instance = |class| access.declaring_class().is_some_and(|holder| host.is_subtype(class, holder));
        let dominators = std::iter::successors(Some(self.head), |&block| {
            Some(graph[block].dominator).filter(|&up| up != BlockId::NONE)
        });
        (access.location, access.order) == (Location::Field, Order::Plain)
            && (matches!(graph[base].op, Op::Parameter(_)) && fact.low > 0 && fact.class.is_some_and(is_instance)
                || dominators
                    .take(MAX_DOMINATORS)
                    .any(|block| graph[block].nodes.iter().rev().take(32).any(is_sibling)))
    }

    /// Moves the arms into the head, and chooses between their results by the branch `test`.
    fn convert(self, graph: &mut Graph, test: Value) {
        let (Diamond { head, join, .. }, [kept, _]) = (self, self.inputs(graph));
        let Node { op: Op::If(cond), ref args, .. } = graph[test] else {
            unreachable!("a diamond opens with a branch")
        };
        let (a, b) = (args[0], args[1]);
        for arm in [self.yes, self.no] {
            for value in std::mem::take(&mut graph[arm].nodes) {
                // What the test has shown no longer holds for it.
                graph.facts[value.index()] = Fact::of(graph[value].ty);
                graph.place(head, value);
            }
        }
        for (phi, values) in self.choices(graph).collect::<Vec<_>>() {
            let ty = graph[phi].ty;
            if let Some((op, operands)) = as_min_or_max(graph, &graph[test], values) {
                graph[phi].args[kept] = graph.append(head, Op::Binary(op), ty, &operands, None);
                continue;
            }
            // Other floats are selected by their bits.
            let bits = match ty {
                Type::Float => Type::Int,
                Type::Double => Type::Long,
                _ => ty,
            };
            let cast = |graph: &mut Graph, to: Type, value: Value| {
                if bits == ty { value } else { graph.append(head, Op::Unary(Unary::Reinterpret), to, &[value], None) }
            };
            let [x, y] = values.map(|value| cast(graph, bits, value));
            let selected = graph.append(head, Op::Select(cond), bits, &[a, b, x, y], None);
            graph[phi].args[kept] = cast(graph, ty, selected);
        }
        graph[join].predecessors[kept] = head;
        graph[self.yes].predecessors.clear();
        graph.remove_block(self.no);
        if graph[join].predecessors.len() == 1 {
            graph[join].dominator = head;
        }
        graph[head].successors = [join][..].into();
        graph.append(head, Op::Goto, Type::Void, &[], None);
    }
}
