//! What a compilation asked and was told, in terms that hold in another run.
//!
//! One description of each answer serves both ways: a [`Recording`] writes it down, and a [`Replay`] compares it with
//! what was written. Classes, methods and objects are numbered, so equal transcripts also agree on which are the same.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use roya_abi::MethodFlags;
use roya_code::{Reader, Writer};
use roya_compiler::host::*;
use roya_compiler::ir::{Kind, Target};
use roya_runtime::{ClassRef, MethodRef};

use super::Miss;
use super::classes::{ClassTable, position};
use crate::method_at;

pub(super) type Told = Result<(), Miss>;

pub(super) trait Tape {
    fn exact(&mut self, value: u64) -> Told;
    /// For what the compiler can do without. Returns whether the code may rely on it.
    fn if_known(&mut self, is_known: bool) -> Result<bool, Miss>;
    fn class(&mut self, class: ClassId) -> Told;
    fn method(&mut self, method: MethodId) -> Told;
    fn object(&mut self, object: ObjectId) -> Told;
}

/// Tells a method from the others of its class. `None` for one that redefinition or a failed selection has made.
fn place_in_class(method: MethodRef) -> Option<u64> {
    let signature = || foldhash::quality::FixedState::default().hash_one((method.name(), method.descriptor()));
    let declared = position(method.holder(), method.address()).map(|index| index as u64);
    let is_substitute = || method.is_native() && method.is_private();
    declared.or_else(|| (method.has(MethodFlags::HANDLE_INTRINSIC) || is_substitute()).then(|| signature() | 1 << 63))
}

#[derive(Default)]
pub(super) struct Recording {
    pub out: Writer,
    pub classes: ClassTable,
    /// Each with the number of its holder.
    pub methods: Vec<(MethodRef, u32)>,
    pub method_numbers: HashMap<MethodId, u32>,
    pub objects: Vec<ObjectId>,
    /// The start and the end of each exchange that has been written.
    exchanges: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

impl Recording {
    /// Writes a question and its answer down, unless the two have been before.
    pub fn exchange(&mut self, write: impl FnOnce(&mut Self) -> Told) {
        let start = self.out.0.len();
        let _ = write(self);
        let (written, hasher) = (&self.out.0, &self.hasher);
        let bytes = |&(start, end): &(u32, u32)| &written[start as usize..end as usize];
        let (new, hash) = (&written[start..], hasher.hash_one(&written[start..]));
        if self.exchanges.find(hash, |old| bytes(old) == new).is_some() {
            self.out.0.truncate(start);
        } else {
            self.exchanges.insert_unique(hash, (start as u32, written.len() as u32), |old| hasher.hash_one(bytes(old)));
        }
    }

    pub fn method_number(&mut self, method: MethodId) -> u32 {
        *self.method_numbers.entry(method).or_insert_with(|| {
            let method = method_at(method.0);
            self.methods.push((method, self.classes.number(ClassId(method.block.holder), true)));
            self.methods.len() as u32 - 1
        })
    }

    pub fn object_number(&mut self, object: ObjectId) -> u32 {
        self.objects.iter().position(|&known| known == object).unwrap_or_else(|| {
            self.objects.push(object);
            self.objects.len() - 1
        }) as u32
    }

    /// `None` if it names something that another run could not find.
    pub fn write(&self, out: &mut Writer) -> Option<()> {
        self.classes.write(out)?;
        out.count(self.methods.len());
        for &(method, holder) in &self.methods {
            out.number(holder);
            out.number(place_in_class(method)?);
        }
        out.bytes(&self.out.0);
        Some(())
    }
}

impl Tape for Recording {
    fn exact(&mut self, value: u64) -> Told {
        self.out.number(value);
        Ok(())
    }

    fn if_known(&mut self, is_known: bool) -> Result<bool, Miss> {
        self.out.number(is_known);
        Ok(is_known)
    }

    fn class(&mut self, class: ClassId) -> Told {
        let number = self.classes.number(class, true);
        self.exact(number.into())
    }

    fn method(&mut self, method: MethodId) -> Told {
        let number = self.method_number(method);
        self.exact(number.into())
    }

    fn object(&mut self, object: ObjectId) -> Told {
        let number = self.object_number(object);
        self.exact(number.into())
    }
}

pub(super) struct Replay<'a> {
    pub input: Reader<'a>,
    pub classes: Vec<ClassRef>,
    /// Each with its place in its class. One that no class file declares is `None` until an answer has named it.
    pub methods: Vec<(Option<MethodRef>, u64)>,
    pub objects: Vec<ObjectId>,
}

impl<'a> Replay<'a> {
    /// `input` stands behind the table that gave `classes`.
    pub fn read(input: &mut Reader<'a>, classes: Vec<ClassRef>) -> Replay<'a> {
        let methods = input.list(|input| {
            let (holder, place) = (classes[input.number() as usize], input.wide());
            (holder.methods.get(place as usize), place)
        });
        Replay { input: Reader(input.bytes()), classes, methods, objects: Vec::new() }
    }
}

fn require(holds: bool) -> Told {
    if holds { Ok(()) } else { Err(Miss::Changed) }
}

impl Tape for Replay<'_> {
    fn exact(&mut self, value: u64) -> Told {
        match self.input.wide() {
            recorded if recorded == value => Ok(()),
            // It is still to be resolved, or to be set.
            _ if value == 0 => Err(Miss::Early),
            _ => Err(Miss::Changed),
        }
    }

    fn if_known(&mut self, is_known: bool) -> Result<bool, Miss> {
        let was_known = self.input.number() != 0;
        if was_known && !is_known { Err(Miss::Early) } else { Ok(was_known) }
    }

    fn class(&mut self, class: ClassId) -> Told {
        require(self.classes[self.input.number() as usize].hub.address() == class.0)
    }

