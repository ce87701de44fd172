//! The assembler together with what the shared fast paths need: the heap's form, the stubs, and room out of line.

use std::ops::{Deref, DerefMut};

use roya_gc::Barriers;

use crate::layout::{POLL, STACK_LIMIT, extra_arg};
use crate::{Assembler, B, Cond, Label, Op, Q, RAX, RSP, Stubs};

/// What all generated code must agree on.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub barriers: Barriers,
    /// Whether vector registers are 256 bits wide.
    pub avx: bool,
    /// Whether they are 512 bits wide, and fast: processors that lack VBMI2 lower their clock to use that width.
    pub avx512: bool,
}

impl Target {
    /// The target for this processor.
    pub fn new(barriers: Barriers) -> Target {
        use std::is_x86_feature_detected as has;
        let has_basics = has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
        Target { barriers, avx: has!("avx"), avx512: has_basics && has!("avx512vbmi2") && has!("avx512vpopcntdq") }
    }
}

type Deferred = Box<dyn FnOnce(&mut MacroAssembler)>;

/// Fast paths take their temporaries as arguments, leave their inputs intact and change the flags. Those that take a
/// `slow` label jump there with nothing done; the others carry their own slow path, which never reaches a safepoint.
pub struct MacroAssembler {
    assembler: Assembler,
    pub target: Target,
    pub stubs: Stubs,
    deferred: Vec<Deferred>,
}

impl MacroAssembler {
    pub fn new(assembler: Assembler, target: Target, stubs: Stubs) -> Self {
        Self { assembler, target, stubs, deferred: Vec::new() }
    }

    /// A label for code that [`Self::emit_deferred`] will emit out of line.
    pub fn defer(&mut self, emit: impl FnOnce(&mut MacroAssembler) + 'static) -> Label {
        let label = self.label();
        self.deferred.push(Box::new(move |a| {
            a.bind(label);
            emit(a);
        }));
        label
    }

    /// Must be called before `finish`, at a place that control does not fall into.
    pub fn emit_deferred(&mut self) {
        while !self.deferred.is_empty() {
            std::mem::take(&mut self.deferred).into_iter().for_each(|emit| emit(self));
        }
    }

    /// Passes a register or a 32-bit immediate to a register-preserving stub. Keeps the flags.
    pub fn stub_argument(&mut self, index: usize, value: impl Into<Op>) {
        self.mov(Q, extra_arg(index), value);
    }

    pub fn poll(&mut self, slow: Label) {
        self.cmp(B, POLL, 0);
        self.jcc(Cond::NE, slow);
    }

    /// Throws `StackOverflowError` in the caller unless a frame of this size fits. It comes before the frame is built,
    /// and clobbers `rax` if the frame is not small.
    pub fn check_stack(&mut self, frame_bytes: u32) {
        if frame_bytes <= Self::SMALL_FRAME_BYTES {
            self.cmp(Q, RSP, STACK_LIMIT);
        } else {
            self.lea(Q, RAX, RSP.at(-(frame_bytes as i32)));
            self.cmp(Q, RAX, STACK_LIMIT);
        }
        let overflow = self.stubs.stack_overflow;
        self.jcc_address(Cond::BE, overflow);
    }

    /// How far a frame may reach beyond the thread's stack limit.
    pub const SMALL_FRAME_BYTES: u32 = 1024;
}

impl Deref for MacroAssembler {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for MacroAssembler {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}
