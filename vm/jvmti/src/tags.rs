//! Object tags, and the events that follow a collection.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};
use roya_gc::Slot;
use roya_jni::{JObject, in_native};
use roya_runtime::{Res, Thread, vm};

use crate::call::{Error, Out, functions, running};
use crate::capabilities as can;
use crate::environment::{Environment, listeners};
use crate::events::{Event, require_live};

/// Weak slots with their tags, by the objects' identity hashes.
#[derive(Default)]
pub struct Tags(HashMap<i32, Vec<(Slot, i64)>>);

fn is_dead(slot: Slot) -> bool {
    slot.get().is_none()
}

impl Tags {
    /// Removes the entries that `is_done` picks, and returns their tags.
    fn remove(&mut self, is_done: impl Fn(Slot) -> bool) -> Vec<i64> {
        let removed: Vec<_> =
            self.0.values_mut().flat_map(|entries| entries.extract_if(.., |&mut (slot, _)| is_done(slot))).collect();
        self.0.retain(|_, entries| !entries.is_empty());
        removed.into_iter().inspect(|(slot, _)| slot.free()).map(|(_, tag)| tag).collect()
    }

    /// Drops the entries of dead objects if the table is about to grow.
    fn make_room(&mut self) {
        if self.0.len() == self.0.capacity() {
            self.remove(is_dead);
            // Room for as many again keeps the cost constant for each tag.
            self.0.reserve(self.0.len());
        }
    }

    pub fn clear(&mut self) {
        self.remove(|_| true);
    }
}

/// Whether a collection has ended that has not been reported.
static UNREPORTED: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());

/// Called after each collection, on any thread.
pub fn collection_finished() {
    *UNREPORTED.0.lock() = true;
    UNREPORTED.1.notify_one();
}

/// Starts the thread that reports collections, unless it is running.
pub fn watch_collections(t: &Thread) -> Res<()> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    roya_jdk::threads::start_daemon(t, "Service Thread", |t| {
        loop {
            t.control().blocked(|| {
                UNREPORTED.1.wait_while(&mut UNREPORTED.0.lock(), |unreported| !std::mem::take(unreported))
            });
            if require_live().is_err() {
                continue;
            }
            let call = |env: &Environment, callback: usize, tag: i64| {
                // SAFETY: the agent gave this function for one of the two events, which take no more than this.
                let callback: extern "C" fn(&Environment, i64) = unsafe { std::mem::transmute(callback) };
                t.scope(|| in_native(t, |_| callback(env, tag)));
            };
            listeners(Event::CollectionFinish, None).into_iter().for_each(|(env, callback)| call(env, callback, 0));
            for (env, callback) in listeners(Event::ObjectFree, None) {
                let freed = env.tags.lock().remove(is_dead);
                freed.into_iter().for_each(|tag| call(env, callback, tag));
            }
        }
    })
}

functions! {
    fn get(env, object: JObject, result: Out<i64>) {
        env.require(can::TAG_OBJECTS)?;
        running(|t| {
            let object = object.resolve(t).ok_or(Error::InvalidObject)?;
            let hash = t.identity_hash(object);
            let tags = env.tags.lock();
            let entry = tags.0.get(&hash).into_iter().flatten().find(|(slot, _)| slot.get() == Some(object.raw()));
            result.set(entry.map_or(0, |&(_, tag)| tag))
        })
    }

    fn set(env, object: JObject, tag: i64) {
        env.require(can::TAG_OBJECTS)?;
        running(|t| {
            let object = object.resolve(t).ok_or(Error::InvalidObject)?;
            let hash = t.identity_hash(object);
            let mut tags = env.tags.lock();
            // Otherwise the entries go as they are reported.
            if !env.wants(Event::ObjectFree) {
                tags.make_room();
            }
            let entries = tags.0.entry(hash).or_default();
            entries.extract_if(.., |(slot, _)| slot.get() == Some(object.raw())).for_each(|(slot, _)| slot.free());
            entries.extend((tag != 0).then(|| (vm().weak_globals.allocate(Some(object.raw())), tag)));
            if entries.is_empty() {
                tags.0.remove(&hash);
            }
            Ok(())
        })
    }
}
