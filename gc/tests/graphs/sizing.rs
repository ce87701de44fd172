//! The effect of each flag that sizes the heap or schedules its collection.

use roya_gc::*;

use crate::mock::*;

fn churn(thread: &Thread, bytes: usize) {
    (0..bytes / KB).for_each(|_| assert!(thread.bytes(KB - 16).is_some()));
}

fn refusal(flags: GcFlags) -> String {
    Settings::new(&flags, MACHINE).unwrap_err().0
}

#[test]
fn defaults_follow_the_machine() {
    let on = |gigabytes: usize, processors, flags: GcFlags| {
        Settings::new(&flags, Machine { memory: gigabytes << 30, memory_limit: None, processors }).unwrap()
    };
    let none = GcFlags::default;
    assert_eq!(on(8, 2, none()).collector, Collector::G1);
    assert_eq!(on(8, 1, none()).collector, Collector::Serial);
    assert_eq!(on(1, 4, none()).collector, Collector::Serial);
    assert_eq!(on(1, 1, GcFlags { always_act_as_server_class_machine: true, ..none() }).collector, Collector::G1);
    assert_eq!(on(8, 2, none()).max_heap, 2048 * MB);
    assert_eq!(on(8, 2, GcFlags { max_ram_percentage: Some(50.0), ..none() }).max_heap, 4096 * MB);
    assert!(on(512, 2, none()).compressed_refs);
    assert!(!on(8, 2, GcFlags { max_heap_size: Some(33 << 30), ..none() }).compressed_refs);
}

#[test]
fn senseless_flags_are_refused() {
    let base = || config(Collector::G1, 8);
    assert!(refusal(GcFlags { use_serial_gc: Some(true), ..base() }).starts_with("Multiple"));
    assert!(refusal(GcFlags { initial_heap_size: Some(9 << 20), ..base() }).contains("larger"));
    assert!(refusal(GcFlags { max_heap_size: Some(16 << 40), ..base() }).starts_with("Could not reserve"));
    let (min_heap_free_ratio, max_heap_free_ratio) = (Some(30), Some(20));
    assert!(refusal(GcFlags { min_heap_free_ratio, max_heap_free_ratio, ..base() }).starts_with("MinHeapFreeRatio"));
}

#[test]
fn young_flags_set_the_size_of_eden() {
    for collector in Collector::ALL {
        let base = || config(collector, 32);
        let fixed = |bytes| GcFlags { new_size: Some(bytes), max_new_size: Some(bytes), ..base() };
        let cases = [
            (fixed(10 << 20), 8),
            (GcFlags { survivor_ratio: Some(2), ..fixed(8 << 20) }, 4),
            (GcFlags { new_ratio: Some(7), survivor_ratio: Some(2), ..base() }, 2),
        ];
        for (config, megabytes) in cases {
            let thread = Thread::alone(config, 0);
            assert_eq!(thread.heap.usage().eden.committed, megabytes * MB, "{collector:?}");
            churn(&thread, megabytes * MB * 7 / 2);
            assert_eq!(thread.collections(), [3, 0], "{collector:?}");
        }
    }
}

#[test]
fn objects_are_promoted_at_the_tenuring_threshold() {
    for (collector, threshold) in Collector::ALL.into_iter().zip([0, 1, 3, 6, 15]) {
        let thread = Thread::alone(GcFlags { max_tenuring_threshold: Some(threshold), ..config(collector, 32) }, 1);
        thread.set_root(0, thread.bytes(10 * KB));
        let pauses = (1..).find(|_| {
            thread.young();
            thread.heap.usage().survivor.used == 0
        });
        assert_eq!(pauses, Some(threshold + 1), "{collector:?}");
    }
}

#[test]
fn crowded_survivors_are_promoted_early() {
    let thread = Thread::alone(config(Collector::Serial, 30), 80);
    (0..80).for_each(|root| thread.set_root(root, thread.bytes(10 * KB)));
    thread.young();
    assert!(thread.heap.usage().survivor.used > 700 * KB);
    thread.young();
    assert_eq!(thread.heap.usage().survivor.used, 0);
}

#[test]
fn big_objects_are_pretenured() {
    let thread = Thread::alone(GcFlags { pretenure_size_threshold: 8000, ..config(Collector::Serial, 8) }, 0);
    thread.bytes(7000);
    assert_eq!(thread.heap.usage().old.used, 0);
    thread.bytes(20_000);
    assert!(thread.heap.usage().old.used >= 20_000);
}

