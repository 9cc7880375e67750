//! Sets, in three forms that show members in the order Redis does.
//!
//! | First byte of the payload | What follows |
//! |---|---|
//! | 1 to 8 | Up to 512 integers of that width, ascending |
//! | 8 + n | n packed members, up to 128, in the order they were added |
//!
//! Any other set is a [`LargeSet`].

mod builder;
mod integers;
mod large;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrayvec::ArrayVec;
pub use builder::SetBuilder;
use either::Either;
use integers::Integers;
pub use large::LargeSet;
use large::LargeSetBuilder;

use crate::packed::{self, Encoded, Packing};
use crate::{Contents, Element, Kind, Large, Record, SIFTED_AT_ONCE};

const MAX_INTEGERS: usize = 512;
const MIXED: Packing = Packing { entries: 128, element_bytes: 64 };
const MAX_WIDTH: u8 = 8;

/// Reads a set.
#[derive(Clone, Copy)]
pub struct Set<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Integers(Integers<'a>),
    Mixed(Mixed<'a>),
    Large(&'a LargeSet),
}

#[derive(Clone, Copy)]
struct Mixed<'a> {
    len: usize,
    payload: &'a [u8],
}

impl<'a> Mixed<'a> {
    #[inline]
    fn new(payload: &'a [u8]) -> Self {
        Self { len: usize::from(payload[0] - MAX_WIDTH), payload }
    }

    #[inline]
    fn has_room(self, member: Element) -> bool {
        self.len < MIXED.entries && MIXED.has_room(self.payload.len(), member.borrowed_bytes())
    }

    #[inline]
    fn iter(self) -> impl Iterator<Item = Element<'a>> + Clone {
        let mut rest = &self.payload[1..];
        (0..self.len).map(move |_| packed::read(&mut rest))
    }

    /// Where each member is in the payload.
    #[inline]
    fn places(self) -> impl Iterator<Item = Range<usize>> + Clone {
        (0..self.len).scan(1, move |at, _| {
            let start = *at;
            *at += packed::size(&self.payload[start..]);
            Some(start..*at)
        })
    }

    #[inline]
    fn find(self, member: Element) -> Option<Range<usize>> {
        let member = Encoded::new(member);
        self.places().find(|place| member.starts(&self.payload[place.start..]))
    }

    #[inline]
    fn read(self, place: Range<usize>) -> Element<'a> {
        packed::read(&mut &self.payload[place])
    }
}

impl<'a> Set<'a> {
    /// `record` holds a set.
    #[inline]
    pub fn new(record: &'a Record) -> Self {
        debug_assert_eq!(record.kind(), Kind::Set);
        Self(match record.contents() {
            Contents::Packed(payload @ &[header, ..]) if header > MAX_WIDTH => {
                Form::Mixed(Mixed::new(payload))
            }
            Contents::Packed(payload) => Form::Integers(Integers::new(payload)),
            Contents::Large(Large::Set(set)) => Form::Large(set),
            Contents::Large(_) => unreachable!("the record holds a set"),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Integers(set) => set.len(),
            Form::Mixed(set) => set.len,
            Form::Large(set) => set.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether the set is in the form that holds only integers, ascending.
    pub fn is_sorted_integers(self) -> bool {
        matches!(self.0, Form::Integers(_))
    }

    #[inline]
    pub fn contains(self, member: Element) -> bool {
        match self.0 {
            Form::Integers(set) => member.integer().is_some_and(|n| set.search(n).is_ok()),
            Form::Mixed(set) => set.find(member).is_some(),
            Form::Large(set) => set.contains(member),
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Element<'a>> + Clone {
        match self.0 {
            Form::Integers(set) => Either::Left(set.iter().map(Element::from)),
            Form::Mixed(set) => Either::Right(Either::Left(set.iter())),
            Form::Large(set) => Either::Right(Either::Right(set.iter())),
        }
    }

    /// Keeps those `members` that are in this set, or else those that are not. That is quicker than
    /// asking about each in turn, most of all for ascending integers.
    pub fn sift(self, members: &mut Vec<Element>, present: bool) {
        let mut found = [false; SIFTED_AT_ONCE];
        let found = &mut found[..members.len()];
        match self.0 {
            Form::Integers(set) => {
                let mut next = 0;
                for (found, member) in found.iter_mut().zip(&*members) {
                    let Some(number) = member.integer() else { continue };
                    let place = set.search_near(next, number);
                    (*found, next) =
                        (place.is_ok(), place.map_or_else(|index| index, |index| index + 1));
                }
            }
            Form::Mixed(set) => {
                for (found, &member) in found.iter_mut().zip(&*members) {
                    *found = set.find(member).is_some();
                }
            }
            Form::Large(set) => set.find_each(members, found),
        }
        // Unlike `retain`, this has no branch on what was found.
        let (all, mut kept) = (&mut members[..], 0);
        for (index, &found) in found.iter().enumerate() {
            all[kept] = all[index];
            kept += usize::from(found == present);
        }
        members.truncate(kept);
    }

    /// Visits about `count` members from `cursor`, or all of a packed set, and returns the next
    /// cursor, which is 0 at the end.
    pub fn scan(self, cursor: u64, count: usize, visit: impl FnMut(Element<'a>)) -> u64 {
        if let Form::Large(set) = self.0 {
            return set.scan(cursor, count, visit);
        }
        self.iter().for_each(visit);
        0
    }

    /// A member chosen with nearly equal chances.
    pub fn random(self, rng: &mut fastrand::Rng) -> Option<Element<'a>> {
        match self.0 {
            _ if self.is_empty() => None,
            Form::Integers(set) => Some(set.get(rng.usize(..set.len())).into()),
            Form::Mixed(set) => set.places().nth(rng.usize(..set.len)).map(|place| set.read(place)),
            Form::Large(set) => set.random(rng),
        }
    }
}

/// Changes a set.
pub struct SetMut<'a>(&'a mut Record);

impl<'a> SetMut<'a> {
    /// `record` holds a set.
    #[inline]
    pub fn new(record: &'a mut Record) -> Self {
        Self(record)
    }

    #[inline]
    pub fn view(&self) -> Set<'_> {
        Set::new(self.0)
    }

    /// Adds a member, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, member: Element) -> bool {
        match (self.view().0, member.integer()) {
            (Form::Large(_), _) => return self.large().insert(member),
            (Form::Integers(set), Some(number)) => {
                let Err(index) = set.search(number) else { return false };
                if set.len() < MAX_INTEGERS {
                    let width = packed::signed_width(number).max(set.width());
                    if let Some(payload) = set.widened(width) {
                        self.0.set_packed(Kind::Set, &payload);
                    }
                    let at = integers::offset(width, index);
                    packed::write_number(number as u64, self.0.reshape(at..at, width));
                    return true;
                }
            }
            (Form::Integers(set), None) => {
                if set.len() < MIXED.entries && MIXED.has_room(0, member.borrowed_bytes()) {
                    let members: Vec<_> = set.iter().map(Encoded::integer).collect();
                    self.0.set_packed(Kind::Set, &[MAX_WIDTH + members.len() as u8 + 1]);
                    packed::splice(self.0, 1..1, &[Encoded::new(member)]);
                    packed::splice(self.0, 1..1, &members);
                    return true;
                }
            }
            (Form::Mixed(set), _) => {
                if set.find(member).is_some() {
                    return false;
                }
                let end = set.payload.len();
                if set.has_room(member) {
                    packed::splice(self.0, end..end, &[Encoded::new(member)]);
                    self.0.reshape(0..1, 1)[0] += 1;
                    return true;
                }
            }
        }
        self.enlarge();
        self.large().insert(member)
    }

    /// Adds members, and counts those that are new.
    #[inline]
    pub fn insert_all(&mut self, members: &[&[u8]]) -> usize {
        if members.len() < 2 || !self.view().is_empty() {
            return members.iter().filter(|&&member| self.insert(member.into())).count();
        }
        let mut builder = SetBuilder::default();
        members.iter().for_each(|&member| builder.push(member.into()));
        builder.finish(self.0);
        self.view().len()
    }

    /// Removes a member, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, member: Element) -> bool {
        let place = match self.view().0 {
            Form::Large(_) => return self.large().remove(member),
            Form::Integers(set) => {
                member.integer().and_then(|n| set.search(n).ok()).map(|index| set.place(index))
            }
            Form::Mixed(set) => set.find(member),
        };
        place.map(|place| self.cut(&[place])).is_some()
    }

