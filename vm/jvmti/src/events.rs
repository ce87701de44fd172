//! The phases of the VM's life, and the delivery of events.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering};

use roya_jni::{Env, in_native};
use roya_runtime::{Local, Thread};

use crate::call::{Error, Outcome};
use crate::capabilities as can;
use crate::environment::{Environment, is_enabled_anywhere, listeners};
use crate::threads::ThreadId;
use crate::{agents, execution, general, tags, threads, transformation};

const FIRST_EVENT: i32 = 50;
const LAST_EVENT: i32 = 88;

macro_rules! events {
    ($($name:ident = $number:literal needs $capability:expr,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Event {
            $($name = $number,)*
        }

        impl Event {
            /// The event, if `env` may ask for it.
            pub fn numbered(env: &Environment, number: i32) -> Outcome<Event> {
                match number {
                    $($number => env.require($capability).map(|()| Event::$name),)*
                    _ => Err(Error::NotAvailable),
                }
            }
        }
    };
}

events! {
    VmInit = 50 needs 0,
    VmDeath = 51 needs 0,
    ThreadStart = 52 needs 0,
    ThreadEnd = 53 needs 0,
    ClassFileLoadHook = 54 needs 0,
    ClassLoad = 55 needs 0,
    ClassPrepare = 56 needs 0,
    VmStart = 57 needs 0,
    Exception = 58 needs can::EXCEPTION_EVENTS,
    ExceptionCatch = 59 needs can::EXCEPTION_EVENTS,
    SingleStep = 60 needs can::SINGLE_STEP_EVENTS,
    FramePop = 61 needs can::FRAME_POP_EVENTS,
    Breakpoint = 62 needs can::BREAKPOINT_EVENTS,
    MethodEntry = 65 needs can::METHOD_ENTRY_EVENTS,
    MethodExit = 66 needs can::METHOD_EXIT_EVENTS,
    MonitorWait = 73 needs can::MONITOR_EVENTS,
    MonitorWaited = 74 needs can::MONITOR_EVENTS,
    CollectionFinish = 82 needs can::COLLECTION_EVENTS,
    ObjectFree = 83 needs can::OBJECT_FREE_EVENTS,
    VirtualThreadStart = 87 needs can::VIRTUAL_THREADS,
    VirtualThreadEnd = 88 needs can::VIRTUAL_THREADS,
}

impl Event {
    /// In `jvmtiEventCallbacks`.
    pub fn position(self) -> usize {
        (self as i32 - FIRST_EVENT) as usize
    }

    pub fn bit(self) -> u64 {
        1 << self.position()
    }

    /// The same for any event of the specification, even one that is never sent.
    pub fn bit_of(number: i32) -> Outcome<u64> {
        (FIRST_EVENT..=LAST_EVENT).contains(&number).then(|| 1 << (number - FIRST_EVENT)).ok_or(Error::InvalidEventType)
    }
}

/// The values of `jvmtiPhase`.
pub mod phase {
    pub const ON_LOAD: i32 = 1;
    pub const START: i32 = 6;
    pub const LIVE: i32 = 4;
    pub const DEAD: i32 = 8;
}

static PHASE: AtomicI32 = AtomicI32::new(phase::ON_LOAD);

thread_local! {
    /// The virtual thread that ended last on this carrier. It has yet to return from its oldest frames.
    static ENDED: Cell<Option<ThreadId>> = const { Cell::new(None) };
}

pub fn current_phase() -> i32 {
    PHASE.load(Ordering::Relaxed)
}

pub fn require_live() -> Outcome {
    (current_phase() == phase::LIVE).then_some(()).ok_or(Error::WrongPhase)
}

/// Sets up what the enabled events need: the VM pays for none until an agent has asked for it.
pub fn listeners_changed(t: &Thread) -> Outcome {
    if current_phase() == phase::ON_LOAD {
        return Ok(());
    }
    if is_enabled_anywhere(Event::ClassFileLoadHook) {
        transformation::watch_definitions();
    }
    if is_enabled_anywhere(Event::CollectionFinish) || is_enabled_anywhere(Event::ObjectFree) {
        tags::watch_collections(t)?;
    }
    execution::requests_changed(t);
    Ok(())
}

/// An argument of a callback.
#[derive(Clone, Copy)]
pub enum Argument {
    Object(Option<Local>),
    Word(usize),
}

/// Calls `callback` with the environment, the `JNIEnv`, the current thread and then `arguments`.
fn deliver(t: &Thread, environment: &Environment, callback: usize, arguments: &[Argument]) {
    // SAFETY: the agent gave this function for the event. All arguments are words, and it ignores those it lacks.
    let callback: extern "C" fn(&Environment, Env, usize, usize, usize, usize, usize, usize) =
        unsafe { std::mem::transmute(callback) };
    t.scope(|| {
        let mut words = std::iter::once(&Argument::Object(t.acting_thread()))
            .chain(arguments)
            .map(|argument| match *argument {
                // A handle of its own, as the agent may delete it.
                Argument::Object(object) => object.map_or(0, |object| t.local(object.raw()).as_ptr() as usize),
                Argument::Word(word) => word,
            })
            .collect::<Vec<_>>()
            .into_iter();
        let [a, b, c, d, e, f] = std::array::from_fn(|_| words.next().unwrap_or(0));
        let earlier = t.take_exception();
        in_native(t, |env| callback(environment, env, a, b, c, d, e, f));
        t.block.pending_exception.set(earlier.map(Local::raw));
    });
}

/// Whether some environment wants the event, and the VM is in a phase that has events.
pub fn is_posted(event: Event) -> bool {
    matches!(current_phase(), phase::START | phase::LIVE) && is_enabled_anywhere(event)
}

/// Posts an event of the current thread to the environments that want it and that `is_for` accepts.
pub fn post_to(t: &Thread, event: Event, is_for: impl Fn(&Environment) -> bool, arguments: &[Argument]) {
    if !is_posted(event) {
        return;
    }
    let thread = t.acting_thread().map(threads::id);
    if thread.map_or(t.object().is_some(), |id| ENDED.get() == Some(id)) {
        return;
    }
    for (environment, callback) in listeners(event, thread) {
        if is_for(environment) {
            deliver(t, environment, callback, arguments);
            roya_jdk::suspension::wait_while_suspended(t);
        }
    }
}

pub fn post(t: &Thread, event: Event, arguments: &[Argument]) {
    post_to(t, event, |_| true, arguments);
}

/// The VM has booted, and is about to run the program.
pub fn vm_init(t: &Thread) {
    PHASE.store(phase::START, Ordering::Relaxed);
    if !vm_has_agents() {
        return PHASE.store(phase::LIVE, Ordering::Relaxed);
    }
    if listeners_changed(t).is_err() {
        roya_runtime::fail_to_start("There is no memory for the agents' thread");
    }
    if general::extend_system_search(t).is_err() {
        roya_runtime::fail_to_start("The system class loader does not take an agent's additions to its path");
    }
    post(t, Event::VmStart, &[]);
    PHASE.store(phase::LIVE, Ordering::Relaxed);
    post(t, Event::VmInit, &[]);
}

fn vm_has_agents() -> bool {
    !roya_runtime::vm().options.agents.is_empty()
}

/// The VM is ending. The thread is running.
pub fn vm_death(t: &Thread) {
    if require_live().is_ok() {
        post(t, Event::VmDeath, &[]);
        PHASE.store(phase::DEAD, Ordering::Relaxed);
        agents::unload_all(t);
    }
}

pub fn thread_started(t: &Thread) {
    post(t, Event::ThreadStart, &[]);
}

pub fn thread_ending(t: &Thread) {
    post_end(t, Event::ThreadEnd);
}

/// Posts the last event of the current thread.
pub fn post_end(t: &Thread, event: Event) {
    post(t, event, &[]);
    if let Some(id) = t.acting_thread().map(threads::id) {
        ENDED.set(Some(id).filter(|_| event == Event::VirtualThreadEnd));
        crate::environment::all().iter().for_each(|environment| environment.forget_thread(id));
    }
}
