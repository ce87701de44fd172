//! Why options are refused.

/// A refusal, worded for the user.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OptionError {
    #[error("Unrecognized option: {0}")]
    Unrecognized(String),
    #[error("Unrecognized VM option '{name}'{}", .nearest.map(|name| format!("\nDid you mean '{name}'?")).unwrap_or_default())]
    UnknownFlag { name: String, nearest: Option<&'static str> },
    #[error("Improperly specified VM option '{option}': {reason}")]
    BadValue { option: String, reason: String },
    #[error("{0} is not supported: {1}")]
    Unsupported(String, &'static str),
    #[error("Unmatched quote in {0}")]
    UnmatchedQuote(String),
    #[error("Could not open options file '{0}': {1}")]
    File(String, String),
}
