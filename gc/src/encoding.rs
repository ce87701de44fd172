//! How references are stored in fields and array elements.

use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::memory::{half_at, word_at};

/// The form of references inside the heap. Everywhere else they are full addresses. Null is zero in every form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefEncoding {
    /// 32 bits holding `address >> shift`, where `shift` is 0 or 3.
    Narrow { shift: u8 },
    /// 64 bits holding the address.
    Wide,
}

impl RefEncoding {
    /// The size of a reference field: 4 or 8.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        1 << self.log2_bytes()
    }

    #[inline(always)]
    pub const fn log2_bytes(self) -> u8 {
        match self {
            RefEncoding::Narrow { .. } => 2,
            RefEncoding::Wide => 3,
        }
    }

    #[inline(always)]
    pub const fn shift(self) -> u8 {
        match self {
            RefEncoding::Narrow { shift } => shift,
            RefEncoding::Wide => 0,
        }
    }
}

/// An encoding as a type parameter of the collector's loops. A field is named by its address.
pub(crate) trait Width: Copy + Send + Sync + 'static {
    const BYTES: usize;
    fn load(self, field: usize) -> usize;
    fn store(self, field: usize, target: usize);

    /// Copies a field if its target is accepted, and says whether it was.
    #[inline(always)]
    fn copy_if(self, from: usize, to: usize, accepts: impl FnOnce(usize) -> bool) -> bool {
        let target = self.load(from);
        accepts(target).then(|| self.store(to, target)).is_some()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Narrow(pub u8);

#[derive(Clone, Copy)]
pub(crate) struct Wide;

impl Width for Narrow {
    const BYTES: usize = 4;

    #[inline(always)]
    fn load(self, field: usize) -> usize {
        (half_at(field).load(Relaxed) as usize).wrapping_shl(self.0.into())
    }

    #[inline(always)]
    fn store(self, field: usize, target: usize) {
        // Release publishes the target's header to whoever loads this field and follows it.
        half_at(field).store(target.wrapping_shr(self.0.into()) as u32, Release);
    }

    #[inline(always)]
    fn copy_if(self, from: usize, to: usize, accepts: impl FnOnce(usize) -> bool) -> bool {
        // The bits need not be encoded again.
        let bits = Narrow(0).load(from);
        accepts(bits.wrapping_shl(self.0.into())).then(|| Narrow(0).store(to, bits)).is_some()
    }
}

impl Width for Wide {
    const BYTES: usize = 8;

    #[inline(always)]
    fn load(self, field: usize) -> usize {
        word_at(field).load(Relaxed) as usize
    }

    #[inline(always)]
    fn store(self, field: usize, target: usize) {
        // Release: as for `Narrow`.
        word_at(field).store(target as u64, Release);
    }
}

/// Evaluates `$body` with `$width` bound to the [`Width`] of an encoding.
macro_rules! with_width {
    ($encoding:expr, |$width:ident| $body:expr) => {
        match $encoding {
            $crate::encoding::RefEncoding::Narrow { shift } => {
                let $width = $crate::encoding::Narrow(shift);
                $body
            }
            $crate::encoding::RefEncoding::Wide => {
                let $width = $crate::encoding::Wide;
                $body
            }
        }
    };
}
pub(crate) use with_width;
