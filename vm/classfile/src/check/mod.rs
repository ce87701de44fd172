//! The format checks of JVMS 4.8, made on a class whose outline has been parsed.

/// Returns a `ClassFormatError` that names the class, unless the condition holds.
macro_rules! require {
    ($checker:expr, $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($checker.refuse(format_args!($($message)+)));
        }
    };
}

mod attributes;
mod code;
mod constants;
mod members;

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use crate::names::{self, Flaw};
use crate::{Access, ClassView, ErrorKind, FormatError, ParseOptions, Pool, Tag, mutf8};

type Checked<T = ()> = Result<T, FormatError>;

const JAVA_5: u16 = 49;
const JAVA_6: u16 = 50;
const JAVA_7: u16 = 51;
const JAVA_8: u16 = 52;
const JAVA_9: u16 = 53;
const JAVA_11: u16 = 55;
const JAVA_17: u16 = 61;

/// What a `Utf8` constant is used as.
#[derive(Clone, Copy)]
enum Role {
    ClassName,
    FieldName,
    MethodName,
    FieldDescriptor,
    MethodDescriptor,
}

struct Checker<'a> {
    class: ClassView<'a>,
    pool: Pool<'a>,
    major: u16,
    options: &'a ParseOptions<'a>,
    /// For each constant, a bit for each role in which it has passed, so that no text is scanned twice.
    passed: Vec<Cell<u8>>,
}

pub(crate) fn check_class(class: ClassView<'_>, options: &ParseOptions<'_>) -> Checked {
    let pool = class.pool();
    let checker =
        Checker { class, pool, major: class.version().major, options, passed: vec![Cell::new(0); pool.count()] };
    checker.not_a_module(class.raw_access())?;
    checker.constants()?;
    checker.class_flags(class.raw_access())?;
    checker.supertypes()?;
    checker.fields()?;
    checker.methods()?;
    checker.class_attributes()
}

/// The least value that occurs more than once.
fn first_duplicate<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

impl<'a> Checker<'a> {
    fn class_name(&self) -> String {
        let is_named = self.is(self.class.this_class(), Tag::Class) && self.options.name.is_none();
        if is_named { mutf8::to_string(self.class.name()).into_owned() } else { self.options.display_name() }
    }

    #[cold]
    fn refuse(&self, what: fmt::Arguments<'_>) -> FormatError {
        FormatError::new(format!("{what} in class file {}", self.class_name()))
    }

    fn is(&self, index: u16, tag: Tag) -> bool {
        self.pool.tag(index) == tag
    }

