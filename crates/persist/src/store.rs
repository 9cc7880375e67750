//! The files of one data set, and every change of state that they go through.
//!
//! This module knows nothing of the engine or of threads, so that a simulated
//! disk can interrupt it at each step. Whatever the step, the files that remain
//! recover to a state that holds every synced write.

mod recover;
mod save;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use recover::{Recovered, recover};

use crate::disk::{Access, Directory, File};
use crate::error::{Error, Result};
use crate::log::{self, HistoryId, Log, OpenSegment, Origin, SegmentHeader};
use crate::names::Names;

/// Where a data set is.
#[derive(Clone)]
pub(crate) struct Location {
    pub directory: Directory,
    pub names: Names,
    /// Where Redis would have left its files: `appenddirname` and `appendfilename`.
    pub append_folder: String,
    pub append_name: String,
    /// The `appendonly` setting, if it was given.
    pub append_only: Option<bool>,
    /// The setting `aof-load-truncated`.
    pub load_truncated: bool,
}

impl Location {
    /// With the default settings.
    pub fn new(directory: Directory, snapshot: &str) -> Self {
        Self {
            directory,
            names: Names { snapshot: snapshot.into() },
            append_folder: "appendonlydir".into(),
            append_name: "appendonly.aof".into(),
            append_only: None,
            load_truncated: true,
        }
    }

