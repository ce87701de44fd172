//! The heap and its collectors.
//!
//! One region-based heap serves every collector; each is a policy over the same engines. This crate knows nothing of
//! classes, frames or threads: a [`Shape`] describes objects, and the [`Vm`] trait supplies roots and safepoints.

mod access;
mod allocate;
pub mod barrier;
mod budget;
mod collector;
mod config;
mod encoding;
mod engine;
mod heap;
mod inspect;
pub mod low;
mod memory;
mod mutator;
mod object;
mod protocols;
mod satb;
mod shape;
mod slot_pool;
mod slots;
mod space;
mod system;
mod usage;
mod verify;
mod vm;
mod warm;
mod work;

pub use barrier::Barriers;
pub use collector::CyclePoint;
pub use config::{Collector, ConfigError, Machine, Settings};
pub use encoding::RefEncoding;
pub use heap::Heap;
pub use mutator::Mutator;
pub use object::{
    ELEMENTS_OFFSET, FIELDS_OFFSET, HUB_OFFSET, LENGTH_OFFSET, LOCK_OFFSET, OBJECT_ALIGNMENT, Obj, Primitive,
};
pub use shape::{MirrorFields, ReferenceKind, Shape, ShapeKind};
pub use slots::{Slot, SlotSet, Strength};
pub use usage::{Cause, Collection, CollectorStats, PoolUsage, SurvivorTarget, Usage};
pub use vm::{ReferenceLayout, Roots, Vm};
