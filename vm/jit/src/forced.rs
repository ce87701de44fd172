//! Deoptimisation that nothing calls for, to test it.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use roya_options::options;
use roya_runtime::Thread;

use crate::invalidate::redirect;

const STACK_BYTES: usize = 256 << 10;

/// The walk stays short, so that deep recursion does not make it quadratic.
fn deoptimize_top_frames(t: &Thread) {
    redirect(t.resident_frames().take(64), |_| true);
}

/// A chance for `-XX:DeoptimizeEvery`. With that flag every poll fires, and so is a chance too.
pub(crate) fn chance(t: &Thread) {
    static CHANCES: AtomicU32 = AtomicU32::new(1);
    static TIMER: Once = Once::new();
    let flags = &options().jit;
    if flags.deoptimize_every != 0 {
        t.control().request_attention();
        if CHANCES.fetch_add(1, Ordering::Relaxed).is_multiple_of(flags.deoptimize_every) {
            deoptimize_top_frames(t);
        }
    }
    if flags.deoptimize_interval != 0 {
        TIMER.call_once(|| roya_threads::spawn(STACK_BYTES, run_timer).expect("no thread for DeoptimizeInterval"));
    }
}

fn run_timer() {
    let interval = Duration::from_micros(options().jit.deoptimize_interval.into());
    roya_threads::run_attached(|control| {
        loop {
            control.blocked(|| std::thread::sleep(interval));
            roya_threads::handshake_all(|control| _ = Thread::of_control(control).map(deoptimize_top_frames));
        }
    })
}
