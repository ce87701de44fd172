//! A runtime just big enough to own a heap: a few classes, threads with roots, and safepoints.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, OnceLock};

use parking_lot::{Condvar, Mutex};
use roya_gc::*;
pub use roya_options::GcFlags;

pub const KB: usize = 1 << 10;
pub const MB: usize = 1 << 20;

/// Every instance has its identity here, and references from `FIRST_REF` on, eight bytes apart.
pub const ID: usize = 8;
pub const FIRST_REF: usize = 16;
pub const REFERENT: usize = FIRST_REF;
pub const LAYOUT: ReferenceLayout = ReferenceLayout { next: 24, discovered: 32, timestamp: 40 };
/// The hidden fields of a mirror or loader.
pub const HIDDEN: usize = 24;

pub fn hub(shape: Shape) -> u32 {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| AtomicUsize::new(low::reserve(16 * MB)));
    let address = NEXT.fetch_add(64, SeqCst);
    // SAFETY: the piece of low memory is unused.
    unsafe { (address as *mut Shape).write(shape) };
    address as u32
}

pub fn node_shape(refs: usize) -> Shape {
    let offsets = Vec::leak((0..refs).map(|n| (FIRST_REF + 8 * n) as u32).collect());
    Shape::instance((FIRST_REF + 8 * refs) as u32, offsets)
}

pub const MACHINE: Machine = Machine { memory: 8 << 30, memory_limit: None, processors: 2 };

pub fn config(collector: Collector, megabytes: usize) -> GcFlags {
    let is = |candidate| (collector == candidate).then_some(true);
    GcFlags {
        use_serial_gc: is(Collector::Serial),
        use_par_new_gc: is(Collector::ParNew),
        use_parallel_gc: is(Collector::Parallel),
        use_conc_mark_sweep_gc: is(Collector::Cms),
        use_g1_gc: is(Collector::G1),
        initial_heap_size: Some(megabytes * MB),
        max_heap_size: Some(megabytes * MB),
        verify_after_gc: true,
        ..GcFlags::default()
    }
}

#[derive(Default)]
struct Gate {
    running: usize,
    stopped: bool,
}

#[derive(Default)]
pub struct World {
    heap: OnceLock<&'static Heap>,
    gate: Mutex<Gate>,
    changed: Condvar,
    stopping: AtomicBool,
    threads: Mutex<Vec<&'static ThreadState>>,
    /// Whether all free memory is given back in the middle of a pause that moves a first root, as a tight budget may do.
    pub releases_in_pauses: AtomicBool,
    /// The owners of the slot sets that have been unloaded.
    pub unloaded: Mutex<Vec<usize>>,
}

#[derive(Default)]
struct ThreadState {
    mutator: Mutator,
    roots: UnsafeCell<Vec<Option<Obj>>>,
    /// Whether the roots have changed, or held something young, since young pauses last saw them.
    needs_scan: AtomicBool,
}

// SAFETY: the roots are used by their thread while it runs, and by one worker while it is stopped.
unsafe impl Sync for ThreadState {}

thread_local!(static IS_RUNNING: Cell<bool> = const { Cell::new(false) });

impl World {
    pub fn new(config: GcFlags) -> &'static World {
        let world: &World = Box::leak(Box::default());
        world.heap.get_or_init(|| Heap::new(Settings::new(&config, MACHINE).unwrap(), world).unwrap());
        world
    }

    pub fn heap(&self) -> &'static Heap {
        self.heap.get().unwrap()
    }

    fn enter(&self) {
        let mut gate = self.gate.lock();
        self.changed.wait_while(&mut gate, |gate| gate.stopped);
        gate.running += 1;
        IS_RUNNING.set(true);
    }

    fn leave(&self) {
        IS_RUNNING.set(false);
        self.gate.lock().running -= 1;
        self.changed.notify_all();
    }

    /// Makes the calling thread a running mutator with `roots` null roots.
    pub fn attach(&'static self, roots: usize) -> Thread {
        self.enter();
        let state: &ThreadState =
            Box::leak(Box::new(ThreadState { roots: vec![None; roots].into(), ..Default::default() }));
        let heap = self.heap();
        heap.attach(&state.mutator);
        self.threads.lock().push(state);
        let (bytes, objects) = (hub(Shape::primitive_array(0)), hub(Shape::reference_array(heap.encoding())));
        Thread { world: self, heap, state, bytes, objects, pair: hub(node_shape(2)) }
    }
}

