//! Walking a thread's Java frames. The thread is the caller, or is stopped.

use std::cell::Cell;

use roya_abi::MethodFlags;
use roya_code::{CompiledFrame, Register, Scopes};
use roya_gc::Obj;
use roya_interpreter::{FrameKind, entry_frame_link, saved_register};
pub use roya_interpreter::{InterpretedFrame, NativeFrame};

use crate::continuations::{self, Entry};
use crate::{Method, MethodRef, Thread, obj_from_bits, vm};

/// A frame on the machine's stack.
pub enum Frame {
    Interpreted(InterpretedFrame),
    Compiled(CompiledFrame, Callee),
    Native(NativeFrame),
}

/// The frame that a compiled frame called.
#[derive(Clone, Copy)]
pub struct Callee(usize);

impl Callee {
    pub fn return_address(self) -> *mut usize {
        (self.0 + 8) as *mut usize
    }

    /// Where a register was saved. Stack maps name registers only at calls to stubs that save them.
    pub fn saved(self, register: Register) -> *mut u64 {
        saved_register(self.0, register.0)
    }
}

/// The frames from the newest to the oldest. A safepoint does not disturb the walk of one's own stack.
#[derive(Clone)]
pub struct Frames {
    /// The frame pointer of what the next frame called, or 0 at the end.
    callee: usize,
    /// The continuation's entry frame before which the walk ends, or 0.
    end: usize,
    /// The thread, if its frames that are still frozen are to be thawed on the way. Otherwise they are skipped.
    thread: *const Thread,
}

impl Frames {
    pub(crate) fn resident(callee: usize, end: usize) -> Frames {
        Frames { callee, end, thread: std::ptr::null() }
    }

    #[inline]
    pub fn activations(self) -> Activations {
        Activations { frames: self, inlined: None }
    }

    /// Goes on where the frame at `callee` returns to the entry of a continuation, at `fp`.
    #[cold]
    fn leave_continuation(&mut self, callee: usize, [fp, pc]: [usize; 2]) -> Option<Frame> {
        let is_barrier =
            continuations::returns_to_entry(pc).unwrap_or_else(|| panic!("no safepoint returns to {pc:#x}"));
        // SAFETY: a walk does not outlive its thread.
        if let Some((t, entry)) = unsafe { self.thread.as_ref() }.zip(Entry::at(fp)).filter(|_| is_barrier) {
            continuations::thaw_rest(t, entry);
            self.callee = callee;
            self.next()
        } else if fp == self.end {
            self.callee = 0;
            None
        } else {
            // SAFETY: an entry frame is laid out as a native one.
            Some(Frame::Native(unsafe { NativeFrame::at(fp) }))
        }
    }

    /// The monitors that the frames hold, each with the position of its holder among their activations. `locks` is the
    /// lock stack. Good until the next safepoint.
    pub(crate) fn monitors(self, mut locks: &[Cell<Option<Obj>>]) -> Vec<(usize, Obj)> {
        let (mut held, mut depth) = (Vec::new(), 0);
        for frame in self {
            match frame {
                Frame::Interpreted(frame) => {
                    let (older, own) = locks.split_at(frame.lock_base() as usize);
                    held.extend(own.iter().rev().filter_map(|entry| Some((depth, entry.get()?))));
                    (locks, depth) = (older, depth + 1);
                }
                Frame::Native(_) => depth += 1,
                Frame::Compiled(frame, callee) => {
                    for scope in frame.scopes() {
                        // SAFETY: the values are those of this frame's safepoint.
                        let read = |value| unsafe { frame.read(value, |register| callee.saved(register)) };
                        let taken = scope.locks().into_iter().rev().filter(|lock| !lock.elided);
                        held.extend(taken.filter_map(|lock| Some((depth, obj_from_bits(read(lock.object)?)?))));
                        depth += 1;
                    }
                }
            }
        }
        held
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame> {
        while self.callee != 0 {
            let callee = self.callee;
            // SAFETY: the stack is stopped in a stub, and from there every frame starts with its caller's frame
            // pointer and return address, up to an entry frame, which links to the stub before it.
            unsafe {
                let [fp, pc] = (callee as *const [usize; 2]).read();
                self.callee = fp;
                match vm().stubs().classify(pc) {
                    Some(FrameKind::Interpreted) => return Some(Frame::Interpreted(InterpretedFrame::calling(callee))),
                    Some(FrameKind::Native) => return Some(Frame::Native(NativeFrame::at(fp))),
                    Some(FrameKind::Entry) => self.callee = entry_frame_link(fp),
                    None => {
                        let Some(frame) = CompiledFrame::at(fp, pc) else {
                            return self.leave_continuation(callee, [fp, pc]);
                        };
                        return Some(Frame::Compiled(frame, Callee(callee)));
                    }
                }
            }
        }
        None
    }
}

/// One invocation of a method. A compiled frame holds several where it has inlined calls.
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: MethodRef,
    /// 0 in a native method.
    pub bci: u32,
}

