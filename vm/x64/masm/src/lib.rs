//! The x86-64 assembler, and the fast paths that the interpreter and compiled code share.
//!
//! It knows the memory layouts of `roya-abi`, but nothing of bytecode, the compiler's IR or the runtime's types.

mod allocation;
mod assembler;
mod call_site;
pub mod continuations;
mod disassembler;
mod instructions;
pub mod layout;
mod locking;
mod macro_assembler;
mod operand;
mod references;
mod stubs;
mod subtyping;

pub use assembler::{Assembler, Label};
pub use call_site::CallSite;
pub use disassembler::{FieldKind, disassemble, wide_fields};
pub use iced_x86::{Code, Register};
pub use instructions::{Alu, Shift};
pub use layout::STUB_RESULT;
pub use macro_assembler::{MacroAssembler, Target};
pub use operand::Size::{B, D, Q, W};
pub use operand::*;
pub use stubs::{Deoptimizer, StackImage, Stubs, install, saved_register, set_deoptimizer};