    fn method(&mut self, method: MethodId) -> Told {
        let (method, (known, place)) = (method_at(method.0), &mut self.methods[self.input.number() as usize]);
        if known.is_none() && place_in_class(method) == Some(*place) {
            *known = Some(method);
        }
        require(*known == Some(method))
    }

    fn object(&mut self, object: ObjectId) -> Told {
        let number = self.input.number() as usize;
        if number == self.objects.len() && !self.objects.contains(&object) {
            self.objects.push(object);
        }
        require(self.objects.get(number) == Some(&object))
    }
}

/// A part of a question.
pub(super) trait Argument<'a>: Sized {
    fn write(self, tape: &mut Recording) -> Told;
    fn read(replay: &mut Replay<'a>) -> Result<Self, Miss>;
}

macro_rules! arguments {
    ($($type:ty: |$value:ident, $tape:ident| $write:expr, |$number:ident, $replay:pat_param| $read:expr;)*) => {$(
        impl<'a> Argument<'a> for $type {
            fn write(self, $tape: &mut Recording) -> Told {
                let $value = self;
                $write
            }

            fn read(replay: &mut Replay<'a>) -> Result<Self, Miss> {
                let ($number, $replay) = (replay.input.number() as usize, replay);
                $read.ok_or(Miss::Changed)
            }
        }
    )*};
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Ref]
};

arguments! {
    ClassId: |it, tape| tape.class(it), |n, replay| Some(ClassId(replay.classes[n].hub.address()));
    MethodId: |it, tape| tape.method(it), |n, replay| replay.methods[n].0.map(|method| MethodId(method.address()));
    ObjectId: |it, tape| tape.object(it), |n, replay| replay.objects.get(n).copied();
    Kind: |it, tape| tape.exact(it as u64), |n, _| KINDS.into_iter().find(|&kind| kind as usize == n);
    bool: |it, tape| tape.exact(it.into()), |n, _| Some(n != 0);
    u8: |it, tape| tape.exact(it.into()), |n, _| Some(n as u8);
    u16: |it, tape| tape.exact(it.into()), |n, _| Some(n as u16);
    u32: |it, tape| tape.exact(it.into()), |n, _| Some(n as u32);
}

impl<'a> Argument<'a> for &'a [u8] {
    fn write(self, tape: &mut Recording) -> Told {
        tape.out.bytes(self);
        Ok(())
    }

    fn read(replay: &mut Replay<'a>) -> Result<Self, Miss> {
        Ok(replay.input.bytes())
    }
}

/// Describes all of an answer that the fingerprints of its classes do not settle. Each pattern names every field, so
/// that a new one cannot be forgotten.
pub(super) trait Answer {
    fn tell(&self, tape: &mut impl Tape) -> Told;
}

impl Answer for ClassId {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        tape.class(*self)
    }
}

impl Answer for MethodId {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        tape.method(*self)
    }
}

impl Answer for ObjectId {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        tape.object(*self)
    }
}

impl Answer for bool {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        tape.exact((*self).into())
    }
}

impl<T: Answer> Answer for Option<T> {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        self.is_some().tell(tape)?;
        self.iter().try_for_each(|answer| answer.tell(tape))
    }
}

impl Answer for Vec<Handler> {
    fn tell(&self, _: &mut impl Tape) -> Told {
        Ok(())
    }
}

impl Answer for Constant {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        // The question settles the type.
        match *self {
            Constant::Int(value) => tape.exact((value as u32).into()),
            Constant::Long(value) => tape.exact(value as u64),
            Constant::Float(value) => tape.exact(value.to_bits().into()),
            Constant::Double(value) => tape.exact(value.to_bits()),
            Constant::Null => None::<ObjectId>.tell(tape),
            Constant::Object(object) => Some(object).tell(tape),
        }
    }
}

impl Answer for MethodInfo<'_> {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        let MethodInfo {
            inline,
            holder: _,
            name: _,
            descriptor: _,
            flags: _,
            code: _,
            max_locals: _,
            max_stack: _,
            changes_current_thread: _,
        } = self;
        tape.if_known(*inline != InlineHint::Never).map(drop)
    }
}

impl Answer for ClassInfo<'_> {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        let ClassInfo {
            is_initialized,
            superclass,
            component,
            instance_size,
            name: _,
            flags: _,
            is_boot: _,
            element: _,
            is_finalizable: _,
            has_hidden_fields: _,
            is_reference: _,
        } = self;
        tape.if_known(*is_initialized)?;
        // `RestrictContended` changes it for the same bytes.
        tape.exact(instance_size.map_or(u64::MAX, u64::from))?;
        [superclass, component].into_iter().try_for_each(|class| class.tell(tape))
    }
}

impl Answer for FieldInfo {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        let FieldInfo { holder, offset, constancy, class, kind: _, is_volatile: _ } = *self;
        tape.class(holder)?;
        tape.exact(offset.into())?;
        if tape.if_known(constancy != Constancy::Mutable)? {
            tape.exact(constancy as u64)?;
        }
        if tape.if_known(class.is_some())? { class.tell(tape) } else { Ok(()) }
    }
}

impl Answer for CallSite {
    fn tell(&self, tape: &mut impl Tape) -> Told {
        let CallSite { method, target, appendix, class } = *self;
        tape.method(method)?;
        match target {
            Target::Direct(direct) => tape.exact(1).and_then(|()| tape.method(direct)),
            Target::Interface { key } => tape.exact(2).and_then(|()| tape.method(MethodId(key))),
            Target::Virtual { offset } => tape.exact(offset.into()),
            Target::Runtime(_) => unreachable!("no site links to the runtime"),
        }?;
        appendix.tell(tape)?;
        tape.class(class)
    }
}
