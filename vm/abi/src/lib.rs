//! The `abi` crate.
