//! Builds the interpreted frames that replace a deoptimised one.

use std::cell::RefCell;

use roya_abi::{MethodBlock, ThreadBlock};
use roya_masm::StackImage;

use crate::Interpreter;
use crate::code::MethodCode;
use crate::frame::FRAME_HEADER_BYTES;

thread_local! {
    /// The thread's latest image, which has to outlive the call that built it until the stub has copied it.
    static LATEST: RefCell<Option<(StackImage, Vec<u64>)>> = const { RefCell::new(None) };
}

/// How the innermost frame goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// It executes the instruction at its bci.
    Execute,
    /// The call at its bci returns. `slots` is the size of the call's result: 0, 1 or 2.
    Return { bits: u64, slots: u8 },
    /// It throws this object at its bci. If the image has no frame, the compiled frame's caller gets it.
    Throw(u64),
}

/// Frames are added outermost first. No safepoint may lie between the first of them and the stub's use of the image.
pub struct ImageBuilder<'a> {
    interpreter: &'a Interpreter,
    /// The stack from just below `base` downwards.
    words: Vec<u64>,
    base: usize,
    fp: usize,
}

impl Interpreter {
    /// An image to replace the compiled frame at `fp`, whose return address and saved frame pointer stay.
    pub fn image(&self, fp: usize) -> ImageBuilder<'_> {
        ImageBuilder { interpreter: self, words: Vec::with_capacity(64), base: fp, fp }
    }
}

impl ImageBuilder<'_> {
    /// Adds a frame of a prepared method. The previous frame must be at the call to it, with the arguments off its
    /// stack. Missing locals are zero. `lock_base` counts the lock stack's entries that belong to older frames.
    pub fn frame(
        &mut self,
        method: &MethodBlock,
        bci: u32,
        lock_base: u32,
        locals: &[u64],
        stack: &[u64],
    ) -> &mut Self {
        let code = MethodCode::of(method).expect("a method is prepared before a frame is built for it");
        if !self.words.is_empty() {
            let return_address = self.interpreter.addresses.call_returns[usize::from(method.result_slots)];
            self.words.extend([return_address as u64, self.fp as u64]);
            self.fp = self.sp();
        }
        // A call returns to the word after the saved one, so that must not be the call's probe.
        let pc = code.pc(code.index(code.pc_at(bci)) + usize::from(self.interpreter.has_probes()));
        self.words.extend([u64::from(pc) << 32 | u64::from(code.address()), lock_base.into()]);
        let max_locals = (code.header().fixed_bytes as usize - FRAME_HEADER_BYTES as usize) / 8;
        self.words.extend((0..max_locals).map(|index| locals.get(index).copied().unwrap_or(0)));
        self.words.push(0);
        self.words.extend(stack);
        self
    }

    /// The lowest address of the frames so far.
    pub fn sp(&self) -> usize {
        self.base - 8 * self.words.len()
    }

    /// Leaves the image where the deoptimisation stubs look for it.
    pub fn finish(&mut self, thread: &ThreadBlock, resume: Resume) {
        let addresses = &self.interpreter.addresses;
        let (pc, rax) = match resume {
            Resume::Execute => (addresses.points.resume, 0),
            Resume::Return { bits, slots } => (addresses.call_returns[usize::from(slots)], bits),
            Resume::Throw(exception) if self.words.is_empty() => {
                self.words.push(0);
                (addresses.points.unwind, exception)
            }
            Resume::Throw(exception) => (addresses.points.resume_throwing, exception),
        };
        let (sp, words) = (self.sp(), std::mem::take(&mut self.words));
        let image = StackImage { words: words.as_ptr(), len: words.len(), sp, fp: self.fp, pc, rax };
        LATEST.with_borrow_mut(|latest| thread.transfer.set((&raw mut latest.insert((image, words)).0).cast()));
    }
}
