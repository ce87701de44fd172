//! The compilations that are waiting, and the threads that make them.
//!
//! Threads start when there is work for them. They are attached but count as in native code, except inside
//! [`running`], so a pause never waits for the optimiser.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use roya_gc::SlotSet;
use roya_runtime::MethodRef;

use crate::registry::registry;
use crate::settings::{Level, settings};
use crate::{compilation, sweeper};

const STACK_BYTES: usize = 16 << 20;
/// A waiting method that has not been reported for this long has gone cold, and is left until it is reported again.
const PATIENCE: Duration = Duration::from_millis(250);
/// New code is saved once nothing has been compiled for this long, since a server may be killed rather than exit.
const QUIET: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub method: MethodRef,
    pub level: Level,
    pub osr_bci: Option<u32>,
}

struct Waiting {
    task: Task,
    ticket: u64,
    /// Keeps the method loaded.
    held: Option<SlotSet>,
    /// How often the method has been reported while waiting: its present heat.
    reports: u32,
    last_report: Instant,
}

struct Queue {
    waiting: Vec<Waiting>,
    /// The tickets of the tasks that threads have taken.
    taken: Vec<u64>,
    tickets: u64,
    threads: usize,
    idle: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: vec![], taken: vec![], tickets: 0, threads: 0, idle: 0 });
static SUBMITTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// Runs `work`, on a compiler thread, with the right to touch the heap. No pause happens meanwhile unless it blocks.
pub(crate) fn running<R>(work: impl FnOnce() -> R) -> R {
    roya_threads::run_attached(|_| work())
}

/// Queues a task whose record is marked as pending. Under `-Xbatch` it waits, and so may reach a safepoint.
pub(crate) fn submit(task: Task) {
    let held = task.method.holder().space.unloadable_slots().inspect(|set| set.hold());
    let mut queue = QUEUE.lock();
    queue.tickets += 1;
    let ticket = queue.tickets;
    queue.waiting.push(Waiting { task, ticket, held, reports: 0, last_report: Instant::now() });
    if queue.idle == 0 && queue.threads < settings().threads && roya_threads::spawn(STACK_BYTES, serve).is_ok() {
        queue.threads += 1;
    }
    // If no thread could be started, the method stays as it is until a later attempt succeeds.
    let waits = settings().blocking && queue.threads > 0;
    drop(queue);
    SUBMITTED.notify_one();
    if waits {
        roya_threads::blocked(|| {
            FINISHED.wait_while(&mut QUEUE.lock(), |queue| {
                queue.taken.contains(&ticket) || queue.waiting.iter().any(|waiting| waiting.ticket == ticket)
            })
        });
    }
}

/// Notes that a method is still being run while it waits.
pub(crate) fn hasten(method: MethodRef) {
    if let Some(waiting) = QUEUE.lock().waiting.iter_mut().find(|waiting| waiting.task.method == method) {
        waiting.reports += 1;
        waiting.last_report = Instant::now();
    }
}

/// Waits for a task. Tier 1 goes first, since it gains most for its cost, and then whatever is run most.
fn take() -> Waiting {
    let mut queue = QUEUE.lock();
    loop {
        let urgency = |waiting: &Waiting| (waiting.task.level == Level::Quick, waiting.reports, !waiting.ticket);
        if let Some(best) = (0..queue.waiting.len()).max_by_key(|&index| urgency(&queue.waiting[index])) {
            let best = queue.waiting.swap_remove(best);
            queue.taken.push(best.ticket);
            return best;
        }
        queue.idle += 1;
        let is_quiet = match roya_cache::unsaved_code() {
            Some(_) => SUBMITTED.wait_for(&mut queue, QUIET).timed_out(),
            None => {
                SUBMITTED.wait(&mut queue);
                false
            }
        };
        queue.idle -= 1;
        if is_quiet {
            MutexGuard::unlocked(&mut queue, roya_cache::save);
        }
    }
}

fn serve() {
    roya_threads::set_os_name(b"Compiler");
    crate::Recycler::enable();
    roya_threads::run_attached(|control| {
        control.enter_native();
        loop {
            let Waiting { task, ticket, held, last_report, .. } = take();
            if settings().blocking || last_report.elapsed() < PATIENCE {
                compilation::run(task);
            }
            let mut registry = registry();
            let record = registry.record(task.method);
            (record.pending, record.loop_reports) = (false, 0);
            drop(registry);
            if let Some(set) = held {
                running(|| set.release());
            }
            QUEUE.lock().taken.retain(|&taken| taken != ticket);
            FINISHED.notify_all();
            sweeper::sweep_if_worthwhile();
            if roya_cache::unsaved_code() == Some(true) {
                roya_cache::save_progress();
            }
        }
    })
}
