//! Why verification failed.

/// A class that did not verify.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure<E> {
    /// The message of a `VerifyError`.
    Verify(String),
    /// The message of a `ClassFormatError`.
    Format(String),
    /// A class that the verifier needed did not load.
    Load(E),
}

/// A failure that has yet to be told where it happened.
pub(crate) enum Fault<E> {
    Verify { message: String, reason: String },
    Format(String),
    Load(E),
}

pub(crate) type Verified<T, E> = Result<T, Box<Fault<E>>>;

#[cold]
pub(crate) fn refuse_because<T, E>(message: impl Into<String>, reason: impl Into<String>) -> Verified<T, E> {
    Err(Box::new(Fault::Verify { message: message.into(), reason: reason.into() }))
}

#[cold]
pub(crate) fn refuse<T, E>(message: impl Into<String>) -> Verified<T, E> {
    refuse_because(message, "Error exists in the bytecode")
}

#[cold]
pub(crate) fn malformed<T, E>(message: impl Into<String>) -> Verified<T, E> {
    Err(Box::new(Fault::Format(message.into())))
}

#[inline]
pub(crate) fn require<E>(condition: bool, message: &str) -> Verified<(), E> {
    if condition { Ok(()) } else { refuse(message) }
}
