//! Subtype checks, and the per-class cache that answers them and interface calls in constant time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use roya_abi::{Hub, LowAddress, low_address};

use super::{Class, ClassRef};
use crate::vm;

/// Up to this many entries a cache grows rather than let two busy keys share a first probe.
const PERFECT_LIMIT: usize = 2048;
/// The lookups that go past their first probe before it does.
const TOLERATED_MISSES: u32 = 64;
const FIRST_CAPACITY: usize = 4;

static INSERTING: Mutex<()> = Mutex::new(());

/// The cache that every class starts with: one empty entry.
pub(super) fn empty_cache() -> LowAddress {
    static EMPTY: OnceLock<LowAddress> = OnceLock::new();
    *EMPTY.get_or_init(|| low_address(vm().boot_loader.space.arena.put(AtomicU64::new(0))))
}

/// A key's hash, a multiple of 8. It derives from the address, so that a cache can be rebuilt from its keys alone.
/// No cache uses its high bits, which let it be recognised in code that is to be saved.
pub(super) fn cache_hash(key: LowAddress) -> u32 {
    key.wrapping_mul(0x9E37_79B1).rotate_left(19) & 0x1fff_fff8 | 0x4000_0000
}

impl Class {
    fn cache_entries(&self) -> &'static [AtomicU64] {
        // Acquire: pairs with the releases in `rebuild_cache`; the table is at least as large as the mask says.
        let length = self.hub.cache_mask.load(Ordering::Acquire) as usize / 8 + 1;
        // SAFETY: tables live in the class's arena, and are never freed before it.
        unsafe { std::slice::from_raw_parts(self.hub.cache.load(Ordering::Acquire) as usize as *const _, length) }
    }

    #[inline]
    pub(super) fn cached(&self, key: LowAddress) -> Option<u32> {
        let entries = self.cache_entries();
        let (step, entry) = find(entries, key)?;
        if step > 0 && entries.len() < PERFECT_LIMIT {
            self.count_miss();
        }
        Some((entry >> 32) as u32)
    }

    #[cold]
    fn count_miss(&self) {
        if self.state.cache_misses.fetch_add(1, Ordering::Relaxed) == TOLERATED_MISSES {
            let _inserting = INSERTING.lock();
            self.rebuild_cache(self.cache_entries().len() * 2, None);
            self.state.cache_misses.store(0, Ordering::Relaxed);
        }
    }

    pub(super) fn remember(&self, key: LowAddress, answer: u32) {
        let _inserting = INSERTING.lock();
        let entries = self.cache_entries();
        if find(entries, key).is_some() {
            return;
        }
        let entry = u64::from(answer) << 32 | u64::from(key);
        let count = self.state.cache_count.fetch_add(1, Ordering::Relaxed) as usize + 1;
        if count * 2 > entries.len() {
            self.rebuild_cache((entries.len() * 2).max(FIRST_CAPACITY), Some(entry));
        } else {
            place(entries, entry);
        }
    }

    fn rebuild_cache(&self, capacity: usize, newcomer: Option<u64>) {
        let table = self.space.arena.slice_with(capacity, |_| AtomicU64::new(0));
        let old = self.cache_entries().iter().map(|entry| entry.load(Ordering::Relaxed));
        old.filter(|&entry| entry != 0).chain(newcomer).for_each(|entry| place(table, entry));
        // Release: pairs with the loads in `cache_entries` and in generated code, which read the mask first.
        self.hub.cache.store(low_address(&table[0]), Ordering::Release);
        self.hub.cache_mask.store((capacity as u32 - 1) * 8, Ordering::Release);
    }

    /// Empties the cache, whose keys may be about to be freed. Only at a safepoint.
    pub(crate) fn clear_cache(&self) {
        if self.state.cache_count.swap(0, Ordering::Relaxed) != 0 {
            self.cache_entries().iter().for_each(|entry| entry.store(0, Ordering::Relaxed));
        }
    }

    /// Whether an instance of this class is one of `target` (JVMS 6.5, `checkcast`).
    #[inline]
    pub fn is_subtype_of(&self, target: &Class) -> bool {
        if self == target {
            return true;
        }
        let key = target.hub.address();
        if target.hub.check_offset != 0 {
            return self.hub.display[(target.hub.check_offset - Hub::DISPLAY_OFFSET) as usize / 4] == key;
        }
        self.cached(key).map_or_else(|| self.learn_subtype(target), |answer| answer != 0)
    }

    fn learn_subtype(&self, target: &Class) -> bool {
        let answer = match (self.component, target.component) {
            _ if target.is_interface() => self.all_interfaces.contains(&target),
            (Some(own), Some(other)) => own.is_subtype_of(other),
            _ => std::iter::successors(self.superclass, |class| class.superclass).any(|class| class == target),
        };
        self.remember(target.hub.address(), answer.into());
        answer
    }

    /// Generated code compares hubs through the cache even when they are the same.
    pub(crate) fn answer_subtype_miss(&self, target: &Class) -> bool {
        if self == target && self.cached(target.hub.address()).is_none() {
            self.remember(target.hub.address(), 1);
        }
        self.is_subtype_of(target)
    }

    /// This class and its superclasses, nearest first.
    pub fn ancestry(&'static self) -> impl Iterator<Item = ClassRef> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// Whether this is, or extends, the boot class of that name.
    pub fn extends_boot(&'static self, name: &str) -> bool {
        self.ancestry().any(|class| class.name == name.as_bytes() && class.loader.is_boot())
    }
}

fn probes(table: &[AtomicU64], key: LowAddress) -> impl Iterator<Item = &AtomicU64> {
    let first = cache_hash(key) as usize / 8;
    (0..table.len()).map(move |step| &table[(first + step) & (table.len() - 1)])
}

/// How many probes it takes, less one, and the entry.
#[inline]
fn find(table: &[AtomicU64], key: LowAddress) -> Option<(usize, u64)> {
    // Acquire: pairs with the release in `place`, and publishes a method made for the entry.
    let entries = probes(table, key).map(|entry| entry.load(Ordering::Acquire));
    entries.take_while(|&entry| entry != 0).enumerate().find(|&(_, entry)| entry as u32 == key)
}

fn place(table: &[AtomicU64], entry: u64) {
    let free = probes(table, entry as u32).find(|slot| slot.load(Ordering::Relaxed) == 0);
    // Release: pairs with the acquire in `find`.
    free.expect("at most half full").store(entry, Ordering::Release);
}
