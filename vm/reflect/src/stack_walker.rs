//! `StackWalker`, which takes frames in batches while the walk's first call is still on the stack.

use std::cell::RefCell;
use std::ops::Range;

use roya_abi::MethodFlags;
use roya_runtime::continuations::FrozenStack;
use roya_runtime::exceptions::{ILLEGAL_ARGUMENT, UNSUPPORTED_OPERATION};
use roya_runtime::frames::Activation;
use roya_runtime::{Args, Local, Method, Release, Res, Thread, Value, release};

use crate::live_frames::{self, Contents};
use crate::member_names;

layout!(FrameInfo = "java/lang/StackFrameInfo" { member = "memberName", bci = "bci" });
// From JDK 25.
layout!(ClassFrame = "java/lang/ClassFrameInfo" { target = "classOrMemberName", flags = "flags" });
layout!(MethodFrame = "java/lang/StackFrameInfo" { name = "name", kind = "type", bci = "bci" });
layout!(ResolvedMethod = "java/lang/invoke/ResolvedMethodName" { holder = "vmholder", target = "vmTarget" });

layout!(Continuation = "jdk/internal/vm/Continuation" { scope = "scope" });

const CLASSES_ONLY: i32 = 0x2;
const CALLER_CLASS: i32 = 0x4;
const SHOW_HIDDEN: i32 = 0x20;
const LIVE_FRAMES: i32 = 0x100;
/// The bits of `ClassFrameInfo.flags` that describe the method.
const MEMBER_FLAGS: i32 = 0xff_ffff;

/// Each with its depth on the stack.
type Activations = Box<dyn Iterator<Item = (usize, Activation)>>;

/// What Java code knows as the walk's anchor.
struct Cursor {
    activations: RefCell<Activations>,
    /// By depth, if they were asked for.
    contents: Vec<Contents>,
}

natives! {
    b"checkStackWalkModes" => |_, _| Ok(true),
    b"callStackWalk" => start,
    b"fetchStackFrames" => |t, args| {
        // SAFETY: Java code checks that this thread's walk is still open, so `start` has not returned.
        let cursor = unsafe { &*(args.long(after_mode()) as *const Cursor) };
        let filled = Batch::of(t, args)?.fill(t, cursor)?;
        Ok(if release() >= Release::Jdk25 { filled.len() } else { filled.end } as i32)
    },
    b"setContinuation" => |t, args| {
        // SAFETY: as above.
        let cursor = unsafe { &*(args.long(1) as *const Cursor) };
        *cursor.activations.borrow_mut() = frozen_activations(args.non_null(t, 4)?);
        Ok(())
    },
    b"expandStackFrameInfo" => |t, args| {
        let (layout, frame) = (MethodFrame::get(t)?, args.this());
        member_names::name_method(t, frame, [layout.name, layout.kind], activation_of(t, frame)?.method)
    },
}

/// The slot that follows the mode, which was a `long` before JDK 25.
fn after_mode() -> usize {
    release().pick([3, 3, 2])
}

/// The library keeps the continuation from running during the walk.
fn frozen_activations(continuation: Local) -> Activations {
    Box::new(FrozenStack::of(continuation.raw()).activations.into_iter().map(|activation| (usize::MAX, activation)))
}

/// From JDK 21 a walk may be of a continuation that is not mounted, or may end with the innermost one of a scope.
fn activations(t: &Thread, args: Args) -> Res<Activations> {
    let [scope, continuation] =
        [1, 2].map(|index| (release() >= Release::Jdk21).then(|| args.obj(after_mode() + index))?);
    let end = match (scope, continuation) {
        (_, Some(continuation)) => return Ok(frozen_activations(continuation)),
        (Some(scope), None) => {
            let field = Continuation::get(t)?.scope;
            t.continuations().find(|entry| entry.object().get_ref(t, field).is_some_and(|own| own.is(scope)))
        }
        (None, None) => None,
    };
    Ok(Box::new(t.activations_until(end).enumerate()))
}

fn start(t: &Thread, args: Args) -> Res<Value> {
    let (batch, skipped) = (Batch::of(t, args)?, args.int(after_mode()));
    let walker = args.method.holder();
    let mut activations = activations(t, args)?.peekable();
    let is_own = |(_, it): &(usize, Activation)| {
        it.method.holder().is_subtype_of(walker) || it.method.holder().name == b"java/lang/StackWalker"
    };
    while activations.next_if(is_own).is_some() {}
    activations.by_ref().take(skipped as usize).for_each(drop);
    let contents = if batch.has(LIVE_FRAMES) { live_frames::capture(t) } else { Vec::new() };
    let cursor = Cursor { activations: RefCell::new(Box::new(activations)), contents };
    let filled = batch.fill(t, &cursor)?;
    let size = if release() >= Release::Jdk25 { filled.len() } else { batch.room.len() };
    let [size, start, end] = [size, filled.start, filled.end].map(|number| Value::from(number as i32));
    let arguments = [args.this().into(), (&raw const cursor as i64).into(), skipped.into(), size, start, end];
    t.call(t.method(walker, "doStackWalk", "(JIIII)Ljava/lang/Object;")?, &arguments)
}

