//! The heap's flags, by HotSpot's names, and the settings that they come to.

use std::time::Duration;

use crate::memory::{GB, KB, MB};

/// Which collectors run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    /// Serial with Serial Old.
    Serial,
    /// ParNew with Serial Old.
    ParNew,
    /// Parallel Scavenge with Parallel Old.
    Parallel,
    /// ParNew with concurrent mark and sweep.
    Cms,
    G1,
}

impl Collector {
    pub const ALL: [Collector; 5] =
        [Collector::Serial, Collector::ParNew, Collector::Parallel, Collector::Cms, Collector::G1];

    pub fn is_concurrent(self) -> bool {
        matches!(self, Collector::Cms | Collector::G1)
    }

    /// As in the log's `Using ...` line.
    pub fn name(self) -> &'static str {
        match self {
            Collector::Serial => "Serial",
            Collector::ParNew => "ParNew",
            Collector::Parallel => "Parallel",
            Collector::Cms => "Concurrent Mark Sweep",
            Collector::G1 => "G1",
        }
    }
}

/// The flags that the user gave; `None` takes the default. Sizes are in bytes.
#[derive(Clone, Debug, Default)]
pub struct HeapConfig {
    /// The memory that the process may use: `MaxRAM`, or else the container's limit or the machine's.
    pub physical_memory: u64,
    /// Whether that memory is the process's alone, so that the heap may take most of it.
    pub dedicated_memory: bool,
    /// The processors that it may use.
    pub processors: usize,

    pub use_serial_gc: Option<bool>,
    pub use_par_new_gc: Option<bool>,
    pub use_parallel_gc: Option<bool>,
    pub use_parallel_old_gc: Option<bool>,
    pub use_conc_mark_sweep_gc: Option<bool>,
    pub use_g1_gc: Option<bool>,
    pub parallel_gc_threads: Option<u64>,
    pub conc_gc_threads: Option<u64>,
    pub use_dynamic_number_of_gc_threads: Option<bool>,

    /// `-Xms`.
    pub initial_heap_size: Option<u64>,
    /// `-Xmx`.
    pub max_heap_size: Option<u64>,
    pub initial_ram_percentage: Option<f64>,
    pub max_ram_percentage: Option<f64>,
    pub min_ram_percentage: Option<f64>,
    /// `-Xmn` sets this and `max_new_size`.
    pub new_size: Option<u64>,
    pub max_new_size: Option<u64>,
    pub new_ratio: Option<u64>,
    pub survivor_ratio: Option<u64>,
    pub target_survivor_ratio: Option<u64>,
    pub max_tenuring_threshold: Option<u64>,
    pub pretenure_size_threshold: Option<u64>,
    pub g1_heap_region_size: Option<u64>,
    pub use_compressed_oops: Option<bool>,
    pub use_tlab: Option<bool>,
    pub always_pre_touch: Option<bool>,
    pub use_transparent_huge_pages: Option<bool>,

    pub max_gc_pause_millis: Option<u64>,
    pub gc_time_ratio: Option<u64>,
    pub use_adaptive_size_policy: Option<bool>,
    pub initiating_heap_occupancy_percent: Option<u64>,
    pub cms_initiating_occupancy_fraction: Option<u64>,
    pub use_cms_initiating_occupancy_only: Option<bool>,
    pub use_cms_compact_at_full_collection: Option<bool>,
    pub cms_full_gcs_before_compaction: Option<u64>,
    pub handle_promotion_failure: Option<bool>,
    pub disable_explicit_gc: Option<bool>,
    pub explicit_gc_invokes_concurrent: Option<bool>,
    pub soft_ref_lru_policy_ms_per_mb: Option<u64>,
    pub use_gc_overhead_limit: Option<bool>,
    pub class_unloading: Option<bool>,

    pub verify_before_gc: Option<bool>,
    pub verify_after_gc: Option<bool>,
    /// Collects at every Nth allocation that leaves its TLAB, and keeps TLABs tiny.
    pub gc_a_lot_interval: Option<u64>,
    /// Makes every Nth of those collections a full one.
    pub full_gc_a_lot_interval: Option<u64>,
    /// Makes every Nth refill of a copy buffer fail, as if the heap were full.
    pub evacuation_failure_a_lot_interval: Option<u64>,
}

/// Flags that make no sense, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// What a [`HeapConfig`] comes to.
#[derive(Clone, Debug)]
pub struct Settings {
    pub collector: Collector,
    pub young_workers: usize,
    pub full_workers: usize,
    pub concurrent_workers: usize,
    /// Whether small pauses use fewer workers, and none uses more than there are processors.
    pub dynamic_workers: bool,
    pub processors: usize,

