//! SET and its relatives, which replace whatever a key held.

use mooli_collections::{Kind, Record};

use super::condition::Comparison;
use crate::command::Access;
use crate::commands::shared::deadline::{Lifetime, Unit};
use crate::{Args, Arity, Command, Context, Entry, Error, Event, Flags, Key, Keys, Result};

/// Stores `value` and logs a plain SET, whose outcome depends on nothing.
#[inline]
pub fn store(entry: &mut Entry, key: Key, value: &[u8], deadline: Option<u64>) {
    let Some(at) = deadline else {
        entry.put_string(value, None);
        entry.changed(Event::string("set"));
        return entry.log(&[b"SET", key.bytes, value]);
    };
    if entry.keyspace().is_past(at) {
        entry.delete_and_log();
        return;
    }
    entry.put_string(value, deadline);
    entry.changed(Event::string("set"));
    entry.announce(Event::EXPIRE);
    if entry.keyspace().is_logging() {
        entry.log(&[b"SET", key.bytes, value, b"PXAT", itoa::Buffer::new().format(at).as_bytes()]);
    }
}

#[derive(Default)]
struct Options<'a> {
    /// NX or XX: whether the key must exist.
    exists: Option<bool>,
    comparison: Option<(Comparison, &'a [u8])>,
    lifetime: Option<Lifetime<'a>>,
    get: bool,
}

impl<'a> Options<'a> {
    /// MSETEX has the options that do not concern a `single` key's old value.
    #[inline]
    fn parse(mut args: Args<'a>, single: bool) -> Result<Self> {
        let mut options = Self::default();
        while !args.is_empty() {
            let fits =
                if Lifetime::read(&mut options.lifetime, &mut args, "KEEPTTL", Lifetime::Keep)? {
                    true
                } else if let Some(exists) = args.choice(&[("NX", false), ("XX", true)]) {
                    options.exists.replace(exists) != Some(!exists)
                } else if let Some(comparison) = Comparison::keyword(&mut args) {
                    let before = options.comparison.replace((comparison, args.bytes()?));
                    single
                        && options.exists.is_none()
                        && before.is_none_or(|(other, _)| other == comparison)
                } else {
                    options.get = args.eat("GET");
                    single && options.get
                };
            if !fits {
                return Err(Error::Syntax);
            }
        }
        Ok(options)
    }

    #[inline]
    fn deadline(&self, cx: &Context) -> Result<Option<u64>> {
        self.lifetime.map_or(Ok(None), |lifetime| lifetime.deadline(cx.keyspace))
    }

    #[inline(always)]
    fn store(&self, entry: &mut Entry, key: Key, value: &[u8], deadline: Option<u64>) {
        if !matches!(self.lifetime, Some(Lifetime::Keep)) {
            return store(entry, key, value, deadline);
        }
        entry.put_string(value, entry.get().and_then(Record::deadline));
        entry.changed(Event::string("set"));
        entry.log(&[b"SET", key.bytes, value, b"KEEPTTL"]);
    }
}

pub const SET: Command = Command::new("set", set)
    .summary("Stores a string, replacing whatever the key held.")
    .syntax(
        "key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
    )
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read().update().refined_by(set_access)])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn set_access(words: &[&[u8]]) -> Access {
    let reveals = |word: &&[u8]| {
        ["GET", "IFEQ", "IFNE", "IFDEQ", "IFDNE"]
            .iter()
            .any(|option| word.eq_ignore_ascii_case(option.as_bytes()))
    };
    Access::UPDATE
        | if words.iter().skip(3).any(reveals) { Access::RW | Access::ACCESS } else { Access::OW }
}

fn set(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, value) = (args.key()?, args.bytes()?);
    let options = if args.is_empty() { Options::default() } else { Options::parse(args, true)? };
    let deadline = options.deadline(cx)?;
    if options.get {
        super::reply_with(cx.reply, cx.keyspace.read(key, Kind::String)?);
    }
    let mut entry = cx.keyspace.entry_any(key);
    let mut allowed = options.exists.is_none_or(|exists| exists == entry.exists());
    if let Some((comparison, operand)) = options.comparison.filter(|_| allowed) {
        allowed = comparison.holds(entry.get(), operand)?;
    }
    if allowed {
        options.store(&mut entry, key, value, deadline);
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => cx.reply.ok(),
        (false, false) => cx.reply.null(),
    }
    Ok(())
}

