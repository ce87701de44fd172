//! `-Xlog:safepoint` and `-XX:+SafepointTimeout`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use roya_log::{enabled, log};
use roya_runtime::{Thread, vm};
use roya_threads::{SafepointObserver, Stopped, ThreadControl};

use crate::threads::{describe_frame, name_of};

#[derive(Default)]
struct Reporter {
    /// The uptime at the end of the last safepoint, in nanoseconds.
    last_end: AtomicU64,
}

pub fn observe() {
    roya_threads::registry().observe_safepoints(Box::new(Reporter::default()));
}

fn thread_name(control: &ThreadControl) -> String {
    let name = Thread::of_control(control).and_then(Thread::object).map_or("VM thread".into(), name_of);
    format!("\"{name}\" nid={:#x}", control.os.tid())
}

impl SafepointObserver for Reporter {
    fn timeout(&self) -> Option<Duration> {
        let flags = &vm().options.threads;
        flags.safepoint_timeout.then(|| Duration::from_millis(flags.safepoint_timeout_delay))
    }

    fn timed_out(&self, name: &'static str, missing: &[&ThreadControl]) {
        let names: Vec<_> = missing.iter().map(|thread| thread_name(thread)).collect();
        log!(Warning, [Safepoint], "Timed out waiting for safepoint \"{name}\". Still running: {}", names.join(", "));
    }

    fn finished(&self, stopped: &Stopped<'_>, operation_time: Duration) {
        if !enabled!(Info, [Safepoint]) {
            return;
        }
        let (name, reaching, inside) = (stopped.name, stopped.time_to_safepoint.as_nanos(), operation_time.as_nanos());
        let (total, now) = (reaching + inside, roya_log::uptime().as_nanos());
        let since_last = now.saturating_sub(total + u128::from(self.last_end.swap(now as u64, Relaxed)));
        let last = stopped.last_to_arrive.map_or(String::new(), |control| {
            let frame = Thread::of_control(control).and_then(|thread| thread.activations().next());
            let place = frame.map_or(String::new(), |frame| format!(" in {}", describe_frame(frame)));
            format!(", Last to arrive: {}{place}", thread_name(control))
        });
        log!(
            Info,
            [Safepoint],
            "Safepoint \"{name}\", Time since last: {since_last} ns, Reaching safepoint: {reaching} ns, \
             At safepoint: {inside} ns, Total: {total} ns{last}"
        );
    }
}
