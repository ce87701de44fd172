//! Calls from C to a method handle, on any thread.

use std::ffi::c_void;
use std::sync::LazyLock;

use roya_jni::{Env, JObject, fatal_error};
use roya_runtime::{Args, Global, Local, Method, Res, Thread, known, vm};
use roya_threads::ThreadState;

use super::{field, hand_over, signature};
use crate::invocation;

pub(super) fn make(t: &Thread, args: Args) -> Res<i64> {
    let (handle, registers) = (args.non_null(t, 0)?, args.non_null(t, 2)?);
    let [arguments, results] = ["argRegs", "retRegs"].map(|name| field(t, registers, name).obj());
    let signature = signature::read(t, t.non_null(field(t, handle, "type").obj())?, arguments, results)?;
    let handle = Global::new(handle);
    hand_over(t, signature.upcall(handle.local(), invoke), Some(handle))
}

/// What `MethodHandle.invokeBasic` does.
unsafe extern "C" fn invoke(handle: Local, slots: *const u64, count: usize) -> u64 {
    run(|t| {
        let (heap, fields, handle) = (vm().heap, &known().fields, handle.raw());
        let member = heap
            .load(handle, fields.handle_form as usize)
            .and_then(|form| heap.load(form, fields.form_vmentry as usize));
        let target = member.expect("a method handle has a prepared form").get(fields.member_target as usize);
        t.block.extra_args[0].set(handle.address() as u64);
        // SAFETY: the stub has stored the other slots of the handle's type, and the handle keeps its target loaded.
        unsafe {
            (0..count).for_each(|slot| t.block.extra_args[slot + 1].set(slots.add(slot).read()));
            t.call_with_slots(Method::at(target))
        }
    })
}

/// Runs Java code for C, which cannot be told of an exception.
#[inline]
pub(super) fn run(call: impl FnOnce(&Thread) -> Res<u64>) -> u64 {
    let t = Thread::current().unwrap_or_else(attach);
    if t.control().state() != ThreadState::Native {
        fatal_error("a function that was linked as critical has made an upcall");
    }
    roya_jni::enter(Env::of(t), |t| {
        Ok(call(t)
            .unwrap_or_else(|thrown| fatal_error(format_args!("an upcall has thrown {}", t.catch(thrown).class()))))
    })
}

/// Makes a daemon of a thread that C has started, until that thread ends.
#[cold]
fn attach() -> &'static Thread {
    extern "C" fn detach(_: *mut c_void) {
        invocation::detach(invocation::java_vm());
    }
    // Unlike a `thread_local!`, a key's destructor does not run in `exit`.
    static AT_EXIT: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: there is room for the key.
        assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(detach)) }, 0, "no thread-specific key is left");
        key
    });
    let t = invocation::attached(None, JObject::NULL, true);
    // SAFETY: the key exists, and its value only has to differ from null.
    unsafe { libc::pthread_setspecific(*AT_EXIT, std::ptr::dangling()) };
    t.unwrap_or_else(|| fatal_error("cannot attach a thread for an upcall"))
}
