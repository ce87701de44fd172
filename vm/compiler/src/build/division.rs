//! Division by a constant as multiplication by a rounded-up reciprocal (Granlund and Montgomery's method).

use super::arithmetic::width;
use super::{Builder, Fact, Test};
use crate::ir::Binary::*;
use crate::ir::{Cond, Op, Type, Value};

/// A multiplier and a shift for which `x * multiplier >> shift` is `x / divisor`, less one if `x` is negative, for
/// every `x` of `bits` bits. The multiplier is below `2^bits`; the divisor is no power of two.
fn reciprocal(divisor: u64, bits: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| ((1u128 << shift) / divisor + 1, shift);
    let is_exact = |&(multiplier, shift): &(u128, u32)| multiplier * divisor - (1 << shift) <= 1 << (shift - bits + 1);
    (bits..2 * bits).map(candidate).find(is_exact).expect("the shift `bits - 1 + log2(divisor)` is exact")
}

impl Builder<'_> {
    /// -1 if `a` is negative, and otherwise 0.
    fn sign(&mut self, a: Value) -> Value {
        self.binary_with(Shr, a, i64::from(width(self.ty(a))) - 1)
    }

    /// What to add to `a`, so that dropping the bits below a power of two rounds towards zero.
    fn rounding_bias(&mut self, a: Value, power: u64) -> Value {
        let (ty, low_bits) = (self.ty(a), self.binary_with(And, a, (power - 1) as i64));
        let zero = self.bits(ty, 0);
        if self.holds(Test(Cond::Eq, low_bits, zero)) {
            return zero;
        }
        let sign = self.sign(a);
        self.binary_with(Ushr, sign, (width(ty) - power.trailing_zeros()).into())
    }

    /// The dividend and the mask of a difference that is a remainder by a power of two. It is zero if those bits are.
    pub(super) fn as_masked_remainder(&self, difference: Value) -> Option<(Value, i64)> {
        let &[low_bits, bias] = &self.graph[difference].args[..] else { return None };
        let (biased, mask) = self.constant_operand(And, low_bits)?;
        let is_remainder = self.graph[biased].op == Op::Binary(Add)
            && mask & mask.wrapping_add(1) == 0
            && self.fact(bias).is_within(Fact::range(0, mask));
        match self.graph[biased].args[..] {
            [dividend, same] | [same, dividend] if is_remainder && same == bias => Some((dividend, mask)),
            _ => None,
        }
    }

    /// `a / divisor`, for a divisor other than -1, 0 and 1.
    pub(super) fn divide(&mut self, a: Value, divisor: i64) -> Value {
        let (ty, magnitude) = (self.ty(a), divisor.unsigned_abs());
        let quotient = if magnitude.is_power_of_two() {
            let bias = self.rounding_bias(a, magnitude);
            let biased = self.binary(Add, a, bias);
            self.binary_with(Shr, biased, magnitude.trailing_zeros().into())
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
            let sign = self.sign(a);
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
        if divisor.unsigned_abs().is_power_of_two() {
            let bias = self.rounding_bias(a, divisor.unsigned_abs());
            let biased = self.binary(Add, a, bias);
            let low_bits = self.binary_with(And, biased, largest);
            return self.binary(Sub, low_bits, bias);
        }
        let quotient = self.divide(a, divisor);
        let multiple = self.binary_with(Mul, quotient, divisor);
        self.binary(Sub, a, multiple)
    }
}
