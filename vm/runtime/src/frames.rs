//! Walking a thread's Java frames. The thread is the caller, or is stopped.

use roya_code::{CompiledFrame, Register, Scopes};
use roya_gc::Obj;
use roya_interpreter::{FrameKind, entry_frame_link, saved_register};
pub use roya_interpreter::{InterpretedFrame, NativeFrame};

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
                        let frame =
                            CompiledFrame::at(fp, pc).unwrap_or_else(|| panic!("no safepoint returns to {pc:#x}"));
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
    #[inline]
    pub fn frames(&self) -> Frames {
        Frames { callee: self.block.last_fp.get() }
    }

    #[inline]
    pub fn activations(&self) -> Activations {
        Activations { frames: self.frames(), inlined: None }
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
        let (mut held, mut depth, mut locks) = (Vec::new(), 0, self.frame_locks());
        for frame in self.frames() {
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
