//! Moving frozen frames back to a stack.

use std::cell::Cell;

use roya_abi::ThreadBlock;
use roya_code::CompiledFrame;
use roya_gc::Obj;
use roya_masm::continuations::Resumption;
use roya_sync::unmounted;

use super::chunk::{Chunk, Piece};
use super::freeze::{Monitors, Stop, shift_lock_bases};
use super::{Entry, monitors, support};
use crate::frames::{Activation, Frames};
use crate::{Thread, vm};

/// How far a thaw goes. It takes at least one frame, and only whole ones.
#[derive(Clone, Copy)]
enum Extent {
    /// Up to the first frame that is marked as resting.
    WorkingSet,
    Words(usize),
}

const ALL: Extent = Extent::Words(usize::MAX);
const MAX_BATCH: usize = 128;

thread_local! {
    /// The words that the barrier thaws next. It grows while a thread keeps returning, and a resumption resets it.
    static BATCH: Cell<usize> = const { Cell::new(0) };
}

/// Where a chunk's frames start if they end in the pair of words at `end`.
#[inline]
fn start_of(chunk: &Chunk, end: usize) -> usize {
    end - 8 * chunk.stack_words
}

/// Writes frames from the chunk's top to their places below `end`. The last of them
/// returns to the frame at `entry_fp`.
///
/// # Safety
/// The range from `start_of` to two words above `end` is free.
#[inline(always)]
unsafe fn unpack(
    chunk: &mut Chunk,
    end: usize,
    entry_fp: usize,
    extent: Extent,
    reference: impl Fn(usize) -> Option<Obj>,
) {
    let (start, end) = (start_of(chunk, end) as *mut u64, end as *mut u64);
    let first_word = chunk.word(chunk.next_word);
    let (mut word, mut next_reference, mut cursor) = (first_word, chunk.next_reference, start);
    let mut take_reference = || {
        next_reference += 1;
        Obj::address_or_zero(reference(next_reference - 1)) as u64
    };
    // The pair of words that the frame being written has below it, and whether that frame may be compiled.
    let mut open: Option<(*mut u64, bool)> = None;
    // SAFETY: `commit` wrote these pieces, for `stack_words` words of stack.
    unsafe {
        loop {
            let piece = if cursor == end { Piece::default() } else { Piece(word.read()) };
            if piece.pc() != 0 || cursor == end {
                if let Some((callee, is_kept)) = open {
                    callee.write(cursor as u64);
                    is_kept.then(|| redirect_if_invalid(callee.cast()));
                    let is_enough = match extent {
                        Extent::WorkingSet => piece.0 & Piece::RESTING != 0,
                        Extent::Words(limit) => cursor.offset_from_unsigned(start) >= limit,
                    };
                    if cursor == end || is_enough {
                        break;
                    }
                }
                cursor.add(1).write(piece.pc() as u64);
                let keeper = piece.is_kept().then(&mut take_reference);
                debug_assert_ne!(keeper, Some(0), "nothing has kept the code of a frozen frame");
                (open, cursor) = (Some((cursor, piece.is_kept())), cursor.add(2));
            }
            word = word.add(1);
            for index in piece.plain() {
                cursor.add(index).write(word.read());
                word = word.add(1);
            }
            piece.references().for_each(|index| cursor.add(index).write(take_reference()));
            cursor = cursor.add(piece.length());
        }
        let stubs = &support().stubs;
        cursor.cast::<[usize; 2]>().write([entry_fp, if cursor == end { stubs.exit } else { stubs.barrier }]);
        chunk.next_word += word.offset_from_unsigned(first_word);
        chunk.stack_words = end.offset_from_unsigned(cursor);
    }
    chunk.next_reference = next_reference;
}

/// An invalidation marks the code before its handshake, so it sees this frame or we see the mark.
///
/// # Safety
/// `callee` holds the frame pointer and the return address of a complete frame.
#[inline]
unsafe fn redirect_if_invalid(callee: *mut usize) {
    // SAFETY: the caller vouches for the frame.
    unsafe {
        let [fp, pc] = callee.cast::<[usize; 2]>().read();
        if roya_code::find(pc).is_some_and(|code| code.is_invalid()) {
            CompiledFrame::at(fp, pc).inspect(|frame| frame.redirect(callee.add(1)));
        }
    }
}

/// Thaws frames of the continuation at `entry`. Returns where they start.
#[inline(always)]
fn thaw(t: &Thread, entry: Entry, chunk: &mut Chunk, extent: Extent, saved_registers: usize) -> usize {
    let (heap, references, end) = (vm().heap, chunk.references, entry.sp() - 16);
    let top = start_of(chunk, end) + saved_registers;

    // SAFETY: the entry stub left this room, and the frames that had been thawed into it are gone or lie below.
    unsafe { unpack(chunk, end, entry.fp, extent, |index| heap.take_element(&t.block.mutator, references, index)) };
    chunk.save();
    if entry.lock_base() != 0 {
        shift_lock_bases(Frames::resident(top, entry.fp), entry.lock_base() as i32);
    }
    top
}

#[inline(always)]
fn innermost(t: &Thread) -> (Entry, Chunk) {
    let entry = t.continuations().next().expect("the stub has built an entry frame");
    (entry, Chunk::of(entry.object().raw()).expect("the continuation has been frozen"))
}

/// Called by `enterSpecial`, from below the room for the frames.
pub(super) extern "C" fn resume_entry(thread: &ThreadBlock) -> Resumption {
    let t = Thread::of(thread);
    let (entry, mut chunk) = innermost(t);
    BATCH.set(0);
    match Monitors::at_top(&chunk) {
        None => Resumption { fp: thaw(t, entry, &mut chunk, Extent::WorkingSet, 0), pc: support().stubs.resume_yield },
        Some(monitors) => t.scope(|| resume_with_monitors(t, entry, chunk, monitors)),
    }
}

