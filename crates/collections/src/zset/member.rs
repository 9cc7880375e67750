//! How a member is stored beside its score.
//!
//! Members of leaderboards and sliding logs are mostly numbers and random identifiers, which
//! take half their length or less here. Every form reads back as the text that it was given.

use std::cmp::Ordering;

use super::Entry;
use crate::packed::bare::{self, Bare, FIRST_FREE_MARK};
use crate::table::same_bytes;
use crate::{Element, Text, hex, short};

const HEX: u8 = FIRST_FREE_MARK;
const UUID: u8 = HEX + 1;
/// The member spells its own score, as in a log of times or an index of identifiers.
const SCORE: u8 = UUID + 1;

/// Shorter members that look hexadecimal are mostly words, and would save little.
const MIN_HEX_LENGTH: usize = 8;

/// Room for the bytes of a packed identifier.
pub(super) type Scratch = [u8; Text::MAX_SPELLED_BYTES / 2];

#[inline(always)]
pub(super) fn encode<'a>(member: &'a [u8], score: f64, scratch: &'a mut Scratch) -> Bare<'a> {
    let element = Element::from(member);
    if let Some(number) = element.integer() {
        return if number == score as i64 { Bare::marked(SCORE, &[]) } else { Bare::new(element) };
    }
    if member.len() >= MIN_HEX_LENGTH && hex::is_digit(member[0]) {
        if let Some(len) = hex::pack(member, scratch).map(<[u8]>::len) {
            return Bare::marked(HEX, &scratch[..len]);
        }
        if let Some(bytes) = hex::pack_uuid(member, scratch) {
            return Bare::marked(UUID, bytes);
        }
    }
    Bare::text(member)
}

/// An entry as it is stored. Searches compare these, and decode a member only if scores tie.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub bytes: &'a [u8],
    pub score: f64,
}

impl<'a> Stored<'a> {
    #[inline(always)]
    pub fn member(self) -> Text<'a> {
        match bare::as_text(self.bytes) {
            Some(text) => text.into(),
            None => Text::spell(|room| self.spell(room)),
        }
    }

    #[inline(always)]
    pub fn with_member<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let mut room;
        read(match bare::as_text(self.bytes) {
            Some(text) => text,
            None => {
                room = [0; Text::MAX_SPELLED_BYTES];
                let len = self.spell(&mut room);
                &room[..len]
            }
        })
    }

    /// Writes a member that is not stored as text, and returns its length.
    #[inline(never)]
    fn spell(self, room: &mut [u8]) -> usize {
        match self.bytes {
            [HEX, bytes @ ..] => hex::unpack(bytes, room),
            [UUID, bytes @ ..] => hex::unpack_uuid(bytes, room),
            [SCORE] => Text::write_integer(self.score as i64, room),
            bytes => {
                Text::write_integer(bare::read(bytes).integer().expect("it is not text"), room)
            }
        }
    }

    #[inline(always)]
    pub fn entry(self) -> Entry<'a> {
        Entry { member: self.member(), score: self.score }
    }

    #[inline(always)]
    pub fn is(self, member: &[u8]) -> bool {
        self.with_member(|own| same_bytes(own, member))
    }

    /// Whether this comes before `other` in a set.
    #[inline(always)]
    pub fn precedes(self, other: Given) -> bool {
        if self.score == other.score {
            self.with_member(|member| member < other.member)
        } else {
            self.score < other.score
        }
    }

    /// Whether this comes after `other` in a set.
    #[inline(always)]
    pub fn follows(self, other: Given) -> bool {
        if self.score == other.score {
            self.with_member(|member| member > other.member)
        } else {
            self.score > other.score
        }
    }
}

/// An entry on its way into a set.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    pub member: &'a [u8],
    pub score: f64,
}

impl Given<'_> {
    #[inline(always)]
    pub fn order(self, other: Self) -> Ordering {
        let by_score = self.score.partial_cmp(&other.score).expect("scores are ordered");
        if by_score.is_eq() { short::compare(self.member, other.member) } else { by_score }
    }
}
