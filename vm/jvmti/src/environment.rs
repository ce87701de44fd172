//! A `jvmtiEnv`: one agent's capabilities, callbacks and storage.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use roya_jni::JObject;
use roya_runtime::Thread;

use crate::call::{Error, Items, Out, Outcome, functions};
use crate::events::{self, Event};
use crate::table::{self, Table};

const INTERFACE_MASK: i32 = 0x7000_0000;
const JVMTI_INTERFACE: i32 = 0x3000_0000;
pub const VERSION: i32 = JVMTI_INTERFACE | 17 << 16;

/// Bits of the first word of `jvmtiCapabilities`.
pub const CAN_REDEFINE: u64 = 1 << 9;
pub const CAN_RETRANSFORM: u64 = 1 << 37;
const CAN_KEEP_METHOD_ORDER: u64 = 1 << 15;
const CAN_REDEFINE_ANY: u64 = 1 << 21;
const CAN_RETRANSFORM_ANY: u64 = 1 << 38;
const OFFERED: u64 = CAN_REDEFINE | CAN_RETRANSFORM | CAN_KEEP_METHOD_ORDER | CAN_REDEFINE_ANY | CAN_RETRANSFORM_ANY;

type Capabilities = [u32; 4];

/// An environment is never freed, since events may be on their way to it when it is disposed of.
#[repr(C)]
pub struct Environment {
    table: &'static Table,
    capabilities: AtomicU64,
    /// A bit for each event, by its position among the callbacks.
    enabled: AtomicU64,
    callbacks: Mutex<Vec<usize>>,
    storage: AtomicUsize,
}

static ALL: RwLock<Vec<&'static Environment>> = RwLock::new(Vec::new());

thread_local! {
    static THREAD_STORAGE: std::cell::RefCell<Vec<(*const Environment, usize)>> = const { std::cell::RefCell::new(Vec::new()) };
}

/// `GetEnv`: a new environment, if `version` is one of JVMTI's that the JDK has.
pub fn create(version: i32) -> Option<*mut c_void> {
    if version & INTERFACE_MASK != JVMTI_INTERFACE || version >> 16 > VERSION >> 16 {
        return None;
    }
    let (capabilities, enabled, callbacks, storage) = Default::default();
    let environment: &Environment =
        Box::leak(Box::new(Environment { table: table::get(), capabilities, enabled, callbacks, storage }));
    ALL.write().push(environment);
    Some(std::ptr::from_ref(environment).cast_mut().cast())
}

/// The environments that want an event, oldest first, each with its callback.
pub fn listeners(event: Event) -> Vec<(&'static Environment, usize)> {
    let all = ALL.read();
    let wanting = all.iter().filter(|environment| environment.enabled.load(Relaxed) >> event.position() & 1 != 0);
    let callbacks =
        wanting.filter_map(|&environment| Some((environment, *environment.callbacks.lock().get(event.position())?)));
    callbacks.filter(|&(_, callback)| callback != 0).collect()
}

impl Environment {
    pub fn has(&self, capability: u64) -> bool {
        self.capabilities.load(Relaxed) & capability != 0
    }

    pub fn require(&self, capability: u64) -> Outcome {
        self.has(capability).then_some(()).ok_or(Error::MustPossessCapability)
    }
}

fn encode(bits: u64) -> Capabilities {
    [bits as u32, (bits >> 32) as u32, 0, 0]
}

fn decode(capabilities: &Items<Capabilities>) -> Outcome<u64> {
    let [low, high, ..] = capabilities.get(1)?[0];
    Ok(u64::from(high) << 32 | u64::from(low))
}

/// Only a thread's own storage is provided.
fn require_own_thread(thread: JObject) -> Outcome {
    let is_own = |t: &Thread| thread.resolve(t).is_none_or(|object| t.object().is_some_and(|own| own.is(object)));
    crate::call::running(|t| is_own(t).then_some(()).ok_or(Error::NotAvailable))
}

functions! {
    fn potential_capabilities(_, result: Out<Capabilities>) {
        result.set(encode(OFFERED))
    }

    fn capabilities(env, result: Out<Capabilities>) {
        result.set(encode(env.capabilities.load(Relaxed)))
    }

    fn add_capabilities(env, wanted: Items<Capabilities>) {
        let wanted = Some(decode(&wanted)?).filter(|wanted| wanted & !OFFERED == 0).ok_or(Error::NotAvailable)?;
        env.capabilities.fetch_or(wanted, Relaxed);
        Ok(())
    }

    fn relinquish_capabilities(env, unwanted: Items<Capabilities>) {
        env.capabilities.fetch_and(!decode(&unwanted)?, Relaxed);
        Ok(())
    }

    fn set_event_callbacks(env, callbacks: Items<usize>, bytes: i32) {
        *env.callbacks.lock() = match callbacks.get(bytes / size_of::<usize>() as i32) {
            Err(Error::NullPointer) => Vec::new(),
            given => given?.to_vec(),
        };
        Ok(())
    }

    fn set_event_notification_mode(env, mode: i32, number: i32, thread: usize) {
        let bit = 1 << Event::numbered(number)?.position();
        match (mode, thread) {
            (0, 0) => env.enabled.fetch_and(!bit, Relaxed),
            (1, 0) => env.enabled.fetch_or(bit, Relaxed),
            _ => return Err(Error::IllegalArgument),
        };
        events::listeners_changed();
        Ok(())
    }

    fn dispose(env) {
        ALL.write().retain(|&other| !std::ptr::eq(other, env));
        Ok(())
    }

    fn local_storage(env, result: Out<usize>) {
        result.set(env.storage.load(Relaxed))
    }

    fn set_local_storage(env, data: usize) {
        env.storage.store(data, Relaxed);
        Ok(())
    }

    fn thread_storage(env, thread: JObject, result: Out<usize>) {
        require_own_thread(thread)?;
        result.set(THREAD_STORAGE.with_borrow(|all| all.iter().find(|&&(owner, _)| std::ptr::eq(owner, env)).map_or(0, |&(_, data)| data)))
    }

    fn set_thread_storage(env, thread: JObject, data: usize) {
        require_own_thread(thread)?;
        THREAD_STORAGE.with_borrow_mut(|all| {
            all.retain(|&(owner, _)| !std::ptr::eq(owner, env));
            all.push((env, data));
        });
        Ok(())
    }
}