impl Activation {
    /// Whether stack traces show it.
    #[inline]
    pub fn is_shown(&self) -> bool {
        !self.method.has(MethodFlags::HIDDEN) || vm().options.runtime.show_hidden_frames
    }
}

/// The most frames that a stack trace holds.
pub fn trace_depth() -> usize {
    match vm().options.runtime.max_java_stack_trace_depth {
        0 => usize::MAX,
        depth => depth as usize,
    }
}

/// The invocations from the newest to the oldest, hidden ones included.
pub struct Activations {
    frames: Frames,
    inlined: Option<Scopes<'static>>,
}

impl Iterator for Activations {
    type Item = Activation;

    #[inline]
    fn next(&mut self) -> Option<Activation> {
        loop {
            if let Some(scope) = self.inlined.as_mut().and_then(Iterator::next) {
                // SAFETY: a frame keeps the classes of its methods loaded.
                return Some(Activation { method: unsafe { Method::at(scope.method) }, bci: scope.bci });
            }
            match self.frames.next()? {
                Frame::Interpreted(frame) => {
                    return Some(Activation { method: Method::of(frame.method()), bci: frame.bci() });
                }
                Frame::Native(frame) => return Some(Activation { method: Method::of(frame.method()), bci: 0 }),
                Frame::Compiled(frame, _) => self.inlined = Some(frame.scopes()),
            }
        }
    }
}

impl Thread {
    /// All of them: those of a mounted virtual thread, then those of its carrier.
    #[inline]
    pub fn frames(&self) -> Frames {
        Frames { callee: self.block.last_fp.get(), end: 0, thread: self }
    }

    /// The same without those that are still frozen, which the heap holds.
    #[inline]
    pub fn resident_frames(&self) -> Frames {
        Frames::resident(self.block.last_fp.get(), 0)
    }

    /// Those of the [`current_thread`](Thread::current_thread).
    #[inline]
    pub fn activations(&self) -> Activations {
        self.activations_until(self.virtual_thread_entry())
    }

    #[inline]
    pub fn activations_until(&self, entry: Option<Entry>) -> Activations {
        self.frames_until(entry).activations()
    }

    #[inline]
    pub fn frames_until(&self, entry: Option<Entry>) -> Frames {
        Frames { end: entry.map_or(0, Entry::fp), ..self.frames() }
    }

    /// Those of the platform thread.
    pub fn own_activations(&self) -> Activations {
        self.own_frames().activations()
    }

    pub fn own_frames(&self) -> Frames {
        let callee = self.virtual_thread_entry().map_or(self.block.last_fp.get(), Entry::fp);
        Frames { callee, ..self.frames() }
    }

    /// Makes the newest frame, if it is compiled, go on in the interpreter.
    pub fn deoptimize_top_frame(&self) {
        if let Some(Frame::Compiled(frame, callee)) = self.frames().next() {
            // SAFETY: that is the callee's return address, on a stack that is stopped.
            unsafe { frame.redirect(callee.return_address()) };
        }
    }

    /// The monitors that frames hold, each with the position of its holder in [`activations`](Thread::activations).
    /// Good until the next safepoint.
    pub fn held_monitors(&self) -> Vec<(usize, Obj)> {
        self.frames().monitors(self.frame_locks())
    }
}
