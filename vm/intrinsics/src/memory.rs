//! Copying, filling and comparing memory.
//!
//! Java forbids tearing an array element, which the C library's string instructions may do. Every access here starts
//! at a multiple of the largest power of two, up to 8, that divides the addresses and the size, and covers whole ones.

use std::arch::x86_64::*;

use crate::Leaf;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::string::ARRAYS;

/// `Arrays.fill` for one element type, whole and by range.
macro_rules! fill_leaf {
    (all $descriptor:literal, $type:ty) => {
        leaf!(ARRAYS, "fill", $descriptor, WritesArrays, [], |array: Array<$type>, value: u64| {
            array.all().map(|span| fill_span(span, value))
        })
    };
    (range $descriptor:literal, $type:ty) => {
        leaf!(ARRAYS, "fill", $descriptor, WritesArrays, [], |array: Array<$type>, from: i32, to: i32, value: u64| {
            array.all()?.between(from, to).map(|span| fill_span(span, value))
        })
    };
}

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    fill_leaf!(all "([ZZ)V", u8), fill_leaf!(range "([ZIIZ)V", u8),
    fill_leaf!(all "([BB)V", u8), fill_leaf!(range "([BIIB)V", u8),
    fill_leaf!(all "([CC)V", u16), fill_leaf!(range "([CIIC)V", u16),
    fill_leaf!(all "([SS)V", u16), fill_leaf!(range "([SIIS)V", u16),
    fill_leaf!(all "([II)V", u32), fill_leaf!(range "([IIII)V", u32),
    fill_leaf!(all "([JJ)V", u64), fill_leaf!(range "([JIIJ)V", u64),
    leaf!("jdk/internal/util/ArraysSupport", "vectorizedMismatch", "(Ljava/lang/Object;JLjava/lang/Object;JII)I",
        ReadsArrays, ["avx2"],
        |a: usize, a_offset: usize, b: usize, b_offset: usize, len: i32, shift: i32| {
            let size = usize::try_from(len).ok()? << shift;
            // SAFETY: like `Unsafe`, the method leaves bounds to its callers in the JDK.
            let found = unsafe { mismatch(a.wrapping_add(a_offset), b.wrapping_add(b_offset), size) };
            // The complement of the number of elements left unchecked.
            Some(found.map_or(!0, |byte| (byte >> shift) as i32))
        }),
];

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
        } else {
            copy_long(from, to, size)
        }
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
    // SAFETY: as for `copy`.
    unsafe {
        if is_x86_feature_detected!("avx2") {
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

#[inline]
fn fill_span<T: Copy>(span: Span<T>, value: u64) {
    let element = u64::MAX >> (64 - 8 * size_of::<T>());
    // SAFETY: a span is valid and holds whole elements.
    unsafe { fill(span.address(), span.size(), (value & element) * (u64::MAX / element)) }
}

/// The offset of the first byte that differs. The ranges may lie outside the heap, so nothing around them is read.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn mismatch(a: usize, b: usize, size: usize) -> Option<usize> {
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
