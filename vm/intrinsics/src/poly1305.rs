//! Poly1305's accumulation (RFC 8439), where the libraries of JDK 21 and later expect it.

use std::arch::x86_64::*;

use crate::Arg::Param;
use crate::array::{Array, Span};
use crate::blocks::BLOCK;
use crate::leaf::leaf;
use crate::montgomery::has_ifma;
use crate::string::Bytes;
use crate::{Leaf, Output};

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!("com/sun/crypto/provider/Poly1305", "processMultipleBlocks", "([BII[J[J)V", WritesArrays, ["bmi2"],
        &[Param(1), Param(2), Param(3), Param(4), Param(5)] => Output::Value,
        |input: Bytes, at: i32, len: i32, sum: Array<i64>, key: Array<i64>| {
            accumulate(input.range(at, len)?, sum.range(0, LIMBS as i32)?, key.range(0, LIMBS as i32)?)
        }),
];

/// The low 128 bits, and the few above them.
type Number = (u128, u64);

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
fn reduce(low: u128, high: u64) -> Number {
    let (low, carry) = low.overflowing_add(u128::from((high & !3) + (high >> 2)));
    (low, (high & 3) + u64::from(carry))
}

#[inline(always)]
fn times_key((low, h2): Number, key: u128) -> Number {
    let (h0, h1, r0, r1) = (low as u64, (low >> 64) as u64, key as u64, (key >> 64) as u64);
    // `r1` is a multiple of 4, so this is `r1 * 2^128` modulo 2^130 - 5.
    let wrapped = r1 + (r1 >> 2);
    let times = |a: u64, b: u64| u128::from(a) * u128::from(b);
    let first = times(h0, r0) + times(h1, wrapped);
    let second = times(h0, r1) + times(h1, r0) + u128::from(h2 * wrapped) + (first >> 64);
    reduce(second << 64 | u128::from(first as u64), h2 * r0 + (second >> 64) as u64)
}

/// Adds each whole block to the sum, and multiplies that by the key. No branch depends on a secret.
#[inline]
fn accumulate(input: Span<u8>, sum: Span<i64>, key: Span<i64>) -> Option<()> {
    let (key, excess) = join(|index| key.get(index));
    // Sixteen times the modulus makes it positive.
    let (low, high) = join(|index| sum.get(index) + 16 * (LIMB_MASK - if index == 0 { 4 } else { 0 }));
    ((key & !KEY_BITS == 0) & (excess == 0) & (0..1 << 32).contains(&high)).then_some(())?;
    let (mut total, mut rest) = (reduce(low, high as u64), input);
    if input.len() >= MIN_WIDE_BYTES && has_ifma() {
        let whole = input.len() - input.len() % (LANES * BLOCK);
        // SAFETY: the processor has the features.
        (total, rest) = (unsafe { accumulate_wide(input.take(whole), total, key) }, input.skip(whole));
    }
    for block in rest.as_slice().as_chunks().0 {
        let (low, carry) = total.0.overflowing_add(u128::from_le_bytes(*block));
        total = times_key((low, total.1 + 1 + u64::from(carry)), key);
    }
    let (low, high) = total;
    (0..LIMBS - 1).for_each(|index| sum.set(index, (low >> (LIMB_BITS * index)) as i64 & LIMB_MASK));
    sum.set(LIMBS - 1, (low >> 104) as i64 | (high << 24) as i64);
    Some(())
}

const LANES: usize = 8;
/// Less input does not repay the powers of the key.
const MIN_WIDE_BYTES: usize = 3 * LANES * BLOCK;
const DIGIT_BITS: u32 = 44;
const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;

/// Eight numbers in three digits each, which may be a few bits over.
type Lanes = [__m512i; 3];

#[inline(always)]
fn digits((low, high): Number) -> [u64; 3] {
    [low as u64 & DIGIT_MASK, (low >> DIGIT_BITS) as u64 & DIGIT_MASK, (low >> (2 * DIGIT_BITS)) as u64 | high << 40]
}

