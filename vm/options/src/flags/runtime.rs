//! The flags of the runtime and the launcher.

use super::G;
use crate::table::flags;

flags! {
    /// Flags of class loading, errors and the options themselves.
    RuntimeFlags in runtime;

    /// Class metadata at which a collection first looks for classes to unload.
    MetaspaceSize metaspace_size: usize = 21 << 20;
    /// Limit on class metadata.
    MaxMetaspaceSize max_metaspace_size: usize = usize::MAX;
    /// Unload classes whose loader is unreachable (`-Xnoclassgc` turns it off).
    ClassUnloading class_unloading: bool = true;
    /// Limit on direct buffers. The default is the largest size of the heap.
    MaxDirectMemorySize max_direct_memory_size: Option<usize> = None;
    /// Heed the limits of the process's control group on memory and processors.
    UseContainerSupport use_container_support: bool = true;
    /// Verify classes that the boot loader did not define (`-Xverify:none` turns it off).
    BytecodeVerificationRemote bytecode_verification_remote: bool = true;
    /// Verify the boot loader's classes too (`-Xverify:all`).
    BytecodeVerificationLocal bytecode_verification_local: bool = false;
    /// Check the arguments of JNI functions (`-Xcheck:jni`).
    CheckJNICalls check_jni_calls: bool = false;
    /// Accept classes that use preview features (`--enable-preview`).
    EnablePreview enable_preview: bool = false;
    /// Run `finalize` methods (`--finalization=disabled` turns it off).
    Finalization finalization: bool = true;
    /// Use and fill the start-up cache (`-Xshare:off` turns it off).
    UseSharedSpaces use_shared_spaces: bool = true;
    /// Pad `@Contended` fields only in the JDK's own classes.
    RestrictContended restrict_contended: bool = true;
    /// Store Latin-1 strings in one byte per character.
    CompactStrings compact_strings: bool = true;
    /// Largest `Integer` that boxing caches.
    AutoBoxCacheMax auto_box_cache_max: Option<u32> = None, 0..=2 * G - 1;
    /// Frames in the stack trace of an exception. Zero means all.
    MaxJavaStackTraceDepth max_java_stack_trace_depth: u32 = 1024, 0..=G;
    /// Say what was null in a `NullPointerException`.
    ShowCodeDetailsInExceptionMessages show_code_details_in_exception_messages: bool = true;
    /// Show the frames of lambdas and method handles in stack traces.
    ShowHiddenFrames show_hidden_frames: bool = false;
    /// Leave SIGINT, SIGTERM, SIGHUP and SIGQUIT alone (`-Xrs`).
    ReduceSignalUsage reduce_signal_usage: bool = false;

    /// Exit with status 3 at the first `OutOfMemoryError`.
    ExitOnOutOfMemoryError exit_on_out_of_memory_error: bool = false;
    /// Write a crash report and abort at the first `OutOfMemoryError`.
    CrashOnOutOfMemoryError crash_on_out_of_memory_error: bool = false;
    /// Shell commands to run at the first `OutOfMemoryError`. `%p` is the process id.
    OnOutOfMemoryError on_out_of_memory_error: Vec<String> = Vec::new();
    /// Where a crash report goes. `%p` is the process id.
    ErrorFile error_file: String = "hs_err_pid%p.log".into();

    /// Print every flag with its value at the start.
    PrintFlagsFinal print_flags_final: bool = false;
    /// Print the flags that the user or the VM set.
    PrintCommandLineFlags print_command_line_flags: bool = false;
    /// Skip unknown options instead of refusing them.
    IgnoreUnrecognizedVMOptions ignore_unrecognized_vm_options: bool = false;
}
