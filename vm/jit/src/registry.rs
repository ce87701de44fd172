//! What is known about each method that got warm, and about each piece of installed code.
//!
//! One lock guards it all. Nothing blocks or reaches a safepoint under that lock, so pauses may take it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use roya_code::{CompiledMethod, Speculation};
use roya_compiler::Profile;
use roya_gc::Slot;
use roya_runtime::{ClassRef, MethodRef, vm};

use crate::assumptions::Assumption;
use crate::counters::{Counter, Counters};
use crate::links::Links;
use crate::report;
use crate::saved::{self, Version};
use crate::settings::{Level, settings};

const MAX_SETBACKS: u32 = 10;

/// Code in the cache, valid while the registry lists it.
pub(crate) type Compiled = &'static CompiledMethod;

/// The two countdowns of a method's tier-1 code.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    pub calls: Counter,
    pub loops: Counter,
}

/// A method's place in the tiers.
#[derive(Default)]
pub(crate) struct Record {
    /// Calls enter the best of these. Tier-1 code stays, for when the optimised code is thrown away.
    pub quick: Option<Compiled>,
    pub optimized: Option<Compiled>,
    /// The best entry for each loop header that has one.
    pub loop_entries: Vec<Compiled>,
    pub profile: Option<Arc<Profile>>,
    /// The slot sets of the unloadable classes whose methods the profile may name.
    pub profiled_sets: HashSet<u32>,
    pub ticks: Option<Ticks>,
    pub counters: Counters,
    /// The calls that tier-1 code has reported, with loop iterations converted to calls.
    pub heat: i64,
    /// The call countdown at the last loop tick. If it has not moved since, one activation is looping.
    pub calls_at_loop_tick: i32,
    /// Reports from interpreted loops since a compilation last ended or a frame was last replaced.
    pub loop_reports: u32,
    /// Whether a compilation is queued or running. There is one at a time, so each extends the last one's profile.
    pub pending: bool,
    recompilations: [u32; 2],
    /// How many of those were for traps that the last compilation had not removed either.
    pub futile_recompilations: u32,
    /// How often calls have lost their code, for any reason.
    pub setbacks: u32,
    /// The compilations that have failed, by level and loop header.
    pub refused: Vec<(Level, Option<u32>)>,
    versions: Option<Vec<Version>>,
    /// The events that the lower tier has counted down from, while it reports early in order to try saved code.
    pub early_step: i32,
    /// How many of its first interpreted calls and back edges have passed like that.
    pub early_events: i32,
    /// An earlier run optimised it, and only the profile still holds.
    pub was_hot: bool,
    /// The heat at which the profile was last saved.
    saved_heat: Option<i64>,
}

impl Record {
    /// The saved code that may yet be used.
    pub fn versions(&mut self, method: MethodRef) -> &mut Vec<Version> {
        self.versions.get_or_insert_with(|| saved::versions(method))
    }

    /// Whether calls could enter saved code of this level or better.
    pub fn has_saved_code(&mut self, method: MethodRef, level: Level) -> bool {
        self.versions(method).iter().any(|version| version.level >= level && version.osr_bci.is_none())
    }

    /// Whether this run's profile says more than that of an earlier run.
    pub fn has_mature_profile(&self) -> bool {
        self.profile.is_some() && self.heat >= settings().optimize_threshold / 2
    }

    /// The profile and whether it is mature, unless it has been saved and has learnt little since.
    pub fn take_unsaved_profile(&mut self) -> Option<(Arc<Profile>, bool)> {
        let is_new = self.saved_heat.is_none_or(|heat| self.heat > 2 * heat);
        let profile = self.profile.clone().filter(|_| is_new)?;
        self.saved_heat = Some(self.heat);
        Some((profile, self.has_mature_profile()))
    }

    pub fn code(&mut self, level: Level) -> &mut Option<Compiled> {
        match level {
            Level::Quick => &mut self.quick,
            Level::Optimized => &mut self.optimized,
        }
    }

    /// How often code of this level has been thrown away after traps.
    pub fn recompilations(&mut self, level: Level) -> &mut u32 {
        &mut self.recompilations[level as usize - 1]
    }

    pub fn loop_entry(&self, bci: u32) -> Option<Compiled> {
        self.loop_entries.iter().copied().find(|code| code.identity.osr_bci == Some(bci))
    }

    /// Sends calls to the best code there is.
    fn publish(&self, method: MethodRef) {
        if method.latest() != method {
            // Its entry leads to its successor.
            return;
        }
        let entry =
            self.optimized.or(self.quick).map_or_else(|| vm().stubs().entry(&method.block), |code| code.start());
        // Release: publishes the code, and its entries in the cache's table, to the callers that load this.
        method.block.entry.store(entry, Ordering::Release);
    }
}

