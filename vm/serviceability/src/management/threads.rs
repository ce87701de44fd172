//! `ThreadMXBean`.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use hashbrown::HashMap;
use roya_classfile::BasicType;
use roya_jdk::suspension::is_suspended;
use roya_jni::entries;
use roya_runtime::{Local, Res, Thread, Value, exceptions, known};

use super::{TIMES_CONTENTION, millis};
use crate::threads::{self, Detail, Snapshot, Wait};

const THREAD_INFO: &str = "java/lang/management/ThreadInfo";
const SUSPENDED: i32 = 0x10_0000;
const IN_NATIVE: i32 = 0x40_0000;

static ALLOCATED_BY_ENDED_THREADS: AtomicI64 = AtomicI64::new(0);

pub fn thread_ending(t: &Thread) {
    ALLOCATED_BY_ENDED_THREADS.fetch_add(allocated(t), Relaxed);
}

/// A snapshot for each id that is a live thread's.
fn snapshots_of(t: &Thread, ids: &[i64], detail: Detail) -> HashMap<i64, Snapshot> {
    threads::take(t, detail, Some(ids)).into_iter().map(|snapshot| (snapshot.id, snapshot)).collect()
}

/// A negative depth stands for the whole stack.
fn frame_limit(depth: i32) -> usize {
    depth.try_into().unwrap_or(usize::MAX)
}

