//! A hash too big to pack into its record.
//!
//! A short field is its packed name and then its bare value. A field that is long, or has ever had
//! a deadline, is an [`Entry`].

use either::Either;

use super::{Field, Lifetime, encode_deadline, read_deadline};
use crate::members::{Member, Members, Place, SHORT_BYTES, Staging};
use crate::packed::bare::{self, Bare};
use crate::packed::{self, Encoded};
use crate::table::{self, Slot};
use crate::{Blob, Element, KeyHash, NEVER, Stage};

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

impl Member for Entry {
    #[inline]
    fn short_key(mut entry: &[u8]) -> Element<'_> {
        packed::read(&mut entry)
    }

    #[inline]
    fn short_hash(key: Element) -> KeyHash {
        KeyHash::of(&key.text())
    }

    fn compact(&mut self) {
        self.0.compact();
    }
}

/// A field as it is laid out in a bucket, if it fits in `room`.
#[inline]
fn short_field<'a>(name: Element, value: Element, room: &'a mut [u8]) -> Option<&'a [u8]> {
    let (name, value) = (Encoded::new(name), Bare::new(value));
    let entry = room.get_mut(..name.size() + value.size())?;
    value.write(name.write(entry));
    Some(entry)
}

#[inline]
fn short_value(entry: &[u8]) -> Element<'_> {
    bare::read(&entry[packed::size(entry)..])
}

#[inline]
fn read<'a>(field: Either<&'a [u8], &'a Entry>) -> Field<'a> {
    let short = |mut entry| {
        let name = packed::read(&mut entry);
        Field { name, value: bare::read(entry), deadline: None }
    };
    field.either(short, Entry::field)
}

/// The boxed form of a hash.
#[derive(Clone, Default)]
pub struct LargeHash {
    fields: Members<Entry>,
    /// How many fields have deadlines.
    timed: usize,
}

impl LargeHash {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    pub(crate) fn memory_bytes(&self, samples: usize) -> usize {
        self.fields.memory_bytes(samples)
    }

    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        self.fields.compact(cursor)
    }

    #[inline]
    pub(crate) fn prefetch(&self, name: &[u8], stage: Stage) {
        self.fields.prefetch(|| KeyHash::of(name), stage);
    }

    #[inline]
    fn find(&self, hash: KeyHash, key: Element, name: &[u8]) -> Option<Either<Place, Slot>> {
        self.fields.find(hash, key, || (hash, name.into()))
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<(Element<'_>, Option<u64>)> {
        self.find(KeyHash::of(name), name.into(), name).map(|at| self.contents(&at))
    }

    #[inline]
    fn contents(&self, at: &Either<Place, Slot>) -> (Element<'_>, Option<u64>) {
        self.fields.get(at).either(|entry| (short_value(entry), None), Entry::contents)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        self.fields.iter().map(read)
    }

    pub(super) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Field<'a>),
    ) -> u64 {
        self.fields.scan(cursor, count, |field| visit(read(field)))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        self.fields.random(rng).map(|at| read(self.fields.get(&at)))
    }

    #[inline]
    pub(super) fn due(&self) -> u64 {
        if self.timed == 0 { NEVER } else { self.fields.long.due() }
    }

    #[inline]
    pub(super) fn insert(&mut self, name: &[u8], value: Element, lifetime: Lifetime) -> bool {
        let (hash, key) = (KeyHash::of(name), Element::from(name));
        let place = match self.find(hash, key, name) {
            Some(Either::Right(slot)) => {
                self.rewrite(slot, Some(value), lifetime);
                return false;
            }
            found => found.and_then(Either::left),
        };
        let (is_new, deadline) = (place.is_none(), lifetime.deadline(None));
        let mut room = [0; SHORT_BYTES];
        match (short_field(key, value, &mut room).filter(|_| deadline.is_none()), place) {
            (Some(entry), Some(place)) => self.fields.short.replace(place, entry),
            (Some(entry), None) if self.fields.short.try_insert(hash, entry) => {}
            (_, place) => self.add_long(hash, Entry::new(name, value, deadline), place),
        }
        is_new
    }

    pub(super) fn set_deadline(
        &mut self,
        name: &[u8],
        deadline: Option<u64>,
        allow: impl FnOnce(Option<(Element, Option<u64>)>) -> bool,
    ) {
        let hash = KeyHash::of(name);
        let Some(at) = self.find(hash, name.into(), name) else {
            allow(None);
            return;
        };
        let (value, old) = self.contents(&at);
        if allow(Some((value, old))) && old != deadline {
            match at {
                Either::Left(place) => {
                    self.add_long(hash, Entry::new(name, value, deadline), Some(place))
                }
                Either::Right(slot) => {
                    self.rewrite(slot, None, deadline.map_or(Lifetime::Forever, Lifetime::Until))
                }
            }
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        let Some(at) = self.find(KeyHash::of(name), name.into(), name) else { return false };
        if let Some(entry) = self.fields.remove(at) {
            self.timed -= usize::from(self.timed > 0 && entry.deadline().is_some());
        }
        true
    }

    pub(super) fn remove_due(&mut self, now: u64, mut removed: impl FnMut(&[u8])) -> usize {
        let mut names = Vec::new();
        let examined = self.fields.long.sweep(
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

    /// Adds a field to the table, in place of its short form if it had one.
    #[inline]
    fn add_long(&mut self, hash: KeyHash, entry: Entry, replaced: Option<Place>) {
        if let Some(place) = replaced {
            self.fields.short.remove(place);
        }
        let deadline = entry.deadline();
        let slot = self.fields.long.insert(hash, entry);
        self.note(slot, deadline);
    }

    #[inline]
    fn rewrite(&mut self, slot: Slot, value: Option<Element>, lifetime: Lifetime) {
        let old = if self.timed > 0 { self.fields.long[slot].deadline() } else { None };
        let deadline = lifetime.deadline(old);
        self.fields.long[slot].rewrite(value, deadline);
        self.timed -= usize::from(old.is_some());
        self.note(slot, deadline);
    }

    #[inline]
    fn note(&mut self, slot: Slot, deadline: Option<u64>) {
        if let Some(deadline) = deadline {
            self.timed += 1;
            self.fields.long.note_due(slot, deadline);
        }
    }
}

#[derive(Default)]
pub(super) struct LargeHashBuilder(Staging<Entry>);

impl LargeHashBuilder {
    #[inline]
    pub(super) fn push(&mut self, name: &[u8], value: Element, deadline: Option<u64>) {
        let (hash, mut room) = (KeyHash::of(name), [0; SHORT_BYTES]);
        match short_field(name.into(), value, &mut room).filter(|_| deadline.is_none()) {
            Some(entry) => self.0.push_short(hash, entry),
            None => self.0.push_long(hash, Entry::new(name, value, deadline)),
        }
    }

    pub(super) fn finish(self) -> LargeHash {
        let mut timed = 0;
        let fields = self.0.finish(|entry| {
            timed += usize::from(entry.deadline().is_some());
            entry.deadline().unwrap_or(NEVER)
        });
        LargeHash { fields, timed }
    }
}
