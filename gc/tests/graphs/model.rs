//! Seeded random mutation of a graph, compared with a model of it.

use std::collections::HashMap;

use fastrand::Rng;
use roya_gc::*;

use crate::mock::*;

const ROOTS: usize = 48;
const SLOTS: usize = 16;
const NODE_REFS: [usize; 5] = [0, 1, 2, 5, 40];

/// What the model knows of an object: its size or length, and the identities that it refers to. Zero is null.
struct Node {
    bytes: usize,
    edges: Vec<u32>,
}

struct Graph {
    thread: Thread,
    rng: Rng,
    hubs: [u32; NODE_REFS.len()],
    /// Indexed by identity, which each object carries in its lock word.
    nodes: Vec<Node>,
    roots: [u32; ROOTS],
    slots: Vec<(Slot, u32)>,
    pinned: Option<Obj>,
}

fn identity(obj: Option<Obj>) -> u32 {
    obj.map_or(0, |obj| obj.lock_word().load(std::sync::atomic::Ordering::Relaxed))
}

impl Graph {
    fn new(world: &'static World, seed: u64) -> Graph {
        let thread = world.attach(ROOTS + 1);
        let set = thread.heap.new_slot_set(Strength::Strong, 0);
        Graph {
            thread,
            rng: Rng::with_seed(seed),
            hubs: NODE_REFS.map(|refs| hub(node_shape(refs))),
            nodes: vec![Node { bytes: 0, edges: Vec::new() }],
            roots: [0; ROOTS],
            slots: (0..SLOTS).map(|_| (set.allocate(None), 0)).collect(),
            pinned: None,
        }
    }

    fn offset(&self, obj: Obj, edge: usize) -> usize {
        if obj.shape().is_array() { self.thread.heap.element_offset(edge) } else { FIRST_REF + 8 * edge }
    }

    fn allocate(&mut self) -> Obj {
        let (id, rng, thread) = (self.nodes.len(), &mut self.rng, &self.thread);
        let longest = match rng.u32(..400) {
            0 => 60 * KB,
            1..12 => 4 * KB,
            _ => 200,
        };
        let (obj, edges) = match rng.usize(..NODE_REFS.len() + 3) {
            kind if kind < NODE_REFS.len() => (thread.instance(self.hubs[kind], id as u64), NODE_REFS[kind]),
            kind if kind == NODE_REFS.len() => {
                let length = rng.usize(..longest / 4);
                (thread.objects(length), length)
            }
            _ => {
                let array = thread.bytes(rng.usize(1..2 * longest)).expect("the heap has room");
                for index in [0, array.length() / 2, array.length() - 1] {
                    assert_eq!(array.element::<u8>(index), 0, "a new array is zeroed");
                }
                array.set_element(array.length() - 1, id as u8);
                (array, 0)
            }
        };
        obj.lock_word().store(id as u32, std::sync::atomic::Ordering::Relaxed);
        self.nodes.push(Node { bytes: obj.size(), edges: vec![0; edges] });
        obj
    }

    /// Follows a few edges from a root, checking each.
    fn pick(&mut self) -> Option<Obj> {
        let root = self.rng.usize(..ROOTS);
        let mut obj = self.thread.root(root);
        assert_eq!(identity(obj), self.roots[root]);
        for _ in 0..self.rng.usize(..6) {
            let Some((holder, edge)) = self.pick_edge(obj) else { break };
            let next = self.thread.heap.load(holder, self.offset(holder, edge));
            assert_eq!(identity(next), self.nodes[identity(obj) as usize].edges[edge]);
            obj = next.or(obj);
        }
        obj
    }

    fn pick_edge(&mut self, obj: Option<Obj>) -> Option<(Obj, usize)> {
        let edges = self.nodes[identity(obj) as usize].edges.len();
        Some((obj.filter(|_| edges > 0)?, self.rng.usize(..edges)))
    }

