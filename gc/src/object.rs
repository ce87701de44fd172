//! The object header and access to primitive fields.
//!
//! ```text
//! 0: u32 hub address   4: u32 lock word   8: fields...
//!                                         8: i32 length   12: unused   16: elements...
//! ```
//! Whenever mutators run, the first word is exactly the hub's address. Forwarding borrows the header inside a pause
//! only, and ages are kept in a side table.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use crate::memory::half_at;
use crate::shape::Shape;

pub const OBJECT_ALIGNMENT: usize = 8;
pub const HUB_OFFSET: usize = 0;
pub const LOCK_OFFSET: usize = 4;
pub const FIELDS_OFFSET: usize = 8;
pub const LENGTH_OFFSET: usize = 8;
pub const ELEMENTS_OFFSET: usize = 16;

/// A raw reference to a heap object. `Option<Obj>` is a nullable machine word.
///
/// It is valid until the thread that holds it next reaches a safepoint, which any allocation may do; to last longer it
/// must be in a root. Offsets given to its methods must be those of aligned fields or elements of the right type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Obj(NonZeroUsize);

impl Obj {
    /// # Safety
    /// `address` is zero or the current address of an object, and the result is used as the type's contract says.
    #[inline(always)]
    pub unsafe fn from_address(address: usize) -> Option<Obj> {
        Obj::nullable(address)
    }

    #[inline(always)]
    pub(crate) fn nullable(address: usize) -> Option<Obj> {
        NonZeroUsize::new(address).map(Obj)
    }

    /// The object at an address in the heap.
    #[inline(always)]
    pub(crate) fn at(address: usize) -> Obj {
        debug_assert!(address != 0 && address.is_multiple_of(OBJECT_ALIGNMENT));
        // SAFETY: the heap does not include address zero.
        Obj(unsafe { NonZeroUsize::new_unchecked(address) })
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.get()
    }

    /// The machine word for a nullable reference.
    #[inline(always)]
    pub fn address_or_zero(obj: Option<Obj>) -> usize {
        obj.map_or(0, Obj::address)
    }

    /// The address of the class's hub, which starts with its [`Shape`].
    #[inline(always)]
    pub fn hub(self) -> u32 {
        half_at(self.address() + HUB_OFFSET).load(Relaxed)
    }

    #[inline(always)]
    pub fn shape<'a>(self) -> &'a Shape {
        Shape::of_hub(self.hub())
    }

    #[inline(always)]
    pub fn lock_word<'a>(self) -> &'a AtomicU32 {
        half_at(self.address() + LOCK_OFFSET)
    }

    /// The length of an array.
    #[inline(always)]
    pub fn length(self) -> usize {
        self.get::<u32>(LENGTH_OFFSET) as usize
    }

    /// The size in bytes, header included.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.shape().size_of(self)
    }

    /// The first element of an array, for bulk access to primitives.
    #[inline(always)]
    pub fn elements<T: Primitive>(self) -> *mut T {
        (self.address() + ELEMENTS_OFFSET) as _
    }

    #[inline(always)]
    pub fn get<T: Primitive>(self, offset: usize) -> T {
        // SAFETY: the type's contract makes this an aligned field of a live object.
        unsafe { T::load(self.address() + offset, Relaxed) }
    }

    #[inline(always)]
    pub fn set<T: Primitive>(self, offset: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { T::store(self.address() + offset, value, Relaxed) }
    }

    #[inline(always)]
    pub fn get_volatile<T: Primitive>(self, offset: usize) -> T {
        // SAFETY: as in `get`.
        unsafe { T::load(self.address() + offset, SeqCst) }
    }

    #[inline(always)]
    pub fn set_volatile<T: Primitive>(self, offset: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { T::store(self.address() + offset, value, SeqCst) }
    }

    /// Compares bits and swaps, with volatile ordering. Returns the value that was found.
    #[inline(always)]
    pub fn compare_exchange<T: Primitive>(self, offset: usize, expected: T, value: T) -> T {
        // SAFETY: as in `get`.
        unsafe { T::compare_exchange(self.address() + offset, expected, value) }
    }

    /// Element `index` of a primitive array.
    #[inline(always)]
    pub fn element<T: Primitive>(self, index: usize) -> T {
        debug_assert!(index < self.length());
        self.get(ELEMENTS_OFFSET + index * size_of::<T>())
    }

    #[inline(always)]
    pub fn set_element<T: Primitive>(self, index: usize, value: T) {
        debug_assert!(index < self.length());
        self.set(ELEMENTS_OFFSET + index * size_of::<T>(), value);
    }
}

impl std::fmt::Debug for Obj {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:#x}", self.address())
    }
}

/// A number that can be a Java field. Java programs race legally, so every access is atomic.
pub trait Primitive: Copy {
    /// # Safety
    /// `address` is aligned and readable.
    unsafe fn load(address: usize, order: Ordering) -> Self;
    /// # Safety
    /// `address` is aligned and writable.
    unsafe fn store(address: usize, value: Self, order: Ordering);
    /// Returns the value that was found.
    ///
    /// # Safety
    /// `address` is aligned and writable.
    unsafe fn compare_exchange(address: usize, expected: Self, value: Self) -> Self;
}

macro_rules! primitives {
    ($($atomic:ty, $bits:ty: $($number:ty),*;)*) => {$($(
        impl Primitive for $number {
            #[inline(always)]
            unsafe fn load(address: usize, order: Ordering) -> Self {
                // SAFETY: the caller vouches for the address.
                Self::from_ne_bytes(unsafe { <$atomic>::from_ptr(address as _) }.load(order).to_ne_bytes())
            }

            #[inline(always)]
            unsafe fn store(address: usize, value: Self, order: Ordering) {
                // SAFETY: the caller vouches for the address.
                unsafe { <$atomic>::from_ptr(address as _) }.store(<$bits>::from_ne_bytes(value.to_ne_bytes()), order)
            }

            #[inline(always)]
            unsafe fn compare_exchange(address: usize, expected: Self, value: Self) -> Self {
                let [expected, value] = [expected, value].map(|n| <$bits>::from_ne_bytes(n.to_ne_bytes()));
                // SAFETY: the caller vouches for the address.
                let cell = unsafe { <$atomic>::from_ptr(address as _) };
                let (Ok(found) | Err(found)) = cell.compare_exchange(expected, value, SeqCst, SeqCst);
                Self::from_ne_bytes(found.to_ne_bytes())
            }
        }
    )*)*};
}

primitives! {
    AtomicU8, u8: u8, i8;
    AtomicU16, u16: u16, i16;
    AtomicU32, u32: u32, i32, f32;
    AtomicU64, u64: u64, i64, f64, usize;
}
