//! Work stealing and termination for the tracing engines.
//!
//! A worker keeps its tasks on a private stack, and moves some to its public deque only while another worker is idle.
//! Long arrays go to a common queue instead, so that all workers move through them from the front. Elements tend to lie
//! in memory in that order and to refer to earlier ones, and a thief that began at the far end would jump all over.

use std::ops::Range;

use crossbeam_deque::{Injector, Stealer, Worker};
use parking_lot::Mutex;

use super::gang::Backoff;
use crate::memory::prefetch;
use crate::protocols::Termination;

/// An address for the engine to deal with, or a run of reference fields.
#[derive(Clone, Copy)]
pub(crate) struct Task(usize);

const RUN_SHIFT: u32 = 48;
/// The bytes of references that make one task.
const RUN_BYTES: usize = 2048;
/// The bytes of a long array that a worker takes at a time.
const SECTION_BYTES: usize = 8 * RUN_BYTES;
/// How many tasks wait between their prefetch and their turn. A power of two.
const PIPELINE: usize = 32;
/// How many tasks a worker does between looks at the others.
const SHARE_INTERVAL: usize = 32;
/// A multiple of the likely numbers of objects for each node of a list.
const STRIDE_PERIOD: usize = 24;
const MOST_SHARED: usize = 256;

impl Task {
    #[inline(always)]
    pub fn at(address: usize) -> Task {
        Task(address)
    }
}

pub(crate) struct Queues {
    deques: Vec<Mutex<Option<Worker<Task>>>>,
    stealers: Vec<Stealer<Task>>,
    sections: Injector<Range<usize>>,
    termination: Termination,
}

impl Queues {
    pub fn new(workers: usize) -> Queues {
        let deques: Vec<_> = (0..workers).map(|_| Worker::new_lifo()).collect();
        Queues {
            stealers: deques.iter().map(Worker::stealer).collect(),
            deques: deques.into_iter().map(|deque| Mutex::new(Some(deque))).collect(),
            sections: Injector::new(),
            termination: Termination::new(),
        }
    }

    /// `None` if the phase is over.
    pub fn join(&self, worker: usize) -> Option<Queue<'_>> {
        let deque = self.deques[worker].lock().take()?;
        (worker == 0 || self.termination.join()).then(|| Queue {
            all: self,
            deque,
            stack: Vec::with_capacity(1024),
            steals: 0,
        })
    }
}

/// One worker's tasks.
pub(crate) struct Queue<'a> {
    all: &'a Queues,
    deque: Worker<Task>,
    stack: Vec<Task>,
    pub steals: usize,
}

impl Queue<'_> {
    #[inline(always)]
    pub fn push(&mut self, address: usize) {
        self.stack.push(Task::at(address));
    }

    /// For a condition that is hard to predict.
    #[inline(always)]
    pub fn push_if(&mut self, wanted: bool, address: usize) {
        let length = self.stack.len() + usize::from(wanted);
        self.stack.push(Task::at(address));
        self.stack.truncate(length);
    }

    /// Queues a run of fields in pieces that can be stolen.
    pub fn push_run(&mut self, fields: Range<usize>) {
        if fields.len() > 4 * SECTION_BYTES && self.all.stealers.len() > 1 {
            let section = |start: usize| start..fields.end.min(start + SECTION_BYTES);
            fields.clone().step_by(SECTION_BYTES).for_each(|start| self.all.sections.push(section(start)));
        } else {
            self.push_pieces(fields);
        }
    }

    fn push_pieces(&mut self, fields: Range<usize>) {
        let piece = |start: usize| Task(start | RUN_BYTES.min(fields.end - start) << RUN_SHIFT);
        self.stack.extend(fields.clone().step_by(RUN_BYTES).rev().map(piece));
    }

    pub fn adopt(&mut self, mut tasks: Vec<Task>) {
        if self.stack.len() < tasks.len() {
            std::mem::swap(&mut self.stack, &mut tasks);
        }
        self.stack.append(&mut tasks);
    }

    /// Offers the oldest tasks, which tend to be the biggest, if someone wants work.
    #[inline]
    fn share(&mut self) {
        if self.all.termination.has_idle_workers() && self.stack.len() > 1 && self.deque.is_empty() {
            for index in 0..(self.stack.len() / 2).min(MOST_SHARED) {
                self.deque.push(self.stack.swap_remove(index));
            }
        }
    }

    fn take_public(&mut self) -> bool {
        self.stack.extend(std::iter::from_fn(|| self.deque.pop()));
        !self.stack.is_empty()
    }

    fn take_section(&mut self) -> bool {
        let attempt = std::iter::repeat_with(|| self.all.sections.steal()).find(|attempt| !attempt.is_retry());
        attempt.and_then(|attempt| attempt.success()).map(|fields| self.push_pieces(fields)).is_some()
    }

    /// Waits for tasks to steal. Returns false when the phase is over.
    fn find_work(&mut self) -> bool {
        if self.take_public() || self.take_section() {
            return true;
        }
        let (all, backoff) = (self.all, Backoff::among(self.all.stealers.len()));
        let find = || {
            let victim = all.stealers.iter().find(|stealer| !stealer.is_empty());
            (victim.is_some() || !all.sections.is_empty()).then_some(victim)
        };
        let steal = |victim: Option<&Stealer<Task>>| match victim {
            Some(victim) => victim.steal_batch_with_limit(&self.deque, MOST_SHARED).is_success() && self.take_public(),
            None => self.take_section(),
        };
        let has_stolen = all.termination.seek(find, steal, || backoff.wait());
        self.steals += usize::from(has_stolen);
        has_stolen
    }

    /// Leaves the phase early, with the tasks that are not done.
    fn abandon(&mut self) -> Vec<Task> {
        self.take_public();
        while self.take_section() {}
        self.all.termination.leave();
        std::mem::take(&mut self.stack)
    }
}

