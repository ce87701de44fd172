//! Bytecode to SSA, inlining on the way.
//!
//! A method is swept in the order of its bytecode. Edges wait at their target until the sweep gets there, and are then
//! merged. A loop is only ever entered at its header: whatever would enter it from the side (on-stack replacement, a
//! test at the bottom, irreducible code) is parsed first as a partial iteration, and the sweep then returns to the
//! header. So the graph is reducible whatever the bytecode is.

mod allocation;
mod analysis;
mod arrays;
mod branches;
mod bytecodes;
mod class_intrinsics;
mod exceptions;
mod frame;
mod inlining;
mod intrinsics;
mod invoke;
mod leaves;
mod objects;
mod peeling;
mod profiling;
mod sizes;
mod strings;
mod sweep;
mod threads;
mod unsafe_access;

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;
use roya_classfile::{Access as Flags, BasicType, FieldType, MethodDescriptor};
use smallvec::SmallVec;

use crate::build::{Builder, Fact};
use crate::host::{Host, KnownClass, MethodId, MethodInfo};
use crate::ir::*;
use crate::profile::{Context, Profile};
use crate::{Bailout, Compiled, Request, Tier};
use analysis::Analysis;
use frame::Frame;
use profiling::Source;
use sweep::Sweep;

/// Open blocks, each with a value or [`Value::NONE`].
type Outcomes = SmallVec<[(BlockId, [Value; 1]); 2]>;
type Arguments = SmallVec<[Value; 8]>;

/// A method being parsed: the compiled one, or one that is inlined into it.
struct Scope<'h> {
    method: MethodId,
    info: MethodInfo<'h>,
    analysis: Rc<Analysis<'h>>,
    caller: Option<StateId>,
    source: Source,
    entry_frequency: f32,
    sweep: Sweep,
    /// The return addresses of the subroutines being parsed.
    subroutines: Vec<u32>,
    bci: u32,
    next_bci: u32,
    /// The frame as it was before this instruction, until the instruction pushes or stores.
    frame: Frame,
    /// The end of the operand stack within the frame.
    top: usize,
    /// The state before this instruction, once it has been needed.
    state: Option<StateId>,
    /// Whether this frame or a caller's may hold an object whose allocation has been put off.
    has_unallocated_objects: bool,
    returns: Outcomes,
    throws: Outcomes,
}

impl Scope<'_> {
    fn flags(&self) -> Flags {
        Flags::from_bits_retain(self.info.flags)
    }
}

struct Parser<'h> {
    b: Builder<'h>,
    host: &'h dyn Host,
    request: Request,
    scope: Scope<'h>,
    callers: Vec<Scope<'h>>,
    analyses: HashMap<MethodId, Option<Rc<Analysis<'h>>>>,
    profile: Profile,
    inlined_bytes: usize,
    /// The nodes of the calls that have been inlined whole, and the first of the one under way.
    finished_nodes: usize,
    first_inlined_node: usize,
    sizes: HashMap<MethodId, usize>,
    peeled_bytes: usize,
    delays_allocation: bool,
    has_delayed_allocation: bool,
    bailout: Option<Bailout>,
    log: String,
}

pub fn parse(host: &dyn Host, request: &Request) -> Result<Compiled, Bailout> {
    parse_with(host, request, request.escape_analysis)
}

fn parse_with(host: &dyn Host, request: &Request, delays_allocation: bool) -> Result<Compiled, Bailout> {
    let (method, info) = (request.method, host.method(request.method));
    if info.code.is_empty() {
        return Err(Bailout("it has no bytecode"));
    }
    let analysis = Analysis::new(host, method).ok_or(Bailout("it is too large"))?;
    let source = match request.tier {
        Tier::Baseline => Source::None,
        Tier::Profiling { .. } => Source::Writing(Context::ROOT),
        Tier::Optimizing => Source::of(host, method),
    };
    let earlier = matches!(source, Source::Writing(_)).then(|| host.profile(method)).flatten();
    let mut parser = Parser {
        b: Builder::new(host, Graph::new(method)),
        host,
        request: *request,
        scope: Scope::new(method, info, Rc::new(analysis), source),
        callers: Vec::new(),
        analyses: HashMap::new(),
        profile: earlier.map(Arc::unwrap_or_clone).unwrap_or_default(),
        inlined_bytes: 0,
        finished_nodes: 0,
        first_inlined_node: 0,
        sizes: HashMap::new(),
        peeled_bytes: 0,
        delays_allocation,
        has_delayed_allocation: false,
        bailout: None,
        log: String::new(),
    };
    parser.b.graph.osr_bci = request.osr_bci;
    match request.osr_bci {
        Some(bci) => parser.enter_loop(bci)?,
        None => parser.enter_root(),
    }
    parser.run();
    if parser.has_delayed_allocation && allocation::uses_unallocated_object(&parser.b.graph) {
        return parse_with(host, request, false);
    }
    let profile = matches!(request.tier, Tier::Profiling { .. }).then_some(parser.profile);
    parser.bailout.map_or(Ok(Compiled { graph: parser.b.graph, profile, log: parser.log }), Err)
}

fn kind_of(basic: BasicType) -> Option<Kind> {
    Some(match basic {
        BasicType::Boolean => Kind::Boolean,
        BasicType::Char => Kind::Char,
        BasicType::Float => Kind::Float,
        BasicType::Double => Kind::Double,
        BasicType::Byte => Kind::Byte,
        BasicType::Short => Kind::Short,
        BasicType::Int => Kind::Int,
        BasicType::Long => Kind::Long,
        BasicType::Reference => Kind::Ref,
        BasicType::Void => return None,
    })
}

