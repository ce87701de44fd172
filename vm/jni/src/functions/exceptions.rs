//! Throwing and catching. The functions that see the pending exception avoid `enter`, which sets it aside.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use roya_runtime::{ClassRef, Local, Value, strings};

use super::strings::string_from_c;
use crate::{Env, JObject, entries};

entries! {
    fn new_exception(t, class: ClassRef, message: Option<&CStr>) -> Local {
        let descriptor = if message.is_some() { "(Ljava/lang/String;)V" } else { "()V" };
        let message = message.map(|message| string_from_c(t, message).map(Value::from)).transpose()?;
        t.construct(class, descriptor, message.as_slice())
    }
}

pub(super) extern "C" fn throw(env: Env, exception: JObject) -> i32 {
    env.running(|t| t.scope(|| exception.resolve(t).map(|exception| t.throw_object(exception)).map_or(-1, |_| 0)))
}

pub(super) unsafe extern "C" fn throw_new(env: Env, class: JObject, message: *const c_char) -> i32 {
    // SAFETY: C vouches for the arguments.
    let exception = unsafe { new_exception(env, class, message) };
    let status = throw(env, exception);
    super::objects::delete_local_ref(env, exception);
    status
}

pub(super) extern "C" fn exception_occurred(env: Env) -> JObject {
    env.running(|t| JObject::local(t, t.block.pending_exception.get()))
}

pub(super) extern "C" fn exception_check(env: Env) -> bool {
    // SAFETY: the cell is a word. A collection may move the exception meanwhile, but never clears it.
    unsafe { AtomicUsize::from_ptr(env.thread().block.pending_exception.as_ptr().cast()) }.load(Ordering::Relaxed) != 0
}

pub(super) extern "C" fn exception_clear(env: Env) {
    env.running(|t| t.clear_exception());
}

pub(super) extern "C" fn exception_describe(env: Env) {
    env.running(|t| {
        t.scope(|| {
            let exception = t.take_exception()?;
            let name = t.invoke("getName", "()Ljava/lang/String;", &[t.object().into()]).ok()?.obj()?;
            roya_log::write_now(true, format_args!("Exception in thread \"{}\" ", strings::to_rust(name)));
            t.invoke("printStackTrace", "()V", &[exception.into()]).ok().map(drop)
        });
        t.clear_exception();
    });
}

entries! {
    pub(super) fn fatal_error(_, message: &CStr) -> () {
        crate::fatal_error(message.to_string_lossy())
    }
}
