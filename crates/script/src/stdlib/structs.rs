//! `struct`: packs values into binary records, and back, following a format string.

use super::return_written;
use crate::lua::{Fault, Lua, Outcome, number};

const MAX_INTEGER_BYTES: usize = 32;
const NATIVE_ALIGNMENT: usize = 8;

pub fn push(lua: Lua<'_>) {
    lua.push_table(0, 3);
    lua.define("pack", pack);
    lua.define("unpack", unpack);
    lua.define("size", size);
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    Padding,
    /// Of size 0 when the value, or the number before it, gives the length.
    Fixed,
    Terminated,
}

struct Field {
    kind: Kind,
    size: usize,
    alignment: usize,
    big_endian: bool,
}

impl Field {
    fn padding_at(&self, offset: usize) -> usize {
        offset.wrapping_neg() & (self.alignment - 1)
    }
}

struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    max_alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: Lua<'a>) -> Result<Self, Fault> {
        let rest = lua.bytes_argument(1)?.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(Self { rest, big_endian: cfg!(target_endian = "big"), max_alignment: 1 })
    }

    fn count_or(&mut self, default: usize) -> Result<usize, Fault> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        if digits.is_empty() {
            return Ok(default);
        }
        let count = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i32>().ok());
        count.map(|count| count as usize).ok_or_else(|| Fault::message("integral size overflow"))
    }

    fn next_field(&mut self) -> Result<Option<Field>, Fault> {
        while let Some(&letter) = self.rest.split_off_first() {
            let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Double, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Fixed, self.count_or(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.control(letter)?;
                    continue;
                }
            };
            let alignment = if kind == Kind::Fixed { 1 } else { size.clamp(1, self.max_alignment) };
            return Ok(Some(Field { kind, size, alignment, big_endian: self.big_endian }));
        }
        Ok(None)
    }

    fn integer_size(&mut self) -> Result<usize, Fault> {
        match self.count_or(4)? {
            size @ ..=MAX_INTEGER_BYTES => Ok(size),
            size => Err(Fault::message(format!(
                "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
            ))),
        }
    }

    fn control(&mut self, letter: u8) -> Result<(), Fault> {
        match letter {
            b' ' => {}
            b'<' | b'>' => self.big_endian = letter == b'>',
            b'!' => match self.count_or(NATIVE_ALIGNMENT)? {
                alignment if alignment.is_power_of_two() => self.max_alignment = alignment,
                other => {
                    return Err(Fault::message(format!("alignment {other} is not a power of 2")));
                }
            },
            _ => {
                return Err(Fault::argument(
                    1,
                    format!("invalid format option '{}'", letter as char),
                ));
            }
        }
        Ok(())
    }
}

fn pack(lua: Lua<'_>) -> Outcome {
    let mut format = Format::new(lua)?;
    // A missing value reads as nil, not as "no value".
    lua.push_nil();
    let mut position = 1;
    return_written(lua, |output| {
        while let Some(field) = format.next_field()? {
            lua.afford(output.len())?;
            output.resize(output.len() + field.padding_at(output.len()), 0);
            position += i32::from(field.kind != Kind::Padding);
            let bits = match field.kind {
                Kind::Padding => 0,
                Kind::Float => (lua.number_argument(position)? as f32).to_bits().into(),
                Kind::Double => lua.number_argument(position)?.to_bits(),
                Kind::Signed | Kind::Unsigned => match lua.number_argument(position)? {
                    negative @ ..0.0 => number::truncate(negative) as u64,
                    positive => positive as u128 as u64,
                },
                Kind::Fixed | Kind::Terminated => {
                    let text = lua.bytes_argument(position)?;
                    let text = if field.size == 0 { Some(text) } else { text.get(..field.size) };
                    // Redis blames the argument after the short one.
                    let short = || Fault::argument(position + 1, "string too short");
                    output.extend_from_slice(text.ok_or_else(short)?);
                    output.extend((field.kind == Kind::Terminated).then_some(0));
                    continue;
                }
            };
            let start = output.len();
            output.extend_from_slice(&bits.to_le_bytes());
            output.resize(start + field.size, 0);
            if field.big_endian {
                output[start..].reverse();
            }
        }
        Ok(())
    })
}

fn read_number(field: &Field, bytes: &[u8]) -> f64 {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let bits =
        if field.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    match field.kind {
        Kind::Float => f32::from_bits(bits as u32).into(),
        Kind::Double => f64::from_bits(bits),
        Kind::Signed => {
            let unused = 64 - 8 * field.size.clamp(1, 8);
            ((bits << unused) as i64 >> unused) as f64
        }
        _ => bits as f64,
    }
}

fn unpack(lua: Lua<'_>) -> Outcome {
    let mut format = Format::new(lua)?;
    let data = lua.bytes_argument(2)?;
    let mut offset = match lua.optional_integer_argument(3)?.unwrap_or(1) {
        0 => return Err(Fault::argument(3, "offset must be 1 or greater")),
        first => (first as usize) - 1,
    };
    let arguments = lua.top();
    let too_short = || Fault::argument(2, "data string too short");
    while let Some(field) = format.next_field()? {
        offset = offset.saturating_add(field.padding_at(offset));
        let rest =
            data.get(offset..).filter(|rest| rest.len() >= field.size).ok_or_else(too_short)?;
        if !lua.reserve(2) {
            return Err(Fault::message("stack overflow (too many results)"));
        }
        let mut size = field.size;
        match field.kind {
            Kind::Padding => {}
            Kind::Fixed => {
                if size == 0 {
                    let length = lua.to_number(-1).filter(|_| lua.top() > arguments);
                    let missing = || Fault::message("format 'c0' needs a previous size");
                    size = number::truncate(length.ok_or_else(missing)?) as usize;
                    lua.pop(1);
                }
                lua.push_bytes(rest.get(..size).ok_or_else(too_short)?);
            }
            Kind::Terminated => {
                let unfinished = || Fault::message("unfinished string in data");
                size = memchr::memchr(0, rest).ok_or_else(unfinished)? + 1;
                lua.push_bytes(&rest[..size - 1]);
            }
            _ => lua.push_number(read_number(&field, &rest[..size])),
        }
        offset += size;
    }
    lua.push_number(offset as f64 + 1.0);
    Ok(lua.top() - arguments)
}

fn size(lua: Lua<'_>) -> Outcome {
    let mut format = Format::new(lua)?;
    let mut total = 0;
    while let Some(field) = format.next_field()? {
        match (field.kind, field.size) {
            (Kind::Terminated, _) => {
                return Err(Fault::argument(1, "option 's' has no fixed size"));
            }
            (Kind::Fixed, 0) => return Err(Fault::argument(1, "option 'c0' has no fixed size")),
            _ => total += field.padding_at(total) + field.size,
        }
    }
    lua.push_number(total as f64);
    Ok(1)
}
