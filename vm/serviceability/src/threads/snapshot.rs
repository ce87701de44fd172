//! The state of threads at one safepoint, in handles of the thread that asked.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::HashMap;
use roya_abi::MethodFlags;
use roya_gc::Obj;
use roya_runtime::frames::Activation;
use roya_runtime::{Class, ClassRef, Local, Status, Thread, vm};
use roya_sync::{InitStatus, OwnerId};
use roya_threads::ThreadState;

use super::{FIELDS, id_of};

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

pub struct Snapshot {
    pub object: Local,
    pub id: i64,
    pub address: usize,
    pub os_id: i32,
    /// `Thread.threadStatus`.
    pub status: i32,
    pub in_native: bool,
    pub frames: Vec<Activation>,
    /// Each with the position of its holder in `frames`.
    pub monitors: Vec<(usize, Local)>,
    pub synchronizers: Vec<Local>,
    pub awaited: Option<Awaited>,
    /// Counts and times.
    pub blocked: (u64, Duration),
    pub waited: (u64, Duration),
}

pub fn is_visible(frame: &Activation) -> bool {
    !frame.method.has(MethodFlags::HIDDEN) || vm().options.runtime.show_hidden_frames
}

/// Snapshots of the live threads whose ids are `wanted`, in the order of their ids.
pub fn take(t: &Thread, detail: Detail, wanted: impl Fn(i64) -> bool) -> Vec<Snapshot> {
    super::await_starting(t);
    let mut snapshots: Vec<_> = roya_threads::safepoint("ThreadDump", |stopped| {
        let threads = stopped.threads().filter_map(Thread::of_control);
        let threads = threads.filter_map(|thread| Some((thread, t.local(thread.object()?.raw()))));
        let threads: Vec<_> = threads.collect();
        let mut taker = Taker::new(t, detail, &threads);
        let snapshots = threads.iter().filter(|(_, object)| wanted(id_of(*object)));
        snapshots.map(|&(thread, object)| taker.snapshot(thread, object)).collect()
    });
    snapshots.retain(|snapshot| snapshot.status != Status::Terminated as i32 && snapshot.id != 0);
    snapshots.sort_unstable_by_key(|snapshot| snapshot.id);
    snapshots
}

struct Taker<'a> {
    t: &'a Thread,
    detail: Detail,
    by_owner_id: HashMap<OwnerId, Local>,
    /// `AbstractOwnableSynchronizer`, and the offset of its owner.
    ownable: Option<(ClassRef, usize)>,
    /// By the address of their owner.
    synchronizers: HashMap<usize, Vec<Local>>,
}

impl<'a> Taker<'a> {
    fn new(t: &'a Thread, detail: Detail, threads: &[(&Thread, Local)]) -> Self {
        let ownable = vm().boot_loader.find_loaded(b"java/util/concurrent/locks/AbstractOwnableSynchronizer");
        let mut taker = Taker {
            t,
            detail,
            by_owner_id: threads.iter().map(|(thread, object)| (thread.control().id(), *object)).collect(),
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

    fn exclusive_owner(&self, object: Obj) -> Option<Obj> {
        let (_, offset) = self.ownable.filter(|(class, _)| Class::of(object).is_subtype_of(class))?;
        vm().heap.load(object, offset)
    }

    fn snapshot(&mut self, thread: &Thread, object: Local) -> Snapshot {
        let (t, control) = (self.t, thread.control());
        let mut frames = Vec::new();
        // Each activation's position among those that are shown.
        let mut positions = Vec::new();
        for frame in thread.activations() {
            if frames.len() == self.detail.frames {
                break;
            }
            positions.push(frames.len());
            if is_visible(&frame) {
                // The handle keeps the method loaded after its thread has moved on.
                t.local(frame.method.holder().mirror().raw());
                frames.push(frame);
            }
        }
        let held = if self.detail.monitors { thread.held_monitors() } else { Vec::new() };
        let status = roya_runtime::PlatformThread::status_of(object);
        let contention = roya_threads::locks().contention(control.id());
        Snapshot {
            object,
            id: id_of(object),
            address: std::ptr::from_ref(thread) as usize,
            os_id: control.os.tid(),
            status,
            in_native: control.state() == ThreadState::Native,
            frames,
            monitors: held
                .into_iter()
                .filter_map(|(depth, lock)| Some((*positions.get(depth)?, t.local(lock))))
                .collect(),
            synchronizers: self.synchronizers.remove(&object.raw().address()).unwrap_or_default(),
            awaited: self.awaited(thread, object, status),
            blocked: (contention.blocked.count(), contention.blocked.time()),
            waited: (contention.waited.count(), contention.waited.time()),
        }
    }

    fn awaited(&self, thread: &Thread, object: Local, status: i32) -> Option<Awaited> {
        let (t, locks) = (self.t, roya_threads::locks());
        let thread_of = |id| self.by_owner_id.get(&id).copied();
        let is = |expected: Status| status == expected as i32;
        let state = locks.contention(thread.control().id()).awaited_init.load(Relaxed);
        if state != 0 {
            // A class embeds its initialisation state.
            let embeds =
                |class: &ClassRef| state.wrapping_sub(std::ptr::from_ref(*class) as usize) < size_of::<Class>();
            let class = vm().all_classes().into_iter().find(embeds)?;
            let InitStatus::Running(owner) = class.initialization_status() else { return None };
            Some(Awaited { kind: Wait::Initialization, object: t.local(class.mirror().raw()), owner: thread_of(owner) })
        } else if is(Status::Parked) || is(Status::TimedParked) {
            let blocker = object.get_ref(t, FIELDS.park_blocker)?;
            let owner = self.exclusive_owner(blocker.raw()).map(|owner| t.local(owner));
            Some(Awaited { kind: Wait::Park, object: blocker, owner })
        } else {
            let monitor = thread.awaited.get().filter(|_| !is(Status::Runnable))?.raw();
            let owner = locks.owner(monitor.lock_word().load(Relaxed)).map(|(owner, _)| owner);
            let owner = owner.filter(|&owner| owner != thread.control().id()).and_then(thread_of);
            let kind = if is(Status::Blocked) { Wait::Enter } else { Wait::Notification };
            Some(Awaited { kind, object: t.local(monitor), owner })
        }
    }
}
