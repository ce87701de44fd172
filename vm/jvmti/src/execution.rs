//! Events of running code: breakpoints, steps, calls, returns and exceptions.
//!
//! In a debuggable VM the interpreter has a probe before each instruction. A probe that fires and is not wanted
//! disarms itself, and a new request arms them again. While there is any request, no compiled code runs.

use std::cell::{Cell, RefCell};

use parking_lot::RwLock;
use roya_classfile::{BasicType, Instruction, op};
use roya_jni::JObject;
use roya_runtime::frames::InterpretedFrame;
use roya_runtime::{ClassRef, Global, Local, Method, MethodId, MethodRef, OBSERVER, Observer, Thread, Value, vm};

use crate::call::{Error, Outcome, functions, running};
use crate::capabilities as can;
use crate::environment::{Environment, all, is_enabled_anywhere};
use crate::events::Argument::{self, Object, Word};
use crate::events::{Event, post, post_end, post_to};
use crate::methods::{identity, valid};
use crate::{stacks, threads};

/// Held for reading from deciding that a probe is unwanted until it is disarmed, and for writing while arming.
static ARMING: RwLock<()> = RwLock::new(());

thread_local! {
    /// The frame of the thread's last probe, if that was at a branch.
    static BRANCHING: Cell<usize> = const { Cell::new(0) };
    /// The exception that has been reported, and not yet caught.
    static IN_FLIGHT: RefCell<Option<Global>> = const { RefCell::new(None) };
}

pub fn observe() {
    OBSERVER.get_or_init(|| &Agents);
}

fn wants_every_instruction() -> bool {
    is_enabled_anywhere(Event::SingleStep) || is_enabled_anywhere(Event::MethodEntry)
}

fn wants_returns() -> bool {
    is_enabled_anywhere(Event::MethodExit) || is_enabled_anywhere(Event::FramePop)
}

/// Brings the probes and the compiler in line with what agents have asked for.
pub fn requests_changed(t: &Thread) {
    if !vm().is_debuggable() {
        return;
    }
    let _hierarchy = vm().hierarchy.lock();
    let breakpoints: Vec<_> = all().iter().flat_map(|env| env.breakpoints.lock().clone()).collect();
    let everywhere = wants_every_instruction() || wants_returns();
    let arming = ARMING.write();
    let classes = if everywhere { vm().all_classes() } else { Vec::new() };
    for method in classes.iter().flat_map(|class| class.methods).chain(breakpoints.iter().map(|&(method, _)| method)) {
        [method, method.latest()].iter().for_each(|version| vm().stubs().arm_probes(&version.block));
    }
    drop(arming);
    let watches_exceptions = is_enabled_anywhere(Event::Exception) || is_enabled_anywhere(Event::ExceptionCatch);
    vm().compiler()
        .inspect(|compiler| compiler.set_paused(t, everywhere || watches_exceptions || !breakpoints.is_empty()));
}

fn location(method: MethodRef, bci: u32) -> [Argument; 2] {
    [Word(MethodId::of(identity(method)).bits() as usize), Word(bci as usize)]
}

/// Reports the end of the thread's top frame, with its result unless it throws.
fn leave(t: &Thread, method: MethodRef, result: Option<Value>) {
    let (method, threw) = (location(method, 0)[0], Word(result.is_none().into()));
    let result = match result {
        Some(Value::Ref(object)) => Object(object),
        other => Word(other.map_or(0, Value::bits) as usize),
    };
    post(t, Event::MethodExit, &[method, threw, result]);
    let Some(id) = t.acting_thread().map(threads::id) else { return };
    for env in
        all().into_iter().filter(|env| env.threads.lock().get(&id).is_some_and(|thread| !thread.frame_pops.is_empty()))
    {
        let height = t.activations().count();
        let ended: Vec<usize> =
            env.threads.lock().entry(id).or_default().frame_pops.extract_if(.., |&mut own| own >= height).collect();
        if ended.contains(&height) {
            post_to(t, Event::FramePop, |other| std::ptr::eq(other, env), &[method, threw]);
        }
    }
}

struct Agents;

impl Observer for Agents {
    fn class_loaded(&self, t: &Thread, class: ClassRef) {
        post(t, Event::ClassLoad, &[Object(Some(class.mirror()))]);
    }

    fn class_linked(&self, t: &Thread, class: ClassRef) {
        post(t, Event::ClassPrepare, &[Object(Some(class.mirror()))]);
    }

