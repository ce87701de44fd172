//! Attribute tables (JVMS 4.7), searched on demand, and typed views of the predefined attributes.

use crate::bytes::{rows, slice, tail, u8_at, u16_at, u32_at};
use crate::class::skip_attributes;
use crate::{Access, Annotations, Indices, Pool};

#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub name_index: u16,
    pub name: &'a [u8],
    pub data: &'a [u8],
    /// Where `data` starts in the class file.
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// The pool index of a `MethodHandle`.
    pub method: u16,
    pub arguments: Indices<'a>,
}

/// A row of `InnerClasses`. `outer_class` and `name` are 0 when absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass {
    pub inner_class: u16,
    pub outer_class: u16,
    pub name: u16,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod {
    pub class: u16,
    /// The pool index of a `NameAndType`, or 0 for a class in an initialiser.
    pub method: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodParameter {
    /// A pool index, or 0 for a parameter without a name.
    pub name: u16,
    pub flags: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name_index: u16,
    pub descriptor_index: u16,
    pub attributes: Attributes<'a>,
}

/// The attributes of a class, field, method, code body or record component.
#[derive(Clone, Copy, Debug)]
pub struct Attributes<'a> {
    pool: Pool<'a>,
    offset: u32,
}

/// The class-file version that gave `name` its meaning. Older files may use the name for anything.
pub(crate) fn first_major(name: &[u8]) -> u16 {
    match name {
        b"Signature" | b"EnclosingMethod" | b"AnnotationDefault" | b"LocalVariableTypeTable" => 49,
        b"StackMapTable" => 50,
        b"BootstrapMethods" => 51,
        b"NestHost" | b"NestMembers" => 55,
        b"Record" => 60,
        b"PermittedSubclasses" => 61,
        _ if name.starts_with(b"Runtime") => 49,
        _ => 0,
    }
}

impl<'a> Attributes<'a> {
    /// The table whose count is at `offset` in the class file.
    #[inline]
    pub fn at(pool: Pool<'a>, offset: u32) -> Self {
        Self { pool, offset }
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.offset
    }

    #[inline]
    pub fn pool(&self) -> Pool<'a> {
        self.pool
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Attribute<'a>> + use<'a> {
        let (pool, bytes) = (self.pool, self.pool.bytes());
        let mut at = self.offset as usize + 2;
        (0..u16_at(bytes, self.offset as usize)).map(move |_| {
            let (name_index, length, start) = (u16_at(bytes, at), u32_at(bytes, at + 2) as usize, at + 6);
            at = start + length;
            Attribute {
                name_index,
                name: pool.utf8(name_index),
                data: slice(bytes, start, length),
                offset: start as u32,
            }
        })
    }

    #[inline]
    fn named(&self, name: &[u8]) -> Option<Attribute<'a>> {
        self.iter().find(|a| a.name == name).filter(|_| self.pool.major_version() >= first_major(name))
    }

    /// The body of the first attribute called `name`, if this class-file version defines it.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<&'a [u8]> {
        self.named(name).map(|a| a.data)
    }

    #[inline]
    fn index(&self, name: &[u8]) -> Option<u16> {
        self.find(name).map(|data| u16_at(data, 0))
    }

    /// The pool index of a field's initial value.
    #[inline]
    pub fn constant_value(&self) -> Option<u16> {
        self.index(b"ConstantValue")
    }

    pub fn source_file(&self) -> Option<&'a [u8]> {
        self.index(b"SourceFile").map(|index| self.pool.utf8(index))
    }

    /// The generic signature.
    pub fn signature(&self) -> Option<&'a [u8]> {
        self.index(b"Signature").map(|index| self.pool.utf8(index))
    }

    /// The classes in a method's `throws` clause.
    pub fn exceptions(&self) -> Indices<'a> {
        Indices::counted(self.find(b"Exceptions").unwrap_or_default())
    }

    pub fn nest_host(&self) -> Option<u16> {
        self.index(b"NestHost")
    }

    pub fn nest_members(&self) -> Indices<'a> {
        Indices::counted(self.find(b"NestMembers").unwrap_or_default())
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Indices<'a>> {
        self.find(b"PermittedSubclasses").map(Indices::counted)
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod> {
        self.find(b"EnclosingMethod").map(|data| EnclosingMethod { class: u16_at(data, 0), method: u16_at(data, 2) })
    }

    pub fn inner_classes(&self) -> impl ExactSizeIterator<Item = InnerClass> + Clone + use<'a> {
        rows(self.find(b"InnerClasses").unwrap_or_default(), 8).map(|row| InnerClass {
            inner_class: u16_at(row, 0),
            outer_class: u16_at(row, 2),
            name: u16_at(row, 4),
            access: Access::from_bits_retain(u16_at(row, 6)) & Access::INNER_CLASS_BITS,
        })
    }

    pub fn bootstrap_methods(&self) -> impl ExactSizeIterator<Item = BootstrapMethod<'a>> + use<'a> {
        let data = self.find(b"BootstrapMethods").unwrap_or_default();
        let mut at = 2;
        (0..u16_at(data, 0)).map(move |_| {
            let method = BootstrapMethod { method: u16_at(data, at), arguments: Indices::counted(tail(data, at + 2)) };
            at += 4 + 2 * usize::from(u16_at(data, at + 2));
            method
        })
    }

    pub fn method_parameters(&self) -> Option<impl ExactSizeIterator<Item = MethodParameter> + use<'a>> {
        let data = self.find(b"MethodParameters")?;
        let rows = slice(data, 1, 4 * usize::from(u8_at(data, 0))).chunks_exact(4);
        Some(rows.map(|row| MethodParameter { name: u16_at(row, 0), flags: u16_at(row, 2) }))
    }

    /// `None` without a `Record` attribute.
    pub fn record_components(&self) -> Option<impl ExactSizeIterator<Item = RecordComponent<'a>> + use<'a>> {
        let record = self.named(b"Record")?;
        let (pool, bytes) = (self.pool, self.pool.bytes());
        let mut at = record.offset as usize + 2;
        Some((0..u16_at(record.data, 0)).map(move |_| {
            let component = RecordComponent {
                name_index: u16_at(bytes, at),
                descriptor_index: u16_at(bytes, at + 2),
                attributes: Self::at(pool, at as u32 + 4),
            };
            at = skip_attributes(bytes, at + 4).unwrap_or(bytes.len());
            component
        }))
    }

    /// The run-time visible annotations.
    #[inline]
    pub fn annotations(&self) -> Annotations<'a> {
        Annotations::new(self.pool, self.find(b"RuntimeVisibleAnnotations").unwrap_or_default())
    }
}
