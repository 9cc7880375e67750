//! Entry IDs as clients write and read them.

use mooli_collections::stream::StreamId;
use smallvec::SmallVec;

use super::error::StreamError;
use crate::Result;

/// Redis reads no longer word as an ID, even one padded with zeros.
const MAX_WORD_BYTES: usize = 127;

pub type Ids = SmallVec<[StreamId; 8]>;

/// An ID spelled `ms-seq`.
pub struct IdText {
    bytes: [u8; 41],
    len: u8,
}

impl IdText {
    #[inline]
    pub fn new(id: StreamId) -> Self {
        let (mut bytes, mut digits) = ([b'-'; 41], itoa::Buffer::new());
        let ms = digits.format(id.ms).as_bytes();
        bytes[..ms.len()].copy_from_slice(ms);
        let start = ms.len() + 1;
        let seq = digits.format(id.seq).as_bytes();
        bytes[start..][..seq.len()].copy_from_slice(seq);
        Self { bytes, len: (start + seq.len()) as u8 }
    }
}

impl AsRef<[u8]> for IdText {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

#[inline]
pub fn parse_number(digits: &[u8]) -> Result<u64> {
    let digits = digits.trim_ascii_start();
    let digits = digits.strip_prefix(b"+").unwrap_or(digits);
    let number = digits.iter().try_fold(0_u64, |number, byte| {
        number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    });
    Ok(number.filter(|_| !digits.is_empty()).ok_or(StreamError::BadId)?)
}

fn parse_or(word: &[u8], missing_seq: u64) -> Result<StreamId> {
    if word.len() > MAX_WORD_BYTES {
        return Err(StreamError::BadId.into());
    }
    Ok(match word.iter().position(|&byte| byte == b'-') {
        Some(dash) => StreamId::new(parse_number(&word[..dash])?, parse_number(&word[dash + 1..])?),
        None => StreamId::new(parse_number(word)?, missing_seq),
    })
}

/// Reads `ms-seq`, or `ms` for its first ID.
pub fn parse(word: &[u8]) -> Result<StreamId> {
    parse_or(word, 0)
}

pub fn parse_all(words: &[&[u8]]) -> Result<Ids> {
    let mut ids = Ids::with_capacity(words.len());
    for word in words {
        ids.push(parse(word)?);
    }
    Ok(ids)
}

/// Also reads `-` and `+`, the lowest and the highest ID.
pub fn parse_loosely(word: &[u8], missing_seq: u64) -> Result<StreamId> {
    match word {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => parse_or(word, missing_seq),
    }
}

/// The lowest ID of a range. A leading `(` leaves the named one out.
pub fn parse_start(word: &[u8]) -> Result<StreamId> {
    match word.strip_prefix(b"(") {
        Some(word) => Ok(parse(word)?.successor().ok_or(StreamError::BadBound("start"))?),
        None => parse_loosely(word, 0),
    }
}

/// The highest ID of a range. A bare time takes in all its entries.
pub fn parse_end(word: &[u8]) -> Result<StreamId> {
    match word.strip_prefix(b"(") {
        Some(word) => {
            Ok(parse_or(word, u64::MAX)?.predecessor().ok_or(StreamError::BadBound("end"))?)
        }
        None => parse_loosely(word, u64::MAX),
    }
}
