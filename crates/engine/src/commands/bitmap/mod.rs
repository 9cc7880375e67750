//! Strings as arrays of bits: single bits and whole strings here, integer fields beside.

mod field;

use std::ops::Range;

use mooli_collections::bitmap::{self, Operator};
use mooli_collections::{Kind, string};
use mooli_resp::parse_integer;

use super::shared::range::{is_crossed, string_span};
use crate::{
    Args, Arity, Command, Context, Error, Event, Flags, Key, Keys, Keyspace, Refusal, Result,
};

pub const COMMANDS: &[Command] =
    &[GETBIT, SETBIT, BITCOUNT, BITPOS, BITOP, field::BITFIELD, field::BITFIELD_RO];

const CHANGED: Event = Event::string("setbit");

#[derive(Clone, Copy, Debug, thiserror::Error)]
enum BitError {
    #[error("ERR bit offset is not an integer or out of range")]
    BadOffset,
    #[error("ERR bit is not an integer or out of range")]
    BadBit,
    #[error("ERR The bit argument must be 1 or 0.")]
    BadSoughtBit,
    #[error("ERR BITOP NOT must be called with a single source key.")]
    NeedsOneSource,
    #[error("ERR BITOP {0} must be called with at least two source keys.")]
    NeedsTwoSources(&'static str),
    #[error(
        "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."
    )]
    BadFieldType,
    #[error("ERR Invalid OVERFLOW type specified")]
    BadOverflow,
    #[error("ERR BITFIELD_RO only supports the GET subcommand")]
    OnlyReads,
}

impl Refusal for BitError {}

/// An offset counted in steps of `unit` bits, which must start within the longest string.
fn parse_offset(word: &[u8], unit: u64, max_bytes: usize) -> Result<u64> {
    let offset = parse_integer(word).and_then(|steps| steps.checked_mul(unit as i64));
    let offset = offset.and_then(|offset| u64::try_from(offset).ok());
    Ok(offset.filter(|offset| offset / 8 < max_bytes as u64).ok_or(BitError::BadOffset)?)
}

/// The string of `key`, which is empty if the key is missing.
fn read<'a>(keyspace: &'a mut Keyspace, key: Key) -> Result<&'a [u8]> {
    Ok(keyspace.read(key, Kind::String)?.map_or(&[], string::read))
}

const GETBIT: Command = Command::new("getbit", getbit)
    .summary("Returns one bit of a string.")
    .syntax("key offset")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn getbit(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, offset) =
        (args.key()?, parse_offset(args.bytes()?, 1, cx.keyspace.max_string_bytes())?);
    cx.reply.flag(bitmap::get(read(cx.keyspace, key)?, offset));
    Ok(())
}

const SETBIT: Command = Command::new("setbit", setbit)
    .summary("Sets one bit of a string, padding it with zeros if need be, and returns the old bit.")
    .syntax("key offset value")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn setbit(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, offset) =
        (args.key()?, parse_offset(args.bytes()?, 1, cx.keyspace.max_string_bytes())?);
    let bit = args.choice(&[("0", false), ("1", true)]).ok_or(BitError::BadBit)?;
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let (bytes, min_len) = (entry.get().map_or(&[][..], string::read), (offset / 8) as usize + 1);
    let old = bitmap::get(bytes, offset);
    if old != bit || bytes.len() < min_len {
        bitmap::set(string::write(entry.edit(), min_len), offset, bit);
        entry.changed(CHANGED);
    }
    cx.reply.flag(old);
    Ok(())
}

/// From `start` to `end` inclusive, in steps of `unit` bits. Negative ones count from the end.
struct Span {
    start: i64,
    end: i64,
    unit: u64,
}

impl Span {
    const WHOLE: Self = Self { start: 0, end: -1, unit: 8 };

    fn parse_unit(args: &mut Args) -> Result<u64> {
        let unit = args.choice(&[("BIT", 1), ("BYTE", 8)]).unwrap_or(8);
        args.end().map(|()| unit)
    }

