//! Arrays. `Get…Elements` copies, and a critical section pins.

use std::ffi::c_void;

use roya_abi::Fault;
use roya_classfile::BasicType;
use roya_gc::Obj;
use roya_runtime::exceptions::{ARRAY_INDEX, ARRAY_STORE};
use roya_runtime::{Class, ClassRef, Local, Res, Thread, Thrown, known, raise, vm};

use super::{copy_out, region};
use crate::{Env, JObject, enter, entries};

const JNI_COMMIT: i32 = 1;
const JNI_ABORT: i32 = 2;

/// The address and size of a run of a primitive array's elements, good until the next safepoint.
#[inline]
fn bytes(t: &Thread, array: Obj, start: i32, count: i32) -> Res<(*mut u8, usize)> {
    let class = Class::of(array);
    let size = class.component.and_then(|component| component.basic.primitive_size());
    let size = size.unwrap_or_else(|| not_primitive(class));
    let range = region(start, count, array.length()).ok_or_else(|| bad_region(t, start, count, array.length()))?;
    Ok((array.elements::<u8>().wrapping_add(range.start * size), range.len() * size))
}

#[cold]
fn not_primitive(class: ClassRef) -> ! {
    crate::fatal_error(format_args!("{class} is not a primitive array"))
}

#[cold]
fn bad_region(t: &Thread, start: i32, count: i32, length: usize) -> Thrown {
    if count < 0 {
        return t.throw(ARRAY_INDEX, format_args!("Length {count} is negative"));
    }
    let end = i64::from(start) + i64::from(count);
    t.throw(ARRAY_INDEX, format_args!("Array region {start}..{end} out of bounds for length {length}"))
}

#[inline]
fn checked_index(t: &Thread, array: Obj, index: i32) -> Res<usize> {
    let length = array.length();
    region(index, 1, length)
        .map(|range| range.start)
        .ok_or_else(|| raise(t, Fault::ArrayIndex, index as u64, length as u64))
}

pub(super) extern "C" fn new_array<const LETTER: u8>(env: Env, length: i32) -> JObject {
    enter(env, |t| t.new_array_of(known().primitive(BasicType::from_letter(LETTER)), t.array_length(length)?))
}

entries! {
    pub(super) fn get_array_length(_, array: Obj) -> i32 {
        Ok(array.length() as i32)
    }

    pub(super) fn new_object_array(t, length: i32, component: ClassRef, initial: Option<Local>) -> Local {
        let array = t.new_array_of(component, t.array_length(length)?)?;
        if initial.is_some() {
            (0..array.length()).for_each(|index| array.set_element(t, index, initial));
        }
        Ok(array)
    }

    pub(super) fn get_object_array_element(t, array: Obj, index: i32) -> Option<Obj> {
        Ok(vm().heap.load_element(array, checked_index(t, array, index)?))
    }

    pub(super) fn set_object_array_element(t, array: Obj, index: i32, value: Option<Obj>) -> () {
        let index = checked_index(t, array, index)?;
        if let Some((value, component)) = value.map(Class::of).zip(Class::of(array).component)
            && !value.is_subtype_of(component)
        {
            return Err(t.throw(ARRAY_STORE, format_args!("type mismatch: can not store {value} to {component}[{index}]")));
        }
        vm().heap.store_element(&t.block.mutator, array, index, value);
        Ok(())
    }

    pub(super) fn get_array_elements(t, array: Obj, is_copy: *mut u8) -> *mut c_void {
        let (elements, size) = bytes(t, array, 0, array.length() as i32)?;
        // SAFETY: that is the whole array, and C vouches for the flag.
        unsafe { copy_out(t, elements, size, is_copy) }
    }

    pub(super) fn release_array_elements(t, array: Obj, copy: *mut u8, mode: i32) -> () {
        let (elements, size) = bytes(t, array, 0, array.length() as i32)?;
        // SAFETY: `get_array_elements` made the copy from this array.
        unsafe {
            if mode != JNI_ABORT {
                roya_memory::copy(copy as usize, elements as usize, size);
            }
            if mode != JNI_COMMIT {
                libc::free(copy.cast());
            }
        }
        Ok(())
    }

    pub(super) fn get_array_region(t, array: Obj, start: i32, count: i32, buffer: *mut u8) -> () {
        // SAFETY: the region is in bounds, and C has room for it.
        bytes(t, array, start, count).map(|(elements, size)| unsafe { roya_memory::copy(elements as usize, buffer as usize, size) })
    }

    pub(super) fn set_array_region(t, array: Obj, start: i32, count: i32, buffer: *const u8) -> () {
        // SAFETY: the region is in bounds, and C passes as much.
        bytes(t, array, start, count).map(|(elements, size)| unsafe { roya_memory::copy(buffer as usize, elements as usize, size) })
    }

    pub(super) fn get_array_critical(_, array: Obj, is_copy: *mut u8) -> *mut u8 {
        // SAFETY: C vouches for the flag.
        unsafe { is_copy.as_mut() }.into_iter().for_each(|flag| *flag = 0);
        vm().heap.pin(array);
        Ok(array.elements())
    }

    pub(super) fn release_array_critical(_, array: Obj) -> () {
        vm().heap.unpin(array);
        Ok(())
    }
}