    /// Removes `count` members chosen with nearly equal chances, showing each to `taken`. The set
    /// must have that many.
    #[inline]
    pub fn pop(&mut self, count: usize, rng: &mut fastrand::Rng, mut taken: impl FnMut(Element)) {
        let mut cuts = ArrayVec::<_, MAX_INTEGERS>::new();
        match self.view().0 {
            Form::Large(_) => return (0..count).for_each(|_| self.large().pop(rng, &mut taken)),
            Form::Integers(set) => choose(count, set.len(), rng, |index| {
                taken(set.get(index).into());
                cuts.push(set.place(index));
            }),
            Form::Mixed(set) => {
                let (mut places, mut passed) = (set.places(), 0);
                choose(count, set.len, rng, |index| {
                    let place = places.nth(index - passed).expect("the index is in range");
                    passed = index + 1;
                    taken(set.read(place.clone()));
                    cuts.push(place);
                });
            }
        }
        self.cut(&cuts);
    }

    /// Removes the members at `places`, which are ascending, from a packed set.
    #[inline]
    fn cut(&mut self, places: &[Range<usize>]) {
        let Some((first, last)) = places.first().zip(places.last()) else { return };
        let set = self.view();
        if set.len() == places.len() {
            return self.0.set_packed(Kind::Set, &[]);
        }
        let is_counted = !set.is_sorted_integers();
        let (payload, mut end) = (self.0.reshape(0..last.end, last.end), first.start);
        if is_counted {
            payload[0] -= places.len() as u8;
        }
        for [before, after] in places.array_windows() {
            payload.copy_within(before.end..after.start, end);
            end += after.start - before.end;
        }
        self.0.reshape(end..last.end, 0);
    }

    #[inline]
    fn large(&mut self) -> &mut LargeSet {
        match self.0.large_mut() {
            Some(Large::Set(set)) => set,
            _ => unreachable!("the record holds a large set"),
        }
    }

    #[cold]
    fn enlarge(&mut self) {
        let mut large = LargeSetBuilder::default();
        self.view().iter().for_each(|member| large.push(member));
        self.0.set_large(Large::Set(large.finish()));
    }
}

/// Visits `count` indexes of a packed set of `len` members, in ascending order. Floyd's algorithm
/// makes every subset equally likely, with one draw for each.
#[inline]
fn choose(count: usize, len: usize, rng: &mut fastrand::Rng, mut visit: impl FnMut(usize)) {
    let mut chosen = [0_u64; MAX_INTEGERS / 64];
    for last in len - count..len {
        let drawn = rng.usize(..=last);
        let index = if chosen[drawn / 64] >> (drawn % 64) & 1 == 0 { drawn } else { last };
        chosen[index / 64] |= 1 << (index % 64);
    }
    for (number, mut word) in chosen.into_iter().take(len.div_ceil(64)).enumerate() {
        while word != 0 {
            visit(64 * number + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}
