//! Decides whether the rounds of a simple loop can run side by side in the lanes of vectors, and emits them so.
//!
//! All lanes of a loop have one size, that of its widest element. Narrower elements are extended as they are loaded.
//! `Int` arithmetic may run in narrower lanes as long as no high bit can reach a low one.

use std::ops::Range;

use hashbrown::HashMap;

use super::copy::{Copier, Row};
use super::loops::{Counter, Loop, step_of};
use crate::build::{Fact, Test};
use crate::ir::*;

const VECTOR_BYTES: i64 = 32;
/// More tests for overlapping arrays than this cost a short loop too much.
const MAX_OVERLAP_TESTS: usize = 6;

/// What a value that changes in the loop is to the vectoriser.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// An `Int` that moves with the counter. It is computed only for the first of the rounds.
    Position,
    /// Any other linear function of the counter, which serves only to find memory.
    Address,
    Lanes,
    /// A phi that gathers its lanes' results by this operation.
    Total(Binary),
    /// A phi that is multiplied by this constant in each round, and then added to.
    Polynomial(i32),
}

/// A load or a store of the element at `index`, which is a position, plus a constant. Outside the heap the array is
/// null and the index is an address.
#[derive(Clone, Copy)]
struct Place {
    access: Access,
    array: Value,
    index: Value,
    is_store: bool,
    is_outside: bool,
}

impl Place {
    fn log_size(self) -> u8 {
        if self.is_outside { self.access.kind.log_size(0) } else { self.access.scale }
    }

    /// Whether the two may have memory in common.
    fn may_meet(self, other: Place) -> bool {
        self.is_outside == other.is_outside && (self.is_outside || self.access.kind == other.access.kind)
    }
}

pub(super) struct Plan {
    body: BlockId,
    header: BlockId,
    /// 1, or -1 if the rounds go from the last lane to the first.
    step: i64,
    log_lane_size: u8,
    roles: HashMap<Value, Role>,
    /// The products of polynomial phis and their factors.
    products: Vec<(Value, i32)>,
    /// Accesses, in their order, that may be to one array and too near each other.
    suspects: Vec<(Place, Place)>,
}

impl Plan {
    pub fn lanes(&self) -> i64 {
        VECTOR_BYTES >> self.log_lane_size
    }

