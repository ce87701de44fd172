//! Frozen frames as they lie in the heap.
//!
//! A `StackChunk` has a `long[]` and an `Object[]`. Both are filled from their ends towards their starts, as a stack is,
//! and read forwards from the newest frame. A frame is one or more [`Piece`]s, each followed by its plain words.

use roya_classfile::BasicType;
use roya_gc::Obj;

use super::{offset, support};
use crate::{ClassRef, Local, Res, Thread, known, vm};

/// Describes up to [`Piece::WORDS`] words of a frame, from the lowest address. Words in neither mask are dead.
///
/// ```text
///     63       62   61    48 47        34 33  30 29             0
/// | resting | kept | plain | references | length | return address |
/// ```
/// Only a frame's first piece has a return address, and `kept`: a reference comes first that keeps the frame's code.
/// A resumption leaves the first `resting` frame frozen, and all older ones.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Piece(pub u64);

impl Piece {
    pub const WORDS: usize = 14;
    /// Stands before the frames if they hold or await monitors. No other piece has its length.
    pub const MONITORS: Piece = Piece(15 << 30);
    pub const RESTING: u64 = 1 << 63;
    const MASK: u64 = (1 << Piece::WORDS) - 1;

    pub fn new(length: usize, references: u64, plain: u64) -> Piece {
        Piece((length as u64) << 30 | references << 34 | plain << 48)
    }

    #[inline]
    pub fn starting_frame(self, pc: usize, kept: bool) -> Piece {
        debug_assert!(pc != 0 && pc < 1 << 30);
        Piece(self.0 | pc as u64 | u64::from(kept) << 62)
    }

    #[inline]
    pub fn pc(self) -> usize {
        self.0 as usize & ((1 << 30) - 1)
    }

    #[inline]
    pub fn length(self) -> usize {
        (self.0 >> 30) as usize & 15
    }

    #[inline]
    pub fn is_kept(self) -> bool {
        self.0 >> 62 & 1 != 0
    }

    #[inline]
    pub fn references(self) -> impl Iterator<Item = usize> {
        ones(self.0 >> 34 & Piece::MASK)
    }

    #[inline]
    pub fn plain(self) -> impl Iterator<Item = usize> {
        ones(self.0 >> 48 & Piece::MASK)
    }
}

#[inline]
fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}

/// Offsets. The library only compares two of a chunk's numbers, to see whether it is empty. So `start` holds where the
/// words in use start, and `end` exceeds that by the words of stack that they stand for.
pub(super) struct Layout {
    pub tail: usize,
    pub start: usize,
    pub end: usize,
    next_reference: usize,
    words: usize,
    references: usize,
    class: ClassRef,
    words_class: ClassRef,
    references_class: ClassRef,
}

impl Layout {
    pub fn new(t: &Thread, continuation: ClassRef) -> Res<Layout> {
        let class = t.boot_class("jdk/internal/vm/StackChunk")?;
        // The early updates of JDK 21 have no `bottom`, and take a chunk for empty once `sp` has reached `size`.
        let has_bottom = class.field_named("bottom").is_some();
        let numbers = if has_bottom { ["bottom", "sp", "size"] } else { ["sp", "size", "vmNextReference"] };
        let [start, end, next_reference] = numbers.map(|name| offset(class, name));
        let [words, references] = ["vmWords", "vmReferences"].map(|name| offset(class, name));
        Ok(Layout {
            tail: offset(continuation, "tail"),
            start,
            end,
            next_reference,
            words,
            references,
            class,
            words_class: known().primitive(BasicType::Long).array_class(t)?,
            references_class: known().object.array_class(t)?,
        })
    }
}

/// A view of a `StackChunk`, good until the next safepoint.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    object: Obj,
    pub words: Obj,
    pub references: Obj,
    pub next_word: usize,
    pub next_reference: usize,
    /// The room that the frames take on a stack.
    pub stack_words: usize,
}

impl Chunk {
    /// `None` before the first freeze, and once the continuation is done.
    #[inline(always)]
    pub fn of(continuation: Obj) -> Option<Chunk> {
        let (layout, heap) = (&support().chunks, vm().heap);
        let object = heap.load(continuation, layout.tail)?;
        let number = |offset| object.get::<u32>(offset) as usize;
        Some(Chunk {
            object,
            words: heap.load(object, layout.words)?,
            references: heap.load(object, layout.references)?,
            next_word: number(layout.start),
            next_reference: number(layout.next_reference),
            stack_words: number(layout.end) - number(layout.start),
        })
    }

    /// Stores the three numbers.
    #[inline]
    pub fn save(&self) {
        let layout = &support().chunks;
        self.object.set(layout.start, self.next_word as u32);
        self.object.set(layout.end, (self.next_word + self.stack_words) as u32);
        self.object.set(layout.next_reference, self.next_reference as u32);
    }

    #[inline]
    pub fn word(&self, index: usize) -> *mut u64 {
        debug_assert!(index <= self.words.length());
        self.words.elements::<u64>().wrapping_add(index)
    }

    /// Whether there is room for this much on top of what is frozen, and not far too much.
    #[inline]
    pub fn suits(&self, words: usize, references: usize) -> bool {
        let is_wasteful = self.stack_words == 0 && self.next_word > 4 * words + 32;
        self.next_word >= words && self.next_reference >= references && !is_wasteful
    }

    /// Moves what a continuation has frozen to a chunk that [suits](Chunk::suits).
    #[inline(never)]
    pub fn replace(t: &Thread, continuation: Local, words: usize, references: usize) -> Res<()> {
        let (layout, heap, mutator) = (&support().chunks, vm().heap, &t.block.mutator);
        let in_use = |old: Chunk| (old.words.length() - old.next_word, old.references.length() - old.next_reference);
        let (old_words, old_references) = Chunk::of(continuation.raw()).map_or((0, 0), in_use);
        // A stack that grows while its bottom stays frozen is copied ever less often.
        let (next_word, next_reference) =
            (words + old_words / 2, (references + old_references / 2).next_multiple_of(2));
        let hub = layout.words_class.hub.address();
        let words = t.allocated(heap.allocate_array_to_overwrite(mutator, hub, next_word + old_words))?;
        let references = t.new_array(layout.references_class, next_reference + old_references)?;
        let (object, words, references) = (t.new_instance(layout.class)?.raw(), words.raw(), references.raw());
        let mut chunk = Chunk { object, words, references, next_word, next_reference, stack_words: 0 };
        if let Some(old) = Chunk::of(continuation.raw()).filter(|old| old.stack_words > 0) {
            // SAFETY: both arrays end in this many words.
            unsafe { chunk.word(next_word).copy_from_nonoverlapping(old.word(old.next_word), old_words) };
            heap.copy_elements(mutator, old.references, old.next_reference, references, next_reference, old_references);
            chunk.stack_words = old.stack_words;
        }
        chunk.save();
        heap.store(mutator, object, layout.words, Some(words));
        heap.store(mutator, object, layout.references, Some(references));
        heap.store(mutator, continuation.raw(), layout.tail, Some(object));
        Ok(())
    }
}