    /// Takes the data set's lock. Without `create`, only if its file exists.
    pub fn lock(&self, create: bool) -> Result<Option<File>> {
        let name = self.names.lock();
        let file = match self.directory.open_if_present(&name)? {
            Some(file) => file,
            None if create => self.directory.open(&name, Access::Create)?,
            None => return Ok(None),
        };
        if file.with(|file| file.try_lock())? {
            Ok(Some(file))
        } else {
            Err(Error::Locked(file.path))
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logging {
    Off,
    /// Writes go to a segment that is of no use until a snapshot has been saved.
    Starting(HistoryId),
    On,
}

/// A segment that is part of the log.
#[derive(Debug, Clone, Copy)]
struct Link {
    sequence: u64,
    history: HistoryId,
    /// Zero while it is open.
    size_bytes: u64,
}

pub(crate) struct Store {
    location: Location,
    lock: Option<File>,
    log: Arc<Log>,
    logging: Logging,
    chain: Vec<Link>,
    next_sequence: u64,
    /// How much had been appended to the log when the snapshot alone last held everything.
    saved: Option<u64>,
    snapshot_bytes: u64,
    supersedes: Option<String>,
}

impl Drop for Store {
    fn drop(&mut self) {
        // If this fails, closing the file still ends the lock.
        let _ = self.lock.as_ref().map(|lock| lock.with(|file| file.unlock()));
    }
}

impl Store {
    /// Takes over recovered files. With `logging`, repairs them and opens a
    /// segment; otherwise writes nothing that it can avoid.
    pub fn new(
        location: Location,
        lock: Option<File>,
        log: Arc<Log>,
        recovered: Recovered,
        logging: bool,
    ) -> Result<Self> {
        let Recovered { chain, obsolete, unsealed, origin, .. } = &recovered;
        let sequences = chain.iter().map(|link| link.sequence).chain(obsolete.iter().copied());
        let mut store = Self {
            location,
            lock,
            log,
            logging: Logging::Off,
            chain: chain.clone(),
            next_sequence: sequences.max().unwrap_or(0) + 1,
            saved: chain.is_empty().then_some(0),
            snapshot_bytes: recovered.snapshot_bytes,
            supersedes: recovered.supersedes.clone(),
        };
        let Location { directory, names, .. } = store.location.clone();
        if !logging && !recovered.adopt_next && obsolete.is_empty() {
            return Ok(store);
        }
        store.ensure_locked()?;
        // What a killed server wrote can be read, but may still be lost to a power cut.
        directory.sync()?;
        let loaded = chain.iter().map(|link| names.segment(link.sequence));
        for name in loaded.chain([names.snapshot.clone(), names.next_segment()]) {
            directory.open_if_present(&name)?.map(|file| file.sync()).transpose()?;
        }
        if recovered.adopt_next {
            store.chain[0].sequence = store.next_sequence;
            directory.rename(&names.next_segment(), &names.segment(store.next_sequence))?;
            store.next_sequence += 1;
        }
        for &sequence in obsolete.iter().rev() {
            directory.remove(&names.segment(sequence))?;
        }
        if !logging {
            return Ok(store);
        }
        directory.remove(&names.unfinished_snapshot())?;
        if let (Some(offset), Some(last)) = (*unsealed, store.chain.last()) {
            let file = directory.open(&names.segment(last.sequence), Access::Write)?;
            log::seal(&file, last.history, offset)?;
        }
        match origin {
            Origin::Memory => store.start_logging()?,
            _ => store.extend_chain(*origin)?,
        }
        Ok(store)
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn logging(&self) -> Logging {
        self.logging
    }

    pub fn snapshot_bytes(&self) -> u64 {
        self.snapshot_bytes
    }

    /// The size of the segments that are no longer written to, and their number.
    pub fn closed_segments(&self) -> (u64, usize) {
        let sizes = self.chain.iter().map(|link| link.size_bytes).filter(|&size| size > 0);
        (sizes.clone().sum(), sizes.count())
    }

    fn ensure_locked(&mut self) -> Result<()> {
        if self.lock.is_none() {
            let lock = self.location.lock(true)?;
            let taken = self.location.names.sequences(&self.location.directory)?;
            self.next_sequence = self.next_sequence.max(taken.last().map_or(0, |last| last + 1));
            self.lock = lock;
        }
        Ok(())
    }

    /// Creates a segment under the name that recovery ignores.
    fn create_segment(&self, origin: Origin) -> Result<(OpenSegment, HistoryId)> {
        let Location { directory, names, .. } = &self.location;
        let header = SegmentHeader { history: HistoryId::random(), origin };
        let file = directory.open(&names.next_segment(), Access::Create)?;
        let segment = OpenSegment::create(file, header, self.logging == Logging::Off)?;
        Ok((segment, header.history))
    }

    /// Continues the log in a new segment.
    fn extend_chain(&mut self, origin: Origin) -> Result<()> {
        let (mut segment, history) = self.create_segment(origin)?;
        if self.logging == Logging::On {
            // The open segment still has its reserve, which is better than none.
            segment.reserve(0)?;
        }
        let Location { directory, names, .. } = &self.location;
        let name = names.segment(self.next_sequence);
        directory.rename(&names.next_segment(), &name)?;
        match self.log.switch(Some(segment.renamed(directory.path(&name)))) {
            Ok(sealed_bytes) => self.close_link(sealed_bytes),
            Err(error @ Error::Fatal(_)) => return Err(error),
            Err(error) => return directory.remove(&name).map_err(Error::fatal).and(Err(error)),
        }
        self.link(history);
        Ok(())
    }

    fn link(&mut self, history: HistoryId) {
        self.chain.push(Link { sequence: self.next_sequence, history, size_bytes: 0 });
        self.next_sequence += 1;
        self.logging = Logging::On;
    }

    fn close_link(&mut self, size_bytes: u64) {
        if let (Logging::On, Some(last)) = (self.logging, self.chain.last_mut()) {
            last.size_bytes = size_bytes;
        }
    }

    /// Switches the log on. It takes effect with the next save.
    pub fn start_logging(&mut self) -> Result<()> {
        if self.logging != Logging::Off {
            return Ok(());
        }
        self.ensure_locked()?;
        let (segment, history) = self.create_segment(Origin::Memory)?;
        self.location.directory.sync()?;
        self.log.switch(Some(segment))?;
        self.logging = Logging::Starting(history);
        Ok(())
    }

    /// Switches the log off. Its segments stay until a snapshot has replaced them.
    pub fn stop_logging(&mut self) -> Result<()> {
        let sealed_bytes = self.log.switch(None)?;
        self.close_link(sealed_bytes);
        match std::mem::replace(&mut self.logging, Logging::Off) {
            Logging::Starting(_) => {
                self.location.directory.remove(&self.location.names.next_segment())
            }
            Logging::On if self.saved == Some(self.log.point().appended_bytes) => {
                self.drop_segments(0)
            }
            _ => Ok(()),
        }
    }

    /// Leaves the files as they are, and keeps the data elsewhere from the next save on.
    /// The log is off.
    pub fn relocate(&mut self, location: Location) {
        (self.location, self.lock, self.saved, self.supersedes) = (location, None, None, None);
        self.chain.clear();
    }

    /// Removes all but the last `keep` segments. The oldest go first, since
    /// recovery recognises them as obsolete by the one that the snapshot names.
    fn drop_segments(&mut self, keep: usize) -> Result<()> {
        while self.chain.len() > keep {
            self.location.directory.remove(&self.location.names.segment(self.chain[0].sequence))?;
            self.chain.remove(0);
        }
        Ok(())
    }
}