    fn bits(&self, bytes: &[u8]) -> Range<u64> {
        let units = string_span(self.start, self.end, bytes.len() * 8 / self.unit as usize);
        units.start as u64 * self.unit..units.end as u64 * self.unit
    }
}

const BITCOUNT: Command = Command::new("bitcount", bitcount)
    .summary("Counts the ones in a string, or in part of it.")
    .syntax("key [start end [BYTE | BIT]]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn bitcount(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let span = match args.len() {
        0 => Span::WHOLE,
        2 | 3 => Span {
            start: args.integer()?,
            end: args.integer()?,
            unit: Span::parse_unit(&mut args)?,
        },
        _ => return Err(Error::Syntax),
    };
    let bytes = read(cx.keyspace, key)?;
    let crossed = is_crossed(span.start, span.end);
    cx.reply.count(if crossed { 0 } else { bitmap::count(bytes, span.bits(bytes)) as usize });
    Ok(())
}

const BITPOS: Command = Command::new("bitpos", bitpos)
    .summary("Finds the first one or zero in a string, or in part of it.")
    .syntax("key bit [start [end [BYTE | BIT]]]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn bitpos(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut span) = (args.key()?, Span::WHOLE);
    let bit = match args.integer()? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(BitError::BadSoughtBit.into()),
    };
    let has_end = args.len() >= 2;
    match args.len() {
        0 => {}
        1..=3 => span.start = args.integer()?,
        _ => return Err(Error::Syntax),
    }
    if has_end {
        // Redis reports a bad unit ahead of a bad end.
        let end = args.integer();
        (span.unit, span.end) = (Span::parse_unit(&mut args)?, end?);
    }
    let position = match cx.keyspace.read(key, Kind::String)?.map(string::read) {
        None => (!bit).then_some(0),
        Some(bytes) => {
            let bits = span.bits(bytes);
            let padding = (!bit && !has_end && !bits.is_empty()).then_some(bits.end);
            bitmap::position(bytes, bits, bit).or(padding)
        }
    };
    cx.reply.integer(position.map_or(-1, |position| position as i64));
    Ok(())
}

const BITOP: Command = Command::new("bitop", bitop)
    .summary("Combines strings bit by bit and stores the result.")
    .syntax("<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(2).overwrite(), Keys::from(3).read()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn bitop(cx: &mut Context, mut args: Args) -> Result<()> {
    use Operator::*;
    let operators = [
        ("AND", And),
        ("OR", Or),
        ("XOR", Xor),
        ("NOT", Not),
        ("DIFF", Diff),
        ("DIFF1", Diff1),
        ("ANDOR", AndOr),
        ("ONE", One),
    ];
    let (name, operator) =
        operators.into_iter().find(|(name, _)| args.eat(name)).ok_or(Error::Syntax)?;
    let destination = args.key()?;
    match (operator, args.len()) {
        (Not, 2..) => return Err(BitError::NeedsOneSource.into()),
        (Diff | Diff1 | AndOr, 1) => return Err(BitError::NeedsTwoSources(name).into()),
        _ => {}
    }
    for key in args.keys() {
        read(cx.keyspace, key)?;
    }
    let source = |key| cx.keyspace.peek(key).map_or(&[][..], string::read);
    let result = operator.combine(args.keys().map(source).collect());
    cx.reply.count(result.len());
    let mut entry = cx.keyspace.entry_any(destination);
    // A replica may be Valkey, which lacks these operators.
    if matches!(operator, Diff | Diff1 | AndOr | One) {
        match &result[..] {
            [] if !entry.exists() => {}
            [] => entry.log(&[b"DEL", destination.bytes]),
            bytes => entry.log(&[b"SET", destination.bytes, bytes]),
        }
    }
    if result.is_empty() {
        entry.delete();
    } else {
        entry.put(string::record_from_vec(destination.bytes, result));
        entry.changed(Event::string("set"));
    }
    Ok(())
}
