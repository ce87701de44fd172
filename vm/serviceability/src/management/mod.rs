//! The table of functions behind the platform MXBeans, which libmanagement gets from `JVM_GetManagement`.

mod diagnostics;
mod memory;
mod notifications;
mod threads;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use roya_jni::{Env, FromC, JObject, entries};
use roya_runtime::{Local, Release, Res, Thread, exceptions, release, strings, vm};

pub use threads::thread_ending;

/// The version of the table that the JDK's libraries ask for.
fn version() -> i32 {
    release().pick([0x2003_0000, 0x2004_0000, 0x2004_0000])
}

static STARTED_AT: OnceLock<SystemTime> = OnceLock::new();

pub fn mark_started() {
    STARTED_AT.get_or_init(|| SystemTime::now() - roya_log::uptime());
}

/// Calls a static method of the JDK's JMX agent.
pub fn call_agent(t: &Thread, method: &str) -> Res<()> {
    let name = strings::new(t, "jdk.management.agent")?;
    let modules = t.boot_class("jdk/internal/module/Modules")?;
    t.invoke_static(modules, "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;", &[name.into()])?;
    t.invoke_static(t.boot_class("jdk/internal/agent/Agent")?, method, "()V", &[]).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(wanted: i32) -> *const usize {
    macro_rules! table {
        ($($slot:literal: $function:path,)+) => {{
            let mut table = [0; 40];
            $(table[$slot] = $function as *const () as usize;)+
            let mut table = table.to_vec();
            // The slots are numbered as in JDK 17. Later the one for all threads' allocation comes before the others.
            if release() >= Release::Jdk21 {
                table.insert(9, table[32]);
            }
            table
        }};
    }
    // The JDK's libraries call no other slot.
    static TABLE: LazyLock<Vec<usize>> = LazyLock::new(|| {
        table! {
            2: get_version,
            3: optional_support,
            4: threads::thread_info,
            5: memory::pools_of,
            6: memory::managers_of,
            7: memory::pool_usage,
            8: memory::peak_usage,
            9: threads::allocated_bytes,
            10: threads::allocated_bytes_of_each,
            11: memory::total_usage,
            12: long_attribute,
            13: bool_attribute,
            14: set_bool_attribute,
            16: threads::find_monitor_deadlocks,
            18: diagnostics::flag_names,
            19: diagnostics::read_flags,
            20: threads::internal_thread_times,
            21: reset_statistic,
            22: notifications::set_sensor,
            23: notifications::set_threshold,
            24: memory::collection_usage,
            25: memory::describe_extra_attributes,
            26: memory::last_collection,
            27: threads::cpu_time,
            28: threads::cpu_time_of_each,
            29: diagnostics::dump_heap,
            30: threads::find_deadlocks,
            31: diagnostics::set_flag,
            32: threads::total_allocated_bytes,
            33: threads::dump_threads,
            34: notifications::enable_for_collector,
            35: diagnostics::command_names,
            36: diagnostics::describe_commands,
            37: diagnostics::describe_parameters,
            38: diagnostics::execute,
            39: diagnostics::watch_commands,
        }
    });
    if wanted == version() { TABLE.as_ptr() } else { std::ptr::null() }
}

/// JNI's `jvalue`. Which member it holds depends on the other arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub union JValue {
    long: i64,
    object: JObject,
}

impl JValue {
    fn long(self) -> i64 {
        // SAFETY: both members are plain words.
        unsafe { self.long }
    }

    fn object(self, t: &Thread) -> Option<Local> {
        // SAFETY: as above.
        unsafe { self.object }.resolve(t)
    }
}

impl FromC for JValue {
    type C = JValue;

    unsafe fn from_c(_: &Thread, value: JValue) -> Res<JValue> {
        Ok(value)
    }
}

const VERBOSE_GC: i32 = 21;
const VERBOSE_CLASS: i32 = 22;

static TIMES_CONTENTION: AtomicBool = AtomicBool::new(false);
static MEASURES_CPU: AtomicBool = AtomicBool::new(true);
static MEASURES_ALLOCATION: AtomicBool = AtomicBool::new(true);

fn switch(attribute: i32) -> Option<&'static AtomicBool> {
    [&TIMES_CONTENTION, &MEASURES_CPU, &MEASURES_ALLOCATION].get(usize::try_from(attribute - 23).ok()?).copied()
}

fn is_on(attribute: i32) -> bool {
    match attribute {
        VERBOSE_GC => roya_log::enabled!(Info, [Gc]),
        VERBOSE_CLASS => roya_log::enabled!(Info, [Class, Load]),
        _ => switch(attribute).is_some_and(|switch| switch.load(Relaxed)),
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

extern "C" fn get_version(_: Env) -> i32 {
    version()
}

/// One bit for each optional feature, all nine of which are there.
extern "C" fn optional_support(_: Env, features: &mut u32) -> i32 {
    *features = 0x1ff;
    0
}

entries! {
    // -1 stands for a figure that this VM does not keep.
    fn long_attribute(t, manager: Option<Local>, attribute: i32) -> i64 {
        let (threads, safepoints) = (roya_jdk::threads::counts(), roya_threads::registry().safepoint_totals());
        let count = |counter: &AtomicU64| counter.load(Relaxed) as i64;
        let collector = || Ok(vm().heap.collector_stats()[memory::collector_of(t, t.non_null(manager)?)?]);
        Ok(match attribute {
            1 => count(&vm().classes_loaded),
            2 => count(&vm().classes_unloaded),
            3 => threads.started as i64,
            4 => threads.live as i64,
            5 => threads.peak as i64,
            6 => threads.daemons as i64,
            7 => STARTED_AT.get().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).map_or(0, millis),
            8 => millis(roya_jit::totals().time),
            9 => millis(collector()?.time),
            10 => collector()?.count as i64,
            11 => millis(roya_log::uptime()),
            104 => vm().options.flags().len() as i64,
            105 => count(&safepoints.count),
            106 => count(&safepoints.reaching_nanos) / 1_000_000,
            107 => count(&safepoints.total_nanos) / 1_000_000,
            108 => millis(roya_log::uptime()) - count(&safepoints.total_nanos) / 1_000_000,
            109 => 0,
            201 => std::process::id().into(),
            401 => memory::EXTRA_ATTRIBUTES.into(),
            _ => -1,
        })
    }

    fn bool_attribute(_, attribute: i32) -> bool {
        Ok(is_on(attribute))
    }

    fn set_bool_attribute(t, attribute: i32, value: bool) -> bool {
        let (old, level) = (is_on(attribute), if value { "info" } else { "off" });
        match attribute {
            VERBOSE_GC => roya_log::configure(&format!("gc={level}")),
            VERBOSE_CLASS => roya_log::configure(&format!("class+load={level},class+unload={level}")),
            _ => return Ok(switch(attribute).is_some_and(|switch| switch.swap(value, Relaxed))),
        }
        .map_err(|error| t.throw(exceptions::INTERNAL_ERROR, error))?;
        Ok(old)
    }

    // `subject` is a thread's id or a pool.
    fn reset_statistic(t, subject: JValue, statistic: i32) -> bool {
        match statistic {
            801 => roya_jdk::threads::reset_peak(),
            803 => threads::reset_contention_times(t, subject.long()),
            805 => memory::pool_of(t, t.non_null(subject.object(t))?)?.reset_peak(),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