fn new_info(t: &Thread, thread: &Snapshot) -> Res<Local> {
    let (lock, owner) = match thread.stack.awaited.filter(|awaited| awaited.kind != Wait::Initialization) {
        Some(awaited) => (Some(awaited.object), awaited.owner),
        None => (None, None),
    };
    let time = |time| if TIMES_CONTENTION.load(Relaxed) { millis(time) } else { -1 };
    // A thread in `wait` has let go of that monitor.
    let held: Vec<_> =
        thread.stack.monitors.iter().filter(|(_, held)| lock.is_none_or(|lock| !lock.is(*held))).collect();
    let depths: Vec<_> = held.iter().map(|(depth, _)| *depth as i32).collect();
    let arguments: [Value; _] = [
        thread.object.into(),
        (thread.status
            | (i32::from(thread.in_native) * IN_NATIVE)
            | (i32::from(is_suspended(thread.object)) * SUSPENDED))
            .into(),
        lock.into(),
        owner.into(),
        (thread.blocked.0 as i64).into(),
        time(thread.blocked.1).into(),
        (thread.waited.0 as i64).into(),
        time(thread.waited.1).into(),
        roya_reflect::stack_trace_of(t, &thread.stack.frames)?.into(),
        t.collect_array(known().object, held, |(_, held)| Ok(Some(*held)))?.into(),
        t.new_array_from(BasicType::Int, &depths)?.into(),
        t.collect_array(known().object, &thread.synchronizers, |held| Ok(Some(*held)))?.into(),
    ];
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;\
                      [Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    t.construct(t.boot_class(THREAD_INFO)?, descriptor, &arguments)
}

fn check_lengths(t: &Thread, ids: Local, results: Local) -> Res<()> {
    let mismatch = || t.throw(exceptions::ILLEGAL_ARGUMENT, "the arrays of ids and of results differ in length");
    (ids.length() == results.length()).then_some(()).ok_or_else(mismatch)
}

/// Measures the thread with this id, or the caller for 0. -1 if there is none.
fn measure_one(t: &Thread, id: i64, measure: impl Fn(&Thread) -> i64) -> i64 {
    if id == 0 { measure(t) } else { threads::with_id(t, id, measure).unwrap_or(-1) }
}

fn measure_into(t: &Thread, ids: Local, results: Local, measure: impl Fn(&Thread) -> i64) -> Res<()> {
    check_lengths(t, ids, results)?;
    for (index, id) in ids.to_vec().into_iter().enumerate() {
        let figure = threads::with_id(t, id, &measure).unwrap_or(-1);
        results.raw().set_element(index, figure);
    }
    Ok(())
}

fn allocated(thread: &Thread) -> i64 {
    thread.block.mutator.allocated_bytes() as i64
}

fn cpu_nanos(thread: &Thread, with_kernel: bool) -> i64 {
    let os = &thread.control().os;
    (if with_kernel { os.cpu_time() } else { os.user_time() }).as_nanos() as i64
}

fn deadlocked(t: &Thread, kinds: &[Wait]) -> Res<Option<Local>> {
    let all = threads::take(t, Detail::default(), None);
    let stuck = threads::cycles(&all, kinds).concat();
    (!stuck.is_empty()).then(|| t.collect_array(known().thread, stuck, |thread| Ok(Some(thread.object)))).transpose()
}

/// Of every thread if `id` is 0.
pub fn reset_contention_times(t: &Thread, id: i64) {
    let reset = |thread: &Thread| {
        let contention = roya_threads::locks().contention(thread.control().id());
        contention.blocked.reset_time();
        contention.waited.reset_time();
    };
    if id == 0 { threads::for_each(reset) } else { _ = threads::with_id(t, id, reset) }
}

entries! {
    pub fn thread_info(t, ids: Local, depth: i32, infos: Local) -> i32 {
        check_lengths(t, ids, infos)?;
        let ids = ids.to_vec();
        let found = snapshots_of(t, &ids, Detail { frames: frame_limit(depth), ..Detail::default() });
        for (index, thread) in ids.iter().enumerate().filter_map(|(index, id)| Some((index, found.get(id)?))) {
            t.scope(|| new_info(t, thread).map(|info| infos.set_element(t, index, Some(info))))?;
        }
        Ok(0)
    }

    pub fn dump_threads(t, ids: Option<Local>, monitors: bool, synchronizers: bool, depth: i32) -> Local {
        let (class, detail) = (t.boot_class(THREAD_INFO)?, Detail { frames: frame_limit(depth), monitors, synchronizers });
        let Some(ids) = ids.map(Local::to_vec) else {
            return t.collect_array(class, threads::take(t, detail, None), |thread| new_info(t, &thread).map(Some));
        };
        let found = snapshots_of(t, &ids, detail);
        t.collect_array(class, &ids, |id| found.get(id).map(|thread| new_info(t, thread)).transpose())
    }

    pub fn find_monitor_deadlocks(t) -> Option<Local> {
        deadlocked(t, &[Wait::Enter])
    }

    pub fn find_deadlocks(t, monitors_only: bool) -> Option<Local> {
        deadlocked(t, if monitors_only { &[Wait::Enter] } else { &[Wait::Enter, Wait::Park] })
    }

    pub fn allocated_bytes(t, id: i64) -> i64 {
        Ok(measure_one(t, id, allocated))
    }

    pub fn allocated_bytes_of_each(t, ids: Local, results: Local) -> () {
        measure_into(t, ids, results, allocated)
    }

    pub fn total_allocated_bytes(_) -> i64 {
        // A thread that is just ending is counted twice, and the total must not go down afterwards.
        static HIGHEST: AtomicI64 = AtomicI64::new(0);
        let mut total = ALLOCATED_BY_ENDED_THREADS.load(Relaxed);
        threads::for_each(|thread| total += allocated(thread));
        Ok(HIGHEST.fetch_max(total, Relaxed).max(total))
    }

    pub fn cpu_time(t, id: i64, with_kernel: bool) -> i64 {
        Ok(measure_one(t, id, |thread| cpu_nanos(thread, with_kernel)))
    }

    pub fn cpu_time_of_each(t, ids: Local, results: Local, with_kernel: bool) -> () {
        measure_into(t, ids, results, |thread| cpu_nanos(thread, with_kernel))
    }

    // The VM's own threads are not reported, as their count of 0 has told the caller.
    pub fn internal_thread_times(_, _names: Local, _times: Local) -> i32 {
        Ok(0)
    }
}
