//! Locks, safepoints and handshakes on real threads, with the real futexes and fences.
#![cfg(not(loom))]

use roya_stress::Object;
use roya_sync::facade::Ordering::Relaxed;
use roya_sync::{LockError, Lockable, deflate_idle, enter, exit, holds_lock, identity_hash, notify_all, sleep, wait};
use roya_threads::{Registry, StackBounds, ThreadControl};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::time::Duration;

/// Runs `body` on `count` threads, each attached to `registry`.
fn on_threads(registry: &Registry, count: usize, body: impl Fn(usize, &ThreadControl) + Sync) {
    roya_threads::register_membarrier();
    std::thread::scope(|scope| {
        for index in 0..count {
            let body = &body;
            scope.spawn(move || {
                let me = ThreadControl::new();
                // SAFETY: both outlive the detachment.
                unsafe { registry.attach(&me, std::ptr::null_mut()) }.unwrap();
                body(index, &me);
                registry.detach(&me);
            });
        }
    });
}

/// Loses updates unless its callers exclude each other.
fn racy_increment(counter: &AtomicU32, meanwhile: impl FnOnce()) {
    let value = counter.load(Relaxed);
    meanwhile();
    counter.store(value + 1, Relaxed);
}

#[test]
fn recursion_and_hashes_survive_every_state() {
    for (biased, hash_at) in [(true, 0), (true, 1), (false, 2), (true, 100), (false, 100)] {
        let (registry, object) = (Registry::default(), Object::new(biased));
        on_threads(&registry, 1, |_, me| {
            let mut hash = 0;
            for depth in 0..200 {
                if depth == hash_at {
                    hash = identity_hash(me, &object);
                }
                enter(me, &object);
                assert_eq!(registry.locks.owner(object.word().load(Relaxed)), Some((me.id(), depth + 1)));
            }
            (0..200).for_each(|_| exit(me, &object).unwrap());
            assert!(!holds_lock(me, &object));
            assert_eq!(exit(me, &object), Err(LockError::NotOwner));
            assert_eq!(wait(me, &object, None, || false), Err(LockError::NotOwner));
            assert_eq!(deflate_idle::<Object>(me), 1);
            assert!(hash > 0 && identity_hash(me, &object) == hash);
        });
    }
}

#[test]
fn random_operations_keep_exclusion_and_hashes() {
    for seed in 0..20 {
        let registry = Registry::default();
        let objects: Vec<_> =
            (0..16).map(|n| (Object::new(n % 2 == 0), AtomicU32::new(0), AtomicI32::new(0))).collect();
        let total = AtomicU32::new(0);
        on_threads(&registry, 6, |index, me| {
            let mut random = fastrand::Rng::with_seed(seed * 100 + index as u64);
            for _ in 0..1000 {
                let (object, counter, known_hash) = &objects[random.usize(..objects.len())];
                match random.u32(..100) {
                    0 => drop(deflate_idle::<Object>(me)),
                    1 => drop(registry.safepoint_if(Some(me), "test", || true, |_| ())),
                    2 => {
                        let hash = identity_hash(me, object);
                        assert!([0, hash].contains(&known_hash.swap(hash, Relaxed)), "seed {seed}");
                    }
                    choice => {
                        enter(me, object);
                        racy_increment(counter, || match choice {
                            3 => me.blocked(std::thread::yield_now),
                            _ => me.poll(),
                        });
                        match choice {
                            4 => wait(me, object, Some(Duration::from_micros(50)), || false).unwrap(),
                            5..20 => notify_all(me, object).unwrap(),
                            _ => (),
                        }
                        exit(me, object).unwrap();
                        total.fetch_add(1, Relaxed);
                    }
                }
            }
        });
        let counted: u32 = objects.iter().map(|(_, counter, _)| counter.load(Relaxed)).sum();
        assert_eq!(counted, total.into_inner(), "seed {seed}");
    }
}

#[test]
fn monitors_of_short_lived_waits_are_reused() {
    let registry = Registry::default();
    let objects: Vec<_> = (0..20_000).map(|_| Object::new(true)).collect();
    on_threads(&registry, 1, |_, me| {
        for object in &objects {
            enter(me, object);
            wait(me, object, Some(Duration::ZERO), || false).unwrap();
            exit(me, object).unwrap();
        }
    });
    assert!(registry.locks.monitor_bytes() <= 1024 * 64);
}

