//! Why a class file was refused.

use std::fmt;

/// Which `LinkageError` the VM throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    ClassFormat,
    UnsupportedVersion,
    /// The file describes a module, not a class.
    NoClassDefFound,
}

impl ErrorKind {
    /// The internal name of the error's class.
    pub fn class_name(self) -> &'static str {
        match self {
            Self::ClassFormat => "java/lang/ClassFormatError",
            Self::UnsupportedVersion => "java/lang/UnsupportedClassVersionError",
            Self::NoClassDefFound => "java/lang/NoClassDefFoundError",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatError {
    pub kind: ErrorKind,
    pub message: String,
}

impl FormatError {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::ClassFormat, message: message.into() }
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::new("Truncated class file")
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for FormatError {}
