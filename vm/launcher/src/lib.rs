//! The `launcher` crate.
