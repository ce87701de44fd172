//! The runtime as the collector sees it.

mod config;
mod container;
mod roots;

use std::sync::OnceLock;

use parking_lot::RwLock;
use roya_gc::{Cause, Heap, ReferenceLayout, Roots, SlotSet};
use roya_options::Options;
use roya_threads::{Condvar, Mutex, Stopped};

pub use config::{direct_memory_budget, is_confined, processors};
pub(crate) use roots::FrameMaps;
pub use roots::scan_thread;

use crate::frames::Activation;
use crate::{Res, Thread, Thrown, known, vm};

/// The addresses of the Java threads, during a [`safepoint`].
static STOPPED: RwLock<Option<Vec<usize>>> = RwLock::new(None);
/// Called after each pause, with the world running again. It must not allocate or wait for a Java thread.
pub static AFTER_COLLECTION: OnceLock<fn()> = OnceLock::new();
static PENDING: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

pub(crate) fn create(options: &Options) -> Result<&'static Heap, String> {
    let settings = roya_gc::Settings::new(&options.gc, config::machine()).inspect(config::report);
    settings.and_then(|settings| Heap::new(settings, &Binding)).map_err(|error| error.0)
}

/// Blocks until a collection has left references for the reference handler.
pub fn wait_for_pending_references() {
    let mut guard = PENDING.0.lock();
    while !vm().heap.has_pending_references() {
        PENDING.1.wait(&mut guard);
    }
}

/// `System.gc()`. The library calls it when direct buffers reach their limit, and then it must not be ignored.
pub fn collect_explicitly(t: &Thread) {
    let from_buffers = |activation: Activation| activation.method.holder().name == b"java/nio/Bits";
    let needed = vm().heap.settings().disable_explicit_gc && t.activations().take(4).any(from_buffers);
    vm().heap.collect(if needed { Cause::DirectMemory } else { Cause::SystemGc });
}

/// Looks for classes to unload; as a last resort, with soft references cleared.
pub(crate) fn collect_for_metadata(last_resort: bool) {
    vm().heap.collect(if last_resort { Cause::MetadataExhausted } else { Cause::MetadataThreshold });
}

impl Thread {
    /// Makes sure that a new loader, module or class can have its root slots, by a collection if need be.
    pub fn admit_slots(&self) -> Res<()> {
        self.admit_near_slots(false)
    }

    /// The same for a constant or a call site.
    pub fn admit_constant(&self) -> Res<()> {
        self.admit_near_slots(true)
    }

    fn admit_near_slots(&self, is_for_loaded_code: bool) -> Res<()> {
        let has_room = || vm().heap.has_near_slots(is_for_loaded_code);
        if has_room() {
            return Ok(());
        }
        collect_for_metadata(true);
        if has_room() { Ok(()) } else { Err(self.throw_out_of_slots()) }
    }

    #[cold]
    pub fn throw_out_of_slots(&self) -> Thrown {
        self.throw_out_of_memory("Root slots")
    }
}

/// A safepoint in which the heap may be traced, which takes the roots of the threads that exist now.
pub fn safepoint<R>(name: &'static str, operation: impl FnOnce(&Stopped<'_>) -> R) -> R {
    roya_threads::safepoint(name, |stopped| {
        let threads = stopped.threads().filter_map(Thread::of_control);
        *STOPPED.write() = Some(threads.map(|t| std::ptr::from_ref(t) as usize).collect());
        let result = operation(stopped);
        *STOPPED.write() = None;
        result
    })
}

const NOT_STOPPED: &str = "the heap is traced only within `heap::safepoint`";

struct Binding;

impl roya_gc::Vm for Binding {
    fn stop_the_world(&self, operation: &mut dyn FnMut()) {
        safepoint("GC", |_| operation());
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        roya_threads::blocked(wait);
    }

    fn handshake_all(&self) {
        roya_threads::handshake_all(|_| {});
    }

    fn thread_count(&self) -> usize {
        STOPPED.read().as_ref().expect(NOT_STOPPED).len()
    }

    fn scan_thread(&self, index: usize, roots: &mut dyn Roots) {
        let address = STOPPED.read().as_ref().expect(NOT_STOPPED)[index];
        // SAFETY: the thread stays stopped and attached throughout the pause, and one worker scans it at a time.
        scan_thread(unsafe { &*(address as *const Thread) }, roots, |_| {});
    }

    fn reference_layout(&self) -> ReferenceLayout {
        let fields = &known().fields;
        let [next, discovered, timestamp] =
            [fields.reference_next, fields.reference_discovered, fields.soft_reference_timestamp]
                .map(|offset| offset as usize);
        ReferenceLayout { next, discovered, timestamp }
    }

    fn set_soft_reference_clock(&self, millis: i64) {
        if let Some(known) = vm().known.get().filter(|known| known.soft_reference.is_initialized()) {
            known.soft_reference.mirror().set(known.fields.soft_reference_clock, millis);
        }
    }

    fn references_pending(&self) {
        let _guard = PENDING.0.lock();
        PENDING.1.notify_all();
    }

    fn unload(&self, dead: &[SlotSet]) {
        crate::loader::unload(dead);
    }

    fn collection_finished(&self) {
        AFTER_COLLECTION.get().inspect(|listener| listener());
    }
}
