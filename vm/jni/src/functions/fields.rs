//! Reading and writing fields.

use std::ffi::CStr;
use std::sync::atomic::{Ordering, fence};

use roya_classfile::BasicType;
use roya_runtime::exceptions::NO_SUCH_FIELD_ERROR;
use roya_runtime::{ClassRef, FieldRef, Local, Res, Thread, Value, vm};

use crate::native_call::{from_c, is_float};
use crate::{JObject, entries};

fn field_id(t: &Thread, class: ClassRef, name: &CStr, descriptor: &CStr, is_static: bool) -> Res<Option<FieldRef>> {
    class.initialize(t)?;
    let found = class.find_field(name.to_bytes(), descriptor.to_bytes()).filter(|field| field.is_static() == is_static);
    found.map(Some).ok_or_else(|| t.throw(NO_SUCH_FIELD_ERROR, name.to_string_lossy()))
}

fn read(t: &Thread, object: Local, field: FieldRef) -> Res<Value> {
    Ok(match field.basic {
        // The field may be a referent.
        BasicType::Reference => {
            vm().heap.load_weak(&t.block.mutator, object.raw(), field.offset as usize).map(|o| t.local(o)).into()
        }
        _ => t.read_field(object, field),
    })
}

/// C has put the value into one of two registers, according to its type.
fn write(t: &Thread, object: Local, field: FieldRef, integer: u64, float: f64) -> Res<()> {
    t.write_field(object, field, from_c(t, field.basic, if is_float(field.basic) { float.to_bits() } else { integer }));
    if field.is_volatile() {
        // A later volatile load must not pass the store.
        fence(Ordering::SeqCst);
    }
    Ok(())
}

entries! {
    pub(super) fn get_field_id(t, class: ClassRef, name: &CStr, descriptor: &CStr) -> Option<FieldRef> {
        field_id(t, class, name, descriptor, false)
    }

    pub(super) fn get_static_field_id(t, class: ClassRef, name: &CStr, descriptor: &CStr) -> Option<FieldRef> {
        field_id(t, class, name, descriptor, true)
    }

    pub(super) fn get_field(t, object: Local, field: FieldRef) -> Value {
        read(t, object, field)
    }

    pub(super) fn get_static_field(t, _class: JObject, field: FieldRef) -> Value {
        read(t, field.holder().mirror(), field)
    }

    pub(super) fn set_field(t, object: Local, field: FieldRef, integer: u64, float: f64) -> () {
        write(t, object, field, integer, float)
    }

    pub(super) fn set_static_field(t, _class: JObject, field: FieldRef, integer: u64, float: f64) -> () {
        write(t, field.holder().mirror(), field, integer, float)
    }
}
