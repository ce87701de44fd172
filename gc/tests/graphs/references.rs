//! References, weak slots and class unloading, in young, full and concurrent collections.

use roya_gc::*;

use crate::mock::*;

fn reference_hub(kind: ReferenceKind) -> u32 {
    hub(Shape::reference(kind, 48, &[REFERENT as u32, 24, 32], REFERENT as u32))
}

/// Puts a new reference to the object in root `referent` into root `root`.
fn refer(thread: &Thread, root: usize, kind: ReferenceKind, referent: usize) {
    let reference = thread.instance(reference_hub(kind), root as u64);
    thread.store(reference, REFERENT, thread.root(referent));
    thread.set_root(root, Some(reference));
}

fn referent_id(thread: &Thread, root: usize) -> Option<u64> {
    thread.heap.load(thread.root(root).unwrap(), REFERENT).map(|obj| obj.get(ID))
}

/// The identities of the pending references, sorted.
fn take_pending(thread: &Thread) -> Vec<u64> {
    let (mut ids, mut next) = (Vec::new(), thread.heap.take_pending_references());
    while let Some(reference) = next {
        ids.push(reference.get(ID));
        next = thread.heap.load(reference, LAYOUT.discovered);
        thread.store(reference, LAYOUT.discovered, None);
    }
    ids.sort();
    ids
}

/// Runs `test` with a way to collect: young objects in a young collection, then old ones in each other kind.
fn in_every_collection(test: impl Fn(&Thread, &dyn Fn(), &dyn Fn())) {
    for collector in Collector::ALL {
        let thread = Thread::alone(config(collector, 8), 8);
        test(&thread, &|| {}, &|| thread.young());
        test(&thread, &|| thread.full(), &|| thread.full());
        test(&thread, &|| thread.full(), &|| thread.mark_old());
    }
}

#[test]
fn references_are_cleared_in_order_of_strength() {
    in_every_collection(|thread, age, collect| {
        thread.set_root(0, Some(thread.pair(100)));
        let child = thread.pair(101);
        thread.store(thread.root(0).unwrap(), FIRST_REF, Some(child));
        refer(thread, 1, ReferenceKind::Weak, 0);
        refer(thread, 2, ReferenceKind::Final, 0);
        refer(thread, 3, ReferenceKind::Phantom, 0);
        let weak_slot = thread.heap.new_slot_set(Strength::Weak, 0).allocate(thread.root(0));
        age();
        collect();
        assert_eq!(take_pending(thread), []);
        assert_eq!(weak_slot.get(), thread.root(0));

        thread.set_root(0, None);
        collect();
        assert_eq!(take_pending(thread), [1, 2]);
        assert_eq!([1, 2, 3].map(|root| referent_id(thread, root)), [None, Some(100), Some(100)]);
        let finalizing = weak_slot.get().expect("a weak slot lasts as long as a phantom reference");
        assert_eq!(thread.heap.load(finalizing, FIRST_REF).unwrap().get::<u64>(ID), 101);

        collect();
        assert_eq!(take_pending(thread), [], "an object is finalized once");
        thread.heap.clear_referent(thread.root(2).unwrap());
        collect();
        assert_eq!(take_pending(thread), [3]);
        assert_eq!((referent_id(thread, 3), weak_slot.get()), (None, None));
    });
}

#[test]
fn soft_references_last_until_memory_runs_out() {
    for collector in Collector::ALL {
        let thread = Thread::alone(config(collector, 8), 2);
        thread.set_root(0, thread.bytes(5 * MB));
        refer(&thread, 1, ReferenceKind::Soft, 0);
        thread.set_root(0, None);
        thread.young();
        thread.full();
        assert!(referent_id(&thread, 1).is_some());
        assert!(thread.bytes(5 * MB).is_some());
        assert_eq!(referent_id(&thread, 1), None);
    }
}

