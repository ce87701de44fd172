//! The four engines and what they share. Each is parallel, and runs on one worker for the serial collectors.

pub(crate) mod compact;
pub(crate) mod evacuate;
pub(crate) mod mark;
pub(crate) mod references;
pub(crate) mod sweep;

use crate::slots::Chunk;
use crate::space::{OldAllocator, RememberedSets};

/// What a worker keeps from one phase to the next.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct WorkerState {
    pub old: OldAllocator,
    pub remembered: RememberedSets,
}

/// Root slots in batches that are worth a claim each.
pub(crate) fn batches<'a>(chunks: &'a [&'static Chunk]) -> impl Iterator<Item = &'a [&'static Chunk]> {
    chunks.chunks(32)
}
