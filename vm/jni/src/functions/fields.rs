//! Reading and writing fields.

use std::ffi::CStr;
use std::sync::atomic::{Ordering, fence};

use roya_gc::Obj;
use roya_runtime::exceptions::{NO_SUCH_FIELD_ERROR, NULL_POINTER};
use roya_runtime::{ClassRef, FieldRef, Res, Thread, vm};

use crate::{Env, IntoC, JObject, enter, entries};

fn field_id(t: &Thread, class: ClassRef, name: &CStr, descriptor: &CStr, is_static: bool) -> Res<Option<FieldRef>> {
    class.initialize(t)?;
    // A field of the other kind does not hide an inherited one.
    let mut visible = class.ancestry().map_while(|class| class.find_field(name.to_bytes(), descriptor.to_bytes()));
    let found = visible.find(|field| field.is_static() == is_static);
    found.map(Some).ok_or_else(|| t.throw(NO_SUCH_FIELD_ERROR, name.to_string_lossy()))
}

/// A field's type as C sees it.
trait Content: Sized {
    type Loaded: IntoC;

    fn load(t: &Thread, object: Obj, offset: usize) -> Self::Loaded;
    fn store(self, t: &Thread, object: Obj, offset: usize);
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Content for $type {
            type Loaded = Self;

            fn load(_: &Thread, object: Obj, offset: usize) -> Self {
                object.get(offset)
            }

            fn store(self, _: &Thread, object: Obj, offset: usize) {
                object.set(offset, self);
            }
        }
    )+};
}

numbers!(i8, u16, i16, i32, i64, f32, f64);

/// `jboolean`.
impl Content for u8 {
    type Loaded = Self;

    fn load(_: &Thread, object: Obj, offset: usize) -> Self {
        object.get(offset)
    }

    fn store(self, _: &Thread, object: Obj, offset: usize) {
        object.set(offset, self & 1);
    }
}

impl Content for JObject {
    type Loaded = Option<Obj>;

    fn load(t: &Thread, object: Obj, offset: usize) -> Option<Obj> {
        // The field may be a referent.
        vm().heap.load_weak(&t.block.mutator, object, offset)
    }

    fn store(self, t: &Thread, object: Obj, offset: usize) {
        vm().heap.store(&t.block.mutator, object, offset, self.object());
    }
}

/// Runs `access` on the object that has the field.
#[inline(always)]
fn access<const STATIC: bool, R: IntoC>(
    env: Env,
    object: JObject,
    field: Option<FieldRef>,
    access: impl FnOnce(&Thread, Obj, FieldRef) -> R,
) -> R::C {
    let done = env.running(|t| {
        let object = if STATIC { field?.holder().mirror().raw() } else { object.object()? };
        Some(access(t, object, field?).into_c(t, t.mark_handles()))
    });
    done.unwrap_or_else(|| refuse_null::<R>(env))
}

extern "C" fn get_field<const STATIC: bool, T: Content>(
    env: Env,
    object: JObject,
    field: Option<FieldRef>,
) -> <T::Loaded as IntoC>::C {
    access::<STATIC, _>(env, object, field, |t, object, field| T::load(t, object, field.offset as usize))
}

extern "C" fn set_field<const STATIC: bool, T: Content>(env: Env, object: JObject, field: Option<FieldRef>, value: T) {
    access::<STATIC, _>(env, object, field, |t, object, field| {
        value.store(t, object, field.offset as usize);
        if field.is_volatile() {
            // A later volatile load must not pass the store.
            fence(Ordering::SeqCst);
        }
    });
}

#[cold]
fn refuse_null<R: IntoC>(env: Env) -> R::C {
    enter(env, |t| -> Res<R> { Err(t.throw_bare(NULL_POINTER)) })
}

/// The nine getters and the nine setters, in table order.
pub(super) fn field_accessors<const STATIC: bool>() -> Vec<usize> {
    macro_rules! addresses {
        ($($type:ty),+) => {
            vec![$(get_field::<STATIC, $type> as *const () as usize,)+ $(set_field::<STATIC, $type> as *const () as usize),+]
        };
    }
    addresses!(JObject, u8, i8, u16, i16, i32, i64, f32, f64)
}

entries! {
    pub(super) fn get_field_id(t, class: ClassRef, name: &CStr, descriptor: &CStr) -> Option<FieldRef> {
        field_id(t, class, name, descriptor, false)
    }

    pub(super) fn get_static_field_id(t, class: ClassRef, name: &CStr, descriptor: &CStr) -> Option<FieldRef> {
        field_id(t, class, name, descriptor, true)
    }
}
