//! The state of threads at one safepoint, in handles of the thread that asked.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use roya_gc::Obj;
use roya_jdk::threads::{all, find, owner_id};
use roya_runtime::continuations::VirtualThread;
use roya_runtime::frames::Activation;
use roya_runtime::{Class, ClassRef, Local, PlatformThread, Status, Thread, known, vm};
use roya_sync::{InitStatus, OwnerId};
use roya_threads::{Stopped, ThreadState};

use super::id_of;

/// The offset of `Thread.parkBlocker`.
static PARK_BLOCKER: LazyLock<u32> =
    LazyLock::new(|| known().thread.field_named("parkBlocker").expect("a field of Thread").offset);

/// What a snapshot includes.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub frames: usize,
    pub monitors: bool,
    /// The locks of `java.util.concurrent` that each thread holds. Finding them walks the heap.
    pub synchronizers: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Enter,
    Notification,
    Park,
    Initialization,
}

#[derive(Clone, Copy)]
pub struct Awaited {
    pub kind: Wait,
    /// The monitor, the park blocker, or the mirror of the class.
    pub object: Local,
    /// The `java.lang.Thread` that holds it.
    pub owner: Option<Local>,
}

/// Where a thread is, what it holds and what it waits for.
#[derive(Default)]
pub struct Stack {
    pub frames: Vec<Activation>,
    /// Each with the position of its holder in `frames`.
    pub monitors: Vec<(usize, Local)>,
    pub awaited: Option<Awaited>,
}

/// A platform thread.
pub struct Snapshot {
    pub object: Local,
    pub id: i64,
    pub address: usize,
    pub os_id: i32,
    /// `Thread.threadStatus`.
    pub status: i32,
    pub in_native: bool,
    /// A carrier waits for whatever blocks the virtual thread that is pinned to it.
    pub stack: Stack,
    /// The virtual thread that it carries.
    pub mounted: Option<(Local, Stack)>,
    pub synchronizers: Vec<Local>,
    /// Counts and times.
    pub blocked: (u64, Duration),
    pub waited: (u64, Duration),
}

/// Snapshots of the live threads with some ids, or of all, in the order of their ids.
pub fn take(t: &Thread, detail: Detail, ids: Option<&[i64]>) -> Vec<Snapshot> {
    let wanted: Vec<Local> = match ids {
        Some(ids) => ids.iter().collect::<HashSet<_>>().into_iter().filter_map(|&id| find(t, id)).collect(),
        None => all(t),
    };
    wanted.iter().copied().for_each(super::await_start);
    let mut snapshots: Vec<_> = roya_runtime::heap::safepoint("ThreadDump", |stopped| {
        let mut taker = Taker::new(t, detail, stopped);
        match ids {
            Some(_) => {
                let snapshot =
                    |object| Some(taker.snapshot(Thread::of_control(stopped.thread(owner_id(object)?)?)?, object));
                wanted.into_iter().filter_map(snapshot).collect()
            }
            None => java_threads(t, stopped).map(|(thread, object)| taker.snapshot(thread, object)).collect(),
        }
    });
    snapshots.retain(|snapshot| snapshot.status != Status::Terminated as i32 && snapshot.id != 0);
    snapshots.sort_unstable_by_key(|snapshot| snapshot.id);
    snapshots
}

/// The status, the carrier and the stack of a live thread of either kind.
pub fn take_one(t: &Thread, object: Local) -> Option<(i32, Option<Local>, Stack)> {
    let detail = Detail { frames: usize::MAX, monitors: true, synchronizers: false };
    let Some(thread) = VirtualThread::of(object) else {
        let id = id_of(object);
        let Snapshot { status, mut stack, mounted, .. } = take(t, detail, Some(&[id])).pop()?;
        stack.awaited.take_if(|_| mounted.is_some());
        return Some((status, None, stack));
    };
    roya_runtime::heap::safepoint("ThreadDump", |stopped| {
        let status = thread.status().filter(|&status| status != Status::Terminated)?;
        let mut taker = Taker::new(t, detail, stopped);
        if let Some((carrier, carrier_object)) = java_threads(t, stopped).find(|(carrier, _)| thread.is_on(carrier)) {
            let snapshot = taker.snapshot(carrier, carrier_object);
            return Some((
                snapshot.status,
                Some(carrier_object),
                snapshot.mounted.unwrap_or((object, Stack::default())).1,
            ));
        }
        let frozen = thread.frozen_stack();
        let awaited = taker.awaited(object, status as i32, frozen.awaited, None);
        Some((status as i32, None, taker.stack(frozen.activations.into_iter(), &frozen.monitors, 0, awaited)))
    })
}

fn java_threads<'a>(t: &Thread, stopped: &'a Stopped) -> impl Iterator<Item = (&'a Thread, Local)> {
    let threads = stopped.threads().filter_map(Thread::of_control);
    threads.filter_map(|thread| Some((thread, t.local(thread.object()?.raw()))))
}

struct Taker<'a> {
    t: &'a Thread,
    detail: Detail,
    stopped: &'a Stopped<'a>,
    /// `AbstractOwnableSynchronizer`, and the offset of its owner.
    ownable: Option<(ClassRef, usize)>,
    /// By the address of their owner.
    synchronizers: HashMap<usize, Vec<Local>>,
}

