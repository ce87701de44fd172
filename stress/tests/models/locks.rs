//! The lock word and monitors.

use crate::world::{Data, World, explore};
use roya_stress::Object;
use roya_sync::facade::{AtomicBool, Ordering::Relaxed};
use roya_sync::{LockError, deflate_idle, enter, exit, identity_hash, notify, wait};
use roya_threads::ThreadControl;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub struct Shared {
    pub lock: Object,
    other: Object,
    pub guarded: Data,
    interrupted: AtomicBool,
    hash: OnceLock<i32>,
}

pub type Model = World<Shared>;

pub fn world(threads: usize, biased: bool) -> Arc<Model> {
    let shared = Shared {
        lock: Object::new(biased),
        other: Object::new(biased),
        guarded: Data::default(),
        interrupted: AtomicBool::new(false),
        hash: OnceLock::new(),
    };
    World::new(threads, shared)
}

/// Leaves the object inflated, unlocked and without a hash.
fn inflate(me: &ThreadControl, object: &Object) {
    enter(me, object);
    wait(me, object, Some(Duration::ZERO), || false).unwrap();
    exit(me, object).unwrap();
}

pub fn inflated_world(threads: usize) -> Arc<Model> {
    let world = world(threads, false);
    inflate(&world.threads[0], &world.shared.lock);
    world
}

pub fn critical_section(world: &Model, me: &ThreadControl) {
    enter(me, &world.shared.lock);
    world.shared.guarded.increment();
    me.poll();
    exit(me, &world.shared.lock).unwrap();
}

fn check_hash(world: &Model, me: &ThreadControl) {
    let hash = identity_hash(me, &world.shared.lock);
    assert_eq!(*world.shared.hash.get_or_init(|| hash), hash);
}

fn deflate(_: &Model, me: &ThreadControl) {
    deflate_idle::<Object>(me);
}

#[test]
fn thin_lock_and_inflation() {
    explore(4, || {
        let world = world(2, false);
        world.run(&[critical_section, critical_section]);
        assert_eq!(world.shared.guarded.get(), 2);
    });
}

#[test]
fn revocation_against_lock_and_unlock() {
    explore(4, || {
        let world = world(2, true);
        critical_section(&world, &world.threads[0]);
        world.run(&[critical_section, critical_section]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

/// Revoking `other` retires the owner's bias on `lock`, which both then compete for.
#[test]
fn retired_bias_against_its_owner() {
    explore(4, || {
        let world = world(2, true);
        critical_section(&world, &world.threads[0]);
        enter(&world.threads[0], &world.shared.other);
        exit(&world.threads[0], &world.shared.other).unwrap();
        world.run(&[critical_section, |world, me| {
            identity_hash(me, &world.shared.other);
            critical_section(world, me);
        }]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

#[test]
fn monitor_exit_against_parking() {
    explore(3, || {
        let world = inflated_world(2);
        world.run(&[critical_section, critical_section]);
        assert_eq!(world.shared.guarded.get(), 2);
    });
}

/// The first thread can barge in ahead of the one that it woke, which then starves and is handed the lock.
#[test]
fn barging_and_hand_off() {
    explore(3, || {
        let world = inflated_world(2);
        world.run(&[|world, me| (0..2).for_each(|_| critical_section(world, me)), critical_section]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

#[test]
fn monitor_succession() {
    explore(2, || {
        let world = inflated_world(3);
        world.run(&[critical_section, critical_section, critical_section]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

#[test]
fn hash_against_inflation() {
    explore(4, || {
        world(2, false).run(&[check_hash, |world, me| {
            critical_section(world, me);
            check_hash(world, me);
        }]);
    });
}

#[test]
fn displaced_hash_against_contention() {
    explore(4, || {
        let world = world(2, false);
        check_hash(&world, &world.threads[0]);
        world.run(&[critical_section, |world, me| {
            critical_section(world, me);
            check_hash(world, me);
        }]);
        assert_eq!(world.shared.guarded.get(), 2);
    });
}

#[test]
fn hash_against_deflation() {
    explore(4, || {
        let world = inflated_world(2);
        world.run(&[check_hash, deflate]);
        world.threads[0].leave_native();
        check_hash(&world, &world.threads[0]);
    });
}

/// The deflated monitor is then reused for another object, which a late entry must not lock.
#[test]
fn deflation_against_enter() {
    explore(4, || {
        let world = inflated_world(2);
        world.run(&[critical_section, |world, me| {
            deflate(world, me);
            inflate(me, &world.shared.other);
        }]);
        assert_eq!(world.shared.guarded.get(), 1);
    });
}

pub fn set_and_notify(world: &Model, me: &ThreadControl) {
    enter(me, &world.shared.lock);
    world.shared.guarded.increment();
    notify(me, &world.shared.lock).unwrap();
    exit(me, &world.shared.lock).unwrap();
}

fn wait_until_set(world: &Model, me: &ThreadControl) {
    enter(me, &world.shared.lock);
    if world.shared.guarded.get() == 0 {
        wait(me, &world.shared.lock, None, || false).unwrap();
    }
    assert_eq!(world.shared.guarded.get(), 1);
    exit(me, &world.shared.lock).unwrap();
}

#[test]
fn wait_against_notify() {
    explore(4, || world(2, true).run(&[wait_until_set, set_and_notify]));
}

#[test]
fn timeout_against_notify() {
    explore(2, || {
        let world = inflated_world(2);
        let timed_wait = |world: &Model, me: &ThreadControl| inflate(me, &world.shared.lock);
        world.run(&[timed_wait, set_and_notify]);
        world.threads[0].leave_native();
        assert_eq!(deflate_idle::<Object>(&world.threads[0]), 1, "the monitor is idle again");
    });
}

#[test]
fn wait_against_notify_and_interrupt() {
    explore(2, || {
        let world = inflated_world(3);
        world.run(&[
            |world, me| {
                let Shared { lock, guarded, interrupted, .. } = &world.shared;
                enter(me, lock);
                match wait(me, lock, None, || interrupted.load(Relaxed)) {
                    Ok(()) => assert_eq!(guarded.get(), 1, "returned without a notification"),
                    Err(error) => assert_eq!(error, LockError::Interrupted),
                }
                exit(me, lock).unwrap();
            },
            set_and_notify,
            |world, _| {
                world.shared.interrupted.store(true, Relaxed);
                world.registry.locks.interrupt(world.threads[0].id());
            },
        ]);
    });
}
