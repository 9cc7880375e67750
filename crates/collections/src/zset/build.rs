//! Building a whole sorted set at once, a block at a time, where insertions would search the set
//! and move part of a block for every member.

use std::ops::Range;

use super::block::{Block, USUAL_ENTRY_BYTES, Writer};
use super::member::Given;
use super::{Entry, LargeZSet, PACKED_BYTES, PACKED_ENTRIES, ZSetMut, tag_in};
use crate::packed::Seen;
use crate::{Kind, Large, Record, short};

/// A record of `entries`, which are best given in ascending or descending order. A member that
/// is given twice is stored once.
pub fn record<'a>(key: &[u8], entries: impl Iterator<Item = Entry<'a>>) -> Record {
    let mut entries: Vec<_> = entries.collect();
    build(key, &mut entries, Entry::given).unwrap_or_else(|| {
        let mut record = Record::empty(Kind::ZSet, key);
        for entry in entries {
            ZSetMut::of(&mut record).insert(&entry.member, entry.score);
        }
        record
    })
}

/// Sorts `entries`, and gives up if a member is repeated.
fn build<T>(key: &[u8], entries: &mut [T], given: impl Fn(&T) -> Given + Copy) -> Option<Record> {
    if let [first, .., last] = entries
        && given(first).order(given(last)).is_gt()
    {
        entries.reverse();
    }
    // The sort would notice this too, but with a call for each comparison.
    if !entries.array_windows().all(
        #[inline(always)]
        |[a, b]| given(a).order(given(b)).is_le(),
    ) {
        entries.sort_unstable_by(|a, b| given(a).order(given(b)));
    }
    let entries = entries.iter().map(given);
    if let Some((bytes, may_repeat)) = pack(entries.clone()) {
        let repeats = may_repeat && Block::new(&bytes).has_repeats();
        return (!repeats).then(|| Record::packed(Kind::ZSet, key, &bytes, None));
    }
    let entries = entries.map(|Given { member, score }| Entry { member: member.into(), score });
    Some(Record::large(key, Large::ZSet(LargeZSet::from_sorted(entries)?)))
}

/// The entries as a packed set if they fit in one, and whether a member may be repeated.
fn pack<'a>(entries: impl ExactSizeIterator<Item = Given<'a>>) -> Option<(Vec<u8>, bool)> {
    if entries.len() > PACKED_ENTRIES {
        return None;
    }
    let (mut writer, mut seen) = (Writer::with_capacity(entries.len()), Seen::default());
    let mut may_repeat = false;
    for entry in entries {
        if writer.size() + entry.member.len() > PACKED_BYTES {
            return None;
        }
        let digest = short::digest(entry.member);
        may_repeat |= seen.note_digest(digest);
        writer.push(tag_in(digest), entry);
    }
    Some((writer.take(), may_repeat))
}

/// Collects members that do not outlive the call that adds them, for [`record`].
pub struct ZSetBuilder {
    text: Vec<u8>,
    /// Where each member is in `text`, and its score.
    entries: Vec<(Range<usize>, f64)>,
}

impl Default for ZSetBuilder {
    fn default() -> Self {
        let text = Vec::with_capacity(PACKED_ENTRIES * USUAL_ENTRY_BYTES);
        Self { text, entries: Vec::with_capacity(PACKED_ENTRIES) }
    }
}

impl ZSetBuilder {
    #[inline(always)]
    pub fn push(&mut self, member: &[u8], score: f64) {
        let start = self.text.len();
        short::append(&mut self.text, [], 0, member);
        self.entries.push((start..start + member.len(), score));
    }

    /// The record, unless a member was repeated.
    pub fn finish(self, key: &[u8]) -> Option<Record> {
        let given = |(place, score)| Given { member: &self.text[place], score };
        build(key, &mut self.entries.into_iter().map(given).collect::<Vec<_>>(), |entry| *entry)
    }
}
