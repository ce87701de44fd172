//! The beans of memory pools and collectors.

use std::ffi::c_char;
use std::sync::OnceLock;

use roya_gc::{Collector, PoolUsage, Usage};
use roya_jni::{Env, JObject, entries};
use roya_runtime::{Global, Local, Res, Thread, Value, exceptions, strings, vm};

use super::millis;
use crate::pools::{POOLS, Pool, UNLIMITED};

/// The young and the old collector, then the managers of the two pools outside the heap.
const MANAGERS: usize = 4;
/// A `GcInfo` has one: the number of workers.
pub const EXTRA_ATTRIBUTES: i32 = 1;

const HELPER: &str = "sun/management/ManagementFactoryHelper";
const MEMORY_USAGE: &str = "java/lang/management/MemoryUsage";

static POOL_BEANS: [OnceLock<Global>; POOLS.len()] = [const { OnceLock::new() }; _];
static MANAGER_BEANS: [OnceLock<Global>; MANAGERS] = [const { OnceLock::new() }; _];

/// The first bean to be made wins a race.
fn bean(cell: &'static OnceLock<Global>, make: impl FnOnce() -> Res<Value>) -> Res<Option<Local>> {
    if cell.get().is_none() {
        make()?.obj().inspect(|&made| drop(cell.set(Global::new(made))));
    }
    Ok(cell.get().map(Global::local))
}

fn pool_bean(t: &Thread, pool: Pool) -> Res<Option<Local>> {
    bean(&POOL_BEANS[pool as usize], || {
        let threshold = |is_supported| Value::Long(if is_supported { 0 } else { -1 });
        let is_young = matches!(pool, Pool::Eden | Pool::Survivor);
        let arguments = [
            strings::new(t, pool.name())?.into(),
            pool.is_heap().into(),
            threshold(!is_young),
            threshold(pool.is_heap()),
        ];
        let descriptor = "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;";
        t.invoke_static(t.boot_class(HELPER)?, "createMemoryPool", descriptor, &arguments)
    })
}

pub fn manager_name(manager: usize) -> &'static str {
    let [young, old] = vm().heap.settings().collector.manager_names();
    [young, old, "CodeCacheManager", "Metaspace Manager"][manager]
}

pub fn manager_bean(t: &Thread, manager: usize) -> Res<Option<Local>> {
    bean(&MANAGER_BEANS[manager], || {
        let name = strings::new(t, manager_name(manager))?.into();
        if manager >= 2 {
            let descriptor = "(Ljava/lang/String;)Ljava/lang/management/MemoryManagerMXBean;";
            return t.invoke_static(t.boot_class(HELPER)?, "createMemoryManager", descriptor, &[name]);
        }
        // The extended bean is in a module that may be absent.
        let extended = vm().boot_loader.try_load(t, b"com/sun/management/internal/GarbageCollectorExtImpl")?;
        let descriptor = "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/management/GarbageCollectorMXBean;";
        let factory = extended.map_or_else(|| t.boot_class(HELPER), Ok)?;
        t.invoke_static(factory, "createGarbageCollector", descriptor, &[name, Value::NULL])
    })
}

fn position(t: &Thread, beans: &[OnceLock<Global>], bean: Local) -> Res<usize> {
    let found = beans.iter().position(|known| known.get().is_some_and(|known| known.local().is(bean)));
    found.ok_or_else(|| t.throw(exceptions::ILLEGAL_ARGUMENT, "not one of this VM's memory beans"))
}

pub fn pool_of(t: &Thread, bean: Local) -> Res<Pool> {
    Ok(POOLS[position(t, &POOL_BEANS, bean)?])
}

pub fn collector_of(t: &Thread, bean: Local) -> Res<usize> {
    position(t, &MANAGER_BEANS[..2], bean)
}

fn manages(manager: usize, pool: Pool) -> bool {
    match manager {
        // Its mixed collections take in old regions.
        0 if vm().heap.settings().collector == Collector::G1 => pool.is_heap(),
        0 | 1 => pool.is_collected_by(manager),
        _ => pool as usize == manager - 2,
    }
}

