//! Sorted sets: distinct members, ordered by score and then by their bytes.
//!
//! A small set is one block in its record, and a large one is a tree of such blocks. [`ZSet`] and
//! [`ZSetMut`] hide which. Every kind of range is first turned into ranks, so counting, skipping
//! and reversing cost the same whatever the range holds.
//!
//! Scores are never NaN, and negative zero is stored as zero.

mod block;
mod build;
mod index;
mod iter;
mod member;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::{Bound, ControlFlow, Range};

use block::{Block, Buffer};
pub use build::{ZSetBuilder, record};
use index::MemberHash;
pub use iter::Iter;
use member::{Given, Stored};
pub use tree::LargeZSet;

use crate::{Contents, Kind, Large, Record, Text};

const PACKED_ENTRIES: usize = 128;
const PACKED_BYTES: usize = block::MAX_OFFSET - block::MAX_OVERHEAD;

/// The byte that marks `member` in a packed set, which is too small for collisions to hurt.
#[inline(always)]
fn packed_tag(member: &[u8]) -> u8 {
    tag_in(crate::short::digest(member))
}

#[inline(always)]
fn tag_in(digest: u64) -> u8 {
    (digest >> 56) as u8
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    pub member: Text<'a>,
    pub score: f64,
}

impl Entry<'_> {
    #[inline]
    fn given(&self) -> Given<'_> {
        Given { member: &self.member, score: self.score }
    }
}

/// Reads a sorted set. The default is an empty one.
#[derive(Clone, Copy)]
pub struct ZSet<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(&'a [u8]),
    Large(&'a LargeZSet),
}

impl Default for ZSet<'_> {
    fn default() -> Self {
        Self(Form::Packed(&[]))
    }
}

impl<'a> ZSet<'a> {
    /// The record must be of [`Kind::ZSet`].
    #[inline]
    pub fn of(record: &'a Record) -> Self {
        debug_assert_eq!(record.kind(), Kind::ZSet);
        Self(match record.contents() {
            Contents::Packed(bytes) => Form::Packed(bytes),
            Contents::Large(Large::ZSet(tree)) => Form::Large(tree),
            Contents::Large(_) => unreachable!("the record is a sorted set"),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(bytes) => Block::new(bytes).len(),
            Form::Large(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn score(self, member: &[u8]) -> Option<f64> {
        match self.0 {
            Form::Packed(bytes) => {
                let block = Block::new(bytes);
                block.find(packed_tag(member), member).map(|index| block.score(index))
            }
            Form::Large(tree) => {
                tree.find(MemberHash::of(member), member).map(|place| tree.score_at(place))
            }
        }
    }

    /// Keeps those `entries` that `keep` accepts, given the score that their member has here.
    /// That is quicker than asking for each score in turn.
    #[inline]
    pub fn sift(
        self,
        entries: &mut Vec<Entry>,
        mut keep: impl FnMut(&mut Entry, Option<f64>) -> bool,
    ) {
        match self.0 {
            Form::Packed(_) => entries.retain_mut(|entry| keep(entry, self.score(&entry.member))),
            Form::Large(tree) => {
                let scores = tree.scores(entries);
                let mut scores = scores.iter().copied();
                entries.retain_mut(|entry| keep(entry, scores.next().flatten()));
            }
        }
    }

    /// How many members come before this one, and its score.
    #[inline]
    pub fn rank(self, member: &[u8]) -> Option<(usize, f64)> {
        match self.0 {
            Form::Packed(bytes) => {
                let block = Block::new(bytes);
                block.find(packed_tag(member), member).map(|index| (index, block.score(index)))
            }
            Form::Large(tree) => tree
                .find(MemberHash::of(member), member)
                .map(|place| (tree.rank_at(place), tree.score_at(place))),
        }
    }

    pub fn get(self, rank: usize) -> Option<Entry<'a>> {
        self.range(rank..usize::MAX).next()
    }

    pub fn iter(self) -> Iter<'a> {
        self.range(0..usize::MAX)
    }

    /// The entries of those `ranks` that the set has.
    #[inline]
    pub fn range(self, ranks: Range<usize>) -> Iter<'a> {
        let ranks = ranks.start..ranks.end.min(self.len());
        match self.0 {
            Form::Packed(bytes) => Iter::packed(Block::new(bytes), ranks),
            Form::Large(tree) => Iter::large(tree, ranks),
        }
    }

    /// The ranks of the entries with scores between `min` and `max`.
    pub fn ranks_by_score(self, min: Bound<f64>, max: Bound<f64>) -> Range<usize> {
        self.ranks_between(min, max, |bound, inclusive| {
            self.partition_point(|entry| entry.score < bound || (inclusive && entry.score == bound))
        })
    }

    /// The ranks of the members between `min` and `max`, which means something only if all scores
    /// are equal. Otherwise the answer is arbitrary, but the same for equal sets of any history.
    pub fn ranks_by_member(self, min: Bound<&[u8]>, max: Bound<&[u8]>) -> Range<usize> {
        let mut scores = self.iter().map(|entry| entry.score);
        let is_level = scores.next() == scores.next_back();
        self.ranks_between(min, max, |bound, inclusive| {
            let is_before =
                |member: Text| if inclusive { *member <= *bound } else { *member < *bound };
            if is_level {
                self.partition_point(|stored| is_before(stored.member()))
            } else {
                let member = |rank| self.get(rank).map(|entry| entry.member);
                block::partition_point(self.len(), |rank| member(rank).is_some_and(is_before))
            }
        })
    }

    /// `count_to` counts the entries below a bound, and those equal to it if told to.
    fn ranks_between<T>(
        self,
        min: Bound<T>,
        max: Bound<T>,
        count_to: impl Fn(T, bool) -> usize,
    ) -> Range<usize> {
        let start = match min {
            Bound::Included(bound) => count_to(bound, false),
            Bound::Excluded(bound) => count_to(bound, true),
            Bound::Unbounded => 0,
        };
        let end = match max {
            Bound::Included(bound) => count_to(bound, true),
            Bound::Excluded(bound) => count_to(bound, false),
            Bound::Unbounded => self.len(),
        };
        start..end.max(start)
    }

    #[inline]
    fn partition_point(self, is_before: impl Fn(Stored) -> bool + Copy) -> usize {
        match self.0 {
            Form::Packed(bytes) => Block::new(bytes).partition_point_near_ends(is_before),
            Form::Large(tree) => tree.partition_point(is_before),
        }
    }

    /// Visits about `count` entries from `cursor`, or all of a small set, and returns the next
    /// cursor. A scan starts and ends at 0, and finds each member that is present throughout.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], f64)) -> u64 {
        match self.0 {
            Form::Packed(_) => {
                self.iter().visit(false, |member, score| {
                    visit(member, score);
                    ControlFlow::Continue(())
                });
                0
            }
            Form::Large(tree) => tree.scan(cursor, count, visit),
        }
    }
}

