//! Intersections, unions and differences. A missing key is an empty set.

use std::ops::ControlFlow;
use std::ptr;

use mooli_collections::set::{Set, SetMut};
use mooli_collections::{Element, Kind, Record};
use mooli_resp::Reply;

use super::reply_members;
use crate::commands::shared::{NotAboveZero, cardinality_limit};
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Keyspace, Result};

type Operands<'a> = Vec<Option<&'a Record>>;

/// The sets at `keys`, all of which are checked even if the first decides the result.
fn operands<'a>(keyspace: &'a mut Keyspace, keys: Args) -> Result<Operands<'a>> {
    for key in keys.keys() {
        keyspace.read(key, Kind::Set)?;
    }
    Ok(keys.keys().map(|key| keyspace.peek(key)).collect())
}

/// The sets that exist, each once however often it was named, smallest first.
fn distinct<'a>(operands: &[Option<&'a Record>]) -> Vec<&'a Record> {
    let mut records: Vec<_> = operands.iter().flatten().copied().collect();
    records.sort_unstable_by_key(|&record| (Set::new(record).len(), record.key()));
    records.dedup_by_key(|record| ptr::from_ref(*record));
    records
}

/// Shows each member of the intersection to `visit`, until that has had enough.
fn intersect(operands: Operands, mut visit: impl FnMut(Element) -> ControlFlow<()>) {
    if operands.iter().all(Option::is_some)
        && let [smallest, others @ ..] = &distinct(&operands)[..]
    {
        let everywhere = |&member: &_| others.iter().all(|other| Set::new(other).contains(member));
        _ = Set::new(smallest).iter().filter(everywhere).try_for_each(&mut visit);
    }
}

/// A set called `name` with the members of all the `records`.
fn unite(records: &[&Record], name: &[u8]) -> Record {
    let mut union = Record::empty(Kind::Set, name);
    let mut set = SetMut::new(&mut union);
    for record in records {
        Set::new(record).iter().for_each(|member| _ = set.insert(member));
    }
    union
}

/// Shows to `visit` each member of the first set that is in no other.
fn subtract(operands: Operands, visit: impl FnMut(Element)) {
    let [Some(first), others @ ..] = &operands[..] else { return };
    let (first, mut others) = (Set::new(first), distinct(others));
    // Sets smaller than the first cost less to merge than to search for each of its members.
    let small = others.partition_point(|other| Set::new(other).len() < first.len() / 2);
    let merged = (small > 1).then(|| unite(&others[..small], b""));
    if let Some(merged) = &merged {
        others.splice(..small, [merged]);
    }
    let nowhere = |&member: &_| !others.iter().rev().any(|other| Set::new(other).contains(member));
    first.iter().filter(nowhere).for_each(visit);
}

#[derive(Clone, Copy)]
enum Operation {
    Intersection,
    Union,
    Difference,
}

impl Operation {
    /// Shows each member of the result to `visit`: once, except in a union.
    fn visit(self, operands: Operands, mut visit: impl FnMut(Element)) {
        match self {
            Self::Intersection => intersect(operands, |member| {
                visit(member);
                ControlFlow::Continue(())
            }),
            Self::Union => {
                distinct(&operands)
                    .iter()
                    .for_each(|set| Set::new(set).iter().for_each(&mut visit));
            }
            Self::Difference => subtract(operands, visit),
        }
    }

    fn reply(self, cx: &mut Context, keys: Args) -> Result<()> {
        let operands = operands(cx.keyspace, keys)?;
        if let Self::Union = self {
            reply_members(cx.reply, Some(Set::new(&unite(&distinct(&operands), b""))));
            return Ok(());
        }
        let (members, mut len) = (cx.reply.defer(), 0);
        self.visit(operands, |member| {
            cx.reply.bulk(member.text());
            len += 1;
        });
        cx.reply.finish(members, Reply::set, len);
        Ok(())
    }

    fn store(self, cx: &mut Context, mut args: Args) -> Result<()> {
        let destination = args.key()?;
        let mut result = Record::empty(Kind::Set, destination.bytes);
        let mut set = SetMut::new(&mut result);
        self.visit(operands(cx.keyspace, args)?, |member| _ = set.insert(member));
        cx.reply.count(set.view().len());
        let event = Event::set(cx.command.name);
        cx.keyspace.entry_any(destination).put_or_delete(result, event);
        Ok(())
    }
}

pub const SINTER: Command =
    Command::new("sinter", |cx, args| Operation::Intersection.reply(cx, args))
        .summary("Returns the members that are in all the sets.")
        .syntax("key [key ...]")
        .arity(Arity::AtLeast(2))
        .keys(&[Keys::from(1).read()])
        .flags(&[Flags::READONLY]);

pub const SUNION: Command =
    Command { name: "sunion", handler: |cx, args| Operation::Union.reply(cx, args), ..SINTER }
        .summary("Returns the members that are in any of the sets.");

pub const SDIFF: Command =
    Command { name: "sdiff", handler: |cx, args| Operation::Difference.reply(cx, args), ..SINTER }
        .summary("Returns the members of the first set that are in no other.");

pub const SINTERSTORE: Command =
    Command::new("sinterstore", |cx, args| Operation::Intersection.store(cx, args))
        .summary("Stores the members that are in all the sets.")
        .syntax("destination key [key ...]")
        .arity(Arity::AtLeast(3))
        .keys(&[Keys::at(1).overwrite(), Keys::from(2).read()])
        .flags(&[Flags::WRITE, Flags::DENYOOM]);

pub const SUNIONSTORE: Command = Command {
    name: "sunionstore",
    handler: |cx, args| Operation::Union.store(cx, args),
    ..SINTERSTORE
}
.summary("Stores the members that are in any of the sets.");

pub const SDIFFSTORE: Command = Command {
    name: "sdiffstore",
    handler: |cx, args| Operation::Difference.store(cx, args),
    ..SINTERSTORE
}
.summary("Stores the members of the first set that are in no other.");

pub const SINTERCARD: Command = Command::new("sintercard", sintercard)
    .summary("Counts the members that are in all the sets.")
    .syntax("numkeys key [key ...] [LIMIT limit]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::counted(1).read()])
    .flags(&[Flags::READONLY]);

fn sintercard(cx: &mut Context, mut args: Args) -> Result<()> {
    let key_count = args.count(1, NotAboveZero("numkeys"))?;
    let too_few = |_| Error::other("ERR Number of keys can't be greater than number of args");
    let keys = args.split(key_count).map_err(too_few)?;
    let (limit, mut count) = (cardinality_limit(args)?, 0);
    intersect(operands(cx.keyspace, keys)?, |_| {
        count += 1;
        if count == limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    cx.reply.count(count);
    Ok(())
}