    /// The heap never shrinks below this.
    pub initial_heap: usize,
    pub max_heap: usize,
    /// What the whole process has to stay under, if the heap was sized to fill that.
    pub process_limit: Option<usize>,
    pub region_bytes: usize,
    pub min_young: usize,
    pub max_young: usize,
    /// Whether the user bounded the young generation, which then takes nothing from the old one or gives to it.
    pub explicit_young: bool,
    pub survivor_ratio: usize,
    pub target_survivor_percent: usize,
    pub max_tenuring_threshold: u8,
    pub pretenure_bytes: usize,
    pub compressed_refs: bool,
    pub use_tlab: bool,
    pub pre_touch: bool,
    pub huge_pages: bool,

    pub pause_goal: Option<Duration>,
    /// Whether pauses are kept far below the goal where that costs nothing, as they are unless the user set it.
    pub prefer_short_pauses: bool,
    pub gc_time_ratio: u64,
    pub adaptive: bool,
    /// Whether memory is weighed against `gc_time_ratio`, as it is unless the user set that.
    pub frugal: bool,
    /// Whether objects that are likely to survive are promoted at once, or in place.
    pub early_tenuring: bool,
    /// The occupancy at which concurrent marking starts, if the user set one.
    pub initiating_percent: Option<usize>,
    pub initiating_percent_only: bool,
    /// How many of CMS's full collections only sweep before one compacts.
    pub sweeps_before_compaction: u64,
    pub handle_promotion_failure: bool,
    pub disable_explicit_gc: bool,
    pub explicit_gc_is_concurrent: bool,
    pub soft_ref_ms_per_mb: u64,
    pub overhead_limit: bool,
    pub class_unloading: bool,

    pub verify_before: bool,
    pub verify_after: bool,
    pub gc_a_lot_interval: u64,
    pub full_gc_a_lot_interval: u64,
    pub evacuation_failure_interval: u64,
}

impl Settings {
    /// How many of `wanted` workers are worth running.
    pub(crate) fn usable_workers(&self, wanted: usize) -> usize {
        if self.dynamic_workers { wanted.min(self.processors) } else { wanted }
    }

    /// Whether the young generation follows the pause goal and the free memory.
    pub(crate) fn adapts_generations(&self) -> bool {
        self.collector.is_concurrent() || self.collector == Collector::Parallel && self.adaptive
    }
}

const MIN_HEAP: usize = 2 * MB;
/// A small machine gives up to half of its memory, for a heap of up to this size.
const SMALL_HEAP: usize = 126 * MB;
const MAX_HEAP: usize = 1024 * GB;
/// Narrow references reach 32 GB, and the heap starts at 1 GB.
const MAX_NARROW_HEAP: usize = 31 * GB;

fn refuse<T>(message: impl Into<String>) -> Result<T, ConfigError> {
    Err(ConfigError(message.into()))
}

fn within(name: &str, value: Option<u64>, low: u64, high: u64) -> Result<Option<usize>, ConfigError> {
    match value {
        Some(value) if !(low..=high).contains(&value) => {
            refuse(format!("{name}={value} is outside the allowed range [{low} ... {high}]"))
        }
        _ => Ok(value.map(|value| value as usize)),
    }
}

