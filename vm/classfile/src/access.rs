//! Access and property flags of classes, fields and methods.

bitflags::bitflags! {
    /// The `access_flags` item. Some bits mean different things for classes, fields and methods.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct Access: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

macro_rules! predicates {
    ($($name:ident $flag:ident),*) => {$(
        #[inline]
        pub const fn $name(self) -> bool {
            self.contains(Self::$flag)
        }
    )*};
}

impl Access {
    /// The bits that JVMS 4.1 assigns for classes. The others are to be ignored.
    pub const CLASS_BITS: Self = Self::from_bits_retain(0x7631);
    /// The bits that JVMS 4.7.6 assigns for nested classes.
    pub const INNER_CLASS_BITS: Self = Self::from_bits_retain(0x763f);
    /// The bits that JVMS 4.5 assigns for fields.
    pub const FIELD_BITS: Self = Self::from_bits_retain(0x50df);
    /// The bits that JVMS 4.6 assigns for methods.
    pub const METHOD_BITS: Self = Self::from_bits_retain(0x1dff);

    predicates!(
        is_public PUBLIC, is_private PRIVATE, is_protected PROTECTED, is_static STATIC, is_final FINAL,
        is_synchronized SYNCHRONIZED, is_volatile VOLATILE, is_native NATIVE, is_interface INTERFACE,
        is_abstract ABSTRACT, is_synthetic SYNTHETIC
    );

    #[inline]
    pub const fn is_package_private(self) -> bool {
        !self.intersects(Self::PUBLIC.union(Self::PRIVATE).union(Self::PROTECTED))
    }
}
