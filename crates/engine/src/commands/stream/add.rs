//! Appending entries, and setting the counters that appending keeps.

use mooli_collections::Kind;
use mooli_collections::stream::{self, AppendError, History, StreamId};

use super::error::StreamError;
use super::id::{self, IdText};
use super::journal::Words;
use super::trim::{self, TrimOptions};
use crate::settings::node_limits;
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Result};

pub const XADD: Command = Command::new("xadd", xadd)
    .summary("Appends an entry to a stream, and may trim it.")
    .syntax(
        "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
    )
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum NewId {
    Now,
    /// The next ID in this millisecond.
    At(u64),
    Exactly(StreamId),
}

impl NewId {
    fn parse(word: &[u8]) -> Result<Self> {
        Ok(match word {
            b"*" => Self::Now,
            [ms @ .., b'-', b'*'] => Self::At(id::parse_number(ms)?),
            _ => Self::Exactly(id::parse(word)?),
        })
    }

    fn after(self, last: StreamId, now_ms: u64) -> Result<StreamId> {
        let next = last.successor().ok_or(StreamError::IdsExhausted)?;
        Ok(match self {
            Self::Now => next.max(StreamId::new(now_ms, 0)),
            Self::At(ms) if ms == next.ms => next,
            Self::At(ms) => StreamId::new(ms, 0),
            Self::Exactly(id) => id,
        })
    }
}

fn xadd(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut options, mut may_create) = (args.key()?, TrimOptions::default(), true);
    while !matches!(args.rest(), [b"*", ..]) {
        if args.eat("NOMKSTREAM") {
            may_create = false;
        } else if !options.read(&mut args)? {
            break;
        }
    }
    let new_id = args.optional().map(NewId::parse).transpose()?;
    let trim = options.finish(cx, false)?;
    let (Some(new_id), (pairs @ [_, ..], [])) = (new_id, args.rest().as_chunks()) else {
        return Err(Error::WrongArity);
    };
    if new_id == NewId::Exactly(StreamId::MIN) {
        return Err(StreamError::ZeroId.into());
    }

    let (limits, now_ms) = (node_limits(cx.keyspace.config()), cx.keyspace.now_ms());
    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    if !may_create && !entry.exists() {
        cx.reply.null();
        return Ok(());
    }
    let entries = &mut stream::write(entry.edit()).entries;
    let id = new_id.after(entries.history().last_id, now_ms)?;
    entries.append(id, pairs, limits).map_err(|error| match error {
        AppendError::NotAscending => StreamError::IdNotAscending,
        AppendError::TooLarge => StreamError::EntryTooLarge,
    })?;
    entry.changed(Event::stream("xadd"));

    let id = IdText::new(id);
    let (command, rest) = ([b"XADD", key.bytes], [&[id.as_ref()], args.rest()]);
    if trim.is_some_and(|trim| trim::apply(&mut entry, trim, command, &rest) > 0) {
        entry.announce(Event::stream("xtrim"));
    } else if entry.keyspace().is_logging() {
        let mut words = Words::from_slice(&command);
        rest.iter().for_each(|part| words.extend_from_slice(part));
        entry.log(&words);
    }
    cx.reply.bulk(&id);
    Ok(())
}

pub const XSETID: Command = Command::new("xsetid", xsetid)
    .summary("Sets the last ID of a stream, and its counters.")
    .syntax("key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

fn xsetid(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, last_id) = (args.key()?, id::parse(args.bytes()?)?);
    let (mut entries_added, mut max_deleted_id) = (None, None);
    while !args.is_empty() {
        if args.eat("ENTRIESADDED") {
            entries_added = Some(args.at_least(0, StreamError::NegativeEntriesAdded)?);
        } else if args.eat("MAXDELETEDID") {
            max_deleted_id = Some(id::parse(args.bytes()?)?).filter(|&id| id != StreamId::MIN);
            if max_deleted_id > Some(last_id) {
                return Err(StreamError::LastIdBelow("the provided max_deleted_entry_id").into());
            }
        } else {
            return Err(Error::Syntax);
        }
    }

    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    let entries = &super::value(&entry).ok_or(Error::NoSuchKey)?.entries;
    let old = entries.history();
    if last_id < old.max_deleted_id {
        return Err(StreamError::LastIdBelow("current max_deleted_entry_id").into());
    }
    if !entries.has_after(last_id) && entries_added.is_some_and(|count| count < entries.len()) {
        return Err(StreamError::EntriesAddedBelowLength.into());
    }
    let history = History {
        last_id,
        max_deleted_id: max_deleted_id.unwrap_or(old.max_deleted_id),
        entries_added: entries_added.unwrap_or(old.entries_added),
    };
    if !stream::write(entry.edit()).entries.set_history(history) {
        return Err(StreamError::LastIdBelow("the target stream top item").into());
    }
    entry.changed_quietly(1);
    entry.announce(Event::stream("xsetid"));
    cx.reply.ok();
    Ok(())
}
