//! Modified UTF-8 (JVMS 4.4.7): each UTF-16 unit is encoded by itself, and NUL takes two bytes.

use std::borrow::Cow;

/// Decodes to UTF-16 units. A byte that starts no valid sequence stands for itself.
pub fn units(mut bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    std::iter::from_fn(move || {
        let low = |byte: u8| u16::from(byte & 0x3f);
        let (unit, length) = match *bytes {
            [] => return None,
            [a @ 0xc0..=0xdf, b @ 0x80..=0xbf, ..] => (u16::from(a & 0x1f) << 6 | low(b), 2),
            [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => (u16::from(a) << 12 | low(b) << 6 | low(c), 3),
            [a, ..] => (a.into(), 1),
        };
        bytes = &bytes[length..];
        Some(unit)
    })
}

pub fn to_utf16(bytes: &[u8]) -> Vec<u16> {
    units(bytes).collect()
}

/// How many bytes `unit` takes.
#[inline]
pub fn encoded_length(unit: u16) -> usize {
    match unit {
        1..=0x7f => 1,
        0 | 0x80..=0x7ff => 2,
        _ => 3,
    }
}

pub fn from_utf16(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut bytes = Vec::with_capacity(units.size_hint().0);
    for unit in units {
        let continuation = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match encoded_length(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes
}

pub fn from_str(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|byte| (1..0xf0).contains(&byte)) {
        return text.as_bytes().into();
    }
    from_utf16(text.encode_utf16()).into()
}

/// Decodes for messages and paths. An unpaired surrogate becomes U+FFFD.
pub fn to_string(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf16_lossy(&to_utf16(bytes)).into(), Cow::from)
}

/// An internal class name with dots for its slashes.
pub fn dotted(name: &[u8]) -> String {
    to_string(name).replace('/', ".")
}

/// Whether `bytes` is well formed. Class files before Java 1.4 may use more bytes for a unit than it needs.
pub fn is_valid(mut bytes: &[u8], allow_overlong: bool) -> bool {
    if bytes.is_ascii() {
        return !bytes.contains(&0);
    }
    while let Some(unit) = units(bytes).next() {
        let length = match *bytes {
            [1..=0x7f, ..] => 1,
            [0xc0..=0xdf, 0x80..=0xbf, ..] => 2,
            [0xe0..=0xef, 0x80..=0xbf, 0x80..=0xbf, ..] => 3,
            _ => return false,
        };
        if length != encoded_length(unit) && !allow_overlong {
            return false;
        }
        bytes = &bytes[length..];
    }
    true
}
