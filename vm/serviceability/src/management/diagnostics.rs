//! `HotSpotDiagnosticMXBean` and `DiagnosticCommandMBean`.

use std::ffi::c_char;
use std::path::Path;
use std::ptr::null;

use roya_jni::{Env, JObject, enter, entries};
use roya_options::{FlagState, Origin};
use roya_runtime::{Local, Res, Thread, exceptions, known, strings, vm};

use super::JValue;
use crate::commands::{self, COMMANDS, text};
use crate::{flags, heap};

#[repr(C)]
pub struct FlagRecord {
    name: JObject,
    value: JValue,
    kind: Kind,
    origin: i32,
    /// Bit 0: writable. Bit 1: visible to users.
    traits: u32,
    reserved: [usize; 2],
}

#[derive(Clone, Copy)]
#[repr(i32)]
enum Kind {
    Boolean = 1,
    String,
    Long,
    Double,
}

fn kind_of(flag: &FlagState) -> Kind {
    match flag.type_name {
        "bool" => Kind::Boolean,
        "ccstr" | "ccstrlist" => Kind::String,
        "double" => Kind::Double,
        _ => Kind::Long,
    }
}

/// Its strings are local references of the calling native method.
fn flag_record(env: Env, flag: &FlagState) -> FlagRecord {
    let string = |text: &str| enter(env, |t| strings::new(t, text));
    let kind = kind_of(flag);
    let value = match kind {
        Kind::Boolean => JValue { long: (flag.value == "true").into() },
        Kind::String => JValue { object: string(&flag.value) },
        // As in HotSpot, the largest unsigned value reads as -1.
        Kind::Long => JValue { long: flag.value.parse::<i128>().unwrap_or(0) as i64 },
        Kind::Double => JValue { long: flag.value.parse().map_or(0, f64::to_bits) as i64 },
    };
    let origin = match flag.origin {
        _ if flags::was_changed(flag.name) => 3,
        Origin::Default => 1,
        Origin::CommandLine => 2,
        Origin::Ergonomic => 6,
    };
    // Only the external ones are listed as diagnostic options, which users take to be writable.
    let traits = if flags::WRITABLE.contains(&flag.name) { 0b11 } else { 0 };
    FlagRecord { name: string(flag.name), value, kind, origin, traits, reserved: [0; 2] }
}

/// Fills in the named flags, or all of them, and returns how many it found.
pub unsafe extern "C" fn read_flags(env: Env, names: JObject, records: *mut FlagRecord, capacity: i32) -> i32 {
    let mut found = Vec::new();
    enter(env, |t| {
        found = match names.resolve(t) {
            Some(names) => texts(t, names)?.iter().filter_map(|name| flags::find(name)).collect(),
            None => vm().options.flags(),
        };
        Ok(())
    });
    found.truncate(capacity as usize);
    for (index, flag) in found.iter().enumerate() {
        // SAFETY: the caller has room for `capacity` records.
        unsafe { records.add(index).write(flag_record(env, flag)) };
    }
    found.len() as i32
}

fn texts(t: &Thread, array: Local) -> Res<Vec<String>> {
    array.elements(t).map(|element| t.non_null(element).map(strings::to_rust)).collect()
}

#[repr(C)]
pub struct CommandRecord {
    name: *const c_char,
    description: *const c_char,
    impact: *const c_char,
    /// A class, a name and an action.
    permission: [*const c_char; 3],
    parameters: i32,
    is_enabled: bool,
}

#[repr(C)]
pub struct ParameterRecord {
    name: *const c_char,
    description: *const c_char,
    kind: *const c_char,
    default: *const c_char,
    is_mandatory: bool,
    is_option: bool,
    may_repeat: bool,
    position: i32,
}

/// As in HotSpot, a remote client cannot use these to write files or to open a port.
fn is_exported(name: &str) -> bool {
    !["GC.heap_dump", "Thread.dump_to_file", "ManagementAgent.start_local", "Profiler.start", "Profiler.stop"]
        .contains(&name)
}

/// The set of commands never changes, so there is nothing to announce.
pub extern "C" fn watch_commands(_: Env, _enabled: u8) {}

entries! {
    pub fn flag_names(t) -> Local {
        t.collect_array(known().string, vm().options.flags(), |flag| strings::new(t, flag.name).map(Some))
    }

    pub fn set_flag(t, name: Local, value: JValue) -> () {
        let name = strings::to_rust(name);
        let value = match flags::find(&name).as_ref().map_or(Kind::Long, kind_of) {
            Kind::Boolean => (value.long() as u8 != 0).to_string(),
            Kind::String => strings::to_rust(t.non_null(value.object(t))?),
            Kind::Long => value.long().to_string(),
            Kind::Double => f64::from_bits(value.long() as u64).to_string(),
        };
        commands::set_flag(t, &name, &value).map(drop)
    }

    pub fn dump_heap(t, path: Local, live: bool) -> i32 {
        heap::dump(Path::new(&strings::to_rust(path)), live).map(|_| 0).map_err(|error| t.throw("java/io/IOException", error))
    }

    pub fn command_names(t) -> Local {
        let names: Vec<_> = COMMANDS.iter().map(|command| text(command.name)).filter(|name| is_exported(name)).collect();
        t.collect_array(known().string, names, |name| strings::new(t, name).map(Some))
    }

    pub fn describe_commands(t, names: Local, records: *mut CommandRecord) -> () {
        for (index, name) in texts(t, names)?.iter().enumerate() {
            let command = commands::find(t, name)?;
            let right = if matches!(name.as_str(), "VM.set_flag" | "GC.run") { c"control" } else { c"monitor" };
            let record = CommandRecord {
                name: command.name.as_ptr(),
                description: command.description.as_ptr(),
                impact: c"Depends on the size of the heap and the number of threads".as_ptr(),
                permission: [c"java.lang.management.ManagementPermission".as_ptr(), right.as_ptr(), null()],
                parameters: command.parameters.len() as i32,
                is_enabled: true,
            };
            // SAFETY: the caller has room for a record for each name.
            unsafe { records.add(index).write(record) };
        }
        Ok(())
    }

    pub fn describe_parameters(t, name: Local, records: *mut ParameterRecord) -> () {
        for (index, (name, description)) in commands::find(t, &strings::to_rust(name))?.parameters.iter().enumerate() {
            let is_option = text(name).starts_with('-');
            let is_switch = is_option && *name != commands::FORMAT;
            let record = ParameterRecord {
                name: name.as_ptr(),
                description: description.as_ptr(),
                kind: if is_switch { c"BOOLEAN" } else { c"STRING" }.as_ptr(),
                default: if is_switch { c"false".as_ptr() } else { null() },
                is_mandatory: false,
                is_option,
                may_repeat: false,
                position: if is_option { -1 } else { index as i32 },
            };
            // SAFETY: the caller has room for as many as `describe_commands` reported.
            unsafe { records.add(index).write(record) };
        }
        Ok(())
    }

    pub fn execute(t, line: Local) -> Local {
        let line = strings::to_rust(line);
        if line.contains('\n') {
            return Err(t.throw(exceptions::ILLEGAL_ARGUMENT, "Only one diagnostic command can be run at a time"));
        }
        strings::new(t, &commands::execute(t, &line)?)
    }
}
