//! Lists: adding, reading and editing here; taking elements out, with or without waiting, beside.

mod pop;
mod transfer;

use mooli_collections::list::{End, Item, List, ListMut, Walk};
use mooli_collections::{Element, Kind};
use mooli_resp::Reply;

use super::shared::range::{position, span};
use super::shared::zero_is_all;
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Refusal, Result};

pub const COMMANDS: &[Command] = &[
    LPUSH,
    RPUSH,
    LPUSHX,
    RPUSHX,
    LLEN,
    LINDEX,
    LRANGE,
    LPOS,
    LSET,
    LINSERT,
    LREM,
    LTRIM,
    pop::LPOP,
    pop::RPOP,
    pop::BLPOP,
    pop::BRPOP,
    pop::LMPOP,
    pop::BLMPOP,
    transfer::LMOVE,
    transfer::BLMOVE,
    transfer::RPOPLPUSH,
    transfer::BRPOPLPUSH,
];

#[derive(Debug, thiserror::Error)]
enum ListError {
    #[error("ERR index out of range")]
    BadIndex,
    #[error(
        "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list"
    )]
    ZeroRank,
    #[error("ERR COUNT can't be negative")]
    NegativeCount,
    #[error("ERR MAXLEN can't be negative")]
    NegativeMaxLen,
}

impl Refusal for ListError {}

const ENDS: &[(&str, End)] = &[("LEFT", End::Head), ("RIGHT", End::Tail)];

/// Reads LEFT or RIGHT.
fn end(args: &mut Args) -> Result<End> {
    args.choice(ENDS).ok_or(Error::Syntax)
}

#[inline]
fn push_event(end: End) -> Event {
    Event::list(if end == End::Head { "lpush" } else { "rpush" })
}

#[inline]
fn pop_event(end: End) -> Event {
    Event::list(if end == End::Head { "lpop" } else { "rpop" })
}

#[inline(always)]
fn reply_with(reply: &mut Reply, item: Item) {
    match item {
        Item::Packed(element) => reply.bulk(element.text()),
        Item::Long(long) => reply.bulk_shared(&long.buffer, long.range.clone()),
    }
}

/// Replies with each of the next `count` elements.
#[inline(always)]
fn reply_with_next(reply: &mut Reply, mut walk: Walk, count: usize) {
    for _ in 0..count {
        reply_with(reply, walk.next_item().expect("the list is that long"));
    }
}

/// Reads a count whose sign says which end to start from.
fn directed_count(args: &mut Args) -> Result<(End, usize)> {
    let count = args.integer_in(-i64::MAX..=i64::MAX)?;
    Ok((if count < 0 { End::Tail } else { End::Head }, count.unsigned_abs() as usize))
}

const LPUSH: Command = Command::new("lpush", |cx, args| push(cx, args, End::Head, true))
    .summary("Adds elements to the head of a list, creating it if need be.")
    .syntax("key element [element ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

const RPUSH: Command =
    Command { name: "rpush", handler: |cx, args| push(cx, args, End::Tail, true), ..LPUSH }
        .summary("Adds elements to the tail of a list, creating it if need be.");

const LPUSHX: Command =
    Command { name: "lpushx", handler: |cx, args| push(cx, args, End::Head, false), ..LPUSH }
        .summary("Adds elements to the head of a list that exists.");

const RPUSHX: Command =
    Command { name: "rpushx", handler: |cx, args| push(cx, args, End::Tail, false), ..LPUSH }
        .summary("Adds elements to the tail of a list that exists.");

fn push(cx: &mut Context, mut args: Args, end: End, create: bool) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::List)?;
    if !create && !entry.exists() {
        cx.reply.count(0);
        return Ok(());
    }
    let mut list = ListMut::new(entry.edit());
    list.push_all(end, args.rest());
    cx.reply.count(list.view().len());
    entry.changed_by(push_event(end), args.len());
    Ok(())
}

const LLEN: Command = Command::new("llen", llen)
    .summary("Returns the length of a list.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn llen(cx: &mut Context, mut args: Args) -> Result<()> {
    let list = cx.keyspace.read(args.key()?, Kind::List)?.map(List::new);
    cx.reply.count(list.map_or(0, List::len));
    Ok(())
}

const LINDEX: Command = Command::new("lindex", lindex)
    .summary("Returns the element at a position in a list.")
    .syntax("key index")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn lindex(cx: &mut Context, mut args: Args) -> Result<()> {
    // The index is checked only if there is a list.
    match cx.keyspace.read(args.key()?, Kind::List)?.map(List::new) {
        Some(list) if let Some(index) = position(args.integer()?, list.len()) => {
            reply_with_next(cx.reply, list.walk(End::Head, index), 1);
        }
        _ => cx.reply.null(),
    }
    Ok(())
}

