//! Reading flags, and changing the few that may change while the VM runs.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;
use roya_options::FlagState;
use roya_runtime::vm;

pub const WRITABLE: [&str; 4] = ["HeapDumpOnOutOfMemoryError", "HeapDumpPath", "MaxGCPauseMillis", "ParallelGCThreads"];

static CHANGED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

pub fn find(name: &str) -> Option<FlagState> {
    vm().options.flag(name)
}

pub fn value(name: &str) -> String {
    find(name).map(|flag| flag.value).unwrap_or_default()
}

pub fn was_changed(name: &str) -> bool {
    CHANGED.lock().contains(name)
}

pub fn set(name: &str, value: &str) -> Result<(), String> {
    let flag = find(name).ok_or_else(|| format!("flag {name} does not exist"))?;
    let number = |most: u64| {
        let number = value.parse().ok().filter(|number| (1..=most).contains(number));
        number.ok_or_else(|| format!("{name} must be a number from 1 to {most}"))
    };
    let (heap, mut value) = (vm().heap, value);
    match name {
        _ if !WRITABLE.contains(&name) => return Err(format!("flag {name} cannot be changed while the VM runs")),
        "MaxGCPauseMillis" => heap.set_pause_goal(Duration::from_millis(number(u32::MAX.into())?)),
        "ParallelGCThreads" => heap.set_worker_limit(number(heap.settings().young_workers as u64)? as usize),
        _ if flag.type_name == "bool" => {
            value = match value {
                "true" | "1" => "true",
                "false" | "0" => "false",
                _ => return Err(format!("{name} must be true or false")),
            }
        }
        _ => {}
    }
    roya_options::chose(flag.name, value);
    CHANGED.lock().insert(flag.name);
    Ok(())
}
