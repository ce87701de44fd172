//! Safepoints, handshakes, parking and class initialisation.

use crate::world::{Data, World, explore};
use roya_sync::facade::Ordering::Relaxed;
use roya_sync::{InitState, InitStep, park};
use roya_threads::ThreadControl;

fn touch_at_safepoint(world: &World<Data>, me: &ThreadControl) {
    world.registry.safepoint_if(Some(me), "model", || true, |_| world.shared.increment());
}

fn touch_around_native_call(world: &World<Data>, me: &ThreadControl) {
    world.shared.increment();
    me.enter_native();
    me.leave_native();
    world.shared.increment();
}

#[test]
fn safepoint_against_native_transitions() {
    explore(4, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_at_safepoint, touch_around_native_call]);
        assert_eq!(world.shared.get(), 3);
    });
}

#[test]
fn safepoint_against_blocking_and_exit() {
    explore(3, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_at_safepoint, |world, me| {
            me.blocked(|| ());
            world.shared.increment();
            me.poll();
            world.shared.increment();
            world.registry.detach(me);
        }]);
        assert_eq!(world.shared.get(), 3);
    });
}

#[test]
fn racing_safepoints() {
    explore(3, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_at_safepoint, touch_at_safepoint]);
        assert_eq!(world.shared.get(), 2);
    });
}

fn touch_in_handshake(world: &World<Data>, me: &ThreadControl) {
    me.handshake(world.threads[1].id(), |_| world.shared.increment());
}

#[test]
fn handshake_against_native_transitions() {
    explore(4, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_in_handshake, touch_around_native_call]);
        assert_eq!(world.shared.get(), 3);
    });
}

#[test]
fn handshake_against_exit() {
    explore(4, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_in_handshake, |world, me| {
            world.shared.increment();
            world.registry.detach(me);
        }]);
        assert_eq!(world.shared.get(), 2);
    });
}

#[test]
fn handshake_against_safepoint() {
    explore(3, || {
        let world = World::new(2, Data::default());
        world.run(&[touch_in_handshake, touch_at_safepoint]);
        assert_eq!(world.shared.get(), 2);
    });
}

#[test]
fn mutual_handshakes() {
    fn touch_other(world: &World<[Data; 2]>, me: &ThreadControl) {
        let other = usize::from(me.id() == world.threads[0].id());
        world.shared[1 - other].increment();
        me.handshake(world.threads[other].id(), |_| world.shared[other].increment());
    }
    explore(3, || {
        let world = World::new(2, <[Data; 2]>::default());
        world.run(&[touch_other, touch_other]);
        assert_eq!(world.shared.each_ref().map(Data::get), [2, 2]);
    });
}

#[test]
fn park_against_unpark() {
    explore(4, || {
        let world = World::new(2, roya_sync::facade::AtomicBool::new(false));
        world.run(&[
            |world, me| {
                while !world.shared.load(Relaxed) {
                    park(me, None, || false);
                }
            },
            |world, _| {
                world.shared.store(true, Relaxed);
                world.registry.locks.unpark(world.threads[0].id());
            },
        ]);
    });
}

#[test]
fn class_initialisation() {
    fn use_class(world: &World<(InitState, Data)>, me: &ThreadControl) {
        let (state, statics) = &world.shared;
        if state.begin(me) == InitStep::Run {
            assert_eq!(state.begin(me), InitStep::Recursive);
            statics.increment();
            state.finish(true);
        }
        assert_eq!(statics.get(), 1);
    }
    explore(2, || World::new(3, Default::default()).run(&[use_class, use_class, use_class]));
}
