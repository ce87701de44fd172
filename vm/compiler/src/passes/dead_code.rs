//! Removes phis that merge nothing, and nodes whose results nobody needs.

use crate::ir::*;

fn resolve(replacements: &[Value], mut value: Value) -> Value {
    while let Some(&next) = replacements.get(value.index()).filter(|&&next| next != Value::NONE) {
        value = next;
    }
    value
}

/// Replaces each phi whose arguments are all itself or one other value.
pub fn remove_redundant_phis(graph: &mut Graph) {
    let mut replacements = Vec::new();
    // Each round looks through one more level of nested loops.
    for _ in 0..8 {
        let mut changed = false;
        for block in 0..graph.blocks.len() {
            let mut phis = std::mem::take(&mut graph.blocks[block].phis);
            phis.retain(|&phi| {
                let mut others =
                    graph[phi].args.iter().map(|&arg| resolve(&replacements, arg)).filter(|&arg| arg != phi);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                if let Some(only) = only {
                    replacements.resize(graph.nodes.len(), Value::NONE);
                    (replacements[phi.index()], changed) = (only, true);
                }
                only.is_none()
            });
            graph.blocks[block].phis = phis;
        }
        if !changed {
            break;
        }
    }
    if !replacements.is_empty() {
        graph.for_each_use_mut(|value| *value = resolve(&replacements, *value));
    }
}

/// Whether a node may be dropped if its result is not used.
fn is_optional(op: Op) -> bool {
    match op {
        Op::Load(access) => access.order == Order::Plain,
        Op::Phi | Op::Parameter(_) | Op::OsrValue(_) | Op::New { .. } => true,
        Op::Leaf { effect, .. } => matches!(effect, LeafEffect::Pure | LeafEffect::Reads),
        Op::Call(Target::Runtime(function), _) => {
            !matches!(function, Runtime::InitializeClass | Runtime::NewInstance | Runtime::NewMultiArray)
        }
        _ => op.is_pure(),
    }
}

/// Returns which values are still used.
pub fn remove_dead_nodes(graph: &mut Graph) -> Vec<bool> {
    let mut is_live = vec![false; graph.nodes.len()];
    let mut is_visited = vec![false; graph.states.len()];
    let mut next_store: Vec<Value> = Vec::new();
    let mut work: Vec<Value> = Vec::with_capacity(graph.nodes.len());
    for &block in &graph.order {
        for value in graph.values(block).filter(|&value| !is_optional(graph[value].op)) {
            match graph[value] {
                // A store to a new object matters only if the object does.
                Node { op: Op::Store(_), ref args, .. } if matches!(graph[args[1]].op, Op::New { .. }) => {
                    next_store.resize(graph.nodes.len(), Value::NONE);
                    next_store[value.index()] = std::mem::replace(&mut next_store[args[1].index()], value);
                }
                _ => work.push(value),
            }
        }
    }
    work.iter().for_each(|value| is_live[value.index()] = true);
    while let Some(value) = work.pop() {
        let mut mark = |used: Value| {
            if used != Value::NONE && !std::mem::replace(&mut is_live[used.index()], true) {
                work.push(used);
            }
        };
        graph[value].args.iter().copied().for_each(&mut mark);
        next_store.get(value.index()).copied().into_iter().for_each(&mut mark);
        let Some(state) = graph[value].state else { continue };
        graph.virtual_objects(state).iter().flat_map(|object| &object.fields).for_each(|field| mark(field.value));
        for frame in graph.frames(state).take_while(|frame| !std::mem::replace(&mut is_visited[frame.index()], true)) {
            graph.state_values(frame).iter().copied().for_each(&mut mark);
        }
    }
    for block in &mut graph.blocks {
        block.phis.retain(|value| is_live[value.index()]);
        block.nodes.retain(|value| is_live[value.index()]);
    }
    is_live
}
