//! Sets: membership here; random members and set algebra beside.

mod algebra;
mod random;

use mooli_collections::set::{Set, SetMut};
use mooli_collections::{Element, Kind};
use mooli_resp::Reply;

use crate::commands::shared::prefetch_members;
use crate::commands::shared::scan::{self, Scanned};
use crate::{Args, Arity, Command, Context, Event, Flags, Keys, Result};

pub const COMMANDS: &[Command] = &[
    SADD,
    SREM,
    SMOVE,
    SCARD,
    SISMEMBER,
    SMISMEMBER,
    SMEMBERS,
    SSCAN,
    random::SPOP,
    random::SRANDMEMBER,
    algebra::SINTER,
    algebra::SUNION,
    algebra::SDIFF,
    algebra::SINTERSTORE,
    algebra::SUNIONSTORE,
    algebra::SDIFFSTORE,
    algebra::SINTERCARD,
];

const ADDED: Event = Event::set("sadd");
const REMOVED: Event = Event::set("srem");

fn reply_members(reply: &mut Reply, set: Option<Set>) {
    reply.set(set.map_or(0, Set::len));
    if let Some(set) = set {
        set.iter().for_each(|member| reply.bulk(member.text()));
    }
}

const SADD: Command = Command::new("sadd", sadd)
    .summary("Adds members to a set, creating it if need be.")
    .syntax("key member [member ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn sadd(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::Set)?;
    let added = SetMut::new(entry.edit()).insert_all(args.rest());
    if added > 0 {
        entry.changed_by(ADDED, added);
    }
    cx.reply.count(added);
    Ok(())
}

const SREM: Command = Command::new("srem", srem)
    .summary("Removes members from a set.")
    .syntax("key member [member ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn srem(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::Set)?;
    cx.reply.count(entry.remove_elements(REMOVED, |record| {
        let mut set = SetMut::new(record);
        args.rest().iter().filter(|&&member| set.remove(member.into())).count()
    }));
    Ok(())
}

const SMOVE: Command = Command::new("smove", smove)
    .summary("Moves a member from one set to another.")
    .syntax("source destination member")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read().delete(), Keys::at(2).insert()])
    .flags(&[Flags::WRITE, Flags::FAST, Flags::MEMBER_LAST]);

fn smove(cx: &mut Context, mut args: Args) -> Result<()> {
    let (source, destination, member) = (args.key()?, args.key()?, Element::from(args.bytes()?));
    let destination_kind = cx.keyspace.entry(destination, Kind::Set).map(drop);
    let mut entry = cx.keyspace.entry(source, Kind::Set)?;
    // The destination's kind matters only if there is a source.
    let found = match entry.get() {
        Some(record) => destination_kind.map(|()| Set::new(record).contains(member))?,
        None => false,
    };
    cx.reply.flag(found);
    if found && source != destination {
        SetMut::new(entry.edit()).remove(member);
        entry.changed(REMOVED);
        drop(entry);
        let mut entry = cx.keyspace.entry(destination, Kind::Set)?;
        if SetMut::new(entry.edit()).insert(member) {
            entry.changed(ADDED);
        }
    }
    Ok(())
}

const SCARD: Command = Command::new("scard", scard)
    .summary("Returns the number of members in a set.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn scard(cx: &mut Context, mut args: Args) -> Result<()> {
    let set = cx.keyspace.read(args.key()?, Kind::Set)?.map(Set::new);
    cx.reply.count(set.map_or(0, Set::len));
    Ok(())
}

const SISMEMBER: Command = Command::new("sismember", test_members)
    .summary("Says whether a set has a member.")
    .syntax("key member")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST, Flags::MEMBER_FOLLOWS]);

const SMISMEMBER: Command = Command { name: "smismember", handler: smismember, ..SISMEMBER }
    .summary("Says which of several members a set has.")
    .syntax("key member [member ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read()]);

fn smismember(cx: &mut Context, args: Args) -> Result<()> {
    prefetch_members(cx.keyspace, args);
    cx.reply.array(args.len() - 1);
    test_members(cx, args)
}

fn test_members(cx: &mut Context, mut args: Args) -> Result<()> {
    let set = cx.keyspace.read(args.key()?, Kind::Set)?.map(Set::new);
    for &member in args.rest() {
        cx.reply.flag(set.is_some_and(|set| set.contains(member.into())));
    }
    Ok(())
}

const SMEMBERS: Command = Command::new("smembers", smembers)
    .summary("Returns every member of a set.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn smembers(cx: &mut Context, mut args: Args) -> Result<()> {
    reply_members(cx.reply, cx.keyspace.read(args.key()?, Kind::Set)?.map(Set::new));
    Ok(())
}

const SSCAN: Command = Command { name: "sscan", handler: sscan, ..SMEMBERS }
    .summary("Returns the members of a set, some at a time.")
    .syntax("key cursor [MATCH pattern] [COUNT count]")
    .arity(Arity::AtLeast(3));

fn sscan(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(&mut args)?);
    let set = cx.keyspace.read(key, Kind::Set)?.map(Set::new);
    scan::collection(cx.reply, set, args, Scanned::Members, |set, scan| {
        set.scan(cursor, scan.count, |member| scan.offer(&member.text(), None))
    })
}
