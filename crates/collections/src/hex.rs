//! Random identifiers in half their bytes: lower-case hexadecimal, plain or spelled as a UUID.

use std::ops::Range;

pub(crate) const UUID_LENGTH: usize = 36;
pub(crate) const UUID_BYTES: usize = 16;
const UUID_GROUPS: [Range<usize>; 5] = [0..8, 9..13, 14..18, 19..23, 24..36];

const DIGITS: &[u8; 16] = b"0123456789abcdef";
const NOT_A_DIGIT: u8 = 16;

static VALUES: [u8; 256] = {
    let mut values = [NOT_A_DIGIT; 256];
    let mut value = 0;
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = value as u8;
        value += 1;
    }
    values
};

static PAIRS: [[u8; 2]; 256] = {
    let mut pairs = [[0; 2]; 256];
    let mut byte = 0;
    while byte < pairs.len() {
        pairs[byte] = [DIGITS[byte / 16], DIGITS[byte % 16]];
        byte += 1;
    }
    pairs
};

#[inline]
pub(crate) fn is_digit(byte: u8) -> bool {
    VALUES[usize::from(byte)] != NOT_A_DIGIT
}

/// The bytes that `text` spells, if it is pairs of digits that fit in `room`.
#[inline]
pub(crate) fn pack<'a>(text: &[u8], room: &'a mut [u8]) -> Option<&'a [u8]> {
    let (pairs, []) = text.as_chunks::<2>() else { return None };
    let bytes = room.get_mut(..pairs.len())?;
    for (byte, pair) in bytes.iter_mut().zip(pairs) {
        let [high, low] = pair.map(|digit| VALUES[usize::from(digit)]);
        if high | low >= NOT_A_DIGIT {
            return None;
        }
        *byte = high << 4 | low;
    }
    Some(bytes)
}

/// Spells `bytes` at the start of `text`, and returns the length of that.
#[inline]
pub(crate) fn unpack(bytes: &[u8], text: &mut [u8]) -> usize {
    for (pair, byte) in text[..2 * bytes.len()].as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = PAIRS[usize::from(*byte)];
    }
    2 * bytes.len()
}

/// Like [`pack`], for a UUID.
#[inline]
pub(crate) fn pack_uuid<'a>(text: &[u8], room: &'a mut [u8]) -> Option<&'a [u8]> {
    let text: &[u8; UUID_LENGTH] = text.try_into().ok()?;
    let mut at = 0;
    for group in UUID_GROUPS {
        if text.get(group.end).is_some_and(|&next| next != b'-') {
            return None;
        }
        at += pack(&text[group], &mut room[at..])?.len();
    }
    Some(&room[..UUID_BYTES])
}

/// Like [`unpack`], for a UUID.
#[inline]
pub(crate) fn unpack_uuid(bytes: &[u8], text: &mut [u8]) -> usize {
    text[..UUID_LENGTH].fill(b'-');
    let mut at = 0;
    for group in UUID_GROUPS {
        at += unpack(&bytes[at..][..group.len() / 2], &mut text[group]) / 2;
    }
    UUID_LENGTH
}
