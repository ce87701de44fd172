//! The settings that the heap's flags come to on a machine.

use std::time::Duration;

use roya_options::GcFlags;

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

/// What the process may use.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// In bytes, as is the limit.
    pub memory: usize,
    /// A container's. That memory is the process's alone, so the heap may take most of it.
    pub memory_limit: Option<usize>,
    pub processors: usize,
}

/// Flags that make no sense, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// Sizes are in bytes.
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
    /// `MinHeapFreeRatio`, or 0, and `MaxHeapFreeRatio`, or 100.
    pub min_free_percent: usize,
    pub max_free_percent: usize,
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
    /// For all near slots together, and for each set of far ones.
    pub max_root_slots: usize,

    pub verify_before: bool,
    pub verify_after: bool,
    /// The intervals of the flags that force rare paths, or 0.
    pub collect_every: u64,
    pub full_collect_every: u64,
    pub evacuation_failure_every: u64,
}

const LEAST_DEFAULT_HEAP: usize = 8 * MB;
/// A small machine gives up to half of its memory, for a heap of up to this size.
const SMALL_HEAP: usize = 126 * MB;
const MAX_HEAP: usize = 1024 * GB;
/// Narrow references reach 32 GB, and the heap starts at 1 GB.
const MAX_NARROW_HEAP: usize = 31 * GB;

fn refuse<T>(message: impl Into<String>) -> Result<T, ConfigError> {
    Err(ConfigError(message.into()))
}

impl Settings {
    /// Each flag is within the range that the table of flags gives it.
    pub fn new(flags: &GcFlags, machine: Machine) -> Result<Settings, ConfigError> {
        let limit = flags.max_ram.or(machine.memory_limit);
        let machine = Machine { memory: limit.unwrap_or(machine.memory), memory_limit: limit, ..machine };
        let (collector, processors) = (collector(flags, machine)?, machine.processors);
        let (initial_heap, max_heap) = heap_bounds(flags, machine)?;
        let region_bytes = region_bytes(flags, max_heap)?;
        let max_heap = max_heap.next_multiple_of(region_bytes);
        let or = |flag: Option<u32>, default: usize| flag.map_or(default, |number| number as usize);

        let threads = or(flags.parallel_gc_threads, processors.min(8) + processors.saturating_sub(8) * 5 / 8);
        let (parallel_young, parallel_full) = match collector {
            Collector::Serial => (false, false),
            Collector::ParNew => (true, false),
            Collector::Parallel => (true, flags.use_parallel_old_gc != Some(false)),
            Collector::Cms => (flags.use_par_new_gc != Some(false), true),
            Collector::G1 => (true, true),
        };
        let pause_goal = flags.max_gc_pause_millis.or(collector.is_concurrent().then_some(200));
        let initiating_percent = match collector {
            Collector::Cms => flags.cms_initiating_occupancy_fraction,
            _ => flags.initiating_heap_occupancy_percent,
        };
        let adaptive = flags.use_adaptive_size_policy || collector != Collector::Parallel;
        let adapts = collector.is_concurrent() || collector == Collector::Parallel && adaptive;
        let (min_young, max_young) = young_bounds(flags, adapts, max_heap, region_bytes);
        let (min_free_percent, max_free_percent) =
            (or(flags.min_heap_free_ratio, 0), or(flags.max_heap_free_ratio, 100));
        if min_free_percent > max_free_percent {
            return refuse("MinHeapFreeRatio must be less than or equal to MaxHeapFreeRatio");
        }
        let is_sized_by_user = flags.max_heap_size.is_some() || flags.max_ram_percentage.is_some();

        Ok(Settings {
            collector,
            young_workers: if parallel_young { threads } else { 1 },
            full_workers: if parallel_full { threads } else { 1 },
            concurrent_workers: or(flags.conc_gc_threads.filter(|&count| count > 0), threads.div_ceil(4)),
            dynamic_workers: flags.use_dynamic_number_of_gc_threads,
            processors,
            initial_heap: initial_heap.next_multiple_of(region_bytes),
            max_heap,
            process_limit: limit.filter(|&limit| !is_sized_by_user && limit > initial_heap),
            region_bytes,
            min_young,
            max_young,
            explicit_young: flags.new_size.or(flags.max_new_size).is_some() || flags.new_ratio.is_some(),
            min_free_percent,
            max_free_percent,
            survivor_ratio: or(flags.survivor_ratio, 8),
            target_survivor_percent: flags.target_survivor_ratio as usize,
            max_tenuring_threshold: or(flags.max_tenuring_threshold, 15) as u8,
            pretenure_bytes: Some(flags.pretenure_size_threshold).filter(|&bytes| bytes > 0).unwrap_or(usize::MAX),
            compressed_refs: flags.use_compressed_oops && max_heap <= MAX_NARROW_HEAP,
            use_tlab: flags.use_tlab,
            pre_touch: flags.always_pre_touch,
            huge_pages: flags.use_transparent_huge_pages != Some(false),
            pause_goal: pause_goal.map(|millis| Duration::from_millis(millis.into())),
            prefer_short_pauses: collector.is_concurrent() && flags.max_gc_pause_millis.is_none(),
            gc_time_ratio: flags
                .gc_time_ratio
                .map_or(if collector == Collector::Parallel { 49 } else { 32 }, u64::from),
            adaptive,
            frugal: flags.gc_time_ratio.is_none(),
            early_tenuring: adapts && flags.max_tenuring_threshold.or(flags.survivor_ratio).is_none(),
            initiating_percent: initiating_percent.map(|percent| percent as usize),
            initiating_percent_only: collector != Collector::Cms || flags.use_cms_initiating_occupancy_only,
            sweeps_before_compaction: match collector {
                Collector::Cms if flags.use_cms_compact_at_full_collection => {
                    flags.cms_full_gcs_before_compaction.into()
                }
                Collector::Cms => u64::MAX,
                _ => 0,
            },
            handle_promotion_failure: flags.handle_promotion_failure,
            max_root_slots: flags.max_root_slots,
            disable_explicit_gc: flags.disable_explicit_gc,
            explicit_gc_is_concurrent: collector.is_concurrent() && flags.explicit_gc_invokes_concurrent,
            soft_ref_ms_per_mb: flags.soft_ref_lru_policy_ms_per_mb,
            overhead_limit: flags
                .use_gc_overhead_limit
                .unwrap_or(matches!(collector, Collector::Parallel | Collector::Cms)),
            verify_before: flags.verify_before_gc,
            verify_after: flags.verify_after_gc,
            collect_every: flags.collect_every.into(),
            full_collect_every: flags.full_collect_every.into(),
            evacuation_failure_every: flags.evacuation_failure_every.into(),
        })
    }

