//! Virtual threads that leave their carriers in `monitorenter` and `Object.wait` (JEP 491).
//!
//! The VM freezes the thread and sets its `state`; `VirtualThread.afterYield` does the rest. A thread that an exit has
//! woken goes to the library's unblocker thread, which schedules it, and it then tries for the lock before it is thawed.

use std::sync::OnceLock;
use std::time::Duration;

use roya_gc::{Obj, Slot};
use roya_sync::{Proxy, unmounted};

use super::freeze::{Refusal, Stop};
use super::{Entry, offset};
use crate::{ClassRef, Local, Res, Thread, known, vm};

/// Offsets of the fields of `VirtualThread`, and the values of its state.
struct Layout {
    state: usize,
    timeout: usize,
    notified: usize,
    next: usize,
    on_waiting_list: usize,
    running: i32,
    blocking: i32,
    blocked: i32,
    /// Untimed, then timed: on the way off the carrier, and off it.
    waiting: [i32; 2],
    wait: [i32; 2],
}

/// Empty in a release whose virtual threads are pinned by monitors.
static LAYOUT: OnceLock<Layout> = OnceLock::new();

/// `VirtualThread.registerNatives`.
pub fn register_virtual_threads(class: ClassRef) {
    if class.field_named("onWaitingList").is_some() {
        let [state, timeout, notified, next, on_waiting_list] =
            ["state", "timeout", "notified", "next", "onWaitingList"].map(|name| offset(class, name));
        let constant = |name| class.mirror().raw().get::<i32>(offset(class, name));
        let [running, blocking, blocked] = ["RUNNING", "BLOCKING", "BLOCKED"].map(constant);
        let [waiting, wait] = [["WAITING", "TIMED_WAITING"], ["WAIT", "TIMED_WAIT"]].map(|names| names.map(constant));
        let layout =
            Layout { state, timeout, notified, next, on_waiting_list, running, blocking, blocked, waiting, wait };
        LAYOUT.get_or_init(|| layout);
    }
}

fn layout() -> &'static Layout {
    LAYOUT.get().expect("only then are there proxies")
}

/// Whether the continuation takes its monitors along.
#[inline]
pub(super) fn travel_with(entry: Entry) -> bool {
    entry.is_virtual_thread() && LAYOUT.get().is_some()
}

/// A proxy's context is a global slot that holds its virtual thread.
fn slot_of(context: usize) -> Slot {
    // SAFETY: `new_proxy` allocated it, and it is freed only with the proxy.
    unsafe { Slot::from_full_address(context) }.expect("a context is not 0")
}

fn thread_of(context: usize) -> Obj {
    slot_of(context).get().expect("a strong slot stays filled")
}

fn mounted(t: &Thread) -> Obj {
    t.mounted_thread().expect("a virtual thread is mounted")
}

fn new_proxy(t: &Thread) -> Proxy {
    Proxy::new(roya_threads::locks(), vm().globals.allocate(Some(mounted(t))).full_address())
}

fn free_proxy(proxy: Proxy) {
    slot_of(proxy.free(roya_threads::locks())).free();
}

impl Thread {
    /// The entry of the mounted virtual thread, if that may leave at a monitor.
    #[inline]
    fn preemptible(&self) -> Option<Entry> {
        let entry = self.continuations().next().filter(|&entry| travel_with(entry))?;
        let is_running = self.mounted_thread()?.get::<i32>(layout().state) == layout().running;
        (is_running && self.block.pins.get() == 0).then_some(entry)
    }

