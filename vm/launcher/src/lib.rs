//! The two fronts of the VM: the `roya` executable, which takes `java`'s command line, and `JNI_CreateJavaVM`.
//!
//! This is where the parts of the VM are put together. Nothing depends on it but the root package.

mod argument_file;
mod command_line;
mod create;
mod embedding;
mod launch;

pub use launch::main;

#[global_allocator]
static ALLOCATOR: roya_jit::Recycler = roya_jit::Recycler;
