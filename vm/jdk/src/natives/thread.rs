//! The natives of `Thread`, and what else acts on other threads.

use std::time::Duration;

use parking_lot::Mutex;
use roya_abi::NativeEntry;
use roya_runtime::continuations::VirtualThread;
use roya_runtime::{Local, Res, Status, Thread, native, strings};

use super::lang::milliseconds;
use crate::{suspension, threads};

pub(super) fn find(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "start0" => native(|t, args| threads::start(t, args.this())),
        "yield" | "yield0" => native(|t, _| {
            t.control().blocked(std::thread::yield_now);
            Ok(())
        }),
        "sleep" => native(|t, args| sleep(t, milliseconds(t, args.long(0))?)),
        "sleep0" | "sleepNanos0" => native(|t, args| sleep(t, Duration::from_nanos(args.long(0) as u64))),
        "holdsLock" => native(|t, args| Ok(t.holds_lock(args.non_null(t, 0)?))),
        "interrupt0" => native(|_, args| {
            threads::id_for_waking(args.this()).into_iter().for_each(|id| roya_threads::locks().interrupt(id));
            Ok(())
        }),
        // Linux ignores the priorities of ordinary threads, and the event exists only on Windows.
        "setPriority0" | "clearInterruptEvent" => native(|_, _| Ok(())),
        "setNativeName" => native(|t, args| {
            if t.object().is_some_and(|current| current.is(args.this())) {
                roya_threads::set_os_name(strings::to_rust(args.non_null(t, 1)?).as_bytes());
            }
            Ok(())
        }),
        "getThreads" | "getAllThreads" => native(|t, _| threads::all_as_array(t)),
        "dumpThreads" => native(|t, args| dump(t, args.non_null(t, 0)?)),
        "getStackTrace0" => native(|t, args| stack_trace(t, args.this())),
        "stop0" => native(|t, args| stop(t, args.this(), args.non_null(t, 1)?)),
        "suspend0" => native(|t, args| {
            suspension::suspend(t, args.this());
            Ok(())
        }),
        "resume0" => native(|_, args| {
            suspension::resume(args.this());
            Ok(())
        }),
        _ => return None,
    })
}

fn sleep(t: &Thread, duration: Duration) -> Res<()> {
    let slept = t.with_status(Status::Sleeping, || roya_sync::sleep(t.control(), duration, || t.is_interrupted()));
    slept.map_err(|_| t.throw_interrupted(Some("sleep interrupted")))
}

fn dump(t: &Thread, targets: Local) -> Res<Local> {
    let trace_class = t.boot_class("[Ljava/lang/StackTraceElement;")?;
    t.collect_array(trace_class, 0..targets.length(), |index| {
        stack_trace(t, t.non_null(targets.element(t, index))?).map(Some)
    })
}

/// Empty for a thread that is not alive, and for a virtual one that is not mounted.
fn stack_trace(t: &Thread, thread: Local) -> Res<Local> {
    let frames = Mutex::new(Vec::new());
    let mounted = VirtualThread::of(thread);
    threads::handshake(mounted.and_then(|mounted| mounted.carrier(t)).unwrap_or(thread), |target| {
        let activations = match mounted {
            Some(mounted) if mounted.is_on(target) => target.activations(),
            Some(_) => return,
            None => target.own_activations(),
        };
        // The mirrors keep the methods loaded after the target has run on.
        let held = activations.take(roya_runtime::frames::trace_depth());
        *frames.lock() = held.map(|frame| (frame, roya_runtime::Global::new(frame.method.holder().mirror()))).collect();
    });
    let (frames, _mirrors): (Vec<_>, Vec<_>) = frames.into_inner().into_iter().unzip();
    roya_reflect::stack_trace_of(t, &frames)
}

fn stop(t: &Thread, thread: Local, exception: Local) -> Res<()> {
    if t.object().is_some_and(|current| current.is(thread)) {
        return Err(t.throw_object(exception));
    }
    // For one that has not begun to run.
    threads::STILLBORN.inspect(|&offset| thread.raw().set_volatile(offset as usize, 1i8));
    threads::handshake(thread, |target| {
        target.asynchronous_exception.set(Some(exception.raw()));
        target.control().request_attention();
    });
    t.call(t.method(roya_runtime::known().thread, "interrupt", "()V")?, &[thread.into()]).map(drop)
}
