//! The bounded queue between the threads that log and the one that writes.

use std::sync::atomic::Ordering;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::output::Output;

/// Bytes that may wait to be written. Beyond this, lines are dropped and counted.
const CAPACITY: usize = 4 << 20;

struct Queue {
    lines: Vec<(&'static Output, String)>,
    bytes: usize,
    /// How many entries were ever queued, and how many of them are written.
    pushed: u64,
    written: u64,
    has_writer: bool,
    /// How many threads want the writer left asleep.
    deferrals: usize,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { lines: Vec::new(), bytes: 0, pushed: 0, written: 0, has_writer: false, deferrals: 0 });
static WORK: Condvar = Condvar::new();
static PROGRESS: Condvar = Condvar::new();

pub(crate) fn push(output: &'static Output, mut text: String) {
    let mut queue = QUEUE.lock();
    if queue.bytes >= CAPACITY {
        output.dropped.fetch_add(1, Ordering::Relaxed);
        return;
    }
    if let dropped @ 1.. = output.dropped.swap(0, Ordering::Relaxed) {
        text.insert_str(0, &format!("[warning][logging] {dropped} messages dropped because the output is too slow\n"));
    }
    queue.bytes += text.len();
    queue.pushed += 1;
    queue.lines.push((output, text));
    if queue.deferrals == 0 {
        wake_writer(&mut queue);
    }
}

/// Runs `work` without waking the writer, which on a busy machine would take its processor for a time slice.
pub fn deferring(work: impl FnOnce()) {
    QUEUE.lock().deferrals += 1;
    work();
    let mut queue = QUEUE.lock();
    queue.deferrals -= 1;
    if !queue.lines.is_empty() {
        wake_writer(&mut queue);
    }
}

fn wake_writer(queue: &mut Queue) {
    if !queue.has_writer {
        queue.has_writer = std::thread::Builder::new().name("Log Writer".into()).spawn(run_writer).is_ok();
    }
    WORK.notify_one();
}

fn run_writer() {
    let mut queue = QUEUE.lock();
    loop {
        WORK.wait_while(&mut queue, |queue| queue.lines.is_empty());
        write_batch(&mut queue);
    }
}

fn write_batch(queue: &mut MutexGuard<'_, Queue>) {
    let batch = std::mem::take(&mut queue.lines);
    queue.bytes = 0;
    MutexGuard::unlocked(queue, || batch.iter().for_each(|(output, text)| output.write(text)));
    queue.written += batch.len() as u64;
    PROGRESS.notify_all();
}

/// Waits until everything logged so far is written. It may block on a pipe: never call it during a pause.
pub fn flush() {
    let mut queue = QUEUE.lock();
    if !queue.has_writer {
        // The process may be out of threads, which is just when the log matters.
        write_batch(&mut queue);
    }
    WORK.notify_one();
    let target = queue.pushed;
    PROGRESS.wait_while(&mut queue, |queue| queue.written < target);
}
