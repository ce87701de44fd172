//! Decides whether the rounds of a simple loop can run side by side in the lanes of vectors.
//!
//! All lanes of a loop have one size. Narrower elements are extended as they are loaded, and cut as they are stored.
//! `Int` arithmetic may run in narrower or wider lanes as long as no high bit can reach a low one, and a `Float` may
//! take the low half of a lane. A load may skip elements, if those that it passes in one round fit a lane, and any
//! access may run backward.
//!
//! The loop may have further exits and guards in front of its stores. If any lane would take one, the original loop
//! does the rest.

mod accesses;
mod align;
mod emit;
mod reroll;
mod roles;

use std::ops::Range;

use hashbrown::HashMap;

use self::reroll::Body;
use super::copy::Copier;
use super::loops::{Counter, Loop, step_of};
use crate::build::may_overlap;
use crate::ir::*;

/// A loop that fills fewer wide vectors than this takes narrow ones.
const LEAST_WIDE_VECTORS: f32 = 8.0;
/// More tests for overlapping arrays than this cost a short loop too much.
const MAX_OVERLAP_TESTS: usize = 6;
/// How many operations must run in lanes for each that runs lane by lane.
const LEAST_SHARED_WORK: usize = 6;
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
    /// A float that depends on the round before. Its arithmetic is done lane by lane, to keep its order.
    Serial,
    /// A `Long` on the way to the high half of a product of `Int`s, which is all that lanes hold of it.
    Product(Stage),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Widened,
    Multiplied,
    Shifted,
}

/// A load or a store of the element at `index`, which is a position, plus a constant.
#[derive(Clone, Copy)]
struct Place {
    access: Access,
    array: Value,
    index: Value,
    is_store: bool,
    /// Whether the index counts bytes, as `Unsafe`'s does. With a null array it is an address.
    is_raw: bool,
    /// Whether the array is known to be null.
    is_outside: bool,
}

impl Place {
    fn log_size(self) -> u8 {
        if self.is_raw { self.access.kind.log_size(0) } else { self.access.scale }
    }

    /// Whether the two may have memory in common.
    fn may_meet(self, other: Place) -> bool {
        let are_apart = self.is_outside && !other.is_raw || other.is_outside && !self.is_raw;
        !are_apart && may_overlap(self.access, other.access)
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
    /// The accesses that go against the counter.
    backward: Vec<Value>,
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

    pub fn is_serial(&self) -> bool {
        self.roles.values().any(|&role| role == Role::Serial)
    }

    fn overlap_tests(&self) -> usize {
        self.suspects.len() + self.distinct.len()
    }

    /// The distances from one access to a later one, in the units of its index, that make the later one see or change
    /// memory out of order.
    fn too_near(&self, first: Place) -> Range<i64> {
        let reach = if first.is_raw { self.lanes() << first.log_size() } else { self.lanes() };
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
    let (is_raw, is_outside) = (graph[index].ty == Type::Long, graph.constant(array) == Some(0));
    Some(Place { access, array, index, is_store, is_raw, is_outside })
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
        let totals = old[header]
            .phis
            .iter()
            .filter(|&&phi| phi != counter.phi && ![slope, -slope].iter().any(|&it| self.is_position(found, phi, it)));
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
            backward: Vec::new(),
            products: Vec::new(),
            suspects: Vec::new(),
            fixed_loads,
            distinct: Vec::new(),
        };
        for &phi in &old[header].phis {
            let role = match self.is_position(found, phi, plan.slope()) {
                true => Role::Position,
                false if phi == counter.phi || self.is_position(found, phi, -plan.slope()) => Role::Address,
                false if old[phi].ty.is_float() => self.reduction(phi, &mut plan).unwrap_or(Role::Serial),
                false => self.reduction(phi, &mut plan)?,
            };
            plan.roles.insert(phi, role);
        }
        let slope = plan.slope();
        let skips = |place: Place| !place.is_raw && self.slope(found, place.index) != Some(slope);
        let mut addresses: Vec<Value> =
            places.iter().filter(|&&place| place.is_raw || skips(place)).map(|place| place.index).collect();
        for &value in body.iter().rev() {
            if addresses.contains(&value) {
                addresses.extend(&old[value].args);
            }
        }
        for &value in &body {
            let role = self.moving_role(found, counter, value, addresses.contains(&value), &plan);
            let role = role.or_else(|| self.product_role(&old[value], &plan));
            let role = role.or_else(|| self.role(found, &old[value], &plan))?;
            plan.roles.insert(value, role);
            let Some(place) = place_of(old, &old[value]) else { continue };
            plan.strides.extend(self.log_stride(found, place, &plan).map(|stride| (value, stride)));
            plan.backward.extend(self.is_backward(found, place, &plan).then_some(value));
        }
        // A total of serial terms would need them in lanes again.
        let is_mixed = |(phi, next): (&Value, &Value)| {
            matches!(plan.roles[phi], Role::Total(_)) && plan.roles.get(next) == Some(&Role::Serial)
        };
        if plan.is_serial() && (old[header].phis.iter().zip(&whole.next).any(is_mixed) || !self.repays_unpacking(&plan))
        {
            return None;
        }
        if let Some(last) = body.iter().rposition(|value| matches!(plan.roles[value], Role::Exit(_))) {
            // Only an array's bounds show that the lanes beyond an exit can be read, and only checks keep a load safe.
            let has_stored = body[..last].iter().any(|&value| matches!(old[value].op, Op::Store(_)));
            if has_stored || !plan.fixed_loads.is_empty() || places.iter().any(|place| place.is_raw) {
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
                if (first.log_size(), first.is_raw) != (second.log_size(), second.is_raw)
                    || skips(first)
                    || skips(second)
                {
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

    /// Whether the work that lanes share outweighs taking them apart again.
    fn repays_unpacking(&self, plan: &Plan) -> bool {
        let with = |role| plan.body.nodes.iter().filter(move |&value| plan.roles[value] == role);
        let cost = |&value: &Value| match self.old[value].op {
            Op::Binary(Binary::Div) | Op::Unary(Unary::Sqrt) => LEAST_SHARED_WORK,
            _ => 1,
        };
        let shared: usize = with(Role::Lanes).map(cost).sum();
        shared >= LEAST_SHARED_WORK * with(Role::Serial).count().max(1)
    }

    /// How far the second access is from the first, in the units of the index, if that is a constant.
    fn distance(&self, first: Place, second: Place) -> Option<i64> {
        let [(a, before), (b, after)] = [first, second].map(|place| self.old.split_constant(place.index));
        (a == b).then(|| after - before + i64::from((second.access.offset - first.access.offset) >> first.access.scale))
    }
}
