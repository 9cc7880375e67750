//! A hash packed in its record.
//!
//! ```text
//! 2 * fields + (1 if any has a deadline)  [fields with deadlines]
//! (name value deadline)...  (name value)...
//! ```
//!
//! Fields with deadlines come first, soonest first, which is also the order Redis shows. So the
//! earliest deadline is at hand, and the fields that are due go in one cut.
//!
//! A name that is a short integer is a code in the shared dictionary; names that really are
//! integers use the wide form.

mod packer;
mod walk;

use std::ops::Range;

pub(super) use packer::Packer;
use walk::Spot;

use super::names::{self, Code, NAMES};
use super::{Field, Lifetime, encode_deadline, read_deadline};
use crate::packed::{self, Encoded, Packing};
use crate::{Contents, Element, Record};

/// Beyond this many fields a hash is likely a map from identifiers, not worth dictionary room.
const MAX_FIELDS_TO_OBSERVE: usize = 64;

#[derive(Clone, Copy)]
struct Header {
    size: usize,
    len: usize,
    timed: usize,
}

impl Header {
    /// Replaces the header that this was read from, leaving no bytes for an empty hash.
    #[inline]
    fn write(self, record: &mut Record) {
        let counts = [2 * self.len + usize::from(self.timed > 0), self.timed];
        let used = usize::from(self.len > 0) + usize::from(self.timed > 0);
        packed::splice(record, 0..self.size, &counts.map(|n| Encoded::integer(n as i64))[..used]);
    }
}

/// The ways in which a name may be stored.
struct Name<'a> {
    plain: Encoded<'a>,
    code: Option<Encoded<'a>>,
    /// Set if the name could have a code.
    digest: Option<u64>,
    /// The last bytes of a name that is stored as text.
    ending: Option<[u8; 2]>,
}

impl<'a> Name<'a> {
    #[inline(always)]
    fn new(name: &'a [u8]) -> Self {
        if let Some(number) = Element::from(name).integer() {
            return Self {
                plain: Encoded::wide_integer(number),
                code: None,
                digest: None,
                ending: None,
            };
        }
        let digest = names::digest(name);
        let code = if let Some(digest) = digest { NAMES.code(name, digest) } else { None };
        Self {
            plain: Encoded::text(name),
            code: code.map(encode_code),
            digest,
            ending: name.last_chunk().copied(),
        }
    }

    /// Notes that the name, spelled `text`, is being added to a hash of `fields` fields.
    #[inline(always)]
    fn observe(&mut self, text: &[u8], fields: usize) {
        if let (..MAX_FIELDS_TO_OBSERVE, None, Some(digest)) = (fields, self.code, self.digest) {
            self.code = NAMES.observe(text, digest).map(encode_code);
        }
    }

    /// Whether `stored`, which is one whole name, is this one.
    #[inline(always)]
    fn is(&self, stored: &[u8]) -> bool {
        // A code takes at most two bytes, so anything longer must end as the text does.
        if let ([_, .., a, b], Some(ending)) = (stored, self.ending)
            && [*a, *b] != ending
        {
            return false;
        }
        self.code.as_ref().is_some_and(|code| code.starts(stored)) || self.plain.starts(stored)
    }

    #[inline]
    fn shortest(&self) -> Encoded<'a> {
        self.code.unwrap_or(self.plain)
    }
}

#[inline]
fn encode_code(code: Code) -> Encoded<'static> {
    Encoded::integer(code.into())
}

/// Where a field is in the payload.
struct Place {
    index: usize,
    whole: Range<usize>,
    value: Range<usize>,
    deadline: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Small<'a> {
    header: Header,
    payload: &'a [u8],
}

impl<'a> Small<'a> {
    #[inline]
    pub(super) fn new(payload: &'a [u8]) -> Self {
        let mut rest = payload;
        let first = if rest.is_empty() { 0 } else { packed::read_integer(&mut rest) as usize };
        let timed = if first % 2 == 1 { packed::read_integer(&mut rest) as usize } else { 0 };
        Self { header: Header { size: payload.len() - rest.len(), len: first / 2, timed }, payload }
    }

    #[inline]
    fn of(record: &'a Record) -> Self {
        match record.contents() {
            Contents::Packed(payload) => Self::new(payload),
            Contents::Large(_) => unreachable!("the hash is packed"),
        }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.header.len
    }

    #[inline]
    pub(super) fn iter(self) -> Fields<'a> {
        Fields { rest: &self.payload[self.header.size..], timed: self.header.timed }
    }

    #[inline]
    pub(super) fn earliest(self) -> Option<u64> {
        if self.header.timed == 0 { None } else { self.iter().next()?.deadline }
    }

    #[inline]
    pub(super) fn get(self, name: &[u8]) -> Option<(Element<'a>, Option<u64>)> {
        let place = self.find(&Name::new(name))?;
        Some((packed::read(&mut &self.payload[place.value]), place.deadline))
    }

    #[inline]
    fn start(self) -> Spot {
        Spot { index: 0, at: self.header.size }
    }

    #[inline]
    fn find(self, name: &Name) -> Option<Place> {
        let Self { header, payload } = self;
        let (Spot { index, at }, shape) = match self.start().seek::<true>(
            payload,
            header.timed,
            #[inline(always)]
            |own, _| name.is(own),
        ) {
            Ok(found) => found,
            Err(untimed) => untimed
                .seek::<false>(
                    payload,
                    header.len,
                    #[inline(always)]
                    |own, _| name.is(own),
                )
                .ok()?,
        };
        let value = at + shape.value..at + shape.deadline;
        let deadline = (index < header.timed).then(|| read_deadline(&mut &payload[value.end..]));
        Some(Place { index, whole: at..at + shape.size, value, deadline })
    }

    /// Where the fields with deadlines before `time` end, which is not before `from`.
    fn before(self, time: u64, from: Spot) -> Spot {
        let found = from.seek::<true>(
            self.payload,
            self.header.timed,
            #[inline(always)]
            |_, mut deadline| read_deadline(&mut deadline) >= time,
        );
        found.map_or_else(|end| end, |(spot, _)| spot)
    }
}

