//! A client's mistakes, in Redis' exact words.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The errors that several command families share. A family keeps its own in an enum that
/// implements [`Refusal`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("ERR syntax error")]
    Syntax,
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("ERR value is not an integer or out of range")]
    NotInteger,
    #[error("ERR value is not a valid float")]
    NotFloat,
    #[error("ERR value is out of range, must be positive")]
    NotPositive,
    #[error("ERR increment or decrement would overflow")]
    Overflow,
    #[error("ERR increment would produce NaN or Infinity")]
    NotFinite,
    #[error("ERR no such key")]
    NoSuchKey,
    #[error("ERR DB index is out of range")]
    NoSuchDatabase,
    #[error("ERR invalid cursor")]
    BadCursor,
    #[error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")]
    StringTooLong,
    #[error("ERR timeout is not a float or out of range")]
    TimeoutNotFloat,
    #[error("ERR timeout is not an integer or out of range")]
    TimeoutNotInteger,
    #[error("ERR timeout is negative")]
    TimeoutNegative,
    #[error("ERR timeout is out of range")]
    TimeoutTooLong,
    #[error("ERR Command not allowed inside a transaction")]
    NotInTransaction,
    #[error("LOADING Redis is loading the dataset in memory")]
    Loading,
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    /// The name of the running command is added when the error is sent.
    #[error("ERR wrong number of arguments")]
    WrongArity,
    /// The name of the running command is added when the error is sent.
    #[error("ERR invalid expire time")]
    BadExpireTime,
    /// A whole message, starting with its code. It may quote bytes that are not text.
    #[error("{}", String::from_utf8_lossy(.0))]
    Other(Box<[u8]>),
}

/// An error whose `Display` is a whole message for the client, starting with its code.
pub trait Refusal: Display {}

impl<E: Refusal> From<E> for Error {
    #[cold]
    fn from(refusal: E) -> Self {
        Self::other(refusal)
    }
}

impl Error {
    /// An error with this whole message, which starts with its code.
    #[cold]
    pub fn other(message: impl Display) -> Self {
        Self::Other(message.to_string().into_bytes().into())
    }

    /// An error that quotes a client's bytes as they are, up to 128 of them.
    #[cold]
    pub fn quoting(before: &str, quoted: &[u8], after: &str) -> Self {
        let end = memchr::memchr(0, quoted).unwrap_or(quoted.len()).min(128);
        Self::Other([before.as_bytes(), &quoted[..end], after.as_bytes()].concat().into())
    }

    /// The message as it is sent when `command` fails.
    pub fn message(self, command: &str) -> Vec<u8> {
        match self {
            Self::Other(message) => message.into(),
            Self::WrongArity => format!("{self} for '{command}' command").into(),
            Self::BadExpireTime => format!("{self} in '{command}' command").into(),
            _ => self.to_string().into(),
        }
    }
}
