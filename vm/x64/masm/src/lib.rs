//! The `masm` crate.
