//! The passes, and the order in which each tier runs them.

mod dead_code;
mod initialization;
mod order;

use std::fmt::Write;

use crate::ir::{Graph, Op};
use crate::{Compiled, Host, Request};

struct Pipeline<'a> {
    compiled: &'a mut Compiled,
    trace: bool,
}

impl Pipeline<'_> {
    /// Runs a pass, tidies up after it, and dumps and validates the result.
    fn run(&mut self, name: &str, pass: impl FnOnce(&mut Graph)) -> Vec<bool> {
        let graph = &mut self.compiled.graph;
        pass(graph);
        dead_code::remove_redundant_phis(graph);
        order::order_blocks(graph);
        let is_live = dead_code::remove_dead_nodes(graph);
        if self.trace {
            let _ = write!(self.compiled.log, "After {name}:\n{graph}");
        }
        if cfg!(debug_assertions)
            && let Err(problem) = graph.validate()
        {
            panic!("after {name}, in method {:x}, {problem}:\n{graph}", graph.method.0);
        }
        is_live
    }
}

pub fn run(host: &dyn Host, request: &Request, compiled: &mut Compiled) {
    let mut pipeline = Pipeline { compiled, trace: request.trace };
    let is_live = pipeline.run("parsing", dead_code::remove_entry_poll);
    let graph = &mut compiled.graph;
    initialization::mark_initializing_stores(graph, host.layout().log_reference_size);
    for (node, is_live) in graph.nodes.iter().zip(is_live) {
        if let (Op::Object(object), true) = (node.op, is_live) {
            graph.object_slots.insert(object, host.object_slot(object));
        }
    }
}
