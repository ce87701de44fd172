//! The flags of threads and locks.

use super::M;
use crate::table::flags;

flags! {
    /// Flags of threads, safepoints and monitors.
    ThreadFlags in threads;

    /// Stack of a Java thread in kilobytes (`-Xss` takes bytes). Zero means the default.
    ThreadStackSize thread_stack_size: usize = 1024, 0..=M;
    /// Processors to assume, instead of the machine's or the container's. Zero and -1 leave it to those.
    ActiveProcessorCount active_processor_count: i32 = -1, -1..=1 << 16;
    /// Let the first thread that locks an object lock it again without atomic instructions.
    UseBiasedLocking use_biased_locking: bool = true;
    /// Name the threads that have not reached a safepoint in time.
    SafepointTimeout safepoint_timeout: bool = false;
    /// The time that `SafepointTimeout` allows, in milliseconds.
    SafepointTimeoutDelay safepoint_timeout_delay: u64 = 10_000;
}
