//! `jdk.internal.vm.ThreadSnapshot`, from which JDK 25 writes `Thread.dump_to_file`.

use roya_jni::{Env, JObject, enter};
use roya_runtime::{Local, Res, Thread, Value, known};

use super::snapshot::{Stack, Wait, take_one};

#[unsafe(no_mangle)]
extern "C" fn JVM_CreateThreadSnapshot(env: Env, thread: JObject) -> JObject {
    enter(env, |t| create(t, t.non_null(thread.resolve(t))?))
}

fn instance(t: &Thread, class: &str, fields: &[(&str, Value)]) -> Res<Local> {
    let class = t.boot_class(class)?;
    class.initialize(t)?;
    let object = t.new_instance(class)?;
    for &(name, value) in fields {
        t.write_field(object, class.field_named(name).expect("a field in JDK 25"), value);
    }
    Ok(object)
}

/// `None` for a thread that is not alive.
fn create(t: &Thread, thread: Local) -> Res<Option<Local>> {
    const LOCK: &str = "jdk/internal/vm/ThreadSnapshot$ThreadLock";
    let Some((status, carrier, Stack { frames, monitors, awaited })) = take_one(t, thread) else { return Ok(None) };
    let trace = roya_reflect::stack_trace_of(t, &frames)?;
    let completion = "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;";
    t.invoke_static(t.boot_class("java/lang/StackTraceElement")?, "of", completion, &[trace.into()])?;
    let locks = t.collect_array(t.boot_class(LOCK)?, monitors, |(depth, object)| {
        instance(t, LOCK, &[("depth", (depth as i32).into()), ("obj", object.into())]).map(Some)
    })?;
    let blocker = awaited.and_then(|awaited| {
        let ordinal = [Wait::Park, Wait::Enter, Wait::Notification].iter().position(|&kind| kind == awaited.kind)?;
        Some((ordinal as i32, awaited.object))
    });
    let fields = [
        ("name", thread.get_ref(t, known().fields.thread_name).into()),
        ("threadStatus", status.into()),
        ("carrierThread", carrier.into()),
        ("stackTrace", trace.into()),
        ("locks", locks.into()),
        ("blockerTypeOrdinal", blocker.map_or(0, |(ordinal, _)| ordinal).into()),
        ("blockerObject", blocker.map(|(_, object)| object).into()),
    ];
    instance(t, "jdk/internal/vm/ThreadSnapshot", &fields).map(Some)
}