#[test]
fn the_promotion_guarantee_trusts_the_average_unless_told_not_to() {
    for (handle, fulls) in [(true, 0), (false, 3)] {
        let config = GcFlags { handle_promotion_failure: handle, ..config(Collector::Serial, 24) };
        let thread = Thread::alone(config, 1);
        thread.set_root(0, thread.bytes(12 * MB));
        thread.full();
        while thread.collections().iter().sum::<u64>() < 4 {
            churn(&thread, KB);
        }
        assert_eq!(thread.collections()[1] - 1, fulls);
    }
}

#[test]
fn explicit_collections_obey_their_flags() {
    let explicit = |config: GcFlags| {
        let thread = Thread::alone(config, 0);
        thread.heap.collect(Cause::SystemGc);
        thread.collections()
    };
    let base = || config(Collector::G1, 8);
    assert_eq!(explicit(base()), [0, 1]);
    assert_eq!(explicit(GcFlags { disable_explicit_gc: true, ..base() }), [0, 0]);
    assert_eq!(explicit(GcFlags { explicit_gc_invokes_concurrent: true, ..base() }), [2, 0]);
}

#[test]
fn marking_starts_at_the_initiating_occupancy() {
    for collector in [Collector::Cms, Collector::G1] {
        for (percent, marks) in [(10, true), (90, false)] {
            let config = GcFlags {
                initiating_heap_occupancy_percent: Some(percent),
                cms_initiating_occupancy_fraction: Some(percent),
                use_cms_initiating_occupancy_only: true,
                ..config(collector, 16)
            };
            let thread = Thread::alone(config, 2);
            thread.set_root(0, thread.bytes(4 * MB));
            thread.set_root(1, Some(thread.pair(0)));
            let slot = thread.heap.new_slot_set(Strength::Weak, 0).allocate(thread.root(1));
            thread.full();
            thread.set_root(1, None);
            thread.young();
            thread.heap.run_cycle_to(None);
            assert_eq!(slot.get().is_none(), marks, "{collector:?} at {percent}%");
        }
    }
}

#[test]
fn cms_compacts_only_as_often_as_its_flags_say() {
    let moves = |config: GcFlags| {
        let thread = Thread::alone(config, 1);
        [(); 3].map(|()| {
            thread.pair(0);
            let before = Some(thread.pair(1));
            thread.set_root(0, before);
            thread.full();
            thread.root(0) != before
        })
    };
    let base = || config(Collector::Cms, 8);
    assert_eq!(moves(base()), [true; 3]);
    assert_eq!(moves(GcFlags { cms_full_gcs_before_compaction: 1, ..base() }), [false, true, false]);
    assert_eq!(moves(GcFlags { use_cms_compact_at_full_collection: false, ..base() }), [false; 3]);
}

#[test]
fn without_tlabs_threads_share_eden() {
    let world = World::new(GcFlags { use_tlab: false, ..config(Collector::Serial, 8) });
    let (first, second) = (world.attach(0), world.attach(0));
    let addresses = [&first, &second, &first].map(|thread| thread.pair(0).address());
    assert_eq!([addresses[1] - addresses[0], addresses[2] - addresses[1]], [32, 32]);
    assert_eq!(first.mutator().allocated_bytes(), 64);
}

#[test]
fn without_an_initial_size_the_heap_follows_the_need() {
    let thread = Thread::alone(GcFlags { initial_heap_size: None, ..config(Collector::Parallel, 512) }, 1);
    let committed = || thread.heap.usage().total.committed;
    assert!(committed() <= 32 * MB);
    thread.set_root(0, thread.bytes(100 * MB));
    assert!(committed() > 100 * MB);
    thread.set_root(0, None);
    thread.full();
    assert!(committed() < 64 * MB);
}

#[test]
fn the_free_ratios_bound_the_room_beside_live_data() {
    // The heap's size after a collection that leaves 100 MB, and its largest size while old garbage is made.
    let megabytes = |min_heap_free_ratio, max_heap_free_ratio| {
        let flags = GcFlags {
            min_heap_free_ratio,
            max_heap_free_ratio,
            pretenure_size_threshold: 1000,
            ..config(Collector::Parallel, 512)
        };
        let thread = Thread::alone(GcFlags { initial_heap_size: None, ..flags }, 1);
        thread.set_root(0, thread.bytes(100 * MB));
        thread.full();
        let committed = || thread.heap.usage().total.committed / MB;
        let after = committed();
        (after, (0..1500).map(|_| thread.bytes(100 * KB).map(|_| committed()).unwrap()).max().unwrap())
    };
    let (usual, tight, roomy) = (megabytes(None, None), megabytes(None, Some(20)), megabytes(Some(60), None));
    assert!(usual.0 < 150 && roomy.0 >= 250, "{usual:?} {roomy:?}");
    assert!(usual.1 > 230 && tight.1 < 180, "{usual:?} {tight:?}");
}

