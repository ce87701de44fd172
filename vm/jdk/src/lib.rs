//! The VM as one release of the JDK expects it: booting and shutting down, the life of a Java thread, signals,
//! the native methods that the VM supplies (`natives/`, `foreign/`) and the C functions that the JDK's libraries import
//! (`exports/`).
//!
//! This crate does not know the compiler or the tools that watch a VM: they come as arguments of [`boot`].

mod boot;
mod crash;
mod exports;
mod faults;
mod foreign;
mod invocation;
mod natives;
mod properties;
mod services;
mod shutdown;
mod signals;
mod substitutes;
pub mod suspension;
pub mod threads;

pub use boot::boot;
pub use invocation::java_vm;
pub use properties::{VM_NAME, VM_VERSION, all as vm_properties, vm_info};
pub use services::Services;
pub use shutdown::{destroy, halt};
pub use signals::exchange_handler;
