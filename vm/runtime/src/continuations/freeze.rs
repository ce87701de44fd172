//! Moving a continuation's frames from the stack to the heap.
//!
//! [`Freezer::pack`] does all that can fail or reach a safepoint, and leaves the frames as they are. It notes where the
//! references lie, not what they are. [`Freezer::commit`] then copies them, and cuts the frames off.

use std::sync::atomic::Ordering::Relaxed;

use roya_abi::ThreadBlock;
use roya_code::{CompiledMethod, original_pc};
use roya_gc::Obj;
use roya_interpreter::{FrameKind, InterpretedFrame};
use roya_masm::continuations::SAVED_REGISTER_BYTES;
use roya_sync::{Proxy, unmounted};

use super::chunk::{Chunk, Piece};
use super::shapes::{self, Shapes};
use super::{Entry, anchors, monitors, support};
use crate::frames::{Frame, Frames};
use crate::{Local, Thread, Thrown, vm};

/// Why frames cannot leave their thread, by the numbers that `Continuation` knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

pub(super) enum Refusal {
    Pinned(Pinned),
    /// The heap is full.
    Threw,
}

impl From<Thrown> for Refusal {
    fn from(_: Thrown) -> Refusal {
        Refusal::Threw
    }
}

/// The call into the VM during which the frames are frozen, and which returns when they are thawed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Yield,
    InterpretedLock,
    /// The stub has saved registers.
    CompiledLock,
    /// The top frame is native.
    Wait,
}

impl Stop {
    /// The bytes that lie below the top frame, and are frozen with it.
    #[inline]
    pub(super) fn saved_registers(self) -> usize {
        if self == Stop::CompiledLock { SAVED_REGISTER_BYTES } else { 0 }
    }
}

/// The words that follow [`Piece::MONITORS`]. Its references are the awaited object, the `held` ones, then the lock stack.
#[derive(Clone, Copy)]
pub(super) struct Monitors {
    pub stop: Stop,
    pub held: usize,
    pub frame_locks: usize,
    pub proxy: Option<Proxy>,
}

impl Monitors {
    pub const WORDS: usize = 3;

    pub fn words(self) -> [u64; Monitors::WORDS] {
        let counts = (self.held as u64) << 33 | (self.frame_locks as u64) << 2 | self.stop as u64;
        [Piece::MONITORS.0, counts, self.proxy.map_or(0, Proxy::bits)]
    }

    #[inline]
    pub fn at_top(chunk: &Chunk) -> Option<Monitors> {
        // SAFETY: a chunk with frames has a first word, and `commit` wrote the others after this one.
        let word = |index| unsafe { chunk.word(chunk.next_word + index).read() };
        (chunk.stack_words > 0 && word(0) == Piece::MONITORS.0).then(|| Monitors {
            stop: [Stop::Yield, Stop::InterpretedLock, Stop::CompiledLock, Stop::Wait][word(1) as usize & 3],
            held: word(1) as usize >> 33,
            frame_locks: word(1) as usize >> 2 & i32::MAX as usize,
            proxy: Proxy::from_bits(word(2)),
        })
    }
}

/// The most words of stack that a resumption thaws on the guess that they will be needed again.
const WORKING_WORDS: usize = 96;

/// A thread's buffers for freezing.
#[derive(Default)]
pub(crate) struct Freezer {
    shapes: Shapes,
    words: Vec<u64>,
    /// Where each reference is: in a frame, or in a root slot.
    sources: Vec<usize>,
    /// The frames' code that has no anchor.
    unanchored: Vec<&'static CompiledMethod>,
    held: Vec<Local>,
    stack_words: usize,
    /// Where the top frame ends in `words`.
    second_frame: usize,
    /// Whether the continuation has been frozen before.
    has_history: bool,
}

