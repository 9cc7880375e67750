//! Failures, each with the file it concerns and, where there is one, the way out.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },

    #[error(
        "{} is damaged at offset {offset}: {problem}. Restore a backup, or keep what precedes \
         the damage with `mooli check --salvage {}`",
        path.display(), path.display()
    )]
    Damaged { path: PathBuf, offset: u64, problem: String },

    /// The file is sound, but mooli cannot use what it holds.
    #[error("cannot load {} at offset {offset}: {problem}", path.display())]
    Unusable { path: PathBuf, offset: u64, problem: String },

    /// Only the operator can resolve this, as when the files do not belong together.
    #[error("{0}")]
    Conflict(String),

    #[error("another server holds {}; give each its own `dir` or `dbfilename`", .0.display())]
    Locked(PathBuf),

    /// What is on the disk is now unknown, as after a failed fsync. Retrying
    /// could report success for data that the kernel has already dropped.
    #[error("{0}; stopping, because further writes could not be trusted")]
    Fatal(Box<Error>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn fatal(self) -> Self {
        Self::Fatal(Box::new(self))
    }
}
