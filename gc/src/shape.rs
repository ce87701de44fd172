//! What the collector knows of a class: how big its objects are and where their references lie.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::encoding::RefEncoding;
use crate::memory::byte_at;
use crate::object::{ELEMENTS_OFFSET, OBJECT_ALIGNMENT, Obj};
use crate::slots::SlotSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ShapeKind {
    Instance,
    PrimitiveArray,
    ReferenceArray,
    Mirror,
    Loader,
    SoftReference,
    WeakReference,
    FinalReference,
    PhantomReference,
}

impl ShapeKind {
    /// Whether the memory at what may be a hub starts with a kind.
    pub(crate) fn is_at(hub: usize) -> bool {
        byte_at(hub + Shape::KIND_OFFSET).load(Relaxed) <= ShapeKind::PhantomReference as u8
    }
}

/// The four subclasses of `java.lang.ref.Reference`, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Soft,
    Weak,
    Final,
    Phantom,
}

/// The first 32 bytes of every hub.
///
/// The constructors take the size with the header (they round it up), and the offsets of all reference fields,
/// inherited ones included, in ascending order. The slice is kept only if some offset is 256 or more, and then has to
/// last as long as the class.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    kind: ShapeKind,
    element_shift: u8,
    /// The referent of a reference, or the hidden fields of a mirror or loader.
    special: u16,
    size: u32,
    keeps: Option<SlotSet>,
    far_len: u32,
    /// Bit `n` stands for a reference at offset `4 * n`.
    near: u64,
    far: usize,
}

const _: () = assert!(size_of::<Shape>() == 32);
const NEAR_LIMIT: u32 = 256;

/// The hidden fields of a mirror, at the offset given to [`Shape::mirror`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MirrorFields {
    /// The size of this mirror in bytes, statics included.
    pub size: u32,
    /// The offset of its static references, which are contiguous.
    pub static_refs_offset: u32,
    pub static_refs: u32,
    /// The slots of the class that it stands for, if that can be unloaded.
    pub keeps: Option<SlotSet>,
}

impl Shape {
    /// Where generated code finds the u8 log2 of an array's element size.
    pub const ELEMENT_SHIFT_OFFSET: usize = std::mem::offset_of!(Shape, element_shift);
    /// Where generated code finds the u8 [`ShapeKind`].
    pub const KIND_OFFSET: usize = std::mem::offset_of!(Shape, kind);

    pub fn instance(size: u32, refs: &'static [u32]) -> Shape {
        debug_assert!(refs.is_sorted());
        let (near, far) = refs.split_at(refs.partition_point(|&offset| offset < NEAR_LIMIT));
        Shape {
            size: size.next_multiple_of(OBJECT_ALIGNMENT as u32),
            near: near.iter().fold(0, |bits, offset| bits | 1 << (offset / 4)),
            far: far.as_ptr() as usize,
            far_len: far.len() as u32,
            ..Shape::bare(ShapeKind::Instance, 0)
        }
    }

    /// An array whose elements take `1 << element_shift` bytes.
    pub const fn primitive_array(element_shift: u8) -> Shape {
        Shape::bare(ShapeKind::PrimitiveArray, element_shift)
    }

    pub const fn reference_array(encoding: RefEncoding) -> Shape {
        Shape::bare(ShapeKind::ReferenceArray, encoding.log2_bytes())
    }

    /// A subclass of `Reference`. `refs` includes `referent`.
    pub fn reference(kind: ReferenceKind, size: u32, refs: &'static [u32], referent: u32) -> Shape {
        assert!(referent < NEAR_LIMIT, "the referent is among the first fields of a reference");
        let kind = match kind {
            ReferenceKind::Soft => ShapeKind::SoftReference,
            ReferenceKind::Weak => ShapeKind::WeakReference,
            ReferenceKind::Final => ShapeKind::FinalReference,
            ReferenceKind::Phantom => ShapeKind::PhantomReference,
        };
        let plain = Shape::instance(size, refs);
        Shape { kind, special: referent as u16, near: plain.near & !(1 << (referent / 4)), ..plain }
    }

    /// `java.lang.Class`, with a 4-aligned [`MirrorFields`] at offset `hidden`. `size` leaves out the statics.
    pub fn mirror(size: u32, refs: &'static [u32], hidden: u16) -> Shape {
        Shape { kind: ShapeKind::Mirror, special: hidden, ..Shape::instance(size, refs) }
    }

    /// A subclass of `ClassLoader`, with the u32 [`SlotSet::address`] of its classes (or 0) at offset `hidden`.
    pub fn loader(size: u32, refs: &'static [u32], hidden: u16) -> Shape {
        Shape { kind: ShapeKind::Loader, special: hidden, ..Shape::instance(size, refs) }
    }

    /// Makes every object of this shape keep `set` alive. Classes that are never unloaded need none.
    pub const fn keeping(self, set: Option<SlotSet>) -> Shape {
        Shape { keeps: set, ..self }
    }

    const fn bare(kind: ShapeKind, element_shift: u8) -> Shape {
        let far = align_of::<u32>();
        Shape { kind, element_shift, special: 0, size: ELEMENTS_OFFSET as u32, keeps: None, far_len: 0, near: 0, far }
    }

