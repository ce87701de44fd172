//! Subtyping. A class is loaded only when names alone cannot answer.

use std::iter::successors;

use foldhash::HashMap;
use roya_classfile::{ClassView, MemberInfo, MemberRef, Tag};

use crate::error::{Fault, Verified};
use crate::types::{OBJECT, Type};

/// The classes that the class under verification can see. Their bytes live for `'a`.
pub trait Hierarchy<'a> {
    /// A loaded class or interface, never an array.
    type Class: Copy + Eq;
    type Error;

    /// The class under verification.
    fn current(&self) -> Self::Class;
    /// Its name, which for a hidden class is not the one in its class file.
    fn current_name(&self) -> &'a [u8];
    /// Loads a class through the current class's loader, without linking it.
    fn load(&mut self, name: &[u8]) -> Result<Self::Class, Self::Error>;
    fn view(&self, class: Self::Class) -> ClassView<'a>;
    fn superclass(&self, class: Self::Class) -> Option<Self::Class>;
    /// Whether `class` is in the current class's run-time package.
    fn is_in_same_package(&self, class: Self::Class) -> bool;
}

pub(crate) struct Classes<'a, 'h, H: Hierarchy<'a>> {
    hierarchy: &'h mut H,
    pub current: ClassView<'a>,
    name: &'a [u8],
    loaded: HashMap<&'a [u8], H::Class>,
}

impl<'a, 'h, H: Hierarchy<'a>> Classes<'a, 'h, H> {
    pub fn new(hierarchy: &'h mut H) -> Self {
        Self {
            current: hierarchy.view(hierarchy.current()),
            name: hierarchy.current_name(),
            hierarchy,
            loaded: HashMap::default(),
        }
    }

    pub fn this_type(&self) -> Type<'a> {
        Type::Class(0, self.name)
    }

    /// The type that a `Class` constant names. A hidden class is named only by `this_class`.
    pub fn constant(&self, index: u16) -> Type<'a> {
        if index == self.current.this_class() {
            self.this_type()
        } else {
            Type::of_class_name(self.current.pool().class_name(index))
        }
    }

    fn load(&mut self, name: &'a [u8]) -> Verified<H::Class, H::Error> {
        // A hidden class cannot be found by its name.
        if name == self.name {
            return Ok(self.hierarchy.current());
        }
        if let Some(&class) = self.loaded.get(name) {
            return Ok(class);
        }
        let class = self.hierarchy.load(name).map_err(|error| Box::new(Fault::Load(error)))?;
        self.loaded.insert(name, class);
        Ok(class)
    }

    /// `class`, then its superclasses.
    fn ancestry(&self, class: H::Class) -> impl Iterator<Item = H::Class> {
        successors(Some(class), |&class| self.hierarchy.superclass(class))
    }

    pub fn is_assignable(&mut self, from: Type<'a>, to: Type<'a>) -> Verified<bool, H::Error> {
        Ok(match (from, to) {
            _ if from == to => true,
            (_, Type::Top) | (Type::Null, Type::Class(..) | Type::PrimitiveArray(..)) => true,
            (Type::Class(dimensions, from), Type::Class(expected, to)) if dimensions == expected => {
                self.is_subclass(from, to)?
            }
            (Type::Class(..) | Type::PrimitiveArray(..), Type::Class(dimensions, to)) => {
                from.dimensions() > dimensions
                    && matches!(to, OBJECT | b"java/lang/Cloneable" | b"java/io/Serializable")
            }
            _ => false,
        })
    }

    /// Any class passes for any interface: that is checked when a method is invoked.
    fn is_subclass(&mut self, from: &'a [u8], to: &'a [u8]) -> Verified<bool, H::Error> {
        if to == OBJECT {
            return Ok(true);
        }
        let to = self.load(to)?;
        if self.hierarchy.view(to).access().is_interface() {
            return Ok(true);
        }
        let from = self.load(from)?;
        Ok(self.ancestry(from).any(|class| class == to))
    }

    /// The most specific type to which both are assignable, interfaces apart.
    pub fn join(&mut self, a: Type<'a>, b: Type<'a>) -> Verified<Type<'a>, H::Error> {
        Ok(match (a, b) {
            _ if a == b => a,
            (Type::Null, other @ (Type::Class(..) | Type::PrimitiveArray(..)))
            | (other @ (Type::Class(..) | Type::PrimitiveArray(..)), Type::Null) => other,
            (Type::Class(dimensions, a), Type::Class(other, b)) if dimensions == other => {
                Type::Class(dimensions, self.common_superclass(a, b)?)
            }
            (Type::Class(..) | Type::PrimitiveArray(..), Type::Class(..) | Type::PrimitiveArray(..)) => {
                Type::Class(a.reference_dimensions().min(b.reference_dimensions()), OBJECT)
            }
            _ => Type::Top,
        })
    }

    fn common_superclass(&mut self, a: &'a [u8], b: &'a [u8]) -> Verified<&'a [u8], H::Error> {
        if a == OBJECT || b == OBJECT {
            return Ok(OBJECT);
        }
        let [a, b] = [self.load(a)?, self.load(b)?].map(|class| self.ancestry(class).collect::<Vec<_>>());
        let shared = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).last();
        Ok(shared.map_or(OBJECT, |(&class, _)| {
            if class == self.hierarchy.current() { self.name } else { self.hierarchy.view(class).name() }
        }))
    }

    /// Whether `member` is reached through a superclass, is protected, and is declared in another package. Such a
    /// member may be used only on instances of the current class (JVMS 4.10.1.8).
    pub fn is_foreign_protected(&self, member: &MemberRef<'_>) -> bool {
        let through = self.current.pool().class_name(member.class_index);
        let matches = |other: &MemberInfo<'_>| other.name == member.name && other.descriptor == member.descriptor;
        let superclasses =
            self.ancestry(self.hierarchy.current()).skip(1).map(|class| (class, self.hierarchy.view(class)));
        let declaration = superclasses.skip_while(|(_, view)| view.name() != through).find_map(|(class, view)| {
            let found =
                if member.tag == Tag::Fieldref { view.fields().find(matches) } else { view.methods().find(matches) };
            Some((class, found?.access))
        });
        declaration.is_some_and(|(class, access)| access.is_protected() && !self.hierarchy.is_in_same_package(class))
    }
}
