//! The cases of comparing and searching strings that need no call. Each function goes on in the block where the call
//! is needed.

use std::ops::Range;

use super::{Outcomes, Parser};
use crate::build::{Flow, Test};
use crate::ir::*;

const ONES: i64 = 0x0101_0101_0101_0101;

impl Parser<'_> {
    /// The lengths of arrays, if a short cut is to be made.
    fn lengths<const N: usize>(&mut self, arrays: [Value; N]) -> Flow<Option<[Value; N]>> {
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

    /// Searches all of a text of up to 16 bytes, a word at a time. Objects end at a multiple of eight.
    pub(super) fn search_short_text(
        &mut self,
        text: Value,
        wanted: Value,
        part: Range<Value>,
        outcomes: &mut Outcomes,
    ) -> Flow {
        let is_from_start = self.b.layout.has_modern_scalar_ops && self.b.graph.constant(part.start) == Some(0);
        let lengths = if is_from_start { self.lengths([text])? } else { None };
        let Some([length]) = lengths.filter(|&[length]| length == part.end) else { return Ok(()) };
        let last = self.b.binary_with(Binary::Add, length, -1);
        for words in 1..=2 {
            let is_short = Test(Cond::Below, last, self.b.int(8 * words));
            let [short, long] = self.b.branch(is_short, 0.4);
            if self.go_on_in(short).is_ok() {
                let mut bit = self.find_in_word(text, 0, wanted);
                if words == 2 {
                    let (is_in_first, second) =
                        (Test(Cond::Lt, bit, self.b.int(64)), self.find_in_word(text, 8, wanted));
                    let beyond = self.b.binary_with(Binary::Add, second, 64);
                    bit = self.b.select(is_in_first, bit, beyond);
                }
                let (index, none) = (self.b.binary_with(Binary::Ushr, bit, 3), self.b.int(-1));
                outcomes.push((self.b.block(), [self.b.select(Test(Cond::Lt, index, length), index, none)]));
            }
            self.go_on_in(long)?;
        }
        Ok(())
    }

    /// A text of up to 16 bytes seldom has even the first two of a constant needle's, one after the other.
    pub(super) fn rule_out_needle(
        &mut self,
        text: Value,
        needle: Value,
        count: Value,
        outcomes: &mut Outcomes,
    ) -> Flow {
        let has_two = self.b.graph[needle].op.is_floating() && self.b.fact(count).low >= 2;
        let lengths = if has_two { self.lengths([text, needle])? } else { None };
        let Some([length, _]) = lengths.filter(|&[_, whole]| whole == count) else { return Ok(()) };
        let last = self.b.binary_with(Binary::Add, length, -1);
        let is_long = Test(Cond::AboveEq, last, self.b.int(16));
        self.unless(is_long, 0.5, |parser| {
            let b = &mut parser.b;
            let words = [b.int(0), b.binary_with(Binary::And, last, 8)];
            let wanted = [0, 1].map(|index| {
                let index = b.int(index);
                b.load(b.element(Kind::Byte), needle, Some(index))
            });
            let [early, late] = words.map(|index| {
                let first = parser.differences(text, index, -1, wanted[0]);
                let second = parser.differences(text, index, 0, wanted[1]);
                let either = parser.b.binary(Binary::Or, first, second);
                parser.zero_bytes(either)
            });
            let is_absent = Test(Cond::Eq, parser.b.binary(Binary::Or, early, late), parser.b.long(0));
            let [absent, possible] = parser.b.branch(is_absent, 0.8);
            outcomes.extend(absent.map(|block| (block, [parser.b.int(-1)])));
            parser.go_on_in(possible)
        })
    }

    /// The number of a bit in the first of eight bytes that is the wanted one, or else 64.
    fn find_in_word(&mut self, text: Value, index: i32, wanted: Value) -> Value {
        let index = self.b.int(index);
        let differences = self.differences(text, index, 0, wanted);
        let zeros = self.zero_bytes(differences);
        self.b.unary(Unary::TrailingZeros, Type::Int, zeros)
    }

    /// The eight bytes from `index + shift`, which are zero where they were the wanted one.
    fn differences(&mut self, text: Value, index: Value, shift: i32, wanted: Value) -> Value {
        let wanted = self.b.binary_with(Binary::And, wanted, 0xff);
        let wanted = self.b.convert(Type::Long, wanted);
        let pattern = self.b.binary_with(Binary::Mul, wanted, ONES);
        let access = self.b.byte_array_view(Kind::Long, 0);
        let word = self.b.load(Access { offset: access.offset + shift, ..access }, text, Some(index));
        self.b.binary(Binary::Xor, word, pattern)
    }

    /// Subtracting one borrows through the lowest byte that is zero, and sets its sign. No lower bit is left set.
    fn zero_bytes(&mut self, word: Value) -> Value {
        let borrowed = self.b.binary_with(Binary::Add, word, -ONES);
        let inverse = self.b.binary_with(Binary::Xor, word, -1);
        let new_signs = self.b.binary(Binary::And, borrowed, inverse);
        self.b.binary_with(Binary::And, new_signs, ONES << 7)
    }

    /// The order of most strings shows in their first eight bytes. Any array that is not empty has room for those.
    /// Each comes with whether it holds UTF-16.
    pub(super) fn compare_first_characters(&mut self, texts: [(Value, bool); 2], outcomes: &mut Outcomes) -> Flow {
        let lengths = if self.b.layout.has_modern_scalar_ops { self.lengths(texts.map(|it| it.0))? } else { None };
        let Some(lengths) = lengths else { return Ok(()) };
        let [a, b] = [0, 1].map(|which| self.b.binary_with(Binary::Ushr, lengths[which], texts[which].1.into()));
        let bits: i64 = if texts[0].1 { 16 } else { 8 };
        let (shorter, zero) = (self.b.binary(Binary::Min, a, b), self.b.int(0));
        self.unless(Test(Cond::Eq, shorter, zero), 0.001, |parser| {
            if texts[0].1 != texts[1].1 {
                return parser.compare_initials(texts, outcomes);
            }
            let word = parser.b.byte_array_view(Kind::Long, 0);
            let [x, y] = texts.map(|(array, _)| parser.b.load(word, array, Some(zero)));
            let differences = parser.b.binary(Binary::Xor, x, y);
            let first_bit = parser.b.unary(Unary::TrailingZeros, Type::Int, differences);
            let index = parser.b.binary_with(Binary::Ushr, first_bit, bits.ilog2().into());
            let is_found = Test(Cond::Lt, index, parser.b.binary_with(Binary::Min, shorter, 64 / bits));
            let [found, beyond] = parser.b.branch(is_found, 0.8);
            if parser.go_on_in(found).is_ok() {
                let shift = parser.b.binary_with(Binary::And, first_bit, -bits);
                let [x, y] = [x, y].map(|word| {
                    let shifted = parser.b.binary(Binary::Ushr, word, shift);
                    let low = parser.b.convert(Type::Int, shifted);
                    parser.b.binary_with(Binary::And, low, (1 << bits) - 1)
                });
                outcomes.push((parser.b.block(), [parser.b.binary(Binary::Sub, x, y)]));
            }
            parser.go_on_in(beyond)
        })
    }

    /// Between Latin-1 and UTF-16 only the first characters are compared.
    fn compare_initials(&mut self, texts: [(Value, bool); 2], outcomes: &mut Outcomes) -> Flow {
        let zero = self.b.int(0);
        let [x, y] = texts.map(|(array, is_wide)| {
            let first = self.b.load(self.b.byte_array_view(Kind::Char, 0), array, Some(zero));
            if is_wide { first } else { self.b.binary_with(Binary::And, first, 0xff) }
        });
        let difference = self.b.binary(Binary::Sub, x, y);
        let [found, beyond] = self.b.branch(Test(Cond::Ne, difference, zero), 0.7);
        outcomes.extend(found.map(|block| (block, [difference])));
        self.go_on_in(beyond)
    }
}
