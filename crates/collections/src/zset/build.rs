//! Building a whole sorted set at once, a block at a time, where insertions would search the set
//! and move part of a block for every member.

use super::block::{Block, USUAL_ENTRY_BYTES, Writer};
use super::index::MemberHash;
use super::{Entry, LargeZSet, PACKED_BYTES, PACKED_ENTRIES, ZSetMut};
use crate::{Kind, Large, Record};

/// A record of `entries`, which are best given in ascending or descending order. A member that
/// is given twice is stored once.
pub fn record<'a>(key: &[u8], entries: impl Iterator<Item = Entry<'a>>) -> Record {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_unstable_by(|a, b| {
        let by_score = a.score.partial_cmp(&b.score).expect("scores are ordered");
        by_score.then_with(|| (*a.member).cmp(&b.member))
    });
    from_sorted(key, &entries).unwrap_or_else(|| {
        let mut record = Record::empty(Kind::ZSet, key);
        for entry in entries {
            ZSetMut::of(&mut record).insert(&entry.member, entry.score);
        }
        record
    })
}

/// Gives up if a member is repeated.
fn from_sorted(key: &[u8], entries: &[Entry]) -> Option<Record> {
    let mut writer = Writer::with_capacity(entries.len().min(PACKED_ENTRIES));
    let is_small = entries.len() <= PACKED_ENTRIES
        && entries.iter().all(|entry| {
            let fits = writer.size() + entry.member.len() <= PACKED_BYTES;
            fits.then(|| writer.push(MemberHash::of(&entry.member).tag(), entry.given())).is_some()
        });
    if !is_small {
        let tree = LargeZSet::from_sorted(entries.iter().copied())?;
        return Some(Record::large(key, Large::ZSet(tree)));
    }
    let bytes = writer.take();
    (!Block::new(&bytes).has_repeats()).then(|| Record::packed(Kind::ZSet, key, &bytes, None))
}

/// Collects members that do not outlive the call that adds them, for [`record`].
pub struct ZSetBuilder {
    text: Vec<u8>,
    /// The length of each member, and its score.
    entries: Vec<(usize, f64)>,
}

impl Default for ZSetBuilder {
    fn default() -> Self {
        let text = Vec::with_capacity(PACKED_ENTRIES * USUAL_ENTRY_BYTES);
        Self { text, entries: Vec::with_capacity(PACKED_ENTRIES) }
    }
}

impl ZSetBuilder {
    #[inline]
    pub fn push(&mut self, member: &[u8], score: f64) {
        self.text.extend_from_slice(member);
        self.entries.push((member.len(), score));
    }

    /// The record, unless a member was repeated.
    pub fn finish(self, key: &[u8]) -> Option<Record> {
        let mut text = &self.text[..];
        let entries = self.entries.iter().map(|&(len, score)| {
            let member = text.split_off(..len).expect("the member was copied");
            Entry { member: member.into(), score }
        });
        Some(record(key, entries))
            .filter(|record| super::ZSet::of(record).len() == self.entries.len())
    }
}
