//! Decides whether the rounds of a simple loop can run side by side in the lanes of vectors.
//!
//! All lanes of a loop have one size. Narrower elements are extended as they are loaded, and cut as they are stored.
//! `Int` arithmetic may run in narrower or wider lanes as long as no high bit can reach a low one, and a `Float` may
//! take the low half of a lane. A load may skip elements, if those that it passes in one round fit a lane.
//!
//! The loop may have further exits and guards in front of its stores. If any lane would take one, the original loop
//! does the rest.

mod emit;
mod reroll;

use std::ops::Range;

use hashbrown::HashMap;

use self::reroll::Body;
use super::copy::Copier;
use super::loops::{Counter, Loop, step_of};
use crate::build::{Fact, may_overlap};
use crate::ir::*;

/// A loop that fills fewer wide vectors than this takes narrow ones.
const LEAST_WIDE_VECTORS: f32 = 8.0;
/// More tests for overlapping arrays than this cost a short loop too much.
const MAX_OVERLAP_TESTS: usize = 6;
/// By the logarithm of their size.
const INTEGERS: [Kind; 4] = [Kind::Byte, Kind::Short, Kind::Int, Kind::Long];

/// What a value that changes in the loop is to the vectoriser.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// An `Int` that moves with the counter. It is computed only for the first of the rounds.
    Position,
    /// Any other linear function of the counter, which serves only to find memory.
    Address,
    Lanes,
    /// A branch or a guard, which lets the loop go on if this holds.
    Exit(Cond),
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
        self.is_outside == other.is_outside && may_overlap(self.access, other.access)
    }
}

#[derive(Clone)]
pub(super) struct Plan {
    body: Body,
    header: BlockId,
    /// 1, or -1 if the rounds go from the last lane to the first.
    step: i64,
    width: Width,
    log_lane_size: u8,
    roles: HashMap<Value, Role>,
    /// The loads that skip elements, and the logarithm of the bytes that each passes in one iteration.
    strides: HashMap<Value, u8>,
    /// The products of polynomial phis and their factors.
    products: Vec<(Value, i32)>,
    /// Accesses, in their order, that may be to one array and too near each other.
    suspects: Vec<(Place, Place)>,
    /// Loads of one element that every round repeats.
    fixed_loads: Vec<Value>,
    /// Arrays that must not be the same, since their accesses do not keep step.
    distinct: Vec<(Value, Value)>,
}

impl Plan {
    pub fn lanes(&self) -> i64 {
        i64::from(self.width.bytes()) >> self.log_lane_size
    }

    /// How many of the loop's iterations fill the lanes.
    pub fn iterations(&self) -> i64 {
        self.lanes() / self.body.repeats
    }

    /// How much a position grows with each iteration.
    fn slope(&self) -> i64 {
        self.step * self.body.repeats
    }

    /// The same in narrow vectors, which is safe wherever this is.
    pub fn narrowed(&self) -> Plan {
        Plan { width: Width::Narrow, ..self.clone() }
    }

    /// Whether the vector loop is entered only if tests at run time allow it.
    pub fn is_conditional(&self) -> bool {
        self.overlap_tests() > 0
    }

    fn overlap_tests(&self) -> usize {
        self.suspects.len() + self.distinct.len()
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
            _ => INTEGERS[usize::from(self.log_lane_size)],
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
        let old = self.old;
        let (header, blocks) = (found.header, &old.order[found.ranks.clone()]);
        let values = blocks.iter().flat_map(|&block| old.values(block));
        let values =
            values.filter(|&value| value != counter.test && !matches!(old[value].op, Op::Goto | Op::Phi | Op::Poll));
        let is_straight = blocks.iter().all(|&block| self.way_on(found, block).is_some());
        let widest_vector = self.b.layout.widest_vector?;
        if !is_straight {
            return None;
        }
        let next = old[header].phis.iter().map(|&phi| old[phi].args[1]).collect();
        let body = Body { nodes: values.collect(), next, repeats: 1 };
        let body = self.reroll(found, counter, &body).unwrap_or(body);
        let slope = counter.step.signum() * body.repeats;
        let totals = old[header].phis.iter().filter(|&&phi| phi != counter.phi && !self.is_position(found, phi, slope));
        let elements = body.nodes.iter().filter_map(|&value| place_of(old, &old[value])).map(Place::log_size);
        let widest = totals.map(|&phi| 1 + old[phi].ty.slots() as u8).chain(elements).max()?;
        let plan = |log_lane_size: u8| {
            let is_long =
                found.trips * body.repeats as f32 >= LEAST_WIDE_VECTORS * (Width::Wide.bytes() >> log_lane_size) as f32;
            let plan = |width| self.plan_lanes(found, counter, &body, width, log_lane_size);
            let wide = (is_long && widest_vector == Width::Wide).then(|| plan(Width::Wide));
            wide.flatten().or_else(|| plan(Width::Narrow))
        };
        std::iter::once(widest).chain(2.max(widest + 1)..=3).find_map(plan)
    }

