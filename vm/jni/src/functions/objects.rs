//! References, objects, monitors and direct buffers.

use std::ffi::c_void;
use std::sync::OnceLock;

use roya_gc::Obj;
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{Class, ClassRef, Local, Release, Res, Thread, known, release};

use crate::convert::Done;
use crate::references::Kind;
use crate::{Env, JObject, entries};

/// An instance on which no constructor has run.
pub fn allocate(t: &Thread, class: ClassRef) -> Res<Local> {
    if class.is_abstract() || class.is_array() || class.is_primitive() {
        return Err(t.throw("java/lang/InstantiationException", class));
    }
    if class == known().class {
        return Err(t.throw("java/lang/IllegalAccessException", class));
    }
    class.initialize(t)?;
    t.new_instance(class)
}

/// A `ByteBuffer` over memory that the caller keeps alive.
pub fn new_direct_buffer(t: &Thread, address: *mut c_void, capacity: i64) -> Res<Local> {
    let capacity =
        i32::try_from(capacity).map_err(|_| t.throw(ILLEGAL_ARGUMENT, "the capacity does not fit in an int"))?;
    let (descriptor, capacity) =
        if release() >= Release::Jdk21 { ("(JJ)V", i64::from(capacity).into()) } else { ("(JI)V", capacity.into()) };
    t.construct(t.boot_class("java/nio/DirectByteBuffer")?, descriptor, &[(address as i64).into(), capacity])
}

/// The address and capacity of a direct buffer, or `None` for any other object.
pub fn direct_buffer_extent(t: &Thread, buffer: Option<Local>) -> Res<Option<(i64, i32)>> {
    static LAYOUT: OnceLock<([ClassRef; 2], [u32; 2])> = OnceLock::new();
    let &(classes, [address, capacity]) = match LAYOUT.get() {
        Some(layout) => layout,
        None => {
            let (direct, base) = (t.boot_class("sun/nio/ch/DirectBuffer")?, t.boot_class("java/nio/Buffer")?);
            let offsets = ["address", "capacity"].map(|name| base.field_named(name).expect("a field of Buffer").offset);
            LAYOUT.get_or_init(|| ([direct, base], offsets))
        }
    };
    let buffer = buffer.filter(|buffer| classes.iter().all(|class| buffer.is_instance_of(class)));
    Ok(buffer.map(|buffer| (buffer.get(address), buffer.get(capacity))))
}

pub(super) extern "C" fn get_version(_: Env) -> i32 {
    release().pick(crate::NEWEST_VERSIONS)
}

entries! {
    pub(super) fn is_virtual_thread(_, object: Option<Local>) -> bool {
        Ok(object.is_some_and(|object| object.class().extends_boot("java/lang/BaseVirtualThread")))
    }
}

pub(super) extern "C" fn get_java_vm(_: Env, result: &mut usize) -> i32 {
    *result = crate::host().java_vm;
    0
}

/// Handles grow as needed.
pub(super) extern "C" fn ensure_local_capacity(_: Env, capacity: i32) -> i32 {
    if capacity < 0 { -1 } else { 0 }
}

pub(super) extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if capacity >= 0 {
        env.running(Thread::push_native_frame);
    }
    ensure_local_capacity(env, capacity)
}

pub(super) extern "C" fn pop_local_frame(env: Env, result: JObject) -> JObject {
    env.running(|t| {
        let result = result.object();
        t.pop_native_frame();
        JObject::local(t, result)
    })
}

pub(super) extern "C" fn new_local_ref(env: Env, object: JObject) -> JObject {
    env.running(|t| JObject::local(t, object.object()))
}

pub(super) extern "C" fn delete_local_ref(env: Env, object: JObject) {
    env.running(|t| object.delete_local(t));
}

pub(super) extern "C" fn new_global_ref(env: Env, object: JObject) -> JObject {
    env.running(|_| JObject::global(object.object(), Kind::Global)).unwrap_or(JObject::NULL)
}

pub(super) extern "C" fn new_weak_global_ref(env: Env, object: JObject) -> JObject {
    env.running(|_| JObject::global(object.object(), Kind::Weak)).unwrap_or_else(|| {
        // JNI has this one throw, and `NewGlobalRef` not.
        crate::enter(env, |t| Err::<Local, _>(t.throw_out_of_slots()))
    })
}

pub(super) extern "C" fn delete_global_ref(env: Env, object: JObject) {
    env.running(|_| object.slot().into_iter().for_each(|slot| slot.free()));
}

pub(super) extern "C" fn get_object_ref_type(_: Env, object: JObject) -> i32 {
    object.kind() as i32
}

pub(super) extern "C" fn is_same_object(env: Env, first: JObject, second: JObject) -> bool {
    // Comparing must not keep the object of a weak reference alive.
    let peek = |object: JObject| object.slot().map_or_else(|| object.object(), |slot| slot.get());
    env.running(|_| peek(first) == peek(second))
}

entries! {
    pub(super) fn alloc_object(t, class: ClassRef) -> Local {
        allocate(t, class)
    }

    pub(super) fn get_object_class(_, object: Obj) -> ClassRef {
        Ok(Class::of(object))
    }

    pub(super) fn is_instance_of(_, object: Option<Obj>, class: ClassRef) -> bool {
        Ok(object.is_none_or(|object| Class::of(object).is_subtype_of(class)))
    }

    pub(super) fn monitor_enter(t, object: Local) -> Done {
        t.lock_from_native(object);
        Ok(Done)
    }

    pub(super) fn monitor_exit(t, object: Local) -> Done {
        t.unlock_from_native(object).map(|()| Done)
    }

    pub(super) fn new_direct_byte_buffer(t, address: *mut c_void, capacity: i64) -> Local {
        new_direct_buffer(t, address, capacity)
    }

    pub(super) fn get_direct_buffer_address(t, buffer: Option<Local>) -> i64 {
        Ok(direct_buffer_extent(t, buffer)?.map_or(0, |(address, _)| address))
    }

    pub(super) fn get_direct_buffer_capacity(t, buffer: Option<Local>) -> i64 {
        Ok(direct_buffer_extent(t, buffer)?.map_or(-1, |(_, capacity)| capacity.into()))
    }
}
