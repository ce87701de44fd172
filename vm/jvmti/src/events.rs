//! The phases of the VM's life, and the events that mark them.

use std::sync::atomic::{AtomicI32, Ordering};

use roya_jni::{Env, in_native};
use roya_runtime::{Local, Thread};

use crate::call::{Error, Outcome};
use crate::environment::{Environment, listeners};
use crate::transformation;

const FIRST_EVENT: i32 = 50;
const LAST_EVENT: i32 = 86;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    VmInit = 50,
    VmDeath = 51,
    ClassFileLoadHook = 54,
    VmStart = 57,
}

impl Event {
    pub fn numbered(number: i32) -> Outcome<Event> {
        let mut all = [Event::VmInit, Event::VmDeath, Event::ClassFileLoadHook, Event::VmStart].into_iter();
        let refusal =
            if (FIRST_EVENT..=LAST_EVENT).contains(&number) { Error::NotAvailable } else { Error::InvalidEventType };
        all.find(|&event| event as i32 == number).ok_or(refusal)
    }

    /// In `jvmtiEventCallbacks`.
    pub fn position(self) -> usize {
        (self as i32 - FIRST_EVENT) as usize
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

pub fn current_phase() -> i32 {
    PHASE.load(Ordering::Relaxed)
}

pub fn require_live() -> Outcome {
    (current_phase() == phase::LIVE).then_some(()).ok_or(Error::WrongPhase)
}

/// Class definition pays for the hook only once an agent has asked for it.
pub fn listeners_changed() {
    if current_phase() != phase::ON_LOAD && !listeners(Event::ClassFileLoadHook).is_empty() {
        transformation::watch_definitions();
    }
}

/// Posts an event whose callback takes at most the current thread.
fn post(t: &Thread, event: Event) {
    for (environment, callback) in listeners(event) {
        // SAFETY: the agent gave this function for the event. One that takes fewer arguments ignores the last.
        let callback: extern "C" fn(&Environment, Env, Option<Local>) = unsafe { std::mem::transmute(callback) };
        t.scope(|| {
            let thread = t.object().map(|object| t.local(object.raw()));
            in_native(t, |env| callback(environment, env, thread));
        });
        t.clear_exception();
    }
}

/// The VM has booted, and is about to run the program.
pub fn vm_init(t: &Thread) {
    PHASE.store(phase::START, Ordering::Relaxed);
    listeners_changed();
    post(t, Event::VmStart);
    PHASE.store(phase::LIVE, Ordering::Relaxed);
    post(t, Event::VmInit);
}

/// The VM is ending. The thread is running.
pub fn vm_death(t: &Thread) {
    if require_live().is_ok() {
        post(t, Event::VmDeath);
        PHASE.store(phase::DEAD, Ordering::Relaxed);
    }
}
