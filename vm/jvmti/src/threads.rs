//! Functions about threads and their groups.

pub use roya_jdk::threads::{ThreadId, id};
use roya_jdk::{suspension, threads as live};
use roya_jni::{Env, JObject, in_native};
use roya_runtime::continuations::VirtualThread;
use roya_runtime::{Local, PlatformThread, Status, Thread, Value, known, strings, vm};

use crate::call::{Error, Items, Out, Outcome, allocate_text, functions, reference, references, running};
use crate::capabilities as can;
use crate::environment::Environment;

const SUSPENDED: i32 = 0x10_0000;
const INTERRUPTED: i32 = 0x20_0000;
const ALIVE: i32 = 1;

/// A field that a JDK class declares.
fn field(t: &Thread, object: Local, name: &str) -> Value {
    let declared = object.class().ancestry().filter_map(|class| class.field_named(name)).last();
    t.read_field(object, declared.expect("a field of Thread or ThreadGroup"))
}

pub fn current_of(t: &Thread) -> Option<Local> {
    t.acting_thread().or(t.object())
}

/// Null stands for the current thread.
fn thread_of(t: &Thread, thread: JObject) -> Outcome<Local> {
    thread
        .resolve(t)
        .or(current_of(t))
        .filter(|object| object.is_instance_of(known().thread))
        .ok_or(Error::InvalidThread)
}

fn status_of(t: &Thread, thread: Local) -> i32 {
    let Some(thread) = VirtualThread::of(thread) else { return PlatformThread::status_of(thread) };
    match (thread.status(), thread.carrier(t)) {
        (Some(Status::Runnable), Some(carrier)) => PlatformThread::status_of(carrier),
        (status, _) => status.map_or(0, |status| status as i32),
    }
}

pub fn alive(t: &Thread, thread: JObject) -> Outcome<Local> {
    Some(thread_of(t, thread)?).filter(|&thread| status_of(t, thread) & ALIVE != 0).ok_or(Error::ThreadNotAlive)
}

fn group_of(t: &Thread, group: JObject) -> Outcome<Local> {
    group
        .resolve(t)
        .filter(|group| group.class().extends_boot("java/lang/ThreadGroup"))
        .ok_or(Error::InvalidThreadGroup)
}

/// A thread that has ended has none.
fn group_of_thread(t: &Thread, thread: Local) -> Outcome<Option<Local>> {
    Ok(if status_of(t, thread) == Status::Terminated as i32 {
        None
    } else if VirtualThread::of(thread).is_some() {
        t.invoke_static(known().thread, "virtualThreadGroup", "()Ljava/lang/ThreadGroup;", &[])?.obj()
    } else {
        PlatformThread::of(thread).ok_or(Error::InvalidThread)?.group(t)
    })
}

fn name(t: &Thread, object: Local) -> Outcome<*mut u8> {
    allocate_text(field(t, object, "name").obj().map(strings::to_mutf8).as_deref())
}

fn suspend(t: &Thread, thread: JObject) -> Outcome {
    let thread =
        Some(alive(t, thread)?).filter(|&thread| !suspension::is_suspended(thread)).ok_or(Error::ThreadSuspended)?;
    // Otherwise compiled code mounts it without a look.
    if VirtualThread::of(thread).is_some() && !vm().is_debuggable() {
        return Err(Error::UnsupportedOperation);
    }
    suspension::suspend(t, thread);
    Ok(())
}

fn resume(t: &Thread, thread: JObject) -> Outcome {
    Some(thread_of(t, thread)?)
        .filter(|&thread| suspension::is_suspended(thread))
        .map(suspension::resume)
        .ok_or(Error::ThreadNotSuspended)
}

fn for_each(
    env: &Environment,
    threads: &[JObject],
    results: &Out<u32>,
    action: fn(&Thread, JObject) -> Outcome,
) -> Outcome {
    env.require(can::SUSPEND)?;
    running(|t| {
        // A thread that suspends itself must do so last.
        let mut order: Vec<_> = threads.iter().enumerate().collect();
        order.sort_by_cached_key(|(_, thread)| {
            thread.resolve(t).zip(current_of(t)).is_some_and(|(other, own)| other.is(own))
        });
        order.into_iter().try_for_each(|(index, &thread)| {
            results.at(index).set(action(t, thread).map_or_else(|error| error as u32, |()| 0))
        })
    })
}

fn set_all_virtual(env: &Environment, is_suspended: bool, count: i32, except: &Items<JObject>) -> Outcome {
    env.require(can::SUSPEND | can::VIRTUAL_THREADS)?;
    let except = if count == 0 { &[] } else { except.get(count)? };
    running(|t| {
        let resolve = |thread: &JObject| thread.resolve(t).filter(|&thread| VirtualThread::of(thread).is_some());
        let except: Vec<Local> = except.iter().map(resolve).collect::<Option<_>>().ok_or(Error::InvalidThread)?;
        suspension::set_all_virtual(t, is_suspended, &except);
        Ok(())
    })
}

