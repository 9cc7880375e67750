//! `cmsgpack`: MessagePack, in the dialect Redis speaks, which has no binary or extension types.

use super::{define_text, return_written};
use crate::limits::MAX_NESTING;
use crate::lua::{Fault, Index, Lua, Outcome, Value, number};

/// Deeper tables are packed as nil, which is how a cycle ends.
const MAX_PACKED_NESTING: usize = 16;

pub fn push(lua: Lua<'_>) {
    lua.push_table(0, 6);
    lua.define("pack", pack);
    lua.define("unpack", |lua| unpack(lua, 0, 0));
    lua.define("unpack_one", |lua| unpack(lua, 1, lua.optional_integer_argument(2)?.unwrap_or(0)));
    lua.define("unpack_limit", |lua| {
        unpack(lua, lua.integer_argument(2)?, lua.optional_integer_argument(3)?.unwrap_or(0))
    });
    define_text(lua, "_NAME", "cmsgpack");
    define_text(lua, "_VERSION", "lua-cmsgpack 0.4.0");
}

fn pack(lua: Lua<'_>) -> Outcome {
    let count = lua.top();
    if count == 0 {
        return Err(Fault::argument(0, "MessagePack pack needs input."));
    }
    if !lua.reserve(3 * MAX_PACKED_NESTING as Index + 4) {
        return Err(Fault::argument(0, "Too many arguments for MessagePack pack."));
    }
    return_written(lua, |output| {
        (1..=count).try_for_each(|position| Packer { lua, output }.value(position, 0))
    })
}

struct Packer<'a> {
    lua: Lua<'a>,
    output: &'a mut Vec<u8>,
}

impl Packer<'_> {
    /// Writes `tag`, then the low `width` bytes of `bits`.
    fn tagged(&mut self, tag: u8, bits: u64, width: usize) {
        self.output.push(tag);
        self.output.extend_from_slice(&bits.to_be_bytes()[8 - width..]);
    }

    /// Writes a length: within `short_tag` if below `short_limit`, else in two or four bytes.
    fn header(&mut self, length: usize, short_tag: u8, short_limit: usize, wide_tag: u8) {
        match length {
            _ if length < short_limit => self.output.push(short_tag | length as u8),
            ..=0xffff => self.tagged(wide_tag, length as u64, 2),
            _ => self.tagged(wide_tag + 1, length as u64, 4),
        }
    }

    fn value(&mut self, index: Index, depth: usize) -> Result<(), Fault> {
        self.lua.spend(1)?;
        self.lua.afford(self.output.len())?;
        match self.lua.value(index) {
            Value::Boolean(truth) => self.output.push(0xc2 + u8::from(truth)),
            Value::Number(number) => self.number(number),
            Value::String(text) => {
                match text.len() {
                    length @ 32..=0xff => self.tagged(0xd9, length as u64, 1),
                    length => self.header(length, 0xa0, 32, 0xda),
                }
                self.output.extend_from_slice(text);
            }
            Value::Table if depth < MAX_PACKED_NESTING => {
                self.lua.push_copy(index);
                self.table(depth + 1)?;
                self.lua.pop(1);
            }
            _ => self.output.push(0xc0),
        }
        Ok(())
    }

    fn number(&mut self, number: f64) {
        let whole = number::truncate(number);
        if whole as f64 != number {
            return match number as f32 {
                narrow if f64::from(narrow) == number => {
                    self.tagged(0xca, narrow.to_bits().into(), 4)
                }
                _ => self.tagged(0xcb, number.to_bits(), 8),
            };
        }
        let (tag, width) = match whole {
            -32..=0x7f => (whole as u8, 0),
            0x80..=0xff => (0xcc, 1),
            0x100..=0xffff => (0xcd, 2),
            0x1_0000..=0xffff_ffff => (0xce, 4),
            0x1_0000_0000.. => (0xcf, 8),
            -0x80..-32 => (0xd0, 1),
            -0x8000..-0x80 => (0xd1, 2),
            -0x8000_0000..-0x8000 => (0xd2, 4),
            ..-0x8000_0000 => (0xd3, 8),
        };
        self.tagged(tag, whole as u64, width);
    }

    /// A table is an array when its keys are exactly 1 to n.
    fn table(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        let (mut count, mut highest) = (0, 0.0_f64);
        lua.each_entry(|| {
            count += 1;
            highest = match lua.value(-2) {
                Value::Number(key) if key >= 1.0 && key.fract() == 0.0 => highest.max(key),
                _ => f64::INFINITY,
            };
            Ok(())
        })?;
        if highest != count as f64 {
            self.header(count, 0x80, 16, 0xde);
            return lua.each_entry(|| self.value(-2, depth).and_then(|()| self.value(-1, depth)));
        }
        self.header(count, 0x90, 16, 0xdc);
        for position in 1..=count as Index {
            lua.push_element(-1, position);
            self.value(-1, depth)?;
            lua.pop(1);
        }
        Ok(())
    }
}

