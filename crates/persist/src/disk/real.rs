//! A directory of the operating system.

use std::fs::{self, File, TryLockError};
use std::io::{self, IoSlice};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, pwritev, retry_on_intr};

use super::{Access, Disk, DiskFile};

pub struct RealDisk {
    path: PathBuf,
    /// The directory, opened ahead of a change and kept until that is synced. Running out of
    /// descriptors must fail the change, which is harmless, and not the sync, which is fatal.
    handle: Mutex<Option<File>>,
}

impl RealDisk {
    pub fn new(path: PathBuf) -> Self {
        Self { path, handle: Mutex::default() }
    }

    fn take_handle(&self) -> io::Result<File> {
        self.handle.lock().take().map_or_else(|| File::open(&self.path), Ok)
    }

    fn change<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let handle = File::open(&self.path)?;
        change().inspect(|_| *self.handle.lock() = Some(handle))
    }
}

impl Disk for RealDisk {
    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let create = access == Access::Create;
        let mut options = File::options();
        options.read(true).write(access != Access::Read).create(create).truncate(create);
        let mut open = || options.mode(0o660).open(self.path(name));
        Ok(Box::new(if create { self.change(open) } else { open() }?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(|| fs::rename(self.path(from), self.path(to)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change(|| fs::remove_file(self.path(name)))
    }

    fn sync(&self) -> io::Result<()> {
        match self.take_handle()?.sync_all() {
            // Some network and container file systems cannot sync a directory.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            outcome => outcome,
        }
    }
}

impl DiskFile for File {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn modified(&self) -> io::Result<SystemTime> {
        self.metadata()?.modified()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write_at(&self, offset: u64, head: &[u8], body: &[u8]) -> io::Result<()> {
        let parts = [IoSlice::new(head), IoSlice::new(body)];
        let done = retry_on_intr(|| pwritev(self, &parts, offset))?;
        let (head_done, body_done) = (done.min(head.len()), done.saturating_sub(head.len()));
        self.write_all_at(&head[head_done..], offset + head_done as u64)?;
        self.write_all_at(&body[body_done..], offset + (head.len() + body_done) as u64)
    }

    fn reserve(&self, size_bytes: u64) -> io::Result<()> {
        let start = self.size_bytes()?;
        if size_bytes <= start {
            return Ok(());
        }
        let flags = FallocateFlags::empty();
        match retry_on_intr(|| fallocate(self, flags, start, size_bytes - start)) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => {
                let zeros = vec![0; 256 << 10];
                (start..size_bytes).step_by(zeros.len()).try_for_each(|offset| {
                    let len = (size_bytes - offset).min(zeros.len() as u64);
                    self.write_all_at(&zeros[..len as usize], offset)
                })
            }
            outcome => Ok(outcome?),
        }
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        self.set_len(size_bytes)
    }

    fn sync(&self) -> io::Result<()> {
        // Linux keeps the pages that it failed to write, as clean. A restart would read them,
        // sync them without error, and build on what the disk does not hold.
        self.sync_data().inspect_err(|_| self.uncache(i64::MAX as u64))
    }

    #[cfg(target_os = "linux")]
    fn uncache(&self, size_bytes: u64) {
        let _ =
            rustix::fs::fadvise(self, 0, size_bytes.try_into().ok(), rustix::fs::Advice::DontNeed);
    }

    fn unlock(&self) -> io::Result<()> {
        File::unlock(self)
    }

    fn try_lock(&self) -> io::Result<bool> {
        match File::try_lock(self) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syncing_a_change_needs_no_further_descriptor() {
        let parent = tempfile::tempdir().unwrap();
        let [here, away] = ["here", "away"].map(|name| parent.path().join(name));
        fs::create_dir(&here).unwrap();
        let disk = RealDisk::new(here.clone());
        let changes: [fn(&RealDisk) -> io::Result<()>; 3] = [
            |disk| disk.open("a", Access::Create).map(drop),
            |disk| disk.rename("a", "b"),
            |disk| disk.remove("b"),
        ];
        for change in changes {
            change(&disk).unwrap();
            // Opening the directory now fails, as it would for want of descriptors.
            fs::rename(&here, &away).unwrap();
            disk.sync().unwrap();
            assert!(disk.sync().is_err());
            fs::rename(&away, &here).unwrap();
        }
    }
}
