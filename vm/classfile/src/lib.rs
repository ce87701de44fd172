//! Reads class files (JVMS chapter 4) without copying them, and analyses their bytecode.
//!
//! Names are modified UTF-8 slices of the class bytes. Every view is `Copy`, and can be rebuilt from the bytes and
//! the table of offsets that parsing made. This crate knows nothing of a running VM.

mod access;
mod annotation;
mod attribute;
mod bytes;
mod check;
mod class;
mod code;
mod descriptor;
mod effect;
mod error;
mod flow;
mod instruction;
mod liveness;
mod member;
pub mod mutf8;
pub mod names;
mod null_pointer;
pub mod op;
mod pool;
mod reference_map;
mod slot_set;

pub use access::Access;
pub use annotation::{Annotation, Annotations};
pub use attribute::{
    Attribute, Attributes, BootstrapMethod, EnclosingMethod, InnerClass, MethodParameter, RecordComponent,
};
pub use bytes::Indices;
pub use class::{ClassFile, ClassView, ParseOptions, Version};
pub use code::{Code, Handler, LineNumber, LocalVariable};
pub use descriptor::{BasicType, FieldType, MethodDescriptor, Parameters};
pub use effect::{Signature, StackEffect};
pub use error::{ErrorKind, FormatError};
pub use flow::{Block, ControlFlow};
pub use instruction::{Instruction, Instructions, Switch};
pub use liveness::Liveness;
pub use member::{FieldInfo, MemberInfo, MethodInfo};
pub use null_pointer::describe_null_pointer;
pub use pool::{Constant, DynamicRef, MemberRef, Pool, RefKind, Tag};
pub use reference_map::{FrameMap, ReferenceMaps};
pub use slot_set::SlotSet;
