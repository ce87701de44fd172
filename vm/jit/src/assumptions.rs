//! What compiled code may take for granted until class loading or a call site says otherwise.

use std::ops::ControlFlow;

use roya_gc::Slot;
use roya_runtime::class::{Implementors, select};
use roya_runtime::{ClassRef, MethodRef, vm};

/// How many subtypes an analysis looks at before it gives up.
const SUBTYPE_LIMIT: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Assumption {
    /// Every instance of `receiver` runs `target` for a call of `method`.
    UniqueMethod { receiver: ClassRef, method: MethodRef, target: MethodRef },
    /// Every instance of `class` is exactly an `only`.
    UniqueClass { class: ClassRef, only: ClassRef },
    /// The field at `offset` of the call site holds `target`.
    CallSiteTarget { site: Slot, offset: u32, target: Slot },
}

impl Assumption {
    /// The class whose new subtypes may break it.
    pub fn context(&self) -> Option<ClassRef> {
        match *self {
            Assumption::UniqueMethod { receiver: class, .. } | Assumption::UniqueClass { class, .. } => Some(class),
            Assumption::CallSiteTarget { .. } => None,
        }
    }

    /// The caller is running.
    pub fn holds(&self) -> bool {
        match *self {
            Assumption::UniqueMethod { receiver, method, target } => unique_method(receiver, method) == Some(target),
            Assumption::UniqueClass { class, only } => unique_class(class) == Some(only),
            Assumption::CallSiteTarget { site, offset, target } => {
                site.get().and_then(|site| vm().heap.load_volatile(site, offset as usize)) == target.get()
            }
        }
    }

    /// Whether it still holds with `added`, an instantiable subtype of its context.
    pub fn survives(&self, added: ClassRef) -> bool {
        match *self {
            Assumption::UniqueMethod { method, target, .. } => select(added, method).is_ok_and(|found| found == target),
            Assumption::UniqueClass { only, .. } => added == only,
            Assumption::CallSiteTarget { .. } => true,
        }
    }
}

/// The caller is running, so that no class is unloaded meanwhile.
pub(crate) fn unique_method(receiver: ClassRef, method: MethodRef) -> Option<MethodRef> {
    if !method.holder().is_interface() && !receiver.is_interface() && !method.is_overridden() {
        return (!method.is_abstract()).then_some(method);
    }
    common_answer(receiver, |class| select(class, method).ok().filter(|target| !target.is_abstract()))
}

/// The caller is running, so that no class is unloaded meanwhile.
pub(crate) fn unique_class(class: ClassRef) -> Option<ClassRef> {
    common_answer(class, Some)
}

/// The answer that every instantiable subtype of `class` gives, if there is such a type and they all agree.
fn common_answer<T: PartialEq>(class: ClassRef, ask: impl Fn(ClassRef) -> Option<T>) -> Option<T> {
    let root = match class.is_interface().then(|| class.implementors()) {
        Some(Implementors::One(only)) => only,
        // Arrays are not in the tree.
        None if !class.is_array() && class.superclass.is_some() => class,
        _ => return None,
    };
    let (mut pending, mut answer) = (vec![root], None);
    let outcome = (0..SUBTYPE_LIMIT).try_for_each(|_| {
        let Some(next) = pending.pop() else { return ControlFlow::Break(true) };
        if !next.is_abstract() {
            let given = ask(next);
            if given.is_none() || (answer.is_some() && answer != given) {
                return ControlFlow::Break(false);
            }
            answer = given;
        }
        pending.extend(next.subclasses().take(SUBTYPE_LIMIT));
        ControlFlow::Continue(())
    });
    answer.filter(|_| outcome == ControlFlow::Break(true))
}
