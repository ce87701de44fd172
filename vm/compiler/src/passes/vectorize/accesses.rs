//! Emits the loads and stores of a planned loop, and the tests that keep them apart.

use std::ops::Range;

use hashbrown::HashMap;

use super::{INTEGERS, Place, Plan, Role, place_of};
use crate::build::{Fact, Test};
use crate::ir::*;
use crate::passes::copy::Copier;

impl Copier<'_> {
    /// `end` if no two accesses get in each other's way, and otherwise a value that keeps the vector loop from running.
    /// The header's phis are bound to their first values.
    pub(in crate::passes) fn unless_overlapping(&mut self, plan: &Plan, mut end: Value) -> Value {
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
        for &(loaded, stored) in &plan.distinct {
            let same_array = Test(Cond::Eq, self.value(loaded), self.value(stored));
            end = self.b.select(same_array, never, end);
        }
        end
    }

    pub(super) fn vector_access(&mut self, plan: &Plan, value: Value, place: Place) -> Value {
        let (array, index) = (self.value(place.array), self.position(plan, place.index));
        let (access, index) = self.b.fold_index(place.access, Some(index));
        let stride = plan.strides.get(&value).copied();
        let is_backward = plan.backward.contains(&value);
        let in_order = |copier: &mut Self, lanes: Value| match is_backward {
            true => copier.vector(plan, Lanes::Reverse, plan.kind(Type::Int), &[lanes]),
            false => lanes,
        };
        let back = if (plan.step > 0) != is_backward {
            0
        } else {
            (plan.lanes() as i32 - 1) << stride.unwrap_or(place.log_size())
        };
        let element = if access.kind == Kind::Float && !plan.is_exact(Type::Float) { Kind::Int } else { access.kind };
        let (offset, kind) = (access.offset - back, plan.kind(element.ty()));
        let (index, scale) = (index.unwrap_or_else(|| self.b.int(0)), place.access.scale);
        if place.is_store {
            let stored = self.lanes(plan, value, 0);
            let (op, stored) =
                (Op::Vector(Lanes::Store { offset, scale, element }, kind, plan.width), in_order(self, stored));
            return self.b.append(op, Type::Void, &[stored, array, index], None);
        }
        // Each lane ends with its element. The first may start in the array's header, and none goes past the end.
        let (offset, element) = stride.map_or((offset, element), |stride| {
            (offset - ((1 << stride) - (1 << scale)), INTEGERS[usize::from(stride)])
        });
        let op = Op::Vector(Lanes::Load { offset, scale, element }, kind, plan.width);
        let loaded = self.b.append(op, Type::Vector, &[array, index], None);
        in_order(self, loaded)
    }

    /// Cuts an element out of the bytes that each iteration passes. Neighbours share those, by way of `spans`.
    pub(super) fn strided_load(&mut self, plan: &Plan, value: Value, spans: &mut HashMap<Value, Value>) -> Value {
        let old = self.old;
        let place_of = |value: Value| place_of(old, &old[value]).expect("it is a load");
        let (place, stride) = (place_of(value), plan.strides[&value]);
        let [size, span, lane] = [place.log_size(), stride, plan.log_lane_size].map(|log| 8u8 << log);
        // A store may change a neighbour, and an exit may be what keeps it within the array.
        let parts = |node: &Value| matches!(old[*node].op, Op::Store(_)) || matches!(plan.roles[node], Role::Exit(_));
        let run = plan.body.nodes.split(parts).find(|run| run.contains(&value)).expect("the body has it");
        let bits_beyond = |&other: &Value| {
            let Place { access, array, index, .. } = plan.strides.get(&other).map(|_| place_of(other))?;
            let is_alike = (array, index, access.kind) == (place.array, place.index, place.access.kind);
            let gap = u8::try_from(8 * (i64::from(access.offset) - i64::from(place.access.offset))).ok()?;
            (is_alike && gap <= span - size).then_some((gap, other))
        };
        let (gap, last) = run.iter().filter_map(bits_beyond).max().expect("it is its own neighbour");
        let mut lanes = *spans.entry(last).or_insert_with(|| self.vector_access(plan, last, place_of(last)));
        let (kind, is_signed) = (plan.kind(place.access.kind.ty()), place.access.kind != Kind::Char);
        if is_signed && gap == 0 {
            return self.vector(plan, Lanes::Shift(Binary::Shr, span - size), kind, &[lanes]);
        }
        if span - gap < lane {
            lanes = self.vector(plan, Lanes::Shift(Binary::Shl, lane - span + gap), kind, &[lanes]);
        }
        let shift = if is_signed { Binary::Shr } else { Binary::Ushr };
        self.vector(plan, Lanes::Shift(shift, lane - size), kind, &[lanes])
    }
}