pub fn new_usage(t: &Thread, usage: PoolUsage) -> Res<Local> {
    // The constructor insists on their order, which figures read while threads allocate may not have.
    let committed = usage.committed.max(usage.used);
    let max = if usage.max == UNLIMITED { -1 } else { usage.max.max(committed) as i64 };
    let figures = [usage.initial as i64, usage.used as i64, committed as i64, max];
    t.construct(t.boot_class(MEMORY_USAGE)?, "(JJJJ)V", &figures.map(Value::Long))
}

/// One for each pool.
pub fn new_usages(t: &Thread, heap: &Usage) -> Res<Local> {
    t.collect_array(t.boot_class(MEMORY_USAGE)?, POOLS, |pool| new_usage(t, pool.usage_in(heap)).map(Some))
}

pub fn workers(collector: usize) -> i32 {
    let settings = vm().heap.settings();
    [settings.young_workers, settings.full_workers][collector] as i32
}

#[repr(C)]
pub struct AttributeInfo {
    name: *const c_char,
    kind: u8,
    description: *const c_char,
}

#[repr(C)]
pub struct CollectionRecord {
    number: i64,
    start: i64,
    end: i64,
    before: JObject,
    after: JObject,
    extra_capacity: i32,
    extra: *mut i64,
    extra_count: i32,
}

pub extern "C" fn describe_extra_attributes(_: Env, _manager: JObject, first: &mut AttributeInfo, _count: i32) -> i32 {
    *first =
        AttributeInfo { name: c"GcThreadCount".as_ptr(), kind: b'I', description: c"Number of GC threads".as_ptr() };
    EXTRA_ATTRIBUTES
}

entries! {
    pub fn pools_of(t, manager: Option<Local>) -> Local {
        let manager = manager.map(|bean| position(t, &MANAGER_BEANS, bean)).transpose()?;
        let pools: Vec<_> = POOLS.into_iter().filter(|&pool| manager.is_none_or(|manager| manages(manager, pool))).collect();
        t.collect_array(t.boot_class("java/lang/management/MemoryPoolMXBean")?, pools, |pool| pool_bean(t, pool))
    }

    pub fn managers_of(t, pool: Option<Local>) -> Local {
        let pool = pool.map(|bean| pool_of(t, bean)).transpose()?;
        let managers: Vec<_> = (0..MANAGERS).filter(|&manager| pool.is_none_or(|pool| manages(manager, pool))).collect();
        let class = t.boot_class("java/lang/management/MemoryManagerMXBean")?;
        t.collect_array(class, managers, |manager| manager_bean(t, manager))
    }

    pub fn pool_usage(t, pool: Local) -> Local {
        new_usage(t, pool_of(t, pool)?.usage())
    }

    pub fn peak_usage(t, pool: Local) -> Local {
        new_usage(t, pool_of(t, pool)?.peak())
    }

    pub fn collection_usage(t, pool: Local) -> Option<Local> {
        let pool = pool_of(t, pool)?;
        pool.is_heap().then(|| new_usage(t, pool.usage_after_collection())).transpose()
    }

    pub fn total_usage(t, of_heap: bool) -> Local {
        if of_heap {
            return new_usage(t, vm().heap.usage().total);
        }
        let [code, metadata] = [Pool::Code, Pool::Metaspace].map(Pool::usage);
        let (used, max) = (code.used + metadata.used, code.max.saturating_add(metadata.max));
        new_usage(t, PoolUsage { initial: 0, used, committed: code.committed + metadata.committed, max })
    }

    pub fn last_collection(t, manager: Local, record: *mut CollectionRecord) -> () {
        let collector = collector_of(t, manager)?;
        let stats = vm().heap.collector_stats()[collector];
        // SAFETY: the caller has set up the record.
        let record = unsafe { &mut *record };
        record.number = stats.last.map_or(0, |_| stats.count as i64);
        let Some(last) = stats.last else { return Ok(()) };
        (record.start, record.end) = (millis(last.start), millis(last.end));
        for (array, heap) in [(record.before, &last.before), (record.after, &last.after)] {
            let array = t.non_null(array.resolve(t))?;
            for (index, pool) in POOLS.into_iter().enumerate().take(array.length()) {
                array.set_element(t, index, Some(new_usage(t, pool.usage_in(heap))?));
            }
        }
        if record.extra_capacity >= EXTRA_ATTRIBUTES {
            // SAFETY: there is room for it.
            unsafe { record.extra.write(workers(collector).into()) };
            record.extra_count = EXTRA_ATTRIBUTES;
        }
        Ok(())
    }
}