    /// Whether the vector loop is entered only if tests at run time allow it.
    pub fn is_conditional(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// The distances from one access to a later one, in the units of its index, that make the later one see or change
    /// memory out of order.
    fn too_near(&self, first: Place) -> Range<i64> {
        let reach = if first.is_outside { self.lanes() << first.log_size() } else { self.lanes() };
        if self.step > 0 { 1..reach } else { 1 - reach..0 }
    }

    fn kind(&self, ty: Type) -> Kind {
        match ty {
            Type::Float => Kind::Float,
            Type::Double => Kind::Double,
            _ => [Kind::Byte, Kind::Short, Kind::Int, Kind::Long][usize::from(self.log_lane_size)],
        }
    }

    /// Whether lanes hold all of a value of this type, and nothing more.
    fn is_exact(&self, ty: Type) -> bool {
        ty != Type::Ref && 4 * ty.slots() == 1 << self.log_lane_size
    }
}

fn place_of(graph: &Graph, node: &Node) -> Option<Place> {
    let (access, array, index, is_store) = match (node.op, &node.args[..]) {
        (Op::Load(access), &[array, index]) => (access, array, index, false),
        (Op::Store(access), &[_, array, index]) => (access, array, index, true),
        _ => return None,
    };
    Some(Place { access, array, index, is_store, is_outside: graph.constant(array) == Some(0) })
}

impl Copier<'_> {
    pub(super) fn plan_vectors(&self, found: &Loop, counter: Counter) -> Option<Plan> {
        let (old, step) = (self.old, counter.step.signum());
        let &[header, body] = &old.order[found.ranks.clone()] else { return None };
        if !self.b.layout.has_vectors || old[header].nodes.len() > 1 || counter.test != old[header].terminator {
            return None;
        }
        let is_position = |phi: Value| old[phi].ty == Type::Int && step_of(old, found, phi) == Some(step);
        let is_counter = |phi: Value| phi == counter.phi || is_position(phi);
        let places: Vec<Place> = old[body].nodes.iter().filter_map(|&value| place_of(old, &old[value])).collect();
        let totals = old[header].phis.iter().filter(|&&phi| !is_counter(phi));
        let sizes = totals.map(|&phi| 1 + old[phi].ty.slots() as u8).chain(places.iter().map(|place| place.log_size()));
        let log_lane_size = sizes.max()?;
        let mut plan = Plan {
            body,
            header,
            step,
            log_lane_size,
            roles: HashMap::new(),
            products: Vec::new(),
            suspects: Vec::new(),
        };
        for &phi in &old[header].phis {
            let role = match is_counter(phi) {
                true if is_position(phi) => Role::Position,
                true => Role::Address,
                false => self.reduction(phi, &mut plan)?,
            };
            plan.roles.insert(phi, role);
        }
        let mut addresses: Vec<Value> =
            places.iter().filter(|place| place.is_outside).map(|place| place.index).collect();
        for &value in old[body].nodes.iter().rev() {
            if addresses.contains(&value) {
                addresses.extend(&old[value].args);
            }
        }
        for &value in &old[body].nodes {
            let role = self.moving_role(found, counter, value, addresses.contains(&value), &plan);
            let role = role.or_else(|| self.role(found, &old[value], &plan))?;
            plan.roles.insert(value, role);
        }
        for (position, &first) in places.iter().enumerate() {
            for &second in places[position + 1..].iter().filter(|second| second.may_meet(first)) {
                if first.is_outside && first.log_size() != second.log_size() && (first.is_store || second.is_store) {
                    return None;
                }
                let too_near = self.distance(first, second).map(|distance| plan.too_near(first).contains(&distance));
                match too_near.filter(|_| first.is_store || second.is_store) {
                    Some(true) if first.array == second.array => return None,
                    Some(false) => {}
                    _ => plan.suspects.extend((first.is_store || second.is_store).then_some((first, second))),
                }
            }
        }
        (plan.suspects.len() <= MAX_OVERLAP_TESTS && found.trips >= 1.5 * plan.lanes() as f32).then_some(plan)
    }

    /// How far the second access is from the first, in the units of the index, if that is a constant.
    fn distance(&self, first: Place, second: Place) -> Option<i64> {
        let [(a, before), (b, after)] = [first, second].map(|place| self.old.split_constant(place.index));
        (a == b).then(|| after - before + i64::from((second.access.offset - first.access.offset) >> first.access.scale))
    }

    /// Follows a phi to its next value, through nodes that nothing else uses.
    fn reduction(&self, phi: Value, plan: &mut Plan) -> Option<Role> {
        let old = self.old;
        let users = |value: Value| {
            let in_loop = old[plan.body].nodes.iter().chain(&old[plan.header].phis);
            in_loop.flat_map(move |&user| old[user].args.iter().filter(move |&&arg| arg == value).map(move |_| user))
        };
        let (mut current, mut role) = (phi, None);
        loop {
            let (user, next) = match users(current).collect::<Vec<_>>()[..] {
                [user] if user == phi => break,
                [user] => (user, user),
                // A step that is taken only if a test of other values holds.
                [user, select] if matches!(old[select].op, Op::Select(_)) && plan.products.is_empty() => {
                    let is_choice =
                        [[user, current], [current, user]].iter().any(|pair| old[select].args[2..] == *pair);
                    (is_choice && users(user).count() == 1 && old[user].op != Op::Binary(Binary::Mul))
                        .then_some((user, select))?
                }
                _ => return None,
            };
            let Op::Binary(op) = old[user].op else { return None };
            let op = if op == Binary::Sub && old[user].args[0] == current { Binary::Add } else { op };
            role = match (role, op, old.constant(old[user].args[1])) {
                (None, Binary::Mul, Some(factor)) if old[phi].ty == Type::Int && plan.step > 0 => {
                    plan.products.push((user, factor as i32));
                    Some(Role::Polynomial(factor as i32))
                }
                (Some(Role::Polynomial(_)), Binary::Add, _) => role,
                (None, Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max, _) => {
                    Some(Role::Total(op))
                }
                _ if role == Some(Role::Total(op)) => role,
                _ => return None,
            };
            current = next;
        }
        // Sums of floats must be made in order.
        role.filter(|_| plan.is_exact(old[phi].ty) && !old[phi].ty.is_float())
    }

