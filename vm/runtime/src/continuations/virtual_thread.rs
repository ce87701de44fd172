//! What tools ask of a `java.lang.VirtualThread`.

use roya_gc::Obj;

use super::{FrozenStack, offset};
use crate::{Local, Status, Thread, vm};

/// The states that are not runnable, by the names of their constants. JDK 21 has only some of them.
const STATES: [(&str, Status); 9] = [
    ("PARKED", Status::Parked),
    ("PINNED", Status::Parked),
    ("TIMED_PARKED", Status::TimedParked),
    ("TIMED_PINNED", Status::TimedParked),
    ("BLOCKING", Status::Blocked),
    ("BLOCKED", Status::Blocked),
    ("WAIT", Status::Waiting),
    ("TIMED_WAIT", Status::TimedWaiting),
    ("TERMINATED", Status::Terminated),
];

/// No method reaches a safepoint.
#[derive(Clone, Copy)]
pub struct VirtualThread(Local);

impl VirtualThread {
    pub fn of(thread: Local) -> Option<VirtualThread> {
        (thread.class().name == b"java/lang/VirtualThread").then_some(VirtualThread(thread))
    }

    fn reference(self, name: &str) -> Option<Obj> {
        vm().heap.load(self.0.raw(), offset(self.0.class(), name))
    }

    pub fn carrier(self, t: &Thread) -> Option<Local> {
        self.reference("carrierThread").map(|carrier| t.local(carrier))
    }

    /// `None` before it is started. A mounted thread that is runnable by this may be blocked on its carrier.
    pub fn status(self) -> Option<Status> {
        let class = self.0.class();
        let constant = |name| class.field_named(name).map(|field| class.mirror().get::<i32>(field.offset));
        let state = self.0.raw().get_volatile::<i32>(offset(class, "state")) & !constant("SUSPENDED").unwrap_or(0);
        let found = STATES.into_iter().find(|&(name, _)| constant(name) == Some(state));
        (Some(state) != constant("NEW")).then(|| found.map_or(Status::Runnable, |(_, status)| status))
    }

    /// Whether its frames are on the stack of a thread that is stopped.
    pub fn is_on(self, t: &Thread) -> bool {
        t.virtual_thread_entry().map(|entry| entry.object().raw()) == self.reference("cont")
    }

    /// At a safepoint at which it is on no thread.
    pub fn frozen_stack(self) -> FrozenStack {
        self.reference("cont").map(FrozenStack::of).unwrap_or_default()
    }
}
