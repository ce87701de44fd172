//! Heaps that are full, fragmented, or awkwardly shaped.

use roya_gc::*;

use crate::mock::*;

/// Fills the array in root 0 with byte arrays until the heap is full, and returns how many fitted.
fn fill(thread: &Thread, length: usize) -> usize {
    let fitted = (0..).map_while(|index| {
        let array = thread.bytes(length)?;
        array.set_element(length - 1, index as u8);
        thread.put(0, index, Some(array));
        Some(())
    });
    fitted.count()
}

fn check_filled(thread: &Thread, count: usize) {
    for (index, array) in (0..count).filter_map(|index| Some((index, thread.element(0, index)?))) {
        assert_eq!(array.element::<u8>(array.length() - 1), index as u8);
    }
}

#[test]
fn rounding_and_fragmentation_cause_no_false_exhaustion() {
    for collector in Collector::ALL {
        for eighths in [3, 4, 8] {
            let config = GcFlags { g1_heap_region_size: Some(256 << 10), ..config(collector, 16) };
            let (thread, length) = (Thread::alone(config, 1), 32 * KB * eighths + 64);
            thread.set_root(0, Some(thread.objects(256)));
            let count = fill(&thread, length);
            assert!(count * length > 16 * MB / 10 * 9, "{collector:?} fitted only {count} arrays of {length}");
            (0..count).step_by(2).for_each(|index| thread.put(0, index, None));
            assert!(thread.bytes(6 * MB).is_some(), "{collector:?} found no room among arrays of {length}");
            check_filled(&thread, count);
        }
    }
}

#[test]
fn free_memory_may_be_released_while_a_compaction_fills_it() {
    let thread = Thread::alone(config(Collector::Serial, 8), 1);
    thread.set_root(0, Some(thread.objects(9000)));
    let count = fill(&thread, 1000);
    let mut by_address: Vec<_> = (0..count).collect();
    by_address.sort_by_key(|&index| thread.element(0, index));
    by_address[..count / 2].iter().for_each(|&index| thread.put(0, index, None));
    thread.world.releases_in_pauses.store(true, std::sync::atomic::Ordering::Relaxed);
    // The last attempt to find room slides everything, the large root too, into the regions that the first has freed.
    assert_eq!(thread.bytes(7 * MB), None);
    check_filled(&thread, count);
}

#[test]
fn a_full_heap_recovers() {
    for collector in Collector::ALL {
        let thread = Thread::alone(config(collector, 4), 1);
        for _ in 0..2 {
            thread.set_root(0, Some(thread.objects(5000)));
            let count = fill(&thread, 1000);
            assert!(count > 3700, "{collector:?} fitted only {count}");
            check_filled(&thread, count);
            thread.set_root(0, None);
        }
        assert_eq!(thread.bytes(5 * MB), None);
    }
}

#[test]
fn long_lists_and_wide_arrays_overflow_nothing() {
    const LENGTH: u64 = 400_000;
    for collector in [Collector::Parallel, Collector::G1] {
        let thread = Thread::alone(GcFlags { verify_after_gc: false, ..config(collector, 48) }, 2);
        thread.set_root(1, Some(thread.objects(LENGTH as usize)));
        for id in 0..LENGTH {
            let node = thread.pair(id);
            thread.store(node, FIRST_REF, thread.root(0));
            thread.set_root(0, Some(node));
            thread.put(1, id as usize, Some(thread.pair(id)));
        }
        thread.young();
        thread.mark_old();
        thread.full();
        let list = std::iter::successors(thread.root(0), |&node| thread.heap.load(node, FIRST_REF));
        assert!(list.map(|node| node.get::<u64>(ID)).eq((0..LENGTH).rev()));
        assert!((0..LENGTH).all(|id| thread.element(1, id as usize).unwrap().get::<u64>(ID) == id));
    }
}

