//! Which calls are inlined, and the parsing of a callee inside its caller.

use std::fmt::Write;
use std::rc::Rc;

use roya_classfile::MethodDescriptor;

use super::analysis::Analysis;
use super::sizes::reached_size;
use super::{Outcomes, Parser, Scope, is_static};
use crate::host::{InlineHint, KnownClass, MethodId, MethodInfo};
use crate::ir::*;

/// Sizes are in bytes of bytecode. A method of this size is no larger inlined than called.
const TRIVIAL_SIZE: usize = 10;
const SMALL_SIZE: usize = 35;
const WARM_SIZE: usize = 100;
const HOT_SIZE: usize = 325;

/// Calls for each entry to the compiled method.
const COLD_FREQUENCY: f32 = 0.004;
const WARM_FREQUENCY: f32 = 0.06;
const HOT_FREQUENCY: f32 = 0.3;
const RECURSION_BENEFIT: f32 = 3.0;

/// Bytes of machine code beyond which a method that already has tier-2 code is called instead.
const LARGE_CODE: u32 = 2000;

/// Nodes from inlining so far, beyond which only small methods follow, and then only trivial ones. What folds away
/// costs nothing.
const LARGE_BUDGET: usize = 700;
const SMALL_BUDGET: usize = 1400;
/// A recursion would take any budget, and leave none for the rest of the method.
const RECURSION_BUDGET: usize = 250;
/// These are in bytes of bytecode. The second bounds the time that parsing takes.
const TIER_1_BUDGET: usize = 1500;
const FORCED_BUDGET: usize = 20_000;
/// Most of a forced method folds away, so its bytes count for this much less.
const FORCED_DISCOUNT: usize = 4;
const MAX_NODES: usize = 25_000;

const TIER_1_DEPTH: usize = 5;
const TIER_2_DEPTH: usize = 14;
/// Counting forced methods too. It bounds the parser's own recursion.
const MAX_DEPTH: usize = 40;

impl<'h> Parser<'h> {
    fn inlined_size(&mut self, method: MethodId, code: &[u8]) -> usize {
        if !self.is_optimizing() || !(SMALL_SIZE..3 * HOT_SIZE).contains(&code.len()) {
            return code.len();
        }
        *self.sizes.entry(method).or_insert_with(|| reached_size(self.host, method))
    }

    /// The nodes that come from other methods than the compiled one.
    fn inlined_nodes(&self) -> usize {
        self.finished_nodes
            + if self.callers.is_empty() { 0 } else { self.b.graph.nodes.len() - self.first_inlined_node }
    }

