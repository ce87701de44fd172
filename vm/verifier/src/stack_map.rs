//! Decodes the `StackMapTable` attribute (JVMS 4.7.4).

use std::rc::Rc;

use roya_classfile::op;

use crate::error::{Verified, malformed, refuse_because};
use crate::frame::push_value;
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::types::Type;

pub(crate) struct MapFrame<'a> {
    pub bci: u32,
    /// Shared with the previous frame when they are the same, as they usually are.
    pub locals: Rc<[Type<'a>]>,
    pub stack: Vec<Type<'a>>,
    pub this_uninitialized: bool,
}

fn take<const N: usize, E>(data: &mut &[u8]) -> Verified<[u8; N], E> {
    let Some((first, rest)) = data.split_first_chunk() else {
        return format_error("access beyond the end of attribute");
    };
    *data = rest;
    Ok(*first)
}

fn take_u16<E>(data: &mut &[u8]) -> Verified<u16, E> {
    take(data).map(u16::from_be_bytes)
}

fn format_error<T, E>(what: &str) -> Verified<T, E> {
    malformed(format!("StackMapTable format error: {what}"))
}

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    /// The method's stack map frames in order of bci. The current frame must be the one on entry.
    pub fn read_stack_map(&mut self) -> Verified<Vec<MapFrame<'a>>, H::Error> {
        // HotSpot takes an attribute of no bytes for none.
        let table = self.code.attributes().find(b"StackMapTable").filter(|data| !data.is_empty());
        let Some(mut data) = table else { return Ok(Vec::new()) };
        let data = &mut data;
        let count = take_u16(data)?;
        let mut frames: Vec<MapFrame<'a>> = Vec::with_capacity(data.len().min(count.into()));
        let mut locals: Rc<[Type<'a>]> = self.frame.locals.as_slice().into();
        let mut this_uninitialized = self.frame.this_uninitialized;
        for _ in 0..count {
            let [kind] = take(data)?;
            let delta = match kind {
                0..128 => (kind % 64).into(),
                128..247 => return format_error("reserved frame type"),
                _ => take_u16(data)?,
            };
            if matches!(kind, 248..=250 | 252..) {
                locals = self.read_locals(data, kind, &locals)?.into();
                this_uninitialized = locals.contains(&Type::UninitializedThis);
                self.spend(locals.len())?;
            }
            let stack_values = match kind {
                64..128 | 247 => 1,
                255 => take_u16(data)?,
                _ => 0,
            };
            let stack = self.read_types(data, stack_values, Vec::new(), self.code.max_stack)?;
            let bci = frames.last().map_or(0, |previous| previous.bci + 1) + u32::from(delta);
            if !self.starts.contains(bci as usize) {
                return refuse_because("StackMapTable error: bad offset", "Invalid stackmap specification.");
            }
            let this_uninitialized = this_uninitialized || stack.contains(&Type::UninitializedThis);
            frames.push(MapFrame { bci, locals: Rc::clone(&locals), stack, this_uninitialized });
        }
        if data.is_empty() { Ok(frames) } else { format_error("wrong attribute size") }
    }

    /// The locals of a chop, append or full frame.
    fn read_locals(&self, data: &mut &[u8], kind: u8, previous: &[Type<'a>]) -> Verified<Vec<Type<'a>>, H::Error> {
        let (kept, added) = match kind {
            255 => (0, take_u16(data)?),
            252.. => (previous.len(), (kind - 251).into()),
            _ => {
                let mut values = previous.iter().enumerate().rev().filter(|(_, slot)| **slot != Type::SecondHalf);
                let Some((kept, _)) = values.nth(usize::from(250 - kind)) else { return format_error("bad chop") };
                (kept, 0)
            }
        };
        self.read_types(data, added, previous[..kept].to_vec(), self.code.max_locals)
    }

    fn read_types(
        &self,
        data: &mut &[u8],
        count: u16,
        mut slots: Vec<Type<'a>>,
        limit: u16,
    ) -> Verified<Vec<Type<'a>>, H::Error> {
        for _ in 0..count {
            push_value(&mut slots, self.read_type(data)?);
        }
        if slots.len() > limit.into() { format_error("bad type array size") } else { Ok(slots) }
    }

    fn read_type(&self, data: &mut &[u8]) -> Verified<Type<'a>, H::Error> {
        Ok(match take(data)? {
            [0] => Type::Top,
            [1] => Type::Int,
            [2] => Type::Float,
            [3] => Type::Double,
            [4] => Type::Long,
            [5] => Type::Null,
            [6] => Type::UninitializedThis,
            [7] => self.class_constant(take_u16(data)?).or_else(|_| format_error("bad class index"))?,
            [8] => {
                let bci = take_u16(data)?;
                if !self.starts.contains(bci.into()) || self.code.bytecode[usize::from(bci)] != op::NEW {
                    return format_error("bad offset for Uninitialized");
                }
                Type::Uninitialized(bci)
            }
            _ => return format_error("bad verification type"),
        })
    }
}