    /// The role of a node that is computed only for the first of the rounds.
    fn moving_role(&self, found: &Loop, counter: Counter, value: Value, is_address: bool, plan: &Plan) -> Option<Role> {
        let node = &self.old[value];
        let role_of = |position: usize| node.args.get(position).and_then(|arg| plan.roles.get(arg)).copied();
        let moves = |position: usize| matches!(role_of(position), None | Some(Role::Position | Role::Address));
        match (node.op, role_of(0), role_of(1)) {
            (Op::Binary(Binary::Add | Binary::Sub), Some(Role::Position), None)
            | (Op::Binary(Binary::Add), None, Some(Role::Position)) => Some(Role::Position),
            _ if !moves(0) || !moves(1) || !is_address && ![0, 1].map(role_of).contains(&Some(Role::Address)) => None,
            // An `Int` that is never negative does not wrap around between two lanes.
            (Op::Unary(Unary::Convert), ..)
                if node.ty == Type::Long && node.args[0] != counter.phi && self.old.facts[value.index()].low < 0 =>
            {
                None
            }
            _ if node.ty == Type::Int && self.slope(found, value)? == plan.step => Some(Role::Position),
            _ => self.slope(found, value).map(|_| Role::Address),
        }
    }

    /// `None` if the node cannot be vectorised. Values that the plan does not know are invariant.
    fn role(&self, found: &Loop, node: &Node, plan: &Plan) -> Option<Role> {
        let role_of = |position: usize| plan.roles.get(&node.args[position]).copied();
        let type_of = |position: usize| self.old[node.args[position]].ty;
        let has_lanes = |position: usize| match role_of(position) {
            Some(Role::Position) => plan.is_exact(Type::Int) && plan.step > 0,
            role => role != Some(Role::Address),
        };
        let (is_exact, kind) = (plan.is_exact(node.ty), plan.kind(node.ty));
        let is_cut = node.ty == Type::Int && plan.log_lane_size < 2;
        let is_possible = match (node.op, place_of(self.old, node)) {
            (Op::KeepAlive, _) => role_of(0).is_none(),
            (_, Some(place @ Place { access, array, index, is_store, is_outside })) => {
                let (usual, role) = match is_outside {
                    true => (self.b.byte_array_view(access.kind, 0), Role::Address),
                    false => (self.b.element(access.kind), Role::Position),
                };
                access == Access { offset: access.offset, ..usual }
                    && access.kind != Kind::Ref
                    && !plan.roles.contains_key(&array)
                    && plan.roles.get(&index) == Some(&role)
                    && (!is_outside || self.slope(found, index) == Some(plan.step << place.log_size()))
                    && (place.log_size() == plan.log_lane_size || !is_store && !node.ty.is_float())
                    && (!is_store || has_lanes(0))
            }
            (Op::Binary(op), _) => match op {
                Binary::Shl | Binary::Shr | Binary::Ushr => {
                    (is_exact || is_cut && op == Binary::Shl)
                        && has_lanes(0)
                        && self.old.constant(node.args[1]).is_some()
                        && Lanes::has_binary(op, kind)
                }
                _ => (is_exact || is_cut) && has_lanes(0) && has_lanes(1) && Lanes::has_binary(op, kind),
            },
            (Op::Unary(op), _) => {
                has_lanes(0)
                    && match op {
                        Unary::ToByte => plan.log_lane_size == 0,
                        Unary::ToChar | Unary::ToShort => is_cut,
                        Unary::Sqrt | Unary::Abs | Unary::Neg => is_exact,
                        // In lanes of eight bytes an `Int` can only be a load, which has been extended.
                        Unary::Convert => {
                            is_exact && type_of(0) == Type::Int && node.ty != Type::Double && role_of(0).is_some()
                        }
                        _ => false,
                    }
            }
            (Op::Select(cond), _) => cond.is_signed() && is_exact && type_of(0) == node.ty && (0..4).all(has_lanes),
            _ => false,
        };
        is_possible.then_some(Role::Lanes)
    }

