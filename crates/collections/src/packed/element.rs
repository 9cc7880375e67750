//! A string borrowed from a collection, which may have stored it as a number.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

/// A byte string. One that is the plain decimal form of an `i64` is always held as that number,
/// so two elements are equal exactly when their texts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element<'a>(pub(super) Form<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form<'a> {
    Text(&'a [u8]),
    Integer(i64),
}

impl<'a> Element<'a> {
    /// The number this element spells, if it spells one.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        match self.0 {
            Form::Text(_) => None,
            Form::Integer(value) => Some(value),
        }
    }

    /// The element's bytes, without allocating.
    #[inline]
    pub fn text(self) -> Text<'a> {
        match self.0 {
            Form::Text(text) => text.into(),
            Form::Integer(value) => Text::spell(|room| Text::write_integer(value, room)),
        }
    }

    /// How many bytes the element borrows: none if it is a number.
    #[inline]
    pub(crate) fn borrowed_bytes(self) -> usize {
        match self.0 {
            Form::Text(text) => text.len(),
            Form::Integer(_) => 0,
        }
    }
}

impl<'a> From<&'a [u8]> for Element<'a> {
    #[inline(always)]
    fn from(text: &'a [u8]) -> Self {
        // Most text is ruled out by its first byte.
        Self(match text {
            [b'-'..=b'9', ..] if let Some(number) = mooli_resp::parse_integer(text) => {
                Form::Integer(number)
            }
            _ => Form::Text(text),
        })
    }
}

impl From<i64> for Element<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Self(Form::Integer(value))
    }
}

/// A byte string that is borrowed from a collection, or was spelled out from a shorter form.
#[derive(Clone, Copy)]
pub struct Text<'a>(Spelling<'a>);

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Borrowed(&'a [u8]),
    Spelled { bytes: [u8; Text::MAX_SPELLED_BYTES], len: u8 },
}

impl Text<'_> {
    pub(crate) const MAX_SPELLED_BYTES: usize = crate::hex::UUID_LENGTH;

    /// `write` fills the start of the room that it is given, and returns the length of that.
    #[inline]
    pub(crate) fn spell(write: impl FnOnce(&mut [u8]) -> usize) -> Self {
        let mut bytes = [0; Text::MAX_SPELLED_BYTES];
        let len = write(&mut bytes) as u8;
        Self(Spelling::Spelled { bytes, len })
    }

    /// Writes `value` at the start of `room`, and returns the length of that.
    #[inline]
    pub(crate) fn write_integer(value: i64, room: &mut [u8]) -> usize {
        let mut buffer = itoa::Buffer::new();
        let printed = buffer.format(value).as_bytes();
        room[..printed.len()].copy_from_slice(printed);
        printed.len()
    }
}

impl<'a> From<&'a [u8]> for Text<'a> {
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        Self(Spelling::Borrowed(text))
    }
}

impl PartialEq for Text<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text<'_> {}

impl Hash for Text<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

impl AsRef<[u8]> for Text<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Spelling::Borrowed(text) => text,
            Spelling::Spelled { bytes, len } => &bytes[..usize::from(*len)],
        }
    }
}
