//! What each phi and node of a loop would be in lanes, if it can be anything.

use super::{Place, Plan, Role, Stage, place_of};
use crate::build::Fact;
use crate::ir::*;
use crate::passes::copy::Copier;
use crate::passes::loops::{Counter, Loop};

impl Copier<'_> {
    /// Follows a phi to its next value, through nodes that nothing else uses.
    pub(super) fn reduction(&self, phi: Value, plan: &mut Plan) -> Option<Role> {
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
                (None, Binary::Least | Binary::Greatest, _) => Some(Role::Total(op)),
                // Java fixes the order of all other arithmetic on floats.
                _ if old[phi].ty.is_float() && role != Some(Role::Total(op)) => return None,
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
        let has_room = |role| plan.is_exact(old[phi].ty) || plan.log_lane_size == 3 && matches!(role, Role::Total(_));
        role.filter(|&role| has_room(role))
    }

    /// The role of a node that is computed only for the first of the rounds.
    pub(super) fn moving_role(
        &self,
        found: &Loop,
        counter: Counter,
        value: Value,
        is_address: bool,
        plan: &Plan,
    ) -> Option<Role> {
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
    pub(super) fn log_stride(&self, found: &Loop, place: Place, plan: &Plan) -> Option<u8> {
        let skips = !place.is_raw && plan.roles.get(&place.index) == Some(&Role::Address);
        let is_possible = skips && !place.is_store && !place.access.kind.ty().is_float() && plan.log_lane_size >= 2;
        let stride = self.slope(found, place.index).filter(|_| is_possible)? * plan.step;
        (place.log_size() + 1..=plan.log_lane_size).find(|&log| stride << place.log_size() == 1 << log)
    }

    /// Whether an access takes consecutive elements against the direction of the counter.
    pub(super) fn is_backward(&self, found: &Loop, place: Place, plan: &Plan) -> bool {
        !place.is_raw
            && plan.body.repeats == 1
            && plan.roles.get(&place.index) == Some(&Role::Address)
            && self.slope(found, place.index) == Some(-plan.step)
    }

    /// The role of a step of `(int) ((long) a * constant >> count)`, which is how division by a constant is done.
    pub(super) fn product_role(&self, node: &Node, plan: &Plan) -> Option<Role> {
        let first = *node.args.first().filter(|_| plan.is_exact(Type::Int))?;
        let constant = node.args.get(1).and_then(|&arg| self.old.constant(arg));
        let stage = match (node.op, *plan.roles.get(&first)?, constant) {
            (Op::Unary(Unary::Convert), Role::Lanes, _) if (self.old[first].ty, node.ty) == (Type::Int, Type::Long) => {
                Stage::Widened
            }
            (Op::Binary(Binary::Mul), Role::Product(Stage::Widened), Some(0..=0xffff_ffff)) => Stage::Multiplied,
            (Op::Binary(Binary::Shr | Binary::Ushr), Role::Product(Stage::Multiplied), Some(32..64)) => Stage::Shifted,
            (Op::Unary(Unary::Convert), Role::Product(Stage::Shifted), _) if node.ty == Type::Int => {
                return Some(Role::Lanes);
            }
            _ => return None,
        };
        Some(Role::Product(stage))
    }

    /// `None` if the node cannot be vectorised. Values that the plan does not know are invariant.
    pub(super) fn role(&self, found: &Loop, node: &Node, plan: &Plan) -> Option<Role> {
        let role_of = |position: usize| plan.roles.get(&node.args[position]).copied();
        let type_of = |position: usize| self.old[node.args[position]].ty;
        let has_lanes = |position: usize| match role_of(position) {
            Some(Role::Position) => plan.is_exact(Type::Int) && plan.step > 0,
            role => !matches!(role, Some(Role::Address | Role::Product(_) | Role::Serial)),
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
                // Cutting keeps the order with a constant, if no value is a lane's range away from it or from zero.
                log @ (0 | 1) if !cond.is_signed() => self.old.constant(node.args[1]).is_some_and(|bound| {
                    let (range, fact) = (1 << (8 << log), self.old.facts[node.args[0].index()]);
                    (0..range).contains(&bound) && fact.is_within(Fact::range(bound - range + 1, range - 1))
                }),
                0 | 1 if are_within(plan.kind(Type::Int)) => true,
                // Cutting keeps values apart that differ by less than a lane holds.
                0 => matches!(cond, Cond::Eq | Cond::Ne) && are_within(Kind::Boolean),
                1 => matches!(cond, Cond::Eq | Cond::Ne) && are_within(Kind::Char),
                _ => plan.is_exact(type_of(0)),
            };
            is_possible
                && !matches!(cond, Cond::Subtype | Cond::NotSubtype)
                && (type_of(0) == Type::Int || plan.is_exact(type_of(0)))
                && has_lanes(0)
                && has_lanes(1)
        };
        if node.args.iter().any(|arg| plan.roles.get(arg) == Some(&Role::Serial)) {
            let is_arithmetic = matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::FusedMultiplyAdd);
            let has_floats = node.ty.is_float() && (0..node.args.len()).all(|position| type_of(position).is_float());
            return (is_arithmetic && has_floats).then_some(Role::Serial);
        }
        let is_possible = match (node.op, place_of(self.old, node)) {
            (Op::Guard(cond, _) | Op::If(cond), _) => {
                let leaves_if_true = node.state.is_none() && self.way_on(found, node.block) == Some(1);
                let cond = if leaves_if_true { cond.negated(type_of(0)) } else { cond };
                return can_compare(cond).then_some(Role::Exit(cond));
            }
            (Op::KeepAlive, _) => role_of(0).is_none(),
            (_, Some(place @ Place { access, array, index, is_store, is_raw, .. })) => {
                let (usual, role) = match is_raw {
                    true => (self.b.byte_array_view(access.kind, 0), Role::Address),
                    false if access.holder != 0 => (self.b.byte_array_view(Kind::Char, 1), Role::Position),
                    false => (self.b.element(access.kind), Role::Position),
                };
                access == Access { offset: access.offset, ..usual }
                    && access.kind != Kind::Ref
                    && !plan.roles.contains_key(&array)
                    && (plan.roles.get(&index) == Some(&role)
                        || self.log_stride(found, place, plan).is_some()
                        || self.is_backward(found, place, plan))
                    && (!is_raw || self.slope(found, index) == Some(plan.step << place.log_size()))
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
                    Binary::Min | Binary::Max => is_held,
                    Binary::Least | Binary::Greatest => {
                        return (is_exact && has_lanes(0) && has_lanes(1)).then_some(Role::Lanes);
                    }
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
                        Unary::BitCount | Unary::LeadingZeros | Unary::TrailingZeros => {
                            plan.is_exact(type_of(0)) && has_wide_vectors
                        }
                        Unary::Convert | Unary::ZeroExtend => match (type_of(0), node.ty) {
                            (Type::Int, Type::Float) | (Type::Float, Type::Int) => plan.log_lane_size >= 2,
                            (Type::Int, other) | (other, Type::Int) => plan.is_exact(other),
                            (Type::Float, Type::Double) | (Type::Double, Type::Float) => plan.log_lane_size == 3,
                            (Type::Float, _) | (_, Type::Float) => false,
                            _ => is_exact && has_wide_vectors,
                        },
                    }
            }
            (Op::FusedMultiplyAdd, _) => is_held,
            (Op::Select(cond), _) => (is_exact || is_cut) && can_compare(cond) && has_lanes(2) && has_lanes(3),
            _ => false,
        };
        is_possible.then_some(Role::Lanes)
    }
}
