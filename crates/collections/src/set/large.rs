//! A set too big to pack into its record.

use either::Either;

use crate::members::{Member, Members, Place, SHORT_BYTES, Staging};
use crate::packed::bare::{self, Bare};
use crate::table::Slot;
use crate::{Blob, Element, KeyHash, NEVER, SIFTED_AT_ONCE, Stage, Text};

/// A short member is a bare element, and a long one is its text.
impl Member for Blob {
    #[inline]
    fn short_key(entry: &[u8]) -> Element<'_> {
        bare::read(entry)
    }

    /// Spelling an integer out would cost more than hashing it.
    #[inline]
    fn short_hash(key: Element) -> KeyHash {
        match key.integer() {
            Some(number) => KeyHash::of(&number.to_le_bytes()),
            None => KeyHash::of(&key.text()),
        }
    }

    fn compact(&mut self) {
        self.compact();
    }
}

#[inline]
fn read<'a>(member: Either<&'a [u8], &'a Blob>) -> Element<'a> {
    member.either(bare::read, |long| long[..].into())
}

/// The hash and text of `member` in the table, given its `hash` in a bucket.
#[inline]
fn long_member(hash: KeyHash, member: Element<'_>) -> (KeyHash, Text<'_>) {
    let text = member.text();
    (if member.integer().is_some() { KeyHash::of(&text) } else { hash }, text)
}

/// A member as it is laid out in a bucket, if it fits in `room`.
#[inline]
fn short_member<'a>(member: Element, room: &'a mut [u8]) -> Option<&'a [u8]> {
    let member = Bare::new(member);
    let entry = room.get_mut(..member.size())?;
    member.write(entry);
    Some(entry)
}

/// The boxed form of a set.
#[derive(Clone, Default)]
pub struct LargeSet(Members<Blob>);

impl LargeSet {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn memory_bytes(&self, samples: usize) -> usize {
        self.0.memory_bytes(samples)
    }

    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        self.0.compact(cursor)
    }

    #[inline]
    pub(crate) fn prefetch(&self, member: &[u8], stage: Stage) {
        self.0.prefetch(|| Blob::short_hash(member.into()), stage);
    }

    #[inline]
    fn find(&self, hash: KeyHash, member: Element) -> Option<Either<Place, Slot>> {
        self.0.find(hash, member, || long_member(hash, member))
    }

    #[inline]
    pub(super) fn contains(&self, member: Element) -> bool {
        self.find(Blob::short_hash(member), member).is_some()
    }

    /// Marks in `found` those `members` that are here.
    pub(super) fn find_each(&self, members: &[Element], found: &mut [bool]) {
        let mut hashes = [KeyHash(0); SIFTED_AT_ONCE];
        for (hash, &member) in hashes.iter_mut().zip(members) {
            *hash = Blob::short_hash(member);
        }
        self.0.short.find_each(&hashes[..members.len()], members, found);
        if !self.0.long.is_empty() {
            for ((found, hash), &member) in found.iter_mut().zip(hashes).zip(members) {
                if !*found {
                    let (hash, text) = long_member(hash, member);
                    *found = self.0.long.find(hash, &text).is_some();
                }
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Element<'_>> + Clone {
        self.0.iter().map(read)
    }

    pub(super) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Element<'a>),
    ) -> u64 {
        self.0.scan(cursor, count, |member| visit(read(member)))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Element<'_>> {
        self.0.random(rng).map(|at| read(self.0.get(&at)))
    }

    #[inline]
    pub(super) fn insert(&mut self, member: Element) -> bool {
        let hash = Blob::short_hash(member);
        if self.find(hash, member).is_some() {
            return false;
        }
        let mut room = [0; SHORT_BYTES];
        let entry = short_member(member, &mut room);
        if !entry.is_some_and(|entry| self.0.short.try_insert(hash, entry)) {
            let (hash, text) = long_member(hash, member);
            self.0.long.insert(hash, text[..].into());
        }
        true
    }

    #[inline]
    pub(super) fn remove(&mut self, member: Element) -> bool {
        self.find(Blob::short_hash(member), member).map(|at| self.0.remove(at)).is_some()
    }

    #[inline]
    pub(super) fn pop(&mut self, rng: &mut fastrand::Rng, taken: impl FnOnce(Element)) {
        if let Some(at) = self.0.random(rng) {
            taken(read(self.0.get(&at)));
            self.0.remove(at);
        }
    }
}

#[derive(Default)]
pub(super) struct LargeSetBuilder(Staging<Blob>);

impl LargeSetBuilder {
    #[inline]
    pub(super) fn push(&mut self, member: Element) {
        let hash = Blob::short_hash(member);
        match short_member(member, &mut [0; SHORT_BYTES]) {
            Some(entry) => self.0.push_short(hash, entry),
            None => self.0.push_long(hash, member.text()[..].into()),
        }
    }

    pub(super) fn finish(self) -> LargeSet {
        LargeSet(self.0.finish(|_| NEVER))
    }
}
