//! The machinery behind the table of flags: the `flags!` macro and the types that a flag may have.

use crate::{GcFlags, JitFlags, Options, RuntimeFlags, ServiceFlags, ThreadFlags};

/// One row of the table.
pub(crate) struct Flag {
    pub name: &'static str,
    pub help: &'static str,
    /// The least and greatest value of a number.
    pub range: Option<(f64, f64)>,
    pub get: fn(&Options) -> &dyn Value,
    pub get_mut: fn(&mut Options) -> &mut dyn Value,
}

/// The table's sections, with their titles.
pub(crate) const SECTIONS: [(&str, &[Flag]); 5] = [
    ("Heap and collectors", GcFlags::ROWS),
    ("Compiler", JitFlags::ROWS),
    ("Threads and locks", ThreadFlags::ROWS),
    ("Runtime", RuntimeFlags::ROWS),
    ("Serviceability", ServiceFlags::ROWS),
];

pub(crate) fn rows() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, rows)| rows.iter())
}

/// Declares one section of the table. A row is `FlagName field: Type = default, min..=max;`, with an optional
/// range. The type is `bool`, `i32`, `u32`, `u64`, `usize`, `f64`, `String`, `Vec<String>` for a flag that may be
/// repeated, or an `Option` where not giving the flag differs from every value.
macro_rules! flags {
    (
        $(#[doc = $doc:literal])+ $section:ident in $area:ident;
        $($(#[doc = $help:literal])+ $name:ident $field:ident: $type:ty = $default:expr $(, $range:expr)?;)+
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug)]
        pub struct $section { $($(#[doc = $help])+ pub $field: $type),+ }

        impl Default for $section {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        impl $section {
            pub(crate) const ROWS: &[$crate::table::Flag] = &[$($crate::table::Flag {
                name: stringify!($name),
                help: concat!($($help),+),
                range: flags!(@range $($range)?),
                get: |options| &options.$area.$field,
                get_mut: |options| &mut options.$area.$field,
            }),+];
        }
    };
    (@range) => { None };
    (@range $range:expr) => {{
        let range = $range;
        Some((*range.start() as f64, *range.end() as f64))
    }};
}
pub(crate) use flags;

/// What the table needs to know about the type of a flag.
pub(crate) trait Value {
    /// The name of the type in `-XX:+PrintFlagsFinal`.
    fn type_name(&self) -> &'static str;
    /// Takes a new value, or returns `None` if the text is not one.
    fn assign(&mut self, text: &str) -> Option<()>;
    /// `None` if the flag has no value.
    fn show(&self) -> Option<String>;
}

macro_rules! values {
    ($($type:ty, $name:literal, $parse:expr;)+) => {$(
        impl Value for $type {
            fn type_name(&self) -> &'static str {
                $name
            }

            fn assign(&mut self, text: &str) -> Option<()> {
                $parse(text).map(|value| *self = value)
            }

            fn show(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )+};
}

values! {
    bool, "bool", |text: &str| text.parse().ok();
    i32, "int", |text: &str| text.parse().ok();
    u32, "uint", |text| parse_size(text)?.try_into().ok();
    u64, "uintx", parse_size;
    usize, "size_t", |text| parse_size(text)?.try_into().ok();
    f64, "double", |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
    String, "ccstr", |text: &str| Some(text.into());
}

impl Value for Vec<String> {
    fn type_name(&self) -> &'static str {
        "ccstrlist"
    }

    fn assign(&mut self, text: &str) -> Option<()> {
        self.push(text.into());
        Some(())
    }

    fn show(&self) -> Option<String> {
        Some(self.join("\n"))
    }
}

impl<T: Value + Default> Value for Option<T> {
    fn type_name(&self) -> &'static str {
        T::default().type_name()
    }

    fn assign(&mut self, text: &str) -> Option<()> {
        self.get_or_insert_default().assign(text)
    }

    fn show(&self) -> Option<String> {
        self.as_ref()?.show()
    }
}

/// Parses a decimal or `0x` number with an optional `k`, `m`, `g` or `t`, which stand for powers of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let unit = ['k', 'm', 'g', 't'].into_iter().position(|unit| text.ends_with(unit));
    let digits = &text[..text.len() - usize::from(unit.is_some())];
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok()?.checked_mul(1 << unit.map_or(0, |unit| 10 * (unit + 1)))
}
