//! The `codegen` crate.