    /// `end` if no two accesses get in each other's way, and otherwise a value that keeps the vector loop from running.
    /// The header's phis are bound to their first values.
    pub(super) fn unless_overlapping(&mut self, plan: &Plan, mut end: Value) -> Value {
        let ty = self.b.ty(end);
        let never = self.b.bits(ty, if plan.step > 0 { Fact::of(ty).low } else { Fact::of(ty).high });
        for &(first, second) in &plan.suspects {
            let [a, b] = [first.index, second.index].map(|index| self.position(plan, index));
            let distance = self.b.binary(Binary::Sub, b, a);
            let displacement = i64::from((second.access.offset - first.access.offset) >> first.access.scale);
            let Range { start, end: beyond } = plan.too_near(first);
            let distance = self.b.binary_with(Binary::Add, distance, displacement - start);
            let too_near = Test(Cond::Below, distance, self.b.bits(self.b.ty(distance), beyond - start));
            let same_array = Test(Cond::Eq, self.value(first.array), self.value(second.array));
            let if_same = self.b.select(too_near, never, end);
            end = self.b.select(same_array, if_same, end);
        }
        end
    }

    /// The first lane of a position or an address, or an invariant.
    fn position(&mut self, plan: &Plan, old: Value) -> Value {
        self.evaluate(old, &|_, value| plan.roles.contains_key(&value))
    }

    fn vector(&mut self, op: Lanes, kind: Kind, args: &[Value]) -> Value {
        self.b.emit(Op::Vector(op, kind), Type::Vector, args, None)
    }

    fn broadcast(&mut self, plan: &Plan, scalar: Value) -> Value {
        self.vector(Lanes::Broadcast, plan.kind(self.b.ty(scalar)), &[scalar])
    }

    /// In front of the vector loop: broadcasts the invariants, which value numbering then finds again, and returns the
    /// row with vectors for its totals.
    pub(super) fn open_lanes(&mut self, plan: &Plan, row: &Row) -> Row {
        let old = self.old;
        for &value in &old[plan.body].nodes {
            let operands = match old[value].op {
                _ if plan.roles[&value] != Role::Lanes => &[][..],
                Op::Load(_) | Op::KeepAlive => &[],
                Op::Store(_) | Op::Binary(Binary::Shl | Binary::Shr | Binary::Ushr) => &old[value].args[..1],
                _ => &old[value].args,
            };
            for &operand in operands {
                match plan.roles.get(&operand) {
                    None => drop(self.invariant_lanes(plan, value, operand)),
                    Some(Role::Position) => drop(self.vector(Lanes::Indices, Kind::Int, &[])),
                    Some(_) => {}
                }
            }
        }
        let open = |(phi, &first): (&Value, &Value)| match plan.roles[phi] {
            Role::Total(Binary::Add | Binary::Xor) => {
                let zero = self.b.bits(self.b.ty(first), 0);
                self.broadcast(plan, zero)
            }
            Role::Total(_) => self.broadcast(plan, first),
            // The last lane has the weight of what came before the loop.
            Role::Polynomial(_) => {
                let [last, first, zero] = [self.b.int(plan.lanes() as i32 - 1), first, self.b.int(0)]
                    .map(|scalar| self.broadcast(plan, scalar));
                let indices = self.vector(Lanes::Indices, Kind::Int, &[]);
                self.vector(Lanes::Select(Cond::Eq), Kind::Int, &[indices, last, first, zero])
            }
            _ => first,
        };
        old[plan.header].phis.iter().zip(row).map(open).collect()
    }

    fn invariant_lanes(&mut self, plan: &Plan, user: Value, operand: Value) -> Value {
        let scalar = match plan.products.iter().find(|&&(product, _)| product == user) {
            Some(&(_, factor)) => self.b.int(factor.wrapping_pow(plan.lanes() as u32)),
            None => self.value(operand),
        };
        self.broadcast(plan, scalar)
    }

    fn lanes(&mut self, plan: &Plan, user: Value, operand: usize) -> Value {
        let operand = self.old[user].args[operand];
        match plan.roles.get(&operand) {
            None => self.invariant_lanes(plan, user, operand),
            Some(Role::Position) => {
                let first = self.position(plan, operand);
                let args = [self.broadcast(plan, first), self.vector(Lanes::Indices, Kind::Int, &[])];
                self.vector(Lanes::Binary(Binary::Add), Kind::Int, &args)
            }
            Some(_) => self.value(operand),
        }
    }