fn type_of(field: FieldType) -> Type {
    kind_of(field.basic()).map_or(Type::Void, Kind::ty)
}

fn is_static(method: &MethodInfo) -> bool {
    Flags::from_bits_retain(method.flags).is_static()
}

fn return_type<'a>(method: &MethodInfo<'a>) -> FieldType<'a> {
    MethodDescriptor(method.descriptor).return_type()
}

impl<'h> Scope<'h> {
    fn new(method: MethodId, info: MethodInfo<'h>, analysis: Rc<Analysis<'h>>, source: Source) -> Self {
        Scope {
            method,
            info,
            analysis,
            caller: None,
            source,
            entry_frequency: 1.0,
            sweep: Sweep::default(),
            subroutines: Vec::new(),
            bci: 0,
            next_bci: 0,
            frame: Frame::new(info.max_locals.into()),
            top: info.max_locals.into(),
            state: None,
            has_unallocated_objects: false,
            returns: Outcomes::new(),
            throws: Outcomes::new(),
        }
    }
}

impl Parser<'_> {
    fn is_optimizing(&self) -> bool {
        self.request.tier == Tier::Optimizing
    }

    fn give_up(&mut self, reason: &'static str) {
        self.bailout.get_or_insert(Bailout(reason));
    }

    /// What a type in the descriptor of `method` says of a value.
    fn declared_fact(&self, method: MethodId, field: FieldType) -> Fact {
        let class = match field.0 {
            [b'[', letter] => {
                kind_of(BasicType::from_letter(*letter)).map(|k| self.host.known_class(KnownClass::Array(k)))
            }
            [b'[', ..] => field.class_name().and_then(|name| self.host.loaded_class(method, name)),
            [b'L', ..] if self.is_optimizing() => {
                field.class_name().and_then(|name| self.host.loaded_class(method, name))
            }
            _ => return Fact::of(type_of(field)),
        };
        self.b.declared(class)
    }

    fn receiver_fact(&self, method: &MethodInfo) -> Fact {
        Fact { low: 1, ..self.b.instance_of(method.holder) }
    }

    fn enter_root(&mut self) {
        let (method, info) = (self.scope.method, self.scope.info);
        let receiver = (!is_static(&info)).then(|| (Type::Ref, self.receiver_fact(&info)));
        let declared =
            MethodDescriptor(info.descriptor).parameters().map(|p| (type_of(p), self.declared_fact(method, p)));
        let parameters: SmallVec<[(Type, Fact); 8]> = receiver.into_iter().chain(declared).collect();
        let (mut arguments, mut slot) = (Arguments::new(), 0);
        for (ty, fact) in parameters {
            let value = self.b.append(Op::Parameter(slot), ty, &[], None);
            self.b.declare(value, fact);
            arguments.push(value);
            slot += ty.slots() as u16;
        }
        self.enter_method(&arguments);
    }

    /// Sets up the frame of the current scope, and queues its first bytecode.
    fn enter_method(&mut self, arguments: &[Value]) {
        let mut slot = 0;
        for &argument in arguments {
            self.scope.frame.row[slot] = argument;
            slot += self.b.ty(argument).slots();
        }
        if self.scope.flags().is_synchronized() {
            let holder = self.scope.info.holder;
            let lock =
                if self.scope.flags().is_static() { self.b.object(self.host.mirror(holder)) } else { arguments[0] };
            self.lock(lock, 0);
        }
        if let (Tier::Profiling { entry_counter, .. }, true) = (self.request.tier, self.callers.is_empty()) {
            let state = self.state();
            self.b.append(Op::Tick(entry_counter, TickKind::Entry), Type::Void, &[], Some(state));
        }
        // Recursion can run long without a loop. The poll is dropped again if the method turns out to call nothing.
        if self.callers.is_empty() {
            let state = self.state();
            self.b.append(Op::Poll, Type::Void, &[], Some(state));
            if self.try_own_leaf(arguments).is_err() {
                return;
            }
        }
        self.queue(0, self.scope.frame.clone());
    }

    /// Takes the frame over from the interpreter.
    fn enter_loop(&mut self, bci: u32) -> Result<(), Bailout> {
        let analysis = self.scope.analysis.clone();
        if analysis.has_subroutines() {
            return Err(Bailout("the types of its locals depend on a subroutine's caller"));
        }
        let locals = self.scope.frame.locals();
        let locks = analysis.lock_depth(bci).ok_or(Bailout("its locking is not structured"))?;
        for local in (0..locals).filter(|&local| analysis.is_live(bci, local)) {
            let watched = || self.host.watched_kind(self.scope.method, bci, local).map(Kind::ty);
            if let Some(ty) = analysis.type_of_local(bci, local).or_else(watched) {
                self.scope.frame.row[local] = self.b.append(Op::OsrValue(local as u32), ty, &[], None);
            }
        }
        for lock in 0..locks + usize::from(self.scope.flags().is_synchronized()) {
            let object = self.b.append(Op::OsrValue((locals + lock) as u32), Type::Ref, &[], None);
            self.b.declare(object, Fact::NON_NULL);
            self.scope.frame.push_lock(object);
        }
        let whole = analysis::Extent { header: 0, last: u32::MAX };
        let receiver = self.scope.frame.row.first().copied().filter(|&receiver| receiver != Value::NONE);
        if let Some(receiver) = receiver.filter(|_| !self.scope.flags().is_static() && !analysis.assigned_in(whole)[0])
        {
            self.b.declare(receiver, self.receiver_fact(&self.scope.info));
        }
        self.queue(bci, self.scope.frame.clone());
        Ok(())
    }
}