    fn link(&mut self, target: Option<Obj>) {
        let holder = self.pick();
        let Some((holder, edge)) = self.pick_edge(holder) else { return };
        let (heap, mutator, offset) = (self.thread.heap, self.thread.mutator(), self.offset(holder, edge));
        let old = std::mem::replace(&mut self.nodes[identity(Some(holder)) as usize].edges[edge], identity(target));
        match self.rng.u32(..8) {
            0 => assert_eq!(
                identity(heap.compare_exchange(mutator, holder, offset, heap.load(holder, offset), target)),
                old
            ),
            _ => heap.store(mutator, holder, offset, target),
        }
    }

    fn copy_elements(&mut self) {
        let is_array = |obj: &Obj| obj.shape().kind() == ShapeKind::ReferenceArray;
        let Some(from) = self.pick().filter(is_array) else { return };
        let to = self.pick().filter(is_array).unwrap_or(from);
        let len = self.rng.usize(..=from.length().min(to.length()));
        let (source, target) = (self.rng.usize(..=from.length() - len), self.rng.usize(..=to.length() - len));
        self.thread.heap.copy_elements(self.thread.mutator(), from, source, to, target, len);
        let copied = self.nodes[identity(Some(from)) as usize].edges[source..][..len].to_vec();
        self.nodes[identity(Some(to)) as usize].edges[target..][..len].copy_from_slice(&copied);
    }

    fn repin(&mut self) {
        assert_eq!(self.thread.root(ROOTS), self.pinned, "a pinned object stays where it is");
        self.pinned.inspect(|&obj| self.thread.heap.unpin(obj));
        self.pinned = self.pick().inspect(|&obj| self.thread.heap.pin(obj));
        self.thread.set_root(ROOTS, self.pinned);
    }

    fn step(&mut self) {
        let target = match self.rng.u32(..1000) {
            0 => return self.repin(),
            1..40 => return self.copy_elements(),
            40..60 => None,
            60..80 => self.slots[self.rng.usize(..SLOTS)].0.get(),
            80..300 => self.pick(),
            _ => Some(self.allocate()),
        };
        let has_edges = self.nodes[identity(target) as usize].edges.len() > 1;
        let root = self.rng.usize(..ROOTS);
        if has_edges && (self.roots[root] == 0 || self.rng.u32(..400) == 0) {
            self.thread.set_root(root, target);
            self.roots[root] = identity(target);
        } else if self.rng.u32(..100) == 0 {
            let slot = &mut self.slots[root % SLOTS];
            slot.0.set(target);
            slot.1 = identity(target);
        } else {
            self.link(target);
        }
    }

    /// Compares everything reachable with the model.
    fn check(&self) {
        let roots = (0..ROOTS).map(|root| (self.thread.root(root), self.roots[root]));
        let mut pending: Vec<_> = roots.chain(self.slots.iter().map(|&(slot, id)| (slot.get(), id))).collect();
        let mut seen = HashMap::new();
        while let Some((obj, id)) = pending.pop() {
            assert_eq!(identity(obj), id);
            let Some(obj) = obj else { continue };
            if let Some(earlier) = seen.insert(id, obj) {
                assert_eq!(earlier, obj, "an object has one address");
                continue;
            }
            let node = &self.nodes[id as usize];
            assert_eq!(obj.size(), node.bytes);
            match obj.shape().kind() {
                ShapeKind::PrimitiveArray => assert_eq!(obj.element::<u8>(obj.length() - 1), id as u8),
                ShapeKind::Instance => assert_eq!(obj.get::<u64>(ID), id.into()),
                _ => {}
            }
            let load = |edge| self.thread.heap.load(obj, self.offset(obj, edge));
            pending.extend(node.edges.iter().enumerate().map(|(edge, &id)| (load(edge), id)));
        }
    }

    fn run(&mut self, steps: usize) {
        (0..steps).for_each(|_| self.step());
        self.check();
    }
}

/// `ROYA_SEEDS=n` runs more than the usual few.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROYA_SEEDS").map_or(4, |count| count.parse().unwrap())
}

