//! Appends to the log.
//!
//! Guarantees:
//! - An append is one checksum and one write, and never waits for an fsync.
//! - Space is reserved ahead, so trouble shows while accepted writes still fit.
//! - A frame that could not be written is retried unchanged, before any other.
//! - A segment is synced whole before any of its successor is.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::format::{FrameHeader, HistoryId, SegmentHeader};
use crate::disk::File;
use crate::error::{Error, Result};

/// The least space that must be reserved for new writes to be accepted.
const MIN_MARGIN_BYTES: u64 = 2 << 20;
const MAX_RESERVATION_BYTES: u64 = 64 << 20;
/// At least this much of a segment's end stays in the page cache.
const CACHED_BYTES: u64 = 2 << 20;

/// A segment that is being written.
pub(crate) struct OpenSegment {
    file: Arc<File>,
    history: HistoryId,
    offset: u64,
    reserved_bytes: u64,
    synced_bytes: u64,
    /// How many bytes of effects went to earlier segments.
    start_bytes: u64,
}

impl OpenSegment {
    /// Gives an empty file its header, durably. `behind_synced` says that no
    /// earlier segment can lose anything now.
    pub fn create(file: File, header: SegmentHeader, behind_synced: bool) -> Result<Self> {
        file.write_at(0, &header.encode())?;
        file.sync()?;
        Ok(Self {
            file: Arc::new(file),
            history: header.history,
            offset: SegmentHeader::BYTES,
            reserved_bytes: 0,
            synced_bytes: if behind_synced { SegmentHeader::BYTES } else { 0 },
            start_bytes: 0,
        })
    }

    /// Follows a rename, for the sake of error messages.
    pub fn renamed(mut self, path: PathBuf) -> Self {
        Arc::get_mut(&mut self.file).expect("the segment is not in use yet").path = path;
        self
    }

    /// Makes sure of room for `bytes` and the margin after them.
    #[inline]
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        let needed = self.offset + bytes + MIN_MARGIN_BYTES;
        if needed > self.reserved_bytes {
            let reserve = |size| self.file.with(|file| file.reserve(size)).map(|()| size);
            let ahead = (self.offset / 4).clamp(MIN_MARGIN_BYTES, MAX_RESERVATION_BYTES);
            self.reserved_bytes = reserve(needed + ahead).or_else(|_| reserve(needed))?;
        }
        Ok(())
    }

    fn frame(&self, payload: &[u8]) -> [u8; FrameHeader::BYTES] {
        FrameHeader::new(payload, self.synced_bytes).encode(self.history, self.offset)
    }
}

/// Ends a segment that a crash left open at `offset`, dropping whatever follows.
pub(crate) fn seal(file: &File, history: HistoryId, offset: u64) -> Result<()> {
    file.truncate(offset)?;
    file.sync()?;
    file.write_at(offset, &FrameHeader::new(&[], offset).encode(history, offset))?;
    file.sync()
}

/// A place in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark {
    pub history: HistoryId,
    /// How many bytes of that segment's effects come before it.
    pub position: u64,
}

/// Where the log stands at one instant.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Point {
    /// Absent while the log is off.
    pub mark: Option<Mark>,
    /// All that has been appended since the server started.
    pub appended_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Log {
    state: Mutex<State>,
    /// Held for as long as an fsync takes, and taken before `state`.
    syncing: Mutex<()>,
    /// The positions in the effect stream up to which the log is written, and synced.
    written: AtomicU64,
    synced: AtomicU64,
}

#[derive(Default)]
struct State {
    /// Absent while the log is off.
    segment: Option<OpenSegment>,
    appended_bytes: u64,
    /// The size of the earlier segments that are still on disk.
    closed_bytes: u64,
    /// The size of the largest recent write, which the next may well match.
    peak_bytes: u64,
    /// Effects that wait because the first of them could not be written, and where they end.
    backlog: VecDeque<(Vec<u8>, u64)>,
    /// The header of the frame that could not be written.
    stuck: Option<[u8; FrameHeader::BYTES]>,
    trouble: Option<Error>,
}

impl State {
    #[inline]
    fn reserve(&mut self) {
        let bytes = 3 * self.peak_bytes;
        self.trouble = self.segment.as_mut().and_then(|segment| segment.reserve(bytes).err());
    }

    /// Writes one frame, and says whether that worked.
    #[inline]
    fn write(&mut self, payload: &[u8]) -> bool {
        let Some(segment) = &mut self.segment else { return false };
        let header = self.stuck.take().unwrap_or_else(|| segment.frame(payload));
        match segment.file.with(|file| file.write_at(segment.offset, &header, payload)) {
            Ok(()) => segment.offset += (header.len() + payload.len()) as u64,
            Err(error) => (self.stuck, self.trouble) = (Some(header), Some(error)),
        }
        self.stuck.is_none()
    }

    #[inline]
    fn expect(&mut self, bytes: usize) {
        self.peak_bytes = self.peak_bytes.max(bytes as u64);
        if self.trouble.is_none() {
            self.reserve();
        }
    }
}

