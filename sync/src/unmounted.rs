//! Monitors and virtual threads that are off their carriers.
//!
//! A mounted virtual thread locks under its carrier's id, so the fast paths know nothing of it. When it leaves, the
//! locks that it holds are inflated and given to the owner `UNMOUNTED`, and its next carrier takes them over.
//! If it leaves in order to wait, a [`Proxy`] sits in the monitor's queue for it:
//!
//! ```text
//! queue_to_enter --------------------> an exit wakes it --> take_woken --> resume --> it has the lock
//! queue_to_wait --> notify ----------^        ^------ loses to a barger -----'
//!              `--> timeout or interrupt ------------------------------------^
//! ```
//!
//! A proxy cannot sleep with a timeout, as a thread does that may have been missed by an exit (see `monitor`). It
//! files a doubt instead, and the thread in [`take_woken`] issues one heavy fence for all that have come in a while.

use crate::facade::{Mutex, Ordering::*, Table, heavy_fence, weakened};
use crate::locking::{Held, held, inflate};
use crate::monitor::{MISSED_EXIT_TIMEOUT, Monitor};
use crate::queue::{Seat, Waiter};
use crate::spin::yield_until;
use crate::word::{self, State};
use crate::{Event, LockError, Lockable, Locker, Locks, OwnerId};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// The owner of a monitor whose virtual thread is on no carrier.
pub(crate) const UNMOUNTED: u32 = OwnerId::LIMIT;
const MAX_PROXIES: usize = 1 << 27;
/// How long [`take_woken`] stays awake for more. Exits come in runs, and each would pay the kernel to wake it.
const LINGER: Duration = Duration::from_micros(20);

/// Stands for an unmounted thread at one monitor, until that thread has the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proxy {
    waiter: NonZeroU32,
    /// The entries beyond the first that the thread gave up in order to wait.
    recursions: u32,
    /// Whether the thread stopped waiting before it was notified.
    pub gave_up: bool,
}

pub(crate) struct Proxies {
    seats: Table<Seat>,
    books: Mutex<Books>,
    /// Signalled when `woken` or `doubted` stops being empty.
    news: Event,
}

#[derive(Default)]
struct Books {
    created: u32,
    free: Vec<NonZeroU32>,
    /// Heirs that nobody has rescheduled yet. One that is gone by then is skipped, or at worst woken for nothing.
    woken: Vec<Waiter>,
    /// The indices of monitors whose last exit may have missed a proxy, and when to look.
    doubted: Vec<u32>,
    settle_at: Option<Instant>,
}

impl Default for Proxies {
    fn default() -> Self {
        Self { seats: Table::new(MAX_PROXIES), books: Mutex::default(), news: Event::default() }
    }
}

impl Proxies {
    pub fn seat(&self, proxy: Waiter) -> &Seat {
        self.seats.get((proxy.0.get() - OwnerId::LIMIT) as usize)
    }

    pub fn wake(&self, proxy: Waiter) {
        self.books.lock().woken.push(proxy);
        self.news.signal();
    }

    fn doubt(&self, monitor: u32) {
        let mut books = self.books.lock();
        if books.doubted.last() != Some(&monitor) {
            books.doubted.push(monitor);
        }
        if books.settle_at.is_none() {
            books.settle_at = Some(Instant::now() + MISSED_EXIT_TIMEOUT);
            drop(books);
            self.news.signal();
        }
    }
}

impl Proxy {
    /// `context`, which is not 0, is what [`take_woken`] and [`Lockable::notified_unmounted`] are given.
    pub fn new(locks: &Locks, context: usize) -> Proxy {
        let proxies = locks.proxies();
        let mut books = proxies.books.lock();
        let waiter = books.free.pop().unwrap_or_else(|| {
            proxies.seats.grow_to(books.created as usize);
            books.created += 1;
            NonZeroU32::MIN.saturating_add(OwnerId::LIMIT + books.created - 2)
        });
        proxies.seat(Waiter(waiter)).context.store(context, Relaxed);
        Proxy { waiter, recursions: 0, gave_up: false }
    }

    /// Never 0.
    pub fn bits(self) -> u64 {
        u64::from(self.waiter.get()) << 33 | u64::from(self.gave_up) << 32 | u64::from(self.recursions)
    }

    pub fn from_bits(bits: u64) -> Option<Proxy> {
        Some(Proxy {
            waiter: NonZeroU32::new((bits >> 33) as u32)?,
            recursions: bits as u32,
            gave_up: bits >> 32 & 1 != 0,
        })
    }

    /// Ends a proxy that is in no queue. Returns its context, which is not used again.
    pub fn free(self, locks: &Locks) -> usize {
        let mut books = locks.proxies().books.lock();
        books.free.push(self.waiter);
        locks.seat(Waiter(self.waiter)).context.swap(0, Relaxed)
    }
}

