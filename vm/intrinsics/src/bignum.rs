//! `BigInteger` products on 64-bit limbs. The JDK's magnitudes are 32-bit words, most significant first.

use crate::Arg::{NewInts, Param};
use crate::array::{Array, Span};
use crate::leaf::{leaf, params};
use crate::{Leaf, Output};

pub(crate) const BIG_INTEGER: &str = "java/math/BigInteger";
/// The sizes of the limb buffers. The JDK passes up to 512 words, and the smaller sizes spare most calls clearing that.
const TINY: usize = 4;
pub(crate) const SMALL: usize = 32;
pub(crate) const LARGE: usize = 256;

pub(crate) type Words = Array<u32>;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(BIG_INTEGER, "implSquareToLen", "([II[II)[I", WritesArrays, ["bmi2"],
        params(4) => Output::Arg(2), |x: Words, len: i32, square: Words, square_len: i32| {
            let (x, square) = (x.range(0, len)?, square.range(0, square_len)?);
            match x.len() {
                words if square.len() != 2 * words => None,
                words if (2 * TINY..=2 * SMALL).contains(&words) => square_triangle::<SMALL>(x, square),
                words if (2 * SMALL..=4 * SMALL).contains(&words) => square_triangle::<{ 2 * SMALL }>(x, square),
                _ => multiply(x, x, square),
            }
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
pub(crate) fn limbs<const N: usize>(words: Span<u32>) -> [u64; N] {
    let (mut limbs, (odd, pairs)) = ([0; N], words.as_slice().as_rchunks::<2>());
    for (place, pair) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *place = limb(pair);
    }
    if let &[word] = odd {
        limbs[pairs.len()] = word.into();
    }
    limbs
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
    let (y, window, mut emit) = (&y[..len], &mut window[..len], writer(product));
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

/// Each product of two different limbs occurs twice, and is made once.
#[inline(always)]
fn square_triangle<const N: usize>(x: Span<u32>, square: Span<u32>) -> Option<()> {
    let (len, x, mut sums) = (x.len().div_ceil(2), limbs::<N>(x), [[0u64; 2]; N]);
    let x = &x[..len];
    for (row, &factor) in x.iter().enumerate() {
        let (top, sums) = sums.as_flattened_mut()[2 * row + 1..=row + len].split_last_mut()?;
        let mut carry = 0;
        for (sum, &limb) in sums.iter_mut().zip(&x[row + 1..]) {
            (*sum, carry) = limb.carrying_mul_add(factor, carry, *sum);
        }
        *top = carry;
    }
    let (mut emit, mut shifted_out, mut carry) = (writer(square), 0, false);
    for (&limb, &[low, high]) in x.iter().zip(&sums) {
        let (pair, total) = (u128::from(high) << 64 | u128::from(low), u128::from(limb) * u128::from(limb));
        let (total, overflows) = total.carrying_add(pair << 1 | shifted_out, carry);
        (shifted_out, carry) = (pair >> 127, overflows);
        emit(total as u64);
        emit((total >> 64) as u64);
    }
    Some(())
}

/// Takes limbs from the lowest up, and drops the words that find no room.
#[inline(always)]
fn writer(number: Span<u32>) -> impl FnMut(u64) {
    let mut remaining = number.len();
    move |limb| {
        for word in [limb as u32, (limb >> 32) as u32].into_iter().take(remaining) {
            remaining -= 1;
            number.set(remaining, word);
        }
    }
}
