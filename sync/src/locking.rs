//! The slow paths of `monitorenter`, `monitorexit`, `wait`, `notify` and `identityHashCode`.
//! Each handles every state of the [lock word](crate::word), so the fast paths are optional.

use crate::deflation::Spare;
use crate::facade::{AtomicU32, Ordering::*, ordered, weakened, yield_now};
use crate::monitor::{Deflated, Monitor};
use crate::parker::deadline_after;
use crate::spin::back_off_until;
use crate::word::{self, COUNT_ONE, DISPLACED, DISPLACING, FRESH, MAX_COUNT, MAX_GENERATION, NEUTRAL, State, THIN};
use crate::{LockWords, Lockable, Locker, Locks, OwnerId};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

const THIN_SPINS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockError {
    /// `IllegalMonitorStateException`.
    NotOwner,
    /// `InterruptedException`. The caller clears the interrupt status.
    Interrupted,
}

/// Reads the word. An unlocked bias that its owner has retired counts as free.
#[inline]
fn load(locks: &Locks, header: &AtomicU32) -> (u32, State) {
    // Acquire: pairs with `Spare::install`, for the monitor.
    let word = header.load(Acquire);
    match word::decode(word) {
        // Acquire: pairs with `retire_biases`, after which the owner's plain stores are over.
        State::Owned { owner, generation, count: 0 } if generation < locks.slot(owner).generation.load(Acquire) => {
            (word, State::Free)
        }
        state => (word, state),
    }
}

/// Locks the object. May reach a safepoint.
pub fn enter<O: Lockable>(thread: &impl Locker, object: &O) {
    while let Some(monitor) = contend(thread, object) {
        match monitor.block_to_enter(thread, object) {
            Ok(()) => return,
            Err(Deflated) => yield_now(),
        }
    }
}

/// Locks the object, unless the thread would have to queue. May reach a safepoint.
pub fn try_enter(thread: &impl Locker, object: &impl Lockable) -> bool {
    contend(thread, object).is_none()
}

/// Locks the object, or returns the monitor to queue at.
#[inline]
fn contend<'a, O: Lockable>(thread: &'a impl Locker, object: &O) -> Option<&'a Monitor> {
    let (locks, words) = (thread.locks(), thread.lock_words());
    let me = words.id();
    let mut contended = false;
    loop {
        let (word, state) = load(locks, object.word());
        match state {
            State::Free if !contended => {
                let locked = words.bias.load(Relaxed) | word & THIN | object.class_bias().tag() | COUNT_ONE;
                // Acquire: pairs with the store in `exit`, for the guarded data.
                if object.word().compare_exchange(word, locked, Acquire, Relaxed).is_ok() {
                    return None;
                }
            }
            State::Hashed(_) if !contended && locks.slot(me).displaced.load(Relaxed) == 0 => {
                let locked = words.bias.load(Relaxed) | DISPLACING;
                // Acquire: as above.
                if object.word().compare_exchange(word, locked, Acquire, Relaxed).is_ok() {
                    locks.slot(me).displaced.store(word, Relaxed);
                    return None;
                }
            }
            State::Owned { owner, count, generation }
                if owner == me && count < MAX_COUNT && generation != DISPLACED =>
            {
                object.word().store(word + COUNT_ONE, Relaxed);
                return None;
            }
            State::Owned { owner, count, .. } if owner != me => {
                let thin = word & THIN != 0;
                let is_released =
                    || matches!(word::decode(object.word().load(Relaxed)), State::Free | State::Hashed(_));
                if !(thin && back_off_until(THIN_SPINS, is_released)) {
                    take_from(thread, object, owner, count > 0);
                    // Only a monitor has a queue, without which we could lose every race.
                    contended |= thin;
                }
            }
            State::Inflated(index) => return Some(locks.monitor(index)).filter(|monitor| !monitor.try_enter(me)),
            _ if inflate(thread, object) => return None,
            _ => {}
        }
    }
}