#[inline(always)]
fn copy(words: &mut Vec<u64>, sources: &mut Vec<usize>, piece: Piece, start: usize) {
    // SAFETY: the piece describes words of a stopped frame.
    let plain = piece.plain().map(|index| unsafe { (start as *const u64).add(index).read() });
    words.push(piece.0);
    append(words, plain);
    append(sources, piece.references().map(|index| start + 8 * index));
}

/// `extend` by at most a piece's words, with one test for room.
#[inline(always)]
fn append<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    list.reserve(Piece::WORDS);
    let count = items.zip(&mut list.spare_capacity_mut()[..Piece::WORDS]).fold(0, |count, (item, place)| {
        place.write(item);
        count + 1
    });
    // SAFETY: so many more have been written.
    unsafe { list.set_len(list.len() + count) };
}

/// Adds `change` to the lock stack's height that the interpreted ones of these frames remember.
#[cold]
pub(super) fn shift_lock_bases(frames: Frames, change: i32) {
    for frame in frames {
        if let Frame::Interpreted(frame) = frame {
            frame.set_lock_base(frame.lock_base().wrapping_add_signed(change));
        }
    }
}

impl Freezer {
    /// Describes the frames above `entry`. Returns whether they have entered monitors.
    #[inline(always)]
    fn walk(&mut self, t: &Thread, entry: Entry, stop: Stop) -> Result<bool, Pinned> {
        let Freezer { shapes, words, sources, unanchored, second_frame, .. } = self;
        let (stubs, top) = (vm().stubs(), t.block.last_fp.get());
        let frame_calling = |callee| Frames::resident(callee, entry.fp).next().expect("the entry is further down");
        shapes.refresh();
        words.clear();
        sources.clear();
        unanchored.clear();
        let start = top - stop.saved_registers();
        if start != top {
            let pieces = shapes::pieces(&frame_calling(top), start..top);
            let starts = (start..).step_by(8 * Piece::WORDS);
            pieces.into_iter().zip(starts).for_each(|(piece, start)| copy(words, sources, piece, start));
        }
        let (mut callee, mut has_locks) = (top, t.block.lock_count.get() != entry.lock_base());
        loop {
            // SAFETY: every frame starts with its caller's frame pointer and return address.
            let [fp, pc] = unsafe { (callee as *const [usize; 2]).read() };
            if fp == entry.fp {
                self.stack_words = (callee - start) / 8;
                return Ok(has_locks);
            }
            // SAFETY: these are the frame pointers and the return address of stopped frames.
            let (pc, position) = unsafe {
                match stubs.classify(pc) {
                    // Code that was invalidated is noticed again at the thaw.
                    None => (original_pc(fp, pc), original_pc(fp, pc) as u32),
                    Some(FrameKind::Interpreted) => (pc, InterpretedFrame::calling(callee).position()),
                    Some(FrameKind::Native) if stop == Stop::Wait && callee == top => (pc, pc as u32),
                    Some(_) => return Err(Pinned::Native),
                }
            };
            let shape = shapes.get(position, callee + 16..fp, || frame_calling(callee));
            has_locks |= shape.has_locks;
            if let Some(keeper) = shape.keeper {
                sources.push(keeper.address() as usize);
                if let Some(code) = shape.code.filter(|_| keeper.get_weak().is_none()) {
                    unanchored.push(code);
                }
            }
            copy(words, sources, shape.pieces[0].starting_frame(pc, shape.keeper.is_some()), callee + 16);
            for (index, &piece) in shape.pieces.iter().enumerate().skip(1) {
                copy(words, sources, piece, callee + 16 + 8 * Piece::WORDS * index);
            }
            if callee == top {
                *second_frame = words.len();
            }
            callee = fp;
        }
    }

    /// Describes the frames, and says what pins them, if anything.
    #[inline(always)]
    fn survey(&mut self, t: &Thread, entry: Entry, stop: Stop) -> Result<bool, Pinned> {
        if t.block.pins.get() != 0 {
            return Err(Pinned::CriticalSection);
        }
        let base = entry.lock_base() as i32;
        let shift = |change| shift_lock_bases(Frames::resident(t.block.last_fp.get(), entry.fp), change);
        (base != 0).then(|| shift(-base));
        let has_locks = self.walk(t, entry, stop);
        (base != 0).then(|| shift(base));
        match has_locks? {
            true if !monitors::travel_with(entry) => Err(Pinned::Monitor),
            _ if !t.native_locks.borrow().is_empty() => Err(Pinned::Monitor),
            has_locks => Ok(has_locks),
        }
    }

