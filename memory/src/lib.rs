//! Copying, filling and comparing memory that other threads may be using. It knows nothing of objects.
//!
//! Java forbids tearing an array element, which the C library's string instructions may do. Every access here starts
//! at a multiple of the largest power of two, up to 8, that divides the addresses and the size, and covers whole ones.

use std::arch::x86_64::*;

#[inline(always)]
unsafe fn read<V>(address: usize) -> V {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *const V).read_unaligned() }
}

#[inline(always)]
unsafe fn write<V>(address: usize, value: V) {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *mut V).write_unaligned(value) }
}

/// Moves between one and two `V`s' worth of bytes, reading them all before writing any.
#[inline(always)]
unsafe fn move_ends<V>(from: usize, to: usize, size: usize) {
    let last = size - size_of::<V>();
    // SAFETY: both accesses lie within the caller's ranges.
    unsafe {
        let (head, tail) = (read::<V>(from), read::<V>(from + last));
        write(to, head);
        write(to + last, tail);
    }
}

/// Copies `size` bytes between ranges that may overlap, tearing no element.
///
/// # Safety
/// Both ranges are valid.
#[inline]
pub unsafe extern "C" fn copy(from: usize, to: usize, size: usize) {
    // SAFETY: each arm stays within the caller's ranges, and AVX2 is used only once detected.
    unsafe {
        if size <= 16 {
            match size {
                8.. => move_ends::<u64>(from, to, size),
                4.. => move_ends::<u32>(from, to, size),
                2.. => move_ends::<u16>(from, to, size),
                1 => write(to, read::<u8>(from)),
                0 => {}
            }
        } else if size <= 32 {
            move_ends::<__m128i>(from, to, size)
        } else if size <= 64 {
            move_ends::<[__m128i; 2]>(from, to, size)
        } else if size <= 128 {
            move_ends::<[__m128i; 4]>(from, to, size)
        } else {
            copy_long(from, to, size)
        }
    }
}

/// As [`copy`], with no branch on the size of a short range, which text makes hard to predict. The processor splits
/// a masked access only between cache lines, so it tears no element.
///
/// # Safety
/// Both ranges are valid.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
pub unsafe extern "C" fn copy_masked(from: usize, to: usize, size: usize) {
    // SAFETY: the bytes that the mask leaves out are neither read nor written.
    unsafe {
        if size > 32 {
            return copy(from, to, size);
        }
        let mask = _bzhi_u32(u32::MAX, size as u32);
        _mm256_mask_storeu_epi8(to as *mut i8, mask, _mm256_maskz_loadu_epi8(mask, from as *const i8));
    }
}

/// Kept out of line so that short copies need no frame.
#[inline(never)]
unsafe extern "C" fn copy_long(from: usize, to: usize, size: usize) {
    #[target_feature(enable = "avx2")]
    unsafe fn wide(from: usize, to: usize, size: usize) {
        // SAFETY: as for `copy`.
        unsafe { copy_blocks::<[__m256i; 2]>(from, to, size) }
    }
    #[target_feature(enable = "avx512f")]
    unsafe fn widest(from: usize, to: usize, size: usize) {
        // SAFETY: as for `copy`.
        unsafe { copy_blocks::<[__m512i; 2]>(from, to, size) }
    }
    // SAFETY: as for `copy`.
    unsafe {
        // The processors that have AVX-512 without VBMI2 lower their clock to run it.
        if size > 256 && is_x86_feature_detected!("avx512vbmi2") {
            widest(from, to, size)
        } else if is_x86_feature_detected!("avx2") {
            wide(from, to, size)
        } else {
            copy_blocks::<[__m128i; 2]>(from, to, size)
        }
    }
}

/// Copies more than one block, with aligned stores between the first and the last.
#[inline(always)]
unsafe fn copy_blocks<V>(from: usize, to: usize, size: usize) {
    let step = size_of::<V>();
    let last = size - step;
    // SAFETY: every offset is at most `last`.
    unsafe {
        let (head, tail) = (read::<V>(from), read::<V>(from + last));
        let mut move_block = |at: usize| {
            write(to + at, read::<V>(from + at));
            // Keeps the optimiser from turning the loop back into `memmove`.
            std::arch::asm!("", options(nostack, preserves_flags));
        };
        let middle = (step - to % step..last).step_by(step);
        if to.wrapping_sub(from) >= size {
            middle.for_each(&mut move_block)
        } else {
            middle.rev().for_each(move_block)
        }
        write(to, head);
        write(to + last, tail);
    }
}

