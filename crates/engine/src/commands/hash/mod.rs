//! Hashes: writing fields here; reading them, and their deadlines, beside.
//!
//! A big hash may still hold fields whose deadlines have passed. So commands read through
//! [`Live`], which hides them, and write after [`Entry::expire_fields`], which removes those
//! that the command names.

mod deadline;
mod options;
mod read;

use mooli_collections::hash::{Hash, HashMut, Lifetime, Packing};
use mooli_collections::{Element, Kind};
use mooli_resp::float::LongDouble;
pub(super) use read::Live;

use crate::{
    Args, Arity, Command, Context, Entry, Error, Event, Flags, Key, Keys, Keyspace, Refusal, Result,
};

pub const COMMANDS: &[Command] = &[
    HSET,
    HMSET,
    HSETNX,
    HDEL,
    HINCRBY,
    HINCRBYFLOAT,
    read::HGET,
    read::HMGET,
    read::HEXISTS,
    read::HSTRLEN,
    read::HLEN,
    read::HGETALL,
    read::HKEYS,
    read::HVALS,
    read::HSCAN,
    read::HRANDFIELD,
    deadline::HEXPIRE,
    deadline::HPEXPIRE,
    deadline::HEXPIREAT,
    deadline::HPEXPIREAT,
    deadline::HTTL,
    deadline::HPTTL,
    deadline::HEXPIRETIME,
    deadline::HPEXPIRETIME,
    deadline::HPERSIST,
    deadline::HGETEX,
    deadline::HGETDEL,
    deadline::HSETEX,
];

const WRITTEN: Event = Event::hash("hset");
const DELETED: Event = Event::hash("hdel");

#[derive(Debug, thiserror::Error)]
enum CounterError {
    #[error("ERR hash value is not an integer")]
    NotInteger,
    #[error("ERR hash value is not a float")]
    NotFloat,
    #[error("ERR value is NaN or Infinity")]
    InfiniteStep,
}

impl Refusal for CounterError {}

/// The hash at `key`, for a write to the fields called `names`.
#[inline]
fn open<'a, 'e, 'n>(
    keyspace: &'a mut Keyspace<'e>,
    key: Key<'a>,
    names: impl IntoIterator<Item = &'n &'n [u8]>,
) -> Result<Entry<'a, 'e>> {
    let mut entry = keyspace.entry(key, Kind::Hash)?;
    entry.expire_fields(names);
    Ok(entry)
}

/// The value and deadline of a field that the entry was opened for.
#[inline]
fn field<'a>(entry: &'a Entry, name: &[u8]) -> Option<(Element<'a>, Option<u64>)> {
    Hash::new(entry.get()?).get(name)
}

/// The hash in `entry`, for writing fields.
#[inline]
fn edit<'a>(entry: &'a mut Entry) -> HashMut<'a> {
    let config = entry.keyspace().config();
    let (entries, element_bytes) =
        (config.hash_max_listpack_entries, config.hash_max_listpack_value);
    HashMut::with_packing(entry.edit(), Packing { entries, element_bytes })
}

/// Writes each name and value in `pairs`, and counts the new fields.
#[inline]
fn write_pairs(entry: &mut Entry, pairs: &[&[u8]], lifetime: Lifetime) -> usize {
    let (pairs, _) = pairs.as_chunks();
    let added = edit(entry).insert_all(pairs, lifetime);
    entry.changed_by(WRITTEN, pairs.len());
    added
}

const HSET: Command = Command::new("hset", |cx, args| set(cx, args).map(|new| cx.reply.count(new)))
    .summary("Writes fields of a hash, creating it if need be.")
    .syntax("key field value [field value ...]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST, Flags::MEMBER_FOLLOWS]);

const HMSET: Command =
    Command { name: "hmset", handler: |cx, args| set(cx, args).map(|_| cx.reply.ok()), ..HSET }
        .replaced_by("HSET");

fn set(cx: &mut Context, mut args: Args) -> Result<usize> {
    let (key, pairs) = (args.key()?, args.rest());
    if pairs.len() % 2 == 1 {
        return Err(Error::WrongArity);
    }
    let mut entry = open(cx.keyspace, key, pairs.iter().step_by(2))?;
    Ok(write_pairs(&mut entry, pairs, Lifetime::Forever))
}

const HSETNX: Command = Command { name: "hsetnx", handler: hsetnx, ..HSET }
    .summary("Writes a field of a hash unless it exists.")
    .syntax("key field value")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).insert()]);

fn hsetnx(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, pair) = (args.key()?, args.rest());
    let mut entry = open(cx.keyspace, key, &pair[..1])?;
    let missing = field(&entry, pair[0]).is_none();
    if missing {
        write_pairs(&mut entry, pair, Lifetime::Forever);
    }
    cx.reply.flag(missing);
    Ok(())
}

const HDEL: Command = Command::new("hdel", hdel)
    .summary("Removes fields from a hash.")
    .syntax("key field [field ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn hdel(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, names) = (args.key()?, args.rest());
    let mut entry = open(cx.keyspace, key, names)?;
    cx.reply.count(entry.remove_elements(DELETED, |record| {
        let mut hash = HashMut::new(record);
        names.iter().filter(|name| hash.remove(name)).count()
    }));
    Ok(())
}

const HINCRBY: Command = Command::new("hincrby", hincrby)
    .summary("Adds a signed step to a counter in a hash.")
    .syntax("key field increment")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn hincrby(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, step) = (args.key()?, args.bytes()?, args.integer()?);
    let mut entry = open(cx.keyspace, key, [&name])?;
    let current = field(&entry, name).map_or(Some(0), |(value, _)| value.integer());
    let total =
        current.ok_or(CounterError::NotInteger)?.checked_add(step).ok_or(Error::Overflow)?;
    edit(&mut entry).insert(name, total.into(), Lifetime::Keep);
    entry.changed(Event::hash("hincrby"));
    cx.reply.integer(total);
    Ok(())
}

const HINCRBYFLOAT: Command = Command { name: "hincrbyfloat", handler: hincrbyfloat, ..HINCRBY }
    .summary("Adds a fractional step to a number in a hash.");

fn hincrbyfloat(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let step = LongDouble::parse(args.bytes()?).ok_or(Error::NotFloat)?;
    if !step.is_finite() {
        return Err(CounterError::InfiniteStep.into());
    }
    let mut entry = open(cx.keyspace, key, [&name])?;
    let (current, deadline) = field(&entry, name).unwrap_or((0.into(), None));
    let current = LongDouble::parse(&current.text()).ok_or(CounterError::NotFloat)?;
    let total = current.checked_add(step).ok_or(Error::NotFinite)?.to_string();
    let total = total.as_bytes();
    edit(&mut entry).insert(name, total.into(), Lifetime::Keep);
    entry.changed(Event::hash("hincrbyfloat"));
    match deadline {
        Some(_) => entry.log(&[b"HSETEX", key.bytes, b"KEEPTTL", b"FIELDS", b"1", name, total]),
        None => entry.log(&[b"HSET", key.bytes, name, total]),
    }
    cx.reply.bulk(total);
    Ok(())
}
