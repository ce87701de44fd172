//! Finds where a loop's stores stop crossing cache lines. The collector may move the array, which only undoes the gain.

use super::{Plan, place_of};
use crate::ir::*;
use crate::passes::copy::Copier;
use crate::passes::loops::{Counter, Loop};

/// A loop of fewer vectors than this does not win back the single iterations.
const LEAST_VECTORS: f32 = 64.0;

impl Copier<'_> {
    /// The counter's value when the first store is aligned, if that is worth reaching. The header's phis are bound to
    /// their first values.
    pub(in crate::passes) fn aligned_start(&mut self, found: &Loop, counter: Counter, plan: &Plan) -> Option<Value> {
        let old = self.old;
        let forward = plan.body.nodes.iter().filter(|value| !plan.backward.contains(value));
        let store = forward.filter_map(|&value| place_of(old, &old[value])).find(|place| place.is_store)?;
        if plan.step < 0
            || store.log_size() != plan.log_lane_size
            || found.trips < LEAST_VECTORS * plan.iterations() as f32
        {
            return None;
        }
        let (array, index) = (self.value(store.array), self.position(plan, store.index));
        let index = if store.is_raw { index } else { self.b.convert(Type::Long, index) };
        let offset = self.b.binary_with(Binary::Shl, index, store.access.scale.into());
        let mut address = self.b.binary_with(Binary::Add, offset, store.access.offset.into());
        if !store.is_outside {
            let base = self.b.append(Op::Unary(Unary::Reinterpret), Type::Long, &[array], None);
            address = self.b.binary(Binary::Add, base, address);
        }
        let negated = self.b.unary(Unary::Neg, Type::Long, address);
        let bytes = self.b.binary_with(Binary::And, negated, i64::from(plan.width.bytes()) - 1);
        let iterations = self.b.binary_with(Binary::Div, bytes, plan.body.repeats << plan.log_lane_size);
        let distance = self.b.binary_with(Binary::Mul, iterations, counter.step);
        let distance = if old[counter.phi].ty == Type::Long { distance } else { self.b.convert(Type::Int, distance) };
        let first = self.value(counter.phi);
        Some(self.b.binary(Binary::Add, first, distance))
    }
}
