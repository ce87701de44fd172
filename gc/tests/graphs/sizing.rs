//! The effect of each flag that sizes the heap or schedules its collection.

use roya_gc::*;

use crate::mock::*;

fn churn(thread: &Thread, bytes: usize) {
    (0..bytes / KB).for_each(|_| assert!(thread.bytes(KB - 16).is_some()));
}

fn machine(gigabytes: u64, processors: usize) -> HeapConfig {
    HeapConfig { physical_memory: gigabytes << 30, processors, ..HeapConfig::default() }
}

fn refusal(config: HeapConfig) -> String {
    config.resolve().unwrap_err().0
}

#[test]
fn defaults_follow_the_machine() {
    assert_eq!(machine(8, 2).resolve().unwrap().collector, Collector::G1);
    assert_eq!(machine(8, 1).resolve().unwrap().collector, Collector::Serial);
    assert_eq!(machine(1, 4).resolve().unwrap().collector, Collector::Serial);
    assert_eq!(machine(8, 2).resolve().unwrap().max_heap, 2048 * MB);
    assert_eq!(HeapConfig { max_ram_percentage: Some(50.0), ..machine(8, 2) }.resolve().unwrap().max_heap, 4096 * MB);
    assert!(machine(512, 2).resolve().unwrap().compressed_refs);
    assert!(!HeapConfig { max_heap_size: Some(33 << 30), ..machine(8, 2) }.resolve().unwrap().compressed_refs);
}

#[test]
fn senseless_flags_are_refused() {
    let base = || machine(8, 2);
    assert!(refusal(HeapConfig { use_serial_gc: Some(true), use_g1_gc: Some(true), ..base() }).starts_with("Multiple"));
    assert!(refusal(HeapConfig { max_heap_size: Some(1000), ..base() }).starts_with("Too small maximum"));
    assert!(refusal(HeapConfig { initial_heap_size: Some(9 << 20), ..config(Collector::G1, 8) }).contains("larger"));
    assert!(refusal(HeapConfig { max_tenuring_threshold: Some(17), ..base() }).contains("MaxTenuringThreshold=17"));
    assert!(refusal(HeapConfig { max_heap_size: Some(u64::MAX), ..base() }).starts_with("Could not reserve"));
}

