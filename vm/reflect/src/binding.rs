//! Tables of native methods, the layouts of JDK classes, and the results that many natives share.

use roya_classfile::BasicType;
use roya_runtime::{Args, Class, ClassRef, Local, Res, Thread, known, strings};

/// Defines `natives`, which finds a body by its method's name.
macro_rules! natives {
    ($($name:pat => $body:expr,)*) => {
        pub(crate) fn natives(name: &[u8]) -> Option<roya_abi::NativeEntry> {
            match name {
                $($name => Some(roya_runtime::native($body)),)*
                _ => None,
            }
        }
    };
}

/// Defines a struct of the offsets of a boot class's fields, which are found by name at the first use.
macro_rules! layout {
    ($layout:ident = $class:literal { $($field:ident = $name:literal),* $(,)? }) => {
        pub(crate) struct $layout {
            pub class: roya_runtime::ClassRef,
            $(pub $field: u32,)*
        }

        impl $layout {
            /// Initialises the class if need be.
            pub fn get(t: &roya_runtime::Thread) -> roya_runtime::Res<&'static Self> {
                static LAYOUT: std::sync::OnceLock<$layout> = std::sync::OnceLock::new();
                let layout = match LAYOUT.get() {
                    Some(layout) => layout,
                    None => {
                        let class = t.boot_class($class)?;
                        let layout = Self { class, $($field: crate::binding::offset(t, class, $name)?,)* };
                        LAYOUT.get_or_init(|| layout)
                    }
                };
                layout.class.initialize(t).map(|()| layout)
            }
        }
    };
}

pub(crate) fn offset(t: &Thread, class: ClassRef, name: &str) -> Res<u32> {
    let missing = || t.throw(roya_runtime::exceptions::NO_SUCH_FIELD_ERROR, format_args!("{class}.{name}"));
    class.inherited_field(name).map(|field| field.offset).ok_or_else(missing)
}

/// The class whose mirror is the receiver.
pub(crate) fn this_class(args: Args) -> ClassRef {
    Class::of_mirror(args.this())
}

pub(crate) fn class_argument(t: &Thread, args: Args, slot: usize) -> Res<ClassRef> {
    args.non_null(t, slot).map(Class::of_mirror)
}

pub(crate) fn class_array(t: &Thread, classes: &[ClassRef]) -> Res<Local> {
    t.collect_array(known().class, classes, |class| Ok(Some(class.mirror())))
}

pub(crate) fn string_array(t: &Thread, texts: &[impl AsRef<[u8]>]) -> Res<Local> {
    t.collect_array(known().string, texts, |text| strings::from_mutf8(t, text.as_ref()).map(Some))
}

pub(crate) fn object_array(t: &Thread, objects: &[Option<Local>]) -> Res<Local> {
    t.collect_array(known().object, objects, |&object| Ok(object))
}

pub(crate) fn optional_string(t: &Thread, text: Option<&[u8]>) -> Res<Option<Local>> {
    text.map(|text| strings::from_mutf8(t, text)).transpose()
}

pub(crate) fn optional_bytes(t: &Thread, bytes: Option<&[u8]>) -> Res<Option<Local>> {
    let signed = bytes.map(|bytes| bytes.iter().map(|&byte| byte as i8).collect::<Vec<_>>());
    signed.map(|bytes| t.new_array_from(BasicType::Byte, &bytes)).transpose()
}

/// The internal form of a class or package name that Java code spells with dots.
pub(crate) fn internal_name(name: Local) -> Vec<u8> {
    let mut name = strings::to_mutf8(name);
    name.iter_mut().filter(|byte| **byte == b'.').for_each(|dot| *dot = b'/');
    name
}
