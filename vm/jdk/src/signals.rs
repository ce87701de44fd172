//! Signals that Java code handles. The handler only counts them; a Java thread does the rest.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPIPE, SIGQUIT, SIGSEGV, SIGTERM, SIGXFSZ};
use roya_runtime::{Res, Thread};

use crate::services::services;
use crate::threads;

/// By number, from 1.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// What `Signal.handle0` passes, beside `SIG_DFL` and `SIG_IGN`, to have `Signal.dispatch` called.
const DISPATCH: usize = 2;
const REFUSED: usize = usize::MAX;

/// Arrivals of each signal that have not been dispatched.
static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; _];
/// A futex that counts all arrivals.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);

fn futex(operation: c_int, value: u32) {
    // SAFETY: the word is static, and there is no timeout. `errno` is kept for the code that a signal interrupted.
    unsafe {
        let errno = *libc::__errno_location();
        libc::syscall(libc::SYS_futex, ARRIVALS.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, 0usize);
        *libc::__errno_location() = errno;
    }
}

extern "C" fn note_arrival(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, Ordering::Relaxed);
    // Release: pairs with the acquire in `dispatch`, and publishes the count above.
    ARRIVALS.fetch_add(1, Ordering::Release);
    futex(libc::FUTEX_WAKE, 1);
}

/// Unlike `SIG_IGN`, this is not inherited by child processes.
extern "C" fn do_nothing(_: c_int) {}

/// Sets or only reads a signal's handler, and returns the old one.
pub fn exchange_handler(signal: c_int, handler: Option<usize>) -> Option<libc::sigaction> {
    // SAFETY: the structures are plain data, and callers pass a handler or one of the special values.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        new.sa_sigaction = handler.unwrap_or(SIG_DFL);
        new.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old)
    }
}

fn is_reduced() -> bool {
    roya_options::options().runtime.reduce_signal_usage
}

/// A step of booting.
pub(crate) fn start(t: &Thread) -> Res<()> {
    for signal in [SIGPIPE, SIGXFSZ] {
        exchange_handler(signal, Some(do_nothing as *const () as usize));
    }
    if is_reduced() {
        return Ok(());
    }
    exchange_handler(SIGQUIT, Some(note_arrival as *const () as usize));
    threads::start_daemon(t, "Signal Dispatcher", dispatch)
}

fn dispatch(t: &Thread) -> Res<()> {
    // A JVM that starts another leaves SIGQUIT blocked in it.
    // SAFETY: the set is plain data.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        [SIGQUIT, SIGHUP, SIGINT, SIGTERM].into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
    loop {
        // Acquire: pairs with `note_arrival`.
        let seen = ARRIVALS.load(Ordering::Acquire);
        for (signal, pending) in (0..).zip(&PENDING) {
            for _ in 0..pending.swap(0, Ordering::Relaxed) {
                t.scope(|| {
                    if let Err(thrown) = deliver(t, signal) {
                        roya_log::errln!("roya: {} while handling signal {signal}", t.catch(thrown).class());
                    }
                });
            }
        }
        t.control().blocked(|| futex(libc::FUTEX_WAIT, seen));
    }
}

fn deliver(t: &Thread, signal: c_int) -> Res<()> {
    match signal {
        SIGQUIT => services().quit_signalled(t),
        _ => t.invoke_static(t.boot_class("jdk/internal/misc/Signal")?, "dispatch", "(I)V", &[signal.into()]).map(drop),
    }
}

pub(crate) fn name(signal: c_int) -> &'static str {
    NAMES.split_whitespace().nth(signal as usize - 1).unwrap_or("RT")
}

/// Whether a signal would start the shutdown, but is not to be handled: under `-Xrs`, or under `nohup`.
fn is_left_alone(signal: c_int) -> bool {
    [SIGHUP, SIGINT, SIGTERM].contains(&signal)
        && (is_reduced() || exchange_handler(signal, None).is_some_and(|old| old.sa_sigaction == SIG_IGN))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: libjava passes a string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    NAMES
        .split_whitespace()
        .position(|known| known == name.trim_start_matches("SIG"))
        .map_or(-1, |index| index as c_int + 1)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: usize) -> usize {
    let ours = note_arrival as *const () as usize;
    match signal {
        SIGSEGV | SIGBUS | SIGFPE | SIGILL | SIGQUIT => REFUSED,
        _ if is_left_alone(signal) => {
            if is_reduced() {
                REFUSED
            } else {
                SIG_IGN
            }
        }
        _ => exchange_handler(signal, Some(if handler == DISPATCH { ours } else { handler }))
            .map_or(REFUSED, |old| if old.sa_sigaction == ours { DISPATCH } else { old.sa_sigaction }),
    }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    // SAFETY: raise has no preconditions.
    !is_left_alone(signal) && unsafe { libc::raise(signal) } == 0
}
