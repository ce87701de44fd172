//! Runs a model: a registry, its attached threads and the state that they share.

use loom::cell::UnsafeCell;
use roya_threads::{Registry, ThreadControl};
use std::sync::Arc;

/// Plain data. loom fails a model in which two accesses to it are not ordered.
#[derive(Default)]
pub struct Data(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and reports accesses that would race.
unsafe impl Sync for Data {}

impl Data {
    pub fn get(&self) -> u32 {
        // SAFETY: as above.
        self.0.with(|value| unsafe { *value })
    }

    pub fn increment(&self) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }
}

/// Explores every execution of `model` with at most `preemptions`, or `LOOM_MAX_PREEMPTIONS` if it is set.
pub fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(model);
}

pub struct World<S> {
    pub registry: Registry,
    pub threads: Vec<ThreadControl>,
    pub shared: S,
}

pub type Body<S> = fn(&World<S>, &ThreadControl);

impl<S: Send + Sync + 'static> World<S> {
    /// Every thread starts attached and running.
    pub fn new(threads: usize, shared: S) -> Arc<Self> {
        let threads = (0..threads).map(|_| ThreadControl::new()).collect();
        let world = Arc::new(Self { registry: Registry::default(), threads, shared });
        for thread in &world.threads {
            // SAFETY: the registry and the threads stay in the `Arc`, and go together.
            unsafe { world.registry.attach(thread, std::ptr::null_mut()) }.unwrap();
        }
        world
    }

    /// Runs one body on each thread, and waits for them. A body that is still running at its end goes native.
    pub fn run(self: &Arc<Self>, bodies: &[Body<S>]) {
        let run_one = |world: &Self, index: usize, body: Body<S>| {
            let thread = &world.threads[index];
            body(world, thread);
            if thread.state() == roya_threads::ThreadState::Running {
                thread.enter_native();
            }
        };
        let others: Vec<_> = (1..bodies.len())
            .map(|index| {
                let (world, body) = (self.clone(), bodies[index]);
                loom::thread::spawn(move || run_one(&world, index, body))
            })
            .collect();
        run_one(self, 0, bodies[0]);
        others.into_iter().for_each(|thread| thread.join().unwrap());
    }
}
