//! A compiled method before and after it is placed in the cache.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::Metadata;

/// Four bytes of code that depend on where the code is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relocation {
    /// The bytes at offset `at` become the distance from their own end to the low address `target`.
    Relative { at: u32, target: u32 },
    /// The bytes at offset `at` hold an offset in this code, and become its address.
    Internal { at: u32 },
}

/// The back end's product. The entry point is offset zero, which is placed on a 64-byte boundary.
#[derive(Default)]
pub struct Assembly {
    pub code: Vec<u8>,
    /// The offset at which the instructions end, and constants and tables follow.
    pub data_start: u32,
    pub relocations: Vec<Relocation>,
    pub metadata: Metadata,
}

impl Assembly {
    /// Fixes the code up to run at `start`.
    pub(crate) fn relocate(&mut self, start: u32) {
        for &relocation in &self.relocations {
            let (Relocation::Relative { at, .. } | Relocation::Internal { at }) = relocation;
            let bytes = self.code[at as usize..].first_chunk_mut().expect("a relocation lies within the code");
            let word = match relocation {
                Relocation::Relative { target, .. } => target.wrapping_sub(start + at + 4),
                Relocation::Internal { .. } => start + u32::from_le_bytes(*bytes),
            };
            *bytes = word.to_le_bytes();
        }
    }
}

/// Which compilation a piece of code came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The number that logs show.
    pub id: u32,
    /// The address of the outermost method's block.
    pub method: u32,
    pub tier: u8,
    /// The loop header at which on-stack replacement enters.
    pub osr_bci: Option<u32>,
    /// Whether it contains a `@Scoped` method, and so may rely on an earlier check that an arena is open.
    pub has_scoped_access: bool,
}

/// Machine code in the cache. Only the targets of its calls ever change.
pub struct CompiledMethod {
    pub identity: Identity,
    pub metadata: Metadata,
    /// The root slot sets of the unloadable classes that the code refers to, which its frames keep alive.
    pub slot_sets: Box<[u32]>,
    /// The address of the weak slot through which frozen frames keep the code, or 0, and how often it has been filled.
    pub anchor: AtomicU32,
    pub anchors_made: AtomicU32,
    pub(crate) invalid: AtomicBool,
    pub(crate) start: usize,
    pub(crate) size: usize,
    pub(crate) retired: AtomicBool,
}

impl CompiledMethod {
    /// The address of the first byte, which is the entry point.
    pub fn start(&self) -> usize {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// For whoever installs it, until its calls are linked.
    pub fn code(&self) -> &[u8] {
        // SAFETY: the cache wrote these bytes, and linking a call is unsafe because it changes them.
        unsafe { std::slice::from_raw_parts(self.start as *const u8, self.size) }
    }

    /// Where to go on after a null dereference at address `pc`. Safe in a signal handler.
    pub fn null_continuation(&self, pc: usize) -> Option<usize> {
        Some(self.start + self.metadata.null_continuation((pc - self.start) as u32)? as usize)
    }

    /// Notes that no new call will enter this code. True for the one caller that does so first.
    pub fn retire(&self) -> bool {
        !self.retired.swap(true, Ordering::Relaxed)
    }

    /// Notes that no frame may go on in this code. The handshake that follows publishes it.
    pub fn invalidate(&self) {
        self.invalid.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_invalid(&self) -> bool {
        self.invalid.load(Ordering::Relaxed)
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }
}