const LRANGE: Command = Command::new("lrange", lrange)
    .summary("Returns the elements between two positions in a list.")
    .syntax("key start stop")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn lrange(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, start, stop) = (args.key()?, args.integer()?, args.integer()?);
    let list = cx.keyspace.read(key, Kind::List)?.map(List::new);
    let span = span(start, stop, list.map_or(0, List::len));
    cx.reply.array(span.len());
    if let Some(list) = list {
        reply_with_next(cx.reply, list.walk(End::Head, span.start), span.len());
    }
    Ok(())
}

const LPOS: Command = Command::new("lpos", lpos)
    .summary("Returns the positions at which a list holds an element.")
    .syntax("key element [RANK rank] [COUNT num-matches] [MAXLEN len]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn lpos(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, sought) = (args.key()?, Element::from(args.bytes()?));
    let (mut from, mut rank, mut count, mut reach) = (End::Head, 1, None, 0);
    while !args.is_empty() {
        if args.eat("RANK") {
            (from, rank) = directed_count(&mut args)?;
            if rank == 0 {
                return Err(ListError::ZeroRank.into());
            }
        } else if args.eat("COUNT") {
            count = Some(args.count(0, ListError::NegativeCount)?);
        } else if args.eat("MAXLEN") {
            reach = args.count(0, ListError::NegativeMaxLen)?;
        } else {
            return Err(Error::Syntax);
        }
    }
    let list = cx.keyspace.read(key, Kind::List)?.map(List::new);
    let matches = list.into_iter().flat_map(|list| {
        let (mut walk, mut examined) = (list.walk(from, 0), 0);
        std::iter::from_fn(move || {
            examined += walk.seek(sought, zero_is_all(reach) - examined)? + 1;
            Some(if from == End::Head { examined - 1 } else { list.len() - examined })
        })
    });
    let mut matches = matches.skip(rank - 1);
    if let Some(count) = count {
        cx.reply.each(matches.take(zero_is_all(count)), |reply, index| reply.count(index));
    } else if let Some(index) = matches.next() {
        cx.reply.count(index);
    } else {
        cx.reply.null();
    }
    Ok(())
}

const LSET: Command = Command::new("lset", lset)
    .summary("Replaces the element at a position in a list.")
    .syntax("key index element")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn lset(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::List)?;
    let len = List::new(entry.get().ok_or(Error::NoSuchKey)?).len();
    let index = position(args.integer()?, len).ok_or(ListError::BadIndex)?;
    ListMut::new(entry.edit()).set(index, args.bytes()?.into());
    entry.changed(Event::list("lset"));
    cx.reply.ok();
    Ok(())
}

const LINSERT: Command = Command::new("linsert", linsert)
    .summary("Adds an element to a list beside the first that equals a pivot.")
    .syntax("key <BEFORE | AFTER> pivot element")
    .arity(Arity::Exactly(5))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn linsert(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let offset = args.choice(&[("BEFORE", 0), ("AFTER", 1)]).ok_or(Error::Syntax)?;
    let (pivot, element) = (Element::from(args.bytes()?), args.bytes()?);
    let mut entry = cx.keyspace.entry(key, Kind::List)?;
    match entry.get().map(|record| List::new(record).iter().seek(pivot, usize::MAX)) {
        None => cx.reply.integer(0),
        Some(None) => cx.reply.integer(-1),
        Some(Some(index)) => {
            let mut list = ListMut::new(entry.edit());
            list.insert(index + offset, element.into());
            cx.reply.count(list.view().len());
            entry.changed(Event::list("linsert"));
        }
    }
    Ok(())
}

const LREM: Command = Command::new("lrem", lrem)
    .summary("Removes copies of an element from a list.")
    .syntax("key count element")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE]);

fn lrem(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, (from, limit), element) = (args.key()?, directed_count(&mut args)?, args.bytes()?);
    let mut entry = cx.keyspace.entry(key, Kind::List)?;
    cx.reply.count(entry.remove_elements(Event::list("lrem"), |record| {
        ListMut::new(record).remove_matches(from, element.into(), zero_is_all(limit))
    }));
    Ok(())
}

const LTRIM: Command = Command::new("ltrim", ltrim)
    .summary("Keeps only the elements between two positions in a list.")
    .syntax("key start stop")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE]);

fn ltrim(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, start, stop) = (args.key()?, args.integer()?, args.integer()?);
    let mut entry = cx.keyspace.entry(key, Kind::List)?;
    if let Some(len) = entry.get().map(|record| List::new(record).len()) {
        let kept = span(start, stop, len);
        let mut list = ListMut::new(entry.edit());
        list.trim(End::Tail, len - kept.end);
        list.trim(End::Head, kept.start);
        entry.changed_by(Event::list("ltrim"), len - kept.len());
    }
    cx.reply.ok();
    Ok(())
}
