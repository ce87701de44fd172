//! The life of a `java.lang.Thread`: starting or adopting one, finding the live ones, and ending.
//!
//! `Thread.eetop` links the object to the VM, and Java code reads it as "alive" when it is not zero:
//!
//! ```text
//! 0 --start--> STARTING --the new thread runs--> its owner id --it ends--> 0
//!                 \--unpark--> STARTING_WITH_PERMIT --^
//! ```
//! So `start` need not wait for the new thread, and an early unpark is not lost.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Condvar, Mutex};
use roya_log::log;
use roya_runtime::exceptions::OUT_OF_MEMORY_ERROR;
use roya_runtime::{Global, Local, PlatformThread, Release, Res, Status, Thread, Value, known, release, strings};
use roya_threads::OwnerId;

use crate::services::services;

const STARTING: i64 = -1;
const STARTING_WITH_PERMIT: i64 = -2;
const DEFAULT_STACK: usize = 1 << 20;
pub const NORMAL_PRIORITY: i32 = 5;
/// Owner ids that are kept for the VM's own threads, and for Java threads that are on their way out.
const SPARE_IDS: usize = 4096;

/// The offset of `Thread.eetop`.
static EETOP: LazyLock<usize> =
    LazyLock::new(|| known().thread.field_named("eetop").expect("a field of Thread").offset as usize);

/// The offset of the field by which JDK 17's `Thread.stop` reaches a thread that has not begun to run.
pub(crate) static STILLBORN: LazyLock<Option<u32>> =
    LazyLock::new(|| known().thread.field_named("stillborn").map(|field| field.offset));

fn fields(thread: Local) -> PlatformThread {
    PlatformThread::of(thread).expect("a platform thread that has been constructed")
}

/// Counts of Java threads.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub started: u64,
    pub live: usize,
    pub daemons: usize,
    pub peak: usize,
}

/// The live threads. No safepoint happens under its lock.
struct Roster {
    /// In the order of starting, each with whether it is a daemon.
    threads: BTreeMap<u64, (Global, bool)>,
    keys: BTreeMap<ThreadId, u64>,
    counts: Counts,
}

static ROSTER: Mutex<Roster> = Mutex::new(Roster {
    threads: BTreeMap::new(),
    keys: BTreeMap::new(),
    counts: Counts { started: 0, live: 0, daemons: 0, peak: 0 },
});
static NON_DAEMON_ENDED: Condvar = Condvar::new();
/// The system group and the main group.
static GROUPS: OnceLock<[Global; 2]> = OnceLock::new();

