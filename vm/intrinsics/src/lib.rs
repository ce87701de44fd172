//! Leaf functions that stand in for JDK methods, and the table that says which method each replaces.
//!
//! A leaf reaches no safepoint and throws nothing. It writes no reference, and when its
//! arguments would make the Java method throw, it declines and leaves the call to that method. So this crate knows
//! the layout of objects and nothing else about the VM, and a caller needs no code for any particular leaf.

mod aes;
mod array;
mod base64;
mod bignum;
mod bits;
mod blocks;
mod chacha;
mod checksum;
mod cipher;
mod digest;
mod ghash;
mod leaf;
mod math;
mod memory;
mod montgomery;
mod objects;
mod p256;
mod poly1305;
mod quicksort;
mod scan;
mod sort;
mod string;
#[cfg(test)]
mod tests;
mod transcode;

pub use leaf::{Arg, DECLINED, Effect, Leaf, Output, find};
pub use math::{MATH, drem, frem};
pub use memory::MAY_ALLOCATE;
pub use objects::describe_class;
pub use roya_memory::{copy, copy_masked, fill};
