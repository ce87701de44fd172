//! Checked views of primitive Java arrays.
//!
//! Other threads may write an array while a leaf runs. A leaf then computes from some mix of old and new elements,
//! as the Java method would; no address is ever derived from an element.

use std::arch::x86_64::*;
use std::marker::PhantomData;

const LENGTH_OFFSET: usize = 8;
/// The size of an array's header, and so how far a load may start before the first element.
pub(crate) const HEADER: usize = 16;

/// The address of a Java array of `T`, or null.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Array<T>(usize, PhantomData<T>);

impl<T: Copy> Array<T> {
    /// # Safety
    /// `address` is zero or that of a live array of `T`.
    pub unsafe fn at(address: usize) -> Self {
        Array(address, PhantomData)
    }

    /// All elements; `None` for null.
    #[inline(always)]
    pub fn all(self) -> Option<Span<T>> {
        (self.0 != 0).then(|| {
            // SAFETY: a non-null `Array` is a live array, which cannot move during a leaf.
            let len = unsafe { *((self.0 + LENGTH_OFFSET) as *const u32) } as usize;
            Span { start: (self.0 + HEADER) as *mut T, len }
        })
    }

    /// `len` elements from `offset`; `None` unless all exist.
    #[inline(always)]
    pub fn range(self, offset: i32, len: i32) -> Option<Span<T>> {
        self.all()?.range(offset, len)
    }
}

/// Some elements of a Java array.
#[derive(Clone, Copy)]
pub(crate) struct Span<T> {
    start: *mut T,
    len: usize,
}

impl Span<u8> {
    /// The bytes of a UTF-16 string as its characters.
    #[inline(always)]
    pub fn chars(self) -> Span<u16> {
        Span { start: self.start.cast(), len: self.len / 2 }
    }
}

impl<T: Copy> Span<T> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.len * size_of::<T>()
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.start as usize
    }

    #[inline(always)]
    pub fn range(self, offset: i32, len: i32) -> Option<Span<T>> {
        // Negative numbers become too large.
        let (offset, len) = (offset as u32 as usize, len as u32 as usize);
        (offset + len <= self.len).then(|| Span { start: self.start.wrapping_add(offset), len })
    }

    /// The elements from `from` up to `to`.
    #[inline(always)]
    pub fn between(self, from: i32, to: i32) -> Option<Span<T>> {
        self.range(from, to.wrapping_sub(from))
    }

    /// The elements after the first `count`.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Span<T> {
        Span { start: self.start.wrapping_add(count), len: self.len.checked_sub(count).expect("within the span") }
    }

    /// The first `count` elements.
    #[inline(always)]
    pub fn take(self, count: usize) -> Span<T> {
        assert!(count <= self.len);
        Span { start: self.start, len: count }
    }

    #[inline(always)]
    pub fn overlaps<U: Copy>(self, other: Span<U>) -> bool {
        self.address() < other.address() + other.size() && other.address() < self.address() + self.size()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: just checked.
        unsafe { self.start.add(index).read() }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: just checked.
        unsafe { self.start.add(index).write(value) }
    }

    /// For library code that wants a slice. Nothing else may write the span through Rust meanwhile.
    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the span lies within a live array.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// Reads a `V` that starts at element `index`. It must end within the span, but may start in the array's header.
    #[inline(always)]
    pub fn load<V: Vector>(self, index: isize) -> V {
        self.check::<V>(index, -(HEADER as isize));
        // SAFETY: callers keep to the bounds above, which debug builds check.
        unsafe { self.start.wrapping_offset(index).cast::<V>().read_unaligned() }
    }

    /// Writes a `V` that starts at element `index` and lies within the span.
    #[inline(always)]
    pub fn store<V: Vector>(self, index: isize, value: V) {
        self.check::<V>(index, 0);
        // SAFETY: callers keep to the bounds above, which debug builds check.
        unsafe { self.start.wrapping_offset(index).cast::<V>().write_unaligned(value) }
    }

    /// Reads the 64 bytes that start at element `index`, taking from `padding` those that lie outside the span.
    #[inline]
    #[target_feature(enable = "avx512bw,bmi2")]
    pub fn load_padded(self, index: isize, padding: __m512i) -> __m512i {
        // SAFETY: the mask leaves out every byte that is not the span's.
        unsafe { _mm512_mask_loadu_epi8(padding, self.bytes_from(index), self.start.wrapping_offset(index).cast()) }
    }

    /// Writes as much of a vector at element `index` as lies within the span.
    #[inline]
    #[target_feature(enable = "avx512bw,bmi2")]
    pub fn store_clipped(self, index: isize, value: __m512i) {
        // SAFETY: the mask leaves out every byte that is not the span's.
        unsafe { _mm512_mask_storeu_epi8(self.start.wrapping_offset(index).cast(), self.bytes_from(index), value) }
    }

    /// Writes the first `count` elements of a vector, which must lie within the span, at `index`.
    #[inline]
    #[target_feature(enable = "avx512bw,bmi2")]
    pub fn store_first(self, index: usize, count: usize, value: __m512i) {
        debug_assert!(index + count <= self.len && count * size_of::<T>() <= 64);
        let bytes = _bzhi_u64(u64::MAX, (count * size_of::<T>()) as u32);
        // SAFETY: callers keep to the bounds above, which debug builds check.
        unsafe { _mm512_mask_storeu_epi8(self.start.wrapping_add(index).cast(), bytes, value) }
    }

    /// Which of the 64 bytes from element `index` on are the span's.
    #[inline]
    #[target_feature(enable = "bmi2")]
    fn bytes_from(self, index: isize) -> u64 {
        let before = |end: isize| _bzhi_u64(u64::MAX, ((end - index) * size_of::<T>() as isize).clamp(0, 64) as u32);
        before(self.len as isize) & !before(0)
    }

    #[inline(always)]
    fn check<V>(self, index: isize, lowest: isize) {
        let offset = index * size_of::<T>() as isize;
        debug_assert!(offset >= lowest && offset + size_of::<V>() as isize <= self.size() as isize);
    }
}

/// Plain bits that are moved as one.
pub(crate) trait Vector: Copy {}

impl Vector for u32 {}
impl Vector for u64 {}
impl Vector for __m128i {}
impl Vector for __m256i {}
impl Vector for __m512i {}
