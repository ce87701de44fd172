//! Root slots: the only way for metadata, generated code and VM tables to hold objects.
//!
//! Slots come in aligned chunks. A store puts its chunk on a list of dirty chunks, and only those can hold young
//! references, so a young pause visits no others. Slots are written by running mutators only, and a thread that is not
//! running may free one but not read it.
//!
//! *Near* slots, which metadata and code name in 32 bits, are in low memory. All others are *far*, and take none of it.

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use parking_lot::Mutex;

use crate::heap::Heap;
use crate::low;
use crate::memory::{MB, word_at};
use crate::object::Obj;
use crate::slot_pool::{PIECE_BYTES, Pool, Reach};

const CHUNK_SLOTS: usize = 31;
/// Low memory kept for what cannot report an error: the compiler's constants, stubs, and work that has been admitted.
const NEAR_RESERVE: usize = 16 * MB;

/// When the slots of a set keep their objects alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// Always: JNI global references and the loaders that are never unloaded.
    Strong,
    /// Never. A slot is cleared when phantom references to its object would be: weak globals, interned strings.
    Weak,
    /// While marking finds an instance, mirror, loader object or frame that keeps the set. Otherwise the set is given
    /// to [`Vm::unload`](crate::Vm::unload). It must be kept by something before the next safepoint after its creation,
    /// or be held: see [`SlotSet::hold`].
    Loader,
}

/// A word at a fixed address that holds a full, nullable reference. Generated code may load a near one directly,
/// unless it is weak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Slot(NonZeroUsize);

/// A group of slots with one [`Strength`] and one lifetime. A plain 32-bit handle, valid until the set is unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct SlotSet(NonZeroU32);

#[repr(C)]
pub(crate) struct Chunk {
    set: SlotSet,
    dirty: AtomicBool,
    pub slots: [AtomicU64; CHUNK_SLOTS],
}

struct SetState {
    heap: &'static Heap,
    strength: Strength,
    reach: Reach,
    owner: AtomicU64,
    holds: AtomicU32,
    marked: AtomicBool,
    storage: Mutex<Storage>,
}

const _: () = assert!(size_of::<Chunk>() == PIECE_BYTES && size_of::<SetState>() <= PIECE_BYTES);

#[derive(Default)]
struct Storage {
    chunks: Vec<&'static Chunk>,
    free: Vec<Slot>,
}

/// All the sets of a heap.
#[derive(Default)]
pub(crate) struct SlotTable {
    pub sets: Mutex<Vec<SlotSet>>,
    pub dirty: Mutex<Vec<&'static Chunk>>,
    near: Mutex<Pool>,
    far: Mutex<Pool>,
}

impl SlotTable {
    fn take(&self, reach: Reach) -> Option<usize> {
        if reach == Reach::Near { &self.near } else { &self.far }.lock().take(reach)
    }

    /// The chunks of the sets that pass `wanted`.
    pub fn chunks(&self, wanted: impl Fn(SlotSet) -> bool) -> Vec<&'static Chunk> {
        let mut chunks = Vec::new();
        self.sets.lock().iter().filter(|&&set| wanted(set)).for_each(|set| set.append_chunks(&mut chunks));
        chunks
    }
}

impl Heap {
    /// A set of near slots. `owner` is for the runtime to recognise the set by when it is unloaded.
    pub fn new_slot_set(&'static self, strength: Strength, owner: usize) -> SlotSet {
        self.new_set(strength, Reach::Near, owner)
    }

    /// A set of far slots, which is strong or weak.
    pub fn new_far_slot_set(&'static self, strength: Strength) -> SlotSet {
        assert_ne!(strength, Strength::Loader);
        self.new_set(strength, Reach::Far, 0)
    }

    /// Whether a program may have more near slots and sets. Taking them cannot fail, so whatever a program can repeat
    /// at will asks this first. Code that is loaded already may go a little further, so that it can handle the error.
    pub fn has_near_slots(&self, is_for_loaded_code: bool) -> bool {
        let (pool, most) = (self.slots.near.lock(), self.settings().max_root_slots);
        let (most, reserve) =
            if is_for_loaded_code { (most + most / 8, NEAR_RESERVE / 2) } else { (most, NEAR_RESERVE) };
        pool.pieces_in_use() * CHUNK_SLOTS < most && pool.free_bytes() + low::spare() > reserve
    }

    /// Whether an address is in the memory of far slots.
    pub fn is_among_far_slots(&self, address: usize) -> bool {
        self.slots.far.lock().contains(address)
    }

