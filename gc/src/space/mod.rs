//! The heap's address range: its regions, and the side tables that describe them.
//!
//! Nothing ever walks the heap from object to object. Objects in old regions are found by a bitmap of their starts, and
//! young ones only by tracing, so gaps need no fillers and a dead object's class may be unloaded at once.
//!
//! - `starts` has a bit for every old object that has not been found dead, and none elsewhere. Such an object refers
//!   only to objects that are intact.
//! - `marks` is clear except during a marking and the clearing that follows. When a marking ends the two swap roles.

mod bitmap;
mod cards;
mod free_lists;
mod ledger;
mod remset;

use std::ops::{BitOr, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

pub(crate) use bitmap::{Bitmap, ScratchBitmap};
pub(crate) use cards::{CardCounts, CardScanner, CardTable};
pub(crate) use free_lists::{Holes, OldAllocator, SMALLEST_HOLE};
pub(crate) use ledger::{Ledger, Limits};
use parking_lot::{Mutex, MutexGuard};
pub(crate) use remset::RememberedSets;

use crate::barrier::CARD_SHIFT;
use crate::config::{Collector, Settings};
use crate::encoding::RefEncoding;
use crate::low;
use crate::memory::{self, GB, HUGE_PAGE, MB, Table, Zeroable, byte_at, map_anywhere, map_at};

pub(crate) const CARD_BYTES: usize = 1 << CARD_SHIFT;
/// A program that never gets past this much heap is not given huge pages.
const SMALL_PAGE_PREFIX: usize = 4 * MB;

/// A region's address divided by the region size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RegionId(pub usize);

/// What a region is, in the one byte that the collector's loops look up for every reference. Free regions and the null
/// reference have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attr(u8);

impl Attr {
    pub const NONE: Attr = Attr(0);
    /// Eden or survivor. In a pause, only the survivor regions being filled.
    pub const YOUNG: Attr = Attr(1);
    /// Its objects have ages.
    pub const SURVIVOR: Attr = Attr(2);
    pub const OLD: Attr = Attr(4);
    /// Part of one large object. Always with `OLD`.
    pub const LARGE: Attr = Attr(8);
    /// A large object to which every old reference lies on a dirty card, so that a young pause can tell it is dead.
    pub const TRACKED: Attr = Attr(16);
    /// In the collection set of the current pause.
    pub const COLLECTED: Attr = Attr(32);
    /// With `COLLECTED`: its objects stay where they are, and it becomes old.
    pub const IN_PLACE: Attr = Attr(64);
    /// References into it from other old regions are recorded.
    pub const REMEMBERING: Attr = Attr(128);
    /// A reference to such a region has to be seen by every young pause.
    pub const WATCHED: Attr = Attr(Attr::YOUNG.0 | Attr::TRACKED.0);

    /// Whether any of the given bits is set.
    #[inline(always)]
    pub fn has(self, any: Attr) -> bool {
        self.0 & any.0 != 0
    }
}

impl BitOr for Attr {
    type Output = Attr;

    #[inline(always)]
    fn bitor(self, other: Attr) -> Attr {
        Attr(self.0 | other.0)
    }
}

/// The table of attributes, in a form that a loop can keep in registers.
#[derive(Clone, Copy)]
pub(crate) struct Attrs {
    table: usize,
    shift: u32,
}

impl Attrs {
    /// `address` is null or in the heap.
    #[inline(always)]
    pub fn of(self, address: usize) -> Attr {
        Attr(self.cell(self.region(address)).load(Relaxed))
    }

    #[inline(always)]
    pub fn region(self, address: usize) -> RegionId {
        RegionId(address.wrapping_shr(self.shift))
    }

    #[inline(always)]
    fn cell<'a>(self, id: RegionId) -> &'a AtomicU8 {
        byte_at(self.table + id.0)
    }
}

pub(crate) struct Region {
    /// What it counts against the heap's size: its usable prefix, or in a large object's first region the whole object.
    pub bytes: AtomicUsize,
    /// The bytes that the last marking found.
    pub live: AtomicUsize,
    /// For a part of a large object, the object's address.
    large_object: AtomicUsize,
    pub pins: AtomicU32,
    /// In a pause: about how many references lead to a tracked object, or nonzero if an object has stayed in place.
    pub hits: AtomicU32,
    /// Whether its pages may hold anything but zeros.
    pub touched: AtomicBool,
    /// Whether it is part of a large object, and only the pages that the program has used are resident.
    pub sparse: AtomicBool,
    /// Whether huge pages have been turned off for it.
    pub small_pages: AtomicBool,
}

// SAFETY: it consists of atomic integers.
unsafe impl Zeroable for Region {}

pub(crate) struct Space {
    pub reserved: Range<usize>,
    pub encoding: RefEncoding,
    pub region_bytes: usize,
    pub attrs: Attrs,
    regions: Table<Region>,
    bitmaps: [Bitmap; 2],
    bitmaps_swapped: AtomicBool,
    /// Only G1 has two.
    card_tables: [CardTable; 2],
    card_tables_swapped: AtomicBool,
    /// For each card of a survivor region, the age of its objects.
    ages: Table<AtomicU8>,
    /// For each card of a region being compacted, the live bytes before it in the region.
    pub live_before: Table<AtomicU32>,
    ledger: Mutex<Ledger>,
    pub holes: Holes,
}

/// Maps twice the heap's size, or as much of that as references can reach, as low as possible.
fn reserve(settings: &Settings) -> Option<Range<usize>> {
    let reach = if settings.compressed_refs { 32 * GB } else { 1 << 46 };
    let mut starts = std::iter::successors(Some(low::END), |start| Some(start + (start / (8 * GB)).max(1) * 64 * MB));
    starts.by_ref().take_while(|start| start + settings.max_heap <= reach).find_map(|start| {
        let bytes = (2 * settings.max_heap).min(reach - start);
        map_at(start, bytes).then_some(start..start + bytes)
    })
}

impl Space {
    pub fn new(settings: &Settings) -> Option<Space> {
        let reserved = reserve(settings)?;
        let (base, bytes, shift) = (reserved.start, reserved.len(), settings.region_bytes.ilog2());
        let bitmap = || Some(Bitmap::over(map_anywhere(bytes / Bitmap::RATIO)?, base));
        let card_bytes = bytes >> CARD_SHIFT;
        let card_tables = if settings.collector == Collector::G1 {
            [map_anywhere(card_bytes)?, map_anywhere(card_bytes)?]
        } else {
            // In low memory the table's base is a displacement in the barrier's one store.
            let low = if card_bytes <= 128 * MB { low::take_spare(card_bytes) } else { None };
            [low.or_else(|| map_anywhere(card_bytes))?; 2]
        };
        let space = Space {
            encoding: match settings.compressed_refs {
                true => RefEncoding::Narrow { shift: if reserved.end <= 4 * GB { 0 } else { 3 } },
                false => RefEncoding::Wide,
            },
            region_bytes: settings.region_bytes,
            attrs: Attrs { table: map_anywhere(reserved.end >> shift)?, shift },
            regions: Table::new(reserved.end >> shift)?,
            bitmaps: [bitmap()?, bitmap()?],
            bitmaps_swapped: AtomicBool::new(false),
            card_tables: card_tables.map(|storage| CardTable::over(storage, base)),
            card_tables_swapped: AtomicBool::new(false),
            ages: Table::new(reserved.end >> CARD_SHIFT)?,
            live_before: Table::new(reserved.end >> CARD_SHIFT)?,
            ledger: Mutex::new(Ledger::new(base >> shift..reserved.end >> shift, settings)),
            holes: Holes::default(),
            reserved,
        };
        if settings.huge_pages && bytes > SMALL_PAGE_PREFIX {
            memory::prefer_huge_pages(base + SMALL_PAGE_PREFIX..base + bytes);
            // A huge page of bitmap is worth its memory only to a heap that is known to be big.
            if settings.initial_heap >= 4 * HUGE_PAGE * Bitmap::RATIO {
                space.bitmaps.iter().for_each(|map| memory::prefer_huge_pages(map.storage(space.reserved.clone())));
            }
        }
        if settings.pre_touch {
            space.ledger().pre_touch(&space, settings.initial_heap);
        }
        Some(space)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    /// The regions in use that have any of the attributes, in address order.
    pub fn regions_with(&self, any: Attr) -> Vec<RegionId> {
        self.ledger().used().filter(|&id| self.attr(id).has(any)).collect()
    }

    /// The first region of each large object.
    pub fn large_objects(&self) -> impl Iterator<Item = RegionId> {
        self.regions_with(Attr::LARGE).into_iter().filter(|&id| self.large_object(id) == self.range(id).start)
    }

    pub fn small_regions(&self, any: Attr) -> Vec<RegionId> {
        self.regions_with(any).into_iter().filter(|&id| !self.attr(id).has(Attr::LARGE)).collect()
    }

    /// The numbers that regions can have.
    pub fn region_ids(&self) -> Range<usize> {
        self.attrs.region(self.reserved.start).0..self.attrs.region(self.reserved.end).0
    }

    #[inline(always)]
    pub fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.0]
    }

    #[inline(always)]
    pub fn region_at(&self, address: usize) -> &Region {
        self.region(self.attrs.region(address))
    }

    #[inline(always)]
    pub fn range(&self, id: RegionId) -> Range<usize> {
        id.0 << self.attrs.shift..(id.0 + 1) << self.attrs.shift
    }

    pub fn is_pinned(&self, id: RegionId) -> bool {
        self.region(id).pins.load(Relaxed) > 0
    }

    /// The address of the large object that a region is part of.
    pub fn large_object(&self, id: RegionId) -> usize {
        self.region(id).large_object.load(Relaxed)
    }

    /// Objects of this size and more get regions of their own.
    pub fn large_threshold(&self) -> usize {
        self.region_bytes / 2
    }

    #[inline(always)]
    pub fn attr(&self, id: RegionId) -> Attr {
        Attr(self.attrs.cell(id).load(Relaxed))
    }

    pub fn set_attr(&self, id: RegionId, attr: Attr) {
        self.attrs.cell(id).store(attr.0, Relaxed);
    }

    pub fn add_attr(&self, id: RegionId, attr: Attr) {
        self.attrs.cell(id).fetch_or(attr.0, Relaxed);
    }

    pub fn remove_attr(&self, id: RegionId, attr: Attr) {
        self.attrs.cell(id).fetch_and(!attr.0, Relaxed);
    }

    #[inline(always)]
    pub fn starts(&self) -> Bitmap {
        self.bitmaps[usize::from(self.bitmaps_swapped.load(Relaxed))]
    }

    #[inline(always)]
    pub fn marks(&self) -> Bitmap {
        self.bitmaps[usize::from(!self.bitmaps_swapped.load(Relaxed))]
    }

    /// Makes the marked objects the only ones that exist. In a pause.
    pub fn swap_bitmaps(&self) {
        self.bitmaps_swapped.fetch_not(Relaxed);
    }

    /// The table that mutators mark.
    pub fn cards(&self) -> CardTable {
        self.card_tables[usize::from(self.card_tables_swapped.load(Relaxed))]
    }

    /// The table that refinement sweeps.
    pub fn idle_cards(&self) -> CardTable {
        self.card_tables[usize::from(!self.card_tables_swapped.load(Relaxed))]
    }

    pub fn swap_card_tables(&self) {
        self.card_tables_swapped.fetch_not(Relaxed);
    }

    /// The memory that a compaction writes for a region, apart from the region itself.
    pub fn compaction_tables(&self, id: RegionId) -> [Range<usize>; 3] {
        let range = self.range(id);
        let counts = self.live_before[range.start >> CARD_SHIFT..range.end >> CARD_SHIFT].as_ptr_range();
        [self.marks().storage(range.clone()), self.starts().storage(range), counts.start as usize..counts.end as usize]
    }

    pub fn clean_cards(&self, range: Range<usize>) {
        self.card_tables.iter().for_each(|table| table.clean(range.clone()));
    }

    #[inline(always)]
    pub fn age_at(&self, address: usize) -> u8 {
        self.ages[address >> CARD_SHIFT].load(Relaxed)
    }

    pub fn set_age(&self, cards: Range<usize>, age: u8) {
        self.ages[cards.start >> CARD_SHIFT..cards.end >> CARD_SHIFT].iter().for_each(|card| card.store(age, Relaxed));
    }
}