/// Moves to the next digit what exceeds each of `low`, and `high`, which is worth 2^52 of it. The top digit has 42 bits.
#[inline]
#[target_feature(enable = "avx512f")]
fn carry(low: Lanes, high: Lanes) -> Lanes {
    let (mut kept, mut carried) = (low, high);
    for (at, bits) in [DIGIT_BITS, DIGIT_BITS, 130 - 2 * DIGIT_BITS].map(i64::from).into_iter().enumerate() {
        kept[at] = _mm512_and_si512(low[at], _mm512_set1_epi64((1 << bits) - 1));
        let excess = _mm512_srlv_epi64(low[at], _mm512_set1_epi64(bits));
        carried[at] = _mm512_add_epi64(excess, _mm512_sllv_epi64(high[at], _mm512_set1_epi64(52 - bits)));
    }
    let wrapped = _mm512_add_epi64(carried[2], _mm512_slli_epi64::<2>(carried[2]));
    [_mm512_add_epi64(kept[0], wrapped), _mm512_add_epi64(kept[1], carried[0]), _mm512_add_epi64(kept[2], carried[1])]
}

#[inline]
#[target_feature(enable = "avx512ifma")]
fn multiply_lanes(a: Lanes, b: Lanes) -> Lanes {
    let zero = _mm512_setzero_si512();
    // A fourth digit is worth 2^132, which is 20.
    let wrapped = |digit| _mm512_madd52lo_epu64(zero, digit, _mm512_set1_epi64(20));
    let factors = [wrapped(b[1]), wrapped(b[2]), b[0], b[1], b[2]];
    let (mut low, mut high) = ([zero; 3], [zero; 3]);
    for column in 0..3 {
        for at in 0..3 {
            low[column] = _mm512_madd52lo_epu64(low[column], a[at], factors[2 + column - at]);
            high[column] = _mm512_madd52hi_epu64(high[column], a[at], factors[2 + column - at]);
        }
    }
    carry(carry(low, high), [zero; 3])
}

/// Each lane takes every eighth block, with the key's eighth power. The last round gives each the power that it lacks.
#[target_feature(enable = "avx512ifma,bmi2")]
fn accumulate_wide(input: Span<u8>, first: Number, key: u128) -> Number {
    let (mut powers, mut power) = ([[0u64; LANES]; 3], (key, 0));
    // Unpacking puts the blocks into the lanes in this order, from the last block to the first.
    for lane in [7, 5, 3, 1, 6, 4, 2, 0] {
        [powers[0][lane], powers[1][lane], powers[2][lane]] = digits(power);
        power = times_key(power, key);
    }
    let (eighth, mask) = (powers.map(|digit| _mm512_set1_epi64(digit[0] as i64)), _mm512_set1_epi64(DIGIT_MASK as i64));
    let mut sums = digits(first).map(|digit| _mm512_maskz_set1_epi64(1, digit as i64));
    for at in (0..input.len()).step_by(LANES * BLOCK) {
        let (front, back) = (input.load(at as isize), input.load(at as isize + 64));
        let (low, high) = (_mm512_unpacklo_epi64(front, back), _mm512_unpackhi_epi64(front, back));
        let middle = _mm512_or_si512(_mm512_srli_epi64::<DIGIT_BITS>(low), _mm512_slli_epi64::<20>(high));
        let top = _mm512_or_si512(_mm512_srli_epi64::<24>(high), _mm512_set1_epi64(1 << 40));
        for (sum, digit) in sums.iter_mut().zip([_mm512_and_si512(low, mask), _mm512_and_si512(middle, mask), top]) {
            *sum = _mm512_add_epi64(*sum, digit);
        }
        sums = multiply_lanes(sums, if at + LANES * BLOCK < input.len() { eighth } else { bytemuck::cast(powers) });
    }
    let [first, second, third] = sums.map(|digit| u128::from(_mm512_reduce_add_epi64(digit) as u64));
    let (low, carry) = (first + (second << DIGIT_BITS)).overflowing_add(third << (2 * DIGIT_BITS));
    reduce(low, (third >> 40) as u64 + u64::from(carry))
}