pub const SETNX: Command = Command::new("setnx", msetnx)
    .summary("Stores a string if the key does not exist.")
    .syntax("key value")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).create()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST])
    .replaced_by("SET with NX");

pub const SETEX: Command = Command::new("setex", |cx, args| setex(cx, args, Unit::Seconds))
    .summary("Stores a string that expires after some seconds.")
    .syntax("key seconds value")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM])
    .replaced_by("SET with EX");

pub const PSETEX: Command =
    Command { name: "psetex", handler: |cx, args| setex(cx, args, Unit::Millis), ..SETEX }
        .summary("Stores a string that expires after some milliseconds.")
        .syntax("key milliseconds value")
        .replaced_by("SET with PX");

fn setex(cx: &mut Context, mut args: Args, unit: Unit) -> Result<()> {
    let (key, deadline) = (args.key()?, unit.positive(args.bytes()?, cx.keyspace)?);
    store(&mut cx.keyspace.entry_any(key), key, args.bytes()?, Some(deadline));
    cx.reply.ok();
    Ok(())
}

pub const GETSET: Command = Command::new("getset", getset)
    .summary("Stores a string and returns the one that it replaces.")
    .syntax("key value")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST])
    .replaced_by("SET with GET");

fn getset(cx: &mut Context, mut args: Args) -> Result<()> {
    super::get(cx, args)?;
    let key = args.key()?;
    store(&mut cx.keyspace.entry_any(key), key, args.bytes()?, None);
    Ok(())
}

fn pairs(mut args: Args<'_>) -> Result<impl Iterator<Item = (Key<'_>, &[u8])> + Clone> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::WrongArity);
    }
    Ok(std::iter::from_fn(move || Some((args.key().ok()?, args.optional()?))))
}

pub const MSET: Command = Command::new("mset", mset)
    .summary("Stores several strings at one instant.")
    .syntax("key value [key value ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::range(1, -1, 2).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn mset(cx: &mut Context, args: Args) -> Result<()> {
    store_all(cx, args)?;
    cx.reply.ok();
    Ok(())
}

fn store_all(cx: &mut Context, args: Args) -> Result<()> {
    for (key, value) in pairs(args)? {
        let mut entry = cx.keyspace.entry_any(key);
        entry.put_string(value, None);
        entry.changed(Event::string("set"));
    }
    Ok(())
}

pub const MSETNX: Command = Command { name: "msetnx", handler: msetnx, ..MSET }
    .summary("Stores several strings if none of the keys exists.")
    .keys(&[Keys::range(1, -1, 2).create()]);

fn msetnx(cx: &mut Context, args: Args) -> Result<()> {
    let vacant = !pairs(args)?.any(|(key, _)| cx.keyspace.entry_any(key).exists());
    if vacant {
        store_all(cx, args)?;
    }
    cx.reply.flag(vacant);
    Ok(())
}

pub const MSETEX: Command = Command::new("msetex", msetex)
    .summary("Stores several strings with one deadline.")
    .syntax(
        "numkeys key value [key value ...] [NX | XX] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
    )
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::counted_every(1, 2).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn msetex(cx: &mut Context, mut args: Args) -> Result<()> {
    let count = args
        .integer_in(1..=i32::MAX.into())
        .map_err(|_| Error::other("ERR invalid numkeys value"))?;
    let words = args.split(count as usize * 2);
    let pairs = pairs(words.map_err(|_| Error::other("ERR wrong number of key-value pairs"))?)?;
    let options = Options::parse(args, false)?;
    let deadline = options.deadline(cx)?;
    let allowed = options
        .exists
        .is_none_or(|exists| pairs.clone().all(|(key, _)| cx.keyspace.contains(key) == exists));
    for (key, value) in pairs.filter(|_| allowed) {
        options.store(&mut cx.keyspace.entry_any(key), key, value, deadline);
    }
    cx.reply.flag(allowed);
    Ok(())
}
