//! A number that only rises, such as the newest version seen.

use mooli_collections::{Kind, Record, string};
use mooli_resp::float::parse_double;

use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Result};

pub const SETMAX: Command = Command::new("setmax", setmax)
    .summary("Stores a number if it is greater than the key's.")
    .syntax("key number")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

fn setmax(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, text) = (args.key()?, args.bytes()?);
    let offered = magnitude(text)?;
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let stored = entry.get().map(string::read).map(magnitude).transpose()?;
    let greater = stored.is_none_or(|stored| offered > stored);
    if greater {
        let deadline = entry.get().and_then(Record::deadline);
        entry.put_string(text, deadline);
        entry.changed(Event::string("set"));
        entry.log(&[b"SET", key.bytes, text, b"KEEPTTL"]);
    }
    cx.reply.flag(greater);
    Ok(())
}

/// Orders numbers. The second part tells apart integers that round to one double, as 64-bit IDs do.
fn magnitude(text: &[u8]) -> Result<(f64, i128)> {
    if let Some(integer) = str::from_utf8(text).ok().and_then(|text| text.parse::<i128>().ok()) {
        return Ok((integer as f64, integer));
    }
    let number = parse_double(text).filter(|number| number.is_finite()).ok_or(Error::NotFloat)?;
    Ok((number, number as i128))
}
