//! The `intrinsics` crate.
