//! Vectors of one or four 16-byte blocks, so that a cipher is written once for both widths.

use std::arch::x86_64::*;

use crate::array::{Span, Vector};

pub(crate) const BLOCK: usize = 16;

/// Whether the processor has the instructions of `__m512i`.
#[inline]
pub(crate) fn has_wide() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("vaes")
        && is_x86_feature_detected!("vpclmulqdq")
        && is_x86_feature_detected!("bmi2")
}

/// Each operation acts on every block apart. They are inlined into a function that has the processor features.
///
/// # Safety
/// For all of them: the processor has SSE 4.1 and AES-NI or PCLMULQDQ, and for `__m512i` what [`has_wide`] asks.
pub(crate) trait Blocks: Vector {
    const COUNT: usize;
    unsafe fn repeat(block: __m128i) -> Self;
    /// One block, and zeros after it.
    unsafe fn first(block: __m128i) -> Self;
    /// The position of each block, as its low half.
    unsafe fn positions() -> Self;
    /// The whole blocks from `at` on, of which there is at least one, and zeros after them.
    unsafe fn load_rest(blocks: Span<u8>, at: usize) -> Self;
    /// Stores as many blocks as there is room for, which is at least one.
    unsafe fn store_rest(self, blocks: Span<u8>, at: usize);
    /// The exclusive or of the blocks.
    unsafe fn sum(self) -> __m128i;
    unsafe fn xor(self, other: Self) -> Self;
    unsafe fn add_halves(self, other: Self) -> Self;
    unsafe fn shuffle(self, order: Self) -> Self;
    unsafe fn encrypt(self, key: Self) -> Self;
    unsafe fn encrypt_last(self, key: Self) -> Self;
    unsafe fn decrypt(self, key: Self) -> Self;
    unsafe fn decrypt_last(self, key: Self) -> Self;
    /// The carry-less product of the halves that `HALVES` names.
    unsafe fn multiply<const HALVES: i32>(self, other: Self) -> Self;

    #[inline(always)]
    unsafe fn reverse_bytes(self) -> Self {
        // SAFETY: as for the trait.
        unsafe { self.shuffle(Self::repeat(_mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))) }
    }
}

macro_rules! blocks {
    ($type:ty, $count:literal, $multiply:ident, $($name:ident = $instruction:ident),*;
     repeat |$block:ident| $repeat:expr, first $first:expr, positions $positions:expr,
     load |$from:ident, $from_at:ident| $load:expr, store $store:ident, sum |$all:ident| $sum:expr) => {
        impl Blocks for $type {
            const COUNT: usize = $count;
            blocks!(@method repeat($block: __m128i) -> Self = $repeat);
            blocks!(@method first($block: __m128i) -> Self = $first);
            blocks!(@method positions() -> Self = $positions);
            blocks!(@method load_rest($from: Span<u8>, $from_at: usize) -> Self = $load);

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn store_rest(self, blocks: Span<u8>, at: usize) {
                // SAFETY: as for the trait.
                unsafe { blocks.$store(at as isize, self) }
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn sum(self) -> __m128i {
                let $all = self;
                // SAFETY: as for the trait.
                unsafe { $sum }
            }

            #[inline(always)]
            unsafe fn multiply<const HALVES: i32>(self, other: Self) -> Self {
                // SAFETY: as for the trait.
                unsafe { $multiply::<HALVES>(self, other) }
            }

            $(#[inline(always)]
            unsafe fn $name(self, other: Self) -> Self {
                // SAFETY: as for the trait.
                unsafe { $instruction(self, other) }
            })*
        }
    };
    (@method $name:ident($($argument:ident: $type:ty),*) -> Self = $body:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($argument: $type),*) -> Self {
            // SAFETY: as for the trait.
            unsafe { $body }
        }
    };
}

blocks!(__m128i, 1, _mm_clmulepi64_si128, xor = _mm_xor_si128, add_halves = _mm_add_epi64, shuffle = _mm_shuffle_epi8,
    encrypt = _mm_aesenc_si128, encrypt_last = _mm_aesenclast_si128,
    decrypt = _mm_aesdec_si128, decrypt_last = _mm_aesdeclast_si128;
    repeat |block| block, first block, positions _mm_setzero_si128(),
    load |blocks, at| blocks.load(at as isize), store store, sum |block| block);

blocks!(__m512i, 4, _mm512_clmulepi64_epi128, xor = _mm512_xor_si512, add_halves = _mm512_add_epi64,
    shuffle = _mm512_shuffle_epi8, encrypt = _mm512_aesenc_epi128, encrypt_last = _mm512_aesenclast_epi128,
    decrypt = _mm512_aesdec_epi128, decrypt_last = _mm512_aesdeclast_epi128;
repeat |block| _mm512_broadcast_i32x4(block), first _mm512_zextsi128_si512(block),
positions _mm512_setr_epi64(0, 0, 1, 0, 2, 0, 3, 0),
load |blocks, at| blocks.load_padded(at as isize, _mm512_setzero_si512()), store store_clipped,
sum |all| {
    let pair = _mm256_xor_si256(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all));
    _mm_xor_si128(_mm256_castsi256_si128(pair), _mm256_extracti128_si256::<1>(pair))
});
