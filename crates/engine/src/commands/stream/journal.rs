//! Changes to consumer groups as effects.
//!
//! They are stated as outcomes, with absolute times, in commands that Redis 7 and Valkey also
//! know, so that replaying them depends on neither the clock nor the options that caused them.

use mooli_collections::stream::{Pending, Progress, StreamId};
use smallvec::SmallVec;

use super::id::IdText;
use crate::{Entry, Event};

pub type Words<'a> = SmallVec<[&'a [u8]; 16]>;
pub type Deliveries = SmallVec<[(StreamId, Pending); 8]>;

/// Logs `before`, the IDs and `after` as one command, unless there are no IDs.
pub fn log_ids(
    entry: &mut Entry,
    before: &[&[u8]],
    ids: impl Iterator<Item = StreamId>,
    after: &[&[u8]],
) {
    if !entry.keyspace().is_logging() {
        return;
    }
    let texts: SmallVec<[IdText; 4]> = ids.map(IdText::new).collect();
    if !texts.is_empty() {
        let mut words = Words::from_slice(before);
        words.extend(texts.iter().map(IdText::as_ref));
        words.extend_from_slice(after);
        entry.log(&words);
    }
}

/// The pending entries that groups lost because the entries were removed.
#[derive(Default)]
pub struct Released(Vec<(Box<[u8]>, Vec<StreamId>)>);

impl Released {
    pub fn note(&mut self, group: &[u8], id: StreamId) {
        match self.0.binary_search_by(|(name, _)| (**name).cmp(group)) {
            Ok(index) => self.0[index].1.push(id),
            Err(index) => self.0.insert(index, (group.into(), vec![id])),
        }
    }

    pub fn report(self, entry: &mut Entry, key: &[u8]) {
        for (group, ids) in self.0 {
            Journal { key, group: &group }.acknowledged(entry, &ids);
        }
    }
}

/// Reports what happened to one group.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub key: &'a [u8],
    pub group: &'a [u8],
}

impl Journal<'_> {
    pub fn consumer_created(self, entry: &mut Entry, consumer: &[u8]) {
        entry.changed_quietly(1);
        entry.announce(Event::stream("xgroup-createconsumer"));
        entry.log(&[b"XGROUP", b"CREATECONSUMER", self.key, self.group, consumer]);
    }

    pub fn acknowledged(self, entry: &mut Entry, ids: &[StreamId]) {
        if !ids.is_empty() {
            entry.changed_quietly(ids.len());
            log_ids(entry, &[b"XACK", self.key, self.group], ids.iter().copied(), &[]);
        }
    }

    pub fn moved(self, entry: &mut Entry, progress: Progress) {
        entry.changed_quietly(1);
        if entry.keyspace().is_logging() {
            let (id, mut digits) = (IdText::new(progress.last_id), itoa::Buffer::new());
            let read = progress.entries_read.and_then(|count| i64::try_from(count).ok());
            let read = digits.format(read.unwrap_or(-1)).as_bytes();
            entry.log(&[
                b"XGROUP",
                b"SETID",
                self.key,
                self.group,
                id.as_ref(),
                b"ENTRIESREAD",
                read,
            ]);
        }
    }

    /// Logs deliveries of entries that exist. The caller counts the change.
    pub fn delivered(self, entry: &mut Entry, consumer: &[u8], deliveries: &[(StreamId, Pending)]) {
        for alike in deliveries.chunk_by(|a, b| a.1 == b.1) {
            let Pending { delivery_time_ms, delivery_count, .. } = alike[0].1;
            let (mut time, mut count) = (itoa::Buffer::new(), itoa::Buffer::new());
            let time = time.format(delivery_time_ms).as_bytes();
            let count = count.format(delivery_count).as_bytes();
            log_ids(
                entry,
                &[b"XCLAIM", self.key, self.group, consumer, b"0"],
                alike.iter().map(|(id, _)| *id),
                &[b"TIME", time, b"RETRYCOUNT", count, b"FORCE", b"JUSTID"],
            );
        }
    }
}