    #[inline(always)]
    pub(crate) fn of_hub<'a>(hub: u32) -> &'a Shape {
        // SAFETY: a hub starts with its shape, and outlives the objects that name it.
        unsafe { &*(hub as usize as *const Shape) }
    }

    #[inline(always)]
    pub const fn kind(&self) -> ShapeKind {
        self.kind
    }

    #[inline(always)]
    pub const fn is_array(&self) -> bool {
        matches!(self.kind, ShapeKind::PrimitiveArray | ShapeKind::ReferenceArray)
    }

    #[inline(always)]
    pub const fn reference_kind(&self) -> Option<ReferenceKind> {
        match self.kind {
            ShapeKind::SoftReference => Some(ReferenceKind::Soft),
            ShapeKind::WeakReference => Some(ReferenceKind::Weak),
            ShapeKind::FinalReference => Some(ReferenceKind::Final),
            ShapeKind::PhantomReference => Some(ReferenceKind::Phantom),
            _ => None,
        }
    }

    #[inline(always)]
    pub const fn instance_size(&self) -> usize {
        self.size as usize
    }

    #[inline(always)]
    pub const fn array_size(&self, length: usize) -> usize {
        (ELEMENTS_OFFSET + (length << self.element_shift) + OBJECT_ALIGNMENT - 1) & !(OBJECT_ALIGNMENT - 1)
    }

    /// Reads nothing from the header, which forwarding may have taken.
    #[inline(always)]
    pub(crate) fn size_of(&self, obj: Obj) -> usize {
        if self.is_array() {
            self.array_size(obj.length())
        } else if self.kind == ShapeKind::Mirror {
            self.mirror_fields(obj).size as usize
        } else {
            self.instance_size()
        }
    }

    /// The address of a reference's referent field, or of a mirror's or loader's hidden fields.
    #[inline(always)]
    pub(crate) fn special_field(&self, obj: Obj) -> usize {
        obj.address() + self.special as usize
    }

    #[inline(always)]
    fn mirror_fields(&self, obj: Obj) -> MirrorFields {
        // SAFETY: a mirror's hidden fields are written when it is allocated, and never again.
        unsafe { (self.special_field(obj) as *const MirrorFields).read() }
    }

    /// The slot sets that `obj` keeps alive.
    #[inline(always)]
    pub(crate) fn for_each_kept_set(&self, obj: Obj, mut visit: impl FnMut(SlotSet)) {
        if let Some(set) = self.keeps {
            visit(set);
        }
        let own = match self.kind {
            ShapeKind::Mirror => self.mirror_fields(obj).keeps,
            ShapeKind::Loader => SlotSet::at(obj.get(self.special as usize)),
            _ => None,
        };
        if let Some(set) = own {
            visit(set);
        }
    }

    /// The addresses of the references that lie side by side: an array's elements or a mirror's statics.
    #[inline(always)]
    pub(crate) fn reference_run(&self, obj: Obj, ref_bytes: usize) -> Range<usize> {
        let (offset, count) = match self.kind {
            ShapeKind::ReferenceArray => (ELEMENTS_OFFSET, obj.length()),
            ShapeKind::Mirror => {
                let fields = self.mirror_fields(obj);
                (fields.static_refs_offset as usize, fields.static_refs as usize)
            }
            _ => (0, 0),
        };
        obj.address() + offset..obj.address() + offset + count * ref_bytes
    }

    /// Visits the address of every instance field that holds a reference, except a referent.
    #[inline(always)]
    pub(crate) fn for_each_instance_field(&self, obj: Obj, mut visit: impl FnMut(usize)) {
        let mut bits = self.near;
        // SAFETY: these came from a slice that lasts as long as the class.
        let mut far = unsafe { std::slice::from_raw_parts(self.far as *const u32, self.far_len as usize) }.iter();
        loop {
            let offset = if bits != 0 {
                let offset = bits.trailing_zeros() * 4;
                bits &= bits - 1;
                offset
            } else if let Some(&offset) = far.next() {
                offset
            } else {
                return;
            };
            visit(obj.address() + offset as usize);
        }
    }

    /// Visits the address of every reference field that lies in `within`, a referent included.
    #[inline(always)]
    pub(crate) fn for_each_field_in(
        &self,
        obj: Obj,
        ref_bytes: usize,
        within: Range<usize>,
        mut visit: impl FnMut(usize),
    ) {
        if self.kind == ShapeKind::PrimitiveArray {
            return;
        }
        self.for_each_instance_field(
            obj,
            #[inline(always)]
            |field| {
                if within.contains(&field) {
                    visit(field);
                }
            },
        );
        if self.kind == ShapeKind::Instance {
            return;
        }
        let run = match self.reference_kind() {
            Some(_) => self.special_field(obj)..self.special_field(obj) + ref_bytes,
            None => self.reference_run(obj, ref_bytes),
        };
        let (mut field, end) = (run.start.max(within.start), run.end.min(within.end));
        while field < end {
            visit(field);
            field += ref_bytes;
        }
    }

    /// Visits the address of every reference field, a referent included.
    #[inline(always)]
    pub(crate) fn for_each_field(&self, obj: Obj, ref_bytes: usize, visit: impl FnMut(usize)) {
        self.for_each_field_in(obj, ref_bytes, 0..usize::MAX, visit);
    }
}
