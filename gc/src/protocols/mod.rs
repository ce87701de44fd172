//! The collector's races, kept apart from raw memory so that the loom models in `stress/` can include them.
//! They use nothing but `roya_sync::facade`.

pub(crate) mod forwarding;
mod satb_queue;
mod termination;

pub(crate) use satb_queue::SatbQueue;
pub(crate) use termination::Termination;
