//! A string borrowed from a collection, which may have stored it as a number.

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
        Text(match self.0 {
            Form::Text(text) => Spelling::Borrowed(text),
            Form::Integer(value) => {
                let mut buffer = itoa::Buffer::new();
                let printed = buffer.format(value).as_bytes();
                let mut digits = [0; MAX_DIGITS];
                digits[..printed.len()].copy_from_slice(printed);
                Spelling::Digits { digits, len: printed.len() as u8 }
            }
        })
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
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        Self(mooli_resp::parse_integer(text).map_or(Form::Text(text), Form::Integer))
    }
}

impl From<i64> for Element<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Self(Form::Integer(value))
    }
}

const MAX_DIGITS: usize = "-9223372036854775808".len();

/// The bytes of an [`Element`].
#[derive(Clone, Copy)]
pub struct Text<'a>(Spelling<'a>);

#[derive(Clone, Copy)]
enum Spelling<'a> {
    Borrowed(&'a [u8]),
    Digits { digits: [u8; MAX_DIGITS], len: u8 },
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
            Spelling::Digits { digits, len } => &digits[..usize::from(*len)],
        }
    }
}
