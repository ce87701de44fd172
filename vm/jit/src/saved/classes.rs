//! Names for classes that hold from one run to the next.

use std::hash::BuildHasher;
use std::iter::successors;
use std::sync::LazyLock;

use foldhash::quality::FixedState;
use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use roya_code::{Reader, Writer};
use roya_compiler::ClassId;
use roya_runtime::{ClassRef, MethodRef, Thread};

use super::Miss;
use crate::host::Ledger;
use crate::{class_at, method_at};

/// A hash of a class's name, or of a hidden class's bytes, plus the number of its twins that were loaded before it.
pub(super) type Key = u64;

/// Further twins get no key.
const MAX_TWINS: u64 = 32;

struct Known {
    key: Key,
    /// Zero until it is needed.
    fingerprint: u64,
}

/// The loaded classes and primitive types. Nothing reaches a safepoint under its lock, so pauses may take it.
#[derive(Default)]
pub(super) struct Directory {
    by_key: HashMap<Key, ClassRef>,
    by_hub: HashMap<u32, Known>,
    /// The hubs of their array classes, as of the last search.
    arrays: HashSet<u32>,
}

pub(super) fn directory() -> MutexGuard<'static, Directory> {
    static DIRECTORY: LazyLock<Mutex<Directory>> = LazyLock::new(Mutex::default);
    DIRECTORY.lock()
}

impl Directory {
    pub fn add(&mut self, class: ClassRef) -> Option<Key> {
        let hash = if class.is_hidden() { class.content_hash() } else { FixedState::default().hash_one(class.name) };
        let key = (0..MAX_TWINS).map(|twin| hash.wrapping_add(twin)).find(|key| !self.by_key.contains_key(key))?;
        self.by_key.insert(key, class);
        self.by_hub.insert(class.hub.address(), Known { key, fingerprint: 0 });
        Some(key)
    }

    pub fn remove(&mut self, class: ClassRef) {
        self.arrays.clear();
        self.by_hub.remove(&class.hub.address()).map(|known| self.by_key.remove(&known.key));
    }

    pub fn key(&self, class: ClassRef) -> Option<Key> {
        Some(self.by_hub.get(&class.hub.address())?.key)
    }

    /// The method at an address, which may be that of one that has been unloaded.
    pub fn method(&self, address: u32) -> Option<MethodRef> {
        let holder = method_at(address).block.holder;
        let holder = self.by_hub.contains_key(&holder).then(|| class_at(holder))?;
        holder.methods.get(position(holder, address)?)
    }

    pub fn has(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }

    /// The class or the array class whose hub is at an address, if there is one.
    pub fn class(&mut self, hub: u32) -> Option<ClassRef> {
        if !self.by_hub.contains_key(&hub) && !self.arrays.contains(&hub) {
            let arrays = |class: &ClassRef| successors(class.existing_array_class(), |it| it.existing_array_class());
            self.arrays = self.by_key.values().flat_map(arrays).map(|array| array.hub.address()).collect();
        }
        (self.by_hub.contains_key(&hub) || self.arrays.contains(&hub)).then(|| class_at(hub))
    }

    /// Stands for all that follows from a class's bytes, those of its supertypes, and who defined them.
    fn fingerprint(&mut self, class: ClassRef) -> u64 {
        let hub = class.hub.address();
        if let Some(known) = self.by_hub.get(&hub).filter(|known| known.fingerprint != 0) {
            return known.fingerprint;
        }
        let hasher = FixedState::default();
        let own =
            hasher.hash_one((class.content_hash(), class.loader.kind as u8, class.privileged, class.hub.flags.bits()));
        let parents = class.superclass.iter().chain(class.interfaces);
        let fingerprint = parents.fold(own, |hash, parent| hasher.hash_one((hash, self.fingerprint(parent))));
        self.by_hub.get_mut(&hub).into_iter().for_each(|known| known.fingerprint = fingerprint);
        fingerprint
    }
}

/// Which of the methods of the holder's first class file is at an address.
pub(super) fn position(holder: ClassRef, address: u32) -> Option<usize> {
    let index = (address as usize).checked_sub(holder.methods.as_ptr() as usize)? / size_of::<roya_runtime::Method>();
    holder.methods.get(index).filter(|method| method.address() == address).map(|_| index)
}

/// The classes that a record names, by number, each with whether the record is useless without it.
#[derive(Default)]
pub(super) struct ClassTable {
    pub classes: Vec<(ClassRef, bool)>,
    numbers: HashMap<ClassId, u32>,
}

impl ClassTable {
    /// The number of a class, which is `required` or not from its first mention on.
    pub fn number(&mut self, class: ClassId, required: bool) -> u32 {
        *self.numbers.entry(class).or_insert_with(|| {
            self.classes.push((class_at(class.0), required));
            self.classes.len() as u32 - 1
        })
    }

    /// `None` if a class that is required has no key.
    pub fn write(&self, out: &mut Writer) -> Option<()> {
        let mut directory = directory();
        out.count(self.classes.len());
        for &(class, required) in &self.classes {
            let element = class.element();
            out.hash(directory.key(element).or((!required).then_some(0))?);
            out.hash(directory.fingerprint(element));
            out.count(successors(class.component, |class| class.component).count() << 1 | usize::from(required));
        }
        Some(())
    }

    /// This run's classes, held by the ledger. With a thread it makes the array classes that are missing, and so may
    /// reach a safepoint. The caller is running.
    pub fn read(input: &mut Reader, ledger: &mut Ledger, t: Option<&Thread>) -> Result<Vec<Option<ClassRef>>, Miss> {
        let (mut directory, count) = (directory(), input.number());
        let mut rows = Vec::with_capacity(count as usize);
        for _ in 0..count {
            let (key, fingerprint, shape) = (input.hash(), input.hash(), input.number());
            let found = directory.by_key.get(&key).copied();
            let same = found.filter(|&class| directory.fingerprint(class) == fingerprint);
            if shape & 1 != 0 && same.is_none() {
                return Err(found.map_or(Miss::Awaits(key), |_| Miss::Changed));
            }
            rows.push((same, shape >> 1));
        }
        drop(directory);
        rows.iter().filter_map(|row| row.0).for_each(|class| _ = ledger.class(class));
        let array_of = |class: Option<ClassRef>, _| match class.zip(t) {
            Some((class, t)) => class.array_class(t).map(Some).map_err(|_| Miss::out_of_memory(t)),
            None => Ok(class.and_then(|class| class.existing_array_class())),
        };
        rows.into_iter().map(|(element, dimensions)| (0..dimensions).try_fold(element, array_of)).collect()
    }
}