impl HeapConfig {
    pub fn resolve(&self) -> Result<Settings, ConfigError> {
        let collector = self.collector()?;
        let (initial_heap, max_heap) = self.heap_bounds()?;
        let region_bytes = self.region_bytes(max_heap)?;
        let max_heap = max_heap.next_multiple_of(region_bytes);

        let processors = self.processors.max(1);
        let threads = within("ParallelGCThreads", self.parallel_gc_threads, 1, 1024)?
            .unwrap_or(processors.min(8) + processors.saturating_sub(8) * 5 / 8);
        let (parallel_young, parallel_full) = match collector {
            Collector::Serial => (false, false),
            Collector::ParNew => (true, false),
            Collector::Parallel => (true, self.use_parallel_old_gc != Some(false)),
            Collector::Cms => (self.use_par_new_gc != Some(false), true),
            Collector::G1 => (true, true),
        };
        let pause_goal = within("MaxGCPauseMillis", self.max_gc_pause_millis, 1, u64::MAX)?
            .or(collector.is_concurrent().then_some(200));
        let g1_percent = within("InitiatingHeapOccupancyPercent", self.initiating_heap_occupancy_percent, 0, 100)?;
        let cms_percent = within("CMSInitiatingOccupancyFraction", self.cms_initiating_occupancy_fraction, 0, 100)?;
        let adaptive = self.use_adaptive_size_policy != Some(false) || collector != Collector::Parallel;
        let adapts = collector.is_concurrent() || collector == Collector::Parallel && adaptive;
        let (min_young, max_young) = self.young_bounds(adapts, max_heap, region_bytes)?;

        Ok(Settings {
            collector,
            young_workers: if parallel_young { threads } else { 1 },
            full_workers: if parallel_full { threads } else { 1 },
            concurrent_workers: within("ConcGCThreads", self.conc_gc_threads, 1, 1024)?.unwrap_or(threads.div_ceil(4)),
            dynamic_workers: self.use_dynamic_number_of_gc_threads != Some(false),
            processors,
            initial_heap: initial_heap.next_multiple_of(region_bytes),
            max_heap,
            process_limit: (self.dedicated_memory && self.max_heap_size.is_none() && self.max_ram_percentage.is_none())
                .then_some(self.physical_memory as usize)
                .filter(|&limit| limit > initial_heap),
            region_bytes,
            min_young,
            max_young,
            explicit_young: self.new_size.or(self.max_new_size).or(self.new_ratio).is_some(),
            survivor_ratio: within("SurvivorRatio", self.survivor_ratio, 1, u32::MAX.into())?.unwrap_or(8),
            target_survivor_percent: within("TargetSurvivorRatio", self.target_survivor_ratio, 0, 100)?.unwrap_or(50),
            max_tenuring_threshold: within("MaxTenuringThreshold", self.max_tenuring_threshold, 0, 16)?.unwrap_or(15)
                as u8,
            pretenure_bytes: self.pretenure_size_threshold.filter(|&n| n > 0).map_or(usize::MAX, |n| n as usize),
            compressed_refs: self.use_compressed_oops != Some(false) && max_heap <= MAX_NARROW_HEAP,
            use_tlab: self.use_tlab != Some(false),
            pre_touch: self.always_pre_touch == Some(true),
            huge_pages: self.use_transparent_huge_pages != Some(false),
            pause_goal: pause_goal.map(|millis| Duration::from_millis(millis as u64)),
            prefer_short_pauses: collector.is_concurrent() && self.max_gc_pause_millis.is_none(),
            gc_time_ratio: self.gc_time_ratio.unwrap_or(if collector == Collector::Parallel { 49 } else { 32 }),
            adaptive,
            frugal: self.gc_time_ratio.is_none(),
            early_tenuring: adapts && self.max_tenuring_threshold.or(self.survivor_ratio).is_none(),
            initiating_percent: if collector == Collector::Cms { cms_percent } else { g1_percent },
            initiating_percent_only: collector != Collector::Cms
                || self.use_cms_initiating_occupancy_only == Some(true),
            sweeps_before_compaction: match (collector, self.use_cms_compact_at_full_collection) {
                (Collector::Cms, Some(false)) => u64::MAX,
                (Collector::Cms, _) => self.cms_full_gcs_before_compaction.unwrap_or(0),
                _ => 0,
            },
            handle_promotion_failure: self.handle_promotion_failure != Some(false),
            disable_explicit_gc: self.disable_explicit_gc == Some(true),
            explicit_gc_is_concurrent: collector.is_concurrent() && self.explicit_gc_invokes_concurrent == Some(true),
            soft_ref_ms_per_mb: self.soft_ref_lru_policy_ms_per_mb.unwrap_or(1000),
            overhead_limit: self
                .use_gc_overhead_limit
                .unwrap_or(matches!(collector, Collector::Parallel | Collector::Cms)),
            class_unloading: self.class_unloading != Some(false),
            verify_before: self.verify_before_gc == Some(true),
            verify_after: self.verify_after_gc == Some(true),
            gc_a_lot_interval: self.gc_a_lot_interval.unwrap_or(0),
            full_gc_a_lot_interval: self.full_gc_a_lot_interval.unwrap_or(0),
            evacuation_failure_interval: self.evacuation_failure_a_lot_interval.unwrap_or(0),
        })
    }

