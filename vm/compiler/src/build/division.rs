//! Division by a constant as multiplication by a rounded-up reciprocal (Granlund and Montgomery's method).

use super::arithmetic::width;
use super::{Builder, Fact};
use crate::ir::Binary::*;
use crate::ir::{Type, Value};

/// A multiplier and a shift for which `x * multiplier >> shift` is `x / divisor`, less one if `x` is negative, for
/// every `x` of `bits` bits. The multiplier is below `2^bits`; the divisor is no power of two.
fn reciprocal(divisor: u64, bits: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| ((1u128 << shift) / divisor + 1, shift);
    let is_exact = |&(multiplier, shift): &(u128, u32)| multiplier * divisor - (1 << shift) <= 1 << (shift - bits + 1);
    (bits..2 * bits).map(candidate).find(is_exact).expect("the shift `bits - 1 + log2(divisor)` is exact")
}

impl Builder<'_> {
    /// `a / divisor`, for a divisor other than -1, 0 and 1.
    pub(super) fn divide(&mut self, a: Value, divisor: i64) -> Value {
        let (ty, magnitude) = (self.ty(a), divisor.unsigned_abs());
        let bits = i64::from(width(ty));
        let sign = if self.fact(a).low >= 0 { self.bits(ty, 0) } else { self.binary_with(Shr, a, bits - 1) };
        let quotient = if magnitude.is_power_of_two() {
            let shift = i64::from(magnitude.trailing_zeros());
            let bias = self.binary_with(Ushr, sign, bits - shift);
            let biased = self.binary(Add, a, bias);
            self.binary_with(Shr, biased, shift)
        } else {
            let (multiplier, shift) = reciprocal(magnitude, width(ty));
            let floor = if ty == Type::Int {
                let wide = self.convert(Type::Long, a);
                let product = self.binary_with(Mul, wide, multiplier as i64);
                let shifted = self.binary_with(Shr, product, shift.into());
                self.convert(Type::Int, shifted)
            } else {
                let mut high = self.binary_with(MulHigh, a, multiplier as i64);
                if (multiplier as i64) < 0 {
                    high = self.binary(Add, high, a);
                }
                self.binary_with(Shr, high, i64::from(shift) - 64)
            };
            self.binary(Sub, floor, sign)
        };
        if divisor < 0 { self.binary_with(Mul, quotient, -1) } else { quotient }
    }

    /// `a % divisor`, for a divisor other than -1, 0 and 1.
    pub(super) fn remainder(&mut self, a: Value, divisor: i64) -> Value {
        let (fact, largest) = (self.fact(a), (divisor.unsigned_abs() - 1) as i64);
        if fact.is_within(Fact::range(-largest, largest)) {
            return a;
        }
        if fact.low >= 0 && divisor.unsigned_abs().is_power_of_two() {
            return self.binary_with(And, a, largest);
        }
        let quotient = self.divide(a, divisor);
        let multiple = self.binary_with(Mul, quotient, divisor);
        self.binary(Sub, a, multiple)
    }
}
