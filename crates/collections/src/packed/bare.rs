//! An element whose length is kept elsewhere, so that text needs no tag at all.
//!
//! The bytes that never start UTF-8 text mark the other forms:
//!
//! | First byte | Element |
//! |---|---|
//! | `80..=9F` | An integer's low five bits, with the others in the bytes that follow |
//! | `A0` | Text that itself starts with a mark |
//! | `A1..=BF` | Left to the caller |

use std::ops::RangeInclusive;

use super::{Element, Form, append_parts, read_signed, signed_width, write_number};
use crate::short;

const INTEGER: u8 = 0x80;
const INTEGER_BITS: u32 = 5;
const ESCAPE: u8 = INTEGER + (1 << INTEGER_BITS);
pub(crate) const FIRST_FREE_MARK: u8 = ESCAPE + 1;
const MARKS: RangeInclusive<u8> = INTEGER..=0xBF;

/// An element ready to be written.
#[derive(Clone, Copy)]
pub(crate) struct Bare<'a> {
    mark: u8,
    /// The length of the mark and the number together.
    head_bytes: u8,
    number: u64,
    text: &'a [u8],
}

impl<'a> Bare<'a> {
    #[inline]
    pub(crate) fn new(element: Element<'a>) -> Self {
        match element.0 {
            Form::Text(text) => Self::text(text),
            Form::Integer(value) => {
                let high = value >> INTEGER_BITS;
                let width = if high == 0 { 0 } else { signed_width(high) as u8 };
                let mark = INTEGER + value as u8 % (1 << INTEGER_BITS);
                Self { mark, head_bytes: 1 + width, number: high as u64, text: &[] }
            }
        }
    }

    /// Keeps `text` as it is, even if it spells a number.
    #[inline]
    pub(crate) fn text(text: &'a [u8]) -> Self {
        let escaped = text.first().is_some_and(|first| MARKS.contains(first));
        Self { mark: ESCAPE, head_bytes: escaped.into(), number: 0, text }
    }

    /// A form of the caller's own, which [`read`] must not be given.
    #[inline]
    pub(crate) fn marked(mark: u8, bytes: &'a [u8]) -> Self {
        debug_assert!(mark >= FIRST_FREE_MARK && MARKS.contains(&mark));
        Self { mark, head_bytes: 1, number: 0, text: bytes }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        usize::from(self.head_bytes) + self.text.len()
    }

    #[inline(always)]
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        append_parts(out, self.mark, self.number, self.head_bytes.into(), self.text);
    }

    /// Fills `out`, which is exactly [`Self::size`] bytes long.
    #[inline]
    pub(crate) fn write(&self, out: &mut [u8]) {
        let (head, text) = out.split_at_mut(self.head_bytes.into());
        if let [mark, number @ ..] = head {
            *mark = self.mark;
            write_number(self.number, number);
        }
        short::copy(text, self.text);
    }
}

/// The element in `bytes`, if it is stored as text.
#[inline(always)]
pub(crate) fn as_text(bytes: &[u8]) -> Option<&[u8]> {
    match bytes {
        [first, text @ ..] if MARKS.contains(first) => (*first == ESCAPE).then_some(text),
        text => Some(text),
    }
}

#[inline]
pub(crate) fn read(bytes: &[u8]) -> Element<'_> {
    Element(match bytes {
        [mark @ INTEGER..ESCAPE, high @ ..] => {
            let high = if high.is_empty() { 0 } else { read_signed(high) };
            Form::Integer(high << INTEGER_BITS | i64::from(mark - INTEGER))
        }
        [ESCAPE, text @ ..] | text => Form::Text(text),
    })
}
