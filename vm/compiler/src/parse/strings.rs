//! The cases of comparing Latin-1 strings that need no call. Each function goes on in the block where the call is needed.

use super::{Outcomes, Parser};
use crate::build::{Flow, Test};
use crate::ir::*;

impl Parser<'_> {
    /// The lengths of two arrays, if a short cut is to be made.
    fn lengths(&mut self, arrays: [Value; 2]) -> Flow<Option<[Value; 2]>> {
        if !self.is_optimizing() || self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        for array in arrays {
            let non_null = self.b.non_null(array);
            self.guard(non_null, Reason::Intrinsic)?;
        }
        Ok(Some(arrays.map(|array| self.b.array_length(array))))
    }

    /// Most strings that differ do so in length.
    pub(super) fn compare_lengths(&mut self, arrays: [Value; 2], outcomes: &mut Outcomes) -> Flow {
        let Some([a, b]) = self.lengths(arrays)? else { return Ok(()) };
        let [same, different] = self.b.branch(Test(Cond::Eq, a, b), 0.3 + 0.69 * self.probability_of_true());
        outcomes.extend(different.map(|block| (block, [self.b.int(0)])));
        self.go_on_in(same)
    }

    /// The order of most strings shows in their first eight bytes. Any array that is not empty has room for those.
    pub(super) fn compare_first_bytes(&mut self, arrays: [Value; 2], outcomes: &mut Outcomes) -> Flow {
        let lengths = if self.b.layout.has_modern_scalar_ops { self.lengths(arrays)? } else { None };
        let Some([a, b]) = lengths else { return Ok(()) };
        let (shorter, zero) = (self.b.binary(Binary::Min, a, b), self.b.int(0));
        self.unless(Test(Cond::Eq, shorter, zero), 0.001, |parser| {
            let word = parser.b.byte_array_view(Kind::Long, 0);
            let [x, y] = arrays.map(|array| parser.b.load(word, array, Some(zero)));
            let differences = parser.b.binary(Binary::Xor, x, y);
            let first_bit = parser.b.unary(Unary::TrailingZeros, Type::Int, differences);
            let index = parser.b.binary_with(Binary::Ushr, first_bit, 3);
            let is_found = Test(Cond::Lt, index, parser.b.binary_with(Binary::Min, shorter, 8));
            let [found, beyond] = parser.b.branch(is_found, 0.8);
            if parser.go_on_in(found).is_ok() {
                let shift = parser.b.binary_with(Binary::And, first_bit, !7);
                let [x, y] = [x, y].map(|word| {
                    let shifted = parser.b.binary(Binary::Ushr, word, shift);
                    let low = parser.b.convert(Type::Int, shifted);
                    parser.b.binary_with(Binary::And, low, 0xff)
                });
                outcomes.push((parser.b.block(), [parser.b.binary(Binary::Sub, x, y)]));
            }
            parser.go_on_in(beyond)
        })
    }
}