/// With more than half of the table busy, it fills before a deflation is due.
#[test]
fn a_full_table_gives_up_its_idle_monitors() {
    let mut registry = Registry::default();
    registry.locks = roya_sync::Locks::with_max_monitors(1500);
    let objects: Vec<_> = (0..4 * 5000).map(|_| Object::new(true)).collect();
    on_threads(&registry, 4, |index, me| {
        let (kept, passing) = objects[index * 5000..][..5000].split_at(350);
        let inflate = |object| {
            enter(me, object);
            wait(me, object, Some(Duration::ZERO), || false).unwrap();
        };
        kept.iter().for_each(inflate);
        for object in passing {
            inflate(object);
            exit(me, object).unwrap();
        }
        kept.iter().for_each(|object| exit(me, object).unwrap());
    });
}

#[test]
fn revoking_a_bias_takes_no_monitor() {
    let (registry, object) = (Registry::default(), Object::new(true));
    let (biased, revoked) = (std::sync::OnceLock::new(), std::sync::OnceLock::new());
    on_threads(&registry, 2, |index, me| {
        if index == 1 {
            me.blocked(|| biased.wait());
        }
        enter(me, &object);
        exit(me, &object).unwrap();
        [&biased, &revoked][index].set(()).unwrap();
        me.blocked(|| revoked.wait());
    });
    assert_eq!(registry.locks.monitor_bytes(), 0);
}

#[test]
fn safepoints_and_handshakes_exclude_running_code() {
    let (registry, counter, done) = (Registry::default(), AtomicU32::new(0), AtomicBool::new(false));
    let (mutator, mutations) = (std::sync::OnceLock::new(), AtomicU32::new(0));
    on_threads(&registry, 2, |index, me| {
        if index == 0 {
            mutator.set(me.id()).unwrap();
            while !done.load(Relaxed) {
                racy_increment(&counter, || ());
                mutations.fetch_add(1, Relaxed);
                me.enter_native();
                me.leave_native();
            }
        } else {
            let target = *me.blocked(|| mutator.wait());
            for _ in 0..300 {
                registry.safepoint_if(Some(me), "test", || true, |_| racy_increment(&counter, std::hint::spin_loop));
                me.handshake(target, |_| racy_increment(&counter, std::hint::spin_loop));
            }
            done.store(true, Relaxed);
        }
    });
    assert_eq!(counter.into_inner(), mutations.into_inner() + 600);
}

#[test]
fn sleep_ends_on_time_or_interrupt() {
    let (registry, interrupted, sleeper) = (Registry::default(), AtomicBool::new(false), std::sync::OnceLock::new());
    on_threads(&registry, 2, |index, me| {
        if index == 0 {
            assert_eq!(sleep(me, Duration::from_millis(1), || false), Ok(()));
            sleeper.set(me.id()).unwrap();
            assert_eq!(sleep(me, Duration::MAX, || interrupted.load(Relaxed)), Err(LockError::Interrupted));
        } else {
            let target = *me.blocked(|| sleeper.wait());
            interrupted.store(true, Relaxed);
            registry.locks.interrupt(target);
        }
    });
}

#[test]
fn spawned_thread_has_the_stack_asked_for() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let report = move || sender.send((StackBounds::current().unwrap(), &raw const sender as usize)).unwrap();
    roya_threads::spawn(3 << 20, report).unwrap();
    let (bounds, local) = receiver.recv().unwrap();
    assert!((bounds.low..bounds.high).contains(&local));
    assert!(bounds.high - bounds.low >= 3 << 20);
}

#[test]
fn reused_os_threads_run_every_body_once() {
    let (sender, receiver) = std::sync::mpsc::channel();
    for wave in 0..50 {
        for number in 0..8 {
            let sender = sender.clone();
            roya_threads::spawn(1 << 20, move || sender.send(wave * 8 + number).unwrap()).unwrap();
        }
        let mut numbers: Vec<_> = receiver.iter().take(8).collect();
        numbers.sort();
        assert_eq!(numbers, Vec::from_iter(wave * 8..wave * 8 + 8));
    }
}
