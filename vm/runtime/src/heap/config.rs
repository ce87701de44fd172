//! What the machine offers the heap, and what the heap's flags came to.

use std::path::Path;
use std::sync::OnceLock;

use roya_gc::{Collector, Machine, Settings};
use roya_options::options;

/// The processors that the VM may use, under a container's quota too.
pub fn processors() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| match options().threads.active_processor_count {
        count @ 1.. => count as usize,
        _ if options().runtime.use_container_support => num_cpus::get(),
        _ => allowed_processors(),
    })
}

/// Those that the process may run on, whatever its quota.
fn allowed_processors() -> usize {
    // SAFETY: the set is plain data, of the size that the kernel is told.
    let count = unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set);
        libc::CPU_COUNT(&set)
    };
    count.max(1) as usize
}

pub(super) fn machine() -> Machine {
    // SAFETY: `sysconf` has no preconditions.
    let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let limit = options().runtime.use_container_support.then(|| super::container::memory_limit(Path::new("/")));
    let memory_limit = limit.flatten().map(|limit| limit as usize).filter(|&limit| limit < memory);
    Machine { memory, memory_limit, processors: processors() }
}

/// Whether the process has less than the machine's memory or processors.
pub fn is_confined() -> bool {
    // SAFETY: `sysconf` has no preconditions.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    options().runtime.use_container_support && (machine().memory_limit.is_some() || num_cpus::get() < online)
}

/// What direct buffers may take by default, when the VM has sized the heap to fill a limit.
pub fn direct_memory_budget() -> Option<u64> {
    crate::vm().heap.settings().process_limit.map(|limit| limit as u64 / 8)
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
        ("MinHeapFreeRatio", settings.min_free_percent),
        ("MaxHeapFreeRatio", settings.max_free_percent),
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
