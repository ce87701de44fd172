//! Turns moves that happen at once into moves that happen in order.

use crate::{Location, Move};

/// Drains `parallel`, whose destinations are distinct, into `out`.
pub(crate) fn sequence(parallel: &mut Vec<Move>, out: &mut Vec<Move>) {
    parallel.retain(|step| step.from != step.to);
    if parallel.len() > 32 {
        drain_unread(parallel, out);
    }
    while !parallel.is_empty() {
        let before = parallel.len();
        let mut index = 0;
        while index < parallel.len() {
            if parallel.iter().any(|other| other.from == parallel[index].to) {
                index += 1;
            } else {
                out.push(parallel.swap_remove(index));
            }
        }
        if parallel.len() == before {
            break_cycle(parallel, out);
        }
    }
}

/// Emits the moves whose destination nothing reads, so that the quadratic search sees few.
fn drain_unread(parallel: &mut Vec<Move>, out: &mut Vec<Move>) {
    let read: std::collections::HashSet<Location> = parallel.iter().map(|step| step.from).collect();
    out.extend(parallel.extract_if(.., |step| !read.contains(&step.to)));
}

/// Only disjoint cycles remain, so each source has one reader. Opens the cycle of the last move,
/// which then drains completely before another needs the scratch location.
fn break_cycle(parallel: &mut Vec<Move>, out: &mut Vec<Move>) {
    let step = parallel.last_mut().expect("a cycle remains");
    if let (Location::Reg(_), Location::Reg(_), true) = (step.from, step.to, step.kind.is_general()) {
        let swap = Move { swap: true, ..*step };
        out.push(swap);
        parallel.pop();
        parallel.retain_mut(|other| {
            if other.from == swap.to {
                other.from = swap.from;
            }
            other.from != other.to
        });
    } else {
        out.push(Move::new(step.from, Location::Scratch, step.kind));
        step.from = Location::Scratch;
    }
}
