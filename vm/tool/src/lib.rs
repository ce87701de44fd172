//! The `tool` crate.
