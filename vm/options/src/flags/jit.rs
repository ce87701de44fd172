//! The flags of the compiler and the code cache.

use super::{G, M};
use crate::table::flags;

flags! {
    /// Flags of the compiler.
    JitFlags in jit;

    /// Profile in a quick first tier before optimising.
    TieredCompilation tiered_compilation: bool = true;
    /// Highest tier, in HotSpot's numbers: 0 interprets, 1 to 3 stop at the first tier, 4 optimises.
    TieredStopAtLevel tiered_stop_at_level: u32 = 4, 0..=4;
    /// Calls after which a method is compiled.
    CompileThreshold compile_threshold: Option<u32> = None, 0..=G;
    /// Calls of first-tier code after which a method is optimised.
    Tier4InvocationThreshold tier4_invocation_threshold: Option<u32> = None, 1..=G;
    /// Compile while the program runs on (`-Xbatch` turns it off).
    BackgroundCompilation background_compilation: bool = true;
    /// Compiler threads.
    CICompilerCount ci_compiler_count: Option<u32> = None, 1..=256;
    /// Largest size of the code cache.
    ReservedCodeCacheSize reserved_code_cache_size: usize = 240 << 20, M..=2 * G;
    /// Enter compiled code in the middle of a hot loop.
    UseOnStackReplacement use_on_stack_replacement: bool = true;
    /// Let the processor find null references, by faulting.
    ImplicitNullChecks implicit_null_checks: bool = true;
    /// Inline calls.
    Inline inline: bool = true;
    /// Remove allocations and locks of objects that do not escape.
    DoEscapeAnalysis do_escape_analysis: bool = true;
    /// The most bytes in the vectors of compiled loops: 64, 32, or less for none.
    MaxVectorSize max_vector_size: u32 = 64;
    /// Keep compiled code and profiles in the start-up cache.
    CacheCompiledCode cache_compiled_code: bool = true;
    /// `exclude`, `dontinline` or `print`, a comma, and a pattern such as `java.lang.String::index*`.
    CompileCommand compile_command: Vec<String> = Vec::new();
    /// A file with one such command on each line. `#` starts a comment.
    CompileCommandFile compile_command_file: String = String::new();

    /// Print a line for each compilation.
    PrintCompilation print_compilation: bool = false;
    /// Print the IR of each compilation.
    PrintIR print_ir: bool = false;
    /// Print the machine code of each compilation.
    PrintAssembly print_assembly: bool = false;
    /// Name generated code in `/tmp/perf-PID.map`, for `perf`.
    WritePerfMap write_perf_map: bool = false;
    /// For testing: deoptimise at every Nth call from compiled code into the VM. Zero means never.
    DeoptimizeEvery deoptimize_every: u32 = 0;
    /// For testing: deoptimise the frames of all threads at this interval, in microseconds. Zero means never.
    DeoptimizeInterval deoptimize_interval: u32 = 0;
}
