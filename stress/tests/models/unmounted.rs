//! Monitors whose owners and waiters are virtual threads that leave their carriers.

use crate::locks::{Model, critical_section, inflated_world, set_and_notify, world};
use crate::world::explore;
use roya_sync::unmounted::*;
use roya_sync::{Locker, Proxy, deflate_idle, enter, exit, try_enter};
use roya_threads::ThreadControl;

const CONTEXT: usize = 7;

/// The thread stands in for the unblocker and then for the next carrier.
fn resume_when_woken(world: &Model, me: &ThreadControl, mut proxy: Proxy) -> Proxy {
    loop {
        take_woken(me, |context| assert_eq!(context, CONTEXT));
        if resume(me, &world.shared.lock, &mut proxy) {
            assert_eq!(proxy.free(me.locks()), CONTEXT);
            return proxy;
        }
    }
}

fn unmounting_section(world: &Model, me: &ThreadControl) {
    if !try_enter(me, &world.shared.lock) {
        let proxy = Proxy::new(me.locks(), CONTEXT);
        assert!(queue_to_enter(me, &world.shared.lock, proxy));
        resume_when_woken(world, me, proxy);
    }
    world.shared.guarded.increment();
    exit(me, &world.shared.lock).unwrap();
}

/// The first thread can also barge in ahead of the proxy that it woke.
#[test]
fn monitor_exit_against_a_proxy() {
    explore(3, || {
        let world = inflated_world(2);
        world.run(&[|world, me| (0..2).for_each(|_| critical_section(world, me)), unmounting_section]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

#[test]
fn a_thread_and_a_proxy_queue_together() {
    explore(2, || {
        let world = inflated_world(3);
        world.run(&[critical_section, critical_section, unmounting_section]);
        assert_eq!(world.shared.guarded.get(), 3);
    });
}

#[test]
fn a_held_lock_leaves_its_carrier() {
    explore(3, || {
        let world = world(2, true);
        let travel = |world: &Model, me: &ThreadControl| {
            let lock = &world.shared.lock;
            enter(me, lock);
            inflate_held(me, lock).unwrap();
            unmount_lock(me, lock);
            assert!(exit(me, lock).is_err(), "the carrier does not hold it");
            deflate_idle::<roya_stress::Object>(me);
            mount_lock(me, lock);
            world.shared.guarded.increment();
            exit(me, lock).unwrap();
        };
        world.run(&[travel, critical_section]);
        assert_eq!(world.shared.guarded.get(), 2);
    });
}

/// Waits with two entries. With `times_out`, the thread is scheduled once without having been woken.
fn unmounted_wait(world: &Model, me: &ThreadControl, times_out: bool) {
    let lock = &world.shared.lock;
    (0..2).for_each(|_| enter(me, lock));
    if world.shared.guarded.get() == 0 {
        let mut proxy = Proxy::new(me.locks(), CONTEXT);
        queue_to_wait(me, lock, &mut proxy);
        if !(times_out && resume(me, lock, &mut proxy)) {
            proxy = resume_when_woken(world, me, proxy);
        }
        assert!(if proxy.gave_up { times_out } else { world.shared.guarded.get() == 1 });
    }
    (0..2).for_each(|_| exit(me, lock).unwrap());
}

#[test]
fn unmounted_wait_against_notify() {
    explore(3, || inflated_world(2).run(&[|world, me| unmounted_wait(world, me, false), set_and_notify]));
}

#[test]
fn unmounted_timeout_against_notify() {
    explore(3, || inflated_world(2).run(&[|world, me| unmounted_wait(world, me, true), set_and_notify]));
}
