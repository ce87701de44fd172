//! The functions of `JNINativeInterface_`.
//!
//! Where JNI has a function for each Java type, one function here mostly fills all those slots: the method or
//! array says which type is meant, and a result goes into both result registers.

mod arrays;
mod calls;
mod classes;
mod exceptions;
mod fields;
mod objects;
mod strings;

use std::ffi::c_void;

pub(crate) use calls::Source;
pub use objects::{allocate, direct_buffer_extent, new_direct_buffer};
use roya_runtime::exceptions::OUT_OF_MEMORY_ERROR;
use roya_runtime::{Res, Thread};

pub(crate) const RESERVED_SLOTS: usize = 4;

/// Lists functions in table order. `[a, b; n]` repeats a group.
macro_rules! slots {
    ($table:ident: $([$($function:expr),+ $(; $count:literal)?]),+ $(,)?) => {$(
        $table.extend([$($function as *const () as usize),+]$(.repeat($count))?);
    )+};
}

pub(crate) fn table() -> Vec<usize> {
    use {arrays::*, calls::*, classes::*, exceptions::*, fields::*, objects::*, strings::*};

    let mut table = vec![0; RESERVED_SLOTS];
    slots! { table:
        [get_version, define_class, find_class, from_reflected_method, from_reflected_field, to_reflected_method],
        [get_superclass, is_assignable_from, to_reflected_field],
        [throw, throw_new, exception_occurred, exception_describe, exception_clear, fatal_error],
        [push_local_frame, pop_local_frame, new_global_ref, delete_global_ref, delete_local_ref, is_same_object],
        [new_local_ref, ensure_local_capacity, alloc_object, new_object, new_object_v, new_object_a],
        [get_object_class, is_instance_of, get_method_id],
        [call_virtual, call_virtual_v, call_virtual_a; 10],
        [call_nonvirtual, call_nonvirtual_v, call_nonvirtual_a; 10],
        [get_field_id],
    }
    table.extend(field_accessors::<false>());
    slots! { table: [get_static_method_id], [call_static, call_static_v, call_static_a; 10], [get_static_field_id] }
    table.extend(field_accessors::<true>());
    slots! { table:
        [new_string, get_string_length, get_string_chars, release_chars],
        [new_string_utf, get_string_utf_length, get_string_utf_chars, release_chars],
        [get_array_length, new_object_array, get_object_array_element, set_object_array_element],
        [new_array::<b'Z'>, new_array::<b'B'>, new_array::<b'C'>, new_array::<b'S'>],
        [new_array::<b'I'>, new_array::<b'J'>, new_array::<b'F'>, new_array::<b'D'>],
        [get_array_elements; 8], [release_array_elements; 8], [get_array_region; 8], [set_array_region; 8],
        [register_natives, unregister_natives, monitor_enter, monitor_exit, get_java_vm],
        [get_string_region, get_string_utf_region, get_array_critical, release_array_critical],
        [get_string_chars, release_chars, new_weak_global_ref, delete_global_ref, exception_check],
        [new_direct_byte_buffer, get_direct_buffer_address, get_direct_buffer_capacity, get_object_ref_type, get_module],
        [is_virtual_thread, get_string_utf_length_as_long],
    }
    table
}

/// Copies `count` values into memory from `malloc`, adds a zero, and tells C that it has a copy.
///
/// # Safety
/// `values` is readable for that count, and `is_copy` is null or writable.
unsafe fn copy_out<T: Default>(t: &Thread, values: *const T, count: usize, is_copy: *mut u8) -> Res<*mut c_void> {
    // SAFETY: the caller vouches for both pointers, and the new memory has room.
    unsafe {
        let copy = libc::malloc((count + 1) * size_of::<T>()).cast::<T>();
        if copy.is_null() {
            return Err(t.throw(OUT_OF_MEMORY_ERROR, "C heap space"));
        }
        copy.copy_from_nonoverlapping(values, count);
        copy.add(count).write(T::default());
        is_copy.as_mut().into_iter().for_each(|flag| *flag = 1);
        Ok(copy.cast())
    }
}

/// The range of `count` items from `start`, if it lies within `length`.
fn region(start: i32, count: i32, length: usize) -> Option<std::ops::Range<usize>> {
    let (start, count) = (usize::try_from(start).ok()?, usize::try_from(count).ok()?);
    (start + count <= length).then_some(start..start + count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_has_the_slots_of_jni_24() {
        assert_eq!(super::table().len(), 236);
    }
}
