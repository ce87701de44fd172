//! The thread that tells listeners of collections and of crossed thresholds. It starts with the first listener.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use roya_classfile::BasicType;
use roya_gc::PoolUsage;
use roya_jni::entries;
use roya_runtime::{Global, Local, Res, Thread, Value, exceptions, known, strings, vm};

use super::{memory, millis};
use crate::pools::{self, Finished, NEWS, POOLS};

/// How often usage is compared with its thresholds between collections.
const POLL: Duration = Duration::from_millis(50);

const USAGE_HIGH: i32 = 901;
const COLLECTION_HIGH: i32 = 903;

/// A threshold, which is off while it is 0, and the JDK's `Sensor` for it.
struct Watch {
    sensor: OnceLock<Global>,
    threshold: AtomicUsize,
    is_exceeded: AtomicBool,
}

/// For each pool, one on its usage and one on its usage after a collection.
static WATCHES: [[Watch; 2]; POOLS.len()] = [const {
    [const { Watch { sensor: OnceLock::new(), threshold: AtomicUsize::new(0), is_exceeded: AtomicBool::new(false) } };
        2]
}; _];
static COLLECTOR_HAS_LISTENERS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

impl Watch {
    /// With `repeats`, it reports every excess and not only a crossing.
    fn check(&self, t: &Thread, usage: PoolUsage, repeats: bool) -> Res<()> {
        let Some(sensor) = self.sensor.get().map(Global::local) else { return Ok(()) };
        let is_exceeded = (1..=usage.used).contains(&self.threshold.load(Relaxed));
        let was_exceeded = self.is_exceeded.swap(is_exceeded, Relaxed);
        if is_exceeded && (repeats || !was_exceeded) {
            let arguments = [sensor.into(), 1.into(), memory::new_usage(t, usage)?.into()];
            t.invoke("trigger", "(ILjava/lang/management/MemoryUsage;)V", &arguments)?;
        } else if was_exceeded && !is_exceeded {
            t.invoke("clear", "()V", &[sensor.into()])?;
        }
        Ok(())
    }
}

fn ensure_thread(t: &Thread) -> Res<()> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    NEWS.signal();
    if STARTED.swap(true, Relaxed) {
        return Ok(());
    }
    pools::take_finished();
    roya_jdk::threads::start_daemon(t, "Notification Thread", |t| {
        loop {
            let ticket = NEWS.ticket();
            // What a listener throws must not end the thread.
            let attempt = |work: &dyn Fn() -> Res<()>| t.scope(|| work().unwrap_or_else(|_| t.clear_exception()));
            pools::take_finished().iter().for_each(|finished| attempt(&|| report(t, finished)));
            POOLS.iter().for_each(|&pool| attempt(&|| WATCHES[pool as usize][0].check(t, pool.usage(), false)));
            let polls = WATCHES.iter().any(|[usage, _]| usage.threshold.load(Relaxed) != 0);
            roya_threads::blocked(|| NEWS.wait(ticket, polls.then(|| Instant::now() + POLL)));
        }
    })
}

fn report(t: &Thread, &Finished { collector, number, collection }: &Finished) -> Res<()> {
    for pool in POOLS.into_iter().filter(|pool| pool.is_collected_by(collector)) {
        WATCHES[pool as usize][1].check(t, pool.usage_in(&collection.after), true)?;
    }
    if !COLLECTOR_HAS_LISTENERS[collector].load(Relaxed) {
        return Ok(());
    }
    let bean = memory::manager_bean(t, collector)?.into();
    let workers = |workers: i32| t.boxed(BasicType::Int, workers.into());
    let arguments = [
        t.invoke("getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;", &[bean])?,
        Value::Long(number as i64),
        millis(collection.start).into(),
        millis(collection.end).into(),
        memory::new_usages(t, &collection.before)?.into(),
        memory::new_usages(t, &collection.after)?.into(),
        t.collect_array(known().object, [memory::workers(collector)], workers)?.into(),
    ];
    let descriptor = "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
                      [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V";
    let arguments = [
        bean,
        millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).into(),
        strings::new(t, memory::manager_name(collector))?.into(),
        strings::new(t, ["end of minor GC", "end of major GC"][collector])?.into(),
        strings::new(t, collection.cause.name(vm().heap.settings().collector))?.into(),
        t.construct(t.boot_class("com/sun/management/GcInfo")?, descriptor, &arguments)?.into(),
    ];
    let descriptor = "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V";
    t.invoke("createGCNotification", descriptor, &arguments).map(drop)
}

fn watch_of(t: &Thread, pool: Local, kind: i32) -> Res<&'static Watch> {
    Ok(&WATCHES[memory::pool_of(t, pool)? as usize][usize::from(kind >= COLLECTION_HIGH)])
}

entries! {
    pub fn set_sensor(t, pool: Local, kind: i32, sensor: Local) -> () {
        watch_of(t, pool, kind)?.sensor.get_or_init(|| Global::new(sensor));
        Ok(())
    }

    // The JDK sets a high and a low threshold to the same value, so only the high one is kept.
    pub fn set_threshold(t, pool: Local, kind: i32, bytes: i64) -> i64 {
        let threshold = &watch_of(t, pool, kind)?.threshold;
        let bytes = bytes.try_into().map_err(|_| t.throw(exceptions::ILLEGAL_ARGUMENT, "Invalid threshold value"))?;
        let old = if matches!(kind, USAGE_HIGH | COLLECTION_HIGH) { threshold.swap(bytes, Relaxed) } else { threshold.load(Relaxed) };
        ensure_thread(t).map(|()| old as i64)
    }

    pub fn enable_for_collector(t, manager: Local, enabled: bool) -> () {
        COLLECTOR_HAS_LISTENERS[memory::collector_of(t, manager)?].store(enabled, Relaxed);
        ensure_thread(t)
    }
}