#[test]
fn young_pauses_free_dead_large_arrays() {
    for collector in Collector::ALL {
        // Marking starts by a prediction of time, and would free them too.
        let config = GcFlags {
            initiating_heap_occupancy_percent: Some(100),
            cms_initiating_occupancy_fraction: Some(100),
            use_cms_initiating_occupancy_only: true,
            ..config(collector, 16)
        };
        let thread = Thread::alone(config, 1);
        thread.set_root(0, Some(thread.objects(4)));
        thread.full();
        for round in 0..100 {
            let array = if round % 3 == 0 { thread.objects(MB / 4) } else { thread.bytes(MB).unwrap() };
            thread.put(0, round % 4, Some(array));
        }
        assert_eq!(thread.collections()[1], 1, "{collector:?}");
    }
}

#[test]
fn concurrent_cycles_reclaim_scattered_garbage() {
    for collector in [Collector::Cms, Collector::G1] {
        let thread = Thread::alone(GcFlags { max_tenuring_threshold: Some(0), ..config(collector, 16) }, 1);
        let mut rng = fastrand::Rng::with_seed(1);
        thread.set_root(0, Some(thread.objects(4000)));
        for _ in 0..16 {
            for _ in 0..2000 {
                let array = thread.bytes(rng.usize(100..2000));
                thread.put(0, rng.usize(..4000), array);
            }
            thread.mark_old();
            (0..6).for_each(|_| thread.young());
        }
        let last_old = thread.heap.collector_stats()[1].last;
        assert!(last_old.is_none_or(|last| last.before.eden.used == last.after.eden.used), "{collector:?} fell back");
        assert!(thread.heap.usage().old.used < 12 * MB, "{collector:?} kept {:?}", thread.heap.usage().old);
    }
}

#[test]
fn refinement_loses_no_card() {
    const NODES: usize = 100_000;
    let config = GcFlags { max_new_size: Some(2 << 20), max_gc_pause_millis: Some(1), ..config(Collector::G1, 32) };
    let (thread, mut rng) = (Thread::alone(config, 1), fastrand::Rng::with_seed(2));
    thread.set_root(0, Some(thread.objects(NODES)));
    (0..NODES).for_each(|id| thread.put(0, id, Some(thread.pair(id as u64))));
    thread.full();
    let table = || thread.heap.barriers();
    assert_eq!(table().card_base, None, "G1's card table changes");
    for step in 0..200_000 {
        let young = thread.bytes(64);
        let holder = thread.element(0, rng.usize(..NODES)).unwrap();
        thread.store(holder, FIRST_REF, if step % 100 == 0 { young } else { thread.element(0, rng.usize(..NODES)) });
        if step % 2000 == 0 {
            thread.world.blocking(&mut std::thread::yield_now);
        }
    }
    assert!(thread.collections()[0] > 5);
}

#[test]
fn a_cycle_ends_while_threads_queue_for_collections() {
    let world = World::new(GcFlags { verify_after_gc: false, ..config(Collector::G1, 8) });
    let done = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let thread = world.attach(0);
                while !done.load(std::sync::atomic::Ordering::Relaxed) {
                    thread.young();
                }
            });
        }
        let thread = world.attach(1);
        thread.set_root(0, Some(thread.pair(0)));
        let slot = thread.heap.new_slot_set(Strength::Weak, 0).allocate(thread.root(0));
        thread.full();
        thread.set_root(0, None);
        thread.mark_old();
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        assert_eq!(slot.get(), None);
    });
}

#[test]
fn a_large_array_is_zero_whatever_its_regions_held() {
    for huge_pages in [false, true] {
        let config = GcFlags { use_transparent_huge_pages: Some(huge_pages), ..config(Collector::Serial, 16) };
        let (thread, mut rng) = (Thread::alone(config, 0), fastrand::Rng::with_seed(3));
        for _ in 0..200 {
            let array = thread.bytes(rng.usize(100 * KB..MB)).unwrap();
            // SAFETY: nothing allocates while the elements are borrowed.
            let elements = unsafe { std::slice::from_raw_parts_mut(array.elements::<u8>(), array.length()) };
            // Reading a page maps it, so most arrays are left unread.
            assert!(rng.u8(..3) > 0 || elements.iter().all(|&byte| byte == 0));
            elements.iter_mut().step_by(rng.usize(1..40) * 1001).for_each(|byte| *byte = 1);
        }
    }
}
