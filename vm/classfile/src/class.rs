//! The outline of a class file: one pass finds where each constant and member starts.

use crate::bytes::{tail, u8_at, u16_at, u32_at};
use crate::{Access, Attributes, ErrorKind, FieldInfo, FormatError, Indices, MethodInfo, Pool, Tag, mutf8};

const MAGIC: u32 = 0xCAFE_BABE;
const OLDEST_MAJOR: u16 = 45;
/// From Java 12 on, the minor version is 0, or this for a class that uses preview features.
const PREVIEW_MINOR: u16 = 0xFFFF;
const FIRST_MAJOR_WITH_PREVIEW: u16 = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct ParseOptions<'a> {
    /// Whether to make the format checks of JVMS 4.8. Without them only the outline's bounds are checked.
    pub checked: bool,
    /// The newest class-file version that the JDK supports.
    pub max_major: u16,
    pub enable_preview: bool,
    /// The name that the loader expects, for messages.
    pub name: Option<&'a [u8]>,
}

impl ParseOptions<'static> {
    pub const TRUSTED: Self = Self { checked: false, max_major: 61, enable_preview: false, name: None };
    pub const CHECKED: Self = Self { checked: true, ..Self::TRUSTED };
}

impl ParseOptions<'_> {
    pub(crate) fn display_name(&self) -> String {
        self.name.map_or_else(|| "<Unknown>".into(), |name| mutf8::to_string(name).into_owned())
    }
}

/// A parsed class file: the bytes, and a table of offsets into them.
///
/// The table holds each constant's offset, then those of the access flags, of the class attributes, of each field
/// and of each method.
#[derive(Debug)]
pub struct ClassFile<'a> {
    bytes: &'a [u8],
    offsets: Vec<u32>,
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8], options: ParseOptions<'_>) -> Result<Self, FormatError> {
        check_header(bytes, &options)?;
        let mut offsets = Vec::with_capacity(usize::from(u16_at(bytes, 8)) * 5 / 4 + 8);
        let header = index_pool(bytes, &mut offsets, &options)?;
        let attributes_entry = offsets.len() + 1;
        offsets.extend([header as u32, 0]);
        let fields = header + 8 + 2 * usize::from(u16_at(bytes, header + 6));
        let methods = index_members(bytes, fields, &mut offsets)?;
        let attributes = index_members(bytes, methods, &mut offsets)?;
        offsets[attributes_entry] = attributes as u32;
        if skip_attributes(bytes, attributes)? != bytes.len() {
            return Err(FormatError::new(format!("Extra bytes at the end of class file {}", options.display_name())));
        }
        let class = Self { bytes, offsets };
        if options.checked {
            crate::check::check_class(class.view(), &options)?;
        }
        Ok(class)
    }

    /// What [`ClassView::new`] and [`Pool::new`] need beside the bytes. It stays valid for a copy of the bytes.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    pub fn view(&self) -> ClassView<'_> {
        ClassView::new(self.bytes, &self.offsets)
    }

    pub fn pool(&self) -> Pool<'_> {
        Pool::new(self.bytes, &self.offsets)
    }
}

fn check_header(bytes: &[u8], options: &ParseOptions<'_>) -> Result<(), FormatError> {
    if bytes.len() < 8 || bytes.len() > i32::MAX as usize {
        return Err(FormatError::truncated());
    }
    let magic = u32_at(bytes, 0);
    if magic != MAGIC {
        let name = options.display_name();
        return Err(FormatError::new(format!("Incompatible magic value {magic} in class file {name}")));
    }
    let (minor, major, newest) = (u16_at(bytes, 4), u16_at(bytes, 6), options.max_major);
    let is_preview = major >= FIRST_MAJOR_WITH_PREVIEW && minor != 0;
    if (OLDEST_MAJOR..=newest).contains(&major) && !is_preview {
        return Ok(());
    }
    let name = options.display_name();
    let version = format!("(class file version {major}.{minor})");
    let message = if major < OLDEST_MAJOR {
        format!("{name} {version} was compiled with an invalid major version")
    } else if major > newest {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime {version}, \
             this version of the Java Runtime only recognizes class file versions up to {newest}.0"
        )
    } else if minor != PREVIEW_MINOR {
        format!("{name} {version} was compiled with an invalid non-zero minor version")
    } else if major != newest {
        format!(
            "{name} {version} was compiled with preview features that are unsupported. This version of the Java \
             Runtime only recognizes preview features for class file version {newest}.{PREVIEW_MINOR}"
        )
    } else if !options.enable_preview {
        format!("Preview features are not enabled for {name} {version}. Try running with '--enable-preview'")
    } else {
        return Ok(());
    };
    Err(FormatError { kind: ErrorKind::UnsupportedVersion, message })
}

