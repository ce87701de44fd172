//! The heart of the VM: loaders, classes, linking, objects, threads, frames and exceptions.
//!
//! Rust code holds objects by [`Local`] handles, which stay valid across collections, and throws by returning
//! `Err(`[`Thrown`]`)`. Anything that takes a [`Thread`] may reach a safepoint unless it says otherwise.
//!
//! This crate does not know the compiler, JNI or how a JDK boots: they come as a [`Compiler`] and as [`Hooks`].
//! Agents come as an [`Observer`].

mod calls;
pub mod class;
pub mod continuations;
mod entries;
pub mod exceptions;
pub mod frames;
mod handles;
pub mod heap;
mod interpreted;
mod known;
pub mod link;
pub mod loader;
pub mod metaspace;
mod monitors;
mod natives;
mod objects;
mod observer;
mod platform_thread;
pub mod strings;
mod thread;
mod value;
mod vm;

pub use class::{Class, ClassRef, Field, FieldRef, Method, MethodId, MethodRef};
pub use entries::raise;
pub use exceptions::{Problem, Res, Thrown};
pub use handles::{Global, HandleMark, Local, obj_from_bits};
pub use known::{Known, known};
pub use loader::{Loader, LoaderRef, Module, ModuleRef};
pub use natives::{Args, native};
pub use objects::wrapper_name;
pub use observer::{OBSERVER, Observer};
pub use platform_thread::PlatformThread;
pub use roya_home::Release;
pub use thread::{Status, Thread};
pub use value::Value;
pub use vm::{Compiler, Hooks, Vm, fail_to_start, release, vm};
