//! Strings: reading and editing here; storing, counters and LCS beside.

mod condition;
mod counter;
mod lcs;
mod store;

use mooli_collections::{Kind, Record, string};
use mooli_resp::Reply;

pub(super) use store::store;

use super::shared::deadline::{self, Lifetime};
use super::shared::range::{is_crossed, string_span};
use crate::{Args, Arity, Command, Context, Entry, Error, Event, Flags, Keys, Result};

pub const COMMANDS: &[Command] = &[
    GET,
    MGET,
    GETDEL,
    GETEX,
    STRLEN,
    GETRANGE,
    SUBSTR,
    APPEND,
    SETRANGE,
    store::SET,
    store::SETNX,
    store::SETEX,
    store::PSETEX,
    store::GETSET,
    store::MSET,
    store::MSETNX,
    store::MSETEX,
    condition::DIGEST,
    condition::DELEX,
    condition::DELIFEQ,
    counter::INCR,
    counter::DECR,
    counter::INCRBY,
    counter::DECRBY,
    counter::INCRBYFLOAT,
    counter::INCREX,
    lcs::LCS,
];

/// The value in an entry that is known to hold a string, if anything.
#[inline]
fn value<'a>(entry: &'a Entry) -> Option<&'a [u8]> {
    entry.get().map(string::read)
}

/// Replies with the string of `record`, or with null.
#[inline(always)]
fn reply_with(reply: &mut Reply, record: Option<&Record>) {
    let Some(record) = record else { return reply.null() };
    match string::shared(record) {
        Some(long) => reply.bulk_shared(&long.buffer, long.range.clone()),
        None => reply.bulk(string::read(record)),
    }
}

const GET: Command = Command::new("get", get)
    .summary("Returns a key's string.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn get(cx: &mut Context, mut args: Args) -> Result<()> {
    let record = cx.keyspace.read(args.key()?, Kind::String)?;
    reply_with(cx.reply, record);
    Ok(())
}

const MGET: Command = Command::new("mget", mget)
    .summary("Returns the strings of several keys at one instant.")
    .syntax("key [key ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::from(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn mget(cx: &mut Context, args: Args) -> Result<()> {
    cx.reply.array(args.len());
    for key in args.keys() {
        let record = cx.keyspace.read_any(key).filter(|record| record.kind() == Kind::String);
        reply_with(cx.reply, record);
    }
    Ok(())
}

const GETDEL: Command = Command::new("getdel", getdel)
    .summary("Returns a key's string and deletes the key.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn getdel(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    get(cx, args.rewound())?;
    cx.keyspace.entry_any(key).delete_and_log();
    Ok(())
}

const GETEX: Command = Command::new("getex", getex)
    .summary("Returns a key's string and changes its deadline.")
    .syntax("key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn getex(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut lifetime) = (args.key()?, None);
    while Lifetime::read(&mut lifetime, &mut args, "PERSIST", Lifetime::Persist)? {}
    args.end()?;
    get(cx, args.rewound())?;
    let mut entry = cx.keyspace.entry_any(key);
    if let Some(lifetime) = lifetime.filter(|_| entry.exists()) {
        match lifetime.deadline(entry.keyspace())? {
            Some(deadline) => deadline::expire_at(&mut entry, key.bytes, deadline),
            None => _ = deadline::persist(&mut entry, key.bytes),
        }
    }
    Ok(())
}

const STRLEN: Command = Command::new("strlen", strlen)
    .summary("Returns the length of a key's string.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn strlen(cx: &mut Context, mut args: Args) -> Result<()> {
    let record = cx.keyspace.read(args.key()?, Kind::String)?;
    cx.reply.count(record.map_or(0, |record| string::read(record).len()));
    Ok(())
}

const GETRANGE: Command = Command::new("getrange", getrange)
    .summary("Returns part of a key's string.")
    .syntax("key start end")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

const SUBSTR: Command = Command { name: "substr", ..GETRANGE }.replaced_by("GETRANGE");

fn getrange(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, start, end) = (args.key()?, args.integer()?, args.integer()?);
    let bytes = cx.keyspace.read(key, Kind::String)?.map_or(&[][..], string::read);
    let range = if is_crossed(start, end) { 0..0 } else { string_span(start, end, bytes.len()) };
    cx.reply.bulk(&bytes[range]);
    Ok(())
}

/// Writes `bytes` at `offset`, and returns the string's new length.
pub(super) fn write_at(
    entry: &mut Entry,
    offset: usize,
    bytes: &[u8],
    event: Event,
) -> Result<usize> {
    let end = offset + bytes.len();
    if end > entry.keyspace().max_string_bytes() {
        return Err(Error::StringTooLong);
    }
    let whole = string::write(entry.edit(), end);
    whole[offset..end].copy_from_slice(bytes);
    let len = whole.len();
    entry.changed(event);
    Ok(len)
}

const APPEND: Command = Command::new("append", append)
    .summary("Adds bytes to the end of a key's string.")
    .syntax("key value")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

fn append(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::String)?;
    let len = value(&entry).map_or(0, <[u8]>::len);
    cx.reply.count(write_at(&mut entry, len, args.bytes()?, Event::string("append"))?);
    Ok(())
}

const SETRANGE: Command = Command::new("setrange", setrange)
    .summary("Overwrites part of a key's string, padding it with zeros if need be.")
    .syntax("key offset value")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn setrange(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, offset, bytes) = (args.key()?, args.integer()?, args.bytes()?);
    let offset = usize::try_from(offset).map_err(|_| Error::other("ERR offset is out of range"))?;
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    cx.reply.count(match bytes {
        [] => value(&entry).map_or(0, <[u8]>::len),
        _ => write_at(&mut entry, offset, bytes, Event::string("setrange"))?,
    });
    Ok(())
}
