//! Starting threads. An OS thread whose body has ended lingers briefly, and takes the next one that
//! asks for the same stack: creating a thread costs many times as much as waking one.

use crate::os;
use parking_lot::Mutex;
use roya_sync::Event;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

const LINGER: Duration = Duration::from_millis(50);
const MAX_IDLE: usize = 32;

type Body = Box<dyn FnOnce() + Send>;

struct Worker {
    stack_bytes: usize,
    /// Filled under the lock of `IDLE`, as the worker is taken off it.
    next: Mutex<Option<Body>>,
    filled: Event,
}

static IDLE: Mutex<Vec<Arc<Worker>>> = Mutex::new(Vec::new());

/// Runs `body` on a detached thread with a stack of about `stack_bytes`.
pub fn spawn<F: FnOnce() + Send + 'static>(stack_bytes: usize, body: F) -> io::Result<()> {
    let mut idle = IDLE.lock();
    let Some(position) = idle.iter().rposition(|worker| worker.stack_bytes == stack_bytes) else {
        drop(idle);
        return os::create_thread(stack_bytes, move || {
            body();
            let worker = Arc::new(Worker { stack_bytes, next: Mutex::default(), filled: Event::default() });
            while let Some(body) = worker.linger() {
                os::restart_cpu_clock();
                body();
            }
        });
    };
    let worker = idle.remove(position);
    *worker.next.lock() = Some(Box::new(body));
    drop(idle);
    worker.filled.signal();
    Ok(())
}

impl Worker {
    fn linger(self: &Arc<Self>) -> Option<Body> {
        let ticket = self.filled.ticket();
        let mut idle = IDLE.lock();
        if idle.len() == MAX_IDLE {
            return None;
        }
        idle.push(self.clone());
        drop(idle);
        self.filled.wait(ticket, Some(Instant::now() + LINGER));
        IDLE.lock().retain(|worker| !Arc::ptr_eq(worker, self));
        self.next.lock().take()
    }
}
