//! Turns moves that happen at once into moves that happen in order.

use std::collections::HashMap;

use crate::{Location, Move};

/// The most moves that are ordered by searching them, which takes cubic time at worst.
const FEW: usize = 32;

/// Drains `parallel`, whose destinations are distinct, into `out`.
pub(crate) fn sequence(parallel: &mut Vec<Move>, out: &mut Vec<Move>) {
    parallel.retain(|step| step.from != step.to);
    if parallel.len() > FEW {
        drain_many(parallel, out);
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

/// Emits, in linear time, all but the cycles that only registers are part of.
fn drain_many(parallel: &mut Vec<Move>, out: &mut Vec<Move>) {
    let writers: HashMap<Location, usize> = parallel.iter().enumerate().map(|(index, step)| (step.to, index)).collect();
    // For each move, the one that overwrites its source and so must wait for it.
    let waiters: Vec<Option<usize>> = parallel.iter().map(|step| writers.get(&step.from).copied()).collect();
    let mut awaited = vec![0u32; parallel.len()];
    waiters.iter().flatten().for_each(|&waiter| awaited[waiter] += 1);
    let mut left: Vec<Option<Move>> = parallel.drain(..).map(Some).collect();
    for first in 0..left.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| awaited[index] == 0)
            && let Some(step) = left[index].take()
        {
            out.push(step);
            next = waiters[index].inspect(|&waiter| awaited[waiter] -= 1);
        }
    }
    // Only disjoint cycles remain.
    for first in 0..left.len() {
        let Some(step) = left[first].take_if(|step| matches!(step.from, Location::Slot(_))) else { continue };
        out.push(Move::new(step.from, Location::Scratch, step.kind));
        out.extend(
            std::iter::successors(waiters[first], |&index| waiters[index]).map_while(|index| left[index].take()),
        );
        out.push(Move { from: Location::Scratch, ..step });
    }
    parallel.extend(left.into_iter().flatten());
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
