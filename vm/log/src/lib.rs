//! The `log` crate.
