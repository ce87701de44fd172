//! Crossing between the native and the running state.

use std::fmt::Display;

use roya_runtime::{Res, Thread};

use crate::IntoC;

/// A `JNIEnv*`, which C code got from us on this thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(*mut usize);

impl Env {
    pub fn of(t: &Thread) -> Env {
        Env(t.jni_env.as_ptr())
    }

    #[inline]
    pub(crate) fn thread<'a>(self) -> &'a Thread {
        // SAFETY: every `Env` came from `of`, and is valid while its thread is attached.
        unsafe { Thread::of_env(self.0) }
    }

    /// Runs `work` in the running state, and does nothing else for it.
    #[inline]
    pub(crate) fn running<R>(self, work: impl FnOnce(&Thread) -> R) -> R {
        let t = self.thread();
        t.control().leave_native();
        let result = work(t);
        t.control().enter_native();
        result
    }
}

/// Runs the body of a function that C has called. Of its handles only the result survives, as a local reference.
/// An exception that was pending is set aside meanwhile.
#[inline]
pub fn enter<R: IntoC>(env: Env, body: impl FnOnce(&Thread) -> Res<R>) -> R::C {
    env.running(|t| {
        let mark = t.mark_handles();
        let earlier = t.take_exception();
        match body(t) {
            Ok(result) => {
                earlier.map(|exception| t.throw_object(exception));
                result.into_c(t, mark)
            }
            Err(_) => {
                t.release_handles(mark);
                R::FAILURE
            }
        }
    })
}

/// Calls C code from the running state, in a local frame of its own. Handles that it makes last until the
/// caller's scope ends, and it may leave an exception pending.
#[inline]
pub fn in_native<R>(t: &Thread, call: impl FnOnce(Env) -> R) -> R {
    let outer = t.open_native_frame();
    t.control().enter_native();
    let result = call(Env::of(t));
    t.control().leave_native();
    t.close_native_frame(outer);
    result
}

/// Ends the process with a crash report.
pub fn fatal_error(message: impl Display) -> ! {
    panic!("FATAL ERROR in native method: {message}")
}

/// Defines C functions whose first argument is a `JNIEnv*`, written as `fn name(t, argument: Type) -> Type { .. }`.
/// The types are [`FromC`](crate::FromC) and [`IntoC`]; the body gets the thread, and returns a `Res`.
#[macro_export]
macro_rules! entries {
    ($($(#[$meta:meta])* $visibility:vis fn $name:ident($t:tt $(, $argument:ident: $type:ty)* $(,)?) -> $result:ty $body:block)+) => {$(
        $(#[$meta])*
        $visibility unsafe extern "C" fn $name(
            env: $crate::Env $(, $argument: <$type as $crate::FromC>::C)*
        ) -> <$result as $crate::IntoC>::C {
            $crate::enter(env, |thread| -> $crate::Res<$result> {
                // SAFETY: the C caller owes what JNI asks of each argument.
                $(let $argument = unsafe { <$type as $crate::FromC>::from_c(thread, $argument) }?;)*
                let $t = thread;
                $body
            })
        }
    )+};
}

/// [`entries!`] that are exported for the JDK's libraries.
#[macro_export]
macro_rules! jvm_entries {
    ($($(#[$meta:meta])* fn $name:ident $arguments:tt -> $result:ty $body:block)+) => {
        $crate::entries! { $($(#[$meta])* #[unsafe(no_mangle)] fn $name $arguments -> $result $body)+ }
    };
}
