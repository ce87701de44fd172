//! The `stress` crate.
