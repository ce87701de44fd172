//! The `gc` crate.