    fn probe(&self, t: &Thread, frame: InterpretedFrame) {
        let (method, bci) = (Method::of(frame.method()), frame.bci());
        let instruction = method.code().and_then(|code| Instruction::at(code.bytecode, bci)).expect("an instruction");
        let is_return = matches!(instruction.opcode, op::IRETURN..=op::RETURN);
        let breaks = |env: &Environment| env.breakpoints.lock().contains(&(identity(method), bci));
        {
            let _arming = ARMING.read();
            if !(wants_every_instruction() || (is_return && wants_returns()) || all().into_iter().any(breaks)) {
                return vm().stubs().disarm_probe(&frame);
            }
        }
        let here = location(method, bci);
        let is_loop = BRANCHING.get() == frame.fp();
        if bci == 0 && !is_loop {
            post(t, Event::MethodEntry, &here[..1]);
        }
        post(t, Event::SingleStep, &here);
        post_to(t, Event::Breakpoint, breaks, &here);
        if is_return {
            let slots = method.result.slots();
            // SAFETY: a return instruction's result is on top of the operand stack.
            let result = || unsafe { frame.stack(frame.stack_depth() - slots).read() };
            let bits = if method.result == BasicType::Void { 0 } else { result() };
            leave(t, method, Some(Value::from_bits(t, method.result, bits)));
        }
        BRANCHING.set(if instruction.is_branch() || instruction.switch().is_some() { frame.fp() } else { 0 });
    }

    fn exception(&self, t: &Thread, frame: InterpretedFrame, exception: Local, handler: Option<u32>) {
        let method = Method::of(frame.method());
        let is_new = IN_FLIGHT.take().is_none_or(|reported| !reported.local().is(exception));
        if is_new && is_enabled_anywhere(Event::Exception) {
            let callers: Vec<_> = t.activations().filter(|caller| caller.method.code().is_some()).collect();
            let catcher = callers.iter().find_map(|caller| {
                Some(location(caller.method, caller.method.find_handler(t, caller.bci, exception).0?))
            });
            let (thrower, catcher) = (location(method, frame.bci()), catcher.unwrap_or([Word(0); 2]));
            post(t, Event::Exception, &[&thrower[..], &[Object(Some(exception))], &catcher].concat());
        }
        match handler {
            Some(bci) => {
                post(t, Event::ExceptionCatch, &[&location(method, bci)[..], &[Object(Some(exception))]].concat())
            }
            None => {
                leave(t, method, None);
                // The last frame's exception would outlive its thread.
                IN_FLIGHT.set(t.frames().nth(1).map(|_| Global::new(exception)));
            }
        }
    }

    fn virtual_thread_started(&self, t: &Thread) {
        post(t, Event::VirtualThreadStart, &[]);
    }

    fn virtual_thread_ending(&self, t: &Thread) {
        post_end(t, Event::VirtualThreadEnd);
    }

    fn waiting(&self, t: &Thread, object: Local, millis: u64) {
        post(t, Event::MonitorWait, &[Object(Some(object)), Word(millis as usize)]);
    }

    fn waited(&self, t: &Thread, object: Local, timed_out: bool) {
        post(t, Event::MonitorWaited, &[Object(Some(object)), Word(timed_out.into())]);
    }
}

fn breakpoint(t: &Thread, env: &Environment, method: MethodId, bci: i64) -> Outcome<(MethodRef, u32)> {
    env.require(can::BREAKPOINT_EVENTS)?;
    let method = valid(t, method)?;
    let mut instructions = method.latest().code().into_iter().flat_map(|code| code.instructions());
    Ok((method, instructions.find(|instruction| i64::from(instruction.bci) == bci).ok_or(Error::InvalidLocation)?.bci))
}

impl Environment {
    /// Clears the breakpoints whose classes `is_cleared` picks, and says whether there were any. The thread is running.
    pub fn clear_breakpoints(&self, is_cleared: impl Fn(ClassRef) -> bool) -> bool {
        let mut breakpoints = self.breakpoints.lock();
        let cleared = breakpoints.extract_if(|(method, _)| is_cleared(method.holder()));
        cleared.inspect(|(method, _)| method.holder().space.slots.release()).count() > 0
    }
}

functions! {
    fn set_breakpoint(env, method: MethodId, bci: i64) {
        running(|t| {
            let (method, bci) = breakpoint(t, env, method, bci)?;
            env.breakpoints.lock().insert((method, bci)).then_some(()).ok_or(Error::Duplicate)?;
            // A breakpoint keeps its class loaded.
            method.holder().space.slots.hold();
            requests_changed(t);
            Ok(())
        })
    }

    fn clear_breakpoint(env, method: MethodId, bci: i64) {
        running(|t| {
            let (method, bci) = breakpoint(t, env, method, bci)?;
            env.breakpoints.lock().remove(&(method, bci)).then_some(()).ok_or(Error::NotFound)?;
            method.holder().space.slots.release();
            requests_changed(t);
            Ok(())
        })
    }

    fn clear_frame_pops(env, thread: JObject) {
        env.require(can::FRAME_POP_EVENTS)?;
        running(|t| {
            let id = threads::id(threads::alive(t, thread)?);
            env.threads.lock().get_mut(&id).into_iter().for_each(|thread| thread.frame_pops.clear());
            Ok(())
        })
    }

    fn notify_frame_pop(env, thread: JObject, depth: i32) {
        env.require(can::FRAME_POP_EVENTS)?;
        running(|t| {
            let thread = threads::alive(t, thread)?;
            let height = stacks::height_of(t, thread, stacks::depth(depth)?)?;
            env.threads.lock().entry(threads::id(thread)).or_default().frame_pops.push(height);
            Ok(())
        })
    }
}