    fn new_set(&'static self, strength: Strength, reach: Reach, owner: usize) -> SlotSet {
        let address = self.slots.take(Reach::Near).expect("low memory has a reserve");
        let state = SetState {
            heap: self,
            reach,
            strength,
            owner: AtomicU64::new(owner as u64),
            holds: AtomicU32::new(0),
            // Whatever is created during a marking survives it.
            marked: AtomicBool::new(true),
            storage: Mutex::default(),
        };
        // SAFETY: the piece is unused, aligned and big enough.
        unsafe { (address as *mut SetState).write(state) };
        let set = SlotSet::at(address as u32).expect("low memory starts above zero");
        self.slots.sets.lock().push(set);
        set
    }

    /// Unloads and frees the loader sets that marking did not reach.
    pub(crate) fn unload_unmarked_sets(&self) {
        let is_dead = |set: SlotSet| set.strength() == Strength::Loader && !set.is_marked();
        let dead: Vec<_> = self.slots.sets.lock().extract_if(.., |set| is_dead(*set)).collect();
        if dead.is_empty() {
            return;
        }
        self.slots.dirty.lock().retain(|chunk| !is_dead(chunk.set));
        self.vm.unload(&dead);
        let mut pool = self.slots.near.lock();
        for set in dead {
            // SAFETY: nothing refers to an unloaded set, so its state is read for the last time.
            let state = unsafe { (set.address() as usize as *const SetState).read() };
            state.storage.into_inner().chunks.into_iter().for_each(|chunk| pool.give(chunk as *const Chunk as usize));
            pool.give(set.address() as usize);
        }
    }
}

impl SlotSet {
    #[inline(always)]
    pub(crate) fn at(address: u32) -> Option<SlotSet> {
        NonZeroU32::new(address).map(SlotSet)
    }

    /// # Safety
    /// `address` is zero or came from [`SlotSet::address`] of a set that has not been unloaded.
    pub unsafe fn from_address(address: u32) -> Option<SlotSet> {
        SlotSet::at(address)
    }

    pub fn address(self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    fn state<'a>(self) -> &'a SetState {
        // SAFETY: a handle is used only until its set is unloaded.
        unsafe { &*(self.address() as usize as *const SetState) }
    }

    #[inline]
    pub fn strength(self) -> Strength {
        self.state().strength
    }

    pub fn owner(self) -> usize {
        self.state().owner.load(Relaxed) as usize
    }

    pub fn set_owner(self, owner: usize) {
        self.state().owner.store(owner as u64, Relaxed);
    }

    /// For the VM's own needs, to which no limit applies.
    pub fn allocate(self, value: Option<Obj>) -> Slot {
        self.allocate_within(usize::MAX, value).expect("there is memory for a root slot")
    }

    /// For a program's needs in a far set: fails if the set has reached its limit.
    pub fn try_allocate(self, value: Option<Obj>) -> Option<Slot> {
        self.allocate_within(self.state().heap.settings().max_root_slots, value)
    }

    fn allocate_within(self, limit: usize, value: Option<Obj>) -> Option<Slot> {
        let state = self.state();
        let mut storage = state.storage.lock();
        if storage.chunks.len() * CHUNK_SLOTS - storage.free.len() >= limit {
            return None;
        }
        if storage.free.is_empty() {
            let chunk = state.heap.slots.take(state.reach)? as *mut Chunk;
            // SAFETY: the piece is unused and zeroed, which is a valid chunk once it names its set.
            let chunk = unsafe {
                (&raw mut (*chunk).set).write(self);
                &*chunk
            };
            storage.chunks.push(chunk);
            let addresses = chunk.slots.iter().rev().filter_map(|word| NonZeroUsize::new(word.as_ptr() as usize));
            storage.free.extend(addresses.map(Slot));
        }
        let slot = storage.free.pop()?;
        drop(storage);
        slot.set(value);
        Some(slot)
    }

    /// Makes a loader set strong until the matching [`release`](SlotSet::release): while a class is being defined or
    /// compiled, or after it was found by a path that the collector does not trace, such as a list of subclasses.
    /// Called by a running mutator.
    pub fn hold(self) {
        let state = self.state();
        state.holds.fetch_add(1, Relaxed);
        if state.heap.satb.active.load(Relaxed) && self.mark() {
            self.for_each_object(|target| state.heap.satb.log(target));
        }
    }

    pub fn release(self) {
        self.state().holds.fetch_sub(1, Relaxed);
    }

    pub(crate) fn is_root(self) -> bool {
        self.strength() == Strength::Strong || self.state().holds.load(Relaxed) > 0
    }

    #[inline(always)]
    pub(crate) fn is_marked(self) -> bool {
        self.state().marked.load(Relaxed)
    }

    /// Returns whether this call marked the set.
    #[inline(always)]
    pub(crate) fn mark(self) -> bool {
        !self.is_marked() && !self.state().marked.swap(true, Relaxed)
    }

    pub(crate) fn unmark(self) {
        self.state().marked.store(false, Relaxed);
    }

    fn append_chunks(self, chunks: &mut Vec<&'static Chunk>) {
        chunks.extend_from_slice(&self.state().storage.lock().chunks);
    }

    pub(crate) fn for_each_object(self, mut visit: impl FnMut(usize)) {
        let mut chunks = Vec::new();
        self.append_chunks(&mut chunks);
        // Acquire pairs with the store in `Slot::set`.
        let targets = chunks.iter().flat_map(|chunk| &chunk.slots).map(|slot| slot.load(Acquire) as usize);
        targets.filter(|&target| target != 0).for_each(&mut visit);
    }
}

impl Chunk {
    pub fn set(&self) -> SlotSet {
        self.set
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty.load(Relaxed)
    }

