//! Model checking and torture runs: see docs/stress.md. Nothing in the VM depends on this crate.
//!
//! The library is the stand-in for Java objects that the loom models and the native tests share.

use roya_sync::facade::AtomicU32;
use roya_sync::{ClassBias, Lockable};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

type Weak = AtomicPtr<Object>;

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

    fn new_weak() -> usize {
        Box::into_raw(Box::<Weak>::default()) as usize
    }

    unsafe fn set_weak(&self, weak: usize) {
        // SAFETY: handles are never freed.
        unsafe { &*(weak as *const Weak) }.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
    }

    unsafe fn take_weak<'a>(weak: usize) -> Option<&'a AtomicU32> {
        // SAFETY: as above, and tests keep their objects in place for as long as their registry deflates.
        unsafe { (*(weak as *const Weak)).swap(std::ptr::null_mut(), Relaxed).as_ref() }.map(|object| &object.word)
    }
}
