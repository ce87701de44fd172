//! The `threads` crate.
