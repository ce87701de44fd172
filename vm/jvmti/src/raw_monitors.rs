//! The recursive locks that agents use among their own threads. A wait may end spuriously, and ignores interrupts.

use std::ptr::NonNull;
use std::thread::{ThreadId, current};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use roya_jdk::suspension;

use crate::call::{Error, Out, Outcome, Text, functions, running};

/// The owner, and how many times it has entered.
type Holder = Option<(ThreadId, u32)>;

#[derive(Default)]
pub struct RawMonitor {
    holder: Mutex<Holder>,
    released: Condvar,
    notified: Condvar,
}

impl RawMonitor {
    fn acquire(&self, count: u32) {
        loop {
            let mut holder = self.holder.lock();
            self.released.wait_while(&mut holder, |holder| holder.is_some());
            *holder = Some((current().id(), count));
            drop(holder);
            // A debugger that suspends a thread counts on it to take no further lock.
            if running(|t| Ok(suspension::must_stop(t))) != Ok(true) {
                return;
            }
            self.release(&mut self.holder.lock());
            _ = running(|t| {
                suspension::wait_while_suspended(t);
                Ok(())
            });
        }
    }

    fn release(&self, holder: &mut Holder) {
        *holder = None;
        self.released.notify_one();
    }
}

/// The monitor, locked, and how many times the calling thread has entered it.
fn owned(monitor: Option<&RawMonitor>) -> Outcome<(&RawMonitor, MutexGuard<'_, Holder>, u32)> {
    let monitor = monitor.ok_or(Error::InvalidMonitor)?;
    let holder = monitor.holder.lock();
    let (_, count) = holder.filter(|&(owner, _)| owner == current().id()).ok_or(Error::NotMonitorOwner)?;
    Ok((monitor, holder, count))
}

functions! {
    fn create(_, _name: Text, result: Out<Box<RawMonitor>>) {
        result.set(Box::default())
    }

    fn destroy(_, monitor: Option<NonNull<RawMonitor>>) {
        let monitor = monitor.ok_or(Error::InvalidMonitor)?;
        // SAFETY: it came from `create`, and has not been destroyed.
        if unsafe { monitor.as_ref() }.holder.lock().is_some_and(|(owner, _)| owner != current().id()) {
            return Err(Error::NotMonitorOwner);
        }
        // SAFETY: no other thread holds it, and the agent owes that none will use it again.
        drop(unsafe { Box::from_raw(monitor.as_ptr()) });
        Ok(())
    }

    fn enter(_, monitor: Option<&RawMonitor>) {
        match owned(monitor) {
            Ok((_, mut holder, count)) => *holder = Some((current().id(), count + 1)),
            Err(_) => monitor.ok_or(Error::InvalidMonitor)?.acquire(1),
        }
        Ok(())
    }

    fn exit(_, monitor: Option<&RawMonitor>) {
        match owned(monitor)? {
            (monitor, mut holder, 1) => monitor.release(&mut holder),
            (_, mut holder, count) => *holder = Some((current().id(), count - 1)),
        }
        Ok(())
    }

    fn wait(_, monitor: Option<&RawMonitor>, millis: i64) {
        let (monitor, mut holder, count) = owned(monitor)?;
        monitor.release(&mut holder);
        match u64::try_from(millis) {
            Ok(millis @ 1..) => _ = monitor.notified.wait_for(&mut holder, Duration::from_millis(millis)),
            _ => monitor.notified.wait(&mut holder),
        }
        drop(holder);
        monitor.acquire(count);
        Ok(())
    }

    fn notify(_, monitor: Option<&RawMonitor>) {
        owned(monitor).map(|(monitor, ..)| _ = monitor.notified.notify_one())
    }

    fn notify_all(_, monitor: Option<&RawMonitor>) {
        owned(monitor).map(|(monitor, ..)| _ = monitor.notified.notify_all())
    }
}
