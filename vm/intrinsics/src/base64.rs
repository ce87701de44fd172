//! Base64 (RFC 4648), twelve bytes and sixteen characters at a time.

use std::arch::x86_64::*;

use crate::Arg::Param;
use crate::array::Span;
use crate::leaf::leaf;
use crate::string::Bytes;
use crate::{Arg, Leaf, Output};

const ARGS: &[Arg] = &[Param(1), Param(2), Param(3), Param(4), Param(5), Param(6)];

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!("java/util/Base64$Encoder", "encodeBlock", "([BII[BIZ)V", WritesArrays, ["avx2"], ARGS => Output::Value,
        |from: Bytes, at: i32, end: i32, to: Bytes, to_at: i32, for_urls: i32| {
            let from = from.all()?.between(at, end).filter(|from| from.len() % 3 == 0)?;
            let to = to.range(to_at, i32::try_from(from.len() / 3 * 4).ok()?)?;
            (!from.overlaps(to)).then(|| encode(from, to, last_two(for_urls)))
        }),
    leaf!("java/util/Base64$Decoder", "decodeBlock", "([BII[BIZZ)I", WritesArrays, ["avx2"], ARGS => Output::Value,
        |from: Bytes, at: i32, end: i32, to: Bytes, to_at: i32, for_urls: i32| {
            let (from, to) = (from.all()?.between(at, end)?, to.all()?);
            let to = to.between(to_at, to.len() as i32).filter(|&to| !from.overlaps(to))?;
            Some(decode(from, to, last_two(for_urls)) as i32)
        }),
];

/// The characters for 62 and 63.
fn last_two(for_urls: i32) -> [u8; 2] {
    if for_urls != 0 { *b"-_" } else { *b"+/" }
}

#[inline]
#[target_feature(enable = "avx2")]
fn encode(from: Span<u8>, to: Span<u8>, last_two: [u8; 2]) {
    // What to add to a digit: by its excess over 51, or at index 13 for a capital.
    let [of_62, of_63] = [last_two[0] as i8 - 62, last_two[1] as i8 - 63];
    let offsets = _mm_setr_epi8(71, -4, -4, -4, -4, -4, -4, -4, -4, -4, -4, of_62, of_63, 65, 0, 0);
    // Encodes the twelve bytes before `end`.
    let characters = |end: usize| {
        let order = _mm_setr_epi8(5, 4, 6, 5, 8, 7, 9, 8, 11, 10, 12, 11, 14, 13, 15, 14);
        let groups = _mm_shuffle_epi8(from.load(end as isize - 16), order);
        let even = _mm_mulhi_epu16(_mm_and_si128(groups, _mm_set1_epi32(0x0fc0_fc00)), _mm_set1_epi32(0x0400_0040));
        let odd = _mm_mullo_epi16(_mm_and_si128(groups, _mm_set1_epi32(0x003f_03f0)), _mm_set1_epi32(0x0100_0010));
        let digits = _mm_or_si128(even, odd);
        let capitals = _mm_and_si128(_mm_cmpgt_epi8(_mm_set1_epi8(26), digits), _mm_set1_epi8(13));
        let excess = _mm_subs_epu8(digits, _mm_set1_epi8(51));
        _mm_add_epi8(digits, _mm_shuffle_epi8(offsets, _mm_or_si128(excess, capitals)))
    };
    let whole = from.len() / 12;
    (0..whole).for_each(|block| to.store(16 * block as isize, characters(12 * block + 12)));
    for group in 4 * whole..from.len() / 3 {
        to.store(4 * group as isize, _mm_extract_epi32::<3>(characters(3 * group + 3)) as u32);
    }
}

/// Decodes whole blocks until one has another character or does not fit, and counts the bytes. The JDK does the rest.
#[inline]
#[target_feature(enable = "avx2")]
fn decode(from: Span<u8>, to: Span<u8>, [of_62, of_63]: [u8; 2]) -> usize {
    let ranges = [(b'A', b'Z', 0), (b'a', b'z', 26), (b'0', b'9', 52), (of_62, of_62, 62), (of_63, of_63, 63)];
    let blocks = (from.len() / 16).min(to.len() / 12);
    for block in 0..blocks {
        let characters: __m128i = from.load(16 * block as isize);
        let (mut valid, mut digits) = (_mm_setzero_si128(), characters);
        for (first, last, digit) in ranges {
            let from_first = _mm_cmpgt_epi8(characters, _mm_set1_epi8(first as i8 - 1));
            let inside = _mm_andnot_si128(_mm_cmpgt_epi8(characters, _mm_set1_epi8(last as i8)), from_first);
            valid = _mm_or_si128(valid, inside);
            digits = _mm_add_epi8(digits, _mm_and_si128(inside, _mm_set1_epi8(digit - first as i8)));
        }
        if _mm_movemask_epi8(valid) != 0xffff {
            return 12 * block;
        }
        let groups = _mm_madd_epi16(_mm_maddubs_epi16(digits, _mm_set1_epi16(0x0140)), _mm_set1_epi32(0x0001_1000));
        let bytes = _mm_shuffle_epi8(groups, _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0));
        to.store(12 * block as isize, _mm_cvtsi128_si64(bytes) as u64);
        to.store(12 * block as isize + 8, _mm_extract_epi32::<2>(bytes) as u32);
    }
    12 * blocks
}
