//! ChaCha20's key stream (RFC 8439), where the libraries of JDK 21 and later expect it.

use std::arch::x86_64::*;

use crate::Leaf;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::string::Bytes;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    // It may make any number of blocks that fits, and says how many bytes they are.
    leaf!("com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block", "([I[B)I", WritesArrays, ["avx2"],
        |state: Array<u32>, stream: Bytes| {
            let (state, stream) = (state.range(0, 16)?, stream.range(0, 1024)?);
            if is_x86_feature_detected!("avx512f") {
                // SAFETY: the processor has the feature.
                return Some(unsafe { wide_stream(state, stream) });
            }
            // Block 0 is Poly1305's key and a short message needs only block 1. The library is quicker at one block.
            (state.get(COUNTER) > 1).then(|| narrow_stream(state, stream))
        }),
];

const COUNTER: usize = 12;
/// A vector holds the same row of two or four blocks, and so many sets of rows hide the latency of a round.
const SETS: usize = 4;

/// Gives the finished rows of each set. `$row` loads a row for all blocks of a vector, and `$counts` gives what a set
/// adds to their counters.
macro_rules! mix {
    ($row:expr, $counts:expr, $add:ident, $xor:ident, $or:ident, $left:ident, $right:ident, $shuffle:ident) => {{
        let start: [_; SETS] =
            std::array::from_fn(|set| [$row(0), $row(4), $row(8), $add($row(12), $counts(set as i32))]);
        let mut sets = start;
        macro_rules! step {
            ($sum:literal += $addend:literal, $mixed:literal <<= $bits:literal) => {
                for rows in &mut sets {
                    rows[$sum] = $add(rows[$sum], rows[$addend]);
                    let word = $xor(rows[$mixed], rows[$sum]);
                    rows[$mixed] = $or($left::<$bits>(word), $right::<{ 32 - $bits }>(word));
                }
            };
        }
        // After a quarter round on each column, the rows are turned so that the diagonals become columns, or back.
        // The second row is the last to be ready, so it is the one that stays.
        macro_rules! half_round {
            ($first:literal, $third:literal) => {
                step!(0 += 1, 3 <<= 16);
                step!(2 += 3, 1 <<= 12);
                step!(0 += 1, 3 <<= 8);
                step!(2 += 3, 1 <<= 7);
                for [a, _, c, d] in &mut sets {
                    (*a, *c, *d) = ($shuffle::<$first>(*a), $shuffle::<$third>(*c), $shuffle::<0x4e>(*d));
                }
            };
        }
        for _ in 0..10 {
            half_round!(0x93, 0x39);
            half_round!(0x39, 0x93);
        }
        for (row, &first) in sets.as_flattened_mut().iter_mut().zip(start.as_flattened()) {
            *row = $add(*row, first);
        }
        sets
    }};
}

#[rustfmt::skip]
#[target_feature(enable = "avx2")]
pub(crate) fn narrow_stream(state: Span<u32>, stream: Span<u8>) -> i32 {
    let row = |at| _mm256_broadcastsi128_si256(state.load(at));
    let counts = |set| _mm256_setr_epi32(2 * set, 0, 0, 0, 2 * set + 1, 0, 0, 0);
    let sets = mix!(row, counts, _mm256_add_epi32, _mm256_xor_si256, _mm256_or_si256,
        _mm256_slli_epi32, _mm256_srli_epi32, _mm256_shuffle_epi32);
    for (at, [a, b, c, d]) in (0..).step_by(128).zip(sets) {
        for (at, first, second) in [(at, a, b), (at + 32, c, d)] {
            stream.store(at, _mm256_permute2x128_si256::<0x20>(first, second));
            stream.store(at + 64, _mm256_permute2x128_si256::<0x31>(first, second));
        }
    }
    size_of_val(&sets) as i32
}

#[rustfmt::skip]
#[target_feature(enable = "avx512f")]
fn wide_stream(state: Span<u32>, stream: Span<u8>) -> i32 {
    let row = |at| _mm512_broadcast_i32x4(state.load(at));
    let counts = |set| _mm512_maskz_expand_epi32(0x1111, _mm512_setr4_epi32(4 * set, 4 * set + 1, 4 * set + 2, 4 * set + 3));
    let sets = mix!(row, counts, _mm512_add_epi32, _mm512_xor_si512, _mm512_or_si512,
        _mm512_slli_epi32, _mm512_srli_epi32, _mm512_shuffle_epi32);
    for (at, [a, b, c, d]) in (0..).step_by(256).zip(sets) {
        let front = (_mm512_shuffle_i32x4::<0x44>(a, b), _mm512_shuffle_i32x4::<0x44>(c, d));
        let back = (_mm512_shuffle_i32x4::<0xee>(a, b), _mm512_shuffle_i32x4::<0xee>(c, d));
        for (at, (upper, lower)) in [(at, front), (at + 128, back)] {
            stream.store(at, _mm512_shuffle_i32x4::<0x88>(upper, lower));
            stream.store(at + 64, _mm512_shuffle_i32x4::<0xdd>(upper, lower));
        }
    }
    size_of_val(&sets) as i32
}