    fn analysis(&mut self, method: MethodId) -> Option<Rc<Analysis<'h>>> {
        self.analyses.entry(method).or_insert_with(|| Analysis::new(self.host, method).map(Rc::new)).clone()
    }

    /// Why a method is not to be inlined at a call of this frequency.
    pub(super) fn refusal(&mut self, method: MethodId, frequency: f32) -> Option<&'static str> {
        let info = self.host.method(method);
        let (size, is_forced) = (self.inlined_size(method, info.code), info.inline == InlineHint::Always);
        let scopes = || self.callers.iter().chain([&self.scope]);
        let depth = scopes().filter(|scope| scope.info.inline != InlineHint::Always).count();
        let recursions = scopes().filter(|scope| scope.method == method).count();
        let most_recursions = if self.is_optimizing() { 1 + usize::from(size <= 2 * SMALL_SIZE) } else { 0 };
        // The calls of a recursion over a tree share its work, however rare each of them is.
        let frequency =
            if self.callers.is_empty() && recursions > 0 { RECURSION_BENEFIT * frequency } else { frequency };
        let refusal = match () {
            _ if size == 0 => Some("no bytecode"),
            _ if info.inline == InlineHint::Never => Some("not allowed"),
            _ if info.changes_current_thread && !self.may_change_thread() => Some("it changes the current thread"),
            _ if self.callers.len() >= MAX_DEPTH => Some("too deep"),
            _ if self.inlined_bytes > FORCED_BUDGET || self.b.graph.nodes.len() > MAX_NODES => Some("out of budget"),
            _ if is_forced => None,
            _ if recursions > most_recursions => Some("recursive"),
            _ if recursions > 0 && size > TRIVIAL_SIZE && self.inlined_nodes() > RECURSION_BUDGET => Some("recursive"),
            _ if info.name == b"<init>" && self.is_throwable(&info) => Some("an exception's constructor"),
            _ if size <= TRIVIAL_SIZE && depth <= TIER_2_DEPTH => None,
            _ if frequency < COLD_FREQUENCY => Some("cold"),
            _ if self.is_optimizing() => self.tier_2_refusal(method, size, depth, frequency),
            _ if depth > TIER_1_DEPTH => Some("too deep"),
            _ if size > SMALL_SIZE - 3 * depth.saturating_sub(1) => Some("too large"),
            _ if self.inlined_bytes > TIER_1_BUDGET => Some("out of budget"),
            _ => None,
        };
        refusal.or_else(|| match self.analysis(method) {
            None => Some("too large"),
            Some(analysis) if analysis.has_subroutines() => Some("it has subroutines"),
            Some(analysis) if analysis.loops.is_empty() || is_forced => None,
            // Only the compiled method's own loops tick.
            Some(_) if self.is_profiling() => Some("it has a loop"),
            // Called, it gets a profile and code of its own if it turns hot.
            Some(_) if self.has_hardly_run(method) => Some("its loop has hardly run"),
            Some(_) => None,
        })
    }

    /// In any other compilation the current thread is the same throughout, on whichever carrier.
    pub(super) fn may_change_thread(&self) -> bool {
        self.callers.first().unwrap_or(&self.scope).info.changes_current_thread
    }

    fn tier_2_refusal(&self, method: MethodId, size: usize, depth: usize, frequency: f32) -> Option<&'static str> {
        let limit = match frequency {
            HOT_FREQUENCY.. => HOT_SIZE,
            WARM_FREQUENCY.. => WARM_SIZE,
            _ => SMALL_SIZE,
        };
        // A call in a hot loop repays more code than one that runs once.
        let allowance = if frequency >= 8.0 { 2 } else { 1 };
        let budget = allowance * if size <= SMALL_SIZE { SMALL_BUDGET } else { LARGE_BUDGET };
        match () {
            _ if depth > TIER_2_DEPTH => Some("too deep"),
            _ if size > limit => Some("too large"),
            _ if self.inlined_nodes() > budget => Some("out of budget"),
            _ if self.host.optimized_size(method) > LARGE_CODE * allowance as u32 => Some("its own code is large"),
            _ if size > SMALL_SIZE && self.has_hardly_run(method) => Some("it has hardly run"),
            _ => None,
        }
    }

    fn has_hardly_run(&self, method: MethodId) -> bool {
        matches!(self.scope.source, super::Source::Reading(..)) && self.host.profile(method).is_none()
    }

    fn is_throwable(&self, method: &MethodInfo) -> bool {
        self.host.is_subtype(method.holder, self.host.known_class(KnownClass::Throwable))
    }

    pub(super) fn log_call(&mut self, callee: &MethodInfo, refusal: Option<&str>) {
        if self.request.trace {
            let [class, name] = [self.host.class(callee.holder).name, callee.name].map(String::from_utf8_lossy);
            let (indent, bci, size) = (2 * self.callers.len(), self.scope.bci, callee.code.len());
            let (frequency, verdict) = (self.b.frequency(), refusal.unwrap_or("inlined"));
            let _ = writeln!(self.log, "{:indent$}@{bci} {class}.{name} ({size} bytes, {frequency:.3}): {verdict}", "");
        }
    }

    /// Parses a method that [`Self::refusal`] has nothing against. Adds the blocks in which it has returned.
    pub(super) fn inline(&mut self, method: MethodId, arguments: &[Value], outcomes: &mut Outcomes) {
        let info = self.host.method(method);
        let analysis = self.analysis(method).expect("a method that cannot be analysed is refused");
        let mut scope = Scope::new(method, info, analysis, self.callee_source(method));
        (scope.caller, scope.entry_frequency) = (Some(self.call_state()), self.b.frequency());
        scope.has_unallocated_objects = self.scope.has_unallocated_objects;
        self.inlined_bytes += self.inlined_size(method, info.code).div_ceil(if info.inline == InlineHint::Always {
            FORCED_DISCOUNT
        } else {
            1
        });
        self.learn_parameter_types(method, &info, arguments);
        if self.callers.is_empty() {
            self.first_inlined_node = self.b.graph.nodes.len();
        }
        self.callers.push(std::mem::replace(&mut self.scope, scope));
        self.enter_method(arguments);
        self.run();
        if self.callers.len() == 1 {
            self.finished_nodes = self.inlined_nodes();
        }
        let caller = self.callers.pop().expect("it was pushed above");
        let callee = std::mem::replace(&mut self.scope, caller);
        outcomes.extend(callee.returns);
        if let Ok(exception) = self.b.merge_values(&callee.throws) {
            self.throw(exception);
        }
    }

    /// Loops and method handles lose the types of values, which a descriptor gives back.
    fn learn_parameter_types(&mut self, method: MethodId, info: &MethodInfo, arguments: &[Value]) {
        let (receiver, rest) = arguments.split_at(usize::from(!is_static(info)));
        if let [receiver] = *receiver {
            self.b.refine(receiver, self.receiver_fact(info));
        }
        for (&argument, parameter) in rest.iter().zip(MethodDescriptor(info.descriptor).parameters()) {
            if parameter.dimensions() > 0 && self.b.fact(argument).class.is_none() {
                self.b.refine(argument, self.declared_fact(method, parameter));
            }
        }
    }
}
