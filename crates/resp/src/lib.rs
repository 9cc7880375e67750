//! The Redis wire protocol and its number formats.

pub mod float;
mod integer;
mod reply;
mod request;
mod words;

pub use integer::parse_integer;
pub use reply::{Deferred, Protocol, Reply, encode_command};
pub use request::{Limits, Parsed, Parser, ProtocolError};
pub use words::{quote, split_words};
