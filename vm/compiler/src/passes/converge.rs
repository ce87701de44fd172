//! Gives a fixed limit to a loop whose two counters approach each other: `i < j` becomes `i < middle`.

use super::loops::{Loop, Loops, step_of};
use crate::build::Fact;
use crate::ir::*;

/// Returns whether it changed anything.
pub fn fix_meeting_points(graph: &mut Graph) -> bool {
    let loops = Loops::find(graph);
    loops.all.iter().filter_map(|found| fix_meeting_point(graph, found)).count() > 0
}

fn fix_meeting_point(graph: &mut Graph, found: &Loop) -> Option<()> {
    let counter = found.counter.filter(|counter| counter.step.abs() == 1)?;
    step_of(graph, found, counter.limit).filter(|&step| step == -counter.step)?;
    let (ty, firsts) = (graph[counter.phi].ty, [counter.phi, counter.limit].map(|phi| graph[phi].args[0]));
    // Counters that meet at an extreme take one more step, and wrap around.
    let extremes = Fact::of(ty);
    let is_avoided = |extreme| firsts.iter().any(|first| graph.facts[first.index()].excludes(extreme));
    if matches!(counter.cond, Cond::Le | Cond::Ge) && !(is_avoided(extremes.low) && is_avoided(extremes.high)) {
        return None;
    }
    // Their sum stays the same. This is half of it, without overflow.
    let (common, combine) = match counter.cond {
        Cond::Lt | Cond::Ge => (Binary::Or, Binary::Sub),
        _ => (Binary::And, Binary::Add),
    };
    let (one, before) = (graph.add_constant(Type::Int, 1), graph[found.header].predecessors[0]);
    let mut compute = |op, operands: [Value; 2]| graph.append(before, Op::Binary(op), ty, &operands, None);
    let (common, different) = (compute(common, firsts), compute(Binary::Xor, firsts));
    let half = compute(Binary::Shr, [different, one]);
    let middle = compute(combine, [common, half]);
    *graph[counter.test].args.iter_mut().find(|operand| **operand == counter.limit)? = middle;
    Some(())
}
