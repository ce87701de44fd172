//! The heap's flags, and what the machine offers.

use std::path::Path;
use std::sync::OnceLock;

use roya_gc::{Collector, HeapConfig, Settings};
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

/// The memory that is the process's alone and that it must not exceed: `MaxRAM`, or its container's limit.
fn memory_limit(options: &Options) -> Option<u64> {
    options.gc.max_ram.map(|bytes| bytes as u64).or_else(container_limit)
}

fn container_limit() -> Option<u64> {
    super::container::memory_limit(Path::new("/")).filter(|&limit| limit < physical_memory())
}

/// Whether the process has less than the machine's memory or processors.
pub fn is_confined() -> bool {
    // SAFETY: `sysconf` has no preconditions.
    container_limit().is_some() || (num_cpus::get() as i64) < unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }
}

/// What direct buffers may take by default, when the VM has sized the heap to fill a limit.
pub fn direct_memory_budget() -> Option<u64> {
    let options = roya_options::options();
    let sized_by_user = options.gc.max_heap_size.is_some() || options.gc.max_ram_percentage.is_some();
    (!sized_by_user).then(|| memory_limit(options)).flatten().map(|limit| limit / 8)
}

pub(super) fn heap_config(options: &Options) -> HeapConfig {
    let flags = &options.gc;
    let bytes = |size: Option<usize>| size.map(|size| size as u64);
    let number = |count: Option<u32>| count.map(u64::from);
    let limit = memory_limit(options);
    HeapConfig {
        physical_memory: limit.unwrap_or_else(physical_memory),
        dedicated_memory: limit.is_some(),
        processors: processors(),
        use_serial_gc: flags.use_serial_gc,
        use_par_new_gc: flags.use_par_new_gc,
        use_parallel_gc: flags.use_parallel_gc,
        use_parallel_old_gc: flags.use_parallel_old_gc,
        use_conc_mark_sweep_gc: flags.use_conc_mark_sweep_gc,
        use_g1_gc: flags.use_g1_gc,
        initial_ram_percentage: flags.initial_ram_percentage,
        max_ram_percentage: flags.max_ram_percentage,
        min_ram_percentage: flags.min_ram_percentage,
        use_transparent_huge_pages: flags.use_transparent_huge_pages,
        use_gc_overhead_limit: flags.use_gc_overhead_limit,
        initial_heap_size: bytes(flags.initial_heap_size),
        max_heap_size: bytes(flags.max_heap_size),
        new_size: bytes(flags.new_size),
        max_new_size: bytes(flags.max_new_size),
        g1_heap_region_size: bytes(flags.g1_heap_region_size),
        parallel_gc_threads: number(flags.parallel_gc_threads),
        conc_gc_threads: number(flags.conc_gc_threads),
        new_ratio: number(flags.new_ratio),
        survivor_ratio: number(flags.survivor_ratio),
        max_tenuring_threshold: number(flags.max_tenuring_threshold),
        max_gc_pause_millis: number(flags.max_gc_pause_millis),
        gc_time_ratio: number(flags.gc_time_ratio),
        initiating_heap_occupancy_percent: number(flags.initiating_heap_occupancy_percent),
        cms_initiating_occupancy_fraction: number(flags.cms_initiating_occupancy_fraction),
        use_dynamic_number_of_gc_threads: Some(flags.use_dynamic_number_of_gc_threads),
        use_compressed_oops: Some(flags.use_compressed_oops),
        use_tlab: Some(flags.use_tlab),
        always_pre_touch: Some(flags.always_pre_touch),
        use_adaptive_size_policy: Some(flags.use_adaptive_size_policy),
        use_cms_initiating_occupancy_only: Some(flags.use_cms_initiating_occupancy_only),
        use_cms_compact_at_full_collection: Some(flags.use_cms_compact_at_full_collection),
        handle_promotion_failure: Some(flags.handle_promotion_failure),
        disable_explicit_gc: Some(flags.disable_explicit_gc),
        explicit_gc_invokes_concurrent: Some(flags.explicit_gc_invokes_concurrent),
        soft_ref_lru_policy_ms_per_mb: Some(flags.soft_ref_lru_policy_ms_per_mb),
        verify_before_gc: Some(flags.verify_before_gc),
        verify_after_gc: Some(flags.verify_after_gc),
        target_survivor_ratio: Some(flags.target_survivor_ratio.into()),
        pretenure_size_threshold: Some(flags.pretenure_size_threshold as u64),
        cms_full_gcs_before_compaction: Some(flags.cms_full_gcs_before_compaction.into()),
        class_unloading: Some(options.runtime.class_unloading),
        gc_a_lot_interval: Some(flags.collect_every.into()),
        full_gc_a_lot_interval: Some(flags.full_collect_every.into()),
        evacuation_failure_a_lot_interval: Some(flags.evacuation_failure_every.into()),
    }
}

/// Makes what the defaults came to visible as the flags' values.
pub(super) fn report(settings: &Settings) {
    use roya_options::chose;
    chose(
        match settings.collector {
            Collector::Serial => "UseSerialGC",
            Collector::ParNew => "UseParNewGC",
            Collector::Parallel => "UseParallelGC",
            Collector::Cms => "UseConcMarkSweepGC",
            Collector::G1 => "UseG1GC",
        },
        true,
    );
    chose("UseCompressedOops", settings.compressed_refs);
    chose("UseGCOverheadLimit", settings.overhead_limit);
    chose("UseTransparentHugePages", settings.huge_pages);
    let numbers = [
        ("InitialHeapSize", settings.initial_heap),
        ("MaxHeapSize", settings.max_heap),
        ("NewSize", settings.min_young),
        ("MaxNewSize", settings.max_young),
        ("SurvivorRatio", settings.survivor_ratio),
        ("MaxTenuringThreshold", settings.max_tenuring_threshold.into()),
        ("G1HeapRegionSize", settings.region_bytes),
        ("ParallelGCThreads", settings.young_workers.max(settings.full_workers)),
        ("ConcGCThreads", settings.concurrent_workers),
        ("GCTimeRatio", settings.gc_time_ratio as usize),
    ];
    let goal = settings.pause_goal.map(|goal| ("MaxGCPauseMillis", goal.as_millis() as usize));
    numbers.into_iter().chain(goal).for_each(|(flag, value)| chose(flag, value));
}
