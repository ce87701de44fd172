//! The `interpreter` crate.
