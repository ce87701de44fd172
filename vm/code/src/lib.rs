//! The `code` crate.