/// All frames are thawed, so that those which stay frozen under a running continuation never hold a lock.
#[inline(never)]
fn resume_with_monitors(t: &Thread, entry: Entry, mut chunk: Chunk, mut monitors: Monitors) -> Resumption {
    let (heap, stubs) = (vm().heap, &support().stubs);
    let awaited = heap.load_element(chunk.references, chunk.next_reference).map(|object| t.local(object));
    if let Some((object, proxy)) = awaited.zip(monitors.proxy.as_mut())
        && !monitors::resume(t, object, proxy)
    {
        // SAFETY: that is where they were read from.
        unsafe { chunk.word(chunk.next_word).cast::<[u64; Monitors::WORDS]>().write(monitors.words()) };
        return Resumption { fp: entry.fp, pc: stubs.exit };
    }
    let count = 1 + monitors.held + monitors.frame_locks;
    let indices = chunk.next_reference..chunk.next_reference + count;
    let mut objects =
        indices.map(|index| heap.take_element(&t.block.mutator, chunk.references, index)).skip(1).flatten();
    objects.by_ref().take(monitors.held).for_each(|object| unmounted::mount_lock(t.control(), &t.local(object)));
    objects.for_each(|object| t.push_frame_lock(object));
    chunk.next_reference += count;
    chunk.next_word += Monitors::WORDS;

    let saved_registers = monitors.stop.saved_registers();
    let fp = thaw(t, entry, &mut chunk, ALL, saved_registers);
    t.block.last_fp.set(fp);
    // The library reports only the mounts that follow a yield, and the thread may have been suspended since it left.
    if vm().is_debuggable() {
        t.control().request_attention();
    }
    match monitors.stop {
        Stop::InterpretedLock => t.push_frame_lock(awaited.expect("the lock is saved").raw()),
        Stop::Wait if monitors.proxy.is_some_and(|proxy| proxy.gave_up) => monitors::throw_if_interrupted(t),
        _ => {}
    }
    Resumption { fp, pc: if saved_registers == 0 { stubs.resume_call } else { stubs.resume_preserving } }
}

/// Called by the barrier, when the oldest thawed frame has returned.
pub(super) extern "C" fn barrier_entry(thread: &ThreadBlock) {
    let t = Thread::of(thread);
    let (entry, mut chunk) = innermost(t);
    let batch = BATCH.replace((2 * BATCH.get() + 4).min(MAX_BATCH));
    thaw(t, entry, &mut chunk, Extent::Words(batch), 0);
}

/// Fills the gap under the barrier, for a walk of a thread that is the caller or is stopped. Reaches no safepoint.
#[cold]
pub(crate) fn thaw_rest(t: &Thread, entry: Entry) {
    let mut chunk = Chunk::of(entry.object().raw()).expect("frames are frozen under a barrier");
    thaw(t, entry, &mut chunk, ALL, 0);
    t.frames_changed();
}

/// What an unmounted continuation is doing. The objects are good until the next safepoint.
#[derive(Default)]
pub struct FrozenStack {
    /// From the newest. The continuation keeps their classes loaded.
    pub activations: Vec<Activation>,
    /// Each with the position of its holder in `activations`.
    pub monitors: Vec<(usize, Obj)>,
    /// The object whose monitor it is entering or waiting on.
    pub awaited: Option<Obj>,
    /// The frames as they would lie on a stack, and the bytes of saved registers before them.
    copy: (Vec<u64>, usize),
}

/// Stands for the entry frame's address in a copy.
const NO_ENTRY: usize = 8;

impl FrozenStack {
    /// Reads a continuation that no thread mounts meanwhile. Reaches no safepoint.
    pub fn of(continuation: Obj) -> FrozenStack {
        let Some(mut chunk) = Chunk::of(continuation).filter(|chunk| chunk.stack_words > 0) else {
            return FrozenStack::default();
        };
        let references = chunk.references;
        let reference = |index| vm().heap.load_element(references, index);
        let (mut awaited, mut locks, mut saved_registers) = (None, Vec::new(), 0);
        if let Some(monitors) = Monitors::at_top(&chunk) {
            awaited = reference(chunk.next_reference);
            chunk.next_reference += 1 + monitors.held;
            locks.extend((chunk.next_reference..).take(monitors.frame_locks).map(reference).map(Cell::new));
            chunk.next_reference += monitors.frame_locks;
            chunk.next_word += Monitors::WORDS;
            saved_registers = monitors.stop.saved_registers();
        }
        let mut copy = vec![0u64; chunk.stack_words + 2];
        let start = copy.as_mut_ptr() as usize;
        let end = start + 8 * chunk.stack_words;
        // SAFETY: the buffer has that room.
        unsafe { unpack(&mut chunk, end, NO_ENTRY, ALL, reference) };
        let frames = Frames::resident(start + saved_registers, NO_ENTRY);
        let mut monitors = frames.clone().monitors(&locks);
        monitors.retain(|&(_, object)| Some(object) != awaited);
        FrozenStack { activations: frames.activations().collect(), monitors, awaited, copy: (copy, saved_registers) }
    }

    /// Copies, which last as long as `self`.
    pub fn frames(&self) -> Frames {
        let (words, saved_registers) = &self.copy;
        Frames::resident(if words.is_empty() { 0 } else { words.as_ptr() as usize + saved_registers }, NO_ENTRY)
    }
}
