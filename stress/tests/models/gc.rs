//! The collector's protocols. Deques, buffers and cards, which are raw memory in the VM, have stand-ins here.

use crate::protocols::forwarding::{FORWARDED, STAYS, forwardee, settle};
use crate::protocols::{SatbQueue, Termination};
use crate::world::{Data, World, explore};
use roya_sync::facade::{AtomicU64, AtomicUsize, Mutex, Ordering::Relaxed, yield_now};
use std::sync::OnceLock;

/// Two workers have room for a copy, and the third has none.
#[test]
fn racing_evacuation() {
    const OBJECT: usize = 0x1000;
    const HEADER: u64 = 0x40;
    type Model = World<(AtomicU64, Data, OnceLock<usize>)>;

    fn evacuate(world: &Model, copy: Option<usize>) {
        let (word, scans, agreed) = &world.shared;
        let header = word.load(Relaxed);
        let address = forwardee(OBJECT, header).unwrap_or_else(|| {
            let outcome = copy.map_or(header | STAYS, |copy| copy as u64 | FORWARDED);
            settle(word, OBJECT, header, outcome).inspect(|()| scans.increment()).err().or(copy).unwrap_or(OBJECT)
        });
        assert_eq!(*agreed.get_or_init(|| address), address);
    }
    explore(4, || {
        let world = World::new(3, (AtomicU64::new(HEADER), Data::default(), OnceLock::new()));
        world.run(&[|w, _| evacuate(w, Some(0x2000)), |w, _| evacuate(w, Some(0x3000)), |w, _| evacuate(w, None)]);
        assert_eq!(world.shared.1.get(), 1);
    });
}

/// Whoever sees the phase end must also see every task done.
#[test]
fn work_stealing_termination() {
    struct Phase {
        termination: Termination,
        deque: Mutex<Vec<usize>>,
        done: [Data; 2],
    }

    fn work(Phase { termination, deque, done }: &Phase) {
        let take = || deque.lock().pop().inspect(|&task| done[task].increment()).is_some();
        let find = || (!deque.lock().is_empty()).then_some(());
        while take() || termination.seek(find, |()| take(), yield_now) {}
        assert_eq!(done.each_ref().map(Data::get), [1, 1]);
    }
    explore(3, || {
        let phase = Phase { termination: Termination::new(), deque: Mutex::default(), done: Default::default() };
        World::new(2, phase).run(&[
            |world, _| {
                let Phase { termination, deque, done } = &world.shared;
                deque.lock().push(0);
                if termination.has_idle_workers() {
                    deque.lock().push(1)
                } else {
                    done[1].increment()
                }
                work(&world.shared);
            },
            |world, _| {
                if world.shared.termination.join() {
                    work(&world.shared);
                }
            },
        ]);
    });
}

/// The marker drains the queue while a mutator logs, then ends marking at a safepoint with what is left.
#[test]
fn satb_hand_off_at_remark() {
    #[derive(Default)]
    struct Marking {
        queue: SatbQueue,
        /// The mutator's buffer, and how many references it has overwritten while marking was on.
        buffered: Data,
        overwritten: Data,
    }
    explore(3, || {
        let world = World::new(2, Marking::default());
        world.shared.queue.active.store(true, Relaxed);
        world.run(&[
            |world, me| {
                let Marking { queue, buffered, overwritten } = &world.shared;
                let concurrently = queue.take().len();
                let remark = |_: &roya_threads::Stopped| {
                    queue.hand_over(1..=buffered.get() as usize);
                    assert_eq!(concurrently + queue.take().len(), overwritten.get() as usize);
                    queue.active.store(false, Relaxed);
                };
                world.registry.safepoint_if(Some(me), "remark", || true, remark);
            },
            |world, me| {
                let Marking { queue, buffered, overwritten } = &world.shared;
                queue.log(1);
                overwritten.increment();
                me.poll();
                if queue.active.load(Relaxed) {
                    buffered.increment();
                    overwritten.increment();
                }
            },
        ]);
    });
}

/// Marks are plain stores with no fence. The handshake alone keeps them from racing with the sweep of their table.
#[test]
fn card_marks_against_table_swap() {
    type Model = World<(AtomicUsize, [Data; 2], OnceLock<u32>)>;

    fn refine(world: &Model, me: &roya_threads::ThreadControl) {
        let (base, tables, swept) = &world.shared;
        base.store(1, Relaxed);
        me.handshake_all(|_| ());
        swept.get_or_init(|| tables[0].get());
    }
    explore(3, || {
        let world: std::sync::Arc<Model> = World::new(2, Default::default());
        world.run(&[refine, |world, me| {
            let (base, tables, _) = &world.shared;
            tables[base.load(Relaxed)].increment();
            me.blocked(|| ());
            tables[base.load(Relaxed)].increment();
        }]);
        let (_, tables, swept) = &world.shared;
        assert_eq!(swept.get().unwrap() + tables[1].get(), 2);
    });
}
