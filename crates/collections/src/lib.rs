//! The packed data structures that hold keys and values. They know nothing of commands.
//!
//! A key and its value share one [`Record`], and records live in a [`Table`]. Each
//! collection type offers a read view and a write view over a record, which hide whether
//! the value is packed into the record or is a [`Large`] structure behind it.

pub mod bitmap;
mod blob;
pub mod geohash;
pub mod hash;
mod hex;
pub mod hyperloglog;
mod large;
pub mod list;
mod members;
mod packed;
mod prefetch;
mod record;
pub mod set;
pub mod short;
pub mod stream;
pub mod string;
pub mod table;
mod vector;
pub mod zset;

pub use blob::Blob;
pub use large::Large;
pub use packed::{Element, Text};
pub use prefetch::{SIFTED_AT_ONCE, Stage, prefetch, prefetch_64_bytes, prefetch_for_writing};
pub use record::{Contents, Kind, Record};
pub use table::{KeyHash, NEVER, Table};
