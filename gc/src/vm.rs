//! What the collector needs from the runtime.

use crate::object::Obj;
use crate::slots::SlotSet;

/// The runtime, as the collector sees it.
///
/// The collector stops its own concurrent threads for its pauses. They are not mutators: they never touch a lock word,
/// move an object or call Java, so other safepoints can ignore them.
pub trait Vm: Sync {
    /// Stops every mutator at a safepoint, runs `operation` on the calling thread, and resumes them. The caller is
    /// either a running mutator, whose roots must be scannable meanwhile, or a thread of the collector that the runtime
    /// does not know.
    fn stop_the_world(&self, operation: &mut dyn FnMut());

    /// Runs `wait`, which touches no object, on a calling mutator in a state that lets safepoints go ahead.
    fn blocking(&self, wait: &mut dyn FnMut());

    /// Returns once every mutator has been at a safepoint poll, or stopped, at some moment since the call, and its
    /// earlier stores are visible. Called by a thread of the collector.
    fn handshake_all(&self) {
        self.stop_the_world(&mut || {});
    }

    /// How many threads have roots. Called in a pause, throughout which it must not change.
    fn thread_count(&self) -> usize;

    /// Reports each root of thread `index` (frames, handles, pending exception) exactly once. Called in a pause, by any
    /// worker, for several threads at a time; a pause may ask more than once.
    fn scan_thread(&self, index: usize, roots: &mut dyn Roots);

    /// Called only once an object with a reference shape exists.
    fn reference_layout(&self) -> ReferenceLayout;

    /// Sets `SoftReference.clock`, if that class is initialised. Called at the end of a pause.
    fn set_soft_reference_clock(&self, millis: i64);

    /// Wakes whoever waits for [`Heap::take_pending_references`](crate::Heap::take_pending_references). Called
    /// after the pause, by the thread that ran it, and must not allocate.
    fn references_pending(&self);

    /// Unloads the classes of loader sets that marking did not reach. Called in a pause. Their slots must not be read,
    /// none of their objects will be looked at again, and the collector frees the sets afterwards.
    fn unload(&self, dead: &[SlotSet]);

    /// Called after each pause that collected, by the thread that ran it, with the world running again. It must not
    /// allocate.
    fn collection_finished(&self) {}
}

/// Receives the roots of one thread.
pub trait Roots {
    /// Visits a root, and updates it if its object moves. Returns whether young pauses still need to see it.
    fn visit(&mut self, root: &mut Option<Obj>) -> bool;

    /// Keeps the loader set of a frame's method alive.
    fn keep(&mut self, set: SlotSet);

    /// If true, `keep` does nothing, and roots may be left out that have not changed since `visit` last returned false
    /// for them: a whole stack that has not run, for instance.
    fn young_only(&self) -> bool;
}

/// Field offsets in `java.lang.ref.Reference` and `SoftReference`.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceLayout {
    pub next: usize,
    pub discovered: usize,
    pub timestamp: usize,
}
