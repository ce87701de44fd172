//! Just enough of annotations (JVMS 4.7.16) for the VM to see those that the JDK addresses to it.

use crate::Pool;
use crate::bytes::{tail, u8_at, u16_at};

#[derive(Clone, Copy, Debug)]
pub struct Annotation<'a> {
    /// The annotation's type, such as `Ljdk/internal/vm/annotation/Stable;`.
    pub descriptor: &'a [u8],
    /// The first element's value if that is a string, as the group of `@Contended` is.
    pub string_value: Option<&'a [u8]>,
}

/// Iterates over annotations, and stops at the first that is malformed: reflection reports those.
#[derive(Clone, Debug)]
pub struct Annotations<'a> {
    pool: Pool<'a>,
    rest: &'a [u8],
    remaining: u16,
}

impl<'a> Annotations<'a> {
    #[inline]
    pub(crate) fn new(pool: Pool<'a>, table: &'a [u8]) -> Self {
        Self { pool, rest: tail(table, 2), remaining: u16_at(table, 0) }
    }
}

impl<'a> Iterator for Annotations<'a> {
    type Item = Annotation<'a>;

    #[inline]
    fn next(&mut self) -> Option<Annotation<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        let data = self.rest;
        self.rest = data.get(annotation_length(data)?..)?;
        let has_string = u16_at(data, 2) > 0 && u8_at(data, 6) == b's';
        Some(Annotation {
            descriptor: self.pool.utf8(u16_at(data, 0)),
            string_value: has_string.then(|| self.pool.utf8(u16_at(data, 7))),
        })
    }
}

fn annotation_length(data: &[u8]) -> Option<usize> {
    // A list is its number of values left, and the size of the name before each.
    let mut enclosing = Vec::new();
    let mut list = (u16_at(data, 2), 2);
    let mut at = 4;
    loop {
        while list.0 == 0 {
            let Some(outer) = enclosing.pop() else { return Some(at) };
            list = outer;
        }
        list.0 -= 1;
        at += list.1;
        at += match *data.get(at)? {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => 3,
            b'e' => 5,
            b'@' => {
                enclosing.push(std::mem::replace(&mut list, (u16_at(data, at + 3), 2)));
                5
            }
            b'[' => {
                enclosing.push(std::mem::replace(&mut list, (u16_at(data, at + 1), 0)));
                3
            }
            _ => return None,
        };
    }
}
