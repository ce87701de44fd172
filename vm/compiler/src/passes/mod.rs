//! The passes, and the order in which each tier runs them.

mod adjacent_checks;
mod collapse;
mod converge;
mod copy;
mod dead_code;
mod dead_stores;
mod entry_poll;
mod escape;
mod fences;
mod filled_arrays;
mod hoist;
mod initialization;
mod iteration;
mod locks;
mod loops;
mod offset_tests;
mod order;
mod packed_bytes;
mod promote;
mod range_checks;
mod range_tests;
mod selects;
mod unroll;
mod unswitch;
mod vectorize;

use std::fmt::Write;

use crate::ir::{Graph, Op};
use crate::{Compiled, Host, Request, Tier};
use copy::{Copier, Pass};
use loops::Loops;

struct Pipeline<'a> {
    host: &'a dyn Host,
    compiled: &'a mut Compiled,
    trace: bool,
    is_live: Vec<bool>,
}

impl Pipeline<'_> {
    /// Tidies up after a pass, and dumps and validates the result.
    fn finish(&mut self, pass: &str) {
        let graph = &mut self.compiled.graph;
        dead_code::remove_redundant_phis(graph);
        order::order_blocks(graph);
        self.is_live = dead_code::remove_dead_nodes(graph);
        if self.trace {
            let _ = write!(self.compiled.log, "After {pass}:\n{graph}");
        }
        if cfg!(debug_assertions)
            && let Err(problem) = graph.validate()
        {
            panic!("after {pass}, in method {:x}, {problem}:\n{graph}", graph.method.0);
        }
    }

    /// Runs a pass that makes a new graph, or finds that it has nothing to do.
    fn rewrite(&mut self, name: &str, pass: impl FnOnce(&dyn Host, &Graph, &Loops) -> Option<Graph>) {
        if let Some(graph) = pass(self.host, &self.compiled.graph, &Loops::find(&self.compiled.graph)) {
            self.compiled.graph = graph;
            self.finish(name);
        }
    }

    fn optimize(&mut self, request: &Request) {
        if request.escape_analysis {
            self.rewrite("escape analysis", escape::replace_objects);
        }
        locks::coarsen_locks(&mut self.compiled.graph);
        dead_stores::remove_dead_stores(&mut self.compiled.graph);
        if range_tests::merge_range_tests(&mut self.compiled.graph) {
            self.finish("range tests");
        }
        if selects::convert_branches(self.host, &mut self.compiled.graph) {
            self.finish("conditional moves");
        }
        if converge::fix_meeting_points(&mut self.compiled.graph) {
            self.finish("meeting points");
        }
        self.collapse_loops();
        self.hoist();
        if self.compiled.graph.order.iter().any(|&block| self.compiled.graph[block].loop_depth > 0) {
            self.replicate_loops();
            dead_stores::remove_dead_stores(&mut self.compiled.graph);
        }
        fences::remove_fences(&mut self.compiled.graph);
        if filled_arrays::skip_zeroing(self.host, &mut self.compiled.graph) {
            self.finish("filled arrays");
        }
        if adjacent_checks::merge_checks(self.host, &mut self.compiled.graph) {
            dead_stores::remove_dead_stores(&mut self.compiled.graph);
            self.finish("adjacent checks");
        }
        if packed_bytes::merge_accesses(&mut self.compiled.graph) {
            self.finish("packed bytes");
        }
    }

    /// A field that has become a phi may turn out to be its loop's counter, and a limit may turn out to be invariant.
    /// A second round makes use of that.
    fn hoist(&mut self) {
        let mut has_promoted = false;
        self.rewrite("hoisting", |host, graph, loops| {
            (!loops.all.is_empty()).then(|| {
                let mut copier = Copier::new(host, graph, loops, Pass::HoistAndPromote);
                copier.run();
                has_promoted = copier.has_promoted;
                copier.b.graph
            })
        });
        let has_new_counters = offset_tests::move_offsets(self.host, &mut self.compiled.graph);
        if has_new_counters {
            self.finish("offset tests");
        }
        if has_promoted || has_new_counters {
            self.rewrite("hoisting", |host, graph, loops| Some(copy(host, graph, loops, Pass::Hoist)));
        }
    }

    /// Each round can leave the loops around those that it removes idle.
    fn collapse_loops(&mut self) {
        const MAX_DEPTH: usize = 4;
        for _ in 0..MAX_DEPTH {
            let (graph, loops) = (&self.compiled.graph, Loops::find(&self.compiled.graph));
            if loops.all.iter().all(|found| collapse::idle_counter(graph, &loops, found).is_none()) {
                break;
            }
            self.compiled.graph = copy(self.host, graph, &loops, Pass::Collapse);
            self.finish("collapsing");
        }
    }

    fn replicate_loops(&mut self) {
        let mut is_unswitched = false;
        self.rewrite("unswitching", |host, graph, loops| {
            is_unswitched = loops.all.iter().any(|found| unswitch::invariant_branch(graph, loops, found).is_some());
            is_unswitched.then(|| copy(host, graph, loops, Pass::Unswitch))
        });
        if is_unswitched {
            self.rewrite("hoisting", |host, graph, loops| Some(copy(host, graph, loops, Pass::Hoist)));
        }
        self.rewrite("unrolling", |host, graph, loops| {
            let is_wanted = loops.all.iter().any(|found| unroll::candidate(graph, loops, found).is_some());
            is_wanted.then(|| copy(host, graph, loops, Pass::Unroll))
        });
        if unroll::remove_polls_of_short_loops(&mut self.compiled.graph) {
            self.finish("short loops");
        }
    }
}

fn copy(host: &dyn Host, graph: &Graph, loops: &Loops, pass: Pass) -> Graph {
    let mut copier = Copier::new(host, graph, loops, pass);
    copier.run();
    copier.b.graph
}

pub fn run(host: &dyn Host, request: &Request, compiled: &mut Compiled) {
    entry_poll::remove_entry_poll(&mut compiled.graph);
    let mut pipeline = Pipeline { host, compiled, trace: request.trace, is_live: Vec::new() };
    pipeline.finish("parsing");
    if request.tier == Tier::Optimizing {
        pipeline.optimize(request);
    }
    let graph = &mut pipeline.compiled.graph;
    graph.is_optimized = request.tier == Tier::Optimizing;
    initialization::mark_initializing_stores(graph, host.layout().log_reference_size);
    for (node, is_live) in graph.nodes.iter().zip(pipeline.is_live) {
        if let (Op::Object(object), true) = (node.op, is_live) {
            graph.object_slots.insert(object, host.object_slot(object));
        }
    }
}