    /// How many of `wanted` workers are worth running.
    pub(crate) fn usable_workers(&self, wanted: usize) -> usize {
        if self.dynamic_workers { wanted.min(self.processors) } else { wanted }
    }

    /// Whether the young generation follows the pause goal and the free memory.
    pub(crate) fn adapts_generations(&self) -> bool {
        self.collector.is_concurrent() || self.collector == Collector::Parallel && self.adaptive
    }
}

fn collector(flags: &GcFlags, machine: Machine) -> Result<Collector, ConfigError> {
    let on = |flag: Option<bool>| flag == Some(true);
    let is_chosen = |collector: &Collector| match collector {
        Collector::Serial => on(flags.use_serial_gc),
        Collector::ParNew => on(flags.use_par_new_gc) && !on(flags.use_conc_mark_sweep_gc),
        Collector::Parallel => on(flags.use_parallel_gc) || on(flags.use_parallel_old_gc),
        Collector::Cms => on(flags.use_conc_mark_sweep_gc),
        Collector::G1 => on(flags.use_g1_gc),
    };
    let chosen: Vec<_> = Collector::ALL.into_iter().filter(is_chosen).collect();
    let server_class =
        flags.always_act_as_server_class_machine || machine.processors >= 2 && machine.memory >= 2 * GB - 256 * MB;
    match chosen[..] {
        [collector] => Ok(collector),
        [first, second, ..] => {
            refuse(format!("Multiple garbage collectors selected: {} and {}", first.name(), second.name()))
        }
        [] if (server_class || flags.use_serial_gc.is_some()) && flags.use_g1_gc.is_none() => Ok(Collector::G1),
        [] if flags.use_serial_gc.is_none() => Ok(Collector::Serial),
        [] => refuse("Garbage collector not selected (default collector explicitly disabled)"),
    }
}

fn heap_bounds(flags: &GcFlags, machine: Machine) -> Result<(usize, usize), ConfigError> {
    let share = |percent: f64| (machine.memory as f64 * percent / 100.0) as usize;
    let initial = flags.initial_heap_size.filter(|&bytes| bytes > 0);
    let max = flags.max_heap_size.unwrap_or_else(|| {
        let if_small = share(flags.min_ram_percentage.unwrap_or(50.0));
        let default = match flags.max_ram_percentage {
            _ if flags.min_ram_percentage.is_some() && if_small < SMALL_HEAP => if_small,
            Some(percent) => share(percent),
            None => {
                // The rest is for side tables, metadata, code, stacks and direct buffers.
                let usual =
                    machine.memory_limit.map_or(machine.memory / 4, |limit| (limit / 4 * 3).saturating_sub(48 * MB));
                usual.max(if_small.min(SMALL_HEAP)).min(MAX_NARROW_HEAP - GB)
            }
        };
        let young = flags.new_size.unwrap_or(0);
        default.max(initial.unwrap_or(0)).max(young + young / 2).max(LEAST_DEFAULT_HEAP)
    });
    match initial {
        _ if max > MAX_HEAP => refuse(format!("Could not reserve enough space for {}KB object heap", max / KB)),
        Some(initial) if initial < MB => refuse("Too small initial heap"),
        Some(initial) if initial > max => refuse("Initial heap size set to a larger value than the maximum heap size"),
        Some(initial) => Ok((initial, max)),
        None => Ok((share(flags.initial_ram_percentage.unwrap_or(0.0)).max(32 * MB).min(max), max)),
    }
}

fn region_bytes(flags: &GcFlags, max_heap: usize) -> Result<usize, ConfigError> {
    let bytes = match flags.g1_heap_region_size.filter(|&bytes| bytes > 0) {
        Some(bytes) if bytes * 4 > max_heap => return refuse("G1HeapRegionSize leaves fewer than four regions"),
        Some(bytes) => bytes,
        None => (max_heap / 8192).clamp(MB, 32 * MB).min(max_heap / 128),
    };
    Ok(1 << bytes.max(64 * KB).ilog2())
}

fn young_bounds(flags: &GcFlags, adapts: bool, heap: usize, region: usize) -> (usize, usize) {
    let by_ratio = flags.new_ratio.map(|ratio| heap / (ratio as usize + 1));
    let default = if adapts { heap / 5 * 3 } else { heap / 3 };
    let min = flags.new_size.unwrap_or(0);
    let max = flags.max_new_size.or(by_ratio).unwrap_or(default).max(min);
    let fit = |bytes: usize| (bytes / region * region).clamp(2 * region, heap - 2 * region);
    (fit(min), fit(max))
}
