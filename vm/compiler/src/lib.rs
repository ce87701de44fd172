//! Turns a method's bytecode into optimised SSA, for both tiers.
//!
//! It knows neither the runtime, which answers its questions through [`Host`], nor any instruction set.

mod build;
pub mod host;
pub mod ir;
mod parse;
mod passes;
pub mod profile;

pub use host::{ClassId, Host, MethodId, ObjectId};
pub use profile::Profile;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tier {
    /// Tier 1 without profiling, for when no tier follows.
    Baseline,
    /// Tier 1. Its ticks count down the 32-bit words at these addresses.
    Profiling { entry_counter: u32, loop_counter: u32 },
    /// Tier 2.
    Optimizing,
}

/// What to compile.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub method: MethodId,
    pub tier: Tier,
    /// For on-stack replacement: the loop header to enter at, with an empty operand stack.
    pub osr_bci: Option<u32>,
    /// How often the method's code of this tier has been thrown away after traps. The compiler speculates less as
    /// this grows.
    pub recompilations: u32,
    pub escape_analysis: bool,
    /// Whether to keep the IR's text after each pass, and the inlining decisions, in [`Compiled::log`].
    pub trace: bool,
}

pub struct Compiled {
    pub graph: ir::Graph,
    /// For [`Tier::Profiling`]: what [`Host::profile`] is to return from now on.
    pub profile: Option<Profile>,
    pub log: String,
}

/// Why a method stays in the tier it is in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Bailout(pub &'static str);

/// Compiles a method whose class has been verified.
pub fn compile(host: &dyn Host, request: &Request) -> Result<Compiled, Bailout> {
    let mut compiled = parse::parse(host, request)?;
    passes::run(host, request, &mut compiled);
    Ok(compiled)
}
