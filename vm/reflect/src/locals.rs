//! Reads local variables out of the current thread's frames.

use roya_runtime::frames::Frame;
use roya_runtime::{Local, Thread, obj_from_bits};

/// The reference in a live local of the activation that is `depth` from the top.
pub fn reference(t: &Thread, mut depth: usize, slot: usize) -> Option<Local> {
    for frame in t.frames() {
        let count = if let Frame::Compiled(frame, _) = &frame { frame.scopes().count() } else { 1 };
        if let Some(deeper) = depth.checked_sub(count) {
            depth = deeper;
            continue;
        }
        // SAFETY: the frame is this thread's own, and is stopped at a call whose maps name the local.
        let bits = unsafe {
            match frame {
                Frame::Interpreted(frame) => frame.local(slot).read(),
                Frame::Compiled(frame, callee) => frame
                    .read(*frame.scopes().nth(depth)?.decode().locals.get(slot)?, |register| callee.saved(register))?,
                Frame::Native(_) => return None,
            }
        };
        return obj_from_bits(bits).map(|object| t.local(object));
    }
    None
}
