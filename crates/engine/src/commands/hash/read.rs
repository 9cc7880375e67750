//! Reading hashes.

use fastrand::Rng;
use mooli_collections::hash::{Field, Hash};
use mooli_collections::{Element, Kind};
use mooli_resp::Reply;

use crate::commands::shared::prefetch_members;
use crate::commands::shared::sample::{Count, Population};
use crate::commands::shared::scan::{self, Scanned};
use crate::{Args, Arity, Command, Context, Flags, Key, Keys, Keyspace, Result};

/// A hash without the fields whose deadlines have passed.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    hash: Hash<'a>,
    /// Deadlines before this time have passed.
    now: u64,
}

impl<'a> Live<'a> {
    #[inline]
    pub fn read(keyspace: &'a mut Keyspace, key: Key) -> Result<Option<Self>> {
        Ok(keyspace.read_hash(key)?.map(|(hash, now)| Self { hash, now }))
    }

    #[inline]
    fn allows(self, deadline: Option<u64>) -> bool {
        deadline.is_none_or(|deadline| deadline >= self.now)
    }

    /// The value of a field, and its deadline.
    #[inline]
    pub fn field(self, name: &[u8]) -> Option<(Element<'a>, Option<u64>)> {
        self.hash.get(name).filter(|&(_, deadline)| self.allows(deadline))
    }
}

impl<'a> Population for Live<'a> {
    type Item = Field<'a>;

    fn size(self) -> usize {
        if self.hash.due() < self.now { self.items().count() } else { self.hash.len() }
    }

    #[inline]
    fn items(self) -> impl Iterator<Item = Field<'a>> {
        self.hash.iter().filter(move |field| self.allows(field.deadline))
    }

    fn draw(self, rng: &mut Rng) -> Field<'a> {
        let mut draws = std::iter::from_fn(|| self.hash.random(rng));
        draws.find(|field| self.allows(field.deadline)).expect("the hash has fields")
    }

    fn identity(field: Field<'a>) -> impl std::hash::Hash + Eq {
        field.name
    }
}

/// Replies with something about the value of each field that is named.
#[inline]
fn each_value(
    cx: &mut Context,
    mut args: Args,
    write: impl Fn(&mut Reply, Option<Element>),
) -> Result<()> {
    let hash = Live::read(cx.keyspace, args.key()?)?;
    for name in args.rest() {
        write(cx.reply, hash.and_then(|hash| hash.field(name)).map(|(value, _)| value));
    }
    Ok(())
}

pub const HGET: Command = Command::new("hget", hget)
    .summary("Returns the value of a field in a hash.")
    .syntax("key field")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn hget(cx: &mut Context, args: Args) -> Result<()> {
    each_value(cx, args, |reply, value| reply.bulk_or_null(value.map(Element::text)))
}

pub const HMGET: Command = Command { name: "hmget", handler: hmget, ..HGET }
    .summary("Returns the values of several fields in a hash.")
    .syntax("key field [field ...]")
    .arity(Arity::AtLeast(3));

fn hmget(cx: &mut Context, args: Args) -> Result<()> {
    prefetch_members(cx.keyspace, args);
    cx.reply.array(args.len() - 1);
    hget(cx, args)
}

pub const HEXISTS: Command = Command { name: "hexists", handler: hexists, ..HGET }
    .summary("Says whether a hash has a field.")
    .keys(&[Keys::at(1)]);

fn hexists(cx: &mut Context, args: Args) -> Result<()> {
    each_value(cx, args, |reply, value| reply.flag(value.is_some()))
}

pub const HSTRLEN: Command = Command { name: "hstrlen", handler: hstrlen, ..HEXISTS }
    .summary("Returns the length of a field's value.");

fn hstrlen(cx: &mut Context, args: Args) -> Result<()> {
    each_value(cx, args, |reply, value| reply.count(value.map_or(0, |value| value.text().len())))
}

pub const HLEN: Command = Command::new("hlen", hlen)
    .summary("Returns the number of fields in a hash.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

/// To stay quick this counts expired fields that are still stored, as Redis does.
fn hlen(cx: &mut Context, mut args: Args) -> Result<()> {
    let hash = cx.keyspace.read(args.key()?, Kind::Hash)?.map(Hash::new);
    cx.reply.count(hash.map_or(0, Hash::len));
    Ok(())
}

#[inline]
fn write_name(reply: &mut Reply, field: Field) {
    reply.bulk(field.name.text());
}

#[inline]
fn write_value(reply: &mut Reply, field: Field) {
    reply.bulk(field.value.text());
}

#[inline]
fn write_both(reply: &mut Reply, field: Field) {
    write_name(reply, field);
    write_value(reply, field);
}

pub const HGETALL: Command =
    Command::new("hgetall", |cx, args| every_field(cx, args, Reply::map, write_both))
        .summary("Returns every field of a hash with its value.")
        .syntax("key")
        .arity(Arity::Exactly(2))
        .keys(&[Keys::at(1).read()])
        .flags(&[Flags::READONLY]);

pub const HKEYS: Command = Command {
    name: "hkeys",
    handler: |cx, args| every_field(cx, args, Reply::array, write_name),
    ..HGETALL
}
.summary("Returns the names of a hash's fields.");

pub const HVALS: Command = Command {
    name: "hvals",
    handler: |cx, args| every_field(cx, args, Reply::array, write_value),
    ..HGETALL
}
.summary("Returns the values of a hash's fields.");

fn every_field(
    cx: &mut Context,
    mut args: Args,
    start: fn(&mut Reply, usize),
    write: impl Fn(&mut Reply, Field),
) -> Result<()> {
    let hash = Live::read(cx.keyspace, args.key()?)?;
    start(cx.reply, hash.map_or(0, Live::size));
    if let Some(hash) = hash {
        hash.items().for_each(|field| write(cx.reply, field));
    }
    Ok(())
}

pub const HSCAN: Command = Command { name: "hscan", handler: hscan, ..HGETALL }
    .summary("Returns the fields of a hash, some at a time.")
    .syntax("key cursor [MATCH pattern] [COUNT count] [NOVALUES]")
    .arity(Arity::AtLeast(3));

fn hscan(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(&mut args)?);
    let hash = Live::read(cx.keyspace, key)?;
    scan::collection(cx.reply, hash, args, Scanned::Fields, |live, scan| {
        live.hash.scan(cursor, scan.count, |field| {
            if live.allows(field.deadline) {
                scan.offer(&field.name.text(), Some(&field.value.text()));
            }
        })
    })
}

pub const HRANDFIELD: Command = Command { name: "hrandfield", handler: hrandfield, ..HGETALL }
    .summary("Returns random fields of a hash, with repeats if the count is negative.")
    .syntax("key [count [WITHVALUES]]")
    .arity(Arity::AtLeast(2));

fn hrandfield(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let count = (!args.is_empty()).then(|| Count::parse(&mut args)).transpose()?;
    let pairs = count.map_or(Ok(false), |count| count.in_pairs(args, "WITHVALUES"))?;
    let mut rng = cx.keyspace.rng.fork();
    // Otherwise each call would have to count the live fields.
    cx.keyspace.expire_all_fields(key);
    let hash = Live::read(cx.keyspace, key)?;
    let Some(count) = count else {
        let hash = hash.filter(|hash| hash.size() > 0);
        cx.reply.bulk_or_null(hash.map(|hash| hash.draw(&mut rng).name.text()));
        return Ok(());
    };
    count.reply(hash, pairs, &mut rng, cx.reply, if pairs { write_both } else { write_name })
}