    /// Freezes the virtual thread if `queue` gives it a place at the object's monitor. `None` if it is pinned.
    fn unmount(&self, entry: Entry, stop: Stop, object: Local, queue: impl FnOnce(&mut Proxy) -> bool) -> Option<bool> {
        self.with_freezer(|freezer| {
            let chunk = match freezer.pack(self, entry, stop) {
                Ok(chunk) => chunk,
                Err(Refusal::Pinned(_)) => return None,
                Err(Refusal::Threw) => {
                    self.clear_exception();
                    return None;
                }
            };
            let mut proxy = new_proxy(self);
            let is_queued = queue(&mut proxy);
            if is_queued {
                freezer.commit(self, entry, chunk, stop, Some((object, proxy)))
            } else {
                free_proxy(proxy)
            }
            Some(is_queued)
        })
    }

    /// `monitorenter`, for a call straight from generated code. False if the virtual thread has been frozen instead,
    /// in which case the call must return with nothing more done.
    pub(crate) fn lock_or_unmount(&self, object: Local, stop: Stop) -> bool {
        while let Some(entry) = self.preemptible() {
            if roya_sync::try_enter(self.control(), &object) {
                return true;
            }
            match self.unmount(entry, stop, object, |proxy| unmounted::queue_to_enter(self.control(), &object, *proxy))
            {
                Some(true) => {
                    mounted(self).set_volatile(layout().state, layout().blocking);
                    return false;
                }
                Some(false) => std::thread::yield_now(),
                None => break,
            }
        }
        self.lock(object);
        true
    }

    /// The body of the native method behind `Object.wait`.
    pub fn wait_or_unmount(&self, object: Local, timeout: Option<Duration>) -> Res<()> {
        let queue = |proxy: &mut Proxy| {
            let (thread, layout) = (mounted(self), layout());
            thread.set_volatile(layout.notified, 0i8);
            thread.set(layout.timeout, timeout.map_or(0, |timeout| timeout.as_millis() as i64));
            unmounted::queue_to_wait(self.control(), &object, proxy);
            thread.set_volatile(layout.state, layout.waiting[usize::from(timeout.is_some())]);
            true
        };
        let is_frozen = self.preemptible().is_some_and(|entry| {
            !self.is_interrupted()
                && unmounted::inflate_held(self.control(), &object).is_ok()
                && self.unmount(entry, Stop::Wait, object, queue).is_some()
        });
        if is_frozen { Ok(()) } else { self.wait(object, timeout) }
    }
}

/// Takes the lock for the virtual thread that has just been mounted, or sends it off again. Reaches no safepoint.
pub(super) fn resume(t: &Thread, object: Local, proxy: &mut Proxy) -> bool {
    let has_lock = unmounted::resume(t.control(), &object, proxy);
    if has_lock {
        free_proxy(*proxy)
    } else {
        mounted(t).set_volatile(layout().state, layout().blocking)
    }
    has_lock
}

pub(super) fn throw_if_interrupted(t: &Thread) {
    if mounted(t).get_volatile::<i8>(known().fields.thread_interrupted as usize) != 0 {
        _ = t.throw_interrupted(None);
    }
}

/// A thread that is still on its way off the carrier, or is having its stack traced, reads `notified` afterwards.
pub(crate) fn notified_unmounted(context: usize) {
    let (thread, layout) = (thread_of(context), layout());
    thread.set_volatile(layout.notified, 1i8);
    let state = thread.get_volatile::<i32>(layout.state);
    if layout.wait.contains(&state) {
        thread.compare_exchange(layout.state, state, layout.blocked);
    }
}

/// `VirtualThread.takeVirtualThreadListToUnblock`: waits for threads to be woken, and links them through `next`.
pub fn take_unblocked(t: &Thread) -> Option<Local> {
    let mut woken = Vec::new();
    t.with_status(crate::Status::Parked, || {
        unmounted::take_woken(t.control(), |context| woken.push(thread_of(context)))
    });
    let mut first = None;
    for thread in woken.into_iter().rev() {
        if thread.get_volatile::<i8>(layout().on_waiting_list) == 0 {
            thread.set_volatile(layout().on_waiting_list, 1i8);
            vm().heap.store(&t.block.mutator, thread, layout().next, first.replace(thread));
        }
    }
    first.map(|thread| t.local(thread))
}
