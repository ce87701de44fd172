//! The `jdk` crate.