    /// Gets ready to freeze, and gives a chunk with room. The handles that it makes must last until `commit`.
    #[inline(always)]
    pub(super) fn pack(&mut self, t: &Thread, entry: Entry, stop: Stop) -> Result<Chunk, Refusal> {
        self.has_history = true;
        // At a safepoint another thread may walk this stack, and so thaw frames. The last pass must reach none.
        loop {
            self.held.clear();
            if self.survey(t, entry, stop).map_err(Refusal::Pinned)? && !self.gather_locks(t, entry) {
                continue;
            }
            let (words, references) = match self.monitors(t, entry, stop, None) {
                Some(monitors) => (Monitors::WORDS, 1 + monitors.held + monitors.frame_locks),
                None => (0, 0),
            };
            let (words, references) = (words + self.words.len(), references + self.sources.len());
            if !self.unanchored.is_empty() {
                self.unanchored.iter().try_for_each(|code| anchors::hold(t, code))?;
                continue;
            }
            match Chunk::of(entry.object().raw()) {
                Some(chunk) if chunk.suits(words, references) => return Ok(chunk),
                old => {
                    self.has_history &= old.is_some();
                    Chunk::replace(t, entry.object(), words, references)?;
                }
            }
        }
    }

    /// Finds and inflates the locks that the frames hold. False if the survey may be out of date: a handshake has thawed
    /// more frames, or a pause may have cleared an anchor.
    #[inline(never)]
    fn gather_locks(&mut self, t: &Thread, entry: Entry) -> bool {
        let frozen_words = || Chunk::of(entry.object().raw()).map(|chunk| chunk.stack_words);
        // A safepoint is counted before it lets this thread go on.
        let safepoints = || roya_threads::registry().safepoint_totals().count.load(Relaxed);
        let before = (frozen_words(), safepoints());
        let held = Frames::resident(t.block.last_fp.get(), entry.fp).monitors(t.frame_locks());
        self.held.extend(held.into_iter().map(|(_, object)| t.local(object)));
        // A compiled frame also lists the lock that it is waiting for.
        self.held.retain(|object| unmounted::inflate_held(t.control(), object).is_ok());
        (frozen_words(), safepoints()) == before
    }

    #[inline]
    fn monitors(&self, t: &Thread, entry: Entry, stop: Stop, proxy: Option<Proxy>) -> Option<Monitors> {
        let frame_locks = (t.block.lock_count.get() - entry.lock_base()) as usize;
        let is_needed = stop != Stop::Yield || !self.held.is_empty();
        is_needed.then_some(Monitors { stop, held: self.held.len(), frame_locks, proxy })
    }

