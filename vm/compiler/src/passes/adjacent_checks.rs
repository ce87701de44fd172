//! Checks only the ends of a run of indices that differ by constants, such as `i`, `i + 1` and `i + 2`, and does so
//! where the first was checked. Failing early is safe, since the interpreter then goes on from there.

use hashbrown::HashMap;

use crate::Host;
use crate::ir::*;

/// Indices this near each other cannot lie on both sides of a wrap-around and be in bounds.
const MAX_DISTANCE: i64 = 1 << 16;

/// The checks of one index, or of constants, against one length.
struct Run {
    first: Value,
    later: Vec<Value>,
    lowest: i64,
    highest: i64,
}

/// Returns whether it changed anything.
pub fn merge_checks(host: &dyn Host, graph: &mut Graph) -> bool {
    let mut changed = false;
    for block in graph.order.clone() {
        let mut replacements = HashMap::new();
        for run in runs(graph, block) {
            let (base, _) = split(graph, graph[run.first].args[index_position(&graph[run.first])]);
            let ends = if base.is_some() { &[run.lowest, run.highest][..] } else { &[run.highest] };
            let site = &graph[graph[run.first].state.expect("a guard has a state")];
            if run.later.len() >= ends.len() && !host.has_trapped(site.method, site.bci, Reason::MergedBoundsCheck) {
                replacements.insert(run.first, (base, ends.to_vec()));
                replacements.extend(run.later.iter().map(|&check| (check, (base, Vec::new()))));
            }
        }
        if replacements.is_empty() {
            continue;
        }
        changed = true;
        for value in std::mem::take(&mut graph[block].nodes) {
            let Some((base, ends)) = replacements.get(&value) else {
                graph.place(block, value);
                continue;
            };
            for &end in ends {
                let (constant, mut check) = (graph.add_constant(Type::Int, end), graph[value].clone());
                let index = match *base {
                    Some(base) if end == 0 => base,
                    Some(base) => graph.append(block, Op::Binary(Binary::Add), Type::Int, &[base, constant], None),
                    None => constant,
                };
                let position = index_position(&check);
                check.args[position] = index;
                let op = Op::Guard([Cond::Below, Cond::Above][position], Reason::MergedBoundsCheck);
                graph.append(block, op, Type::Void, &check.args, check.state);
            }
        }
    }
    changed
}

/// A constant index is the second operand of its check.
fn index_position(check: &Node) -> usize {
    usize::from(matches!(check.op, Op::Guard(Cond::Above, _)))
}

fn split(graph: &Graph, index: Value) -> (Option<Value>, i64) {
    let (base, constant) = graph.split_constant(index);
    graph.constant(index).map_or((Some(base), constant), |constant| (None, constant))
}

/// A run ends at whatever might have kept a later index from being used.
fn runs(graph: &Graph, block: BlockId) -> Vec<Run> {
    let (mut runs, mut open) = (Vec::<Run>::new(), HashMap::new());
    for &value in &graph[block].nodes {
        let node = &graph[value];
        match node.op {
            Op::Guard(Cond::Below | Cond::Above, Reason::BoundsCheck) => {
                let position = index_position(node);
                let (base, constant) = split(graph, node.args[position]);
                // The builder may have put another test in the place of an index's.
                let length = node.args[1 - position];
                if graph[length].ty != Type::Int || graph.facts[length.index()].low < 0 {
                    continue;
                }
                if !(if base.is_some() { -MAX_DISTANCE } else { 0 }..MAX_DISTANCE).contains(&constant) {
                    continue;
                }
                let number = *open.entry((base, length)).or_insert(runs.len());
                match runs.get_mut(number) {
                    Some(run) => {
                        (run.lowest, run.highest) = (run.lowest.min(constant), run.highest.max(constant));
                        run.later.push(value);
                    }
                    None => runs.push(Run { first: value, later: Vec::new(), lowest: constant, highest: constant }),
                }
            }
            Op::Guard(_, Reason::NullCheck) => {}
            _ if node.state.is_some() && !open.is_empty() => open = HashMap::new(),
            _ => {}
        }
    }
    runs
}