#[test]
fn soft_references_expire_as_the_flag_says() {
    let thread = Thread::alone(GcFlags { soft_ref_lru_policy_ms_per_mb: 0, ..config(Collector::G1, 8) }, 2);
    thread.set_root(0, Some(thread.pair(7)));
    refer(&thread, 1, ReferenceKind::Soft, 0);
    thread.set_root(0, None);
    thread.full();
    assert_eq!(referent_id(&thread, 1), Some(7));
    thread.full();
    assert_eq!(referent_id(&thread, 1), None);
}

#[test]
fn a_weak_load_during_marking_keeps_its_result() {
    for collector in [Collector::Cms, Collector::G1] {
        let thread = Thread::alone(config(collector, 8), 4);
        thread.set_root(0, Some(thread.pair(7)));
        thread.set_root(2, Some(thread.pair(8)));
        refer(&thread, 1, ReferenceKind::Weak, 0);
        let slot = thread.heap.new_slot_set(Strength::Weak, 0).allocate(thread.root(2));
        thread.full();
        thread.set_root(0, None);
        thread.set_root(2, None);
        thread.heap.run_cycle_to(Some(CyclePoint::Remark));
        thread.heap.start_cycle(Cause::MetadataThreshold);
        thread.heap.run_cycle_to(Some(CyclePoint::Remark));
        thread.set_root(0, thread.heap.load_weak(thread.mutator(), thread.root(1).unwrap(), REFERENT));
        thread.set_root(2, slot.get_weak());
        thread.heap.run_cycle_to(None);
        assert_eq!((referent_id(&thread, 1), slot.get().map(|obj| obj.get(ID))), (Some(7), Some(8u64)));
    }
}

#[test]
fn a_loader_set_lives_while_something_of_it_does() {
    let mirror_hub = hub(Shape::mirror(40, &[], HIDDEN as u16));
    let loader_hub = hub(Shape::loader(32, &[], HIDDEN as u16));
    for collector in Collector::ALL {
        let thread = Thread::alone(config(collector, 8), 2);
        for owner in 0..4 {
            let set = thread.heap.new_slot_set(Strength::Loader, owner);
            set.hold();
            let statics = set.allocate(Some(thread.pair(9)));
            let fields = MirrorFields { size: 56, static_refs_offset: 40, static_refs: 2, keeps: Some(set) };
            let keeper = match owner {
                0 => thread.instance(hub(node_shape(1).keeping(Some(set))), 0),
                1 => {
                    let array = hub(Shape::reference_array(thread.heap.encoding()).keeping(Some(set)));
                    thread.heap.allocate_array(thread.mutator(), array, 0).unwrap()
                }
                2 => thread.heap.allocate_mirror(thread.mutator(), mirror_hub, fields).unwrap(),
                _ => thread.instance(loader_hub, 0),
            };
            match owner {
                2 => thread.store(keeper, 40, statics.get()),
                3 => keeper.set(HIDDEN, set.address()),
                _ => {}
            }
            thread.set_root(0, Some(keeper));
            // A cycle through the set must not keep it.
            set.allocate(Some(keeper));
            set.release();
            thread.mark_old();
            thread.mark_old();
            assert_eq!(*thread.world.unloaded.lock(), []);
            assert_eq!(statics.get().unwrap().get::<u64>(ID), 9);
            thread.set_root(0, None);
            thread.mark_old();
            assert_eq!(std::mem::take(&mut *thread.world.unloaded.lock()), [owner]);
        }
    }
}

#[test]
fn many_references_are_each_queued_once() {
    const COUNT: usize = 10_000;
    in_every_collection(|thread, age, collect| {
        thread.set_root(0, Some(thread.objects(2 * COUNT)));
        let hub = reference_hub(ReferenceKind::Weak);
        for index in 0..COUNT {
            thread.put(0, COUNT + index, Some(thread.pair(0)));
            let reference = thread.instance(hub, index as u64);
            thread.store(reference, REFERENT, thread.element(0, COUNT + index));
            thread.put(0, index, Some(reference));
        }
        age();
        (0..COUNT).step_by(2).for_each(|index| thread.put(0, COUNT + index, None));
        collect();
        assert!(take_pending(thread).into_iter().eq((0..COUNT as u64).step_by(2)));
    });
}
