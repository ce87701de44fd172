//! The sweeping engine: turns the gaps between live objects into holes for the free lists.
//!
//! It reads the start bits that a marking left, and never a dead object, so neighbouring dead objects and old holes merge
//! without any work.

use std::sync::atomic::Ordering::Relaxed;

use crate::memory::prefetch;
use crate::object::Obj;
use crate::space::{RegionId, SMALLEST_HOLE, Space};

/// How many objects ahead headers are fetched.
const LOOKAHEAD: usize = 12;

/// Sweeps an old region of small objects that no allocator owns.
pub(crate) fn sweep_region(space: &Space, id: RegionId) {
    let start = space.range(id).start;
    let end = start + space.region(id).bytes.load(Relaxed);
    let objects: Vec<_> = space.starts().iter(start..end).collect();
    if objects.is_empty() {
        return space.ledger().free(space, id);
    }
    let (mut holes, mut free) = (Vec::new(), start);
    for (index, &object) in objects.iter().enumerate() {
        prefetch(objects.get(index + LOOKAHEAD).copied().unwrap_or(object));
        if object - free >= SMALLEST_HOLE {
            holes.push(free..object);
        }
        free = object + Obj::at(object).size();
    }
    if end - free >= SMALLEST_HOLE {
        holes.push(free..end);
    }
    space.holes.add_region(holes);
}
