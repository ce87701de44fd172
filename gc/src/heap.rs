//! The heap itself: its parts, its mutators, and what can be asked of it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use roya_log::log;

use crate::barrier::Barriers;
use crate::collector::Control;
use crate::config::{Collector, ConfigError, Settings};
use crate::encoding::RefEncoding;
use crate::engine::WorkerState;
use crate::memory::{KB, MB};
use crate::mutator::Mutator;
use crate::object::Obj;
use crate::protocols::SatbQueue;
use crate::slots::{Slot, SlotTable, Strength};
use crate::space::{Attr, Space};
use crate::usage::{CollectorStats, PoolUsage, SurvivorTarget, Usage};
use crate::vm::{ReferenceLayout, Vm};
use crate::warm::Warming;
use crate::work::Gang;

/// A garbage-collected heap. It lasts as long as the process.
pub struct Heap {
    pub(crate) vm: &'static dyn Vm,
    settings: Settings,
    pub(crate) space: Space,
    pub(crate) satb: SatbQueue,
    pub(crate) slots: SlotTable,
    pub(crate) control: Control,
    pub(crate) gang: Gang,
    /// One for each worker, and a last one for mutators that allocate in the old generation.
    pub(crate) workers: Vec<Mutex<WorkerState>>,
    mutators: Mutex<Vec<&'static Mutator>>,
    pending_references: OnceLock<Slot>,
    pub(crate) reference_layout: OnceLock<ReferenceLayout>,

    pub(crate) stats: Mutex<[CollectorStats; 2]>,
    pub(crate) survivor_target: Mutex<SurvivorTarget>,
    pub(crate) survivor_used: AtomicUsize,
    /// Bytes of old regions that are known to be dead but cannot be allocated.
    pub(crate) dead_bytes: AtomicUsize,
    /// Bytes of old regions that the workers' allocators held after the last pause.
    pub(crate) buffered_bytes: AtomicUsize,
    pub(crate) overhead_limit_exceeded: AtomicBool,
    pub(crate) warming: Warming,
    /// How much the process may have grown since it was measured against its limit.
    pub(crate) unmeasured_bytes: AtomicUsize,
    /// Counters for the flags that force rare paths.
    pub(crate) slow_allocations: AtomicU64,
    pub(crate) buffer_refills: AtomicU64,
}

