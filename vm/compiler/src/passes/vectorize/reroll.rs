//! Finds the one step that a loop unrolled by hand repeats, so that the lanes can do the repeating.

use hashbrown::HashMap;

use super::place_of;
use crate::ir::*;
use crate::passes::copy::Copier;
use crate::passes::loops::{Counter, Loop, step_of};

/// What one lane does.
#[derive(Clone)]
pub(super) struct Body {
    /// The nodes and branches, without the loop's own test.
    pub nodes: Vec<Value>,
    /// The values that the header's phis have afterwards.
    pub next: Vec<Value>,
    /// How often an iteration does this, each time one position further on.
    pub repeats: i64,
}

impl Copier<'_> {
    pub(super) fn reroll(&self, found: &Loop, counter: Counter, body: &Body) -> Option<Body> {
        let (old, repeats) = (self.old, counter.step);
        let (linear, work): (Vec<Value>, Vec<Value>) =
            body.nodes.iter().partition(|&&value| self.slope(found, value).is_some());
        let is_even = repeats > 1 && repeats.count_ones() == 1 && work.len().is_multiple_of(repeats as usize);
        if !is_even || work.is_empty() || old[counter.phi].ty != Type::Int {
            return None;
        }
        let (first, last) =
            (&work[..work.len() / repeats as usize], &work[work.len() - work.len() / repeats as usize..]);
        let next_in_first = |(&phi, &next): (&Value, &Value)| match step_of(old, found, phi) {
            Some(_) => self.is_position(found, phi, repeats).then_some(next),
            None => last.iter().position(|&value| value == next).map(|place| first[place]),
        };
        let next: Vec<Value> =
            old[found.header].phis.iter().zip(&body.next).map(next_in_first).collect::<Option<_>>()?;
        // What stands in the current part for each value of the first.
        let mut twins: HashMap<Value, Value> = HashMap::new();
        for (ahead, part) in (0..).zip(work.chunks(first.len())) {
            for (&phi, next) in old[found.header].phis.iter().zip(&next).filter(|(_, next)| first.contains(next)) {
                twins.insert(phi, twins.get(next).copied().unwrap_or(phi));
            }
            for (&model, &copy) in first.iter().zip(part) {
                self.repeats(found, (model, copy), (ahead, repeats), &twins).then_some(())?;
                twins.insert(model, copy);
            }
        }
        let is_kept = |value: &Value| linear.contains(value) || first.contains(value);
        Some(Body { nodes: body.nodes.iter().copied().filter(is_kept).collect(), next, repeats })
    }

    /// Whether one node does what another does, so many positions ahead.
    fn repeats(
        &self,
        found: &Loop,
        (model, copy): (Value, Value),
        (ahead, slope): (i64, i64),
        twins: &HashMap<Value, Value>,
    ) -> bool {
        let (old, model, copy) = (self.old, &self.old[model], &self.old[copy]);
        let is_position = |value: Value| old[value].ty == Type::Int && self.slope(found, value) == Some(slope);
        let correspond = |(&a, &b): (&Value, &Value)| match twins.get(&a) {
            Some(&twin) => twin == b,
            None if is_position(a) => {
                let [(a, before), (b, after)] = [a, b].map(|value| old.split_constant(value));
                a == b && after - before == ahead
            }
            None => a == b && self.slope(found, a).map_or(self.is_invariant(found, a), |slope| slope == 0),
        };
        let mut operands = model.args.iter().zip(&copy.args);
        match (place_of(old, model), place_of(old, copy)) {
            (Some(a), Some(b)) => {
                (a.is_store, a.access) == (b.is_store, Access { offset: a.access.offset, ..b.access })
                    && (b.access.offset - a.access.offset) % (1 << a.access.scale) == 0
                    && is_position(a.index)
                    && self.distance(a, b) == Some(ahead)
                    && operands.take(model.args.len() - 1).all(correspond)
            }
            _ => (model.op, model.ty) == (copy.op, copy.ty) && model.op.is_pure() && operands.all(correspond),
        }
    }
}