/// The part of a buffer that one call may fill.
struct Batch {
    mode: i32,
    buffer: Local,
    room: Range<usize>,
}

impl Batch {
    /// The last three arguments are a size, a start and the buffer. From JDK 25 the size is that of the buffer.
    fn of(t: &Thread, args: Args) -> Res<Batch> {
        let last = usize::from(args.method.block.arg_slots) - 1;
        let (size, start, buffer) = (args.int(last - 2) as usize, args.int(last - 1) as usize, args.non_null(t, last)?);
        let end = if release() >= Release::Jdk25 { size } else { start.saturating_add(size) };
        if end > buffer.length() {
            return Err(t.throw(ILLEGAL_ARGUMENT, "not enough space in buffers"));
        }
        Ok(Batch { mode: args.int(1), buffer, room: start..end })
    }

    fn has(&self, mode: i32) -> bool {
        self.mode & mode != 0
    }

    /// Returns the part that was filled.
    fn fill(&self, t: &Thread, cursor: &Cursor) -> Res<Range<usize>> {
        let shows_hidden = self.has(SHOW_HIDDEN) && !self.has(CALLER_CLASS);
        let is_shown = |(_, it): &(usize, Activation)| shows_hidden || it.is_shown();
        let batch: Vec<_> = cursor.activations.borrow_mut().by_ref().filter(is_shown).take(self.room.len()).collect();
        if let Some((_, asker)) =
            batch.first().filter(|(_, it)| self.has(CALLER_CLASS) && it.method.has(MethodFlags::CALLER_SENSITIVE))
        {
            let message =
                format_args!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", asker.method);
            return Err(t.throw(UNSUPPORTED_OPERATION, message));
        }
        for (index, &(depth, activation)) in self.room.clone().zip(&batch) {
            t.scope(|| {
                self.store(t, index, activation)?;
                cursor
                    .contents
                    .get(depth)
                    .map_or(Ok(()), |live| live.store(t, t.non_null(self.buffer.element(t, index))?))
            })?;
        }
        Ok(self.room.start..self.room.start + batch.len())
    }

    fn store(&self, t: &Thread, index: usize, Activation { method, bci }: Activation) -> Res<()> {
        let (mirror, frame) = (method.holder().mirror(), || t.non_null(self.buffer.element(t, index)));
        if release() >= Release::Jdk25 {
            let (layout, frame, mut target) = (ClassFrame::get(t)?, frame()?, mirror);
            if !self.has(CLASSES_ONLY) {
                let resolved = ResolvedMethod::get(t)?;
                target = t.new_instance(resolved.class)?;
                target.set_ref(t, resolved.holder, Some(mirror));
                target.set(resolved.target, method.address() as i32);
                frame.set(MethodFrame::get(t)?.bci, bci as i32);
            }
            frame.set_ref(t, layout.target, Some(target));
            frame.set(layout.flags, frame.get::<i32>(layout.flags) & !MEMBER_FLAGS | member_names::flags_of(method));
        } else if self.has(CLASSES_ONLY) {
            self.buffer.set_element(t, index, Some(mirror));
        } else {
            let (layout, frame) = (FrameInfo::get(t)?, frame()?);
            frame.set(layout.bci, bci as i32);
            member_names::point_at_declaration(t, t.non_null(frame.get_ref(t, layout.member))?, method)?;
        }
        Ok(())
    }
}

/// What a `StackFrameInfo` stands for.
pub(crate) fn activation_of(t: &Thread, frame: Local) -> Res<Activation> {
    let (method, bci) = if release() >= Release::Jdk25 {
        let resolved = t.non_null(frame.get_ref(t, ClassFrame::get(t)?.target))?;
        // SAFETY: only `store` makes these objects, and each keeps its method's class loaded.
        (unsafe { Method::at(resolved.get::<i32>(ResolvedMethod::get(t)?.target) as u32) }, MethodFrame::get(t)?.bci)
    } else {
        let layout = FrameInfo::get(t)?;
        (member_names::target(t, t.non_null(frame.get_ref(t, layout.member))?)?, layout.bci)
    };
    Ok(Activation { method, bci: frame.get::<i32>(bci) as u32 })
}