#[test]
fn young_flags_set_the_size_of_eden() {
    for collector in Collector::ALL {
        let base = || config(collector, 32);
        let fixed = |bytes| HeapConfig { new_size: Some(bytes), max_new_size: Some(bytes), ..base() };
        let cases = [
            (fixed(10 << 20), 8),
            (HeapConfig { survivor_ratio: Some(2), ..fixed(8 << 20) }, 4),
            (HeapConfig { new_ratio: Some(7), survivor_ratio: Some(2), ..base() }, 2),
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
        let thread = Thread::alone(HeapConfig { max_tenuring_threshold: Some(threshold), ..config(collector, 32) }, 1);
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
    let thread = Thread::alone(HeapConfig { pretenure_size_threshold: Some(8000), ..config(Collector::Serial, 8) }, 0);
    thread.bytes(7000);
    assert_eq!(thread.heap.usage().old.used, 0);
    thread.bytes(20_000);
    assert!(thread.heap.usage().old.used >= 20_000);
}

#[test]
fn the_promotion_guarantee_trusts_the_average_unless_told_not_to() {
    for (handle, fulls) in [(true, 0), (false, 3)] {
        let config = HeapConfig { handle_promotion_failure: Some(handle), ..config(Collector::Serial, 24) };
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
    let explicit = |config: HeapConfig| {
        let thread = Thread::alone(config, 0);
        thread.heap.collect(Cause::SystemGc);
        thread.collections()
    };
    let base = || config(Collector::G1, 8);
    assert_eq!(explicit(base()), [0, 1]);
    assert_eq!(explicit(HeapConfig { disable_explicit_gc: Some(true), ..base() }), [0, 0]);
    assert_eq!(explicit(HeapConfig { explicit_gc_invokes_concurrent: Some(true), ..base() }), [2, 0]);
}

#[test]
fn marking_starts_at_the_initiating_occupancy() {
    for collector in [Collector::Cms, Collector::G1] {
        for (percent, marks) in [(10, true), (90, false)] {
            let config = HeapConfig {
                initiating_heap_occupancy_percent: Some(percent),
                cms_initiating_occupancy_fraction: Some(percent),
                use_cms_initiating_occupancy_only: Some(true),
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
    let moves = |config: HeapConfig| {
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
    assert_eq!(moves(HeapConfig { cms_full_gcs_before_compaction: Some(1), ..base() }), [false, true, false]);
    assert_eq!(moves(HeapConfig { use_cms_compact_at_full_collection: Some(false), ..base() }), [false; 3]);
}

#[test]
fn without_tlabs_threads_share_eden() {
    let world = World::new(HeapConfig { use_tlab: Some(false), ..config(Collector::Serial, 8) });
    let (first, second) = (world.attach(0), world.attach(0));
    let addresses = [&first, &second, &first].map(|thread| thread.pair(0).address());
    assert_eq!([addresses[1] - addresses[0], addresses[2] - addresses[1]], [32, 32]);
    assert_eq!(first.mutator().allocated_bytes(), 64);
}

#[test]
fn without_an_initial_size_the_heap_follows_the_need() {
    let thread = Thread::alone(HeapConfig { initial_heap_size: None, ..config(Collector::Parallel, 512) }, 1);
    let committed = || thread.heap.usage().total.committed;
    assert!(committed() <= 32 * MB);
    thread.set_root(0, thread.bytes(100 * MB));
    assert!(committed() > 100 * MB);
    thread.set_root(0, None);
    thread.full();
    assert!(committed() < 64 * MB);
}

#[test]
fn pre_touch_makes_the_initial_heap_resident() {
    for touch in [false, true] {
        let thread = Thread::alone(HeapConfig { always_pre_touch: Some(touch), ..config(Collector::Serial, 8) }, 0);
        let (page, mut resident) = ((thread.pair(0).address() + 6 * MB) & !4095, 0u8);
        // SAFETY: the page is in the heap, and the kernel writes one byte for it.
        assert_eq!(unsafe { libc::mincore(page as _, 4096, &mut resident) }, 0);
        assert_eq!(resident & 1 != 0, touch);
    }
}

#[test]
fn new_size_and_max_new_size_each_bound_eden() {
    for collector in Collector::ALL {
        let eden = |config: HeapConfig| Thread::alone(config, 0).heap.usage().eden.committed / MB;
        let base = || HeapConfig { initial_heap_size: None, ..config(collector, 128) };
        assert_eq!(eden(base()), 16, "{collector:?}");
        assert_eq!(eden(HeapConfig { new_size: Some(40 << 20), ..base() }), 32, "{collector:?}");
        assert_eq!(eden(HeapConfig { max_new_size: Some(10 << 20), ..base() }), 8, "{collector:?}");
    }
}

#[test]
fn the_heap_stays_between_its_initial_and_maximum_sizes() {
    for collector in Collector::ALL {
        let thread = Thread::alone(HeapConfig { initial_heap_size: Some(48 << 20), ..config(collector, 96) }, 2);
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
            Thread::alone(HeapConfig { g1_heap_region_size: Some(megabytes << 20), ..config(Collector::G1, 64) }, 0);
        thread.bytes(MB);
        assert_eq!(thread.heap.usage().old.used > 0, is_large);
    }
}

#[test]
fn a_longer_pause_goal_gives_a_bigger_eden_unless_sizing_is_off() {
    let eden = |collector, adaptive, goal| {
        let (max_gc_pause_millis, use_adaptive_size_policy) = (Some(goal), Some(adaptive));
        let config = HeapConfig { max_gc_pause_millis, use_adaptive_size_policy, ..config(collector, 128) };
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
    for (ratio, grows) in [(0, false), (u32::MAX.into(), true)] {
        let config =
            HeapConfig { gc_time_ratio: Some(ratio), initial_heap_size: None, ..config(Collector::Parallel, 128) };
        let thread = Thread::alone(config, 0);
        churn(&thread, 20 * MB);
        assert_eq!(thread.heap.usage().eden.committed > 16 * MB, grows);
    }
}

#[test]
fn collections_that_gain_nothing_end_in_an_error_unless_told_not_to() {
    for limit in [true, false] {
        let config =
            HeapConfig { use_gc_overhead_limit: Some(limit), verify_after_gc: None, ..config(Collector::Parallel, 8) };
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
