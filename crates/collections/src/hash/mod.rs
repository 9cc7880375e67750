//! Hashes, whose fields may have deadlines. Within the limits of a [`Packing`] they are packed
//! in the record (see `small`); beyond them they make a [`LargeHash`].
//!
//! Nothing here knows the time: a field whose deadline has passed is visible until it is removed.

mod builder;
mod large;
mod names;
mod small;
#[cfg(test)]
mod tests;

pub use builder::HashBuilder;
use either::Either;
pub use large::LargeHash;
use large::LargeHashBuilder;
use small::Small;

pub use crate::packed::Packing;
use crate::packed::{self, Encoded};
use crate::{Contents, Element, Kind, Large, NEVER, Record};

const DEFAULT_PACKING: Packing = Packing { entries: 512, element_bytes: 64 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: Element<'a>,
    pub value: Element<'a>,
    /// A Unix time in milliseconds.
    pub deadline: Option<u64>,
}

/// What writing a field does to its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Keep,
    Forever,
    Until(u64),
}

impl Lifetime {
    fn deadline(self, old: Option<u64>) -> Option<u64> {
        match self {
            Self::Keep => old,
            Self::Forever => None,
            Self::Until(deadline) => Some(deadline),
        }
    }
}

#[inline]
fn encode_deadline(deadline: u64) -> Encoded<'static> {
    Encoded::integer(deadline as i64)
}

/// Deadlines from 1987 to 6429 are all of one size. Testing for that lets the processor go on to
/// the next field without waiting to read this one.
#[inline(always)]
fn read_deadline(bytes: &mut &[u8]) -> u64 {
    let usual = encode_deadline(1 << 40);
    if usual.has_tag_of(bytes) {
        let own;
        (own, *bytes) = bytes.split_at(usual.size());
        return packed::read_signed(&own[1..]) as u64;
    }
    std::hint::cold_path();
    packed::read_integer(bytes) as u64
}

/// Reads a hash.
#[derive(Clone, Copy)]
pub struct Hash<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Small(Small<'a>),
    Large(&'a LargeHash),
}

impl<'a> Hash<'a> {
    /// `record` holds a hash.
    #[inline]
    pub fn new(record: &'a Record) -> Self {
        debug_assert_eq!(record.kind(), Kind::Hash);
        Self(match record.contents() {
            Contents::Packed(payload) => Form::Small(Small::new(payload)),
            Contents::Large(Large::Hash(hash)) => Form::Large(hash),
            Contents::Large(_) => unreachable!("the record holds a hash"),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Small(hash) => hash.len(),
            Form::Large(hash) => hash.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The value of a field, and its deadline.
    #[inline]
    pub fn get(self, name: &[u8]) -> Option<(Element<'a>, Option<u64>)> {
        match self.0 {
            Form::Small(hash) => hash.get(name),
            Form::Large(hash) => hash.get(name),
        }
    }

    /// Every field. A packed hash gives those with deadlines first, soonest first, and the
    /// others in the order they were added.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Field<'a>> + Clone {
        match self.0 {
            Form::Small(hash) => Either::Left(hash.iter()),
            Form::Large(hash) => Either::Right(hash.iter()),
        }
    }

    /// Visits about `count` fields from `cursor`, or all of a packed hash, and returns the next
    /// cursor, which is 0 at the end.
    pub fn scan(self, cursor: u64, count: usize, visit: impl FnMut(Field<'a>)) -> u64 {
        match self.0 {
            Form::Small(hash) => {
                hash.iter().for_each(visit);
                0
            }
            Form::Large(hash) => hash.scan(cursor, count, visit),
        }
    }

    /// A field chosen with nearly equal chances. This walks a packed hash.
    pub fn random(self, rng: &mut fastrand::Rng) -> Option<Field<'a>> {
        match self.0 {
            Form::Small(hash) => hash.iter().nth(rng.usize(..hash.len().max(1))),
            Form::Large(hash) => hash.random(rng),
        }
    }

    /// No field expires before this time. It is [`NEVER`] exactly when no field has a deadline.
    #[inline]
    pub fn due(self) -> u64 {
        match self.0 {
            Form::Small(hash) => hash.earliest().unwrap_or(NEVER),
            Form::Large(hash) => hash.due(),
        }
    }
}

#[inline]
pub(crate) fn due(record: &Record) -> u64 {
    Hash::new(record).due()
}

/// Changes a hash.
pub struct HashMut<'a> {
    record: &'a mut Record,
    packing: Packing,
}

impl<'a> HashMut<'a> {
    /// `record` holds a hash.
    #[inline]
    pub fn new(record: &'a mut Record) -> Self {
        Self::with_packing(record, DEFAULT_PACKING)
    }

    #[inline]
    pub fn with_packing(record: &'a mut Record, packing: Packing) -> Self {
        Self { record, packing }
    }

    #[inline]
    pub fn view(&self) -> Hash<'_> {
        Hash::new(self.record)
    }

    /// Writes a field, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8], value: Element, lifetime: Lifetime) -> bool {
        if self.large().is_none() {
            if let Some(added) = small::write(self.record, name, value, lifetime, self.packing) {
                return added;
            }
            self.enlarge();
        }
        self.large().expect("the hash is large").insert(name, value, lifetime)
    }

    /// Writes names and values, and counts the new fields.
    #[inline]
    pub fn insert_all(&mut self, pairs: &[[&[u8]; 2]], lifetime: Lifetime) -> usize {
        let mut added = 0;
        if pairs.len() > 1 && self.view().is_empty() {
            let mut builder = HashBuilder::new(self.packing, pairs.len());
            for &[name, value] in pairs {
                builder.push(name, value.into(), lifetime.deadline(None));
            }
            builder.finish(self.record);
            added = self.view().len();
        }
        // If the builder met a name twice, this leaves it with its last value.
        if added < pairs.len() {
            for &[name, value] in pairs {
                added += usize::from(self.insert(name, value.into(), lifetime));
            }
        }
        added
    }

    /// Removes a field, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match self.large() {
            Some(hash) => hash.remove(name),
            None => small::remove(self.record, name),
        }
    }

    /// Shows `allow` what [`Hash::get`] would, and changes the deadline if it agrees and there is
    /// such a field.
    #[inline]
    pub fn set_deadline(
        &mut self,
        name: &[u8],
        deadline: Option<u64>,
        allow: impl FnOnce(Option<(Element, Option<u64>)>) -> bool,
    ) {
        match self.large() {
            Some(hash) => hash.set_deadline(name, deadline, allow),
            None => small::set_deadline(self.record, name, deadline, allow),
        }
    }

    /// Removes fields whose deadlines are before `now`, passing their names to `removed`.
    /// One call examines a bounded number of fields, which it returns: repeat it while
    /// [`Hash::due`] is before `now`.
    pub fn remove_due(&mut self, now: u64, removed: impl FnMut(&[u8])) -> usize {
        match self.large() {
            Some(hash) => hash.remove_due(now, removed),
            None => small::remove_due(self.record, now, removed),
        }
    }

    #[inline]
    fn large(&mut self) -> Option<&mut LargeHash> {
        match self.record.large_mut()? {
            Large::Hash(hash) => Some(hash),
            _ => unreachable!("the record holds a hash"),
        }
    }

    #[cold]
    fn enlarge(&mut self) {
        let mut large = LargeHashBuilder::default();
        for field in self.view().iter() {
            large.push(&field.name.text(), field.value, field.deadline);
        }
        self.record.set_large(Large::Hash(large.finish()));
    }
}
