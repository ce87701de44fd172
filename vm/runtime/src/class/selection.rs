//! Finding members by name (JVMS 5.4.3), and selecting the method that a receiver runs (JVMS 5.4.6).

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::member_index::MAX_SCANNED;
use super::{Class, ClassRef, FieldRef, Method, MethodRef, member_hash};
use crate::exceptions::{ABSTRACT_METHOD_ERROR, ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, Problem};

impl Class {
    fn declared_with_hash(&self, hash: u32, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        if self.methods.len() > MAX_SCANNED {
            return self.member_index().methods.get(&[name, descriptor]).copied();
        }
        let candidates = self.method_hashes.iter().zip(self.methods).filter(|&(&own, _)| own == hash);
        candidates.map(|(_, method)| method).find(|method| method.name() == name && method.descriptor() == descriptor)
    }

    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        self.declared_with_hash(member_hash(name, descriptor), name, descriptor)
    }

    pub fn declared_field(&self, name: &[u8], descriptor: &[u8]) -> Option<FieldRef> {
        if self.fields.len() > MAX_SCANNED {
            return self.member_index().fields.get(&[name, descriptor]).copied();
        }
        self.fields.iter().find(|field| field.name() == name && field.descriptor() == descriptor)
    }

    /// A declared field of any type, the VM's hidden ones included.
    pub fn field_named(&self, name: &str) -> Option<FieldRef> {
        self.fields.iter().chain(self.hidden_fields).find(|field| field.name() == name.as_bytes())
    }

    /// The same, in this class or else the nearest superclass.
    pub fn inherited_field(&'static self, name: &str) -> Option<FieldRef> {
        self.ancestry().find_map(|class| class.field_named(name))
    }

    /// Field lookup: the class, its superinterfaces, then its superclass in the same way.
    pub fn find_field(&'static self, name: &[u8], descriptor: &[u8]) -> Option<FieldRef> {
        self.ancestry().find_map(|class| {
            let mut holders = std::iter::once(&class).chain(class.own_interfaces());
            holders.find_map(|holder| holder.declared_field(name, descriptor))
        })
    }

    /// Method lookup in a class or an interface, signature-polymorphic methods apart. No constructor is inherited.
    pub fn find_method(&'static self, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
        let hash = member_hash(name, descriptor);
        let inherited = |method: &MethodRef| {
            method.holder() == self
                || (!method.is_constructor() && (!self.is_interface() || (method.is_public() && !method.is_static())))
        };
        self.ancestry().find_map(|class| class.declared_with_hash(hash, name, descriptor)).filter(inherited).or_else(
            || {
                let candidates = self.maximally_specific(name, descriptor);
                let mut defaults = candidates.iter().filter(|method| !method.is_abstract());
                defaults.next().filter(|_| defaults.next().is_none()).or(candidates.first()).copied()
            },
        )
    }

    /// The superinterface methods that no other superinterface overrides.
    fn maximally_specific(&self, name: &[u8], descriptor: &[u8]) -> SmallVec<[MethodRef; 4]> {
        let hash = member_hash(name, descriptor);
        let declared =
            self.all_interfaces.iter().filter_map(|interface| interface.declared_with_hash(hash, name, descriptor));
        let mut all: SmallVec<[MethodRef; 4]> =
            declared.filter(|method| !method.is_private() && !method.is_static()).collect();
        if all.len() > 1 {
            // Subinterfaces tend to come first, and then those above them add nothing.
            let mut overridden = HashSet::<ClassRef>::new();
            for holder in all.iter().map(|method| method.holder()) {
                if !overridden.contains(holder) {
                    overridden.extend(holder.all_interfaces);
                }
            }
            all.retain(|method| !overridden.contains(method.holder()));
        }
        all
    }

    /// Whether any superinterface has a default for `resolved`, even if another has made it abstract again.
    fn inherits_default_for(&self, resolved: MethodRef) -> bool {
        let declared = |interface: &ClassRef| interface.declared_method(resolved.name(), resolved.descriptor());
        self.all_interfaces.iter().filter_map(declared).any(|method| !method.is_abstract() && !method.is_static())
    }

    /// The only default method that this class inherits for `resolved`.
    pub(crate) fn select_default(&self, resolved: MethodRef) -> Result<MethodRef, Problem> {
        let candidates = self.maximally_specific(resolved.name(), resolved.descriptor());
        let defaults: SmallVec<[MethodRef; 4]> =
            candidates.into_iter().filter(|method| !method.is_abstract()).collect();
        match defaults[..] {
            [only] => Ok(only),
            [] if self.inherits_default_for(resolved) => {
                let [class, name, descriptor] = [self.name, resolved.name(), resolved.descriptor()].map(super::text);
                Err(Problem::new(ABSTRACT_METHOD_ERROR, format_args!("Method {class}.{name}{descriptor} is abstract")))
            }
            [] => Err(not_implemented(self, resolved, None)),
            _ => {
                let name = |method: &MethodRef| {
                    format!("{}.{}", super::text(method.holder().name), super::text(method.name()))
                };
                let names: Vec<_> = defaults.iter().map(name).collect();
                Err(Problem::new(
                    INCOMPATIBLE_CLASS_CHANGE_ERROR,
                    format_args!("Conflicting default methods: {}", names.join(" ")),
                ))
            }
        }
    }

    /// What an interface call on an instance runs. If selection fails, that is a method that throws.
    pub(crate) fn interface_target(&'static self, resolved: MethodRef) -> MethodRef {
        // SAFETY: a method's key maps to a method that this class declares or inherits, or has in its arena.
        let known = self.cached(resolved.address()).map(|address| unsafe { Method::at(address) });
        known.unwrap_or_else(|| {
            let target = select_for_interface(self, resolved).unwrap_or_else(|_| resolved.stand_in(self.space));
            self.remember(resolved.address(), target.address());
            target
        })
    }
}