    #[inline]
    pub fn make_dirty(&'static self) {
        if !self.is_dirty() && !self.dirty.swap(true, Relaxed) {
            self.set.state().heap.slots.dirty.lock().push(self);
        }
    }

    /// For a pause that has taken the chunk off the dirty list.
    pub fn make_clean(&self) {
        self.dirty.store(false, Relaxed);
    }

    /// Replaces each non-null reference, in a pause.
    #[inline]
    pub fn update(&self, mut new_address: impl FnMut(usize) -> usize) {
        for slot in &self.slots {
            let old = slot.load(Relaxed);
            if old != 0 {
                // Fails only if a thread in native code has just freed the slot.
                let new = new_address(old as usize) as u64;
                if new != old {
                    let _ = slot.compare_exchange(old, new, Relaxed, Relaxed);
                }
            }
        }
    }
}

impl Slot {
    /// # Safety
    /// `address` is zero or came from [`Slot::address`] of a slot that has not been freed.
    #[inline(always)]
    pub unsafe fn from_address(address: u32) -> Option<Slot> {
        NonZeroUsize::new(address as usize).map(Slot)
    }

    /// The address of a near slot.
    #[inline(always)]
    pub fn address(self) -> u32 {
        self.0.get().try_into().expect("the slot is near")
    }

    /// # Safety
    /// `address` is zero or came from [`Slot::full_address`] of a slot that has not been freed.
    #[inline(always)]
    pub unsafe fn from_full_address(address: usize) -> Option<Slot> {
        NonZeroUsize::new(address).map(Slot)
    }

    #[inline(always)]
    pub fn full_address(self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    fn word<'a>(self) -> &'a AtomicU64 {
        word_at(self.full_address())
    }

    #[inline(always)]
    fn chunk(self) -> &'static Chunk {
        // SAFETY: every slot lies in an aligned chunk.
        unsafe { &*((self.full_address() & !(PIECE_BYTES - 1)) as *const Chunk) }
    }

    /// The set that the slot belongs to.
    pub fn slot_set(self) -> SlotSet {
        self.chunk().set
    }

    /// Loads the slot. From a weak slot the result may be looked at but not kept: use [`get_weak`](Slot::get_weak).
    #[inline(always)]
    pub fn get(self) -> Option<Obj> {
        // Acquire pairs with the store in `set`.
        Obj::nullable(self.word().load(Acquire) as usize)
    }

    /// Loads a slot that may be weak, and keeps the result alive.
    #[inline]
    pub fn get_weak(self) -> Option<Obj> {
        let target = self.get();
        self.keep_alive(Obj::address_or_zero(target));
        target
    }

    #[inline]
    fn keep_alive(self, target: usize) {
        let heap = self.slot_set().state().heap;
        if heap.satb.active.load(Relaxed) && heap.needs_marking(target) {
            heap.satb.log(target);
        }
    }

    #[inline]
    fn after_store(self, old: u64, value: Option<Obj>) {
        if old != 0 && self.slot_set().strength() != Strength::Weak {
            self.keep_alive(old as usize);
        }
        if value.is_some() {
            self.chunk().make_dirty();
        }
    }

    #[inline]
    pub fn set(self, value: Option<Obj>) {
        let old = self.word().load(Relaxed);
        // Release publishes the object to `get`.
        self.word().store(Obj::address_or_zero(value) as u64, Release);
        self.after_store(old, value);
    }

    /// Returns the reference that was found; the swap happened if that is `expected`.
    pub fn compare_exchange(self, expected: Option<Obj>, value: Option<Obj>) -> Option<Obj> {
        let [expected, new] = [expected, value].map(|obj| Obj::address_or_zero(obj) as u64);
        // Orderings as in `get` and `set`.
        let (Ok(found) | Err(found)) = self.word().compare_exchange(expected, new, AcqRel, Acquire);
        self.after_store(found, value);
        Obj::nullable(found as usize)
    }

    /// Returns the slot to its set.
    pub fn free(self) {
        self.after_store(self.word().swap(0, Relaxed), None);
        self.slot_set().state().storage.lock().free.push(self);
    }
}