thread_local! {
    /// The calling thread's key in the roster.
    static KEY: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

impl Roster {
    /// Returns the thread's key, or `None` if there are too many.
    fn add(&mut self, thread: Local) -> Option<u64> {
        let (counts, is_daemon) = (&mut self.counts, fields(thread).is_daemon());
        (counts.live + SPARE_IDS < OwnerId::LIMIT as usize).then_some(())?;
        counts.started += 1;
        counts.live += 1;
        counts.daemons += usize::from(is_daemon);
        counts.peak = counts.peak.max(counts.live);
        self.threads.insert(counts.started, (Global::new(thread), is_daemon));
        self.keys.insert(id(thread), counts.started);
        Some(counts.started)
    }

    fn remove(&mut self, key: u64) {
        if let Some((thread, is_daemon)) = self.threads.remove(&key) {
            self.keys.remove(&id(thread.local()));
            self.counts.live -= 1;
            self.counts.daemons -= usize::from(is_daemon);
            if !is_daemon && self.counts.live - self.counts.daemons <= 1 {
                NON_DAEMON_ENDED.notify_all();
            }
        }
    }
}

pub fn counts() -> Counts {
    ROSTER.lock().counts
}

pub fn reset_peak() {
    let counts = &mut ROSTER.lock().counts;
    counts.peak = counts.live;
}

/// Every live `Thread`, oldest first.
pub fn all(t: &Thread) -> Vec<Local> {
    ROSTER.lock().threads.values().map(|(thread, _)| t.local(thread.local().raw())).collect()
}

/// The same as a Java array.
pub fn all_as_array(t: &Thread) -> Res<Local> {
    t.collect_array(known().thread, all(t), |thread| Ok(Some(thread)))
}

/// The live platform thread with an id.
pub fn find(t: &Thread, id: ThreadId) -> Option<Local> {
    let roster = ROSTER.lock();
    roster.keys.get(&id).map(|key| t.local(roster.threads[key].0.local().raw()))
}

/// The id of a thread that has begun to run and not ended. Ids are reused, so check in a handshake that the target
/// still stands for this object.
pub fn owner_id(thread: Local) -> Option<OwnerId> {
    OwnerId::new(thread.raw().get_volatile::<i64>(*EETOP).try_into().ok()?)
}

/// Runs `operation` while the thread behind a `Thread` object is stopped, if it has one.
pub fn handshake(thread: Local, operation: impl Fn(&Thread) + Sync) {
    let Some(id) = owner_id(thread) else { return };
    roya_threads::handshake(id, |control| {
        let target = control.and_then(Thread::of_control);
        target
            .filter(|target| target.object().is_some_and(|object| object.is(thread)))
            .into_iter()
            .for_each(&operation);
    });
}

/// `Thread.getId`.
pub type ThreadId = i64;

pub fn id(thread: Local) -> ThreadId {
    static OFFSET: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    thread.get(*OFFSET.get_or_init(|| known().thread.field_named("tid").expect("a thread has an id").offset))
}

/// The id through which to wake a thread. If it has not begun to run, it will begin with a permit.
pub(crate) fn id_for_waking(thread: Local) -> Option<OwnerId> {
    owner_id(thread).or_else(|| {
        thread.raw().compare_exchange(*EETOP, STARTING, STARTING_WITH_PERMIT);
        owner_id(thread)
    })
}

pub fn name(t: &Thread, thread: Local) -> String {
    thread.get_ref(t, known().fields.thread_name).map(strings::to_rust).unwrap_or_default()
}

/// Room for the Java frames of a thread that does not ask for a size.
pub fn default_stack_size() -> usize {
    Some(roya_options::options().threads.thread_stack_size << 10).filter(|&size| size > 0).unwrap_or(DEFAULT_STACK)
}

pub(crate) fn set_groups(system: Local, main: Local) {
    GROUPS.get_or_init(|| [system, main].map(Global::new));
}

pub fn groups() -> [Local; 2] {
    GROUPS.get().expect("the main thread is made first").each_ref().map(Global::local)
}

fn cannot_create(t: &Thread) -> roya_runtime::Thrown {
    t.throw(
        OUT_OF_MEMORY_ERROR,
        "unable to create native thread: possibly out of memory or process/resource limits reached",
    )
}

/// Links a thread object to the calling thread.
fn become_current(t: &Thread, thread: Local) {
    t.block.java_thread.set(Some(thread.raw()));
    t.block.current_thread.set(Some(thread.raw()));
    let (id, eetop) = (t.control().id(), *EETOP);
    if thread.raw().compare_exchange(eetop, STARTING, id.get().into()) == STARTING_WITH_PERMIT {
        roya_threads::locks().unpark(id);
    }
    thread.raw().set_volatile(eetop, i64::from(id.get()));
}

fn construct(t: &Thread, thread: Local, group: Local, name: Option<&str>, is_daemon: bool) -> Res<()> {
    let (descriptor, second) = match name {
        Some(name) => ("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", strings::new(t, name)?.into()),
        None => ("(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V", Value::NULL),
    };
    t.call(t.method(known().thread, "<init>", descriptor)?, &[thread.into(), group.into(), second])?;
    fields(thread).set_daemon(is_daemon);
    // Only in JDK 17 does a group list its threads. `System.initPhase1` adds the first one itself.
    if release() < Release::Jdk21 && counts().started > 0 {
        t.invoke("add", "(Ljava/lang/Thread;)V", &[group.into(), thread.into()])?;
    }
    Ok(())
}

/// Gives the calling thread, which has just attached, a `Thread` in `group` or else in the main group.
pub fn adopt(t: &Thread, group: Option<Local>, name: Option<&str>, is_daemon: bool) -> Res<()> {
    known().thread.initialize(t)?;
    let thread = t.new_instance(known().thread)?;
    // JDK 17's constructor takes this from the current thread, which is the one under construction.
    PlatformThread::of(thread).inspect(|fields| fields.set_priority(NORMAL_PRIORITY));
    become_current(t, thread);
    construct(t, thread, group.unwrap_or(groups()[1]), name, is_daemon)?;
    t.set_status(Status::Runnable);
    let key = ROSTER.lock().add(thread);
    key.map(|key| KEY.set(key)).ok_or_else(|| cannot_create(t))
}

/// `Thread.start0`.
pub(crate) fn start(t: &Thread, thread: Local) -> Res<()> {
    launch(t, thread, |t| t.invoke("run", "()V", &[t.object().into()]).map(drop))
}

/// Starts a daemon in the system group that runs Rust code.
pub fn start_daemon(t: &Thread, name: &str, body: impl FnOnce(&Thread) -> Res<()> + Send + 'static) -> Res<()> {
    let thread = t.new_instance(known().thread)?;
    construct(t, thread, groups()[0], Some(name), true)?;
    launch(t, thread, body)
}

/// Starts a thread that has been constructed, and that runs Rust code.
pub fn launch(t: &Thread, thread: Local, body: impl FnOnce(&Thread) -> Res<()> + Send + 'static) -> Res<()> {
    let stack = Thread::os_stack_size(fields(thread).stack_size().unwrap_or_else(default_stack_size));
    // Few threads use more of their stack than this, and what they do use is measured later.
    if !roya_runtime::vm().heap.admit(stack.min(512 << 10)) {
        return Err(cannot_create(t));
    }
    let key = ROSTER.lock().add(thread);
    let key = key.ok_or_else(|| cannot_create(t))?;
    let set_state = |eetop: i64, status: i32| {
        fields(thread).set_status(status);
        thread.raw().set_volatile(*EETOP, eetop);
    };
    set_state(STARTING, Status::Runnable as i32);
    t.control().blocked(|| roya_threads::spawn(stack, move || run(key, body))).map_err(|error| {
        log!(Warning, [Os, Thread], "Failed to start the thread \"{}\": {error}", name(t, thread));
        set_state(0, 0);
        ROSTER.lock().remove(key);
        cannot_create(t)
    })
}

fn run(key: u64, body: impl FnOnce(&Thread) -> Res<()>) {
    let t = Thread::attach().expect("the roster leaves room for every thread on it");
    KEY.set(key);
    let thread = t.local(ROSTER.lock().threads[&key].0.local().raw());
    become_current(t, thread);
    roya_threads::set_os_name(name(t, thread).as_bytes());
    services().thread_started(t);
    crate::suspension::wait_while_suspended(t);
    if STILLBORN.is_none_or(|offset| thread.get::<i8>(offset) == 0) {
        // `end` reports an exception.
        _ = t.scope(|| body(t));
    }
    // SAFETY: this is the calling thread, and nothing follows.
    unsafe { end(t) };
}

/// Reports a pending exception, wakes the threads that have joined this one, and detaches it.
///
/// # Safety
/// `t` is the calling thread, has no Java frame, and is not used again.
pub unsafe fn end(t: &Thread) {
    if let Some(thread) = t.object() {
        if let Some(exception) = t.take_exception()
            && let Err(thrown) = call_private(
                t,
                "dispatchUncaughtException",
                "(Ljava/lang/Throwable;)V",
                &[thread.into(), exception.into()],
            )
        {
            let (class, name) = (t.catch(thrown).class(), name(t, thread));
            roya_log::errln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
        }
        let is_constructed = PlatformThread::of(thread).is_some_and(|fields| fields.group(t).is_some());
        if is_constructed && call_private(t, "exit", "()V", &[thread.into()]).is_err() {
            t.clear_exception();
        }
        services().thread_ending(t);
        _ = t.synchronized(thread, || {
            ROSTER.lock().remove(KEY.replace(0));
            t.set_status(Status::Terminated);
            thread.raw().set_volatile(*EETOP, 0i64);
            t.notify_all(thread)
        });
    }
    // SAFETY: the caller vouches for it.
    unsafe { t.detach() };
}

fn call_private(t: &Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
    t.call(t.method(known().thread, name, descriptor)?, arguments)
}

/// Waits until no thread but the calling one keeps the VM alive.
pub(crate) fn await_non_daemons(t: &Thread) {
    t.control().blocked(|| {
        let mut roster = ROSTER.lock();
        let own = usize::from(roster.threads.get(&KEY.get()).is_some_and(|(_, is_daemon)| !is_daemon));
        NON_DAEMON_ENDED.wait_while(&mut roster, |roster| roster.counts.live - roster.counts.daemons > own);
    });
}