/// The method that an instance of `receiver` runs for a virtual or interface call that resolved to `resolved`.
/// It neither loads a class nor reaches a safepoint.
pub fn select(receiver: ClassRef, resolved: MethodRef) -> Result<MethodRef, Problem> {
    if resolved.holder().is_interface() && !resolved.is_private() {
        let target = receiver.interface_target(resolved);
        return if target.stands_for() == target { Ok(target) } else { select_for_interface(receiver, resolved) };
    }
    let selected = if resolved.block.vtable_offset == 0 { resolved } else { receiver.virtual_target(resolved) };
    if selected.is_abstract() { Err(not_implemented(receiver, resolved, Some(selected))) } else { Ok(selected) }
}

pub(super) fn select_for_interface(receiver: ClassRef, resolved: MethodRef) -> Result<MethodRef, Problem> {
    if !receiver.is_subtype_of(resolved.holder()) {
        return Err(not_implementing(receiver, resolved.holder()));
    }
    let (name, descriptor) = (resolved.name(), resolved.descriptor());
    let hash = member_hash(name, descriptor);
    let mut declared = receiver.ancestry().filter_map(|class| class.declared_with_hash(hash, name, descriptor));
    match declared.find(|method| !method.is_static() && !method.is_private()) {
        Some(method) if !method.is_public() => {
            Err(Problem::new(ILLEGAL_ACCESS_ERROR, format_args!("'{}'", method.signature_in(receiver))))
        }
        Some(method) if method.is_abstract() => Err(not_implemented(receiver, resolved, Some(method))),
        Some(method) => Ok(method),
        None => receiver.select_default(resolved),
    }
}

pub(crate) fn not_implementing(receiver: ClassRef, interface: ClassRef) -> Problem {
    let message = format_args!("Class {receiver} does not implement the requested interface {interface}");
    Problem::new(INCOMPATIBLE_CLASS_CHANGE_ERROR, message)
}

fn not_implemented(receiver: &Class, resolved: MethodRef, selected: Option<MethodRef>) -> Problem {
    let modifiers = |method: MethodRef| if method.is_abstract() { "abstract " } else { "" };
    let holder = resolved.holder();
    let mut message = format!(
        "Receiver class {receiver} does not define or inherit an implementation of the resolved method '{}{}' of {} \
         {holder}.",
        modifiers(resolved),
        resolved.unqualified_signature(),
        holder.kind_name(),
    );
    if let Some(selected) = selected.filter(|&selected| selected != resolved) {
        message += &format!(" Selected method is '{}{selected}'.", modifiers(selected));
    }
    Problem::new(ABSTRACT_METHOD_ERROR, message)
}
