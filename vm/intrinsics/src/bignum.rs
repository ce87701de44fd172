//! `BigInteger` products on 64-bit limbs. The JDK's magnitudes are 32-bit words, most significant first.

use crate::array::{Array, Span};
use crate::leaf::{leaf, params};
use crate::{Leaf, Output};

const BIG_INTEGER: &str = "java/math/BigInteger";
/// The sizes of the limb buffers. The JDK passes up to 512 words, and the small size spares most calls clearing that.
const SMALL: usize = 32;
const LARGE: usize = 256;

type Words = Array<u32>;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(BIG_INTEGER, "implMontgomeryMultiply", "([I[I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(6) => Output::Param(5), |a: Words, b: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            montgomery([a, b, modulus, product], len, inverse)
        }),
    leaf!(BIG_INTEGER, "implMontgomerySquare", "([I[IIJ[I)[I", WritesArrays, ["bmi2"],
        params(5) => Output::Param(4), |a: Words, modulus: Words, len: i32, inverse: u64, product: Words| {
            montgomery([a, a, modulus, product], len, inverse)
        }),
    leaf!(BIG_INTEGER, "implSquareToLen", "([II[II)[I", WritesArrays, ["bmi2"],
        params(4) => Output::Param(2), |x: Words, len: i32, square: Words, square_len: i32| {
            let (x, square) = (x.range(0, len)?, square.range(0, square_len)?);
            match square.len() {
                words if words != 2 * x.len() => None,
                words if words < 2 * SMALL => schoolbook_square::<SMALL>(x, square),
                _ => schoolbook_square::<LARGE>(x, square),
            }
        }),
];

#[inline(always)]
fn limbs<const N: usize>(words: Span<u32>) -> [u64; N] {
    let mut limbs = [0; N];
    for (limb, pair) in limbs.iter_mut().zip(words.as_slice().rchunks(2)) {
        *limb = pair.iter().fold(0, |limb, &word| limb << 32 | u64::from(word));
    }
    limbs
}

#[inline(always)]
fn store(limbs: &[u64], words: Span<u32>) {
    (0..words.len()).for_each(|at| words.set(words.len() - 1 - at, (limbs[at / 2] >> (at % 2 * 32)) as u32));
}

#[inline(always)]
fn schoolbook_square<const N: usize>(x: Span<u32>, square: Span<u32>) -> Option<()> {
    let len = Some(x.len().div_ceil(2)).filter(|len| 2 * len <= N)?;
    let (x, mut sum) = (limbs::<N>(x), [0; N]);
    for (row, &factor) in x[..len].iter().enumerate() {
        let mut carry = 0;
        for (total, &limb) in sum[row..].iter_mut().zip(&x[..len]) {
            (*total, carry) = limb.carrying_mul_add(factor, carry, *total);
        }
        sum[row + len] = carry;
    }
    store(&sum, square);
    Some(())
}

#[inline(always)]
fn montgomery([a, b, modulus, product]: [Words; 4], len: i32, inverse: u64) -> Option<()> {
    let spans = [a.range(0, len)?, b.range(0, len)?, modulus.range(0, len)?, product.range(0, len)?];
    match len as usize / 2 {
        _ if len % 2 != 0 => None,
        1..=SMALL => montgomery_product::<SMALL>(spans, inverse),
        1..=LARGE => montgomery_product::<LARGE>(spans, inverse),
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
