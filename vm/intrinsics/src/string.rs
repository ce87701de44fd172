//! Comparing, searching and hashing strings and arrays.

use std::arch::x86_64::*;
use std::ops::Range;

use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::{Leaf, scan};

pub(crate) const LATIN1: &str = "java/lang/StringLatin1";
pub(crate) const UTF16: &str = "java/lang/StringUTF16";
pub(crate) const CODING: &str = "java/lang/StringCoding";
pub(crate) const SUPPORT: &str = "jdk/internal/util/ArraysSupport";
pub(crate) const ARRAYS: &str = "java/util/Arrays";

pub(crate) type Bytes = Array<u8>;
pub(crate) type Chars = Array<u16>;

macro_rules! hash_leaf {
    ($name:literal, $descriptor:literal, $element:ty, $hash:ident) => {
        leaf!(
            SUPPORT,
            $name,
            $descriptor,
            ReadsArrays,
            ["avx2"],
            |first: i32, array: Array<$element>, at: i32, len: i32| {
                array.range(at, len).map(|span| continued(first, span, $hash(span)))
            }
        )
    };
}

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(LATIN1, "equals", "([B[B)Z", ReadsArrays, ["avx2"], |a: Bytes, b: Bytes| Some(equal(a.all()?, b.all()?))),
    leaf!(ARRAYS, "equals", "([B[B)Z", ReadsArrays, ["avx2"], |a: Bytes, b: Bytes| Some(nullable_equal(a, b))),
    leaf!(ARRAYS, "equals", "([C[C)Z", ReadsArrays, ["avx2"], |a: Chars, b: Chars| Some(nullable_equal(a, b))),
    leaf!(LATIN1, "compareTo", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(compare(a.all()?, b.all()?))),
    leaf!(UTF16, "compareTo", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(compare(a.all()?.chars(), b.all()?.chars()))),
    leaf!(LATIN1, "compareToUTF16", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(compare_mixed(a.all()?, b.all()?.chars()))),
    leaf!(UTF16, "compareToLatin1", "([B[B)I", ReadsArrays, ["avx2"],
        |a: Bytes, b: Bytes| Some(-compare_mixed(b.all()?, a.all()?.chars()))),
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
    leaf!(UTF16, "indexOfUnsafe", "([BI[BII)I", ReadsArrays, ["avx2"],
        |text: Bytes, len: i32, needle: Bytes, needle_len: i32, from: i32| {
            search_wide(text, from..len, needle.all()?.chars().range(0, needle_len)?)
        }),
    leaf!(UTF16, "indexOfLatin1Unsafe", "([BI[BII)I", ReadsArrays, ["avx2"],
        |text: Bytes, len: i32, needle: Bytes, needle_len: i32, from: i32| {
            search_wide(text, from..len, needle.range(0, needle_len)?)
        }),
    leaf!(CODING, "hasNegatives", "([BII)Z", ReadsArrays, ["avx2"],
        |bytes: Bytes, offset: i32, len: i32| Some(scan::negative(bytes.range(offset, len)?).is_some())),
    leaf!(CODING, "countPositives", "([BII)I", ReadsArrays, ["avx2"],
        |bytes: Bytes, offset: i32, len: i32| Some(scan::negative(bytes.range(offset, len)?).map_or(len, |at| at as i32))),
    leaf!(LATIN1, "hashCode", "([B)I", ReadsArrays, ["avx2"], |text: Bytes| Some(hash_latin1(text.all()?))),
    leaf!(UTF16, "hashCode", "([B)I", ReadsArrays, ["avx2"], |text: Bytes| Some(hash_chars(text.all()?.chars()))),
    leaf!(ARRAYS, "hashCode", "([B)I", ReadsArrays, ["avx2"],
        |bytes: Bytes| Some(bytes.all().map_or(0, |bytes| continued(1, bytes, hash_bytes(bytes))))),
    leaf!(ARRAYS, "hashCode", "([C)I", ReadsArrays, ["avx2"],
        |chars: Chars| Some(chars.all().map_or(0, |chars| continued(1, chars, hash_chars(chars))))),
    leaf!(ARRAYS, "hashCode", "([I)I", ReadsArrays, ["avx2"],
        |ints: Array<i32>| Some(ints.all().map_or(0, |ints| hash_ints(1, ints)))),
    // What `vectorizedHashCode` calls for each type of element. JDK 21 misnames the one for Latin-1.
    hash_leaf!("signedHashCode", "(I[BII)I", u8, hash_latin1),
    hash_leaf!("unsignedHashCode", "(I[BII)I", u8, hash_latin1),
    hash_leaf!("hashCode", "(I[BII)I", u8, hash_bytes),
    hash_leaf!("hashCode", "(I[CII)I", u16, hash_chars),
    leaf!(SUPPORT, "hashCode", "(I[III)I", ReadsArrays, ["avx2"],
        |first: i32, ints: Array<i32>, at: i32, len: i32| Some(hash_ints(first, ints.range(at, len)?))),
];

fn position(from: i32, found: Option<usize>) -> i32 {
    found.map_or(-1, |index| from + index as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn search_wide<T: Copy + Into<u16>>(text: Bytes, within: Range<i32>, needle: Span<T>) -> Option<i32> {
    let text = text.all()?.chars().between(within.start.min(within.end), within.end)?;
    (needle.len() > 0).then(|| position(within.start, scan::wide_substring(text, needle)))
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
    order(a, b, scan::mismatch(a, b))
}

#[inline]
#[target_feature(enable = "avx2")]
fn compare_mixed(a: Span<u8>, b: Span<u16>) -> i32 {
    order(a, b, scan::mixed_mismatch(a, b))
}

#[inline]
fn order<T: Copy + Into<i32>, U: Copy + Into<i32>>(a: Span<T>, b: Span<U>, mismatch: Option<usize>) -> i32 {
    match mismatch {
        Some(index) => a.get(index).into() - b.get(index).into(),
        None => a.len() as i32 - b.len() as i32,
    }
}

const fn power(exponent: usize) -> i32 {
    31i32.wrapping_pow(exponent as u32)
}

/// The hash of elements that follow others whose hash is `first`, given their own.
#[inline]
fn continued<T: Copy>(first: i32, elements: Span<T>, hash: i32) -> i32 {
    if first == 0 { hash } else { first.wrapping_mul(power(elements.len())).wrapping_add(hash) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn hash_latin1(text: Span<u8>) -> i32 {
    polynomial(text.len(), |at| _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(text.load::<u64>(at) as i64)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn hash_bytes(bytes: Span<u8>) -> i32 {
    polynomial(bytes.len(), |at| _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytes.load::<u64>(at) as i64)))
}

/// Eight of these are wider than an array's header, so the odd ones are taken singly.
#[inline]
#[target_feature(enable = "avx2")]
fn hash_ints(first: i32, ints: Span<i32>) -> i32 {
    let odd = ints.len() % 8;
    let first = (0..odd).fold(first, |hash, at| hash.wrapping_mul(31).wrapping_add(ints.get(at)));
    ints.between(odd as i32, ints.len() as i32)
        .filter(|rest| rest.len() > 0)
        .map_or(first, |rest| continued(first, rest, polynomial(rest.len(), |at| rest.load(at.max(0)))))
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
