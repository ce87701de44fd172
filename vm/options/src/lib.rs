//! The `options` crate.
