//! Virtual method tables (JVMS 5.4.5). They hold the methods of classes alone: whatever resolves to an
//! interface's method goes through the receiver's cache.

use roya_abi::{Hub, LowAddress};
use roya_classfile::{Access, MethodInfo};
use smallvec::SmallVec;

use super::candidate::Candidate;
use super::{Class, Method, MethodRef};
use crate::exceptions::{INCOMPATIBLE_CLASS_CHANGE_ERROR, Problem};
use crate::loader::Placed;

/// Which of a new class's methods go where in its vtable.
pub(super) struct Plan {
    pub length: u32,
    /// Pairs of a method's position and an entry. A method's last pair gives its own entry.
    pub placements: Vec<(usize, u32)>,
    /// The inherited methods that the class overrides.
    pub overridden: Vec<MethodRef>,
}

pub(super) fn is_virtual(access: Access, name: &[u8]) -> bool {
    !access.intersects(Access::STATIC | Access::PRIVATE) && name.first() != Some(&b'<')
}

fn index_of(method: &Method) -> Option<u32> {
    method.block.vtable_offset.checked_sub(Hub::VTABLE_OFFSET).map(|offset| offset / 4)
}

impl Plan {
    pub fn new(class: &Candidate, methods: &[MethodInfo], hashes: &[u32]) -> Result<Plan, Problem> {
        let (access, parent) = (class.view.access(), class.superclass);
        let mut plan = Plan {
            length: parent.map_or(0, |parent| parent.vtable_length),
            placements: Vec::new(),
            overridden: Vec::new(),
        };
        if access.contains(Access::INTERFACE) {
            return Ok(plan);
        }
        let is_reachable = |method: MethodRef| !method.access.is_package_private() || class.is_beside(method.holder());

        let own = methods.iter().enumerate().filter(|(_, method)| is_virtual(method.access, method.name));
        let hashed = own.map(|(position, _)| (hashes[position], position));
        let mut by_hash: SmallVec<[(u32, usize); 32]> = hashed.collect();
        by_hash.sort_unstable();
        // Most inherited methods have no namesake, which one bit shows.
        let (mut filter, bit) = ([0u64; 16], |hash: u32| (hash as usize / 64 % 16, 1 << (hash % 64)));
        by_hash.iter().map(|&(hash, _)| bit(hash)).for_each(|(word, mask)| filter[word] |= mask);

        // The inherited entry of a public or protected method that each method overrides.
        let mut inherits_entry = vec![None; methods.len()];
        for ancestor in parent.into_iter().flat_map(Class::ancestry) {
            for (hash, inherited) in ancestor.method_hashes.iter().zip(ancestor.methods) {
                let (word, mask) = bit(*hash);
                if filter[word] & mask == 0 {
                    continue;
                }
                let from = by_hash[by_hash.partition_point(|(own, _)| own < hash)..].iter();
                let mut candidates = from.take_while(|(own, _)| own == hash).map(|&(_, position)| position);
                let same = |&at: &usize| {
                    methods[at].name == inherited.name() && methods[at].descriptor == inherited.descriptor()
                };
                let Some(position) = candidates.find(same) else { continue };
                if !is_virtual(inherited.access, inherited.name()) {
                    continue;
                }
                // A package-private method is also overridden through the method that now fills its entry.
                let entry = index_of(inherited);
                let occupant = entry.zip(parent).map(|(entry, parent)| parent.vtable_method(entry));
                // Before Java 7 that method alone decides.
                let is_direct = is_reachable(inherited) && (occupant.is_none() || class.view.version().major >= 51);
                if !is_direct && !occupant.is_some_and(is_reachable) {
                    continue;
                }
                let Some(entry) = entry.filter(|_| !inherited.access.contains(Access::FINAL)) else {
                    let [method, descriptor] = [inherited.name(), inherited.descriptor()].map(super::text);
                    let message = format_args!("class {class} overrides final method {ancestor}.{method}{descriptor}");
                    return Err(Problem::new(INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
                };
                plan.placements.push((position, entry));
                plan.overridden.push(inherited);
                if !inherited.access.is_package_private() {
                    inherits_entry[position].get_or_insert(entry);
                }
            }
        }
        let mut overrides = vec![false; methods.len()];
        plan.placements.iter().for_each(|&(position, _)| overrides[position] = true);
        for (position, method) in
            methods.iter().enumerate().filter(|(_, method)| is_virtual(method.access, method.name))
        {
            // A method shares an entry only if whatever overrides the entry's other methods overrides it too. That is
            // not so for a package-private one in the entry of a public one, which any package may fill.
            let (wide_entry, is_local) = (inherits_entry[position], method.access.is_package_private());
            let shares_local_entry = is_local && overrides[position] && wide_entry.is_none();
            if let Some(entry) = wide_entry.filter(|_| !is_local) {
                plan.placements.push((position, entry));
            } else if !shares_local_entry && !(access | method.access).contains(Access::FINAL) {
                plan.placements.push((position, plan.length));
                plan.length += 1;
            }
        }
        Ok(plan)
    }

    /// Fills `vtable`, which starts as a copy of the parent's, and tells each method its entry.
    pub fn apply(&self, methods: &mut [Method], vtable: &mut [LowAddress]) {
        for &(position, entry) in &self.placements {
            vtable[entry as usize] = methods[position].address();
            methods[position].block.vtable_offset = Hub::VTABLE_OFFSET + entry * 4;
        }
    }
}

impl Class {
    pub(super) fn vtable(&self) -> &'static [LowAddress] {
        // SAFETY: the hub was allocated with this many entries after it.
        unsafe {
            std::slice::from_raw_parts(
                (self.hub.address() + Hub::VTABLE_OFFSET) as usize as *const _,
                self.vtable_length as usize,
            )
        }
    }

    fn vtable_method(&self, entry: u32) -> MethodRef {
        // SAFETY: the entries are methods of this class and its superclasses.
        unsafe { Method::at(self.vtable()[entry as usize]) }
    }

    /// What fills the vtable entry of `resolved`, a method of a superclass that has one. It may be abstract.
    pub fn virtual_target(&self, resolved: &Method) -> MethodRef {
        self.vtable_method(index_of(resolved).expect("a method with a vtable entry"))
    }

    /// The inherited entries that this class fills anew, as pairs of its own method and the one replaced.
    pub(super) fn overrides(&self) -> impl Iterator<Item = (MethodRef, MethodRef)> {
        let parents =
            self.superclass.into_iter().flat_map(|parent| (0..parent.vtable_length).map(move |entry| (entry, parent)));
        parents
            .map(|(entry, parent)| (self.vtable_method(entry), parent.vtable_method(entry)))
            .filter(|(own, old)| own != old)
    }
}
