//! Strings. C always gets a copy, as most strings are not stored in either of JNI's encodings.

use std::ffi::{CStr, c_void};

use roya_classfile::mutf8;
use roya_runtime::{Local, Res, Thread, strings};

use super::{copy_out, region};
use crate::{Env, JObject, entries};

fn units(t: &Thread, string: Local, start: i32, count: i32) -> Res<Vec<u16>> {
    let range = region(start, count, strings::length(string));
    Ok(strings::region(string, range.ok_or_else(|| t.throw_bare("java/lang/StringIndexOutOfBoundsException"))?))
}

/// The text should be modified UTF-8, but libraries pass standard UTF-8 too, and worse.
pub(super) fn string_from_c(t: &Thread, text: &CStr) -> Res<Local> {
    match mutf8::is_valid(text.to_bytes(), true) {
        true => strings::from_mutf8(t, text.to_bytes()),
        false => strings::new(t, &text.to_string_lossy()),
    }
}

entries! {
    pub(super) fn new_string(t, units: *const u16, length: i32) -> Local {
        match t.array_length(length)? {
            0 => strings::new(t, ""),
            // SAFETY: C passes that many units.
            length => strings::from_utf16(t, unsafe { std::slice::from_raw_parts(units, length) }),
        }
    }

    pub(super) fn new_string_utf(t, text: Option<&CStr>) -> Option<Local> {
        text.map(|text| string_from_c(t, text)).transpose()
    }

    pub(super) fn get_string_length(_, string: Local) -> i32 {
        Ok(strings::length(string) as i32)
    }

    pub(super) fn get_string_utf_length(_, string: Local) -> i32 {
        Ok(strings::with_mutf8(string, <[u8]>::len).try_into().unwrap_or(i32::MAX))
    }

    pub(super) fn get_string_utf_length_as_long(_, string: Local) -> i64 {
        Ok(strings::with_mutf8(string, <[u8]>::len) as i64)
    }

    pub(super) fn get_string_chars(t, string: Local, is_copy: *mut u8) -> *mut c_void {
        let units = strings::to_utf16(string);
        // SAFETY: the vector is whole, and C vouches for the flag.
        unsafe { copy_out(t, units.as_ptr(), units.len(), is_copy) }
    }

    pub(super) fn get_string_utf_chars(t, string: Local, is_copy: *mut u8) -> *mut c_void {
        // SAFETY: as above. The bytes are not read after a throw.
        strings::with_mutf8(string, |bytes| unsafe { copy_out(t, bytes.as_ptr(), bytes.len(), is_copy) })
    }

    pub(super) fn get_string_region(t, string: Local, start: i32, count: i32, buffer: *mut u16) -> () {
        let units = units(t, string, start, count)?;
        // SAFETY: C has room for what it asked for.
        unsafe { buffer.copy_from_nonoverlapping(units.as_ptr(), units.len()) };
        Ok(())
    }

    pub(super) fn get_string_utf_region(t, string: Local, start: i32, count: i32, buffer: *mut u8) -> () {
        let mut bytes = mutf8::from_utf16(units(t, string, start, count)?);
        // The specification is silent about the zero, but the JDK's libraries count on it.
        bytes.extend((!buffer.is_null()).then_some(0));
        // SAFETY: C has room for what it asked for.
        unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

pub(super) unsafe extern "C" fn release_chars(_: Env, _string: JObject, chars: *mut c_void) {
    // SAFETY: they came from `copy_out`.
    unsafe { libc::free(chars) }
}
