//! The Montgomery products of `BigInteger.modPow`: `a * b / 2^(32 * words)` modulo an odd number.

use std::arch::x86_64::*;

use crate::array::Span;
use crate::bignum::{BIG_INTEGER, LARGE, SMALL, Words, limbs};
use crate::leaf::{leaf, params};
use crate::{Leaf, Output};

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(BIG_INTEGER, "implMontgomeryMultiply", "([I[I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(6) => Output::Arg(5), |a: Words, b: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            multiply([a, b, modulus, product], len, inverse)
        }),
    leaf!(BIG_INTEGER, "implMontgomerySquare", "([I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(5) => Output::Arg(4), |a: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            multiply([a, a, modulus, product], len, inverse)
        }),
];

/// The multiplications of AVX-512 IFMA take digits of this many bits.
const DIGIT_BITS: usize = 52;
const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;

#[inline]
pub(crate) fn has_ifma() -> bool {
    is_x86_feature_detected!("avx512ifma") && is_x86_feature_detected!("avx512bw")
}

/// `inverse` is `-1 / modulus`, modulo 2^64.
#[inline(always)]
fn multiply([a, b, modulus, product]: [Words; 4], len: i32, inverse: u64) -> Option<()> {
    let spans = [a.range(0, len)?, b.range(0, len)?, modulus.range(0, len)?, product.range(0, len)?];
    (len != 0 && len % 2 == 0).then_some(())?;
    let vectors = if has_ifma() { (32 * len as usize).div_ceil(8 * DIGIT_BITS) } else { 0 };
    // SAFETY: there are vectors only if the processor has the features.
    unsafe {
        match (vectors, len as usize / 2) {
            (2 | 3, _) => by_digits::<3>(spans, inverse),
            (4, _) => by_digits::<4>(spans, inverse),
            (5, _) => by_digits::<5>(spans, inverse),
            (6..=10, _) => by_digits::<10>(spans, inverse),
            (_, ..=SMALL) => by_limbs::<SMALL>(spans, inverse),
            (_, ..=LARGE) => by_limbs::<LARGE>(spans, inverse),
            _ => None,
        }
    }
}

/// Multiplies and reduces a row at a time.
#[inline(always)]
fn by_limbs<const N: usize>([a, b, modulus_words, product]: [Span<u32>; 4], inverse: u64) -> Option<()> {
    let len = product.len() / 2;
    let (a, b, modulus, mut sum) = (limbs::<N>(a), limbs::<N>(b), limbs::<N>(modulus_words), [0u64; N]);
    let (a, modulus, sum) = (&a[..len], &modulus[..len], &mut sum[..len]);
    let mut top = 0u128;
    for &factor in &b[..len] {
        let (low, mut carry) = a[0].carrying_mul(factor, sum[0]);
        let multiple = low.wrapping_mul(inverse);
        let (_, mut reduction_carry) = modulus[0].carrying_mul(multiple, low);
        for at in 1..len {
            let low;
            (low, carry) = a[at].carrying_mul_add(factor, carry, sum[at]);
            (sum[at - 1], reduction_carry) = modulus[at].carrying_mul_add(multiple, reduction_carry, low);
        }
        top += u128::from(carry) + u128::from(reduction_carry);
        (sum[len - 1], top) = (top as u64, top >> 64);
    }
    store_reduced(sum, top as u64, modulus_words, product)
}

/// `top` is the limb above the sum's. One subtraction is enough unless the operands were not reduced.
#[inline(always)]
fn store_reduced(sum: &mut [u64], mut top: u64, modulus: Span<u32>, product: Span<u32>) -> Option<()> {
    // The words of a limb are in the other order than its bytes.
    let place = |at: usize| product.len() as isize - 2 * (at as isize + 1);
    let modulus = (0..sum.len()).map(|at| modulus.load::<u64>(place(at)).rotate_left(32));
    let is_reduced = |sum: &[u64], top| top == 0 && sum.iter().copied().rev().lt(modulus.clone().rev());
    if !is_reduced(sum, top) {
        let mut borrow = false;
        for (total, limb) in sum.iter_mut().zip(modulus.clone()) {
            (*total, borrow) = total.borrowing_sub(limb, borrow);
        }
        top = top.checked_sub(borrow.into())?;
        is_reduced(sum, top).then_some(())?;
    }
    for (at, limb) in sum.iter().enumerate() {
        product.store(place(at), limb.rotate_left(32));
    }
    Some(())
}