/// Installed code, and what has to be undone when it goes.
pub(crate) struct Installed {
    pub compiled: Compiled,
    pub method: MethodRef,
    pub level: Level,
    /// Emptied once no frame can go on in the code.
    pub assumptions: Vec<Assumption>,
    /// The root slots of its object constants, each with the address of its set.
    pub slots: Vec<(Slot, u32)>,
    /// The methods whose bytecode it may contain.
    pub parsed: Box<[MethodRef]>,
    /// Its traps at sites that first failed after it was compiled, and at the others.
    pub traps: [u32; 2],
    /// Whether it comes from an earlier run.
    pub is_saved: bool,
}

#[derive(Default)]
pub(crate) struct Registry {
    pub methods: HashMap<MethodRef, Record>,
    /// By compilation id.
    pub installed: HashMap<u32, Installed>,
    pub links: Links,
    /// The compilations with an assumption about each class, or under `None` about some call site.
    pub dependents: HashMap<Option<ClassRef>, HashSet<u32>>,
    /// Code that calls no longer enter, to be freed once no frame is in it.
    pub retired: Vec<u32>,
    pub retired_bytes: usize,
    /// A debugger needs every method interpreted. It changes only under the hierarchy's lock.
    pub paused: bool,
    /// Each with the id of the first compilation that can know of it.
    pub failed: HashMap<Speculation, u32>,
    /// Profiles may still name these.
    pub unloaded_hubs: HashSet<u32>,
}

pub(crate) fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock()
}

impl Registry {
    pub fn record(&mut self, method: MethodRef) -> &mut Record {
        self.methods.entry(method).or_default()
    }

    /// Lets calls or loops enter new code, whose assumptions the caller has checked under the hierarchy's lock.
    pub fn activate(&mut self, code: Installed) {
        let Installed { compiled, method, level, .. } = code;
        for assumption in &code.assumptions {
            self.dependents.entry(assumption.context()).or_default().insert(compiled.identity.id);
        }
        self.installed.insert(compiled.identity.id, code);
        let record = self.record(method);
        let replaced = match compiled.identity.osr_bci {
            Some(bci) => {
                let replaced = record.loop_entry(bci);
                record.loop_entries.push(compiled);
                method.block.countdown.store(0, Ordering::Relaxed);
                replaced
            }
            None => {
                let replaced = record.code(level).replace(compiled);
                record.publish(method);
                replaced
            }
        };
        if level == Level::Optimized {
            self.add_calls(compiled);
            if compiled.identity.osr_bci.is_none() {
                self.relink(method.address(), Some(compiled));
            }
        }
        if let Some(replaced) = replaced {
            self.retire(replaced.identity.id);
        }
    }

    /// Stops anything new from entering some code. Frames that are in it go on.
    pub fn retire(&mut self, id: u32) {
        let Installed { compiled, method, level, .. } = self.installed[&id];
        if !compiled.retire() {
            return;
        }
        report::retired(compiled, method);
        self.retired.push(id);
        self.retired_bytes += compiled.size();
        let record = self.record(method);
        record.loop_entries.retain(|code| code.identity.id != id);
        if record.code(level).take_if(|code| code.identity.id == id).is_none() {
            return;
        }
        record.publish(method);
        // The method was hot once, so it earns new code sooner, once its profile has caught up. If its code keeps
        // being thrown away, as when a call site keeps changing, it waits ever longer.
        let delay = |threshold: i64| (threshold / 4) << record.setbacks.min(MAX_SETBACKS);
        let (quick, optimize) = (settings().quick_threshold.into(), settings().optimize_threshold);
        method.block.countdown.store(delay(quick).min(i32::MAX.into()) as i32, Ordering::Relaxed);
        if level == Level::Optimized {
            // Saved code may have left it with no profile to catch up.
            let missing = if record.heat < optimize && record.setbacks == 0 { optimize } else { delay(optimize) };
            (record.heat, record.was_hot, record.saved_heat) = (optimize - missing, false, None);
            record.ticks.iter().for_each(|ticks| ticks.rewind());
        }
        record.setbacks += 1;
        if level == Level::Optimized {
            self.relink(method.address(), None);
        }
    }

    /// Stops watching the assumptions of code that no frame will go on in.
    pub fn forget_assumptions(&mut self, id: u32) {
        let assumptions = self.installed.get_mut(&id).map(|code| std::mem::take(&mut code.assumptions));
        for context in assumptions.iter().flatten().map(Assumption::context) {
            if self.dependents.get_mut(&context).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.dependents.remove(&context);
            }
        }
    }
}
