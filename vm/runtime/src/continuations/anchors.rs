//! What keeps compiled code while frozen frames are in it.
//!
//! Each such frame refers to its code's anchor, an array of one mirror for each loader that the code needs. The code
//! holds the anchor weakly. So the collector finds out when the last frozen frame has gone, and nobody counts them.

use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};

use roya_code::CompiledMethod;
use roya_gc::{Slot, SlotSet};

use crate::loader::Space;
use crate::{Local, Res, Thread, known, vm};

fn existing_slot(code: &CompiledMethod) -> Option<Slot> {
    // SAFETY: the slot is freed only with the code. Acquire pairs with the exchange in `slot`, for the slot's chunk.
    unsafe { Slot::from_address(code.anchor.load(Acquire)) }
}

/// The weak slot for the code's anchor.
pub(super) fn slot(code: &CompiledMethod) -> Slot {
    existing_slot(code).unwrap_or_else(|| {
        let fresh = vm().anchors.allocate(None);
        if code.anchor.compare_exchange(0, fresh.address(), AcqRel, Acquire).is_err() {
            fresh.free();
        }
        slot(code)
    })
}

/// Gives code that the thread is in an anchor, which lasts at least as long as the current scope.
#[cold]
pub(super) fn hold(t: &Thread, code: &CompiledMethod) -> Res<()> {
    // A recursive method comes here for each of its frames.
    if slot(code).get_weak().is_some() {
        return Ok(());
    }
    let mirrors = code.slot_sets.iter().filter_map(|&set| {
        // SAFETY: the frame keeps the sets, and each is owned by its space.
        let space = unsafe { &*(SlotSet::from_address(set)?.owner() as *const Space) };
        space.classes().iter().find_map(|class| class.mirror_slot().get_weak()).map(|mirror| t.local(mirror))
    });
    let fresh = t.collect_array(known().object, mirrors.collect::<Vec<Local>>(), |mirror| Ok(Some(mirror)))?;
    slot(code).compare_exchange(None, Some(fresh.raw()));
    // SeqCst, and after the store: pairs with `anchor_count`.
    code.anchors_made.fetch_add(1, SeqCst);
    slot(code).get_weak().inspect(|&anchor| _ = t.local(anchor));
    Ok(())
}

/// How many anchors the code has had, or `None` if frozen frames may be in it. No frame is in code that gives the same
/// number before and after a handshake that finds it on no stack. The caller is running.
pub fn anchor_count(code: &CompiledMethod) -> Option<u32> {
    // SeqCst: an anchor that the next line misses is counted later.
    let count = code.anchors_made.load(SeqCst);
    existing_slot(code).and_then(Slot::get).is_none().then_some(count)
}

/// Called for code that no frame is in, before its addresses are reused.
pub fn forget_code(code: &CompiledMethod) {
    if let Some(slot) = existing_slot(code) {
        slot.free();
        super::forget_shapes();
    }
}