    fn collector(&self) -> Result<Collector, ConfigError> {
        let on = |flag: Option<bool>| flag == Some(true);
        let chosen: Vec<_> = [
            (on(self.use_serial_gc), Collector::Serial),
            (on(self.use_par_new_gc) && !on(self.use_conc_mark_sweep_gc), Collector::ParNew),
            (on(self.use_parallel_gc) || on(self.use_parallel_old_gc), Collector::Parallel),
            (on(self.use_conc_mark_sweep_gc), Collector::Cms),
            (on(self.use_g1_gc), Collector::G1),
        ]
        .into_iter()
        .filter_map(|(on, collector)| on.then_some(collector))
        .collect();
        let server_class = self.processors >= 2 && self.physical_memory >= (2 * GB - 256 * MB) as u64;
        match chosen[..] {
            [collector] => Ok(collector),
            [first, second, ..] => {
                refuse(format!("Multiple garbage collectors selected: {} and {}", first.name(), second.name()))
            }
            [] if (server_class || self.use_serial_gc.is_some()) && self.use_g1_gc.is_none() => Ok(Collector::G1),
            [] if self.use_serial_gc.is_none() => Ok(Collector::Serial),
            [] => refuse("Garbage collector not selected (default collector explicitly disabled)"),
        }
    }

    fn heap_bounds(&self) -> Result<(usize, usize), ConfigError> {
        let share = |name: &str, percent: f64| match percent {
            0.0..=100.0 => Ok((self.physical_memory as f64 * percent / 100.0) as usize),
            _ => refuse(format!("{name}={percent} is outside the allowed range [0 ... 100]")),
        };
        let initial = self.initial_heap_size.filter(|&bytes| bytes > 0).map(|bytes| bytes as usize);
        let max = match (self.max_heap_size, self.max_ram_percentage) {
            (Some(bytes), _) => bytes as usize,
            (None, percent) => {
                let (memory, small) = (self.physical_memory as usize, self.min_ram_percentage);
                let if_small = share("MinRAMPercentage", small.unwrap_or(50.0))?;
                let default = match percent {
                    _ if small.is_some() && if_small < SMALL_HEAP => if_small,
                    Some(percent) => share("MaxRAMPercentage", percent)?,
                    None => {
                        // The rest is for side tables, metadata, code, stacks and direct buffers.
                        let usual =
                            if self.dedicated_memory { (memory / 4 * 3).saturating_sub(48 * MB) } else { memory / 4 };
                        usual.max(if_small.min(SMALL_HEAP)).min(MAX_NARROW_HEAP - GB)
                    }
                };
                let young = self.new_size.unwrap_or(0) as usize;
                default.max(initial.unwrap_or(0)).max(young.saturating_add(young / 2)).max(4 * MIN_HEAP)
            }
        };
        match initial {
            _ if max < MIN_HEAP => refuse("Too small maximum heap"),
            _ if max > MAX_HEAP => refuse(format!("Could not reserve enough space for {}KB object heap", max / KB)),
            Some(initial) if initial < MB => refuse("Too small initial heap"),
            Some(initial) if initial > max => {
                refuse("Initial heap size set to a larger value than the maximum heap size")
            }
            Some(initial) => Ok((initial, max)),
            None => {
                let initial = share("InitialRAMPercentage", self.initial_ram_percentage.unwrap_or(0.0))?;
                Ok((initial.max(32 * MB).min(max), max))
            }
        }
    }

    fn region_bytes(&self, max_heap: usize) -> Result<usize, ConfigError> {
        let chosen = within("G1HeapRegionSize", self.g1_heap_region_size, 0, 32 * MB as u64)?.filter(|&n| n > 0);
        let bytes = match chosen {
            Some(bytes) if bytes * 4 > max_heap => return refuse("G1HeapRegionSize leaves fewer than four regions"),
            Some(bytes) => bytes.max(64 * KB),
            None => (max_heap / 8192).clamp(MB, 32 * MB).min(max_heap / 128).max(64 * KB),
        };
        Ok(1 << bytes.ilog2())
    }

    fn young_bounds(&self, adapts: bool, heap: usize, region: usize) -> Result<(usize, usize), ConfigError> {
        let by_ratio = within("NewRatio", self.new_ratio, 1, u32::MAX.into())?.map(|ratio| heap / (ratio + 1));
        let default = if adapts { heap / 5 * 3 } else { heap / 3 };
        let min = self.new_size.map(|bytes| bytes as usize);
        let max = self.max_new_size.map(|bytes| bytes as usize).or(by_ratio).unwrap_or(default).max(min.unwrap_or(0));
        let fit = |bytes: usize| (bytes / region * region).clamp(2 * region, heap - 2 * region);
        Ok((fit(min.unwrap_or(0)), fit(max)))
    }
}
