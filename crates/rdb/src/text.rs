//! A decoded string, which borrows from the input whenever it can.

use std::ops::Deref;

/// The bytes of a key, member or value.
#[derive(Debug, Clone)]
pub(crate) struct Text<'a>(Source<'a>);

#[derive(Debug, Clone)]
enum Source<'a> {
    Input(&'a [u8]),
    Digits { buffer: [u8; 20], len: u8 },
    Inflated(Vec<u8>),
}

impl<'a> From<&'a [u8]> for Text<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self(Source::Input(bytes))
    }
}

impl From<Vec<u8>> for Text<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Source::Inflated(bytes))
    }
}

impl From<i64> for Text<'_> {
    fn from(number: i64) -> Self {
        let mut formatter = itoa::Buffer::new();
        let digits = formatter.format(number).as_bytes();
        let mut buffer = [0; 20];
        buffer[..digits.len()].copy_from_slice(digits);
        Self(Source::Digits { buffer, len: digits.len() as u8 })
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Source::Input(bytes) => bytes,
            Source::Digits { buffer, len } => &buffer[..usize::from(*len)],
            Source::Inflated(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Text<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