    fn text(&self, index: u16) -> Cow<'a, str> {
        mutf8::to_string(self.pool.utf8(index))
    }

    /// Runs `check` on the text at `index`, unless that has passed in this role before.
    fn once<E>(&self, index: u16, role: Role, check: impl FnOnce(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let (passed, bit) = (&self.passed[usize::from(index)], 1 << role as u8);
        if passed.get() & bit == 0 {
            check(self.pool.utf8(index))?;
            passed.set(passed.get() | bit);
        }
        Ok(())
    }

    /// Checks the name in the `Utf8` constant at `index`.
    fn name(&self, index: u16, role: Role) -> Checked {
        self.once(index, role, |name| {
            let (kind, is_legal) = match role {
                Role::ClassName => ("class", names::is_class_or_array(name)),
                Role::MethodName => ("method", names::is_method(name)),
                _ => ("field", names::is_unqualified(name)),
            };
            require!(self, is_legal, "Illegal {kind} name \"{}\"", self.text(index));
            Ok(())
        })
    }

    /// Checks the descriptor in the `Utf8` constant at `index`, which belongs to the member called `name`.
    fn descriptor(&self, name: u16, index: u16, role: Role) -> Checked {
        let result = match role {
            Role::MethodDescriptor => self.once(index, role, names::check_method_descriptor),
            _ => self.once(index, role, names::check_field_descriptor),
        };
        result.map_err(|flaw| match flaw {
            Flaw::Syntax => self.illegal_signature(name, index, role),
            Flaw::ClassName => {
                self.refuse(format_args!("Class name is empty or contains illegal character in descriptor"))
            }
            Flaw::Dimensions => self.refuse(format_args!("Array type descriptor has more than 255 dimensions")),
        })
    }

    fn illegal_signature(&self, name: u16, descriptor: u16, role: Role) -> FormatError {
        let kind = if matches!(role, Role::MethodDescriptor) { "Method" } else { "Field" };
        let (name, class, descriptor) = (self.text(name), self.class_name(), self.text(descriptor));
        FormatError::new(format!("{kind} \"{name}\" in class {class} has illegal signature \"{descriptor}\""))
    }

    fn field_name_and_descriptor(&self, name: u16, descriptor: u16) -> Checked {
        self.name(name, Role::FieldName)?;
        self.descriptor(name, descriptor, Role::FieldDescriptor)
    }

    fn method_name_and_descriptor(&self, name: u16, descriptor: u16) -> Checked {
        self.name(name, Role::MethodName)?;
        self.descriptor(name, descriptor, Role::MethodDescriptor)?;
        let is_legal = match self.pool.utf8(name) {
            b"<clinit>" if self.major >= JAVA_7 => self.pool.utf8(descriptor) == b"()V",
            b"<clinit>" | b"<init>" => self.pool.utf8(descriptor).ends_with(b")V"),
            _ => true,
        };
        if is_legal { Ok(()) } else { Err(self.illegal_signature(name, descriptor, Role::MethodDescriptor)) }
    }

    fn not_a_module(&self, access: Access) -> Checked {
        if self.major >= JAVA_9 && access.contains(Access::MODULE) {
            let message = format!("{} is not a class because access_flag ACC_MODULE is set", self.class_name());
            return Err(FormatError { kind: ErrorKind::NoClassDefFound, message });
        }
        Ok(())
    }

    fn class_flags(&self, access: Access) -> Checked {
        self.not_a_module(access)?;
        let is_abstract = access.is_abstract() || access.is_interface() && self.major < JAVA_6;
        let forbidden = match (access.is_interface(), self.major >= JAVA_5) {
            (_, false) => Access::empty(),
            (true, true) => Access::SUPER | Access::ENUM,
            (false, true) => Access::ANNOTATION,
        };
        let is_legal = if is_abstract { !access.is_final() } else { !access.is_interface() };
        if is_legal && !access.intersects(forbidden) {
            return Ok(());
        }
        let (class, flags) = (self.class_name(), (access & Access::INNER_CLASS_BITS).bits());
        Err(FormatError::new(format!("Illegal class modifiers in class {class}: 0x{flags:X}")))
    }

    fn supertypes(&self) -> Checked {
        let is_array = |index| self.pool.class_name(index).starts_with(b"[");
        let (this, superclass) = (self.class.this_class(), self.class.super_class());
        require!(self, self.is(this, Tag::Class), "Invalid this class index {this} in constant pool");
        require!(self, !is_array(this), "Bad class name");
        let is_root = superclass == 0 && self.class.name() == b"java/lang/Object";
        require!(self, is_root || self.is(superclass, Tag::Class), "Invalid superclass index {superclass}");
        require!(self, is_root || !is_array(superclass), "Bad superclass name");
        if self.class.access().is_interface() {
            let extends_object = self.class.super_name() == Some(b"java/lang/Object");
            require!(self, extends_object, "Interfaces must have java.lang.Object as superclass");
        }
        for index in self.class.interfaces() {
            require!(self, self.is(index, Tag::Class), "Interface name has bad constant pool index {index}");
            require!(self, !is_array(index), "Bad interface name");
        }
        match first_duplicate(self.class.interfaces().map(|index| self.pool.class_name(index))) {
            Some(name) => Err(self.refuse(format_args!("Duplicate interface name \"{}\"", mutf8::to_string(name)))),
            None => Ok(()),
        }
    }
}
