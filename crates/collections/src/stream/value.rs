//! How one name or value is coded inside a block.
//!
//! A block's compression removes what entries have in common, but does nothing for numbers
//! and random identifiers, which make up much of a typical event. Those are packed here. A tag
//! byte tells the kind and the size, and every kind decodes to exactly the bytes it was given.

use crate::hex;

const SHORT_MAX: usize = 127;
/// Lower-case hexadecimal, two digits to a byte; the tag counts the bytes.
const HEX: u8 = 128;
/// Letters, digits, `-` and `_`, four to three bytes; the tag counts the characters.
const TOKEN: u8 = 160;
/// A canonical unsigned decimal; the tag counts its little-endian bytes.
const NUMBER: u8 = 224;
/// A decimal with a sign or a point; the tag counts the digits after the point, and a varint
/// holds all the digits and the sign.
const DECIMAL: u8 = 233;
const DECIMAL_MAX_LENGTH: usize = 18;
const UUID: u8 = 254;
const LONG: u8 = 255;

/// Shorter text is mostly words that repeat, and longer text is mostly documents.
const PACKED_LENGTHS: std::ops::RangeInclusive<usize> = 16..=PACKED_MAX;
const PACKED_MAX: usize = 64;

const SYMBOLS: &[u8; 64] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
const CODES: [u8; 256] = {
    let mut codes = [u8::MAX; 256];
    let mut code = 0;
    while code < SYMBOLS.len() {
        codes[SYMBOLS[code] as usize] = code as u8;
        code += 1;
    }
    codes
};

/// Room for the text of any packed value.
pub struct Scratch([u8; PACKED_MAX], itoa::Buffer);

impl Scratch {
    pub fn new() -> Self {
        Self([0; PACKED_MAX], itoa::Buffer::new())
    }
}

pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn take_varint(input: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = take(input, 1)[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

#[inline]
fn take<'a>(input: &mut &'a [u8], length: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(length);
    *input = rest;
    taken
}

pub fn put_name(out: &mut Vec<u8>, name: &[u8]) {
    put_varint(out, name.len() as u64);
    out.extend_from_slice(name);
}

#[inline]
pub fn take_name<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let length = take_varint(input) as usize;
    take(input, length)
}

/// The number that `text` spells, if it has no sign or leading zero and at most 19 digits.
pub fn canonical_number(text: &[u8]) -> Option<u64> {
    if !matches!(text, [b'0'] | [b'1'..=b'9', ..]) || text.len() > 19 {
        return None;
    }
    append_digits(0, text)
}

fn append_digits(number: u64, digits: &[u8]) -> Option<u64> {
    digits.iter().try_fold(number, |number, digit| {
        digit.is_ascii_digit().then(|| number * 10 + u64::from(digit - b'0'))
    })
}

/// The digits of `text` above its sign bit, and how many of them follow the point.
fn canonical_decimal(text: &[u8]) -> Option<(u64, u8)> {
    if text.len() > DECIMAL_MAX_LENGTH {
        return None;
    }
    let magnitude = text.strip_prefix(b"-").unwrap_or(text);
    let point = magnitude.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(magnitude.len());
    let fraction = match &magnitude[point..] {
        [] => &[],
        [b'.', fraction @ ..] if !fraction.is_empty() => fraction,
        _ => return None,
    };
    let digits = append_digits(canonical_number(&magnitude[..point])?, fraction)?;
    Some((digits << 1 | u64::from(magnitude.len() < text.len()), fraction.len() as u8))
}

fn take_decimal<'a>(input: &mut &[u8], scale: usize, text: &'a mut [u8]) -> &'a [u8] {
    let coded = take_varint(input);
    let (mut digits, mut count, mut start) = (coded >> 1, 0, text.len());
    let mut prepend = |byte| {
        start -= 1;
        text[start] = byte;
    };
    while digits != 0 || count <= scale {
        prepend(b'0' + (digits % 10) as u8);
        (digits, count) = (digits / 10, count + 1);
        if count == scale {
            prepend(b'.');
        }
    }
    if coded & 1 == 1 {
        prepend(b'-');
    }
    &text[start..]
}

pub fn put_value(out: &mut Vec<u8>, value: &[u8]) {
    if let Some(number) = canonical_number(value) {
        let size = 8 - number.leading_zeros() as usize / 8;
        out.push(NUMBER + size as u8);
        out.extend_from_slice(&number.to_le_bytes()[..size]);
    } else if let Some((digits, scale)) = canonical_decimal(value) {
        out.push(DECIMAL + scale);
        put_varint(out, digits);
    } else if value.len() > SHORT_MAX {
        out.push(LONG);
        put_name(out, value);
    } else if !(PACKED_LENGTHS.contains(&value.len()) && put_packed(out, value)) {
        out.push(value.len() as u8);
        out.extend_from_slice(value);
    }
}

fn code(symbol: u8) -> u8 {
    CODES[usize::from(symbol)]
}

fn put_packed(out: &mut Vec<u8>, text: &[u8]) -> bool {
    let mut room = [0; PACKED_MAX / 2];
    if let Some(bytes) = hex::pack(text, &mut room) {
        out.push(HEX + (bytes.len() - 1) as u8);
        out.extend_from_slice(bytes);
    } else if let Some(bytes) = hex::pack_uuid(text, &mut room) {
        out.push(UUID);
        out.extend_from_slice(bytes);
    } else if text.iter().any(|&symbol| code(symbol) == u8::MAX) {
        return false;
    } else {
        out.push(TOKEN + (text.len() - 1) as u8);
        let (groups, rest) = text.as_chunks::<4>();
        for group in groups {
            let bits = group.iter().fold(0, |bits, &symbol| bits << 6 | u32::from(code(symbol)));
            out.extend_from_slice(&bits.to_le_bytes()[..3]);
        }
        out.extend_from_slice(rest);
    }
    true
}

#[inline]
pub fn take_value<'a: 'b, 'b>(input: &mut &'a [u8], scratch: &'b mut Scratch) -> &'b [u8] {
    let Scratch(text, digits) = scratch;
    match take(input, 1)[0] {
        length @ ..HEX => take(input, length.into()),
        tag @ HEX..TOKEN => {
            let length = hex::unpack(take(input, usize::from(tag - HEX + 1)), text);
            &text[..length]
        }
        tag @ TOKEN..NUMBER => {
            let text = &mut text[..usize::from(tag - TOKEN + 1)];
            let (groups, rest) = text.as_chunks_mut::<4>();
            let packed = take(input, groups.len() * 3).as_chunks().0;
            for (group, &[low, middle, high]) in groups.iter_mut().zip(packed) {
                let bits = u32::from_le_bytes([low, middle, high, 0]) as usize;
                let symbol = |shift: u32| SYMBOLS[bits >> shift & 63];
                *group = [symbol(18), symbol(12), symbol(6), symbol(0)];
            }
            rest.copy_from_slice(take(input, rest.len()));
            text
        }
        tag @ NUMBER..DECIMAL => {
            let bytes = take(input, usize::from(tag - NUMBER));
            let number = bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
            digits.format(number).as_bytes()
        }
        tag @ DECIMAL..UUID => take_decimal(input, usize::from(tag - DECIMAL), text),
        UUID => {
            let length = hex::unpack_uuid(take(input, hex::UUID_BYTES), text);
            &text[..length]
        }
        LONG => take_name(input),
    }
}