impl Heap {
    /// Reserves the heap. `vm` is not called before the first collection or large allocation.
    pub fn new(settings: Settings, vm: &'static dyn Vm) -> Result<&'static Heap, ConfigError> {
        let space = Space::new(&settings).ok_or_else(|| {
            ConfigError(format!("Could not reserve enough space for {}KB object heap", settings.max_heap / KB))
        })?;
        let workers = settings.young_workers.max(settings.full_workers).max(settings.concurrent_workers);
        let heap: &Heap = Box::leak(Box::new(Heap {
            vm,
            space,
            satb: SatbQueue::default(),
            slots: SlotTable::default(),
            control: Control::new(&settings),
            gang: Gang::new(settings.usable_workers(workers)),
            workers: (0..=workers).map(|_| Mutex::default()).collect(),
            mutators: Mutex::default(),
            pending_references: OnceLock::new(),
            reference_layout: OnceLock::new(),
            stats: Mutex::default(),
            survivor_target: Mutex::new(SurvivorTarget {
                threshold: settings.max_tenuring_threshold,
                desired_bytes: 0,
            }),
            survivor_used: AtomicUsize::new(0),
            dead_bytes: AtomicUsize::new(0),
            buffered_bytes: AtomicUsize::new(0),
            overhead_limit_exceeded: AtomicBool::new(false),
            warming: Warming::default(),
            unmeasured_bytes: AtomicUsize::new(0),
            slow_allocations: AtomicU64::new(0),
            buffer_refills: AtomicU64::new(0),
            settings,
        }));
        heap.pending_references.get_or_init(|| heap.new_slot_set(Strength::Strong, 0).allocate(None));
        heap.start_control();
        heap.log_configuration();
        Ok(heap)
    }

    fn log_configuration(&self) {
        let settings = &self.settings;
        log!(Info, [Gc], "Using {}", settings.collector.name());
        log!(Info, [Gc, Init], "CPUs: {} available", settings.processors);
        log!(
            Info,
            [Gc, Init],
            "Compressed Oops: {}",
            match self.encoding() {
                RefEncoding::Narrow { shift: 0 } => "Enabled (32-bit)",
                RefEncoding::Narrow { .. } => "Enabled (Zero based)",
                RefEncoding::Wide => "Disabled",
            }
        );
        log!(Info, [Gc, Init], "Heap Region Size: {}K", settings.region_bytes / KB);
        log!(Info, [Gc, Init], "Heap Initial Capacity: {}M", settings.initial_heap / MB);
        log!(Info, [Gc, Init], "Heap Max Capacity: {}M", settings.max_heap / MB);
        log!(Info, [Gc, Init], "Pre-touch: {}", if settings.pre_touch { "Enabled" } else { "Disabled" });
        log!(Info, [Gc, Init], "Parallel Workers: {}", settings.young_workers.max(settings.full_workers));
        if settings.collector.is_concurrent() {
            log!(Info, [Gc, Init], "Concurrent Workers: {}", settings.concurrent_workers);
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline(always)]
    pub fn encoding(&self) -> RefEncoding {
        self.space.encoding
    }

    pub fn barriers(&self) -> Barriers {
        let collector = self.settings.collector;
        let card_base = i32::try_from(self.space.cards().origin as isize).ok().filter(|_| collector != Collector::G1);
        Barriers { encoding: self.encoding(), satb: collector.is_concurrent(), card_base }
    }

    /// Whether an address lies in the heap's reservation.
    pub fn contains(&self, address: usize) -> bool {
        self.space.reserved.contains(&address)
    }

    /// Called once before a thread first touches the heap, in any thread state.
    pub fn attach(&'static self, mutator: &Mutator) {
        mutator.heap.set(Some(self));
        let mut mutators = self.mutators.lock();
        self.arm(mutator);
        // SAFETY: a mutator stays in place until `detach` takes it off the list.
        mutators.push(unsafe { &*std::ptr::from_ref(mutator) });
    }

    /// Called after a thread last touches the heap, in any thread state, and before its mutator is freed.
    pub fn detach(&self, mutator: &Mutator) {
        let mut mutators = self.mutators.lock();
        if let Some(index) = mutators.iter().rposition(|&known| std::ptr::eq(known, mutator)) {
            mutators.swap_remove(index);
            mutator.retire_tlab();
            mutator.free_satb();
        }
    }

    /// Gives a mutator the barriers' current state.
    pub(crate) fn arm(&self, mutator: &Mutator) {
        mutator.card_base.store(self.space.cards().origin, Relaxed);
        mutator.marking.store(self.satb.active.load(Relaxed), Relaxed);
    }

    pub(crate) fn for_each_mutator(&self, visit: impl FnMut(&Mutator)) {
        self.mutators.lock().iter().copied().for_each(visit);
    }

    /// Keeps `obj` where it is until the matching [`unpin`](Heap::unpin). It must also be kept alive by a root.
    pub fn pin(&self, obj: Obj) {
        self.space.region_at(obj.address()).pins.fetch_add(1, Relaxed);
    }

    /// Called by a running mutator.
    pub fn unpin(&self, obj: Obj) {
        self.space.region_at(obj.address()).pins.fetch_sub(1, Relaxed);
    }

    /// Whether the last failed allocation gave up because of `UseGCOverheadLimit`, which has its own message.
    pub fn overhead_limit_exceeded(&self) -> bool {
        self.overhead_limit_exceeded.load(Relaxed)
    }

    pub(crate) fn pending_references(&self) -> Slot {
        *self.pending_references.get().expect("`new` made the slot")
    }

    /// Bytes of old regions that promotion can still use.
    pub(crate) fn reusable_bytes(&self) -> usize {
        self.buffered_bytes.load(Relaxed) + self.space.holes.bytes()
    }

    pub fn usage(&self) -> Usage {
        let Settings { initial_heap, max_heap, max_young, .. } = self.settings;
        let mut in_tlabs = 0;
        self.for_each_mutator(|mutator| in_tlabs += mutator.tlab_free());
        let ledger = self.space.ledger();
        let pool = |used: usize, committed: usize, max: usize| {
            let committed = committed.max(used);
            PoolUsage { initial: 0, used, committed, max: max.max(committed) }
        };
        let capacity = ledger.limits.capacity.max(ledger.total_bytes());
        let mut spare = capacity - ledger.total_bytes();
        let mut commit = |charged: usize, wanted: usize| {
            let extra = wanted.saturating_sub(charged).min(spare);
            spare -= extra;
            charged + extra
        };
        let eden_used = ledger.eden_used().saturating_sub(in_tlabs);
        let eden = pool(eden_used, commit(ledger.eden_bytes, ledger.limits.eden), max_young);
        let survivor_capacity = commit(ledger.survivor_bytes, ledger.limits.survivor);
        let survivor = pool(self.survivor_used.load(Relaxed), survivor_capacity, max_young);
        let old_used = ledger.old_bytes.saturating_sub(self.reusable_bytes() + self.dead_bytes.load(Relaxed));
        let old = pool(old_used, commit(ledger.old_bytes, max_heap), max_heap);
        let total = pool(eden.used + survivor.used + old.used, capacity, max_heap);
        Usage { eden, survivor, old, total: PoolUsage { initial: initial_heap, ..total } }
    }

    /// The young collector's figures, then the old one's.
    pub fn collector_stats(&self) -> [CollectorStats; 2] {
        *self.stats.lock()
    }

    pub fn survivor_target(&self) -> SurvivorTarget {
        *self.survivor_target.lock()
    }

    /// Whether a concurrent marking has yet to reach an object.
    #[inline]
    pub(crate) fn needs_marking(&self, address: usize) -> bool {
        self.space.attrs.of(address).has(Attr::OLD) && !self.space.marks().get(address)
    }

    #[inline]
    pub(crate) fn is_young(&self, address: usize) -> bool {
        self.space.attrs.of(address).has(Attr::YOUNG)
    }
}
