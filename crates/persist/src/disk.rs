//! One directory, as persistence sees it.
//!
//! Everything goes through [`Disk`], so that tests can put in its place a disk
//! that fills up, fails and loses power.

mod real;
#[cfg(test)]
pub(crate) mod simulated;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

pub use real::RealDisk;

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Starts the file afresh, whether or not it exists.
    Create,
}

pub trait Disk: Send + Sync {
    /// The name to show in messages.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes creations, renames and removals durable.
    fn sync(&self) -> io::Result<()>;
}

pub trait DiskFile: Send + Sync {
    fn size_bytes(&self) -> io::Result<u64>;
    fn modified(&self) -> io::Result<SystemTime>;
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
    /// Writes `head` and then `body`, in one call to the system where it can.
    fn write_at(&self, offset: u64, head: &[u8], body: &[u8]) -> io::Result<()>;
    /// Claims space, which reads as zeros, for the file to grow to `size_bytes`.
    fn reserve(&self, size_bytes: u64) -> io::Result<()>;
    fn truncate(&self, size_bytes: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Advises that the first `size_bytes`, which are synced, will not be read soon.
    fn uncache(&self, _size_bytes: u64) {}
    /// Returns `false` if another process has the lock. It lasts while the file is open.
    fn try_lock(&self) -> io::Result<bool>;
    /// Ends the lock at once, even if a child process has just inherited the file.
    fn unlock(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A [`Disk`] whose errors name their file.
#[derive(Clone)]
pub(crate) struct Directory(pub Arc<dyn Disk>);

impl Directory {
    fn context<T>(&self, name: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|source| Error::Io { path: self.path(name), source })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    pub fn list(&self) -> Result<Vec<String>> {
        self.context("", self.0.list())
    }

    pub fn open(&self, name: &str, access: Access) -> Result<File> {
        let inner = self.context(name, self.0.open(name, access))?;
        Ok(File { inner, path: self.path(name) })
    }

    pub fn open_if_present(&self, name: &str) -> Result<Option<File>> {
        match self.open(name, Access::Read) {
            Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Renames durably. Only a fatal error leaves open whether it happened.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.context(to, self.0.rename(from, to))?;
        self.sync()
    }

    /// Removes durably, if the file exists.
    pub fn remove(&self, name: &str) -> Result<()> {
        match self.0.remove(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => self.context(name, outcome).and_then(|()| self.sync()),
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.context("", self.0.sync()).map_err(Error::fatal)
    }
}

/// A [`DiskFile`] whose errors name it.
pub(crate) struct File {
    inner: Box<dyn DiskFile>,
    pub path: PathBuf,
}

impl File {
    pub fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.path.clone(), source }
    }

    pub fn damaged(&self, offset: u64, problem: impl ToString) -> Error {
        Error::Damaged { path: self.path.clone(), offset, problem: problem.to_string() }
    }

    pub fn unusable(&self, offset: u64, problem: impl ToString) -> Error {
        Error::Unusable { path: self.path.clone(), offset, problem: problem.to_string() }
    }

    pub fn raw(&self) -> &dyn DiskFile {
        &*self.inner
    }

    /// Runs one operation, adding the file's name to its error.
    #[inline]
    pub fn with<T>(&self, operation: impl FnOnce(&dyn DiskFile) -> io::Result<T>) -> Result<T> {
        operation(&*self.inner).map_err(|source| self.error(source))
    }

    pub fn size_bytes(&self) -> Result<u64> {
        self.with(|file| file.size_bytes())
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.with(|file| file.write_at(offset, bytes, &[]))
    }

    pub fn truncate(&self, size_bytes: u64) -> Result<()> {
        self.with(|file| file.truncate(size_bytes))
    }

    pub fn sync(&self) -> Result<()> {
        self.with(|file| file.sync())
    }

    pub fn reader(&self, offset: u64) -> impl Read + Send + '_ {
        Sequential { file: &*self.inner, offset }
    }

    /// Up to `len` bytes; fewer only at the end of the file.
    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(offset).take(len).read_to_end(&mut bytes).map_err(|e| self.error(e))?;
        Ok(bytes)
    }

    /// The size without the zeros at the end, which reserved space or a power cut leaves.
    pub fn filled_bytes(&self) -> Result<u64> {
        const STEP_BYTES: usize = 64 << 10;
        let mut end = self.size_bytes()?;
        while end > 0 {
            let start = end.saturating_sub(STEP_BYTES as u64);
            let bytes = self.read(start, end - start)?;
            if bytes != [0; STEP_BYTES]
                && let Some(last) = bytes.iter().rposition(|&byte| byte != 0)
            {
                return Ok(start + last as u64 + 1);
            }
            end = start;
        }
        Ok(0)
    }
}

struct Sequential<'a> {
    file: &'a dyn DiskFile,
    offset: u64,
}

impl Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(self.offset, buffer)?;
        self.offset += len as u64;
        Ok(len)
    }
}
