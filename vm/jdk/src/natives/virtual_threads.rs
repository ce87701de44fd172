//! The natives of virtual threads, continuations and scoped values.

use std::sync::atomic::AtomicI64;

use roya_abi::NativeEntry;
use roya_runtime::exceptions::ILLEGAL_STATE;
use roya_runtime::{Args, Local, MethodRef, OBSERVER, Res, Thread, continuations, known, native, vm};

/// Java code takes thread ids from here. It gives the first thread one of the lower numbers itself.
static NEXT_THREAD_ID: AtomicI64 = AtomicI64::new(4);

pub(super) fn find(method: MethodRef) -> Option<NativeEntry> {
    let name = str::from_utf8(method.name()).ok()?;
    match method.holder().name {
        b"java/lang/Thread" => thread(name),
        b"java/lang/VirtualThread" => virtual_thread(name),
        b"jdk/internal/vm/Continuation" => continuation(name),
        _ => None,
    }
}

fn thread(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "getNextThreadIdOffset" => native(|_, _| Ok(NEXT_THREAD_ID.as_ptr() as i64)),
        "currentThread" => native(|t, _| Ok(t.current_thread())),
        "currentCarrierThread" => native(|t, _| Ok(t.object())),
        "setCurrentThread" => native(|t, args| {
            t.block.current_thread.set(Some(args.non_null(t, 1)?.raw()));
            Ok(())
        }),
        "scopedValueCache" => native(|t, _| Ok(t.block.scoped_value_cache.get().map(|cache| t.local(cache)))),
        "setScopedValueCache" => native(|t, args| {
            t.block.scoped_value_cache.set(args.obj(0).map(Local::raw));
            Ok(())
        }),
        "findScopedValueBindings" => native(|t, _| Ok(scoped_value_bindings(t))),
        // Being passed here has made the argument a real object.
        "ensureMaterializedForStackWalk" => native(|_, _| Ok(())),
        _ => return None,
    })
}

/// The library asks when an error has left it unsure of the bindings. They are an argument of the newest `runWith`.
fn scoped_value_bindings(t: &Thread) -> Option<Local> {
    const BINDINGS_SLOT: usize = 1;
    let binds = |method: MethodRef| {
        let holder = method.holder();
        method.name() == b"runWith" && (holder == known().thread || holder.name == b"java/lang/ScopedValue$Carrier")
    };
    let depth = t.activations().position(|activation| binds(activation.method))?;
    roya_reflect::local_reference(t, depth, BINDINGS_SLOT)
}

fn virtual_thread(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "registerNatives" => native(|_, args| {
            continuations::register_virtual_threads(args.method.holder());
            Ok(())
        }),
        "takeVirtualThreadListToUnblock" => native(|t, _| Ok(continuations::take_unblocked(t))),
        // Unless the VM is debuggable, compiled code calls no other `notifyJvmti` method than this.
        "notifyJvmtiEnd" => native(|t, _| {
            OBSERVER.get().inspect(|observer| observer.virtual_thread_ending(t));
            t.release_native_locks();
            Ok(())
        }),
        "notifyJvmtiStart" => native(|t, _| {
            attend_to_switch(t);
            OBSERVER.get().inspect(|observer| observer.virtual_thread_started(t));
            Ok(())
        }),
        "notifyJvmtiMount" | "notifyJvmtiUnmount" | "notifyJvmtiHideFrames" => native(|t, args| {
            let is_beginning = args.bool(usize::from(!args.method.is_static()));
            (!is_beginning).then(|| attend_to_switch(t));
            Ok(())
        }),
        // A thread may be suspended anywhere, and there is no flight recorder.
        "notifyJvmtiDisableSuspend" | "postPinnedEvent" => native(|_, _| Ok(())),
        _ => return None,
    })
}

/// Another thread's frames are on top now, and it may be suspended.
fn attend_to_switch(t: &Thread) {
    if vm().is_debuggable() {
        crate::suspension::wait_while_suspended(t);
    }
}

fn continuation(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "registerNatives" => native(|t, args| continuations::register(t, args.method.holder())),
        "pin" => native(|t, _| count_pins(t, 1, "Pin overflow")),
        "unpin" => native(|t, _| count_pins(t, -1, "Not pinned")),
        "isPinned0" => native(is_pinned),
        _ => return None,
    })
}

/// Outside a continuation the count means nothing, and may be anything.
fn count_pins(t: &Thread, change: i32, complaint: &str) -> Res<()> {
    let pins = t.block.pins.get();
    if pins.checked_add_signed(change).is_none() && t.continuations().next().is_some() {
        return Err(t.throw(ILLEGAL_STATE, complaint));
    }
    t.block.pins.set(pins.wrapping_add_signed(change));
    Ok(())
}

fn is_pinned(t: &Thread, args: Args) -> Res<i32> {
    let field = args.method.holder().field_named("scope").expect("a continuation's scope").offset;
    let scope = args.obj(0).map(Local::raw);
    let outermost = t.continuations().find(|entry| entry.object().get_ref(t, field).map(Local::raw) == scope);
    let pinned = outermost.or(t.continuations().last()).and_then(|outermost| t.pinned(outermost));
    Ok(pinned.map_or(0, |reason| reason as i32))
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsContinuationsSupported() -> bool {
    true
}
