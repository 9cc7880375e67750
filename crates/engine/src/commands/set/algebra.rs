//! Intersections, unions and differences. A missing key is an empty set.

use std::ptr;

use mooli_collections::set::{Set, SetBuilder};
use mooli_collections::{Element, Kind, Record};
use mooli_resp::Reply;
use smallvec::SmallVec;

use crate::commands::shared::sift::sift_all;
use crate::commands::shared::{NotAboveZero, cardinality_limit};
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Keyspace, Result};

/// A union with a set of more members than this is not packed, so it has no order to keep.
const UNORDERED_ABOVE: usize = 512;

type Operands<'a> = SmallVec<[Option<&'a Record>; 4]>;

/// The sets at `keys`, all of which are checked even if the first decides the result.
fn operands<'a>(keyspace: &'a mut Keyspace, keys: Args) -> Result<Operands<'a>> {
    for key in keys.keys() {
        keyspace.read(key, Kind::Set)?;
    }
    Ok(keys.keys().map(|key| keyspace.peek(key)).collect())
}

/// The sets that exist, each once however often it was named, smallest first.
fn distinct<'a>(operands: &[Option<&'a Record>]) -> SmallVec<[Set<'a>; 4]> {
    let mut records: SmallVec<[_; 4]> = operands.iter().flatten().copied().collect();
    records.sort_unstable_by_key(|&record| (Set::new(record).len(), record.key()));
    records.dedup_by_key(|record| ptr::from_ref(*record));
    records.into_iter().map(Set::new).collect()
}

/// As [`sift_all`], for the members of `first` that are `present` in all of `others`, or else in none.
fn sift(
    first: Set,
    others: &[Set],
    present: bool,
    limit: usize,
    mut visit: impl FnMut(Element),
) -> usize {
    let sift = |other: &Set, group: &mut Vec<_>| other.sift(group, present);
    sift_all(first.iter(), others, sift, limit, |group| group.iter().copied().for_each(&mut visit))
}

/// As [`sift_all`], for the members of the intersection.
fn intersect(operands: Operands, limit: usize, visit: impl FnMut(Element)) -> usize {
    match &distinct(&operands)[..] {
        [smallest, others @ ..] if operands.iter().all(Option::is_some) => {
            sift(*smallest, others, true, limit, visit)
        }
        _ => 0,
    }
}

/// A set with the members of all the `sets`.
fn unite(sets: &[Set]) -> Record {
    let (mut builder, mut union) = (SetBuilder::default(), Record::empty(Kind::Set, b""));
    sets.iter().for_each(|set| set.iter().for_each(|member| builder.push(member)));
    builder.finish(&mut union);
    union
}

/// Shows to `visit` each member of `first` that is in none of `others`, which go up in size.
fn subtract(first: Set, others: &[Set], visit: impl FnMut(Element)) {
    // Sets smaller than the first cost less to merge than to search for each of its members.
    let small = others.partition_point(|other| other.len() < first.len() / 2);
    let merged = (small > 1).then(|| unite(&others[..small]));
    let searched = others[if small > 1 { small } else { 0 }..].iter().rev().copied();
    let others: SmallVec<[_; 4]> = searched.chain(merged.as_ref().map(Set::new)).collect();
    sift(first, &others, false, usize::MAX, visit);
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
            Self::Intersection => _ = intersect(operands, usize::MAX, visit),
            Self::Union => {
                distinct(&operands).iter().for_each(|set| set.iter().for_each(&mut visit))
            }
            Self::Difference => {
                if let [Some(first), others @ ..] = &operands[..] {
                    subtract(Set::new(first), &distinct(others), visit);
                }
            }
        }
    }

    fn reply(self, cx: &mut Context, keys: Args) -> Result<()> {
        let operands = operands(cx.keyspace, keys)?;
        let (members, mut len) = (cx.reply.defer(), 0);
        let mut write = |member: Element| {
            cx.reply.bulk(member.text());
            len += 1;
        };
        match self {
            Self::Union => match &distinct(&operands)[..] {
                [other, largest] if largest.len() > UNORDERED_ABOVE => {
                    largest.iter().for_each(&mut write);
                    subtract(*other, &[*largest], write);
                }
                sets => Set::new(&unite(sets)).iter().for_each(write),
            },
            _ => self.visit(operands, write),
        }
        cx.reply.finish(members, Reply::set, len);
        Ok(())
    }

    fn store(self, cx: &mut Context, mut args: Args) -> Result<()> {
        let destination = args.key()?;
        let mut result = Record::empty(Kind::Set, destination.bytes);
        let mut set = SetBuilder::default();
        self.visit(operands(cx.keyspace, args)?, |member| set.push(member));
        set.finish(&mut result);
        cx.reply.count(Set::new(&result).len());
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
    let limit = cardinality_limit(args)?;
    cx.reply.count(intersect(operands(cx.keyspace, keys)?, limit, |_| {}));
    Ok(())
}
