//! The SHA-1 and SHA-256 block functions (FIPS 180-4) on the SHA extensions.

use std::arch::x86_64::*;

use crate::Arg::{Field, Param};
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::string::Bytes;
use crate::{Arg, Leaf, Output};

const BLOCK: i32 = 64;
const ARGS: &[Arg] = &[Field(0, "state", "[I"), Param(1), Param(2)];

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!("sun/security/provider/SHA", "implCompress0", "([BI)V", WritesArrays, ["sha", "sse4.1"],
        ARGS => Output::Value, |state: Array<u32>, input: Bytes, at: i32| {
            state.range(0, 5).zip(input.range(at, BLOCK)).map(|(state, block)| sha1(state, block))
        }),
    leaf!("sun/security/provider/SHA2", "implCompress0", "([BI)V", WritesArrays, ["sha", "sse4.1"],
        ARGS => Output::Value, |state: Array<u32>, input: Bytes, at: i32| {
            state.range(0, 8).zip(input.range(at, BLOCK)).map(|(state, block)| sha256(state, block))
        }),
];

/// Reverses the bytes of each 32-bit lane.
#[inline]
#[target_feature(enable = "ssse3")]
pub(crate) fn big_endian_words(vector: __m128i) -> __m128i {
    _mm_shuffle_epi8(vector, _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12))
}

#[inline]
#[target_feature(enable = "sha,sse4.1")]
fn sha1(state: Span<u32>, block: Span<u8>) {
    let reverse = |vector| _mm_shuffle_epi32::<0b00_01_10_11>(vector);
    let mut words = [0, 16, 32, 48].map(|at| reverse(big_endian_words(block.load(at))));
    let (first, first_e) = (reverse(state.load(0)), _mm_set_epi32(state.get(4) as i32, 0, 0, 0));
    let (mut abcd, mut earlier) = (first, first);
    for group in 0..20 {
        let [w0, w1, w2, w3] = words;
        let e = if group == 0 { _mm_add_epi32(first_e, w0) } else { _mm_sha1nexte_epu32(earlier, w0) };
        earlier = abcd;
        abcd = match group / 5 {
            0 => _mm_sha1rnds4_epu32::<0>(abcd, e),
            1 => _mm_sha1rnds4_epu32::<1>(abcd, e),
            2 => _mm_sha1rnds4_epu32::<2>(abcd, e),
            _ => _mm_sha1rnds4_epu32::<3>(abcd, e),
        };
        words = [w1, w2, w3, _mm_sha1msg2_epu32(_mm_xor_si128(_mm_sha1msg1_epu32(w0, w1), w2), w3)];
    }
    state.store(0, reverse(_mm_add_epi32(abcd, first)));
    state.set(4, _mm_extract_epi32::<3>(_mm_sha1nexte_epu32(earlier, first_e)) as u32);
}

/// The first 32 fractional bits of the cube roots of the first 64 primes.
static ROUND_CONSTANTS: [u32; 64] = {
    let (mut constants, mut count, mut candidate) = ([0; 64], 0, 2u128);
    while count < constants.len() {
        let mut divisor = 2;
        while candidate % divisor != 0 {
            divisor += 1;
        }
        if divisor == candidate {
            let (mut root, mut bit) = (0u128, 1 << 35);
            while bit != 0 {
                if (root | bit).pow(3) <= candidate << 96 {
                    root |= bit;
                }
                bit >>= 1;
            }
            constants[count] = root as u32;
            count += 1;
        }
        candidate += 1;
    }
    constants
};

#[inline]
#[target_feature(enable = "sha,sse4.1")]
fn sha256(state: Span<u32>, block: Span<u8>) {
    let swap_pairs = |vector| _mm_shuffle_epi32::<0b10_11_00_01>(vector);
    let mut words = [0, 16, 32, 48].map(|at| big_endian_words(block.load(at)));
    let (badc, fehg) = (swap_pairs(state.load(0)), swap_pairs(state.load(4)));
    let first = (_mm_unpacklo_epi64(fehg, badc), _mm_unpackhi_epi64(fehg, badc));
    let (mut abef, mut cdgh) = first;
    for &[k0, k1, k2, k3] in ROUND_CONSTANTS.as_chunks().0 {
        let [w0, w1, w2, w3] = words;
        let input = _mm_add_epi32(w0, _mm_setr_epi32(k0 as i32, k1 as i32, k2 as i32, k3 as i32));
        cdgh = _mm_sha256rnds2_epu32(cdgh, abef, input);
        abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(input, input));
        let partial = _mm_add_epi32(_mm_sha256msg1_epu32(w0, w1), _mm_alignr_epi8::<4>(w3, w2));
        words = [w1, w2, w3, _mm_sha256msg2_epu32(partial, w3)];
    }
    let (abef, cdgh) = (_mm_add_epi32(abef, first.0), _mm_add_epi32(cdgh, first.1));
    state.store(0, swap_pairs(_mm_unpackhi_epi64(abef, cdgh)));
    state.store(4, swap_pairs(_mm_unpacklo_epi64(abef, cdgh)));
}
