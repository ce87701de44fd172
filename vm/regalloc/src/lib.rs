//! Register allocation for SSA programs. It knows no instruction set and no IR: a client describes
//! its instructions as lists of [`Operand`]s and gets back a [`Location`] for each, the [`Move`]s
//! to insert, and a [`StackMap`] for each safepoint.
//!
//! The allocator is a linear scan of the second-chance kind (Traub, Holloway and Smith) that
//! follows control flow. It visits each block once, in reverse postorder, starting from the
//! registers of its most frequent predecessor, so a value is split wherever it is evicted, its
//! lifetime holes cost nothing, and what happens on a cold path is repaired on that path. It evicts
//! the value whose next use is farthest (Belady, made global after Braun and Hack).
//!
//! | Step | Module |
//! |---|---|
//! | Find loops, live values and distances to next uses | `loops`, `liveness` |
//! | Choose the registers at each block's entry | `joins` |
//! | Choose the registers of each instruction | `scan`, `hints` |
//! | Place spill stores, share stack slots, build stack maps | `finish`, `slots` |
//! | Order the moves of an edge or a call | `moves` |

mod allocation;
mod finish;
mod function;
mod hints;
mod joins;
mod liveness;
mod loops;
mod moves;
mod registers;
mod scan;
mod slots;

pub use allocation::{Allocation, Location, Move, StackMap};
pub use function::{Constraint, Function, Kind, Operand, Role, VReg};
pub use registers::{Machine, Reg, RegSet};

/// Assigns a location to every operand of `function`.
///
/// # Panics
/// If an instruction needs more registers at once than `machine` has.
pub fn allocate(function: &Function, machine: &Machine) -> Allocation {
    let flow = loops::Flow::new(function);
    let liveness = liveness::Liveness::new(function, &flow);
    let plan = scan::Scan::new(function, machine, &flow, &liveness).run();
    finish::finish(function, &flow, &liveness, plan)
}
