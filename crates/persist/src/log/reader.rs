//! Reads a segment, and tells a torn tail from damage.
//!
//! A crash leaves a frame cut short. A power cut can also leave any unsynced
//! sector blank while later ones arrived, so valid frames after a bad one prove
//! nothing by themselves. A bad frame counts as torn only if it has one of those
//! two shapes and no later frame says that it had been synced. A changed byte
//! has neither shape, even in the last frame.

use std::io::{BufReader, Read};

use super::format::{FrameHeader, HeaderFault, SegmentHeader};
use crate::disk::File;
use crate::error::Result;
use crate::replay::{Apply, replay};

const SECTOR_BYTES: u64 = 512;
const READ_BYTES: usize = 256 << 10;
const FRAME_HEADER_BYTES: u64 = FrameHeader::BYTES as u64;

pub(crate) struct Segment {
    pub file: File,
    pub header: SegmentHeader,
}

/// How a segment ends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ending {
    /// Where the last frame of writes ends.
    pub offset: u64,
    pub sealed: bool,
    /// The size of the unfinished write that follows, if any.
    pub torn_bytes: u64,
}

impl Segment {
    pub fn open(file: File) -> Result<Self> {
        let bytes = file.read(0, SegmentHeader::BYTES)?;
        let bytes = bytes[..].try_into().map_err(|_| HeaderFault::Damaged);
        match bytes.and_then(SegmentHeader::decode) {
            Ok(header) => Ok(Self { file, header }),
            Err(HeaderFault::Damaged) => Err(file.damaged(0, "the segment's header is not valid")),
            Err(HeaderFault::Version(version)) => {
                Err(file.unusable(0, format!("log format {version} needs a newer mooli")))
            }
        }
    }

    pub fn holds_writes(&self) -> Result<bool> {
        Ok(self.file.filled_bytes()? > SegmentHeader::BYTES + FRAME_HEADER_BYTES)
    }

    /// Whether a frame shows that this segment was synced, and so all before it.
    pub fn was_synced(&self) -> Result<bool> {
        Ok(self.highest_synced_after(0)?.is_some_and(|synced_bytes| synced_bytes > 0))
    }

    /// Gives `each` every valid frame's payload, with that payload's offset.
    pub fn frames(&self, mut each: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<Ending> {
        let mut offset = SegmentHeader::BYTES;
        let mut source = BufReader::with_capacity(READ_BYTES, self.file.reader(offset));
        let mut bytes = Vec::new();
        let mut read = |len: u64, bytes: &mut Vec<u8>| {
            bytes.clear();
            source.by_ref().take(len).read_to_end(bytes).map_err(|error| self.file.error(error))
        };
        loop {
            read(FRAME_HEADER_BYTES, &mut bytes)?;
            let Some(frame) = FrameHeader::decode(&bytes, self.header.history, offset) else {
                return self.judge(offset, None);
            };
            if frame.payload_bytes == 0 {
                return Ok(Ending { offset, sealed: true, torn_bytes: 0 });
            }
            read(frame.payload_bytes, &mut bytes)?;
            if !frame.matches(&bytes) {
                return self.judge(offset, Some(frame));
            }
            each(offset + FRAME_HEADER_BYTES, &bytes)?;
            offset += FRAME_HEADER_BYTES + frame.payload_bytes;
        }
    }

    /// Applies the end of a frame's payload, which stands at `offset`.
    pub fn replay(&self, offset: u64, effects: &[u8], apply: Apply) -> Result<()> {
        match replay(&self.file, offset, effects, apply)? {
            done if done == effects.len() => Ok(()),
            done => Err(self.file.damaged(offset + done as u64, "a transaction is incomplete")),
        }
    }

    /// Decides what the invalid frame at `offset` is. `frame` is its header, if that is valid.
    fn judge(&self, offset: u64, frame: Option<FrameHeader>) -> Result<Ending> {
        let filled = self.file.filled_bytes()?;
        let end = offset + FRAME_HEADER_BYTES + frame.map_or(0, |frame| frame.payload_bytes);
        let later = self.highest_synced_after(offset + 1)?;
        let torn = match later {
            Some(synced_bytes) if synced_bytes > offset => false,
            _ if filled < end || self.has_blank_sector(offset, end)? => true,
            // Noise where a header should be, with no command behind it, was never a frame.
            None if frame.is_none() => self.file.read(end, 1)? != b"*",
            _ => false,
        };
        if !torn {
            return Err(self.file.damaged(offset, "a frame does not match its checksum"));
        }
        Ok(Ending { offset, sealed: false, torn_bytes: filled.saturating_sub(offset) })
    }

    /// Whether some sector is blank from `start`, or from its own beginning, to its end.
    fn has_blank_sector(&self, start: u64, end: u64) -> Result<bool> {
        let bytes = self.file.read(start, end.next_multiple_of(SECTOR_BYTES) - start)?;
        let (first, rest) =
            bytes.split_at(bytes.len().min((SECTOR_BYTES - start % SECTOR_BYTES) as usize));
        let mut sectors = rest.chunks(SECTOR_BYTES as usize).chain([first]);
        Ok(sectors.any(|sector| sector.iter().all(|&byte| byte == 0)))
    }

    /// The most that any valid frame header from `start` on claims was synced.
    fn highest_synced_after(&self, start: u64) -> Result<Option<u64>> {
        let mut highest = None;
        for base in (start..self.file.filled_bytes()?).step_by(READ_BYTES) {
            let bytes = self.file.read(base, READ_BYTES as u64 + FRAME_HEADER_BYTES - 1)?;
            for (window, offset) in bytes.windows(FrameHeader::BYTES).zip(base..) {
                let frame = FrameHeader::decode(window, self.header.history, offset);
                highest = highest.max(frame.map(|frame| frame.synced_bytes));
            }
        }
        Ok(highest)
    }
}
