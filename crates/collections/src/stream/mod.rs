//! An append-only log of entries with rising IDs, and the consumer groups that read it.
//!
//! Entries live in packed blocks, found through a B-tree. IDs are coded against the previous
//! entry, names against the block's first entry, numbers and identifiers are packed, and cold
//! blocks are compressed. A deletion clears a bit; a block is freed with its last entry.
//!
//! To copy a stream out, read [`Entries::scan`], [`Entries::history`] and [`Stream::groups`].
//! To rebuild it, call [`Entries::append`] for each entry, then [`Entries::set_history`], then
//! [`Stream::add_group`], [`Group::see_consumer`] and [`Group::set_pending`].

mod block;
mod entries;
mod group;
mod id;
mod id_map;
mod node;
mod payload;
mod progress;
#[cfg(test)]
mod tests;
mod trim;
mod value;

use std::collections::{BTreeMap, btree_map};

use crate::{Contents, Large, Record};

pub use block::Entry;
pub use entries::{AppendError, Entries, History};
pub use group::{Consumer, ConsumerId, Group, Pending};
pub use id::StreamId;
pub use node::{MAX_ENTRY_BYTES, NodeLimits};
pub use progress::Progress;
pub use trim::{References, Threshold, Trim, Trimmed};

#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub entries: Entries,
    groups: BTreeMap<Box<[u8]>, Box<Group>>,
    /// Kept here because an ID does not fit in a cursor.
    compacted_to: StreamId,
}

pub fn record(key: &[u8], stream: Stream) -> Record {
    Record::large(key, Large::Stream(Box::new(stream)))
}

#[inline]
pub fn read(record: &Record) -> &Stream {
    match record.contents() {
        Contents::Large(Large::Stream(stream)) => stream,
        _ => unreachable!("the caller checked the kind"),
    }
}

#[inline]
pub fn write(record: &mut Record) -> &mut Stream {
    match record.large_mut() {
        Some(Large::Stream(stream)) => stream,
        _ => unreachable!("the caller checked the kind"),
    }
}

impl Stream {
    /// In order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.groups.iter().map(|(name, group)| (&**name, &**group))
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.get(name).map(Box::as_ref)
    }

    /// A group to change, with the entries that it reads.
    pub fn group_mut(&mut self, name: &[u8]) -> Option<(&mut Group, &Entries)> {
        Some((self.groups.get_mut(name)?, &self.entries))
    }

    /// Adds a group, unless the name is taken.
    pub fn add_group(&mut self, name: &[u8], progress: Progress) -> Option<&mut Group> {
        let btree_map::Entry::Vacant(place) = self.groups.entry(name.into()) else { return None };
        let group = place.insert(Box::default());
        group.progress = progress;
        Some(group)
    }

    pub fn remove_group(&mut self, name: &[u8]) -> bool {
        self.groups.remove(name).is_some()
    }

    /// Whether some group has yet to read or to acknowledge `id`.
    pub fn is_referenced(&self, id: StreamId) -> bool {
        self.groups.values().any(|group| group.progress.last_id < id || group.pending(id).is_some())
    }

    /// Takes `id` off every pending list, naming each group that had it.
    pub fn release(&mut self, id: StreamId, mut released: impl FnMut(&[u8])) {
        for (name, group) in &mut self.groups {
            if group.acknowledge(id) {
                released(name);
            }
        }
    }

    fn slowest_group_id(&self) -> StreamId {
        self.groups.values().map(|group| group.progress.last_id).min().unwrap_or(StreamId::MAX)
    }

    /// The memory that the stream takes, with its own box.
    pub fn memory_bytes(&self) -> usize {
        let group_bytes =
            |(name, group): (&[u8], &Group)| name.len() + size_of::<Group>() + group.memory_bytes();
        size_of::<Self>()
            + self.entries.memory_bytes()
            + tree_bytes(&self.groups)
            + self.groups().map(group_bytes).sum::<usize>()
    }

    /// Moves blocks off sparse pages of the heap, a few at a time, as [`crate::Large::compact`].
    pub fn compact(&mut self, cursor: u64) -> u64 {
        let next =
            self.entries.compact(if cursor == 0 { StreamId::MIN } else { self.compacted_to });
        self.compacted_to = next.unwrap_or_default();
        next.is_some().into()
    }
}

/// An estimate: the standard B-tree has nodes of eleven items, and fills six of them when keys
/// arrive in order.
fn tree_bytes<K, V>(tree: &BTreeMap<K, V>) -> usize {
    tree.len().div_ceil(6) * (11 * size_of::<(K, V)>() + 16)
}