/// Tries once to inflate a word that names no other thread. If the lock was free, the thread takes it, and only then
/// is the result true. May reach a safepoint.
pub(crate) fn inflate<O: Lockable>(thread: &impl Locker, object: &O) -> bool {
    let (locks, me) = (thread.locks(), thread.lock_words().id());
    let spare = Spare::new(thread, object);
    let (word, state) = load(locks, object.word());
    let count = match state {
        State::Free | State::Hashed(_) => Some(0),
        State::Owned { owner, count, .. } if owner == me => Some(count),
        _ => None,
    };
    let installed = count.filter(|&count| spare.install(locks, object, word, me, count.max(1)));
    if installed.is_none() {
        spare.abandon::<O>(locks);
    }
    installed == Some(0)
}

/// Removes `owner` from the word, in a handshake: a held lock is inflated, and an unheld bias is revoked.
fn take_from<O: Lockable>(thread: &impl Locker, object: &O, owner: OwnerId, seems_held: bool) {
    let locks = thread.locks();
    let spare = seems_held.then(|| Spare::new(thread, object));
    let (installed, needs_spare) = (AtomicBool::new(false), AtomicBool::new(false));
    let operation = |stopped: Option<&LockWords>| {
        let (word, State::Owned { owner: current, count, .. }) = load(locks, object.word()) else { return };
        if current != owner {
            return;
        }
        if count > 0 {
            let Some(spare) = &spare else { return needs_spare.store(true, Relaxed) };
            installed.store(spare.install(locks, object, word, owner, count), Relaxed);
        } else {
            // A thread that has exited says nothing about how the object will be shared.
            // Release: passes on what the owner wrote under the lock, which the handshake acquired.
            object.word().store(if stopped.is_some() { NEUTRAL } else { FRESH }, Release);
        }
        if let Some(words) = stopped.filter(|_| word & THIN == 0) {
            object.class_bias().record_revocation();
            if !object.class_bias().is_biased() {
                retire_biases(locks, words);
            }
        }
    };
    if weakened("revocation-handshake") {
        operation(None);
    } else {
        thread.stop_owner(owner, &operation);
    }
    match spare {
        Some(spare) if !installed.into_inner() => spare.abandon::<O>(locks),
        None if needs_spare.into_inner() => take_from(thread, object, owner, true),
        _ => {}
    }
}

/// Gives up all the biases of a stopped thread at once, so that the many objects it may have
/// handed on need no handshake each. Those that it still uses cost it one compare-and-swap.
fn retire_biases(locks: &Locks, words: &LockWords) {
    let generation = &locks.slot(words.id()).generation;
    let next = generation.load(Relaxed) + 1;
    if next <= MAX_GENERATION {
        words.bias.store(word::biased(words.id(), next), Relaxed);
        // Release: pairs with `load`.
        generation.store(next, Release);
    }
}

/// How the current thread holds a lock.
pub(crate) enum Held<'a> {
    InWord { word: u32, count: u32, generation: u32 },
    InMonitor(&'a Monitor),
}

#[inline]
pub(crate) fn held<'a>(thread: &'a impl Locker, object: &impl Lockable) -> Result<Held<'a>, LockError> {
    let (locks, me) = (thread.locks(), thread.lock_words().id());
    // Acquire: as in `load`.
    let word = object.word().load(Acquire);
    match word::decode(word) {
        State::Owned { owner, count, generation } if owner == me && count > 0 => {
            Ok(Held::InWord { word, count, generation })
        }
        State::Inflated(index) if locks.monitor(index).is_held_by(me) => Ok(Held::InMonitor(locks.monitor(index))),
        _ => Err(LockError::NotOwner),
    }
}

