//! Ziplist entries, which Redis wrote until 6.2.

use super::{BROKEN, Item};
use crate::cursor::Cursor;
use crate::error::{Fault, Result, ensure};

/// One byte, or 254 and four more. Zipmaps use the same encoding.
pub(super) fn short_length(body: &mut Cursor) -> Result<u32> {
    match body.byte()? {
        255 => Err(Fault::Invalid(BROKEN)),
        254 => body.array().map(u32::from_le_bytes),
        len => Ok(len.into()),
    }
}

pub(super) fn item<'a>(body: &mut Cursor<'a>, previous_len: &mut usize) -> Result<Item<'a>> {
    let before = body.rest().len();
    ensure(short_length(body)? as usize == *previous_len, BROKEN)?;
    let item = match body.rest().first() {
        Some(0..=0x80) => {
            let len = body.length()?;
            Item::Bytes(body.take(len)?)
        }
        _ => Item::Integer(match body.byte()? {
            0xfe => body.signed(1)?,
            0xc0 => body.signed(2)?,
            0xf0 => body.signed(3)?,
            0xd0 => body.signed(4)?,
            0xe0 => body.signed(8)?,
            immediate @ 0xf1..=0xfd => (immediate - 0xf1).into(),
            _ => return Err(Fault::Invalid(BROKEN)),
        }),
    };
    *previous_len = before - body.rest().len();
    Ok(item)
}