    /// Freezes the frames, and makes the call into the VM return from `enterSpecial`. No safepoint may come between
    /// `pack` and that return.
    #[inline(always)]
    pub(super) fn commit(
        &mut self,
        t: &Thread,
        entry: Entry,
        mut chunk: Chunk,
        stop: Stop,
        awaited: Option<(Local, Proxy)>,
    ) {
        // The frames that were in use this time are thawed next time, if they are few. Otherwise only the top one is.
        let is_working_set = self.has_history && self.stack_words <= WORKING_WORDS;
        if let Some(piece) = self.words.get_mut(self.second_frame).filter(|_| !is_working_set) {
            *piece |= Piece::RESTING;
        } else if chunk.stack_words > 0 {
            // SAFETY: the frames that have stayed frozen start with a piece.
            unsafe { *chunk.word(chunk.next_word) |= Piece::RESTING };
        }
        // SAFETY: each source is a root of this thread's frames, or a slot that they keep.
        let references = self.sources.iter().map(|&source| unsafe { (source as *const Option<Obj>).read() });
        push(t, &mut chunk, &self.words, references);
        if let Some(monitors) = self.monitors(t, entry, stop, awaited.map(|(_, proxy)| proxy)) {
            let mut objects = vec![awaited.map(|(object, _)| object.raw())];
            objects.extend(self.held.iter().map(|object| Some(object.raw())));
            objects.extend(t.frame_locks()[entry.lock_base() as usize..].iter().map(|lock| lock.get()));
            push(t, &mut chunk, &monitors.words(), objects.into_iter());
            self.held.iter().for_each(|object| unmounted::unmount_lock(t.control(), object));
            t.block.lock_count.set(entry.lock_base());
        }
        chunk.stack_words += self.stack_words;
        chunk.save();
        // SAFETY: that is the frame of the stub that called us, which ends by leaving it and returning.
        unsafe { (t.block.last_fp.get() as *mut [usize; 2]).write([entry.fp, support().stubs.exit]) };
    }
}

#[inline(always)]
fn push(t: &Thread, chunk: &mut Chunk, words: &[u64], references: impl ExactSizeIterator<Item = Option<Obj>>) {
    assert!(chunk.next_word >= words.len() && chunk.next_reference >= references.len());
    chunk.next_word -= words.len();
    chunk.next_reference -= references.len();
    // SAFETY: the array has room from there on.
    unsafe { chunk.word(chunk.next_word).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
    vm().heap.fill_elements(&t.block.mutator, chunk.references, chunk.next_reference, references);
}

impl Thread {
    /// Lends out the thread's buffers. Java code that runs meanwhile, to make an error, gets new ones.
    #[inline]
    pub(super) fn with_freezer<R>(&self, work: impl FnOnce(&mut Freezer) -> R) -> R {
        let mut freezer = self.freezer.take().unwrap_or_default();
        let result = self.scope(|| work(&mut freezer));
        self.freezer.set(Some(freezer));
        result
    }

    /// What would stop the calling native method's caller from yielding out of the continuation at `outermost`.
    pub fn pinned(&self, outermost: Entry) -> Option<Pinned> {
        // SAFETY: every frame starts with its caller's frame pointer and return address.
        let caller = |callee: usize| unsafe { (callee as *const [usize; 2]).read() };
        let (mut pins, [mut top, _]) = (self.block.pins.get(), caller(self.block.last_fp.get()));
        for entry in self.continuations() {
            let links = std::iter::successors(Some(caller(top)), |&[fp, _]| (fp != entry.fp).then(|| caller(fp)));
            let mut kinds = links.filter_map(|[_, pc]| vm().stubs().classify(pc));
            if pins != 0 {
                return Some(Pinned::CriticalSection);
            } else if kinds.any(|kind| kind != FrameKind::Interpreted) {
                return Some(Pinned::Native);
            } else if !monitors::travel_with(entry)
                && !Frames::resident(top, entry.fp).monitors(self.frame_locks()).is_empty()
            {
                return Some(Pinned::Monitor);
            } else if entry == outermost {
                break;
            }
            (pins, top) = (entry.frame().parent_pins as u32, entry.fp);
        }
        (!self.native_locks.borrow().is_empty()).then_some(Pinned::Monitor)
    }
}

/// `Continuation.doYield`. If it returns to its caller at once, the result says why.
pub(super) extern "C" fn yield_entry(thread: &ThreadBlock, _: u64, _: u64, _: u64) -> u64 {
    let t = Thread::of(thread);
    let entry = t.continuations().next().expect("the library yields only inside a continuation");
    t.with_freezer(|freezer| match freezer.pack(t, entry, Stop::Yield) {
        Ok(chunk) => {
            freezer.commit(t, entry, chunk, Stop::Yield, None);
            0
        }
        Err(Refusal::Pinned(reason)) => reason as u64,
        Err(Refusal::Threw) => 0,
    })
}