    /// Which of a block's successors is in the loop, if just one is.
    fn way_on(&self, found: &Loop, block: BlockId) -> Option<usize> {
        let successors = &self.old[block].successors;
        let mut ways = (0..successors.len()).filter(|&way| self.loops.holds(found, successors[way]));
        ways.next().filter(|_| ways.next().is_none())
    }

    fn is_position(&self, found: &Loop, phi: Value, slope: i64) -> bool {
        self.old[phi].ty == Type::Int && step_of(self.old, found, phi) == Some(slope)
    }

    fn plan_lanes(
        &self,
        found: &Loop,
        counter: Counter,
        whole: &Body,
        width: Width,
        log_lane_size: u8,
    ) -> Option<Plan> {
        let (old, header) = (self.old, found.header);
        let is_fixed = |&value: &Value| {
            let node = &old[value];
            let is_element = |access: Access| access.location == Location::Element && access.order == Order::Plain;
            matches!(node.op, Op::Load(access) if is_element(access) && access.kind != Kind::Ref)
                && node.args.iter().all(|&arg| !self.loops.holds(found, old[arg].block))
        };
        let (fixed_loads, body): (Vec<Value>, Vec<Value>) = whole.nodes.iter().copied().partition(is_fixed);
        let places: Vec<Place> = body.iter().filter_map(|&value| place_of(old, &old[value])).collect();
        let mut plan = Plan {
            body: Body { nodes: body.clone(), ..whole.clone() },
            header,
            step: counter.step.signum(),
            width,
            log_lane_size,
            roles: HashMap::new(),
            strides: HashMap::new(),
            products: Vec::new(),
            suspects: Vec::new(),
            fixed_loads,
            distinct: Vec::new(),
        };
        for &phi in &old[header].phis {
            let role = match self.is_position(found, phi, plan.slope()) {
                true => Role::Position,
                false if phi == counter.phi => Role::Address,
                false => self.reduction(phi, &mut plan)?,
            };
            plan.roles.insert(phi, role);
        }
        let slope = plan.slope();
        let skips = |place: Place| !place.is_outside && self.slope(found, place.index) != Some(slope);
        let mut addresses: Vec<Value> =
            places.iter().filter(|&&place| place.is_outside || skips(place)).map(|place| place.index).collect();
        for &value in body.iter().rev() {
            if addresses.contains(&value) {
                addresses.extend(&old[value].args);
            }
        }
        for &value in &body {
            let role = self.moving_role(found, counter, value, addresses.contains(&value), &plan);
            let role = role.or_else(|| self.role(found, &old[value], &plan))?;
            plan.roles.insert(value, role);
            let stride = place_of(old, &old[value]).and_then(|place| self.log_stride(found, place, &plan));
            plan.strides.extend(stride.map(|stride| (value, stride)));
        }
        if let Some(last) = body.iter().rposition(|value| matches!(plan.roles[value], Role::Exit(_))) {
            // Only an array's bounds show that the lanes beyond an exit can be read, and only checks keep a load safe.
            let has_stored = body[..last].iter().any(|&value| matches!(old[value].op, Op::Store(_)));
            if has_stored || !plan.fixed_loads.is_empty() || places.iter().any(|place| place.is_outside) {
                return None;
            }
        }
        for &load in &plan.fixed_loads {
            let Op::Load(access) = old[load].op else { unreachable!("it is a load") };
            let stores = places.iter().filter(|place| place.is_store && may_overlap(place.access, access));
            plan.distinct.extend(stores.map(|store| (old[load].args[0], store.array)));
        }
        for (position, &first) in places.iter().enumerate() {
            for &second in places[position + 1..].iter().filter(|second| second.may_meet(first)) {
                if first.log_size() != second.log_size() || skips(first) || skips(second) {
                    plan.distinct.extend((first.is_store || second.is_store).then_some((first.array, second.array)));
                    continue;
                }
                let too_near = self.distance(first, second).map(|distance| plan.too_near(first).contains(&distance));
                match too_near.filter(|_| first.is_store || second.is_store) {
                    Some(true) if first.array == second.array => return None,
                    Some(false) => {}
                    _ => plan.suspects.extend((first.is_store || second.is_store).then_some((first, second))),
                }
            }
        }
        if plan.distinct.iter().any(|(a, b)| a == b) {
            return None;
        }
        let fits = plan.narrowed().iterations() > 0 && found.trips >= 1.5 * plan.iterations() as f32;
        (fits && plan.overlap_tests() <= MAX_OVERLAP_TESTS).then_some(plan)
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
            let uses = plan.body.nodes.iter().flat_map(|user| old[*user].args.iter().map(move |arg| (user, arg)));
            let uses = uses.chain(old[plan.header].phis.iter().zip(&plan.body.next));
            uses.filter(move |&(_, &arg)| arg == value).map(|(&user, _)| user)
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
                (None, Binary::Mul, _)
                    if plan.log_lane_size < 3 || self.b.layout.widest_vector == Some(Width::Wide) =>
                {
                    Some(Role::Total(op))
                }
                (None, Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Min | Binary::Max, _) => {
                    Some(Role::Total(op))
                }
                _ if role == Some(Role::Total(op)) => role,
                _ => return None,
            };
            current = next;
        }
        // Sums of floats must be made in order.
        let has_room = |role| plan.is_exact(old[phi].ty) || plan.log_lane_size == 3 && matches!(role, Role::Total(_));
        role.filter(|&role| has_room(role) && !old[phi].ty.is_float())
    }

    /// The role of a node that is computed only for the first of the rounds.
    fn moving_role(&self, found: &Loop, counter: Counter, value: Value, is_address: bool, plan: &Plan) -> Option<Role> {
        let node = Some(&self.old[value]).filter(|node| node.ty != Type::Void)?;
        let role_of = |position: usize| node.args.get(position).and_then(|arg| plan.roles.get(arg)).copied();
        let moves = |position: usize| matches!(role_of(position), None | Some(Role::Position | Role::Address));
        match (node.op, role_of(0), role_of(1)) {
            _ if node.args.iter().any(|arg| plan.fixed_loads.contains(arg)) => None,
            (Op::Binary(Binary::Add | Binary::Sub), Some(Role::Position), None)
            | (Op::Binary(Binary::Add), None, Some(Role::Position)) => Some(Role::Position),
            _ if !moves(0) || !moves(1) || !is_address && ![0, 1].map(role_of).contains(&Some(Role::Address)) => None,
            // An `Int` that is never negative does not wrap around between two lanes.
            (Op::Unary(Unary::Convert), ..)
                if node.ty == Type::Long && node.args[0] != counter.phi && self.old.facts[value.index()].low < 0 =>
            {
                None
            }
            _ if node.ty == Type::Int && self.slope(found, value)? == plan.slope() => Some(Role::Position),
            _ => self.slope(found, value).map(|_| Role::Address),
        }
    }

    /// For a load of integers that skips elements, the logarithm of the bytes that it passes in one iteration.
    fn log_stride(&self, found: &Loop, place: Place, plan: &Plan) -> Option<u8> {
        let skips = !place.is_outside && plan.roles.get(&place.index) == Some(&Role::Address);
        let is_possible = skips && !place.is_store && !place.access.kind.ty().is_float() && plan.log_lane_size >= 2;
        let stride = self.slope(found, place.index).filter(|_| is_possible)? * plan.step;
        (place.log_size() + 1..=plan.log_lane_size).find(|&log| stride << place.log_size() == 1 << log)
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
        let is_cut = node.ty == Type::Int && !is_exact;
        let is_held = is_exact || node.ty == Type::Float && plan.log_lane_size == 3;
        let has_wide_vectors = self.b.layout.widest_vector == Some(Width::Wide);
        let is_within =
            |position: usize, kind| self.old.facts[node.args[position].index()].is_within(Fact::of_kind(kind));
        let can_compare = |cond: Cond| {
            let are_within = |kind| is_within(0, kind) && is_within(1, kind);
            let is_possible = match plan.log_lane_size {
                _ if type_of(0).is_float() => plan.is_exact(type_of(0)),
                0 | 1 if are_within(plan.kind(Type::Int)) => cond.is_signed(),
                // Cutting keeps values apart that differ by less than a lane holds.
                0 => matches!(cond, Cond::Eq | Cond::Ne) && are_within(Kind::Boolean),
                1 => matches!(cond, Cond::Eq | Cond::Ne) && are_within(Kind::Char),
                _ => cond.is_signed() && plan.is_exact(type_of(0)),
            };
            is_possible && (type_of(0) == Type::Int || plan.is_exact(type_of(0))) && has_lanes(0) && has_lanes(1)
        };
        let is_possible = match (node.op, place_of(self.old, node)) {
            (Op::Guard(cond, _) | Op::If(cond), _) => {
                let leaves_if_true = node.state.is_none() && self.way_on(found, node.block) == Some(1);
                let cond = if leaves_if_true { cond.negated(type_of(0)) } else { cond };
                return can_compare(cond).then_some(Role::Exit(cond));
            }
            (Op::KeepAlive, _) => role_of(0).is_none(),
            (_, Some(place @ Place { access, array, index, is_store, is_outside })) => {
                let (usual, role) = match is_outside {
                    true => (self.b.byte_array_view(access.kind, 0), Role::Address),
                    false if access.holder != 0 => (self.b.byte_array_view(Kind::Char, 1), Role::Position),
                    false => (self.b.element(access.kind), Role::Position),
                };
                access == Access { offset: access.offset, ..usual }
                    && access.kind != Kind::Ref
                    && !plan.roles.contains_key(&array)
                    && (plan.roles.get(&index) == Some(&role) || self.log_stride(found, place, plan).is_some())
                    && (!is_outside || self.slope(found, index) == Some(plan.step << place.log_size()))
                    && (!is_store || has_lanes(0))
            }
            (Op::Binary(op), _) => {
                let (is_fixed, is_long) = (self.old.constant(node.args[1]).is_some(), node.ty == Type::Long);
                let is_possible = match op {
                    Binary::RotateLeft => return (is_exact && is_fixed && has_lanes(0)).then_some(Role::Lanes),
                    Binary::Shl => is_exact || is_cut && is_fixed,
                    Binary::Shr | Binary::Ushr if is_cut && kind == Kind::Short => {
                        is_fixed && (is_within(0, Kind::Char) || op == Binary::Shr && is_within(0, Kind::Short))
                    }
                    Binary::Shr => is_exact && (is_fixed || !is_long || has_wide_vectors),
                    Binary::Ushr => is_exact,
                    Binary::Min | Binary::Max => is_held && (!is_long || has_wide_vectors),
                    _ => is_held || is_cut,
                };
                is_possible && has_lanes(0) && has_lanes(1) && Lanes::has_binary(op, kind)
            }
            (Op::Unary(op), _) => {
                has_lanes(0)
                    && match op {
                        Unary::ToByte => plan.log_lane_size != 1,
                        Unary::ToChar | Unary::ToShort => true,
                        Unary::Neg => is_held || is_cut,
                        Unary::ReverseBytes => is_exact,
                        Unary::Sqrt | Unary::Abs | Unary::Floor | Unary::Ceil | Unary::Rint => is_held,
                        Unary::Reinterpret => is_held || is_cut && plan.log_lane_size == 3,
                        Unary::BitCount | Unary::LeadingZeros => plan.is_exact(type_of(0)) && has_wide_vectors,
                        Unary::Convert | Unary::ZeroExtend => match (type_of(0), node.ty) {
                            (Type::Int, Type::Float) | (Type::Float, Type::Int) => plan.log_lane_size >= 2,
                            (Type::Int, other) | (other, Type::Int) => plan.is_exact(other),
                            (Type::Float, Type::Double) | (Type::Double, Type::Float) => plan.log_lane_size == 3,
                            (Type::Float, _) | (_, Type::Float) => false,
                            _ => is_exact && has_wide_vectors,
                        },
                        _ => false,
                    }
            }
            (Op::FusedMultiplyAdd, _) => is_held,
            (Op::Select(cond), _) => (is_exact || is_cut) && can_compare(cond) && has_lanes(2) && has_lanes(3),
            _ => false,
        };
        is_possible.then_some(Role::Lanes)
    }
}
