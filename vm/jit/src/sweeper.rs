//! Freeing code that nothing can enter and no frame is in.

use hashbrown::HashSet;
use parking_lot::Mutex;
use roya_code::CodeCache;
use roya_log::log;
use roya_runtime::frames::Frame;
use roya_runtime::{ClassRef, Thread, continuations};

use crate::queue::running;
use crate::registry::{Compiled, Registry, registry};

/// Retired code is left until there is this much, or a sixteenth of the cache, since a sweep interrupts every thread.
const WORTHWHILE_BYTES: usize = 1 << 20;

/// Code that the registry has forgotten, waiting for every core to forget its instructions too.
static UNREACHABLE: Mutex<Vec<Compiled>> = Mutex::new(Vec::new());

impl Registry {
    /// Forgets retired code that no frame is in. Slots of `dead_sets` are freed with those.
    fn remove(&mut self, id: u32, dead_sets: &HashSet<u32>) {
        self.forget_assumptions(id);
        if let Some(code) = self.installed.remove(&id) {
            code.slots.iter().filter(|(_, set)| !dead_sets.contains(set)).for_each(|(slot, _)| slot.free());
            continuations::forget_code(code.compiled);
            UNREACHABLE.lock().push(code.compiled);
        }
    }
}

pub(crate) fn sweep_if_worthwhile() {
    let Some(cache) = CodeCache::get() else { return };
    if registry().retired_bytes >= WORTHWHILE_BYTES.min(cache.range().len() / 16) {
        sweep(cache);
    }
}

/// Gives up the older half of the code. What is still hot gets compiled again.
pub(crate) fn evict(cache: &CodeCache) {
    // Changing an entry must not race with a redefinition, which happens at a safepoint.
    running(|| {
        let mut registry = registry();
        let mut ids: Vec<u32> = registry.installed.keys().copied().collect();
        ids.sort_unstable();
        ids[..ids.len().div_ceil(2)].iter().for_each(|&id| registry.retire(id));
    });
    sweep(cache);
}

/// Called by a compiler thread.
pub(crate) fn sweep(cache: &CodeCache) {
    let candidates: HashSet<u32> = {
        let mut registry = registry();
        registry.retired_bytes = 0;
        registry.retired.drain(..).collect()
    };
    if !candidates.is_empty() {
        // Frames can be frozen on one thread and thawed on another while the handshake goes round.
        let anchors = |registry: &Registry, id| {
            registry.installed.get(id).and_then(|code| continuations::anchor_count(code.compiled))
        };
        let before: Vec<_> = running(|| {
            let registry = registry();
            candidates.iter().map(|id| anchors(&registry, id)).collect()
        });
        roya_sync::facade::serialize_cores();
        let active = Mutex::new(HashSet::new());
        roya_threads::handshake_all(|control| {
            for frame in Thread::of_control(control).into_iter().flat_map(Thread::resident_frames) {
                if let Frame::Compiled(frame, _) = frame
                    && candidates.contains(&frame.method.identity.id)
                {
                    active.lock().insert(frame.method.identity.id);
                }
            }
        });
        running(|| {
            let (active, mut registry) = (active.into_inner(), registry());
            for (id, before) in candidates.iter().zip(before) {
                if before.is_some() && before == anchors(&registry, id) && !active.contains(id) {
                    registry.remove(*id, &HashSet::new());
                } else if registry.installed.contains_key(id) {
                    registry.retired.push(*id);
                }
            }
        });
    }
    let unreachable = std::mem::take(&mut *UNREACHABLE.lock());
    if !unreachable.is_empty() {
        roya_sync::facade::serialize_cores();
        // SAFETY: nothing leads to the code, no frame was in it after that, and the cores have been serialised since.
        unreachable.iter().for_each(|&code| unsafe { cache.free(code) });
        log!(Info, [Codecache], "Freed {} compiled methods, {} bytes remain in use", unreachable.len(), cache.used());
    }
}

/// Drops all that mentions `classes`. No frame is in such code, since it would have kept them loaded. Only in a pause.
pub(crate) fn classes_unloading(classes: &[ClassRef]) {
    let dead_sets: HashSet<u32> = classes.iter().map(|class| class.space.slots.address()).collect();
    let successors: Vec<_> =
        classes.iter().flat_map(|class| std::mem::take(&mut *class.space.successors.lock())).collect();
    let methods = || classes.iter().flat_map(|class| class.methods).chain(successors.iter().copied());
    let mut registry = registry();
    let mentions_dead = |code: Compiled| code.slot_sets.iter().any(|set| dead_sets.contains(set));
    let doomed: Vec<u32> =
        registry.installed.iter().filter(|(_, code)| mentions_dead(code.compiled)).map(|(&id, _)| id).collect();
    for &id in &doomed {
        registry.retire(id);
        registry.remove(id, &dead_sets);
    }
    if !doomed.is_empty() {
        roya_sync::facade::serialize_cores();
    }
    methods().for_each(|method| drop(registry.methods.remove(&method)));
    for record in registry.methods.values_mut().filter(|record| !record.profiled_sets.is_disjoint(&dead_sets)) {
        // Other methods will get those addresses, and must not inherit the counters.
        record.profile = None;
        record.profiled_sets.clear();
    }
    let addresses: HashSet<u32> = methods().map(|method| method.address()).collect();
    addresses.iter().for_each(|address| drop(registry.links.remove(address)));
    registry.failed.retain(|speculation, _| !addresses.contains(&speculation.method));
    registry.unloaded_hubs.extend(classes.iter().map(|class| class.hub.address()));
}
