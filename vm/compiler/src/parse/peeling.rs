//! Which iterations of a loop are parsed in front of it.
//!
//! The sweep peels an iteration by not opening the loop at its header: the back edges then wait there like any others.

use roya_classfile::Instruction;
use roya_classfile::op::*;

use super::Parser;
use super::analysis::Extent;
use super::branches::condition_of;
use crate::ir::*;

/// Sizes are in bytes of bytecode, with a surcharge for each call, which may be inlined.
const CALL_SIZE: usize = 12;
const MAX_PEELED_SIZE: usize = 160;
const MAX_UNROLLED_SIZE: usize = 400;
/// For the whole compilation.
const BUDGET: usize = 1600;
const MAX_UNROLLED_TRIPS: usize = 8;
/// A loop whose header runs less often than this, for each entry, mostly ends in its first iteration.
const FEW_TRIPS: f32 = 1.25;
const MIN_FREQUENCY: f32 = 0.3;
/// Unrolling completely repays more: the array that the loop reads may then need no allocation.
const MIN_UNROLLED_FREQUENCY: f32 = 0.05;

impl Parser<'_> {
    /// Whether the iteration that starts with the current frame is to be parsed outside its loop.
    pub(super) fn peels(&mut self, extent: Extent) -> bool {
        let was_peeled = self.scope.sweep.peeled.take_if(|&mut header| header == extent.header).is_some();
        let analysis = &self.scope.analysis;
        if !self.is_optimizing()
            || analysis.has_subroutines()
            || (extent.last - extent.header) as usize > MAX_UNROLLED_SIZE
        {
            return false;
        }
        let calls = analysis.instructions(extent).filter(|at| matches!(at.opcode, INVOKEVIRTUAL..=INVOKEDYNAMIC));
        let size = (extent.last - extent.header) as usize + 1 + CALL_SIZE * calls.count();
        let inner =
            analysis.loops.iter().filter(|inner| (extent.header + 1..=extent.last).contains(&inner.header)).count();
        let [is_warm, is_hot] = [MIN_UNROLLED_FREQUENCY, MIN_FREQUENCY].map(|least| self.b.frequency() >= least);
        let room = BUDGET.saturating_sub(self.peeled_bytes);
        let cost = match self.known_trips(extent) {
            Some(0) => 1,
            Some(trips) if is_warm && trips * size * (1 + 2 * inner) <= MAX_UNROLLED_SIZE.min(room) => size,
            _ if !was_peeled && is_hot && inner == 0 && size <= MAX_PEELED_SIZE && self.repays_peeling(extent) => {
                self.scope.sweep.peeled = Some(extent.header);
                size
            }
            _ => return false,
        };
        self.peeled_bytes += cost;
        cost <= room
    }

    /// A first iteration needs no poll and knows what memory holds. It also makes the invariant checks for the others,
    /// where they may not be moved in front of the loop.
    fn repays_peeling(&self, extent: Extent) -> bool {
        self.trip_count(extent) < FEW_TRIPS || self.host.has_trapped(self.scope.method, extent.header, Reason::Hoisted)
    }

    /// The iterations that are left, if the header compares a constant counter with a constant and they are few.
    fn known_trips(&mut self, extent: Extent) -> Option<usize> {
        let analysis = self.scope.analysis.clone();
        let mut header = analysis.instructions(extent);
        let counter = header.next().filter(|load| load.opcode == ILOAD)?.index;
        let first = self.constant_local(counter)?;
        let (operand, assigned) = (header.next()?, analysis.assigned_in(extent));
        let is_fixed = |load: &Instruction| !assigned[usize::from(load.index)];
        let (limit, test) = match operand.opcode {
            IFEQ..=IFLE => (0, operand),
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => (operand.value, header.next()?),
            ILOAD if is_fixed(&operand) => (self.constant_local(operand.index)?, header.next()?),
            ALOAD if is_fixed(&operand) && header.next()?.opcode == ARRAYLENGTH => {
                (self.constant_length(operand.index)?, header.next()?)
            }
            _ => return None,
        };
        let compares = matches!(test.opcode, IF_ICMPEQ..=IF_ICMPLE) || test.bci == operand.bci;
        if !compares || test.target() <= extent.last {
            return None;
        }
        let mut changes =
            analysis.instructions(extent).filter(|at| matches!(at.opcode, IINC | ISTORE) && at.index == counter);
        let step = changes.next().filter(|change| change.opcode == IINC && changes.next().is_none())?.value;
        let leaves =
            |trips: &usize| condition_of(test.opcode).holds(first.wrapping_add(step * *trips as i32).cmp(&limit));
        (0..=MAX_UNROLLED_TRIPS).find(leaves)
    }

    fn constant_local(&self, local: u16) -> Option<i32> {
        let value = Some(self.scope.frame.row[usize::from(local)]).filter(|&value| value != Value::NONE)?;
        self.b.graph.constant(value).map(|bits| bits as i32)
    }

    fn constant_length(&mut self, local: u16) -> Option<i32> {
        let array = Some(self.scope.frame.row[usize::from(local)]).filter(|&array| array != Value::NONE)?;
        let is_known =
            matches!(self.b.graph[array].op, Op::NewArray(_) | Op::Object(_)) && self.array_type(array).is_some();
        let length = is_known.then(|| self.b.array_length(array))?;
        self.b.graph.constant(length).map(|bits| bits as i32)
    }
}
