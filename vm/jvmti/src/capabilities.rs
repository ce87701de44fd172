//! What an environment may ask for: the bits of the first word of `jvmtiCapabilities`.

use std::sync::atomic::Ordering::Relaxed;

use roya_runtime::vm;

use crate::call::{Error, Items, Out, Outcome, functions};
use crate::environment::Environment;
use crate::events::{current_phase, phase};

pub const TAG_OBJECTS: u64 = 1;
pub const BYTECODES: u64 = 1 << 3;
pub const SYNTHETIC_ATTRIBUTE: u64 = 1 << 4;
pub const REDEFINE: u64 = 1 << 9;
pub const SOURCE_FILE_NAME: u64 = 1 << 11;
pub const LINE_NUMBERS: u64 = 1 << 12;
pub const SOURCE_DEBUG_EXTENSION: u64 = 1 << 13;
pub const LOCAL_VARIABLES: u64 = 1 << 14;
const METHOD_ORDER: u64 = 1 << 15;
pub const SINGLE_STEP_EVENTS: u64 = 1 << 16;
pub const EXCEPTION_EVENTS: u64 = 1 << 17;
pub const FRAME_POP_EVENTS: u64 = 1 << 18;
pub const BREAKPOINT_EVENTS: u64 = 1 << 19;
pub const SUSPEND: u64 = 1 << 20;
const REDEFINE_ANY: u64 = 1 << 21;
pub const METHOD_ENTRY_EVENTS: u64 = 1 << 24;
pub const METHOD_EXIT_EVENTS: u64 = 1 << 25;
/// No class skips the hook, not even an archived one. Those before `VMStart` would need another capability.
const ALL_CLASS_HOOK_EVENTS: u64 = 1 << 26;
pub const MONITOR_EVENTS: u64 = 1 << 28;
pub const COLLECTION_EVENTS: u64 = 1 << 31;
pub const OBJECT_FREE_EVENTS: u64 = 1 << 32;
pub const RETRANSFORM: u64 = 1 << 37;
const RETRANSFORM_ANY: u64 = 1 << 38;
pub const VIRTUAL_THREADS: u64 = 1 << 44;

const CLASS_FILES: u64 =
    BYTECODES | SYNTHETIC_ATTRIBUTE | SOURCE_FILE_NAME | LINE_NUMBERS | SOURCE_DEBUG_EXTENSION | METHOD_ORDER;
const INSTRUMENTING: u64 = ALL_CLASS_HOOK_EVENTS | REDEFINE | REDEFINE_ANY | RETRANSFORM | RETRANSFORM_ANY;
const ALWAYS: u64 =
    CLASS_FILES | INSTRUMENTING | TAG_OBJECTS | SUSPEND | MONITOR_EVENTS | COLLECTION_EVENTS | OBJECT_FREE_EVENTS;
/// These change how methods are prepared or compiled, so the first request for one must come before any has run.
const DEBUGGING: u64 = LOCAL_VARIABLES
    | SINGLE_STEP_EVENTS
    | EXCEPTION_EVENTS
    | FRAME_POP_EVENTS
    | BREAKPOINT_EVENTS
    | METHOD_ENTRY_EVENTS
    | METHOD_EXIT_EVENTS
    | VIRTUAL_THREADS;

type Capabilities = [u32; 4];

fn offered() -> u64 {
    let debugging = vm().release.pick([DEBUGGING & !VIRTUAL_THREADS, DEBUGGING, DEBUGGING]);
    if current_phase() == phase::ON_LOAD || vm().is_debuggable() { ALWAYS | debugging } else { ALWAYS }
}

fn encode(bits: u64) -> Capabilities {
    [bits as u32, (bits >> 32) as u32, 0, 0]
}

fn decode(capabilities: &Items<Capabilities>) -> Outcome<u64> {
    let [low, high, ..] = capabilities.get(1)?[0];
    Ok(u64::from(high) << 32 | u64::from(low))
}

impl Environment {
    pub fn has(&self, capabilities: u64) -> bool {
        self.capabilities.load(Relaxed) & capabilities == capabilities
    }

    pub fn require(&self, capabilities: u64) -> Outcome {
        self.has(capabilities).then_some(()).ok_or(Error::MustPossessCapability)
    }
}

functions! {
    fn potential(_, result: Out<Capabilities>) {
        result.set(encode(offered()))
    }

    fn get(env, result: Out<Capabilities>) {
        result.set(encode(env.capabilities.load(Relaxed)))
    }

    fn add(env, wanted: Items<Capabilities>) {
        let wanted = Some(decode(&wanted)?).filter(|wanted| wanted & !offered() == 0).ok_or(Error::NotAvailable)?;
        env.capabilities.fetch_or(wanted, Relaxed);
        if wanted & DEBUGGING != 0 {
            vm().stubs().enable_probes();
        }
        Ok(())
    }

    fn relinquish(env, unwanted: Items<Capabilities>) {
        env.capabilities.fetch_and(!decode(&unwanted)?, Relaxed);
        Ok(())
    }
}
