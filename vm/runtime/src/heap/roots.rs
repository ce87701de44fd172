//! The references that a stopped thread holds.

use parking_lot::RwLock;
use roya_classfile::{FrameMap, MethodInfo, ReferenceMaps};
use roya_gc::{Obj, Roots};

use crate::frames::{Frame, InterpretedFrame, NativeFrame};
use crate::{Method, Thread};

/// The reference maps of one method's interpreted frames, with those that have been needed so far.
pub(crate) struct FrameMaps {
    maps: ReferenceMaps<'static>,
    by_bci: RwLock<hashbrown::HashMap<u32, FrameMap>>,
}

impl FrameMaps {
    pub fn new(method: &MethodInfo<'static>) -> FrameMaps {
        FrameMaps { maps: ReferenceMaps::new(method).expect("a method with code"), by_bci: RwLock::default() }
    }

    pub fn has_subroutines(&self) -> bool {
        self.maps.has_subroutines()
    }

    fn with(&self, bci: u32, return_bci: impl Fn(usize) -> u32, apply: impl FnOnce(&FrameMap)) {
        if let Some(map) = self.by_bci.read().get(&bci) {
            return apply(map);
        }
        let map = self.maps.at(bci, return_bci).expect("a frame is at a reachable instruction");
        apply(&map);
        if !self.maps.has_subroutines() {
            self.by_bci.write().insert(bci, map);
        }
    }
}

struct Scan<'a> {
    roots: &'a mut dyn Roots,
    keeps_classes: bool,
    found_young: bool,
}

/// Reports the roots of a stopped thread. A visitor that is not the collector's must return true from `visit`.
/// `entering` is called before the roots of each frame.
pub fn scan_thread(t: &Thread, roots: &mut dyn Roots, mut entering: impl FnMut(&Frame)) {
    let mut scan = Scan { keeps_classes: !roots.young_only(), roots, found_young: false };
    let block = &t.block;
    // Other threads may set the last of these, so they are visited even if this one has not run.
    [
        &block.java_thread,
        &block.current_thread,
        &block.scoped_value_cache,
        &block.pending_exception,
        &t.asynchronous_exception,
    ]
    .iter()
    .for_each(|cell| scan.visit(cell.as_ptr()));
    t.handles.for_each(|slot| scan.visit(slot));
    t.frame_locks().iter().for_each(|entry| scan.visit(entry.as_ptr()));

    let has_run = t.control().take_ran();
    if !(has_run || scan.keeps_classes || t.holds_young.get()) {
        return;
    }
    scan.found_young = false;
    for frame in t.resident_frames() {
        entering(&frame);
        if scan.keeps_classes {
            scan.keep_classes(&frame);
        }
        frame.references(|slot| scan.visit(slot));
    }
    t.holds_young.set(scan.found_young);
}

impl Thread {
    /// Says that a reference has been stored into a frame of this stopped thread.
    pub fn frames_changed(&self) {
        self.holds_young.set(true);
    }
}

impl Scan<'_> {
    #[inline]
    fn visit(&mut self, slot: *mut Option<Obj>) {
        // SAFETY: callers pass roots of a stopped thread, which only this worker touches.
        let root = unsafe { &mut *slot };
        if root.is_some() {
            self.found_young |= self.roots.visit(root);
        }
    }

    fn keep_classes(&mut self, frame: &Frame) {
        let method = match frame {
            Frame::Interpreted(frame) => frame.method(),
            Frame::Native(frame) => frame.method(),
            Frame::Compiled(frame, _) => {
                // SAFETY: code is freed before the classes whose sets it lists.
                let sets =
                    frame.method.slot_sets.iter().filter_map(|&set| unsafe { roya_gc::SlotSet::from_address(set) });
                return sets.for_each(|set| self.roots.keep(set));
            }
        };
        if let Some(set) = Method::of(method).holder().space.unloadable_slots() {
            self.roots.keep(set);
        }
    }
}

impl Frame {
    /// Visits the address of each word that holds a reference or null.
    #[inline]
    pub(crate) fn references(&self, mut visit: impl FnMut(*mut Option<Obj>)) {
        let visit = |slot: *mut u64| visit(slot.cast());
        match *self {
            Frame::Interpreted(frame) => interpreted_references(frame, visit),
            Frame::Native(frame) => native_references(frame, visit),
            Frame::Compiled(frame, callee) => frame.references(|register| callee.saved(register), visit),
        }
    }
}

fn interpreted_references(frame: InterpretedFrame, mut visit: impl FnMut(*mut u64)) {
    let method = Method::of(frame.method());
    let return_bci = |slot: usize| {
        let locals = method.code().map_or(0, |code| usize::from(code.max_locals));
        // SAFETY: the maps name only slots that the frame has.
        unsafe { (if slot < locals { frame.local(slot) } else { frame.stack(slot - locals) }).read() as u32 }
    };
    method.frame_maps().with(frame.bci(), return_bci, |map| {
        map.local_refs().iter().for_each(|index| visit(frame.local(index)));
        // The arguments of a call belong to the callee by now.
        let depth = frame.stack_depth();
        map.stack_refs().iter().filter(|&index| index < depth).for_each(|index| visit(frame.stack(index)));
    });
}

fn native_references(frame: NativeFrame, mut visit: impl FnMut(*mut u64)) {
    let method = Method::of(frame.method());
    let mut slot = usize::from(!method.is_static());
    if slot == 1 {
        visit(frame.slot(0));
    }
    for parameter in method.parameters() {
        if parameter.basic().is_reference() {
            visit(frame.slot(slot));
        }
        slot += parameter.basic().slots();
    }
}