impl Vm for World {
    fn stop_the_world(&self, operation: &mut dyn FnMut()) {
        self.blocking(&mut || {
            let mut gate = self.gate.lock();
            self.changed.wait_while(&mut gate, |gate| gate.stopped);
            gate.stopped = true;
            self.stopping.store(true, SeqCst);
            self.changed.wait_while(&mut gate, |gate| gate.running > 0);
            operation();
            gate.stopped = false;
            self.stopping.store(false, SeqCst);
            self.changed.notify_all();
        });
    }

    fn blocking(&self, wait: &mut dyn FnMut()) {
        if !IS_RUNNING.get() {
            return wait();
        }
        self.leave();
        wait();
        self.enter();
    }

    fn thread_count(&self) -> usize {
        self.threads.lock().len()
    }

    fn scan_thread(&self, index: usize, visitor: &mut dyn Roots) {
        let thread = self.threads.lock()[index];
        if thread.needs_scan.load(SeqCst) || !visitor.young_only() {
            // SAFETY: the thread is stopped.
            let roots = unsafe { &mut *thread.roots.get() };
            let first = roots.first().copied();
            thread.needs_scan.store(roots.iter_mut().fold(false, |young, root| visitor.visit(root) | young), SeqCst);
            if roots.first().copied() != first && self.releases_in_pauses.load(SeqCst) {
                self.heap().release_beyond(0);
            }
        }
    }

    fn reference_layout(&self) -> ReferenceLayout {
        LAYOUT
    }

    fn set_soft_reference_clock(&self, _millis: i64) {}

    fn references_pending(&self) {}

    fn unload(&self, dead: &[SlotSet]) {
        self.unloaded.lock().extend(dead.iter().map(|set| set.owner()));
    }
}

pub struct Thread {
    pub world: &'static World,
    pub heap: &'static Heap,
    state: &'static ThreadState,
    bytes: u32,
    objects: u32,
    pair: u32,
}

impl Thread {
    pub fn alone(config: GcFlags, roots: usize) -> Thread {
        World::new(config).attach(roots)
    }

    pub fn mutator(&self) -> &Mutator {
        &self.state.mutator
    }

    pub fn poll(&self) {
        if self.world.stopping.load(SeqCst) {
            self.world.blocking(&mut || {});
        }
    }

    pub fn root(&self, index: usize) -> Option<Obj> {
        // SAFETY: this thread is running.
        unsafe { (&*self.state.roots.get())[index] }
    }

    pub fn set_root(&self, index: usize, obj: Option<Obj>) {
        self.state.needs_scan.store(true, SeqCst);
        // SAFETY: this thread is running.
        unsafe { (&mut *self.state.roots.get())[index] = obj }
    }

    pub fn instance(&self, hub: u32, id: u64) -> Obj {
        self.poll();
        let obj = self.heap.allocate_instance(self.mutator(), hub).expect("the heap has room");
        obj.set(ID, id);
        obj
    }

    /// A node with two references.
    pub fn pair(&self, id: u64) -> Obj {
        self.instance(self.pair, id)
    }

    pub fn bytes(&self, length: usize) -> Option<Obj> {
        self.poll();
        self.heap.allocate_array(self.mutator(), self.bytes, length)
    }

    pub fn objects(&self, length: usize) -> Obj {
        self.poll();
        self.heap.allocate_array(self.mutator(), self.objects, length).expect("the heap has room")
    }

    pub fn store(&self, obj: Obj, offset: usize, value: Option<Obj>) {
        self.heap.store(self.mutator(), obj, offset, value);
    }

    /// Stores into the array in a root.
    pub fn put(&self, root: usize, index: usize, value: Option<Obj>) {
        self.heap.store_element(self.mutator(), self.root(root).unwrap(), index, value);
    }

    pub fn element(&self, root: usize, index: usize) -> Option<Obj> {
        self.heap.load_element(self.root(root).unwrap(), index)
    }

    pub fn young(&self) {
        self.heap.collect_young_generation(Cause::Forced);
    }

    pub fn full(&self) {
        self.heap.collect(Cause::DiagnosticCommand);
    }

    /// One whole concurrent cycle, or a full collection where there are none.
    pub fn mark_old(&self) {
        if !self.heap.settings().collector.is_concurrent() {
            return self.full();
        }
        self.heap.start_cycle(Cause::MetadataThreshold);
        self.heap.run_cycle_to(None);
    }

    /// The numbers of young and of old collections so far.
    pub fn collections(&self) -> [u64; 2] {
        self.heap.collector_stats().map(|stats| stats.count)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.world.threads.lock().retain(|&thread| !std::ptr::eq(thread, self.state));
        self.heap.detach(self.mutator());
        self.world.leave();
    }
}
