//! Resolving symbolic references (JVMS 5.4.3).

pub mod access;
mod constants;
mod handles;
mod members;
mod sites;

use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering};

use hashbrown::HashMap;
use parking_lot::Mutex;
use roya_abi::LowAddress;
use roya_classfile::{BootstrapMethod, ClassView};
use roya_gc::Slot;

pub use handles::{CallLink, handle_intrinsic, method_type, signature_polymorphic};
pub use sites::{Site, dispatch_of};
pub(crate) use sites::{resolved_by_caller, wrong_receiver};

use crate::class::Version;
use crate::exceptions::{ILLEGAL_ACCESS_ERROR, LINKAGE_ERROR};
use crate::{Class, ClassRef, Local, Method, Problem, Res, Thread, Thrown, known};

/// Marks a resolved word that is the root slot of a `LinkageError` instead.
const FAILED: u32 = 1;

/// What a space's classes have resolved that has no place in their constant pools.
#[derive(Default)]
pub(crate) struct Links {
    /// The word of each `invokedynamic` instruction, by method and bci.
    call_sites: Mutex<HashMap<(LowAddress, u32), &'static AtomicU32>>,
    /// The long `BootstrapMethods` tables that are in use, by the address of their class file.
    bootstrap_methods: Mutex<HashMap<usize, Vec<BootstrapMethod<'static>>>>,
    initialization_errors: Mutex<HashMap<LowAddress, Slot>>,
    /// Why a class is not in the nest that it names.
    nest_errors: Mutex<HashMap<LowAddress, String>>,
}

impl Links {
    pub fn set_nest_error(&self, class: &Class, reason: String) {
        self.nest_errors.lock().insert(class.hub.address(), reason);
    }

    pub fn initialization_error(&self, class: &Class) -> Option<Local> {
        self.initialization_errors.lock().get(&class.hub.address()).and_then(|&slot| Local::of_root(slot))
    }

    pub fn set_initialization_error(&self, class: &Class, error: Local) {
        self.initialization_errors.lock().insert(class.hub.address(), class.space.hold(Some(error)));
    }
}

/// Resolves references on behalf of one class.
#[derive(Clone, Copy)]
pub struct Linker<'t> {
    thread: Option<&'t Thread>,
    current: ClassRef,
    /// Whose constants are resolved, if not those of the class's first class file.
    version: Option<&'static Version>,
}

impl<'t> Linker<'t> {
    pub fn new(t: &'t Thread, current: ClassRef) -> Self {
        Linker { thread: Some(t), current, version: None }
    }

    /// For the constants that a method's code refers to.
    ///
    /// With no thread it only peeks, as compiler threads do while running. It loads nothing, allocates no object and
    /// reaches no safepoint: where it would have to, or would throw, it returns `Err` with no exception.
    pub fn of(thread: Option<&'t Thread>, method: &Method) -> Self {
        Linker { thread, current: method.holder(), version: method.version() }
    }

    fn view(self) -> ClassView<'static> {
        self.version.map(|version| version.view).or(self.current.view).expect("a class that came from a class file")
    }

    fn thread(self) -> Res<&'t Thread> {
        self.thread.ok_or(Thrown)
    }

    fn fail(self, kind: &str, message: impl Display) -> Thrown {
        self.thread.map_or(Thrown, |t| t.throw(kind, message))
    }

    fn report(self, problem: Problem) -> Thrown {
        self.fail(problem.kind, problem.message)
    }

    fn word(self, index: u16) -> &'static AtomicU32 {
        &self.current.resolved_constants(self.version)[usize::from(index)]
    }

    /// Resolves once: the first outcome, be it an address or a `LinkageError`, is every later one too.
    fn settle(self, word: &AtomicU32, resolve: impl FnOnce() -> Res<LowAddress>) -> Res<LowAddress> {
        // Acquire and release: the exchange below publishes what the address points at.
        let mut outcome = word.load(Ordering::Acquire);
        if outcome == 0 {
            let own = match (resolve(), self.thread) {
                (Ok(address), _) => address,
                (Err(thrown), Some(t)) if t.exception_is(LINKAGE_ERROR) => {
                    let error = t.catch(thrown);
                    t.admit_constant()?;
                    _ = t.throw_object(error);
                    self.current.space.hold(Some(error)).address() | FAILED
                }
                (Err(thrown), _) => return Err(thrown),
            };
            match word.compare_exchange(0, own, Ordering::AcqRel, Ordering::Acquire) {
                Ok(_) if own & FAILED != 0 => return Err(Thrown),
                Ok(_) => return Ok(own),
                Err(first) => outcome = first,
            }
            self.thread.inspect(|t| t.clear_exception());
        }
        if outcome & FAILED == 0 {
            return Ok(outcome);
        }
        let t = self.thread()?;
        let first = Local::of_root(self.slot(outcome - FAILED)).expect("the recorded error");
        if !first.class().loader.is_boot() {
            return Err(t.throw_object(first));
        }
        let cause = first.get_ref(t, known().fields.throwable_cause).filter(|cause| !cause.is(first));
        Err(t.throw_object(t.new_exception(first.class(), t.exception_message(first).as_deref(), cause)?))
    }

    fn slot(self, address: LowAddress) -> Slot {
        // SAFETY: callers pass what they recorded for a slot of this class's space, or of one that it keeps.
        unsafe { Slot::from_address(address) }.expect("a recorded slot")
    }

    /// The class or array class of a `Class` constant.
    pub fn class(self, index: u16) -> Res<ClassRef> {
        let hub = self.settle(self.word(index), || {
            let is_own = self.view().this_class() == index;
            let class = if is_own { self.current } else { self.class_named(self.view().pool().class_name(index))? };
            Ok(class.hub.address())
        })?;
        // SAFETY: the class's loader keeps whatever it has loaded.
        Ok(unsafe { Class::at_hub(hub) })
    }

    /// Loads a class or an array class, and checks that it is accessible.
    pub fn class_named(self, name: &[u8]) -> Res<ClassRef> {
        let loader = self.current.loader;
        let class = match self.thread {
            Some(t) => {
                let class = loader.load(t, name)?;
                loader.check_package_access(t, class, self.current).map(|()| class)?
            }
            None => loader.peek(name).filter(|_| !loader.is_guarded()).ok_or(Thrown)?,
        };
        self.check_class_access(class)
    }

    pub fn check_class_access(self, class: ClassRef) -> Res<ClassRef> {
        let element = class.element();
        access::to_class(self.current, element)
            .map_err(|denial| self.fail(ILLEGAL_ACCESS_ERROR, denial.explain(self.current, element)))?;
        Ok(class)
    }
}