/// A `jvmtiThreadInfo`: the name, priority, whether it is a daemon, the group and the context loader.
#[repr(C)]
pub struct ThreadInfo(*mut u8, i32, bool, JObject, JObject);

/// A `jvmtiThreadGroupInfo`: the parent, name, highest priority and whether it is a daemon.
#[repr(C)]
pub struct GroupInfo(JObject, *mut u8, i32, bool);

type AgentMain = extern "C" fn(&Environment, Env, usize);

functions! {
    fn current(_, result: Out<JObject>) {
        result.set(reference(|t| Ok(current_of(t)))?)
    }

    fn all(_, count: Out<i32>, result: Out<*mut JObject>) {
        result.set_array(&count, &references(|t| Ok(live::all(t)))?)
    }

    fn state(_, thread: JObject, result: Out<i32>) {
        running(|t| {
            let thread = thread_of(t, thread)?;
            let status = status_of(t, thread);
            let extras = i32::from(suspension::is_suspended(thread)) * SUSPENDED + field(t, thread, "interrupted").int() * INTERRUPTED;
            result.set(if status & ALIVE == 0 { status } else { status | extras })
        })
    }

    fn info(_, thread: JObject, result: Out<ThreadInfo>) {
        let group = reference(|t| group_of_thread(t, thread_of(t, thread)?))?;
        let loader = reference(|t| Ok(field(t, thread_of(t, thread)?, "contextClassLoader").obj()))?;
        running(|t| {
            let thread = thread_of(t, thread)?;
            let fields = PlatformThread::of(thread).filter(|_| VirtualThread::of(thread).is_none());
            let (priority, is_daemon) = fields.map_or((live::NORMAL_PRIORITY, true), |fields| (fields.priority(), fields.is_daemon()));
            result.set(ThreadInfo(name(t, thread)?, priority, is_daemon, group, loader))
        })
    }

    fn suspend_one(env, thread: JObject) {
        env.require(can::SUSPEND).and_then(|()| running(|t| suspend(t, thread)))
    }

    fn resume_one(env, thread: JObject) {
        env.require(can::SUSPEND).and_then(|()| running(|t| resume(t, thread)))
    }

    fn suspend_list(env, count: i32, threads: Items<JObject>, results: Out<u32>) {
        for_each(env, threads.get(count)?, &results, suspend)
    }

    fn resume_list(env, count: i32, threads: Items<JObject>, results: Out<u32>) {
        for_each(env, threads.get(count)?, &results, resume)
    }

    fn suspend_all_virtual(env, count: i32, except: Items<JObject>) {
        set_all_virtual(env, true, count, &except)
    }

    fn resume_all_virtual(env, count: i32, except: Items<JObject>) {
        set_all_virtual(env, false, count, &except)
    }

    fn run_agent_thread(env, thread: JObject, main: Option<AgentMain>, argument: usize, _priority: i32) {
        let main = main.ok_or(Error::NullPointer)?;
        running(|t| {
            let thread = thread_of(t, thread)?;
            PlatformThread::of(thread).ok_or(Error::InvalidThread)?.set_daemon(true);
            Ok(live::launch(t, thread, move |t| {
                in_native(t, |jni| main(env, jni, argument));
                Ok(())
            })?)
        })
    }

    fn top_groups(_, count: Out<i32>, result: Out<*mut JObject>) {
        result.set_array(&count, &references(|_| Ok(vec![live::groups()[0]]))?)
    }

    fn group_info(_, group: JObject, result: Out<GroupInfo>) {
        let parent = reference(|t| Ok(field(t, group_of(t, group)?, "parent").obj()))?;
        running(|t| {
            let group = group_of(t, group)?;
            let [priority, daemon] = ["maxPriority", "daemon"].map(|name| field(t, group, name));
            result.set(GroupInfo(parent, name(t, group)?, priority.int(), daemon.bool()))
        })
    }

    fn group_children(_, group: JObject, thread_count: Out<i32>, threads: Out<*mut JObject>, group_count: Out<i32>, groups: Out<*mut JObject>) {
        let members = references(|t| {
            let (group, mut members) = (group_of(t, group)?, live::all(t));
            members.retain(|&thread| PlatformThread::of(thread).and_then(|fields| fields.group(t)).is_some_and(|own| own.is(group)));
            Ok(members)
        })?;
        let children = references(|t| {
            let group = group_of(t, group)?;
            let array = match roya_runtime::release() >= roya_runtime::Release::Jdk21 {
                true => t.invoke("subgroupsAsArray", "()[Ljava/lang/ThreadGroup;", &[group.into()])?.obj(),
                false => field(t, group, "groups").obj(),
            };
            Ok(array.into_iter().flat_map(|array| array.elements(t)).flatten().collect())
        })?;
        threads.set_array(&thread_count, &members).and(groups.set_array(&group_count, &children))
    }
}
