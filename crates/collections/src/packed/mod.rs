//! Strings and integers packed end to end, for small collections and the blocks of a list.
//!
//! An element starts with one tag byte, which for most elements is all the overhead:
//!
//! | Tag | Element |
//! |---|---|
//! | `00..=7F` | Text of that many bytes |
//! | `80..=E3` | An integer from 0 to 99 |
//! | `E4..=F3` | An integer from 0 to 4,095, whose low byte follows |
//! | `F4..=FB` | An integer in the next 1 to 8 bytes |
//! | `FC..=FF` | Text whose length is in the next 1, 2, 4 or 8 bytes |
//!
//! Lists are also read backwards, so they store the tags differently (see [`linked`]).
//! The format never leaves memory, and decoding trusts it.

pub(crate) mod bare;
mod element;
pub(crate) mod linked;
mod seen;

use std::ops::Range;

use element::Form;
pub use element::{Element, Text};
pub(crate) use seen::Seen;

use crate::{Record, short};

const TINY: u8 = 0x80;
const SHORT: u8 = 0xE4;
const WIDE: u8 = 0xF4;
const LONG: u8 = 0xFC;

/// The room that a builder starts with.
pub(crate) const USUAL_BYTES: usize = 8 << 10;

const TINY_COUNT: i64 = (SHORT - TINY) as i64;
/// How many integers, counted from zero, have an encoding of their own.
pub(crate) const SHORT_COUNT: usize = (WIDE - SHORT) as usize * 256;

/// An element ready to be written.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    tag: u8,
    /// The length of `number` in bytes.
    width: u8,
    number: u64,
    text: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline]
    pub(crate) fn new(element: Element<'a>) -> Self {
        match element.0 {
            Form::Text(text) => Self::text(text),
            Form::Integer(value) => Self::integer(value),
        }
    }

    /// Passes the encoding of `element` to `write`, which is compiled apart for short text, where
    /// nearly all that it asks is known beforehand. It should be marked `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn with<R>(element: Element<'a>, write: impl FnOnce(Self) -> R) -> R {
        match element.0 {
            Form::Text(text) if text.len() < TINY.into() => write(Self::text(text)),
            _ => write(Self::new(element)),
        }
    }

    #[inline]
    pub(crate) fn integer(value: i64) -> Self {
        let (tag, width) = if (0..TINY_COUNT).contains(&value) {
            (TINY + value as u8, 0)
        } else if (0..SHORT_COUNT as i64).contains(&value) {
            (SHORT + (value >> 8) as u8, 1)
        } else {
            return Self::wide_integer(value);
        };
        Self { tag, width, number: value as u64, text: &[] }
    }

    /// Avoids the two shortest forms, which leaves them free to mean something else.
    #[inline]
    pub(crate) fn wide_integer(value: i64) -> Self {
        let width = signed_width(value) as u8;
        Self { tag: WIDE + width - 1, width, number: value as u64, text: &[] }
    }

    /// Keeps `text` as it is, even if it spells a number.
    #[inline(always)]
    pub(crate) fn text(text: &'a [u8]) -> Self {
        let number = text.len() as u64;
        let (tag, width) = match number {
            0..0x80 => (number as u8, 0),
            0x80..0x100 => (LONG, 1),
            0x100..0x1_0000 => (LONG + 1, 2),
            0x1_0000..0x1_0000_0000 => (LONG + 2, 4),
            _ => (LONG + 3, 8),
        };
        Self { tag, width, number, text }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        1 + usize::from(self.width) + self.text.len()
    }

    /// Fills the start of `out` and returns the rest.
    #[inline(always)]
    pub(crate) fn write<'b>(&self, out: &'b mut [u8]) -> &'b mut [u8] {
        let (own, rest) = out.split_at_mut(self.size());
        let (head, text) = own.split_at_mut(1 + usize::from(self.width));
        head[0] = self.tag;
        write_number(self.number, &mut head[1..]);
        short::copy(text, self.text);
        rest
    }

    #[inline(always)]
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        append_parts(out, self.tag, self.number, 1 + usize::from(self.width), self.text);
    }

    #[inline]
    pub(crate) fn has_tag_of(&self, bytes: &[u8]) -> bool {
        bytes[0] == self.tag
    }

    /// Whether `bytes` starts with this element, encoded the same way.
    #[inline(always)]
    pub(crate) fn starts(&self, bytes: &[u8]) -> bool {
        if !self.has_tag_of(bytes) {
            return false;
        }
        let width = usize::from(self.width);
        let (number, text) = bytes[1..].split_at(width);
        // Names in one collection tend to share their start and differ at the end.
        number.iter().zip(self.number.to_le_bytes()).all(|(a, b)| *a == b)
            && match self.text.last_chunk::<4>() {
                Some(end) => text[..self.text.len()].last_chunk() == Some(end),
                None => self.text.last().is_none_or(|last| *last == text[self.text.len() - 1]),
            }
            && (self.text.is_empty() || text.starts_with(self.text))
    }
}

/// The size of each element by its tag; zero where the tag does not tell.
static SIZES: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut tag = 0;
    while tag < LONG {
        sizes[tag as usize] = match tag {
            0..TINY => 1 + tag,
            TINY..SHORT => 1,
            SHORT..WIDE => 2,
            _ => 2 + tag - WIDE,
        };
        tag += 1;
    }
    sizes
};

/// The size of the element that starts `bytes`.
#[inline]
pub(crate) fn size(bytes: &[u8]) -> usize {
    match bytes[0] {
        tag @ 0..TINY => 1 + usize::from(tag),
        LONG.. => long_text(bytes).end,
        tag => short_size(tag),
    }
}

