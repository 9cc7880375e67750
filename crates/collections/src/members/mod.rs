//! The members of a large set, or the fields of a large hash.
//!
//! Short ones are packed in [`Buckets`], at about three bytes each. The others, and any whose
//! bucket is full, have an allocation each in a [`Table`]. That costs twelve bytes, but does not
//! copy a member when its neighbour changes, and knows of deadlines.
//!
//! A member may move from the buckets to the table, but never back. So a scan that goes through
//! the buckets and then the table finds each member that is present throughout.

mod buckets;
mod staging;

use buckets::Buckets;
pub(crate) use buckets::Place;
use either::Either;
pub(crate) use staging::Staging;

use crate::table::{self, CURSOR_BITS, Slot};
use crate::{Element, KeyHash, Stage, Table, Text};

/// The most bytes that a member takes in a bucket.
pub(crate) const SHORT_BYTES: usize = 64;
/// Marks a cursor that has left the buckets for the table.
const IN_TABLE: u64 = 1 << CURSOR_BITS;

/// A member with an allocation of its own. The type also says how short members are laid out.
pub(crate) trait Member: table::Element {
    /// The key of a member that is in a bucket.
    fn short_key(entry: &[u8]) -> Element<'_>;

    /// The hash that places `key` in a bucket. It is that of its text, unless it is an integer.
    fn short_hash(key: Element) -> KeyHash;

    /// Moves the member if that helps to empty a page.
    fn compact(&mut self);
}

/// The table goes by the hash of a key's text, and no key is in both parts.
#[derive(Clone)]
pub(crate) struct Members<T> {
    pub short: Buckets<T>,
    pub long: Table<T>,
}

impl<T> Default for Members<T> {
    fn default() -> Self {
        Self { short: Buckets::default(), long: Table::default() }
    }
}

impl<T: Member> Members<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    /// Where a member is, given its key and [`Member::short_hash`]. `spell` gives its text and the
    /// hash of that.
    #[inline]
    pub fn find<'a>(
        &self,
        hash: KeyHash,
        key: Element,
        spell: impl FnOnce() -> (KeyHash, Text<'a>),
    ) -> Option<Either<Place, Slot>> {
        let short = self.short.find(hash, key).map(Either::Left);
        if short.is_some() || self.long.is_empty() {
            return short;
        }
        let (hash, text) = spell();
        self.long.find(hash, &text).map(Either::Right)
    }

    #[inline]
    pub fn get(&self, at: &Either<Place, Slot>) -> Either<&[u8], &T> {
        at.as_ref().map_either(|place| self.short.get(place), |slot| &self.long[*slot])
    }

    /// Returns the member if it had an allocation.
    #[inline]
    pub fn remove(&mut self, at: Either<Place, Slot>) -> Option<T> {
        at.map_either(|place| self.short.remove(place), |slot| self.long.remove(slot)).right()
    }

    pub fn iter(&self) -> impl Iterator<Item = Either<&[u8], &T>> + Clone {
        self.short.iter().map(Either::Left).chain(self.long.iter().map(Either::Right))
    }

    /// Visits about `count` members from `cursor`, which starts at 0, and returns the next cursor,
    /// which is 0 at the end.
    pub fn scan<'a>(
        &'a self,
        mut cursor: u64,
        mut count: usize,
        mut visit: impl FnMut(Either<&'a [u8], &'a T>),
    ) -> u64 {
        if cursor < IN_TABLE {
            (cursor, count) = self.short.scan(cursor, count, |entry| visit(Either::Left(entry)));
            if cursor != 0 || self.long.is_empty() {
                return cursor;
            }
        }
        in_table(self.long.scan(cursor % IN_TABLE, count, |member| visit(Either::Right(member))))
    }

    /// A member chosen with nearly equal chances.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Either<Place, Slot>> {
        if rng.usize(..self.len().max(1)) < self.short.len() {
            return Some(Either::Left(self.short.random(rng)));
        }
        self.long.random(rng).map(Either::Right)
    }

    #[inline]
    pub fn prefetch(&self, hash: impl FnOnce() -> KeyHash, stage: Stage) {
        if stage != Stage::Beyond {
            let hash = hash();
            self.short.prefetch(hash, stage);
            self.long.prefetch(hash, stage);
        }
    }

    /// The memory that the members take, going by about `samples` of each part.
    pub fn memory_bytes(&self, samples: usize) -> usize {
        self.short.sampled_bytes(samples) + self.long.sampled_bytes(samples)
    }

    /// As [`Large::compact`](crate::Large::compact).
    pub fn compact(&mut self, cursor: u64) -> u64 {
        if cursor < IN_TABLE
            && let next @ 1.. = self.short.compact(cursor)
        {
            return next;
        }
        in_table(self.long.compact(cursor.saturating_sub(IN_TABLE), T::compact))
    }
}

fn in_table(cursor: u64) -> u64 {
    if cursor == 0 { 0 } else { IN_TABLE + cursor }
}
