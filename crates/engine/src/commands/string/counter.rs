//! Strings that hold numbers.

use std::fmt::Display;

use mooli_collections::{Kind, Record, string};
use mooli_resp::float::LongDouble;
use mooli_resp::{Reply, parse_integer};

use super::value;
use crate::commands::shared::deadline::{self, Lifetime};
use crate::{Args, Arity, Command, Context, Entry, Error, Event, Flags, Key, Keys, Result};

pub const INCR: Command = Command::new("incr", |cx, mut args| add(cx, args.key()?, 1))
    .summary("Adds one to a counter, which starts at zero.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

pub const DECR: Command =
    Command { name: "decr", handler: |cx, mut args| add(cx, args.key()?, -1), ..INCR }
        .summary("Takes one from a counter.");

pub const INCRBY: Command = Command {
    name: "incrby",
    handler: |cx, mut args| add(cx, args.key()?, args.integer()?),
    ..INCR
}
.summary("Adds a signed step to a counter.")
.syntax("key increment")
.arity(Arity::Exactly(3));

pub const DECRBY: Command = Command { name: "decrby", handler: decrby, ..INCRBY }
    .summary("Takes a signed step from a counter.")
    .syntax("key decrement");

fn decrby(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, step) = (args.key()?, args.integer()?.checked_neg());
    add(cx, key, step.ok_or_else(|| Error::other("ERR decrement would overflow"))?)
}

fn add(cx: &mut Context, key: Key, step: i64) -> Result<()> {
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let total = i64::stored(&entry)?.checked_add(step).ok_or(Error::Overflow)?;
    put(&mut entry, itoa::Buffer::new().format(total), i64::EVENT);
    cx.reply.integer(total);
    Ok(())
}

#[inline]
fn put(entry: &mut Entry, number: &str, event: Event) {
    entry.put_string(number.as_bytes(), entry.get().and_then(Record::deadline));
    entry.changed(event);
}

pub const INCRBYFLOAT: Command = Command { name: "incrbyfloat", handler: incrbyfloat, ..INCRBY }
    .summary("Adds a fractional step to a number.");

fn incrbyfloat(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let (current, step) = (LongDouble::stored(&entry)?, LongDouble::parse(args.bytes()?));
    let total =
        current.checked_add(step.ok_or(Error::NotFloat)?).ok_or(Error::NotFinite)?.to_string();
    put(&mut entry, &total, LongDouble::EVENT);
    entry.log(&[b"SET", key.bytes, total.as_bytes(), b"KEEPTTL"]);
    cx.reply.bulk(total);
    Ok(())
}

/// The arithmetic that INCREX needs.
trait Number: Copy + PartialOrd + Display {
    const ZERO: Self;
    const EVENT: Event;
    const MALFORMED: Error;
    /// What an argument that does not parse "is not".
    const DESCRIPTION: &str;

    fn parse(word: &[u8]) -> Option<Self>;
    fn bounds() -> [Self; 2];
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn reply(self, reply: &mut Reply);

    #[inline]
    fn stored(entry: &Entry) -> Result<Self> {
        value(entry).map_or(Some(Self::ZERO), Self::parse).ok_or(Self::MALFORMED)
    }

    fn argument(word: &[u8], name: &str) -> Result<Self> {
        Self::parse(word)
            .ok_or_else(|| Error::other(format!("ERR {name} is not {}", Self::DESCRIPTION)))
    }
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = Event::string("incrby");
    const MALFORMED: Error = Error::NotInteger;
    const DESCRIPTION: &str = "an integer or out of range";

    #[inline]
    fn parse(word: &[u8]) -> Option<Self> {
        parse_integer(word)
    }