/// The digits of `words << shift`, least significant first. Eight digits are thirteen words.
#[inline]
#[target_feature(enable = "avx512bw,bmi2")]
fn digits<const V: usize>(words: Span<u32>, shift: usize) -> [__m512i; V] {
    // Sixteen words are read from two below the vector's first, which leaves room for the shift.
    let bits = _mm512_setr_epi64(64, 116, 168, 220, 272, 324, 376, 428);
    let bits = _mm512_sub_epi64(bits, _mm512_set1_epi64(shift as i64));
    let (word, low_bits) = (_mm512_srli_epi64::<5>(bits), _mm512_and_si512(bits, _mm512_set1_epi64(31)));
    // The least significant word is the last that is read.
    let pair = _mm512_sub_epi32(_mm512_set1_epi64(14 << 32 | 15), _mm512_shuffle_epi32::<0b10_10_00_00>(word));
    let (next_pair, high_bits) =
        (_mm512_sub_epi32(pair, _mm512_set1_epi32(2)), _mm512_sub_epi64(_mm512_set1_epi64(64), low_bits));
    let mut digits = [_mm512_setzero_si512(); V];
    for (vector, digits) in (0..).zip(&mut digits) {
        let read = words.load_padded(words.len() as isize - 14 - 13 * vector, _mm512_setzero_si512());
        let low = _mm512_srlv_epi64(_mm512_permutexvar_epi32(pair, read), low_bits);
        let high = _mm512_sllv_epi64(_mm512_permutexvar_epi32(next_pair, read), high_bits);
        *digits = _mm512_and_si512(_mm512_or_si512(low, high), _mm512_set1_epi64(DIGIT_MASK as i64));
    }
    digits
}

/// Moves each digit to the next lower place.
#[inline]
#[target_feature(enable = "avx512f")]
fn lowered<const V: usize>(mut digits: [__m512i; V]) -> [__m512i; V] {
    for at in 0..V {
        digits[at] = _mm512_alignr_epi64::<1>(*digits.get(at + 1).unwrap_or(&_mm512_setzero_si512()), digits[at]);
    }
    digits
}

/// As [`by_limbs`], with the carries left in the digits' spare bits until the end. The lowest digit decides each
/// row's multiple of the modulus, so it is kept in a general register, where it is ready sooner.
#[target_feature(enable = "avx512ifma,avx512bw,bmi2")]
fn by_digits<const V: usize>([a, b, modulus_words, product]: [Span<u32>; 4], inverse: u64) -> Option<()> {
    let bits = 32 * product.len();
    let rows = bits.div_ceil(DIGIT_BITS);
    // The rows divide by a little too much, for which a shift makes up.
    let (a, factors) = (digits::<V>(a, 0), digits::<V>(b, rows * DIGIT_BITS - bits));
    let modulus = digits::<V>(modulus_words, 0);
    let (a_lowered, modulus_lowered) = (lowered(a), lowered(modulus));
    let [[a0, a1, ..], [modulus0, modulus1, ..]]: [[u64; 8]; 2] = bytemuck::cast([a[0], modulus[0]]);
    let (mut sum, mut lowest) = ([_mm512_setzero_si512(); V], 0u64);
    for &factor in &bytemuck::cast_slice::<_, u64>(&factors)[..rows] {
        let low = u128::from(a0) * u128::from(factor) + u128::from(lowest);
        let multiple = (low as u64).wrapping_mul(inverse) & DIGIT_MASK;
        let carry = (low + u128::from(modulus0) * u128::from(multiple)) >> DIGIT_BITS;
        let second = _mm_extract_epi64::<1>(_mm512_castsi512_si128(sum[0])) as u64;
        lowest = carry as u64 + (a1.wrapping_mul(factor) & DIGIT_MASK) + (modulus1.wrapping_mul(multiple) & DIGIT_MASK);
        lowest += second;
        let (factor, multiple) = (_mm512_set1_epi64(factor as i64), _mm512_set1_epi64(multiple as i64));
        sum = lowered(sum);
        for at in 0..V {
            let row = _mm512_madd52lo_epu64(_mm512_setzero_si512(), a_lowered[at], factor);
            let row = _mm512_madd52hi_epu64(row, a[at], factor);
            let row = _mm512_madd52lo_epu64(row, modulus_lowered[at], multiple);
            sum[at] = _mm512_add_epi64(sum[at], _mm512_madd52hi_epu64(row, modulus[at], multiple));
        }
    }
    let (mut limbs, mut higher) = ([[0; 8]; V], bytemuck::cast_slice::<_, u64>(&sum)[1..].iter());
    let limbs = &mut limbs.as_flattened_mut()[..bits / 64];
    let (mut pending, mut pending_bits) = (u128::from(lowest), DIGIT_BITS);
    for limb in limbs.iter_mut() {
        while pending_bits < 64 {
            pending += u128::from(*higher.next()?) << pending_bits;
            pending_bits += DIGIT_BITS;
        }
        (*limb, pending, pending_bits) = (pending as u64, pending >> 64, pending_bits - 64);
    }
    store_reduced(limbs, pending as u64, modulus_words, product)
}