    /// Emits as many rounds as there are lanes, from the phis as they are bound. Returns their next values.
    pub(super) fn vector_round(&mut self, plan: &Plan) -> Row {
        let old = self.old;
        for &value in old[plan.body].nodes.iter().filter(|value| plan.roles[*value] == Role::Lanes) {
            let (node, kind) = (&old[value], plan.kind(old[value].ty));
            self.map[value.index()] = match (node.op, place_of(self.old, node)) {
                (Op::KeepAlive, _) => {
                    let object = self.value(node.args[0]);
                    self.b.emit(Op::KeepAlive, Type::Void, &[object], None)
                }
                (_, Some(place)) => self.vector_access(plan, value, place),
                (Op::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Ushr)), _) => {
                    let count =
                        old.constant(node.args[1]).expect("the plan checked") & (32 * node.ty.slots() as i64 - 1);
                    let shifted = self.lanes(plan, value, 0);
                    self.vector(Lanes::Shift(op, count as u8), kind, &[shifted])
                }
                (Op::Unary(op), _) if !node.ty.is_float() && op != Unary::Neg => self.lanes(plan, value, 0),
                (op, _) => {
                    let args: Row = (0..node.args.len()).map(|operand| self.lanes(plan, value, operand)).collect();
                    let op = match op {
                        Op::Binary(op) => Lanes::Binary(op),
                        Op::Unary(op) => Lanes::Unary(op),
                        Op::Select(cond) => Lanes::Select(cond),
                        _ => unreachable!("the plan checked"),
                    };
                    self.vector(op, kind, &args)
                }
            };
        }
        let next = |&phi: &Value| match plan.roles[&phi] {
            Role::Position | Role::Address => {
                let (_, step) = old.split_constant(old[phi].args[1]);
                self.b.binary_with(Binary::Add, self.map[phi.index()], step * plan.lanes())
            }
            _ => self.value(old[phi].args[1]),
        };
        old[plan.header].phis.iter().map(next).collect()
    }

    fn vector_access(&mut self, plan: &Plan, value: Value, place: Place) -> Value {
        let (array, index) = (self.value(place.array), self.position(plan, place.index));
        let (access, index) = self.b.fold_index(place.access, Some(index));
        let back = if plan.step > 0 { 0 } else { (plan.lanes() as i32 - 1) << place.log_size() };
        let (offset, element, kind) = (access.offset - back, access.kind, plan.kind(access.kind.ty()));
        let (array, index) = match place.is_outside {
            true => (index.unwrap_or_else(|| self.b.long(0)), self.b.int(0)),
            false => (array, index.unwrap_or_else(|| self.b.int(0))),
        };
        if place.is_store {
            let stored = self.lanes(plan, value, 0);
            self.b.append(Op::Vector(Lanes::Store { offset }, kind), Type::Void, &[stored, array, index], None)
        } else {
            self.b.append(Op::Vector(Lanes::Load { offset, element }, kind), Type::Vector, &[array, index], None)
        }
    }

    /// Behind the vector loop: turns the vectors in `last` back into totals. `first` is the row before it.
    pub(super) fn close_lanes(&mut self, plan: &Plan, first: &Row, last: &Row) -> Row {
        let phis = &self.old[plan.header].phis;
        let close = |(phi, (&first, &last)): (&Value, (&Value, &Value))| {
            let ty = self.b.ty(first);
            let reduce = |op| Op::Vector(Lanes::Reduce(op), plan.kind(ty));
            match plan.roles[phi] {
                Role::Total(op) => {
                    let total = self.b.append(reduce(op), ty, &[last], None);
                    self.b.binary(op, first, total)
                }
                Role::Polynomial(factor) => {
                    let weights = self.vector(Lanes::Powers(factor), Kind::Int, &[]);
                    let terms = self.vector(Lanes::Binary(Binary::Mul), Kind::Int, &[last, weights]);
                    self.b.append(reduce(Binary::Add), ty, &[terms], None)
                }
                _ => last,
            }
        };
        phis.iter().zip(first.iter().zip(last)).map(close).collect()
    }
}
