//! The heap's flags, and what the machine offers.

use std::sync::OnceLock;

use roya_gc::HeapConfig;
use roya_options::Options;

/// The processors that the VM may use, under a container's quota too.
pub fn processors() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    let given = || roya_options::options().threads.active_processor_count;
    *COUNT.get_or_init(|| given().map_or_else(num_cpus::get, |count| count as usize))
}

fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub(super) fn heap_config(options: &Options) -> HeapConfig {
    let flags = &options.gc;
    let bytes = |size: Option<usize>| size.map(|size| size as u64);
    let number = |count: Option<u32>| count.map(u64::from);
    let nonzero = |count: u64| Some(count).filter(|&count| count != 0);
    HeapConfig {
        physical_memory: bytes(flags.max_ram).unwrap_or_else(physical_memory),
        processors: processors(),
        use_serial_gc: flags.use_serial_gc,
        use_par_new_gc: flags.use_par_new_gc,
        use_parallel_gc: flags.use_parallel_gc,
        use_parallel_old_gc: flags.use_parallel_old_gc,
        use_conc_mark_sweep_gc: flags.use_conc_mark_sweep_gc,
        use_g1_gc: flags.use_g1_gc,
        parallel_gc_threads: number(flags.parallel_gc_threads),
        conc_gc_threads: number(flags.conc_gc_threads),
        initial_heap_size: bytes(flags.initial_heap_size),
        max_heap_size: bytes(flags.max_heap_size),
        new_size: bytes(flags.new_size),
        max_new_size: bytes(flags.max_new_size),
        new_ratio: number(flags.new_ratio),
        survivor_ratio: number(flags.survivor_ratio),
        max_tenuring_threshold: number(flags.max_tenuring_threshold),
        use_compressed_oops: Some(flags.use_compressed_oops),
        use_tlab: Some(flags.use_tlab),
        max_gc_pause_millis: number(flags.max_gc_pause_millis),
        disable_explicit_gc: Some(flags.disable_explicit_gc),
        class_unloading: Some(options.runtime.class_unloading),
        verify_before_gc: Some(flags.verify_before_gc),
        verify_after_gc: Some(flags.verify_after_gc),
        gc_a_lot_interval: nonzero(flags.collect_every.into()),
        evacuation_failure_a_lot_interval: nonzero(flags.evacuation_failure_every.into()),
        ..HeapConfig::default()
    }
}
