//! Deleting entries by ID.

use mooli_collections::Kind;
use mooli_collections::stream::{self, References};

use super::error::StreamError;
use super::id::{self, Ids};
use super::journal::{Journal, Released, log_ids};
use super::trim::REFERENCES;
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Key, Keys, Result};

const MISSING: i64 = -1;
const DELETED: i64 = 1;
const STILL_REFERENCED: i64 = 2;

pub const XDEL: Command = Command::new("xdel", xdel)
    .summary("Deletes entries from a stream.")
    .syntax("key id [id ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xdel(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::Stream)?;
    // The IDs are checked only if there is a stream.
    let ids = if entry.exists() { id::parse_all(args.rest())? } else { Ids::new() };
    cx.reply.count(entry.remove_elements(Event::stream("xdel"), |record| {
        let entries = &mut stream::write(record).entries;
        ids.into_iter().filter(|&id| entries.delete(id)).count()
    }));
    Ok(())
}

pub const XDELEX: Command = Command::new("xdelex", xdelex)
    .summary("Deletes entries from a stream, with a say in what becomes of groups' references.")
    .syntax("key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xdelex(cx: &mut Context, mut args: Args) -> Result<()> {
    delete_each(cx, args.key()?, None, args)
}

pub const XACKDEL: Command = Command::new("xackdel", xackdel)
    .summary("Acknowledges entries for a group and deletes them from the stream.")
    .syntax("key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]")
    .arity(Arity::AtLeast(6))
    .keys(&[Keys::at(1).update().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xackdel(cx: &mut Context, mut args: Args) -> Result<()> {
    delete_each(cx, args.key()?, Some(args.bytes()?), args)
}

fn parse_options(mut args: Args<'_>) -> Result<(References, &[&[u8]])> {
    let (mut references, mut ids) = (None, None);
    while !args.is_empty() {
        if args.eat("IDS") {
            let count = args.count(1, StreamError::BadIdCount)?;
            ids = Some(args.split(count).map_err(|_| StreamError::TooFewIds)?.rest());
        } else if references.is_none() {
            references = Some(args.choice(REFERENCES).ok_or(Error::Syntax)?);
        } else {
            return Err(Error::Syntax);
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(StreamError::NoIds)?))
}

/// Deletes the listed entries, or with a `group` those of them that it can acknowledge, and
/// replies with the outcome for each.
fn delete_each(cx: &mut Context, key: Key, group: Option<&[u8]>, args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    let (references, words) = parse_options(args)?;
    cx.reply.array(words.len());
    if !group.map_or(entry.exists(), |group| super::has_group(&entry, group)) {
        words.iter().for_each(|_| cx.reply.integer(MISSING));
        return Ok(());
    }
    let (mut acknowledged, mut deleted, mut released) =
        (Ids::new(), Ids::new(), Released::default());
    let stream = stream::write(entry.edit());
    for id in id::parse_all(words)? {
        if let Some((group, _)) = group.and_then(|group| stream.group_mut(group)) {
            if !group.acknowledge(id) {
                cx.reply.integer(MISSING);
                continue;
            }
            acknowledged.push(id);
        }
        if references == References::Respect && stream.is_referenced(id) {
            cx.reply.integer(STILL_REFERENCED);
            continue;
        }
        if references == References::Delete {
            stream.release(id, |group| released.note(group, id));
        }
        let existed = stream.entries.delete(id);
        deleted.extend(existed.then_some(id));
        cx.reply.integer(if existed || group.is_some() { DELETED } else { MISSING });
    }

    if let Some(group) = group {
        Journal { key: key.bytes, group }.acknowledged(&mut entry, &acknowledged);
    }
    released.report(&mut entry, key.bytes);
    if !deleted.is_empty() {
        entry.changed_by(Event::stream("xdel"), deleted.len());
        log_ids(&mut entry, &[b"XDEL", key.bytes], deleted.into_iter(), &[]);
    }
    Ok(())
}