#[test]
fn pre_touch_makes_the_initial_heap_resident() {
    for touch in [false, true] {
        let thread = Thread::alone(GcFlags { always_pre_touch: touch, ..config(Collector::Serial, 8) }, 0);
        let (page, mut resident) = ((thread.pair(0).address() + 6 * MB) & !4095, 0u8);
        // SAFETY: the page is in the heap, and the kernel writes one byte for it.
        assert_eq!(unsafe { libc::mincore(page as _, 4096, &mut resident) }, 0);
        assert_eq!(resident & 1 != 0, touch);
    }
}

#[test]
fn new_size_and_max_new_size_each_bound_eden() {
    for collector in Collector::ALL {
        let eden = |config: GcFlags| Thread::alone(config, 0).heap.usage().eden.committed / MB;
        let base = || GcFlags { initial_heap_size: None, ..config(collector, 128) };
        assert_eq!(eden(base()), 16, "{collector:?}");
        assert_eq!(eden(GcFlags { new_size: Some(40 << 20), ..base() }), 32, "{collector:?}");
        assert_eq!(eden(GcFlags { max_new_size: Some(10 << 20), ..base() }), 8, "{collector:?}");
    }
}

#[test]
fn the_heap_stays_between_its_initial_and_maximum_sizes() {
    for collector in Collector::ALL {
        let thread = Thread::alone(GcFlags { initial_heap_size: Some(48 << 20), ..config(collector, 96) }, 2);
        let committed = || thread.heap.usage().total.committed / MB;
        assert_eq!(committed(), 48, "{collector:?}");
        thread.set_root(0, thread.bytes(90 * MB));
        assert!((90..=96).contains(&committed()) && thread.bytes(7 * MB).is_none(), "{collector:?}");
        thread.set_root(0, None);
        thread.full();
        assert_eq!(committed(), 48, "{collector:?}");
    }
}

#[test]
fn the_region_size_decides_what_is_large() {
    for (megabytes, is_large) in [(1, true), (4, false)] {
        let thread =
            Thread::alone(GcFlags { g1_heap_region_size: Some(megabytes << 20), ..config(Collector::G1, 64) }, 0);
        thread.bytes(MB);
        assert_eq!(thread.heap.usage().old.used > 0, is_large);
    }
}

#[test]
fn a_longer_pause_goal_gives_a_bigger_eden_unless_sizing_is_off() {
    let eden = |collector, adaptive, goal| {
        let (max_gc_pause_millis, use_adaptive_size_policy) = (Some(goal), adaptive);
        let config = GcFlags { max_gc_pause_millis, use_adaptive_size_policy, ..config(collector, 128) };
        Thread::alone(config, 0).heap.usage().eden.committed
    };
    for collector in [Collector::Parallel, Collector::Cms, Collector::G1] {
        assert!(eden(collector, true, 200) > 4 * eden(collector, true, 10), "{collector:?}");
    }
    assert_eq!(eden(Collector::Parallel, false, 200), eden(Collector::Parallel, false, 10));
}

#[test]
fn eden_grows_while_collections_take_more_than_their_share_of_time() {
    // The first share is all the time there is, and the second next to none.
    for (ratio, grows) in [(0, false), (u32::MAX, true)] {
        let config =
            GcFlags { gc_time_ratio: Some(ratio), initial_heap_size: None, ..config(Collector::Parallel, 128) };
        let thread = Thread::alone(config, 0);
        churn(&thread, 20 * MB);
        assert_eq!(thread.heap.usage().eden.committed > 16 * MB, grows);
    }
}

#[test]
fn collections_that_gain_nothing_end_in_an_error_unless_told_not_to() {
    for limit in [true, false] {
        let config =
            GcFlags { use_gc_overhead_limit: Some(limit), verify_after_gc: false, ..config(Collector::Parallel, 8) };
        let thread = Thread::alone(config, 1);
        while thread.heap.usage().total.used < 8 * MB - 100 * KB {
            for _ in 0..100 {
                let node = thread.pair(0);
                thread.store(node, FIRST_REF, thread.root(0));
                thread.set_root(0, Some(node));
            }
        }
        let enough = thread.collections()[1] + if limit { 1000 } else { 12 };
        while thread.collections()[1] < enough && thread.bytes(20 * KB).is_some() {}
        assert_eq!(thread.heap.overhead_limit_exceeded(), limit);
        assert_eq!(thread.collections()[1] < enough, limit);
    }
}
