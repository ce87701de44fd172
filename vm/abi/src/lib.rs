//! The data that generated code and the runtime share: plain `#[repr(C)]` blocks, the table of
//! runtime entry points, and the results of linking.
//!
//! It knows no instruction set, and nothing of how classes are loaded. Code generators take their
//! offsets from these types with `offset_of!`, so the two sides cannot drift apart.

mod entries;
mod hub;
mod linkage;
mod method;
mod thread;

pub use entries::{Entries, Fault, JdkLayout, LeafEntry, VmEntry};
pub use hub::{DISPLAY_DEPTH, Hub, HubFlags};
pub use linkage::{Dispatch, FieldKind, Resolved};
pub use method::{MethodBlock, MethodFlags, NativeEntry};
pub use thread::{ARGUMENT_REGISTERS, MAX_ARGUMENT_SLOTS, ThreadBlock};

/// The address of metadata, a root slot or generated code. All of them lie below 2 GB.
pub type LowAddress = u32;

/// The [`LowAddress`] of a value that was placed in low memory.
pub fn low_address<T>(value: &T) -> LowAddress {
    let address = std::ptr::from_ref(value) as usize;
    debug_assert!(address < 1 << 31, "metadata outside low memory");
    address as LowAddress
}