#[derive(Clone)]
pub(super) struct Fields<'a> {
    rest: &'a [u8],
    timed: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline]
    fn next(&mut self) -> Option<Field<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let name = if packed::is_short_integer(self.rest) {
            NAMES.name(packed::read_integer(&mut self.rest) as Code).into()
        } else {
            packed::read(&mut self.rest)
        };
        let value = packed::read(&mut self.rest);
        let deadline = (self.timed > 0).then(|| read_deadline(&mut self.rest));
        self.timed = self.timed.saturating_sub(1);
        Some(Field { name, value, deadline })
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Field<'a>> {
        for _ in 0..2 * skipped + skipped.min(self.timed) {
            self.rest.first()?;
            self.rest = &self.rest[packed::size(self.rest)..];
        }
        self.timed = self.timed.saturating_sub(skipped);
        self.next()
    }
}

/// Writes a field and says whether it is new, unless the hash would then be too big to pack.
#[inline]
pub(super) fn write(
    record: &mut Record,
    text: &[u8],
    value: Element,
    lifetime: Lifetime,
    packing: Packing,
) -> Option<bool> {
    let hash = Small::of(record);
    let mut name = Name::new(text);
    let place = hash.find(&name);
    let others = hash.payload.len() - place.as_ref().map_or(0, |place| place.whole.len());
    if !packing.has_room(others, text.len().max(value.borrowed_bytes())) {
        return None;
    }
    let value = Encoded::new(value);
    let deadline = lifetime.deadline(place.as_ref().and_then(|place| place.deadline));
    match &place {
        // Setting a deadline moves the field even if the time is the same, as in Redis.
        Some(place) if lifetime == Lifetime::Keep || deadline.or(place.deadline).is_none() => {
            packed::splice(record, place.value.clone(), &[value]);
            return Some(false);
        }
        Some(place) => cut(record, place),
        None if hash.len() >= packing.entries => return None,
        None => name.observe(text, hash.len()),
    }
    add(record, name.shortest(), value, deadline);
    Some(place.is_none())
}

#[inline]
pub(super) fn remove(record: &mut Record, name: &[u8]) -> bool {
    let place = Small::of(record).find(&Name::new(name));
    place.map(|place| cut(record, &place)).is_some()
}

#[inline]
pub(super) fn set_deadline(
    record: &mut Record,
    name: &[u8],
    deadline: Option<u64>,
    allow: impl FnOnce(Option<(Element, Option<u64>)>) -> bool,
) {
    let (hash, name) = (Small::of(record), Name::new(name));
    let Some(place) = hash.find(&name) else {
        allow(None);
        return;
    };
    let value = packed::read(&mut &hash.payload[place.value.clone()]);
    if allow(Some((value, place.deadline))) && place.deadline.or(deadline).is_some() {
        reschedule(record, &name, place, deadline);
    }
}

/// Moves a field to where its new deadline belongs.
fn reschedule(record: &mut Record, name: &Name, place: Place, deadline: Option<u64>) {
    let hash = Small::of(record);
    if let Some((former, deadline)) = place.deadline.zip(deadline) {
        let (old, new) = (place.value.end..place.whole.end, encode_deadline(deadline));
        if old.len() == new.size() {
            let own = Spot { index: place.index, at: place.whole.start };
            let from = if former < deadline { own } else { hash.start() };
            let (len, to) = (hash.payload.len(), hash.before(deadline, from).at);
            let (payload, Range { start, end }) = (record.reshape(0..len, len), place.whole);
            new.write(&mut payload[old]);
            match to <= start {
                true => payload[to..end].rotate_right(end - start),
                false => payload[start..to].rotate_left(end - start),
            }
            return;
        }
    }
    let value = hash.payload[place.value.clone()].to_vec();
    cut(record, &place);
    add(record, name.shortest(), Encoded::new(packed::read(&mut &value[..])), deadline);
}

pub(super) fn remove_due(record: &mut Record, now: u64, mut removed: impl FnMut(&[u8])) -> usize {
    let hash = Small::of(record);
    let (header, Spot { index: count, at: end }) = (hash.header, hash.before(now, hash.start()));
    hash.iter().take(count).for_each(|field| removed(&field.name.text()));
    record.reshape(header.size..end, 0);
    Header { len: header.len - count, timed: header.timed - count, ..header }.write(record);
    count
}

#[inline]
fn add(record: &mut Record, name: Encoded, value: Encoded, deadline: Option<u64>) {
    let hash = Small::of(record);
    let header = hash.header;
    if let Some(deadline) = deadline {
        let at = hash.before(deadline, hash.start()).at;
        packed::splice(record, at..at, &[name, value, encode_deadline(deadline)]);
    } else {
        let end = hash.payload.len();
        packed::splice(record, end..end, &[name, value]);
    }
    let timed = header.timed + usize::from(deadline.is_some());
    Header { len: header.len + 1, timed, ..header }.write(record);
}

#[inline]
fn cut(record: &mut Record, place: &Place) {
    let header = Small::of(record).header;
    record.reshape(place.whole.clone(), 0);
    let timed = header.timed - usize::from(place.deadline.is_some());
    Header { len: header.len - 1, timed, ..header }.write(record);
}
