//! What the files of one data set are called.
//!
//! All names derive from `dbfilename`, so that servers can share a directory.

use crate::disk::Directory;
use crate::error::Result;

#[derive(Debug, Clone)]
pub(crate) struct Names {
    pub snapshot: String,
}

impl Names {
    /// The data set that `name` is a segment of, and its sequence number there.
    pub fn of_segment(name: &str) -> Option<(Self, u64)> {
        let (snapshot, digits) = name.strip_suffix(".log")?.rsplit_once('.')?;
        let (names, sequence) = (Self { snapshot: snapshot.into() }, digits.parse().ok()?);
        (names.segment(sequence) == name).then_some((names, sequence))
    }

    pub fn segment(&self, sequence: u64) -> String {
        format!("{}.{sequence:06}.log", self.snapshot)
    }

    /// A pattern for the shell that matches every segment.
    pub fn all_segments(&self) -> String {
        format!("{}.*.log", self.snapshot)
    }

    /// A segment that is not yet part of the log.
    pub fn next_segment(&self) -> String {
        format!("{}.next.log", self.snapshot)
    }

    pub fn unfinished_snapshot(&self) -> String {
        format!("{}.tmp", self.snapshot)
    }

    pub fn lock(&self) -> String {
        format!("{}.lock", self.snapshot)
    }

    /// The sequence numbers of the segments in `directory`, in order.
    pub fn sequences(&self, directory: &Directory) -> Result<Vec<u64>> {
        let mut sequences: Vec<_> = (directory.list()?.iter())
            .filter_map(|name| Self::of_segment(name))
            .filter_map(|(names, sequence)| (names.snapshot == self.snapshot).then_some(sequence))
            .collect();
        sequences.sort_unstable();
        Ok(sequences)
    }
}
