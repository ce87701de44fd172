//! The flags of monitoring and diagnosis.

use crate::table::flags;

flags! {
    /// Flags of monitoring and diagnosis.
    ServiceFlags in service;

    /// Publish counters for `jps` and `jstat`.
    UsePerfData use_perf_data: bool = true;
    /// Keep the counters out of `/tmp`.
    PerfDisableSharedMem perf_disable_shared_mem: bool = false;
    /// Sample the whole run, and print a profile at exit (`-Xprof`).
    Profile profile: bool = false;
    /// Where the flame graph of a profile goes. `%p` is the process id.
    ProfileFile profile_file: String = "profile-%p.svg".into();
    /// Refuse `jcmd`, `jstack` and `jmap`.
    DisableAttachMechanism disable_attach_mechanism: bool = false;
    /// Let tools load agents into the running VM. From JDK 21 that prints a warning, unless this flag is given.
    EnableDynamicAgentLoading enable_dynamic_agent_loading: bool = true;
    /// Dump the heap at the first `OutOfMemoryError`.
    HeapDumpOnOutOfMemoryError heap_dump_on_out_of_memory_error: bool = false;
    /// File or directory for that dump.
    HeapDumpPath heap_dump_path: Option<String> = None;
}
