//! Base64 (RFC 4648), 64 characters at a time with AVX-512, and 16 otherwise.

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
            (!from.overlaps(to)).then(|| {
                // SAFETY: the processor has the feature.
                let done = if has_permutes() { unsafe { encode_wide(from, to, for_urls != 0) } } else { 0 };
                encode(from.skip(done), to.skip(done / 3 * 4), last_two(for_urls != 0))
            })
        }),
    leaf!("java/util/Base64$Decoder", "decodeBlock", "([BII[BIZZ)I", WritesArrays, ["avx2"], ARGS => Output::Value,
        |from: Bytes, at: i32, end: i32, to: Bytes, to_at: i32, for_urls: i32| {
            let (from, to) = (from.all()?.between(at, end)?, to.all()?);
            let to = to.between(to_at, to.len() as i32).filter(|&to| !from.overlaps(to))?;
            // SAFETY: the processor has the feature.
            let done = if has_permutes() { unsafe { decode_wide(from, to, for_urls != 0) } } else { 0 };
            Some((done + decode(from.skip(done / 3 * 4), to.skip(done), last_two(for_urls != 0))) as i32)
        }),
];

/// The characters for 62 and 63.
const fn last_two(for_urls: bool) -> [u8; 2] {
    if for_urls { *b"-_" } else { *b"+/" }
}

fn has_permutes() -> bool {
    is_x86_feature_detected!("avx512vbmi")
}

/// A vector of bytes, computed at compile time from their index.
macro_rules! table {
    (|$index:ident| $byte:expr) => {{
        let (mut bytes, mut $index) = ([0u8; 64], 0u8);
        while $index < 64 {
            bytes[$index as usize] = $byte;
            $index += 1;
        }
        // SAFETY: any bits are a vector.
        unsafe { std::mem::transmute::<[u8; 64], __m512i>(bytes) }
    }};
}

const fn character(digit: u8, for_urls: bool) -> u8 {
    match digit {
        0..26 => b'A' + digit,
        26..52 => b'a' + (digit - 26),
        52..62 => b'0' + (digit - 52),
        _ => last_two(for_urls)[digit as usize - 62],
    }
}

/// The digit for a character, or a byte with its top bit set.
const fn digit(wanted: u8, for_urls: bool) -> u8 {
    let mut digit = 63u8;
    while digit < 64 && character(digit, for_urls) != wanted {
        digit = digit.wrapping_sub(1);
    }
    digit
}

/// Encodes whole blocks of 48 bytes, and counts the bytes.
#[target_feature(enable = "avx512vbmi")]
fn encode_wide(from: Span<u8>, to: Span<u8>, for_urls: bool) -> usize {
    const ALPHABETS: [__m512i; 2] = [table!(|i| character(i, false)), table!(|i| character(i, true))];
    // A load ends where its block does, so the block starts at byte 16.
    const ORDER: __m512i = table!(|i| 16 + i / 4 * 3 + [1, 0, 2, 1][i as usize % 4]);
    let (alphabet, blocks) = (ALPHABETS[usize::from(for_urls)], from.len() / 48);
    for block in 0..blocks as isize {
        let groups = _mm512_permutexvar_epi8(ORDER, from.load(48 * block - 16));
        let digits = _mm512_multishift_epi64_epi8(_mm512_set1_epi64(0x3036_242a_1016_040a), groups);
        to.store(64 * block, _mm512_permutexvar_epi8(digits, alphabet));
    }
    48 * blocks
}

/// As [`decode`], in blocks of 48 bytes.
#[target_feature(enable = "avx512vbmi")]
fn decode_wide(from: Span<u8>, to: Span<u8>, for_urls: bool) -> usize {
    const DIGITS: [[__m512i; 2]; 2] = [
        [table!(|i| digit(i, false)), table!(|i| digit(64 + i, false))],
        [table!(|i| digit(i, true)), table!(|i| digit(64 + i, true))],
    ];
    const ORDER: __m512i = table!(|i| i / 3 * 4 + 2 - i % 3);
    let ([low, high], blocks) = (DIGITS[usize::from(for_urls)], (from.len() / 64).min(to.len() / 48));
    for block in 0..blocks {
        let characters = from.load(64 * block as isize);
        let digits = _mm512_permutex2var_epi8(low, characters, high);
        if _mm512_movepi8_mask(_mm512_or_si512(digits, characters)) != 0 {
            return 48 * block;
        }
        let pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(0x0140));
        let bytes = _mm512_permutexvar_epi8(ORDER, _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x0001_1000)));
        to.store(48 * block as isize, _mm512_castsi512_si256(bytes));
        to.store(48 * block as isize + 32, _mm512_extracti32x4_epi32::<2>(bytes));
    }
    48 * blocks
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
