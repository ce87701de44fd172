//! The fast paths that generated code inlines, described for the assembler.

use crate::encoding::RefEncoding;
use crate::mutator::Mutator;

/// log2 of the bytes that one card covers.
pub const CARD_SHIFT: u8 = 9;
/// The byte that the post-write barrier stores.
pub const DIRTY_CARD: u8 = 1;

/// Everything that generated code needs to allocate and to access references. Below, `m.x` is the field of the
/// thread's [`Mutator`] at `Mutator::X_OFFSET`, and all of those are 64 bits except the byte `marking`.
///
/// # Allocation
/// ```text
/// mov  obj, [m.tlab_top]
/// lea  end, [obj + size]        ; a multiple of 8; any size, since 64 bits cannot overflow
/// cmp  end, [m.tlab_end]
/// ja   slow                     ; the runtime calls Heap::allocate_*; a safepoint
/// mov  [m.tlab_top], end
/// mov  qword [obj], hub         ; lock word 0
/// mov  [obj + 8], length        ; arrays; bytes 12 to 15 may hold anything
/// ...                           ; zero or initialise every field: a TLAB is not zeroed
/// ```
/// The header and all reference fields must be written before the next safepoint. A prefetch past `end` is harmless.
///
/// # Loads
/// No barrier, except that loading `Reference.referent` (by `get`, or by `Unsafe` at an unknown offset) is followed by
/// the pre-write barrier with the loaded value as `old`. `refersTo` has none.
///
/// # Pre-write barrier, only if `satb`
/// ```text
/// cmp  byte [m.marking], 0
/// jne  log                      ; out of line
/// log: load and decode old from the field; if null, done
///      mov  t, [m.satb_top]
///      cmp  t, [m.satb_end]
///      je   full                ; leaf call satb_enqueue(&m, old), which also logs old
///      mov  [t], old
///      add  t, 8
///      mov  [m.satb_top], t
/// ```
/// Calling `satb_enqueue` for every `old`, null included, is correct too. A swap or compare-and-swap may log the value
/// that it found (or expected) afterwards instead.
///
/// # Post-write barrier, for every collector
/// ```text
/// lea  t, [field]               ; the field or element itself, not the object
/// shr  t, 9
/// add  t, [m.card_base]         ; or, if card_base is Some(base), a displacement below
/// cmp  byte [t], 1              ; keeps processors from fighting over a line of the table
/// je   done
/// mov  byte [t], 1
/// ```
/// It follows the store, with no fence. Storing null needs none. No safepoint may lie between a store and its
/// barriers, and neither `marking` nor `card_base` may be kept in a register across one.
///
/// # Initialising stores
/// While no safepoint has passed since an object's allocation, a store to it needs no pre-write barrier. It needs no
/// post-write barrier either if the object is at most [`Barriers::FRESH_LIMIT`] bytes. That holds after the slow path
/// too, provided that the runtime does not stop between `Heap::allocate_*` and its return to generated code.
#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    pub encoding: RefEncoding,
    /// Whether the collector marks concurrently, and so needs the pre-write barrier.
    pub satb: bool,
    /// The card of address 0, if that is constant and fits a displacement.
    pub card_base: Option<i32>,
}

impl Barriers {
    pub const FRESH_LIMIT: usize = 8192;
}

/// Logs a reference for concurrent marking. A leaf.
pub extern "C" fn satb_enqueue(mutator: &Mutator, old: usize) {
    mutator.log_for_marking(old);
}

/// Copies `count` references between the addresses of two array elements, with all barriers and no type check.
/// The ranges may overlap. A leaf.
///
/// # Safety
/// Both ranges lie within reference arrays.
pub unsafe extern "C" fn copy_references(mutator: &Mutator, from: usize, to: usize, count: usize) {
    let heap = mutator.heap();
    heap.copy_fields(mutator, from, to, count << heap.encoding().log2_bytes());
}
