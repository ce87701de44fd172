//! The memory pools, and their history across collections.

use std::collections::VecDeque;

use parking_lot::Mutex;
use roya_code::CodeCache;
use roya_gc::{Collection, PoolUsage, Usage};
use roya_runtime::{metaspace, vm};
use roya_sync::Event;

/// Collections beyond this, that a slow listener has not been told of, are dropped.
const MAX_UNREPORTED: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Code,
    Metaspace,
    Eden,
    Survivor,
    Old,
}

pub const POOLS: [Pool; 5] = [Pool::Code, Pool::Metaspace, Pool::Eden, Pool::Survivor, Pool::Old];

/// The `max` of a pool that has no limit.
pub const UNLIMITED: usize = usize::MAX;

impl Pool {
    pub fn name(self) -> &'static str {
        let [eden, survivor, old] = vm().heap.settings().collector.pool_names();
        ["CodeCache", "Metaspace", eden, survivor, old][self as usize]
    }

    pub fn is_heap(self) -> bool {
        !matches!(self, Pool::Code | Pool::Metaspace)
    }

    /// Whether the young collector (0) or the old one (1) looks after this pool.
    pub fn is_collected_by(self, collector: usize) -> bool {
        self.is_heap() && (self != Pool::Old || collector == 1)
    }

    pub fn usage(self) -> PoolUsage {
        self.usage_in(&vm().heap.usage())
    }

    /// Pools outside the heap are given as they are now.
    pub fn usage_in(self, heap: &Usage) -> PoolUsage {
        let options = vm().options;
        let whole = |used, max| PoolUsage { initial: 0, used, committed: used, max };
        match self {
            Pool::Code => whole(CodeCache::get().map_or(0, CodeCache::used), options.jit.reserved_code_cache_size),
            Pool::Metaspace => whole(metaspace::committed(), options.runtime.max_metaspace_size),
            Pool::Eden => heap.eden,
            Pool::Survivor => heap.survivor,
            Pool::Old => heap.old,
        }
    }

    pub fn peak(self) -> PoolUsage {
        let usage = self.usage();
        HISTORY.lock().raise_peak(self, usage)
    }

    pub fn reset_peak(self) {
        HISTORY.lock().peaks[self as usize] = None;
    }

    /// As the latest collection of this pool left it.
    pub fn usage_after_collection(self) -> PoolUsage {
        let stats = vm().heap.collector_stats();
        let collections =
            (0..2).filter(|&collector| self.is_collected_by(collector)).filter_map(|index| stats[index].last);
        let never = || PoolUsage { used: 0, committed: 0, ..self.usage() };
        collections.max_by_key(|last| last.end).map_or_else(never, |last| self.usage_in(&last.after))
    }
}

/// A collection that listeners have yet to hear of.
pub struct Finished {
    /// 0 for the young collector, 1 for the old.
    pub collector: usize,
    pub number: u64,
    pub collection: Collection,
}

struct History {
    peaks: [Option<PoolUsage>; POOLS.len()],
    counts: [u64; 2],
    /// `None` until someone listens.
    unreported: Option<VecDeque<Finished>>,
}

static HISTORY: Mutex<History> = Mutex::new(History { peaks: [None; _], counts: [0; 2], unreported: None });
pub static NEWS: std::sync::LazyLock<Event> = std::sync::LazyLock::new(Event::default);

impl History {
    fn raise_peak(&mut self, pool: Pool, usage: PoolUsage) -> PoolUsage {
        let peak = self.peaks[pool as usize].get_or_insert(usage);
        *peak = PoolUsage { used: peak.used.max(usage.used), committed: peak.committed.max(usage.committed), ..usage };
        *peak
    }
}

pub fn collection_finished() {
    let stats = vm().heap.collector_stats();
    let mut history = HISTORY.lock();
    for (collector, stats) in stats.into_iter().enumerate() {
        let Some(collection) = stats.last.filter(|_| stats.count > history.counts[collector]) else { continue };
        history.counts[collector] = stats.count;
        for pool in POOLS.into_iter().filter(|pool| pool.is_heap()) {
            history.raise_peak(pool, pool.usage_in(&collection.before));
        }
        if let Some(queue) = history.unreported.as_mut().filter(|queue| queue.len() < MAX_UNREPORTED) {
            queue.push_back(Finished { collector, number: stats.count, collection });
            NEWS.signal();
        }
    }
}

/// The collections since the last call. The first call starts the record.
pub fn take_finished() -> VecDeque<Finished> {
    HISTORY.lock().unreported.replace(VecDeque::new()).unwrap_or_default()
}

/// The text of `GC.heap_info`.
pub fn describe() -> String {
    let heap = vm().heap.usage();
    let line = |name: &str, usage: PoolUsage| {
        let max = if usage.max == UNLIMITED { String::new() } else { format!(", max {}K", usage.max >> 10) };
        format!(" {name:<20} total {}K, used {}K{max}\n", usage.committed >> 10, usage.used >> 10)
    };
    let pools = POOLS.into_iter().rev().map(|pool| line(pool.name(), pool.usage_in(&heap)));
    std::iter::once(line("heap", heap.total)).chain(pools).collect()
}
