//! The Redis wire protocol and its number formats.

pub mod float;
mod integer;
mod loans;
mod reply;
mod request;
mod words;

pub use integer::parse_integer;
pub use loans::{Loans, MIN_LOAN_BYTES};
pub use reply::{Deferred, Protocol, Reply, encode_command};
pub use request::{Awaited, Limits, Parsed, Parser, ProtocolError};
pub use words::{quote, split_words};
