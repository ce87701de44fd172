//! Widening bytes to characters and narrowing characters to bytes.

use std::arch::x86_64::*;

use crate::Leaf;
use crate::array::Span;
use crate::leaf::leaf;
use crate::string::{Bytes, CODING, Chars, LATIN1, UTF16};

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
    // JDK 17's own code says 0 if it stops short, but its callers only ask whether all was done.
    leaf!(UTF16, "compress", "([CI[BII)I", WritesArrays, ["avx2"],
        |from: Chars, at: i32, to: Bytes, to_at: i32, len: i32| {
            narrow_prefix(from.range(at, len)?, to.range(to_at, len)?, LATIN1_MAX)
        }),
    leaf!(UTF16, "compress", "([BI[BII)I", WritesArrays, ["avx2"],
        |from: Bytes, at: i32, to: Bytes, to_at: i32, len: i32| {
            narrow_prefix(from.all()?.chars().range(at, len)?, to.range(to_at, len)?, LATIN1_MAX)
        }),
    leaf!(UTF16, "getChars", "([BII[CI)V", WritesArrays, [],
        |from: Bytes, begin: i32, end: i32, to: Chars, to_at: i32| {
            let from = from.all()?.chars().between(begin, end)?;
            let to = to.range(to_at, from.len() as i32)?;
            // SAFETY: both spans have been checked to be this long.
            unsafe { roya_memory::copy(from.address(), to.address(), from.size()) };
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

/// Covers `len >= step` elements with steps, of which the last overlaps the one before, until one answers `None`.
#[inline(always)]
fn in_steps(len: usize, step: usize, mut each: impl FnMut(isize) -> Option<()>) -> Option<()> {
    let (mut at, last) = (0, len - step);
    while at < last {
        each(at as isize)?;
        at += step;
    }
    each(last as isize)
}

#[inline]
#[target_feature(enable = "avx2")]
fn widen(from: Span<u8>, to: Span<u16>) -> Option<()> {
    let eight = |at| to.store(at, _mm_cvtepu8_epi16(_mm_cvtsi64_si128(from.load::<u64>(at) as i64)));
    let four =
        |at| to.store(at, _mm_cvtsi128_si64(_mm_cvtepu8_epi16(_mm_cvtsi32_si128(from.load::<u32>(at) as i32))) as u64);
    match from.len() {
        _ if from.overlaps(to) => return None,
        len @ 17.. => in_steps(len, 16, |at| {
            to.store(at, _mm256_cvtepu8_epi16(from.load(at)));
            Some(())
        })?,
        len @ 8.. => [0, len as isize - 8].into_iter().for_each(eight),
        len @ 4.. => [0, len as isize - 4].into_iter().for_each(four),
        len @ 1.. => [0, len / 2, len - 1].into_iter().for_each(|at| to.set(at, from.get(at).into())),
        0 => {}
    }
    Some(())
}

/// Narrows the characters before the first one above `limit`, which is all ones, and counts them.
#[inline]
#[target_feature(enable = "avx2")]
fn narrow_prefix(from: Span<u16>, to: Span<u8>, limit: u16) -> Option<i32> {
    if from.overlaps(to) {
        return None;
    }
    // How many characters are done. A step that meets one above the limit writes nothing, and ends the steps.
    let mut done = 0;
    let mut fits = |at: isize, step: isize, chars| {
        let fits = _mm_testz_si128(chars, _mm_set1_epi16(!limit as i16)) != 0;
        done = if fits { at + step } else { done };
        fits
    };
    match from.len() {
        len @ 16.. => in_steps(len, 16, |at| {
            let (low, high) = (from.load(at), from.load(at + 8));
            let fits = fits(at, 16, _mm_or_si128(low, high));
            fits.then(|| to.store(at, _mm_packus_epi16(low, high)))
        }),
        len @ 4.. => in_steps(len, 4, |at| {
            let chars = _mm_cvtsi64_si128(from.load::<u64>(at) as i64);
            fits(at, 4, chars).then(|| to.store(at, _mm_cvtsi128_si32(_mm_packus_epi16(chars, chars)) as u32))
        }),
        _ => None,
    };
    let mut done = done as usize;
    while done < from.len() && from.get(done) <= limit {
        to.set(done, from.get(done) as u8);
        done += 1;
    }
    Some(done as i32)
}
