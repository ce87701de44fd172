//! Atomics, locks, futexes and fences, which `--cfg loom` swaps for loom's. Protocols import them
//! from here, so that the models in `stress/` check the code that ships.

#[cfg(loom)]
mod model;
#[cfg(not(loom))]
mod native;

#[cfg(loom)]
pub use model::*;
#[cfg(not(loom))]
pub use native::*;

pub use std::sync::atomic::Ordering;

/// `ordering`, or `Relaxed` in a model run that weakens the step called `name`.
#[inline(always)]
pub fn ordered(name: &str, ordering: Ordering) -> Ordering {
    if weakened(name) { Ordering::Relaxed } else { ordering }
}
