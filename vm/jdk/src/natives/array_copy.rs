//! `System.arraycopy`, with every check.

use std::fmt::Display;

use roya_runtime::exceptions::{ARRAY_INDEX, ARRAY_STORE};
use roya_runtime::{Class, ClassRef, Local, Res, Thread, Thrown, vm};

/// A longer copy lets safepoints in between pieces of this many elements.
const PIECE: usize = 64 << 10;

#[cold]
fn refuse(t: &Thread, kind: &str, reason: impl Display) -> Thrown {
    t.throw(kind, format_args!("arraycopy: {reason}"))
}

fn kind_name(component: ClassRef) -> &'static str {
    if component.is_primitive() { component.basic.name() } else { "object array" }
}

pub(super) fn copy(t: &Thread, from: Local, from_index: i32, to: Local, to_index: i32, length: i32) -> Res<()> {
    let component = |role, array: Local| {
        let class = array.class();
        class.component.ok_or_else(|| refuse(t, ARRAY_STORE, format_args!("{role} type {class} is not an array")))
    };
    let (source, target) = (component("source", from)?, component("destination", to)?);
    if source.basic != target.basic {
        let (source, target) = (kind_name(source), kind_name(target));
        return Err(refuse(t, ARRAY_STORE, format_args!("type mismatch: can not copy {source}[] into {target}[]")));
    }
    let ends = [("source", from_index, from.length()), ("destination", to_index, to.length())];
    let out_of_bounds = |prefix, (role, index, size): (&str, i64, usize)| {
        refuse(
            t,
            ARRAY_INDEX,
            format_args!("{prefix}{role} index {index} out of bounds for {}[{size}]", kind_name(source)),
        )
    };
    if let Some(&(role, index, size)) = ends.iter().find(|(_, index, _)| *index < 0) {
        return Err(out_of_bounds("", (role, index.into(), size)));
    }
    if length < 0 {
        return Err(refuse(t, ARRAY_INDEX, format_args!("length {length} is negative")));
    }
    if let Some(&(role, index, size)) = ends.iter().find(|&&(_, index, size)| index as usize + length as usize > size) {
        return Err(out_of_bounds("last ", (role, i64::from(index) + i64::from(length), size)));
    }

    let (from_index, to_index, length) = (from_index as usize, to_index as usize, length as usize);
    in_pieces(t, length, PIECE, from_index < to_index && from.is(to), |start, length| {
        copy_piece(t, from, from_index + start, to, to_index + start, length, [source, target])
    })
}

/// Calls `work` with the start and the length of each piece of a long operation, and lets safepoints in between.
#[inline]
pub(super) fn in_pieces(
    t: &Thread,
    length: usize,
    piece: usize,
    is_backward: bool,
    work: impl Fn(usize, usize) -> Res<()>,
) -> Res<()> {
    let pieces = length.div_ceil(piece);
    (0..pieces).try_for_each(|done| {
        if done > 0 {
            t.control().poll();
        }
        let start = piece * if is_backward { pieces - 1 - done } else { done };
        work(start, piece.min(length - start))
    })
}

#[inline]
fn copy_piece(
    t: &Thread,
    from: Local,
    from_index: usize,
    to: Local,
    to_index: usize,
    length: usize,
    [source, target]: [ClassRef; 2],
) -> Res<()> {
    let (heap, from, to) = (vm().heap, from.raw(), to.raw());
    if let Some(size) = source.basic.primitive_size() {
        let address = |array: roya_gc::Obj, index: usize| array.elements::<u8>() as usize + index * size;
        // SAFETY: both ranges are in bounds, and no safepoint comes between taking and using the addresses.
        unsafe { roya_memory::copy(address(from, from_index), address(to, to_index), length * size) };
    } else if source.is_subtype_of(target) {
        heap.copy_elements(&t.block.mutator, from, from_index, to, to_index, length);
    } else {
        let fits = |element| Class::of(element).is_subtype_of(target);
        if !heap.copy_accepted_elements(&t.block.mutator, (from, from_index), (to, to_index), length, fits) {
            return Err(element_mismatch(t, source, target));
        }
    }
    Ok(())
}

#[cold]
fn element_mismatch(t: &Thread, source: ClassRef, target: ClassRef) -> Thrown {
    let reason = if target.is_subtype_of(source) {
        format!(
            "element type mismatch: can not cast one of the elements of {source}[] to the type of the destination array, {target}"
        )
    } else {
        format!("type mismatch: can not copy {source}[] into {target}[]")
    };
    refuse(t, ARRAY_STORE, reason)
}