/// With a limit or an offset, the first result is the offset to go on from, or -1 at the end.
fn unpack(lua: Lua<'_>, limit: i64, offset: i64) -> Outcome {
    let input = lua.bytes_argument(1)?;
    let length = input.len();
    if offset < 0 || limit < 0 {
        // Redis reports the input's length as the limit.
        return Err(Fault::message(format!(
            "Invalid request to unpack with offset of {offset} and limit of {length}."
        )));
    }
    let rest = input.get(offset as usize..).ok_or_else(|| {
        Fault::message(format!("Start offset {offset} greater than input length {length}."))
    })?;
    let everything = limit == 0 && offset == 0;
    let mut unpacker = Unpacker { lua, rest };
    lua.set_top(1);
    while !unpacker.rest.is_empty() && (everything || i64::from(lua.top()) <= limit) {
        unpacker.value(0)?;
    }
    if !everything {
        let unread = unpacker.rest.len();
        lua.push_number(if unread == 0 { -1.0 } else { (length - unread) as f64 });
        lua.insert(2);
    }
    Ok(lua.top() - 1)
}

struct Unpacker<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.rest.split_off(..length).ok_or_else(|| Fault::message("Missing bytes in input."))
    }

    fn unsigned(&mut self, width: usize) -> Result<u64, Fault> {
        Ok(self.take(width)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        lua.spend(1)?;
        if depth > MAX_NESTING || !lua.reserve(3) {
            return Err(Fault::message(
                "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)",
            ));
        }
        let tag = self.take(1)?[0];
        let length = match tag {
            0x80..=0x9f => u64::from(tag & 0x0f),
            0xa0..=0xbf => u64::from(tag & 0x1f),
            0xd9 => self.unsigned(1)?,
            0xda | 0xdc | 0xde => self.unsigned(2)?,
            0xdb | 0xdd | 0xdf => self.unsigned(4)?,
            _ => return self.scalar(tag),
        } as usize;
        match tag {
            0xa0..=0xbf | 0xd9..=0xdb => lua.push_bytes(self.take(length)?),
            // Tables grow as they fill: a declared length proves nothing, and presizing would change
            // the order of `pairs` and the length of an array with holes.
            0x90..=0x9f | 0xdc | 0xdd => {
                lua.push_table(0, 0);
                for position in 1..=length {
                    self.value(depth + 1)?;
                    lua.set_element(-2, position as Index);
                }
            }
            _ => {
                lua.push_table(0, 0);
                for _ in 0..length {
                    self.value(depth + 1)?;
                    self.value(depth + 1)?;
                    lua.set_entry(-3)?;
                }
            }
        }
        Ok(())
    }

    fn scalar(&mut self, tag: u8) -> Result<(), Fault> {
        let lua = self.lua;
        match tag {
            0x00..=0x7f | 0xe0..=0xff => lua.push_number((tag as i8).into()),
            0xc0 => lua.push_nil(),
            0xc2 | 0xc3 => lua.push_boolean(tag == 0xc3),
            0xca => lua.push_number(f32::from_bits(self.unsigned(4)? as u32).into()),
            0xcb => lua.push_number(f64::from_bits(self.unsigned(8)?)),
            0xcc..=0xcf => lua.push_number(self.unsigned(1 << (tag - 0xcc))? as f64),
            0xd0..=0xd3 => {
                let width = 1 << (tag - 0xd0);
                let unused = 64 - 8 * width;
                lua.push_number(((self.unsigned(width)? << unused) as i64 >> unused) as f64);
            }
            _ => return Err(Fault::message("Bad data format in input.")),
        }
        Ok(())
    }
}
