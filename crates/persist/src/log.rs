//! The log: segments of checksummed frames, each frame holding whole transactions.
//!
//! `docs/persistence.md` specifies the format.

mod format;
mod reader;
mod writer;

pub(crate) use format::{HistoryId, MAGIC, Origin, SegmentHeader};
pub(crate) use reader::{Ending, Segment};
pub(crate) use writer::{Log, Mark, OpenSegment, Point, seal};
