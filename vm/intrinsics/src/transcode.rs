//! Widening bytes to characters and narrowing characters to bytes.

use std::arch::x86_64::*;

use crate::array::Span;
use crate::leaf::leaf;
use crate::string::{Bytes, Chars, LATIN1, UTF16};
use crate::{Leaf, memory, scan};

const CODING: &str = "java/lang/StringCoding";
const LATIN1_MAX: u16 = 0xff;
const ASCII_MAX: u16 = 0x7f;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(LATIN1, "inflate", "([BI[CII)V", WritesArrays, ["avx2"],
        |from: Bytes, at: i32, to: Chars, to_at: i32, len: i32| widen(from.range(at, len)?, to.range(to_at, len)?)),
    leaf!(LATIN1, "inflate", "([BI[BII)V", WritesArrays, ["avx2"],
        |from: Bytes, at: i32, to: Bytes, to_at: i32, len: i32| {
            widen(from.range(at, len)?, to.all()?.chars().range(to_at, len)?)
        }),
    leaf!(UTF16, "compress", "([CI[BII)I", WritesArrays, ["avx2"],
        |from: Chars, at: i32, to: Bytes, to_at: i32, len: i32| compress(from.range(at, len)?, to.range(to_at, len)?)),
    leaf!(UTF16, "compress", "([BI[BII)I", WritesArrays, ["avx2"],
        |from: Bytes, at: i32, to: Bytes, to_at: i32, len: i32| {
            compress(from.all()?.chars().range(at, len)?, to.range(to_at, len)?)
        }),
    leaf!(UTF16, "getChars", "([BII[CI)V", WritesArrays, [],
        |from: Bytes, begin: i32, end: i32, to: Chars, to_at: i32| {
            let from = from.all()?.chars().between(begin, end)?;
            let to = to.range(to_at, from.len() as i32)?;
            // SAFETY: both spans have been checked to be this long.
            unsafe { memory::copy(from.address(), to.address(), from.size()) };
            Some(())
        }),
    leaf!(CODING, "implEncodeISOArray", "([BI[BII)I", WritesArrays, ["avx2"],
        |from: Bytes, at: i32, to: Bytes, to_at: i32, len: i32| {
            narrow_prefix(from.all()?.chars().range(at, len)?, to.range(to_at, len)?, LATIN1_MAX)
        }),
    leaf!(CODING, "implEncodeAsciiArray", "([CI[BII)I", WritesArrays, ["avx2"],
        |from: Chars, at: i32, to: Bytes, to_at: i32, len: i32| {
            narrow_prefix(from.range(at, len)?, to.range(to_at, len)?, ASCII_MAX)
        }),
    leaf!("sun/nio/cs/ISO_8859_1$Encoder", "implEncodeISOArray", "([CI[BII)I", WritesArrays, ["avx2"],
        |from: Chars, at: i32, to: Bytes, to_at: i32, len: i32| {
            narrow_prefix(from.range(at, len)?, to.range(to_at, len)?, LATIN1_MAX)
        }),
];

/// Covers `len >= step` elements with steps, of which the last overlaps the one before.
#[inline(always)]
fn in_steps(len: usize, step: usize, mut each: impl FnMut(isize)) {
    let (mut at, last) = (0, len - step);
    while at < last {
        each(at as isize);
        at += step;
    }
    each(last as isize);
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen(from: Span<u8>, to: Span<u16>) -> Option<()> {
    (!from.overlaps(to)).then(|| match from.len() {
        len @ 16.. => in_steps(len, 16, |at| to.store(at, _mm256_cvtepu8_epi16(from.load(at)))),
        len @ 4.. => in_steps(len, 4, |at| {
            let chars = _mm_cvtepu8_epi16(_mm_cvtsi32_si128(from.load::<u32>(at) as i32));
            to.store(at, _mm_cvtsi128_si64(chars) as u64)
        }),
        len => (0..len).for_each(|at| to.set(at, from.get(at).into())),
    })
}

/// Narrows the characters before the first one above `limit`, and counts them.
#[inline]
#[target_feature(enable = "avx2")]
fn narrow_prefix(from: Span<u16>, to: Span<u8>, limit: u16) -> Option<i32> {
    if from.overlaps(to) {
        return None;
    }
    let len = scan::above(from, limit).unwrap_or(from.len());
    match len {
        16.. => in_steps(len, 16, |at| to.store(at, _mm_packus_epi16(from.load(at), from.load(at + 8)))),
        4.. => in_steps(len, 4, |at| {
            let chars = _mm_cvtsi64_si128(from.load::<u64>(at) as i64);
            to.store(at, _mm_cvtsi128_si32(_mm_packus_epi16(chars, chars)) as u32)
        }),
        _ => (0..len).for_each(|at| to.set(at, from.get(at) as u8)),
    }
    Some(len as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn compress(from: Span<u16>, to: Span<u8>) -> Option<i32> {
    narrow_prefix(from, to, LATIN1_MAX).map(|len| if len as usize == from.len() { len } else { 0 })
}
