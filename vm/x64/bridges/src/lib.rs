//! Generated stubs between Java's calling convention and the System V x86-64 one, each for one signature.
//!
//! This crate is told where each value goes. It knows neither JNI's functions nor the JDK's linker classes.

mod buffered;
mod downcall;
mod frame;
mod jni;
mod moves;
mod space;
mod transitions;
mod upcall;

pub use buffered::BufferLayout;
pub use downcall::{ForeignSignature, Role, link_to_native};
pub use jni::{BORROWED_TAG, JniSignature, TAG_MASK};
pub use moves::Place;
pub use roya_masm::{Reg, Xmm};
pub use space::Stub;
pub use upcall::UpcallBody;