fn random_config(collector: Collector, rng: &mut Rng) -> GcFlags {
    let mut sometimes = |value: u32| (rng.u32(..3) == 0).then(|| rng.u32(1..=value));
    GcFlags {
        max_new_size: sometimes(8).map(|quarters| quarters as usize * MB / 4),
        max_tenuring_threshold: sometimes(4).map(|threshold| threshold - 1),
        pretenure_size_threshold: sometimes(4000).unwrap_or(0) as usize,
        evacuation_failure_every: sometimes(40).unwrap_or(0),
        initiating_heap_occupancy_percent: sometimes(20),
        cms_initiating_occupancy_fraction: sometimes(20),
        cms_full_gcs_before_compaction: sometimes(2).unwrap_or(0),
        max_gc_pause_millis: sometimes(2),
        conc_gc_threads: sometimes(3),
        use_compressed_oops: sometimes(1).is_none(),
        collect_every: rng.u32(100..400),
        full_collect_every: rng.u32(5..40),
        parallel_gc_threads: Some(rng.u32(1..=16)),
        use_dynamic_number_of_gc_threads: false,
        ..config(collector, 12)
    }
}

fn random_graphs_survive(collector: Collector) {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed * 8 + collector as u64);
        let (config, threads) = (random_config(collector, &mut rng), rng.usize(1..=3));
        let world = World::new(config);
        std::thread::scope(|scope| {
            for seed in std::iter::repeat_with(|| rng.u64(..)).take(threads) {
                scope.spawn(move || {
                    let mut graph = Graph::new(world, seed);
                    (0..6).for_each(|_| graph.run(20_000 / threads));
                });
            }
        });
        assert!(world.heap().collector_stats()[0].count > 4, "seed {seed} collected too little to show anything");
    }
}

#[test]
fn serial() {
    random_graphs_survive(Collector::Serial);
}

#[test]
fn par_new() {
    random_graphs_survive(Collector::ParNew);
}

#[test]
fn parallel() {
    random_graphs_survive(Collector::Parallel);
}

#[test]
fn cms() {
    random_graphs_survive(Collector::Cms);
}

#[test]
fn g1() {
    random_graphs_survive(Collector::G1);
}

#[test]
fn a_halted_cycle_copes_with_mutation_and_other_collections() {
    const POINTS: [CyclePoint; 4] = [CyclePoint::Mark, CyclePoint::Remark, CyclePoint::Sweep, CyclePoint::Reset];
    for (seed, collector) in seeds().flat_map(|seed| [(seed, Collector::Cms), (seed, Collector::G1)]) {
        let config = GcFlags { collect_every: 0, ..random_config(collector, &mut Rng::with_seed(seed)) };
        let mut graph = Graph::new(World::new(config), seed);
        let heap = graph.thread.heap;
        for abandon_at in [None, None, POINTS.get(seed as usize % 4), None] {
            graph.run(8000);
            heap.run_cycle_to(None);
            heap.run_cycle_to(Some(CyclePoint::Mark));
            heap.collect(Cause::MetadataThreshold);
            for point in POINTS {
                heap.run_cycle_to(Some(point));
                graph.run(2000);
                if Some(&point) == abandon_at {
                    graph.thread.full()
                } else {
                    graph.thread.young()
                }
                graph.run(500);
            }
        }
        heap.run_cycle_to(None);
        graph.check();
    }
}

#[test]
fn iteration_finds_each_object_once() {
    const COUNT: u64 = 30_000;
    let thread = Thread::alone(config(Collector::G1, 16), 2);
    thread.set_root(1, Some(thread.pair(0)));
    for id in 1..COUNT {
        // The old generation alone leads to the young objects.
        let (node, first) = (thread.pair(id), thread.root(1).unwrap());
        thread.store(node, FIRST_REF, thread.heap.load(first, FIRST_REF));
        thread.store(node, FIRST_REF + 8, thread.heap.load(first, FIRST_REF));
        thread.store(first, FIRST_REF, Some(node));
        thread.pair(u64::MAX);
        if id == COUNT / 2 {
            thread.full();
        }
    }
    let (mut alone, mut shared) = (Vec::new(), Vec::new());
    thread.world.stop_the_world(&mut || {
        thread.heap.for_each_object(&mut |obj| alone.push(obj.get::<u64>(ID)));
        shared = thread.heap.fold_objects(Vec::new, |ids, obj| ids.push(obj.get::<u64>(ID))).concat();
    });
    for mut ids in [alone, shared] {
        ids.sort();
        assert!(ids.into_iter().eq(0..COUNT));
    }
}