/// As [`copy`], reversing the bytes of each element. `width` is 2, 4 or 8, and divides `size`.
///
/// # Safety
/// Both ranges are valid.
pub unsafe fn copy_swapped(mut from: usize, to: usize, size: usize, width: usize) {
    /// Returns how many bytes it has done.
    #[target_feature(enable = "avx2")]
    unsafe fn wide(from: usize, to: usize, size: usize, width: usize) -> usize {
        let places = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
        let order = _mm256_xor_si256(places, _mm256_set1_epi8(width as i8 - 1));
        for at in (0..size / 32).map(|block| 32 * block) {
            // SAFETY: the block lies within the caller's ranges.
            unsafe { write(to + at, _mm256_shuffle_epi8(read(from + at), order)) }
        }
        size & !31
    }
    // SAFETY: every access lies within the caller's ranges, and AVX2 is used only once detected.
    unsafe {
        if to.wrapping_sub(from) < size {
            copy(from, to, size);
            from = to;
        }
        let done = if is_x86_feature_detected!("avx2") { wide(from, to, size, width) } else { 0 };
        let rest = (done..size).step_by(width);
        match width {
            2 => rest.for_each(|at| write(to + at, read::<u16>(from + at).swap_bytes())),
            4 => rest.for_each(|at| write(to + at, read::<u32>(from + at).swap_bytes())),
            _ => rest.for_each(|at| write(to + at, read::<u64>(from + at).swap_bytes())),
        }
    }
}

/// Fills `size` bytes with copies of an element, of which `pattern` holds as many as fit. Tears none.
///
/// # Safety
/// The range is valid, and its start and size are multiples of the element's size.
pub unsafe extern "C" fn fill(to: usize, size: usize, pattern: u64) {
    #[target_feature(enable = "avx2")]
    unsafe fn wide(to: usize, size: usize, pattern: u64) {
        // SAFETY: as for `fill`.
        unsafe { fill_blocks(to, size, [_mm256_set1_epi64x(pattern as i64); 2]) }
    }
    // SAFETY: each arm stays within the caller's range, and AVX2 is used only once detected.
    unsafe {
        match size {
            64.. if is_x86_feature_detected!("avx2") => wide(to, size, pattern),
            16.. => fill_blocks(to, size, _mm_set1_epi64x(pattern as i64)),
            8.. => fill_blocks(to, size, pattern),
            4.. => fill_blocks(to, size, pattern as u32),
            2.. => fill_blocks(to, size, pattern as u16),
            1 => write(to, pattern as u8),
            0 => {}
        }
    }
}

#[inline(always)]
unsafe fn fill_blocks<V: Copy>(to: usize, size: usize, block: V) {
    let step = size_of::<V>();
    let last = size - step;
    // SAFETY: every offset is at most `last`.
    unsafe {
        write(to, block);
        (step - to % step..last).step_by(step).for_each(|at| write(to + at, block));
        write(to + last, block);
    }
}

/// The offset of the first byte that differs. The ranges may lie outside the heap, so nothing around them is read.
///
/// # Safety
/// Both ranges are valid.
#[inline]
#[target_feature(enable = "avx2")]
pub unsafe fn mismatch(a: usize, b: usize, size: usize) -> Option<usize> {
    // SAFETY: every access ends within the caller's ranges.
    unsafe {
        match size {
            32.. => {
                let same = |at: usize| _mm256_cmpeq_epi8(read(a + at), read(b + at));
                let both = |at: usize| _mm256_and_si256(same(at), same(at + 32));
                let mut at = 0;
                while at + 128 < size && _mm256_movemask_epi8(_mm256_and_si256(both(at), both(at + 64))) == -1 {
                    at += 128;
                }
                loop {
                    at = at.min(size - 32);
                    match !_mm256_movemask_epi8(same(at)) {
                        0 if at == size - 32 => return None,
                        0 => at += 32,
                        different => return Some(at + different.trailing_zeros() as usize),
                    }
                }
            }
            8.. => (0..size - 8).step_by(8).chain([size - 8]).find_map(|at| {
                let different = read::<u64>(a + at) ^ read::<u64>(b + at);
                (different != 0).then(|| at + different.trailing_zeros() as usize / 8)
            }),
            _ => (0..size).find(|at| read::<u8>(a + at) != read::<u8>(b + at)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_writes_exactly_its_range() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..5000 {
            let mut bytes: Vec<u8> = (0..1200).map(|_| rng.u8(..)).collect();
            let mut expected = bytes.clone();
            let (from, to, size) = (rng.usize(..200), rng.usize(..200), rng.usize(..1000) >> rng.u32(..6));
            let width = 1 << rng.u32(..4);
            let size = size / width * width;
            expected.copy_within(from..from + size, to);
            expected[to..to + size].chunks_mut(width).for_each(<[u8]>::reverse);
            let base = bytes.as_mut_ptr() as usize;
            // SAFETY: both ranges lie within `bytes`.
            unsafe {
                match width {
                    1 => super::copy(base + from, base + to, size),
                    _ => super::copy_swapped(base + from, base + to, size, width),
                }
            };
            assert_eq!(bytes, expected);
        }
    }
}