    fn bounds() -> [Self; 2] {
        [Self::MIN, Self::MAX]
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn reply(self, reply: &mut Reply) {
        reply.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = Event::string("incrbyfloat");
    const MALFORMED: Error = Error::NotFloat;
    const DESCRIPTION: &str = "a valid float";

    fn parse(word: &[u8]) -> Option<Self> {
        Self::parse(word)
    }

    fn bounds() -> [Self; 2] {
        [-Self::largest(), Self::largest()]
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    fn reply(self, reply: &mut Reply) {
        reply.double_text(self.to_string().as_bytes());
    }
}

pub const INCREX: Command = Command { name: "increx", handler: increx, ..INCR }
    .summary("Adds to a number within bounds, and changes its deadline.")
    .syntax(
        "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lower] [UBOUND upper] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] [ENX]",
    )
    .arity(Arity::AtLeast(2));

#[derive(Default)]
struct Increment<'a> {
    fractional: bool,
    step: Option<&'a [u8]>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturate: bool,
    lifetime: Option<Lifetime<'a>>,
    /// ENX: a deadline that is already there stays.
    keep_existing: bool,
}

fn increx(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut options) = (args.key()?, Increment::default());
    while !args.is_empty() {
        let repeated = if let Some(fractional) = args.choice(&[("BYINT", false), ("BYFLOAT", true)])
        {
            options.fractional = fractional;
            let step = args.bytes()?;
            options.step.replace(step).is_some() || check_step(step, fractional).map(|()| false)?
        } else if args.eat("LBOUND") {
            options.lower.replace(args.bytes()?).is_some()
        } else if args.eat("UBOUND") {
            options.upper.replace(args.bytes()?).is_some()
        } else if args.eat("SATURATE") {
            std::mem::replace(&mut options.saturate, true)
        } else if args.eat("ENX") {
            std::mem::replace(&mut options.keep_existing, true)
        } else {
            options.lifetime.is_some()
                | !Lifetime::read(&mut options.lifetime, &mut args, "PERSIST", Lifetime::Persist)?
        };
        if repeated || (options.keep_existing && options.lifetime == Some(Lifetime::Persist)) {
            return Err(Error::Syntax);
        }
    }
    match options.fractional {
        true => increment::<LongDouble>(cx, key, &options),
        false => increment::<i64>(cx, key, &options),
    }
}

/// Redis reports a bad step as it comes to it, ahead of mistakes in later options.
fn check_step(step: &[u8], fractional: bool) -> Result<()> {
    if !fractional {
        i64::argument(step, "Increment")?;
    } else if !LongDouble::argument(step, "Increment")?.is_finite() {
        return Err(Error::other("ERR BYFLOAT increment cannot be Infinity"));
    }
    Ok(())
}

fn increment<N: Number>(cx: &mut Context, key: Key, options: &Increment) -> Result<()> {
    let step = N::argument(options.step.unwrap_or(b"1"), "Increment")?;
    let [least, greatest] = N::bounds();
    let lower = options.lower.map_or(Ok(least), |word| N::argument(word, "LBOUND"))?;
    let upper = options.upper.map_or(Ok(greatest), |word| N::argument(word, "UBOUND"))?;
    if lower > upper {
        return Err(Error::other("ERR LBOUND can't be greater than UBOUND"));
    }
    let deadline = options.lifetime.map_or(Ok(None), |lifetime| lifetime.deadline(cx.keyspace))?;
    if options.keep_existing && deadline.is_none() {
        return Err(Error::other("ERR ENX flag requires an expiration"));
    }
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let current = N::stored(&entry)?;
    if !(least..=greatest).contains(&current) {
        return Err(Error::other("ERR value cannot be Infinity"));
    }
    let sum = current.plus(step);
    let outcome = match sum.filter(|sum| (lower..=upper).contains(sum)) {
        None if !options.saturate => None,
        None if sum.map_or(step > N::ZERO, |sum| sum > upper) => Some(upper),
        None => Some(lower),
        within => within,
    };
    let applied = outcome.map_or(Some(N::ZERO), |total| total.minus(current));
    let applied = applied.ok_or_else(|| Error::other("ERR applied increment would overflow"))?;
    cx.reply.array(2);
    outcome.unwrap_or(current).reply(cx.reply);
    applied.reply(cx.reply);
    let Some(total) = outcome else { return Ok(()) };
    put(&mut entry, &total.to_string(), N::EVENT);
    let stored = entry.get().expect("it was just stored");
    let (text, had_deadline) = (string::read(stored).to_vec(), stored.deadline().is_some());
    entry.log(&[b"SET", key.bytes, &text, b"KEEPTTL"]);
    match deadline {
        Some(_) if options.keep_existing && had_deadline => {}
        Some(deadline) => deadline::expire_at(&mut entry, key.bytes, deadline),
        None => _ = options.lifetime.is_some() && deadline::persist(&mut entry, key.bytes),
    }
    Ok(())
}
