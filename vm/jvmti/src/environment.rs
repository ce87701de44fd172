//! A `jvmtiEnv`: one agent's capabilities, requests and storage. No safepoint happens under its locks.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use roya_jni::JObject;
use roya_runtime::MethodRef;

use crate::call::{Error, Items, Out, functions, running};
use crate::events::{self, Event};
use crate::table::{self, Table};
use crate::tags::Tags;
use crate::threads::{self, ThreadId};

const INTERFACE_MASK: i32 = 0x7000_0000;
const JVMTI_INTERFACE: i32 = 0x3000_0000;

/// The interface's major version is the JDK's.
pub fn newest_version() -> i32 {
    JVMTI_INTERFACE | i32::from(roya_runtime::release().number()) << 16
}

/// What an environment has for one thread.
#[derive(Default)]
pub struct PerThread {
    events: u64,
    storage: usize,
    /// The frames whose end is to be reported, by their heights above the stack's bottom.
    pub frame_pops: Vec<usize>,
}

/// An environment is never freed, since events may be on their way to it when it is disposed of.
#[repr(C)]
pub struct Environment {
    table: &'static Table,
    pub capabilities: AtomicU64,
    /// The [`Event::bit`] of each that is enabled for all threads.
    events: AtomicU64,
    callbacks: Mutex<Vec<usize>>,
    storage: AtomicUsize,
    pub threads: Mutex<HashMap<ThreadId, PerThread>>,
    pub breakpoints: Mutex<HashSet<(MethodRef, u32)>>,
    pub tags: Mutex<Tags>,
}

static ALL: RwLock<Vec<&'static Environment>> = RwLock::new(Vec::new());
/// The events that some environment wants of some thread.
static ENABLED_ANYWHERE: AtomicU64 = AtomicU64::new(0);

/// `GetEnv`: a new environment, if `version` is one of JVMTI's that the JDK has.
pub fn create(version: i32) -> Option<*mut c_void> {
    if version & INTERFACE_MASK != JVMTI_INTERFACE || version >> 16 > newest_version() >> 16 {
        return None;
    }
    let (capabilities, events, callbacks, storage, threads, breakpoints, tags) = Default::default();
    let environment =
        Environment { table: table::get(), capabilities, events, callbacks, storage, threads, breakpoints, tags };
    let environment: &Environment = Box::leak(Box::new(environment));
    ALL.write().push(environment);
    crate::execution::observe();
    Some(std::ptr::from_ref(environment).cast_mut().cast())
}

/// Oldest first.
pub fn all() -> Vec<&'static Environment> {
    ALL.read().clone()
}

pub fn is_enabled_anywhere(event: Event) -> bool {
    ENABLED_ANYWHERE.load(Relaxed) & event.bit() != 0
}

fn recount_events() {
    // The write lock keeps two recounts from crossing.
    let all = ALL.write();
    let of = |env: &&Environment| {
        env.threads.lock().values().fold(env.events.load(Relaxed), |bits, thread| bits | thread.events)
    };
    ENABLED_ANYWHERE.store(all.iter().map(of).fold(0, |bits, more| bits | more), Relaxed);
}

/// The environments that want an event of a thread, each with its callback.
pub fn listeners(event: Event, thread: Option<ThreadId>) -> Vec<(&'static Environment, usize)> {
    let own = |env: &Environment| thread.and_then(|id| Some(env.threads.lock().get(&id)?.events)).unwrap_or(0);
    let wanting = all().into_iter().filter(|env| env.wants(event) || own(env) & event.bit() != 0);
    let callbacks = wanting.filter_map(|env| Some((env, *env.callbacks.lock().get(event.position())?)));
    callbacks.filter(|&(_, callback)| callback != 0).collect()
}

impl Environment {
    /// Whether the event is enabled for all threads.
    pub fn wants(&self, event: Event) -> bool {
        self.events.load(Relaxed) & event.bit() != 0
    }

    pub fn forget_thread(&self, id: ThreadId) {
        let forgotten = self.threads.lock().remove(&id);
        if forgotten.is_some_and(|thread| thread.events != 0) {
            recount_events();
        }
    }
}

functions! {
    fn set_event_callbacks(env, callbacks: Items<usize>, bytes: i32) {
        *env.callbacks.lock() = match callbacks.get(bytes / size_of::<usize>() as i32) {
            Err(Error::NullPointer) => Vec::new(),
            given => given?.to_vec(),
        };
        Ok(())
    }

    fn set_event_notification_mode(env, mode: i32, number: i32, thread: JObject) {
        let bit = Event::bit_of(number)?;
        let wanted = match mode {
            0 => 0,
            1 => Event::numbered(env, number)?.bit(),
            _ => return Err(Error::IllegalArgument),
        };
        running(|t| {
            if thread.resolve(t).is_some() {
                let id = threads::id(threads::alive(t, thread)?);
                let mut threads = env.threads.lock();
                let events = &mut threads.entry(id).or_default().events;
                *events = *events & !bit | wanted;
            } else {
                env.events.update(Relaxed, Relaxed, |events| events & !bit | wanted);
            }
            recount_events();
            events::listeners_changed(t)
        })
    }

    fn dispose(env) {
        ALL.write().retain(|&other| !std::ptr::eq(other, env));
        recount_events();
        running(|t| {
            env.tags.lock().clear();
            env.clear_breakpoints(|_| true);
            events::listeners_changed(t)
        })
    }

    fn local_storage(env, result: Out<usize>) {
        result.set(env.storage.load(Relaxed))
    }

    fn set_local_storage(env, data: usize) {
        env.storage.store(data, Relaxed);
        Ok(())
    }

    fn thread_storage(env, thread: JObject, result: Out<usize>) {
        let id = running(|t| threads::alive(t, thread).map(threads::id))?;
        result.set(env.threads.lock().get(&id).map_or(0, |thread| thread.storage))
    }

    fn set_thread_storage(env, thread: JObject, data: usize) {
        let id = running(|t| threads::alive(t, thread).map(threads::id))?;
        env.threads.lock().entry(id).or_default().storage = data;
        Ok(())
    }
}