/// The loop that the tracing engines share. Tasks pass through a short first-in, first-out pipeline, so that memory is
/// fetched well before it is needed (Cher, Hosking and Vijaykumar, 2004).
pub(crate) trait Drain<'a> {
    const TASKS_ARE_OBJECTS: bool;

    fn queue(&mut self) -> &mut Queue<'a>;
    /// Called as a task enters the pipeline.
    fn prefetch(&self, address: usize);
    /// Called halfway, when what `prefetch` asked for has arrived and can show what else to fetch.
    fn prefetch_more(&self, address: usize);
    fn process(&mut self, address: usize);
    fn process_run(&mut self, fields: Range<usize>);

    /// Whether to stop with work left.
    #[inline(always)]
    fn interrupted(&self) -> bool {
        false
    }

    /// Empties the private stack. Returns false if interrupted.
    #[inline(never)]
    fn drain(&mut self) -> bool {
        let (mut pipeline, mut entered, mut halfway, mut left) = ([0; PIPELINE], 0usize, 0usize, 0usize);
        loop {
            while entered - left < PIPELINE
                && let Some(Task(task)) = self.queue().stack.pop()
            {
                let (start, bytes) = (task & ((1 << RUN_SHIFT) - 1), task >> RUN_SHIFT);
                if bytes == 0 {
                    self.prefetch(task);
                    if Self::TASKS_ARE_OBJECTS && entered - left < PIPELINE / 4 {
                        // A list leaves the pipeline empty, but its nodes usually lie at regular distances.
                        let earlier = pipeline[entered.wrapping_sub(STRIDE_PERIOD) % PIPELINE];
                        prefetch(task.wrapping_add(task.wrapping_sub(earlier)));
                    }
                    pipeline[entered % PIPELINE] = task;
                    entered += 1;
                } else {
                    self.queue().share();
                    self.process_run(start..start + bytes);
                    if self.interrupted() {
                        break;
                    }
                }
            }
            if left == entered {
                return self.queue().stack.is_empty();
            }
            while halfway < left + (entered - left) / 2 {
                self.prefetch_more(pipeline[halfway % PIPELINE]);
                halfway += 1;
            }
            self.process(pipeline[left % PIPELINE]);
            left += 1;
            halfway = halfway.max(left);
            if left.is_multiple_of(SHARE_INTERVAL) {
                self.queue().share();
                if self.interrupted() {
                    (left..entered).for_each(|waiting| self.queue().push(pipeline[waiting % PIPELINE]));
                    return false;
                }
            }
        }
    }

    /// Works and steals until the phase is over. Returns the tasks that an interruption left.
    fn finish(&mut self) -> Vec<Task> {
        loop {
            if !self.drain() {
                return self.queue().abandon();
            }
            if !self.queue().find_work() {
                return Vec::new();
            }
        }
    }
}
