//! The bytes of a segment's header and of a frame's header.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use crc_fast::crc32_iscsi as crc32c;

pub(crate) const MAGIC: &[u8; 8] = b"MOOLILOG";
const VERSION: u32 = 1;

/// Names the stretch of history that one segment holds.
///
/// An ID for a whole data set would not do: two copies of a directory would
/// share it while they grew apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct HistoryId(pub u128);

impl HistoryId {
    pub fn random() -> Self {
        // The standard library keys each `RandomState` from the system's entropy.
        let random = RandomState::new();
        Self(u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1)))
    }
}

impl fmt::Display for HistoryId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// The data that a segment's first write applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Empty,
    Snapshot {
        checksum: u64,
    },
    Segment(HistoryId),
    /// Data that was only in memory. Of use once a snapshot points into the segment.
    Memory,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SegmentHeader {
    pub history: HistoryId,
    pub origin: Origin,
}

/// Takes the next little-endian integer off a slice that is known to be long enough.
macro_rules! take {
    ($bytes:ident, $type:ty) => {{
        let (head, rest) = $bytes.split_first_chunk().expect("headers have a fixed size");
        $bytes = rest;
        <$type>::from_le_bytes(*head)
    }};
}

impl SegmentHeader {
    pub const BYTES: u64 = 52;

    pub fn encode(&self) -> Vec<u8> {
        let (kind, origin): (u32, u128) = match self.origin {
            Origin::Empty => (0, 0),
            Origin::Snapshot { checksum } => (1, checksum.into()),
            Origin::Segment(history) => (2, history.0),
            Origin::Memory => (3, 0),
        };
        let mut bytes = MAGIC.to_vec();
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend(kind.to_le_bytes());
        bytes.extend(self.history.0.to_le_bytes());
        bytes.extend(origin.to_le_bytes());
        bytes.extend(crc32c(&bytes).to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8; Self::BYTES as usize]) -> Result<Self, HeaderFault> {
        let (covered, checksum) = bytes.split_at(bytes.len() - 4);
        let mut rest = covered.strip_prefix(MAGIC).ok_or(HeaderFault::Damaged)?;
        if crc32c(covered).to_le_bytes() != checksum {
            return Err(HeaderFault::Damaged);
        }
        let (version, kind) = (take!(rest, u32), take!(rest, u32));
        let (history, origin) = (HistoryId(take!(rest, u128)), take!(rest, u128));
        debug_assert!(rest.is_empty());
        let origin = match kind {
            _ if version != VERSION => return Err(HeaderFault::Version(version)),
            0 => Origin::Empty,
            1 => Origin::Snapshot { checksum: origin as u64 },
            2 => Origin::Segment(HistoryId(origin)),
            3 => Origin::Memory,
            _ => return Err(HeaderFault::Damaged),
        };
        Ok(Self { history, origin })
    }
}

pub(crate) enum HeaderFault {
    Damaged,
    Version(u32),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct FrameHeader {
    /// Zero in the seal, the frame that ends a segment.
    pub payload_bytes: u64,
    /// How much of the file was known to be synced when the frame was written.
    pub synced_bytes: u64,
    pub payload_checksum: u32,
}

impl FrameHeader {
    pub const BYTES: usize = 24;

    pub fn new(payload: &[u8], synced_bytes: u64) -> Self {
        Self {
            payload_bytes: payload.len() as u64,
            synced_bytes,
            payload_checksum: crc32c(payload),
        }
    }

    pub fn matches(&self, payload: &[u8]) -> bool {
        payload.len() as u64 == self.payload_bytes && crc32c(payload) == self.payload_checksum
    }

    /// The header's checksum also covers its place, so that a frame is valid
    /// nowhere else and a stored value cannot pass for one.
    pub fn encode(&self, history: HistoryId, offset: u64) -> [u8; Self::BYTES] {
        let mut covered = [0; 44];
        covered[..8].copy_from_slice(&self.payload_bytes.to_le_bytes());
        covered[8..16].copy_from_slice(&self.synced_bytes.to_le_bytes());
        covered[16..20].copy_from_slice(&self.payload_checksum.to_le_bytes());
        covered[20..36].copy_from_slice(&history.0.to_le_bytes());
        covered[36..].copy_from_slice(&offset.to_le_bytes());
        let mut bytes = [0; Self::BYTES];
        bytes[..20].copy_from_slice(&covered[..20]);
        bytes[20..].copy_from_slice(&crc32c(&covered).to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8], history: HistoryId, offset: u64) -> Option<Self> {
        let bytes: &[u8; Self::BYTES] = bytes.first_chunk()?;
        let mut rest = &bytes[..];
        let header = Self {
            payload_bytes: take!(rest, u64),
            synced_bytes: take!(rest, u64),
            payload_checksum: take!(rest, u32),
        };
        let plausible = header.synced_bytes <= offset
            && header.payload_bytes < 1 << 48
            && *bytes != [0; Self::BYTES];
        (plausible && header.encode(history, offset).ends_with(rest)).then_some(header)
    }
}
