//! The grammar of names and descriptors (JVMS 4.2 and 4.3).

use crate::FieldType;

pub const MAX_DIMENSIONS: usize = 255;

/// Whether `name` can name a field, a local variable or one part of a class name.
pub fn is_unqualified(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

pub fn is_method(name: &[u8]) -> bool {
    matches!(name, b"<init>" | b"<clinit>") || is_unqualified(name) && !name.iter().any(|b| matches!(b, b'<' | b'>'))
}

/// Whether `name` is the internal name of a class or interface, such as `java/lang/Thread`.
pub fn is_class(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(is_unqualified)
}

/// Whether `name` is what a `Class` constant may hold: a class name or an array descriptor.
pub fn is_class_or_array(name: &[u8]) -> bool {
    if name.starts_with(b"[") { is_field_descriptor(name) } else { is_class(name) }
}

pub fn is_field_descriptor(descriptor: &[u8]) -> bool {
    check_field_descriptor(descriptor).is_ok()
}

/// The package part of an internal class name, which is empty for the unnamed package.
pub fn package_of(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Syntax,
    ClassName,
    Dimensions,
}

/// Returns what follows the field descriptor at the start of `text`.
fn skip_field_type(text: &[u8]) -> Result<&[u8], Flaw> {
    let dimensions = FieldType(text).dimensions();
    match &text[dimensions..] {
        _ if dimensions > MAX_DIMENSIONS => Err(Flaw::Dimensions),
        [b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z', rest @ ..] => Ok(rest),
        [b'L', rest @ ..] => {
            let end = rest.iter().position(|&byte| byte == b';').ok_or(Flaw::Syntax)?;
            if is_class(&rest[..end]) { Ok(&rest[end + 1..]) } else { Err(Flaw::ClassName) }
        }
        _ => Err(Flaw::Syntax),
    }
}

pub(crate) fn check_field_descriptor(descriptor: &[u8]) -> Result<(), Flaw> {
    if skip_field_type(descriptor)?.is_empty() { Ok(()) } else { Err(Flaw::Syntax) }
}

pub(crate) fn check_method_descriptor(descriptor: &[u8]) -> Result<(), Flaw> {
    let mut rest = descriptor.strip_prefix(b"(").ok_or(Flaw::Syntax)?;
    loop {
        match rest {
            b")V" => return Ok(()),
            [b')', result @ ..] => return check_field_descriptor(result),
            _ => rest = skip_field_type(rest)?,
        }
    }
}
