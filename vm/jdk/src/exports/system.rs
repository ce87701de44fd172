//! Properties, memory, time and the end of the process.

use std::ffi::CStr;
use std::time::Duration;

use roya_jni::{Env, JObject, jvm_entries};
use roya_runtime::{ClassRef, Local, Res, Thread, known, strings, vm};

use crate::{natives, properties, shutdown, threads};

fn string_array(t: &Thread, texts: &[String]) -> Res<Local> {
    t.collect_array(known().string, texts, |text| strings::new(t, text).map(Some))
}

/// For the functions that get no `JNIEnv`, though only a Java thread calls them.
fn running(work: impl FnOnce(&Thread)) {
    let t = Thread::current().expect("a native method has a thread");
    roya_jni::enter(Env::of(t), |t| {
        work(t);
        Ok(())
    });
}

jvm_entries! {
    fn JVM_GetProperties(t) -> Local {
        string_array(t, &properties::all().into_iter().flat_map(<[String; 2]>::from).collect::<Vec<_>>())
    }

    fn JVM_GetVmArguments(t) -> Local {
        string_array(t, &vm().options.input_arguments)
    }

    fn JVM_InitAgentProperties(t, agent_properties: Local) -> Local {
        let options = vm().options;
        let command = options.property("sun.java.command").unwrap_or_default();
        for (name, value) in [("sun.java.command", command), ("sun.jvm.flags", ""), ("sun.jvm.args", &options.input_arguments.join(" "))] {
            let arguments = [agent_properties.into(), strings::new(t, name)?.into(), strings::new(t, value)?.into()];
            t.invoke("put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;", &arguments)?;
        }
        Ok(agent_properties)
    }

    /// Where tools look for this VM, whatever `java.io.tmpdir` says.
    fn JVM_GetTemporaryDirectory(t) -> Local {
        strings::new(t, "/tmp")
    }

    fn JVM_GetAllThreads(t) -> Local {
        threads::all_as_array(t)
    }

    fn JVM_FindClassFromBootLoader(t, name: &CStr) -> Option<ClassRef> {
        vm().boot_loader.try_load(t, name.to_bytes())
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    natives::nano_time()
}

/// The time in nanoseconds after `offset` seconds since the epoch, or -1 if that is too far away.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetNanoTimeAdjustment(_: Env, _class: JObject, offset: i64) -> i64 {
    const SECOND: i64 = 1_000_000_000;
    let now = natives::nanos_since_epoch();
    let seconds = (now / SECOND).saturating_sub(offset);
    if seconds.unsigned_abs() >= 1 << 32 { -1 } else { seconds * SECOND + now % SECOND }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GC() {
    running(roya_runtime::heap::collect_explicitly);
}

/// Milliseconds since the whole heap was last examined.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    let [_, old] = vm().heap.collector_stats();
    roya_log::uptime().saturating_sub(old.last.map_or(Duration::ZERO, |collection| collection.end)).as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_TotalMemory() -> usize {
    vm().heap.usage().total.committed
}

#[unsafe(no_mangle)]
extern "C" fn JVM_FreeMemory() -> usize {
    let total = vm().heap.usage().total;
    total.committed.saturating_sub(total.used)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_MaxMemory() -> usize {
    vm().heap.usage().total.max
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    vm().heap.settings().processors as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    vm().options.runtime.use_container_support
}

#[unsafe(no_mangle)]
extern "C" fn JVM_SupportsCX8() -> bool {
    cfg!(target_has_atomic = "64")
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> bool {
    roya_runtime::heap::is_confined()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsPreviewEnabled() -> bool {
    vm().options.runtime.enable_preview
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsForeignLinkerSupported() -> bool {
    true
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsFinalizationEnabled() -> bool {
    vm().options.runtime.finalization
}

/// Only Flight Recorder counts finalizers.
#[unsafe(no_mangle)]
extern "C" fn JVM_ReportFinalizationComplete() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_PrintWarningAtDynamicAgentLoad() -> bool {
    !vm().options.is_given("EnableDynamicAgentLoading")
}

/// Nothing is due before the shutdown hooks run.
#[unsafe(no_mangle)]
extern "C" fn JVM_BeforeHalt() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_Halt(status: i32) {
    running(|_| shutdown::halt(status));
}