/// Changes a sorted set.
pub struct ZSetMut<'a>(&'a mut Record);

impl<'a> ZSetMut<'a> {
    /// The record must be of [`Kind::ZSet`].
    #[inline]
    pub fn of(record: &'a mut Record) -> Self {
        debug_assert_eq!(record.kind(), Kind::ZSet);
        Self(record)
    }

    #[inline]
    pub fn read(&self) -> ZSet<'_> {
        ZSet::of(self.0)
    }

    #[inline]
    fn tree(&mut self) -> Option<&mut LargeZSet> {
        match self.0.large_mut()? {
            Large::ZSet(tree) => Some(tree),
            _ => unreachable!("the record is a sorted set"),
        }
    }

    /// Sets the score of `member`, and returns the one it had.
    pub fn insert(&mut self, member: &[u8], score: f64) -> Option<f64> {
        self.update(member, |_| Some(score))
    }

    /// Shows `decide` the score of `member`, and stores the one it gives, if any.
    /// Returns the score from before.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        let change = |old| {
            let score = decide(old).filter(|&score| Some(score) != old)?;
            assert!(!score.is_nan(), "scores are ordered");
            Some(Given { member, score })
        };
        if let Some(tree) = self.tree() {
            let hash = MemberHash::of(member);
            let place = tree.find(hash, member);
            let old = place.map(|place| tree.score_at(place));
            match (change(old), place) {
                (Some(entry), Some(place)) => tree.rescore(place, hash, entry),
                (Some(entry), None) => tree.insert(hash, entry),
                (None, _) => {}
            }
            return old;
        }
        let block = Block::new(self.0.bytes());
        let index = block.find(packed_tag(member), member);
        let old = index.map(|index| block.score(index));
        if let Some(entry) = change(old) {
            self.put_packed(index, entry);
        }
        old
    }

    fn put_packed(&mut self, replaced: Option<usize>, entry: Given) {
        let bytes = self.0.bytes();
        let block = Block::new(bytes);
        let has_room = bytes.len() + entry.member.len() <= PACKED_BYTES;
        let index = || block.partition_point_near_ends(|other| other.precedes(entry));
        match replaced {
            Some(old) if has_room => {
                let index = index();
                block::rescore(self.0, old, index, entry);
            }
            Some(old) => {
                block::remove(self.0, old..old + 1);
                self.put_packed(None, entry);
            }
            None if has_room && block.len() < PACKED_ENTRIES => {
                let index = index();
                block::insert(self.0, index, packed_tag(entry.member), entry);
            }
            None => self.enlarge(entry),
        }
    }

    #[cold]
    fn enlarge(&mut self, entry: Given) {
        let mut tree = LargeZSet::from_sorted(self.read().iter()).expect("members are distinct");
        tree.insert(MemberHash::of(entry.member), entry);
        self.0.set_large(Large::ZSet(tree));
    }

    /// Returns whether `member` was in the set.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        if let Some(tree) = self.tree() {
            let hash = MemberHash::of(member);
            return tree.find(hash, member).map(|place| tree.remove(place, hash)).is_some();
        }
        let index = Block::new(self.0.bytes()).find(packed_tag(member), member);
        index.map(|index| block::remove(self.0, index..index + 1)).is_some()
    }

    /// Removes the entries of `ranks`, all of which the set must have.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        match self.tree() {
            Some(tree) => tree.remove_range(ranks),
            None => block::remove(self.0, ranks),
        }
    }
}

impl Buffer for Record {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match self.contents() {
            Contents::Packed(bytes) => bytes,
            Contents::Large(_) => unreachable!("the set is packed"),
        }
    }

    #[inline]
    fn resize_to(&mut self, len: usize) -> &mut [u8] {
        self.reshape(0..self.bytes().len(), len)
    }
}