/// The size of an element that is not long text.
#[inline(always)]
fn short_size(tag: u8) -> usize {
    if tag < TINY { 1 + usize::from(tag) } else { usize::from(SIZES[usize::from(tag)]) }
}

/// Whether an element with this `tag` is sure to take `size` bytes.
#[inline]
pub(crate) fn tag_has_size(tag: u8, size: usize) -> bool {
    usize::from(SIZES[usize::from(tag)]) == size
}

/// Takes the element that starts `bytes`.
#[inline(always)]
pub(crate) fn read<'a>(bytes: &mut &'a [u8]) -> Element<'a> {
    let (own, rest) = bytes.split_at(size(bytes));
    *bytes = rest;
    match own[0] {
        tag @ ..LONG => read_short(tag, &own[1..]),
        LONG.. => Element(Form::Text(&own[long_text(own)])),
    }
}

/// An element that is not long text, given what follows its tag.
#[inline(always)]
fn read_short(tag: u8, body: &[u8]) -> Element<'_> {
    Element(match tag {
        0..TINY => Form::Text(body),
        TINY..SHORT => Form::Integer(i64::from(tag - TINY)),
        SHORT..WIDE => Form::Integer(i64::from(tag - SHORT) << 8 | i64::from(body[0])),
        WIDE.. => Form::Integer(read_signed(body)),
    })
}

/// Takes an element that was written with [`Encoded::text`].
#[inline]
pub(crate) fn read_text<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let text = match bytes[0] {
        len @ 0..TINY => 1..1 + usize::from(len),
        _ => long_text(bytes),
    };
    let (own, rest) = bytes.split_at(text.end);
    *bytes = rest;
    &own[text.start..]
}

/// Takes an element that was written with [`Encoded::integer`].
#[inline(always)]
pub(crate) fn read_integer(bytes: &mut &[u8]) -> i64 {
    let (tag, body);
    match bytes[0] {
        TINY..SHORT => (tag, body, *bytes) = (bytes[0], &[][..], &bytes[1..]),
        SHORT..WIDE => (tag, body, *bytes) = (bytes[0], &bytes[1..2], &bytes[2..]),
        _ => return read_wide_integer(bytes),
    }
    read_short(tag, body).integer().expect("the tag is an integer's")
}

#[inline(never)]
fn read_wide_integer(bytes: &mut &[u8]) -> i64 {
    read(bytes).integer().expect("an integer was written here")
}

/// Whether `bytes` starts with one of the forms that [`Encoded::wide_integer`] avoids.
#[inline]
pub(crate) fn is_short_integer(bytes: &[u8]) -> bool {
    (TINY..WIDE).contains(&bytes[0])
}

/// Adds `element` to the end of `out`.
#[inline(always)]
pub(crate) fn append(element: Element, out: &mut Vec<u8>) {
    Encoded::with(
        element,
        #[inline(always)]
        |element| element.append_to(out),
    );
}

/// Replaces `range` of a record's payload with `elements`.
#[inline]
pub(crate) fn splice(record: &mut Record, range: Range<usize>, elements: &[Encoded]) {
    let mut out = record.reshape(range, elements.iter().map(Encoded::size).sum());
    for element in elements {
        out = element.write(out);
    }
}

/// How big a hash or set may grow and stay packed.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub entries: usize,
    /// Longer elements are packed only while the whole payload is cheap to move.
    pub element_bytes: usize,
}

impl Packing {
    const CHEAP_BYTES: usize = 4096;
    const MAX_BYTES: usize = 1 << 30;

    /// Whether `payload` bytes may take in an element of `text` bytes.
    #[inline]
    pub(crate) fn has_room(self, payload: usize, text: usize) -> bool {
        payload + text
            <= if text <= self.element_bytes { Self::MAX_BYTES } else { Self::CHEAP_BYTES }
    }
}

fn long_width(tag: u8) -> usize {
    1 << (tag - LONG)
}

/// Where the text of a long element lies.
fn long_text(bytes: &[u8]) -> Range<usize> {
    let start = 1 + long_width(bytes[0]);
    start..start + read_number(&bytes[1..start]) as usize
}

/// The fewest bytes that hold `value` in two's complement.
#[inline]
pub(crate) fn signed_width(value: i64) -> usize {
    (64 - (value ^ (value >> 63)).leading_zeros() as usize) / 8 + 1
}

// The loops below beat `copy_from_slice`, which calls memcpy for a length it cannot foresee.

#[inline]
pub(crate) fn write_number(mut number: u64, out: &mut [u8]) {
    for byte in out {
        *byte = number as u8;
        number >>= 8;
    }
}

/// Adds the first `head_bytes` of `tag` and `number` together, and then `text`.
#[inline(always)]
fn append_parts(out: &mut Vec<u8>, tag: u8, number: u64, head_bytes: usize, text: &[u8]) {
    if head_bytes <= 1 {
        return short::append(out, [tag], head_bytes, text);
    }
    let head = u128::from(number) << 8 | u128::from(tag);
    short::append(out, head.to_le_bytes(), head_bytes, text);
}

#[inline(always)]
pub(crate) fn append_number(number: u64, width: usize, out: &mut Vec<u8>) {
    short::append(out, number.to_le_bytes(), width, &[]);
}

#[inline]
fn read_number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[inline]
pub(crate) fn read_signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len();
    let number = match bytes.first_chunk().zip(bytes.last_chunk()) {
        Some((low, high)) => {
            u64::from(u32::from_le_bytes(*low))
                | u64::from(u32::from_le_bytes(*high)) << (32 - unused)
        }
        None => read_number(bytes),
    };
    (number << unused) as i64 >> unused
}

#[cfg(test)]
pub(crate) mod tests;
