//! Where compiled methods live, and what the VM knows about each point at which one can stop.
//!
//! The back end fills a [`MetadataBuilder`] and hands over an [`Assembly`]; the [`CodeCache`] places it; stack walkers
//! and the deoptimiser read it back through a [`CompiledFrame`]. This crate knows neither classes nor instructions:
//! methods, hubs and root slots are 32-bit addresses, and registers are numbers.

mod builder;
mod cache;
mod frame;
mod metadata;
mod method;
mod ranges;
mod saving;
mod state;
mod varint;

pub use builder::{MetadataBuilder, RECORDS_POSITIONS, ScopeId};
pub use cache::{CodeCache, find};
pub use frame::{CompiledFrame, ORIGINAL_PC_OFFSET, original_pc, redirect_target, set_redirect_target};
pub use metadata::{Metadata, Safepoint, Scope, Scopes};
pub use method::{Assembly, CompiledMethod, Identity, Relocation};
pub use ranges::RangeAllocator;
pub use state::{Field, Lock, Register, Resume, ScopeState, Speculation, State, Value, VirtualObject, Width};
pub use varint::{Reader, Writer};
