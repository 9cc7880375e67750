//! Replaces the snapshot, which is also what compacts the log.
//!
//! The log moves to a new segment before the cut is made, so the snapshot
//! points into that segment and makes all earlier ones obsolete.

use std::io::{self, Write};

use mooli_rdb::{Version, Writer};

use super::{Location, Logging, Store};
use crate::disk::{Access, File};
use crate::error::{Error, Result};
use crate::log::{Mark, Origin, Point};
use crate::snapshot::aux;

/// Dirty pages are flushed at this interval. Left to pile up, they would stall
/// the log's own fsync when they are finally written.
const SYNC_EVERY_BYTES: u64 = 32 << 20;

pub(crate) struct Output<'a> {
    file: &'a File,
    offset: u64,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = self.offset + bytes.len() as u64;
        self.file.raw().write_at(self.offset, bytes, &[])?;
        if end / SYNC_EVERY_BYTES > self.offset / SYNC_EVERY_BYTES {
            self.flush()?;
        }
        self.offset = end;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.raw().sync()
    }
}

impl Store {
    /// Saves a snapshot. `cut` fixes the instant and says where the log then stood;
    /// `fill` then writes the data as of that instant.
    pub fn save<C>(
        &mut self,
        cut: impl FnOnce() -> io::Result<(Point, C)>,
        fill: impl FnOnce(C, &mut Writer<Output>) -> io::Result<()>,
    ) -> Result<()> {
        self.ensure_locked()?;
        let Location { directory, names, .. } = self.location.clone();
        let unfinished = names.unfinished_snapshot();
        let file = directory.open(&unfinished, Access::Create)?;
        let written = self.rotate().and_then(|()| {
            let (point, data) = cut().map_err(|error| file.error(error))?;
            let size_bytes = self.write(&file, point.mark, |writer| fill(data, writer));
            let size_bytes = size_bytes.map_err(|error| file.error(error))?;
            directory.rename(&unfinished, &names.snapshot)?;
            Ok((Some(point.appended_bytes), size_bytes))
        });
        (self.saved, self.snapshot_bytes) = match written {
            Ok(outcome) => outcome,
            Err(error @ Error::Fatal(_)) => return Err(error),
            Err(error) => return directory.remove(&unfinished).and(Err(error)),
        };
        if let Logging::Starting(history) = self.logging {
            let name = names.segment(self.next_sequence);
            directory.rename(&names.next_segment(), &name).map_err(Error::fatal)?;
            self.link(history);
        }
        self.drop_segments(usize::from(self.logging == Logging::On))
    }

    fn rotate(&mut self) -> Result<()> {
        match (self.logging, self.chain.last()) {
            (Logging::On, Some(last)) => self.extend_chain(Origin::Segment(last.history)),
            _ => Ok(()),
        }
    }

    /// Writes and syncs a snapshot cut at `mark`, and returns its size.
    fn write(
        &self,
        file: &File,
        mark: Option<Mark>,
        fill: impl FnOnce(&mut Writer<Output>) -> io::Result<()>,
    ) -> io::Result<u64> {
        let mut writer = Writer::new(Output { file, offset: 0 }, Version::PORTABLE);
        writer.aux(aux::MOOLI_VERSION, env!("CARGO_PKG_VERSION"));
        // With the log off, the snapshot includes the whole of any segments that are left.
        let whole_log =
            self.chain.last().map(|last| Mark { history: last.history, position: u64::MAX });
        if let Some(Mark { history, position }) = mark.or(whole_log) {
            writer.aux(aux::HISTORY, history);
            writer.aux(aux::POSITION, position);
        }
        if let Some(fingerprint) = &self.supersedes {
            writer.aux(aux::SUPERSEDES, fingerprint);
        }
        fill(&mut writer)?;
        let version = writer.needed_version();
        let mut output = writer.finish(version)?;
        file.raw().write_at(0, &version.magic(), &[])?;
        output.flush()?;
        Ok(output.offset)
    }
}
