//! Finds the first element that passes a test, 16 or 32 bytes at a time.
//!
//! Short inputs are the common ones. They take one load that ends where they do and starts in the array's header,
//! so there is no loop over a tail and no branch on their exact length.

use std::arch::x86_64::*;

use crate::array::Span;

/// The first index below `len` whose bytes are flagged. Both tests take an element index and flag each byte from there.
#[inline]
#[target_feature(enable = "avx2")]
fn first<T>(len: usize, test16: impl Fn(isize) -> __m128i, test32: impl Fn(isize) -> __m256i) -> Option<usize> {
    let (len, lanes) = (len as isize, (16 / size_of::<T>()) as isize);
    let hit = |at: isize, mask: u32| (mask != 0).then(|| at as usize + mask.trailing_zeros() as usize / size_of::<T>());
    let mask16 = |at| _mm_movemask_epi8(test16(at)) as u32;
    let mask32 = |at| _mm256_movemask_epi8(test32(at)) as u32;
    if len <= lanes {
        return hit(0, mask16(len - lanes) >> ((lanes - len) as usize * size_of::<T>()));
    }
    if len <= 2 * lanes {
        return hit(0, mask16(0) | mask16(len - lanes) << ((len - lanes) as usize * size_of::<T>()));
    }
    let (mut at, last) = (0, len - 2 * lanes);
    // Four vectors for one branch, once the first has shown that this is no short search.
    if len > 16 * lanes && mask32(0) == 0 {
        let pair = |at| _mm256_or_si256(test32(at), test32(at + 2 * lanes));
        while at + 6 * lanes <= last && _mm256_movemask_epi8(_mm256_or_si256(pair(at), pair(at + 4 * lanes))) == 0 {
            at += 8 * lanes;
        }
    }
    while at < last {
        if let Some(index) = hit(at, mask32(at)) {
            return Some(index);
        }
        at += 2 * lanes;
    }
    hit(last, mask32(last))
}

/// The first index, within the shorter span, at which the two differ.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn mismatch<T: Copy>(a: Span<T>, b: Span<T>) -> Option<usize> {
    first::<T>(
        a.len().min(b.len()),
        |at| _mm_xor_si128(_mm_cmpeq_epi8(a.load(at), b.load(at)), _mm_set1_epi8(-1)),
        |at| _mm256_xor_si256(_mm256_cmpeq_epi8(a.load(at), b.load(at)), _mm256_set1_epi8(-1)),
    )
}

/// As [`mismatch`], between Latin-1 and UTF-16.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn mixed_mismatch(a: Span<u8>, b: Span<u16>) -> Option<usize> {
    let eight = |at| _mm_cvtepu8_epi16(_mm_cvtsi64_si128(a.load::<u64>(at) as i64));
    first::<u16>(
        a.len().min(b.len()),
        |at| _mm_xor_si128(_mm_cmpeq_epi16(eight(at), b.load(at)), _mm_set1_epi8(-1)),
        |at| _mm256_xor_si256(_mm256_cmpeq_epi16(_mm256_cvtepu8_epi16(a.load(at)), b.load(at)), _mm256_set1_epi8(-1)),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn byte(span: Span<u8>, wanted: u8) -> Option<usize> {
    first::<u8>(
        span.len(),
        |at| _mm_cmpeq_epi8(span.load(at), _mm_set1_epi8(wanted as i8)),
        |at| _mm256_cmpeq_epi8(span.load(at), _mm256_set1_epi8(wanted as i8)),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn char(span: Span<u16>, wanted: u16) -> Option<usize> {
    first::<u16>(
        span.len(),
        |at| _mm_cmpeq_epi16(span.load(at), _mm_set1_epi16(wanted as i16)),
        |at| _mm256_cmpeq_epi16(span.load(at), _mm256_set1_epi16(wanted as i16)),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn negative(span: Span<u8>) -> Option<usize> {
    first::<u8>(span.len(), |at| span.load(at), |at| span.load(at))
}

/// Where the non-empty `needle` first occurs.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn substring(haystack: Span<u8>, needle: Span<u8>) -> Option<usize> {
    substring_from(haystack, needle, candidate(haystack, needle)?)
}

/// It is apart so that a search that finds no candidate saves no registers.
#[inline(never)]
#[target_feature(enable = "avx2")]
fn substring_from(haystack: Span<u8>, needle: Span<u8>, mut from: usize) -> Option<usize> {
    const MAX_FALSE_STARTS: usize = 8;
    for _ in 0..MAX_FALSE_STARTS {
        if mismatch(haystack.range(from as i32, needle.len() as i32)?, needle).is_none() {
            return Some(from);
        }
        from += 1 + candidate(haystack.between(from as i32 + 1, haystack.len() as i32)?, needle)?;
    }
    // Linear in the worst case, for the price of some set-up.
    Some(from + memchr::memmem::find(haystack.skip(from).as_slice(), needle.as_slice())?)
}

/// The first place that matches the first and the last byte of `needle`.
#[inline]
#[target_feature(enable = "avx2")]
fn candidate(haystack: Span<u8>, needle: Span<u8>) -> Option<usize> {
    let reach = needle.len() - 1;
    let (head, tail, ends) = (needle.get(0) as i8, needle.get(reach) as i8, |at: isize| at + reach as isize);
    first::<u8>(
        haystack.len().checked_sub(reach)?,
        |at| {
            let heads = _mm_cmpeq_epi8(haystack.load(at), _mm_set1_epi8(head));
            _mm_and_si128(heads, _mm_cmpeq_epi8(haystack.load(ends(at)), _mm_set1_epi8(tail)))
        },
        |at| {
            let heads = _mm256_cmpeq_epi8(haystack.load(at), _mm256_set1_epi8(head));
            _mm256_and_si256(heads, _mm256_cmpeq_epi8(haystack.load(ends(at)), _mm256_set1_epi8(tail)))
        },
    )
}

/// Where the non-empty `needle`, of bytes or characters, first occurs among characters.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn wide_substring<T: Copy + Into<u16>>(haystack: Span<u16>, needle: Span<T>) -> Option<usize> {
    let reach = needle.len() - 1;
    let [head, tail] = [0, reach].map(|at| _mm256_set1_epi16(needle.get(at).into() as i16));
    let mut from = 0;
    loop {
        let (starts, ends) = (haystack.skip(from), haystack.between((from + reach) as i32, haystack.len() as i32)?);
        from += first::<u16>(
            ends.len(),
            |at| {
                let heads = _mm_cmpeq_epi16(starts.load(at), _mm256_castsi256_si128(head));
                _mm_and_si128(heads, _mm_cmpeq_epi16(ends.load(at), _mm256_castsi256_si128(tail)))
            },
            |at| _mm256_and_si256(_mm256_cmpeq_epi16(starts.load(at), head), _mm256_cmpeq_epi16(ends.load(at), tail)),
        )?;
        if (1..reach).all(|at| haystack.get(from + at) == needle.get(at).into()) {
            return Some(from);
        }
        from += 1;
    }
}
