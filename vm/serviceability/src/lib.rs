//! The `serviceability` crate.
