//! What is known of a value: an integer's range, or a reference's class and nullness.

use super::{Builder, END};
use crate::host::{ClassId, KnownClass};
use crate::ir::{Kind, Type, Value};

const FINAL: u16 = roya_classfile::Access::FINAL.bits();
const INTERFACE: u16 = roya_classfile::Access::INTERFACE.bits();

/// A reference has the range `0..=1`, in which 0 stands for null and 1 for any object.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Fact {
    pub low: i64,
    pub high: i64,
    /// Unless it is null, the reference is an instance of this.
    pub class: Option<ClassId>,
    /// Whether it is of no subclass.
    pub is_exact: bool,
}

impl Fact {
    pub const NULL: Fact = Fact::range(0, 0);
    pub const NON_NULL: Fact = Fact::range(1, 1);

    pub const fn range(low: i64, high: i64) -> Fact {
        Fact { low, high, class: None, is_exact: false }
    }

    pub fn exactly(class: ClassId) -> Fact {
        Fact { class: Some(class), is_exact: true, ..Fact::NON_NULL }
    }

    /// What holds for every value of a type.
    #[inline]
    pub fn of(ty: Type) -> Fact {
        match ty {
            Type::Int => Fact::range(i32::MIN.into(), i32::MAX.into()),
            Type::Ref => Fact::range(0, 1),
            _ => Fact::range(i64::MIN, i64::MAX),
        }
    }

    pub fn of_kind(kind: Kind) -> Fact {
        match kind {
            Kind::Boolean => Fact::range(0, 255),
            Kind::Byte => Fact::range(-128, 127),
            Kind::Char => Fact::range(0, 0xffff),
            Kind::Short => Fact::range(-0x8000, 0x7fff),
            _ => Fact::of(kind.ty()),
        }
    }

    pub fn is_within(self, other: Fact) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn excludes(self, value: i64) -> bool {
        value < self.low || self.high < value
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.is_exact)
    }
}

impl Builder<'_> {
    /// What is known of a value at this point.
    #[inline]
    pub fn fact(&self, value: Value) -> Fact {
        let head = self.refined.get(value.index()).copied().unwrap_or(END);
        self.refinements.find(head, &self.on_path).unwrap_or(self.graph.facts[value.index()])
    }

    /// Adds to what holds for a value wherever it is used.
    pub fn declare(&mut self, value: Value, fact: Fact) {
        if !self.graph[value].op.is_floating() {
            self.graph.facts[value.index()] = self.both(self.graph.facts[value.index()], fact);
        }
    }

    /// Adds to what holds for a value from here on.
    pub fn refine(&mut self, value: Value, fact: Fact) {
        let known = self.fact(value);
        let fact = self.both(known, fact);
        if fact != known && !self.graph[value].op.is_floating() {
            if self.refined.len() <= value.index() {
                self.refined.resize(self.graph.nodes.len(), END);
            }
            self.refinements.push(&mut self.refined[value.index()], self.block, fact);
        }
    }

    /// Combines two truths. If they contradict each other the code is unreachable, and the older one stands.
    fn both(&self, known: Fact, new: Fact) -> Fact {
        let (low, high) = (known.low.max(new.low), known.high.min(new.high));
        if low > high {
            return known;
        }
        let is_better = match (known.class, new.class) {
            (_, None) => false,
            (None, _) => true,
            _ if known.is_exact || new.is_exact => !known.is_exact,
            (Some(old), Some(new)) => {
                old != new
                    && (self.host.is_subtype(new, old) || self.is_interface(old) && !self.host.is_subtype(old, new))
            }
        };
        Fact { low, high, ..if is_better { new } else { known } }
    }

    /// What holds both for the values joined so far and for one more.
    pub(super) fn join_fact(&self, so_far: Option<Fact>, value: Value) -> Fact {
        so_far.map_or(self.fact(value), |so_far| self.either(so_far, self.fact(value)))
    }

    /// What holds if one of two facts does.
    pub fn either(&self, a: Fact, b: Fact) -> Fact {
        let (class, is_exact) = match (a.class, b.class) {
            _ if a.high == 0 => (b.class, b.is_exact),
            _ if b.high == 0 => (a.class, a.is_exact),
            (Some(x), Some(y)) if x == y => (a.class, a.is_exact && b.is_exact),
            (Some(x), Some(y)) if self.host.is_subtype(x, y) => (b.class, false),
            (Some(x), Some(y)) if self.host.is_subtype(y, x) => (a.class, false),
            _ => (None, false),
        };
        Fact { low: a.low.min(b.low), high: a.high.max(b.high), class, is_exact }
    }

    pub fn is_interface(&self, class: ClassId) -> bool {
        self.host.class(class).flags & INTERFACE != 0
    }

    /// The flags of a class or of an array's innermost elements, where a primitive counts as final.
    fn element_flags(&self, class: ClassId) -> u16 {
        let mut info = self.host.class(class);
        while let Some(component) = info.component {
            info = self.host.class(component);
        }
        if info.element.is_some() { FINAL } else { info.flags }
    }

    /// Null, or an instance of a class that it has been tested for.
    pub fn instance_of(&self, class: ClassId) -> Fact {
        Fact { class: Some(class), is_exact: self.element_flags(class) & FINAL != 0, ..Fact::of(Type::Ref) }
    }

    /// What a declared type says. The verifier lets any object pass for an interface.
    pub fn declared(&self, class: Option<ClassId>) -> Fact {
        let Some(class) = class else { return Fact::of(Type::Ref) };
        let flags = self.element_flags(class);
        if flags & INTERFACE == 0 {
            return Fact { class: Some(class), is_exact: flags & FINAL != 0, ..Fact::of(Type::Ref) };
        }
        let is_array = self.host.class(class).element.is_some();
        Fact { class: is_array.then(|| self.host.known_class(KnownClass::Array(Kind::Ref))), ..Fact::of(Type::Ref) }
    }

    /// Whether an object that is not null is an instance of `class`, if its fact settles that.
    pub fn is_instance(&self, object: Value, class: ClassId) -> Option<bool> {
        let fact = self.fact(object);
        let known = fact.class.unwrap_or_else(|| self.host.known_class(KnownClass::Object));
        if self.host.is_subtype(known, class) {
            return Some(true);
        }
        let is_unrelated = || {
            (self.element_flags(known) | self.element_flags(class)) & INTERFACE == 0
                && !self.host.is_subtype(class, known)
        };
        (fact.is_exact || is_unrelated()).then_some(false)
    }
}
