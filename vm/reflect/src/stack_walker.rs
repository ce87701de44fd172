//! `StackWalker`, which takes frames in batches while the walk's first call is still on the stack.

use std::cell::RefCell;
use std::iter::Peekable;

use roya_abi::MethodFlags;
use roya_runtime::exceptions::{ILLEGAL_ARGUMENT, UNSUPPORTED_OPERATION};
use roya_runtime::frames::{Activation, Activations};
use roya_runtime::{Args, Local, Res, Thread, Value};

use crate::backtrace::is_hidden;
use crate::member_names;

layout!(FrameInfo = "java/lang/StackFrameInfo" { member = "memberName", bci = "bci" });

const CLASSES_ONLY: i64 = 0x2;
const CALLER_CLASS: i64 = 0x4;
const SHOW_HIDDEN: i64 = 0x20;
const LIVE_FRAMES: i64 = 0x100;

/// What Java code knows as the walk's anchor.
type Cursor = RefCell<Peekable<Activations>>;

natives! {
    b"checkStackWalkModes" => |_, _| Ok(true),
    b"callStackWalk" => start,
    b"fetchStackFrames" => |t, args| {
        // SAFETY: Java code checks that this thread's walk is still open, so `start` has not returned.
        let cursor = unsafe { &*(args.long(3) as *const Cursor) };
        fill(t, cursor, args, 5)
    },
}

fn start(t: &Thread, args: Args) -> Res<Value> {
    if args.long(1) & LIVE_FRAMES != 0 {
        return Err(t.throw(UNSUPPORTED_OPERATION, "the locals and operands of frames are not available"));
    }
    let walker = args.method.holder();
    let mut activations = t.activations().peekable();
    let is_own = |it: &Activation| {
        it.method.holder().is_subtype_of(walker) || it.method.holder().name == b"java/lang/StackWalker"
    };
    while activations.next_if(is_own).is_some() {}
    activations.by_ref().take(args.int(3) as usize).for_each(drop);
    let cursor = RefCell::new(activations);
    let end = fill(t, &cursor, args, 4)?;
    let arguments = [
        args.this().into(),
        (&raw const cursor as i64).into(),
        args.int(3).into(),
        args.int(4).into(),
        args.int(5).into(),
        end.into(),
    ];
    t.call(t.method(walker, "doStackWalk", "(JIIII)Ljava/lang/Object;")?, &arguments)
}

/// Fills a batch, whose size, start and buffer are the arguments from `slot` on. Returns where it ends.
fn fill(t: &Thread, cursor: &Cursor, args: Args, slot: usize) -> Res<i32> {
    let (size, start, buffer) = (args.int(slot) as usize, args.int(slot + 1) as usize, args.non_null(t, slot + 2)?);
    let has = |mode| args.long(1) & mode != 0;
    if start.checked_add(size).is_none_or(|end| end > buffer.length()) {
        return Err(t.throw(ILLEGAL_ARGUMENT, "not enough space in buffers"));
    }
    let shows_hidden = has(SHOW_HIDDEN) && !has(CALLER_CLASS);
    let batch: Vec<_> = cursor.borrow_mut().by_ref().filter(|it| shows_hidden || !is_hidden(it)).take(size).collect();
    if let Some(asker) = batch.first().filter(|it| has(CALLER_CLASS) && it.method.has(MethodFlags::CALLER_SENSITIVE)) {
        let message =
            format_args!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", asker.method);
        return Err(t.throw(UNSUPPORTED_OPERATION, message));
    }
    for (index, Activation { method, bci }) in (start..).zip(&batch) {
        if has(CLASSES_ONLY) {
            buffer.set_element(t, index, Some(method.holder().mirror()));
        } else {
            let (layout, frame) = (FrameInfo::get(t)?, t.non_null(buffer.element(t, index))?);
            frame.set(layout.bci, *bci as i32);
            member_names::point_at_declaration(t, t.non_null(frame.get_ref(t, layout.member))?, method)?;
        }
    }
    Ok((start + batch.len()) as i32)
}

/// What a `StackFrameInfo` stands for.
pub(crate) fn activation_of(t: &Thread, frame: Local) -> Res<Activation> {
    let layout = FrameInfo::get(t)?;
    let method = member_names::target(t, t.non_null(frame.get_ref(t, layout.member))?)?;
    Ok(Activation { method, bci: frame.get::<i32>(layout.bci) as u32 })
}
