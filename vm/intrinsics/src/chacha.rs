//! ChaCha20's key stream and Poly1305's accumulation (RFC 8439), where the libraries of JDK 21 and later expect them.

use std::arch::x86_64::*;

use crate::Arg::Param;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::string::Bytes;
use crate::{Leaf, Output};

const CHACHA: &str = "com/sun/crypto/provider/ChaCha20Cipher";
const POLY: &str = "com/sun/crypto/provider/Poly1305";

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    // It may make any number of blocks that fits, and says how many bytes they are.
    leaf!(CHACHA, "implChaCha20Block", "([I[B)I", WritesArrays, ["avx2"], |state: Array<u32>, stream: Bytes| {
        // Block 0 is Poly1305's key and a short message needs only block 1. The library is quicker at a single block.
        key_stream(state.range(0, 16).filter(|state| state.get(COUNTER) > 1)?, stream.range(0, STREAM_BYTES)?);
        Some(STREAM_BYTES)
    }),
    leaf!(POLY, "processMultipleBlocks", "([BII[J[J)V", WritesArrays, ["bmi2"],
        &[Param(1), Param(2), Param(3), Param(4), Param(5)] => Output::Value,
        |input: Bytes, at: i32, len: i32, sum: Array<i64>, key: Array<i64>| {
            accumulate(input.range(at, len)?, sum.range(0, LIMBS as i32)?, key.range(0, LIMBS as i32)?)
        }),
];

const COUNTER: usize = 12;
/// Each vector holds the same row of two blocks.
const PAIRS: usize = 4;
const STREAM_BYTES: i32 = 128 * PAIRS as i32;

#[target_feature(enable = "avx2")]
fn key_stream(state: Span<u32>, stream: Span<u8>) {
    let row = |index: isize| _mm256_broadcastsi128_si256(state.load(4 * index));
    let counted = |pair: i32| _mm256_add_epi32(row(3), _mm256_setr_epi32(2 * pair, 0, 0, 0, 2 * pair + 1, 0, 0, 0));
    let start: [_; PAIRS] = std::array::from_fn(|pair| [row(0), row(1), row(2), counted(pair as i32)]);
    let mut pairs = start;
    for _ in 0..10 {
        // The rows are turned so that the diagonals become columns, and back.
        half_round::<0x39, 0x93>(&mut pairs);
        half_round::<0x93, 0x39>(&mut pairs);
    }
    for (at, (rows, start)) in (0..).step_by(128).zip(pairs.into_iter().zip(start)) {
        let [a, b, c, d] = std::array::from_fn(|row| _mm256_add_epi32(rows[row], start[row]));
        for (at, first, second) in [(at, a, b), (at + 32, c, d)] {
            stream.store(at, _mm256_permute2x128_si256::<0x20>(first, second));
            stream.store(at + 64, _mm256_permute2x128_si256::<0x31>(first, second));
        }
    }
}

/// A quarter round on each column, after which the second and fourth rows' words are shuffled.
#[inline]
#[target_feature(enable = "avx2")]
fn half_round<const SECOND: i32, const FOURTH: i32>(pairs: &mut [[__m256i; 4]; PAIRS]) {
    macro_rules! step {
        ($sum:literal += $addend:literal, $mixed:literal <<= $bits:literal) => {
            for rows in pairs.iter_mut() {
                rows[$sum] = _mm256_add_epi32(rows[$sum], rows[$addend]);
                let word = _mm256_xor_si256(rows[$mixed], rows[$sum]);
                rows[$mixed] =
                    _mm256_or_si256(_mm256_slli_epi32::<$bits>(word), _mm256_srli_epi32::<{ 32 - $bits }>(word));
            }
        };
    }
    step!(0 += 1, 3 <<= 16);
    step!(2 += 3, 1 <<= 12);
    step!(0 += 1, 3 <<= 8);
    step!(2 += 3, 1 <<= 7);
    for [_, b, c, d] in pairs {
        (*b, *c, *d) =
            (_mm256_shuffle_epi32::<SECOND>(*b), _mm256_shuffle_epi32::<0x4e>(*c), _mm256_shuffle_epi32::<FOURTH>(*d));
    }
}

/// The library holds a number modulo 2^130 - 5 in signed limbs, which are not fully reduced.
const LIMBS: usize = 5;
const LIMB_BITS: usize = 26;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;
const KEY_BITS: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;

/// The number's low 128 bits and the rest, which is negative if the number is.
fn join(limb: impl Fn(usize) -> i64) -> (u128, i64) {
    let (mut low, mut carry) = (0, 0);
    for index in 0..LIMBS - 1 {
        carry += limb(index);
        low |= ((carry & LIMB_MASK) as u128) << (LIMB_BITS * index);
        carry >>= LIMB_BITS;
    }
    let top = carry + limb(LIMBS - 1);
    (low | (top as u128) << 104, top >> 24)
}

/// Brings what exceeds 130 bits round to the bottom, where it counts five times.
#[inline(always)]
fn reduce(low: u128, high: u64) -> (u128, u64) {
    let (low, carry) = low.overflowing_add(u128::from((high & !3) + (high >> 2)));
    (low, (high & 3) + u64::from(carry))
}

/// Adds each whole block to the sum, and multiplies that by the key. No branch depends on a secret.
#[inline]
fn accumulate(input: Span<u8>, sum: Span<i64>, key: Span<i64>) -> Option<()> {
    let (key, excess) = join(|index| key.get(index));
    // Sixteen times the modulus makes it positive.
    let (low, high) = join(|index| sum.get(index) + 16 * (LIMB_MASK - if index == 0 { 4 } else { 0 }));
    ((key & !KEY_BITS == 0) & (excess == 0) & (0..1 << 32).contains(&high)).then_some(())?;
    let (mut low, mut high) = reduce(low, high as u64);
    let (r0, r1) = (key as u64, (key >> 64) as u64);
    // `r1` is a multiple of 4, so this is `r1 * 2^128` modulo 2^130 - 5.
    let wrapped = r1 + (r1 >> 2);
    let times = |a: u64, b: u64| u128::from(a) * u128::from(b);
    for block in input.as_slice().as_chunks().0 {
        let (total, carry) = low.overflowing_add(u128::from_le_bytes(*block));
        let (h0, h1, h2) = (total as u64, (total >> 64) as u64, high + 1 + u64::from(carry));
        let first = times(h0, r0) + times(h1, wrapped);
        let second = times(h0, r1) + times(h1, r0) + u128::from(h2 * wrapped) + (first >> 64);
        (low, high) = reduce(second << 64 | u128::from(first as u64), h2 * r0 + (second >> 64) as u64);
    }
    (0..LIMBS - 1).for_each(|index| sum.set(index, (low >> (LIMB_BITS * index)) as i64 & LIMB_MASK));
    sum.set(LIMBS - 1, (low >> 104) as i64 | (high << 24) as i64);
    Some(())
}
