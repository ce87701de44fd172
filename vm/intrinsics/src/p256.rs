//! Products in the field of the curve P-256, which the library of JDK 25 keeps in Montgomery form.

use crate::Arg::Param;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::{Leaf, Output};

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!("sun/security/util/math/intpoly/MontgomeryIntegerPolynomialP256", "mult", "([J[J[J)V", WritesArrays, ["bmi2"],
        &[Param(1), Param(2), Param(3)] => Output::Value, |a: Array<u64>, b: Array<u64>, product: Array<u64>| {
            multiply(a.range(0, LIMBS as i32)?, b.range(0, LIMBS as i32)?, product.range(0, LIMBS as i32)?)
        }),
];

const LIMBS: usize = 5;
const LIMB_BITS: usize = 52;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
/// 2^256 - 2^224 + 2^192 + 2^96 - 1.
pub(crate) const PRIME: [u64; LIMBS] = [LIMB_MASK, (1 << 44) - 1, 0, 1 << 36, (1 << 48) - (1 << 16)];

/// `a * b / 2^260`, a column at a time. No branch depends on a secret: the library's limbs are never too large.
#[inline(always)]
fn multiply(a: Span<u64>, b: Span<u64>, product: Span<u64>) -> Option<()> {
    let [a, b]: [[u64; LIMBS]; 2] = [*a.as_slice().first_chunk()?, *b.as_slice().first_chunk()?];
    (a.iter().chain(&b).fold(0, |bits, limb| bits | limb) >> (LIMB_BITS + 1) == 0).then_some(())?;
    let times = |a: u64, b: u64| u128::from(a) * u128::from(b);
    // The low half are the multiples of the prime that clear their columns, and the high half is the result.
    let (mut limbs, mut carry) = ([0u64; 2 * LIMBS], 0);
    macro_rules! columns {
        ($($column:literal),*) => {$({
            let column: usize = $column;
            let mut sum = 0;
            for at in column.saturating_sub(LIMBS - 1)..LIMBS.min(column + 1) {
                sum += times(a[at], b[column - at]);
                // The prime's two low limbs are 2^96 - 1, whose last term takes away what the mask below drops.
                sum += times(limbs[at], [0, PRIME[1] + 1, PRIME[2], PRIME[3], PRIME[4]][column - at]);
            }
            sum += u128::from(carry);
            (limbs[column], carry) = (sum as u64 & LIMB_MASK, (sum >> LIMB_BITS) as u64);
        })*};
    }
    columns!(0, 1, 2, 3, 4, 5, 6, 7, 8);
    limbs[2 * LIMBS - 1] = carry;
    let (result, mut less, mut borrow) = (&limbs[LIMBS..], [0; LIMBS], 0);
    for at in 0..LIMBS {
        let difference = result[at] as i64 - PRIME[at] as i64 + (borrow >> LIMB_BITS);
        (less[at], borrow) = (difference as u64 & if at < LIMBS - 1 { LIMB_MASK } else { !0 }, difference);
    }
    // Hidden from the optimiser, which might turn the choice into a branch.
    let is_reduced = std::hint::black_box((borrow >> 63) as u64);
    for at in 0..LIMBS {
        product.set(at, less[at] ^ (less[at] ^ result[at]) & is_reduced);
    }
    Some(())
}
