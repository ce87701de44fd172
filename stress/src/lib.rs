//! Model checking and torture runs: see docs/stress.md. Nothing in the VM depends on this crate.
//!
//! The library is the stand-in for Java objects that the loom models and the native tests share.

use roya_sync::facade::AtomicU32;
use roya_sync::{ClassBias, Lockable};

/// An object that never moves or dies, and is the only instance of its class.
pub struct Object {
    word: AtomicU32,
    class: ClassBias,
}

impl Object {
    pub fn new(biased: bool) -> Self {
        Self { word: AtomicU32::new(0), class: ClassBias::new(biased) }
    }
}

impl Lockable for Object {
    fn word(&self) -> &AtomicU32 {
        &self.word
    }

    fn class_bias(&self) -> &ClassBias {
        &self.class
    }

    fn new_weak(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    unsafe fn take_weak<'a>(weak: usize) -> Option<&'a AtomicU32> {
        // SAFETY: tests keep their objects in place for as long as their registry deflates.
        Some(unsafe { &(*(weak as *const Self)).word })
    }
}
