//! A set too big to pack: a table of members, each in one allocation.

use crate::{Blob, Element, KeyHash, Stage, Table};

/// The boxed form of a set.
#[derive(Clone, Default)]
pub struct LargeSet(Table<Blob>);

impl LargeSet {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn memory_bytes(&self, samples: usize) -> usize {
        self.0.sampled_bytes(samples)
    }

    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        self.0.compact(cursor, |member| {
            member.compact();
        })
    }

    #[inline]
    pub(crate) fn prefetch(&self, member: &[u8], stage: Stage) {
        if stage != Stage::Beyond {
            self.0.prefetch(KeyHash::of(member), stage);
        }
    }

    #[inline]
    pub(super) fn contains(&self, member: &[u8]) -> bool {
        self.0.find(KeyHash::of(member), member).is_some()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Element<'_>> + Clone {
        self.0.iter().map(|member| member[..].into())
    }

    pub(super) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Element<'a>),
    ) -> u64 {
        self.0.scan(cursor, count, |member| visit(member[..].into()))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Element<'_>> {
        self.0.random(rng).map(|slot| self.0[slot][..].into())
    }

    #[inline]
    pub(super) fn insert(&mut self, member: &[u8]) -> bool {
        let hash = KeyHash::of(member);
        let new = self.0.find(hash, member).is_none();
        if new {
            self.0.insert(hash, member.into());
        }
        new
    }

    #[inline]
    pub(super) fn remove(&mut self, member: &[u8]) -> bool {
        self.0.find(KeyHash::of(member), member).map(|slot| self.0.remove(slot)).is_some()
    }

    #[inline]
    pub(super) fn pop(&mut self, rng: &mut fastrand::Rng, taken: impl FnOnce(Element)) {
        if let Some(slot) = self.0.random(rng) {
            taken(self.0.remove(slot)[..].into());
        }
    }
}
