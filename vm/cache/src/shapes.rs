//! Describing the arguments of the JDK's generators of lambda forms, so that equal descriptions give equal classes.
//!
//! A description covers all that a generator reads of each kind of object that it knows, and which objects are the
//! same. Whatever it does not know, and any class but the boot loader's, leaves the arguments without a description.

use hashbrown::HashMap;
use roya_classfile::Access;
use roya_runtime::{Class, ClassRef, Local, Thread, known, strings};

/// The largest form has 255 names of 255 arguments, but one beyond this is too rare to keep.
const MAX_BYTES: usize = 32 << 10;
const MAX_DEPTH: usize = 64;

pub(crate) const NAMED_FUNCTION: &[u8] = b"java/lang/invoke/LambdaForm$NamedFunction";

/// The fields that a generator reads of an object of this class. A release may lack some.
fn fields_read(class: ClassRef) -> Option<&'static [&'static str]> {
    Some(match class.name.strip_prefix(b"java/lang/invoke/") {
        Some(b"LambdaForm") => &["arity", "result", "forceInline", "kind", "names"],
        Some(b"LambdaForm$Name") => &["index", "type", "function", "arguments"],
        Some(b"LambdaForm$NamedFunction") => &["member", "resolvedHandle"],
        Some(b"MemberName") => &["clazz", "name", "type", "flags"],
        Some(b"MethodType") => &["rtype", "ptypes"],
        Some(b"MethodTypeForm") => &["erasedType"],
        _ if class.is_subtype_of(known().method_handle) => &["type", "intrinsicName", "intrinsicData"],
        _ if class.superclass?.name == b"java/lang/Enum" && class.access.contains(Access::ENUM) => &["ordinal"],
        _ => return None,
    })
}

pub(crate) fn field(t: &Thread, object: Local, name: &str) -> Option<Local> {
    object.get_ref(t, object.class().inherited_field(name)?.offset)
}

/// Reaches no safepoint while it is made.
#[derive(Default)]
pub(crate) struct Shape {
    pub description: Vec<u8>,
    /// The objects that it mentions, in order, apart from mere values.
    pub objects: Vec<Local>,
    /// Their positions, by address.
    positions: HashMap<usize, u32>,
}

impl Shape {
    pub fn of(t: &Thread, title: &[u8], arguments: &[Option<Local>]) -> Option<Shape> {
        let mut shape = Shape::default();
        shape.text(title);
        arguments.iter().try_for_each(|&argument| shape.object(t, argument, 0))?;
        Some(shape)
    }

    fn number(&mut self, number: u32) {
        self.description.extend(number.to_le_bytes());
    }

    fn text(&mut self, text: &[u8]) {
        self.number(text.len() as u32);
        self.description.extend(text);
    }

    fn class(&mut self, class: ClassRef) -> Option<()> {
        (class.loader.is_boot() && !class.element().is_hidden()).then(|| self.text(class.name))
    }

    fn object(&mut self, t: &Thread, object: Option<Local>, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH || self.description.len() > MAX_BYTES {
            return None;
        }
        let Some(object) = object else {
            self.number(0);
            return Some(());
        };
        // Whether two strings are one object differs between runs, and no generator asks.
        if object.class() == known().string {
            self.number(1);
            strings::with_mutf8(object, |text| self.text(text));
            return Some(());
        }
        let (class, unseen) = (object.class(), self.objects.len() as u32);
        let position = *self.positions.entry(object.raw().address()).or_insert(unseen);
        self.number(2 + position);
        if position != unseen {
            return Some(());
        }
        self.objects.push(object);
        self.class(class)?;
        if class == known().class {
            self.class(Class::of_mirror(object))
        } else if let Some((_, value)) = t.unboxed(object) {
            self.text(&value.bits().to_le_bytes());
            Some(())
        } else if class.component.is_some_and(|component| !component.is_primitive()) {
            self.number(object.length() as u32);
            object.elements(t).try_for_each(|element| self.object(t, element, depth + 1))
        } else if class == known().lambda_form && field(t, object, "customized").is_some() {
            None
        } else {
            self.fields(t, object, depth)
        }
    }

    fn fields(&mut self, t: &Thread, object: Local, depth: usize) -> Option<()> {
        for name in fields_read(object.class())? {
            match object.class().inherited_field(name) {
                Some(field) if field.basic.is_reference() => {
                    self.object(t, object.get_ref(t, field.offset), depth + 1)?;
                }
                Some(field) => self.number(field.primitive_in(object.raw()).bits() as u32),
                None => {}
            }
        }
        Some(())
    }
}
