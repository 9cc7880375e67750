//! Parses one item of a snapshot, up to where a key's value begins.

use super::{STALE_AT, opcode};
use crate::cursor::Cursor;
use crate::dialect::{Encoding, Version, module_name};
use crate::error::{Fault, Result};
use crate::text::Text;

pub(super) enum Item<'a> {
    /// The key's name and value come next.
    Key(KeyHeader),
    Select(u64),
    Aux {
        name: Text<'a>,
        value: Text<'a>,
    },
    Function(Text<'a>),
    SizeHint,
    End,
}

#[derive(Default)]
pub(super) struct KeyHeader {
    pub type_byte: u8,
    pub deadline: Option<u64>,
    pub stale_at: Option<u64>,
}

impl KeyHeader {
    #[inline]
    pub fn encoding(&self, version: Version, value: &Cursor) -> Result<Encoding> {
        Encoding::of(self.type_byte, version, value)
    }
}

#[inline]
pub(super) fn next<'a>(input: &mut Cursor<'a>, version: Version) -> Result<Item<'a>> {
    let unsupported = |what: &str| Err(Fault::Unsupported(what.into()));
    Ok(match input.byte()? {
        opcode::SELECT => Item::Select(input.length()?),
        opcode::RESIZE => input.skip_lengths(2).map(|()| Item::SizeHint)?,
        opcode::AUX => match (input.string()?, input.string()?) {
            (name, value) if *name == *STALE_AT.as_bytes() => {
                let stale_at = str::from_utf8(&value).ok().and_then(|digits| digits.parse().ok());
                Item::Key(KeyHeader { stale_at, ..key_header(input.byte()?, input)? })
            }
            (name, value) => Item::Aux { name, value },
        },
        opcode::FUNCTION => Item::Function(input.string()?),
        opcode::SLOT_INFO => input.skip_lengths(3).map(|()| Item::SizeHint)?,
        opcode::END => Item::End,
        opcode::FUNCTION_PRE_RELEASE => {
            return unsupported("functions saved by a release candidate of Redis 7.0");
        }
        opcode::MODULE_AUX => {
            return unsupported(&format!("data of the module {}", module_name(input.length()?)));
        }
        opcode::KEY_META_OR_SLOT_IMPORT if version.is_valkey() => {
            return unsupported("an unfinished slot import");
        }
        first => Item::Key(key_header(first, input)?),
    })
}

#[inline]
fn key_header(mut byte: u8, input: &mut Cursor) -> Result<KeyHeader> {
    let deadline = |ms: i64| (ms != -1).then_some(ms.max(0) as u64);
    let mut header = KeyHeader::default();
    loop {
        match byte {
            opcode::DEADLINE_MS => header.deadline = deadline(input.time_ms()?),
            opcode::DEADLINE_SECONDS => header.deadline = deadline(input.signed(4)? * 1000),
            opcode::IDLE => input.skip_lengths(1)?,
            opcode::FREQUENCY => input.byte().map(drop)?,
            opcode::KEY_META_OR_SLOT_IMPORT => {
                return Err(Fault::Unsupported("a module's metadata on a key".into()));
            }
            type_byte => return Ok(KeyHeader { type_byte, ..header }),
        }
        byte = input.byte()?;
    }
}