/// Records each constant's offset, and returns the offset that follows the pool.
fn index_pool(bytes: &[u8], offsets: &mut Vec<u32>, options: &ParseOptions<'_>) -> Result<usize, FormatError> {
    let refuse = |what: String| Err(FormatError::new(format!("{what} in class file {}", options.display_name())));
    let count = usize::from(u16_at(bytes, 8));
    if bytes.len() < 10 {
        return Err(FormatError::truncated());
    }
    if count == 0 {
        return refuse("Illegal constant pool size 0".into());
    }
    offsets.resize(count, 0);
    let (mut index, mut at) = (1, 10);
    while index < count {
        offsets[index] = at as u32;
        let tag = u8_at(bytes, at);
        at += match Tag::from_byte(tag) {
            Tag::Utf8 => 3 + usize::from(u16_at(bytes, at + 1)),
            Tag::Class | Tag::String | Tag::MethodType | Tag::Module | Tag::Package => 3,
            Tag::MethodHandle => 4,
            Tag::Long | Tag::Double if index + 1 == count => {
                return refuse(format!("Invalid constant pool entry {index}"));
            }
            Tag::Long | Tag::Double => {
                index += 1;
                9
            }
            Tag::Invalid if at >= bytes.len() => return Err(FormatError::truncated()),
            Tag::Invalid => return refuse(format!("Unknown constant tag {tag}")),
            _ => 5,
        };
        index += 1;
    }
    Ok(at)
}

fn index_members(bytes: &[u8], table: usize, offsets: &mut Vec<u32>) -> Result<usize, FormatError> {
    let mut at = table + 2;
    for _ in 0..u16_at(bytes, table) {
        offsets.push(at as u32);
        at = skip_attributes(bytes, at + 6)?;
    }
    Ok(at)
}

/// Returns the offset that follows an attribute table.
#[inline]
pub(crate) fn skip_attributes(bytes: &[u8], table: usize) -> Result<usize, FormatError> {
    let mut at = table + 2;
    for _ in 0..u16_at(bytes, table) {
        at += 6 + u32_at(bytes, at + 2) as usize;
    }
    if at > bytes.len() { Err(FormatError::truncated()) } else { Ok(at) }
}

/// A parsed class file, borrowed.
#[derive(Clone, Copy, Debug)]
pub struct ClassView<'a> {
    pool: Pool<'a>,
    header: u32,
    attributes: u32,
    members: &'a [u32],
}

impl<'a> ClassView<'a> {
    /// # Panics
    /// If `offsets` is not the [`ClassFile::offsets`] of these bytes.
    #[inline]
    pub fn new(bytes: &'a [u8], offsets: &'a [u32]) -> Self {
        let pool = Pool::new(bytes, offsets);
        let rest = &offsets[pool.count()..];
        Self { pool, header: rest[0], attributes: rest[1], members: &rest[2..] }
    }

    #[inline]
    pub fn pool(&self) -> Pool<'a> {
        self.pool
    }

    /// What [`new`](ClassView::new) was given.
    pub fn offsets(&self) -> impl Iterator<Item = u32> + use<'a> {
        let constants = self.pool.offsets().iter().copied();
        constants.chain([self.header, self.attributes]).chain(self.members.iter().copied())
    }

    #[inline]
    fn header_item(&self, offset: usize) -> u16 {
        u16_at(self.pool.bytes(), self.header as usize + offset)
    }

    pub fn version(&self) -> Version {
        Version { major: self.pool.major_version(), minor: u16_at(self.pool.bytes(), 4) }
    }

    pub(crate) fn raw_access(&self) -> Access {
        Access::from_bits_retain(self.header_item(0))
    }

    /// The class's flags, without unassigned bits. Interfaces from before Java 6 need not say that they are abstract.
    pub fn access(&self) -> Access {
        let access = self.raw_access() & Access::CLASS_BITS;
        if access.is_interface() && self.version().major < 50 { access | Access::ABSTRACT } else { access }
    }

    pub fn this_class(&self) -> u16 {
        self.header_item(2)
    }

    /// The superclass's pool index, which is 0 for `java/lang/Object`.
    pub fn super_class(&self) -> u16 {
        self.header_item(4)
    }

    pub fn name(&self) -> &'a [u8] {
        self.pool.class_name(self.this_class())
    }

    pub fn super_name(&self) -> Option<&'a [u8]> {
        (self.super_class() != 0).then(|| self.pool.class_name(self.super_class()))
    }

    /// The pool indices of the direct superinterfaces.
    pub fn interfaces(&self) -> Indices<'a> {
        Indices::counted(tail(self.pool.bytes(), self.header as usize + 6))
    }

    #[inline]
    fn field_count(&self) -> usize {
        self.header_item(8 + 2 * usize::from(self.header_item(6))).into()
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = FieldInfo<'a>> + Clone + use<'a> {
        let pool = self.pool;
        self.members[..self.field_count()].iter().map(move |&offset| FieldInfo::at(pool, offset))
    }

    pub fn methods(&self) -> impl ExactSizeIterator<Item = MethodInfo<'a>> + Clone + use<'a> {
        let pool = self.pool;
        self.members[self.field_count()..].iter().map(move |&offset| MethodInfo::at(pool, offset))
    }

    pub fn field(&self, position: usize) -> FieldInfo<'a> {
        FieldInfo::at(self.pool, self.members[position])
    }

    pub fn method(&self, position: usize) -> MethodInfo<'a> {
        MethodInfo::at(self.pool, self.members[self.field_count() + position])
    }

    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::at(self.pool, self.attributes)
    }
}
