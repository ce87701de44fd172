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
    let offsets = |step: usize| (0..size - step).step_by(step).chain([size - step]);
    // SAFETY: every access ends within the caller's ranges.
    unsafe {
        match size {
            32.. => offsets(32).find_map(|at| {
                let different = !_mm256_movemask_epi8(_mm256_cmpeq_epi8(read(a + at), read(b + at)));
                (different != 0).then(|| at + different.trailing_zeros() as usize)
            }),
            8.. => offsets(8).find_map(|at| {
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
            expected.copy_within(from..from + size, to);
            let base = bytes.as_mut_ptr() as usize;
            // SAFETY: both ranges lie within `bytes`.
            unsafe { super::copy(base + from, base + to, size) };
            assert_eq!(bytes, expected);
        }
    }
}
