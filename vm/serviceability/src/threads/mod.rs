//! What the threads are doing: snapshots, deadlocks, and the text of a thread dump.

mod deadlocks;
mod dump;
mod java_snapshot;
mod snapshot;

pub use deadlocks::cycles;
pub use dump::{describe_frame, dump};
use roya_jdk::threads::id as id_of;
use roya_runtime::{Local, PlatformThread, Status, Thread, known, strings, vm};
pub use snapshot::{Detail, Snapshot, Stack, Wait, take};

/// Makes no handle, so it may be called for any thread at a safepoint.
pub fn name_of(thread: Local) -> String {
    let mut name = vm().heap.load(thread.raw(), known().fields.thread_name as usize);
    // SAFETY: the slot holds an object, and no safepoint comes while it is used.
    name.map_or(String::new(), |_| strings::to_rust(unsafe { Local::from_slot(&raw mut name) }))
}

/// `Thread.start` returns before the new thread has attached, and Java code expects to find it straight away.
fn await_start(thread: Local) {
    while roya_jdk::threads::owner_id(thread).is_none() && PlatformThread::status_of(thread) == Status::Runnable as i32
    {
        roya_threads::blocked(std::thread::yield_now);
    }
}

/// Visits the live thread with an id while it runs. `visit` must not block.
pub fn with_id<R>(t: &Thread, id: i64, visit: impl FnOnce(&Thread) -> R) -> Option<R> {
    t.scope(|| {
        let object = roya_jdk::threads::find(t, id).inspect(|&object| await_start(object))?;
        roya_threads::registry().with_thread(roya_jdk::threads::owner_id(object)?, |control| {
            Thread::of_control(control).filter(|thread| thread.object().is_some_and(|own| own.is(object))).map(visit)
        })?
    })
}

/// Visits the live Java threads while they run. `visit` must not block.
pub fn for_each(mut visit: impl FnMut(&Thread)) {
    roya_threads::for_each_thread(|control| {
        let found = Thread::of_control(control).and_then(|thread| Some((thread, thread.object()?)));
        if let Some((thread, _)) = found.filter(|&(_, object)| roya_jdk::threads::owner_id(object).is_some()) {
            visit(thread);
        }
    });
}
