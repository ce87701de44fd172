//! `BigInteger` products on 64-bit limbs. The JDK's magnitudes are 32-bit words, most significant first.

use crate::Arg::{NewInts, Param};
use crate::array::{Array, Span};
use crate::leaf::{leaf, params};
use crate::{Leaf, Output};

const BIG_INTEGER: &str = "java/math/BigInteger";
/// The sizes of the limb buffers. The JDK passes up to 512 words, and the smaller sizes spare most calls clearing that.
const TINY: usize = 4;
const SMALL: usize = 32;
const LARGE: usize = 256;

type Words = Array<u32>;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(BIG_INTEGER, "implMontgomeryMultiply", "([I[I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(6) => Output::Arg(5), |a: Words, b: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            montgomery([a, b, modulus, product], len, inverse)
        }),
    leaf!(BIG_INTEGER, "implMontgomerySquare", "([I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(5) => Output::Arg(4), |a: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            montgomery([a, a, modulus, product], len, inverse)
        }),
    leaf!(BIG_INTEGER, "implSquareToLen", "([II[II)[I", WritesArrays, ["bmi2"],
        params(4) => Output::Arg(2), |x: Words, len: i32, square: Words, square_len: i32| {
            multiply(x.range(0, len)?, x.range(0, len)?, square.range(0, square_len)?)
        }),
    // Callers use the array that is returned, and rarely offer one.
    leaf!(BIG_INTEGER, "multiplyToLen", "([II[II[I)[I", WritesArrays, ["bmi2"],
        &[Param(0), Param(1), Param(2), Param(3), NewInts(1, 3)] => Output::Arg(4),
        |x: Words, x_len: i32, y: Words, y_len: i32, product: Words| {
            multiply(x.range(0, x_len)?, y.range(0, y_len)?, product.all()?)
        }),
];

#[inline(always)]
fn limb(words: &[u32]) -> u64 {
    words.iter().fold(0, |limb, &word| limb << 32 | u64::from(word))
}

#[inline(always)]
fn limbs<const N: usize>(words: Span<u32>) -> [u64; N] {
    let mut limbs = [0; N];
    limbs.iter_mut().zip(words.as_slice().rchunks(2)).for_each(|(place, pair)| *place = limb(pair));
    limbs
}

#[inline(always)]
fn store(limbs: &[u64], words: Span<u32>) {
    (0..words.len()).for_each(|at| words.set(words.len() - 1 - at, (limbs[at / 2] >> (at % 2 * 32)) as u32));
}

#[inline(always)]
fn multiply(x: Span<u32>, y: Span<u32>, product: Span<u32>) -> Option<()> {
    let (x, y) = if x.len() < y.len() { (y, x) } else { (x, y) };
    match y.len() {
        _ if product.len() != x.len() + y.len() => return None,
        words if words <= 2 * TINY => multiply_columns::<TINY>(x, y, product),
        words if words <= 2 * SMALL => multiply_columns::<SMALL>(x, y, product),
        words if words <= 2 * LARGE => multiply_columns::<LARGE>(x, y, product),
        _ => return None,
    }
    Some(())
}

/// Adds `y` times each limb of `x` to a window that slides up the product, so that only `y` need fit a buffer.
#[inline(always)]
fn multiply_columns<const N: usize>(x: Span<u32>, y: Span<u32>, product: Span<u32>) {
    let (len, y, mut window) = (y.len().div_ceil(2).max(1), limbs::<N>(y), [0u64; N]);
    let (y, window, mut remaining) = (&y[..len], &mut window[..len], product.len());
    let mut emit = |limb: u64| {
        for word in [limb as u32, (limb >> 32) as u32].into_iter().take(remaining) {
            remaining -= 1;
            product.set(remaining, word);
        }
    };
    for factor in x.as_slice().rchunks(2).map(limb) {
        let (low, mut carry) = y[0].carrying_mul(factor, window[0]);
        emit(low);
        for at in 1..len {
            (window[at - 1], carry) = y[at].carrying_mul_add(factor, carry, window[at]);
        }
        window[len - 1] = carry;
    }
    window.iter().for_each(|&limb| emit(limb));
}

#[inline(always)]
fn montgomery([a, b, modulus, product]: [Words; 4], len: i32, inverse: u64) -> Option<()> {
    let spans = [a.range(0, len)?, b.range(0, len)?, modulus.range(0, len)?, product.range(0, len)?];
    match len as usize / 2 {
        _ if len == 0 || len % 2 != 0 => None,
        limbs if limbs <= SMALL => montgomery_product::<SMALL>(spans, inverse),
        limbs if limbs <= LARGE => montgomery_product::<LARGE>(spans, inverse),
        _ => None,
    }
}

/// `a * b / 2^(64 * limbs)` modulo `modulus`, multiplying and reducing a row at a time. `inverse` is `-1 / modulus`.
#[inline(always)]
fn montgomery_product<const N: usize>([a, b, modulus, product]: [Span<u32>; 4], inverse: u64) -> Option<()> {
    let len = product.len() / 2;
    let (a, b, modulus, mut sum) = (limbs::<N>(a), limbs::<N>(b), limbs::<N>(modulus), [0u64; N]);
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
    let reduced = |sum: &[u64], top| top == 0 && sum.iter().rev().lt(modulus.iter().rev());
    if !reduced(sum, top) {
        let mut borrow = false;
        sum.iter_mut().zip(modulus).for_each(|(total, &limb)| (*total, borrow) = total.borrowing_sub(limb, borrow));
        top -= u128::from(borrow);
    }
    // Once is enough unless the operands were not reduced.
    reduced(sum, top).then(|| store(sum, product))
}
