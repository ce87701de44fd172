//! Sets of modules that do not keep their members loaded.

use std::sync::{Arc, Weak};

use hashbrown::HashMap;

/// Stands for the module that owns it, and is dropped with that.
#[derive(Default)]
pub(super) struct Identity(Arc<()>);

impl Identity {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

/// By address, which the weak reference keeps from being reused.
#[derive(Default)]
pub(super) struct ModuleSet(HashMap<usize, Weak<()>>);

impl ModuleSet {
    pub fn insert(&mut self, module: &Identity) {
        // The dead are dropped before the table would grow, so unloading has nothing to do.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, member| member.strong_count() > 0);
            // As many insertions as this sweep has left members come before the next.
            self.0.reserve(self.0.len());
        }
        self.0.insert(module.address(), Arc::downgrade(&module.0));
    }

    pub fn contains(&self, module: &Identity) -> bool {
        self.0.contains_key(&module.address())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_members_make_room_and_live_ones_stay() {
        let (mut set, mut live) = (ModuleSet::default(), Vec::new());
        for number in 0..100_000 {
            let module = Identity::default();
            assert!(!set.contains(&module));
            set.insert(&module);
            live.extend((number % 1000 == 0).then_some(module));
        }
        assert!(live.iter().all(|module| set.contains(module)));
        assert!(set.0.capacity() < 10 * live.len());
    }
}
