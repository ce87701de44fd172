//! Cycles of threads that wait for each other.

use hashbrown::HashMap;

use super::{Snapshot, Wait, id_of};

/// The cycles made of these kinds of wait. Each thread in one waits for the next.
pub fn cycles<'a>(threads: &'a [Snapshot], kinds: &[Wait]) -> Vec<Vec<&'a Snapshot>> {
    let positions: HashMap<_, _> = threads.iter().enumerate().map(|(position, thread)| (thread.id, position)).collect();
    let holder = |thread: &Snapshot| {
        let awaited = thread.stack.awaited.filter(|awaited| kinds.contains(&awaited.kind))?;
        positions.get(&id_of(awaited.owner?)).copied()
    };
    let next: Vec<_> = threads.iter().map(holder).collect();
    cycles_of(&next).into_iter().map(|cycle| cycle.into_iter().map(|position| &threads[position]).collect()).collect()
}

/// The cycles of a graph in which each node has at most one successor, in linear time.
fn cycles_of(next: &[Option<usize>]) -> Vec<Vec<usize>> {
    let (mut seen, mut cycles) = (vec![false; next.len()], Vec::new());
    for start in 0..next.len() {
        let (mut path, mut node) = (Vec::new(), Some(start));
        while let Some(fresh) = node.filter(|&node| !seen[node]) {
            seen[fresh] = true;
            path.push(fresh);
            node = next[fresh];
        }
        if let Some(entry) = path.iter().position(|&visited| Some(visited) == node) {
            cycles.push(path.split_off(entry));
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    #[test]
    fn threads_that_only_lead_into_a_cycle_are_left_out() {
        let next = [Some(1), Some(2), Some(1), Some(2), None, Some(4), Some(6)];
        assert_eq!(super::cycles_of(&next), [vec![1, 2], vec![6]]);
    }
}
