//! Running a phase on several workers: the gang, work stealing, and termination.

mod gang;
mod queues;

pub(crate) use gang::{Claims, Gang};
pub(crate) use queues::{Drain, Queue, Queues, Task};
