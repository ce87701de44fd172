//! Looking into a running VM: the management beans, attach commands, counters, and thread and heap dumps.
//!
//! The clients are the JDK's own tools. No other part of the VM knows this crate: the launcher plugs in
//! [`Tools`], and libmanagement calls `JVM_GetManagement`.

mod attach;
mod commands;
mod counters;
mod flags;
mod heap;
mod management;
mod memory_map;
mod pools;
mod profiler;
mod safepoints;
mod threads;

use roya_runtime::{Res, Thread, vm};
use roya_threads::ThreadState;

/// Receives the VM's events.
pub struct Tools;

impl roya_jdk::Services for Tools {
    fn created(&self, t: &Thread) -> Result<(), String> {
        roya_jvmti::load_at_start(t)
    }

    fn started(&self, t: &Thread) -> Res<()> {
        safepoints::observe();
        management::mark_started();
        roya_runtime::heap::AFTER_COLLECTION.get_or_init(|| {
            || {
                pools::collection_finished();
                roya_jvmti::collection_finished();
            }
        });
        let options = vm().options;
        if options.service.use_perf_data && !options.service.perf_disable_shared_mem {
            counters::start();
        }
        attach::remove_stale_socket();
        // With no SIGQUIT to ask for it, the listener has to be there already.
        if options.runtime.reduce_signal_usage {
            attach::listen(t)?;
        }
        if options.properties.iter().any(|(name, _)| name.starts_with("com.sun.management")) {
            management::call_agent(t, "startAgent")?;
        }
        if options.service.profile {
            profiler::start();
        }
        roya_jvmti::vm_init(t);
        Ok(())
    }

    fn quit_signalled(&self, t: &Thread) -> Res<()> {
        if attach::is_requested() {
            return attach::listen(t);
        }
        roya_log::print(format_args!("{}Heap\n{}\n", threads::dump(t, false), pools::describe()));
        Ok(())
    }

    fn out_of_memory(&self, _: &Thread, message: &str) {
        if flags::value("HeapDumpOnOutOfMemoryError") == "true" {
            let report = heap::dump_with_report(&heap::default_dump_path(&flags::value("HeapDumpPath")), false);
            roya_log::print(format_args!("java.lang.OutOfMemoryError: {message}\n{report}"));
            roya_log::flush();
        }
    }

    fn attend(&self, t: &Thread) {
        profiler::attend(t);
    }

    fn thread_started(&self, t: &Thread) {
        roya_jvmti::thread_started(t);
    }

    fn thread_ending(&self, t: &Thread) {
        roya_jvmti::thread_ending(t);
        management::thread_ending(t);
    }

    fn environment(&self, version: i32) -> Option<*mut std::ffi::c_void> {
        roya_jvmti::environment(version)
    }

    fn exiting(&self) {
        if let Some(t) = Thread::current().filter(|t| t.control().state() == ThreadState::Running) {
            roya_jvmti::vm_death(t);
        }
        if let Some(profile) = profiler::stop(None) {
            roya_log::print(format_args!("{profile}"));
        }
        counters::stop();
        attach::stop();
    }
}