fn monitor_of<'a>(locks: &'a Locks, object: &impl Lockable) -> Option<(u32, &'a Monitor)> {
    // Acquire: pairs with `Spare::install`, for the monitor.
    let State::Inflated(index) = word::decode(object.word().load(Acquire)) else { return None };
    Some((index, locks.monitor(index)))
}

/// Moves a lock that the thread holds into a monitor, where it stays while it is held. May reach a safepoint.
pub fn inflate_held(thread: &impl Locker, object: &impl Lockable) -> Result<(), LockError> {
    while let Held::InWord { .. } = held(thread, object)? {
        inflate(thread, object);
    }
    Ok(())
}

/// Takes an inflated lock from the carrier, if that holds it. This and all below reach no safepoint, but `take_woken`.
pub fn unmount_lock(thread: &impl Locker, object: &impl Lockable) {
    if let Ok(Held::InMonitor(monitor)) = held(thread, object) {
        monitor.owner.store(UNMOUNTED, Relaxed);
    }
}

/// Gives the carrier a lock that its virtual thread holds. The scheduler has ordered the two carriers.
pub fn mount_lock(thread: &impl Locker, object: &impl Lockable) {
    let (_, monitor) = monitor_of(thread.locks(), object).expect("a held monitor is not deflated");
    monitor.owner.store(thread.lock_words().id().get(), Relaxed);
}

/// Queues for a lock that [`try_enter`](crate::try_enter) has failed to take. False if it is worth another try.
pub fn queue_to_enter(thread: &impl Locker, object: &impl Lockable, proxy: Proxy) -> bool {
    let locks = thread.locks();
    let Some((index, monitor)) = monitor_of(locks, object) else { return false };
    let Ok(unfenced) = monitor.join(locks, Waiter(proxy.waiter)) else { return false };
    after_queueing(locks, index, unfenced);
    true
}

/// An exit that came before the proxy was queued has woken nobody, and one that is in progress may miss it.
fn after_queueing(locks: &Locks, index: u32, unfenced: bool) {
    locks.monitor(index).wake_if_free(locks);
    if unfenced && !weakened("proxy-doubt") {
        locks.proxies().doubt(index);
    }
}

/// Joins the wait set of a lock that the thread holds inflated, and releases it.
pub fn queue_to_wait(thread: &impl Locker, object: &impl Lockable, proxy: &mut Proxy) {
    let Ok(Held::InMonitor(monitor)) = held(thread, object) else { unreachable!("the lock is held and inflated") };
    proxy.recursions = monitor.release_to_wait(thread.locks(), thread.lock_words().id(), Waiter(proxy.waiter));
}

/// Tries to take the lock for a proxy whose thread has a carrier again. If not, the proxy is queued to enter.
pub fn resume(thread: &impl Locker, object: &impl Lockable, proxy: &mut Proxy) -> bool {
    let (locks, me, waiter) = (thread.locks(), thread.lock_words().id(), Waiter(proxy.waiter));
    let (index, monitor) = monitor_of(locks, object).expect("a monitor with users is not deflated");
    let (gave_up, unfenced) = monitor.stop_waiting(locks, waiter);
    proxy.gave_up |= gave_up;
    if monitor.acquire_promptly(me) {
        monitor.leave_queue(locks, waiter);
        monitor.recursions.store(proxy.recursions, Relaxed);
        return true;
    }
    after_queueing(locks, index, unfenced | monitor.requeue_heir(locks, waiter));
    false
}

/// Blocks until exits have woken proxies, and gives their contexts to `reschedule`, which must reach no safepoint.
pub fn take_woken(thread: &impl Locker, mut reschedule: impl FnMut(usize)) {
    let (locks, proxies) = (thread.locks(), thread.locks().proxies());
    loop {
        let ticket = proxies.news.ticket();
        let mut books = proxies.books.lock();
        if books.settle_at.take_if(|time| *time <= Instant::now()).is_some() {
            let doubted = std::mem::take(&mut books.doubted);
            drop(books);
            // Without it an exit could miss `wake` while we miss the exit, and the proxy would wait for ever.
            heavy_fence();
            doubted.into_iter().for_each(|index| locks.monitor(index).wake_if_free(locks));
        } else if books.woken.is_empty() {
            let deadline = books.settle_at;
            drop(books);
            thread.blocked(|| {
                if !yield_until(LINGER, || proxies.news.ticket() != ticket) {
                    proxies.news.wait(ticket, deadline);
                }
            });
        } else {
            let contexts = books.woken.drain(..).map(|proxy| proxies.seat(proxy).context.load(Relaxed));
            return contexts.filter(|&context| context != 0).for_each(&mut reschedule);
        }
    }
}
