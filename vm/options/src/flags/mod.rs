//! The table of `-XX` flags, one section to a file. A row's comment is its help text.

mod gc;
mod jit;
mod runtime;
mod service;
mod threads;

pub use gc::GcFlags;
pub use jit::JitFlags;
pub use runtime::RuntimeFlags;
pub use service::ServiceFlags;
pub use threads::ThreadFlags;

const K: u64 = 1 << 10;
const M: u64 = 1 << 20;
const G: u64 = 1 << 30;
const T: u64 = 1 << 40;
