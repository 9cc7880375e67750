//! Reads RDB's primitives, lengths and strings, from bytes in memory.
//!
//! Nothing is allocated on the word of a declared length: a string is a slice
//! of the input, and a count only bounds a loop that runs out of input first.

use crate::error::{Fault, Result, ensure};
use crate::lzf;
use crate::packed::Item;
use crate::text::Text;

/// Collections keep the lengths of keys and elements in 32 bits.
pub(crate) const MAX_STRING_BYTES: u64 = 1 << 32;
pub(crate) const TOO_LONG: &str = "a string has 4 GiB or more";

#[derive(Clone)]
pub(crate) struct Cursor<'a>(&'a [u8]);

enum Stored<'a> {
    Plain(&'a [u8]),
    Integer(i32),
    Compressed { bytes: &'a [u8], len: u64 },
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let len = usize::try_from(len).map_err(|_| Fault::Truncated)?;
        self.0.split_off(..len).ok_or(Fault::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Fault::Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A little-endian two's-complement integer of 1 to 8 bytes.
    pub fn signed(&mut self, width: usize) -> Result<i64> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.take(width as u64)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * width))
    }

    /// Milliseconds since the Unix epoch.
    pub fn time_ms(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline(always)]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            0..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(Fault::Invalid("unknown length encoding")),
        }
    }

    #[inline(always)]
    fn stored(&mut self) -> Result<Stored<'a>> {
        Ok(match self.byte()? {
            len @ ..0x40 => Stored::Plain(self.take(len.into())?),
            0xc0 => Stored::Integer(i8::from_le_bytes(self.array()?).into()),
            0xc1 => Stored::Integer(i16::from_le_bytes(self.array()?).into()),
            0xc2 => Stored::Integer(i32::from_le_bytes(self.array()?)),
            0xc3 => {
                let (compressed_len, len) = (self.length()?, self.length()?);
                Stored::Compressed { bytes: self.take(compressed_len)?, len }
            }
            first => {
                let len = self.length_from(first)?;
                ensure(len < MAX_STRING_BYTES, TOO_LONG)?;
                Stored::Plain(self.take(len)?)
            }
        })
    }

    #[inline]
    pub fn string(&mut self) -> Result<Text<'a>> {
        Ok(match self.stored()? {
            Stored::Plain(bytes) => bytes.into(),
            Stored::Integer(number) => i64::from(number).into(),
            Stored::Compressed { bytes, len } => lzf::inflate(bytes, len)?.into(),
        })
    }

    /// Like [`string`](Self::string), but leaves an integer unspelled, and gives nothing that is
    /// dear to move or drop. A compressed string is left in `room`.
    #[inline(always)]
    pub fn item<'r>(&mut self, room: &'r mut Vec<u8>) -> Result<Item<'r>>
    where
        'a: 'r,
    {
        Ok(match self.stored()? {
            Stored::Plain(bytes) => Item::Bytes(bytes),
            Stored::Integer(number) => Item::Integer(number.into()),
            Stored::Compressed { bytes, len } => {
                *room = lzf::inflate(bytes, len)?;
                Item::Bytes(room)
            }
        })
    }

    #[inline]
    pub fn skip_string(&mut self) -> Result<()> {
        self.stored().map(drop)
    }

    pub fn skip_lengths(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.length().map(drop))
    }

    /// Reads a count, then calls `each` that often. `each` must consume input.
    #[inline(always)]
    pub fn repeat(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let count = self.length()?;
        // A local cursor can stay in registers.
        let mut rest = self.clone();
        for _ in 0..count {
            each(&mut rest)?;
        }
        *self = rest;
        Ok(())
    }
}
