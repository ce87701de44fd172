//! The `jni` crate.