impl Log {
    /// Notes that the effects will come from after `position`. Those before are a snapshot's
    /// business, and nobody may be left waiting for the log to take them.
    pub fn start_after(&self, position: u64) {
        self.written.fetch_max(position, Ordering::AcqRel);
        self.synced.fetch_max(position, Ordering::AcqRel);
    }

    /// Writes whole transactions, of which the last is at position `end`.
    /// Returns whether further writes can be expected to fit.
    pub fn append(&self, effects: &[u8], end: u64) -> bool {
        let mut state = self.state.lock();
        state.appended_bytes += effects.len() as u64;
        state.expect(effects.len());
        if state.backlog.is_empty() && state.write(effects) {
            self.written.store(end, Ordering::Release);
        } else {
            state.backlog.push_back((effects.to_vec(), end));
        }
        state.trouble.is_none()
    }

    /// Makes room for a large write that is about to run, and says whether there is any.
    pub fn expect(&self, bytes: usize) -> bool {
        let mut state = self.state.lock();
        state.expect(bytes);
        state.trouble.is_none()
    }

    /// Tries again whatever has failed. Call it several times a second.
    pub fn retry(&self) {
        let mut state = self.state.lock();
        while let Some((effects, end)) = state.backlog.pop_front() {
            if !state.write(&effects) {
                return state.backlog.push_front((effects, end));
            }
            self.written.store(end, Ordering::Release);
        }
        state.reserve();
        state.peak_bytes -= state.peak_bytes / 8;
    }

    /// Why new writes should be refused, if they should.
    pub fn trouble(&self) -> Option<String> {
        self.state.lock().trouble.as_ref().map(Error::to_string)
    }

    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Acquire)
    }

    pub fn synced(&self) -> u64 {
        self.synced.load(Ordering::Acquire)
    }

    /// Syncs what has been written.
    pub fn sync(&self) -> Result<()> {
        let _syncing = self.syncing.lock();
        let state = self.state.lock();
        let open = state.segment.as_ref().map(|open| (open.file.clone(), open.offset));
        let written = self.written();
        drop(state);
        if let Some((file, offset)) = open.filter(|_| written > self.synced()) {
            file.sync().map_err(Error::fatal)?;
            self.note_synced(offset, written);
            // The log's pages are then reused, rather than pushing other files out of memory.
            if offset >= 2 * CACHED_BYTES {
                file.raw().uncache(offset / CACHED_BYTES * CACHED_BYTES - CACHED_BYTES);
            }
        }
        Ok(())
    }

    fn note_synced(&self, offset: u64, position: u64) {
        if let Some(segment) = &mut self.state.lock().segment {
            segment.synced_bytes = offset;
        }
        self.synced.fetch_max(position, Ordering::AcqRel);
    }

    /// Seals the open segment, if any, and continues in `next`, if any. Returns the
    /// sealed segment's size. After an error that is not fatal, nothing has changed.
    pub fn switch(&self, next: Option<OpenSegment>) -> Result<u64> {
        let _syncing = self.syncing.lock();
        let mut state = self.state.lock();
        let sealed = match &state.segment {
            Some(old) if state.stuck.is_none() => old.file.write_at(old.offset, &old.frame(&[])),
            Some(old) => Err(old.file.error(io::Error::other("a write is waiting for space"))),
            None => Ok(()),
        };
        // The last segment needs no seal, and what waits for it was never acknowledged.
        let seal_bytes = match sealed {
            Ok(()) => FrameHeader::BYTES as u64,
            Err(_) if next.is_none() => 0,
            Err(error) => return Err(error),
        };
        let next = next.map(|next| OpenSegment { start_bytes: state.appended_bytes, ..next });
        let (old, written) = (std::mem::replace(&mut state.segment, next), self.written());
        state.closed_bytes += old.as_ref().map_or(0, |old| old.offset + seal_bytes);
        (state.stuck, state.backlog) = (None, VecDeque::new());
        state.reserve();
        drop(state);

        let Some(OpenSegment { file, offset, .. }) = old else { return Ok(0) };
        file.truncate(offset + seal_bytes).and_then(|()| file.sync()).map_err(Error::fatal)?;
        self.note_synced(SegmentHeader::BYTES, written);
        Ok(offset + seal_bytes)
    }

    pub fn point(&self) -> Point {
        let State { segment, appended_bytes, .. } = &*self.state.lock();
        let mark = |open: &OpenSegment| Mark {
            history: open.history,
            position: appended_bytes - open.start_bytes,
        };
        Point { mark: segment.as_ref().map(mark), appended_bytes: *appended_bytes }
    }

    /// The size of all segments, without reserved space.
    pub fn size_bytes(&self) -> u64 {
        let state = self.state.lock();
        state.closed_bytes + state.segment.as_ref().map_or(0, |segment| segment.offset)
    }

    /// Corrects the size after segments have been found or removed.
    pub fn set_closed_bytes(&self, bytes: u64) {
        self.state.lock().closed_bytes = bytes;
    }
}
