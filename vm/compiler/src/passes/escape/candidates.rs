//! A quick guess at the allocations that are worth making virtual: those that seldom escape.

use hashbrown::HashMap;

use super::Escape;
use super::phis::merges_instances;
use crate::host::Host;
use crate::ir::*;

const MAX_ARRAY_LENGTH: i64 = 16;
const MAX_CANDIDATES: usize = 128;

/// An object that escapes more often than this, for each time it is made, is allocated where it is.
const MAX_ESCAPES: f32 = 0.6;

fn is_replaceable(host: &dyn Host, graph: &Graph, value: Value) -> bool {
    let node = &graph[value];
    match node.op {
        Op::New { class, .. } => !host.class(class).is_reference,
        Op::NewArray(_) => {
            let length = graph.constant(node.args[1]).filter(|length| (0..=MAX_ARRAY_LENGTH).contains(length));
            graph.constant(node.args[0]).and(length).is_some()
        }
        Op::Phi => graph.boxes.contains_key(&value) || merges_instances(graph, value),
        _ => false,
    }
}

pub fn find(host: &dyn Host, graph: &Graph, banned: &[Value]) -> Option<Escape> {
    // The allocation that each value probably is, and how often each allocation escapes.
    let mut origins = vec![Value::NONE; graph.nodes.len()];
    let mut escapes: HashMap<Value, f32> = HashMap::new();
    let mut contents: HashMap<(Value, i32), Value> = HashMap::new();
    let mut containers: Vec<(Value, Value)> = Vec::new();
    for value in graph.order.iter().flat_map(|&block| graph.values(block)) {
        let node = &graph[value];
        let origin = |position: usize| origins[node.args[position].index()];
        let is_plain = |access: Access| access.location != Location::Any;
        let mut found = Value::NONE;
        let escaping = match node.op {
            _ if is_replaceable(host, graph, value) && !banned.contains(&value) && escapes.len() < MAX_CANDIDATES => {
                escapes.insert(value, 0.0);
                found = value;
                &[][..]
            }
            Op::Load(access) if is_plain(access) && node.args.len() == 1 => {
                found = contents.get(&(origin(0), access.offset)).copied().unwrap_or(Value::NONE);
                &[]
            }
            Op::Store(access) if is_plain(access) && node.args.len() == 2 => {
                if origin(1) != Value::NONE && origin(0) != Value::NONE {
                    contents.insert((origin(1), access.offset), origin(0));
                    containers.push((origin(0), origin(1)));
                }
                &node.args[..usize::from(origin(1) == Value::NONE)]
            }
            Op::If(_) | Op::Guard(..) | Op::HubOf | Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive | Op::Phi => &[],
            _ => &node.args[..],
        };
        for &arg in escaping.iter().filter(|arg| origins[arg.index()] != Value::NONE) {
            escapes.entry(origins[arg.index()]).and_modify(|count| *count += graph[node.block].frequency);
        }
        origins[value.index()] = found;
    }
    if escapes.is_empty() {
        return None;
    }
    for &block in &graph.order {
        for &phi in graph[block].phis.iter().filter(|&&phi| graph[phi].ty == Type::Ref) {
            for (arg, &from) in graph[phi].args.iter().zip(&graph[block].predecessors) {
                if origins[phi.index()] == phi && !graph.boxes.contains_key(&phi) {
                    // Either all of them are virtual or none is.
                    containers.extend([(*arg, phi), (phi, *arg)]);
                } else {
                    escapes.entry(origins[arg.index()]).and_modify(|count| *count += graph[from].frequency);
                }
            }
        }
    }
    let mut is_candidate = vec![false; graph.nodes.len()];
    for (&value, &count) in &escapes {
        let limit =
            if graph.boxes.contains_key(&value) { 0.0 } else { MAX_ESCAPES * graph[graph[value].block].frequency };
        is_candidate[value.index()] = count <= limit;
    }
    while let Some(&(content, _)) = containers.iter().find(|(content, container)| {
        let is_box = graph.boxes.contains_key(content);
        is_candidate[content.index()] && (!is_candidate[container.index()] || (is_box && escapes[container] > 0.0))
    }) {
        is_candidate[content.index()] = false;
    }
    let is_any = escapes.keys().any(|value| is_candidate[value.index()]);
    is_any.then(|| Escape { is_candidate, last_uses: last_uses(graph), ..Escape::default() })
}

/// For each value, the last place in the block order that names it.
fn last_uses(graph: &Graph) -> Vec<u32> {
    let mut last = vec![0; graph.nodes.len()];
    let mut is_visited = vec![false; graph.states.len()];
    for (rank, &block) in graph.order.iter().enumerate().rev() {
        let mut mark = |value: &Value| {
            if let Some(last) = last.get_mut(value.index()) {
                *last = (rank as u32).max(*last);
            }
        };
        for node in graph.values(block).map(|value| &graph[value]).filter(|node| node.op != Op::Phi) {
            node.args.iter().for_each(&mut mark);
            let frames = node.state.into_iter().flat_map(|state| graph.frames(state));
            for frame in frames.take_while(|frame| !std::mem::replace(&mut is_visited[frame.index()], true)) {
                graph.state_values(frame).iter().for_each(&mut mark);
            }
        }
        // A phi names its arguments at the ends of its predecessors.
        for &to in &graph[block].successors {
            let position = graph[to].predecessors.iter().position(|&from| from == block);
            graph[to].phis.iter().filter_map(|&phi| graph[phi].args.get(position?)).for_each(&mut mark);
        }
    }
    last
}
