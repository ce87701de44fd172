//! The `regalloc` crate.
