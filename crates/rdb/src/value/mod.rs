//! Values: what follows a key in a snapshot, and the body of a DUMP payload.

mod decode;
mod encode;
mod skip;
mod stream;

pub use decode::MAX_FIELD_DEADLINE_MS;
pub(crate) use decode::decode;
pub(crate) use encode::{encode, encode_valkey_hash, type_byte, version_for};
pub(crate) use skip::skip;