/// Unlocks the object once. Never reaches a safepoint.
pub fn exit(thread: &impl Locker, object: &impl Lockable) -> Result<(), LockError> {
    match held(thread, object)? {
        Held::InWord { word, count, generation } => {
            let unlocked = match generation {
                DISPLACED => thread.locks().take_displaced(thread.lock_words().id()),
                _ if count == 1 && word & THIN != 0 => NEUTRAL,
                _ => word - COUNT_ONE,
            };
            // Release: pairs with the exchange that next takes the lock.
            object.word().store(unlocked, ordered("thin-release", Release));
        }
        Held::InMonitor(monitor) => monitor.exit(thread.locks(), thread.lock_words().id()),
    }
    Ok(())
}

/// `Thread.holdsLock`. Never reaches a safepoint.
pub fn holds_lock(thread: &impl Locker, object: &impl Lockable) -> bool {
    held(thread, object).is_ok()
}

/// `Object.wait`. `interrupted` reads the thread's interrupt status, and is called while it runs.
pub fn wait(
    thread: &impl Locker,
    object: &impl Lockable,
    timeout: Option<Duration>,
    interrupted: impl Fn() -> bool,
) -> Result<(), LockError> {
    loop {
        match held(thread, object)? {
            _ if interrupted() => return Err(LockError::Interrupted),
            Held::InWord { .. } => _ = inflate(thread, object),
            Held::InMonitor(monitor) => return monitor.wait(thread, object, deadline_after(timeout), interrupted),
        }
    }
}

/// `Object.notify`. Never reaches a safepoint.
pub fn notify(thread: &impl Locker, object: &impl Lockable) -> Result<(), LockError> {
    notify_up_to(thread, object, 1)
}

/// `Object.notifyAll`. Never reaches a safepoint.
pub fn notify_all(thread: &impl Locker, object: &impl Lockable) -> Result<(), LockError> {
    notify_up_to(thread, object, usize::MAX)
}

fn notify_up_to(thread: &impl Locker, object: &impl Lockable, limit: usize) -> Result<(), LockError> {
    // Waiting inflates, so a lock that is still in the word has no waiters.
    if let Held::InMonitor(monitor) = held(thread, object)? {
        monitor.notify(thread.locks(), object, limit);
    }
    Ok(())
}

/// The object's positive identity hash, chosen on first use. May reach a safepoint.
pub fn identity_hash(thread: &impl Locker, object: &impl Lockable) -> i32 {
    let (locks, me) = (thread.locks(), thread.lock_words().id());
    loop {
        if let Some(hash) = try_identity_hash(thread, object.word()) {
            return hash;
        }
        match load(locks, object.word()).1 {
            State::Owned { owner, count, .. } if owner != me => take_from(thread, object, owner, count > 0),
            State::Owned { .. } => _ = inflate(thread, object),
            State::Inflated(_) => yield_now(),
            State::Free | State::Hashed(_) => {}
        }
    }
}

/// The identity hash of the object with this lock word, unless that takes a handshake, a new monitor or another try.
/// Never reaches a safepoint.
#[inline]
pub fn try_identity_hash(thread: &impl Locker, header: &AtomicU32) -> Option<i32> {
    let (locks, me) = (thread.locks(), thread.lock_words().id());
    let hash = match load(locks, header) {
        (_, State::Hashed(hash)) => hash,
        (_, State::Owned { owner, .. }) if owner != me => return None,
        (word, State::Free | State::Owned { count: 0, .. }) => {
            let hash = locks.next_hash(me);
            // Acquires the last unlock, and releases it to the next thread that locks.
            header.compare_exchange(word, word::hashed(hash), AcqRel, Relaxed).ok()?;
            hash
        }
        (_, State::Owned { generation: DISPLACED, .. }) => word::hash_of(locks.slot(me).displaced.load(Relaxed)),
        (_, State::Owned { .. }) => return None,
        (_, State::Inflated(index)) => locks.monitor(index).hash_or_insert(|| locks.next_hash(me)).ok()?,
    };
    Some(hash as i32)
}
