//! How the arguments and results of entries cross between C and Rust.

use std::ffi::{CStr, c_char};

use roya_gc::Obj;
use roya_runtime::exceptions::NULL_POINTER;
use roya_runtime::{Class, ClassRef, FieldRef, HandleMark, Local, MethodId, MethodRef, Res, Thread, obj_from_bits};

use crate::JObject;

/// A type that an entry may take.
pub trait FromC: Sized {
    type C;

    /// # Safety
    /// `value` is what JNI's specification asks of such an argument.
    unsafe fn from_c(t: &Thread, value: Self::C) -> Res<Self>;
}

/// A type that an entry may return.
pub trait IntoC {
    type C;
    /// What C gets when the entry throws.
    const FAILURE: Self::C;

    /// Converts the result, and releases the handles above `mark` that it does not need.
    fn into_c(self, t: &Thread, mark: HandleMark) -> Self::C;
}

macro_rules! from_c {
    ($($type:ty: $c:ty = |$t:pat_param, $value:ident| $body:expr;)+) => {$(
        impl FromC for $type {
            type C = $c;

            #[inline]
            unsafe fn from_c($t: &Thread, $value: $c) -> Res<Self> {
                $body
            }
        }
    )+};
}

from_c! {
    bool: u8 = |_, value| Ok(value != 0);
    Option<Local>: JObject = |t, value| Ok(value.resolve(t));
    // For a body that is done with the object before it can reach a safepoint.
    Obj: JObject = |t, value| value.object().ok_or_else(|| t.throw_bare(NULL_POINTER));
    Option<Obj>: JObject = |_, value| Ok(value.object());
    Local: JObject = |t, value| t.non_null(value.resolve(t));
    ClassRef: JObject = |t, value| t.non_null(value.resolve(t)).map(Class::of_mirror);
    Option<ClassRef>: JObject = |t, value| Ok(value.resolve(t).map(Class::of_mirror));
    // SAFETY: the caller vouches for the ID, and keeps its class loaded.
    MethodRef: MethodId = |t, value| unsafe { value.method() }.ok_or_else(|| t.throw(NULL_POINTER, "the method ID is null"));
    FieldRef: Option<FieldRef> = |t, value| value.ok_or_else(|| t.throw(NULL_POINTER, "the field ID is null"));
    // SAFETY: the caller vouches for the string, which outlives the entry.
    Option<&CStr>: *const c_char = |_, value| Ok((!value.is_null()).then(|| unsafe { CStr::from_ptr(value) }));
    // SAFETY: as above.
    &CStr: *const c_char = |t, value| unsafe { Option::from_c(t, value) }?.ok_or_else(|| t.throw_bare(NULL_POINTER));
}

/// Types that are the same on both sides.
macro_rules! plain {
    ($($type:ty $(where $generic:ident)? = $failure:expr;)+) => {$(
        impl$(<$generic>)? FromC for $type {
            type C = Self;

            #[inline]
            unsafe fn from_c(_: &Thread, value: Self) -> Res<Self> {
                Ok(value)
            }
        }

        impl$(<$generic>)? IntoC for $type {
            type C = Self;
            const FAILURE: Self = $failure;

            #[inline]
            fn into_c(self, t: &Thread, mark: HandleMark) -> Self {
                t.release_handles(mark);
                self
            }
        }
    )+};
}

plain! {
    () = ();
    i8 = 0;
    u8 = 0;
    i16 = 0;
    u16 = 0;
    i32 = 0;
    i64 = 0;
    u64 = 0;
    usize = 0;
    f32 = 0.0;
    f64 = 0.0;
    JObject = JObject::NULL;
    MethodId = MethodId::NULL;
    Option<FieldRef> = None;
    *const T where T = std::ptr::null();
    *mut T where T = std::ptr::null_mut();
}

impl IntoC for bool {
    type C = u8;
    const FAILURE: u8 = 0;

    fn into_c(self, t: &Thread, mark: HandleMark) -> u8 {
        u8::from(self).into_c(t, mark)
    }
}

/// The result of a function that answers `JNI_OK`, or `JNI_ERR` if it throws.
pub(crate) struct Done;

impl IntoC for Done {
    type C = i32;
    const FAILURE: i32 = -1;

    fn into_c(self, t: &Thread, mark: HandleMark) -> i32 {
        0i32.into_c(t, mark)
    }
}

macro_rules! objects {
    ($($type:ty = |$value:ident| $object:expr;)+) => {$(
        impl IntoC for $type {
            type C = JObject;
            const FAILURE: JObject = JObject::NULL;

            #[inline]
            fn into_c(self, t: &Thread, mark: HandleMark) -> JObject {
                let $value = self;
                let object: Option<Obj> = $object;
                t.release_handles(mark);
                JObject::local(t, object)
            }
        }
    )+};
}

objects! {
    Option<Obj> = |object| object;
    Local = |object| Some(object.raw());
    Option<Local> = |object| object.map(Local::raw);
    ClassRef = |class| Some(class.mirror().raw());
    Option<ClassRef> = |class| class.map(|class| class.mirror().raw());
}

/// The bits that a Java method has just returned. They go into both of C's result registers, so that one function
/// serves for every result type.
pub(crate) struct Returned(pub MethodRef, pub u64);

impl IntoC for Returned {
    type C = crate::x64::Results;
    const FAILURE: Self::C = crate::x64::Results::both(0);

    #[inline]
    fn into_c(self, t: &Thread, mark: HandleMark) -> Self::C {
        let Returned(method, bits) = self;
        Self::C::both(match method.result.is_reference() {
            true => obj_from_bits(bits).into_c(t, mark).0 as u64,
            false => bits.into_c(t, mark),
        })
    }
}
