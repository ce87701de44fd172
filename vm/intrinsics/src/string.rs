//! Comparing, searching and hashing strings and arrays.

use std::arch::x86_64::*;

use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::{Leaf, scan};

pub(crate) const LATIN1: &str = "java/lang/StringLatin1";
pub(crate) const UTF16: &str = "java/lang/StringUTF16";
pub(crate) const ARRAYS: &str = "java/util/Arrays";

pub(crate) type Bytes = Array<u8>;
pub(crate) type Chars = Array<u16>;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(LATIN1, "equals", "([B[B)Z", ReadsArrays, ["avx2"], |a: Bytes, b: Bytes| Some(equal(a.all()?, b.all()?))),
    leaf!(ARRAYS, "equals", "([B[B)Z", ReadsArrays, ["avx2"], |a: Bytes, b: Bytes| Some(nullable_equal(a, b))),
    leaf!(ARRAYS, "equals", "([C[C)Z", ReadsArrays, ["avx2"], |a: Chars, b: Chars| Some(nullable_equal(a, b))),
    leaf!(LATIN1, "compareTo", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(compare(a.all()?, b.all()?))),
    leaf!(UTF16, "compareTo", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(compare(a.all()?.chars(), b.all()?.chars()))),
    leaf!(LATIN1, "indexOfChar", "([BIII)I", ReadsArrays, ["avx2"],
        |text: Bytes, wanted: i32, from: i32, to: i32| {
            Some(position(from, scan::byte(text.all()?.between(from, to)?, wanted as u8)))
        }),
    leaf!(UTF16, "indexOfChar", "([BIII)I", ReadsArrays, ["avx2"],
        |text: Bytes, wanted: i32, from: i32, to: i32| {
            let text = text.all()?.chars().between(from, to)?;
            Some(position(from, u16::try_from(wanted).ok().and_then(|wanted| scan::char(text, wanted))))
        }),
    leaf!(LATIN1, "indexOf", "([BI[BII)I", ReadsArrays, ["avx2"],
        |text: Bytes, len: i32, needle: Bytes, needle_len: i32, from: i32| {
            let needle = needle.range(0, needle_len).filter(|needle| needle.len() > 0)?;
            Some(position(from, scan::substring(text.range(0, len)?.between(from.min(len), len)?, needle)))
        }),
    leaf!("java/lang/StringCoding", "hasNegatives", "([BII)Z", ReadsArrays, ["avx2"],
        |bytes: Bytes, offset: i32, len: i32| Some(scan::negative(bytes.range(offset, len)?).is_some())),
    leaf!(LATIN1, "hashCode", "([B)I", ReadsArrays, ["avx2"], |text: Bytes| {
        let text = text.all()?;
        Some(polynomial(text.len(), |at| _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(text.load::<u64>(at) as i64))))
    }),
    leaf!(UTF16, "hashCode", "([B)I", ReadsArrays, ["avx2"], |text: Bytes| Some(hash_chars(text.all()?.chars()))),
    leaf!(ARRAYS, "hashCode", "([B)I", ReadsArrays, ["avx2"], |bytes: Bytes| Some(bytes.all().map_or(0, |bytes| {
        let widen = |at| _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytes.load::<u64>(at) as i64));
        power(bytes.len()).wrapping_add(polynomial(bytes.len(), widen))
    }))),
    leaf!(ARRAYS, "hashCode", "([C)I", ReadsArrays, ["avx2"],
        |chars: Chars| Some(chars.all().map_or(0, |chars| power(chars.len()).wrapping_add(hash_chars(chars))))),
];

fn position(from: i32, found: Option<usize>) -> i32 {
    found.map_or(-1, |index| from + index as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn equal<T: Copy>(a: Span<T>, b: Span<T>) -> bool {
    a.len() == b.len() && scan::mismatch(a, b).is_none()
}

#[inline]
#[target_feature(enable = "avx2")]
fn nullable_equal<T: Copy + Eq>(a: Array<T>, b: Array<T>) -> bool {
    a == b || a.all().zip(b.all()).is_some_and(|(a, b)| equal(a, b))
}

#[inline]
#[target_feature(enable = "avx2")]
fn compare<T: Copy + Into<i32>>(a: Span<T>, b: Span<T>) -> i32 {
    match scan::mismatch(a, b) {
        Some(index) => a.get(index).into() - b.get(index).into(),
        None => a.len() as i32 - b.len() as i32,
    }
}

const fn power(exponent: usize) -> i32 {
    31i32.wrapping_pow(exponent as u32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn hash_chars(chars: Span<u16>) -> i32 {
    polynomial(chars.len(), |at| _mm256_cvtepu16_epi32(chars.load(at)))
}

/// The sum of `element[i] * 31^(len - 1 - i)`, where `widen` gives the eight elements from an index.
#[inline]
#[target_feature(enable = "avx2")]
fn polynomial(len: usize, widen: impl Fn(isize) -> __m256i) -> i32 {
    let times = |vector, factor| _mm256_mullo_epi32(vector, _mm256_set1_epi32(factor));
    let len = len as isize;
    // Leading zeros change nothing, so the odd elements come first, padded with masked-off header bytes.
    let mut at = len % 8;
    let wanted = _mm256_cmpgt_epi32(_mm256_set1_epi32(at as i32), _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
    let mut sums = _mm256_and_si256(widen(at - 8), wanted);
    while at + 32 <= len {
        let high = _mm256_add_epi32(times(widen(at), const { power(24) }), times(widen(at + 8), const { power(16) }));
        let low = _mm256_add_epi32(times(widen(at + 16), const { power(8) }), widen(at + 24));
        sums = _mm256_add_epi32(times(sums, const { power(32) }), _mm256_add_epi32(high, low));
        at += 32;
    }
    while at < len {
        sums = _mm256_add_epi32(times(sums, const { power(8) }), widen(at));
        at += 8;
    }
    let [p7, p6, p5, p4] = const { [power(7), power(6), power(5), power(4)] };
    let terms = _mm256_mullo_epi32(sums, _mm256_setr_epi32(p7, p6, p5, p4, 31 * 31 * 31, 31 * 31, 31, 1));
    let four = _mm_add_epi32(_mm256_castsi256_si128(terms), _mm256_extracti128_si256::<1>(terms));
    let two = _mm_add_epi32(four, _mm_shuffle_epi32::<0b01_00_11_10>(four));
    _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32::<0b10_11_00_01>(two)))
}
