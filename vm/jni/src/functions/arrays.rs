//! Arrays. `Get…Elements` copies, and a critical section pins.

use std::ffi::c_void;

use roya_classfile::BasicType;
use roya_runtime::exceptions::{ARRAY_INDEX, ARRAY_STORE};
use roya_runtime::{ClassRef, Local, Res, Thread, known, vm};

use super::{copy_out, region};
use crate::{Env, JObject, enter, entries};

const JNI_COMMIT: i32 = 1;
const JNI_ABORT: i32 = 2;

/// The address and size of a run of a primitive array's elements, good until the next safepoint.
fn bytes(t: &Thread, array: Local, start: i32, count: i32) -> Res<(*mut u8, usize)> {
    let size = array.class().component.and_then(|component| component.basic.primitive_size());
    let size = size.unwrap_or_else(|| crate::fatal_error(format_args!("{} is not a primitive array", array.class())));
    let length = array.length();
    let range = region(start, count, length).ok_or_else(|| match count {
        ..0 => t.throw(ARRAY_INDEX, format_args!("Length {count} is negative")),
        _ => {
            let end = i64::from(start) + i64::from(count);
            t.throw(ARRAY_INDEX, format_args!("Array region {start}..{end} out of bounds for length {length}"))
        }
    })?;
    Ok((array.raw().elements::<u8>().wrapping_add(range.start * size), range.len() * size))
}

fn checked_index(t: &Thread, array: Local, index: i32) -> Res<usize> {
    let length = array.length();
    let out_of_bounds = || t.throw(ARRAY_INDEX, format_args!("Index {index} out of bounds for length {length}"));
    region(index, 1, length).map(|range| range.start).ok_or_else(out_of_bounds)
}

pub(super) extern "C" fn new_array<const LETTER: u8>(env: Env, length: i32) -> JObject {
    enter(env, |t| t.new_array_of(known().primitive(BasicType::from_letter(LETTER)), t.array_length(length)?))
}

entries! {
    pub(super) fn get_array_length(_, array: Local) -> i32 {
        Ok(array.length() as i32)
    }

    pub(super) fn new_object_array(t, length: i32, component: ClassRef, initial: Option<Local>) -> Local {
        let array = t.new_array_of(component, t.array_length(length)?)?;
        if initial.is_some() {
            (0..array.length()).for_each(|index| array.set_element(t, index, initial));
        }
        Ok(array)
    }

    pub(super) fn get_object_array_element(t, array: Local, index: i32) -> Option<Local> {
        Ok(array.element(t, checked_index(t, array, index)?))
    }

    pub(super) fn set_object_array_element(t, array: Local, index: i32, value: Option<Local>) -> () {
        let index = checked_index(t, array, index)?;
        if let Some((value, component)) = value.zip(array.class().component)
            && !value.is_instance_of(component)
        {
            return Err(t.throw(ARRAY_STORE, format_args!("type mismatch: can not store {} to {component}[{index}]", value.class())));
        }
        array.set_element(t, index, value);
        Ok(())
    }

    pub(super) fn get_array_elements(t, array: Local, is_copy: *mut u8) -> *mut c_void {
        let (elements, size) = bytes(t, array, 0, array.length() as i32)?;
        // SAFETY: that is the whole array, and C vouches for the flag.
        unsafe { copy_out(t, elements, size, is_copy) }
    }

    pub(super) fn release_array_elements(t, array: Local, copy: *mut u8, mode: i32) -> () {
        let (elements, size) = bytes(t, array, 0, array.length() as i32)?;
        // SAFETY: `get_array_elements` made the copy from this array.
        unsafe {
            if mode != JNI_ABORT {
                elements.copy_from_nonoverlapping(copy, size);
            }
            if mode != JNI_COMMIT {
                libc::free(copy.cast());
            }
        }
        Ok(())
    }

    pub(super) fn get_array_region(t, array: Local, start: i32, count: i32, buffer: *mut u8) -> () {
        // SAFETY: the region is in bounds, and C has room for it.
        bytes(t, array, start, count).map(|(elements, size)| unsafe { buffer.copy_from(elements, size) })
    }

    pub(super) fn set_array_region(t, array: Local, start: i32, count: i32, buffer: *const u8) -> () {
        // SAFETY: the region is in bounds, and C passes as much.
        bytes(t, array, start, count).map(|(elements, size)| unsafe { elements.copy_from(buffer, size) })
    }

    pub(super) fn get_array_critical(_, array: Local, is_copy: *mut u8) -> *mut u8 {
        // SAFETY: C vouches for the flag.
        unsafe { is_copy.as_mut() }.into_iter().for_each(|flag| *flag = 0);
        vm().heap.pin(array.raw());
        Ok(array.raw().elements())
    }

    pub(super) fn release_array_critical(_, array: Local) -> () {
        vm().heap.unpin(array.raw());
        Ok(())
    }
}
