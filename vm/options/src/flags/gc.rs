//! The flags of the heap and its collectors.

use super::{G, K, M, T};
use crate::table::flags;

flags! {
    /// Flags of the heap and the collectors.
    GcFlags in gc;

    /// Collect with one thread.
    UseSerialGC use_serial_gc: Option<bool> = None;
    /// Collect the young generation in parallel, beside a serial or CMS old generation.
    UseParNewGC use_par_new_gc: Option<bool> = None;
    /// Collect with Parallel Scavenge and Parallel Old.
    UseParallelGC use_parallel_gc: Option<bool> = None;
    /// Compact the old generation in parallel under the Parallel collector.
    UseParallelOldGC use_parallel_old_gc: Option<bool> = None;
    /// Mark and sweep the old generation concurrently.
    UseConcMarkSweepGC use_conc_mark_sweep_gc: Option<bool> = None;
    /// Collect with G1.
    UseG1GC use_g1_gc: Option<bool> = None;
    /// Make G1 the default also on one processor or with little memory.
    AlwaysActAsServerClassMachine always_act_as_server_class_machine: bool = false;
    /// Workers in a pause.
    ParallelGCThreads parallel_gc_threads: Option<u32> = None, 1..=1024;
    /// Workers in concurrent phases. Zero leaves it to the VM.
    ConcGCThreads conc_gc_threads: Option<u32> = None, 0..=1024;
    /// Use fewer workers in small pauses, and never more than there are processors.
    UseDynamicNumberOfGCThreads use_dynamic_number_of_gc_threads: bool = true;

    /// Largest size of the heap (`-Xmx`).
    MaxHeapSize max_heap_size: Option<usize> = None, 2 * M..=16 * T;
    /// Size of the heap at the start (`-Xms`).
    InitialHeapSize initial_heap_size: Option<usize> = None, 0..=16 * T;
    /// Least percentage of a growing heap that is free after the old generation has been collected.
    MinHeapFreeRatio min_heap_free_ratio: Option<u32> = None, 0..=100;
    /// Most percentage that is kept free then. A low one saves memory, and costs more collections.
    MaxHeapFreeRatio max_heap_free_ratio: Option<u32> = None, 0..=100;
    /// Size of the young generation at the start (`-Xmn`).
    NewSize new_size: Option<usize> = None, 0..=16 * T;
    /// Largest size of the young generation (`-Xmn`).
    MaxNewSize max_new_size: Option<usize> = None, 0..=16 * T;
    /// Size of the old generation as a multiple of the young one.
    NewRatio new_ratio: Option<u32> = None, 1..=M;
    /// Size of eden as a multiple of one survivor space.
    SurvivorRatio survivor_ratio: Option<u32> = None, 1..=M;
    /// Memory that the percentages refer to, instead of the machine's or the container's.
    MaxRAM max_ram: Option<usize> = None, 2 * M..=1024 * T;
    /// Largest heap as a percentage of memory: 25 by default, and about 70 under a container's limit or `MaxRAM`.
    MaxRAMPercentage max_ram_percentage: Option<f64> = None, 0..=100;
    /// Largest heap as a percentage of memory, when memory is under about 250 MB.
    MinRAMPercentage min_ram_percentage: Option<f64> = None, 0..=100;
    /// Heap at the start as a percentage of memory.
    InitialRAMPercentage initial_ram_percentage: Option<f64> = None, 0..=100;
    /// Size of a heap region, under every collector.
    G1HeapRegionSize g1_heap_region_size: Option<usize> = None, 0..=32 * M;
    /// Use 32-bit references when the heap allows it.
    UseCompressedOops use_compressed_oops: bool = true;
    /// Allocate from thread-local buffers.
    UseTLAB use_tlab: bool = true;
    /// Touch every page of the initial heap at the start.
    AlwaysPreTouch always_pre_touch: bool = false;
    /// Ask the kernel for huge pages in the heap.
    UseTransparentHugePages use_transparent_huge_pages: Option<bool> = None;

    /// Goal for the length of a pause, in milliseconds.
    MaxGCPauseMillis max_gc_pause_millis: Option<u32> = None, 1..=4 * G - 1;
    /// Goal for the program's time as a multiple of the collector's.
    GCTimeRatio gc_time_ratio: Option<u32> = None;
    /// Resize the generations to meet the pause and time goals.
    UseAdaptiveSizePolicy use_adaptive_size_policy: bool = true;
    /// Most young collections that an object survives before it is promoted.
    MaxTenuringThreshold max_tenuring_threshold: Option<u32> = None, 0..=16;
    /// Percentage of a survivor space that ageing aims to fill.
    TargetSurvivorRatio target_survivor_ratio: u32 = 50, 0..=100;
    /// Objects of at least this many bytes start in the old generation. Zero means none.
    PretenureSizeThreshold pretenure_size_threshold: usize = 0;
    /// Risk a young collection when the old generation has room for the average promotion.
    HandlePromotionFailure handle_promotion_failure: bool = true;
    /// Occupancy of the heap, in percent, at which G1 starts marking.
    InitiatingHeapOccupancyPercent initiating_heap_occupancy_percent: Option<u32> = None, 0..=100;
    /// Occupancy of the old generation, in percent, at which CMS starts marking.
    CMSInitiatingOccupancyFraction cms_initiating_occupancy_fraction: Option<u32> = None, 0..=100;
    /// Start CMS by occupancy alone, without predicting.
    UseCMSInitiatingOccupancyOnly use_cms_initiating_occupancy_only: bool = false;
    /// Compact in a full collection under CMS.
    UseCMSCompactAtFullCollection use_cms_compact_at_full_collection: bool = true;
    /// Full collections under CMS that only sweep, between those that compact.
    CMSFullGCsBeforeCompaction cms_full_gcs_before_compaction: u32 = 0;
    /// Ignore `System.gc()`.
    DisableExplicitGC disable_explicit_gc: bool = false;
    /// Answer `System.gc()` with a concurrent cycle under G1 and CMS.
    ExplicitGCInvokesConcurrent explicit_gc_invokes_concurrent: bool = false;
    /// Milliseconds that an unused soft reference survives for each free megabyte.
    SoftRefLRUPolicyMSPerMB soft_ref_lru_policy_ms_per_mb: u64 = 1000;
    /// Throw `OutOfMemoryError` when nearly all time goes to collections that free nearly nothing.
    UseGCOverheadLimit use_gc_overhead_limit: Option<bool> = None;
    /// Limit on each of: interned strings, JNI global references, weak ones, and the objects that classes refer to.
    MaxRootSlots max_root_slots: usize = 1 << 28, 64 * K..=G;

    /// Check the heap before each collection.
    VerifyBeforeGC verify_before_gc: bool = false;
    /// Check the heap after each collection.
    VerifyAfterGC verify_after_gc: bool = false;
    /// For testing: collect at every Nth allocation that enters the VM, as one does every few kilobytes. Zero means never.
    CollectEvery collect_every: u32 = 0;
    /// For testing: make every Nth forced collection a full one. Zero means never.
    FullCollectEvery full_collect_every: u32 = 0;
    /// For testing: in young collections, make every Nth search for room fail. Zero means never.
    EvacuationFailureEvery evacuation_failure_every: u32 = 0;
}