impl<'a> Taker<'a> {
    fn new(t: &'a Thread, detail: Detail, stopped: &'a Stopped<'a>) -> Self {
        let ownable = vm().boot_loader.find_loaded(b"java/util/concurrent/locks/AbstractOwnableSynchronizer");
        let mut taker = Taker {
            t,
            detail,
            stopped,
            ownable: ownable
                .and_then(|class| Some((class, class.field_named("exclusiveOwnerThread")?.offset as usize))),
            synchronizers: HashMap::new(),
        };
        if detail.synchronizers {
            vm().heap.for_each_object(&mut |object| {
                if let Some(owner) = taker.exclusive_owner(object) {
                    vm().heap.keep_alive(object);
                    taker.synchronizers.entry(owner.address()).or_default().push(t.local(object));
                }
            });
        }
        taker
    }

    fn thread_object(&self, id: OwnerId) -> Option<Local> {
        Some(self.t.local(Thread::of_control(self.stopped.thread(id)?)?.object()?.raw()))
    }

    fn exclusive_owner(&self, object: Obj) -> Option<Obj> {
        let (_, offset) = self.ownable.filter(|(class, _)| Class::of(object).is_subtype_of(class))?;
        vm().heap.load(object, offset)
    }

    /// `held` counts depths from `newer` activations above these.
    fn stack(
        &self,
        activations: impl Iterator<Item = Activation>,
        held: &[(usize, Obj)],
        newer: usize,
        awaited: Option<Awaited>,
    ) -> Stack {
        let mut frames = Vec::new();
        // Each activation's position among those that are shown.
        let mut positions = Vec::new();
        for frame in activations {
            if frames.len() == self.detail.frames {
                break;
            }
            positions.push(frames.len());
            if frame.is_shown() {
                // The handle keeps the method loaded after its thread has moved on.
                self.t.local(frame.method.holder().mirror().raw());
                frames.push(frame);
            }
        }
        let shown =
            |&(depth, lock): &(usize, Obj)| Some((*positions.get(depth.checked_sub(newer)?)?, self.t.local(lock)));
        Stack { frames, monitors: held.iter().filter_map(shown).collect(), awaited }
    }

    fn snapshot(&mut self, thread: &Thread, object: Local) -> Snapshot {
        let (t, control) = (self.t, thread.control());
        let held = if self.detail.monitors { thread.held_monitors() } else { Vec::new() };
        let status = PlatformThread::status_of(object);
        let mounted = thread.virtual_thread_entry().and(thread.mounted_thread()).map(|mounted| t.local(mounted));
        let awaited = self.initializing(thread).or_else(|| {
            self.awaited(mounted.unwrap_or(object), status, thread.awaited.get().map(Local::raw), Some(control.id()))
        });
        // The entry frame belongs to neither thread.
        let newer = thread.virtual_thread_entry().map_or(0, |_| thread.activations().count() + 1);
        let contention = roya_threads::locks().contention(control.id());
        Snapshot {
            object,
            id: id_of(object),
            address: std::ptr::from_ref(thread) as usize,
            os_id: control.os.tid(),
            status,
            in_native: control.state() == ThreadState::Native,
            stack: self.stack(thread.own_activations(), &held, newer, awaited),
            mounted: mounted.map(|mounted| (mounted, self.stack(thread.activations(), &held, 0, awaited))),
            synchronizers: self.synchronizers.remove(&object.raw().address()).unwrap_or_default(),
            blocked: (contention.blocked.count(), contention.blocked.time()),
            waited: (contention.waited.count(), contention.waited.time()),
        }
    }

    fn initializing(&self, thread: &Thread) -> Option<Awaited> {
        let state = roya_threads::locks().contention(thread.control().id()).awaited_init.load(Relaxed);
        // A class embeds its initialisation state.
        let embeds = |class: &ClassRef| state.wrapping_sub(std::ptr::from_ref(*class) as usize) < size_of::<Class>();
        let class = (state != 0).then(|| vm().all_classes())?.into_iter().find(embeds)?;
        let InitStatus::Running(owner) = class.initialization_status() else { return None };
        let owner = self.thread_object(owner);
        Some(Awaited { kind: Wait::Initialization, object: self.t.local(class.mirror().raw()), owner })
    }

    fn awaited(&self, thread: Local, status: i32, monitor: Option<Obj>, own_id: Option<OwnerId>) -> Option<Awaited> {
        let (t, is) = (self.t, |expected: Status| status == expected as i32);
        if is(Status::Parked) || is(Status::TimedParked) {
            let blocker = thread.get_ref(t, *PARK_BLOCKER)?;
            let owner = self.exclusive_owner(blocker.raw()).map(|owner| t.local(owner));
            Some(Awaited { kind: Wait::Park, object: blocker, owner })
        } else {
            let monitor = monitor.filter(|_| !is(Status::Runnable))?;
            let owner = roya_threads::locks().owner(monitor.lock_word().load(Relaxed)).map(|(owner, _)| owner);
            let owner = owner.filter(|&owner| Some(owner) != own_id).and_then(|id| self.thread_object(id));
            let kind = if is(Status::Blocked) { Wait::Enter } else { Wait::Notification };
            Some(Awaited { kind, object: t.local(monitor), owner })
        }
    }
}
