//! `Arrays.fill`, the comparison of arrays of any type, and `Unsafe`'s raw memory.

use std::sync::OnceLock;

use roya_memory::{copy, fill, mismatch};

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
    leaf!(UNSAFE, "copyMemory0", "(Ljava/lang/Object;JLjava/lang/Object;JJ)V", WritesArrays, [],
        |_unsafe: usize, from: usize, from_offset: usize, to: usize, to_offset: usize, size: usize| {
            let (from, to) = (from.wrapping_add(from_offset), to.wrapping_add(to_offset));
            // SAFETY: Java code vouches for both ranges.
            (size <= SHORT).then(|| unsafe { copy(from, to, size) })
        }),
    leaf!(UNSAFE, "setMemory0", "(Ljava/lang/Object;JJB)V", WritesArrays, [],
        |_unsafe: usize, base: usize, offset: usize, size: usize, value: i32| {
            // SAFETY: Java code vouches for the range.
            (size <= SHORT).then(|| unsafe { fill(base.wrapping_add(offset), size, u64::from_ne_bytes([value as u8; 8])) })
        }),
    leaf!(UNSAFE, "allocateMemory0", "(J)J", WritesArrays, [], |_unsafe: usize, size: usize| {
        MAY_ALLOCATE.get()?(size).then(|| malloc(size))
    }),
    leaf!(UNSAFE, "freeMemory0", "(J)V", WritesArrays, [], |_unsafe: usize, block: usize| {
        // SAFETY: Java code vouches that the block came from `allocateMemory0`.
        unsafe { free(block) };
        Some(())
    }),
];

/// Whether so many bytes can be allocated without a look at the process's limit, which is the native method's work.
pub static MAY_ALLOCATE: OnceLock<fn(usize) -> bool> = OnceLock::new();

const UNSAFE: &str = "jdk/internal/misc/Unsafe";
/// More bytes than this are left to the native method, which stops for safepoints on its way.
const SHORT: usize = 256 << 10;

unsafe extern "C" {
    safe fn malloc(size: usize) -> i64;
    fn free(block: usize);
}

#[inline]
fn fill_span<T: Copy>(span: Span<T>, value: u64) {
    let element = u64::MAX >> (64 - 8 * size_of::<T>());
    // SAFETY: a span is valid and holds whole elements.
    unsafe { fill(span.address(), span.size(), (value & element) * (u64::MAX / element)) }
}
