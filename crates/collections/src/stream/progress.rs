//! How many entries a group has read and how many it has left.
//!
//! Both come from counters, not from walking the stream, so a deletion in the middle can make
//! them unknown until the group has passed it. When they are known, and what they are then, is
//! as in Redis 8.8.

use super::{Entries, History, StreamId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub last_id: StreamId,
    /// How many of the entries ever added lie at or below `last_id`.
    pub entries_read: Option<u64>,
}

/// The facts about a stream that the counting rests on.
pub(super) struct Extent {
    history: History,
    len: u64,
    first_id: StreamId,
}

impl Entries {
    pub(super) fn extent(&self) -> Extent {
        Extent {
            history: self.history(),
            len: self.len(),
            first_id: self.first_id().unwrap_or_default(),
        }
    }
}

impl Extent {
    fn has_gap_from(&self, id: StreamId) -> bool {
        self.history.max_deleted_id != StreamId::MIN && self.history.max_deleted_id >= id
    }

    /// How many of the entries ever added lie at or below `id`, in a stream that is not empty.
    fn rank(&self, id: StreamId) -> Option<u64> {
        let History { last_id, max_deleted_id, entries_added } = self.history;
        if id != StreamId::MIN && id < max_deleted_id {
            None
        } else if id == last_id {
            Some(entries_added)
        } else if id <= self.first_id && max_deleted_id < self.first_id {
            Some(entries_added.saturating_sub(self.len) + u64::from(id == self.first_id))
        } else {
            None
        }
    }
}

impl Progress {
    pub(super) fn advance(&mut self, id: StreamId, extent: &Extent) {
        let missed_none = self.last_id >= extent.first_id && !extent.has_gap_from(self.last_id);
        self.entries_read = match self.entries_read {
            Some(count) if missed_none => count.checked_add(1),
            _ => extent.rank(id),
        };
        self.last_id = id;
    }

    /// How many entries wait to be read. Counters that were set by hand can make it negative.
    pub fn lag(&self, entries: &Entries) -> Option<i64> {
        let extent = entries.extent();
        let History { max_deleted_id, entries_added, .. } = extent.history;
        if extent.len == 0 || self.last_id.max(max_deleted_id) < extent.first_id {
            return Some(extent.len as i64);
        }
        let counted = self.entries_read.filter(|_| !extent.has_gap_from(self.last_id));
        let read = counted.or_else(|| extent.rank(self.last_id))?;
        Some(entries_added.wrapping_sub(read) as i64)
    }
}
