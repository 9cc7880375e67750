//! The RDB snapshot format and DUMP payloads.
//!
//! Reading covers everything that Redis up to 8.8 and Valkey up to 9.1 write for
//! the six core types. Writing uses the plainest encodings that both can load.
//!
//! Guarantees:
//! - Input is validated in full, so no payload yields a value that commands could not have built.
//! - Memory is allocated for bytes that have arrived, never for a declared length.
//! - Nothing here opens a file or reads a clock: sources and sinks may as well be sockets.

mod checksum;
mod cursor;
mod dialect;
mod error;
mod file;
mod lzf;
mod packed;
pub mod payload;
mod put;
mod text;
mod value;

pub use dialect::Version;
pub use error::{Error, Fault};
pub use file::{Batch, Entry, Metadata, Reader, Writer};
pub use value::MAX_FIELD_DEADLINE_MS;
