//! Which words of a frame are references, cached for each place where frames stop.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use roya_code::{CompiledMethod, ORIGINAL_PC_OFFSET};
use roya_gc::Slot;
use smallvec::SmallVec;

use super::anchors;
use super::chunk::Piece;
use crate::Method;
use crate::frames::Frame;

const ENTRIES: usize = 512;

/// Advances when addresses of code are freed. Whatever hands them out again orders that before their next use.
static EPOCH: AtomicU32 = AtomicU32::new(0);

pub(crate) fn forget_shapes() {
    EPOCH.fetch_add(1, Relaxed);
}

#[derive(Default)]
pub(super) struct Shape {
    key: u64,
    /// At least one.
    pub pieces: SmallVec<[Piece; 2]>,
    /// Holds the code's anchor, or the mirror of an interpreted method's class if that can be unloaded.
    pub keeper: Option<Slot>,
    pub code: Option<&'static CompiledMethod>,
    /// Whether a compiled frame has entered monitors.
    pub has_locks: bool,
}

/// The pieces for a range of the stack, with whichever of the frame's references lie in it.
pub(super) fn pieces(frame: &Frame, range: Range<usize>) -> SmallVec<[Piece; 2]> {
    let length = range.len() / 8;
    let mut masks = vec![(0, 0); length.div_ceil(Piece::WORDS).max(1)];
    let place = |address: usize| {
        let index = (address - range.start) / 8;
        (index / Piece::WORDS, 1 << (index % Piece::WORDS))
    };
    let dead = match frame {
        Frame::Compiled(frame, _) => frame.fp().wrapping_add_signed(ORIGINAL_PC_OFFSET as isize),
        _ => 0,
    };
    range.clone().step_by(8).filter(|&address| address != dead).map(place).for_each(|(at, bit)| masks[at].1 |= bit);
    frame.references(|slot| {
        if range.contains(&(slot as usize)) {
            let (at, bit) = place(slot as usize);
            masks[at] = (masks[at].0 | bit, masks[at].1 & !bit);
        }
    });
    let lengths = (0..).map(|at| (length - at * Piece::WORDS).min(Piece::WORDS));
    masks.into_iter().zip(lengths).map(|((references, plain), length)| Piece::new(length, references, plain)).collect()
}

impl Shape {
    /// `body` lies between the frame's callee and its frame pointer.
    #[cold]
    fn of(frame: &Frame, body: Range<usize>, key: u64) -> Shape {
        let mirror = |method: &Method| method.holder().space.unloadable_slots().map(|_| method.holder().mirror_slot());
        let shape = Shape { key, pieces: pieces(frame, body), ..Shape::default() };
        match frame {
            Frame::Interpreted(frame) => {
                let method = Method::of(frame.method());
                // Inside a subroutine the references depend on where it was called from.
                let key = if method.frame_maps().has_subroutines() { 0 } else { key };
                Shape { key, keeper: mirror(method), ..shape }
            }
            Frame::Native(frame) => Shape { key: 0, keeper: mirror(Method::of(frame.method())), ..shape },
            Frame::Compiled(frame, _) => Shape {
                keeper: Some(anchors::slot(frame.method)),
                code: Some(frame.method),
                has_locks: frame.scopes().any(|scope| scope.locks().iter().any(|lock| !lock.elided)),
                ..shape
            },
        }
    }
}

/// One thread's direct-mapped cache.
pub(super) struct Shapes {
    entries: Box<[Shape; ENTRIES]>,
    epoch: u32,
}

impl Default for Shapes {
    // Inlined, the array would lie in the frame of every freeze.
    #[inline(never)]
    fn default() -> Shapes {
        Shapes { entries: Box::new(std::array::from_fn(|_| Shape::default())), epoch: EPOCH.load(Relaxed) }
    }
}

impl Shapes {
    /// Called before each walk.
    #[inline]
    pub fn refresh(&mut self) {
        if self.epoch != EPOCH.load(Relaxed) {
            *self = Shapes::default();
        }
    }

    /// `position` is the address of the machine code or interpreter word at which the frame has stopped.
    #[inline]
    pub fn get(&mut self, position: u32, body: Range<usize>, frame: impl FnOnce() -> Frame) -> &Shape {
        let key = u64::from(position) | (body.len() as u64) << 32;
        let entry = &mut self.entries[(position.wrapping_mul(0x9e37_79b9) >> (32 - ENTRIES.ilog2())) as usize];
        if entry.key != key {
            *entry = Shape::of(&frame(), body, key);
        }
        entry
    }
}
