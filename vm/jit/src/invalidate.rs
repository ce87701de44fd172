//! Taking code back from the frames that are in it.
//!
//! First calls stop entering the code; then a handshake redirects the return addresses into it; only then does the
//! caller let the change that broke its assumption be seen. No poll lies between loading a method's entry and building
//! the frame, so the handshake misses none. Frames that are frozen are redirected when they are thawed.

use hashbrown::HashSet;
use parking_lot::MutexGuard;
use roya_code::CompiledFrame;
use roya_runtime::frames::Frame;
use roya_runtime::{ClassRef, Local, MethodRef, Thread};

use crate::assumptions::Assumption;
use crate::registry::{Registry, registry};

/// Makes each chosen frame of a stopped thread, or of the caller, deoptimise when control returns to it.
pub(crate) fn redirect(frames: impl Iterator<Item = Frame>, chosen: impl Fn(&CompiledFrame) -> bool) {
    for frame in frames {
        if let Frame::Compiled(frame, callee) = frame
            && chosen(&frame)
        {
            // SAFETY: that is the callee's return address, on a stack that is stopped.
            unsafe { frame.redirect(callee.return_address()) };
        }
    }
}

/// Invalidates the code that has a `broken` assumption about one of `contexts`. The caller holds the hierarchy's lock.
fn invalidate(contexts: impl Iterator<Item = Option<ClassRef>>, broken: impl Fn(&Assumption) -> bool) {
    let registry = registry();
    let mut ids = Vec::new();
    for context in contexts {
        let is_broken = |assumption: &Assumption| assumption.context() == context && broken(assumption);
        let dependents = registry.dependents.get(&context).into_iter().flatten().copied();
        ids.extend(dependents.filter(|id| registry.installed[id].assumptions.iter().any(is_broken)));
    }
    take_back(registry, ids);
}

pub(crate) fn methods_replaced(methods: &[MethodRef]) {
    let (registry, replaced) = (registry(), HashSet::<_>::from_iter(methods));
    let is_replaced = |method| replaced.contains(method);
    let stale = registry.installed.iter().filter(|(_, code)| code.parsed.iter().any(is_replaced));
    let ids = stale.map(|(&id, _)| id).collect();
    take_back(registry, ids);
}

pub(crate) fn set_paused(paused: bool) {
    let mut registry = registry();
    if !std::mem::replace(&mut registry.paused, paused) && paused {
        let ids = registry.installed.keys().copied().collect();
        take_back(registry, ids);
        // Stepping through a program is no reason to compile it later.
        self::registry().methods.values_mut().for_each(|record| record.setbacks = 0);
    }
}

fn take_back(mut registry: MutexGuard<Registry>, mut ids: Vec<u32>) {
    if ids.is_empty() {
        return;
    }
    for &id in &ids {
        registry.retire(id);
        registry.forget_assumptions(id);
        registry.installed[&id].compiled.invalidate();
    }
    drop(registry);
    roya_sync::facade::serialize_cores();
    ids.sort_unstable();
    roya_threads::handshake_all(|control| {
        if let Some(t) = Thread::of_control(control) {
            redirect(t.resident_frames(), |frame| ids.binary_search(&frame.method.identity.id).is_ok());
        }
    });
}

pub(crate) fn class_added(class: ClassRef) {
    registry().unloaded_hubs.remove(&class.hub.address());
    // An abstract class breaks nothing until it has a subclass, which brings its methods along.
    if !class.is_abstract() {
        let supertypes = class.ancestry().chain(class.all_interfaces.iter().copied());
        invalidate(supertypes.map(Some), |assumption| !assumption.survives(class));
    }
}

pub(crate) fn call_site_changed(call_site: Local) {
    invalidate([None].into_iter(), |assumption| {
        matches!(assumption, Assumption::CallSiteTarget { site, .. } if site.get() == Some(call_site.raw()))
            && !assumption.holds()
    });
}
