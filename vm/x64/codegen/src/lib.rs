//! The compiler's back end for x86-64: turns a graph into machine code and its metadata.
//!
//! It knows no runtime type: an [`Environment`] names the stubs and functions that code may call.
//!
//! | Step | Module |
//! |---|---|
//! | Choose instructions and describe their operands | `select`, which builds `lir` |
//! | Allocate registers | the `roya-regalloc` crate |
//! | Order the blocks | `layout` |
//! | Encode, with slow paths and deoptimisation exits out of line | `emit` |
//! | Describe each safepoint | `metadata` |

mod emit;
mod layout;
mod lir;
mod machine;
mod metadata;
mod select;

use roya_abi::VmEntry;
use roya_code::Assembly;
use roya_compiler::ir::{Graph, Runtime};
use roya_masm::{Stubs, Target};

pub use machine::Cpu;

/// What generated code may rely on.
#[derive(Clone, Copy)]
pub struct Environment {
    pub target: Target,
    pub stubs: Stubs,
    pub cpu: Cpu,
    /// Whether a signal handler sends faults near address zero to their continuations.
    pub implicit_null_checks: bool,
    /// The function behind each runtime call. It receives the node's arguments after the thread.
    pub runtime: fn(Runtime) -> VmEntry,
    /// Called, with registers saved, when a tick's counter runs out: with 0 at an entry and 1 in a loop. Never throws.
    pub tick: VmEntry,
}

/// Generates the code of a graph.
///
/// # Safety
/// The graph's hubs and methods stay loaded meanwhile.
pub unsafe fn generate(graph: &Graph, environment: &Environment) -> Assembly {
    let lir = select::select(graph, environment);
    let allocation = roya_regalloc::allocate(&lir.function, &machine::MACHINE);
    let layout = layout::arrange(graph, &lir, &allocation);
    emit::emit(graph, environment, &lir, &allocation, &layout)
}
