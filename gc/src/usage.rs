//! Figures for `Runtime`, the management beans and the counters.

use std::time::Duration;

use crate::config::Collector;

/// Why a collection runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    AllocationFailure,
    LargeAllocation,
    /// `System.gc()`, which alone obeys `DisableExplicitGC`.
    SystemGc,
    /// Direct buffers have reached their limit.
    DirectMemory,
    /// Metadata has grown enough to be worth a marking, which is concurrent if it can be and is not waited for.
    MetadataThreshold,
    /// Metadata has reached its limit: a full collection that clears soft references.
    MetadataExhausted,
    /// The process is near its limit, and needs memory outside the heap.
    MemoryLimit,
    HeapInspection,
    HeapDump,
    DiagnosticCommand,
    Jvmti,
    /// The heap is idle and can shrink.
    Periodic,
    /// The old generation cannot take what a young collection would promote.
    Ergonomics,
    /// Forced by a flag for testing: a young collection.
    Forced,
}

impl Cause {
    /// As HotSpot's log words it.
    pub fn name(self, collector: Collector) -> &'static str {
        match (self, collector) {
            (Cause::AllocationFailure, Collector::G1) => "G1 Evacuation Pause",
            (Cause::LargeAllocation, Collector::G1) => "G1 Humongous Allocation",
            (Cause::Ergonomics, Collector::G1) => "G1 Compaction Pause",
            (Cause::Ergonomics, Collector::Parallel) => "Ergonomics",
            (Cause::AllocationFailure | Cause::LargeAllocation | Cause::Ergonomics, _) => "Allocation Failure",
            (Cause::SystemGc, _) => "System.gc()",
            (Cause::DirectMemory, _) => "Direct Memory Limit",
            (Cause::MetadataThreshold, _) => "Metadata GC Threshold",
            (Cause::MetadataExhausted, _) => "Metadata GC Clear Soft References",
            (Cause::MemoryLimit, _) => "Process Memory Limit",
            (Cause::HeapInspection, _) => "Heap Inspection Initiated GC",
            (Cause::HeapDump, _) => "Heap Dump Initiated GC",
            (Cause::DiagnosticCommand, _) => "Diagnostic Command",
            (Cause::Jvmti, _) => "JvmtiEnv ForceGarbageCollection",
            (Cause::Periodic, _) => "Periodic Collection",
            (Cause::Forced, _) => "GCALot",
        }
    }
}

/// Bytes, as in `java.lang.management.MemoryUsage`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolUsage {
    pub initial: usize,
    pub used: usize,
    pub committed: usize,
    pub max: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub eden: PoolUsage,
    pub survivor: PoolUsage,
    pub old: PoolUsage,
    /// The whole heap: `Runtime.totalMemory` is `committed` and `maxMemory` is `max`.
    pub total: PoolUsage,
}

/// The work so far of the young or the old collector.
#[derive(Clone, Copy, Debug, Default)]
pub struct CollectorStats {
    pub count: u64,
    pub time: Duration,
    pub last: Option<Collection>,
}

/// What the last young pause decided for the next.
#[derive(Clone, Copy, Debug)]
pub struct SurvivorTarget {
    /// The age at which objects are promoted.
    pub threshold: u8,
    pub desired_bytes: usize,
}

/// One finished collection.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub cause: Cause,
    /// Since the heap was created.
    pub start: Duration,
    pub end: Duration,
    pub before: Usage,
    pub after: Usage,
}

impl Collector {
    /// HotSpot's names for the eden, survivor and old pools.
    pub fn pool_names(self) -> [&'static str; 3] {
        match self {
            Collector::Serial => ["Eden Space", "Survivor Space", "Tenured Gen"],
            Collector::ParNew => ["Par Eden Space", "Par Survivor Space", "Tenured Gen"],
            Collector::Parallel => ["PS Eden Space", "PS Survivor Space", "PS Old Gen"],
            Collector::Cms => ["Par Eden Space", "Par Survivor Space", "CMS Old Gen"],
            Collector::G1 => ["G1 Eden Space", "G1 Survivor Space", "G1 Old Gen"],
        }
    }

    /// HotSpot's names for the young and the old collector.
    pub fn manager_names(self) -> [&'static str; 2] {
        match self {
            Collector::Serial => ["Copy", "MarkSweepCompact"],
            Collector::ParNew => ["ParNew", "MarkSweepCompact"],
            Collector::Parallel => ["PS Scavenge", "PS MarkSweep"],
            Collector::Cms => ["ParNew", "ConcurrentMarkSweep"],
            Collector::G1 => ["G1 Young Generation", "G1 Old Generation"],
        }
    }
}
