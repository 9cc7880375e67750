//! A hash too big to pack: a table of fields, each in one allocation.

use super::{Field, Lifetime, encode_deadline, read_deadline};
use crate::packed::{self, Encoded};
use crate::table::{self, Slot};
use crate::{Blob, Element, KeyHash, NEVER, Stage, Table};

/// The packed name, the packed value, and the packed deadline if there is one.
#[derive(Clone)]
struct Entry(Blob);

impl Entry {
    #[inline]
    fn new(name: &[u8], value: Element, deadline: Option<u64>) -> Self {
        let parts =
            [Some(Encoded::text(name)), Some(Encoded::new(value)), deadline.map(encode_deadline)];
        let mut blob = Blob::zeroed(size(&parts));
        write(&parts, &mut blob);
        Self(blob)
    }

    #[inline]
    fn contents(&self) -> (Element<'_>, Option<u64>) {
        let mut rest = &self.0[packed::size(&self.0)..];
        let value = packed::read(&mut rest);
        (value, (!rest.is_empty()).then(|| read_deadline(&mut rest)))
    }

    #[inline]
    fn field(&self) -> Field<'_> {
        let (value, deadline) = self.contents();
        Field { name: table::Element::key(self).into(), value, deadline }
    }

    #[inline]
    fn deadline(&self) -> Option<u64> {
        self.contents().1
    }

    /// Replaces the deadline, and the value if one is given.
    #[inline]
    fn rewrite(&mut self, value: Option<Element>, deadline: Option<u64>) {
        let name_end = packed::size(&self.0);
        let start = name_end + if value.is_some() { 0 } else { packed::size(&self.0[name_end..]) };
        let parts = [value.map(Encoded::new), deadline.map(encode_deadline)];
        let old = start..self.0.len();
        write(&parts, self.0.reshape(old, size(&parts)));
    }
}

#[inline]
fn size(parts: &[Option<Encoded>]) -> usize {
    parts.iter().flatten().map(Encoded::size).sum()
}

#[inline]
fn write(parts: &[Option<Encoded>], out: &mut [u8]) {
    parts.iter().flatten().fold(out, |out, part| part.write(out));
}

impl table::Element for Entry {
    #[inline]
    fn key(&self) -> &[u8] {
        packed::read_text(&mut &self.0[..])
    }

    #[inline]
    fn blob(&self) -> &Blob {
        &self.0
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.0.set_tag(tag);
    }
}

/// The boxed form of a hash.
#[derive(Clone, Default)]
pub struct LargeHash {
    table: Table<Entry>,
    /// How many fields have deadlines.
    timed: usize,
}

impl LargeHash {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn memory_bytes(&self, samples: usize) -> usize {
        self.table.sampled_bytes(samples)
    }

    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        self.table.compact(cursor, |entry| {
            entry.0.compact();
        })
    }

    #[inline]
    pub(crate) fn prefetch(&self, name: &[u8], stage: Stage) {
        if stage != Stage::Beyond {
            self.table.prefetch(KeyHash::of(name), stage);
        }
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<(Element<'_>, Option<u64>)> {
        self.table.get(KeyHash::of(name), name).map(Entry::contents)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        self.table.iter().map(Entry::field)
    }

    pub(super) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Field<'a>),
    ) -> u64 {
        self.table.scan(cursor, count, |entry| visit(entry.field()))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        self.table.random(rng).map(|slot| self.table[slot].field())
    }

    #[inline]
    pub(super) fn due(&self) -> u64 {
        if self.timed == 0 { NEVER } else { self.table.due() }
    }

    #[inline]
    pub(super) fn insert(&mut self, name: &[u8], value: Element, lifetime: Lifetime) -> bool {
        let hash = KeyHash::of(name);
        let found = self.table.find(hash, name);
        if let Some(slot) = found {
            self.rewrite(slot, Some(value), lifetime);
        } else {
            let deadline = lifetime.deadline(None);
            let slot = self.table.insert(hash, Entry::new(name, value, deadline));
            self.note(slot, deadline);
        }
        found.is_none()
    }

    pub(super) fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) {
        if let Some(slot) = self.table.find(KeyHash::of(name), name) {
            self.rewrite(slot, None, deadline.map_or(Lifetime::Forever, Lifetime::Until));
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        let Some(slot) = self.table.find(KeyHash::of(name), name) else { return false };
        let entry = self.table.remove(slot);
        self.timed -= usize::from(self.timed > 0 && entry.deadline().is_some());
        true
    }

    pub(super) fn remove_due(&mut self, now: u64, mut removed: impl FnMut(&[u8])) -> usize {
        let mut names = Vec::new();
        let examined = self.table.sweep(
            now,
            |entry| entry.deadline().unwrap_or(NEVER),
            |entry| names.push(Blob::from(table::Element::key(entry))),
        );
        for name in names {
            self.remove(&name);
            removed(&name);
        }
        examined.unwrap_or(0)
    }

    #[inline]
    fn rewrite(&mut self, slot: Slot, value: Option<Element>, lifetime: Lifetime) {
        let old = if self.timed > 0 { self.table[slot].deadline() } else { None };
        let deadline = lifetime.deadline(old);
        self.table[slot].rewrite(value, deadline);
        self.timed -= usize::from(old.is_some());
        self.note(slot, deadline);
    }

    #[inline]
    fn note(&mut self, slot: Slot, deadline: Option<u64>) {
        if let Some(deadline) = deadline {
            self.timed += 1;
            self.table.note_due(slot, deadline);
        }
    }
}
