//! Keeps the data on disk: a snapshot, and a checksummed log of the writes since.
//!
//! `docs/persistence.md` says what survives what, and specifies the files.

mod check;
mod disk;
mod error;
mod import;
mod log;
mod names;
mod replay;
mod service;
mod snapshot;
mod store;

pub use check::{check, check_on, salvage};
pub use disk::{Access, Disk, DiskFile};
pub use error::Error;
pub use service::{
    Incoming, Loading, has_synced, install, receive, shut_down, start, sync_until, write_snapshot,
};
