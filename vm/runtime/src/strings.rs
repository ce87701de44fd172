//! Making and reading `java.lang.String`s, and the table of interned ones.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use parking_lot::Mutex;
use roya_classfile::{BasicType, mutf8};
use roya_gc::{Obj, Slot, SlotSet};

use crate::{Local, Res, Thread, known, vm};

const LATIN1: i8 = 0;
const UTF16: i8 = 1;

/// A string's characters as the heap stores them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Content<'a> {
    coder: i8,
    bytes: &'a [u8],
}

impl<'a> Content<'a> {
    /// Good until the next safepoint.
    fn of(string: Obj) -> Content<'a> {
        let fields = &known().fields;
        // A string that `Unsafe` allocated has no array.
        let bytes = vm().heap.load(string, fields.string_value as usize).map_or(&[][..], |array| {
            // SAFETY: a string's array never changes once the string is published.
            unsafe { std::slice::from_raw_parts(array.elements::<i8>().cast(), array.length()) }
        });
        Content { coder: string.get(fields.string_coder as usize), bytes }
    }

    fn with_units<R>(units: impl Iterator<Item = u16> + Clone, work: impl FnOnce(Content) -> R) -> R {
        if vm().options.runtime.compact_strings && units.clone().all(|unit| unit < 256) {
            work(Content { coder: LATIN1, bytes: &units.map(|unit| unit as u8).collect::<Vec<_>>() })
        } else {
            work(Content { coder: UTF16, bytes: &units.flat_map(u16::to_ne_bytes).collect::<Vec<_>>() })
        }
    }

    fn with_mutf8<R>(bytes: &[u8], work: impl FnOnce(Content) -> R) -> R {
        if bytes.is_ascii() && vm().options.runtime.compact_strings {
            work(Content { coder: LATIN1, bytes })
        } else {
            Content::with_units(mutf8::units(bytes), work)
        }
    }

    fn units(self) -> impl ExactSizeIterator<Item = u16> + 'a {
        self.bytes.chunks_exact(1 << self.coder).map(|unit| match *unit {
            [low, high] => u16::from_ne_bytes([low, high]),
            _ => unit[0].into(),
        })
    }

    /// The content must lie outside the heap.
    fn allocate(self, t: &Thread) -> Res<Local> {
        // SAFETY: `i8` and `u8` have the same layout.
        let signed = unsafe { std::slice::from_raw_parts(self.bytes.as_ptr().cast::<i8>(), self.bytes.len()) };
        let string = t.new_instance(known().string)?;
        t.scope(|| {
            t.new_array_from(BasicType::Byte, signed)
                .map(|array| string.set_ref(t, known().fields.string_value, Some(array)))
        })?;
        string.set(known().fields.string_coder, self.coder);
        Ok(string)
    }
}

pub fn new(t: &Thread, text: &str) -> Res<Local> {
    from_mutf8(t, &mutf8::from_str(text))
}

pub fn from_mutf8(t: &Thread, bytes: &[u8]) -> Res<Local> {
    Content::with_mutf8(bytes, |content| content.allocate(t))
}

pub fn from_utf16(t: &Thread, units: &[u16]) -> Res<Local> {
    Content::with_units(units.iter().copied(), |content| content.allocate(t))
}

/// In UTF-16 units.
pub fn length(string: Local) -> usize {
    Content::of(string.raw()).units().len()
}

/// The units in `range`, which must lie within the string.
pub fn region(string: Local, range: std::ops::Range<usize>) -> Vec<u16> {
    let Content { coder, bytes } = Content::of(string.raw());
    Content { coder, bytes: &bytes[range.start << coder..range.end << coder] }.units().collect()
}

pub fn to_utf16(string: Local) -> Vec<u16> {
    Content::of(string.raw()).units().collect()
}

pub fn to_mutf8(string: Local) -> Vec<u8> {
    with_mutf8(string, <[u8]>::to_vec)
}

/// The bytes may lie in the heap, so they are good only until the next safepoint.
#[inline]
pub fn with_mutf8<R>(string: Local, work: impl FnOnce(&[u8]) -> R) -> R {
    // Without an early exit the loop is vectorised.
    let is_plain = |bytes: &[u8]| bytes.iter().fold(0, |seen, &byte| seen | byte | byte.wrapping_sub(1)) < 0x80;
    match Content::of(string.raw()) {
        Content { coder: LATIN1, bytes } if is_plain(bytes) => work(bytes),
        content => work(&mutf8::from_utf16(content.units())),
    }
}

/// For messages: an unpaired surrogate becomes U+FFFD.
pub fn to_rust(string: Local) -> String {
    String::from_utf16_lossy(&to_utf16(string))
}

/// `String.intern`.
pub fn intern(t: &Thread, string: Local) -> Res<Local> {
    let table = &vm().strings;
    let attempt = || table.find_or_add(Content::of(string.raw()), |slots| slots.try_allocate(Some(string.raw())));
    let after_collecting = |_| {
        crate::heap::collect_for_metadata(true);
        table.shards.iter().for_each(|shard| sweep(&mut shard.lock()));
        attempt()
    };
    // Other threads may take the room that a collection has made.
    const MOST_COLLECTIONS: usize = 4;
    let interned = attempt().or_else(|| (0..MOST_COLLECTIONS).find_map(after_collecting));
    interned.map(|string| t.local(string)).ok_or_else(|| t.throw_out_of_slots())
}

/// For names and constants. Metadata bounds their number, so the table's limit does not apply.
pub fn intern_mutf8(t: &Thread, bytes: &[u8]) -> Res<Local> {
    Content::with_mutf8(bytes, |content| {
        if let Some(string) = vm().strings.find_or_add(content, |_| None) {
            return Ok(t.local(string));
        }
        let string = content.allocate(t)?.raw();
        Ok(t.local(vm().strings.find_or_add(content, |slots| Some(slots.allocate(Some(string)))).expect("just added")))
    })
}

fn sweep(shard: &mut HashTable<(u32, Slot)>) {
    shard.extract_if(|(_, slot)| slot.get().is_none()).for_each(|(_, slot)| slot.free());
}

const SHARDS: usize = 16;

/// Interned strings, held weakly. No safepoint happens under its locks.
pub(crate) struct StringTable {
    slots: SlotSet,
    hasher: foldhash::fast::RandomState,
    shards: [Mutex<HashTable<(u32, Slot)>>; SHARDS],
}

impl StringTable {
    pub fn new(slots: SlotSet) -> StringTable {
        StringTable { slots, hasher: Default::default(), shards: Default::default() }
    }

    /// If there is no such string, `add` may give a new slot that holds one.
    fn find_or_add(&self, content: Content, add: impl FnOnce(SlotSet) -> Option<Slot>) -> Option<Obj> {
        // The table takes its probe from the low bits and its tag from the high ones.
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let full = self.hasher.hash_one(content);
        let hash = full as u32;
        let mut shard = self.shards[(full >> 32) as usize % SHARDS].lock();
        let matches =
            |&(own, slot): &(u32, Slot)| own == hash && slot.get().is_some_and(|string| Content::of(string) == content);
        if let Some(string) = shard.find(widen(hash), matches).and_then(|(_, slot)| slot.get_weak()) {
            return Some(string);
        }
        let slot = add(self.slots)?;
        if shard.len() == shard.capacity() {
            sweep(&mut shard);
            // Room for as many again keeps the sweeps' cost constant for each string.
            let live = shard.len();
            shard.reserve(live, |&(own, _)| widen(own));
        }
        shard.insert_unique(widen(hash), (hash, slot), |&(own, _)| widen(own));
        slot.get()
    }
}
